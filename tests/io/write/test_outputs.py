"""Nothing is lost: not an input, not an old output, whatever stops the writing."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spintens.errors import DataError, UsageError
from spintens.io.write.names import group_paths
from spintens.io.write.outputs import Outputs

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")
pytestmark = pytest.mark.usefixtures("folder")


def files():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def test_files_appear_together_or_not_at_all():
    Path("a.txt").write_text("old")
    before = files()
    with pytest.raises(KeyboardInterrupt), Outputs(overwrite=True) as outputs:
        outputs.write_text("a.txt", "new")
        outputs.write_text("b.txt", "new")
        raise KeyboardInterrupt
    assert files() == before
    with Outputs(overwrite=True) as outputs:
        outputs.write_text("a.txt", "new")
        assert Path("a.txt").read_text() == "old"
    assert files() == before | {"a.txt": b"new"}


@pytest.mark.parametrize(
    "output", ["in.shp", "./sub/../in.shp", "in.dbf", "soft.tif", "hard.tif", "sub/part", "x.tif"]
)
def test_an_input_is_never_replaced(output):
    Path("sub").mkdir()
    for name in ("in.shp", "in.dbf", "sub/part", "x.tif.ovr"):
        Path(name).write_text("input")
    Path("soft.tif").symlink_to("in.shp")
    Path("hard.tif").hardlink_to("in.shp")
    with pytest.raises(DataError, match="is an input"):
        Outputs(["in.shp", "sub", "x.tif.ovr", "-"], overwrite=True).claim(output)


def test_a_report_that_is_an_input_is_never_replaced(cli):
    cli("select sample_data/town.gpkg --selector scott -o map.report.json")
    line = "estimate sample_data/town.gpkg --bandwidth map.report.json -o map.tif --overwrite"
    assert "is an input" in cli.fails(line, status=1)


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("old.tif", "--overwrite"),
        ("table.shp", "table.dbf already exists"),
        ("absent/a.tif", "no folder"),
        ("sample_data", "is a folder"),
        ("x" * 300, "Cannot write"),
    ],
)
def test_faults_are_found_before_the_work(output, reason):
    Path("old.tif").touch()
    Path("table.dbf").touch()
    with pytest.raises(DataError, match=reason):
        Outputs().claim(output)


def test_one_name_for_two_outputs():
    outputs = Outputs()
    outputs.claim("a.png")
    with pytest.raises(UsageError, match="own name"):
        outputs.claim(Path("a.png").absolute())


def test_a_file_that_appears_during_the_work_stays():
    with pytest.raises(DataError, match="in the meantime"), Outputs() as outputs:
        outputs.write_text("a.txt", "ours")
        Path("a.txt").write_text("theirs")
    assert Path("a.txt").read_text() == "theirs"


def test_someone_elses_style_stays(cli):
    Path("town.qml").write_text("<qgis/>")
    report = cli("estimate sample_data/town.gpkg --bandwidth 500 -o town.tif --overwrite")
    assert Path("town.qml").read_text() == "<qgis/>" and "town.qml" in report["notes"][-1]


def test_group_names_are_safe_and_distinct():
    labels = ["../up", "a/b", "a b", "A_B", "", "..", "CON", "-rf", "Åre", "चोरी", "x" * 999, "{}"]
    names = [str(path) for path in group_paths("{}.tif", labels).values()]
    assert len({name.casefold() for name in names}) == len(labels)
    assert all(Path(name).name == name and name[0] not in ".-" for name in names)
    assert {"Åre.tif", "चोरी.tif", "_CON.tif"} <= set(names) and max(map(len, names)) < 130


_STOPPED = """
import os, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
from spintens.io.write.outputs import Outputs
with Outputs(overwrite=True) as outputs:
    outputs.write_text("a.txt", "new")
    os.kill(os.getpid(), int(sys.argv[1]))
"""


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_kill_leaves_the_old_file(name):
    Path("a.txt").write_text("old")
    before = files()
    number = str(getattr(signal, name).value)
    assert subprocess.run([sys.executable, "-c", _STOPPED, number]).returncode != 0
    shown = {name: held for name, held in files().items() if not name.startswith(".")}
    assert (shown if name == "SIGKILL" else files()) == before
    with Outputs(overwrite=True) as outputs:
        outputs.write_text("a.txt", "old")
    assert files() == before


@posix
@pytest.mark.parametrize(
    "output",
    [
        "map.tif",
        "map.tif --co COMPRESS=LZW",
        "a.gpkg",
        "a.geojson",
        "a.shp",
        "a.fgb",
        "a.csv",
        "a.parquet",
        "a.kml",
    ],
)
def test_a_full_disk_leaves_the_old_files(cli, save, output):
    import resource

    points = save(np.random.default_rng(0).uniform(0, 1000, (300, 2)) + 5e5)
    line = f"estimate {points} --bandwidth 100 --overwrite -o {output}"
    line += " --res 5" if ".tif" in output else f" --at {points}"
    cli(line)
    before = files()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(len(held) for name, held in before.items() if held and name != points)
    for room in (0.02, 0.5, 0.995):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room * largest), limits[1]))
        try:
            message = cli.fails(line, status=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert "Cannot write" in message and files() == before


_FORKED = """
import multiprocessing, spintens
fit = spintens.estimate([[0, 0], [900, 900]], bandwidth=100)
fit.write("parent.tif", res=2)
child = multiprocessing.get_context("fork").Process(
    target=lambda: fit.write("child.tif", res=2), daemon=True
)
child.start()
child.join(20)
child.kill()
"""


@posix
def test_a_forked_process_writes_too():
    subprocess.run([sys.executable, "-c", _FORKED], check=True)
    assert Path("child.tif").read_bytes() == Path("parent.tif").read_bytes()


def test_a_file_beside_no_raster_is_not_deleted_unasked():
    Path("a.tif.aux.xml").touch()
    with pytest.raises(DataError, match=r"a\.tif\.aux\.xml already exists"):
        Outputs().claim("a.tif")


@posix
def test_a_link_is_written_through_and_the_mode_is_kept():
    Path("store").mkdir()
    Path("store/real.txt").touch(0o600)
    Path("a.txt").symlink_to("store/real.txt")
    with Outputs(overwrite=True) as outputs:
        outputs.write_text("a.txt", "new")
    assert Path("a.txt").is_symlink() and Path("store/real.txt").read_text() == "new"
    assert Path("a.txt").stat().st_mode & 0o777 == 0o600 and os.listdir("store") == ["real.txt"]


def test_of_two_runs_to_one_output_the_later_says_so():
    before = files()
    with pytest.raises(DataError, match="Another run"), Outputs(overwrite=True) as slow:
        slow.write_text("b.txt", "slow")
        with slow.writing("a.txt") as temporary:
            with Outputs(overwrite=True) as quick:
                quick.write_text("a.txt", "quick")
            temporary.write_text("slow")
    assert files() == before | {"a.txt": b"quick"}
