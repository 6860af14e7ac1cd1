"""Reading in batches, with every size turned down so that a small file is a large one."""

import io
import json
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import spintens
from spintens.api import large
from spintens.errors import DataError, UsageError
from spintens.io.read import batches, parts
from spintens.io.read.formats import layer, parquet

WINDOW = gpd.GeoDataFrame(geometry=[shapely.Point(9.05, 48.05).buffer(0.05)], crs=4326)
PLACES = [[9.05, 48.05], [9.03, 48.06], [9.095, 48.05]]


def events(n=20_000, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal([9.05, 48.05], 0.022, (n, 2)), columns=["lon", "lat"])
    table.loc[::100] = table.loc[1].to_numpy()
    table.loc[[7, 8], "lon"], table.loc[9] = np.nan, 0
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D")
    kind = np.where(np.arange(n) == n // 2 + 1, "rare", rng.choice(["a", "b"], n))
    return table.assign(n=rng.integers(0, 4, n), kind=kind, day=days, year=np.arange(n) * 3 // n)


@pytest.fixture
def path(folder, monkeypatch):
    for module, name, value in [
        (large, "BATCHES_FROM", 1000),
        (large, "_FITTED_AT_ONCE", 6000),
        (parts, "PART_ROWS", 8000),
        (parts, "BATCH_ROWS", 3000),
        (parquet, "BATCH_ROWS", 3000),
        (batches, "SAMPLE_ROWS", 6000),
    ]:
        monkeypatch.setattr(module, name, value)
    events().to_parquet("in.parquet", row_group_size=2000)
    return "in.parquet"


@pytest.mark.parametrize(
    ("window", "options", "raster"),
    [
        (WINDOW, {}, {}),
        (None, {}, {}),
        (WINDOW, {"weight": "n", "replicate": "year", "edge": "global"}, {"values": "count"}),
        (WINDOW, {"by": "kind", "edge": "none", "where": "n > 0"}, {}),
        (WINDOW, {"time": "day", "step": "month", "time_bandwidth": "9d"}, {}),
        (WINDOW, {"bandwidth": "500m,200m"}, {}),
    ],
)
def test_batches_add_up_to_the_whole(path, window, options, raster):
    options = {"bandwidth": "300m"} | options
    batched = spintens.estimate(path, window, **options)
    whole = spintens.estimate(events(), window, **options)
    assert batched.events.pattern.share < 1
    assert batched.at(PLACES) == pytest.approx(whole.at(PLACES), rel=1e-4, abs=1e-6)
    maps = [fit.raster(res="100m", **raster).read() for fit in (batched, whole)]
    np.testing.assert_allclose(*maps, atol=1e-4 * np.nanmax(maps[1]))
    for one, other in [
        (batched.report, whole.report),
        *zip(*(fit.report.get("groups", {}).values() for fit in (batched, whole)), strict=True),
    ]:
        assert one["total"] == pytest.approx(other["total"], rel=1e-4)
        assert (one["points"], one["crs"]) == (other["points"], other["crs"])


def test_kernels_narrower_than_the_cells_lose_no_event(path):
    counts = spintens.estimate(path, WINDOW, bandwidth="1cm").raster(res="500m").read()
    whole = spintens.estimate(events(), WINDOW, bandwidth="1cm").raster(res="500m").read()
    np.testing.assert_allclose(counts, whole, atol=1e-3 * np.nanmax(whole))


def test_the_bandwidth_is_that_for_all_the_events_in_any_order(path):
    chosen = spintens.estimate(path, WINDOW).report["bandwidth"]
    assert chosen == pytest.approx(spintens.estimate(events(), WINDOW).report["bandwidth"], rel=0.1)
    events().sample(frac=1, random_state=0).to_parquet("set", partition_cols=["year"])
    assert spintens.estimate("set", WINDOW).report["bandwidth"] == pytest.approx(chosen, rel=1e-9)


def test_an_estimated_count_of_locations_says_so(path, monkeypatch, cli):
    monkeypatch.setattr(batches, "_HASHES", 4096)
    report = cli(f"estimate {path} --bandwidth 300m -o map.tif")
    assert report["points"]["distinct"] == pytest.approx(spintens.read(path).distinct, rel=0.032)
    assert any("`distinct` is an estimate, good to 3.1%" in note for note in report["notes"])


def test_repeated_locations_are_merged_and_not_sampled(path):
    repeated = events().round({"lon": 2, "lat": 2})
    repeated.to_csv("in.csv")
    batched, whole = spintens.estimate("in.csv", WINDOW), spintens.estimate(repeated, WINDOW)
    assert len(batched.events.pattern) == whole.report["points"]["distinct"] == 101
    assert batched.at(PLACES) == pytest.approx(whole.at(PLACES), rel=1e-4)


def test_what_is_no_sum_over_events_reads_them_all(path, monkeypatch):
    batched = spintens.estimate(path, bandwidth="300m")
    assert len(spintens.read(batched.events).pattern) == batched.report["points"]["used"]
    with pytest.raises(UsageError, match=r"spintens\.read"):
        batched.raster(uncertainty=True)
    monkeypatch.setattr(layer, "MOST_ROWS", 10_000)
    with pytest.raises(DataError, match="over 10,000 rows"):
        spintens.estimate(path, selector="scott")


def test_a_fault_in_a_late_batch_names_its_row(path):
    events().assign(n=lambda table: table.n.mask(table.index == 15_000, -1)).to_parquet(
        path, row_group_size=2000
    )
    with pytest.raises(DataError, match="Row 15,001"):
        spintens.estimate(path, weight="n")


@pytest.mark.parametrize("estimator", ["fixed", "adaptive"])
def test_a_piped_report_says_how_to_read(path, cli, monkeypatch, estimator):
    line = f"estimate {path} --at 9.05,48.05 --bandwidth"
    first = cli(f"{line} 300m --estimator {estimator}", *["--pilot=1km"] * (estimator != "fixed"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(first).encode())))
    assert cli(f"{line} -")["at"] == first["at"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("-o in.parquet", "is an input"),
        ("-o absent/map.tif", "no folder"),
        ("-o map.tif --estimator adaptive", "fixed estimator"),
        ("-o map.tif --selector cvl", "auto or a given"),
        ("-o map.tif --uncertainty", "no --uncertainty"),
    ],
)
def test_refusals_come_before_any_row_is_read(path, cli, monkeypatch, options, named):
    monkeypatch.setattr(layer, "MOST_ROWS", 10_000)
    monkeypatch.setattr(parquet.ParquetLayer, "_tables", None)
    assert named in cli.fails(f"estimate {path} {options}", status=1)


def test_strays_and_placeholders_in_batches(path):
    table = events()
    table.loc[15_000, "lat"] *= -1
    table.loc[3001:3150, "day"] = pd.Timestamp("1970-01-01")
    table.loc[12_345, "day"] = pd.Timestamp("2023-12-20")
    table.to_parquet(path, row_group_size=2000)
    batched, whole = large.read_any_size(path, time="day"), spintens.read(table, time="day")
    assert (batched.counts, batched.frame) == (whole.counts, whole.frame)
    assert (batched.counts.outside, batched.counts.missing) == (1, 153)
    assert batched.pattern.axis.labels == whole.pattern.axis.labels
    assert any("row 15,001 at" in note for note in batched.notes)


def test_the_period_is_that_of_the_window_though_the_survey_misses_its_ends(path):
    table = events().assign(t=np.arange(20_000))
    window = (9.05, 48.05, 9.052, 48.052)
    table.to_parquet(path, row_group_size=2000)
    batched, whole = (
        large.read_any_size(path, window, time="t"),
        spintens.read(table, window, time="t"),
    )
    assert batched.counts == whole.counts
    assert batched.pattern.axis.edges.tolist() == whole.pattern.axis.edges.tolist()


def test_the_order_of_dates_is_judged_on_the_whole_file(path):
    table = events().sort_values("day")
    table.assign(day=table.day.dt.strftime("%d/%m/%Y")).to_parquet(path, row_group_size=2000)
    axis = large.read_any_size(path, time="day", step="month").pattern.axis
    assert axis.labels == ("2024-01-01", "2024-02-01", "2024-03-01")
    assert parts.BATCH_ROWS // 2 < 2000 < (table.day < "2024-01-13").sum()
