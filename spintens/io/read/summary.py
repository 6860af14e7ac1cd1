"""What is kept of more events than fit in memory. It does not depend on their order or batches.

Both summaries keep what has the smallest hashes, which is a random sample that batches agree on.
"""

from dataclasses import dataclass, replace

import numpy as np

from spintens.geometry.arrays import Floats, extent, sum_by
from spintens.geometry.locations import Hashes, location_hashes
from spintens.geometry.pattern import Pattern

_NO_CEILING = 2**64 - 1


@dataclass(frozen=True)
class Distinct:
    """A count of locations: exact below `size`, then with a relative error of 1/√size."""

    size: int
    smallest: Hashes

    def including(self, hashes: Hashes) -> "Distinct":
        if not self.is_exact:
            hashes = hashes[hashes < self.smallest[-1]]
        joined = np.sort(np.concatenate([self.smallest, hashes]))
        is_first = np.ones(len(joined), bool)
        is_first[1:] = joined[1:] != joined[:-1]
        return replace(self, smallest=joined[is_first][: self.size].copy())

    @property
    def is_exact(self) -> bool:
        return len(self.smallest) < self.size

    @property
    def count(self) -> int:
        if self.is_exact:
            return len(self.smallest)
        return round((self.size - 1) * _NO_CEILING / int(self.smallest[-1]))


@dataclass(frozen=True)
class Excerpt:
    """At most `size` rows, with coincident ones merged: all those whose hash is under `ceiling`."""

    size: int
    columns: Floats  # coordinates, z if there is one, and the replicate
    weights: Floats
    ceiling: int = _NO_CEILING

    @classmethod
    def of(cls, pattern: Pattern, size: int, ceiling: int = _NO_CEILING) -> "Excerpt":
        places = pattern.xy if pattern.z is None else np.column_stack([pattern.xy, pattern.z])
        rows = np.flatnonzero(location_hashes(places) < ceiling)
        replicate = np.zeros(len(rows)) if pattern.replicate is None else pattern.replicate[rows]
        return cls(size, np.column_stack([places[rows], replicate]), pattern.weights[rows], ceiling)

    def __add__(self, other: "Excerpt") -> "Excerpt":
        columns = np.vstack([self.columns, other.columns])
        _, first, row = np.unique(location_hashes(columns), return_index=True, return_inverse=True)
        columns, weights = columns[first], sum_by(row, np.append(self.weights, other.weights))
        hashes, ceiling = location_hashes(columns[:, :-1]), min(self.ceiling, other.ceiling)
        if len(hashes) > self.size:
            ceiling = min(ceiling, int(np.partition(hashes, self.size)[self.size]))
        kept = hashes < ceiling
        return Excerpt(self.size, columns[kept], weights[kept], ceiling)

    @property
    def share(self) -> float:
        return self.ceiling / _NO_CEILING


@dataclass(frozen=True)
class Summary:
    """Of one group's events."""

    rows: int
    corners: Floats  # of the box around them
    distinct: Distinct
    excerpt: Excerpt

    @classmethod
    def empty(cls, like: Pattern, sample: int, hashes: int) -> "Summary":
        none = like.take(np.empty(0, np.intp))
        return cls(0, none.xy, Distinct(hashes, np.empty(0, np.uint64)), Excerpt.of(none, sample))

    def including(self, pattern: Pattern) -> "Summary":
        excerpt = Excerpt.of(pattern, self.excerpt.size, self.excerpt.ceiling)
        hashes = Distinct(0, location_hashes(pattern.xy))
        return self + Summary(len(pattern), np.array(extent(pattern.xy)), hashes, excerpt)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.rows + other.rows,
            np.array(extent(np.vstack([self.corners, other.corners]))),
            self.distinct.including(other.distinct.smallest),
            self.excerpt + other.excerpt,
        )
