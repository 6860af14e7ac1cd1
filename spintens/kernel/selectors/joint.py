"""Likelihood cross-validation of several bandwidths at once: per axis, in time, of a pilot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spintens.geometry.pattern import Pattern
from spintens.kernel.method import Method
from spintens.kernel.selectors import drift
from spintens.kernel.selectors.pairwise import Pairwise, Widths
from spintens.kernel.selectors.samples import Sample, sigma_range
from spintens.progress import track

_MOST_TRIALS = 60
_PILOT_STRIDE = 2.5  # the criterion is much flatter along the pilot


@dataclass(frozen=True)
class JointOptimum:
    widths: Widths
    bounded: dict[str, str]  # the widths that are at the "top" or "bottom" of their range
    curve: list[tuple[float, float]]  # along the east bandwidth, with the others at their best


def best_widths(
    samples: Sequence[Sample], method: Method, pseudo_event: bool, start: Widths, free: list[str]
) -> JointOptimum:
    from scipy.optimize import minimize

    parts = [Pairwise(sample, method, pseudo_event) for sample in samples]
    shares = np.array([sample.weight * sample.pattern.weights.sum() for sample in samples])
    stride = np.array([_PILOT_STRIDE if name == "pilot" else 1 for name in free])
    low, high = np.log([_range(name, samples, method) for name in free]).T / stride

    def widths(logs: np.ndarray) -> Widths:
        return start | dict(zip(free, np.exp(logs * stride).tolist(), strict=True))

    def score(widths: Widths, every: int = 1) -> float:
        scores = [part.score(widths) for part in parts[::every]]
        return float(np.average(scores, weights=shares[::every]))

    logs = np.clip(np.log([start[name] for name in free]) / stride, low, high)
    along = dict(zip(free, np.eye(len(free)), strict=True))

    def best_of(trials: list[np.ndarray]) -> np.ndarray:
        return max(np.clip(trials, low, high), key=lambda trial: score(widths(trial), 4))

    # Nothing hints at these two, and seasons or streets give them several optima.
    if "third" in free:
        first, last = low @ along["third"], high @ along["third"]
        rungs = np.linspace(first, last, math.ceil(last - first) + 1)
        logs = best_of([logs + (rung - logs) * along["third"] for rung in rungs])
    if "north" in free:
        logs = best_of([logs + k / 2 * (along["east"] - along["north"]) for k in range(-3, 4)])

    trials_left = track(range(_MOST_TRIALS), "Searching bandwidths")

    def loss(logs: np.ndarray) -> float:
        next(trials_left, None)
        return -score(widths(logs))

    options = {"initial_tr_radius": 0.3, "final_tr_radius": 0.06, "maxfev": _MOST_TRIALS}
    logs = minimize(
        loss, logs, method="COBYQA", bounds=np.column_stack([low, high]), options=options
    ).x
    list(trials_left)
    best = widths(logs)
    ends = np.select([logs - low < 0.01, high - logs < 0.01], ["bottom", "top"], "").tolist()
    planar = [name for name in ("east", "north") if name in best]
    scaled = [
        best | {name: best[name] * ratio for name in planar} for ratio in (0.5, 0.8, 1, 1.25, 2)
    ]
    curve = [(trial["east"], score(trial) * float(shares.sum())) for trial in scaled]
    return JointOptimum(
        best, {name: end for name, end in zip(free, ends, strict=True) if end}, curve
    )


def along_axis(
    found: JointOptimum, patterns: Sequence[Pattern], samples: Sequence[Sample], method: Method
) -> JointOptimum:
    """With the third bandwidth chosen again on all the events, if that finds it shorter."""
    widths, unit = found.widths, method.kernel.bandwidth(1, 3)
    planar = math.sqrt(widths["east"] * widths.get("north", widths["east"])) / unit
    low, high = _range("third", samples, method)
    third = unit * drift.best_sigma(patterns, planar, low / unit, high / unit)
    if third >= widths["third"]:
        return found
    bounded = {name: end for name, end in found.bounded.items() if name != "third"}
    bounded |= {"third": "bottom"} if third < 1.01 * low else {}
    return JointOptimum(widths | {"third": third}, bounded, found.curve)


def _range(name: str, samples: Sequence[Sample], method: Method) -> tuple[float, float]:
    """Ties would drive a bandwidth to zero, so none is below its axis's resolution."""
    pattern, (low, high) = samples[0].pattern, sigma_range(samples)
    low = max(low, pattern.places.least_sigma)
    if name == "third":
        axis = pattern.axis
        assert axis is not None
        low = max(axis.resolution, float(np.median(np.diff(axis.edges))) / 2)
        high = axis.length / (2 if axis.cyclic else 1)
    elif name != "pilot" and pattern.xy.shape[1] == 2:
        gaps = np.diff(np.unique(pattern.xy[:, int(name == "north")]))
        is_rounded = 0 < len(gaps) < pattern.distinct / 2
        low = max(low, float(np.median(gaps))) if is_rounded else low
    unit = method.kernel.bandwidth(1, samples[0].dimension)
    return unit * low, unit * max(high, low * 1.001)
