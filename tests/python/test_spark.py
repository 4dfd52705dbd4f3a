"""The Spark data source on real executors, against Spark's answers over Parquet."""

import datetime as dt
import os
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vtx
from pages import run_page
from samples import typed_columns

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:.*pandas")]
NOON = dt.datetime(2024, 3, 10, 12)
TABLE = pa.table(
    {
        "id": range(6),
        "u": pa.array([0, 2**63, None, 1, 2, 3], pa.uint64()),
        "f": [0.0, -0.0, np.nan, None, -np.inf, 1.5],
        "d": pa.array([Decimal("1.50"), None, 0, 1, 2, 3], pa.decimal128(9, 2)),
        "s": pa.array(["", "a%", "a_b", None, "ab", "Ünï"], pa.string_view()),
        "day": [dt.date(2024, 3, 9 + n) for n in range(5)] + [None],
        "at": pa.array(
            [NOON + dt.timedelta(hours=n) for n in range(5)] + [None], pa.timestamp("ms", "Asia/Tokyo")
        ),
        "wall": [NOON + dt.timedelta(hours=n) for n in range(5)] + [None],
        "r": [{"a": 1}, None, {"a": None}] * 2,
        "l": [[1], [], None] * 2,
    }
)
CONDITIONS = [
    "f = 0 AND id IN (0, 1, 7)",
    "f > 1 OR s IS NULL",
    "f >= double('NaN')",
    "s LIKE 'a\\\\_%' AND d < 1.5",
    "s != 'ab' AND u > 1 AND day > date'2024-03-09'",
    "at > timestamp'2024-03-10 09:00:00' AND wall < timestamp_ntz'2024-03-10 16:00:00'",
    "r.a IS NULL AND id NOT IN (1, 2) AND NOT f <=> 1.5",
]


@pytest.fixture(scope="module")
def spark(s3_server):
    from pyspark.sql import SparkSession

    import vtx.spark

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "America/New_York",
    }
    with pytest.MonkeyPatch.context() as patch:
        local = {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "PYSPARK_PYTHON": sys.executable,
        }
        for name, value in (local | s3_server.environment).items():
            patch.setenv(name, value)
        with (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config(map=settings)
            .getOrCreate() as session
        ):
            vtx.spark.register(session)
            yield session


def read(spark, path, **options):
    return spark.read.format("vtx").options(**options).load(str(path))


def rows(frame):
    return repr(frame.orderBy("id").collect())


def test_answers_equal_those_over_parquet(spark, stored, path, tmp_path):
    stored(TABLE)
    pq.write_table(TABLE, tmp_path / "t.parquet", write_statistics=False)
    theirs = spark.read.parquet(str(tmp_path / "t.parquet"))
    assert read(spark, path).schema == theirs.schema
    assert rows(read(spark, path, rowsPerPartition=4)) == rows(theirs)
    for condition in CONDITIONS:
        wanted = rows(theirs.filter(condition))
        assert rows(read(spark, path, pushFilters=True).filter(condition)) == wanted != "[]", condition


def test_a_frame_can_be_queried_again_after_a_filter(spark, stored, path):
    stored(TABLE)
    frame = read(spark, path)
    assert [frame.filter("id > 3").count(), frame.count()] == [2, 6]
    assert frame.filter("id > 0").union(frame.filter("id > 4")).count() == 6


def test_pushed_filters_and_unread_columns_skip_bytes(spark, web, stored, path):
    random = np.random.default_rng(0)
    stored({"id": range(600_000), "a": random.random(600_000), "b": random.random(600_000)})
    url, size = web.put("/t.vortex", path.read_bytes()), path.stat().st_size
    for frame in (read(spark, url, pushFilters=True).filter("id < 10"), read(spark, url, filter="id < 10")):
        count, _, fetched = web.cost(frame.count)
        assert count == 10 and fetched < size / 3
    frame = read(spark, url, columns="id")
    count, _, fetched = web.cost(frame.count)
    assert frame.columns == ["id"] and count == 600_000 and fetched < size / 10


def test_partitions_split_files_and_rows(spark, tmp_path):
    for name, ids in {"a": range(10), "b": range(10, 13)}.items():
        vtx.write(pa.table({"id": ids}), tmp_path / f"{name}.vortex")
    frame = read(spark, tmp_path, rowsPerPartition=4)
    assert frame.rdd.map(lambda row: row.id).glom().collect() == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
        [8, 9],
        [10, 11, 12],
    ]
    vtx.write(pa.table({"id": [7, 8, 9]}), tmp_path / "b.vortex")
    with pytest.raises(Exception, match="b.vortex was replaced"):
        frame.collect()


def test_arrow_types_that_spark_lacks_keep_their_values():
    from vtx.spark._types import arrow_schema, spark_schema, to_spark

    refused = []
    for name, column in typed_columns().items():
        batch = pa.record_batch({"c": column})
        try:
            converted = to_spark(batch, arrow_schema(spark_schema(batch.schema)))["c"]
        except vtx.UnsupportedError:
            refused.append(name)
            continue
        converted.validate(full=True)
        plain = column.storage if isinstance(column, pa.ExtensionArray) else column
        for found, wanted in zip(converted.to_pylist(), plain.to_pylist(), strict=True):
            assert found == wanted or wanted != wanted, name
    assert all(
        any(word in name for word in ("union", "interval", "[ns", "decimal256(76", "repeated"))
        for name in refused
    ), refused


@pytest.mark.parametrize("in_bucket", [False, True])
def test_writes_commit_only_when_every_task_succeeds(spark, s3, tmp_path, in_bucket):
    folder = "s3://bucket/out" if in_bucket else str(tmp_path / "out")

    def save(frame, mode):
        frame.write.format("vtx").mode(mode).save(folder)

    def state():
        names = s3.objects() if in_bucket else os.listdir(folder)
        assert all(name.endswith(".vortex") for name in names)
        return sorted(vtx.open(folder).to_arrow()["id"].to_pylist())

    save(spark.range(0, 3, 1, 4), "append")
    save(spark.range(3, 5, 1, 1), "append")
    assert state() == [0, 1, 2, 3, 4]
    with pytest.raises(Exception, match="the last task"):
        save(
            spark.range(0, 9, 1, 3).selectExpr("if(id = 8, raise_error('the last task'), id) AS id"),
            "overwrite",
        )
    with pytest.raises(Exception, match="another schema"):
        save(spark.range(1).toDF("other"), "append")
    assert state() == [0, 1, 2, 3, 4]
    save(read(spark, folder).filter("id > 2"), "overwrite")
    assert state() == [3, 4]
    save(spark.range(0), "overwrite")
    assert state() == []


def test_spark_types_survive_a_write(spark, tmp_path):
    frame = spark.sql(
        """SELECT id, double('NaN') f, 1.5 d, timestamp'2024-03-10 03:30:00' at,
        timestamp_ntz'2024-03-10 02:30:00' wall,
        array(id, NULL) l, map('k', id) m, named_struct('a', 'x') r, X'00' raw, interval 1 day span,
        if(id = 0, NULL, parse_json('{"n": 7}')) v FROM range(2)"""
    )
    frame.write.format("vtx").mode("overwrite").option("compact", True).save(str(tmp_path))
    as_text = ["* EXCEPT (v)", "to_json(v)"]
    assert rows(read(spark, tmp_path).selectExpr(*as_text)) == rows(frame.selectExpr(*as_text))
    n = vtx.open(tmp_path).scan({"n": vtx.col("v").variant_get("$.n", pa.int64())})
    assert n.to_arrow()["n"].to_pylist() == [None, 7]


def test_the_documented_job_runs(spark, s3, tmp_path, sql_command):
    vtx.write(
        pa.table({"carrier": ["UA", "UA", "AA"], "dep_delay": [60, 80, 5]}), "s3://bucket/flights/a.vortex"
    )
    run_page("docs/spark.md", tmp_path, sql_command)
    assert vtx.open("s3://bucket/delays").to_arrow().to_pylist() == [{"carrier": "UA", "mean": 70}]
