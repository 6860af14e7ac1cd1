from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import shapely

import spintens
from spintens.analysis import raster as rasters
from spintens.geometry.frame import Frame
from spintens.io.raster import RasterField, raster_frame
from spintens.io.write import geotiff

TOWN = "estimate sample_data/town.gpkg --bandwidth 300"
SQUARE = shapely.box(500_000, 5_400_000, 510_000, 5_410_000)


def test_the_file_describes_itself(cli, monkeypatch):
    monkeypatch.setattr(rasters, "_PIXELS_AT_ONCE", 128**2)
    monkeypatch.setattr(geotiff, "_OVERVIEWS_ABOVE", 300)
    cli(f"{TOWN} --by kind --per ha --res 10m -o map.tif")
    with rasterio.open("map.tif") as file:
        assert file.crs.to_epsg() == 32632 and file.dtypes == ("float32",) * 2
        assert file.descriptions == ("theft", "vandalism") and file.units == ("events/ha",) * 2
        assert np.isnan(file.nodata) and file.profile["tiled"] and file.compression is not None
        assert file.overviews(1)[0] == 2
        values, tags = file.read(2, masked=True).astype(float), file.tags(2)
    stored = [
        float(tags[f"STATISTICS_{name}"]) for name in ("MINIMUM", "MAXIMUM", "MEAN", "STDDEV")
    ]
    assert stored == pytest.approx([values.min(), values.max(), values.mean(), values.std()], 1e-9)
    assert float(tags["STATISTICS_VALID_PERCENT"]) == pytest.approx(100 * (~values.mask).mean())
    assert sorted(path.name for path in Path().glob("map*")) == [
        "map.qml",
        "map.report.json",
        "map.tif",
    ]


def test_old_statistics_and_overviews_go_with_the_old_file(cli):
    cli(f"{TOWN} -o map.tif")
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("map.tif", "r+") as file:
        file.build_overviews([2])
    Path("map.tif.aux.xml").write_text("<PAMDataset/>")
    assert Path("map.tif.ovr").exists()
    cli(f"{TOWN} --per ha -o map.tif --overwrite")
    assert not list(Path().glob("map.tif.*"))


def test_like_copies_the_grid(cli):
    cli(f"{TOWN} --dst-crs EPSG:4326 --res 0.002deg -o a.tif")
    cli(f"{TOWN} --like a.tif -o b.tif")
    with rasterio.open("a.tif") as a, rasterio.open("b.tif") as b:
        assert (a.crs, a.transform) == (b.crs, b.transform)
        np.testing.assert_allclose(a.read(), b.read(), rtol=1e-5)


def test_too_many_cells_are_refused_before_the_fit(cli, monkeypatch):
    monkeypatch.setattr(spintens.Fit, "__init__", None)
    assert "Use --res 0.2m" in cli.fails(f"{TOWN} --res 1cm -o a.tif", status=2)


def test_a_map_without_a_pixel_is_refused(cli):
    assert "finer --res" in cli.fails(f"{TOWN} --res 1000km -o a.tif", status=1)


def test_values_beyond_float32_are_refused(cli, save):
    points = save((505_000, 5_405_000), SQUARE, w=[1e45])
    line = f"estimate {points} --bandwidth 900 --weight w -o a.tif"
    assert "float32" in cli.fails(line, status=1)


@pytest.mark.parametrize("bandwidth", ["1mm", "10000km"])
@pytest.mark.parametrize("window", [SQUARE, None])
def test_extreme_bandwidths_keep_their_events(cli, save, bandwidth, window):
    points = save([(505_003, 5_405_007), (502_001, 5_401_002)], window)
    cli(f"estimate {points} --bandwidth {bandwidth} -o a.tif")
    with rasterio.open("a.tif") as file:
        assert np.nansum(file.read()) * file.res[0] ** 2 / 1e6 == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize("option", ["COMPRESS=LZW", "compress=none", "TILED=NO", "BLOCKXSIZE=512"])
def test_creation_options_take_effect(cli, option):
    cli(f"{TOWN} --res 100 -o a.tif --co {option}")
    name, value = option.lower().split("=")
    with rasterio.open("a.tif") as file:
        assert str(file.profile.get(name)).lower() == {"no": "false"}.get(value, value)


@pytest.mark.parametrize(
    "option", ["LZW", "COMPRES=LZW", "COMPRESS=X", "COMPRESS=JPEG", "NODATA=0", "BLOCKXSIZE=7"]
)
def test_bad_creation_options(cli, option):
    assert option in cli.fails(f"{TOWN} -o a.tif --co {option}", status=2)


def test_the_style_spans_the_values_and_users_text_stays_text(cli, save):
    points = save([(505_000, 5_405_000)] * 2, SQUARE, kind=['<a b="&">\x01', "z\nz"])
    cli(f"estimate {points} --bandwidth 500 --by kind -o a.tif")
    stops = [float(item.get("value")) for item in ElementTree.parse("a.qml").iter("item")]
    with rasterio.open("a.tif") as file:
        assert file.descriptions == ('<a b="&"> ', "z z")
        assert stops == sorted(stops) and (stops[0], stops[-1]) == (0, file.read().max())


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
def test_a_raster_read_back_as_a_field(folder, crs):
    fit = spintens.estimate("sample_data/town.gpkg", bandwidth=600)
    fit.write("a.tif", dst_crs=crs)
    field, xy = RasterField("a.tif", fit.events.frame), fit.events.pattern.xy
    assert np.nanmedian(np.abs(field.at(xy) / fit.at(xy) - 1)) < 0.01
    assert np.isnan(field.at(np.array([[0.0, 0.0], [np.nan, np.inf]]))).all()
    assert field.unit == "events/km2"
    frame, window = raster_frame("a.tif")
    assert window.contains(frame.to_working(xy, fit.events.frame.crs)).all()
    with pytest.raises(spintens.DataError, match="needs 3"):
        RasterField("a.tif", Frame(), bands=3)
