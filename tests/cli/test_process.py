"""What only a real process shows: pipes, terminals, signals and what it loads."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from spintens.cli.app import COMMANDS

SPINTENS = [sys.executable, "-m", "spintens"]
TOWN = "sample_data/town.gpkg"
pytestmark = pytest.mark.usefixtures("folder")


def on_terminal(*arguments):
    """What a user would see, less the colours."""
    ours, theirs = pty.openpty()
    screen = b""
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*SPINTENS, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while part := terminal.read(4096):
                    screen += part
            except OSError:  # how Linux says that the other end has closed
                pass
    return re.sub(r"\x1b\[[\d;?]*\w", "", screen.decode())


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", *SPINTENS[1:], *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +([\w.]+)$", log, re.MULTILINE))


def test_select_pipes_into_estimate():
    program = shlex.join(SPINTENS)
    line = (
        f"{program} select {TOWN} --selector cvl --kernel quartic | tee chosen.json | "
        f"{program} estimate {TOWN} --bandwidth - -o map.tif"
    )
    report = json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout)
    assert report["kernel"] == "quartic"
    assert report["bandwidth"] == json.loads(Path("chosen.json").read_text())["bandwidth"]
    assert report == json.loads(Path("map.report.json").read_text())


def test_a_terminal_gets_tables_unless_json_is_asked_for():
    screen = on_terminal("select", TOWN, "--by", "kind", "--separately")
    assert re.search(r"theft +cvl +[\d,.]+ m", screen)
    assert '"bandwidth": ' in on_terminal("select", TOWN, "--selector", "scott", "--json")


def test_a_closed_pipe_ends_quietly_and_keeps_the_map():
    command = [*SPINTENS, "estimate", TOWN, "-o", "map.tif"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert Path("map.tif").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_the_old_map_and_nothing_else(stop):
    Path("map.tif").write_text("old")
    with subprocess.Popen(
        [*SPINTENS, "estimate", TOWN, "--res", "1m", "-o", "map.tif", "--overwrite"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"SPINTENS_PROGRESS": "lines"},
        # A test runner in the background passes on an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(list(Path().glob(".map.tif*")) for _ in process.stderr)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert sorted(os.listdir()) == ["map.tif", "sample_data"]
    assert Path("map.tif").read_text() == "old"


def test_help_loads_no_numerical_library():
    assert not modules_loaded_by("--help") & {"numpy", "rich"}


def test_a_small_job_loads_nothing_slow_that_it_does_not_need():
    slow = {"dask", "matplotlib", "numba", "rich", "scipy.optimize"}
    assert not modules_loaded_by("estimate", TOWN, "-o", "map.tif") & slow


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(cli, command):
    status, text, _ = cli.run(f"{command} --help")
    assert status == 0
    assert f"spintens {command} " in text.partition("Examples:")[2]


def test_compiled_kernels_run_where_nothing_can_be_cached():
    Path("nowhere").touch()  # no folder can be made in a file
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "nowhere/cache",
    }
    script = "import spintens.kernel.sums.compact, spintens.kernel.sums.scanlines"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
