"""A Spark data source named `vtx`. It needs PySpark 4.3 or later, and this package on every executor.

After `vtx.spark.register(spark)`, use `spark.read.format("vtx")` and `frame.write.format("vtx")`.
"""

import json

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceWriter
from pyspark.sql.types import StructType

import vtx
from vtx._locations import absolute, normalized
from vtx.spark._read import PushingReader, Reader
from vtx.spark._types import spark_schema
from vtx.spark._write import Writer

__all__ = ["VtxDataSource", "register"]

_ROWS_PER_PARTITION = 1 << 20


def register(spark: SparkSession) -> None:
    """Makes the format `vtx` known to a session."""
    # Without this, Spark refuses a reader that takes filters.
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    spark.dataSource.register(VtxDataSource)


class VtxDataSource(DataSource):
    """Vortex files. Reads take `columns`, `filter`, `pushFilters` and `rowsPerPartition`; writes take `compact` and
    `editions`."""

    @classmethod
    def name(cls) -> str:
        return "vtx"

    def schema(self) -> StructType:
        return spark_schema(vtx.open(self._paths()).scan(self._names("columns") or None).schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        rows = int(self.options.get("rowsPerPartition", _ROWS_PER_PARTITION))
        if rows < 1:
            raise vtx.InvalidArgumentError(f"rowsPerPartition must be at least 1, not {rows}")
        reader = PushingReader if self._flag("pushFilters") else Reader
        return reader(self._paths(), schema, self.options.get("filter"), rows)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceWriter:
        (folder,) = self._paths()
        return Writer(folder, schema, overwrite, self._flag("compact"), self._names("editions"))

    def _paths(self) -> list[str]:
        paths = (
            [self.options["path"]] if "path" in self.options else json.loads(self.options.get("paths", "[]"))
        )
        if not paths:
            raise vtx.InvalidArgumentError("give load() or save() a path")
        return [absolute(normalized(path)) for path in paths]

    def _names(self, option: str) -> list[str]:
        return [name.strip() for name in self.options.get(option, "").split(",") if name.strip()]

    def _flag(self, option: str) -> bool:
        value = self.options.get(option, "false").lower()
        if value not in ("true", "false"):
            raise vtx.InvalidArgumentError(f"{option} is true or false, not {value!r}")
        return value == "true"
