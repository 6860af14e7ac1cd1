import numpy as np
import pytest

from benchmarks.densities import KNOWN
from spintens.errors import UsageError
from spintens.geometry.arrays import lattice_points
from spintens.geometry.pattern import Pattern
from spintens.kernel.estimators import fit, local, optimal
from spintens.kernel.estimators.asymptotics import Expansion
from spintens.kernel.estimators.fields import Formula
from spintens.kernel.estimators.fitting import pilot_of
from spintens.kernel.kernels import GAUSSIAN, Kernel
from spintens.kernel.method import Method, Smoothing
from spintens.kernel.selection import select
from tests.kernel.naive import kernel_matrix
from tests.kernel.patterns import SQUARE, clustered, named

PATTERN, PLACES = clustered(300, weighted=False), np.array([[7.0, 2], [6, 3], [2, 7]])


def described(pattern, method, smoothing, xy=PLACES):
    return {k: v for k, (v, _) in fit(pattern, method, smoothing).describe(xy).items()}


def summed(on, low, high, cells=400):
    """Over a square."""
    line = low + (np.arange(cells) + 0.5) * (high - low) / cells
    return on(line, line).sum() * ((high - low) / cells) ** 2


def test_the_optimum_from_derivative_kernels():
    terms = kernel_matrix(PATTERN.xy, PLACES, GAUSSIAN, 0.8)
    q = ((PLACES[:, None] - PATTERN.xy) ** 2).sum(axis=2) / 0.8**2
    pilot, laplacian = terms.sum(axis=1), (terms * (q - 2)).sum(axis=1) / 0.8**2
    h = (2 * pilot / (4 * np.pi) / laplacian**2) ** (1 / 6)
    found = described(PATTERN, Method(GAUSSIAN, "local", "none"), Smoothing(None, 0.8, None, True))
    assert found["bandwidth"] == pytest.approx(h, rel=1e-3)
    assert found["bias"] == pytest.approx(h**2 * laplacian / 2, rel=1e-3)
    assert found["variance"] == pytest.approx(pilot / (4 * np.pi * h**2), rel=1e-3)
    exact = kernel_matrix(PLACES, PATTERN.xy, GAUSSIAN, h).sum(axis=0)
    assert found["value"] == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("kernel", [GAUSSIAN, Kernel(6)], ids=named)
def test_a_given_bandwidth_keeps_abramsons_factors_relative_to_the_place(kernel):
    h, g = kernel.bandwidth(0.7), kernel.bandwidth(0.9)

    def pilot(xy):
        return kernel_matrix(PATTERN.xy, xy, kernel, g).sum(axis=1)

    widths = h * np.sqrt(pilot(PLACES)[:, None] / pilot(PATTERN.xy))
    exact = kernel_matrix(PATTERN.xy, PLACES, kernel, widths).sum(axis=1)
    estimate = fit(PATTERN, Method(kernel, "local-adaptive", "none"), Smoothing(h, g))
    assert estimate.describe(PLACES)["value"][0] == pytest.approx(exact, rel=1e-4)
    assert estimate.at(PLACES) == pytest.approx(exact, rel=5e-3)


@pytest.mark.parametrize("power", [2, 4])
@pytest.mark.parametrize("kernel", [GAUSSIAN, Kernel(6)], ids=named)
def test_bias_and_variance_follow_their_expansions(power, kernel):
    """A Poisson process's mean and variance are integrals of the terms and their squares."""
    axis, place = np.linspace(-2, 2, 401), np.array([[0.3, 0.2]])
    xy, expansion = lattice_points(axis, axis), Expansion(kernel, power, 1.0)
    wave = Formula(lambda at: 2 + np.cos(at.points[:, 0]) * np.cos(0.7 * at.points[:, 1]))
    intensity, here, b = wave.at(xy), wave.at(place), expansion.b_at(wave, place, 0.02, 0)
    for h in (kernel.bandwidth(0.08), kernel.bandwidth(0.16)):
        terms = kernel_matrix(xy, place, kernel, h * np.sqrt(here / intensity) if power == 4 else h)
        assert terms @ intensity * 1e-4 - here == pytest.approx(here * b * h**power, rel=0.05)
        assert terms**2 @ intensity * 1e-4 == pytest.approx(here * expansion.v / h**2, rel=0.01)
    best = expansion.optimum(here * b**2) * np.array([0.99, 1, 1.01])
    assert np.argmin((here * b * best**power) ** 2 + here * expansion.v / best**2) == 1


def test_many_points_get_the_values_that_each_would_get_alone(monkeypatch):
    method, smoothing, xy = (
        Method(estimator="local"),
        Smoothing(None, 0.6),
        clustered(60, seed=3).xy,
    )
    together = described(PATTERN, method, smoothing, xy)["value"]
    monkeypatch.setattr(local, "_FEW", len(xy))
    assert together == pytest.approx(described(PATTERN, method, smoothing, xy)["value"], rel=2e-3)


@pytest.mark.parametrize("estimator", ["local", "local-adaptive"])
def test_the_shortcuts_for_many_events_change_little(estimator, monkeypatch):
    pattern, line = KNOWN["multi-scale"].sample(20_000, seed=0), np.linspace(0, 10_000, 101)
    plain = fit(pattern, Method(estimator=estimator), Smoothing(None, 200.0))
    values = plain.on(line, line)
    monkeypatch.setattr(local, "_MANY", 10_000)
    quick = fit(pattern, Method(estimator=estimator), Smoothing(None, 200.0))
    assert quick.on(line, line) == pytest.approx(values, abs=3e-3 * values.max())
    assert summed(quick.on, 0, 10_000) == pytest.approx(20_000, rel=2e-3)


def test_a_map_is_the_estimate_at_its_own_bandwidth_band_and_has_no_seams():
    estimate = fit(PATTERN, Method(estimator="local", edge="none"), Smoothing(None, 0.6))
    line = np.linspace(0.5, 9.5, 400)
    h = estimate.length_fields()["bandwidth"].on(line, np.array([2.0]))[0]
    exact = kernel_matrix(lattice_points(line, np.array([2.0])), PATTERN.xy, GAUSSIAN, h).sum(
        axis=0
    )
    assert estimate.on(line, np.array([2.0]))[0] == pytest.approx(exact, abs=2e-3 * exact.max())
    assert np.abs(np.diff(np.log(h))).max() < 0.02


@pytest.mark.parametrize("estimator", ["adaptive", "local", "local-adaptive"])
def test_defaults_beat_the_fixed_estimate_on_many_scales(estimator):
    known = KNOWN["multi-scale"]
    pattern, methods = known.sample(600, seed=7), (Method(), Method(estimator=estimator))
    fixed, varying = (known.error(fit(pattern, m, select([pattern], m).smoothing)) for m in methods)
    assert varying < 0.85 * fixed


@pytest.mark.parametrize("estimator", ["local", "local-adaptive"])
@pytest.mark.parametrize("window", [SQUARE, None])
def test_the_map_holds_the_number_of_events(estimator, window):
    events = clustered(300, SQUARE)
    pattern = Pattern(events.xy, events.weights, window)
    estimate = fit(pattern, Method(estimator=estimator), Smoothing(None, 0.4))
    assert estimate.total == pytest.approx(events.total)
    square = (0, 10) if window else (-5, 15)
    assert summed(estimate.on, *square) == pytest.approx(events.total, rel=1e-3)


@pytest.mark.parametrize("estimator", ["local", "local-adaptive"])
def test_nests_thousands_of_sigmas_apart_keep_their_events(estimator):
    rng = np.random.default_rng(0)
    xy = np.vstack([rng.normal(2, 0.003, (400, 2)), rng.normal(8, 0.003, (200, 2))])
    xy = np.vstack([xy, rng.uniform(0, 10, (20, 2))])
    pattern = Pattern(xy, np.ones(620), SQUARE)
    estimate = fit(pattern, Method(estimator=estimator), Smoothing(None, 0.001))
    held = [summed(estimate.on, middle - 0.04, middle + 0.04) for middle in (2, 8)]
    assert sum(held) == pytest.approx(600, rel=0.01) and held[0] / held[1] == pytest.approx(2, 0.04)
    assert estimate.at(np.array([[2.0, 2]])) == pytest.approx(400 / (2 * np.pi * 0.003**2), rel=0.3)
    wide, masses = estimate.split(0.05)
    assert wide is None and sum(events.sum() for _, events in masses) == pytest.approx(620)
    wide, masses = estimate.split(1.3 * estimate.scale)
    narrow = sum(events[np.abs(xy - 2).max(axis=1) < 0.04].sum() for xy, events in masses)
    assert narrow > 0 and narrow + summed(wide.on, 1.96, 2.04) == pytest.approx(400, rel=0.02)


@pytest.mark.parametrize("estimator", ["local", "local-adaptive"])
def test_wide_maps_get_much_the_same_bandwidths_without_a_lattice(estimator, monkeypatch):
    known, method = KNOWN["multi-scale"], Method(estimator=estimator)
    pattern = known.sample(3000, seed=1)
    on_lattice = known.error(fit(pattern, method, Smoothing(None, 200.0)))
    monkeypatch.setattr(optimal, "_MOST_SIGMAS_ACROSS", 0)
    assert known.error(fit(pattern, method, Smoothing(None, 200.0))) < 1.15 * on_lattice


@pytest.mark.parametrize(("events", "given"), [(1, None), (4, None), (12, None), (1, 0.3)])
def test_isolated_events_make_a_hill_and_no_flat_disc(events, given):
    """A Gaussian is 0.39 times as wide at 90% of its height as at half."""
    rng = np.random.default_rng(0)
    xy = np.vstack([rng.normal(2, 0.4, (100, 2)), rng.normal(7, 0.01, (events, 2))])
    pattern = Pattern(xy, np.ones(len(xy)), SQUARE)
    estimate = fit(pattern, Method(estimator="local-adaptive"), Smoothing(given, 0.25))
    profile = estimate.on(np.linspace(5, 9, 2000), np.array([7.0]))
    top, half = ((profile > share * profile.max()).sum() for share in (0.9, 0.5))
    assert top / half < 0.43


@pytest.mark.parametrize("estimator", ["local", "local-adaptive"])
@pytest.mark.parametrize("least", [0.25, 5])
def test_no_kernel_is_narrower_than_the_least_bandwidth(estimator, least):
    pattern = Pattern(np.array([[5.0, 5], [5, 5.01], [5.01, 5]]), np.ones(3))
    method, smoothing = Method(estimator=estimator), Smoothing(None, 0.2)
    pilot = pilot_of(pattern, method, smoothing)
    estimate = local.LocalEstimate(pattern, method, smoothing, pilot, least)
    assert estimate.length_fields()["bandwidth"].at(PATTERN.xy).min() >= least <= estimate.scale
    assert estimate.at(pattern.xy).max() < 1.05 * 3 / (2 * np.pi * least**2)


def test_a_rough_kernel_is_refused_with_the_exponent_that_it_needs():
    with pytest.raises(UsageError, match="needs γ > 5"):
        Method(Kernel(3), "local-adaptive")
