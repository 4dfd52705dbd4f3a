"""What the translators of other engines' filters share.

A part of a filter is translated only if we would answer it just as the engine does. The engine's own library
then applies the whole filter to the rows that are left, so a part that is not translated only costs time.
"""

import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import pyarrow as pa

from vtx._expr import Expr, col

Term = TypeVar("Term")


class UntranslatableError(Exception):
    """We have no expression that means exactly the same."""


@dataclass(frozen=True)
class Column:
    """A column or a field of one."""

    expression: Expr
    type: pa.DataType

    @staticmethod
    def at(schema: pa.Schema, path: list[str]) -> "Column":
        type = pa.struct(schema)
        for name in path:
            if not pa.types.is_struct(type) or type.get_field_index(name) < 0:
                raise UntranslatableError
            type = type.field(name).type
        if pa.types.is_union(type) or pa.types.is_run_end_encoded(type):
            raise UntranslatableError  # They keep their nulls in their children.
        return Column(reduce(operator.getitem, path[1:], col(path[0])), type)

    def condition(self) -> Expr:
        """The column itself, as a filter."""
        if self.type != pa.bool_():
            raise UntranslatableError
        return self.expression

    def compare(self, comparison: Callable[[Expr, pa.Scalar], Expr], constant: pa.Scalar) -> Expr:
        """A comparison with a constant that an engine would not have to round first."""
        ours, theirs = _family(self.type), _family(constant.type)
        is_small_integer = pa.types.is_integer(constant.type) and abs(constant.as_py() or 0) <= 2**24
        if ours != theirs and not (is_small_integer and ours in ("float", "decimal")):
            raise UntranslatableError
        return comparison(self.expression, constant)

    def among(self, constants: pa.Array) -> Expr:
        """Whether it equals one of the constants that are not null; null for null."""
        present = [constant for constant in constants if constant.is_valid]
        # Engines look values up by their bits, which tells the two zeros apart.
        if not present or _family(self.type) != _family(constants.type) or _family(self.type) == "float":
            raise UntranslatableError
        return self.expression.isin(present)


def _family(type: pa.DataType) -> str:
    if pa.types.is_dictionary(type):
        return _family(type.value_type)
    if pa.types.is_timestamp(type):
        return "instant" if type.tz else "local time"
    families = {
        "bool": pa.types.is_boolean(type),
        "integer": pa.types.is_integer(type),
        "float": type in (pa.float32(), pa.float64()),
        "decimal": pa.types.is_decimal(type),
        "text": type in (pa.string(), pa.large_string(), pa.string_view()),
        "bytes": type in (pa.binary(), pa.large_binary(), pa.binary_view()),
        "date": pa.types.is_date32(type),
        "time": pa.types.is_time(type),
        "duration": pa.types.is_duration(type),
    }
    for family, holds in families.items():
        if holds:
            return family
    raise UntranslatableError


def translatable_part(conjuncts: Iterable[Term], translate: Callable[[Term], Expr]) -> Expr | None:
    """A filter that passes every row that all the conjuncts do."""
    translated = []
    for conjunct in conjuncts:
        with suppress(UntranslatableError):
            translated.append(translate(conjunct))
    return reduce(operator.and_, translated) if translated else None
