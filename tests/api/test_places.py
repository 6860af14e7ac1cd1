"""Rounded, counted and repeated places give the map that the true places would."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from pyproj import Transformer

import spintens
from spintens.geometry.arrays import lattice_points
from tests.square import CORNER, box, clustered

XY = clustered(2000)
SPOT = CORNER + 3000
TO_DEGREES = Transformer.from_crs(32632, 4326, always_xy=True)


def estimate(xy, window=None, **options):
    return spintens.estimate(xy, window or box(), src_crs=32632, **options)


def places(xy, **options):
    options = {"src_crs": 32632, "bandwidth": "500m"} | options
    return spintens.estimate(xy, **options).report["places"]


def rounded(xy, cell):
    return (xy // cell + 0.5) * cell


def counted(xy, cell):
    return np.unique(rounded(xy, cell), axis=0, return_counts=True)


def degrees(xy):
    return np.column_stack(TO_DEGREES.transform(*xy.T))


def noisy(addresses, times, noise):
    xy = np.repeat(addresses, times, axis=0)
    return xy + np.random.default_rng(0).normal(0, noise, xy.shape)


def standard_error(fit):
    return fit.write(at=[SPOT], uncertainty=True)["at"][0]["standard_error"]


@pytest.mark.parametrize(
    ("xy", "options", "cell"),
    [
        (rounded(XY, 200), {}, 200),
        (np.vstack([rounded(XY, 250), XY[:60]]), {}, 250),
        (rounded(XY, 5000), {}, 5000),
        (degrees(XY).round(2), {"src_crs": 4326}, 1112),
        (degrees(XY).round(2).astype(np.float32), {"src_crs": 4326}, 1112),
        (degrees(rounded(XY, 300)).round(6), {"src_crs": 4326}, 300),
        (rounded(XY, 250) @ [[0.8, 0.6], [-0.6, 0.8]], {"src_crs": "none", "bandwidth": 9}, 250),
        (np.column_stack([rounded(XY[:, 0], 300), XY[:, 1]]), {}, 300),
        ((XY - CORNER - 5000) // 200 * 2, {"src_crs": 4326, "bandwidth": "500km"}, 222_000),
    ],
    ids=[
        "metres",
        "a few exact",
        "four cells",
        "degrees",
        "float32",
        "another CRS",
        "turned",
        "x alone",
        "the globe",
    ],
)
def test_a_lattice_is_found(xy, options, cell):
    found = places(xy, **options)
    assert (found["kind"], found["precision"]) == ("lattice", pytest.approx(cell, rel=0.01))
    assert found["independent"] == pytest.approx(len(xy), rel=0.01)


@pytest.mark.parametrize(
    "xy",
    [
        XY,
        XY.round(),
        XY[:500].round().repeat(4, axis=0),
        np.vstack([XY[:200], noisy(XY[:1], 200, 10)]),
        noisy(XY[:60], 30, 100),
    ],
    ids=["exact", "whole metres", "exact addresses", "one roost", "true clusters"],
)
def test_other_places_are_exact(xy):
    assert places(xy)["kind"] == "exact"


@pytest.mark.parametrize("noise", [0.3, 3, 10])
@pytest.mark.parametrize("estimator", ["fixed", "fem"])
def test_noise_at_addresses_changes_little(estimator, noise):
    fit = spintens.fem_density if estimator == "fem" else spintens.estimate
    addresses = XY[:400].clip(CORNER + 60, CORNER + 9940)
    exact, found = (fit(noisy(addresses, 4, each), box(), src_crs=32632) for each in (0, noise))
    assert found.report["places"]["kind"] == "addresses"
    assert found.report["places"]["independent"] == pytest.approx(400, rel=0.03 * max(noise, 1))
    assert found.at([SPOT]) == pytest.approx(exact.at([SPOT]), rel=0.1)
    assert standard_error(found) == pytest.approx(standard_error(exact), rel=0.2)


def test_one_rounded_coordinate_makes_no_stripes():
    exact, found = estimate(XY), estimate(np.column_stack([rounded(XY[:, 0], 200), XY[:, 1]]))
    assert found.report["bandwidth"] == pytest.approx(exact.report["bandwidth"], rel=0.1)
    lon, lat = degrees(XY).T
    found = places(np.column_stack([lon.round(4), lat.round(2)]), src_crs=4326)
    assert found["precision"] == pytest.approx(1112, rel=0.01)
    assert found["independent"] > 0.95 * len(XY)  # a few ties look like busy addresses


def test_precision_overrides_the_judgement(cli, save):
    save(noisy(XY[:300], 4, 3), box())
    judged = cli("select in.gpkg --selector auto")
    assert judged["bandwidth"] > 150 and "--precision 0m" in judged["notes"][0]
    exact = cli("select in.gpkg --selector auto --precision 0m")
    assert exact["bandwidth"] < 6 and exact["places"]["kind"] == "exact"
    given = cli("select in.gpkg --selector auto --precision 20m")
    assert given["places"]["precision"] == 20
    assert given["bandwidth"] == pytest.approx(judged["bandwidth"], rel=0.1)
    assert "above zero" in cli.fails("select in.gpkg --precision=-5m", status=2)
    assert "wider than all" in cli.fails("select in.gpkg --precision 50km", status=2)
    assert "--weight" in cli.fails("select in.gpkg --counts", status=2)


@pytest.mark.parametrize("estimator", ["fixed", "adaptive", "local", "local-adaptive", "fem"])
def test_coarse_cells_give_neither_a_flat_map_nor_dots(estimator):
    xy, window = rounded(XY, 1000), box()
    if estimator == "fem":
        fit = spintens.fem_density(xy, window, src_crs=32632)
    else:
        fit = estimate(xy, estimator=estimator)
    fullest = counted(XY, 1000)[1].max()
    assert 0.6 * fullest < np.nanmax(fit.raster(res="100m").read()[0]) < 1.5 * fullest
    corner, centre = fit.at([SPOT, SPOT + 500])
    assert corner > 0.8 * centre


def test_fine_cells_leave_the_bandwidth_as_it_was():
    exact = estimate(XY).report["bandwidth"]
    assert estimate(rounded(XY, 100)).report["bandwidth"] == pytest.approx(exact, rel=0.1)


def test_counts_in_cells_have_the_error_of_their_events():
    cells, counts = counted(XY, 250)
    exact = standard_error(estimate(XY, bandwidth=400))
    table = estimate(cells, weight=counts, bandwidth=400)
    assert standard_error(table) == pytest.approx(exact, rel=0.2)
    assert any("--counts" in note for note in table.report["notes"])
    known = estimate(cells, weight=counts, bandwidth=400, counts=True)
    assert standard_error(known) == pytest.approx(exact, rel=0.04)


def test_the_unit_of_weights_on_a_lattice_changes_nothing():
    cells, counts = counted(XY, 400)
    one, other = (estimate(cells, weight=counts * unit).report for unit in (1, 0.037))
    assert one["bandwidth"] == pytest.approx(other["bandwidth"])
    assert one["places"] == pytest.approx(other["places"])


def test_counts_at_the_centres_of_districts():
    centres = CORNER + np.random.default_rng(0).uniform(0, 10_000, (300, 2))
    district = np.linalg.norm(XY[:, None] - centres, axis=2).argmin(axis=1)
    report = estimate(centres, weight=np.bincount(district, minlength=300), counts=True).report
    assert report["places"]["independent"] == pytest.approx(2000)
    assert 100 < report["bandwidth"] < 500


def test_a_cell_that_overlaps_the_window_is_not_outside_it():
    disc = shapely.Point(CORNER + 5000).buffer(3700)
    xy = XY[shapely.contains_xy(disc, *XY.T)]
    report = estimate(rounded(xy, 1000), disc).report
    assert report["points"]["outside"] == 0 and report["total"] == pytest.approx(len(xy))


def test_a_window_cut_from_a_wider_lattice_takes_its_part_of_each_cell():
    xy = lattice_points(*[np.arange(500.0, 10_000, 1000)] * 2) + CORNER
    window = box(4500, corner=CORNER + 1250)
    report = estimate(xy, window, weight=np.full(100, 20), counts=True).report
    assert report["total"] == pytest.approx(20 * 4.5**2, rel=1e-6)


@pytest.mark.parametrize("case", ["against uniform", "two samples", "one rounded", "orchard"])
def test_compare_keeps_its_level(case):
    disc = shapely.Point(5000, 5000).buffer(4200)
    options = {"permutations": 99}

    def p_value(seed):
        rng = np.random.default_rng(seed)
        if case == "orchard":
            trees = lattice_points(*[np.arange(5.0, 150, 10)] * 2)
            options.update(window=(0, 0, 150, 150), weight=rng.lognormal(0, 0.7, len(trees)))
            return spintens.compare(trees, against="uniform", **options).p_value
        if case == "one rounded":
            cases, controls = rounded(clustered(500, seed), 1000), clustered(500, seed + 99)
            return spintens.compare(cases, controls, box(), **options).p_value
        xy = rng.uniform(0, 10_000, (1500, 2))
        xy = rounded(xy[shapely.contains_xy(disc, *xy.T)], 1000)
        if case == "two samples":
            return spintens.compare(xy[:300], xy[300:], disc, **options).p_value
        return spintens.compare(xy, window=disc, against="uniform", **options).p_value

    assert sum(p_value(seed) <= 0.05 for seed in range(15)) <= 2


def test_compare_sees_hot_spots_in_coarse_cells():
    found = spintens.compare(rounded(XY, 2000), window=box(), against="uniform", permutations=99)
    assert found.p_value == 0.01


@pytest.mark.parametrize("fit", [spintens.estimate, spintens.fem_density])
def test_groups_of_unlike_scales_get_their_own_smoothing(fit):
    rng = np.random.default_rng(0)
    xy = rng.normal(0, np.repeat([[2000], [15]], 150, axis=0), (300, 2))
    found = fit(xy, by=np.repeat(["day", "night"], 150))
    assert "'night' lie far closer" in found.report["notes"][0]
    peaks = found.at([[0, 0]])[:, 0]
    assert peaks == pytest.approx(150 / (2 * np.pi * np.array([2000, 15]) ** 2), rel=0.4)
    assert "bandwidth" in spintens.estimate(XY, by=np.arange(len(XY)) % 2).report


@pytest.mark.parametrize("estimator", ["fixed", "fem"])
@pytest.mark.parametrize(
    "xy", [noisy(XY[:600], 4, 3), rounded(XY, 250), rounded(XY, 1000)], ids=["noisy", "250", "1000"]
)
def test_clusters_are_those_of_the_true_places(xy, estimator):
    found = spintens.cluster(xy, box(), src_crs=32632, estimator=estimator)
    assert len(found.modes) == 2 and len(found.points) == found.report["points"]["used"]
    assert not any("single address" in note for note in found.report["notes"])


def test_an_orchard_with_unpatterned_yields_has_no_cluster():
    trees = lattice_points(*[np.arange(5.0, 200, 10)] * 2)
    yields = (np.random.default_rng(seed).lognormal(0, 0.7, len(trees)) for seed in range(4))
    found = [spintens.cluster(trees, (0, 0, 200, 200), weight=each) for each in yields]
    assert not any(one.report["clusters"] for one in found)


def test_one_busy_address_does_not_make_rounded_events_dependent():
    xy = rounded(clustered(6000), 150)
    alone = places(xy)["independent"]
    assert alone == pytest.approx(6000, rel=0.02)
    # The address counts as one heavy observation: (6000 + 150)² / (6000 + 150²).
    with_address = places(np.vstack([xy, np.tile(xy[-1], (150, 1))]))["independent"]
    assert with_address == pytest.approx(1330, rel=0.25)


def test_a_layer_of_points_is_refused_on_a_line():
    fit = spintens.estimate([1.0, 2.5, 2.7, 8.0], (0, 10), bandwidth=1)
    with pytest.raises(spintens.UsageError, match="array of coordinates"):
        fit.add_to(gpd.GeoDataFrame(geometry=[shapely.Point(2.5, 0)]))


def test_one_roost_does_not_leave_a_wide_range_as_dots():
    day = SPOT + np.random.default_rng(3).normal(0, 6000, (200, 2))
    one_address, roost = (np.vstack([day, noisy([SPOT], 200, noise)]) for noise in (0, 4))
    exact, found = (spintens.estimate(xy, src_crs=32632).report for xy in (one_address, roost))
    assert found["bandwidth"] == pytest.approx(exact["bandwidth"], rel=0.1)
    assert any("far tighter" in note for note in found["notes"])
