"""Files as a polars `LazyFrame`."""

import io
import json
import operator
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from vtx._errors import TooLargeError
from vtx._expr import Expr
from vtx._file import File
from vtx._pushdown import Column, UntranslatableError, translatable_part

_COMPARISONS = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtEq": operator.le,
    "Gt": operator.gt,
    "GtEq": operator.ge,
}


def lazy_frame(file: File) -> pl.LazyFrame:
    def read(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        needed, pushed = columns, None
        if predicate is not None:
            pushed = _pushed(predicate, file.schema)
            needed = None if columns is None else list(dict.fromkeys(columns + predicate.meta.root_names()))
        # polars counts these rows before the filter.
        row_range = None if rows is None else (0, min(rows, len(file)))
        for batch in file.scan(needed, pushed, row_range=row_range):
            frame = pl.DataFrame(batch)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None or columns == needed else frame[columns]

    empty = pl.DataFrame(pa.Table.from_batches([], file.schema))
    return register_io_source(read, schema=empty.schema)


def _pushed(predicate: pl.Expr, schema: pa.Schema) -> Expr | None:
    try:
        tree = json.loads(predicate.meta.serialize(format="json"))
        pushed = translatable_part(_conjuncts(tree), lambda term: _translate(term, schema))
        str(pushed)  # Raises if it is too deep.
    except (pl.exceptions.PolarsError, RecursionError, TooLargeError):
        return None
    return pushed


def _conjuncts(node: Any) -> list[Any]:
    match node:
        case {"BinaryExpr": {"op": "And" | "LogicalAnd", "left": left, "right": right}}:
            return _conjuncts(left) + _conjuncts(right)
    return [node]


def _path(node: Any) -> list[str]:
    match node:
        case {"Column": str(name)}:
            return [name]
        case {"Function": {"function": {"StructExpr": {"FieldByName": str(name)}}, "input": [parent]}}:
            return [*_path(parent), name]
    raise UntranslatableError


def _constant(node: Any) -> pa.Scalar:
    match node:
        # JSON has null for NaN and the infinities.
        case {"Literal": {"Scalar": dict(value)}} if None not in value.values():
            literal = pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
            return pl.select(literal).to_series().to_arrow()[0]
    raise UntranslatableError


def _translate(node: Any, schema: pa.Schema) -> Expr:
    def column(node: Any) -> Column:
        return Column.at(schema, _path(node))

    def compare(comparison: str, left: Any, right: Any) -> Expr:
        # An Enum has an order of its own.
        if pa.types.is_dictionary(column(left).type) and comparison not in ("Eq", "NotEq"):
            raise UntranslatableError
        return column(left).compare(_COMPARISONS[comparison], _constant(right))

    match node:
        case {"BinaryExpr": {"op": "And" | "LogicalAnd", "left": left, "right": right}}:
            return _translate(left, schema) & _translate(right, schema)
        case {"BinaryExpr": {"op": "Or" | "LogicalOr", "left": left, "right": right}}:
            return _translate(left, schema) | _translate(right, schema)
        case {"BinaryExpr": {"op": comparison, "left": left, "right": right}} if comparison in _COMPARISONS:
            return compare(comparison, left, right)
        case {"Function": {"function": {"Boolean": function}, "input": inputs}}:
            match function, inputs:
                case "Not", [inner]:
                    return ~_translate(inner, schema)
                case "IsNull", [inner]:
                    return column(inner).expression.is_null()
                case "IsNotNull", [inner]:
                    return column(inner).expression.is_not_null()
                case {"IsBetween": {"closed": closed}}, [inner, low, high]:
                    above = compare("GtEq" if closed in ("Both", "Left") else "Gt", inner, low)
                    return above & compare("LtEq" if closed in ("Both", "Right") else "Lt", inner, high)
                case {"IsIn": {"nulls_equal": False}}, [
                    inner,
                    {"Literal": {"Scalar": {"List": _}}} as values,
                ]:
                    return column(inner).among(_constant(values).values)
    return column(node).condition()
