"""A GeoPackage that exists may be a user's project. Only the layers that we wrote are ours."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from itertools import count
from pathlib import Path

MARK = "Written by spintens"  # a layer's description


def is_geopackage(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def copy_and_name(existing: Path, copy: Path, layers: Iterable[str]) -> dict[str, str]:
    """Copy the file, and find for each layer the first name that is free in it, or ours."""
    try:
        with closing(sqlite3.connect(existing)) as source, closing(sqlite3.connect(copy)) as target:
            tables = source.execute("SELECT lower(name) FROM sqlite_master").fetchall()
            marked = "SELECT lower(table_name) FROM gpkg_contents WHERE description = ?"
            theirs = set(tables) - set(source.execute(marked, [MARK]))
            source.backup(target)
    except sqlite3.Error as error:
        raise OSError(f"its layers cannot be kept ({error})") from error
    check_closed(existing)

    def free(layer: str) -> str:
        names = (f"{layer}_{number}" if number > 1 else layer for number in count(1))
        return next(name for name in names if (name.lower(),) not in theirs)

    return {layer: free(layer) for layer in layers}


def check_closed(path: Path) -> None:
    """A program that has the old file open would go on saving into that, and lose its work."""
    if any(Path(f"{path.resolve()}{ending}").exists() for ending in ("-wal", "-journal")):
        raise OSError("another program has it open. Close it there, or choose another name")
