"""Paths and URLs: what they name, and the few things that are done alike to files and to objects."""

import errno
import glob
import os
from fnmatch import fnmatchcase

from vtx import _native

Location = str | os.PathLike[str]


def normalized(location: Location) -> str:
    """A local path, or the URL of a remote object."""
    return _native.normalize(os.fsdecode(location))


def absolute(location: str) -> str:
    return location if _native.is_url(location) else os.path.abspath(location)


def is_in_bucket(location: str) -> bool:
    return _native.is_url(location) and not location.lower().startswith("http")


def beneath(folder: str, pattern: str = "**/*.vortex") -> list[str]:
    """The files beneath a folder that match a glob pattern, in name order. Hidden ones are left out."""
    if not _native.is_url(folder):
        return _matching(os.path.join(glob.escape(folder), pattern))
    names = (name for name in _native.list_objects(folder) if _matches(name.split("/"), pattern.split("/")))
    return [f"{folder.rstrip('/')}/{name}" for name in names]


def _matching(pattern: str) -> list[str]:
    return sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))


def _matches(names: list[str], patterns: list[str]) -> bool:
    if not names or not patterns or names[0].startswith("."):
        return not names and not patterns
    if patterns[0] == "**":
        return _matches(names, patterns[1:] or ["*"]) or _matches(names[1:], patterns)
    return fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])


def expanded(location: str) -> list[str]:
    """The files that a folder or a pattern stands for."""
    if _native.is_url(location):
        parts = location.split("/")
        plain = next((at for at, part in enumerate(parts) if glob.escape(part) != part), len(parts))
        found = beneath("/".join(parts[:plain]), "/".join(parts[plain:]) or "**/*.vortex")
    else:
        found = beneath(location) if os.path.isdir(location) else _matching(location)
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No file matches", _native.location_name(location))
    return found


def move(source: str, target: str) -> None:
    (_native.rename_object if _native.is_url(source) else os.replace)(source, target)


def remove(location: str) -> None:
    (_native.delete_object if _native.is_url(location) else os.remove)(location)
