"""Whether groups of events are alike enough in scale to share one smoothing."""

from collections.abc import Mapping

import numpy as np

from spintens.geometry.pattern import Pattern

_FEWEST, _SAMPLE = 10, 150  # locations
_NEIGHBOURS = 0.1  # the share of a group that a spread reaches
_MOST_RATIO = 6  # at which a common kernel about doubles the area of the tighter group


def unlike_spreads(groups: Mapping[str, Pattern]) -> tuple[str, str] | None:
    """The tightest group and the widest, if a smoothing for one would misrepresent the other."""
    if len(groups) < 2:
        return None
    spreads = {name: _spread(one) for name, one in groups.items() if one.distinct >= _FEWEST}
    order = sorted(spreads, key=spreads.__getitem__)
    if not order or spreads[order[-1]] <= _MOST_RATIO * spreads[order[0]]:
        return None
    return order[0], order[-1]


def _spread(pattern: Pattern) -> float:
    """How far a typical event is from the nearest tenth of the others."""
    xy = pattern.observations.pooled.xy
    xy = xy[:: len(xy) // _SAMPLE + 1]
    distances = np.sort(np.linalg.norm(xy[:, None] - xy, axis=2), axis=1)
    return float(np.median(distances[:, round(_NEIGHBOURS * len(xy))]))
