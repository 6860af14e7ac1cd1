"""A large input as parts, each of which can be read by itself, batch by batch, again and again."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pyarrow as pa

from spintens.errors import DataError
from spintens.geometry.pattern import Pattern
from spintens.io.read.formats.layer import BATCH_ROWS, Layer
from spintens.io.read.placing import Placed, Placer
from spintens.io.read.records import Input, Records
from spintens.parallel import executor
from spintens.progress import track

T = TypeVar("T")

PART_ROWS = 4_000_000
_BYTES_PER_ROW = 48  # at most, in the cache


@dataclass(frozen=True, eq=False)
class Part:
    pieces: Sequence[Layer]
    origin: Input
    cache: Path | None  # a folder for its patterns, which spares decoding and projecting again

    def decoded(self) -> Iterator[tuple[pa.Table, Records]]:
        for piece in self.pieces:
            row = piece.first_row
            tables = piece.tables(self.origin.columns, self.origin.source.where)
            for run in runs(tables, len, BATCH_ROWS // 2):
                if table := pa.concat_tables(run):
                    yield table, self.origin.decode(table, piece.name, row)
                row += len(table)

    def placed(self, placer: Placer) -> Iterator[Placed]:
        """The first reading, which fills the cache."""
        for number, (_, records) in enumerate(self.decoded()):
            placed = placer.place(placer.locate(records))
            if self.cache is not None:
                self.cache.mkdir(exist_ok=True)
                for label, pattern in placed.by_group().items():
                    path = self.cache / f"{_group_number(placer, label)}-{number:06}"
                    _store(path, pattern, weighted=placed.records.weights is not None)
            yield placed

    def patterns(self, placer: Placer, label: str) -> Iterator[Pattern]:
        """One group's events, after `placed` has been run through."""
        if self.cache is None:
            groups = (placed.by_group() for placed in self.placed(placer))
            yield from (patterns[label] for patterns in groups if label in patterns)
            return
        for path in sorted(self.cache.glob(f"{_group_number(placer, label)}-*")):
            with np.load(path) as stored:
                yield placer.pattern(*(stored.get(name) for name in _ARRAYS))


_ARRAYS = ("xy", "weights", "replicate", "z")


def _store(path: Path, pattern: Pattern, weighted: bool) -> None:
    arrays = {name: getattr(pattern, name) for name in _ARRAYS if weighted or name != "weights"}
    try:
        np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    except OSError as error:
        raise DataError(
            f"The temporary folder {path.parents[2]} cannot take a copy of the points: "
            f"{error.strerror}. Free some space, or name another folder in TMPDIR."
        ) from error


def _group_number(placer: Placer, label: str) -> int:
    return placer.groups.index(label) if placer.groups else 0


class Parts:
    """On a cluster the workers read their parts anew each time; here, a temporary copy serves."""

    def __init__(self, origin: Input) -> None:
        layer = origin.layer
        parts = runs(layer.pieces(), lambda piece: piece.rows, PART_ROWS)
        self.parts = [Part(pieces, origin, None) for pieces in parts]
        self.is_local = executor.get() is map or len(self.parts) <= 1 or layer.scratch is not None
        self.scratch = TemporaryDirectory(prefix="spintens-")
        has_room = shutil.disk_usage(self.scratch.name).free > _BYTES_PER_ROW * layer.rows
        if self.is_local and has_room:
            folder = Path(self.scratch.name)
            self.parts = [replace(p, cache=folder / str(k)) for k, p in enumerate(self.parts)]

    def map(self, function: Callable[[Part], T], task: str) -> Iterator[T]:
        """Results one at a time, so that they can be added up without being held."""
        results = (map if self.is_local else executor.get())(function, self.parts)
        return (result for _, result in zip(track(self.parts, task), results, strict=True))


def runs(items: Iterable[T], size_of: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """Consecutive items, in lists that each reach a size, but for the last."""
    run, size = [], 0
    for item in items:
        run.append(item)
        if (size := size + size_of(item)) >= least:
            yield run
            run, size = [], 0
    if run:
        yield run
