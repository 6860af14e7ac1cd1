"""Every format gives the same events, whole files and standard input alike."""

import gzip
import io
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import spintens
from spintens.errors import DataError
from spintens.io.read.formats import kml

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


def placemark(k, more=""):
    fields = f'<Data name="w"><value>{k + 1}</value></Data>'
    fields += '<Data name="late"><value>x</value></Data>' * (k > 150)
    point = f"<Point><coordinates>{9 + k / 1000},48</coordinates></Point>" * (k != 77)
    return f"<Placemark>{more}<ExtendedData>{fields}</ExtendedData>{point}</Placemark>\n"


def kml_of(body):
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'


MARKS = [placemark(k) for k in range(200)]


@pytest.mark.parametrize(
    ("last", "is_cut"),
    [
        ("", True),
        (placemark(0, f"<description><![CDATA[{''.join(MARKS)}]]></description>"), True),
        (f"<!-- {''.join(MARKS)} -->", False),
    ],
    ids=["plain", "quoted", "commented out"],
)
def test_kml_in_pieces_gives_what_it_gives_whole(read_text, monkeypatch, last, is_cut):
    text = kml_of("".join([*MARKS, last]))
    whole = read_text(text, "in.kml", weight="w")
    monkeypatch.setattr(kml, "_PIECE", 2000)
    assert (len(list(kml._in_pieces(text.encode()))) > 10) == is_cut
    pieces = read_text(text, "in.kml", weight="w")
    assert pieces.counts == whole.counts and whole.counts.missing == 1
    assert pieces.table().equals(whole.table()) and "late" in whole.table()


def test_kml_in_pieces_hides_no_folder_and_no_damage(read_text, monkeypatch):
    monkeypatch.setattr(kml, "_PIECE", 2000)
    folders = "".join(f"<Folder><name>f{n}</name>{''.join(MARKS)}</Folder>" for n in (1, 2))
    with pytest.raises(DataError, match=r"'f1', 'f2'.*--layer"):
        read_text(kml_of(folders), "in.kml")
    with pytest.raises(DataError, match=r"in\.kml"):
        read_text(kml_of("".join(MARKS))[:-3000], "in.kml")


@pytest.mark.parametrize(
    "name", ["window.csv", "a b!c.gpkg", "a#b?c;d.geojson", "zip:é!%20.shp", "IN.CSV"]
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


def test_plain_files_are_read_without_pandas(folder):
    write(WINDOW, "w.shp")
    POINTS.get_coordinates().to_csv("p.csv")
    script = (
        "import sys, spintens\n"
        f"for name in {write(POINTS, 'p.gpkg')!r}, 'p.csv': spintens.read(name, 'w.shp')\n"
        "assert not {'pandas', 'geopandas', 'dask', 'pyarrow.compute'} & set(sys.modules)\n"
        "import geopandas; assert len(geopandas.read_file('p.gpkg')) == 300"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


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
