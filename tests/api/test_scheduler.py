"""A real scheduler and two worker processes, on loopback."""

import os
import socket
from functools import partial

import numpy as np
import pandas as pd
import pytest
import rasterio

import spintens
from spintens.api import large
from spintens.api import scheduler as module
from spintens.errors import DataError
from spintens.io.read import batches, parts
from spintens.parallel import executor, map_parts

distributed = pytest.importorskip("distributed")


def on_loopback(workers):
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def cluster():
    with on_loopback(2) as cluster:
        yield cluster


@pytest.fixture
def data_set(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal([9, 48], 0.02, (1200, 2)), columns=["lon", "lat"])
    table = table.assign(piece=np.arange(1200) % 6, kind=rng.choice(["a", "b"], 1200))
    table.to_parquet("set", partition_cols=["piece"])
    return "set"


def tasks_run(cluster):
    return cluster.scheduler.n_tasks


@pytest.mark.parametrize(
    "line", ["estimate set --by kind --separately --at 9,48", "compare set --group kind"]
)
def test_the_result_is_the_local_one(cli, cluster, data_set, line):
    before = tasks_run(cluster)
    assert cli(line, "--scheduler", cluster.scheduler_address) == cli(line)
    assert tasks_run(cluster) - before > 6  # more than the pieces


def test_a_job_without_parts_says_that_it_ran_here(cli, cluster, folder):
    line = "estimate sample_data/town.gpkg --bandwidth 1km -o map.tif --overwrite"
    (note,) = cli(line, "--scheduler", cluster.scheduler_address)["notes"]
    assert "not on the cluster" in note and note in (folder / "map.report.json").read_text()
    assert cli(line, "--by", "kind", "--scheduler", cluster.scheduler_address)["notes"] == []
    assert cli(line)["notes"] == []


def test_batches_survive_the_death_of_a_worker(cli, cluster, data_set, folder, monkeypatch):
    monkeypatch.setattr(large, "BATCHES_FROM", 1000)
    monkeypatch.setattr(parts, "PART_ROWS", 400)
    monkeypatch.setattr(batches, "SAMPLE_ROWS", 500)
    local = cli("estimate set --res 200m -o local.tif")
    mark = folder / "killed"

    def die_once(function, part):
        if not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        return function(part)

    with spintens.scheduler(cluster.scheduler_address):
        on_cluster = executor.get()
        executor.set(lambda function, parts: on_cluster(partial(die_once, function), parts))
        fit = spintens.estimate("set")
        report = fit.write("cluster.tif", res="200m")
    assert int(mark.read_text()) != os.getpid() and not fit.events.parts.is_local
    assert (report["points"], report["total"]) == (local["points"], local["total"])
    with rasterio.open("local.tif") as one, rasterio.open("cluster.tif") as other:
        np.testing.assert_allclose(one.read(), other.read(), rtol=1e-6)


def test_a_fault_on_a_worker_is_one_line(cli, cluster, data_set):
    line = f"estimate set --where 'piece >' --at 9,48 --scheduler {cluster.scheduler_address}"
    assert "filter" in cli.fails(line, status=1)


def test_a_scheduler_without_workers(monkeypatch):
    monkeypatch.setattr(module, "_SECONDS_WITHOUT_WORKERS", 0)
    with on_loopback(0) as empty, spintens.scheduler(empty.scheduler_address):  # noqa: SIM117
        with pytest.raises(DataError, match="no workers"):
            map_parts(abs, [1, 2])


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_cannot_be_reached(cli, data_set, monkeypatch, listens):
    monkeypatch.setattr(module, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # it refuses the connection, or accepts it and says nothing
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert address in cli.fails(f"select set --scheduler {address}", status=1)
