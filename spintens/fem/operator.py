"""The operator whose square is penalised: L g = −div(K ∇g) + b·∇g + c g."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from spintens.errors import DataError, UsageError
from spintens.fem import assembly
from spintens.fem.mesh import Mesh
from spintens.geometry.arrays import Bools, Floats
from spintens.geometry.intensity import Field

# Numbers, or a field with a band for each of them.
Coefficient = tuple[float, ...] | Field

_MOST_ANISOTROPIC = 1e4
_LARGEST = 1e12


def anisotropic(ratio: float, azimuth: float) -> tuple[float, float, float]:
    """The K of determinant 1 whose eigenvalues have that ratio; azimuth in degrees from north."""
    if not 1 / _MOST_ANISOTROPIC <= ratio <= _MOST_ANISOTROPIC:
        raise UsageError(
            f"--anisotropy has the ratio {ratio:g}, which must lie between "
            f"{1 / _MOST_ANISOTROPIC:g} and {_MOST_ANISOTROPIC:g}. Try --anisotropy 4,90."
        )
    east, north = np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))
    along, across = ratio**0.5, ratio**-0.5
    return (
        along * east**2 + across * north**2,
        (along - across) * east * north,
        along * north**2 + across * east**2,
    )


@dataclass(frozen=True)
class Operator:
    """The Laplacian, unless a coefficient is given."""

    diffusion: Coefficient | None = None  # Kxx, Kxy, Kyy
    transport: Coefficient | None = None  # bx, by, per metre
    reaction: Coefficient | None = None  # c, per square metre

    def on(self, mesh: Mesh) -> "MeshOperator":
        if mesh.nodes.shape[1] == 3 and (self.diffusion, self.transport) != (None, None):
            raise UsageError(
                "--anisotropy, --diffusion and --transport need a plane; this window is curved. "
                "Leave them out, or use a smaller window."
            )
        tensors = None
        eigenvalues: Floats = np.ones((len(mesh.triangles), 2))
        if self.diffusion is not None:
            rule = "be positive definite: KXX > 0 and KXX·KYY > KXY²"
            values = _sampled(self.diffusion, mesh, "--diffusion", (1, 0, 1), _is_definite, rule)
            tensors = values[:, [[0, 1], [1, 2]]]
            eigenvalues = np.linalg.eigvalsh(tensors)
        matrix = assembly.stiffness(mesh, tensors)
        if self.transport is not None:
            velocity = _sampled(self.transport, mesh, "--transport", (0, 0))
            matrix = matrix + assembly.transport(mesh, velocity)
        reaction: Floats = np.zeros(len(mesh))
        if self.reaction is not None:
            rule = "not be negative"
            rates = _sampled(self.reaction, mesh, "--reaction", (0,), lambda c: c[:, 0] >= 0, rule)
            reaction = mesh.to_nodes(rates[:, 0] * mesh.areas)
            reaction *= reaction.sum() > 1e-6  # less has no effect, and is lost in rounding
            matrix = matrix + sparse.diags_array(reaction)
        stretch = mesh.to_nodes(np.sqrt(eigenvalues[:, 0]) * mesh.areas) / mesh.masses
        return MeshOperator(matrix.tocsr(), reaction, stretch)


@dataclass(frozen=True, eq=False)
class MeshOperator:
    matrix: sparse.csr_array  # ∫ φᵢ L φⱼ
    reaction: Floats  # the matrix times a constant 1
    stretch: Floats  # at each node, the factor by which K changes the width of narrow features

    @cached_property
    def transposed(self) -> sparse.csr_array:
        return self.matrix.T.tocsr()

    @cached_property
    def squares(self) -> sparse.csr_array:
        return self.matrix.power(2)


def _is_definite(values: Floats) -> Bools:
    xx, xy, yy = values.T
    return (xx > 1 / _LARGEST) & (xx * yy - xy**2 > ((xx + yy) / _MOST_ANISOTROPIC) ** 2)


def _sampled(
    coefficient: Coefficient,
    mesh: Mesh,
    option: str,
    neutral: tuple[float, ...],
    is_valid: Callable[[Floats], Bools] | None = None,
    rule: str = "",
) -> Floats:
    """A row for each triangle. Where a raster has no data, the term is the Laplacian's."""
    if is_raster := isinstance(coefficient, Field):
        values = np.atleast_2d(coefficient.at(mesh.centroids)).T.astype(float)
        missing = np.isnan(values).any(axis=1)
        if missing.all():
            raise DataError(f"The raster of {option} has no data in the window. Check its CRS.")
        values[missing] = neutral
    else:
        values = np.tile(np.asarray(coefficient, float), (len(mesh.triangles), 1))
    wrong = ~(np.abs(values) <= _LARGEST).all(axis=1)
    if wrong.any():
        rule = f"lie within ±{_LARGEST:g}"
    elif is_valid is not None:
        wrong = ~is_valid(values)
    if wrong.any():
        value = ",".join(f"{number:g}" for number in values[wrong][0])
        error = DataError if is_raster else UsageError
        raise error(f"{option} has the value {value}, but must {rule}. Correct it or leave it out.")
    return values
