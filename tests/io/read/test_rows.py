"""Geometries, weights, filters, replicates and groups: every row is accounted for."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from spintens.errors import DataError, UsageError
from spintens.geometry.locations import count_distinct
from spintens.io.read import Counts, read_layer


def saved(*wkt, name="in.gpkg", **fields):
    gpd.GeoDataFrame(fields, geometry=shapely.from_wkt(wkt), crs=32632).to_file(name)
    return name


def test_null_empty_and_nan_points_are_missing(read):
    events = read(saved("POINT (5e5 5e6)", None, "POINT EMPTY", "POINT (NaN NaN)", "POINT (5e5 1)"))
    assert events.counts == Counts(read=5, used=2, outside=0, missing=3)
    assert events.pattern.xy.tolist() == [[5e5, 5e6], [5e5, 1]]


@pytest.mark.parametrize("kind", ["Z (5e5 1 7)", "M (5e5 1 7)", "ZM (5e5 1 7 8)"])
@pytest.mark.parametrize("flavor", ["iso", "extended"])
def test_z_and_m_are_ignored(read, kind, flavor):
    wkb = shapely.to_wkb(shapely.from_wkt(f"POINT {kind}"), flavor=flavor)
    events = read(pd.DataFrame({"shape": [wkb, None]}), src_crs=32632)
    assert events.pattern.xy.tolist() == [[5e5, 1]]


def test_each_member_of_a_multipoint_is_an_event(read):
    name = saved("MULTIPOINT (5e5 1, 5e5 2)", "MULTIPOINT EMPTY", "POINT (5e5 3)", w=[2, 9, 3])
    events = read(name, weight="w")
    assert events.counts == Counts(4, 3, 0, 1)
    assert events.pattern.weights.tolist() == events.table()["w"].tolist() == [2, 2, 3]
    assert events.table().geometry.y.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("wkt", "word"),
    [("LINESTRING (0 0, 1 1)", "lines"), ("POLYGON ((0 0, 1 0, 1 1, 0 0))", "polygons")],
)
def test_other_shapes_are_no_events(read, wkt, word):
    with pytest.raises(DataError, match=f"holds {word}"):
        read(saved("POINT (1 1)", wkt))


def test_points_are_no_window(read):
    with pytest.raises(DataError, match="holds Point"):
        read(saved("POINT (1 1)"), "in.gpkg")


@pytest.mark.parametrize(
    ("wkt", "area"),
    [
        (["POLYGON ((0 0, 1000 1000, 1000 0, 0 1000, 0 0))"], 0.5e6),
        (["POLYGON ((0 0, 600 0, 600 600, 0 600, 0 0))"] * 2 + [None], 0.36e6),
        ([shapely.box(0, 0, 600, 600).wkt, shapely.box(300, 0, 900, 600).wkt], 0.54e6),
        (
            ["POLYGON ((0 0, 900 0, 900 900, 0 900, 0 0), (500 500, 600 500, 600 600, 500 500))"],
            805e3,
        ),
        (["GEOMETRYCOLLECTION (POINT (1 1), POLYGON Z ((0 0 1, 800 0 1, 0 800 1, 0 0 1)))"], 320e3),
    ],
)
def test_the_window_is_what_its_polygons_cover(read, wkt, area):
    window = read([[100, 400]], saved(*wkt), src_crs="none").pattern.window
    assert window.area == area and window.shape.is_valid


def test_weights(read_text):
    events = read_text("lon,lat,N\n9,48,3\n9,49,\n9,50,0\n9,51,0.5", weight="n")
    assert (events.counts, events.pattern.weights.tolist()) == (Counts(4, 3, 0, 1), [3, 0.5])
    for bad in "-1", "many", "inf", '"1,234"':
        with pytest.raises(DataError, match=r"Row 2 .* in 'n'"):
            read_text(f"lon,lat,n\n9,48,3\n9,49,{bad}", weight="n")
    with pytest.raises(DataError, match="weight 0"):
        read_text("lon,lat,n\n9,48,0", weight="n")
    with pytest.raises(DataError, match="'lon', 'lat', 'n'"):
        read_text("lon,lat,n\n9,48,0", weight="count")


@pytest.mark.parametrize("name", ["in.gpkg", "in.shp", "in.csv", "in.parquet", "in.xlsx", "memory"])
def test_filters_mean_the_same_everywhere(read, name):
    frame = pd.DataFrame({"lon": [9.0] * 4, "lat": [1.0, 2, 3, 4], "year": [9, 10, 11, None]})
    frame["the kind"] = ["a", "it's", "a", None]
    if name.endswith(("gpkg", "shp")):
        gpd.GeoDataFrame(
            frame, geometry=gpd.points_from_xy(frame.lon, frame.lat, crs=4326)
        ).to_file(name)
    elif name != "memory":
        getattr(frame, f"to_{name[3:]}".replace("xlsx", "excel"))(name, index=False)
    points = frame if name == "memory" else name
    for where, rows in [
        ("year >= 10", [2, 3]),
        ("\"the kind\" = 'it''s' OR YEAR IS NULL", [2, 4]),
        ("\"the kind\" IN ('a') AND lat < 2", [1]),
    ]:
        assert read(points, where=where).table().geometry.y.tolist() == rows
    for where in "year >", "age = 3", "year > 99", "1 = 1; DROP TABLE rows":
        with pytest.raises(DataError, match="filter"):
            read(points, where=where)


def test_field_names_stay_text(read):
    odd = 'a"; DROP TABLE "in" --'
    assert read(saved("POINT (5e5 1)", **{odd: [4]}), weight=odd).pattern.total == 4


def test_replicates_count_also_when_their_events_are_outside(read):
    options = {"replicate": ["b", "a", "c", None], "window": (0, 0, 5, 5)}
    points = [[1, 1], [2, 2], [9, 9], [3, 3]]
    pattern = read(points, **options).pattern
    assert (pattern.replicates, pattern.replicate.tolist()) == (3, [1, 0])
    assert read(points, replicates=10, **options).pattern.total == 0.2
    with pytest.raises(DataError, match="fewer than the 3"):
        read(points, replicates=2, **options)


def test_groups(read_text):
    events = read_text(
        "lon,lat,k\n9,1,10\n9,2, 9\n9,3,10.0\n9,4,\n9,80,7", window=(0, 0, 20, 20), by="k"
    )
    assert [(k, v.tolist()) for k, v in events.groups.items()] == [("9", [1]), ("10", [0, 2])]
    assert events.counts == Counts(5, 3, 1, 1) and "'7'" in events.notes[-1]
    events = read_text("lon,lat,k\n9,1,é\n9,2,e\u0301\n9,3,É", by="k")
    assert list(events.groups) == ["É", "é"] and "much alike" in events.notes[0]


def test_too_many_groups(read):
    with pytest.raises(DataError, match="limit is 5,000"):
        read(np.ones((5001, 2)), by=np.arange(5001))


@pytest.mark.parametrize(
    "options",
    [{"x_field": "a"}, {"step": "day"}, {"z_unit": "m"}, {"window_where": "1=1"}, {"layer": "a"},
     {"weight": [1, 2]}, {"replicates": 0}, {"window": (3, 0, 1, 1)}],
)  # fmt: skip
def test_options_that_cannot_take_effect(read, options):
    with pytest.raises(UsageError):
        read([[1, 2]], **options)


def test_distinct_locations():
    xy = np.random.default_rng(0).integers(-30, 30, (40_000, 2)).astype(float)
    assert count_distinct(np.vstack([xy, -0.0 * xy])) == len(np.unique(xy, axis=0))


def test_a_layer_keeps_its_attributes(read_text):
    read_text("code;lon;lat;n\n007;9,5;48,5;2\n008;9,6;48,5;")
    features = read_layer("in.csv")
    assert features["code"].tolist() == ["007", "008"] and features["n"][0] == 2
    assert (features.crs.to_epsg(), features.geometry.x.tolist()) == (4326, [9.5, 9.6])


@pytest.mark.parametrize("name", ["in.csv", "in.gpkg"])
@pytest.mark.parametrize(
    ("where", "replicates"),
    [
        ("size = 9", 6),
        ("year >= 2013", 3),
        ("year >= 2013 AND size = 9", 3),
        ("day >= '2013-01-01' AND size = 9", 3),
        ("method = 'new' AND size = 9", 2),
        ("year <> 2012", 5),
    ],
)
def test_a_filter_empties_replicates_or_chooses_among_them(read, name, where, replicates):
    year = np.repeat(np.arange(2010, 2016), 4)
    table = pd.DataFrame({"lon": 9.0, "lat": 48.0, "year": year, "size": np.arange(24) % 4})
    table["day"] = [f"{y}-0{k % 4 + 1}-15" for k, y in enumerate(year)]
    table["method"] = np.where(year >= 2014, "new", "old")
    table.loc[[1, 17], "size"] = 9
    table.to_csv("in.csv")
    saved(*["POINT (5e5 1)"] * 24, **table)
    events = read(name, replicate="year", where=where)
    assert events.pattern.replicates == replicates
    assert ["still counts" in note for note in events.notes] == [True] * ("size" in where)
    assert read(name, replicate="year", where=where, replicates=8).pattern.replicates == 8


def test_gaps_among_numbered_replicates_are_noted(read):
    events = read(np.ones((3, 2)), replicate=[2010, 2011, 2014])
    assert events.pattern.replicates == 3
    assert "'2012', '2013'" in events.notes[0] and "--replicates 5" in events.notes[0]
    assert read(np.ones((3, 2)), replicate=[17, 230, 4711]).notes == []


@pytest.mark.parametrize("crs", [32632, 4326])
@pytest.mark.parametrize(("gap", "parts"), [(0.01, 1), (0.3, 1), (2, 4)])
def test_slivers_between_districts_are_closed(read, crs, gap, parts):
    corners = np.array([(x, y) for x in (500_000, 503_000) for y in (0, 3000)])
    districts = gpd.GeoSeries(shapely.box(*corners.T, *(corners.T + 3000 - gap)), crs=32632)
    districts[0] -= shapely.box(500_100, 100, 500_103, 103)
    window = read([[501_000, 1000]], districts.to_crs(crs), src_crs=32632).pattern.window
    polygons = shapely.get_parts(window.shape)
    assert (len(polygons), shapely.get_num_interior_rings(polygons).sum()) == (parts, 1)
    assert window.area == pytest.approx(districts.area.sum(), rel=2e-4)


def test_a_window_without_slivers_is_unchanged(read):
    shape = shapely.Point(500_000, 0).buffer(900) - shapely.Point(500_300, 0).buffer(700)
    assert read([[499_200, 0]], shape, src_crs=32632).pattern.window.shape.equals_exact(shape, 0)


def test_a_row_without_a_place_is_left_out_whatever_it_holds_beside_multipoints(read_text):
    rows = "wkt;n\nMULTIPOINT (9 48, 9 49);2\n;all\nPOINT (9 50);{}"
    assert read_text(rows.format(3), weight="n", src_crs=4326).counts == Counts(4, 3, 0, 1)
    with pytest.raises(DataError, match=r"Row 3.*'many'"):
        read_text(rows.format("many"), weight="n", src_crs=4326)
