"""e(x) as the window convolved with the kernel on nodes, whatever the number of its edges."""

import math
from functools import lru_cache

import numpy as np
import shapely

from spintens.geometry.arrays import Floats, gauss_legendre, ranks
from spintens.geometry.outline import pieces_of
from spintens.geometry.projection import polygons_of
from spintens.geometry.window import PlaneWindow
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums.gridded import MOST_NODES, NODE_COST, Accuracy, Plan, convolve, plan_nodes
from spintens.kernel.sums.splines import Nodes
from spintens.kernel.sums.targets import Scattered, Targets

_SIGMAS = Accuracy.RASTER.sigmas
_CACHED_NODES = 250_000
_NODES_ACROSS_A_TILE = 200
_PIECE_COST, _CLIPPING_COST = 5e-7, 5e-8  # for each piece of boundary, and each edge


def plan_blur(
    window: PlaneWindow, targets: Targets, kernel: Kernel, h: float, accuracy: Accuracy
) -> Plan | None:
    reach = kernel.reach(_SIGMAS) * h
    box = window.low - reach / 2, window.high + reach / 2
    size = 4 ** math.ceil(math.log(targets.reading_terms(1), 4))  # so that groups share a plan

    def terms(order: int) -> float:
        per_target = targets.reading_terms(order) / targets.reading_terms(1)
        return size * per_target + 2000 * order**2

    plan = plan_nodes(box, kernel, (h, h), accuracy, terms, smoother_by=1.5)
    if plan is None:
        return None
    return plan._replace(cost=plan.cost + _PIECE_COST * window.outline.length / plan.nodes.step)


class Tiles:
    """Points along a boundary, in squares that each need only their own part of the window."""

    def __init__(
        self, window: PlaneWindow, xy: Floats, kernel: Kernel, h: float, accuracy: Accuracy
    ) -> None:
        self.window, self.xy, self.kernel, self.h, self.accuracy = window, xy, kernel, h, accuracy
        self.reach = kernel.reach(_SIGMAS) * h
        step = min(kernel.sigma(h) / 2.7, h / (accuracy.steps_per_bandwidth(kernel, 1.5) or 1))
        side = max(_NODES_ACROSS_A_TILE * step, 2 * self.reach)
        self.tile = ranks(*np.floor(xy / side).T)
        nodes = ((side + 4 * self.reach) / step) ** 2
        each = 3e-3 + NODE_COST * nodes + _CLIPPING_COST * len(window.edges)
        self.cost = each * (self.tile.max() + 1) if nodes < MOST_NODES else math.inf

    def mass(self) -> Floats:
        mass, order = np.zeros(len(self.xy)), np.argsort(self.tile)
        for rows in np.split(order, np.flatnonzero(np.diff(self.tile[order])) + 1):
            targets = Scattered(self.xy[rows])
            low, high = targets.bounds
            box = shapely.box(*low - self.reach, *high + self.reach)
            shape = polygons_of(self.window.shape & box)
            if not shape.is_empty:
                part = PlaneWindow(shape)
                plan = plan_blur(part, targets, self.kernel, self.h, self.accuracy)
                assert plan is not None
                mass[rows] = blurred(part, targets, self.kernel, self.h, plan)
        return mass


def blurred(window: PlaneWindow, targets: Targets, kernel: Kernel, h: float, plan: Plan) -> Floats:
    nodes, order = plan.nodes, targets.reading_order(plan.order)
    blur = _blurred_window if math.prod(nodes.shape) > _CACHED_NODES else _remembered
    coefficients = blur(window, kernel, h, (tuple(nodes.origin), nodes.step, nodes.shape), order)
    margin = 0.499 * kernel.reach(_SIGMAS) * h
    index, near = targets.crop(window.low - margin, window.high + margin)
    mass = np.zeros(targets.shape)
    if near.size:
        mass[index] = near.read(nodes, coefficients, order)
    return mass


def _blurred_window(
    window: PlaneWindow,
    kernel: Kernel,
    h: float,
    layout: tuple[tuple[float, ...], float, tuple[int, ...]],
    order: int,
) -> Floats:
    """By Green's theorem, the window spread on nodes is a running sum of its boundary spread."""
    nodes = Nodes(np.array(layout[0]), *layout[1:])
    chords, slivers = window.outline.straightened(
        min(nodes.step * 0.7, (window.high - window.low).max() / 50)
    )
    start, along = pieces_of(chords, nodes.step)
    places, weights = gauss_legendre(2)
    points = np.vstack([start + place * along for place in places])
    points[:, 0] += nodes.step / 2
    drops = -np.outer(weights, nodes.step * along[:, 1]).ravel()
    inside = np.cumsum(nodes.spread(points, drops, (7, 6)), axis=0)
    if slivers.any():
        inside += nodes.spread(chords[slivers != 0].mean(axis=1), slivers[slivers != 0], 6)
    inside /= kernel.volume(2) * h**2
    return convolve(nodes, [(inside, h)], kernel, 6, order)


_remembered = lru_cache(maxsize=64)(_blurred_window)
