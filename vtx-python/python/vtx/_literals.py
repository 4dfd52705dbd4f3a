"""Python, NumPy, pandas and pyarrow values as constants of expressions."""

import datetime as dt
import numbers
import sys
import uuid
from decimal import Decimal
from typing import Any

Literal = tuple[str, object]
"""A kind and a value, as the native module reads them. Times are counted in nanoseconds."""

_NULL: Literal = ("null", None)
_EPOCH = dt.datetime(1970, 1, 1)
_UNIT_NANOS = {"W": 604_800 * 10**9, "D": 86_400 * 10**9, "h": 3_600 * 10**9, "m": 60 * 10**9}
_UNIT_NANOS |= {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def literal(value: object) -> Literal:
    """The constant that `value` stands for."""
    # A library that is not imported cannot have made the value.
    numpy, pandas, pyarrow = map(sys.modules.get, ("numpy", "pandas", "pyarrow"))
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return _NULL
    if numpy and isinstance(value, numpy.generic):
        return _of_numpy(value)
    if pyarrow and isinstance(value, pyarrow.Scalar):
        return _of_arrow(value)
    if pandas and isinstance(value, pandas.Timestamp | pandas.Timedelta):
        kind, nanos = _of_numpy(value.to_numpy())
        return ("instant" if getattr(value, "tzinfo", None) else kind), nanos
    match value:
        case bool():
            return "bool", value
        case numbers.Integral():
            return "number", str(int(value))
        case Decimal() if value.is_finite():
            return "number", str(value)
        case float() | Decimal():
            return "float", float(value)
        case str():
            return "text", value
        case bytes() | bytearray() | memoryview():
            return "bytes", bytes(value)
        case uuid.UUID():
            return "bytes", value.bytes
        case dt.datetime():
            local, offset = _nanos(value.replace(tzinfo=None) - _EPOCH), value.utcoffset()
            return ("local", local) if offset is None else ("instant", local - _nanos(offset))
        case dt.date():
            return "local", _nanos(value - _EPOCH.date())
        case dt.time() if value.tzinfo is None:
            return "time", _nanos(dt.datetime.combine(_EPOCH, value) - _EPOCH)
        case dt.timedelta():
            return "duration", _nanos(value)
    raise TypeError(f"{value!r} of type {type(value).__name__} cannot be a constant in an expression")


def _nanos(span: dt.timedelta) -> int:
    return span // dt.timedelta(microseconds=1) * 1000


def _of_numpy(value: Any) -> Literal:
    import numpy

    if value.dtype.kind == "f":
        return "float", float(value)
    if value.dtype.kind not in "mM":
        return literal(value.item())
    if numpy.isnat(value):
        return _NULL
    unit, step = numpy.datetime_data(value.dtype)
    if value.dtype.kind == "M" and unit in ("Y", "M"):
        return _of_numpy(value.astype("datetime64[D]"))
    if unit not in _UNIT_NANOS:
        raise TypeError(f"{value!r} is not a whole number of nanoseconds")
    kind = "local" if value.dtype.kind == "M" else "duration"
    return kind, int(value.astype("int64")) * step * _UNIT_NANOS[unit]


def _of_arrow(scalar: Any) -> Literal:
    import pyarrow as pa

    if not scalar.is_valid:
        return _NULL
    # `as_py` would lose nanoseconds, and refuse years outside 1 to 9999.
    match scalar:
        case pa.TimestampScalar():
            return ("instant" if scalar.type.tz else "local"), scalar.value * _UNIT_NANOS[scalar.type.unit]
        case pa.Date32Scalar():
            return "local", scalar.value * _UNIT_NANOS["D"]
        case pa.Date64Scalar():
            return "local", scalar.value * _UNIT_NANOS["ms"]
        case pa.Time32Scalar() | pa.Time64Scalar():
            return "time", scalar.value * _UNIT_NANOS[scalar.type.unit]
        case pa.DurationScalar():
            return "duration", scalar.value * _UNIT_NANOS[scalar.type.unit]
        case pa.DictionaryScalar() | pa.RunEndEncodedScalar() | pa.ExtensionScalar():
            return _of_arrow(scalar.value)
    return literal(scalar.as_py())
