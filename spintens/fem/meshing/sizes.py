"""The edge lengths that a mesh should have."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from spintens.geometry.arrays import Floats

_STEEPEST = 0.7  # grade


@dataclass(frozen=True, eq=False)
class Sizes:
    """The edge length wanted at each place: `largest`, but less at and around `places`.

    A rough mesh only starts the fit on the next, so it need not keep narrow channels open.
    """

    largest: float
    places: Floats = field(default_factory=lambda: np.empty((0, 2)))
    lengths: Floats = field(default_factory=lambda: np.empty(0))
    grade: float = 0.35  # how fast edges may lengthen with distance
    rough: bool = False
    most: float = np.inf  # inner nodes; the finest edges are left longer rather than pass it

    def __call__(self, points: Floats) -> Floats:
        if not self._tree.n:
            return np.full(len(points), self.largest)
        lifted = np.column_stack([points, np.zeros(len(points))])
        distance = self._tree.query(lifted, distance_upper_bound=self.largest / self.grade)[0]
        return np.minimum(self.grade * distance, self.largest)

    @cached_property
    def _tree(self) -> KDTree:
        """Lifted by its length, the nearest place has the least √(length² + (grade·distance)²)."""
        lifted = np.column_stack([self.places, self.lengths / self.grade])
        return KDTree(lifted[self.lengths < self.largest], balanced_tree=False)

    def coarser(self, factor: float) -> "Sizes":
        grade = min(factor * self.grade, _STEEPEST)
        return replace(
            self, largest=factor * self.largest, lengths=factor * self.lengths, grade=grade
        )
