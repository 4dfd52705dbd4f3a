"""Tables for the tests: one column of each Arrow type, and columns shaped to reach each encoding."""

import datetime as dt
import uuid
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa


class Celsius(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.float32(), "test.celsius")

    def __arrow_ext_serialize__(self):
        return b"calibrated"

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls()


pa.register_extension_type(Celsius())

TEXTS = ["", "a", None, "twelve bytes", "thirteen byte", "Ünï©ødé 日本語 🙂", "nul\0inside"]
BYTES = [b"", b"\xff\0", None, b"x" * 40, b"\0", b"abc", b"abc"]
LISTS = [[1, None], [], None, [3], [4, 5, 6], [None], [7]]
INTS = [1, -2, None, 0, 86_399, -86_401, 5]
RECORDS = [{"a": 1, "b": "x"}, None, {"a": None, "b": None}, {"a": 4, "b": ""}] * 2


@cache
def typed_columns():
    """Seven rows of each type, by name."""
    columns = {}

    def add(values, *types):
        columns.update({str(type): pa.array(values[:7], type) for type in types})

    def coded(keys, values, key=pa.int32(), **options):
        return pa.DictionaryArray.from_arrays(pa.array(keys, key), values, **options)

    def runs(values, end):
        return pa.RunEndEncodedArray.from_arrays(pa.array([2, 3, 7], end), values)

    add([None] * 7, pa.null())
    add([True, False, None, True, True, False, False], pa.bool_())
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"):
        add([np.iinfo(name).min, np.iinfo(name).max, None, 0, 1, 1, 7], pa.type_for_alias(name))
    add([0.0, -0.0, None, np.nan, np.inf, -np.inf, 1.5], pa.float16(), pa.float32(), pa.float64())
    for make, digits in [(pa.decimal32, 9), (pa.decimal64, 18), (pa.decimal128, 38), (pa.decimal256, 76)]:
        most = "9" * (digits - 2) + ".99"
        add([Decimal(most), Decimal(f"-{most}"), None, 0, 1, Decimal("-0.01"), 5], make(digits, 2))
    add(INTS, pa.decimal256(10, 0), pa.decimal128(6, 0))
    add([Decimal("12e3"), None, Decimal("-1e3")] * 3, pa.decimal128(5, -3))
    add(TEXTS, pa.string(), pa.large_string(), pa.string_view())
    add(BYTES, pa.binary(), pa.large_binary(), pa.binary_view())
    add([b"abc", None, b"\0\0\0"] * 3, pa.binary(3))
    add([b"", None] * 4, pa.binary(0))
    add([dt.date(2024, 2, 29), None, dt.date(1969, 12, 31), dt.date.min] * 2, pa.date32(), pa.date64())
    add([0, None, 86_399] * 3, pa.time32("s"), pa.time32("ms"))
    add([0, None, 86_399_000] * 3, pa.time64("us"), pa.time64("ns"))
    for unit in ("s", "ms", "us", "ns"):
        add(INTS, pa.timestamp(unit), pa.timestamp(unit, "Asia/Tokyo"), pa.duration(unit))
    add(INTS, pa.timestamp("ms", "UTC"), pa.timestamp("us", "+05:30"))
    add([(1, -2, 3000), None, (0, 0, 0)] * 3, pa.month_day_nano_interval())

    add(LISTS, *(make(pa.int32()) for make in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)))
    add([[1], None, []] * 3, pa.list_(pa.field("element", pa.int8(), False, {"unit": "m"})))
    add([[1, None], None, [3, 4]] * 3, pa.list_(pa.int16(), 2))
    add([[], None] * 4, pa.list_(pa.int16(), 0), pa.list_(pa.null()))
    add([[TEXTS, None], None, [[]]] * 3, pa.list_(pa.large_list(pa.string_view())))
    add(RECORDS, record := pa.struct({"a": pa.int8(), "b": pa.string()}))
    add([RECORDS, None, []] * 3, pa.list_(record))
    add([{"a": 1}, None] * 4, pa.struct([pa.field("a", pa.int8(), False)]))
    add([{}, None] * 4, pa.struct([]))
    maps = [[("a", 1), ("b", None)], None, []] * 3
    add(maps, pa.map_(pa.string(), pa.int64()), pa.map_(pa.large_string(), pa.int8(), keys_sorted=True))
    add([[(1, RECORDS)], None] * 4, pa.map_(pa.int32(), pa.list_(record)))
    add(['{"a": 1}', None, "[]"] * 3, pa.json_())
    add([uuid.UUID(int=7).bytes, None, b"\xff" * 16] * 3, pa.uuid())

    keys, texts, ints = [2, 0, None, 2, 1, 0, 0], pa.array(TEXTS), pa.array(INTS)
    levels, ids = pa.array(["low", "mid", "high", "unused"]), pa.array([5, 9, 5, 5, 9, 9, 5], pa.int8())
    grades = coded(keys, levels, pa.int8(), ordered=True)
    tensors = pa.array([[1, 2, 3, 4], None] * 4, pa.list_(pa.float32(), 4))[:7]
    places = pa.array([0, 0, 1, 2, 3, 5, 4], pa.int32())
    return columns | {
        "dictionary": coded(keys, levels),
        "ordered dictionary": grades,
        "dictionary of numbers with a null": coded(keys, pa.array([1.5, None, 1.5]), pa.uint64()),
        "dictionary of lists": coded(keys, pa.array(LISTS), pa.uint16()),
        "empty dictionary": coded([None] * 7, levels[:0]),
        "list of ordered dictionaries": pa.ListArray.from_arrays([0, 2, 2, 3, 3, 5, 6, 7], grades),
        "struct of a dictionary": pa.StructArray.from_arrays([grades], ["a"], mask=ints.is_null()),
        "runs of strings": runs(pa.array(["a", None, "b"]), pa.int32()),
        "runs of numbers": runs(pa.array([1, 2, None]), pa.int16()),
        "runs of structs": runs(pa.array(RECORDS[:3]), pa.int64()),
        "overlapping list view": pa.ListViewArray.from_arrays(
            [4, 0, 0, 2, 7, 1, 3], [3, 7, 0, 2, 0, 1, 4], ints
        ),
        "sparse union": pa.UnionArray.from_sparse(ids, [ints, texts], ["i", "t"], [5, 9]),
        "dense union": pa.UnionArray.from_dense(ids, places, [ints, texts], ["i", "t"], [5, 9]),
        "struct with a repeated name": pa.StructArray.from_arrays([ints, texts], ["a", "a"]),
        "tensor": pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.float32(), [2, 2]), tensors),
        "bool8": pa.ExtensionArray.from_storage(pa.bool8(), pa.array(keys, pa.int8())),
        "own extension": pa.ExtensionArray.from_storage(Celsius(), pa.array(INTS, pa.float32())),
    }


WORDS = "quick brown fox jumps over lazy dog while naïve café owners 日本 serve 100% of under_score".split()  # noqa: SIM905


def _sentences(random, rows, words):
    return [" ".join(WORDS[word] for word in row) for row in random.integers(0, len(WORDS), (rows, words))]


def _outliers(random, common, rare):
    return np.where(random.random(len(common)) < 0.01, rare, common)


def _decimals(digits, type):
    return pa.array([Decimal(f"{value}e-{type.scale}") for value in digits], type)


def _runs(random, values):
    return values[np.cumsum(random.random(len(values)) < 0.03)]


SHAPES = {
    "constant": lambda r, n: np.full(n, 7, np.int16),
    "sequence": lambda r, n: np.arange(n) * 3 - 100,
    "small": lambda r, n: r.integers(0, 100, n, np.uint32),
    "offset": lambda r, n: r.integers(2**63, 2**63 + 5000, n, np.uint64),
    "signed": lambda r, n: r.integers(-128, 128, n, np.int8),
    "outliers": lambda r, n: _outliers(r, r.integers(0, 16, n), r.integers(0, 2**50, n)),
    "both_tails": lambda r, n: _outliers(r, r.integers(-8, 8, n), r.integers(-(2**40), 2**40, n)),
    "mostly_zero": lambda r, n: _outliers(r, np.zeros(n, np.int32), r.integers(-9999, 9999, n, np.int32)),
    "runs": lambda r, n: _runs(r, r.integers(-(2**40), 2**40, n)),
    "short_runs": lambda r, n: r.integers(0, 2**60, n)[np.cumsum(r.random(n) < 0.71) % n],
    "ascending": lambda r, n: np.cumsum(r.integers(0, 1000, n)),
    "few_numbers": lambda r, n: r.choice(r.integers(-(2**62), 2**62, 20), n),
    "prices": lambda r, n: _outliers(r, np.round(r.normal(5, 30, n), 2) + 0.0, r.normal(0, 1, n)),
    "tenths": lambda r, n: (r.integers(-500, 500, n) / 10).astype(np.float32),
    "real": lambda r, n: r.normal(0, 1, n),
    "real32": lambda r, n: r.lognormal(0, 1, n).astype(np.float32),
    "float_runs": lambda r, n: _runs(r, r.normal(0, 1, n)),
    "odd_floats": lambda r, n: _outliers(r, r.integers(-4, 400, n) / 4, r.choice([np.nan, -0.0, np.inf], n)),
    "flags": lambda r, n: r.random(n) < 0.5,
    "rare_flags": lambda r, n: r.random(n) < 0.005,
    "money": lambda r, n: _decimals(r.integers(-(10**6), 10**6, n), pa.decimal128(15, 2)),
    "cents": lambda r, n: _decimals(r.integers(0, 11, n), pa.decimal128(15, 2)),
    "huge": lambda r, n: _decimals([int(v) * 10**20 for v in r.integers(-99, 99, n)], pa.decimal128(38, 4)),
    "days": lambda r, n: pa.array(r.integers(-400, 20_000, n, np.int32), pa.date32()),
    "seconds": lambda r, n: pa.array(r.integers(-(10**8), 10**9, n) * 10**6, pa.timestamp("us")),
    "minutes": lambda r, n: pa.array(np.sort(r.integers(0, 10**7, n)) * 60_000, pa.timestamp("ms", "UTC")),
    "categories": lambda r, n: _sentences(r, n, 1),
    "sentences": lambda r, n: _sentences(r, n, 7),
    "keys": lambda r, n: [f"id-{value:x}" for value in r.integers(0, 2**48, n)],
    "long_prefix": lambda r, n: ["p" * 100 + str(value) for value in np.sort(r.integers(0, 5000, n))],
    "blobs": lambda r, n: [r.bytes(size) for size in r.integers(0, 9, n)],
}


def shaped_column(random, shape, rows, nulls):
    values = pa.array(SHAPES[shape](random, max(rows, 2)))[:rows]
    return values.take(pa.array(np.arange(rows), mask=random.random(rows) < nulls))


@cache
def shaped_table(rows, nulls):
    """A column of each shape, with this share of nulls, and the row numbers in `row`."""
    random = np.random.default_rng(rows)
    return pa.table(
        {"row": np.arange(rows)} | {name: shaped_column(random, name, rows, nulls) for name in SHAPES}
    )
