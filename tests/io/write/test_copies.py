"""What is copied from a user's layer comes out as it went in, and their other layers stay."""

import csv
import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine

import spintens
from spintens.io.read import read_layer
from tests.square import box, clustered

ROWS = 60
XY = clustered(ROWS)
QUICK = "--bandwidth 500m"


def random_fields(seed):
    rng = np.random.default_rng(seed)

    def column(values, kind=None):
        return pa.array(list(values), kind, mask=rng.random(ROWS) < 0.2 * rng.integers(2))

    seconds = rng.integers(0, 2e9, ROWS)
    clocks = seconds.astype("M8[s]").astype(str)
    return {
        "id": column(rng.integers(2**60, 2**62, ROWS)),
        "small": column(rng.integers(-99, 99, ROWS), pa.int16()),
        "size": column(rng.normal(size=ROWS)),
        "single": column(rng.random(ROWS, np.float32)),
        "open": column(rng.random(ROWS) < 0.5),
        "Größe": column(rng.choice(["007", "12E3", " a ", "", "NA", "Åre\n2", "\ufffd"], ROWS)),
        "day": column((seconds // 86_400).tolist(), pa.date32()),
        "when": column((seconds * 1000 + 5).tolist(), pa.timestamp("ms")),
        "zoned": column(np.char.add(clocks, rng.choice(["+02:00", "-05:30", "Z"], ROWS))),
        "none": pa.nulls(ROWS, pa.int32()),
        "blob": column([rng.bytes(3) for _ in range(ROWS)]),
    }


def copies(cli, save, file):
    """By --at, and by cluster."""
    cli(f"estimate {save(XY, box())} {QUICK} --at {file} -o at.gpkg")
    cli(f"cluster {file} {QUICK} -o clusters.gpkg")
    return [("at.gpkg", "at"), ("clusters.gpkg", "points")]


def stored(file, layer, fields):
    table = pyogrio.read_arrow(file, layer, return_fids=True, datetime_as_string=True)[1]
    values = table.select(fields).to_pydict()
    values["zoned"] = [time and time.replace(".000", "") for time in values["zoned"]]
    return values, [(field.type, field.metadata) for field in table.select(fields).schema]


@pytest.mark.parametrize(("seed", "fid"), [(0, "fid"), (1, "OBJECTID"), (2, "fid")])
def test_a_random_layer_keeps_its_values_types_and_ids(cli, save, seed, fid):
    fields = {fid: pa.array(np.arange(ROWS) * (seed + 1) + 1), **random_fields(seed)}
    table = pa.table({**fields, "geom": shapely.to_wkb(shapely.points(XY))})
    zoned = table.schema.field("zoned").with_metadata({"GDAL:OGR:type": "DateTime"})
    table = table.cast(table.schema.set(table.schema.get_field_index("zoned"), zoned))
    geometry = {"geometry_name": "geom", "geometry_type": "Point", "crs": "EPSG:32632"}
    pyogrio.write_arrow(table, "mine.gpkg", **geometry, layer_options={"FID": fid})
    for file, layer in copies(cli, save, "mine.gpkg"):
        assert stored(file, layer, list(fields)) == stored("mine.gpkg", "mine", list(fields))
        assert pyogrio.read_info(file, layer)["fid_column"] == fid


@pytest.mark.parametrize("seed", range(2))
def test_random_parquet_keeps_its_values_and_types(cli, save, seed):
    fields = random_fields(seed) | {"tags": pa.array([[k, None] for k in range(ROWS)])}
    table = pa.table({**fields, "x": XY[:, 0], "y": XY[:, 1]})
    pq.write_table(table, "mine.parquet")
    cli(f"estimate {save(XY, box())} {QUICK} --at mine.parquet -o at.parquet")
    copy = pq.read_table("at.parquet", columns=table.column_names)
    assert copy.to_pydict() == table.to_pydict()
    assert [str(kind).removeprefix("large_") for kind in copy.schema.types] == [
        str(kind) for kind in pq.read_schema("mine.parquet").types
    ]


CELLS = {
    "id": ["12E3", "7", ""],
    "part": ["1.10", "2.5", "007"],
    "phone": ["+4971112345", "+49 711 1", "-1.5e-3"],
    "mixed": ["3", "2.5", ""],
    "count": ["0", "", "-12"],
    "real": ["3.0", "0.1", ""],
    "note": ["NA", 'a "b", c', "Café \ufffd"],
    "lon": ["9.0500", "9.06", "9.07"],
    "lat": ["48.79", "48.8", "48.78"],
}


def read_csv(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return {column[0]: list(column[1:]) for column in zip(*csv.reader(file), strict=True)}


def test_the_cells_of_a_table_are_unchanged(cli, save):
    pd.DataFrame(CELLS).to_csv("mine.csv", index=False)
    for file, layer in copies(cli, save, "mine.csv"):
        copy = pyogrio.read_arrow(file, layer)[1].to_pydict()
        assert (copy["id"], copy["part"]) == (["12E3", "7", None], CELLS["part"])
        assert (copy["mixed"], copy["count"]) == ([3, 2.5, None], [0, None, -12])
    cli(f"estimate in.gpkg {QUICK} --at mine.csv -o at.csv")
    copy = read_csv("at.csv")
    assert list(copy) == [*CELLS, "value", "bandwidth"] and copy | CELLS == copy


def test_a_column_of_wkt_is_unchanged(cli, save):
    Path("mine.csv").write_text("geometry,n\nPOINT(505000.0 5405000),1")
    cli(f"estimate {save(XY, box())} {QUICK} --at mine.csv -o at.csv")
    assert read_csv("at.csv")["geometry"] == ["POINT(505000.0 5405000)"]


def test_text_in_another_encoding_is_never_garbled(cli, save):
    line = f"estimate {save(XY, box())} {QUICK} --at mine.csv -o at.csv --overwrite"
    Path("mine.csv").write_text("name,lon,lat\nCafé,9.06,48.8", "cp1252")
    assert "--encoding" in cli.fails(line, status=1)
    for encoding in "cp1252", "utf-8":
        Path("mine.csv").write_text("name,lon,lat\nCafé,9.06,48.8", encoding)
        cli(line, "--encoding", "cp1252")
        assert read_csv("at.csv")["name"] == ["Café"]


def test_a_data_frame_keeps_its_index_and_types():
    fields = {"kind": pd.Categorical(["a", "b"]), "any": [1, "x"]}
    mine = gpd.GeoDataFrame(fields, ["p", "p"], geometry=shapely.points(XY[:2]), crs=32632)
    copy = spintens.estimate(mine, bandwidth="1km").add_to(mine)
    pd.testing.assert_frame_equal(copy[mine.columns], mine)
    assert "value" in copy and "value" not in mine


def tables(file):
    with closing(sqlite3.connect(file)) as database:
        names = database.execute("SELECT table_name FROM gpkg_contents").fetchall()
        return {name: database.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


def test_only_our_layers_of_a_geopackage_are_replaced(cli, save):
    theirs = tables(save(XY[:5], box(), name="project.gpkg", n=range(5)))
    line = f"cluster {save(XY, box())} {QUICK} -o project.gpkg"
    assert "only layers that spintens wrote" in cli.fails(line, status=1)
    for count in 2, 1:
        report = cli(f"{line} --overwrite --clusters {count}")
        found = tables("project.gpkg")
        assert found | theirs == found and len(found["modes"]) == count
        assert found.keys() - theirs.keys() == {"modes", "basins", "points_2"}
        assert "'points_2'" in report["notes"][-1]


def test_a_geopackage_that_is_open_elsewhere_is_left_alone(cli, save):
    line = f"cluster {save(XY, box())} {QUICK} -o project.gpkg --overwrite"
    theirs = tables(save(XY[:5], name="project.gpkg"))
    with closing(sqlite3.connect("project.gpkg")) as editor:
        editor.execute("PRAGMA journal_mode = WAL")
        editor.execute("SELECT * FROM points").fetchall()
        assert "has it open" in cli.fails(line, status=1)
    assert tables("project.gpkg") == theirs


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "fgb", "geojson", "kml", "csv", "parquet"])
def test_any_column_goes_into_any_format(folder, suffix):
    odd = {
        "tags": pa.array([[k, 1] for k in range(ROWS)]),
        "record": pa.array([{"a": k} for k in range(ROWS)]),
        "price": pa.array([Decimal("1.10")] * ROWS),
        "lasts": pa.array(range(ROWS), pa.duration("s")),
        "clock": pa.array(range(ROWS), pa.time32("s")),
    }
    places = {"lon": [9.06] * ROWS, "lat": [48.8] * ROWS}
    pq.write_table(pa.table(random_fields(0) | odd | places), "in.parquet")
    frame = gpd.GeoDataFrame({1: ["a", 2]}, geometry=shapely.points(XY[:2]), crs=32632)
    fit = spintens.estimate(frame, bandwidth="1km")
    for mine in frame.assign(area=frame.buffer(9)), "in.parquet":
        fit.write(f"out.{suffix}", at=[mine], overwrite=True)
        copy = read_layer(f"out.{suffix}")
        assert len(copy) == (ROWS if isinstance(mine, str) else 2) and "value" in copy


def test_the_ids_of_geojson_are_kept(cli, save):
    point = {"type": "Point", "coordinates": [9.06, 48.8]}
    features = [{"type": "Feature", "id": k, "properties": {}, "geometry": point} for k in (17, 5)]
    Path("mine.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    cli(f"estimate {save(XY, box())} {QUICK} --at mine.geojson -o at.csv")
    assert read_csv("at.csv")["id"] == ["17", "5"]


def test_a_geopackage_of_tiles_keeps_them(cli, save):
    profile = {"count": 1, "dtype": "uint8", "crs": 32632, "transform": Affine.scale(2, -2)}
    with rasterio.open("project.gpkg", "w", "GPKG", 8, 8, **profile) as file:
        file.write(np.full((1, 8, 8), 7, np.uint8))
    theirs = tables("project.gpkg")
    line = f"estimate {save(XY, box())} {QUICK} --at in.gpkg --at-layer window"
    cli(f"{line} -o project.gpkg --overwrite")
    found = tables("project.gpkg")
    assert found | theirs == found and len(found["project_2"]) == 1
