"""Expressions for filters and projections."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from vtx import _native
from vtx._literals import literal

if TYPE_CHECKING:
    import pyarrow as pa


class Expr:
    """An expression over columns. Start from `vtx.col`, and combine with `== != < <= > >= & | ~`.

    Nulls follow SQL's three-valued logic. Constants are compared by value, whatever their type. Among floats,
    -0 equals 0, and NaN equals NaN and is above every number.
    """

    __slots__ = ("_node",)
    # Has NumPy leave `scalar < expression` to us.
    __array_ufunc__ = None

    def __init__(self, *node: object) -> None:
        self._node = node

    def __repr__(self) -> str:
        return f"<vtx.Expr {self}>"

    def __str__(self) -> str:
        return _native.to_sql(self._node)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no truth value: use & | ~ for and, or, not; and between() for a < x < b"
        )

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return Expr("=", self._node, lit(other)._node)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return Expr("<>", self._node, lit(other)._node)

    def __lt__(self, other: object) -> Expr:
        return Expr("<", self._node, lit(other)._node)

    def __le__(self, other: object) -> Expr:
        return Expr("<=", self._node, lit(other)._node)

    def __gt__(self, other: object) -> Expr:
        return Expr(">", self._node, lit(other)._node)

    def __ge__(self, other: object) -> Expr:
        return Expr(">=", self._node, lit(other)._node)

    def __and__(self, other: object) -> Expr:
        return _junction("and", self, lit(other))

    def __rand__(self, other: object) -> Expr:
        return lit(other) & self

    def __or__(self, other: object) -> Expr:
        return _junction("or", self, lit(other))

    def __ror__(self, other: object) -> Expr:
        return lit(other) | self

    def __invert__(self) -> Expr:
        return Expr("not", self._node)

    def __getitem__(self, name: str) -> Expr:
        """A field of this struct. It is null where the struct is."""
        return Expr("field", self._node, _text(name, "a field's name"))

    def is_null(self) -> Expr:
        """Whether this is null. NaN is not."""
        return Expr("is_null", self._node)

    def is_not_null(self) -> Expr:
        """Whether this is not null."""
        return ~self.is_null()

    def isin(self, values: Iterable[object]) -> Expr:
        """Whether this is among `values`. As in SQL, a `None` among them turns every false into null."""
        if isinstance(values, str | bytes):
            raise TypeError("isin takes a collection of values, not one string")
        return Expr("in", self._node, tuple(map(literal, values)))

    def between(self, low: object, high: object) -> Expr:
        """Whether this is from `low` to `high`, both included."""
        return (self >= low) & (self <= high)

    def like(self, pattern: str) -> Expr:
        """Whether this matches a SQL pattern: `%` is any text, `_` any character, and a backslash escapes."""
        return Expr("like", self._node, _text(pattern, "a pattern"))

    def variant_get(self, path: str, type: pa.DataType | str | None = None) -> Expr:
        """The value at a path such as `$.a[0].b` in this Variant, as `type` or else as a Variant.

        It is null where the path is missing or the value cannot become the type.
        """
        if not (type is None or isinstance(type, str) or hasattr(type, "__arrow_c_schema__")):
            raise TypeError(f"the type must be a pyarrow.DataType or its name, not {type!r}")
        return Expr("variant_get", self._node, _text(path, "a path"), type)


def col(name: str) -> Expr:
    """The column of this name. A dot is part of the name; reach a field with `col("a")["b"]`."""
    return Expr("column", _text(name, "a column's name"))


def lit(value: object) -> Expr:
    """A constant. Beside an expression, a plain value is taken as one without this."""
    return value if isinstance(value, Expr) else Expr("literal", literal(value))


def parse(sql: str) -> Expr:
    """The expression that SQL text such as `carrier = 'UA' AND dep_delay >= 60` stands for."""
    expression = Expr("sql", _text(sql, "SQL"))
    str(expression)  # Raises for a syntax error.
    return expression


def _junction(operation: str, *sides: Expr) -> Expr:
    """Keeps a chain of one operation flat, so that its length does not count as depth."""
    left, right = (side._node for side in sides)
    # Only the left side is opened: opening both would let `e & e` double in size at each step.
    return Expr(*left, right) if left[0] == operation else Expr(operation, left, right)


def _text(value: object, role: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{role} must be a str, not {type(value).__name__}")
    return value
