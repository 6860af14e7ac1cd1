"""The places where a sum is wanted: scattered points, or a lattice."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spintens.geometry.arrays import Floats, Ints, extent, lattice_points
from spintens.kernel.sums.splines import Nodes


def rows_in_box(points: Floats, low: Floats, high: Floats) -> Ints:
    """The box holds its low sides and not its high ones."""
    inside = np.ones(len(points), bool)
    for column, start, stop in zip(points.T, low, high, strict=True):
        inside &= (column >= start) & (column < stop)
    return np.flatnonzero(inside)


@dataclass(frozen=True, eq=False)
class Scattered:
    points: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.points),)

    @property
    def size(self) -> int:
        return len(self.points)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        return extent(self.points)

    def crop(self, low: Floats, high: Floats) -> tuple[Any, "Scattered"]:
        """The targets in a box, and their index in an array of results."""
        rows = rows_in_box(self.points, low, high)
        return rows, Scattered(self.points.take(rows, axis=0))

    def clipped(self, low: Floats, high: Floats) -> "Scattered":
        return Scattered(np.clip(self.points, low, high))

    def stretched(self, factor: float) -> "Scattered":
        return Scattered(self.points * (1, factor))

    def reading_order(self, spreading_order: int) -> int:
        return spreading_order

    def reading_terms(self, order: int) -> int:
        return self.size * order ** self.points.shape[1]

    def read(self, nodes: Nodes, coefficients: Floats, order: int) -> Floats:
        return nodes.read(coefficients, self.points, order)


@dataclass(frozen=True, eq=False)
class Lattice:
    axes: tuple[Floats, ...]  # x first, each rising

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in reversed(self.axes))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def points(self) -> Floats:
        return lattice_points(*self.axes)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return np.array([a[0] for a in self.axes]), np.array([a[-1] for a in self.axes])

    def crop(self, low: Floats, high: Floats) -> tuple[Any, "Lattice"]:
        parts = [slice(*np.searchsorted(a, (low[k], high[k]))) for k, a in enumerate(self.axes)]
        axes = tuple(axis[part] for axis, part in zip(self.axes, parts, strict=True))
        return tuple(reversed(parts)), Lattice(axes)

    def most_within(self, length: float) -> list[int]:
        """For each axis, the most nodes that a stretch of this length holds."""
        ends = (np.searchsorted(a, a + length, "right") - np.arange(len(a)) for a in self.axes)
        return [int(counts.max()) for counts in ends]

    def clipped(self, low: Floats, high: Floats) -> "Lattice":
        return Lattice(tuple(map(np.clip, self.axes, low, high)))

    def stretched(self, factor: float) -> "Lattice":
        return Lattice((self.axes[0], self.axes[1] * factor))

    def reading_order(self, spreading_order: int) -> int:
        return max(spreading_order, 6)  # matrix products make a high order free

    def reading_terms(self, order: int) -> int:
        return self.size

    def read(self, nodes: Nodes, coefficients: Floats, order: int) -> Floats:
        return nodes.read_lattice(coefficients, self.axes, order)


Targets = Scattered | Lattice
