"""Each contender's way to do the jobs, and the process that times one job.

Every read opens the file and ends in a `pyarrow.Table`. Every write ends with the file synced.
"""

import json
import operator
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial, reduce
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa

TAKEN_ROWS = 100
TUNED_ALLOCATOR = {
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_MMAP_THRESHOLD_": "4000000000",
    "MALLOC_TOP_PAD_": "268435456",
}


@dataclass(frozen=True)
class Library:
    write: Callable[[pa.Table, str], object]
    scan: Callable[[str], pa.Table]
    take: Callable[[str, list[int]], pa.Table]
    column: Callable[[str], Any] | None = None
    filter: Callable[[str, list[str], Any], pa.Table] | None = None
    constant: Callable[[pa.Scalar], Any] = field(default=lambda value: value.as_py())


def synced(write: Callable[[pa.Table, str], object]) -> Callable[[pa.Table, str], None]:
    def write_and_sync(table: pa.Table, path: str) -> None:
        write(table, path)
        with open(path, "rb+") as file:
            os.fsync(file.fileno())

    return write_and_sync


def ours(**options: Any) -> Library:
    import vtx

    return Library(
        write=partial(vtx.write, **options),
        scan=lambda path: pa.table(vtx.open(path).scan()),
        take=lambda path, rows: pa.table(vtx.open(path).take(rows)),
        column=vtx.col,
        filter=lambda path, columns, condition: pa.table(vtx.open(path).scan(columns, condition)),
    )


def reference(compact: bool = False) -> Library:
    import vortex

    def read(path: str, columns: list[str] | None = None, **options: Any) -> pa.Table:
        return vortex.open(path, memory_map=True).to_arrow(columns, **options).read_all()

    return Library(
        write=synced(vortex.io.VortexWriteOptions.compact().write if compact else vortex.io.write),
        scan=read,
        take=lambda path, rows: read(path, indices=vortex.array(pa.array(rows, pa.uint64()))),
        column=vortex.expr.column,
        filter=lambda path, columns, condition: read(path, columns, expr=condition),
        # It refuses a constant of another width than the column's.
        constant=lambda value: vortex.array(pa.repeat(value, 1)).scalar_at(0),
    )


def parquet() -> Library:
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    return Library(
        write=synced(partial(pq.write_table, compression="zstd")),
        scan=pq.read_table,
        take=lambda path, rows: ds.dataset(path, format="parquet").take(rows),
        column=ds.field,
        filter=lambda path, columns, condition: pq.read_table(path, columns=columns, filters=condition),
    )


def lance() -> Library:
    """Lance's file API, which has no filters."""
    from lance.file import LanceFileReader, LanceFileWriter

    def write(table: pa.Table, path: str) -> None:
        with LanceFileWriter(path, table.schema) as writer:
            writer.write_batch(table)

    return Library(
        write=synced(write),
        scan=lambda path: LanceFileReader(path).read_all(batch_size=65_536).to_table(),
        take=lambda path, rows: LanceFileReader(path).take_rows(rows).to_table(),
    )


@dataclass(frozen=True)
class Contender:
    load: Callable[[], Library]
    writer: str | None = None
    """Whose file it reads, if not its own."""
    environment: dict[str, str] = field(default_factory=dict)


CONTENDERS = {
    "vtx": Contender(ours),
    "vtx-compact": Contender(partial(ours, compact=True)),
    "vtx-editions": Contender(partial(ours, editions=["patched", "eliasfano", "preview"])),
    "vtx-one-thread": Contender(ours, environment={"RAYON_NUM_THREADS": "1"}),
    "vtx-on-reference": Contender(ours, "reference"),
    "reference": Contender(reference),
    "reference-compact": Contender(partial(reference, compact=True)),
    "reference-tuned": Contender(reference, "reference", TUNED_ALLOCATOR),
    "parquet": Contender(parquet),
    "lance": Contender(lance),
}


@dataclass(frozen=True)
class Order:
    """One job for a fresh process."""

    contender: str
    job: str
    source: str
    path: str
    rows: int
    conditions: list[tuple[str, str, Any]]
    columns: list[str]
    seconds: float
    """How long to go on repeating it."""


@dataclass(frozen=True)
class Outcome:
    first: float
    best: float
    size: int
    shape: list[int]
    """The rows and columns that were read, which all contenders must agree on."""


def prepare(order: Order) -> Callable[[], Any]:
    library = CONTENDERS[order.contender].load()
    match order.job:
        case "write":
            return partial(library.write, pa.ipc.open_file(pa.OSFile(order.source)).read_all(), order.path)
        case "scan":
            return partial(library.scan, order.path)
        case "take":
            # The peers want the rows in order.
            return partial(library.take, order.path, sorted(Random(0).sample(range(order.rows), TAKEN_ROWS)))
    assert library.column and library.filter
    schema = pa.ipc.open_file(order.source).schema
    terms = [
        getattr(operator, test)(
            library.column(name), library.constant(pa.scalar(value, schema.field(name).type))
        )
        for name, test, value in order.conditions
    ]
    return partial(library.filter, order.path, order.columns, reduce(operator.and_, terms))


def measure(order: Order) -> Outcome:
    job = prepare(order)
    pa.table({"loads what pyarrow imports on first use": [0]})
    times: list[float] = []
    while len(times) < (3 if order.seconds else 1) or sum(times) < order.seconds:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
        shape = list(result.shape) if isinstance(result, pa.Table) else []
        del result
    return Outcome(times[0], min(times), Path(order.path).stat().st_size, shape)


if __name__ == "__main__":
    print(json.dumps(asdict(measure(Order(**json.loads(sys.argv[1]))))))
