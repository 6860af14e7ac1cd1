"""Gaussian smoothing at a ladder of scales, as sparse matrices that serve many labellings at once.

At each scale σ the locations in a cell of side σ are merged into a site. Only cells that hold
events exist, so the cost does not depend on the window, and the sphere needs nothing special.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from spintens.geometry.arrays import Floats, Ints, ranks, sum_by

_REACH = 3.0  # in σ
_LEAST_CROWD = 4
_MOST_RUNGS = 8
_MOST_SITES = 40_000
_MOST_HALVINGS = 20
_LEAST_GROWTH = 1.5  # a rung with hardly more sites than the one above adds nothing


@dataclass(frozen=True, eq=False)
class Rung:
    sigma: float
    sites: Floats
    site: Ints  # of each site of the rung below; on the lowest rung, of each location

    def gather(self) -> csr_array:
        count = len(self.site)
        return csr_array((np.ones(count, np.float32), (self.site, np.arange(count))))

    def kernel(self) -> csr_array:
        """Between the sites, with a peak of 1."""
        tree = KDTree(self.sites / self.sigma)
        pairs = tree.sparse_distance_matrix(tree, _REACH, output_type="ndarray")
        return csr_array((np.exp(-0.5 * pairs["v"] ** 2), (pairs["i"], pairs["j"])))


def one_rung(xy: Floats, sigma: float) -> list[Rung]:
    return _rungs(xy, [(sigma, ranks(*np.floor((xy - _middle(xy)) / sigma).T))])


def ladder(xy: Floats, least: float = 0.0) -> list[Rung]:
    """From narrow to wide: from the pattern's spread, halved until no cell holds a crowd, but
    not below the `least` σ."""
    offsets = xy - _middle(xy)
    distance = np.sqrt((offsets**2).sum(axis=1))
    sigma = float(np.quantile(distance, 0.9) or distance.max() or 1) / 2
    sigma = max(sigma, least)
    scaled = (offsets / sigma).T.copy()
    cell = ranks(*np.floor(scaled))
    levels = [(sigma, cell)]
    for _ in range(_MOST_HALVINGS):
        sigma, scaled = sigma / 2, scaled * 2
        if sigma < least:
            break
        for axis in scaled:
            cell = 2 * cell + (np.floor(axis).astype(np.int64) & 1)
        crowd = np.bincount(cell)
        cell = (np.cumsum(crowd > 0) - 1)[cell]
        sites = np.count_nonzero(crowd)
        if crowd.max() < _LEAST_CROWD or sites > _MOST_SITES or len(levels) == _MOST_RUNGS:
            break
        if sites >= _LEAST_GROWTH * (levels[-1][1].max() + 1):
            levels.append((sigma, cell))
    return _rungs(xy, levels[::-1])


def _middle(xy: Floats) -> Floats:
    return np.array([np.median(axis) for axis in xy.T])


def _rungs(xy: Floats, levels: list[tuple[float, Ints]]) -> list[Rung]:
    rungs, member = [], np.arange(len(xy))
    for sigma, cell in levels:
        crowd = np.bincount(cell)
        sites = np.column_stack([sum_by(cell, axis) / crowd for axis in xy.T])
        rungs.append(Rung(sigma, sites, cell[member]))
        member = np.empty(len(sites), np.intp)
        member[cell] = np.arange(len(xy))
    return rungs
