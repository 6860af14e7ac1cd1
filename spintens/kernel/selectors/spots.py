"""A roost, a depot or a hospital: one tight spot among events that range widely.

The likelihood fits the kernel to the spot, and leaves every other event a dot. Had the spot been
recorded as one address, it would not have decided; so it is taken as one.
"""

from dataclasses import replace

import numpy as np

from spintens.geometry.arrays import Floats, ranks
from spintens.geometry.pattern import Pattern
from spintens.geometry.places.clumps import clump_centres

_CELL = 20  # in σ: an event that is alone in such a cell has no neighbour within a kernel's reach
_CROWD, _MOST_CROWDED = 5, 16  # locations in a cell, and such cells: a spot may lie in four
_LEAST_SHARE, _FEWEST_ALONE = 0.2, 20  # of the locations, both in the spots and alone
_SAMPLE = 2_000


def gathered(pattern: Pattern, sigma: float) -> Pattern:
    """With each spot as one location, if this σ suits a few spots and nothing else."""
    xy, side = pattern.pooled.xy, _CELL * sigma
    some = xy[:: len(xy) // _SAMPLE + 1]  # which rules out most patterns cheaply
    if xy.shape[1] == 1 or not (_has_spots(some, side) and _has_spots(xy, side)):
        return pattern
    return replace(pattern, xy=clump_centres(xy, side / 2)[pattern.location])


def _has_spots(xy: Floats, side: float) -> bool:
    held = np.bincount(ranks(*np.floor(xy / side).T))
    crowds, alone = held[held >= _CROWD], np.count_nonzero(held == 1)
    is_split = min(crowds.sum(), alone) >= _LEAST_SHARE * len(xy)
    return bool(is_split and len(crowds) <= _MOST_CROWDED and alone >= _FEWEST_ALONE)
