"""Estimates with a third axis, time or depth, integrated over its steps.

A thin slice of a three-dimensional kernel is a planar kernel of the same kind, so each step is a
planar mixture. All the slices of a Gaussian have one width, and it needs only one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from spintens.geometry.arrays import Floats, Ints, chunks, gauss_legendre, ranks, sum_by
from spintens.geometry.axis import Axis
from spintens.geometry.intensity import Field
from spintens.geometry.window import Window
from spintens.kernel.edge import mass_at, mass_inside
from spintens.kernel.estimators.fields import Formula, KernelIntensity
from spintens.kernel.estimators.mixture import Mixture
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums import sum_on
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.targets import Lattice, Targets

_SIGMAS = Accuracy.RASTER.sigmas
_FLOATS_AT_ONCE = 1 << 22
_NARROWEST_SLICE = 1 / 32
_FLAT_IN_CYCLES = 1.5  # a σ of this many cycles is uniform around them

Slices = tuple[Ints, Floats, Floats | float]  # their events, masses and planar bandwidths


def images(axis: Axis, reach: float) -> Floats:
    """The shifts that bring an event of a cyclic axis within reach of its period again."""
    turns = math.ceil(reach / axis.length) if axis.cyclic else 0
    return axis.length * np.arange(-turns, turns + 1)


def mass_along(axis: Axis, z: Floats, kernel: Kernel, h: Floats | float) -> Floats:
    """The share of each kernel between the ends of the axis."""
    if axis.cyclic:
        return np.ones(z.shape)
    return kernel.below((axis.end - z) / h, 3) - kernel.below((axis.start - z) / h, 3)


def binned(z: Floats, weights: Floats, h: float) -> tuple[Floats, Floats]:
    """Fewer places along an axis, which a kernel of that bandwidth tells from these by 1e-5."""
    place = ranks(np.floor(z * (100 / h)))
    held = sum_by(place, weights)
    return sum_by(place, weights * z) / held, held


@dataclass(frozen=True, eq=False)
class Layered(KernelIntensity):
    plan: Mixture  # the events seen from above, with their planar bandwidths
    z: Floats
    steps: Axis
    aspect: float  # the bandwidth along the axis over the planar one

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", self.plan.window)
        object.__setattr__(self, "axis", self.steps)

    @cached_property
    def depths(self) -> Floats | float:
        """Each event's bandwidth along the axis."""
        flat = self.plan.kernel.bandwidth(_FLAT_IN_CYCLES * self.steps.length, 3)
        return np.minimum(self.plan.h * self.aspect, flat if self.steps.cyclic else np.inf)

    @cached_property
    def _shifts(self) -> Floats:
        return images(self.steps, self.plan.kernel.reach(_SIGMAS) * float(np.max(self.depths)))

    @cached_property
    def inside(self) -> Floats:
        """Each kernel's share in the window and between the ends of the axis."""
        plan, axis = self.plan, self.steps
        ends = (-np.inf, np.inf) if axis.cyclic else (axis.start, axis.end)
        rows, mass, h = _joined(list(self._slices(*ends)))  # so that they share their rungs
        shares = np.zeros(len(self.z))
        for part in chunks(len(rows), _FLOATS_AT_ONCE):
            xy, width = (
                plan.xy.take(rows[part], axis=0),
                h[part] if isinstance(h, np.ndarray) else h,
            )
            inside = mass[part] * mass_inside(plan.window, xy, plan.kernel, width)
            shares += sum_by(rows[part], inside, len(shares))
        return shares

    @cached_property
    def weights(self) -> Floats:
        return self.plan.weights / self.inside if self.plan.edge == "local" else self.plan.weights

    def layers(self) -> Iterator[Mixture]:
        plan = self.plan
        is_global = plan.edge == "global"
        coverage = Formula(partial(_plan_coverage, plan.window, plan.kernel, float(np.max(plan.h))))
        for start, end in pairwise(self.steps.edges):
            slices = [s for t in self._shifts for s in self._slices(start + t, end + t, is_global)]
            rows, mass, h = _joined(slices)
            weights = mass * self.weights[rows]
            edge = "global" if is_global else "none"
            layer = Mixture(
                plan.xy.take(rows, axis=0), weights, plan.kernel, h, plan.window, edge, coverage
            )
            yield layer if weights.all() else layer.take(np.flatnonzero(weights))

    def _slices(self, start: float, end: float, is_global: bool = False) -> Iterator[Slices]:
        """The kernels between two levels as planar ones."""
        kernel, reach = self.plan.kernel, self.plan.kernel.reach(_SIGMAS)
        rows = np.flatnonzero(
            (self.z > start - reach * self.depths) & (self.z < end + reach * self.depths)
        )
        h, depth = (a[rows] if isinstance(a, np.ndarray) else a for a in (self.plan.h, self.depths))
        low, high = (
            np.clip((level - self.z[rows]) / depth, -reach, reach) for level in (start, end)
        )
        mass = kernel.below(high, 3) - kernel.below(low, 3)
        if kernel.gamma is None and not is_global:
            yield rows, mass, h
            return
        # Levels are spaced in angle, which smooths the kernel's poles.
        first, last = np.arcsin(low / reach), np.arcsin(high / reach)
        span = np.max(last - first, initial=0) / np.pi
        places, shares = gauss_legendre(3 + math.ceil(span * (16 if kernel.smoothness > 2 else 32)))
        angles = first + places[:, None] * (last - first)
        levels = reach * np.sin(angles)
        radii = np.sqrt(1 - levels**2) if kernel.gamma is not None else 1.0
        parts = shares[:, None] * np.cos(angles) * kernel.profile(levels**2) * radii**2
        parts *= mass / np.maximum(parts.sum(axis=0), 1e-300)
        if is_global:
            parts /= mass_along(self.steps, self.z[rows] + depth * levels, kernel, depth)
        if isinstance(radii, float):
            yield rows, parts.sum(axis=0), h
            return
        for part, radius in zip(parts, radii, strict=True):
            yield rows, part, h * np.maximum(radius, _NARROWEST_SLICE)

    def evaluate(self, targets: Targets) -> Floats:
        plan, longest = self.plan, np.diff(self.steps.edges).max()
        is_plain = plan.kernel.gamma is None and plan.edge != "global" and not np.ndim(plan.h)
        is_dense = targets.size < 10 * len(self.z)
        if isinstance(targets, Lattice) and is_plain and is_dense and self.depths >= longest:
            return self._in_space(targets, 2 if self.depths >= 2 * longest else 3)
        return np.stack([layer.evaluate(targets) for layer in self.layers()])

    def _in_space(self, lattice: Lattice, order: int) -> Floats:
        """Where many kernels span many steps, one sum in space costs less than one for each."""
        xy, h, depth, axis = self.plan.xy, float(self.plan.h), float(self.depths), self.steps
        events = np.vstack([np.column_stack([xy, (self.z + t) * h / depth]) for t in self._shifts])
        (places, shares), lengths = gauss_legendre(order), np.diff(axis.edges)[:, None]
        levels = (axis.edges[:-1, None] + lengths * places).ravel() * h / depth
        weights = np.tile(self.weights, len(self._shifts)) * h / depth
        values = sum_on(events, weights, (*lattice.axes, levels), self.plan.kernel, h)
        return np.einsum(
            "sk,skyx->syx", lengths * shares, values.reshape(-1, order, *lattice.shape)
        )

    def variance(self, targets: Targets) -> Floats:
        return np.stack([layer.variance(targets) for layer in self.layers()])

    @cached_property
    def total(self) -> float:
        if self.plan.edge == "global":
            return float(self.step_totals.sum())
        return float(self.weights @ self.inside)

    @cached_property
    def step_totals(self) -> Floats:
        if self.plan.kernel.gamma is not None or self.plan.edge == "global":
            return np.array([layer.total for layer in self.layers()])
        z, weights, depths = self.z, self._in_window, self.depths
        if not np.ndim(depths):
            z, weights = binned(z, weights, float(depths))
        depths = np.broadcast_to(depths, len(z))
        parts = chunks(len(z), 1 + _FLOATS_AT_ONCE // len(self.steps.labels))
        return np.sum([self._in_steps(z[k], depths[k]) @ weights[k] for k in parts], axis=0)

    @property
    def pooled_total(self) -> float:
        return float(self._in_window.sum()) if self.plan.edge == "none" else self.total

    @property
    def _in_window(self) -> Floats:
        """Each kernel's events in the window, were the axis endless."""
        along = mass_along(self.steps, self.z, self.plan.kernel, self.depths)
        return self.weights * self.inside / along

    def resmoothed(self, factor: float) -> "Layered":
        return replace(self, plan=replace(self.plan, h=self.plan.h * factor))

    @property
    def scale(self) -> float:
        return self.plan.kernel.sigma(float(np.min(self.plan.h)), 3)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self.plan.bounds

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        if self.scale >= finest:
            return self, iter(())

        def wide(targets: Targets) -> Floats:
            return np.stack([layer.wider_than(finest).evaluate(targets) for layer in self.layers()])

        is_all_narrow = self.plan.is_narrower(finest).all()
        return None if is_all_narrow else Formula(wide), self._point_masses(finest)

    def _point_masses(self, finest: float) -> Iterator[tuple[Floats, Floats]]:
        steps = len(self.steps.labels)
        at_once = 1 + _FLOATS_AT_ONCE // steps
        if self.plan.kernel.gamma is None and self.plan.edge != "global":
            # The steps of a Gaussian differ only in weight, so they share its atoms.
            plan = replace(self.plan, weights=self.weights, edge="none")
            depths = np.broadcast_to(self.depths, len(self.z))
            for rows, xy, events in plan.narrow_atoms(finest):
                for part in chunks(len(xy), at_once):
                    owners, owner = np.unique(rows[part], return_inverse=True)
                    shares = self._in_steps(self.z[owners], depths[owners])
                    yield xy[part], shares.take(owner, axis=1) * events[part]
            return
        for step, layer in enumerate(self.layers()):
            for _, xy, events in layer.narrow_atoms(finest):
                for part in chunks(len(xy), at_once):
                    yield xy[part], np.outer(np.arange(steps) == step, events[part])

    def _in_steps(self, z: Floats, depths: Floats) -> Floats:
        """The share of some kernels in each step: (steps, kernels)."""
        levels = (self.steps.edges[:, None] + t for t in self._shifts)
        below = sum(self.plan.kernel.below((level - z) / depths, 3) for level in levels)
        return np.diff(below, axis=0)


def _joined(slices: list[Slices]) -> Slices:
    rows, mass, h = zip(*slices, strict=True)
    return np.concatenate(rows), np.concatenate(mass), np.concatenate(h) if np.ndim(h[0]) else h[0]


def _plan_coverage(window: Window | None, kernel: Kernel, h: float, targets: Targets) -> Floats:
    return mass_at(window, targets, kernel.flattened(), h, Accuracy.RASTER)
