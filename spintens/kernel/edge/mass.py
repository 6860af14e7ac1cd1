"""e(x) for any window and bandwidths, by the cheapest way."""

import math
from collections.abc import Callable

import numpy as np

from spintens.geometry.arrays import Floats, Ints, lagrange_basis
from spintens.geometry.sphere import RADIUS, SphereWindow
from spintens.geometry.window import LineWindow, PlaneWindow, Window
from spintens.kernel.edge.blurred import blurred, blurred_nearby, crowded_tiles, plan_blur
from spintens.kernel.edge.boundary import MOST_PIECES, along_boundary
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.targets import Scattered, Targets

_LEAST_SHARE = 1e-7  # of what a kernel could have inside; keeps quotients tame outside the window
_SIGMAS = Accuracy.RASTER.sigmas
_PIECE_COST, _PAIR_COST = 1e-7, 2e-7
_STENCIL = np.arange(-2, 4)


def peak(window: Window | None, d: int, kernel: Kernel, h: Floats | float) -> Floats | float:
    """κ_h(0). On the sphere distances are chords, so a disc has its planar area."""
    if isinstance(window, SphereWindow):
        return 1 / (kernel.volume(2) * h**2 * kernel.within(np.square(2 * RADIUS / h)))
    return 1 / (kernel.volume(d) * h**d)


def mass_inside(
    window: Window | None,
    xy: Floats,
    kernel: Kernel,
    h: Floats | float,
    accuracy: Accuracy = Accuracy.RASTER,
) -> Floats:
    """e(x) at points in or by the window; h may differ by point."""
    if window is None:
        return np.ones(len(xy))
    if not isinstance(h, np.ndarray):
        return mass_at(window, Scattered(xy), kernel, h, accuracy)
    mass, near = np.ones(len(xy)), np.arange(len(xy))
    if isinstance(window, PlaneWindow):
        near = near[window.is_near_boundary(xy, kernel.reach(_SIGMAS) * h)]

    def at_rung(rung: float, rows: Ints) -> Floats:
        return mass_inside(window, xy.take(near[rows], axis=0), kernel, rung, accuracy)

    mass[near] = between_rungs(kernel, h[near], accuracy, at_rung)
    return mass


def between_rungs(
    kernel: Kernel, h: Floats, accuracy: Accuracy, at_rung: Callable[[float, Ints], Floats]
) -> Floats:
    """Interpolate e in log h from a fixed ladder of bandwidths, so that rungs can be shared."""
    per_octave = 2 if kernel.smoothness > 4 else 6
    if accuracy is not Accuracy.CRITERION:
        per_octave *= 2 if kernel.smoothness > 1 else 4
    place = per_octave * np.log2(h)
    below = np.floor(place).astype(np.intp)
    mass = np.zeros(len(h))
    if not len(h):
        return mass
    shares = np.array(list(lagrange_basis(_STENCIL.astype(float), place - below)))
    for rung in range(below.min() + _STENCIL[0], below.max() + _STENCIL[-1] + 1):
        rows = np.flatnonzero((below >= rung - _STENCIL[-1]) & (below <= rung - _STENCIL[0]))
        if len(rows):
            share = shares[rung - below[rows] - _STENCIL[0], rows]
            mass[rows] += share * at_rung(2 ** (rung / per_octave), rows)
    return np.minimum(np.abs(mass), 1)


def mass_at(
    window: Window | None, targets: Targets, kernel: Kernel, h: float, accuracy: Accuracy
) -> Floats:
    if window is None or not targets.size:
        return np.ones(targets.shape)
    mass: Floats
    if isinstance(window, LineWindow):
        x = targets.points[:, 0]
        mass = kernel.below((window.end - x) / h, 1) - kernel.below((window.start - x) / h, 1)
    elif isinstance(window, PlaneWindow):
        mass = _in_polygon(window, targets, kernel, h, accuracy)
    else:
        assert isinstance(window, SphereWindow)
        mass = along_boundary(window, targets.points, kernel, h).reshape(targets.shape)
    most = min(window.area * float(peak(window, window.dimension, kernel, h)), 1)
    return np.clip(mass, _LEAST_SHARE * most, 1)


def _in_polygon(
    window: PlaneWindow, targets: Targets, kernel: Kernel, h: float, accuracy: Accuracy
) -> Floats:
    """On nodes all over, or else on nodes where points crowd and along the boundary elsewhere."""
    plan = plan_blur(window, targets, kernel, h, accuracy)
    if plan and plan.cost < _PIECE_COST * (targets.size + 30_000):
        return blurred(window, targets, kernel, h, plan)
    xy, reach, perimeter = targets.points, kernel.reach(_SIGMAS) * h, window.outline.length
    is_left = window.is_near_boundary(xy, reach)
    near = np.flatnonzero(is_left)
    pieces = len(window.edges) + min(perimeter / kernel.sigma(h), MOST_PIECES)
    within_reach = pieces * min(max(2 * reach / perimeter, math.pi * reach**2 / window.area), 1)
    per_point = _PAIR_COST * within_reach
    tiles, cost = crowded_tiles(window, xy[near], kernel, h, accuracy, per_point)
    cost += _PIECE_COST * pieces + per_point * (len(near) - sum(map(len, tiles)))
    if plan and plan.cost < cost:
        return blurred(window, targets, kernel, h, plan)
    mass = window.contains(xy).astype(float)
    for rows in (near[tile] for tile in tiles):
        mass[rows], is_left[rows] = blurred_nearby(window, xy[rows], kernel, h, accuracy), False
    mass[is_left] = along_boundary(window, xy[is_left], kernel, h)
    return mass.reshape(targets.shape)
