"""What pixels and zones hold, against closed forms."""

import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import CRS
from scipy.special import ndtr

from benchmarks import rasters as rasters_study
from spintens.analysis import integrals
from spintens.analysis import raster as rasters
from spintens.analysis.layers import Measure, intensity_layers
from spintens.analysis.raster import Raster
from spintens.analysis.uncertainty import uncertainty
from spintens.analysis.zones import expected_events
from spintens.errors import UsageError
from spintens.geometry.axis import Axis
from spintens.geometry.frame import Frame
from spintens.geometry.grid import Grid
from spintens.geometry.gridding import choose_grid
from spintens.geometry.pattern import Pattern
from spintens.geometry.projection import WGS84
from spintens.geometry.sphere import SphereWindow, to_cartesian
from spintens.geometry.window import PlaneWindow
from spintens.kernel.estimators import fit
from spintens.kernel.kernels import Kernel
from spintens.kernel.method import Method, Smoothing

UTM = Frame(CRS(32632), CRS(32632))
GLOBE = Frame(WGS84, WGS84)
CORNER = np.array([500_000, 5_400_000])
SQUARE = PlaneWindow(shapely.box(*CORNER, *(CORNER + 10_000)))
RING = PlaneWindow(
    shapely.Point(CORNER + 5003).buffer(4000) - shapely.Point(CORNER + 4100).buffer(900)
)
SCATTER = CORNER + np.random.default_rng(0).uniform(0, 10_000, (60, 2))


def estimate(xy, h, window=SQUARE, **method):
    xy = np.reshape(xy, (-1, np.shape(xy)[-1])).astype(float)
    xy = xy if window is None else xy[window.contains(xy)]
    return fit(Pattern(xy, np.ones(len(xy)), window), Method(**method), Smoothing(h))


def sampled(intensity, values="intensity", frame=UTM, grid=None, spread=None, **gridding):
    grid = grid or choose_grid(frame, [intensity], **gridding)
    layers = intensity_layers(intensity, grid, Measure(values, None, frame), uncertainty=spread)
    return Raster(grid, layers).read().astype(float), grid


def gaussian_mass(xy, h, xs, ys):
    """Of untruncated kernels, in the rectangles between rising coordinates."""
    across, up = (
        np.diff(ndtr((edges[:, None] - xy[:, k]) / h), axis=0) for k, edges in enumerate((xs, ys))
    )
    return up @ across.T


def test_rows_run_from_north_to_south():
    points = [(502_000, 5_408_000)] * 3 + [(508_000, 5_403_000)]
    grid = Grid(Affine(100, 0, 499_950, 0, -100, 5_410_050), 101, 101, UTM.crs, UTM)
    (values,), _ = sampled(estimate(points, 100), grid=grid)
    assert [values[20, 20], values[70, 80]] == pytest.approx([47.746, 15.915], rel=1e-3)
    assert [values[80, 20], values[30, 80], values[20, 80]] == pytest.approx([0, 0, 0], abs=1e-3)


def test_a_pixel_is_the_value_at_its_centre():
    (values,), _ = sampled(estimate(CORNER + 5005, 100), res="10m")
    neighbours = values[[498, 500, 499, 499], [500, 500, 499, 501]]
    assert neighbours == pytest.approx(15.836, rel=1e-3)


@pytest.mark.parametrize("h", [0.001, 10, 60])
def test_no_event_falls_between_centres(h):
    (values,), _ = sampled(estimate(CORNER + 5013, h), res="100m")
    assert values.sum() * 0.01 == pytest.approx(1, rel=1e-3)
    assert values.min() >= 0


def test_a_tight_cluster_gives_no_negative_pixel():
    cluster = CORNER + np.random.default_rng(1).normal(5000, 20, (5000, 2))
    assert sampled(estimate(cluster, 50))[0].min() >= 0


@pytest.mark.parametrize(
    ("h", "cell", "error"),
    [(2000, 20, 1e-4), (300, 20, 1e-4), (100, 100, 1e-4), (50, 1000, 1e-4), (2, 100, 2e-3)],
)
def test_counts_match_the_closed_form(h, cell, error):
    (counts,), _ = sampled(estimate(SCATTER, h, edge="none"), "count", res=cell)
    expected = gaussian_mass(SCATTER - CORNER, h, *[np.arange(0, 10_001, cell)] * 2)[::-1]
    assert np.abs(counts - expected).max() < error * expected.max()


@pytest.mark.parametrize("dst_crs", [None, "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("h", [0.01, 400])
def test_counts_fill_the_cells_that_touch_the_window_and_add_up(h, dst_crs):
    intensity = estimate(SCATTER, h, RING)
    res = "0.005deg" if dst_crs == "EPSG:4326" else "500m"
    (counts,), grid = sampled(intensity, "count", res=res, dst_crs=dst_crs)
    assert np.nansum(counts) == pytest.approx(intensity.total, rel=1e-6)
    row, column = np.indices(grid.shape)
    cells = shapely.box(column, row, column + 1, row + 1)
    shared = shapely.area(cells & grid.shapes_to_cells(grid.outline(RING)))
    assert (np.isnan(counts) == (shared == 0)).all()


@pytest.mark.parametrize("dst_crs", [None, "EPSG:4326", "EPSG:3857"])
def test_the_nodes_find_the_total_before_any_rescaling(dst_crs):
    intensity = estimate(SCATTER, 300, RING)
    res = "0.002deg" if dst_crs == "EPSG:4326" else "200m"
    grid = choose_grid(UTM, [intensity], res=res, dst_crs=dst_crs)
    events = integrals.CellIntegrals(intensity, grid).events(grid)
    assert np.nansum(events) == pytest.approx(intensity.total, rel=3e-4)


def test_a_grid_over_part_of_the_window_counts_that_part():
    half = Grid(Affine(500, 0, 500_000, 0, -500, 5_410_000), 10, 20, UTM.crs, UTM)
    counts, _ = sampled(estimate(CORNER + 5000, 300), "count", grid=half)
    assert counts.sum() == pytest.approx(0.5, rel=1e-4)


def test_a_mean_is_over_the_part_of_the_cell_in_the_window():
    lattice = CORNER + np.indices((100, 100)).reshape(2, -1).T * 100 + 50
    window = PlaneWindow(shapely.box(*(CORNER + 300), *(CORNER + 9700)))
    values, _ = sampled(estimate(lattice, 150, window, edge="global"), res="1km")
    assert values == pytest.approx(100, rel=5e-3)


@pytest.mark.parametrize("values", ["intensity", "count"])
@pytest.mark.parametrize("h", [0.1, 50, 400])
def test_blocks_change_nothing(monkeypatch, values, h):
    intensity = estimate(SCATTER, h, RING)
    whole, _ = sampled(intensity, values, res=200)
    monkeypatch.setattr(rasters, "_PIXELS_AT_ONCE", 256)
    monkeypatch.setattr(integrals, "_DENSE_PIXELS", 0)
    in_blocks, _ = sampled(intensity, values, res=200)
    assert in_blocks == pytest.approx(whole, abs=1e-4 * np.nanmax(whole), nan_ok=True)


@pytest.mark.parametrize("dst_crs", [None, "EPSG:4326", "EPSG:2263"])
def test_other_grids_evaluate_the_estimate_itself(dst_crs):
    intensity = estimate(SCATTER, 400, RING)
    (values,), grid = sampled(intensity, dst_crs=dst_crs)
    inside = RING.contains(grid.points())
    assert (np.isnan(values.ravel()) == ~inside).all()
    expected = 1e6 * intensity.at(grid.points()[inside][::97])
    assert values.ravel()[inside][::97] == pytest.approx(expected, abs=2e-4 * expected.max())


def test_a_shrunk_raster_holds_means(monkeypatch):
    monkeypatch.setattr(rasters, "_PIXELS_AT_ONCE", 256)
    intensity = estimate(SCATTER, 400)
    grid = choose_grid(UTM, [intensity], res=200)
    raster = Raster(grid, intensity_layers(intensity, grid, Measure(frame=UTM)))
    means = raster.read().reshape(10, 5, 10, 5).mean(axis=(1, 3))
    assert raster.read(shrink=5)[0] == pytest.approx(means, rel=1e-5)


def test_without_a_window_the_raster_holds_all_events():
    intensity = estimate([CORNER, CORNER + 30_000], 400, None)
    values, grid = sampled(intensity, "density")
    assert values.sum() * grid.cell**2 / 1e6 == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "h", "unit", "thickness"),
    [("time", 0.01, "events/km2", 1), ("depth", 300, "events/km3", 2)],
)
def test_steps_are_bands(kind, h, unit, thickness):
    axis = Axis(kind, np.array([0.0, 2000, 4000, 6000]), ("a", "b", "c"), "m")
    pattern = Pattern(SCATTER, np.ones(60), SQUARE, z=np.linspace(0, 3000, 60), axis=axis)
    intensity = fit(pattern, Method(), Smoothing(h, third=700))
    values, _ = sampled(intensity, res=200)
    counts, _ = sampled(intensity, "count", res=200)
    assert Measure(frame=UTM).unit(axis) == unit
    assert counts.sum() == pytest.approx(60)
    per_step = counts.sum(axis=(1, 2))
    assert values.sum(axis=(1, 2)) * 0.04 * thickness == pytest.approx(per_step, rel=5e-3)
    assert expected_events(intensity, [SQUARE.shape])[:, 0] == pytest.approx(per_step, rel=1e-3)


@pytest.mark.parametrize(
    ("values", "res"), [("intensity", 100), ("intensity", 500), ("count", 500)]
)
def test_the_interval_holds_the_pixel(values, res):
    pattern = Pattern(SCATTER, np.ones(60), SQUARE)
    intensity = estimate(SCATTER, 300)
    spread = uncertainty(intensity, pattern, None)
    (value, error, lower, upper), _ = sampled(intensity, values, spread=spread, res=res)
    slack = 1e-5 * value.max()
    assert (lower <= value + slack).all() and (value <= upper + slack).all() and error.max() > 0


def test_a_large_raster_takes_more_nodes_to_show_the_uncertainty_of_narrow_kernels(monkeypatch):
    intensity = estimate(SCATTER, 60)
    spread = uncertainty(intensity, Pattern(SCATTER, np.ones(60), SQUARE), None)
    exact, _ = sampled(intensity, spread=spread, res=100)
    monkeypatch.setattr(integrals, "affordable_nodes", lambda grid, steps: 1)
    found, _ = sampled(intensity, spread=spread, res=100)
    assert (np.abs(found - exact).max(axis=(1, 2)) < 0.02 * exact.max(axis=(1, 2))).all()


@pytest.mark.parametrize("res", [200, 2000])
def test_each_slice_of_the_uncertainty_has_its_own_thickness(res):
    axis = Axis("depth", np.array([0.0, 1000, 4000]), ("a", "b"), "m")
    pattern = Pattern(SCATTER, np.ones(60), SQUARE, z=np.linspace(0, 3000, 60), axis=axis)
    intensity = fit(pattern, Method(), Smoothing(1000, third=700))
    spread = uncertainty(intensity, pattern, None)
    values, _ = sampled(intensity, spread=spread, res=res)
    counts, _ = sampled(intensity, "count", spread=spread, res=res)
    ratios = counts.sum(axis=(1, 2)) / values.sum(axis=(1, 2)) / (res / 1000) ** 2
    assert ratios == pytest.approx([1, 3] * 4, rel=5e-3)


def test_uncertainty_of_point_masses_is_refused():
    intensity = estimate(SCATTER, 0.5)
    spread = uncertainty(intensity, Pattern(SCATTER, np.ones(60), SQUARE), None)
    with pytest.raises(UsageError, match=r"--res of 0\.5 m"):
        sampled(intensity, spread=spread, res=100)


def test_the_globe_has_no_seam():
    points = to_cartesian(np.array([[180, 10.0], [0, 89], [180, 89]]))
    intensity = estimate(points, 200_000, SphereWindow.whole())
    (values,), grid = sampled(intensity, frame=GLOBE)
    assert grid.transform == Affine(0.5, 0, -180, 0, -0.5, 90) and grid.shape == (360, 720)
    assert values[:, 0] == pytest.approx(values[:, -1], abs=1e-4 * values.max())
    assert values[0] == pytest.approx(6.81e-6, rel=0.02)


@pytest.mark.parametrize(
    "gridding", [{"res": "2deg"}, {"res": "7deg"}, {"res": "500km", "dst_crs": "EPSG:8859"}]
)
def test_counts_on_the_globe_follow_true_areas(gridding):
    points = to_cartesian(np.array([[179, 10.0], [-31, 0], [40, 75]]))
    intensity = estimate(points, 500_000, SphereWindow.whole())
    grid = choose_grid(GLOBE, [intensity], **gridding)
    events = integrals.CellIntegrals(intensity, grid).events(grid)
    assert np.nansum(events) == pytest.approx(3, rel=5e-3)


@pytest.mark.parametrize(("h", "error"), [(3000, 1e-4), (200, 1e-4), (10, 1e-3), (1, 2e-3)])
def test_zones_match_the_closed_form(h, error):
    # Borders pass close by some events, so that they cut even the narrowest kernels.
    xs, ys = (np.sort([0, *(SCATTER[:8, k] - CORNER[k] + 0.4), 10_000]) for k in (0, 1))
    x, y = np.meshgrid(xs + CORNER[0], ys + CORNER[1])
    zones = shapely.box(x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]).ravel()
    found = expected_events(estimate(SCATTER, h, edge="none"), zones)
    expected = gaussian_mass(SCATTER - CORNER, h, xs, ys).ravel()
    assert np.abs(found - expected).max() < error * expected.max()


def test_point_masses_go_to_every_zone_that_holds_them(monkeypatch):
    monkeypatch.setattr("spintens.analysis.zones._PAIRS_AT_ONCE", 1000)
    rng = np.random.default_rng(3)
    xy = CORNER + rng.uniform(0, 10_000, (500, 2))
    centres = shapely.points(CORNER + rng.uniform(-2000, 12_000, (300, 2)))
    zones = np.append(shapely.buffer(centres, rng.lognormal(6, 1, 300)), shapely.Polygon())
    held = shapely.contains_xy(zones[:, None], *xy.T).sum(axis=1)
    assert expected_events(estimate(xy, 1e-4), zones) == pytest.approx(held)


@pytest.mark.parametrize(("h", "error"), [(300, 0.02), (30, 0.03)])
def test_counts_and_zones_of_the_box_kernel_keep_within_their_stated_error(h, error):
    assert max(rasters_study.errors("box", h, 100)) < error


@pytest.mark.parametrize("kernel", ["gaussian", "box"])
@pytest.mark.parametrize("h", [0.001, 300])
def test_zones_that_tile_the_window_add_up(kernel, h):
    intensity = estimate(SCATTER, h, RING, kernel=Kernel.parse(kernel))
    seeds = shapely.multipoints(CORNER + np.random.default_rng(2).uniform(0, 10_000, (40, 2)))
    zones = shapely.get_parts(shapely.voronoi_polygons(seeds))
    # Beside a box kernel's edge the polynomials dip below zero, and an empty zone is raised to it.
    error = 1e-5 if kernel == "box" else 1e-8
    assert expected_events(intensity, zones).sum() == pytest.approx(intensity.total, rel=error)


def test_off_the_edge_of_a_world_map_is_no_data():
    intensity = estimate(to_cartesian(np.array([[179, 60.0]])), 500_000, SphereWindow.whole())
    (values,), _ = sampled(intensity, frame=GLOBE, res="100km", dst_crs="EPSG:8857")
    assert np.nansum(values) * 1e4 == pytest.approx(1, rel=0.01)


def test_odd_zones():
    bow_tie = shapely.Polygon(CORNER + np.array([(0, 0), (1, 1), (1, 0), (0, 1)]) * 10_000)
    touching = shapely.box(*(CORNER - 100), *CORNER)
    zones = [SQUARE.shape.buffer(500), SQUARE.shape, bow_tie, touching, shapely.Polygon(), None]
    found = expected_events(estimate(CORNER + 5000, 300), zones)
    assert found == pytest.approx([1, 1, 0.5, 0, 0, np.nan], abs=1e-4, nan_ok=True)


def test_zones_on_the_globe():
    intensity = estimate(to_cartesian(np.array([[180, 40.0]])), 500_000, SphereWindow.whole())
    zones = [shapely.box(90, -90, 180, 90), shapely.box(120, 0, 240, 90)]
    assert expected_events(intensity, zones) == pytest.approx([0.5, 1], rel=1e-3)
