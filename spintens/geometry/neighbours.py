"""The pairs of points that lie within a distance of each other."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from spintens.geometry.arrays import Floats, Ints

_CANDIDATES_AT_ONCE = 1 << 16  # so that they stay in the processor's cache


class Neighbours:
    """Points are put in cells as wide as the radius. Cells are hashed: empty land costs nothing."""

    def __init__(self, sources: Floats, targets: Floats, radius: float) -> None:
        self.sources, self.targets, self.radius = sources, targets, radius
        self._size = 1 << min(
            max(min(16 * len(sources), 2 * (len(sources) + len(targets))).bit_length(), 10), 22
        )
        golden = [int(self._size * 0.6180339887) | 1, int(self._size * 0.4142135624) | 1, 1]
        self._strides = golden[-sources.shape[1] :]
        self._source_cells = self._cells(sources)
        self._target_cells = self._source_cells if targets is sources else self._cells(targets)
        nearby = self._counts = np.bincount(self._source_cells, minlength=self._size).astype(
            np.int32
        )
        for stride in self._strides:
            nearby = nearby + np.roll(nearby, stride) + np.roll(nearby, -stride)
        self._candidates = nearby.take(self._target_cells)

    @property
    def candidates(self) -> int:
        """The pairs in adjacent cells: in a plane, about three times those within the radius."""
        return int(self._candidates.sum())

    def _cells(self, points: Floats) -> Ints:
        key = np.zeros(len(points), np.int64)
        for column, origin, stride in zip(points.T, self.sources[0], self._strides, strict=True):
            key += np.floor((column - origin) / self.radius).astype(np.int64) * stride
        return key & (self._size - 1)

    def __iter__(self) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
        """Batches of: rows of targets, each pair's place in them, its source, its distance²."""
        rows = np.flatnonzero(self._candidates)
        order = np.argsort(self._source_cells)
        columns = np.ascontiguousarray(self.sources.take(order, axis=0).T)
        ends = np.cumsum(self._counts, dtype=np.intp)
        adjacent = np.array(list(product((-1, 0, 1), repeat=len(columns)))) @ self._strides
        batch = np.cumsum(self._candidates[rows] + len(adjacent)) // _CANDIDATES_AT_ONCE
        for part in np.split(rows, np.flatnonzero(np.diff(batch)) + 1):
            cells = (self._target_cells[part, None] + adjacent).ravel() & (self._size - 1)
            counts, each = self._counts.take(cells), self._candidates[part]
            j = np.repeat(ends.take(cells) - np.cumsum(counts), counts)
            j += np.arange(len(j))
            squares = np.zeros(len(j))
            for source, target in zip(columns, self.targets.take(part, axis=0).T, strict=True):
                squares += np.square(source.take(j) - np.repeat(target, each))
            near = np.flatnonzero(squares <= self.radius**2)
            i = np.repeat(np.arange(len(part)), each)
            yield part, i.take(near), order.take(j.take(near)), squares.take(near)
