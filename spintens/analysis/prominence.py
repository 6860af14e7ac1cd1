"""How far each mode of an estimate stands out from what is around it, and which of them count."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
from scipy.spatial import KDTree

from spintens.analysis.modes import Landscape
from spintens.fem.intensity import FemIntensity
from spintens.fem.mesh import Mesh
from spintens.geometry.arrays import Bools, Floats, Ints, sum_by
from spintens.geometry.intensity import Intensity
from spintens.kernel.estimators.mixture import Mixture

_LENIENCE, _LEAST_EXCESS = 0.25, 2.0  # in standard errors; both were set by simulation
_CHANCE = 0.0005  # that any top stands out, were its place and its disc not picked for that
_PICKED = 1.0  # standard errors more, where a low saddle was picked as well as a high peak
_RADII = 0.5 ** np.arange(1, 4, 0.5)  # of the distance from a peak to its saddle


class Prominence:
    """A mode is measured from its saddle. The top of a part of the window has none, since water
    says nothing of the intensity: its base is the mean of the window or, if lower, of the part.

    `held` has the weight of the locations at each node, and the sum of their squares.
    """

    def __init__(self, intensity: Intensity, land: Landscape, mesh: Mesh, held: Floats) -> None:
        part, is_top = mesh.part[land.peak_node], land.saddle_node < 0
        means = sum_by(mesh.part, held[0]) / sum_by(mesh.part, mesh.masses)
        level = np.minimum(means, held[0].sum() / mesh.area)
        self.base = np.where(is_top, level[part], land.saddle)
        saddle, error = _fair_saddles(intensity, land, mesh), _noise(intensity, land, mesh)
        # As square roots, whose noise hardly depends on the height.
        rise = np.sqrt(2) * np.maximum(land.peak - np.sqrt(land.peak * saddle), 0)
        z = np.divide(rise, error, out=np.zeros(len(rise)), where=error > 0)

        # A hill must be higher than the highest of so many ripples would be, and hold enough.
        events = land.above_saddles(land.heights * mesh.masses)
        excess = np.maximum(events - saddle * land.above_saddles(mesh.masses), 0)
        each = _unit(*(land.above_saddles(amounts) for amounts in held))
        ripples = max(int((events > each).sum()), 2)
        is_hill = ~is_top & (z > np.sqrt(2 * np.log(ripples)) - _LENIENCE)
        is_hill &= excess**2 / each > _LEAST_EXCESS**2 * events

        # Where narrow modes set the smoothing, a broad one is all ripples, and only counts show it.
        critical = NormalDist().inv_cdf(1 - _CHANCE / ripples)
        is_tried = ~is_top & ~is_hill & (2 * events > critical**2 * each)
        contrast = _contrast(land, mesh, held, is_tried, is_hill | is_top)
        is_broad = contrast > critical + _PICKED
        z, is_hill = np.where(is_broad, np.maximum(z, contrast), z), is_hill | is_broad

        # Kernels reach over water and sag at shores, so a top is judged by counts.
        counted = _surplus(mesh, land.peak_node[is_top], held, level)[part]
        is_clear = is_top & (counted > critical)
        # A top is also as clear as any lower hill of its part, from which a valley parts it.
        beside = np.zeros(len(level))
        np.maximum.at(beside, part[is_hill], z[is_hill])
        self.significance = np.where(is_top, np.maximum(counted, beside[part]), z)
        self.stands_out = is_hill | is_clear | (is_top & (beside[part] > 0))


def _noise(intensity: Intensity, land: Landscape, mesh: Mesh) -> Floats:
    error = intensity.standard_error().at(mesh.nodes[land.peak_node])
    if isinstance(intensity, FemIntensity):
        error /= np.sqrt(2)  # half of the Laplace variance allows for bias, which makes no ripples
    return error


def _fair_saddles(intensity: Intensity, land: Landscape, mesh: Mesh) -> Floats:
    """Kernels sag at the neck of a peninsula. With global correction, even land stays even."""
    if not isinstance(intensity, Mixture) or intensity.window is None:
        return land.saddle
    nodes = np.concatenate([land.peak_node, land.saddle_node])
    peak, saddle = replace(intensity, edge="global").at(mesh.nodes[nodes]).reshape(2, -1)
    share = np.divide(saddle, peak, out=np.zeros(len(peak)), where=peak > 0)
    return np.maximum(land.saddle, share * land.peak)


def _surplus(mesh: Mesh, tops: Ints, held: Floats, level: Floats) -> Floats:
    """For each part, the events in a disc around its top, less those that its level would give.

    That is in Poisson standard errors, for the disc where it is greatest.
    """
    centres = mesh.nodes[tops[np.argsort(mesh.part[tops])]]
    outwards = np.lexsort((np.linalg.norm(mesh.nodes - centres[mesh.part], axis=1), mesh.part))
    amounts = np.vstack([held, level[mesh.part] * mesh.masses])[:, outwards]
    surplus = []
    for own in np.split(amounts, np.cumsum(np.bincount(mesh.part))[:-1], axis=1):
        weight, squares, expected = own.cumsum(axis=1)
        z = 2 * (np.sqrt(weight) - np.sqrt(expected)) / np.sqrt(_unit(weight, squares))
        surplus.append(z.max(initial=0))
    return np.array(surplus)


def _contrast(land: Landscape, mesh: Mesh, held: Floats, tried: Bools, known: Bools) -> Floats:
    """For the modes that are tried, how much denser the events are in a disc around the peak than
    in one as wide around the saddle. In standard errors, at the clearest of a few radii."""
    contrast, modes = np.zeros(len(tried)), np.flatnonzero(tried)
    if not len(modes):
        return contrast
    tree, amounts = KDTree(mesh.nodes), np.vstack([held, mesh.masses])

    def within(centre: int, radii: Floats) -> Floats:
        near = np.array(tree.query_ball_point(mesh.nodes[centre], radii.max()))
        near = near[mesh.part[near] == mesh.part[centre]]
        distance = np.linalg.norm(mesh.nodes[near] - mesh.nodes[centre], axis=1)
        return amounts[:, near] @ (distance[:, None] <= radii)

    others = land.peak_node[known]
    for mode in modes:
        peak, saddle = land.peak_node[mode], land.saddle_node[mode]
        # The disc must owe nothing to another mode.
        rivals = np.append(others[mesh.part[others] == mesh.part[peak]], saddle)
        radii = np.linalg.norm(mesh.nodes[rivals] - mesh.nodes[peak], axis=1).min() * _RADII
        weight, squares, area = np.stack([within(peak, radii), within(saddle, radii)], axis=1)
        variance = _unit(weight.sum(axis=0), squares.sum(axis=0)) * (1 / area).sum(axis=0) / 4
        contrast[mode] = (np.subtract(*np.sqrt(weight / area)) / np.sqrt(variance)).max()
    return contrast


def _unit(weight: Floats, squares: Floats) -> Floats:
    """What one independent event weighs."""
    return np.divide(squares, weight, out=np.full(len(weight), np.inf), where=weight > 0)
