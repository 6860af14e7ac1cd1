"""Telling from the rows themselves what their places are."""

from dataclasses import replace

import numpy as np
from pyproj import CRS

from spintens.geometry.arrays import Floats, Ints
from spintens.geometry.frame import Frame
from spintens.geometry.locations import location_hashes
from spintens.geometry.places.clumps import clump_radius
from spintens.geometry.places.kinds import Places
from spintens.geometry.places.lattice import Lattice, find_steps, find_stripes

_SAMPLE = 30_000  # locations
_FEW_REPEATS = 0.05  # for each location; with fewer, no rounding matters


def judge(
    xy: Floats,
    weights: Floats | None,
    written: Floats,
    crs: CRS | None,
    frame: Frame,
    precision: float | None = None,
    counts: bool = False,
) -> Places:
    """`xy` are working coordinates, and `written` the same places as the file has them, in `crs`.

    A `precision` that is given holds in place of the one found.
    """
    weights = np.ones(1) if weights is None else weights[weights > 0]
    if not len(xy) or not len(weights):
        return Places()
    least = float(weights.min())
    exact = Places(least_weight=least, weighted=bool(weights.max() > least), counts=counts)
    if precision == 0:
        return exact
    hashes = location_hashes(written)
    first, rows = _locations(hashes, min(_SAMPLE / len(xy), 1))
    if rows.sum() > 2 * len(rows) or not len(rows):  # there is room for more, then
        first, rows = _locations(hashes, 1)
    share, repeats = rows.sum() / len(xy), rows.mean() - 1
    is_tied = repeats > _FEW_REPEATS and np.ptp(rows) > 0  # equal numbers are no chance counts
    if is_tied or exact.weighted or counts or precision:
        every: Ints | slice = first
        if share < 1 and repeats == 0:  # which spares sorting them all
            every, rows = slice(None), np.ones(len(xy), np.intp)
        elif share < 1:
            every, rows = _locations(hashes, 1)
        if lattice := _lattice(xy[every], written[every], rows, crs, frame):
            return _on_lattice(exact, lattice, xy[first[:1000]], precision)
        if counts:
            side = precision or _spacing(xy[every])
            return replace(exact, kind="lattice", precision=side, least_sigma=side / 2)
    if (steps := find_stripes(written[first], share)) is not None:
        stripes = Lattice(steps, written[first[0]], frame, crs)
        return _on_lattice(exact, stripes, xy[first[:1000]], precision)
    share *= min(_SAMPLE / len(first), 1)
    radius = precision or clump_radius(xy[first[:_SAMPLE]], share, repeats)
    if radius:
        return replace(exact, kind="addresses", precision=radius, least_sigma=radius / 2)
    return exact


def _locations(hashes: np.ndarray, share: float) -> tuple[Ints, Ints]:
    """A row at each of a random share of the locations, in random order; and how many it has."""
    rows = np.flatnonzero(hashes <= int(share * 2**32) * 2**32 - 1)
    _, first, held = np.unique(hashes[rows], return_index=True, return_counts=True)
    return rows[first], held


def _lattice(
    xy: Floats, written: Floats, rows: Ints, crs: CRS | None, frame: Frame
) -> Lattice | None:
    if (steps := find_steps(written, rows)) is not None:
        return Lattice(steps, written[rows.argmax()], frame, crs)
    # The cells of another projection are more nearly alike on the ground than in degrees.
    if crs != frame.crs and not frame.spherical and (steps := find_steps(xy, rows)) is not None:
        return Lattice(steps, xy[rows.argmax()])
    return None


def _on_lattice(exact: Places, lattice: Lattice, centres: Floats, given: float | None) -> Places:
    short, long = np.sort(np.median(np.linalg.norm(lattice.sides(centres), axis=2), axis=0))
    factor = 1 if given is None else given / long
    # At half a cell the centres leave a ripple of 3%. An oblong cell must not blur too much.
    least = factor * max(0.5 * np.sqrt(short * long), 0.4 * long)
    lattice = replace(lattice, steps=lattice.steps * max(factor, 1))
    return replace(
        exact, kind="lattice", precision=factor * long, least_sigma=least, lattice=lattice
    )


def _spacing(locations: Floats) -> float:
    """The median distance to the nearest other one."""
    from scipy.spatial import KDTree

    if len(locations) < 2:
        return 0.0
    return float(np.median(KDTree(locations).query(locations[:_SAMPLE], k=2)[0][:, 1]))
