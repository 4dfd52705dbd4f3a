"""What goes wrong is an exception of the right type that names its cause. Also threads, fork and Ctrl-C."""

import datetime as dt
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import vtx
from vtx import col


@pytest.fixture
def file(stored):
    return stored({"carrier": ["UA", "AA"], "delay": [1, 2], "at": [dt.datetime(2024, 1, 1)] * 2})


def test_files_that_cannot_be_opened(file, path, tmp_path):
    for missing in (tmp_path / "missing.vortex", tmp_path / "missing*.vortex"):
        with pytest.raises(FileNotFoundError, match="missing"):
            vtx.open(missing)
    with pytest.raises(FileNotFoundError, match="folder"):
        vtx.write(file.scan(), tmp_path / "folder/a.vortex")
    with pytest.raises(vtx.UnsupportedError, match="ftp:// is not one of"):
        vtx.open("ftp://example.invalid/a.vortex")
    whole = path.read_bytes()
    for content in (b"", b"a,b\n1,2\n" * 100, whole[:-1], whole[: len(whole) // 2], whole[200:]):
        path.write_bytes(content)
        with pytest.raises(vtx.CorruptFileError, match=path.name):
            vtx.open(path)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda f: f.scan(["carier"]),
            vtx.InvalidArgumentError,
            r"'carier'; the nearest names are \['carrier'",
        ),
        (lambda f: f.take([0], ["x"]), vtx.InvalidArgumentError, "no column is named 'x'"),
        (
            lambda f: f.scan(filter=col("delay") == "x"),
            vtx.InvalidArgumentError,
            "'delay' of type i64 .* string",
        ),
        (
            lambda f: f.scan(filter=col("at") > dt.datetime.now(dt.UTC)),
            vtx.InvalidArgumentError,
            "with a zone",
        ),
        (lambda f: f.scan(filter=col("delay")), vtx.InvalidArgumentError, "must be a bool"),
        (lambda f: f.scan(filter=col("delay")["x"]), vtx.InvalidArgumentError, "has no fields"),
        (lambda f: f.scan(filter="delay >"), vtx.InvalidArgumentError, "expected"),
        (lambda f: f.scan(limit=-1), ValueError, "the limit cannot be negative"),
        (lambda f: f.scan(row_range=(0, 3)), IndexError, "out of bounds for 2 rows"),
        (lambda f: f.take([1, 2]), IndexError, "row 2 is out of bounds for 2 rows"),
        (lambda f: f.take([-1]), IndexError, "row -1 "),
        (lambda f: f.take(np.array([2**64 - 1])), IndexError, f"row {2**64 - 1} "),
        (lambda f: f.take([0.5]), TypeError, "float"),
        (lambda f: f.take(np.array([True])), TypeError, "integers"),
        (lambda f: f.scan("carrier"), TypeError, "must be a list"),
        (lambda f: f.scan(filter=True), TypeError, "expected an expression"),
        (lambda f: 1 < col("delay") < 3, TypeError, "no truth value"),
        (lambda f: col("delay") == [1], TypeError, "cannot be a constant"),
        (lambda f: col("carrier").isin("UA"), TypeError, "not one string"),
        (lambda f: pa.table(f.scan({"a\0b": col("delay")})), vtx.Error, "(?i)nul"),
    ],
)
def test_bad_arguments_are_refused_at_once(file, call, error, message):
    with pytest.raises(error, match=message):
        call(file)


@pytest.mark.parametrize(("grow", "times"), [(lambda e: ~e, 100_000), (lambda e: e | e, 100)])
def test_huge_expressions_are_refused(file, grow, times):
    condition = col("delay") > 1
    for _ in range(times):
        condition = grow(condition)
    with pytest.raises(vtx.TooLargeError):
        file.scan(filter=condition)


@pytest.mark.parametrize("read", [pa.table, vtx.Scan.to_arrow, list])
def test_damage_late_in_a_stream_is_our_exception(stored, path, read):
    stored({"a": np.random.default_rng(0).integers(0, 256, 6_000_000)})
    damaged = bytearray(path.read_bytes())
    damaged[5_900_000] ^= 1
    path.write_bytes(damaged)
    scan = vtx.open(path).scan()
    assert next(iter(scan)).num_rows
    with pytest.raises(vtx.CorruptFileError, match="column 'a'.*checksum"):
        read(scan)


def endless(batch, then):
    def batches():
        yield from [batch] * 20
        then()
        while True:
            yield batch

    return pa.RecordBatchReader.from_batches(batch.schema, batches())


def test_a_failed_write_leaves_the_old_file(file, path):
    def fail():
        raise KeyError("the source broke")

    before, batch = path.read_bytes(), pa.record_batch({"a": np.arange(100_000)})
    required = pa.Table.from_arrays(
        [pa.array([1, None])], schema=pa.schema([pa.field("a", pa.int64(), False)])
    )
    for data, options, error, message in [
        (endless(batch, fail), {}, KeyError, "the source broke"),
        (required, {}, vtx.Error, "null"),
        (batch, {"editions": ["core1999"]}, vtx.InvalidArgumentError, "unknown edition 'core1999'"),
        (batch, {"metadata": {"a": 1}}, TypeError, "str or bytes"),
        (batch.replace_schema_metadata({"a": b"\xff"}), {}, vtx.InvalidArgumentError, "schema.*utf-8"),
        (pa.chunked_array([[1]]), {}, ValueError, "non-struct"),
        ({"a": [1]}, {}, TypeError, "__arrow_c_stream__"),
    ]:
        with pytest.raises(error, match=message):
            vtx.write(data, path, **options)
        assert path.read_bytes() == before
        assert list(path.parent.iterdir()) == [path]


def interrupt_soon():
    """The timer's thread can only run if the work releases the GIL."""
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()


def test_ctrl_c_stops_a_write(path):
    # The source is C++, so that no Python code runs that could notice the signal for us.
    table = pa.Table.from_batches([pa.record_batch({"a": np.random.default_rng(0).random(1 << 20)})] * 2000)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        vtx.write(table, path)
    assert not list(path.parent.iterdir())


def test_ctrl_c_stops_a_scan(stored, path):
    stored({"a": [f"{row:x}" * 5 for row in range(1_000_000)]})
    long_scan = vtx.open([path] * 500).scan(filter=" OR ".join(f"a LIKE '%z_{n}%'" for n in range(20)))
    with pytest.raises(KeyboardInterrupt) as raised:
        interrupt_soon()
        pa.table(long_scan)
    assert raised.value.__context__ is None


def count_large(path):
    return pa.table(vtx.open(path).scan(filter=col("a") >= 500)).num_rows


def rewrite_and_count(path):
    vtx.write(vtx.open(path).scan(), f"{path}.{os.getpid()}")
    return count_large(f"{path}.{os.getpid()}")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_after_a_scan_can_read_and_write(stored, path):
    stored({"a": np.arange(1_000_000) % 1000})
    assert count_large(path) == 500_000
    with multiprocessing.get_context("fork").Pool(2) as children:
        assert children.map_async(rewrite_and_count, [path] * 4).get(120) == [500_000] * 4


def test_threads_share_a_scan(stored):
    table = pa.table({"a": np.arange(500_000), "b": np.arange(500_000).astype(str)})
    scan = stored(table).scan()
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(pa.table, [scan] * 12)) == [table] * 12
