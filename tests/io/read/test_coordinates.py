"""What coordinates mean. Values are in events per km², for a Gaussian."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely

from spintens.errors import DataError, UsageError
from spintens.io.read import Source, read_together, read_window

SQUARE = shapely.box(500_000, 5_400_000, 510_000, 5_410_000)
SPOTS = np.random.default_rng(0).uniform([502_000, 5_402_000], [508_000, 5_408_000], (50, 2))


def layer(shapes, crs):
    return gpd.GeoDataFrame(geometry=np.atleast_1d(shapes), crs=crs)


def table(xy, header="x,y"):
    return "\n".join([header, *(f"{x},{y}" for x, y in xy)])


def test_a_point_in_degrees(cli, save):
    save([10, 60], crs=4326)
    report = cli("estimate in.gpkg --bandwidth 1km --at 10,60")
    assert report["at"][0]["value"] == pytest.approx(0.15915, rel=1e-3)
    assert "0.01km" in cli.fails("estimate in.gpkg --bandwidth 0.01 --at 10,60", status=2)


def test_web_mercator_areas_are_true(read):
    centre = layer(shapely.Point(10, 60), 4326).to_crs(3857)
    events = read(centre, centre.buffer(1000, cap_style="square"))
    assert events.pattern.window.area == pytest.approx(1.00336e6, rel=1e-5)


@pytest.mark.parametrize(
    ("east", "window"),
    [
        (-179.95, shapely.box(179, -18, 180, -16) | shapely.box(-180, -18, -179, -16)),
        (180.05, shapely.box(179, -18, 181, -16)),
        (-179.95, shapely.box(179, -18, 181, -16)),
    ],
)
def test_across_180(cli, save, read, east, window):
    save([[179.95, -17], [east, -17]], window, crs=4326)
    report = cli("estimate in.gpkg --bandwidth 10km --at 180,-17 -o map.tif")
    assert report["at"][0]["value"] == pytest.approx(0.0027624, rel=1e-3)
    with rasterio.open("map.tif") as raster:
        assert raster.bounds.right - raster.bounds.left == pytest.approx(215_000, rel=0.03)
    assert read("in.gpkg").pattern.window.shape.geom_type == "Polygon"


def test_a_window_in_web_mercator_across_180(read):
    halves = layer([shapely.box(179, -18, 180, -16), shapely.box(-180, -18, -179, -16)], 4326)
    points = layer(shapely.points([[179.9, -17], [-179.9, -17]]), 4326)
    events = read(points, halves.to_crs(3857))
    assert events.pattern.window.shape.geom_type == "Polygon"
    assert events.pattern.window.area == pytest.approx(
        read(points, halves).pattern.window.area, 1e-4
    )


def test_points_and_window_in_different_crss(cli, save):
    place, box = [585_000, 4_510_000], shapely.box(584_900, 4_509_000, 590_000, 4_515_000)
    save(place, box, crs=32618)
    layer(box, 32618).to_crs(2263).to_file("feet.shp")
    line = "estimate in.gpkg --bandwidth 200m --at 585000,4510000"
    metres, feet = cli(line), cli(line, "-w", "feet.shp")
    # A straight edge in one CRS is a few millimetres off one in the other.
    assert feet["at"][0]["value"] == pytest.approx(metres["at"][0]["value"], rel=1e-4)
    assert feet["window"]["area"] == pytest.approx(box.area, rel=1e-6)


def test_swapped_degrees(read_text):
    window = layer(shapely.box(9, 48, 10, 49), 4326)
    with pytest.raises(DataError, match=r"x 48\.5.*x 9 to 10.*swapped"):
        read_text("lon,lat\n48.5,9.5", window=window)
    with pytest.raises(DataError, match=r"y 139\.7.*swapped"):
        read_text("lon,lat\n35.6,139.7")


def test_fields_given_latitude_first_need_a_crs_to_confirm_them(read_text):
    fields = {"x_field": "lat", "y_field": "lon"}
    with pytest.raises(DataError, match=r"swapped.*EPSG:4326"):
        read_text("lon,lat\n48.5,9.5", **fields)
    events = read_text("lon,lat\n48.5,9.5", **fields, src_crs=4326)
    assert events.frame.from_working(events.pattern.xy)[0] == pytest.approx([9.5, 48.5])


def test_degrees_are_not_taken_for_metres(read, read_text):
    with pytest.raises(DataError, match="--dst-crs"):
        read_text("lon,lat\n9.5,48.5\n9.6,48.4\n9.6,484", src_crs=32632)
    with pytest.raises(DataError, match="--dst-crs"):
        read(layer(shapely.Point(9.5, 48.5), 4326), src_crs=32632)
    mislabelled = table([*SPOTS, *np.zeros((60, 2))], "lon,lat")
    assert read_text(mislabelled, src_crs=32632).counts.used == 50


@pytest.mark.parametrize("crs", [32632, 32633, 25832, 3857, 3035])
def test_degrees_named_x_and_y_are_not_taken_for_metres(read_text, crs):
    degrees = table([(9.06, 48.76), (9.1, 48.8), (0, 0), (-999, -999), (9.08, 48.77)], "X,Y")
    for window in None, (9, 48, 10, 49), layer(SQUARE, 32632).to_crs(crs):
        with pytest.raises(DataError, match=r"longitudes and latitudes.*--src-crs EPSG:4326"):
            read_text(degrees, src_crs=crs, window=window)


@pytest.mark.parametrize("crs", [32632, 3857, 3031, "+proj=tmerc +lon_0=9 +lat_0=48"])
@pytest.mark.parametrize("side", [1, 20, 80])
def test_a_small_plot_is_in_metres(read, crs, side):
    plot = np.random.default_rng(0).uniform(0, side, (30, 2))
    assert read(plot, src_crs=crs).counts.used == 30
    assert read([[9, 48], [9.1, 48.1]], (0, 0, 50, 50), src_crs=crs).counts.used == 2


def test_no_point_inside(read):
    with pytest.raises(DataError, match=r"x 50\d+.*x 500000 to 510000.*window's CRS"):
        read(layer(shapely.points(SPOTS), 32633), layer(SQUARE, 32632))
    with pytest.raises(DataError, match="cross 180"):
        read(layer(shapely.Point(179, 1), 4326), layer(shapely.box(-170, 0, 170, 5), 4326))


def test_a_file_without_a_crs(read_text):
    assert read_text("Longitude,Latitude\n10,60").frame.source_crs.to_epsg() == 4326
    events = read_text(table(SPOTS), window=layer(SQUARE, 32632))
    assert events.frame.name == "EPSG:32632"
    assert "taken to be in the window's" in events.notes[0]
    assert read_text(table(SPOTS, "lon,lat"), window=layer(SQUARE, 32632)).counts.used == 50
    for window in None, layer(SQUARE, 32632).to_crs(4326):
        with pytest.raises(DataError, match="--src-crs"):
            read_text(table(SPOTS), window=window)


def test_a_window_without_a_crs_takes_the_points(read_text):
    with pytest.warns(UserWarning):
        layer(SQUARE, None).to_file("window.shp")
    events = read_text(table(SPOTS), window="window.shp", src_crs="EPSG:32632")
    assert (events.pattern.window.area, events.notes) == (SQUARE.area, [])
    assert read_window("window.shp", src_crs="none").frame.crs is None
    with pytest.raises(DataError, match="--src-crs"):
        read_window("window.shp")


def test_plain_numbers_are_not_projected(read):
    events = read(layer(shapely.Point(10, 60), 4326), (0, 0, 20, 80), src_crs="none")
    assert events.pattern.xy.tolist() == [[10, 60]]
    assert (events.pattern.window.area, events.frame.name) == (1600, None)


def test_overriding_a_stated_crs_is_noted(read):
    assert "overrides" in read(layer(shapely.points(SPOTS), 32633), src_crs=32632).notes[0]


@pytest.mark.parametrize("window", [None, SQUARE])
def test_rows_at_zero_are_missing(read_text, window):
    events = read_text(table([*SPOTS, (0, 0), (0, 0)]), window=window, src_crs=32632)
    assert (events.counts.missing, events.counts.used, events.frame.name) == (2, 50, "EPSG:32632")
    assert "(0, 0)" in events.notes[0]


def test_zero_is_a_place_among_other_places(read):
    near = np.vstack([np.random.default_rng(1).uniform(0, 1, (200, 2)), [0, 0]])
    assert read(near).counts.used == read(near, src_crs=4326).counts.used == 201
    assert read([[0, 0], [900, 900], [901, 900]], (0, 0, 1000, 1000)).counts.used == 3


def test_impossible_degrees_are_missing(read_text):
    events = read_text(table([(10, 60)] * 5 + [(-999, -999)], "lon,lat"))
    assert (events.counts.used, events.counts.missing) == (5, 1)
    assert events.notes == ["1 of 6 points has impossible degrees and was left out."]


def test_points_on_a_boundary_in_degrees_stay_inside(read):
    lon = np.linspace(-102, -94, 77)
    rim = np.column_stack([np.tile(lon, 2), np.repeat([37, 40], 77)])
    assert read(rim, (-102, 37, -94, 40), src_crs=4326).counts.outside == 0


def test_worldwide_points_are_on_the_sphere(read):
    events = read([[10, 89], [190, -50], [90, 0]], src_crs=4326)
    assert events.frame.spherical and events.pattern.xy.shape == (3, 3)
    assert events.pattern.window.area == pytest.approx(510.0656e12, rel=1e-6)


def test_several_inputs_share_a_frame_and_window():
    points = layer(shapely.points(SPOTS), 32632)
    one, other = read_together([Source(points.to_crs(4326)), Source(points, layer(SQUARE, 32632))])
    assert one.frame == other.frame and one.pattern.window is other.pattern.window
    assert one.pattern.xy == pytest.approx(other.pattern.xy, abs=1e-3)


def test_a_line_and_a_surface(read, read_text):
    line = read([0.5, 2, 7], (0, 5))
    assert (line.pattern.xy.tolist(), line.pattern.window.area) == ([[0.5], [2]], 5)
    assert read_text("X,Y,Z\n1,2,3\n0,0,0", surface=True).pattern.xy.tolist() == [
        [1, 2, 3],
        [0] * 3,
    ]
    assert read(layer(shapely.Point(1, 2, 3), None), surface=True).pattern.xy.tolist() == [
        [1, 2, 3]
    ]
    with pytest.raises(DataError, match="no z"):
        read([[1, 2]], surface=True)
    for points, window in ([[1, 2, 3]], None), ([1, 2], (0, 0, 3, 3)), ([[1, 2]], (0, 3)):
        with pytest.raises(UsageError):
            read(points, window)


def test_the_crs_that_fits_the_window_is_suggested(read_text):
    with pytest.raises(DataError, match="--src-crs EPSG:32755"):
        read_text(table(SPOTS), window=layer(SQUARE, 32755).to_crs(4326))


def test_the_corners_of_a_hull_in_another_crs_are_inside(read):
    points = layer(shapely.points(SPOTS), 32632).to_crs(4326)
    hull = layer(points.to_crs(32632).union_all().convex_hull, 32632)
    assert read(points, hull).counts.outside == 0
    assert read(points, hull.buffer(-0.05)).counts.outside == len(hull.get_coordinates()) - 1


def town(n=400, centre=(9, 48), spread=0.02):
    return np.random.default_rng(2).normal(centre, spread, (n, 2))


@pytest.mark.parametrize(
    ("points", "strays", "crs"),
    [
        (town(), [(9, -48)], 4326),
        (town(), [(48, 9), (11, 48), (11, 48), (-9, 48)], 4326),
        (town(25), [(11, 48)], 4326),
        (town(centre=(-95, 38), spread=(8, 4)), [(95, 38)], 4326),
        ((town(centre=(180, -17)) + 180) % 360 - 180, [(17, -17)], 4326),
        (SPOTS, [(505_000, 54_050_000)], 32632),
        (town(), [(90, 48)], "none"),
    ],
)
def test_strays_are_left_out(read, points, strays, crs):
    clean, events = read(points, src_crs=crs), read(np.vstack([points, strays]), src_crs=crs)
    assert (events.counts.outside, events.frame) == (len(strays), clean.frame)
    assert np.array_equal(events.pattern.xy, clean.pattern.xy)
    assert f"{len(points) + 1} at {strays[0]}" in events.notes[-1]
    assert "--window" in events.notes[-1]


@pytest.mark.parametrize(
    "points",
    [
        np.vstack([town(2000), town(5, (30, 20))]),
        np.vstack([town(), [(30, 20)] * 100]),
        np.vstack([town(10), [(30, 20)]]),
        np.vstack([town(), [(9.2, 48)]]),
        np.random.default_rng(0).uniform((-180, -80), (180, 80), (40, 2)),
        np.random.default_rng(0).standard_cauchy((3000, 2)) * 1e-3 + (9, 48),
    ],
    ids=["remote group", "busy place", "few", "suburb", "worldwide", "heavy tails"],
)
def test_far_points_that_are_no_strays_stay(read, points):
    assert read(points, src_crs=4326).counts.used == len(points)


def test_a_window_keeps_a_stray(read):
    assert read(np.vstack([town(), [11, 48]]), (8, 47, 12, 49), src_crs=4326).counts.outside == 0


def test_strays_are_judged_among_all_the_inputs():
    cases = layer(shapely.points([*town(50, spread=1e-4), (9.03, 48), (9, -48)]), 4326)
    controls = layer(shapely.points(town()), 4326).to_crs(32632)
    one, other = read_together([Source(cases), Source(controls)])
    assert (one.counts.outside, other.counts.outside, one.frame.spherical) == (1, 0, False)
