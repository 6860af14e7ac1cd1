"""Arrow's reading of GeoJSON is GDAL's."""

import json
from pathlib import Path

import numpy as np
import pytest

from spintens.io.read.formats import geojson

UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}
CRS84 = {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}


def point(*coordinates, kind="Point"):
    return {"type": kind, "coordinates": coordinates}


def features(count=40, odd=(), **members):
    rows = [
        {
            "type": "Feature",
            "properties": {
                "n": k + 1,
                "k": "ab"[k % 2],
                "t": f"2024-03-01T{k % 24:02}:30:00+05:00",
            },
            "geometry": point(9 + k / 100, 48 + k % 7 / 100),
        }
        | members
        for k in range(count)
    ]
    rows[count // 2] |= dict(odd)
    return rows


def collection(rows, indent=None, **members):
    return json.dumps({"type": "FeatureCollection", "features": rows, **members}, indent=indent)


def with_properties(**properties):
    return collection(
        features(odd={"properties": {"n": 1, "k": "a", "t": "2024-03-01"} | properties})
    )


PLAIN = {
    "collection": collection(features()),
    "indented": collection(features(), indent=2),
    "byte-order mark": "\ufeff" + collection(features()),
    "lines": "\r\n".join(map(json.dumps, features())),
    "separators": "".join(f"\x1e{json.dumps(row)}\n" for row in features()),
    "one feature": json.dumps(features()[0]),
    "projected": collection(features(geometry=point(500_000, 5_400_000)), crs=UTM),
    "stated degrees": collection(features(), crs=CRS84),
    "heights": collection(features(geometry=point(9.5, 48, 300))),
    "no geometry": collection(features(odd={"geometry": None})),
    "no properties": collection(features(odd={"properties": None})),
    "names": collection(features(id="x")),
    "a late fraction": with_properties(n=2.5),
    "a late field": with_properties(late=True),
}
UNUSUAL = {
    "several points": collection(features(odd={"geometry": point([9, 48], kind="MultiPoint")})),
    "one height": collection(features(odd={"geometry": point(9, 48, 1)})),
    "numbers and text": with_properties(n="3"),
    "records": with_properties(more=[{"a": 1}, {"a": 2}] * 50),
    "like a cut": with_properties(k="}, {" * 200),
}


@pytest.mark.parametrize("way", [*PLAIN, *UNUSUAL])
def test_both_read_alike(read_text, monkeypatch, way):
    monkeypatch.setattr(geojson, "_PIECE", 300)
    options = {"name": "in.geojson", "weight": "n", "by": "k", "time": "t"}
    ours = read_text((PLAIN | UNUSUAL)[way], **options)
    assert (geojson.read_plain_points(Path("in.geojson"), "") is not None) == (way in PLAIN)
    monkeypatch.setattr(geojson, "_MOST_BYTES", 0)
    gdals = read_text((PLAIN | UNUSUAL)[way], **options)
    assert (ours.counts, ours.frame, ours.notes) == (gdals.counts, gdals.frame, gdals.notes)
    assert set(ours.table()) == set(gdals.table()) and list(ours.groups) == list(gdals.groups)
    for name in "xy", "weights", "z":
        np.testing.assert_array_equal(getattr(ours.pattern, name), getattr(gdals.pattern, name))
