"""Damped Newton for a convex function, whatever its basis.

Steps come from conjugate gradients with an earlier factorisation, for as long as that pays.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from spintens.errors import DataError
from spintens.geometry.arrays import Floats

_MOST_STEPS = 300
_MOST_ITERATIONS = 100
_PATIENCE = 4  # the extra iterations after which a new factorisation is cheaper


class Solver(Protocol):
    def solve(self, loads: Floats) -> Floats: ...


class Expansion(Protocol):
    """The function's value and derivatives at g."""

    g: Floats
    value: float

    def gradient(self) -> Floats: ...

    def hessian_times(self, direction: Floats) -> Floats: ...

    def factor(self) -> Solver:
        """Of the Hessian, or of something near it."""


E = TypeVar("E", bound=Expansion)


class NotConverged(DataError):
    def __init__(self) -> None:
        super().__init__(
            "The fit did not converge, so there is no map. "
            "Try a larger --smoothing, or another --mesh-size."
        )


def minimise(
    expand: Callable[[Floats], E], here: E, solver: Solver | None, tolerance: float
) -> tuple[E, Solver]:
    """The minimum, to within `tolerance` of its value, and the last factorisation used."""
    usual = 1  # iterations with a fresh factorisation
    for _ in range(_MOST_STEPS):
        is_fresh = solver is None
        solver = solver or here.factor()
        downhill = -here.gradient()
        limit = _MOST_ITERATIONS if is_fresh else 2 * usual + _PATIENCE
        step, iterations = _conjugate_gradients(here, solver, downhill, limit, tolerance / 30)
        decrement = float(np.vdot(step, downhill))
        if not np.isfinite(decrement):
            break
        here, is_damped = _line_search(expand, here, step, decrement)
        if iterations < limit and decrement < tolerance:
            return here, solver
        if is_fresh:
            usual = iterations
        if is_damped or iterations >= usual * 1.5 + _PATIENCE:
            solver = None
    raise NotConverged


def _conjugate_gradients(
    here: Expansion, solver: Solver, residual: Floats, limit: int, negligible: float
) -> tuple[Floats, int]:
    """Newton's step, but for a thousandth of its gain or a `negligible` one; and the iterations."""
    step, direction = np.zeros_like(residual), solver.solve(residual)
    first = size = np.vdot(residual, direction)
    iteration = 0
    while (iteration := iteration + 1) < limit:
        bent = here.hessian_times(direction)
        if not (curvature := np.vdot(direction, bent)) > 0:
            break
        step += size / curvature * direction
        residual = residual - size / curvature * bent
        if np.vdot(residual, residual) < 1e-12 * (size / curvature) ** 2 * np.vdot(bent, bent):
            break  # the factorisation was exact
        eased = solver.solve(residual)
        size, previous = np.vdot(residual, eased), size
        if size < max(1e-3 * first, negligible):
            break
        direction = eased + size / previous * direction
    return step, iteration


def _line_search(
    expand: Callable[[Floats], E], here: E, step: Floats, decrement: float
) -> tuple[E, bool]:
    rounding = 1e-11 * (1 + abs(here.value))
    for share in 0.5 ** np.arange(60):
        there = expand(here.g + share * step)
        if there.value <= here.value - 0.1 * share * decrement + rounding:
            return there, share < 0.3
    raise NotConverged
