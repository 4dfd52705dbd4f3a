"""What answers are checked against: plain Python, and the reference implementation."""

import datetime as dt
import operator
import re
import struct
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import vortex
import vortex.expr as ve

import vtx

COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


def exact(value):
    """A value from `to_pylist` in a form that is equal only if its floats have the same bits."""
    match value:
        case float():
            return struct.pack("d", value)
        case list() | tuple():
            return [exact(item) for item in value]
        case dict():
            return {key: exact(item) for key, item in value.items()}
    return value


def assert_same(found, wanted):
    found.validate(full=True)
    assert found.schema == wanted.schema
    assert found.schema.equals(wanted.schema, check_metadata=True)
    assert found.num_rows == wanted.num_rows
    for name, ours, theirs in zip(wanted.column_names, found.columns, wanted.columns, strict=True):
        # Arrow's own equality tells dictionaries apart, and not the zeros.
        if re.search("float|double", str(theirs.type)) or not ours.equals(theirs):
            assert exact(ours.to_pylist()) == exact(theirs.to_pylist()), name


def pick(table, rows):
    """`table.take(rows)`, which pyarrow lacks for some types."""
    return pa.concat_tables([table.slice(row, 1) for row in rows] or [table.slice(0, 0)])


def reference_read(path, columns=None, **options):
    return vortex.open(str(path)).to_arrow(columns, **options).read_all()


# A condition is a tuple: (comparison, column, constant), ("columns", comparison, column, column),
# ("is_null", column), ("isin", column, constants), ("between", column, low, high), ("like", column, pattern),
# ("not", condition), ("and", ...) or ("or", ...). A column is a name, or a name and fields joined by dots.


def as_ours(condition):
    def column(name):
        return reduce(operator.getitem, name.split(".")[1:], vtx.col(name.split(".")[0]))

    match condition:
        case ("not", inner):
            return ~as_ours(inner)
        case ("and" | "or" as junction, *terms):
            return reduce(getattr(operator, f"{junction}_"), map(as_ours, terms))
        case ("columns", comparison, left, right):
            return getattr(operator, comparison)(column(left), column(right))
        case (comparison, name, constant) if comparison in COMPARISONS:
            return getattr(operator, comparison)(column(name), constant)
        case (method, name, *arguments):
            return getattr(column(name), method)(*arguments)


def as_reference(condition):
    """The reference's form of a test of one column against pyarrow scalars of its type."""
    test, name, *constants = condition
    column = ve.column(name)
    if test == "like":
        return ve.like(column, constants[0])
    if test in ("is_null", "is_not_null"):
        return getattr(ve, test)(column)
    literals = [vortex.array(pa.repeat(constant, 1)).scalar_at(0) for constant in constants]
    return (ve.between if test == "between" else getattr(operator, test))(column, *literals)


def _rank(value):
    """Python compares numbers of different types exactly, so only NaN and dates need help."""
    if isinstance(value, dt.date) and not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    return (1, 0) if value != value else (0, value)


def _compare(comparison, left, right):
    if left is None or right is None:
        return None
    return getattr(operator, comparison)(_rank(left), _rank(right))


def _constant(value, constant):
    """A fraction means the digits that it was written with, whether it is a float or a decimal."""
    if isinstance(value, float) and isinstance(constant, Decimal) and constant.as_tuple().exponent:
        return float(constant)
    if isinstance(value, Decimal) and isinstance(constant, float) and constant % 1 > 0:
        return Decimal(repr(constant))
    return constant


def _junction(decider, answers):
    return decider if decider in answers else None if None in answers else not decider


def evaluate(condition, row):
    """True, False or None for one row, which is a dict."""

    def value(name):
        return reduce(lambda parent, field: None if parent is None else parent[field], name.split("."), row)

    match condition:
        case ("not", inner):
            return {True: False, False: True, None: None}[evaluate(inner, row)]
        case ("and" | "or" as junction, *terms):
            return _junction(junction == "or", [evaluate(term, row) for term in terms])
        case ("columns", comparison, left, right):
            return _compare(comparison, value(left), value(right))
        case ("is_null", name):
            return value(name) is None
        case ("is_not_null", name):
            return value(name) is not None
        case ("isin", name, constants):
            return evaluate(("or", *(("eq", name, constant) for constant in constants)), row)
        case ("between", name, low, high):
            return evaluate(("and", ("ge", name, low), ("le", name, high)), row)
        case ("like", name, pattern):
            parts = re.findall(r"\\.|.", pattern, re.DOTALL)
            regex = "".join({"%": ".*", "_": "."}.get(part) or re.escape(part[-1]) for part in parts)
            return None if value(name) is None else bool(re.fullmatch(regex, value(name), re.DOTALL))
        case (comparison, name, constant):
            return _compare(comparison, value(name), _constant(value(name), constant))
