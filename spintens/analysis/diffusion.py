"""Diffusion in a potential field: which mode a particle that drifts up log f reaches first."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from spintens.fem.assembly import stiffness
from spintens.fem.mesh import Mesh
from spintens.geometry.arrays import Floats, Ints

_LEAST_HEIGHT = 1e-8  # of the highest, so that particles can cross empty land
_MOST_TEAMS = 64


def arrival_probability(
    mesh: Mesh, heights: Floats, core: Ints, corners: Ints, goal: Ints
) -> Floats:
    """At each row of `corners`, u for that row's `goal`, where div(f ∇u) = 0.

    `core` numbers the nodes around each mode from 1, and is 0 elsewhere. u is 1 in the goal's core
    and 0 in the others. It is 0 throughout a part of the mesh that has no core.
    """
    if not core.any():
        return np.zeros(corners.shape)
    conductivity = np.maximum(heights / heights.max(), _LEAST_HEIGHT)[mesh.triangles]
    # An obtuse triangle gives negative conductances, and those give probabilities beyond [0, 1].
    links = -stiffness(mesh, 3 / (1 / conductivity).sum(axis=1))
    links = links - sparse.diags_array(links.diagonal())
    links.data = np.maximum(links.data, 1e-6 * np.abs(links.data))
    is_free = (core == 0) & np.isin(mesh.part, mesh.part[core > 0])
    steps = sparse.diags_array(is_free / links.sum(axis=1)) @ links
    system = (sparse.eye_array(len(mesh)) - steps).tocsc()
    factor = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    team = _teams(mesh.nodes, core)
    u = factor.solve((team[core, None] == np.arange(team.max() + 1)).astype(float))
    return (u[corners, team[goal, None]] * (goal[:, None] > 0)).clip(0, 1)


def _teams(nodes: Floats, core: Ints) -> Ints:
    """By number, each core's team; -1 for no core. A team shares one solution, since a particle
    hardly ever passes all the cores that lie between two of its members."""
    number, member = np.unique(core, return_index=True)
    places = nodes[member[number > 0]]
    team = np.full(len(places) + 1, -1)
    for k, place in enumerate(places, 1):
        nearest = np.full(_MOST_TEAMS, np.inf)
        np.minimum.at(nearest, team[1:k], np.linalg.norm(places[: k - 1] - place, axis=1))
        team[k] = nearest.argmax()
    return team
