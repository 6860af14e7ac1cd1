"""The leading terms of bias and variance in the plane, and the bandwidth that balances them.

With bandwidth h the bias is λ b hᵖ and the variance is λ v / h². The fixed estimator has p = 2;
Abramson's, with c(y)² = λ(y) / λ(x), has p = 4.
"""

from dataclasses import dataclass

import numpy as np

from spintens.geometry.arrays import Floats, lattice_points
from spintens.geometry.intensity import Field
from spintens.kernel.kernels import Kernel

MARGIN = 4  # the nodes that two Laplacians use up on each side
_SECOND_DIFFERENCE = np.array([-1, 16, -30, 16, -1]) / 12


@dataclass(frozen=True)
class Expansion:
    kernel: Kernel
    power: int
    weight: float  # Σw² / Σw per replicate: what one event adds to the variance

    @property
    def v(self) -> float:
        return self.weight * self.kernel.roughness(2)

    def b_on(self, intensity: Floats, step: float) -> Floats:
        """On the lattice in the last two axes, less its margin."""
        inner = intensity[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
        if self.power == 2:
            curvature = _laplacian(intensity, step)[..., 2:-2, 2:-2]
            return self.kernel.sigma(1) ** 2 / 2 * curvature / inner
        twice = _laplacian(_laplacian(1 / intensity, step), step)
        return self.kernel.mixed_moment(2) / 8 * inner * twice

    def b_at(self, intensity: Field, xy: Floats, step: float, floor: float) -> Floats:
        offsets = step * np.arange(-MARGIN, MARGIN + 1.0)
        # The differences read only a cross and, when taken twice, a square at its middle.
        near, far = np.sort(np.abs(lattice_points(offsets, offsets)).T / step, axis=0).round()
        is_read = (near == 0) & (far <= self.power) | (far <= self.power - 2)
        patches = xy[:, None] + lattice_points(offsets, offsets)[is_read]
        values = np.ones((len(xy), len(is_read)))
        values[:, is_read] = intensity.at(patches.reshape(-1, 2)).reshape(patches.shape[:2]) + floor
        return self.b_on(values.reshape(len(xy), len(offsets), len(offsets)), step)[:, 0, 0]

    def optimum(self, intensity_b_squared: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return (self.v / (self.power * intensity_b_squared)) ** (1 / (2 * self.power + 2))


def _laplacian(values: Floats, step: float) -> Floats:
    rows, columns = (n - 4 for n in values.shape[-2:])
    total = np.zeros((*values.shape[:-2], rows, columns))
    for k, factor in enumerate(_SECOND_DIFFERENCE):
        total += factor * (values[..., k : k + rows, 2:-2] + values[..., 2:-2, k : k + columns])
    return total / step**2
