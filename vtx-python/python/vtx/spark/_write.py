"""Writing: tasks stage files that no reader sees, and the driver names them once every task has succeeded."""

import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

import vtx
from vtx import _native
from vtx._locations import beneath, move, remove
from vtx.spark._types import arrow_schema, from_spark


@dataclass
class Staged(WriterCommitMessage):
    path: str | None
    """None for a task without rows."""


class Writer(DataSourceArrowWriter):
    def __init__(
        self, folder: str, schema: StructType, overwrite: bool, compact: bool, editions: list[str]
    ) -> None:
        self.folder, self.schema, self.overwrite = folder.rstrip("/"), schema, overwrite
        self.compact, self.editions, self.job = compact, editions, uuid.uuid4().hex
        self.empty = from_spark(pa.RecordBatch.from_pylist([], arrow_schema(schema)), schema)
        old = [] if overwrite else beneath(self.folder)
        if old and vtx.open(old[0]).schema != self.empty.schema:
            name = _native.location_name(self.folder)
            raise vtx.InvalidArgumentError(f"the files in {name} have another schema than the rows to append")
        if not _native.is_url(self.folder):
            os.makedirs(self.folder, exist_ok=True)

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Staged:
        batches = (from_spark(batch, self.schema) for batch in iterator)
        task, first = TaskContext.get(), next(batches, None)
        assert task
        # The first task always writes, so that a frame without rows keeps its schema.
        if first is None and task.partitionId() > 0:
            return Staged(None)
        path = f"{self.folder}/part-{task.partitionId():05}-{self.job}.{task.taskAttemptId()}.staged"
        rows = pa.RecordBatchReader.from_batches(
            self.empty.schema, chain([] if first is None else [first], batches)
        )
        vtx.write(rows, path, self.compact, self.editions)
        return Staged(path)

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        old, named = beneath(self.folder) if self.overwrite else [], []
        try:
            for staged in (
                message.path for message in messages if isinstance(message, Staged) and message.path
            ):
                named.append(f"{staged.rsplit('.', 2)[0]}.vortex")
                move(staged, named[-1])
        except BaseException:
            _remove_all(named)
            raise
        for path in old:
            remove(path)
        self.abort([])  # What attempts that lost to others have left.

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        _remove_all(beneath(self.folder, f"part-*-{self.job}.*.staged"))


def _remove_all(paths: list[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            remove(path)
