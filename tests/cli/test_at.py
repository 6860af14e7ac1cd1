from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from pytest import approx

import spintens
from spintens.api import large
from spintens.io.read import batches
from tests.square import CENTRE, CORNER, at, box, clustered, values


def layer(shapes, crs=32632, **fields):
    gpd.GeoDataFrame(fields, geometry=list(shapes), crs=32632).to_crs(crs).to_file("places.gpkg")
    return "places.gpkg"


def test_a_point_outside_the_window_has_no_value(cli, save):
    report = cli(f"estimate {save(CENTRE, box())} --bandwidth 100m {at(CORNER - 1, CENTRE)}")
    assert values(report) == [None, approx(15.915, rel=1e-3)]
    assert report["at"][1] | {"value": 0} == {
        "x": 505_000,
        "y": 5_405_000,
        "value": 0,
        "bandwidth": 100,
    }
    assert "outside the window" in report["notes"][0]


def test_places_that_miss_the_map_are_noted(cli, save):
    line = f"estimate {save(CENTRE, box())} --bandwidth 100m -o out.gpkg --overwrite --at"
    (note,) = cli(line, layer(shapely.points([CENTRE, CORNER - 9])))["notes"]
    assert "1 of 2" in note
    (note,) = cli(line, layer([shapely.Point(CORNER - 900).buffer(50)]))["notes"]
    assert "No event is near" in note
    swapped = f"estimate {save([9, 48], name='open.gpkg', crs=4326)} --bandwidth 1km --at 48,9"
    assert "east then north" in cli(swapped)["notes"][0]


def test_a_table_of_places_keeps_its_one_pair_of_coordinates(cli, save):
    Path("shops.csv").write_text("Longitude,Latitude\n9.5,48.5\n")
    cli(f"estimate {save([9.5, 48.5], crs=4326)} --bandwidth 1km --at shops.csv -o out.csv")
    assert Path("out.csv").read_text("utf-8-sig").split()[0] == "Longitude,Latitude,value,bandwidth"


def test_values_join_a_layer_of_points_in_another_crs_and_replace_nothing(cli, save):
    places = layer([shapely.Point(CENTRE), None, shapely.Point(CORNER - 9)], 4326, value=[7, 8, 9])
    cli(f"estimate {save(CENTRE, box())} --bandwidth 100m --at {places} -o out.gpkg")
    result = gpd.read_file("out.gpkg")
    assert result.crs == 4326
    assert list(result["value"]) == [7, 8, 9]
    assert list(result["value_"]) == approx([15.915, np.nan, np.nan], rel=1e-3, nan_ok=True)


@pytest.mark.parametrize(
    "command", ["estimate", "estimate --edge none --kernel quartic", "fem-density"]
)
def test_zones_that_tile_the_window_add_up_to_the_total(cli, save, command):
    seeds = shapely.multipoints(clustered(12, seed=1))
    zones = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=box()))
    report = cli(f"{command} {save(clustered(), box())} --at {layer(zones)} -o out.gpkg")
    assert gpd.read_file("out.gpkg")["expected"].sum() == approx(report["total"], rel=1e-3)


def test_a_column_for_each_group_and_step(cli, save):
    file = save(clustered(), box(), kind=["a"] * 100 + ["b"] * 300, t=np.linspace(0, 1.95, 400))
    smoothing = "--bandwidth 300m --time t --step 1 --time-bandwidth 0.5"
    cli(f"estimate {file} --by kind {smoothing} --at {layer([box()])} -o out.gpkg")
    row = gpd.read_file("out.gpkg").drop(columns="geometry").iloc[0]
    names = [f"{n}_{kind}_{t}" for kind in "ab" for n in ("expected", "observed") for t in "01"]
    assert list(row.index) == names
    expected, observed = row.to_numpy().reshape(2, 2, 2).transpose(1, 0, 2)
    assert expected.sum(axis=1) == approx([100, 300], rel=1e-3)
    assert observed.tolist() == [[100, 0], [105, 195]]


def test_observed_counts_weights_per_replicate_and_a_border_once(cli, save):
    lattice = CORNER + 1000 * np.argwhere(np.ones((3, 3)))
    cells = [shapely.box(*corner, *(corner + 1000)) for corner in lattice[[0, 1, 3, 4]]]
    file = save([*lattice, CORNER + 2500], box(), n=[3] * 10, year=[1, 2] * 5)
    line = f"estimate {file} --bandwidth 300m --weight n --replicate year --overwrite -o out.gpkg"
    cli(line, "--at", layer([*cells, None]))
    observed = gpd.read_file("out.gpkg")["observed"]
    assert observed[:4].sum() == 9 * 3 / 2 and np.isnan(observed[4])
    cli(line, "--at", layer([box(), box(), box().buffer(-2200)], 4326))
    assert gpd.read_file("out.gpkg")["observed"][2] == 3 / 2


def test_observed_on_the_sphere():
    lonlat = np.random.default_rng(0).uniform([-180, -80], [180, 80], (500, 2)).round(-1)
    points = gpd.GeoDataFrame(geometry=shapely.points(lonlat), crs=4326)
    fit = spintens.estimate(points, bandwidth="900km")
    halves = [shapely.box(-180, -80, 0, 80), shapely.box(0, -80, 180, 80)]
    zones = gpd.GeoDataFrame(geometry=[shapely.box(155, -45, 215, 45)], crs=4326)
    inside = (np.abs(lonlat[:, 0] % 360 - 185) < 30) & (np.abs(lonlat[:, 1]) < 45)
    assert fit.add_to(zones)["observed"][0] == inside.sum()
    assert fit.add_to(gpd.GeoDataFrame(geometry=halves, crs=4326))["observed"].sum() == 500


def test_observed_counts_every_row_that_was_read_in_batches(folder, monkeypatch, save):
    monkeypatch.setattr(large, "BATCHES_FROM", 1000)
    monkeypatch.setattr(batches, "SAMPLE_ROWS", 500)
    xy = CORNER + np.random.default_rng(0).uniform(0, 1e4, (8000, 2))
    fit = spintens.estimate(save(xy, box(), kind=["a", "b"] * 4000), bandwidth="1km", by="kind")
    assert len(fit.events.pattern) < 8000
    zone = fit.add_to(layer([shapely.box(*CORNER, *CENTRE)])).iloc[0]
    inside = (xy < CENTRE).all(axis=1)
    assert [zone["observed_a"], zone["observed_b"]] == [inside[::2].sum(), inside[1::2].sum()]


def test_the_events_own_layer_serves_as_places(cli, save):
    file = save(CENTRE, box())
    line = f"estimate {file} --bandwidth 100m --at {file} -o out.gpkg"
    assert "--at-layer" in cli.fails(line, status=1)
    cli(f"{line} --at-layer points")
    assert list(gpd.read_file("out.gpkg")["value"]) == approx([15.915], rel=1e-3)


def test_lines_are_refused(cli, save):
    line = f"estimate {save(CENTRE, box())} --bandwidth 1km --at {layer([box().boundary])}"
    assert "LineString" in cli.fails(f"{line} -o out.gpkg", status=1)


def test_the_standard_error_of_four_events_is_half_their_value(cli, save):
    ring = CENTRE + 100 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    report = cli(
        f"estimate {save(ring, box())} --bandwidth 100m {at(CENTRE)} --uncertainty -o u.tif"
    )
    (place,) = report["at"]
    assert place["standard_error"] == approx(place["value"] / 2, rel=1e-3)
    assert 0 < place["lower"] < place["value"] < place["upper"]
    assert report["uncertainty"] == "poisson"
    with rasterio.open("u.tif") as raster:
        assert raster.count == 4


def test_a_local_estimate_tells_its_bandwidth_bias_and_variance(cli, save):
    line = f"estimate {save(clustered(), box())} --estimator local {at(CORNER + 3_000)}"
    (per_km2,) = cli(f"{line} -o local.tif")["at"]
    (per_ha,) = cli(f"{line} --per ha")["at"]
    assert per_km2["bias"] < 0  # a peak is flattened
    for name, factor in {"value": 100, "bias": 100, "variance": 1e4, "bandwidth": 1}.items():
        assert per_km2[name] == approx(factor * per_ha[name])
    with rasterio.open("local.tif") as raster:
        assert (raster.descriptions[1], raster.units[1]) == ("bandwidth", "m")
