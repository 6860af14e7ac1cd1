"""Bad usage gets one line that names the fault, and leaves no file."""

from pathlib import Path

import pytest

from tests.square import box, clustered


@pytest.fixture(autouse=True)
def events(save):
    save(clustered(40), box(), kind=["a", "b"] * 20, t=range(40))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("", "nothing to make"),
        ("-o x.tif --colour red", "--colour"),
        ("-o x.tif --seed many", "--seed"),
        ("-o x.tif --bandwidth 1km --selector cvl", "--selector"),
        ("-o x.tif --bandwidth 1km --per-axis", "--per-axis"),
        ("-o x.tif --bandwidth 1km --estimator local", "--bandwidth"),
        ("-o x.tif --bandwidth 1km --by kind --separately", "--separately"),
        ("-o x.tif --bandwidth 1,5km", "1.5km"),
        ("-o x.tif --bandwidth 1km,2km,3km", "two"),
        ("-o x.tif --bandwidth 0", "above zero"),
        ("-o x.tif --bandwidth -2km", "above zero"),
        ("-o x.tif --bandwidth nan", "2km"),
        ("-o x.tif --bandwidth gone.json", "gone.json"),
        ("-o x.tif --pilot 1km", "--pilot"),
        ("-o x.tif --estimator local --pilot 1km --selector scott", "--selector"),
        ("-o x.tif --estimator adaptive --pilot best", "best"),
        ("-o x.tif --estimator adaptive --selector diggle", "diggle"),
        ("-o x.tif --estimator local --kernel quartic", "beta:3"),
        ("-o x.tif --estimator fem", "fem"),
        ("-o x.tif --selector best", "best"),
        ("-o x.tif --per-axis --selector cvl", "cvl"),
        ("-o x.tif --separately", "--by"),
        ("-o x.tif --time-bandwidth 3d", "--time"),
        ("-o x.tif --time t --step 10 --z-bandwidth 3m", "--z-field"),
        ("-o x.tif --values mass", "mass"),
        ("-o x.tif --per acre", "acre"),
        ("-o x.tif --like x.tif --res 5m", "--res"),
        ("-o x.tif --res 0.01m", "--res"),
        ("-o x.tif --co LZW", "NAME=VALUE"),
        ("-o x.png", ".tif"),
        ("-o x{}.tif", "--by"),
        ("-o x.tif --plot x.doc", "x.doc"),
        ("--at 1,2 --res 5m", "--res"),
        ("--at 1,2 --co COMPRESS=LZW", "--co"),
        ("--at 1,2 --values count", "count"),
        ("--at 1,2,3", "X,Y"),
        ("--at 1,2 --at 3", "X,Y"),
        ("--at nan,2", "X,Y"),
        ("--at 1,2 --at in.gpkg", "one file"),
        ("--at sample_data/town_window.shp", "-o"),
        ("--at sample_data/town_window.shp -o x.gpkg --per ha", "--per"),
        ("--at sample_data/town_window.shp -o x.gpkg --uncertainty", "--uncertainty"),
    ],
)
def test_bad_usage(cli, options, named):
    assert named in cli.fails(f"estimate in.gpkg {options}", status=2)


def test_edge_correction_needs_a_boundary(cli):
    line = "estimate sample_data/town_points.shp --edge global -o x.tif"
    assert "--window" in cli.fails(line, status=2)


@pytest.mark.parametrize(
    ("chosen", "options", "named"),
    [
        ("", "--kernel quartic", "gaussian"),
        ("", "--estimator adaptive", "fixed"),
        ("", "--src-crs none", "units"),
        ("--estimator adaptive", "--pilot 1km", "--pilot"),
        ("--time t --step 10", "", "--time"),
        ("--time t --step 10", "--time t --step 10 --time-bandwidth 3", "--time-bandwidth"),
        ("--by kind --separately", "", "--by"),
        ("--by kind", "--by kind --separately", "--separately"),
    ],
)
def test_options_that_contradict_a_report(cli, chosen, options, named):
    cli(f"select in.gpkg --selector auto {chosen} -o r.json")
    assert named in cli.fails(f"estimate in.gpkg --bandwidth r.json {options} -o x.tif", status=2)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "",
        lambda text: "[1]",
        lambda text: text[:100],
        lambda text: text.replace('\n  "bandwidth": ', '\n  "bandwidth": -'),
        lambda text: text.replace('"schema": 1', '"schema": 2'),
    ],
)
def test_a_spoilt_report(cli, spoil):
    cli("select in.gpkg --selector scott -o r.json")
    Path("r.json").write_text(spoil(Path("r.json").read_text()))
    assert "r.json" in cli.fails("estimate in.gpkg --bandwidth r.json -o x.tif", status=1)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("estimate in.gpkg -o old.tif", "--overwrite"),
        ("select in.gpkg -o old.report.json", "--overwrite"),
        ("estimate in.gpkg -o nowhere/x.tif", "nowhere"),
        ("select in.gpkg -o in.gpkg --overwrite", "input"),
        ("estimate in.gpkg --like old.tif -o old.tif --overwrite", "input"),
        ("estimate in.gpkg --bandwidth old.report.json -o old.tif --overwrite", "input"),
    ],
)
def test_files_are_not_lost(cli, line, named):
    cli("estimate in.gpkg --bandwidth 1km -o old.tif")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert named in cli.fails(line, status=1)
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("command", ["select", "validate"])
def test_a_report_does_not_replace_a_map(cli, command):
    Path("old.tif").write_text("a map")
    assert ".json" in cli.fails(f"{command} in.gpkg -o old.tif --overwrite", status=2)
    assert Path("old.tif").read_text() == "a map"


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("fem-density in.gpkg --bandwidth 1km", "--smoothing"),
        ("select in.gpkg --bandwidth=1km", "but of estimate"),
        ("estimate in.gpkg --mesh-size 1km", "but of fem-density"),
    ],
)
def test_an_option_of_another_command(cli, line, named):
    message = cli.fails(line, status=2)
    assert named in message and "--time-bandwidth" not in message
