"""Exact sums of Beta kernels over very many neighbours, compiled.

Sources are sorted into columns along the last axis, so a kernel meets one run of each. The box
and Epanechnikov kernels are polynomials, so the middle of a run comes from running sums.
"""

import math

import numba
import numpy as np

from spintens.geometry.arrays import Floats, Ints, chunks, extent
from spintens.kernel.sums.compiling import compiled
from spintens.parallel import in_threads

_MOST_COLUMNS = 1 << 22
_TARGETS_AT_ONCE = 1 << 12


def compact_sum(
    sources: Floats,
    weights: Floats,
    widths: Floats | float,
    targets: Floats,
    gamma: float,
    reach: float,
    neighbours: float,
) -> Floats:
    """Σ weight · (1 − (distance / width)²)^γ at each target."""
    d = sources.shape[1]
    low, high = extent(sources)
    centre = (low + high) / 2
    sources, targets = (np.pad(p - centre, ((0, 0), (3 - d, 0))) for p in (sources, targets))
    by_moments = gamma in (0, 1) and np.ndim(widths) == 0
    per_reach = min(max(neighbours ** (1 / d) / (12 if by_moments else 40), 1), 64)
    low, high = extent(sources[:, :2])
    side = max(reach / per_reach, (high - low).max() / _MOST_COLUMNS ** (1 / max(d - 1, 1)))
    cell = ((sources[:, :2] - low) / side).astype(np.intp)
    across, along = (int(column.max()) + 1 for column in cell.T)
    column = cell[:, 0] * along + cell[:, 1]
    order = np.argsort(sources[:, 2])
    order = order[np.argsort(column[order], kind="stable")]
    starts = np.searchsorted(column[order], np.arange(across * along + 1))
    x, y, z = np.ascontiguousarray(sources[order].T)
    weights, inverse = weights[order], np.broadcast_to(widths**-2.0, len(order))[order]
    moments = np.zeros((len(x) + 1 if by_moments else 0, 5))
    if by_moments:
        for k, factor in enumerate((1.0, x, y, z, x * x + y * y + z * z)):
            np.cumsum(weights * factor, out=moments[1:, k])
    columns = (low[0], low[1], side, across, along, (high[0] > low[0]) * side)

    def some(rows: slice) -> Floats:
        places = targets[rows]
        return _sweep(x, y, z, weights, inverse, moments, starts, columns, places, gamma, reach)

    return np.concatenate(list(in_threads(some, list(chunks(len(targets), _TARGETS_AT_ONCE)))))


@compiled(fastmath=True)
def _sweep(
    x: Floats,
    y: Floats,
    z: Floats,
    weights: Floats,
    inverse: Floats,
    moments: Floats,
    starts: Ints,
    columns: tuple[float, float, float, int, int, float],
    targets: Floats,
    gamma: float,
    reach: float,
) -> Floats:
    west, south, side, across, along, thickness = columns
    sums = np.zeros(len(targets))
    for t in range(len(targets)):
        a, b, c = targets[t, 0], targets[t, 1], targets[t, 2]
        for i in range(*_span(a - west, reach, side, across)):
            near_x, far_x = _gaps(a - west - i * side, thickness)
            for j in range(*_span(b - south, reach, side, along)):
                near_y, far_y = _gaps(b - south - j * side, side)
                start, stop = starts[i * along + j], starts[i * along + j + 1]
                outer, inner = reach**2 - near_x - near_y, reach**2 - far_x - far_y
                if outer < 0 or start == stop:
                    continue
                start, stop = _run(z, start, stop, c, math.sqrt(outer) * (1 + 1e-12))
                if len(moments) and inner > 0 and stop - start > 64:
                    first, last = _run(z, start, stop, c, math.sqrt(inner))
                    sums[t] += _polynomial(moments[last], moments[first], a, b, c, gamma / reach**2)
                    sums[t] += _direct(x, y, z, weights, inverse, start, first, a, b, c, gamma)
                    start = last
                sums[t] += _direct(x, y, z, weights, inverse, start, stop, a, b, c, gamma)
    return sums


@numba.njit(inline="always")
def _span(place: float, reach: float, side: float, count: int) -> tuple[int, int]:
    return max(int((place - reach) / side), 0), min(int((place + reach) / side) + 1, count)


@numba.njit(inline="always")
def _gaps(place: float, width: float) -> tuple[float, float]:
    """The least and the greatest squared distance from a place to [0, width]."""
    return max(-place, place - width, 0.0) ** 2, max(place, width - place) ** 2


@numba.njit(inline="always")
def _run(z: Floats, start: int, stop: int, middle: float, half: float) -> tuple[int, int]:
    column = z[start:stop]
    first, last = np.searchsorted(column, middle - half), np.searchsorted(column, middle + half)
    return start + int(first), start + int(last)


@numba.njit(inline="always")
def _polynomial(upper: Floats, lower: Floats, a: float, b: float, c: float, fall: float) -> float:
    mass = upper[0] - lower[0]
    dot = a * (upper[1] - lower[1]) + b * (upper[2] - lower[2]) + c * (upper[3] - lower[3])
    return mass - fall * (mass * (a * a + b * b + c * c) - 2 * dot + upper[4] - lower[4])


@numba.njit(fastmath=True)
def _direct(
    x: Floats,
    y: Floats,
    z: Floats,
    weights: Floats,
    inverse: Floats,
    start: int,
    stop: int,
    a: float,
    b: float,
    c: float,
    gamma: float,
) -> float:
    whole, total = int(gamma), 0.0
    has_root = gamma - whole == 0.5
    by_squaring = (whole == gamma or has_root) and whole < 8  # which, unlike pow, runs on vectors
    for k in range(np.uint64(start), np.uint64(stop)):
        v = 1 - ((x[k] - a) ** 2 + (y[k] - b) ** 2 + (z[k] - c) ** 2) * inverse[k]
        if by_squaring:
            weight = weights[k] * math.sqrt(abs(v)) if has_root else weights[k]
            v2 = v * v
            power = (v if whole & 1 else 1) * (v2 if whole & 2 else 1)
            total += weight * power * (v2 * v2 if whole & 4 else 1) * (v >= 0)
        elif v > 0:
            total += weights[k] * v**gamma
    return total
