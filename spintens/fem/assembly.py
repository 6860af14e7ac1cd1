"""The matrices of linear finite elements, on triangles in the plane or in space."""

from copy import copy

import numpy as np
from scipy import sparse
from scipy.special import exprel, softmax

from spintens.fem.mesh import NEXT, PREVIOUS, Mesh
from spintens.geometry.arrays import Floats, sum_by

# The symmetric six-point rule of degree 4: barycentric points, and weights that sum to 1.
_POINTS = np.vstack([a + (1 - 3 * a) * np.eye(3) for a in (0.445948490915965, 0.091576213509771)])
_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
# Products of two basis functions at those points: each with itself, then those of each side.
_PRODUCTS = (_WEIGHTS[:, None] * np.hstack([_POINTS**2, _POINTS[:, NEXT] * _POINTS[:, PREVIOUS]])).T
_STEEP = 5.0  # a rise of g along an edge, under which the rule is right to 1%


def _assembled(mesh: Mesh, blocks: Floats) -> sparse.csr_array:
    rows, columns = np.repeat(mesh.triangles, 3, axis=1), np.tile(mesh.triangles, 3)
    entries = (blocks.ravel(), (rows.ravel(), columns.ravel()))
    return sparse.csr_array(entries, shape=(len(mesh), len(mesh)))


def gradients(mesh: Mesh) -> Floats:
    """Of each corner's basis function, in the triangle's own plane: shape (triangles, 3, d)."""
    sides = mesh.sides
    onward = sides[:, NEXT]
    along = np.einsum("tcd,tcd->tc", onward, sides) / mesh.side_lengths**2
    height = onward - along[:, :, None] * sides
    return height / np.einsum("tcd,tcd->tc", height, height)[:, :, None]


def stiffness(mesh: Mesh, diffusion: Floats | None = None) -> sparse.csr_array:
    """∫ ∇φᵢ · K ∇φⱼ, where K is a number or a matrix for each triangle."""
    slopes = gradients(mesh)
    fluxes = slopes * mesh.areas[:, None, None]
    if diffusion is not None:
        fluxes = fluxes * diffusion[:, None, None] if diffusion.ndim == 1 else fluxes @ diffusion
    return _assembled(mesh, np.einsum("tid,tjd->tij", fluxes, slopes))


def transport(mesh: Mesh, velocity: Floats) -> sparse.csr_array:
    """∫ φᵢ b · ∇φⱼ, with a vector b for each triangle."""
    rates = np.einsum("tjd,td->tj", gradients(mesh), velocity) * mesh.areas[:, None] / 3
    return _assembled(mesh, np.tile(rates, 3))


class WeightedMass:
    """∫ φᵢ φⱼ exp g, for many g on one mesh. Its rows add up to ∫ φᵢ exp g."""

    def __init__(self, mesh: Mesh) -> None:
        self._corners = mesh.triangles.T.copy()
        # An entry is numbered by its node, or by its edge after all the nodes.
        self._entry = np.vstack([self._corners, len(mesh) + mesh.edge_of.T]).ravel()
        nodes, (a, b) = np.arange(len(mesh)), mesh.edges.T
        edges = len(mesh) + np.arange(len(a))
        places = (np.r_[nodes, a, b].astype(np.int32), np.r_[nodes, b, a].astype(np.int32))
        self.layout = sparse.csr_array((np.r_[nodes, edges, edges], places))
        self._blocks: dict[int, sparse.csr_array] = {}

    def entries(self, g: Floats, areas: Floats) -> Floats:
        heights = np.exp(_POINTS @ g.take(self._corners)) * areas
        return sum_by(self._entry, (_PRODUCTS @ heights).ravel()).take(self.layout.data)

    def matrices(self, entries: Floats) -> sparse.csr_array:
        """One block on the diagonal for each row of entries."""
        if (count := len(entries)) not in self._blocks:
            self._blocks[count] = sparse.block_diag([self.layout] * count, "csr")
        matrix = copy(self._blocks[count])  # shares the layout, which takes longer than a product
        matrix.data = entries.ravel()
        return matrix


def mean_of_exp(corners: Floats) -> Floats:
    """The exact mean of exp g over triangles, from g at their corners along the last axis."""
    a, b, c = np.moveaxis(corners, -1, 0)
    low, high = np.minimum(a, b), np.maximum(a, b)
    low, middle, high = np.minimum(low, c), np.clip(c, low, high), np.maximum(high, c)
    upper, lower = np.exp(high) * exprel(middle - high), np.exp(middle) * exprel(low - middle)
    is_level = high - low < 1e-5
    sloping = 2 * (upper - lower) / np.where(is_level, 1, high - low)
    return np.where(is_level, np.exp((low + middle + high) / 3), sloping)


def log_integrals(mesh: Mesh, rows: Floats) -> Floats:
    """log ∫ exp g, for each row g of values at the nodes."""
    tops = rows.max(axis=1)
    integrals = [mean_of_exp(g[mesh.triangles]) @ mesh.areas for g in rows - tops[:, None]]
    return tops + np.log(integrals)


def blunted(mesh: Mesh, g: Floats) -> Floats:
    """g with each sharp peak lowered until it holds the mass that the six-point rule saw there.

    The rule does not look at the nodes, so a fit may raise one without bound, and its exact
    integral would then take the whole total.
    """
    if np.abs(g[mesh.edges[:, 0]] - g[mesh.edges[:, 1]]).max() < _STEEP:
        return g
    seen = np.exp(g[mesh.triangles] @ _POINTS.T) @ _WEIGHTS * mesh.areas
    g = np.minimum(g, 300)  # against overflow
    for _ in range(30):
        corners = g[mesh.triangles]
        shares = softmax(corners, axis=1)
        held, due = (
            sum_by(mesh.triangles.ravel(), (shares * mass[:, None]).ravel())
            for mass in (mean_of_exp(corners) * mesh.areas, seen)
        )
        if np.maximum(held - due, 0).sum() < 1e-3 * seen.sum():
            break
        g = g - np.log(np.maximum(held / (due + 1e-300), 1))
    return g
