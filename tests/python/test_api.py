"""Scans, takes, constants and several files as one, as a user meets them."""

import datetime as dt
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import vtx
from oracles import assert_same, pick
from samples import typed_columns
from vtx import col

TOKYO = ZoneInfo("Asia/Tokyo")


def values(scan):
    return pa.table(scan).to_pydict()


def test_a_scan_can_be_read_many_times_in_many_ways(stored):
    scan = stored({"a": range(300_000)}).scan(filter=col("a") >= 5)
    wanted = pa.table({"a": range(5, 300_000)})
    assert pa.table(scan) == pa.table(scan) == scan.to_arrow() == pa.Table.from_batches(scan) == wanted
    assert scan.schema == wanted.schema


def test_projections(stored):
    file = stored({"a.b": [1, 2], "s": [{"x": 3}, None]})
    assert values(file.scan(["s", "a.b"], limit=1)) == {"s": [{"x": 3}], "a.b": [1]}
    outputs = {"x": col("s")["x"], "big": '"a.b" > 1', "one": vtx.lit("k")}
    assert values(file.scan(outputs)) == {"x": [3, None], "big": [False, True], "one": ["k", "k"]}
    assert values(file.take([1], {"x": col("a.b")})) == {"x": [2]}
    assert pa.table(file.scan([], "s.x IS NULL")).shape == (1, 0)


@pytest.mark.parametrize(
    "rows",
    [
        [4, 0, 4],
        (4, 0, 4),
        np.array([4, 0, 4], np.uint8),
        pa.chunked_array([[4], [0, 4]]),
        pd.Series([4, 0, 4]),
    ],
    ids=lambda rows: type(rows).__name__,
)
def test_take_accepts_any_integers(stored, rows):
    file = stored({"a": list("abcde")})
    assert values(file.take(rows)) == {"a": ["e", "a", "e"]}
    assert values(file.take(rows[:0])) == {"a": []}


MOMENT = dt.datetime(2024, 3, 1, 9, 30)
NANOS = 1_709_285_400 * 10**9


@pytest.mark.parametrize(
    ("type", "stored_value", "constants"),
    [
        (pa.int8(), 5, [5, 5.0, Decimal("5.00"), np.int64(5), np.float16(5), pa.scalar(5, pa.uint8())]),
        (pa.uint64(), 2**64 - 2, [2**64 - 2, np.uint64(2**64 - 2)]),
        (pa.float32(), 60, [60, 60.0, np.float32(60), Decimal(60), Decimal("6e1")]),
        (pa.decimal128(9, 2), 3, [3, 3.0, Decimal("3.000"), pa.scalar(Decimal("3.0"))]),
        (
            pa.date32(),
            19_783,
            [MOMENT.date(), "2024-03-01", np.datetime64("2024-03"), pa.scalar(MOMENT.date())],
        ),
        (
            pa.timestamp("s"),
            NANOS // 10**9,
            [MOMENT, np.datetime64(MOMENT), pd.Timestamp(MOMENT), str(MOMENT)],
        ),
        (pa.timestamp("ns"), NANOS + 7, [pd.Timestamp(NANOS + 7), pa.scalar(NANOS + 7, pa.timestamp("ns"))]),
        (
            pa.timestamp("ms", "Asia/Tokyo"),
            NANOS // 10**6,
            [
                MOMENT.replace(tzinfo=dt.UTC),
                MOMENT.replace(hour=18, tzinfo=TOKYO),
                MOMENT.replace(hour=18),
                pd.Timestamp(NANOS, tz="America/Lima"),
                pa.scalar(NANOS, pa.timestamp("ns", "UTC")),
            ],
        ),
        (pa.time32("ms"), 34_200_000, [MOMENT.time(), "09:30:00", pa.scalar(34_200, pa.time32("s"))]),
        (pa.duration("s"), -90, [dt.timedelta(seconds=-90), np.timedelta64(-90, "s"), pd.Timedelta("-90s")]),
    ],
    ids=str,
)
def test_constants_are_compared_by_value(stored, type, stored_value, constants):
    around = [stored_value - 1, stored_value, stored_value + 1, None]
    file = stored({"c": pa.array(around, type), "row": range(4)})
    for constant in constants:
        for condition, rows in [
            (col("c") == constant, [1]),
            (col("c") < constant, [0]),
            (constant <= col("c"), [1, 2]),
            (~col("c").isin([constant] * 5), [0, 2]),
        ]:
            assert values(file.scan(["row"], condition))["row"] == rows, condition
        assert vtx.array(pa.array(around[:3], type)).search_sorted(constant) == 1


def test_other_constants(stored):
    ids = pa.array([uuid.UUID(int=number).bytes for number in (1, 2)], pa.uuid())
    file = stored({"id": ids, "text": ["a_b", "axb"], "flag": [True, False], "row": [0, 1]})
    for condition in [
        col("id") == uuid.UUID(int=1),
        col("id") < str(uuid.UUID(int=2)),
        col("id").isin([uuid.UUID(int=number) for number in range(1, 20, 2)]),
        col("text") == np.str_("a_b"),
        col("text").like("a\\_%"),
        col("text").isin(pa.array(["a_b"]).dictionary_encode()),
        col("flag") == np.True_,
        True & col("flag"),
    ]:
        assert values(file.scan(["row"], condition)) == {"row": [0]}, condition
    for null in (None, pd.NA, pd.NaT, np.datetime64("NaT"), pa.scalar(None, pa.int8())):
        assert values(file.scan({"x": col("row") != null})) == {"x": [None, None]}


def test_a_long_chain_is_not_deep(stored):
    condition = vtx.lit(False)
    for value in range(0, 3000, 2):
        condition |= col("a") == value
    assert values(stored({"a": [7, 2998]}).scan(filter=pickle.loads(pickle.dumps(condition)))) == {
        "a": [2998]
    }


def test_reprs(stored, path):
    file = stored({"a": [1], "b": ["x"]})
    assert repr(file) == f"<vtx.File {str(path)!r}: 1 rows of {{'a': int64, 'b': string}}>"
    assert repr(file.scan(["b"])) == "<vtx.Scan of {'b': string}>"
    assert repr((col("a") > 1) & col("b c").like("x%")) == """<vtx.Expr ((a > 1) AND ("b c" LIKE 'x%'))>"""


def test_paths(tmp_path):
    path = tmp_path / "odd [name] 100%.vortex"
    vtx.write(pa.table({"a": [1]}), path.as_uri())
    for location in (path, str(path), path.as_uri()):
        assert values(vtx.open(location).scan()) == {"a": [1]}


def test_a_file_can_be_rewritten_from_its_own_scan(stored, path):
    vtx.write(stored({"a": range(200_000)}).scan(filter=col("a") < 2), path)
    assert values(vtx.open(path)) == {"a": [0, 1]}


def test_several_files_are_one_table(tmp_path):
    columns = {name: typed_columns()[name] for name in ("string_view", "ordered dictionary", "dense union")}
    table = pa.concat_tables([pa.table(columns)] * 4).append_column("row", [range(28)])
    (tmp_path / "z").mkdir()
    (tmp_path / "notes.txt").write_text("not a table")
    parts = {"a": table[:10], "b": table[:0], "c": table[10:13], "z/d": table[13:]}
    for name, part in parts.items():
        vtx.write(part, tmp_path / f"{name}.vortex")
    for location in (tmp_path, f"{tmp_path}/**/*.vortex", [tmp_path / f"{name}.vortex" for name in parts]):
        file = vtx.open(location)
        assert len(file) == 28
        assert_same(pa.table(file.scan()), table)
        assert_same(pa.table(file.scan(filter=col("row") >= 8, limit=7)), table[8:15])
        assert_same(pa.table(file.scan(row_range=(11, 20))), table[11:20])
        assert_same(pa.table(file.take([27, 0, 10, 27, 9, 13])), pick(table, [27, 0, 10, 27, 9, 13]))
    with pytest.raises(IndexError, match="row 28 is out of bounds for 28 rows"):
        file.take([28])
    vtx.write(table.select(["row"]), tmp_path / "e.vortex")
    with pytest.raises(vtx.InvalidArgumentError, match="e.vortex and .*a.vortex have different schemas"):
        vtx.open(tmp_path)


def test_the_command(stored, path):
    stored({"a": [1, 2]})
    command = [sys.executable, "-m", "vtx", "cat", path, "--format", "csv", "--where"]
    assert subprocess.check_output([*command, "a > 1"], text=True) == "a\n2\n"
    assert subprocess.run([*command, "b > 1"], capture_output=True).returncode == 1


def test_a_pickle_reopens_the_same_file_from_another_directory(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    vtx.write(pa.table({"a": [1]}), tmp_path / "t.vortex")
    vtx.write(pa.table({"a": [2]}), tmp_path / "other/t.vortex")
    monkeypatch.chdir(tmp_path)
    file = vtx.open("t.vortex")
    monkeypatch.chdir("other")
    assert values(pickle.loads(pickle.dumps(file))) == {"a": [1]}
