"""The few places or values that lie so far from all the others that they must be mistakes."""

import numpy as np

from spintens.geometry.arrays import Floats, extent, lattice_points
from spintens.geometry.sphere import RADIUS, to_cartesian

_FEWEST = 20  # among fewer, nothing stands out
_GROUP = 5  # so many together are no mistake
_FAR = 5  # times the radius of the others
_SPECK = 25  # times: however heavy the tail, so wide a gap would leave a blank map
_SAMPLE = 2000


def stray_places(xy: Floats, in_degrees: bool) -> Floats:
    """Lone places beyond a wide gap: one, or up to 1% of the places and 5% of the rows."""
    embed = to_cartesian if in_degrees else np.asarray
    none, sample = xy[:0], embed(xy[:: len(xy) // _SAMPLE + 1])
    centre = np.median(sample, axis=0)
    world = RADIUS if in_degrees else np.inf  # a chord of 60°, which no plane holds

    def radii(places: Floats) -> Floats:
        return np.sqrt(np.square(places - centre) @ np.ones(len(centre)))

    def limit(radius: float) -> float:
        # A lost sign is not five times as far as a continent is wide, but it forces the sphere.
        return min(_FAR * radius, max(2 * radius, world - radius))

    bulk = float(np.quantile(radii(sample), 0.95, method="lower"))
    box = lattice_points(*np.linspace(*extent(xy), 9).T)
    if radii(embed(box)).max() <= limit(bulk):
        return none
    radius = radii(embed(xy))
    ranked = np.unique(radius)[::-1]  # places, as good as always
    if len(ranked) < _FEWEST:
        return none
    most = max(len(ranked) // 100, 1)
    beyond = max(limit(max(bulk, ranked[most])), _edge_of_tail(ranked, most, world))
    is_far = radius > beyond
    if not is_far.any():
        return none
    far = np.unique(xy[is_far], axis=0)
    places, reach = embed(far), float(radius[~is_far].max())
    if len(far) >= _GROUP:
        from scipy.spatial import KDTree

        company = KDTree(places).query(places, [_GROUP])[0][:, 0]
        grouped = company <= np.maximum(radii(places) / 10, 2 * reach)
        if grouped.any():  # then the map is that large in any case
            return far[radii(places) > limit(radii(places)[grouped].max())]
    return far


def _edge_of_tail(ranked: Floats, most: int, world: float) -> float:
    """The radius inside the innermost gap, among the `most` outermost, that no heavy tail explains.

    In a tail that falls as a power, the log ratios of ranked radii, times their rank, are
    exponential with one mean.
    """
    ranked = ranked[: most + np.clip(len(ranked) // 6, 8, 50)]
    ratios, rank = np.log(ranked[:-1] / ranked[1:]), np.arange(1, len(ranked))
    mean = np.median((ratios * rank)[most:]) / np.log(2)
    unexplained = (ratios > np.minimum(6 * mean / rank, np.log(_SPECK))) | (ranked[:-1] > world)
    gaps = np.flatnonzero((unexplained & (ratios > np.log(2)))[:most])
    return float(ranked[gaps[-1] + 1 if len(gaps) else 0])


def stray_values(values: Floats, least_gap: float) -> tuple[Floats, Floats]:
    """Up to four distinct values at the low end, and at the high end, beyond a wide gap."""
    distinct, rows = np.unique(values, return_counts=True)
    if len(values) < _FEWEST:
        return distinct[:0], distinct[:0]
    # Each is in few rows, or else is one among many values, as a placeholder for "unknown" is.
    few = max(len(values) // 100, 1)
    low, high = (
        min(max(int((end.cumsum() <= few).sum()), len(rows) // _FEWEST), _GROUP - 1)
        for end in (rows, rows[::-1])
    )
    early = _cut_off(distinct[: len(distinct) - high], low, least_gap)
    late = _cut_off(-distinct[low:][::-1], high, least_gap)
    return distinct[:early], distinct[len(distinct) - late :]


def _cut_off(rising: Floats, most: int, least_gap: float) -> int:
    """How many of the first values stand apart. The more they are, the wider their gap must be."""
    for count in range(min(most, len(rising) - 1), 0, -1):
        gap, rest = rising[count] - rising[count - 1], rising[count:]
        spacing = np.ptp(rest[:11]) / 10  # a catalogue may well start sparsely
        if gap > max(least_gap, count * np.ptp(rest) / 3, 20 * spacing):
            return count
    return 0
