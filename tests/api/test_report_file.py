"""Outputs that differ only in their endings each keep a report."""

import json
from pathlib import Path

import pytest

from tests.square import box, clustered

LINES = {
    "a.tif": "estimate in.gpkg --bandwidth 1km --res 500",
    "a.gpkg": "estimate in.gpkg --bandwidth 2km --at in.gpkg --at-layer points",
    "a.csv": "estimate in.gpkg --bandwidth 3km --at in.gpkg --at-layer points",
    "a.estimate.gpkg": "estimate in.gpkg --bandwidth 4km --at in.gpkg --at-layer points",
}


def saved_bandwidths():
    return {p.name: json.loads(p.read_text())["bandwidth"] for p in Path().glob("*.report.json")}


@pytest.mark.parametrize("order", [list(LINES), list(LINES)[::-1], list(LINES)[1::-1]])
def test_no_report_is_lost(cli, save, order):
    save(clustered(20), box())
    for output in order * 2:
        cli(f"{LINES[output]} -o {output} --overwrite")
    found = saved_bandwidths()
    assert sorted(found.values()) == [1000, 2000, 3000, 4000][: len(order)]
    assert found["a.report.json"] == 1000


def test_a_report_goes_with_its_file(cli, save):
    save(clustered(20), box())
    cli(f"{LINES['a.tif']} -o a.tif")
    assert "a.estimate.report.json" in cli(f"{LINES['a.gpkg']} -o a.gpkg")["notes"][-1]
    Path("a.tif").unlink()
    cli(f"{LINES['a.csv']} -o a.csv --overwrite")
    assert saved_bandwidths() == {"a.report.json": 3000, "a.estimate.report.json": 2000}
