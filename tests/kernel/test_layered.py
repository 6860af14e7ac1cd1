from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from spintens.geometry.arrays import lattice_points
from spintens.geometry.axis import Axis
from spintens.geometry.pattern import Pattern
from spintens.kernel.estimators import fit
from spintens.kernel.estimators.mixture import integral_over
from spintens.kernel.kernels import GAUSSIAN, Kernel
from spintens.kernel.method import EDGES, Method, Smoothing
from spintens.kernel.selection import select
from spintens.kernel.selectors.pairwise import Pairwise
from spintens.kernel.selectors.samples import Sample, normalised
from tests.kernel.naive import kernel_matrix
from tests.kernel.patterns import KERNELS, SQUARE, clustered, named

AXIS = Axis("time", np.array([0.0, 1, 3, 4, 8]), tuple("abcd"), "")
PATTERN = replace(clustered(60, SQUARE), z=np.random.default_rng(0).uniform(0, 8, 60), axis=AXIS)
PLACES = clustered(20, SQUARE, seed=1).xy


def in_square(xy, h):
    return (ndtr((10 - xy) / h) - ndtr(-xy / h)).prod(axis=1)


@pytest.mark.parametrize("edge", EDGES)
def test_a_gaussian_band_is_the_integral_over_its_step(edge):
    def in_period(z):
        return ndtr((8 - z) / 0.7) - ndtr(-z / 0.7)

    t = (np.arange(8000) + 0.5) / 1000
    in_time = kernel_matrix(PATTERN.z[:, None], t[:, None], GAUSSIAN, 0.7) * PATTERN.weights / 1000
    in_space = kernel_matrix(PATTERN.xy, PLACES, GAUSSIAN, 1.2)
    if edge == "local":
        in_time /= in_period(PATTERN.z) * in_square(PATTERN.xy, 1.2)
    if edge == "global":
        in_time /= in_period(t)[:, None]
        in_space /= in_square(PLACES, 1.2)[:, None]
    exact = np.add.reduceat(in_time, [0, 1000, 3000, 4000]) @ in_space.T
    found = fit(PATTERN, Method(edge=edge), Smoothing(1.2, third=0.7)).at(PLACES)
    assert found == pytest.approx(exact, abs=1e-4 * exact.max())


@pytest.mark.parametrize(
    ("kernel", "error"),
    list(zip(KERNELS[1:], (0.03, 5e-3, 2e-3, 2e-4, 1e-4), strict=True)),
    ids=named,
)
def test_a_beta_band_is_the_integral_of_the_ball(kernel, error):
    t = (np.arange(4000) + 0.5) / 500
    events = np.column_stack([PATTERN.xy, PATTERN.z * 1.5])
    columns = [np.column_stack([np.tile(place, (4000, 1)), t * 1.5]) for place in PLACES]
    fine = np.array([kernel_matrix(events, c, kernel, 3.0) @ PATTERN.weights for c in columns])
    exact = np.add.reduceat(fine.T, [0, 500, 1500, 2000]) * 1.5 / 500
    found = fit(PATTERN, Method(kernel, edge="none"), Smoothing(3.0, third=2.0)).at(PLACES)
    assert found == pytest.approx(exact, abs=error * exact.max())


@pytest.mark.parametrize("kernel", KERNELS[::5], ids=named)
@pytest.mark.parametrize("estimator", ["fixed", "adaptive"])
@pytest.mark.parametrize(("cyclic", "third"), [(False, 1e-3), (False, 2), (True, 2), (True, 1e6)])
def test_the_bands_add_up_to_the_events(kernel, estimator, cyclic, third):
    pattern = replace(PATTERN, axis=replace(AXIS, cyclic=cyclic))
    h = kernel.bandwidth(1.0, 3)
    estimate = fit(pattern, Method(kernel, estimator), Smoothing(h, h, third))
    bands = [integral_over(SQUARE, layer, 0.25) for layer in estimate.layers()]
    assert [sum(bands), estimate.total] == pytest.approx([pattern.total] * 2, rel=2e-4)


@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("third", [4, 9])
def test_a_lattice_summed_in_space_matches_points_summed_by_step(cyclic, third):
    pattern, line = replace(PATTERN, axis=replace(AXIS, cyclic=cyclic)), np.linspace(0, 10, 15)
    estimate = fit(pattern, Method(), Smoothing(1.2, third=third))
    exact = estimate.at(lattice_points(line, line)).reshape(4, 15, 15)
    assert estimate.on(line, line) == pytest.approx(exact, abs=1e-4 * exact.max())


def test_the_end_of_a_cycle_borders_its_start():
    axis = Axis("time", np.arange(13.0), tuple("abcdefghijkl"), "", cyclic=True)
    pattern = Pattern(np.zeros((1, 2)), np.ones(1), z=np.array([0.5]), axis=axis)
    bands = fit(pattern, Method(), Smoothing(1.0, third=1.0)).at(pattern.xy)[:, 0]
    assert bands[-1] == pytest.approx(bands[1]) == (ndtr(1.5) - ndtr(0.5)) / (2 * np.pi)


def test_the_criterion_in_three_dimensions():
    pattern = normalised(PATTERN)
    events = np.column_stack([pattern.xy / 1.5, pattern.z / 2])
    matrix = kernel_matrix(events, events, GAUSSIAN, 1.0) * ~np.eye(60, dtype=bool) / 4.5
    inside = in_square(pattern.xy, 1.5) * (ndtr((8 - pattern.z) / 2) - ndtr(-pattern.z / 2))
    exact = np.average(np.log(matrix @ (pattern.weights / inside)), weights=pattern.weights) - 1
    score = Pairwise(Sample(pattern, SQUARE), Method(), False).score({"east": 1.5, "third": 2.0})
    assert score == pytest.approx(exact, abs=1e-3)


def test_a_moving_hot_spot_is_followed_better_than_by_separate_fits():
    rng, axis = np.random.default_rng(0), Axis("time", np.arange(25.0), ("",) * 24, "")
    t = rng.uniform(0, 24, 900)
    xy = np.column_stack([3 + t / 6, np.full(900, 5)]) + rng.normal(0, 0.6, (900, 2))
    pattern = Pattern(xy, np.ones(900), SQUARE, z=t, axis=axis)
    line = np.linspace(0, 10, 60)
    x, y, centre = line, line[:, None], (3 + (np.arange(24) + 0.5) / 6)[:, None, None]
    truth = 900 / 24 * np.exp(-((x - centre) ** 2 + (y - 5) ** 2) / 0.72) / (0.72 * np.pi)

    def default_map(pattern):
        return fit(pattern, Method(), select([pattern], Method()).smoothing).on(line, line)

    flat = Pattern(xy, np.ones(900), SQUARE)
    separate = np.array([default_map(flat.take(t.astype(int) == k)) for k in range(24)])
    assert ((default_map(pattern) - truth) ** 2).sum() < 0.5 * ((separate - truth) ** 2).sum()


def test_ties_do_not_collapse_the_bandwidth_in_time():
    pattern = clustered(400, SQUARE)
    days = (pattern.xy[:, 0] // 2.5) * 2 + 1
    axis = Axis("time", np.linspace(0, 8, 81), ("",) * 80, "", resolution=2.0)
    found = select([replace(pattern, z=days, axis=axis)], Method())
    assert found.smoothing.third == pytest.approx(2.0)
    assert found.at_bound


@pytest.mark.parametrize("kernel", [GAUSSIAN, Kernel(2)], ids=named)
@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("edge", ["local", "none"])
def test_point_masses_hold_the_events_of_each_step(kernel, cyclic, edge):
    pattern = replace(PATTERN, axis=replace(AXIS, cyclic=cyclic))
    estimate = fit(pattern, Method(kernel, edge=edge), Smoothing(0.3, third=3.0))
    wide, batches = estimate.split(100.0)
    held = sum(events.sum(axis=1) for _, events in batches)
    assert wide is None
    assert held == pytest.approx([layer.total for layer in estimate.layers()], rel=1e-5)
