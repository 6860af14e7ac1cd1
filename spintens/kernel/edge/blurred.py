"""e(x) as the window convolved with the kernel on nodes, whatever the number of its edges."""

import math
from functools import lru_cache

import numpy as np
import shapely

from spintens.geometry.arrays import Floats, Ints, gauss_legendre, ranks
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


def crowded_tiles(
    window: PlaneWindow, xy: Floats, kernel: Kernel, h: float, accuracy: Accuracy, per_point: float
) -> tuple[list[Ints], float]:
    """The rows in each square where blurring costs less than so much per point, and its cost."""
    reach = kernel.reach(_SIGMAS) * h
    step = min(kernel.sigma(h) / 2.7, h / (accuracy.steps_per_bandwidth(kernel, 1.5) or 1))
    side = max(_NODES_ACROSS_A_TILE * step, 2 * reach)
    nodes = ((side + 4 * reach) / step) ** 2
    each = 3e-3 + NODE_COST * nodes + _CLIPPING_COST * len(window.edges)
    if nodes > MOST_NODES or per_point * len(xy) < each:
        return [], 0.0
    tile = ranks(*np.floor(xy / side).T)
    order, counts = np.argsort(tile), np.bincount(tile)
    ends = np.cumsum(counts)
    crowded = np.flatnonzero(counts * per_point > each)
    return [order[ends[k] - counts[k] : ends[k]] for k in crowded], each * len(crowded)


def blurred_nearby(
    window: PlaneWindow, xy: Floats, kernel: Kernel, h: float, accuracy: Accuracy
) -> Floats:
    """For the points of one tile, from only the part of the window that they reach."""
    targets, reach = Scattered(xy), kernel.reach(_SIGMAS) * h
    low, high = targets.bounds
    shape = polygons_of(window.shape & shapely.box(*low - reach, *high + reach))
    if shape.is_empty:
        return np.zeros(len(xy))
    part = PlaneWindow(shape)
    plan = plan_blur(part, targets, kernel, h, accuracy)
    assert plan is not None
    return blurred(part, targets, kernel, h, plan)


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
