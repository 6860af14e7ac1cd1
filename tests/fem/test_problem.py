import numpy as np
import pytest
import shapely

from spintens.errors import DataError
from spintens.fem.meshing.mesher import Mesher
from spintens.fem.model import Lengths, Model
from spintens.fem.operator import Operator
from spintens.fem.problem import Problem, State
from spintens.fem.search import minimum
from spintens.fem.solver import newton
from spintens.fem.timeline import Timeline
from spintens.geometry.axis import Axis
from spintens.geometry.window import PlaneWindow

WINDOW = PlaneWindow(shapely.box(0, 0, 1, 1) | shapely.box(1.2, 0, 1.6, 0.5))
MESH = Mesher(WINDOW, np.empty((0, 2))).even(0.22)
LENGTHS = Lengths(0.15, 0.2)
OPERATORS = {
    "Laplacian": Operator(),
    "general": Operator((2, 0.5, 1), (3, -1), (20,)),
}
TIMELINES = {
    "no time": Timeline(),
    "period": Timeline(Axis("time", np.array([0.0, 1.0]), ("all",), ""), 3),
    "cycle": Timeline(Axis("time", np.array([0.0, 1.0]), ("all",), "", cyclic=True), 5),
}
each_operator = pytest.mark.parametrize("operator", OPERATORS)
each_timeline = pytest.mark.parametrize("timeline", TIMELINES)


def problem_of(operator, timeline):
    model = Model(MESH, TIMELINES[timeline], OPERATORS[operator], WINDOW.area)
    x, y, t = np.random.default_rng(0).beta(2, 3, (3, 200))
    return Problem(model, model.timeline.load(MESH.basis(np.c_[x, y]), np.ones(200), t), 200)


def dense(times, shape):
    return np.array([times(unit.reshape(shape)).ravel() for unit in np.eye(np.prod(shape))])


@each_operator
@each_timeline
def test_derivatives_agree_with_finite_differences(operator, timeline):
    problem = problem_of(operator, timeline)
    g, direction = np.random.default_rng(1).normal(0, 0.3, (2, *problem.load.shape))
    here, ahead, behind = (
        State(problem, problem.penalty(LENGTHS), g + step * direction) for step in (0, 1e-5, -1e-5)
    )
    slope = (ahead.value - behind.value) / 2e-5
    assert np.vdot(here.gradient(), direction) == pytest.approx(slope, rel=1e-7)
    bend = (ahead.gradient() - behind.gradient()) / 2e-5
    assert here.hessian_times(direction) == pytest.approx(bend, rel=1e-6, abs=1e-8)


@each_operator
@each_timeline
def test_newton_ends_where_the_gradient_vanishes(operator, timeline):
    state = problem_of(operator, timeline).solve(LENGTHS, tolerance=1e-13)[0]
    assert np.abs(state.gradient()).max() < 1e-8


@each_operator
def test_the_factor_is_the_hessians(operator):
    state = problem_of(operator, "no time").solve(LENGTHS)[0]
    hessian, factor = dense(state.hessian_times, state.g.shape), state.factor()
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(hessian)[1])
    assert factor.variances(np.eye(1))[0] == pytest.approx(np.linalg.inv(hessian).diagonal())
    assert factor.solve(state.hessian_times(state.g)) == pytest.approx(state.g)


@each_operator
@each_timeline
def test_the_penalty_has_the_determinant_of_its_eigenvalues(operator, timeline):
    problem, gaps = problem_of(operator, timeline), []
    free = (2 if operator == "Laplacian" else 1) * (2 if timeline == "period" else 1)
    for lengths in (LENGTHS, Lengths(0.4, 0.1)):
        penalty = problem.penalty(lengths)
        eigenvalues = np.linalg.eigvalsh(dense(penalty.times, problem.load.shape))
        assert abs(eigenvalues[free - 1]) < 1e-6 * eigenvalues[free]
        gaps.append(np.log(eigenvalues[free:]).sum() - penalty.log_determinant)
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-5)


def test_modes_in_time_are_orthonormal_and_know_their_curvature():
    timeline = Timeline(Axis("time", np.array([0.0, 1.0]), ("all",), "", cyclic=True), 24)
    modes = timeline.modes((np.arange(2400) + 0.5) / 2400)
    assert modes.T @ modes / 2400 == pytest.approx(np.eye(24), abs=1e-7)
    waves = 2 * np.pi * np.array([0, 1, 1, 2, 2])
    assert timeline.curvature[:5] == pytest.approx(waves**4, rel=1e-3)


def test_a_fit_that_has_not_converged_is_an_error(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 2)
    with pytest.raises(DataError, match="did not converge"):
        problem_of("Laplacian", "no time").solve(LENGTHS)


@pytest.mark.parametrize("start", [None, -3.0, 0.3, 4.0])
@pytest.mark.parametrize(("low", "high", "best"), [(-5, 5, 0.37), (1, 5, 1), (-5, -1, -1)])
def test_the_search_finds_the_continuous_minimum_or_the_bound(start, low, high, best):
    found, tried = minimum(lambda x: 50 * (np.exp(x - 0.37) - x), low, high, start, 0.15)
    assert found == pytest.approx(best, abs=0.02) and len(tried) < 20
