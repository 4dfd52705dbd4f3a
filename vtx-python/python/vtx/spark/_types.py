"""Between the Arrow types of a file and the fewer that Spark has."""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema, to_arrow_type
from pyspark.sql.types import StructType, VariantType

import vtx

_VARIANT = "arrow.parquet.variant"
_EXTENSION_KEY = b"ARROW:extension:name"
_MAX_DIGITS = 38
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.float32(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
    pa.date64(): pa.date32(),
}


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(pa.schema(map(_spark_field, schema)))


def arrow_schema(schema: StructType) -> pa.Schema:
    return to_arrow_schema(schema, timezone="UTC")


def _spark_field(field: pa.Field) -> pa.Field:
    extension = getattr(
        field.type, "extension_name", (field.metadata or {}).get(_EXTENSION_KEY, b"").decode()
    )
    type = to_arrow_type(VariantType()) if extension == _VARIANT else _spark_type(field.type, field.name)
    return field.with_type(type)


def _spark_type(type: pa.DataType, name: str) -> pa.DataType:
    is_ = pa.types
    if isinstance(type, pa.BaseExtensionType):
        return _spark_type(type.storage_type, name)
    if is_.is_dictionary(type) or is_.is_run_end_encoded(type):
        return _spark_type(type.value_type, name)
    if is_.is_struct(type) and len(set(type.names)) == len(type):
        return pa.struct(map(_spark_field, type))
    if is_.is_map(type):
        return pa.map_(_spark_field(type.key_field), _spark_field(type.item_field))
    if hasattr(type, "value_field"):
        return pa.list_(_spark_field(type.value_field))
    if is_.is_decimal(type) and max(type.precision, type.precision - type.scale, type.scale) <= _MAX_DIGITS:
        return pa.decimal128(max(type.precision, type.precision - type.scale, type.scale), max(type.scale, 0))
    if is_.is_time(type):
        return pa.time64("ns")
    if is_.is_decimal(type) or is_.is_nested(type) or is_.is_interval(type):
        raise vtx.UnsupportedError(
            f"Spark has no type for {name!r}, a {type}; choose others with the option columns"
        )
    return _WIDER.get(type, type)


def to_spark(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch in Spark's types. A value that would change, such as a time with nanoseconds, is an error."""
    columns = []
    for column, field in zip(batch.columns, schema, strict=True):
        try:
            columns.append(_cast(column, field.type))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise vtx.UnsupportedError(f"Spark cannot hold the column {field.name!r}: {error}") from None
    return pa.record_batch(columns, schema)


def _cast(column: pa.Array, type: pa.DataType) -> pa.Array:
    """pyarrow's own cast handles neither runs nor list views, at any depth."""
    is_ = pa.types
    if column.type == type:
        return column
    if isinstance(column.type, pa.BaseExtensionType):
        return _cast(column.storage, type)
    if is_.is_dictionary(column.type):
        return _cast(column.dictionary, type).take(column.indices)
    if is_.is_run_end_encoded(column.type):
        return _cast(pc.run_end_decode(column), type)
    if is_.is_struct(column.type) and is_.is_struct(type):
        children = [_cast(column.field(field.name), field.type) for field in type]
        return pa.StructArray.from_arrays(children, fields=list(type), mask=column.is_null())
    if is_.is_list(type) and not is_.is_map(column.type):
        ends = pc.cumulative_sum(pc.list_value_length(column).fill_null(0).cast(pa.int32()))
        offsets = pa.concat_arrays([pa.array([0], pa.int32()), ends])
        return pa.ListArray.from_arrays(
            offsets, _cast(column.flatten(), type.value_type), type, mask=column.is_null()
        )
    return column.cast(type)


def from_spark(batch: pa.RecordBatch, schema: StructType) -> pa.RecordBatch:
    """The batch with Spark's Variant columns as Arrow's, and its instants in UTC whatever the session's zone."""
    fields = []
    for field, own in zip(arrow_schema(schema), schema.fields, strict=True):
        if isinstance(own.dataType, VariantType):
            parts = [pa.field(name, pa.binary(), nullable=False) for name in ("metadata", "value")]
            field = pa.field(field.name, pa.struct(parts), field.nullable, {_EXTENSION_KEY: _VARIANT})
        # As for Parquet: appends must share a schema, whatever Spark has proved of each one's nulls.
        fields.append(field.with_nullable(True))
    columns = (_cast(column, field.type) for column, field in zip(batch.columns, fields, strict=True))
    return pa.record_batch(list(columns), pa.schema(fields))
