"""Generated expressions over generated tables give what a naive evaluation gives, whoever wrote the file."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import vortex
from hypothesis import given, settings
from hypothesis import strategies as st

import vtx
from oracles import COMPARISONS, as_ours, evaluate, exact
from samples import SHAPES, shaped_column

WRITERS = {
    "default": vtx.write,
    "compact": lambda table, path: vtx.write(table, path, compact=True),
    "editions": lambda table, path: vtx.write(table, path, editions=["patched", "eliasfano", "preview"]),
    "old": lambda table, path: vtx.write(table, path, editions=["core2025.06.0"]),
    "reference": vortex.io.write,
    "reference compact": vortex.io.VortexWriteOptions.compact().write,
}
NUMBERS = [0, -1, 1000, 2**63, -(2**70), 1.5, -0.0, 1e300, Decimal("0.05"), Decimal("-7.125")]
NUMBERS += [float("nan"), float("inf"), float("-inf")]


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([3000, 1025, 9000, 70, 1, 0]))
    columns = {"row": np.arange(rows)}
    for name in "abc":
        shape, nulls = random.choice(list(SHAPES)), random.choice([0, 0, 0.1, 0.97, 1])
        columns[name] = shaped_column(random, shape, rows, nulls)
    columns["s"] = pa.StructArray.from_arrays(
        [columns.pop("c")], ["c"], mask=pa.array(random.random(rows) < 0.2)
    )
    return pa.table(columns)


def near(value):
    """Constants at and beside a value."""
    match value:
        case bool():
            return [True, False]
        case int():
            return [value, value + 1, value - 1, Decimal(value) + Decimal("0.5"), float(value)]
        case float():
            return [value, float(np.nextafter(value, np.inf)), round(value, 1)]
        case Decimal():
            return [value, value + Decimal("0.001"), int(value), float(value)]
        case dt.datetime():
            return [value, value + dt.timedelta(microseconds=1), value - dt.timedelta(days=1)]
        case dt.date():
            return [value, value + dt.timedelta(days=1), dt.datetime.combine(value, dt.time(12))]
    return [value, value[:-1], value[:3], value + value[:1], value[:0]]


def is_number(type):
    return pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)


@st.composite
def column_tests(draw, table):
    name = draw(st.sampled_from(["a", "b", "s.c", "row"]))
    column = table[name]
    present = column.drop_null()

    def constant():
        choices = near(present[draw(st.integers(0, len(present) - 1))].as_py()) if len(present) else [None]
        rare = [None, *NUMBERS] if is_number(column.type) else [None]
        return draw(st.sampled_from(rare if draw(st.integers(0, 7)) == 7 else choices))

    test = draw(st.sampled_from([*COMPARISONS, "between", "isin", "is_null", "like", "like", "columns"]))
    if test == "like" and column.type == pa.string():
        text = (constant() or "").replace("%", "\\%")
        start, end = sorted(draw(st.tuples(st.integers(0, len(text)), st.integers(0, len(text)))))
        part = text[start:end].rstrip("\\")
        forms = [f"{text}%", f"%{part}", f"%{part}%", f"_{text[1:]}", f"{text[:start]}%{text[end:]}", "%_ _%"]
        return "like", name, draw(st.sampled_from(forms))
    if test == "columns":
        integers = pa.types.is_integer
        others = [
            other
            for other in table.column_names
            if table[other].type == column.type or (integers(table[other].type) and integers(column.type))
        ]
        return "columns", draw(st.sampled_from(COMPARISONS)), name, draw(st.sampled_from(others))
    if test == "isin":
        return "isin", name, [constant() for _ in range(draw(st.sampled_from([2, 7, 1, 0])))]
    if test == "between":
        return "between", name, constant(), constant()
    return (test, name, constant()) if test in COMPARISONS else ("is_null", name)


def conditions(table):
    return st.recursive(
        column_tests(table.flatten()),
        lambda inner: (
            st.tuples(st.sampled_from(["and", "or"]), inner, inner) | st.tuples(st.just("not"), inner)
        ),
        max_leaves=4,
    )


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=60)
@given(table=tables(), data=st.data())
def test_scans_equal_a_naive_evaluation(tmp_path_factory, writer, table, data):
    path = str(tmp_path_factory.getbasetemp() / "property.vortex")
    WRITERS[writer](table, path)
    file, rows = vtx.open(path), table.to_pylist()
    for _ in range(4):
        condition = data.draw(conditions(table))
        answers = [evaluate(condition, row) for row in rows]
        assert pa.table(file.scan({"answer": as_ours(condition)}))["answer"].to_pylist() == answers

        start, limit = data.draw(st.integers(0, len(rows))), data.draw(st.none() | st.integers(0, 500))
        found = pa.table(file.scan(None, as_ours(condition), limit, row_range=(start // 2, len(rows))))
        wanted = [row for row in rows[start // 2 :] if answers[row["row"]]][:limit]
        assert exact(found.to_pylist()) == exact(wanted)
    picks = data.draw(st.lists(st.integers(0, len(rows) - 1))) if rows else []
    assert exact(pa.table(file.take(picks)).to_pylist()) == exact([rows[row] for row in picks])
