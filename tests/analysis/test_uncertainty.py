from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.coverage import coverage, fitter
from benchmarks.densities import KNOWN
from spintens.analysis.simulate import Poisson, simulate
from spintens.analysis.uncertainty import uncertainty
from spintens.geometry.arrays import lattice_points
from spintens.kernel.estimators import fit
from spintens.kernel.method import Method, Smoothing

EVENTS = KNOWN["smooth"].sample(600, seed=0)
PLACES = np.array([[3500.0, 4000], [7000, 7000], [5000, 5000]])
FIT = partial(fit, method=Method(), smoothing=Smoothing(500))


def spread(pattern):
    return uncertainty(FIT(pattern), pattern, FIT)


@pytest.mark.parametrize("empty", [0, 2])
def test_with_replicates_the_error_is_their_spread(empty):
    replicate = np.arange(600) % 5
    each = [FIT(EVENTS.take(replicate == k)).at(PLACES) for k in range(5)] + [np.zeros(3)] * empty
    found = spread(replace(EVENTS, replicate=replicate, replicates=5 + empty))
    assert found.source == "replicates"
    expected = np.std(each, axis=0, ddof=1) / len(each) ** 0.5
    assert found.error.at(PLACES) == pytest.approx(expected, rel=5e-3)


def test_many_replicates_are_left_out_in_groups():
    found = spread(replace(EVENTS, replicate=np.arange(600) % 150, replicates=150))
    poisson = spread(replace(EVENTS, replicates=150))
    assert poisson.source == "poisson"
    assert found.error.at(PLACES) == pytest.approx(poisson.error.at(PLACES), 0.4)


def test_the_interval_is_never_negative_and_holds_the_normal_one():
    found, axis = spread(EVENTS), np.linspace(0, 10_000, 30)
    value, (_, lower, upper) = FIT(EVENTS).on(axis, axis), found.on(axis, axis)
    assert ((lower >= 0) & (lower <= value) & (value <= upper)).all()
    error, lower, upper = found.at(PLACES)
    assert (upper - lower > 2 * 1.96 * error).all() and (upper - lower < 4 * 1.96 * error).all()


@pytest.mark.parametrize("estimator", ["fixed", "adaptive", "local", "local-adaptive", "fem"])
def test_the_interval_reaches_a_peak_that_the_smoothing_flattens(estimator):
    known = KNOWN["multi-scale"]
    pattern, peak = known.sample(2000, seed=1), np.array([[7000.0, 7000]])
    refit = fitter(estimator, pattern)
    _, lower, upper = uncertainty(refit(pattern), pattern, refit).at(peak)
    assert lower < 2000 * 1e-6 * known.height(7, 7) < upper


def test_empty_land_has_an_upper_limit_that_falls_with_the_distance_from_events():
    pattern = KNOWN["mostly empty"].sample(300, seed=0)
    narrow = partial(fit, method=Method(), smoothing=Smoothing(100))
    places = np.array([[2000.0, 5000], [1000, 9500]])
    _, lower, upper = uncertainty(narrow(pattern), pattern, narrow).at(places)
    disc = np.pi * pattern.tree.query(places)[0] ** 2
    assert (lower == 0).all() and (upper * disc > 3).all() and (upper * disc < 5).all()


@pytest.mark.parametrize("estimator", ["fixed", "adaptive"])
def test_the_poisson_error_matches_the_spread_of_repeated_estimates(estimator):
    places = lattice_points(*[np.linspace(1000, 9000, 9)] * 2)
    draws = simulate(Poisson(), EVENTS.window, 2000, replicates=12)
    patterns = [replace(draws.take(draws.replicate == k), replicate=None) for k in range(12)]
    fits = [fit(one, Method(estimator=estimator), Smoothing(500, 350)) for one in patterns]
    variance = np.var([one.at(places) for one in fits], axis=0, ddof=1).mean()
    assert (fits[0].standard_error().at(places) ** 2).mean() == pytest.approx(variance, rel=0.2)


@pytest.mark.parametrize(
    ("estimator", "pattern"),
    [("fixed", "Poisson"), ("fem", "Poisson"), ("fixed", "clustered, 10 replicates")],
)
def test_the_intervals_cover_most_of_the_map(estimator, pattern):
    assert coverage(estimator, pattern, runs=2)[0] > 0.92
