"""The one operation behind every kernel estimate: a weighted sum of kernels.

Each part of the map is summed on nodes or over neighbours, whichever costs less. Where both are
dear, as for a tight cluster in empty land, the part is halved.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from spintens.geometry.arrays import Floats, Ints, chebyshev, extent, lagrange_basis, sum_by
from spintens.geometry.neighbours import Neighbours
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums.gridded import NOISE, Accuracy, convolve, plan_nodes
from spintens.kernel.sums.splines import Nodes
from spintens.kernel.sums.stamps import stamped_sum
from spintens.kernel.sums.targets import Lattice, Scattered, Targets, rows_in_box
from spintens.parallel import in_threads

_POINT_COST, _PAIR_COST, _COMPILED_PAIR_COST = 2e-7, 5e-8, 6e-10
_SCANLINE_COST, _STAMP_COST = 1.5e-8, 1e-8
_PAIRS_WORTH_COMPILING, _TERMS_WORTH_COMPILING = 2_000_000, 10_000_000
_TARGETS_WORTH_THREADS = 100_000
_HALVING_COST = 4e-3

Way = tuple[float, Callable[[], Floats]]


@dataclass(frozen=True, eq=False)
class _Sources:
    points: Floats
    peaks: Floats
    h: Floats | float  # an array spans at most a factor of two

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        return extent(self.points)

    def take(self, rows: Ints) -> "_Sources":
        return _Sources(self.points.take(rows, axis=0), self.peaks[rows], self.h_of(rows))

    def h_of(self, rows: Ints) -> Floats | float:
        return self.h[rows] if isinstance(self.h, np.ndarray) else self.h


def sum_at(
    sources: Floats,
    weights: Floats,
    targets: Floats,
    kernel: Kernel,
    h: Floats | float,
    accuracy: Accuracy = Accuracy.POINTS,
) -> Floats:
    """Σ weight · κ_h(target − source); h may differ by source."""
    peaks = weights / (kernel.volume(sources.shape[1]) * h ** sources.shape[1])
    return sum_profiles(sources, peaks, Scattered(targets), kernel, h, accuracy)


def sum_on(
    sources: Floats, weights: Floats, axes: Sequence[Floats], kernel: Kernel, h: Floats | float
) -> Floats:
    """The same on a lattice given as x, y, …; the result is indexed […, y, x]."""
    peaks = weights / (kernel.volume(len(axes)) * h ** len(axes))
    return sum_profiles(sources, peaks, Lattice(tuple(axes)), kernel, h, Accuracy.RASTER)


def sum_profiles(
    sources: Floats,
    peaks: Floats,
    targets: Targets,
    kernel: Kernel,
    h: Floats | float,
    accuracy: Accuracy | None,
) -> Floats:
    """Σ peak · profile. With no accuracy given, nothing is approximated."""
    everything = _Sources(sources, peaks, h)
    if not isinstance(h, np.ndarray) or not len(h):
        return _sum(everything, targets, kernel, accuracy)
    octave = np.log2(h / h.min()).astype(int)
    sums = np.zeros(targets.shape)
    for k in np.flatnonzero(np.bincount(octave)):
        sums += _sum(everything.take(np.flatnonzero(octave == k)), targets, kernel, accuracy)
    return sums


def _sum(sources: _Sources, targets: Targets, kernel: Kernel, accuracy: Accuracy | None) -> Floats:
    if not targets.size or not len(sources.points):
        return np.zeros(targets.shape)
    reach = kernel.reach((accuracy or Accuracy.POINTS).sigmas) * float(np.max(sources.h))
    margin = 1.001 * reach + 4 * np.spacing(np.abs(sources.bounds).max())
    low, high = targets.bounds
    if (sources.bounds[0] < low - margin).any() or (sources.bounds[1] >= high + margin).any():
        near = sources.take(rows_in_box(sources.points, low - margin, high + margin))
        return _sum(near, targets, kernel, accuracy)

    boxes = [(sources.bounds[0] - margin, sources.bounds[1] + margin)]
    if (low >= boxes[0][0]).all() and (high < boxes[0][1]).all():
        cost, way = _cheapest(sources, targets, kernel, accuracy, reach)
        if cost < _not_worth_halving(sources, targets, kernel) or (high - low).max() < 4 * margin:
            return way()
        is_cut = np.arange(len(low)) == np.argmax(high - low)
        middle, far = (low + high) / 2, np.full(len(low), np.inf)
        boxes = [(-far, np.where(is_cut, middle, far)), (np.where(is_cut, middle, -far), far)]
    sums = np.zeros(targets.shape)

    def fill(box: tuple[Floats, Floats]) -> None:
        index, part = targets.crop(*box)
        sums[index] = _sum(sources, part, kernel, accuracy)

    list((in_threads if targets.size > _TARGETS_WORTH_THREADS else map)(fill, boxes))
    return sums


def _not_worth_halving(sources: _Sources, targets: Targets, kernel: Kernel) -> float:
    """The cost below which the halves would take no less."""
    is_lattice = isinstance(targets, Lattice)
    if is_lattice and kernel.gamma in (0, 1):  # each half would mark the same scanlines
        return math.inf
    # Only a Gaussian is sure to fit on nodes, from which a lattice is cheap to read.
    per_target = _POINT_COST * (0.2 if is_lattice and kernel.gamma is None else 2)
    return _HALVING_COST + 2 * _POINT_COST * len(sources.points) + per_target * targets.size


def _cheapest(
    sources: _Sources, targets: Targets, kernel: Kernel, accuracy: Accuracy | None, reach: float
) -> Way:
    ways = [] if accuracy is None else _ways_on_nodes(sources, targets, kernel, accuracy)
    if isinstance(targets, Lattice):
        ways += _ways_on_lattice(sources, targets, kernel, reach)
    least_direct = _POINT_COST * (len(sources.points) + targets.size)
    is_stamping_enough = isinstance(targets, Lattice) and kernel.gamma is None
    if not is_stamping_enough and all(cost > least_direct for cost, _ in ways):
        cost, way = _way_over_neighbours(sources, targets, kernel, reach)
        ways.append((least_direct + cost, way))
    return min(ways, key=lambda way: way[0])


def _ways_on_nodes(
    sources: _Sources, targets: Targets, kernel: Kernel, accuracy: Accuracy
) -> list[Way]:
    narrowest, widest = float(np.min(sources.h)), float(np.max(sources.h))
    low = np.minimum(sources.bounds[0], targets.bounds[0])
    high = np.maximum(sources.bounds[1], targets.bounds[1])
    per_bandwidth = accuracy.steps_per_bandwidth(kernel)
    if per_bandwidth == math.inf:
        return []
    # Between rungs, a kernel's rim moves by about as much as it can between nodes.
    per_fold = 4 if accuracy is Accuracy.CRITERION else 7
    rungs = math.ceil(math.log(widest / narrowest) * max(per_fold, per_bandwidth)) + 1

    def terms(order: int) -> int:
        spreading = rungs * len(sources.points) * order ** len(low)
        return spreading + targets.reading_terms(targets.reading_order(order))

    plan = plan_nodes((low, high), kernel, (narrowest, widest), accuracy, terms, (rungs + 1) / 2)
    if plan is None:
        return []
    way = partial(_on_nodes, sources, targets, kernel, plan.nodes, plan.order, rungs)
    return [(plan.cost, way)]


def _on_nodes(
    sources: _Sources, targets: Targets, kernel: Kernel, nodes: Nodes, order: int, rungs: int
) -> Floats:
    """Each source is shared among a ladder of fixed bandwidths, by interpolation in log h."""
    logs = np.log(sources.h)
    ladder = np.min(logs) + np.ptp(logs) * chebyshev(rungs)
    layers = (
        (nodes.spread(sources.points, sources.peaks * share, order), math.exp(rung))
        for rung, share in zip(ladder, lagrange_basis(ladder, logs), strict=True)
    )
    reading_order = targets.reading_order(order)
    coefficients = convolve(nodes, layers, kernel, order, reading_order)
    sums = targets.read(nodes, coefficients, reading_order)
    sums[sums < coefficients.max() * (NOISE if order < 8 else NOISE**1.5)] = 0
    return sums


def _ways_on_lattice(
    sources: _Sources, lattice: Lattice, kernel: Kernel, reach: float
) -> list[Way]:
    count, crossed = len(sources.points), lattice.most_within(2 * reach)
    terms = count * math.prod(crossed)
    stamped = partial(stamped_sum, sources.points, sources.peaks, sources.h, lattice, kernel, reach)
    ways: list[Way] = [(_STAMP_COST * terms + _POINT_COST * count, stamped)]
    xs, gamma = lattice.axes[0], kernel.gamma
    if len(crossed) != 2 or gamma not in (0, 1) or terms < _TERMS_WORTH_COMPILING:
        return ways
    if xs[-1] - xs[0] > 1e4 * np.min(sources.h):  # the coefficients would cancel
        return ways

    def by_scanline() -> Floats:
        from spintens.kernel.sums.scanlines import scanline_sum

        return scanline_sum(sources.points, sources.peaks, sources.h, xs, lattice.axes[1], gamma)

    return [*ways, (_SCANLINE_COST * (count * (10 + crossed[1]) + lattice.size), by_scanline)]


def _way_over_neighbours(sources: _Sources, targets: Targets, kernel: Kernel, reach: float) -> Way:
    points = targets.points
    near = Neighbours(sources.points, points, reach)
    pairs = near.candidates / 3
    if kernel.gamma is None or pairs < _PAIRS_WORTH_COMPILING:

        def in_pairs() -> Floats:
            sums = np.zeros(len(points))
            for rows, i, j, squares in near:
                terms = kernel.profile(squares / sources.h_of(j) ** 2) * sources.peaks[j]
                sums[rows] = sum_by(i, terms, len(rows))
            return sums.reshape(targets.shape)

        return _PAIR_COST * pairs, in_pairs

    gamma, neighbours = kernel.gamma, pairs / len(points)

    def compiled() -> Floats:
        from spintens.kernel.sums.compact import compact_sum

        sums = compact_sum(
            sources.points, sources.peaks, sources.h, points, gamma, reach, neighbours
        )
        return np.maximum(sums, 0).reshape(targets.shape)

    if gamma in (0, 1) and np.ndim(sources.h) == 0:
        pairs = min(pairs, 160 * len(points) * neighbours ** (1 - 1 / points.shape[1]))
    return _COMPILED_PAIR_COST * pairs * (1 if 2 * gamma in range(16) else 30), compiled
