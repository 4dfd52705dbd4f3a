"""The exceptions of our own. They show as `vtx.Name` in tracebacks."""


class Error(Exception):
    """The base of vtx's exceptions."""

    __module__ = "vtx"


class CorruptFileError(Error):
    """The bytes are damaged or are not Vortex."""

    __module__ = "vtx"


class InvalidArgumentError(Error, ValueError):
    """The data or arguments cannot be used, such as an unknown column or an impossible comparison."""

    __module__ = "vtx"


class UnsupportedError(Error):
    """Well-formed, but unknown to this version or not allowed by the enabled editions."""

    __module__ = "vtx"


class TooLargeError(Error):
    """Past a stated limit of size or nesting."""

    __module__ = "vtx"
