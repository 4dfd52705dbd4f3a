"""Arrays in memory."""

import numpy as np
import pyarrow as pa
import pytest

import vtx
from oracles import assert_same, exact, pick
from samples import SHAPES, shaped_table, typed_columns


def assert_equal(array, wanted):
    assert_same(pa.table({"c": pa.array(array)}), pa.table({"c": wanted}))


@pytest.mark.parametrize("name", typed_columns())
def test_every_type_keeps_its_type_and_values(name):
    column = pa.chunked_array([typed_columns()[name]] * 3)
    for array in (vtx.array(column), vtx.compress(column)):
        assert array.type == column.type
        assert_equal(array, column)
        assert_equal(array[3:12][1:], column[4:12])
        assert_equal(array.take([20, 1, 1]), pick(pa.table({"c": column}), [20, 1, 1])["c"])
        if name != "struct with a repeated name":
            assert exact([array[row] for row in range(-7, 7)]) == exact(column[:14].to_pylist())


@pytest.mark.parametrize("options", [{}, {"compact": True, "editions": ["patched", "eliasfano"]}], ids=str)
@pytest.mark.parametrize("shape", SHAPES)
def test_operations_on_compressed_arrays(shape, options):
    column = shaped_table(20_000, 0.1)[shape].chunk(0)
    array, random = vtx.compress(column, **options), np.random.default_rng(0)
    assert array.nbytes <= vtx.array(column).nbytes
    array, column = array[1500:-700][900:], column[1500:-700][900:]
    mask = pa.array(random.random(len(column)) < 0.2, mask=random.random(len(column)) < 0.1)
    assert_equal(array.filter(mask)[::-3], column.filter(mask)[::-3])
    rows = random.integers(0, len(column), 50)
    assert_equal(array.take(rows), column.take(rows))
    assert exact([array[row] for row in rows]) == exact(column.take(rows).to_pylist())


def test_plain_values_are_shared_and_compressed_ones_are_small():
    column = pa.array(np.arange(100_000) * 7 % 1000)
    assert pa.array(vtx.array(column)).buffers()[1].address == column.buffers()[1].address
    assert vtx.compress(column).nbytes < column.nbytes / 5
    assert "bitpacked" in vtx.compress(column).tree()


def test_a_requested_type_is_honoured():
    assert pa.array(vtx.compress([1, None]), pa.int8()) == pa.array([1, None], pa.int8())


def test_what_would_exhaust_memory_or_the_stack_is_refused():
    deep = pa.int8()
    for _ in range(5000):
        deep = pa.list_(deep)
    for call in (
        lambda: vtx.array(pa.RunEndEncodedArray.from_arrays([2**40], [1])),
        lambda: vtx.array(pa.Array.from_buffers(pa.null(), 2**40, [None]))[::2],
        lambda: vtx.array(pa.nulls(0, deep)),
    ):
        with pytest.raises(vtx.TooLargeError):
            call()


def test_search_sorted():
    array = vtx.compress(pa.array([-3, 1, 1, 5, 100] + [127] * 2000, pa.int8()))
    constants = [-(10**30), -3, 0.5, 1, 1.5, 100, 127, 128, float("inf"), float("nan")]
    assert [array.search_sorted(value) for value in constants] == [0, 0, 1, 1, 3, 4, 5, 2005, 2005, 2005]
    assert vtx.array(["a", "c"]).search_sorted("b") == 1


def test_bad_arguments():
    array = vtx.array([1, 2, 3])
    for index in (3, -4, 2**70):
        with pytest.raises(IndexError, match=f"row {index} is out of bounds for 3 rows"):
            array[index]
        with pytest.raises(IndexError, match=f"row {index} "):
            array.take([0, index])
    for call in (
        lambda: array["a"],
        lambda: array.filter([1, 0, 1]),
        lambda: array.take(pa.array([1, None])),
    ):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(vtx.InvalidArgumentError, match="a mask of 1 rows cannot filter 3"):
        array.filter([True])
    with pytest.raises(vtx.InvalidArgumentError, match="cannot compare"):
        array.search_sorted("a")
