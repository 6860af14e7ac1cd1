"""Every format gives the same events, whole files and standard input alike."""

import gzip
import io
import json
import shutil
import sys
import warnings
import zipfile
from pathlib import Path

import geoarrow.pyarrow as geoarrow
import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS, Geod

import spintens
from spintens.errors import DataError
from spintens.io.read.formats import parquet

XY = np.random.default_rng(0).uniform([9, 48], [9.1, 48.1], (300, 2)).round(6)
POINTS = gpd.GeoDataFrame({"n": np.arange(1, 301)}, geometry=shapely.points(XY), crs=4326)
WINDOW = gpd.GeoDataFrame(
    {"n": [1]},
    geometry=[shapely.box(9, 48, 9.1, 48.08) - shapely.box(9.02, 48.02, 9.05, 48.05)],
    crs=4326,
)


def zipped(frame, name):
    Path("packed/inner").mkdir(parents=True)
    write(frame, f"packed/inner/{name.removesuffix('.zip')}")
    Path("packed/readme.txt").write_text("About")
    shutil.make_archive(name.removesuffix(".zip"), "zip", "packed")
    shutil.rmtree("packed")


def write(frame, name):
    suffix = name.partition(".")[2]
    if name.endswith(".zip"):
        zipped(frame, name)
    elif suffix == "csv.gz":
        Path(name).write_bytes(gzip.compress(frame.to_csv().encode()))
    elif suffix in ("csv", "tsv"):
        frame.to_csv(name, sep="," if suffix == "csv" else "\t")
    elif suffix == "xlsx":
        frame.to_wkt().to_excel(name)
    elif suffix.endswith("parquet"):
        frame.to_parquet(name, geometry_encoding="geoarrow" if "native" in name else "WKB")
    else:
        frame.to_file(name, driver={"gdb": "OpenFileGDB", "kml": "LIBKML"}.get(suffix))
    return name


FORMATS = ["gpkg", "shp", "shp.zip", "gpkg.zip", "gdb.zip", "geojson", "geojsonl", "fgb",
           "kml", "gdb", "parquet", "native.parquet", "csv", "tsv", "csv.gz", "csv.zip",
           "xlsx"]  # fmt: skip
pytestmark = pytest.mark.filterwarnings("ignore:Field n of type")


def assert_same(events, expected):
    assert events.counts == expected.counts
    order = np.argsort(events.pattern.weights)
    assert events.pattern.weights[order].tolist() == expected.pattern.weights.tolist()
    assert events.pattern.xy[order] == pytest.approx(expected.pattern.xy, abs=0.001)
    assert events.pattern.window.area == pytest.approx(expected.pattern.window.area, rel=1e-6)


@pytest.mark.parametrize("suffix", FORMATS)
def test_points_and_windows_in_every_format(read, suffix):
    points, window = write(POINTS, f"p.{suffix}"), write(WINDOW, f"w.{suffix}")
    crs = 4326 if "sv" in suffix or suffix == "xlsx" else None
    events = read(points, window, weight="n", src_crs=crs)
    assert_same(events, read(POINTS, WINDOW, weight="n"))
    assert {Path(points).absolute(), Path(window).absolute()} <= set(events.inputs)
    assert events.table()["n"].astype(int).tolist() == events.pattern.weights.tolist()


@pytest.mark.parametrize("suffix", [s for s in FORMATS if s not in ("shp", "gdb", "csv.zip")])
def test_standard_input(read, monkeypatch, suffix):
    content = Path(write(POINTS, f"p.{suffix}")).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_same(read("-", WINDOW, weight="n", src_crs=4326), read(POINTS, WINDOW, weight="n"))


def test_a_partitioned_data_set(read):
    table = POINTS.get_coordinates().set_axis(["lon", "lat"], axis=1)
    table.assign(n=POINTS["n"], year=POINTS["n"] % 3 + 9).to_parquet("set", partition_cols=["year"])
    Path("set/_SUCCESS").touch()
    assert_same(read("set", WINDOW, weight="n"), read(POINTS, WINDOW, weight="n"))
    groups = read("set", by="year", where="year >= 10").groups
    assert {label: len(rows) for label, rows in groups.items()} == {"10": 100, "11": 100}


def test_choice_of_layers(read):
    POINTS.to_file("in.gpkg", layer="thefts")
    WINDOW.to_file("in.gpkg", layer="city")
    assert read("in.gpkg").pattern.window is None
    assert read("in.gpkg", "in.gpkg").counts == read("in.gpkg", window_layer="city").counts
    POINTS[:5].to_file("in.gpkg", layer="pumps")
    with pytest.raises(DataError, match=r"'thefts', 'pumps'.*--layer"):
        read("in.gpkg")
    with pytest.raises(DataError, match=r"no such layer.*'city'"):
        read("in.gpkg", layer="town")
    POINTS[:9].to_file("in.gpkg", layer="points")
    WINDOW.to_file("in.gpkg", layer="window")
    assert (read("in.gpkg").counts.read, read("in.gpkg", layer="pumps").counts.read) == (9, 5)
    assert read("in.gpkg").pattern.window is not None


def test_the_folders_of_a_kml_file_are_layers(read_text):
    mark = "<Placemark><Point><coordinates>9,48</coordinates></Point></Placemark>"
    folders = "".join(f"<Folder><name>f{n}</name>{mark * n}</Folder>" for n in (1, 2))
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    with pytest.raises(DataError, match=r"'f1', 'f2'.*--layer"):
        read_text(text, "in.kml")
    assert read_text(text, "in.kml", layer="f2").counts.used == 2


@pytest.mark.parametrize(
    "name", ["window.csv", "a b!c.gpkg", "a#b?c;d.geojson", "zip:é!%20.shp", "IN.CSV", "a;b.gpkg"]
)
def test_odd_file_names(read, name):
    shutil.copy(write(POINTS, f"p{Path(name).suffix.lower()}"), name)
    for part in Path().glob("p.*"):
        shutil.copy(part, Path(name).with_suffix(part.suffix))
    assert read(name, src_crs=4326).counts.used == 300


def test_the_parts_of_a_shapefile_are_inputs(read):
    assert {".shp", ".dbf", ".prj"} <= {p.suffix for p in read(write(POINTS, "p.shp")).inputs}


@pytest.mark.parametrize("suffix", [s for s in FORMATS if s not in ("gdb", "csv", "tsv")])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
def test_a_cut_file_is_refused_or_whole(read, suffix, share):
    path = Path(write(POINTS, f"p.{suffix}"))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    try:
        assert read(path, weight="n", src_crs=4326).counts.used == 300
    except DataError as error:
        assert path.name in str(error) and "\n" not in str(error)


def test_a_feature_that_gdal_would_skip_is_refused(read_text):
    text = POINTS.to_json()
    with pytest.raises(DataError, match="299 of its 300"):
        read_text(text.replace('"Feature"', '"feature "', 1), "in.geojson")


def test_a_cut_attribute_table_is_refused(read):
    write(POINTS, "p.shp")
    Path("p.dbf").write_bytes(Path("p.dbf").read_bytes()[:2000])
    with pytest.raises(DataError, match=r"p\.shp"):
        read("p.shp", weight="n")


@pytest.mark.parametrize("name", ["absent.gpkg", "https://localhost/a.gpkg", "."])
def test_what_is_no_file(read, name):
    Path("sample_data").unlink()
    with pytest.raises(DataError, match=r"does not exist|no vector layer"):
        read(name)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.integers(0, 99), st.sampled_from([4326, 4258, 3857, 32632, 32633, 3035, 31467, 4807]))
def test_row_order_and_crs_do_not_matter(seed, code):
    places = POINTS[:20]
    expected = spintens.estimate(POINTS, WINDOW, bandwidth="500m", weight="n").add_to(places)
    shuffled = POINTS.sample(frac=1, random_state=seed).to_crs(code)
    window = WINDOW.segmentize(0.005).to_crs(code)
    found = spintens.estimate(shuffled, window, bandwidth="500m", weight="n").add_to(places)
    # The scale of zone 33 is off by 0.2% here, and so are the bandwidth and the unit of area.
    assert found["value"].to_numpy() == pytest.approx(expected["value"], rel=0.01, nan_ok=True)


def test_row_order_does_not_move_the_frame(read):
    forward, backward = read(POINTS), read(POINTS[::-1])
    assert forward.pattern.xy.tolist() == backward.pattern.xy[::-1].tolist()


@pytest.mark.parametrize("suffix", ["geojson", "geojsonl", "geojsons", "json"])
def test_text_in_geojson_is_not_rewritten(read_text, suffix):
    times = ["13/03/20 02:30:00 PM", "14/03/20 02:30:00 AM"]
    collection = json.loads(POINTS[:2].assign(t=times).to_json())
    text = {
        "geojson": json.dumps(collection, indent=1),
        "geojsons": "".join(f"\x1e{json.dumps(f, indent=1)}\n" for f in collection["features"]),
    }.get(suffix, "\n".join(map(json.dumps, collection["features"])))
    assert read_text(text, f"in.{suffix}").table()["t"].tolist() == times


@pytest.mark.parametrize("kind", ["Polygon", "Unknown"])
def test_a_window_of_arcs(read, kind):
    ring = "CIRCULARSTRING(500000 5321000,510000 5321000,500000 5321000)"
    arcs = f"MULTISURFACE(CURVEPOLYGON({ring}))"
    Path("arcs.csv").write_text(f'WKT,id\n"{arcs}",1\n')
    table = pyogrio.read_arrow("arcs.csv", columns=[])[1].rename_columns(["geom"])
    with warnings.catch_warnings(action="ignore"):
        pyogrio.write_arrow(table, "w.gpkg", None, None, "geom", kind, "EPSG:32632")
    assert read(POINTS, "w.gpkg").pattern.window.area == pytest.approx(np.pi * 25e6, rel=2e-3)
    for file in "w.gpkg", "arcs.csv":
        with pytest.raises(DataError, match=r"arcs|no geometries"):
            read(file)


def test_a_shapefile_that_does_not_state_its_encoding(read):
    POINTS[:2].assign(kind=["Café", "Müll"]).to_file("p.shp", encoding="latin1")
    Path("p.cpg").unlink()
    with pytest.raises(DataError, match=r"'kind'.*--encoding"):
        read("p.shp", by="kind")
    assert list(read("p.shp", by="kind", encoding="latin1").groups) == ["Café", "Müll"]


def archive(members):
    with zipfile.ZipFile("in.zip", "w") as file:
        for name, text in members.items():
            file.writestr(name, text)
    return "in.zip"


def test_tables_with_the_same_columns_are_one_layer(read):
    months = {"01/street.csv": "lon,lat,n\n9,48,1", "02/street.csv": "n,lon,lat\n2,9,49"}
    extras = {"readme.txt": "About\nthese data", "empty.txt": "", "codes.csv": "n,word\n1,a"}
    assert read(archive(months | extras), weight="n").pattern.weights.tolist() == [1, 2]
    file = archive(months | {"01/stops.csv": "lon,lat\n9,48"})
    with pytest.raises(DataError, match="--layer"):
        read(file)
    assert read(file, layer="street").counts.used == 2


def test_a_darwin_core_archive_is_its_occurrences(read):
    table = "decimalLatitude\tdecimalLongitude\n48\t9\n49\t9"
    file = archive({"occurrence.txt": table, "verbatim.txt": table, "meta.xml": "<archive/>"})
    assert read(file).counts.read == 2


@pytest.mark.parametrize("body", ["<wpt {0}/>", "<trk><trkseg><trkpt {0}/></trkseg></trk>"])
def test_empty_layers_are_not_meant(read_text, body):
    text = '<?xml version="1.0"?><gpx version="1.1">' + body.format('lat="48" lon="9"') + "</gpx>"
    assert read_text(text, "in.gpx").counts.used == 1


@pytest.mark.parametrize("name", ["p.gml", "p.tab", "p.mif", "p.kmz"])
def test_rarer_formats_in_an_archive(read, name):
    Path("packed").mkdir()
    POINTS.to_file(f"packed/{name}", driver="LIBKML" if "kmz" in name else None)
    for part in Path("packed").iterdir() if name == "p.tab" else ():
        part.rename(part.with_name(part.name.upper()))
    assert read(shutil.make_archive("in", "zip", "packed"), weight="n").pattern.total == 45_150


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_lines_in_parquet_are_no_events(read, encoding):
    lines = gpd.GeoDataFrame(geometry=[shapely.LineString(XY[:3])], crs=4326)
    lines.to_parquet("in.parquet", geometry_encoding=encoding)
    with pytest.raises(DataError, match="holds lines"):
        read("in.parquet")


def geoparquet(frame, name, **described):
    column = {"encoding": "WKB", "geometry_types": []} | described
    geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": column}}
    table = pa.table({"shape": frame.geometry.to_wkb()}, metadata={"geo": json.dumps(geo)})
    pq.write_table(table, name)
    return name


def test_spherical_edges_follow_great_circles(read):
    corners = [(0, 45), (20, 45), (20, 55), (0, 55)]
    window = gpd.GeoSeries([shapely.Polygon(corners)])
    area = read(POINTS, geoparquet(window, "w.parquet", edges="spherical")).pattern.window.area
    geodesic = Geod(ellps="WGS84").polygon_area_perimeter(*np.transpose(corners))[0]
    assert area == pytest.approx(geodesic, rel=1e-4)
    assert read(POINTS, geoparquet(window, "w.parquet")).pattern.window.area > 1.005 * area


def test_a_crs_in_other_words_is_the_same(read):
    Path("set").mkdir()
    for number in range(2):
        crs = CRS(32632).to_json_dict() | {"$schema": f"v0.{number}"}
        geoparquet(POINTS[number::2].to_crs(32632), f"set/{number}.parquet", crs=crs)
    assert read("set").counts.used == 300


@pytest.mark.parametrize("crs", ["srid:32632", "projjson:key", "srid:0", "EPSG:999999"])
def test_the_crs_of_parquets_own_geometries(read, crs):
    kind = geoarrow.wkb().with_crs(crs)
    shapes = kind.wrap_array(pa.array(POINTS.to_crs(32632).geometry.to_wkb()))
    with pq.ParquetWriter("in.parquet", pa.schema({"g": kind}), store_schema=False) as file:
        file.write(pa.table({"g": shapes}))
        file.add_key_value_metadata({"key": CRS(32632).to_json()})
    is_known = crs in ("srid:32632", "projjson:key")
    events = read("in.parquet", src_crs=None if is_known else 32632)
    assert (events.counts.used, events.frame.name) == (300, "EPSG:32632")


def test_a_bug_of_ours_is_not_called_damage(read, monkeypatch):
    monkeypatch.setattr(parquet, "stated_crs", None)
    parquet._crs_of.cache_clear()
    with pytest.raises(TypeError):
        read(write(POINTS, "p.parquet"))
