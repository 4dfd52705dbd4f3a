"""Fast, checksummed files in the Vortex columnar format.

>>> import pyarrow, vtx
>>> vtx.write(pyarrow.table({"carrier": ["UA", "AA"], "delay": [75, 90]}), "flights.vortex")
>>> vtx.open("flights.vortex").scan(["delay"], vtx.col("carrier") == "UA").to_arrow().to_pylist()
[{'delay': 75}]
"""

from vtx._errors import CorruptFileError, Error, InvalidArgumentError, TooLargeError, UnsupportedError
from vtx._expr import Expr, col, lit, parse
from vtx._file import File, Scan, open, write
from vtx._native import VERSION, Array, array, compress, from_ipc, variant_from_json, variant_to_json

__version__ = VERSION

__all__ = [
    "Array",
    "CorruptFileError",
    "Error",
    "Expr",
    "File",
    "InvalidArgumentError",
    "Scan",
    "TooLargeError",
    "UnsupportedError",
    "array",
    "col",
    "compress",
    "from_ipc",
    "lit",
    "open",
    "parse",
    "variant_from_json",
    "variant_to_json",
    "write",
]
