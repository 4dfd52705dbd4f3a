import bisect
import random

import pyarrow as pa
import pytest

import vtx

ON = ["eliasfano"]


def ascending(count, start=0, gap=50):
    rng = random.Random(count)
    return [start := start + rng.randrange(gap) for _ in range(count)]


def column(values, type, nullable=True):
    return pa.table([pa.array(values, type)], schema=pa.schema([pa.field("a", type, nullable)]))


@pytest.mark.parametrize(
    "type, start",
    [(pa.uint64(), 0), (pa.uint64(), 2**63), (pa.int64(), -(10**5)), (pa.int32(), 7)],
)
def test_search_sorted_matches_bisect(type, start):
    values = ascending(20_000, start)
    array = vtx.compress(vtx.array(pa.array(values, type)), editions=ON)
    assert "elias_fano" in array.tree()
    assert pa.array(array).to_pylist() == values
    for target in [start - 1, values[0], values[777], values[777] + 1, values[-1], values[-1] + 1]:
        assert array.search_sorted(target) == bisect.bisect_left(values, target)
        assert array[500:900].search_sorted(target) == bisect.bisect_left(values[500:900], target)


@pytest.mark.parametrize("type", [pa.int64(), pa.timestamp("us", "UTC"), pa.duration("ms")])
@pytest.mark.parametrize("with_nulls", [False, True])
def test_signed_and_nullable_columns_get_it_only_when_it_is_on(tmp_path, type, with_nulls):
    values = ascending(50_000, -(10**6), gap=5000)
    if with_nulls:
        values[::97] = [None] * len(values[::97])
    table = column(values, type)
    for editions in [[], ON]:
        path = tmp_path / f"{len(editions)}.vortex"
        vtx.write(table, path, editions=editions)
        assert (b"elias_fano" in path.read_bytes()) == bool(editions)
        assert pa.table(vtx.open(path).scan()).equals(table)


def test_a_million_values_fit_850_kilobytes(tmp_path):
    values, path = ascending(1_000_000, 1_700_000_000_000), tmp_path / "a.vortex"
    vtx.write(column(values, pa.int64()), path, editions=ON)
    assert path.stat().st_size <= 850_000
    low, high = values[131_000], values[400_000]
    found = pa.table(vtx.open(path).scan(filter=vtx.col("a").between(low, high)))
    assert found["a"].to_pylist() == [value for value in values if low <= value <= high]


@pytest.mark.parametrize("start", [0, 2**62])
@pytest.mark.parametrize("nulls", ["not nullable", "none", "some"])
@pytest.mark.parametrize("count", [3_100, 200_000])
def test_the_reference_reads_our_unsigned_files(tmp_path, start, nulls, count):
    vortex = pytest.importorskip("vortex")
    values, path = [start, *ascending(count, start)], tmp_path / "a.vortex"
    low = values[count // 2]
    if nulls == "some":
        values[3::50] = [None] * len(values[3::50])
    vtx.write(column(values, pa.uint64(), nulls != "not nullable"), path, editions=ON)
    assert b"vortex.elias_fano" in path.read_bytes()

    file = vortex.open(str(path))
    assert file.to_arrow().read_all()["a"].to_pylist() == values
    at_least = vortex.expr.column("a") >= vortex.expr.literal(vortex.uint(64), low)
    expected = [value for value in values if value is not None and value >= low]
    assert file.to_arrow(expr=at_least).read_all()["a"].to_pylist() == expected


def test_small_counts_get_unary_and_the_reference_reads_it(tmp_path):
    rng, path = random.Random(1), tmp_path / "a.vortex"
    values = [int(rng.expovariate(0.7)) for _ in range(50_000)]
    vtx.write(column(values, pa.uint64(), nullable=False), path, editions=ON)
    assert b"vortex.unary" in path.read_bytes()
    assert pa.table(vtx.open(path).scan())["a"].to_pylist() == values
    vortex = pytest.importorskip("vortex")
    assert vortex.open(str(path)).to_arrow().read_all()["a"].to_pylist() == values
