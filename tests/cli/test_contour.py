import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Geod
from rasterio.enums import ColorInterp

import spintens
from spintens.api import contour as contour_api

SQUARE = shapely.box(500_000, 5_400_000, 510_000, 5_410_000)
CENTRE = (505_000, 5_405_000)
DISCS = [43_552, 188_227]  # −2π σ² log(1 − p) for 50% and 95% at σ = 100 m


def raster(values, crs=32632, name="map.tif", **profile):
    bands = np.array(values, np.float32, ndmin=3)
    profile.setdefault("transform", Affine(10, 0, 500_000, 0, -10, 5_400_000))
    count, height, width = bands.shape
    crs = crs and f"EPSG:{crs}"
    with rasterio.open(
        name, "w", "GTiff", width, height, count, crs, dtype="float32", **profile
    ) as file:
        file.write(bands)
    return name


def areas(report):
    return [level["area"] for level in report["levels"]]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--res 33m",
        "--values count",
        "--dst-crs EPSG:3857",
        "--dst-crs EPSG:4326 --values count",
    ],
)
def test_one_point_gives_the_discs(cli, save, options):
    cli(f"estimate {save(CENTRE, SQUARE)} --bandwidth 100 -o map.tif {options}")
    report = cli("contour map.tif --levels 50,95 -o ranges.gpkg")
    assert areas(report) == pytest.approx(DISCS, rel=0.01)
    thresholds = [level["threshold"] for level in report["levels"]]
    assert thresholds == pytest.approx([15.915 * 0.5, 15.915 * 0.05], rel=0.05)
    ranges = gpd.read_file("ranges.gpkg").to_crs(32632).sort_values("percent")
    assert ranges.is_valid.all() and list(ranges.area) == pytest.approx(areas(report), rel=2e-3)
    assert ranges.centroid.distance(shapely.Point(CENTRE)).max() < 2
    assert json.loads(Path("ranges.report.json").read_text()) == report


def test_a_contour_runs_to_the_edge_of_the_data(cli, save):
    cli(f"estimate {save((500_000, 5_400_000), SQUARE)} --bandwidth 100 -o map.tif")
    assert areas(cli("contour map.tif -o a.gpkg")) == pytest.approx(np.divide(DISCS, 4), rel=0.01)
    assert gpd.read_file("a.gpkg").within(SQUARE).all()


def test_polygons_hold_their_share_of_a_real_pattern(cli):
    fit = spintens.estimate("sample_data/town.gpkg", bandwidth=250, by="kind")
    fit.write("map.tif", uncertainty=True)
    ranges = spintens.contour("map.tif", [25, 80])
    assert list(ranges.polygons["band"].unique()) == [1, 5] and ranges.polygons.is_valid.all()
    held = fit.add_to(ranges.polygons)
    for row in held.to_dict("records"):
        share = row[f"expected_{row['name']}"] / fit.intensities[row["name"]].total
        assert 100 * share == pytest.approx(row["percent"], abs=0.5)


def test_areas_on_the_globe_are_true(cli, save):
    points = save([(175, 60), (-70, -30)], shapely.box(-180, -90, 180, 90), crs=4326)
    cli(f"estimate {points} --bandwidth 300km -o map.tif")
    report = cli("contour map.tif --levels 50 -o a.gpkg")
    assert areas(report) == pytest.approx([2 * DISCS[0] * 3000**2], rel=0.01)
    shape = gpd.read_file("a.gpkg").geometry[0]
    assert Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] == pytest.approx(
        areas(report)[0], rel=2e-3
    )


def test_level_cells_are_taken_together_with_a_note(cli):
    report = cli(f"contour {raster(np.ones((4, 5)), crs=None)} --levels 50 -o a.gpkg")
    assert areas(report) == pytest.approx([2000]) and "holds 100%" in report["notes"][0]
    assert report["length_unit"] == "unit"


def test_a_single_hot_cell(cli):
    report = cli(f"contour {raster(np.pad([[7]], 3))} -o a.gpkg")
    cell = shapely.box(500_030, 5_399_960, 500_040, 5_399_970)
    shares = gpd.read_file("a.gpkg").intersection(cell).area
    assert list(shares) == pytest.approx([95, 50], abs=1.1) and len(report["levels"]) == 2


def test_noise_with_holes_gives_valid_polygons(cli):
    values = np.random.default_rng(0).integers(-1, 4, (2, 40, 50))
    values[1] = 0
    report = cli(f"contour {raster(values, nodata=-1)} --levels 10,50,99 -o a.gpkg")
    ranges = gpd.read_file("a.gpkg").sort_values("percent")
    assert ranges.is_valid.all() and list(ranges.area) == pytest.approx(areas(report))
    assert "Band 2 has no pixel above zero" in report["notes"][-1]


@pytest.mark.parametrize("nodata", [None, -1])
def test_an_alpha_band_is_the_mask(cli, nodata):
    values, alpha = np.ones((4, 10)), np.zeros((4, 10))
    values[:, 5:], alpha[:, :5] = 9, 255
    with rasterio.open(raster([values, alpha], nodata=nodata), "r+") as file:
        file.colorinterp = [ColorInterp.gray, ColorInterp.alpha]
    report = cli("contour map.tif --levels 99 -o a.gpkg")
    assert areas(report) == pytest.approx([2000], rel=0.01) and not report["notes"]
    points = spintens.simulate(intensity="map.tif", events=200).points
    assert len(points) > 150 and points.geometry.x.max() < 500_050


def test_a_large_raster_is_averaged_first(cli, save, monkeypatch):
    monkeypatch.setattr(contour_api, "MOST_CELLS", 300**2)
    cli(f"estimate {save(CENTRE, SQUARE)} --bandwidth 500 --res 20 --values count -o map.tif")
    report = cli("contour map.tif -o a.gpkg")
    assert areas(report) == pytest.approx(np.multiply(DISCS, 25), rel=0.01)
    assert report["levels"][0]["threshold"] == pytest.approx(15.915 / 50, rel=0.01)


def test_the_rasters_own_report_stays(cli, save):
    made = cli(f"estimate {save(CENTRE, SQUARE)} --bandwidth 500 -o map.tif")
    cli("contour map.tif -o map.gpkg --overwrite")
    assert json.loads(Path("map.report.json").read_text()) == made
    assert Path("map.contour.report.json").exists()


@pytest.mark.parametrize("levels", ["0", "100", "0.5,0.95", "half", "", "nan"])
def test_bad_levels(cli, levels):
    line = f"contour {raster([[1]])} -o a.gpkg --levels"
    assert "percentages" in cli.fails(line, levels, status=2)


def test_bad_rasters(cli):
    assert "negative" in cli.fails(f"contour {raster([[1, -9999]])} -o a.gpkg", status=1)
    assert "no band with events" in cli.fails(f"contour {raster([[0, 0]])} -o a.gpkg", status=1)
    assert "no file" in cli.fails("contour absent.tif -o a.gpkg", status=1)
    assert "as a raster" in cli.fails("contour sample_data/town.gpkg -o a.gpkg", status=1)
    whole = Path(raster(np.ones((200, 200)))).read_bytes()
    Path("map.tif").write_bytes(whole[:50_000])
    assert "as a raster" in cli.fails("contour map.tif -o a.gpkg", status=1)
