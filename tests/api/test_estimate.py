"""The Python API, with what only it takes: tables, arrays and results in memory."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from pytest import approx

import spintens
from tests.square import CENTRE, CORNER, box, clustered


def test_a_file_a_table_and_an_array_give_the_same_estimate(save, check_report):
    xy = clustered()
    file = save(xy, box())
    tables = [gpd.read_file(file, layer=layer) for layer in ("points", "window")]
    fits = [
        spintens.estimate(file),
        spintens.estimate(*tables),
        spintens.estimate(xy, box(), src_crs=32632),
        spintens.estimate(spintens.read(file)),
    ]
    for fit in fits:
        assert check_report(fit.report)["bandwidth"] == approx(fits[0].report["bandwidth"])
        assert fit.at(xy) == approx(fits[0].at(xy))


def test_the_api_and_the_command_give_the_same_report_and_map(cli, save):
    file = save(clustered(), box())
    report = cli(f"estimate {file} --res 100m --per ha --at 505000,5405000 -o command.tif")
    fit = spintens.estimate(file)
    assert fit.write("api.tif", res="100m", per="ha", at=[CENTRE]) == report
    with rasterio.open("command.tif") as raster:
        np.testing.assert_array_equal(fit.raster(res="100m", per="ha").read(), raster.read())


def test_what_select_found_is_a_bandwidth():
    events = spintens.read(clustered(), box(), src_crs=32632)
    chosen = spintens.select(events, selector="cvl", kernel="quartic")
    for bandwidth in (chosen, chosen.report):
        report = spintens.estimate(events, bandwidth=bandwidth).report
        assert (report["kernel"], report["bandwidth"]) == ("quartic", chosen.report["bandwidth"])


def test_groups_and_steps_are_leading_dimensions():
    groups, times = np.arange(400) % 2, np.linspace(0, 2.9, 400)
    given = {"bandwidth": (300, 200), "time_bandwidth": 1, "src_crs": "none"}
    fit = spintens.estimate(clustered(), box(), by=groups, time=times, step=1, **given)
    found = fit.at([CENTRE, CORNER + 1, CENTRE, CORNER - 1])
    assert found.shape == (2, 3, 4)
    assert np.isnan(found).all(axis=(0, 1)).tolist() == [False, False, False, True]
    assert list(fit.intensities) == ["0", "1"]


def test_a_pattern_on_a_line(check_report):
    fit = spintens.estimate(np.array([0.0, 50.0]), (0, 100), bandwidth=2, src_crs="none")
    peak = 1 / (2 * np.sqrt(2 * np.pi))
    assert fit.at([0, 50]) == approx([2 * peak, peak], rel=1e-3)
    assert check_report(fit.report)["total"] == approx(2)
    assert fit.report["unit"] == "events/unit"


def test_adding_to_a_table_leaves_the_original_alone():
    zones = gpd.GeoDataFrame({"name": ["west"]}, geometry=[box(5_000, 10_000)], crs=32632)
    result = spintens.estimate([CENTRE], box(), bandwidth="1km", src_crs=32632).add_to(zones)
    assert list(result["expected"]) == approx([0.5], rel=1e-3)
    assert (result.crs, list(zones.columns)) == (zones.crs, ["name", "geometry"])


def test_options_for_reading_are_refused_once_the_events_are_read():
    events = spintens.read(clustered(), src_crs="none")
    with pytest.raises(spintens.UsageError, match="read"):
        spintens.estimate(events, weight="n")


def test_one_value_serves_where_several_may_be_given(folder):
    fit = spintens.estimate([CENTRE], box(), bandwidth="100m", src_crs=32632)
    (place,) = fit.write("map.tif", res="100m", at=tuple(CENTRE), co="COMPRESS=LZW")["at"]
    assert place["value"] == approx(15.915, rel=1e-3)
    with rasterio.open("map.tif") as raster:
        assert raster.compression.name == "lzw"
    assert list(spintens.contour("map.tif", 50).polygons["percent"]) == [50]


def test_arguments_of_the_wrong_kind_are_told_the_right_one():
    table = gpd.GeoSeries.from_xy(*clustered(41).T)
    for x, y in (table.x, table.y), (list(table.x), list(table.y)):
        with pytest.raises(spintens.UsageError, match=r"\(n, 2\)"):
            spintens.estimate(x, y)
    fit = spintens.estimate(clustered(), bandwidth=100)
    with pytest.raises(spintens.UsageError, match="add_to"):
        fit.at(table.buffer(10))
    with pytest.raises(spintens.UsageError, match="write the GeoSeries"):
        spintens.contour(table)


def test_a_misspelt_keyword_is_told_the_right_one():
    with pytest.raises(spintens.UsageError, match=r"estimate\(\).*'bandwith'.*'bandwidth'"):
        spintens.estimate([CENTRE], bandwith=100)
    with pytest.raises(spintens.UsageError, match=r"select\(\).*'res'.*`write`"):
        spintens.select([CENTRE], res=100)
    with pytest.raises(spintens.UsageError, match="'overwrite'"):
        spintens.estimate([CENTRE], bandwidth=100).write("map.tif", overwite=True)
