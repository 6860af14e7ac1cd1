import csv
from datetime import date
from pathlib import Path

import geopandas as gpd
import pytest
import shapely

from spintens.errors import UsageError
from spintens.io.read import read_layer
from spintens.io.write.outputs import Outputs
from spintens.io.write.vector import write_layers

pytestmark = pytest.mark.usefixtures("folder")
POINTS = shapely.points([(500_000, 5_400_000), (500_100, 5_400_200)])


def written(path, **layers):
    with Outputs() as outputs:
        write_layers(outputs, path, layers)
    return outputs.notes


def layer(geometry=POINTS, crs=32632, **columns):
    return gpd.GeoDataFrame(columns, geometry=geometry, crs=crs)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "geojsonl", "fgb", "kml", "parquet"])
def test_every_format_keeps_the_rows_in_order(suffix):
    written(f"a.{suffix}", a=layer(POINTS[::-1], value=[1.5, 2.5]))
    back = (gpd.read_parquet if suffix == "parquet" else gpd.read_file)(f"a.{suffix}")
    assert shapely.distance(back.to_crs(32632).geometry.to_numpy(), POINTS[::-1]).max() < 0.02
    assert list(back["value"].astype(float)) == [1.5, 2.5]


def test_a_geopackage_holds_layers_and_awkward_columns():
    written("a.gpkg", one=layer(fid=["x", "x"], geom=[1, 2], A=[1, 2], a=[3, 4]), two=layer([]))
    back = gpd.read_file("a.gpkg", layer="one")
    assert back.drop(columns="geometry").values.tolist() == [["x", 1, 1, 3], ["x", 2, 2, 4]]
    assert gpd.read_file("a.gpkg", layer="two").empty


def test_what_a_format_cannot_hold_is_said():
    with pytest.raises(UsageError, match=r"Use \.gpkg"):
        written("a.shp", one=layer(), two=layer())
    with pytest.raises(UsageError, match="no vector format"):
        written("a.tif", one=layer())
    assert "a_long_nam" in " ".join(written("a.shp", one=layer(a_long_name=[1, 2])))
    assert written("b.gpkg", one=layer(crs=None)) == []


def test_text_in_a_csv_stays_text():
    columns = {"=h": ["=1+1", "@x"], "a": ["-3.5", "Åre"], "b": [-1, 2], "x": ["+a", None]}
    written("a.csv", a=layer(**columns))
    with open("a.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=h", "a", "b", "x", "x_", "y"],
            ["'=1+1", "-3.5", "-1", "'+a", "500000.0", "5400000.0"],
            ["'@x", "Åre", "2", "", "500100.0", "5400200.0"],
        ]


def test_a_shape_too_long_for_a_spreadsheet_is_left_out():
    (note,) = written("a.csv", a=layer([POINTS[0].buffer(9, quad_segs=999)], n=[1]))
    assert "no shapes" in note and Path("a.csv").read_text("utf-8-sig").split() == ["n", "1"]


def test_polygons_in_a_csv_are_wkt():
    written("a.csv", a=layer([shapely.box(0, 0, 1, 1)], n=[1]))
    with open("a.csv", encoding="utf-8-sig", newline="") as file:
        assert shapely.from_wkt(next(csv.DictReader(file))["wkt"]).area == 1


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "fgb"])
def test_attributes_keep_their_types(suffix):
    written(f"a.{suffix}", a=layer(day=[date(2024, 3, 31), None], none=[None, None]))
    back = gpd.read_file(f"a.{suffix}")
    assert back["day"][0].date() == date(2024, 3, 31) and back["none"].isna().all()


def test_a_shapefile_shortens_names_between_letters():
    names = ["expected_Überfall", "expected_Überflutung"]
    (note,) = written("a.shp", a=layer(**{name: [k, k] for k, name in enumerate(names)}))
    assert gpd.read_file("a.shp").iloc[0, :2].to_dict() == {"expected_": 0, "expected_1": 1}
    assert "'expected_Überflutung' is 'expected_1'" in note


@pytest.mark.parametrize("suffix", ["geojson", "geojsonl", "kml"])
@pytest.mark.parametrize("crs", [4326, 32760])
def test_polygons_are_cut_at_180_degrees(suffix, crs):
    across = layer([shapely.box(179, -18, 181, -17).segmentize(0.1)], 4326).to_crs(crs)
    written(f"a.{suffix}", a=across)
    (shape,) = gpd.read_file(f"a.{suffix}").geometry
    assert shape.is_valid and shape.area == pytest.approx(2, rel=1e-3)
    assert shape.bounds[::2] == (-180, 180)


@pytest.mark.parametrize("name", ["wow!/a.gpkg", "wow!/a!b;c.shp", "a;b.geojson"])
def test_odd_paths(name):
    Path("wow!").mkdir()
    written(name, a=layer(n=[1, 2]))
    assert list(read_layer(name)["n"]) == [1, 2]


@pytest.mark.parametrize(
    ("suffix", "numbers"),
    [
        ("shp", [2**53 + 1, 2**62]),
        ("shp", [1.5e25, 2.0]),
        ("shp", [1e-20, 0.0]),
        ("gpkg", [2**64 - 1, 3]),
    ],
)
def test_numbers_too_long_for_a_format_keep_their_digits(suffix, numbers):
    (note,) = written(f"a.{suffix}", a=layer(n=numbers, plain=[0.5, 7]))
    back = gpd.read_file(f"a.{suffix}")
    assert (
        "'n'" in note and list(back.n) == list(map(str, numbers)) and list(back.plain) == [0.5, 7]
    )
