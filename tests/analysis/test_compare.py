import pickle
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import compare_level as study
from spintens import parallel
from spintens.analysis.compare import LogRatio, Significance, estimated
from spintens.analysis.permutation import Contrast, PermutationTest, random_subsets
from spintens.geometry.pattern import Pattern
from spintens.kernel.estimators import fit
from spintens.kernel.method import Method, Smoothing


def two_towns(seed=0):
    rng = np.random.default_rng(seed)
    return study.town(rng, 200), study.town(rng, 300)


@pytest.mark.parametrize("name", study.NULLS)
def test_true_nulls_are_seldom_rejected(name):
    assert study.rejected(study.NULLS[name], 80, 19) <= 0.125  # 11 of 80 has a chance of 0.2%


@pytest.mark.parametrize("name", [n for n in study.DIFFERENCES if "750" in n or "hot" in n])
def test_a_shift_and_a_hot_spot_are_found(name):
    assert study.rejected(study.DIFFERENCES[name], 10) >= 0.8


def test_subsets_have_their_size_and_no_favourites():
    subsets = random_subsets(np.random.default_rng(0), 5, 2, 5000).T
    assert (subsets.sum(axis=1) == 2).all()
    counts = np.unique(subsets, axis=0, return_counts=True)[1]
    assert len(counts) == 10 and np.abs(counts - 500).max() < 70


@pytest.mark.parametrize("size", [3, 40_000, 99_997])
def test_subsets_of_many_units_have_their_size_and_spread_evenly(size):
    subsets = random_subsets(np.random.default_rng(0), 100_000, size, 100)
    assert (subsets.sum(axis=0) == size).all()
    deviation = np.sqrt(size * (1 - size / 100_000) / 4)
    in_half = (subsets[:50_000].sum(axis=0) - size / 2) / deviation
    assert abs(in_half.mean()) < 0.35 and in_half.std() == pytest.approx(1, abs=0.25)


def test_scores_are_the_standardised_difference_of_two_kernel_sums():
    rng = np.random.default_rng(0)
    xy = rng.permutation(np.indices((12, 12)).reshape(2, -1).T) * 101.0  # a site each
    contrast = Contrast(Pattern(xy[:44], np.ones(44)), Pattern(xy[44:], np.ones(100)), 100)
    distance = np.linalg.norm(contrast.rungs[0].sites[:, None] - xy, axis=2) / 100
    kernel, share = np.exp(-(distance**2) / 2) * (distance <= 3), 44 / 144
    excess = kernel @ ((np.arange(144) < 44) - share)
    expected = excess / np.sqrt(share * (1 - share) * (kernel**2).sum(axis=1) + 3)
    found = contrast.scores(contrast.excess(contrast.is_first[:, None]))[0][:, 0]
    assert found == pytest.approx(expected, abs=1e-5)


def test_order_origin_unit_and_repeated_rows_change_nothing():
    first, second = two_towns()
    shuffled = first.take(np.random.default_rng(1).permutation(np.tile(np.arange(len(first)), 3)))
    moved = [
        Pattern(4 * one.xy + 1e7, one.weights * unit)
        for one, unit in ((shuffled, 1), (second, 1e-3))
    ]
    plain, changed = PermutationTest(first, second, 199), PermutationTest(*moved, 199)
    assert changed.p_value == plain.p_value
    assert changed.statistic == pytest.approx(plain.statistic, abs=1e-4)


def test_parts_give_the_same_result_wherever_and_whenever_they_run():
    def elsewhere(function, parts):
        return [pickle.loads(pickle.dumps(function))(part) for part in parts[::-1]][::-1]

    here = PermutationTest(*two_towns(), 300)
    token = parallel.executor.set(elsewhere)
    try:
        there = PermutationTest(*two_towns(), 300)
    finally:
        parallel.executor.reset(token)
    assert (there.statistic, there.p_value) == (here.statistic, here.p_value)


def test_replicates_change_sides_whole():
    rng = np.random.default_rng(0)
    apart = [study.pattern(rng.normal(centre, 300, (400, 2))) for centre in (3000, 7000)]
    pairs = [replace(one, replicate=np.arange(400) % 2, replicates=2) for one in apart]
    assert PermutationTest(*apart).p_value == 0.001
    assert PermutationTest(*pairs).p_value == pytest.approx(2 / 6, abs=0.05)


def test_the_maps_show_the_hot_spot_and_stay_calm_in_empty_land():
    rng = np.random.default_rng(0)
    common = [rng.normal(3000, 500, (2000, 2)) for _ in range(2)]
    spot, stray = rng.normal([3900, 3000], 60, (150, 2)), [[9000, 9000]]
    samples = [study.pattern(np.vstack([common[0], spot, stray])), study.pattern(common[1])]
    ratio = LogRatio(*(estimated(fit(one, Method(), Smoothing(150)), one) for one in samples))
    test = PermutationTest(*samples)
    places = np.array([[3900, 3000], [3000, 3000], [9000, 9000], [9000, 1000.0]])
    at_spot, at_centre, at_stray, in_void = ratio.at(places)
    assert at_spot > 0.7 and abs(at_centre) < 0.3 and 0 < at_stray < 1.5 and in_void == 0
    p_values = Significance(test)
    assert p_values.at(places)[0] == test.p_value == 0.001
    assert (p_values.at(places)[1:] > 0.2).all()
    axis = np.arange(25, 10_000, 50.0)
    rows, columns = np.nonzero(p_values.on(axis, axis) <= 0.05)
    assert np.hypot(axis[columns] - 3900, axis[rows] - 3000).max() < 500
