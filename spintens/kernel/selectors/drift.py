"""The bandwidth along time or depth, from all the events.

A subsample of thousands cannot see one district rise while another falls. Counts in cells as
large as the planar kernel can, and cost little however many events there are.
"""

import math
from collections.abc import Sequence

import numpy as np

from spintens.geometry.arrays import Floats, Ints, ranks, sum_by
from spintens.geometry.pattern import Pattern

_BINS = 128  # along the axis, at most
_SCORED = 40_000  # rows, in all the patterns together
_CELL = 2 * math.sqrt(math.pi)  # in σ: the square that has the noise of a Gaussian
_PER_OCTAVE = 2


def best_sigma(patterns: Sequence[Pattern], planar: float, low: float, high: float) -> float:
    """The σ along the axis that best predicts where an event is, given when it is."""
    axis = patterns[0].axis
    assert axis is not None
    bins = min(math.ceil(2 * axis.length / low), _BINS)
    low = min(max(low, axis.length / bins / 2), high)
    sigmas = np.geomspace(low, high, math.ceil(_PER_OCTAVE * math.log2(high / low)) + 1)
    lags = np.abs(np.arange(bins)[:, None] - np.arange(bins))
    lags = np.minimum(lags, bins - lags) if axis.cyclic else lags
    kernels = np.exp(-0.5 * (lags * axis.length / bins / sigmas[:, None, None]) ** 2)
    scores = sum(_scores(one, planar, kernels, _SCORED // len(patterns) + 1) for one in patterns)
    return float(sigmas[np.argmax(scores)])


def _scores(pattern: Pattern, planar: float, kernels: Floats, most: int) -> Floats:
    """For each kernel between bins, the likelihood of rows without their own locations."""
    rows, axis, bins = pattern.merged.capped(), pattern.axis, kernels.shape[1]
    assert axis is not None and rows.z is not None
    weights = rows.weights / rows.weights.mean()
    time = np.minimum((rows.z - axis.start) / axis.length * bins, bins - 1).astype(np.intp)
    cell = ranks(*np.floor(rows.xy / (_CELL * planar)).T)
    scored = np.arange(0, len(rows), len(rows) // most + 1)
    scored = scored[np.argsort(time[scored], kind="stable")]

    def by_bin(group: Ints) -> Floats:
        """What the group of each scored row holds."""
        wanted, place = np.unique(group[scored], return_inverse=True)
        number = np.full(group.max() + 1, len(wanted))
        number[wanted] = np.arange(len(wanted))
        held = sum_by(number[group] * bins + time, weights, (len(wanted) + 1) * bins)
        return held.reshape(-1, bins)[place]

    others = np.maximum(by_bin(cell) - by_bin(rows.location), 0)
    ends = np.searchsorted(time[scored], np.arange(1, bins))
    nearby = np.vstack([part @ kernels[:, k].T for k, part in enumerate(np.split(others, ends))])
    everywhere = (kernels @ sum_by(time, weights, bins)).T[time[scored]]
    # One pseudo-event is spread over all the cells, as for `auto`.
    shares = nearby / everywhere + 1 / (len(rows) * (cell.max() + 1))
    return weights[scored] @ np.log(shares) * len(rows) / len(scored)
