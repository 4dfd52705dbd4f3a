"""The efficiency figures, pickles and the IPC stream."""

import copy
import datetime
import decimal
import pickle
import random

import pyarrow as pa
import pytest

import vtx

ROWS = 20_000


def draw(value):
    rng = random.Random(1)
    return [None if rng.random() < 0.1 else value(rng, row) for row in range(ROWS)]


def word(rng, row):
    return f"{rng.choice(['north', 'sea', 'harbour/'])}{rng.randrange(100_000)}"


COLUMNS = {
    "int": lambda: pa.array(draw(lambda rng, row: rng.randrange(5000, 6000))),
    "sorted": lambda: pa.array([row * 7 + row % 3 for row in range(ROWS)], pa.uint32()),
    "runs": lambda: pa.array([row // 50 * 7919 % 1001 for row in range(ROWS)], pa.int16()),
    "sparse": lambda: pa.array([row if row % 97 == 0 else None for row in range(ROWS)]),
    "price": lambda: pa.array(
        draw(lambda rng, row: rng.randrange(10**5) / 100 if row % 90 else rng.random())
    ),
    "real": lambda: pa.array(draw(lambda rng, row: rng.random())),
    "bool": lambda: pa.array(draw(lambda rng, row: rng.random() < 0.5)),
    "text": lambda: pa.array(draw(word)),
    "label": lambda: pa.array(draw(lambda rng, row: rng.choice(["UA", "AA", "a much longer label"]))),
    "decimal": lambda: pa.array(
        draw(lambda rng, row: decimal.Decimal(rng.randrange(10**6)) / 100), pa.decimal128(12, 2)
    ),
    "time": lambda: pa.array(draw(lambda rng, row: rng.randrange(10**9) * 1000), pa.timestamp("ms")),
    "list": lambda: pa.array(draw(lambda rng, row: [rng.randrange(99) for _ in range(row % 5)])),
    "struct": lambda: pa.array(draw(lambda rng, row: {"n": row, "s": word(rng, row)})),
    "null": lambda: pa.nulls(ROWS),
}
SELECTIONS = {
    "whole": lambda a: a,
    "most": lambda a: a[1500:15_000],
    "some": lambda a: a[5000:8000],
    "few": lambda a: a[5000:5010],
    "take": lambda a: a.take([19_999, 3, 3, 7000]),
    "filter": lambda a: a.filter(pa.array([row % 9 == 0 for row in range(ROWS)])),
    "none": lambda a: a[0:0],
}


@pytest.fixture(scope="module", params=COLUMNS)
def column(request):
    return COLUMNS[request.param]()


def forms(column):
    return [vtx.array(column), vtx.compress(column), vtx.compress(column, compact=True)]


def test_a_slice_keeps_its_parent_until_it_is_compacted():
    whole = vtx.array(pa.array(range(1_000_000)))
    assert (whole.storage_efficiency, whole.compute_efficiency) == (1.0, 1.0)
    assert whole[:1000].storage_efficiency == 1000.0
    assert whole[:1000].compact().storage_efficiency == 1.0
    assert "storage=1000.000 compute=1.000" in whole[:1000].tree()


def test_a_bound_below_one_compresses_or_gives_the_best_form():
    small = vtx.array([row % 1000 for row in range(ROWS)])
    assert small.compact(0.5).storage_efficiency <= 0.5
    assert 0 < small.compact(0.0).storage_efficiency <= 0.5
    with pytest.raises(vtx.InvalidArgumentError, match="not a number"):
        small.compact(float("nan"))


def test_bounds_hold_and_values_and_types_stay(column):
    for whole in forms(column) + [vtx.compress(column, editions=["patched", "eliasfano", "preview"])]:
        for select in SELECTIONS.values():
            lazy, expected = select(whole), select(column)
            compacted, executed = lazy.compact(), lazy.execute_until()
            for same in (compacted, executed, pickle.loads(pickle.dumps(lazy))):
                assert pa.array(same).equals(expected)
            assert compacted.storage_efficiency <= 1.0 and executed.compute_efficiency <= 1.0


def test_a_few_rows_of_a_million_pickle_small():
    strings = pa.array(range(1_000_000)).cast(pa.string())
    for whole in forms(strings) + forms(pa.array(range(0, 7_000_000, 7))):
        assert len(pickle.dumps(whole[500_000:500_010])) < 1000
        assert len(pickle.dumps(whole.take([9, 999_999, 5]))) < 1000


def test_compacting_before_writing_can_be_turned_off():
    few = vtx.compress([row * 7919 % 1000 for row in range(ROWS)])[:10]
    assert len(few.to_ipc()) < 500 < 1280 < len(few.to_ipc(max_storage=float("inf")))


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["a", None, "b"], pa.large_string()),
        pa.array(["a", None, "b" * 20], pa.string_view()),
        pa.array([b"ab", None, b"cd"], pa.binary(2)),
        pa.array([1, None, 3], pa.duration("us")),
        pa.array([1, None, 3], pa.timestamp("s", "+05:30")),
        pa.array([datetime.date(2020, 1, 1), None], pa.date64()),
        pa.array([[1, 2], None], pa.list_(pa.field("x", pa.int8(), metadata={"k": "v"}), 2)),
        pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int32())),
        pa.array([b"0123456789abcdef", None], pa.uuid()),
        pa.DictionaryArray.from_arrays(pa.array([1, None, 0], pa.int8()), ["low", "high"], ordered=True),
        pa.RunEndEncodedArray.from_arrays([2, 5], ["a", "b"]),
    ],
    ids=lambda values: str(values.type),
)
def test_a_pickle_keeps_the_arrow_type(values):
    for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1):
        back = pa.array(pickle.loads(pickle.dumps(vtx.array(values), protocol)))
        assert back.type.equals(values.type, check_metadata=True) and back.equals(values)
    assert pa.array(copy.deepcopy(vtx.array(values))).equals(values)


def test_a_pickled_slice_keeps_the_order_of_the_categories_that_it_uses():
    names = [f"grade {rank:04}" for rank in range(5000)]
    grades = pa.DictionaryArray.from_arrays(pa.array(range(4999, -1, -1), pa.int16()), names, ordered=True)
    for whole in (vtx.array(grades), vtx.array(pa.chunked_array([grades[:12], grades[12:]]))):
        back = pa.array(pickle.loads(pickle.dumps(whole[10:14])))
        assert back.type == grades.type and back.to_pylist() == grades[10:14].to_pylist()
        assert back.dictionary.to_pylist() == names[4986:4990]


def test_variants_pickle():
    lines = [f'{{"id":{row},"tag":"t{row % 5}"}}' for row in range(ROWS)]
    variants = vtx.compress(vtx.variant_from_json(lines))
    for select in SELECTIONS.values():
        back = pickle.loads(pickle.dumps(select(variants)))
        assert back.type == variants.type
        assert vtx.variant_to_json(back).to_pylist() == select(pa.array(lines)).to_pylist()
    assert len(pickle.dumps(variants[5:15])) < 2500


def test_a_damaged_stream_is_an_error():
    with pytest.raises(vtx.CorruptFileError, match="ends after"):
        vtx.from_ipc(vtx.array([1, 2, 3]).to_ipc()[:-1])


def split(stream):
    """The type's message, and the array's."""
    end = next(end for end in range(len(stream)) if is_stream(stream[:end]))
    return stream[:end], stream[end:]


def is_stream(stream):
    try:
        return vtx.from_ipc(stream) is not None
    except vtx.CorruptFileError:
        return False


def test_the_reference_reads_our_streams(column):
    serde = pytest.importorskip("vortex.serde")
    for whole in forms(column):
        for select in SELECTIONS.values():
            dtype, array = split(select(whole).to_ipc())
            theirs = serde.decode_ipc_array_buffers([array], [dtype])
            assert theirs.to_arrow_array().to_pylist() == select(column).to_pylist()


def test_we_read_the_streams_of_the_reference(column):
    vortex, serde = pytest.importorskip("vortex"), pytest.importorskip("vortex.serde")
    for theirs in (vortex.array(column), vortex.compress(vortex.array(column))):
        array, dtype = serde.encode_ipc_array_buffers(theirs)
        ours = vtx.from_ipc(b"".join(dtype + array + array))
        assert ours.to_pylist() == 2 * column.to_pylist()
        assert ours[5000:8000].compact().to_pylist() == column[5000:8000].to_pylist()
