"""Any Arrow table comes back with the same schema, metadata and values, and the reference reads its file."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import vtx
from oracles import assert_same, exact, pick, reference_read
from samples import shaped_table, typed_columns

COLUMNS = typed_columns()
OPTIONS = [{}, {"compact": True}, {"editions": ["patched", "eliasfano", "preview"]}]
every_type = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)


def one_column(column):
    table = pa.table({"c": column})
    field = table.field("c").with_metadata({"note": "é"})
    return pa.Table.from_arrays(table.columns, schema=pa.schema([field], {"origin": "test"}))


@every_type
def test_every_type_comes_back(stored, column):
    table = one_column(column)
    sliced_twice = pa.concat_tables([table.slice(1, 5).slice(2), table.slice(0, 0), table.slice(6)])
    for source in (table, sliced_twice, table.slice(3, 0)):
        file = stored(source)
        assert len(file) == len(source)
        assert file.schema.equals(source.schema, check_metadata=True)
        assert_same(pa.table(file.scan()), source)


@every_type
@pytest.mark.parametrize("options", [*OPTIONS, {"editions": ["core2025.06.0"]}], ids=str)
def test_every_type_comes_back_compressed(stored, column, options):
    table = pa.concat_tables([one_column(column)] * 300)
    file = stored(table, **options)
    assert_same(pa.table(file.scan()), table)
    rows = [2099, 0, 2, 1030, 2, 5]
    assert_same(pa.table(file.take(rows)), pick(table, rows))
    assert_same(pa.table(file.scan(limit=9, row_range=(1020, 2000))), table.slice(1020, 9))


@every_type
def test_every_type_comes_back_beneath_null_parents(stored, column):
    hidden = pa.array([False, True, False, False, True, False, False])
    parent = pa.StructArray.from_arrays([column], ["child"], mask=hidden)
    lists = pa.ListArray.from_arrays([0, 2, 3, 3, 4, 6, 6, 7], column, mask=hidden)
    table = pa.table({"parent": parent, "lists": lists})
    found = pa.table(stored(table).scan())
    found.validate(full=True)
    assert found.schema == table.schema
    if column is COLUMNS["struct with a repeated name"]:
        assert found == table
    else:
        assert exact(found.to_pylist()) == exact(table.to_pylist())


def as_stored(column):
    """The values that a reader without our Arrow schema sees."""
    type = column.type
    if isinstance(type, pa.BaseExtensionType) and type != pa.uuid():
        return column.storage.to_pylist()
    if pa.types.is_duration(type):
        return column.cast(pa.int64()).to_pylist()
    if type == pa.month_day_nano_interval():
        return [
            span and dict(zip(["months", "days", "nanoseconds"], span, strict=True))
            for span in column.to_pylist()
        ]
    if pa.types.is_union(type):
        codes = zip(column.type_codes.to_pylist(), column.to_pylist(), strict=True)
        return [
            {"type_id": code, "i": value if code == 5 else None, "t": value if code == 9 else None}
            for code, value in codes
        ]
    if pa.types.is_struct(type) and type.names == ["a", "a"]:
        return pa.StructArray.from_arrays(column.flatten(), ["a", "a_1"]).to_pylist()
    return column.to_pylist()


@every_type
@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("copies", [0, 1, 300])
def test_the_reference_reads_every_type(path, column, compact, copies):
    vtx.write(pa.table({"c": pa.chunked_array([column] * copies, column.type)}), path, compact=compact)
    assert exact(reference_read(path)["c"].to_pylist()) == exact(as_stored(column)) * copies


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("nulls", [0, 0.1, 0.98])
def test_every_shape_comes_back(stored, nulls, options):
    table = shaped_table(20_000, nulls)
    assert_same(pa.table(stored(table, **options).scan()), table)


ODD_TABLES = {
    "repeated names": pa.Table.from_arrays(
        [pa.array([1]), pa.array(["x"]), pa.array([2.5])], ["a", "a", "a_1"]
    ),
    "odd names": pa.table({"": [1], "a.b": [2], "日本\n": [3], "value": [4]}),
    "no columns": pa.table({"a": range(5)}).select([]),
    "nothing": pa.table({}),
    "required": pa.table({"a": [1, 2]}, pa.schema([pa.field("a", pa.int8(), False)])),
    "odd metadata": pa.table({"a": [1]}, metadata={"": "\0", "é": ""}),
}


@pytest.mark.parametrize("table", ODD_TABLES.values(), ids=ODD_TABLES)
def test_odd_tables_come_back(stored, path, table):
    assert_same(pa.table(stored(table).scan()), table)
    assert reference_read(path).shape == table.shape


def test_a_dictionary_keeps_its_order_and_unused_values(stored):
    column = COLUMNS["ordered dictionary"]
    file = stored({"c": column})
    for scan in (file.scan(), file.take([4]), file.scan(filter=vtx.col("c") == "high")):
        assert pa.table(scan)["c"].chunk(0).dictionary == column.dictionary


def test_each_batch_may_have_its_own_dictionary(stored):
    chunks = [pa.array([f"{batch}-{row % 100}" for row in range(900)]) for batch in range(5)]
    table = pa.table(
        {"c": pa.chunked_array([chunk.cast(pa.dictionary(pa.int8(), pa.string())) for chunk in chunks])}
    )
    file = stored(table)
    assert_same(pa.table(file.scan()), table)
    rows = range(4499, 0, -7)
    assert_same(pa.table(file.take(rows)), pick(table, rows))


def test_metadata_comes_back_as_given(stored):
    metadata = {"text": "é", "bytes": b"\xff\0", "": "", "long" * 100: "x" * 100_000}
    metadata |= {f"key{number}": "value" for number in range(50)}
    file = stored({"a": [1]}, metadata=metadata)
    assert file.metadata == metadata
    assert file.schema.metadata is None
    assert stored({"a": [1]}).metadata == {}


@pytest.mark.parametrize("depth", [20, 40, 2000])
def test_deep_nesting_comes_back_or_is_refused(stored, path, depth):
    column = pa.array([1, None])
    for _ in range(depth):
        column = pa.StructArray.from_arrays([column], ["a"])
    table = pa.table({"a": column})
    if depth > 26:
        with pytest.raises(vtx.TooLargeError, match="nested more than 26 deep"):
            stored(table)
    else:
        assert pa.table(stored(table).scan()) == table == reference_read(path)


def many_waves():
    random, rows = np.random.default_rng(1), 700_000
    floats = np.where(random.random(rows) < 0.001, np.nan, random.normal(size=rows))
    notes = pa.array([f"note {number}" for number in range(rows)])
    return pa.table(
        {
            "float": pa.array(floats, mask=random.random(rows) < 0.3),
            "flag": pa.array(np.arange(rows) // 20_000 % 2 == 0, mask=random.random(rows) < 0.5),
            "rare": notes.take(pa.array(np.arange(rows), mask=random.random(rows) < 0.9)),
            "runs": notes.take(np.arange(rows) // 5000),
            "vector": pa.FixedSizeListArray.from_arrays(random.integers(0, 999, 32 * rows, np.int32), 32),
        }
    )


def test_a_file_of_many_waves_is_the_same_on_any_number_of_threads(tmp_path):
    table, first = many_waves(), tmp_path / "first.vortex"
    vtx.write(table, first)
    found = pa.table(vtx.open(first).scan())
    assert found.drop_columns("float").equals(table.drop_columns("float"))
    assert found["float"].combine_chunks().view("uint64").equals(table["float"].chunk(0).view("uint64"))
    # It checks the statistics against the rows.
    subprocess.run([sys.executable, "-m", "vtx", "verify", first], check=True)
    for threads in "15":
        command = [sys.executable, "-m", "vtx", "convert", first, tmp_path / f"{threads}.vortex"]
        subprocess.run(command, env=os.environ | {"RAYON_NUM_THREADS": threads}, check=True)
    assert (tmp_path / "1.vortex").read_bytes() == (tmp_path / "5.vortex").read_bytes()


@pytest.mark.parametrize("rows", [[3, 4, 17, 39], [39, 3, 3, 17], list(range(40))])
def test_long_rows_are_taken_whole(tmp_path, rows):
    random = np.random.default_rng(2)
    lists = [None if row == 4 else random.zipf(1.5, 500 * row).tolist() for row in range(40)]
    documents = [
        None if items is None else str(random.integers(0, 1 << 40, 9000).tolist()) for items in lists
    ]
    table = pa.table(
        {"items": lists, "words": [items and list(map(str, items)) for items in lists], "text": documents}
    )
    vtx.write(table, tmp_path / "t.vortex")
    assert pa.table(vtx.open(tmp_path / "t.vortex").take(rows)).equals(table.take(rows))
