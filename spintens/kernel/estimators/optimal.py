"""The bandwidth of least mean squared error at each place, from pilot estimates."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from spintens.geometry.arrays import Floats, chunks, lattice_points, ranks, sum_by
from spintens.geometry.pattern import Pattern
from spintens.kernel.estimators.asymptotics import MARGIN, Expansion
from spintens.kernel.estimators.mixture import Mixture
from spintens.kernel.kernels import GAUSSIAN
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.splines import Nodes
from spintens.kernel.sums.targets import Lattice, Targets
from spintens.parallel import in_threads

_MOST_SIGMAS_ACROSS = 700  # beyond this, a lattice over the whole map is too dear
_NODES_ACROSS = 1_000  # beyond this, they are as sparse as the derivatives allow
_WIDER = {2: 0.7, 4: 1.0}  # by the order of the derivative; set on known densities
_AVERAGED_OVER = 1.5  # times the σ of the derivatives' pilot


class OptimalBandwidths:
    def __init__(self, pattern: Pattern, pilot: Mixture, power: int, is_plain: bool) -> None:
        weights = pattern.capped().weights
        self.expansion = Expansion(pilot.kernel, power, float(weights @ weights / weights.sum()))
        self.pilot = self.for_derivatives = pilot
        if not is_plain:
            # Derivatives of order p need a bandwidth that falls as n^(−1 / (d + 4 + 2p)).
            sigma = pilot.scale * len(pattern) ** (1 / 6 - 1 / (6 + 2 * power)) * _WIDER[power]
            self.for_derivatives = replace(pilot, kernel=GAUSSIAN, h=sigma, edge="global")
        low, high = replace(self.for_derivatives, window=None).bounds
        limits = (low, high) if pilot.window is None else pilot.bounds
        self.low, self.high = np.clip((low, high), *limits)
        self.size = pattern.window.diameter if pattern.window else float(np.hypot(*(high - low)))
        self.floor = 1e-9 * float(np.min(pilot.peaks))

    def at(self, xy: Floats) -> tuple[Floats, Floats]:
        """The optimum at each point alone, and the coefficient of its bias."""
        step = min(self.for_derivatives.scale / 6, self.size / 50)
        b = self.expansion.b_at(self.for_derivatives, xy, step, self.floor)
        h = self.expansion.optimum((self.pilot.at(xy) + self.floor) * b**2)
        return np.minimum(h, self.size), b

    def smooth(self, targets: Targets) -> Floats:
        """The optimum for the squared bias averaged nearby: it has no poles where b is 0."""
        side = math.sqrt((self.high - self.low).prod())
        if side > _MOST_SIGMAS_ACROSS * self.for_derivatives.scale:
            bias = np.maximum(self._from_events.evaluate(targets), 0)
            return np.minimum(self.expansion.optimum(bias), self.size)
        nodes, logs = self._on_nodes
        return np.exp(targets.clipped(self.low, self.high).read(nodes, logs, 4))

    @property
    def _tail(self) -> float:
        """Below this, in the far tail of an event, the pilot's curvature says nothing."""
        return self.expansion.weight / (500 * self.for_derivatives.scale**2)

    @cached_property
    def _from_events(self) -> Mixture:
        """λ b² averaged nearby is a sum of kernels with weights w b². Close events share one."""
        wide = replace(self.for_derivatives, accuracy=Accuracy.POINTS)
        cell = ranks(*np.floor(wide.xy / wide.scale).T)
        weights = sum_by(cell, wide.weights)
        xy = np.column_stack([sum_by(cell, wide.weights * x) / weights for x in wide.xy.T])
        b = np.concatenate(
            [
                self.expansion.b_at(wide, xy[rows], wide.scale / 3, self._tail)
                for rows in chunks(len(xy), 50_000)
            ]
        )
        sigma = _AVERAGED_OVER * wide.scale
        return Mixture(xy, weights * b**2, GAUSSIAN, sigma, wide.window, "local")

    @cached_property
    def _on_nodes(self) -> tuple[Nodes, Floats]:
        from scipy.ndimage import gaussian_filter

        wide = replace(self.for_derivatives, accuracy=Accuracy.POINTS)
        size = float((self.high - self.low).max())
        step = min(float(np.clip(size / _NODES_ACROSS, wide.scale / 3, wide.scale / 2)), size / 40)
        shape = np.ceil((self.high - self.low) / step).astype(int) + 6
        nodes = Nodes(self.low - 2.5 * step, step, tuple(shape))
        axes = [nodes.origin[k] + step * np.arange(-MARGIN, shape[k] + MARGIN) for k in (0, 1)]
        intensity = wide.evaluate(Lattice(tuple(axes))) + self._tail
        b = self.expansion.b_on(intensity, step)
        intensity = intensity[MARGIN:-MARGIN, MARGIN:-MARGIN]
        counts: Floats = np.ones(b.shape)
        if self.pilot.window is not None:
            inside = self.pilot.window.contains(lattice_points(*(a[MARGIN:-MARGIN] for a in axes)))
            counts = inside.reshape(b.shape) + 1e-9

        def nearby(values: Floats) -> Floats:
            return gaussian_filter(values * counts, min(_AVERAGED_OVER * wide.scale / step, 20))

        bias, weight = in_threads(nearby, [intensity * b**2, np.ones(b.shape)])
        h = self.expansion.optimum(bias / weight)
        return nodes, np.log(np.minimum(h, self.size)).T.copy()
