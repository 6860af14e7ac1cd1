"""From a pattern and its smoothing to an estimate."""

from dataclasses import replace

import numpy as np

from spintens.errors import UsageError
from spintens.geometry.pattern import Pattern
from spintens.kernel.estimators.adaptive import AdaptiveCoverage, pilot_at_events, widening
from spintens.kernel.estimators.fields import KernelIntensity
from spintens.kernel.estimators.layered import Layered
from spintens.kernel.estimators.local import LocalEstimate
from spintens.kernel.estimators.mixture import Mixture
from spintens.kernel.estimators.stretched import Unstretched, stretch
from spintens.kernel.method import Method, Smoothing


def fit(pattern: Pattern, method: Method, smoothing: Smoothing) -> KernelIntensity:
    check_support(pattern, method, isinstance(smoothing.bandwidth, tuple))
    if isinstance(smoothing.bandwidth, tuple):
        east, north = smoothing.bandwidth
        inner = fit(stretch(pattern, east / north), method, replace(smoothing, bandwidth=east))
        return Unstretched(inner, pattern, east / north)
    least = method.kernel.bandwidth(pattern.places.least_sigma, 2 + (pattern.axis is not None))
    if method.is_local:
        places = pattern.pooled.reweighted(pattern.pooled.weights / pattern.replicates)
        return LocalEstimate(places, method, smoothing, pilot_of(places, method, smoothing), least)
    h = smoothing.bandwidth
    assert h is not None
    aspect = (smoothing.third or 0) / h
    if method.estimator != "fixed" or method.kernel.smoothness < 4:
        pattern = pattern.merged  # a sort costs less than the repeated terms of these
    if method.estimator == "fixed":
        return _with_axis(pattern, mixture(pattern, method, h), aspect)

    assert smoothing.pilot is not None
    pilot = pilot_of(pattern, method, smoothing)
    at_events = pilot_at_events(_with_axis(pattern, pilot, aspect))
    factors, level = widening(at_events, pattern.weights, not smoothing.plain_pilot)
    factors = np.maximum(factors, min(least / h, 1))
    coverage = AdaptiveCoverage(pilot, level, h, float(factors.max()))
    estimate = replace(
        mixture(pattern, method, h), h=h * factors, coverage=coverage, pilot_h=smoothing.pilot
    )
    return _with_axis(pattern, estimate, aspect)


def mixture(pattern: Pattern, method: Method, h: float) -> Mixture:
    weights = pattern.weights / pattern.replicates if pattern.replicates > 1 else pattern.weights
    return Mixture(pattern.xy, weights, method.kernel, h, pattern.window, method.edge)


def pilot_of(pattern: Pattern, method: Method, smoothing: Smoothing) -> Mixture:
    assert smoothing.pilot is not None
    edge = "none" if smoothing.plain_pilot else method.edge
    return mixture(pattern, replace(method, edge=edge), smoothing.pilot)


def _with_axis(pattern: Pattern, plan: Mixture, aspect: float) -> Mixture | Layered:
    if pattern.axis is None or pattern.z is None:
        return plan
    return Layered(plan, pattern.z, pattern.axis, aspect)


def check_support(pattern: Pattern, method: Method, per_axis: bool) -> None:
    on_sphere, has_axis = pattern.xy.shape[1] == 3, pattern.axis is not None
    if per_axis and pattern.xy.shape[1] != 2:
        raise UsageError("A bandwidth for each axis needs a plane. Here, use a single one.")
    if method.is_local and (pattern.xy.shape[1] != 2 or has_axis or per_axis):
        raise UsageError(
            f"--estimator {method.estimator} works only in a plane, with one bandwidth and "
            "no time or depth. Use --estimator adaptive or fixed."
        )
    if method.estimator == "adaptive" and has_axis and (on_sphere or method.edge == "global"):
        raise UsageError(
            "With time or depth, --estimator adaptive works neither on the sphere nor with "
            "--edge global. Use --estimator fixed."
        )
