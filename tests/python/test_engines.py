"""pandas, polars, DuckDB and pyarrow get from our files what they get from the same table as Parquet."""

import datetime as dt
import pickle
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import vtx
from oracles import exact

NAN, INF = float("nan"), float("inf")
NOON = dt.datetime(2024, 3, 10, 12, tzinfo=ZoneInfo("America/New_York"))


def sample():
    random = np.random.default_rng(0)

    def column(choices, type=None):
        return pa.array(
            [choices[index] if index >= 0 else None for index in random.integers(-1, len(choices), 600)], type
        )

    floats, texts = [NAN, INF, -INF, 0.0, -0.0, 0.1, 1.0, 2.5], ["", "a", "ab", "b%", "é"]
    return pa.table(
        {
            "row": np.arange(600),
            "i": column([-5, 0, 1, 2, 7, 2**53, 2**53 + 1]),
            "f": column(floats),
            "f32": column(floats, pa.float32()),
            "s": column(texts, pa.string_view()),
            "kind": column(texts).dictionary_encode(),
            "flag": column([True, False]),
            "money": column([Decimal("1.50"), Decimal("-2.25"), 3], pa.decimal128(9, 2)),
            "day": column([dt.date(1969, 12, 31), NOON.date()]),
            "moment": column(
                [NOON + dt.timedelta(hours=h) for h in (-11, 0, 4)], pa.timestamp("ms", NOON.tzinfo.key)
            ),
            "point": column([{"x": 1}, {"x": 2}, {"x": None}]),
            "tags": column([["a"], []], pa.list_(pa.string_view())),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")
    vtx.write(sample(), folder / "t.vortex")
    # Without statistics, since engines prune NaN wrongly by Parquet's.
    table = vtx.open(folder / "t.vortex").to_dataset().schema.empty_table()
    pq.write_table(sample().cast(table.schema), folder / "t.parquet", write_statistics=False)
    return folder


@pytest.fixture
def file(folder, monkeypatch):
    """The open file. `file.last` is what its latest scan was given."""
    file = vtx.open(folder / "t.vortex")

    def scan(columns=None, filter=None, **options):
        file.last = columns, filter
        return vtx.File.scan(file, columns, filter, **options)

    monkeypatch.setattr(file, "scan", scan)
    return file


def assert_pushed(file, is_pushed, rows):
    """A filter that is pushed down leaves the engine nothing to remove."""
    columns, filter = file.last
    assert columns is not None and "tags" not in columns
    if is_pushed:
        assert filter is not None
        assert pa.table(file.scan([], filter)).num_rows == rows


def cases(pushed, others):
    return [
        pytest.param(case, case_is_pushed, id=str(case)[:70])
        for group, case_is_pushed in [(pushed, True), (others, False)]
        for case in group
    ]


SQL = cases(
    [
        "i > 1 AND s = 'a'",
        "i = 9007199254740993",
        "i IN (1, 7, 9) OR i IS NULL",
        "i BETWEEN 0 AND 2 AND point.x = 1",
        "s >= 'ab' AND kind <> 'a'",
        "money < 1.5 AND day = DATE '1969-12-31'",
        "moment > TIMESTAMPTZ '2024-03-10 16:00:00Z'",
        "f IS NOT NULL",
    ],
    [
        "f > 1",
        "f = 'nan'::DOUBLE",
        "f32 <= 0.1",
        "f = 0",
        "f <> 1",
        "i NOT IN (1, NULL)",
        "s LIKE '%b%' AND flag",
    ],
)


@pytest.mark.parametrize(("where", "is_pushed"), SQL)
def test_duckdb(file, folder, where, is_pushed):
    engine = duckdb.connect()
    engine.register("ours", file.to_dataset())
    query = f"SELECT row, f, s, epoch_ms(moment) FROM {{}} WHERE {where} ORDER BY row"
    wanted = engine.sql(query.format(f"'{folder}/t.parquet'")).fetchall()
    assert exact(engine.sql(query.format("ours")).fetchall()) == exact(wanted)
    if wanted:
        assert_pushed(file, is_pushed, len(wanted))


def test_duckdb_joins_counts_and_writes(file, path):
    engine = duckdb.connect()
    engine.register("ours", file.to_dataset())
    assert engine.sql("SELECT count(*) FROM ours a JOIN ours b USING (row) WHERE b.row < 9").fetchall() == [
        (9,)
    ]
    vtx.write(engine.sql("SELECT count(*) AS n FROM ours"), path)
    assert vtx.open(path).to_arrow().to_pylist() == [{"n": 600}]


field = pc.field
ARROW = cases(
    [
        field("f") > 1,
        ~(field("f") >= 0.0),
        ~(field("f32") < 0.1),
        field("f32") == 0.1,
        field("f") != 0.0,
        (field("i") == 2**53 + 1) | field("flag"),
        ~field("i").isin([1, 2]),
        ~field("s").isin(["a", None]),
        (field("point", "x") == 1) & (field("kind") < "b"),
        field("point", "x").is_null() & field("f").is_valid(),
        (field("money") > Decimal("1.49")) & (field("moment") <= NOON) & (field("day") == NOON.date()),
    ],
    [
        field("f") == NAN,
        ~(field("f") < NAN),
        field("f").isin([0.0, NAN]),
        field("f").is_null(nan_is_null=True),
        (field("i") - 1 > 0) & (field("s") == "a"),
        pc.match_substring(field("s"), "b") | (field("i") == 0),
        field("f") > field("f32"),
    ],
)


@pytest.mark.parametrize(("filter", "is_pushed"), ARROW)
def test_pyarrow(file, folder, filter, is_pushed):
    ours, theirs = file.to_dataset(), ds.dataset(folder / "t.parquet")
    wanted = theirs.to_table(["s", "row"], filter)
    assert ours.to_table(["s", "row"], filter) == wanted
    assert ours.filter(filter).count_rows() == len(wanted)
    assert_pushed(file, is_pushed, len(wanted))


def test_the_rest_of_a_dataset(file, folder, tmp_path):
    ours, theirs = file.to_dataset(), ds.dataset(folder / "t.parquet")
    assert ours.schema.field("s").type == ours.schema.field("tags").type.value_type == pa.string()
    for use in [
        lambda data: data.to_table(),
        lambda data: data.head(3, ["point.x"]),
        lambda data: data.take([5, 1], ["row"]),
        lambda data: data.to_table({"next": field("row") + 1}, field(1) == 7),
        lambda data: data.filter(field("row") < 9).sort_by([("row", "descending")]).to_table(["row"]),
        lambda data: pickle.loads(pickle.dumps(data)).to_table(["row"]),
    ]:
        assert exact(use(ours).to_pylist()) == exact(use(theirs).to_pylist())
    assert ours.count_rows() == 600
    ds.write_dataset(ours, tmp_path / "out", format="ipc")
    assert ds.dataset(tmp_path / "out", format="ipc").count_rows() == 600
    with pytest.raises(pa.ArrowInvalid, match="t.vortex"):
        ds.Scanner.from_dataset(ours).to_table()


c = pl.col
POLARS = cases(
    [
        c("f") > 1,
        ~(c("f") <= 0.0),
        c("f32") == 0.1,
        c("f") == 0,
        c("f").is_between(0, 2.5, closed="right"),
        (c("i") == 2**53 + 1) | c("flag"),
        ~c("i").is_in([1, 2, None]),
        c("s").is_in(["a", "é"]) & c("f").is_not_null(),
        c("point").struct.field("x").is_null(),
        (c("money") > Decimal("1.49")) & (c("moment") <= NOON) & (c("day") == NOON.date()),
    ],
    [
        c("f") == NAN,
        c("f") < INF,
        c("i") > 1.5,
        c("i") == float(2**53),
        c("kind") == "a",
        c("kind") > "a",
        c("i").is_in([1, None], nulls_equal=True),
        c("i").eq_missing(None),
        c("s").str.contains("b") & (c("i") > 0),
        c("row") % 2 == 0,
    ],
)


@pytest.mark.parametrize(("predicate", "is_pushed"), POLARS)
def test_polars(file, folder, predicate, is_pushed):
    wanted = pl.scan_parquet(folder / "t.parquet").filter(predicate).select("s", "row").collect()
    assert_frame_equal(file.to_polars().filter(predicate).select("s", "row").collect(), wanted)
    assert_pushed(file, is_pushed, len(wanted))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars_limits_and_counts(file, folder, engine):
    for query in [
        lambda frame: frame,
        lambda frame: frame.head(20).filter(c("i") > 0),
        lambda frame: frame.filter(c("i") > 0).head(20),
        lambda frame: frame.slice(590, 20),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.filter(c("row") < 0),
        lambda frame: frame.sort("row", descending=True).head(3),
    ]:
        wanted = query(pl.scan_parquet(folder / "t.parquet")).collect()
        assert_frame_equal(query(file.to_polars()).collect(engine=engine), wanted)


def test_a_polars_frame_comes_back(stored):
    frame = pl.DataFrame(sample()).with_columns(
        grade=pl.Series(["low", "high"] * 300, dtype=pl.Enum(["low", "mid", "high"])),
        pair=pl.Series([[1, 2]] * 600, dtype=pl.Array(pl.Int8, 2)),
        nothing=None,
    )[3:]
    file = stored(frame)
    assert_frame_equal(file.to_polars().collect(), frame)
    assert_frame_equal(pl.DataFrame(file.scan()), frame)
    assert_frame_equal(
        file.to_polars().filter(c("grade") > "low").collect(), frame.filter(c("grade") > "low")
    )


@pytest.mark.parametrize("index", [None, ["when"], ["text", "ratio"]])
def test_a_pandas_frame_comes_back(stored, index):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "ratio": [0.5, NAN, 1],
            "text": ["a", None, "é"],
            "grade": pd.Categorical(["hi", "lo", None], ["lo", "mid", "hi"], ordered=True),
            "when": [NOON, NOON + dt.timedelta(1), NOON],
            "month": pd.period_range("2024-01", periods=3, freq="M"),
        },
        index=pd.RangeIndex(10, 16, 2),
    )
    frame = frame.set_index(index) if index else frame
    pd.testing.assert_frame_equal(stored(frame).to_pandas(), frame)
