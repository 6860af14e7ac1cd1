"""Results as GeoPandas, xarray, Matplotlib and notebooks meet them."""

import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
from affine import Affine
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import spintens

SQUARE = shapely.box(500_000, 5_400_000, 510_000, 5_408_000)
PEAK = (502_000, 5_406_000)
HOSTILE = "<script>$\\bad{$"


@pytest.fixture(scope="module")
def points():
    rng = np.random.default_rng(7)
    xy = np.vstack(
        [rng.normal(PEAK, 300, (150, 2)), rng.uniform(*np.reshape(SQUARE.bounds, (2, 2)), (90, 2))]
    )
    fields = {
        "kind": np.where(np.arange(240) % 3, "b", HOSTILE),
        "date": pd.Timestamp("2020-01-20") + pd.to_timedelta(rng.integers(0, 71, 240), "D"),
        "year": rng.integers(2001, 2004, 240),
        "depth_km": rng.uniform(0, 30, 240),
    }
    return gpd.GeoDataFrame(fields, geometry=shapely.points(xy), crs=32632)


def estimate(points, **options):
    return spintens.estimate(points, SQUARE, **{"bandwidth": "500m"} | options)


@pytest.fixture(scope="module")
def fit(points):
    return estimate(points)


@pytest.fixture(scope="module")
def monthly(points):
    return estimate(points, by="kind", time="date", step="month", time_bandwidth="10d")


def test_at_takes_points_in_any_crs(points, fit, monthly):
    xy = points.get_coordinates().to_numpy()
    for given in points.to_crs(4326).rename_geometry("place"), points.geometry.to_crs(3857):
        np.testing.assert_allclose(fit.at(given), fit.at(xy), rtol=1e-6)
    np.testing.assert_allclose(monthly.at(points.to_crs(4326)), monthly.at(xy), rtol=1e-5)
    gaps = gpd.GeoSeries([None, shapely.Point(PEAK), shapely.Point(0, 0)], [5, 5, 1])
    np.testing.assert_array_equal(fit.at(gaps), [np.nan, *fit.at(PEAK), np.nan])
    assert fit.at(shapely.Point(PEAK)) == fit.at(PEAK)
    assert fit.at(points[:0]).shape == (0,)


def test_attributes(points, fit, monthly):
    assert (fit.bandwidth, fit.crs, fit.groups, fit.steps) == (500, points.crs, [], [])
    assert fit.total == fit.report["total"] == pytest.approx(240, rel=0.02)
    assert (monthly.groups, len(monthly.steps)) == ([HOSTILE, "b"], 3)
    own = spintens.estimate(points, SQUARE, by="kind", separately=True, selector="scott")
    assert own.bandwidth == {name: one["bandwidth"] for name, one in own.report["groups"].items()}
    fem = spintens.fem_density(points, SQUARE, smoothing="1km")
    assert (fem.smoothing, fem.bandwidth) == (1000, None)


def test_a_raster_is_an_array(fit):
    raster = fit.raster(res="200m", values="count")
    cells = np.asarray(raster, float)
    assert cells.shape == (1, 40, 50) and cells.sum() == pytest.approx(fit.total)
    assert "40 rows, 50 columns" in repr(raster)


@pytest.mark.parametrize("grid", [{"res": "200m"}, {"res": "0.002deg", "dst_crs": 4326}])
def test_rioxarray_writes_the_same_map(folder, fit, grid):
    fit.write("ours.tif", **grid)
    array = fit.to_xarray(**grid)
    assert (array.name, array.dims, array.units) == ("intensity", ("y", "x"), "events/km2")
    array.rio.to_raster("theirs.tif")
    with rasterio.open("ours.tif") as ours, rasterio.open("theirs.tif") as theirs:
        assert array.rio.crs == theirs.crs == ours.crs and np.isnan(theirs.nodata)
        assert theirs.transform.almost_equals(ours.transform, 1e-9)
        np.testing.assert_array_equal(theirs.read(), ours.read())
    with rioxarray.open_rasterio("ours.tif") as read:
        np.testing.assert_allclose(array.x, read.x)
        np.testing.assert_allclose(array.y, read.y)


@pytest.mark.filterwarnings("ignore:Transform that is non-rectilinear")
def test_a_turned_grid_keeps_its_place(folder, fit):
    turned = Affine.translation(501_000, 5_407_000) @ Affine.rotation(20) @ Affine.scale(200, -200)
    shape = {"width": 9, "height": 7, "count": 1, "dtype": "uint8"}
    rasterio.open("like.tif", "w", crs="EPSG:32632", transform=turned, **shape).close()
    array = fit.to_xarray(like="like.tif")
    assert "x" not in array.coords and array.rio.transform().almost_equals(turned)


def test_groups_dates_and_uncertainty_have_their_own_dimensions(monthly):
    dataset = monthly.to_xarray(res="400m", uncertainty=True)
    assert dataset.intensity.dims == ("group", "time", "y", "x") and dataset.rio.crs == "EPSG:32632"
    assert list(dataset.indexes["time"]) == list(pd.date_range("2020-01", periods=3, freq="MS"))
    assert dataset.complete.values.tolist() == [False, True, True]
    raster = monthly.raster(res="400m", uncertainty=True)
    bands = dict(zip((band.name for band in raster.bands), raster.read(), strict=True))
    one = dataset.sel(group="b", time="2020-02-01")
    for name, suffix in ("intensity", ""), ("lower", ", lower 95%"), ("upper", ", upper 95%"):
        np.testing.assert_array_equal(one[name], bands[f"b, 2020-02-01{suffix}"])


@pytest.mark.parametrize(
    ("options", "dimension", "starts"),
    [
        ({"time": "year", "time_bandwidth": 1}, "time", [2001, 2002, 2003]),
        ({"time": "date", "cycle": "week", "time_bandwidth": "1d"}, "time", ["Mon", "Tue", "Wed"]),
        ({"z_field": "depth_km", "z_step": "10km", "z_bandwidth": "5km"}, "depth", [0, 1e4, 2e4]),
        ({"by": "kind", "estimator": "adaptive", "pilot": "1km"}, "group", [HOSTILE, "b"]),
    ],
)
def test_other_dimensions(points, options, dimension, starts):
    fit = estimate(points, **options)
    array = fit.to_xarray(res="400m", values="count")
    assert array.dims == (dimension, "y", "x") and list(array[dimension].values[:3]) == starts
    assert float(array.sum()) == pytest.approx(fit.total, rel=1e-4)


def test_plain_numbers_have_no_crs():
    array = spintens.estimate([[1, 1], [2, 3]], (0, 0, 4, 4), bandwidth=1).to_xarray(res=1)
    assert array.rio.crs is None and array.y.values.tolist() == [3.5, 2.5, 1.5, 0.5]


def test_every_result_shows_its_gist(points, fit, monthly):
    compared = spintens.compare(points, window=SQUARE, group="kind", permutations=19, bandwidth=500)
    gists = [
        (fit, "500 m"),
        (monthly, "3, from 2020-01-01 to 2020-03-01"),
        (spintens.fem_density(points, SQUARE, smoothing="1km"), "1,000 m"),
        (spintens.select(points, SQUARE, selector="scott"), "scott"),
        (spintens.select(points, SQUARE, selector="scott", by="kind", separately=True), "160"),
        (spintens.cluster(fit), "significance"),
        (compared, f"{compared.p_value:.4g}"),
        (spintens.validate(points, SQUARE, estimator="fixed", folds=2), "uniform"),
        (spintens.contour(monthly), "km²"),
        (spintens.simulate(SQUARE, events=5), "poisson"),
    ]
    for result, gist in gists:
        assert gist in repr(result) and gist in result._repr_html_()
        assert "<script" not in result._repr_html_() and len(repr(result).splitlines()) < 30
    assert HOSTILE in repr(monthly) and "&lt;script&gt;" in monthly._repr_html_()


def test_notes_are_escaped_too(fit):
    ranges = spintens.contour(fit)
    ranges.report["notes"].append(HOSTILE)
    assert "Note: &lt;script&gt;" in ranges._repr_html_()


def test_a_plot_is_in_the_coordinates_of_the_crs(fit):
    ax = Figure().subplots()
    assert fit.plot(ax) is ax
    np.testing.assert_allclose(ax.get_xlim(), (500_000, 510_000), atol=60)
    np.testing.assert_allclose(ax.get_ylim(), (5_400_000, 5_408_000), atol=60)
    (image,) = ax.images
    row, column = np.unravel_index(image.get_array().argmax(), image.get_array().shape)
    peak = (image.get_transform() - ax.transData).transform((column, row))
    assert np.hypot(*(peak - PEAK)) < 150
    assert np.diff(ax.lines[-1].get_xdata()) == pytest.approx(2000, rel=0.01)  # the scale bar


def test_panels(monthly):
    figure = Figure()
    panels = monthly.plot(figure.subplots(1, 2), step="2020-02-01", res="400m")
    assert [ax.get_title() for ax in panels] == [f"{HOSTILE}, 2020-02-01", "b, 2020-02-01"]
    FigureCanvasAgg(figure).draw()
    one = monthly.plot(Figure().subplots(), group="b", step="2020-03-01", res="400m")
    assert one.get_title() == "b, 2020-03-01"
    with pytest.raises(spintens.UsageError, match="has 3 panels"):
        monthly.plot(panels[0], group="b", res="400m")
    with pytest.raises(spintens.UsageError, match="no group 'c'"):
        monthly.plot(group="c")
    assert len(monthly.plot(res="400m")) == 6
    pyplot.close()


def test_the_other_pictures(points, fit):
    first, second, third = Figure().subplots(3)
    clusters = spintens.cluster(fit, clusters=1)
    marks = clusters.plot(first).collections[-1].get_offsets()
    np.testing.assert_allclose(marks, clusters.modes.get_coordinates())
    test = spintens.compare(points, window=SQUARE, against="uniform", permutations=39)
    outline = test.plot(second).collections[-1]
    to_crs = outline.get_transform() - second.transData
    assert to_crs.transform_path(outline.get_paths()[0]).get_extents().contains(*PEAK)
    chosen = spintens.select(points, SQUARE, selector="cvl")
    assert chosen.plot(third).lines[1].get_xdata()[0] == chosen.bandwidth


def test_a_fit_gives_what_its_files_give(folder, points, fit, check_report):
    fit.write("map.tif")
    fit.write("coarse.tif", res="400m", values="count")
    for given, path in (fit, "map.tif"), (fit.raster(res="400m", values="count"), "coarse.tif"):
        ours, theirs = spintens.contour(given), spintens.contour(path)
        assert ours.polygons.equals(theirs.polygons) and ours.report == theirs.report
        drawn = spintens.simulate(given, seed=3)
        assert drawn.points.equals(spintens.simulate(intensity=path, seed=3).points)
        assert (
            check_report(drawn.write("drawn.gpkg", overwrite=True))["window"]["source"] == "the map"
        )
    half = gpd.GeoSeries([shapely.box(500_000, 5_400_000, 505_000, 5_408_000)], crs=32632)
    ours, theirs = (spintens.simulate(half, intensity=one) for one in (fit, "map.tif"))
    assert ours.points.equals(theirs.points)


@pytest.mark.parametrize(
    ("method", "options"),
    [("estimate", {"estimator": "fixed"}), ("fem_density", {"smoothing": "1km"})],
)
def test_clusters_of_a_fit_are_those_of_its_points(points, method, options):
    ours = spintens.cluster(getattr(spintens, method)(points, SQUARE, **options))
    theirs = spintens.cluster(points, SQUARE, **options)
    assert ours.report == theirs.report and ours.points.equals(theirs.points)
    assert len(ours.modes) > 0


def test_what_a_fit_cannot_do_is_refused(fit, monthly):
    with pytest.raises(spintens.UsageError, match="bandwidth has no effect with a Fit"):
        spintens.cluster(fit, bandwidth=100)
    with pytest.raises(spintens.UsageError, match="not with time"):
        spintens.cluster(monthly)
    with pytest.raises(spintens.DataError, match=r"^The map has 6 bands"):
        spintens.simulate(monthly)


def test_the_files_of_a_fit_are_never_replaced(save):
    fit = spintens.estimate(save([PEAK] * 3, SQUARE), bandwidth="1km")
    before = Path("in.gpkg").read_bytes()
    for function in spintens.cluster, spintens.contour, spintens.simulate:
        with pytest.raises(spintens.SpintensError, match="input"):
            function(fit).write("in.gpkg", overwrite=True)
    assert Path("in.gpkg").read_bytes() == before


def test_xarray_and_matplotlib_load_only_when_used():
    script = (
        "import sys, spintens; repr(spintens.estimate([[0, 0], [1, 1]], bandwidth=1));"
        "assert not {'xarray', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
