"""Reading: a Spark partition for each range of rows of each file."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import datasource as spark
from pyspark.sql.types import StructType

import vtx
from vtx import _native
from vtx._pushdown import Column, UntranslatableError, translatable_part
from vtx.spark._types import arrow_schema, spark_schema, to_spark

_COMPARISONS = {
    spark.EqualTo: operator.eq,
    spark.LessThan: operator.lt,
    spark.LessThanOrEqual: operator.le,
    spark.GreaterThan: operator.gt,
    spark.GreaterThanOrEqual: operator.ge,
}
_PATTERNS = {spark.StringStartsWith: "{}%", spark.StringEndsWith: "%{}", spark.StringContains: "%{}%"}
_ESCAPES = str.maketrans({character: "\\" + character for character in "\\%_"})


@dataclass
class Rows(spark.InputPartition):
    path: str
    fingerprint: int
    start: int
    stop: int


class Reader(spark.DataSourceReader):
    def __init__(self, paths: list[str], schema: StructType, filter: str | None, partition_rows: int) -> None:
        self.paths, self.schema, self.partition_rows = paths, schema, partition_rows
        self.condition = None if filter is None else vtx.parse(filter)

    def partitions(self) -> Sequence[spark.InputPartition]:
        table = vtx.open(self.paths)
        table.scan(self.schema.names, self.condition)  # Raises before any task does.
        return [
            Rows(path, file.fingerprint(), start, min(start + self.partition_rows, len(file)))
            for path, file in zip(table._paths, table._files, strict=True)
            for start in range(0, max(len(file), 1), self.partition_rows)
        ]

    def read(self, partition: spark.InputPartition) -> Iterator[pa.RecordBatch]:
        assert isinstance(partition, Rows)
        file, schema = _native.File(partition.path), arrow_schema(self.schema)
        if file.fingerprint() != partition.fingerprint:
            name = _native.location_name(partition.path)
            raise vtx.CorruptFileError(f"{name} was replaced after the query was planned; load it again")
        rows = partition.start, partition.stop
        for batch in vtx.File([(partition.path, file)]).scan(schema.names, self.condition, row_range=rows):
            yield to_spark(batch, schema)


class PushingReader(Reader):
    """Also takes the filters of the query.

    Spark keeps the reader of a loaded frame's last filtered query for its other queries, which then miss rows. A
    reader cannot tell that this has happened, so this one is not the default.
    """

    def pushFilters(self, filters: list[spark.Filter]) -> Iterable[spark.Filter]:
        own = vtx.open(self.paths).scan(self.schema.names).schema
        # A column that the user's schema casts may compare otherwise.
        pairs = zip(own, spark_schema(own), self.schema, strict=True)
        uncast = pa.schema(field for field, natural, given in pairs if natural.dataType == given.dataType)
        if (pushed := translatable_part(filters, lambda filter: _translate(filter, uncast))) is not None:
            self.condition = pushed if self.condition is None else self.condition & pushed
        return filters


def _translate(filter: spark.Filter, schema: pa.Schema) -> vtx.Expr:
    if isinstance(filter, spark.Not):
        return ~_translate(filter.child, schema)
    column, value = Column.at(schema, list(vars(filter)["attribute"])), vars(filter).get("value")
    if isinstance(filter, spark.IsNull | spark.IsNotNull):
        return (
            column.expression.is_null()
            if isinstance(filter, spark.IsNull)
            else column.expression.is_not_null()
        )
    # Spark hands a time or an interval over as a bare number.
    if value is None or pa.types.is_time(column.type) or pa.types.is_duration(column.type):
        raise UntranslatableError
    if type(filter) in _COMPARISONS:
        return column.compare(_COMPARISONS[type(filter)], pa.scalar(value))
    if isinstance(filter, spark.In) and None not in value:
        return column.among(pa.array(value))
    if type(filter) in _PATTERNS:
        pattern = _PATTERNS[type(filter)].format(value.translate(_ESCAPES))
        return column.compare(lambda text, _: text.like(pattern), pa.scalar(value))
    raise UntranslatableError
