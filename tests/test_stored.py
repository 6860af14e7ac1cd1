"""Reports, a mesh and rasters from the first release still open, and give the same maps."""

import io
import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose

STORED = Path(__file__).parent / "stored"
TOWN = "sample_data/town.gpkg"
QUARTERS = "--time date --step quarter"


@pytest.fixture(autouse=True)
def stored_files(folder):
    shutil.copytree(STORED, folder, dirs_exist_ok=True)


def load(name):
    return json.loads(Path(name).read_text())


def pixels(name):
    with rasterio.open(name) as file:
        return file.read()


def layout(name):
    with rasterio.open(name) as file:
        return file.transform, file.crs, file.shape, file.descriptions, file.units


def assert_same_map(new, old, factors=1):
    """Within the accuracy that docs/kernels.md gives for rasters."""
    assert layout(new) == layout(old)
    expected = pixels(old) * np.reshape(factors, (-1, 1, 1))
    assert_allclose(pixels(new), expected, rtol=0, atol=1e-4 * np.nanmax(expected))


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("*.json")))
def test_a_report_fits_the_schema(name, check_report):
    check_report(load(name))


@pytest.mark.parametrize(
    ("report", "options", "raster"),
    [
        ("select.json", "", "fixed.tif"),
        ("fixed.report.json", "", "fixed.tif"),
        ("adaptive.report.json", "", "adaptive.tif"),
        ("groups.report.json", "--by kind", "groups.tif"),
    ],
)
def test_a_report_as_the_bandwidth_gives_its_map(cli, report, options, raster):
    cli(f"estimate {TOWN} --bandwidth {report} {options} --like {raster} -o new.tif")
    assert_same_map("new.tif", raster)


def test_a_report_on_standard_input_gives_its_map(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("select.json").read_bytes())))
    cli(f"estimate {TOWN} --bandwidth - --res 250m -o new.tif")
    assert_same_map("new.tif", "fixed.tif")


def test_a_report_with_time_gives_each_step_its_shape_and_a_total_from_the_counts(cli):
    """The first release smoothed the totals: see the changelog."""
    new = cli(f"estimate {TOWN} {QUARTERS} --bandwidth time.report.json --like time.tif -o new.tif")
    afresh = cli(f"estimate {TOWN} {QUARTERS} --at 505700,5404500")
    totals = [step["fitted"] for step in afresh["step_totals"]]
    assert new["totals"] == "counts"
    assert_allclose([step["fitted"] for step in new["step_totals"]], totals)

    new_sums, old_sums = (np.nansum(pixels(name), axis=(1, 2)) for name in ("new.tif", "time.tif"))
    assert_allclose(new_sums / old_sums.sum(), np.divide(totals, new["total"]), rtol=1e-3)
    assert_same_map("new.tif", "time.tif", factors=new_sums / old_sums)


@pytest.mark.parametrize(
    ("name", "mesh"), [("fem", "--mesh-size 500m"), ("on-mesh", "--mesh mesh.gpkg")]
)
@pytest.mark.parametrize(("option", "key"), [("--smoothing", "length"), ("--lambda", "lambda")])
def test_a_mesh_and_the_reported_smoothing_give_their_map(cli, name, mesh, option, key):
    old = load(f"{name}.report.json")
    smoothing = old["smoothing"][key]
    new = cli(f"fem-density {TOWN} {mesh} {option} {smoothing} --like {name}.tif -o new.tif")
    assert new["mesh"] == pytest.approx(old["mesh"])
    assert_same_map("new.tif", f"{name}.tif")


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.tif")))
def test_a_raster_has_contours_and_keeps_its_report(cli, name):
    cli(f"contour {name}.tif --levels 50 -o {name}.gpkg")
    transform, _, shape, *_ = layout(f"{name}.tif")
    rows, columns = np.indices(shape).reshape(2, -1)
    x, y = np.array(rasterio.transform.xy(transform, rows, columns, offset="ul"))
    cells = shapely.box(x, y - 250, x + 250, y)
    outlines = gpd.read_file(f"{name}.gpkg").sort_values("band").geometry
    for outline, band in zip(outlines, np.nan_to_num(pixels(f"{name}.tif")), strict=True):
        covered = shapely.area(shapely.intersection(cells, outline)) / 250**2
        assert covered @ band.ravel() / band.sum() == pytest.approx(0.5, abs=0.01)
    assert load(f"{name}.report.json") == load(STORED / f"{name}.report.json")


def test_a_raster_is_a_reference_for_compare(cli):
    cli("simulate --intensity fixed.tif -o alike.gpkg")
    cli(f"simulate -w {TOWN} --events 2000 -o even.gpkg")
    test = "--against fixed.tif --bandwidth 500m --permutations 99"
    assert cli(f"compare alike.gpkg {test}")["test"]["p_value"] > 0.05
    assert cli(f"compare even.gpkg {test}")["test"]["p_value"] == pytest.approx(0.01)


def test_a_raster_is_an_intensity_for_simulate(cli):
    cli("simulate --intensity fixed.tif -o drawn.gpkg")
    total = load("fixed.report.json")["total"]
    drawn = gpd.read_file("drawn.gpkg", layer="points")
    assert len(drawn) == pytest.approx(total, abs=4 * total**0.5)


def test_a_raster_and_its_report_are_replaced_in_place(cli):
    new = cli(f"estimate {TOWN} --bandwidth select.json --res 250m -o fixed.tif --overwrite")
    assert load("fixed.report.json") == new
    assert_same_map("fixed.tif", STORED / "fixed.tif")
