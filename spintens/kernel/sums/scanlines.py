"""Exact sums of the box and Epanechnikov kernels on a planar lattice, compiled.

Along a row, such a kernel is a polynomial on an interval. So each source only marks where its
coefficients start and stop to count, and a running sum does the rest.
"""

import math

import numba
import numpy as np

from spintens.geometry.arrays import Floats, Ints, chunks
from spintens.kernel.sums.compiling import compiled
from spintens.parallel import in_threads

_ROWS_AT_ONCE = 12  # whose marks stay in the processor's cache while the sources go by


def scanline_sum(
    sources: Floats, weights: Floats, widths: Floats | float, xs: Floats, ys: Floats, gamma: float
) -> Floats:
    order = np.argsort(sources[:, 1])
    x, y = np.ascontiguousarray((sources[order] - (xs[0], ys[0])).T)
    h = np.broadcast_to(widths, len(order))[order].astype(float)
    xs, ys = xs - xs[0], ys - ys[0]
    # For each of many equal stretches of a row, the first column that is not before it.
    stretch = max(xs[-1], float(h.min())) / (4 * len(xs))
    columns = np.searchsorted(xs, stretch * np.arange(4 * len(xs) + 1))
    weights, xs, widest = weights[order], np.append(xs, np.inf), h.max()

    def some(rows: slice) -> Floats:
        near = slice(*np.searchsorted(y, ys[rows][[0, -1]] + np.array([-1.001, 1.001]) * widest))
        marks = _marks(
            x[near], y[near], weights[near], h[near], xs, ys[rows], columns, 1 / stretch, gamma
        )
        return _running_sums(marks, xs)

    return np.vstack(list(in_threads(some, list(chunks(len(ys), _ROWS_AT_ONCE)))))


@compiled(error_model="numpy")
def _marks(
    x: Floats,
    y: Floats,
    weights: Floats,
    h: Floats,
    xs: Floats,
    ys: Floats,
    columns: Ints,
    per_metre: float,
    gamma: float,
) -> Floats:
    """By row and column, the change in the count of kernels and in the three coefficients."""
    marks = np.zeros((len(ys), len(xs), 4))
    for k in range(len(x)):
        middle, weight, fall = x[k], weights[k], gamma * weights[k] / h[k] ** 2
        level, squared = y[k], h[k] ** 2
        for row in range(len(ys)):
            rise = (level - ys[row]) ** 2
            if rise > squared:
                continue
            half = math.sqrt(squared - rise) * (1 + 1e-12)
            first = _column(xs, columns, per_metre, middle - half)
            last = _column(xs, columns, per_metre, middle + half)
            terms = 1.0, weight - fall * (middle**2 + rise), 2 * fall * middle, -fall
            for j in range(4):
                marks[row, first, j] += terms[j]
            for j in range(4):
                marks[row, last, j] -= terms[j]
    return marks


@compiled()
def _running_sums(marks: Floats, xs: Floats) -> Floats:
    sums = np.empty((len(marks), len(xs) - 1))
    for row, changes in enumerate(marks):
        count = a = b = c = 0.0
        for column in range(len(xs) - 1):
            count += changes[column, 0]
            a, b, c = a + changes[column, 1], b + changes[column, 2], c + changes[column, 3]
            if count == 0:
                a = b = c = 0.0  # drop the rounding
            sums[row, column] = max(a + xs[column] * (b + xs[column] * c), 0)
    return sums


@numba.njit(inline="always")
def _column(xs: Floats, columns: Ints, per_metre: float, x: float) -> np.uint64:
    """The first column that is not before x. Unsigned indices spare Numba a check each."""
    column = np.uint64(columns[np.uint64(min(max(x * per_metre, 0.0), len(columns) - 1.0))])
    column += np.uint64(xs[column] < x)  # the usual single step, without a branch
    while xs[column] < x:
        column += np.uint64(1)
    return column
