import datetime
import json
import pickle
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import vortex
import vortex.expr
from hypothesis import given, settings
from hypothesis import strategies as st

import vtx

KEYS = st.sampled_from(["a", "b", "a.b", "é", ""])
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**38) + 1, 10**38 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=70),
)
DOCUMENTS = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner))


def exactly(texts):
    return [text and ("value", json.loads(text, parse_float=Decimal)) for text in texts]


def as_json(column):
    return pa.array(vtx.variant_to_json(column)).to_pylist()


def table_of(texts):
    variants = vtx.variant_from_json(pa.array(texts, pa.string()))
    return pa.table([pa.array(variants)], schema=pa.schema([pa.field(variants).with_name("v")]))


def read(path, *arguments, **options):
    return pa.table(vtx.open(path).scan(*arguments, **options))


def events(count):
    def event(n):
        actor = {"id": n * 7919 % 1000, "tags": [["x", n, None][i] for i in range(n % 4)]}
        actor |= {f"rare{n % 7}": {"deep": [{"er": n}]}} if n % 20 == 0 else {}
        items = [{"price": n / 4} | ({"note": "é"} if n % 30 == 0 else {})] * (n % 3)
        return {
            "actor": actor if n % 11 else "nobody",
            "items": items,
            "mixed": [n, n, None, 2.0, "2"][n % 5],
        }

    return [None if n % 13 == 0 else json.dumps([n] if n % 17 == 0 else event(n)) for n in range(count)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.none() | DOCUMENTS.map(json.dumps), max_size=12))
def test_any_json_survives_a_file_for_us_and_for_the_reference(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("variant") / "any.vortex"
    vtx.write(table_of(texts), path)
    assert exactly(as_json(read(path)["v"])) == exactly(texts)
    if texts:
        assert exactly(as_json(vortex.open(str(path)).to_arrow().read_all()["v"])) == exactly(texts)


@pytest.mark.parametrize("compact", [False, True])
def test_the_reference_reads_shredded_files_and_their_paths(tmp_path, compact):
    texts, path = events(5000), tmp_path / "events.vortex"
    vtx.write(table_of(texts), path, compact=compact)
    theirs = vortex.open(str(path))
    assert exactly(as_json(theirs.to_arrow().read_all()["v"])) == exactly(texts)

    their_id = vortex.expr.variant_get(
        vortex.expr.column("v"), ["actor", "id"], vortex.int_(64, nullable=True)
    )
    our_id = vtx.col("v").variant_get("$.actor.id", pa.int64())
    ids = read(path, {"id": our_id})["id"].to_pylist()
    assert theirs.scan(their_id).read_all().to_arrow_array().to_pylist() == ids
    assert (
        len(theirs.scan(expr=their_id > 900).read_all()) == sum(id is not None and id > 900 for id in ids) > 0
    )


def test_paths_project_and_filter(tmp_path):
    texts, path = events(3000), tmp_path / "events.vortex"
    vtx.write(table_of(texts), path)
    v, rows = vtx.col("v"), [row for row in map(json.loads, filter(None, texts)) if isinstance(row, dict)]
    columns = {"price": v.variant_get("$.items[1].price", pa.float64()), "actor": v.variant_get("$.actor")}
    found = read(path, columns, filter=v.variant_get("$.mixed", pa.int8()) == 2)
    expected = [row for row in rows if row["mixed"] == 2]
    assert found["price"].to_pylist() == [
        row["items"][1]["price"] if row["items"][1:] else None for row in expected
    ]
    assert list(map(json.loads, as_json(found["actor"]))) == [row["actor"] for row in expected]
    assert found.schema.field("actor").metadata[b"ARROW:extension:name"] == b"arrow.parquet.variant"


def test_duckdb_parquet_imports_as_variant(tmp_path):
    source, path = tmp_path / "duckdb.parquet", tmp_path / "duckdb.vortex"
    row = (
        "{'z': DATE '2024-02-29', 'at': TIMESTAMP '2024-02-29 10:00:00.5', 'price': 1.50::DECIMAL(5, 2),"
        " 'id': UUID '00000000-0000-0000-0000-000000000007', 'list': [i, NULL]}"
    )
    duckdb.sql(f"SELECT {row}::VARIANT AS v FROM range(3) t(i)").write_parquet(str(source))
    column = pq.read_table(source)["v"].combine_chunks()
    column = getattr(column, "storage", column)
    field = pa.field("v", column.type, metadata={"ARROW:extension:name": "arrow.parquet.variant"})
    vtx.write(pa.table([column], schema=pa.schema([field])), path)
    types = {
        "$.z": pa.date32(),
        "$.at": pa.timestamp("ms"),
        "$.price": pa.decimal128(4, 1),
        "$.id": pa.uuid(),
        "$.list[0]": pa.int16(),
    }
    found = read(path, {at: vtx.col("v").variant_get(at, type) for at, type in types.items()})
    assert list(found.to_pylist()[2].values()) == [
        datetime.date(2024, 2, 29),
        datetime.datetime(2024, 2, 29, 10, 0, 0, 500_000),
        Decimal("1.5"),
        uuid.UUID(int=7),
        2,
    ]


def test_variant_arrays_slice_compress_and_pickle():
    texts = events(300)
    array = vtx.compress(vtx.variant_from_json(texts))
    assert "variant" in array.tree() and array.nbytes < vtx.variant_from_json(texts).nbytes / 2
    assert exactly(as_json(pickle.loads(pickle.dumps(array)))) == exactly(texts)
    assert exactly(as_json(array[10:200].take([5, 0, 3]))) == exactly([texts[15], texts[10], texts[13]])


@pytest.mark.parametrize(
    "text, reason",
    [("{", "key"), ('{"a": 1, "a": 2}', "repeats"), ("1e999", "range"), ("[" * 50_000, "depth limit")],
)
def test_bad_json_names_its_line(text, reason):
    with pytest.raises(vtx.Error, match=f"line 2: .*{reason}"):
        vtx.variant_from_json(["1", text])
