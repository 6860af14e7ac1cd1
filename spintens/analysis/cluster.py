"""Clusters: the modes of an estimate that stand out from its noise, with their basins.

All of it happens on a mesh of the window, so nothing crosses a hole.
"""

from dataclasses import dataclass

import numpy as np

from spintens.analysis.basins import Partition
from spintens.analysis.diffusion import arrival_probability
from spintens.analysis.modes import Landscape
from spintens.analysis.prominence import Prominence
from spintens.analysis.relief import relief
from spintens.errors import DataError
from spintens.fem.mesh import Mesh
from spintens.geometry.arrays import Bools, Floats, Ints, sum_by
from spintens.geometry.intensity import Intensity
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import Window

_PEAK_STEPS = 8  # along each edge, in the search for a peak between nodes


@dataclass(frozen=True, eq=False)
class Clustering:
    """Clusters are numbered from 1, highest first; 0 is for parts of the window with no mode."""

    modes: Floats
    peak: Floats
    persistence: Floats  # the peak's height above its base
    significance: Floats  # that height in standard errors
    partition: Partition
    member: Ints  # each row's cluster
    probability: Floats  # that diffusion from the row reaches that cluster's mode first
    events: Floats  # per replicate, by cluster from 0
    busiest_share: Floats  # of its events, at one location
    peak_share: Floats  # the same in its core


def cluster(intensity: Intensity, pattern: Pattern, count: int | None = None) -> Clustering:
    """Keep the `count` most significant modes, or else all that stand out, which may be none.

    `intensity` is the estimate of the pattern's observations.
    """
    mesh, heights = relief(intensity, pattern.observations)
    land = Landscape(mesh.nodes, mesh.edges, heights)
    triangle, weights = mesh.locate(pattern.xy)
    tested = pattern.for_tests
    within = (triangle, weights) if tested is pattern else mesh.locate(tested.xy)
    node = mesh.triangles[within[0], within[1].argmax(axis=1)]
    prominence = Prominence(intensity, land, mesh, _held_at_nodes(tested, node, len(mesh)))
    kept = prominence.stands_out if count is None else _clearest(prominence.significance, count)
    owner = land.merged(kept)

    # A cluster's top is its highest basin, which is not always the one that was kept.
    owners, tops = np.unique(owner, return_index=True)
    owners, tops = owners[owners >= 0], tops[owners >= 0]
    modes, peak = _summits(intensity, pattern.region, mesh, land.peak_node[tops])
    order = np.argsort(-peak, kind="stable")
    owners, tops, modes, peak = owners[order], tops[order], modes[order], peak[order]
    number = np.zeros(len(kept) + 1, np.intp)
    number[owners] = 1 + np.arange(len(owners))
    partition = Partition(mesh, number[owner][land.basin])

    member = partition.label_in(triangle, weights)
    cores = _cores(partition, heights)
    at_corners = arrival_probability(mesh, heights, cores, mesh.triangles[triangle], member)
    return Clustering(
        modes=modes,
        peak=peak,
        persistence=np.maximum(peak - prominence.base[owners], 0),
        significance=prominence.significance[owners],
        partition=partition,
        member=member,
        probability=(at_corners * weights).sum(axis=1).clip(0, 1),
        events=sum_by(member, pattern.weights, len(owners) + 1) / pattern.replicates,
        busiest_share=_busiest_share(tested, partition.label_in(*within), len(owners)),
        peak_share=_busiest_share(tested, cores[node], len(owners)),
    )


def _busiest_share(pattern: Pattern, group: Ints, count: int) -> Floats:
    """For the rows of each group from 1, the share of their weight at the heaviest location."""
    most = np.zeros(count + 1)
    np.maximum.at(most, group, pattern.pooled.weights[pattern.location])
    whole = sum_by(group, pattern.weights, count + 1)
    return np.divide(most, whole, out=np.zeros(count + 1), where=whole > 0)[1:].clip(0, 1)


def _held_at_nodes(pattern: Pattern, nodes: Ints, count: int) -> Floats:
    """From each row's node."""
    share, whole = pattern.weights / pattern.replicates, pattern.pooled.weights / pattern.replicates
    return np.array([sum_by(nodes, w, count) for w in (share, share * whole[pattern.location])])


def _clearest(significance: Floats, count: int) -> Bools:
    if count > len(significance):
        raise DataError(
            f"--clusters {count}: the estimate has only {len(significance)} "
            f"mode{'s' * (len(significance) > 1)}. Ask for fewer, or smooth less."
        )
    return np.isin(np.arange(len(significance)), np.argsort(-significance, kind="stable")[:count])


def _summits(intensity: Intensity, window: Window, mesh: Mesh, tops: Ints) -> tuple[Floats, Floats]:
    """The highest place of the window in the triangles around each of some nodes; its height."""
    if not len(tops):
        return mesh.nodes[:0], np.empty(0)
    triangle, corner = np.nonzero(np.isin(mesh.triangles, tops))
    cuts = np.column_stack(np.triu_indices(_PEAK_STEPS + 1)) / _PEAK_STEPS
    shares = np.diff(cuts, prepend=0, append=1)
    places = (shares @ mesh.corners[triangle]).reshape(-1, mesh.nodes.shape[1])
    top = np.repeat(mesh.triangles[triangle, corner], len(shares))
    heights = intensity.at(places)
    order = np.lexsort((-heights, ~window.contains(places), top))
    best = order[np.searchsorted(top[order], tops)]
    return places[best], heights[best]


def _cores(partition: Partition, heights: Floats) -> Ints:
    """A cluster's core is its part above half way from its highest border to its peak."""
    labels, edges = partition.labels, partition.mesh.edges
    peak, border = np.zeros((2, labels.max() + 1))
    np.maximum.at(peak, labels, heights)
    on_border = edges[labels[edges[:, 0]] != labels[edges[:, 1]]].ravel()
    np.maximum.at(border, labels[on_border], heights[on_border])
    return np.where(heights >= ((peak + border) / 2)[labels], labels, 0)
