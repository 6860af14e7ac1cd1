"""Values and units that are known in closed form, from the file to the report and the raster."""

import numpy as np
import pytest
import rasterio
import shapely
from pytest import approx

from tests.square import CENTRE, CORNER, at, box, values


def close(expected):
    return approx(expected, rel=1e-3, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--bandwidth 100m", 15.915),
        ("--bandwidth 100", 15.915),
        ("--bandwidth 200m --kernel box", 7.9577),
        ("--bandwidth 200m --kernel epanechnikov", 15.915),
        ("--bandwidth 200m --kernel quartic", 23.873),
        ("--bandwidth 0.2km --kernel triweight", 31.831),
        ("--bandwidth 880ft --kernel quartic --per mi2", 34.377),
        ("--bandwidth 100m --per ha", 0.15915),
        ("--bandwidth 200m,50m", 15.915),
    ],
)
def test_one_event_at_its_own_place(cli, save, options, expected):
    report = cli(f"estimate {save(CENTRE, box())} {options} {at(CENTRE)}")
    assert values(report) == close([expected])
    assert report["total"] == close(1)


def test_the_first_of_two_bandwidths_is_east(cli, save):
    places = at(CENTRE + np.array([200, 0]), CENTRE + np.array([0, 50]))
    report = cli(f"estimate {save(CENTRE, box())} --bandwidth 200m,50m {places}")
    assert values(report) == close([9.6532, 9.6532])
    assert report["bandwidth"] == [200, 50]


@pytest.mark.parametrize(
    ("options", "value", "total"),
    [
        ("--weight n", 3 * 15.915, 3),
        ("--weight n --values density", 15.915, 3),
        ("--weight n --replicates 6", 15.915 / 2, 0.5),
    ],
)
def test_weights_and_replicates(cli, save, options, value, total):
    report = cli(f"estimate {save(CENTRE, box(), n=[3])} --bandwidth 100m {options} {at(CENTRE)}")
    assert (*values(report), report["total"]) == close((value, total))


def test_the_shape_of_the_window_does_not_stretch_the_kernel(cli, save):
    middle = CORNER + np.array([5_000, 500])
    places = at(*(middle + 100 * np.eye(2)))
    report = cli(f"estimate {save(middle, box(10_000, 1_000))} --bandwidth 100m {places}")
    assert values(report) == close([9.6532, 9.6532])


@pytest.mark.parametrize("shift", [0, 1e7])
@pytest.mark.parametrize(
    ("edge", "value", "total"),
    [("local", 63.662, 1), ("global", 63.662, 0.4805), ("none", 15.915, 0.25)],
)
def test_an_event_at_the_corner(cli, save, edge, value, total, shift):
    corner = CORNER + shift
    plain, per_km2 = ("--src-crs none", 1e6) if shift else ("", 1)
    file = save(corner, box(corner=corner))
    report = cli(f"estimate {file} --bandwidth 100 --edge {edge} {plain} {at(corner)}")
    assert (values(report)[0] * per_km2, report["total"]) == close((value, total))


def test_a_far_event_changes_nothing_nearby(cli, save):
    pair = CENTRE + np.array([[0, 0], [100, 0]])
    file = save([*pair, CENTRE + np.array([0, 500_000])], box(10_000, 510_000))
    assert values(cli(f"estimate {file} --bandwidth 100m {at(*pair)}")) == close([25.569] * 2)


def test_degrees_are_not_taken_for_metres(cli, save):
    file = save([10, 60], crs=4326)
    assert values(cli(f"estimate {file} --bandwidth 1km --at 10,60")) == close([0.15915])
    assert "0.01km" in cli.fails(f"estimate {file} --bandwidth 0.01 --at 10,60", status=2)


def test_a_window_cut_in_two_at_180_degrees(cli, save):
    halves = shapely.MultiPolygon(shapely.box([179, -180], -18, [180, -179], -16).tolist())
    file = save([[179.95, -17], [-179.95, -17]], halves, crs=4326)
    report = cli(f"estimate {file} --bandwidth 10km --at 180,-17 --at -180,-17 -o map.tif")
    assert values(report) == close([0.0027624] * 2)
    with rasterio.open("map.tif") as raster:
        assert raster.bounds.right - raster.bounds.left < 230_000


def test_the_globe_needs_no_option(cli, save):
    file = save([[0, 89], [180, 89]], shapely.box(-180, -90, 180, 90), crs=4326)
    report = cli(f"estimate {file} --bandwidth 200km --at 0,90")
    assert values(report) == approx([6.81e-6], rel=2e-3)


def test_the_raster_is_the_right_way_up(cli, save):
    places = CORNER + np.array([[2_000, 8_000], [8_000, 3_000], [2_000, 2_000], [8_000, 7_000]])
    places += 10  # to the centres of cells
    cli(f"estimate {save(places[[0, 0, 0, 1]], box())} --bandwidth 100m --res 20m -o map.tif")
    with rasterio.open("map.tif") as raster:
        assert np.ravel(list(raster.sample(places))) == approx([47.746, 15.915, 0, 0], abs=0.01)


def test_counts_add_up_to_the_total(cli):
    report = cli("estimate sample_data/town.gpkg --values count -o map.tif")
    with rasterio.open("map.tif") as raster:
        assert np.nansum(raster.read()) == close(report["total"])
        assert raster.units == (report["unit"],)


def test_without_a_window_the_raster_holds_all_events(cli, save):
    far = CENTRE + 20_000
    xy = [*np.random.default_rng(0).normal(CENTRE, 200, (15, 2)), far]
    report = cli(f"estimate {save(xy)} --bandwidth 400m {at(far)} -o map.tif")
    assert (values(report), report["edge"]) == (close([0.99472]), "none")
    with rasterio.open("map.tif") as raster:
        assert raster.read().sum() * np.prod(raster.res) / 1e6 == close(16)


def test_the_steps_of_time_add_up_to_the_events(cli):
    report = cli("estimate sample_data/town.gpkg --time date --step year --values count -o t.tif")
    with rasterio.open("t.tif") as raster:
        assert list(raster.descriptions) == report["steps"]
        assert np.nansum(raster.read()) == close(report["points"]["used"])


def test_depth_slices_are_per_volume(cli, save):
    file = save(CENTRE, box(), depth=[500.0])
    depth = "--z-field depth --z-unit m --z-range 0m,1km --z-step 200m --z-bandwidth 100m"
    report = cli(f"estimate {file} --bandwidth 100m {depth} {at(CENTRE)}")
    assert report["unit"] == "events/km3"
    assert values(report)[0][2] == close(15.915 * 0.68269 / 0.2)
