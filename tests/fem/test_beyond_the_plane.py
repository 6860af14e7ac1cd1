from dataclasses import replace

import numpy as np
import pytest
import shapely

from benchmarks import fem_time
from spintens.fem.estimator import Options, fit
from spintens.fem.problem import State
from spintens.geometry.arrays import lattice_points
from spintens.geometry.axis import Axis
from spintens.geometry.pattern import Pattern
from spintens.geometry.sphere import RADIUS, SphereWindow, to_cartesian
from spintens.geometry.window import PlaneWindow

SQUARE = PlaneWindow(shapely.box(0, 0, 1000, 1000))
CENTRES = np.arange(5.0, 1000, 10)
MONTHS = Axis("time", np.arange(13.0), tuple("JFMAMJJASOND"), "")


def timed(z, axis=MONTHS):
    xy = np.random.default_rng(0).uniform(0, 1000, (len(z), 2))
    return Pattern(xy, np.ones(len(z)), SQUARE, z=np.asarray(z, float), axis=axis)


def bands(pattern, **options):
    result = fit(pattern, Options(mesh_size=200, **options))
    return result.on(CENTRES, CENTRES).sum(axis=(1, 2)) * 100


def test_a_moving_hot_spot_is_followed_better_than_by_separate_fits():
    pattern = fem_time.moving_spot(900, steps=6)
    together, apart = fem_time.errors(pattern, Options(mesh_size=700))
    assert together < 0.85 * apart


def test_bands_add_up_to_the_events_and_uneven_steps_hold_their_share():
    axis = Axis("time", np.array([0.0, 1, 4, 12]), ("a", "b", "c"), "")
    found = bands(timed((np.arange(600) + 0.5) / 50, axis), smoothing=500, time_smoothing=2)
    assert found == pytest.approx([50, 150, 400], rel=0.03)
    assert found.sum() == pytest.approx(600, rel=1e-4)


def test_in_a_cycle_december_borders_january():
    z = np.r_[np.linspace(0, 1, 300), np.linspace(0, 12, 120)]
    folded = bands(timed(z, replace(MONTHS, cyclic=True)), smoothing=500, time_smoothing=1)
    straight = bands(timed(z), smoothing=500, time_smoothing=1)
    assert folded[-1] == pytest.approx(folded[1], rel=0.05) and folded[-1] > 3 * straight[-1]


def test_rounded_dates_do_not_collapse_the_smoothing_in_time():
    axis = Axis("time", np.arange(49.0) / 4, tuple(map(str, range(48))), "", resolution=1)
    result = fit(timed(np.arange(600) % 12 + 0.5, axis), Options(smoothing=500, mesh_size=500))
    assert result.lengths.time * 12 >= 1


def test_events_all_at_the_start_give_finite_bands():
    found = bands(timed(np.zeros(50)), smoothing=500)
    assert found.argmax() == 0 and found.sum() == pytest.approx(50, rel=1e-3)


def test_the_standard_error_in_time_is_near_that_of_the_whole_hessian():
    pattern = fem_time.moving_spot(2000, steps=6)
    result = fit(pattern, Options(smoothing=700, time_smoothing=0.7, mesh_size=900))
    problem, g = result.problem, result.coefficients
    times = State(problem, problem.penalty(result.lengths), g).hessian_times
    covariance = np.linalg.inv([times(unit.reshape(g.shape)).ravel() for unit in np.eye(g.size)])
    means = problem.model.timeline.step_means()
    exact = np.einsum("sk,knln,sl->sn", means, covariance.reshape(g.shape * 2), means) / 2000
    nodes = result.mesh.nodes
    errors = np.abs(result.standard_error().at(nodes) / result.at(nodes) / np.sqrt(exact) - 1)
    assert np.median(errors) < 0.04 and errors.max() < 0.25


def test_a_small_window_has_the_same_map_on_the_sphere_as_on_the_plane():
    degrees = np.random.default_rng(0).normal(0, 0.3, (300, 2)).clip(-1, 1)
    places = lattice_points(*[np.linspace(-0.6, 0.6, 9)] * 2)

    def flat(lonlat):
        return to_cartesian(lonlat)[:, 1:]

    options, box = Options(smoothing=25e3, mesh_size=4e3), shapely.box(-1, -1, 1, 1)
    plane = Pattern(flat(degrees), np.ones(300), PlaneWindow(shapely.transform(box, flat)))
    across_180 = SphereWindow(shapely.box(179, -1, 181, 1))
    sphere = Pattern(to_cartesian(degrees + np.array([180, 0])), np.ones(300), across_180)
    found = fit(sphere, options).at(to_cartesian(places + np.array([180, 0])))
    assert found == pytest.approx(fit(plane, options).at(flat(places)), rel=0.01)


def test_a_cluster_on_the_pole_has_no_seam_and_its_true_intensity():
    xyz = np.random.default_rng(0).normal([0, 0, 1], [0.2, 0.2, 0], (3000, 3))
    xyz *= RADIUS / np.linalg.norm(xyz, axis=1, keepdims=True)
    result = fit(Pattern(xyz, np.ones(3000), SphereWindow.whole()))
    at = result.at(to_cartesian(np.array([[0, 90], [180, 80], [-180, 80], [0, -90.0]])))
    assert at[0] == pytest.approx(3000 / (2 * np.pi * (0.2 * RADIUS) ** 2), rel=0.2)
    assert at[1] == pytest.approx(at[2]) and at[3] < 1e-4 * at[0]
