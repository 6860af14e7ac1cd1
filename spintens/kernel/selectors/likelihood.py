"""Likelihood cross-validation of one fixed bandwidth, with or without a pseudo-event."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spintens.geometry.arrays import Floats, Ints, sum_by
from spintens.geometry.neighbours import Neighbours
from spintens.kernel.estimators.mixture import Mixture
from spintens.kernel.method import Method
from spintens.kernel.selectors.samples import Sample, sigma_range
from spintens.kernel.selectors.search import Optimum, maximise
from spintens.kernel.sums import sum_profiles
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.targets import Scattered

_SCREENED_EVENTS = 2_000
_FEW = 5_000  # events, over which errors do not yet average out
_NEAREST = 32
_FAR = 6.0  # in σ: a sum over the kernel's reach starts to miss terms


def best_bandwidth(samples: Sequence[Sample], method: Method, pseudo_event: bool) -> Optimum:
    kernel, d = method.kernel, samples[0].dimension
    parts = [LeftOut(sample, method, pseudo_event) for sample in samples]
    events = sum(part.sample.weight * part.weights.sum() for part in parts)

    def mean(parts: Sequence[LeftOut], h: float, most: int | None = None) -> float:
        shares = [part.sample.weight * part.weights.sum() for part in parts]
        scores = [part.score(h / part.sample.shrinkage, most) for part in parts]
        return float(np.average(scores, weights=shares))

    def screen(h: float) -> float:
        return mean(parts[::10], h, _SCREENED_EVENTS)

    low, high = (kernel.bandwidth(sigma, d) for sigma in sigma_range(samples))
    if kernel.gamma == 0:  # a disc that covers the window has nowhere to grow
        high = max(sample.region.diameter for sample in samples)
    is_large = sum(len(part.weights) for part in parts) > _FEW
    found = maximise(
        lambda h: mean(parts, h), screen if is_large else None, low, high, kernel, not pseudo_event
    )
    return replace(found, curve=[(h, value * float(events)) for h, value in found.curve])


class LeftOut:
    """The estimate at each event without its location and, if there are any, its replicate."""

    def __init__(self, sample: Sample, method: Method, pseudo_event: bool) -> None:
        pattern = sample.pattern
        self.sample, self.method, self.kernel = sample, method, method.kernel
        self.xy, self.weights, self.replicate = pattern.xy, pattern.weights, pattern.replicate
        self.location = np.arange(len(pattern)) if self.replicate is None else pattern.location
        self.places = pattern if self.replicate is None else pattern.pooled
        self.floor = 1 / sample.region.area if pseudo_event else 0.0
        self.gain = 1 if self.replicate is None else pattern.replicates / (pattern.replicates - 1)

    def score(self, h: float, most: int | None = None) -> float:
        """The criterion per event, from at most so many of them."""
        places, count = self.places, len(self.weights)
        rows = np.arange(0, count, 1 if most is None else -(-count // most))
        is_exact = count <= _FEW and not self.floor and most is None
        accuracy = Accuracy.POINTS if is_exact else Accuracy.CRITERION
        edge = self.method.edge
        # For a screen, a narrow kernel's e(x) at the few events stands in for that at the many.
        is_narrow = len(rows) < count and self.kernel.sigma(h) < self.sample.region.diameter / 50
        at_events = edge == "global" or (edge == "local" and is_narrow)
        estimate = Mixture(
            places.xy, places.weights, self.kernel, h, places.window, edge, accuracy=accuracy
        )
        terms = replace(estimate, edge="none") if at_events else estimate
        logs = self._log_sums(terms, rows, accuracy) + math.log(self.gain)
        if at_events:
            logs -= np.log(estimate.divisor(Scattered(self.xy[rows])))
        if self.floor:
            logs = np.log(np.exp(logs) + self.floor)
        mean = np.average(logs, weights=self.weights[rows])
        return float(mean - estimate.total / self.weights.sum())

    def _log_sums(self, estimate: Mixture, rows: Ints, accuracy: Accuracy) -> Floats:
        h, peaks, xy = float(estimate.h), estimate.peaks, self.xy.take(rows, axis=0)
        own = peaks[self.location[rows]]
        sums = sum_profiles(estimate.xy, peaks, Scattered(xy), self.kernel, h, accuracy)
        if self.replicate is not None:
            shares = (peaks / estimate.weights)[self.location] * self.weights
            # Side by side and out of each other's reach, all replicates are one sum.
            apart = self.xy.copy()
            apart[:, 0] += self.replicate * (np.ptp(apart[:, 0]) + 2 * self.kernel.reach() * h)
            own += sum_profiles(apart, shares, Scattered(apart[rows]), self.kernel, h, accuracy)
            own -= shares[rows]
        sums -= own
        # Where little is left, it is mostly the error of the sums.
        noise = 3 if self.kernel.smoothness < 2 else max(100 * accuracy.tolerance, 1e-4)
        unsure = sums + self.floor < noise * own
        logs = np.log(np.maximum(sums, 1e-300))
        if unsure.any():
            logs[unsure] = self._direct(rows[unsure], peaks, h)
        return logs

    def _direct(self, rows: Ints, peaks: Floats, h: float) -> Floats:
        sums, reach = np.zeros(len(rows)), self.kernel.reach() * h
        for part, i, j, squares in Neighbours(self.places.xy, self.xy[rows], reach):
            terms = peaks[j] * self.kernel.profile(squares / h**2)
            sums[part] = sum_by(i, terms * self._share_left(rows[part][i], j), len(part))
        with np.errstate(divide="ignore"):
            logs = np.log(sums)
        far = sums < peaks.max() * math.exp(-(_FAR**2) / 2)
        is_cut_short = self.kernel.reach() != 1
        if is_cut_short and not self.floor and far.any():
            logs[far] = np.maximum(logs[far], self._from_nearest(rows[far], peaks, h))
        return logs

    def _from_nearest(self, rows: Ints, peaks: Floats, h: float) -> Floats:
        """Far from all others, the few nearest decide, and their terms underflow."""
        count = min(_NEAREST if len(rows) < 100 or self.gain > 1 else 4, len(peaks))
        distance, j = self.places.tree.query(self.xy[rows], k=count)
        shares = self._share_left(rows[:, None], j)
        shares[:, -1] += ~shares.any(axis=1)  # what counts is at least this far away
        with np.errstate(divide="ignore"):
            terms = np.log(peaks[j] * shares) + self.kernel.log_profile((distance / h) ** 2)
        return np.logaddexp.reduce(terms, axis=1)

    def _share_left(self, row: Ints, place: Ints) -> Floats:
        """The share of a location's weight that remains when a row is left out."""
        share = (self.location[row] != place).astype(float)
        if self.replicate is None:
            return share
        count = self.sample.pattern.replicates
        keys, wanted = self.location * count + self.replicate, place * count + self.replicate[row]
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return share * (
            1 - (keys[found] == wanted) * self.weights[found] / self.places.weights[place]
        )
