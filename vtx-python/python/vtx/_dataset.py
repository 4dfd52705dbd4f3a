"""Files as a `pyarrow.dataset.Dataset`."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from vtx import _native
from vtx._errors import UnsupportedError
from vtx._expr import Expr
from vtx._file import File
from vtx._pushdown import Column, UntranslatableError, translatable_part

_COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_NULLS_MATCH = 0
_MAX_PARTS = 300


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """A dataset whose scanners push their columns and filter down. A scanner can be read once."""

    def __init__(self, file: File, paths: Sequence[str], condition: ds.Expression | None = None) -> None:
        # What pyarrow does in C++ bypasses the methods below. With these fragments it fails there, where
        # without any it would crash or find no rows.
        format, local = ds.IpcFileFormat(), pyarrow.fs.LocalFileSystem()
        fragments = [format.make_fragment(os.path.abspath(path), local) for path in paths]
        super().__init__(fragments, _without_views(file.schema), format, local)
        self._file, self._condition = file, condition

    def __reduce__(self) -> tuple[object, ...]:
        return Dataset, (self._file, self.files, self._condition)

    def _with(self, filter: ds.Expression | None) -> ds.Expression | None:
        if filter is None or self._condition is None:
            return self._condition if filter is None else filter
        return self._condition & filter

    def filter(self, expression: ds.Expression) -> Dataset:
        return Dataset(self._file, self.files, self._with(expression))

    def scanner(self, columns: Any = None, filter: ds.Expression | None = None, **options: Any) -> ds.Scanner:
        filter = self._with(filter)
        tree = None if filter is None else _parse(filter)
        pushed = translatable_part(_conjuncts(tree), lambda term: _translate(term, self._file.schema))
        needed = None
        if columns is not None:
            outputs = columns.values() if isinstance(columns, dict) else map(ds.field, columns)
            names = {name for part in [tree, *map(_parse, outputs)] for name in _columns_read(part)}
            if names <= set(self.schema.names):
                needed = [name for name in self.schema.names if name in names]
        batches = pa.RecordBatchReader.from_stream(self._file.scan(needed, pushed))
        if (schema := _without_views(batches.schema)) != batches.schema:
            batches = batches.cast(schema)
        return ds.Scanner.from_batches(batches, columns=columns, filter=filter, **options)

    def count_rows(self, filter: ds.Expression | None = None, **options: Any) -> int:
        if self._with(filter) is None:
            return len(self._file)
        return int(self.scanner([], filter, **options).count_rows())

    def sort_by(self, *arguments: Any, **options: Any) -> ds.Dataset:
        return ds.dataset(self.to_table()).sort_by(*arguments, **options)

    def join(self, other: ds.Dataset, *arguments: Any, **options: Any) -> ds.Dataset:
        return ds.dataset(self.to_table()).join(ds.dataset(other.to_table()), *arguments, **options)

    def join_asof(self, other: ds.Dataset, *arguments: Any, **options: Any) -> ds.Dataset:
        return ds.dataset(self.to_table()).join_asof(ds.dataset(other.to_table()), *arguments, **options)

    def get_fragments(self, filter: ds.Expression | None = None) -> NoReturn:
        raise UnsupportedError("a vtx dataset has no fragments; use its scanner")


def _without_views(schema: pa.Schema) -> pa.Schema:
    """One string view anywhere in a schema would stop DuckDB from pushing any filter down."""

    def convert(field: pa.Field) -> pa.Field:
        match type := field.type:
            case pa.StructType():
                type = pa.struct([convert(child) for child in type])
            case pa.MapType():
                type = pa.map_(convert(type.key_field), convert(type.item_field), type.keys_sorted)
            case pa.ListType():
                type = pa.list_(convert(type.value_field))
            case pa.LargeListType():
                type = pa.large_list(convert(type.value_field))
            case pa.FixedSizeListType():
                type = pa.list_(convert(type.value_field), type.list_size)
            case pa.DictionaryType() if type.value_type == pa.string_view():
                type = pa.dictionary(type.index_type, pa.string(), type.ordered)
            case _ if type in (pa.string_view(), pa.binary_view()):
                type = pa.string() if type == pa.string_view() else pa.binary()
        return field.with_type(type)

    return pa.schema([convert(field) for field in schema], schema.metadata)


@dataclass
class _Call:
    function: str
    arguments: list[_Node]
    options: Any = None


# A call, the path of a field, or a constant. None stands for no expression, and `_OPAQUE` for an unknown one.
_Node = Any
_OPAQUE = _Call("", [])


def _parse(expression: ds.Expression) -> _Node:
    """pyarrow shows an expression's structure only by pickling it: as a list of its parts, and their constants."""
    try:
        file = pa.ipc.open_file(expression.__reduce__()[1][0])
    except pa.ArrowException:
        return _OPAQUE
    constants = file.get_batch(0)
    # The message follows a marker and its length.
    parts = _native.metadata_pairs(file.schema.serialize().to_pybytes()[8:])
    # The limit keeps the recursion below, and the depth of what it gives, in bounds.
    if not parts or len(parts) > _MAX_PARTS:
        return _OPAQUE
    calls, rest = [_Call("", [])], iter(parts)
    for kind, text in rest:
        arguments = calls[-1].arguments
        match kind:
            case "call":
                calls.append(_Call(text, []))
                arguments.append(calls[-1])
            case "end":
                calls.pop()
            case "options":
                calls[-1].options = constants[int(text)][0]
            case "literal":
                arguments.append(constants[int(text)][0])
            case "field_ref":
                arguments.append([text])
            case "nested_field_ref":
                arguments.append([next(rest)[1] for _ in range(int(text))])
            case _:
                return _OPAQUE
    return calls[0].arguments[0]


def _columns_read(node: _Node) -> Iterator[str | None]:
    """None stands for any column."""
    if node is _OPAQUE:
        yield None
    elif isinstance(node, list):
        yield node[0]
    elif isinstance(node, _Call):
        for argument in node.arguments:
            yield from _columns_read(argument)


def _conjuncts(node: _Node) -> list[_Node]:
    if isinstance(node, _Call) and node.function == "and_kleene":
        return [term for argument in node.arguments for term in _conjuncts(argument)]
    return [node]


def _translate(node: _Node, schema: pa.Schema) -> Expr:
    match node:
        case list():
            return Column.at(schema, node).condition()
        case _Call("and_kleene", [left, right]):
            return _translate(left, schema) & _translate(right, schema)
        case _Call("or_kleene", [left, right]):
            return _translate(left, schema) | _translate(right, schema)
        case _Call("invert", [inner]):
            return ~_translate(inner, schema)
        case _Call("is_valid", [list(path)]):
            return Column.at(schema, path).expression.is_not_null()
        case _Call("is_null", [list(path)], options) if not (options and options["nan_is_null"].as_py()):
            return Column.at(schema, path).expression.is_null()
        case _Call("is_in", [list(path)], options) if (
            options["null_matching_behavior"].as_py() == _NULLS_MATCH
        ):
            column, constants = Column.at(schema, path), options["value_set"].values
            is_null = column.expression.is_null()
            return (
                column.among(constants) | is_null
                if constants.null_count
                else column.among(constants) & ~is_null
            )
        # How DuckDB gives `is_in` the nulls of SQL.
        case _Call("if_else", [_Call("is_valid") as valid, then, pa.BooleanScalar(is_valid=False)]):
            known = _translate(valid, schema)
            return (known & _translate(then, schema)) | (~known & None)
        case _Call(function, [list(path), pa.Scalar() as constant]) if function in _COMPARISONS:
            column = Column.at(schema, path)
            comparison = column.compare(_COMPARISONS[function], constant)
            if not pa.types.is_floating(column.type):
                return comparison
            # To pyarrow, NaN is neither equal to anything nor above it.
            if constant.is_valid and not math.isnan(constant.as_py()):
                return comparison & (column.expression <= math.inf) if "greater" in function else comparison
    raise UntranslatableError
