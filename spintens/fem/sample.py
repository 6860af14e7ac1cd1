"""What the choice of smoothing knows of a pattern, whatever the mesh."""

import numpy as np

from spintens.errors import DataError
from spintens.geometry.arrays import Ints
from spintens.geometry.pattern import Pattern

_FOLDS = 5
_SPACINGS = 5_000  # enough for their median


class Sample:
    """A pattern, with the weights and the size that the choice of smoothing takes it to have."""

    def __init__(self, pattern: Pattern) -> None:
        self.rows = pattern.observations.merged
        self.capped = self.rows.capped().weights
        held = np.bincount(self.rows.location, self.capped / self.capped.sum())
        self.count = 1 / float(held @ held)  # so that a repeated address is not more evidence

    def least_length(self, area: float) -> float:
        """Below this each event is a spike of its own, where the Laplace approximation fails.

        A lone event's spike is ℓ² √(8 n / |W|) wide: here, a tenth of the way to its neighbour.
        """
        places, spacing = self.rows.pooled, area**0.5
        if len(places) > 1:  # `spacings` shuns SciPy's tree, at a price that many groups feel
            sample = places.xy[:: -(-len(places) // _SPACINGS)]
            spacing = np.median(places.tree.query(sample, k=2)[0][:, 1])
        return float((spacing / 10) ** 0.5 * (area / (8 * self.count)) ** 0.25)

    def folds(self, seed: int) -> Ints:
        """Each row's. A replicate is in one fold, but for locations that it shares with others."""
        rng, rows = np.random.default_rng(seed), self.rows
        unit = rows.location
        if rows.replicate is not None and len(np.unique(rows.replicate)) > 1:
            order = rng.permutation(len(rows))
            member = order[np.unique(unit[order], return_index=True)[1]]
            unit = np.unique(rows.replicate[member], return_inverse=True)[1][unit]
        if unit.max() < 1:
            raise DataError(
                "Cross-validation needs events at two places or more, and these are all at one. "
                "Leave out --selector, or give --smoothing."
            )
        return (rng.permutation(unit.max() + 1) % _FOLDS)[unit]
