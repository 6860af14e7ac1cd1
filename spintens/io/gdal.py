"""Paths as pyogrio needs them."""

from pathlib import Path


def is_plain(path: Path) -> bool:
    """pyogrio parses a path as a URL, in which "!" ends an archive's name and ";" the file's."""
    return "!" not in str(path) and ";" not in path.name


def for_reading(path: Path) -> str:
    """A path that is already GDAL's own is left alone."""
    return str(path) if is_plain(path) else f"/vsisubfile/0,{path}"
