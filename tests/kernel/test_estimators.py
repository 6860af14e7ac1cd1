from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import gmean
from shapely import transform

from spintens.geometry.pattern import Pattern
from spintens.geometry.window import LineWindow, PlaneWindow
from spintens.kernel.edge import mass_inside
from spintens.kernel.estimators import fit
from spintens.kernel.estimators.mixture import integral_over
from spintens.kernel.kernels import GAUSSIAN
from spintens.kernel.method import EDGES, Method, Smoothing
from tests.kernel.naive import kernel_matrix
from tests.kernel.patterns import KERNELS, NOTCHED, SQUARE, clustered, named

PATTERN, PLACES = clustered(200), clustered(30, seed=1).xy


def inside(xy, kernel, h):
    widths = np.broadcast_to(h, len(xy))
    return np.array(
        [mass_inside(NOTCHED, p[None], kernel, w)[0] for p, w in zip(xy, widths, strict=True)]
    )


def by_definition(xy, kernel, edge, h, h_at_targets):
    weights = PATTERN.weights / (inside(PATTERN.xy, kernel, h) if edge == "local" else 1)
    sums = kernel_matrix(PATTERN.xy, xy, kernel, h) @ weights
    return sums / inside(xy, kernel, h_at_targets) if edge == "global" else sums


@pytest.mark.parametrize("kernel", KERNELS, ids=named)
@pytest.mark.parametrize("edge", EDGES)
def test_fixed_estimates_follow_their_definitions(kernel, edge):
    h = kernel.bandwidth(0.7)
    estimate = fit(PATTERN, Method(kernel, edge=edge), Smoothing(h))
    assert estimate.at(PLACES) == pytest.approx(by_definition(PLACES, kernel, edge, h, h), rel=2e-4)
    assert estimate.total == pytest.approx(integral_over(NOTCHED, estimate, 0.09), rel=3e-4)


@pytest.mark.parametrize("kernel", KERNELS[::2] + KERNELS[-1:], ids=named)
@pytest.mark.parametrize("edge", EDGES)
def test_adaptive_estimates_follow_their_definitions(kernel, edge):
    h, g = kernel.bandwidth(0.6), kernel.bandwidth(0.9)
    pilot = by_definition(PATTERN.xy, kernel, edge, g, g)
    widths = h * np.sqrt(gmean(pilot, weights=PATTERN.weights) / pilot)
    estimate = fit(PATTERN, Method(kernel, "adaptive", edge), Smoothing(h, g))
    exact = by_definition(PATTERN.xy[:30], kernel, edge, widths, widths[:30])
    assert estimate.at(PATTERN.xy[:30]) == pytest.approx(exact, rel=1e-3)


def test_an_isolated_event_is_not_smeared_unless_the_pilot_is_plain():
    xy = np.vstack([np.random.default_rng(0).normal(0, 0.01, (5000, 2)), [[1e4, 0]]])
    pattern, method = Pattern(xy, np.ones(len(xy))), Method(estimator="adaptive")
    capped, plain = (fit(pattern, method, Smoothing(1.0, 1.0, None, p)) for p in (False, True))
    assert capped.at(xy[-1:]) == pytest.approx(1 / (2 * np.pi * 6**2))
    assert plain.at(xy[-1:]) == pytest.approx(1 / (2 * np.pi * 5000), rel=0.02)


def test_a_bandwidth_for_each_axis():
    pattern, h = clustered(50, SQUARE), np.array([2.0, 0.5])
    estimate = fit(pattern, Method(), Smoothing((2.0, 0.5)))
    shares = (ndtr((10 - pattern.xy) / h) - ndtr(-pattern.xy / h)).prod(axis=1)
    matrix = kernel_matrix(pattern.xy / h, PLACES / h, GAUSSIAN, 1.0) / h.prod()
    assert estimate.at(PLACES) == pytest.approx(matrix @ (pattern.weights / shares), rel=1e-4)
    assert estimate.scale == 0.5
    assert integral_over(SQUARE, estimate, 0.3) == pytest.approx(pattern.total, rel=1e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=named)
@pytest.mark.parametrize("edge", EDGES)
def test_on_a_line(kernel, edge):
    pattern = Pattern(np.array([[0.0], [0.3], [4.0]]), np.array([1.0, 2, 3]), LineWindow(0, 10))
    estimate = fit(pattern, Method(kernel, edge=edge), Smoothing(0.5))
    x = (np.arange(20_000)[:, None] + 0.5) / 2000
    assert estimate.at(x).sum() / 2000 == pytest.approx(estimate.total, rel=5e-4)
    assert estimate.at(pattern.xy[2:]) == pytest.approx(
        3 * kernel_matrix(x[:1], x[:1], kernel, 0.5)[0], rel=1e-4
    )


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize("bandwidth", [0.2, (0.3, 0.1)])
def test_point_masses_stand_for_narrow_kernels(edge, bandwidth):
    estimate = fit(PATTERN, Method(edge=edge), Smoothing(bandwidth))
    wide, batches = estimate.split(1.0)
    xy, events = map(np.concatenate, zip(*batches, strict=True))
    assert wide is None
    assert NOTCHED.contains(xy).all()
    assert events.sum() == pytest.approx(estimate.total, rel=1e-4)
    west = PlaneWindow(NOTCHED.shape & SQUARE.shape.buffer(-3, join_style="mitre"))
    assert events[west.contains(xy)].sum() == pytest.approx(
        integral_over(west, estimate, 0.1), rel=1e-3
    )


def test_the_variance_counts_a_location_once():
    doubled = PATTERN.take(np.tile(np.arange(200), 2))
    terms = kernel_matrix(PATTERN.xy, PLACES, GAUSSIAN, 0.7) * 2 * PATTERN.weights
    error = fit(doubled, Method(edge="none"), Smoothing(0.7)).standard_error()
    assert error.at(PLACES) ** 2 == pytest.approx((terms**2).sum(axis=1), rel=1e-4)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.floats(0, 6.3), st.floats(-3, 5), st.floats(-1e5, 1e5), st.sampled_from(KERNELS[::5]),
    st.sampled_from(EDGES), st.sampled_from(["fixed", "adaptive"]),
)  # fmt: skip
def test_estimates_turn_move_and_scale_with_the_pattern(angle, log, shift, kernel, edge, estimator):
    factor, cos, sin = 10**log, np.cos(angle), np.sin(angle)

    def move(xy):
        return factor * (xy @ np.array([[cos, sin], [-sin, cos]]) + shift)

    moved = replace(
        PATTERN, xy=move(PATTERN.xy), window=PlaneWindow(transform(NOTCHED.shape, move))
    )
    method, h = Method(kernel, estimator, edge), kernel.bandwidth(0.8)
    before, after = (
        fit(PATTERN, method, Smoothing(h, h)),
        fit(moved, method, Smoothing(h * factor, h * factor)),
    )
    assert after.at(move(PLACES)) * factor**2 == pytest.approx(before.at(PLACES), rel=5e-4)
    assert after.total == pytest.approx(before.total, rel=3e-4)
