from dataclasses import replace

import numpy as np
import pytest
import shapely

from spintens.errors import DataError, UsageError
from spintens.fem.assembly import mean_of_exp
from spintens.fem.criteria import MarginalLikelihood
from spintens.fem.estimator import Options, choose, fit
from spintens.fem.intensity import MeshField
from spintens.fem.masses import point_masses
from spintens.fem.mesh import Mesh
from spintens.fem.meshing.mesher import Mesher
from spintens.fem.model import Lengths
from spintens.fem.operator import Operator, anisotropic
from spintens.fem.sample import Sample
from spintens.geometry.arrays import lattice_points
from spintens.geometry.intensity import Field
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import PlaneWindow

SQUARE = shapely.box(0, 0, 1000, 1000)
CENTRES = np.arange(2.5, 1000, 5)
QUICK = Options(mesh_size=40)


def pattern_of(xy, shape=SQUARE, **more):
    xy = np.asarray(xy, float)
    return Pattern(xy, np.ones(len(xy)), PlaneWindow(shape), **more)


def uniform(n, seed=0, side=1000):
    return np.random.default_rng(seed).uniform(0, side, (n, 2))


def hot_spot(n, seed=0, sigma=60):
    return np.vstack(
        [np.random.default_rng(seed).normal(500, sigma, (n // 2, 2)), uniform(n // 2, seed)]
    )


SPOT = pattern_of(hot_spot(600))


@pytest.fixture(scope="module")
def default():
    return fit(SPOT)


def test_the_default_finds_the_hot_spot_on_a_mesh_that_follows_it(default):
    places = np.array([[500.0, 500.0], [150.0, 850.0]])
    assert default.at(places) == pytest.approx([300 / (2 * np.pi * 3600) + 3e-4, 3e-4], rel=0.4)
    at_peak, away = default.mesh.basis(places) @ default.mesh.spacing
    assert at_peak < 0.7 * away


def test_the_intensity_integrates_to_the_events_per_replicate(default):
    assert default.on(CENTRES, CENTRES).sum() * 25 == pytest.approx(600, rel=2e-4)
    seasons = fit(replace(SPOT, replicate=np.arange(600) % 3, replicates=4), QUICK)
    assert seasons.total == 150
    assert seasons.on(CENTRES, CENTRES).sum() * 25 == pytest.approx(150, rel=2e-4)


def test_a_lattice_has_the_values_of_its_points(default):
    xs, ys = np.linspace(-50, 1000, 106), np.linspace(0, 1100, 56)
    assert default.on(xs, ys).ravel() == pytest.approx(default.at(lattice_points(xs, ys)))
    assert default.at(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize("west", [-700, 100, 2000])
def test_so_has_one_over_a_hole_and_an_island_with_steps_and_a_factor(west):
    shape = shapely.Point(0, 0).buffer(500) - shapely.box(0, 0, 200, 90) | shapely.box(
        600, 0, 700, 80
    )
    mesh = Mesher(PlaneWindow(shape), np.empty((0, 2))).even(60)
    field = MeshField(mesh, *np.random.default_rng(0).random((2, 3, len(mesh))))
    for xs in (west + np.linspace(0, 40, 150) ** 2, west + np.arange(50.0)):
        ys = np.linspace(-601, 300, 40)
        assert np.allclose(field.on(xs, ys).reshape(3, -1), field.at(lattice_points(xs, ys)))


@pytest.mark.parametrize("finest", [1, 30, 500])
def test_split_loses_no_events(default, finest):
    wide, batches = default.split(finest)
    masses = list(batches)
    assert bool(masses) == (finest > 1) and all(SPOT.window.contains(xy).all() for xy, _ in masses)
    total = wide.on(CENTRES, CENTRES).sum() * 25 + sum(events.sum() for _, events in masses)
    assert total == pytest.approx(600, rel=1e-3)


def test_point_masses_of_a_mesh_that_strays_over_the_shore_stay_near_and_in_the_window():
    mesh, window = grid_mesh(10), PlaneWindow(shapely.box(0, 0, 1000, 900))
    share = (np.abs(mesh.nodes - [500, 1000]).sum(axis=1) == 0) * 1.0
    [(xy, events)] = point_masses(mesh, window, np.zeros((1, len(mesh))), share, 100)
    assert window.contains(xy).all() and np.abs(xy - [500, 900]).max() < 150
    assert events.sum() == pytest.approx(share @ mesh.masses)


def grid_mesh(cells):
    nodes = lattice_points(*[np.linspace(0, 1000, cells + 1)] * 2)
    corner = np.arange(len(nodes)).reshape(cells + 1, -1)[:-1, :-1].reshape(-1, 1, 1)
    return Mesh(
        nodes, (corner + np.array([[0, 1, cells + 2], [0, cells + 2, cells + 1]])).reshape(-1, 3)
    )


def test_the_error_falls_with_the_square_of_the_edge_length():
    maps = [
        fit(SPOT, Options(smoothing=90, mesh=grid_mesh(cells))).on(CENTRES, CENTRES)
        for cells in (12, 24, 48, 96)
    ]
    changes = np.abs(np.diff(maps, axis=0)).sum(axis=(1, 2))
    assert np.log2(changes[:-1] / changes[1:]) == pytest.approx([2, 2], abs=0.25)


def unevenness(**options):
    return np.ptp(fit(SPOT, replace(QUICK, **options)).log_density)


def test_the_limit_of_much_smoothing_is_uniform():
    spans = [unevenness(smoothing=length) for length in (100, 300, 1e3, 1e7, 1e200)]
    assert spans[0] > spans[1] > spans[2] > spans[3] and max(spans[3:]) < 1e-5


def test_the_limit_of_a_strong_reaction_is_uniform():
    spans = [
        unevenness(smoothing=60, operator=Operator(reaction=(c,))) for c in (0, 1e-3, 1e-2, 1e3)
    ]
    assert spans[0] > spans[1] > spans[2] > spans[3] and spans[3] < 1e-5
    assert unevenness(smoothing=60, operator=Operator(reaction=(1e-30,))) == spans[0]


def moments(operator):
    """The mean and covariance of the estimate of one tight cluster."""
    cluster = pattern_of(np.random.default_rng(0).normal(500, 10, (50, 2)))
    smooth = fit(cluster, Options(smoothing=120, mesh_size=30, operator=operator))
    weights, xy = smooth.on(CENTRES, CENTRES).ravel(), lattice_points(CENTRES, CENTRES)
    return np.average(xy, 0, weights) - 500, np.cov(xy.T, aweights=weights)


@pytest.mark.parametrize("azimuth", [0, 30, 90])
def test_diffusion_smooths_along_its_first_eigenvector(azimuth):
    variances, axes = np.linalg.eigh(moments(Operator(anisotropic(4, azimuth)))[1])
    assert variances[1] > 2 * variances[0]
    assert abs(axes[:, 1] @ [np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))]) > 0.98


def test_transport_smooths_along_its_vector():
    (_, (east, north)), (_, (east_b, north_b)) = (
        (mean, cov.diagonal())
        for mean, cov in map(moments, [Operator(), Operator(transport=(0.05, 0))])
    )
    assert east == pytest.approx(north, rel=0.05) and east_b > 2 * north_b


class WestOnly(Field):
    def at(self, xy):
        return np.where(xy[:, 0] < 500, 1.0, np.nan)


def test_a_field_of_coefficients_acts_only_where_it_has_data():
    result = fit(SPOT, replace(QUICK, smoothing=40, operator=Operator(reaction=WestOnly())))
    west = result.mesh.nodes[:, 0] < 450
    assert np.ptp(result.log_density[west]) < 0.01 < 2 < np.ptp(result.log_density[~west])


@pytest.mark.parametrize("selector", ["auto", "likelihood"])
def test_repeated_rows_scaled_weights_and_row_order_change_no_smoothing(selector):
    options = replace(QUICK, selector=selector)
    plain = fit(SPOT, options)
    shuffled = SPOT.take(np.random.default_rng(0).permutation(np.arange(3000) % 600))
    for other, factor in ((shuffled, 5), (replace(SPOT, weights=SPOT.weights / 1000), 0.001)):
        found = fit(other, options)
        assert found.lengths == pytest.approx(plain.lengths, rel=1e-6)
        assert found.at(SPOT.xy) == pytest.approx(factor * plain.at(SPOT.xy), rel=1e-5)


def test_moving_and_scaling_the_pattern_moves_and_scales_the_estimate(default):
    moved = fit(pattern_of(SPOT.xy * 64 + 1e7, shapely.transform(SQUARE, lambda xy: xy * 64 + 1e7)))
    assert moved.lengths.space == pytest.approx(64 * default.lengths.space, rel=1e-3)
    assert moved.at(SPOT.xy * 64 + 1e7) * 64**2 == pytest.approx(default.at(SPOT.xy), rel=0.02)


def test_one_heavy_address_does_not_decide_the_smoothing_but_is_on_the_map(default):
    xy = SPOT.xy.copy()
    xy[::20] = (800, 200)
    heavy = fit(pattern_of(xy))
    assert heavy.lengths.space == pytest.approx(default.lengths.space, rel=0.1)
    assert heavy.at(xy[:1]) > 5 * default.at(xy[:1])


@pytest.mark.parametrize("selector", ["auto", "likelihood"])
def test_the_same_addresses_in_every_replicate_do_not_collapse_the_smoothing(selector, default):
    seasons = pattern_of(np.tile(SPOT.xy, (4, 1)), replicate=np.arange(2400) // 600, replicates=4)
    found = fit(seasons, replace(QUICK, selector=selector))
    assert 0.7 < found.lengths.space / default.lengths.space < 1.6


def test_folds_hold_whole_replicates_or_else_whole_locations():
    by_season = Sample(replace(SPOT, replicate=np.arange(600) % 7, replicates=7))
    assert len(set(zip(by_season.rows.replicate, by_season.folds(0), strict=True))) == 7
    assert np.bincount(Sample(SPOT.take(np.arange(1200) % 600)).folds(0)).tolist() == [120] * 5


def test_a_common_smoothing_minimises_the_sum_of_the_criteria():
    groups = [pattern_of(hot_spot(300, 1, sigma=40)), pattern_of(hot_spot(300, 2, sigma=110))]
    common = choose(groups, QUICK)
    length = common.selection.lengths.space
    assert fit(groups[0], QUICK).lengths.space < length < fit(groups[1], QUICK).lengths.space
    criteria = [MarginalLikelihood(common.model, Sample(group), None, 0) for group in groups]
    sums = [sum(c(Lengths(length * factor)) for c in criteria) for factor in (0.95, 1, 1.05)]
    assert np.argmin(sums) == 1
    refit = common.fit(replace(groups[1]))
    assert refit.log_density == pytest.approx(common.fit(groups[1]).log_density, abs=1e-3)


def test_uniform_events_give_a_flat_map():
    flat = fit(pattern_of(uniform(500, seed=2)))
    assert np.ptp(flat.log_density) < 0.3


def test_an_empty_part_holds_less_than_one_event():
    result = fit(pattern_of(uniform(100), SQUARE | shapely.box(1000, 1000, 1500, 1500)))
    assert 0 < result.on(*[1000 + CENTRES[:100]] * 2).sum() * 25 < 1


def test_an_islet_is_no_peak_for_one_event_but_keeps_a_crowd():
    shape = shapely.box(0, 0, 1e4, 1e4) | shapely.box(10_500, 5000, 10_550, 5050)
    islet = np.array([[10_525.0, 5025.0]])
    events = pattern_of(np.vstack([uniform(100, side=1e4), islet]), shape)
    assert fit(events).at(islet) * 1e6 < 5
    crowd = replace(events, weights=np.r_[np.ones(100), 1000])
    assert fit(crowd).at(islet) * 2500 == pytest.approx(1000, rel=0.02)


def test_nothing_crosses_a_narrow_inlet():
    shore = np.random.default_rng(0).normal([495, 750], 30, (300, 2))
    xy = np.vstack(
        [shore[shore[:, 0] < 495], uniform(100) * [0.49, 1], uniform(100, 1) * [0.49, 1] + [510, 0]]
    )
    result = fit(pattern_of(xy, SQUARE - shapely.box(495, 200, 505, 1000)))
    near, far = result.at(np.array([[494.0, 750.0], [506.0, 750.0]]))
    assert near > 100 * 2e-4 and far < 3 * 2e-4


@pytest.mark.parametrize(
    "xy",
    [
        [[500, 500], [100, 100]],
        [[0, 0]] * 50 + [[0, 1]],
        [[500, 500], [500, 500.001]],
        np.c_[np.linspace(0, 1000, 30), np.full(30, 300)],
    ],
    ids=["two", "crowded at a corner", "a millimetre apart", "collinear"],
)
def test_degenerate_patterns_give_a_finite_map(xy):
    result = fit(pattern_of(xy))
    assert np.isfinite(result.on(CENTRES, CENTRES)).all()
    wide, masses = result.split(10)
    total = wide.on(CENTRES, CENTRES).sum() * 25 + sum(events.sum() for _, events in masses)
    assert total == pytest.approx(len(xy), rel=0.01)


def test_an_address_far_narrower_than_the_edges_does_not_take_the_whole_total():
    heavy = replace(SPOT, xy=np.vstack([SPOT.xy[1:], [[800, 200]]]))
    heavy = replace(heavy, weights=np.r_[np.ones(599), 599])
    result = fit(heavy, Options(smoothing=12, mesh=grid_mesh(10)))
    corners = result.log_density[result.mesh.triangles]
    is_near = np.abs(result.mesh.centroids - [800, 200]).max(axis=1) < 100
    assert 0.5 < (mean_of_exp(corners) * result.mesh.areas)[is_near].sum() < 0.6


def test_a_smoothing_that_two_meshes_agree_on_is_near_the_best_on_the_last():
    pattern = pattern_of(hot_spot(600, sigma=25))
    chosen = choose([pattern])
    criterion = MarginalLikelihood(chosen.model, Sample(pattern), None, 0)
    length = chosen.selection.lengths.space
    assert np.argmin([criterion(Lengths(length * factor)) for factor in (0.92, 1, 1.08)]) == 1


def test_what_cannot_work_is_refused():
    with pytest.raises(UsageError, match="too fine for this window"):
        fit(pattern_of(500 + uniform(9, side=1e-6)), Options(smoothing=0.001))
    with pytest.raises(UsageError, match="too fine for these events"):
        fit(SPOT, Options(smoothing=1))
    with pytest.raises(UsageError, match="too fine for this mesh"):
        fit(SPOT, Options(smoothing=10, mesh_size=300))
    with pytest.raises(DataError, match="two places"):
        fit(pattern_of([[5, 5]] * 9), Options())


def test_the_standard_error_of_a_flat_fit_is_poissons():
    flat = fit(pattern_of(np.repeat(uniform(400), 2, axis=0)), replace(QUICK, smoothing=1e5))
    assert flat.standard_error().at(SPOT.xy) == pytest.approx(800e-6 / np.sqrt(400), rel=1e-3)


def test_the_standard_error_is_that_of_an_unbounded_plane():
    """There the variance of g is 1 / (8 ℓ² × intensity)."""
    lattice = pattern_of(lattice_points(*[np.arange(5, 1000, 10)] * 2))
    error = fit(lattice, Options(smoothing=50, mesh_size=16)).standard_error()
    found = error.at(np.array([[500.0, 500.0]]))
    assert found == pytest.approx(0.01 / np.sqrt(8 * 50**2 * 0.01), rel=0.03)
