"""An estimate as heights at the nodes of a mesh of its window, fine enough to show its modes."""

import numpy as np
from scipy.spatial import KDTree

from spintens.errors import DataError
from spintens.fem.intensity import FemIntensity
from spintens.fem.mesh import Mesh
from spintens.fem.meshing.mesher import Mesher
from spintens.geometry.arrays import Bools, Floats, ranks
from spintens.geometry.intensity import Intensity
from spintens.geometry.pattern import Pattern

_EDGE, _NODES = 0.7, 100_000  # of the mesh for a kernel estimate: in its σ, and at most
_FAR_APART = 100  # σ between the two closest locations
_STRAY = 10  # edges from any other location; narrowing towards it takes some 100 nodes
_MOST_STRAYS = 500
_CROWD = 2.1  # locations; a hill needs over four to stand out


def relief(intensity: Intensity, pattern: Pattern) -> tuple[Mesh, Floats]:
    if isinstance(intensity, FemIntensity):
        return intensity.mesh, np.exp(intensity.log_density) * intensity.total
    spacings = pattern.spacings
    if len(spacings) > 2 and spacings.min() > _FAR_APART * intensity.scale:
        raise _too_narrow(intensity)
    xy, mesher = pattern.pooled.xy, Mesher(pattern.region, pattern.pooled.xy)
    largest = mesher.side(2000)
    size = min(_EDGE * intensity.scale, largest)
    xy = _one_per_cell(xy, size)
    strays = np.count_nonzero(spacings > _STRAY * size) * pattern.distinct / max(len(spacings), 1)
    if strays > _MOST_STRAYS:
        xy = xy[_in_a_crowd(intensity, xy)]
        if not len(xy):
            raise _too_narrow(intensity)
    while len(xy) > _NODES / 4:
        size *= 1.5
        xy = _one_per_cell(xy, size)
    mesh = mesher.graded(xy, np.full(len(xy), size), largest, _NODES)
    heights = intensity.at(mesh.nodes)
    if strays > _MOST_STRAYS:  # one on a node would pass for a hill as wide as its triangles
        heights *= (mesh.spacing < 3 * size) | _in_a_crowd(intensity, mesh.nodes)
    # Where no kernel reaches, a faint slope leads to the nearest events.
    distance = KDTree(xy).query(mesh.nodes)[0]
    return mesh, heights + (1e-9 * heights.max() or 1e-200) * size / (size + distance)


def _one_per_cell(xy: Floats, side: float) -> Floats:
    return xy[np.unique(ranks(*np.floor(xy / side).T), return_index=True)[1]]


def _in_a_crowd(intensity: Intensity, xy: Floats) -> Bools:
    """An estimate that rests on n locations is √n times its standard error."""
    return intensity.at(xy) > np.sqrt(_CROWD) * intensity.standard_error().at(xy)


def _too_narrow(intensity: Intensity) -> DataError:
    return DataError(
        f"Kernels with a σ of {intensity.scale:.3g} leave each event on its own, and so form "
        "no clusters. Give a wider --bandwidth, or leave it out."
    )
