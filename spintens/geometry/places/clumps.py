"""Addresses that were recorded again and again, each time a few metres off."""

import math

import numpy as np

from spintens.geometry.arrays import Floats, Ints, extent, ranks, sum_by
from spintens.geometry.neighbours import Neighbours

_RADII = 24  # two to an octave
_PROBES, _MOST_CANDIDATES = 1_000, 500_000
_FEWEST_CLUMPS = 5  # fewer are hot spots
_LEAST_EXCESS = 0.3  # further records of an address, for each record
_MOST_GROWTH = 0.1
_WIDEST = 0.5  # the root mean square distance from a clump's centre, in radii; noise gives 0.4


def clump_radius(locations: Floats, share: float, repeats: float) -> float:
    """The least radius that holds the records of one address, or 0 if there are no such clumps.

    Around a record, the neighbours in excess of the background grow with the radius until they
    are all of its clump, and then stop. In real clusters and along streets they keep growing.

    `locations` are a random `share` of the distinct ones, in random order. `repeats` is the number
    of exact repeats for each: where those are the rule, a few near ones are the house next door.
    """
    diagonal = float(np.linalg.norm(np.subtract(*extent(locations))))
    if len(locations) < 2 * _FEWEST_CLUMPS:
        return 0.0
    # Noise is far below the map's size: at most 100 m, or else what no raster would show.
    widest = min(diagonal / 50, max(100, diagonal / 2000))
    radii = widest * 2 ** (np.arange(1 - _RADII, 5) / 2)
    within = _neighbours_within(locations, radii)
    least = share * max(_LEAST_EXCESS, min(repeats, 1))
    for radius, inner, middle, outer in zip(radii, within, within[2:], within[4:], strict=False):
        weights = 1 / (1 + outer)  # each neighbourhood has one say, however crowded
        background = (outer - middle) / 12  # in a disc of the radius
        excess = weights * (inner - background)
        growth = weights * (middle - inner - 3 * background)
        is_clear = excess.sum() > max(least * weights.sum(), 4 * np.linalg.norm(excess))
        clumps = (excess / (1 + inner)).mean() * len(locations)
        if is_clear and growth.sum() < _MOST_GROWTH * excess.sum() and clumps >= _FEWEST_CLUMPS:
            return float(radius)
    return 0.0


def _neighbours_within(locations: Floats, radii: Floats) -> Floats:
    """(radii, probes), for the first locations."""
    near = Neighbours(locations, locations[:_PROBES], radii[-1])
    if near.candidates > _MOST_CANDIDATES:
        fewer = math.ceil(len(near.targets) * _MOST_CANDIDATES / near.candidates)
        near = Neighbours(locations, locations[:fewer], radii[-1])
    counts = np.zeros((len(radii) + 1, len(near.targets)))
    for rows, probe, _, squares in near:
        np.add.at(counts, (np.searchsorted(radii**2, squares), rows[probe]), 1.0)
    return np.cumsum(counts[:-1], axis=0) - 1


def clump_centres(xy: Floats, radius: float) -> Floats:
    """For each of some locations, the one that is nearest the middle of its clump.

    Each follows the most crowded place within the radius. That makes no chains along a street.
    """
    cell = ranks(*np.floor(xy * (4 / radius)).T)  # merged first, or large clumps have many pairs
    sites, held = _means(xy, cell), np.bincount(cell).astype(float)
    near, crowd = Neighbours(sites, sites, radius), np.zeros(len(sites))
    for rows, site, other, squares in near:
        crowd[rows] = sum_by(site, held[other] * (1 - squares / radius**2), len(rows))
    by_crowd = np.argsort(crowd.round(6), kind="stable")
    rank, best = np.argsort(by_crowd), np.zeros(len(sites), np.intp)
    for rows, site, other, _ in near:
        np.maximum.at(best, rows[site], rank[other])
    leader = by_crowd[best]
    while not np.array_equal(further := leader[leader], leader):
        leader = further

    clump = _compact(sites, held, ranks(leader), _WIDEST * radius)[cell]
    # A record, unlike their mean, is sure to lie in the window.
    return xy[_least_in(clump, np.linalg.norm(xy - _means(xy, clump)[clump], axis=1))]


def _compact(xy: Floats, held: Floats, clump: Ints, widest: float) -> Ints:
    """Where addresses are dense, their clumps run together. Halve those that are too wide."""
    while True:
        offsets = xy - _means(xy, clump, held)[clump]
        squares = (offsets**2).sum(axis=1, keepdims=True)
        is_wide = _means(squares, clump, held)[clump, 0] > widest**2
        if not is_wide.any():
            return clump
        farthest = offsets[_least_in(clump, -squares[:, 0])]
        clump = ranks(2 * clump + (is_wide & ((offsets * farthest).sum(axis=1) > 0)))


def _least_in(group: Ints, values: Floats) -> Ints:
    """For each row, the row of its group that has the least value."""
    values, groups = values.round(6), group.max() + 1
    least, first = np.full(groups, np.inf), np.full(groups, len(group))
    np.minimum.at(least, group, values)
    rows = np.flatnonzero(values == least[group])
    np.minimum.at(first, group[rows], rows)
    return first[group]


def _means(xy: Floats, group: Ints, weights: Floats | None = None) -> Floats:
    weights = np.ones(len(xy)) if weights is None else weights
    sums = np.column_stack([sum_by(group, weights * column) for column in xy.T])
    return sums / sum_by(group, weights)[:, None]
