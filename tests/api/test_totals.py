"""Each step's total follows its count, whatever the smoothing of the map."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st

import spintens
from spintens.analysis.totals import following
from tests.square import box, clustered

ESTIMATORS = {
    "fixed": spintens.estimate,
    "adaptive": lambda *a, **k: spintens.estimate(*a, estimator="adaptive", **k),
    "quartic": lambda *a, **k: spintens.estimate(*a, kernel="quartic", bandwidth=1500, **k),
    "per axis": lambda *a, **k: spintens.estimate(*a, bandwidth=(600, 400), **k),
    "fem": lambda *a, **k: spintens.fem_density(*a, mesh_size=1200, **k),
}


def events(counts):
    """Months from 0, with so many events in each, whose map does not change."""
    month = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(0).permutation(clustered(len(month))), month


def fitted(report):
    return np.array([step["fitted"] for step in report["step_totals"]])


def mapped(fit):
    return np.nansum(fit.raster(values="count", res=200).read(), axis=(1, 2))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_lockdown_shows_in_the_map_and_the_report(name, check_report):
    counts = np.array([150, 140, 160, 20, 25, 150, 145, 155])
    xy, month = events(counts)
    fit = ESTIMATORS[name](xy, box(), time=month)
    report = check_report(fit.report)
    assert [step["observed"] for step in report["step_totals"]] == counts.tolist()
    assert fitted(report) == pytest.approx(counts, abs=6)
    assert mapped(fit) == pytest.approx(fitted(report), rel=2e-3)
    assert report["total"] == pytest.approx(counts.sum())


def test_gentle_seasons_survive_a_map_that_does_not_change():
    counts = np.rint(600 + 120 * np.cos(np.arange(12) * np.pi / 3)).astype(int)
    xy, month = events(counts)
    assert mapped(ESTIMATORS["fem"](xy, box(), time=month)) == pytest.approx(counts, rel=0.03)


@pytest.mark.parametrize("name", ["fixed", "quartic", "fem"])
def test_a_given_bandwidth_keeps_a_steady_rate_and_smooths_a_spike(name):
    xy, month = events([60] * 9)
    steady = ESTIMATORS[name](xy, box(), time=month, time_bandwidth=4)
    assert mapped(steady) == pytest.approx(60, rel=3e-3)
    xy, month = events([20] * 4 + [380] + [20] * 4)
    smoothed = fitted(ESTIMATORS[name](xy, box(), time=month, time_bandwidth=2).report)
    assert smoothed[4] < 250 and smoothed[3] > 60


def test_a_report_makes_the_same_totals_again():
    xy, month = events([20, 200, 20, 20])
    for options in {}, {"time_bandwidth": 1}:
        first = again = spintens.estimate(xy, box(), time=month, **options).report
        for _ in range(2):
            again = spintens.estimate(xy, box(), time=month, bandwidth=again).report
            assert again["step_totals"] == first["step_totals"]


def test_groups_replicates_and_the_unit_of_weights():
    xy, month = events([200, 200, 200])
    kind = np.where((month == 1) ^ (np.arange(600) % 10 == 0), "summer", "winter")
    options = {"time": month, "by": kind, "replicate": np.arange(600) % 4, "bandwidth": 500}
    report = spintens.estimate(xy, box(), **options).report
    assert fitted(report["groups"]["summer"]) == pytest.approx([5, 45, 5], abs=1)
    assert fitted(report) == pytest.approx(50, abs=2)
    heavy = spintens.estimate(xy, box(), weight=np.full(600, 1000.0), **options).report
    assert fitted(heavy) == pytest.approx(1000 * fitted(report))


def test_depth_follows_its_counts():
    xy, level = events([300, 20, 20, 200])
    fit = spintens.estimate(xy, box(), z_field=level + 0.5, z_step=1, bandwidth=500)
    assert fitted(fit.report) == pytest.approx([300, 20, 20, 200], abs=5)


def test_without_edge_correction_only_the_window_loses_events():
    xy, month = events([100] * 4)
    options = {"edge": "none", "bandwidth": 800}
    total = spintens.estimate(xy, box(), time=month, **options).report["total"]
    assert total == pytest.approx(spintens.estimate(xy, box(), **options).report["total"], 1e-3)


def test_eighteen_steady_months_show_no_season(cli, save):
    days = pd.date_range("2023-01-01", "2024-06-30").repeat(4)
    save(clustered(len(days)), box(), date=days)
    report = cli("estimate in.gpkg --time date --cycle year --bandwidth 500 --at 503000,5403000")
    lengths = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
    assert fitted(report) / lengths == pytest.approx(len(days) / 365.25, rel=0.01)


def test_a_part_period_is_marked(cli, save):
    save(clustered(460), box(), year=2000 + np.arange(460) % 23)
    report = cli("estimate in.gpkg --time year --step 10 --bandwidth 500 -o map.tif")
    assert [step["complete"] for step in report["step_totals"]] == [True, True, False]
    with rasterio.open("map.tif") as file:
        assert file.descriptions == ("2000", "2010", "2020 (partial)")


@pytest.mark.parametrize("rate", [0.3, 2])
def test_a_sparse_steady_rate_stays_steady(rate):
    counts = np.random.default_rng(1).poisson(rate, 120).astype(float)
    totals, _ = following(counts, np.ones(120), cyclic=False)
    assert totals.min() > 0.8 * counts.mean() and np.std(totals) < 0.1 * np.std(counts)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from([0, 0, 1, 3, 10, 400, 50_000]), min_size=1), st.booleans())
def test_totals_keep_near_any_counts_and_add_up(counts, cyclic):
    counts = np.array([*counts, 1.0])
    totals, variances = following(counts, np.ones(len(counts)), cyclic)
    assert (np.abs(totals - counts) <= 3 * np.sqrt(counts + 1)).all()
    assert totals.sum() == pytest.approx(counts.sum(), rel=1e-4)
    assert (totals > 0).all() and (variances > 0).all()


def test_a_month_that_nobody_watched_has_no_data(cli, save):
    days = pd.date_range("2023-03-01", "2023-09-30").repeat(3)
    save(clustered(len(days)), box(), date=days)
    line = "--time date --cycle year --period 2023-03,2023-09 --bandwidth 500 --uncertainty"
    report = cli(f"estimate in.gpkg {line} -o map.tif --plot map.png")
    assert any("differ from the counts" in note for note in report["notes"])
    with rasterio.open("map.tif") as file:
        assert file.descriptions[1:3] == ("Feb (not observed)", "Mar")
        is_blank = np.isnan(file.read()).all(axis=(1, 2))
    assert is_blank.tolist() == ([True] * 2 + [False] * 7 + [True] * 3) * 4
    report = cli(f"estimate in.gpkg {line} --at 503000,5403000")
    assert [value is None for value in report["at"][0]["value"]] == is_blank[:12].tolist()
    assert not any("--at" in note for note in report["notes"])


def test_monthly_records_have_whole_months():
    xy, month = events([50] * 6)
    options = {"time": np.datetime64("2023-01") + month, "bandwidth": 500}
    options["time"] = options["time"].astype("M8[s]")
    report = spintens.estimate(xy, box(), period="2023-01-10,2023-06-10", **options).report
    assert [(step["observed"], step["complete"]) for step in report["step_totals"]] == [(50, 1)] * 6
    with pytest.raises(spintens.UsageError, match="recorded to the month"):
        spintens.estimate(xy, box(), step="week", **options)


def test_a_depth_on_an_edge_is_in_the_slice_that_starts_there():
    xy, level = events([40] * 8)
    options = {"z_step": 0.1, "z_range": "0,0.8", "bandwidth": 500}
    report = spintens.estimate(xy, box(), z_field=level / 10, **options).report
    assert [step["observed"] for step in report["step_totals"]] == [40] * 8


def test_a_district_that_falls_and_recovers_shows_among_many_events():
    rng = np.random.default_rng(2)
    xy, year = rng.permutation(clustered(120_000)), rng.integers(2000, 2012, 120_000)
    is_west = xy[:, 0] < np.quantile(xy[:, 0], 0.3)
    kept = rng.random(len(xy)) < np.where(is_west & ((year - 2001) // 3 % 2 == 1), 0.5, 1)
    fit = spintens.estimate(xy[kept], box(), time=year[kept])
    values = fit.at(xy[is_west][:300]).mean(axis=1)
    # 2000 is a low year, and so are 2004 to 2006. The totals alone give a ratio of 0.85.
    assert values[5] / values[2] == pytest.approx(0.55, abs=0.1)


@pytest.mark.parametrize("options", [{}, {"kernel": "quartic"}, {"estimator": "adaptive"}])
def test_seasons_alone_do_not_narrow_the_kernel_in_time(options):
    xy, month = events(([5] * 6 + [80] * 3) * 2)
    report = spintens.estimate(xy, box(), time=month, **options).report
    assert report["time_bandwidth"] > 5
