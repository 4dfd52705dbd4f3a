"""`vtx sql`, and through it vtx-datafusion, against the same engine's answers over Parquet."""

import datetime as dt
import json
import struct
import subprocess
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import vortex

import tpch
import vtx
from oracles import assert_same
from samples import shaped_table, typed_columns

pytestmark = pytest.mark.heavy
NEGATIVE_NAN = struct.unpack("d", struct.pack("Q", 0xFFF8 << 48))[0]
NOON = dt.datetime(2024, 3, 10, 12)
AWKWARD = pa.table(
    {
        "id": range(8),
        "i": pa.array([-128, -1, 0, 1, 127, None, 1, 5], pa.int8()),
        "u": pa.array([0, 2**63, 2**64 - 1, None, 1, 2, 3, 4], pa.uint64()),
        "f": [0.0, -0.0, np.nan, NEGATIVE_NAN, None, np.inf, -np.inf, 1.5],
        "g": pa.array([0.0, -0.0, 0.1, 2, None, np.inf, -np.inf, 1.5], pa.float32()),
        "d": pa.array([Decimal("1.50"), None, Decimal("-0.01"), 0, 1, 2, 3, 4], pa.decimal128(9, 2)),
        "s": ["", "a%", "a_b", None, "ab\\", "Ünï", "a\nb", "thirteen bytes or more"],
        "c": pa.array(["x", "y", None, "x", "z", "x", "y", "y"]).dictionary_encode(),
        "b": [True, False, None, True] * 2,
        "raw": [b"", b"\xff", None, b"a"] * 2,
        "day": [dt.date(2024, 3, 9 + n) for n in range(7)] + [None],
        "at": pa.array(
            [NOON + dt.timedelta(hours=n) for n in range(7)] + [None], pa.timestamp("us", "Asia/Tokyo")
        ),
        "wall": pa.array([NOON + dt.timedelta(hours=n) for n in range(7)] + [None], pa.timestamp("ms")),
        "r": [{"a": 1, "t": {"x": "p"}}, None, {"a": None, "t": None}, {"a": 4, "t": {"x": None}}] * 2,
        "l": [[1], [], None, [2, None]] * 2,
    }
)
CONDITIONS = """
    i = 1; i <> 1; i < 1000; i > 0.5; i IN (1, 5, 7, 9, 127); i NOT IN (1, 2, 3, 4, NULL); i IN (1, 2, 3, 4, NULL)
    NOT (i > 0 OR b); i IS DISTINCT FROM 1; i = id; i < id AND b; i + 1 > 1; u > 9223372036854775807; u > -1
    f = 0; f < 0; f > 1; f <> 1.5; f = 'NaN'::double; f >= 'NaN'::double; f IN (0, 1.5, 2, 3, 4); f IS NULL; f = f
    g = 0; g <= 0.1; g = 0.1::real; g IN (0::real, 2::real, 3::real, 4::real, 5::real); g < 'NaN'::real; g > f
    d = 1.5; d > 0; d BETWEEN 0 AND 2; d IN (1, 2, 3, 4, 5); b; NOT b; b IS NOT TRUE; b = false; raw > X'00'
    s = ''; s > 'a'; s LIKE 'a%'; s LIKE 'a\\%'; s LIKE 'a_b'; s NOT LIKE '%b%'; s LIKE '_n_'; s LIKE '%\\'
    s ILIKE 'A%'; s <> 'a%' AND length(s) > 2; c = 'x'; c > 'x'; c IN ('x', 'z', 'q', 'w'); c IS NULL; c LIKE 'y%'
    day = '2024-03-10'; day > wall; "at" > '2024-03-10T14:00:00Z'; "at" = '2024-03-10 23:00:00'; "at" = wall
    wall <= '2024-03-10 13:00:00.0005'; r IS NULL; r['a'] = 1; r['a'] IS NULL; r['t']['x'] = 'p'; l IS NOT NULL
    l[1] = 2; NULL; id = NULL
"""


@pytest.fixture
def sql(sql_command, tmp_path):
    def run(query, fails=False):
        command = [sql_command, "sql", "--format=ndjson", query]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == fails, done.stderr
        return done.stderr if fails else [json.loads(line) for line in done.stdout.split("\n")[:-1]]

    return run


@pytest.fixture
def both(sql, tmp_path):
    """Checks that queries of `t` give the same rows over the table as Vortex and as Parquet."""

    def compare(table, queries, write=vtx.write):
        write(table, str(tmp_path / "t.vortex"))
        # With statistics, DataFusion skips the row groups in which only a NaN passes.
        pq.write_table(table, tmp_path / "t.parquet", write_statistics=False)
        script = "".join(f"SELECT {index} AS query; {query};" for index, query in enumerate(queries))
        ours, theirs = (
            sql(f"CREATE VIEW t AS SELECT * FROM 't.{format}'; {script}") for format in ("vortex", "parquet")
        )
        assert ours == theirs and len(ours) > len(queries)

    return compare


def test_filters(both):
    conditions = [condition for line in CONDITIONS.strip().splitlines() for condition in line.split(";")]
    both(AWKWARD, [f"SELECT id FROM t WHERE {condition} ORDER BY id" for condition in conditions])


@pytest.mark.parametrize("write", [vtx.write, vortex.io.write])
def test_projections_limits_and_statistics(both, write):
    names = [name for name in AWKWARD.column_names if name not in ("c", "r", "l")]
    bounds = [f'SELECT min("{name}"), max("{name}"), count("{name}") FROM t' for name in names]
    queries = [
        "SELECT * FROM t",
        "SELECT count(*) FROM t",
        "SELECT count(*), min(i) FROM t WHERE i > 0",
        "SELECT s, i * 2 AS twice, s AS again, r['t']['x'] AS x, 7 AS seven FROM t LIMIT 3 OFFSET 2",
        "SELECT id FROM t WHERE f > 0 LIMIT 2",
        "SELECT * FROM (SELECT id FROM t LIMIT 3) WHERE id > 1",
        "SELECT a.id FROM (SELECT id FROM t LIMIT 3) a JOIN (SELECT id FROM t WHERE i = 0 OR i = 5) b USING (id)",
        "SELECT a.id, b.id AS other FROM t a JOIN t b ON a.f = b.g ORDER BY 1, 2",
        "SELECT id FROM t ORDER BY f DESC, id LIMIT 3",
    ]
    both(AWKWARD, bounds + queries, write)


def test_partitions_cover_each_row_once(both):
    names = ["row", "money", "days", "minutes", "categories", "sentences"]
    both(
        shaped_table(140_000, 0.1).select(names),
        [
            "SET datafusion.execution.target_partitions = 7; SET datafusion.optimizer.repartition_file_min_size = 1",
            "SELECT count(DISTINCT row), sum(row), sum(money), max(length(sentences)) FROM t",
            "SELECT categories, count(*) FROM t WHERE days > '2000-01-01' GROUP BY 1 ORDER BY 1",
            "SELECT * FROM t ORDER BY minutes DESC, row LIMIT 5",
            "SELECT row, money FROM t ORDER BY money NULLS FIRST, row LIMIT 5",
            "SELECT count(*), sum(a.money) FROM t a JOIN t b ON a.row = b.row + 1 WHERE b.days < '1969-06-01'",
            "SELECT count(*), sum(a.row) FROM t a JOIN (SELECT * FROM t WHERE row < 40) b USING (days, categories)",
        ],
    )


def test_the_plan_pushes_down_and_runs_in_parallel(sql, stored):
    stored(AWKWARD)
    settings = "SET datafusion.execution.target_partitions = 2; SET datafusion.optimizer.repartition_file_min_size = 1;"

    def plan(query):
        return sql(f"{settings} EXPLAIN FORMAT indent {query}")[-1]["plan"]

    scan = plan("SELECT s FROM 'table.vortex' WHERE i > 0 AND c = 'x'")
    assert (
        all(part in scan for part in ["2 groups", "projection=[s]", "predicate=i@1 > 0"])
        and "Filter" not in scan
    )
    assert "limit=3" in plan("SELECT s FROM 'table.vortex' LIMIT 3")
    assert "DataSourceExec" not in plan("SELECT count(*), max(i) FROM 'table.vortex'")


def test_every_type_survives_copy(sql, stored, tmp_path):
    table = pa.table(typed_columns())
    stored(table)
    assert sql("COPY (SELECT * FROM 'table.vortex') TO 'copy.vortex' OPTIONS (compact true)") == [
        {"count": 7}
    ]
    copy = vtx.open(tmp_path / "copy.vortex").to_arrow()
    views = [pa.string_view(), pa.binary_view()]
    columns = [
        column.cast(own.type) if column.type in views else column
        for column, own in zip(copy, table, strict=True)
    ]
    assert_same(pa.table(columns, table.column_names), table)


def test_a_failed_copy_keeps_the_old_file(sql, stored, path, tmp_path):
    stored({"n": range(300_000, -1, -1)})
    old = path.read_bytes()
    assert "zero" in sql("COPY (SELECT 1 / n FROM 'table.vortex') TO 'table.vortex'", fails=True)
    assert "no columns" in sql("COPY (FROM 'table.vortex') TO 'table.vortex'", fails=True)
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]


def test_folders_with_partitions_and_changing_schemas(sql, stored, tmp_path):
    stored(AWKWARD)
    sql("COPY (SELECT id, id % 2 AS odd FROM 'table.vortex') TO 'out/' STORED AS VORTEX PARTITIONED BY (odd)")
    vtx.write(pa.table({"note": ["new"], "id": [9]}), tmp_path / "out/odd=1/more.vortex")
    (tmp_path / "out/_SUCCESS").touch()
    query = "SELECT id, note FROM 'out/' WHERE (odd = '1' OR id = 0) AND (id % 9 = 0 OR id > 6) ORDER BY id"
    assert sql(query) == [{"id": 0, "note": None}, {"id": 7, "note": None}, {"id": 9, "note": "new"}]
    assert sql("SELECT count(*) AS n FROM 'out/' WHERE note IS NULL AND id >= 0") == [{"n": 8}]
    table = "CREATE EXTERNAL TABLE t (id INT, s VARCHAR) STORED AS VORTEX LOCATION 'new/';"
    assert sql(f"{table} INSERT INTO t VALUES (1, 'a'), (2, NULL); SELECT * FROM t WHERE id > 1")[-1] == {
        "id": 2,
        "s": None,
    }


def test_a_statement_sees_what_earlier_ones_wrote(sql):
    copy, total = "COPY (SELECT {} AS n) TO 'out/{}.vortex';".format, "SELECT sum(n) AS total FROM 'out/';"
    rows = sql(copy(1, "a") + total + copy(2, "b") + total + copy(5, "b") + total)
    assert rows[1::2] == [{"total": 1}, {"total": 3}, {"total": 6}]


def test_subfolders_are_read_on_request(sql):
    sql("COPY (SELECT 1 AS n) TO 'out/a.vortex'; COPY (SELECT 2 AS n) TO 'out/more/b.vortex'")
    total = "SELECT sum(n) AS total FROM 'out/';"
    setting = "SET datafusion.execution.listing_table_ignore_subdirectory = false;"
    assert sql(total + setting + total) == [{"total": 1}, {"total": 3}]


@pytest.mark.parametrize("name", ["a.ndjson", "a.jsonl", "a.json"])
def test_ndjson_is_a_table(sql, tmp_path, name):
    (tmp_path / name).write_text('{"n": 1}\n{"n": 2}\n')
    assert sql(f"SELECT sum(n) AS total FROM '{name}'") == [{"total": 3}]


def test_variant_get(sql, stored):
    variants = vtx.variant_from_json(
        ['{"a": {"n": 1}, "k": "x"}', '{"a": {"n": "two"}}', None, '{"a": {"n": 4}}']
    )
    stored(pa.table([pa.array(variants)], schema=pa.schema([pa.field(variants).with_name("v")])))
    n, source = "variant_get(v, '$.a.n', 'int64')", "FROM 'table.vortex'"
    assert sql(f"SELECT {n} AS n {source}") == [{"n": 1}, {"n": None}, {"n": None}, {"n": 4}]
    assert sql(f"SELECT variant_get(v, '$.a') AS a {source} WHERE {n} > 1") == [{"a": {"n": 4}}]
    total = f"SELECT sum({n}) AS total {source} WHERE variant_exists(v, '$.a')"
    assert sql(total) == [{"total": 5}]
    assert sql(f"EXPLAIN FORMAT indent {total}")[-1]["plan"].split("DataSourceExec")[1].count("variant_") >= 2
    strict = f"SELECT variant_get_strict(v, '$.a.n', 'int64') AS n {source}"
    assert sql(f"{strict} WHERE upper(variant_get(v, '$.k', 'string')) = 'X'") == [{"n": 1}]
    assert "$.a.n" in sql(strict, fails=True)


def test_errors_name_their_cause(sql, stored, path):
    stored({"n": np.random.default_rng(0).random(100_000)})
    assert "missing.vortex matches no file" in sql("SELECT * FROM 'missing.vortex'", fails=True)
    assert "compact and editions" in sql("COPY (SELECT 1) TO 'a.vortex' OPTIONS (level 3)", fails=True)
    damaged = bytearray(path.read_bytes())
    damaged[5000] ^= 1
    path.write_bytes(damaged)
    message = sql("SELECT sum(n) FROM 'table.vortex'", fails=True)
    assert "table.vortex" in message and "checksum" in message
    path.write_bytes(b"")
    assert "it has no bytes" in sql("SELECT count(*) FROM './'", fails=True)


def test_remote_files(sql, s3, web, stored, path):
    stored({"n": range(300_000)})
    url = web.put("/a.vortex", path.read_bytes())
    sql(f"COPY (SELECT * FROM '{url}' WHERE n % 2 = 0) TO 's3://bucket/even/a.vortex'")
    assert sql("SELECT sum(n) AS total FROM 's3://bucket/even/' WHERE n < 7") == [{"total": 12}]


def test_two_buckets_with_one_folder_name_stay_apart(sql, s3):
    s3.client.create_bucket(Bucket="other")
    sql("COPY (SELECT 1 AS n) TO 's3://bucket/t/a.vortex'; COPY (SELECT 2 AS n) TO 's3://other/t/b.vortex'")
    sql("COPY (SELECT 3 AS n) TO 's3://bucket/t/c.vortex'; COPY (SELECT 4 AS n) TO 's3://other/t/c.vortex'")
    s3.client.put_object(Bucket="other", Key="t/_SUCCESS", Body=b"")
    bounds = "SELECT min(n) AS low, max(n) AS high FROM '{}'".format
    rows = sql(f"{bounds('s3://bucket/t/')} UNION ALL {bounds('s3://other/t')} ORDER BY low")
    assert rows == [{"low": 1, "high": 3}, {"low": 2, "high": 4}]


def test_tpch(sql_command, tmp_path):
    tpch.prepare(sql_command, tmp_path, 0.05)
    queries = tpch.queries()
    assert len(queries) == 22
    for query in queries:
        ours, theirs = (tpch.answer(sql_command, tmp_path, format, query) for format in ("vortex", "parquet"))
        assert sorted(ours.splitlines()) == sorted(theirs.splitlines()) and ours.count("\n") > 1, query
