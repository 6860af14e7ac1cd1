from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine

import spintens
from sample_data import make

TOWN = "sample_data/town.gpkg"


@pytest.mark.parametrize(
    "process",
    ["poisson", "matern --radius 200m --size 3", "lgcp --scale 300m", "regular --radius 50"],
)
def test_a_simulated_file_is_ready_for_the_other_commands(cli, process):
    made = cli(f"simulate -w {TOWN} -n 500 --replicates 4 --process {process} -o s.gpkg")
    read = cli("estimate s.gpkg --replicate replicate --bandwidth 1km --at 505000,5404000")
    assert read["points"] == made["points"] and read["replicates"] == 4
    assert read["total"] == pytest.approx(500, rel=0.15)


def test_a_raster_gives_its_intensity_in_its_own_unit(cli):
    total = cli(f"estimate {TOWN} --bandwidth 300m --per ha --dst-crs EPSG:4326 -o t.tif")["total"]
    assert cli("simulate --intensity t.tif -o s.csv")["points"]["used"] == pytest.approx(
        total, 0.08
    )
    assert list(pd.read_csv("s.csv")) == ["longitude", "latitude"]
    cli(f"estimate {TOWN} --bandwidth 300m --values density -o d.tif")
    assert "--events" in cli.fails("simulate --intensity d.tif -o e.csv", status=2)


@pytest.mark.parametrize(
    ("unit", "northern"), [("events/cell", 0.5), ("People per pixel", 0.5), ("", 0.347)]
)
def test_cells_in_degrees_hold_equal_amounts_only_if_the_unit_says_so(cli, save, unit, northern):
    """Of the area from 0° to 80° north, 1 − sin 40° / sin 80° lies beyond 40°."""
    place = {"crs": "EPSG:4326", "transform": Affine(2, 0, 0, 0, -2, 80), "dtype": "float32"}
    with rasterio.open("r.tif", "w", "GTiff", 20, 40, 1, **place) as file:
        file.write(np.full((1, 40, 20), 5, np.float32))
        file.units = [unit]
    points = spintens.simulate(intensity="r.tif", events=None if unit else 4000).points
    assert len(points) == pytest.approx(4000, rel=0.05)
    assert (points.geometry.y > 40).mean() == pytest.approx(northern, abs=0.025)
    save(points.get_coordinates().to_numpy(), shapely.box(0, 0, 40, 80), crs=4326)
    tests = (cli(f"compare in.gpkg --against {a} --permutations 39") for a in ("r.tif", "uniform"))
    assert [report["test"]["p_value"] < 0.05 for report in tests] == [False, bool(unit)]
    if unit:
        assert "--per" in cli.fails("simulate --intensity r.tif --per ha -o s.gpkg", status=2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-n 5", "--window"),
        (f"-w {TOWN}", "--events"),
        (f"-w {TOWN} -n 5 --radius 1km", "no effect"),
        (f"-w {TOWN} -n 5 --process matern", "needs --radius"),
        (f"-w {TOWN} -n 5 --process thomas", "not known"),
        (f"-w {TOWN} -n 1e12", "limit"),
    ],
)
def test_refusals(cli, options, words):
    assert words in cli.fails(f"simulate {options} -o s.gpkg", status=2)


def test_the_sample_data_are_what_their_script_makes(folder):
    make.main(folder)
    for name in ("town.gpkg", "town_points.shp"):
        made, kept = (
            gpd.read_file(where / name, layer=0) for where in (folder, Path("sample_data"))
        )
        pd.testing.assert_frame_equal(made, kept)
