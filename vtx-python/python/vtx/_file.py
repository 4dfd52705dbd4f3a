"""Writing, opening and scanning files.

pyarrow and the dataframe libraries are imported on first use, so that the `vtx` command starts without them.
"""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from vtx import _native
from vtx._errors import InvalidArgumentError
from vtx._expr import Expr, col, parse
from vtx._locations import Location, absolute, expanded, is_in_bucket, normalized

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import pyarrow.dataset as ds

Columns = Iterable[str] | Mapping[str, Expr | str]

# How many remote files are opened at a time.
_CONCURRENT_OPENS = 16


class ArrowStream(Protocol):
    """Anything that exports record batches: a pyarrow table or reader, a pandas or polars frame, a scan."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


def write(
    data: ArrowStream,
    path: Location,
    compact: bool = False,
    editions: Sequence[str] = (),
    metadata: Mapping[str, str | bytes] | None = None,
) -> None:
    """Writes a table as a Vortex file. A file at `path` is replaced only once the new one is whole and synced.

    Args:
        data: A table or a stream of batches from pyarrow, pandas, polars, DuckDB or `File.scan`.
        path: A local path, or an `s3://`, `gs://`, `az://` or `file://` URL.
        compact: Also use the encodings that are smaller but slower to read.
        editions: Editions to enable, each in full (`core2025.10.0`) or as a family (`patched`).
        metadata: Entries of your own, which `File.metadata` gives back.
    """
    import pyarrow as pa

    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"the data must be a table with __arrow_c_stream__, not {type(data).__name__}")
    raised: list[BaseException] = []

    def remembering_errors(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            yield from batches
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            raised.append(error)
            raise

    if not isinstance(data, pa.Table):
        source: Any = data.scan() if isinstance(data, File) else data
        if not isinstance(source, pa.RecordBatchReader | Scan):
            # pyarrow accepts the spare buffer that polars gives a column of nulls; arrow-rs does not.
            source = pa.RecordBatchReader.from_stream(source)
        # Arrow's C interface would carry the source's exception only as text.
        data = pa.RecordBatchReader.from_batches(source.schema, remembering_errors(source))
    try:
        _native.write(data, normalized(path), compact, editions, dict(metadata or {}))
    except Exception:
        if raised:
            raise raised.pop() from None
        raise


def open(path: Location | Iterable[Location]) -> File:
    """Opens a Vortex file, or several of one schema as one table: a directory, a glob pattern or a list.

    A directory stands for every `*.vortex` file beneath it. Those, and a pattern's, are read in name order.
    Each may be a local path or a URL: `s3://`, `gs://`, `az://`, or, for a single file, `http://` or `https://`.
    """
    locations = [path] if isinstance(path, str | bytes | os.PathLike) else path
    return File([found for location in locations for found in _open_all(normalized(location))])


def _open_all(location: str) -> list[tuple[str, _native.File]]:
    """The file of this name or, if there is none, those that it stands for."""
    is_url = _native.is_url(location)
    can_stand_for_several = is_in_bucket(location) or not is_url
    is_folder = location.endswith("/") or location.count("/") == 2 if is_url else os.path.isdir(location)
    if not (can_stand_for_several and is_folder):
        try:
            return [(location, _native.File(location))]
        except FileNotFoundError:
            if not can_stand_for_several:
                raise
    found = expanded(location)
    if not is_url:
        return [(path, _native.File(path)) for path in found]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_CONCURRENT_OPENS) as threads:
        return list(zip(found, threads.map(_native.File, found), strict=True))


class File:
    """An open file, or several as one table; see `vtx.open`. Threads can share it; pickling reopens it."""

    def __init__(self, files: Sequence[tuple[str, _native.File]]) -> None:
        if not files:
            raise InvalidArgumentError("there are no files to open")
        self._paths, self._files = [path for path, _ in files], [file for _, file in files]
        # The working directory may change before the file is pickled.
        self._absolute_paths = [absolute(path) for path in self._paths]
        for path, file in files:
            if not file.has_fields_of(self._files[0]):
                names = " and ".join(map(_native.location_name, (path, self._paths[0])))
                raise InvalidArgumentError(f"{names} have different schemas")

    def __reduce__(self) -> tuple[object, ...]:
        return open, (self._absolute_paths,)

    def __len__(self) -> int:
        return sum(map(len, self._files))

    def __repr__(self) -> str:
        others = f" and {len(self._paths) - 1} more" if len(self._paths) > 1 else ""
        name = _native.location_name(self._paths[0])
        return f"<vtx.File {name!r}{others}: {len(self):,} rows of {_describe(self.schema)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scan().__arrow_c_stream__()

    @cached_property
    def schema(self) -> pa.Schema:
        """The Arrow schema. A file whose root is not a struct has one column, named `value`."""
        import pyarrow as pa

        return pa.schema(self._files[0])

    @property
    def metadata(self) -> dict[str, str | bytes]:
        """The entries that were given to `vtx.write`; of several files, the first one's."""
        return self._files[0].metadata()

    def scan(
        self,
        columns: Columns | None = None,
        filter: Expr | str | None = None,
        limit: int | None = None,
        *,
        row_range: tuple[int, int] | None = None,
    ) -> Scan:
        """Checks the arguments, and gives a scan that reads when its rows are asked for.

        Args:
            columns: A list of names, or a dict from output name to an expression or its SQL. By default, all.
            filter: Keeps the rows at which this expression, or SQL text, is true.
            limit: Stops after this many rows.
            row_range: Reads only from the first of these rows up to the second, before filtering.
        """
        if limit is not None:
            limit = _not_negative(limit, "the limit")
        if row_range is not None:
            start, stop = (_not_negative(row, "a row") for row in row_range)
            row_range = start, stop
        condition = None if filter is None else _node(filter)
        return Scan(_native.Scan(self._files, _projection(columns), condition, limit, row_range, None))

    def take(self, rows: Iterable[int], columns: Columns | None = None) -> Scan:
        """A scan of these rows, in any order and with repeats. `IndexError` if one is negative or past the end."""
        return Scan(_native.Scan(self._files, _projection(columns), None, None, None, rows))

    def to_arrow(self) -> pa.Table:
        """Reads everything into a pyarrow table."""
        return self.scan().to_arrow()

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        """Reads everything into a pandas frame; see `Scan.to_pandas`."""
        return self.scan().to_pandas(**options)

    def to_polars(self) -> pl.LazyFrame:
        """A polars `LazyFrame` that reads only the columns and rows that its query needs."""
        from vtx._polars import lazy_frame

        return lazy_frame(self)

    def to_dataset(self) -> ds.Dataset:
        """A pyarrow dataset, for DuckDB and pyarrow, that reads only the columns and rows that a query needs."""
        from vtx._dataset import Dataset

        return Dataset(self, [_native.location_name(path) for path in self._paths])


class Scan:
    """Rows to be read, any number of times, by anything that takes `__arrow_c_stream__`: `pyarrow.table(scan)`."""

    def __init__(self, scan: _native.Scan) -> None:
        self._scan = scan

    def __repr__(self) -> str:
        return f"<vtx.Scan of {_describe(self.schema)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._scan.stream()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        """Reads a batch at a time, in bounded memory."""
        import pyarrow as pa

        return map(pa.record_batch, self._scan)

    @cached_property
    def schema(self) -> pa.Schema:
        """The Arrow schema of the rows."""
        import pyarrow as pa

        return pa.schema(self._scan)

    def to_arrow(self) -> pa.Table:
        """Reads the rows into a pyarrow table."""
        import pyarrow as pa

        # `pa.table` would import pandas.
        return pa.RecordBatchReader.from_stream(self).read_all()

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        """Reads the rows into a pandas frame, with the index and types of the frame that was written, if one was.

        The options are those of `pyarrow.Table.to_pandas`.
        """
        return self.to_arrow().to_pandas(**options)


def _node(expression: Expr | str) -> object:
    if not isinstance(expression, Expr | str):
        raise TypeError(f"expected an expression from vtx.col, or SQL text, not {type(expression).__name__}")
    return (parse(expression) if isinstance(expression, str) else expression)._node


def _projection(columns: Columns | None) -> list[tuple[str, object]] | None:
    if columns is None:
        return None
    if isinstance(columns, Mapping):
        return [(name, _node(expression)) for name, expression in columns.items()]
    if isinstance(columns, str):
        raise TypeError(f"the columns must be a list, such as [{columns!r}]")
    return [(name, col(name)._node) for name in columns]


def _not_negative(number: int, role: str) -> int:
    if operator.index(number) < 0:
        raise InvalidArgumentError(f"{role} cannot be negative, as {number} is")
    return min(operator.index(number), 2**63)


def _describe(schema: pa.Schema, most: int = 8) -> str:
    shown = [f"{field.name!r}: {field.type}" for field in list(schema)[:most]]
    return "{" + ", ".join(shown + [f"and {len(schema) - most} more"] * (len(schema) > most)) + "}"
