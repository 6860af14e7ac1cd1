"""Cronie and van Lieshout's criterion: the reciprocals of the estimate add up to the area."""

import math
from collections.abc import Sequence

import numpy as np

from spintens.geometry.arrays import Floats
from spintens.kernel.edge import peak
from spintens.kernel.kernels import Kernel
from spintens.kernel.selectors.samples import Sample
from spintens.kernel.selectors.search import Optimum
from spintens.kernel.sums import sum_profiles
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.targets import Scattered

_FEW = 3_000  # events, over which errors do not yet average out
_TOLERANCE = 4e-4


def least_root(
    samples: Sequence[Sample], kernel: Kernel, widenings: Sequence[Floats | float]
) -> Optimum:
    """Each event's bandwidth is h times its widening. The curve is Σ w / λ̂ over |W|, less 1."""
    from scipy.optimize import brentq

    d, area = samples[0].dimension, sum(sample.region.area for sample in samples)
    pairs = list(zip(samples, widenings, strict=True))
    # An event's own term alone bounds its reciprocal, and so the root from below.
    own = sum(np.broadcast_to(c**d, len(s.pattern)).sum() for s, c in pairs) * kernel.volume(d)
    low, high = (area / own) ** (1 / d), max(sample.region.diameter for sample in samples)
    high = kernel.bandwidth(high, d)
    known: dict[float, float] = {}

    def excess(log_h: float) -> float:
        """In logs, where it is nearly straight. It rises no faster than d log h."""
        if log_h not in known:
            covered = sum(_reciprocals(s, kernel, c * math.exp(log_h)) for s, c in pairs)
            known[log_h] = math.log(covered / area)
        return known[log_h]

    below, above = math.log(low) - _TOLERANCE, math.log(2 * low)
    while excess(above) < 0 and above < math.log(high):
        step = math.log(2 if excess(above) < -0.1 else 1.5)
        below, above = above, min(above + max(step, -excess(above) / d), math.log(high))
    at_bound = excess(above) < 0
    root = above if at_bound else brentq(excess, below, above, xtol=_TOLERANCE)
    if kernel.gamma == 0 and sum(len(sample.pattern) for sample in samples) <= _FEW:
        # The box kernel's sum is a sawtooth. These steps cannot pass its first root.
        root = max(root - 0.1, below) if excess(max(root - 0.1, below)) < 0 else below
        while excess(root) < -1e-9 and root < above:
            root += max(-excess(root) / d, _TOLERANCE)
    excess(min(max(known) + 0.7, math.log(high)))
    curve = [(math.exp(log_h), math.expm1(known[log_h])) for log_h in sorted(known)]
    return Optimum(math.exp(root), at_bound, curve)


def _reciprocals(sample: Sample, kernel: Kernel, h: Floats | float) -> float:
    xy, weights = sample.pattern.xy, sample.pattern.weights
    peaks = weights * peak(sample.region, xy.shape[1], kernel, h)
    accuracy = Accuracy.POINTS if len(xy) <= _FEW else Accuracy.CRITERION
    sums = sum_profiles(xy, peaks, Scattered(xy), kernel, h, accuracy)
    return float((weights / np.maximum(sums, peaks)).sum())
