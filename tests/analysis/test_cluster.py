import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from benchmarks.cluster_counts import (
    broad_beside_narrow,
    denser,
    found,
    hot_spot,
    mixture,
    on_islands,
)
from benchmarks.coverage import fitter
from spintens.analysis import diffusion
from spintens.analysis.cluster import cluster
from spintens.analysis.diffusion import arrival_probability
from spintens.analysis.modes import Landscape
from spintens.fem.meshing.mesher import Mesher
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import PlaneWindow
from spintens.kernel.estimators import fit
from spintens.kernel.method import Method, Smoothing


def test_persistence_and_merging_along_a_line():
    heights = np.array([1, 9, 2, 5, 4, 7, 0.5, 3])
    nodes = np.arange(8)
    land = Landscape(nodes[:, None] * 1.0, np.column_stack([nodes[:-1], nodes[1:]]), heights)
    assert (land.peak.tolist(), land.saddle.tolist()) == ([9, 7, 5, 3], [0, 2, 4, 0.5])
    assert land.above_saddles(heights).tolist() == [31.5, 5 + 4 + 7, 5, 3]
    assert land.merged(np.array([True, True, False, False])).tolist() == [0, 1, 1, 1]
    assert land.merged(np.array([True, False, True, False])).tolist() == [0, 2, 2, 2]


def test_diffusion_along_a_strip_matches_its_closed_form():
    """There f u′ is constant."""
    mesh = Mesher(PlaneWindow(shapely.box(0, 0, 100, 10)), np.empty((0, 2))).even(1.5)
    x = mesh.nodes[:, 0]
    core = (x < 1e-3) + 2 * (x > 100 - 1e-3)
    nodes = np.arange(len(mesh))[:, None]
    u = [arrival_probability(mesh, np.exp(x / 25), core, nodes, 0 * core + k)[:, 0] for k in (1, 2)]
    assert u[1] == pytest.approx(np.expm1(-x / 25) / np.expm1(-4), abs=0.01)
    assert u[0] + u[1] == pytest.approx(1)


def test_hundreds_of_cores_share_solutions_within_the_stated_error(monkeypatch):
    mesh = Mesher(PlaneWindow(shapely.box(0, 0, 100, 100)), np.empty((0, 2))).even(1.5)
    chosen = np.random.default_rng(0).choice(len(mesh), 400, replace=False)
    core = np.zeros(len(mesh), int)
    core[chosen] = 1 + np.arange(400)
    goal = 1 + KDTree(mesh.nodes[chosen]).query(mesh.nodes)[1]
    given = mesh, np.ones(len(mesh)), core, np.arange(len(mesh))[:, None], goal
    shared = arrival_probability(*given)
    monkeypatch.setattr(diffusion, "_MOST_TEAMS", 400)
    assert 0 < np.abs(shared - arrival_probability(*given)).max() < 0.01


@pytest.mark.parametrize("estimator", ["fem", "fixed"])
@pytest.mark.parametrize("modes", range(6))
def test_the_number_of_modes_is_found(estimator, modes):
    assert found(estimator, mixture(modes, run=1)) == modes


@pytest.mark.parametrize("estimator", ["fem", "fixed"])
@pytest.mark.parametrize("parts", [2, 20, 400])
def test_being_an_island_is_no_evidence(estimator, parts):
    events = on_islands(parts, run=1)
    estimate = fitter(estimator, events)(events)
    none = cluster(estimate, events)
    assert len(none.peak) == 0 and not none.member.any() and none.events == [len(events)]
    assert cluster(estimate, events, 2).significance.max() < 4


@pytest.mark.parametrize("estimator", ["fem", "fixed"])
@pytest.mark.parametrize("extra", [hot_spot, denser])
def test_more_events_on_an_island_are_evidence(estimator, extra):
    events = on_islands(20, 1, extra)
    result = cluster(fitter(estimator, events)(events), events)
    assert len(result.peak) == 1 and result.member[-10:].all() and result.member.mean() < 0.2


@pytest.mark.parametrize("estimator", ["fem", "fixed"])
def test_a_broad_mode_is_found_beside_narrow_ones_that_set_the_smoothing(estimator):
    assert found(estimator, broad_beside_narrow(run=4)) == 3


def test_a_hot_spot_counts_on_an_island_that_is_emptier_than_the_mainland():
    rng = np.random.default_rng(0)
    window = PlaneWindow(shapely.box(0, 0, 1000, 1000) | shapely.box(2000, 0, 6000, 4000))
    xy = np.vstack([rng.uniform(0, 1000, (5000, 2)), rng.normal([4000, 2000], 400, (60, 2))])
    events = Pattern(xy, np.ones(len(xy)), window)
    result = cluster(fitter("fem", events)(events), events)
    assert result.peak[-1] < len(xy) / window.area and result.events[-1] == 60


def test_the_sag_of_kernels_at_a_neck_makes_no_cluster():
    rooms = shapely.box(0, 0, 1000, 1000) | shapely.box(1400, 0, 2400, 1000)
    window = PlaneWindow(rooms | shapely.box(1000, 480, 1400, 520))
    xy = np.random.default_rng(0).uniform(0, [2400, 1000], (100_000, 2))
    xy = xy[window.contains(xy)]
    events = Pattern(xy, np.ones(len(xy)), window)
    assert len(cluster(fit(events, Method(), Smoothing(200)), events).peak) == 0


@pytest.mark.parametrize("estimator", ["fem", "fixed"])
def test_no_cluster_crosses_an_inlet_or_reaches_an_empty_island(estimator):
    land = shapely.box(0, 0, 4000, 4000) - shapely.box(1980, 600, 2020, 4000)
    window = PlaneWindow(land | shapely.box(4100, 3000, 4300, 3200))
    rng = np.random.default_rng(0)
    west, east = rng.normal([1900, 3000], 150, (600, 2)), rng.normal([3000, 3000], 400, (300, 2))
    xy = np.vstack([west[west[:, 0] < 1980], east])
    xy = xy[shapely.contains_xy(land, *xy.T)]
    events = Pattern(xy, np.ones(len(xy)), window)
    result = cluster(fitter(estimator, events)(events), events, 2)
    assert np.array_equal(result.member, 1 + (xy[:, 0] > 2000))
    assert np.median(result.probability) > 0.99
    basins = result.partition.polygons(window)
    assert basins[0].area == 200**2 and basins[1].geom_type == basins[2].geom_type == "Polygon"
    assert sum(basin.area for basin in basins.values()) == pytest.approx(window.area, rel=1e-12)


def test_thousands_of_strays_around_tight_nests_cost_no_nodes_and_form_no_clusters():
    rng = np.random.default_rng(0)
    centres = np.array([[2000, 2000], [2030, 2000], [8000, 7000.0]])
    nests = rng.normal(np.repeat(centres, [400, 300, 200], axis=0), 2)
    xy = np.vstack([nests, rng.uniform(0, 10_000, (5000, 2))])
    events = Pattern(xy, np.ones(len(xy)), PlaneWindow(shapely.box(0, 0, 10_000, 10_000)))
    result = cluster(fit(events, Method(), Smoothing(2)), events)
    assert result.modes == pytest.approx(centres, abs=1)
    assert len(result.partition.mesh) < 10_000
