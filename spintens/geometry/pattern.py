"""Weighted events in a window, with all questions of format and CRS settled."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from spintens.errors import DataError
from spintens.geometry.arrays import Bools, Floats, Ints, expand, ranks, sum_by
from spintens.geometry.axis import Axis
from spintens.geometry.places import cells
from spintens.geometry.places.clumps import clump_centres
from spintens.geometry.places.kinds import Places
from spintens.geometry.places.lattice import squares
from spintens.geometry.window import LineWindow, PlaneWindow, Window

_SPACING_SAMPLE = 5_000


@dataclass(frozen=True, eq=False)
class Pattern:
    """One row for each record.

    Estimates are sums over rows, so coincident rows are merged only where it matters, in the
    choice of smoothing: see `merged` and `pooled`. Whatever weighs evidence takes `observations`.
    """

    xy: Floats  # metres: (n, 2) in the plane, (n, 3) on the sphere or a surface, (n, 1) on a line
    weights: Floats  # positive
    window: Window | None = None  # None: there is no boundary
    replicate: Ints | None = None  # each row's, from 0
    replicates: int = 1
    z: Floats | None = None  # each row's place along `axis`
    axis: Axis | None = None
    share: float = 1.0  # of a larger pattern's locations, where this is a random sample of them
    places: Places = field(default_factory=Places)
    recorded: Floats | None = None  # `xy`, before cells on the boundary were moved into the window

    def __len__(self) -> int:
        return len(self.xy)

    @property
    def total(self) -> float:
        """Events per replicate."""
        return float(self.weights.sum()) / self.replicates

    @cached_property
    def location(self) -> Ints:
        """The number of each row's place on the ground. It does not depend on the rows' order."""
        return ranks(*self.xy.T)

    @property
    def distinct(self) -> int:
        return int(self.location.max(initial=-1)) + 1

    def take(self, rows: Ints | Bools) -> "Pattern":
        return replace(
            self,
            xy=self.xy[rows],
            weights=self.weights[rows],
            replicate=None if self.replicate is None else self.replicate[rows],
            z=None if self.z is None else self.z[rows],
            recorded=None if self.recorded is None else self.recorded[rows],
        )

    @cached_property
    def merged(self) -> "Pattern":
        """One row for each location, z and replicate, in lexical order."""
        further = [column for column in (self.z, self.replicate) if column is not None]
        return self._summed_by(ranks(self.location, *further) if further else self.location)

    @cached_property
    def pooled(self) -> "Pattern":
        """One row for each location, in lexical order, as one replicate with no third axis."""
        if self.z is None and self.replicates == 1 and self.replicate is None:
            return self.merged
        planar = replace(self, replicate=None, replicates=1, z=None, axis=None)
        planar.__dict__["location"] = self.location
        return planar.merged

    @property
    def observations(self) -> "Pattern":
        """The same events, placed so that each location is one independent observation."""
        return self if self.places.kind == "exact" else self._observations

    @property
    def for_tests(self) -> "Pattern":
        """The observations, but for cells whose weights are no counts. Of those only the variance
        is known, which says little of how far one may stand out by chance: each stays whole."""
        places = self.places
        is_measured = places.kind == "lattice" and places.weighted and not places.counts
        return self if is_measured else self.observations

    @cached_property
    def _observations(self) -> "Pattern":
        settled = Places(least_sigma=self.places.least_sigma)
        if self.places.kind == "addresses":
            xy = clump_centres(self.pooled.xy, self.places.precision)[self.location]
            return replace(self, xy=xy, places=settled)
        return replace(self._spread_in_cells(), places=settled, recorded=None)

    def _spread_in_cells(self) -> "Pattern":
        places, held, rows = self.places, self.pooled, self.merged
        centres = held.xy if held.recorded is None else held.recorded
        if places.lattice is not None:
            sides = places.lattice.sides(centres)
        else:
            nearest = held.tree.query(held.xy, k=2)[0][:, 1]
            sides = squares(centres, np.nan_to_num(nearest, posinf=places.precision))
        each, loose = cells.Cells(centres, sides, held.weights, self.window).independent(places)
        counts = cells.events_in(rows.weights, each)
        events = rows.reweighted(rows.weights / counts).take(expand(counts)[0])
        in_cells = sum_by(rows.location, counts.astype(float)).astype(np.intp)
        # What is not loose shares the cell's last place.
        spots = np.minimum(in_cells, cells.events_in(loose, each))
        spots = np.where(loose < held.weights, spots, in_cells)
        cell, turn = expand(in_cells)
        spot = (np.cumsum(spots) - spots)[cell] + np.minimum(turn, spots[cell] - 1)
        xy = cells.spread(centres, sides, spots, self.window)[spot]
        return replace(events, xy=np.where(np.isnan(xy), events.xy, xy))

    def blurred(self, places: Places) -> "Pattern":
        """As if it had been recorded on the lattice of other places, if they have one."""
        if places.lattice is None:
            return self
        xy = self.pooled.xy
        centres = places.lattice.centres(xy)
        sides = places.lattice.sides(centres)
        moved = cells.spread(centres, sides, np.ones(len(xy), np.intp), self.window)
        xy = np.where(np.isnan(moved), xy, moved)[self.location]
        return replace(self, xy=xy, places=Places(least_sigma=places.least_sigma), recorded=None)

    @property
    def independent(self) -> float:
        """How many independent observations of equal weight the events are worth."""
        held = self.observations.pooled.weights
        return float(held.sum() ** 2 / (held @ held))

    def _summed_by(self, group: Ints) -> "Pattern":
        weights = sum_by(group, self.weights)
        member = np.empty(len(weights), np.intp)
        member[group] = np.arange(len(group))
        summed = replace(self.take(member), weights=weights)
        summed.__dict__.update(location=self.location[member], merged=summed)  # spare the sorts
        return summed

    def reweighted(self, weights: Floats) -> "Pattern":
        """The same rows with other weights, and all that is known of their places."""
        other = replace(self, weights=weights)
        known = self.__dict__.keys() & {"location", "tree", "spacings", "region"}
        other.__dict__.update({name: self.__dict__[name] for name in known})
        if self.__dict__.get("merged") is self:
            other.__dict__["merged"] = other
        return other

    def capped(self) -> "Pattern":
        """The pattern with no location so heavy that it alone could decide the smoothing."""
        held = self.pooled.weights
        third_largest = np.sort(held)[-3:][0]
        cap = min(float(np.quantile(held, 0.999)), third_largest)
        return self.reweighted(self.weights * np.minimum(cap / held, 1)[self.location])

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.xy, leafsize=32, balanced_tree=False, compact_nodes=False)

    @cached_property
    def spacings(self) -> Floats:
        """The distance to the nearest other location, for an even sample of the locations."""
        xy = self.pooled.xy
        if len(xy) < 2:
            return np.empty(0)
        if len(xy) > _SPACING_SAMPLE or xy.shape[1] != 2:
            return self.pooled.tree.query(xy[:: -(-len(xy) // _SPACING_SAMPLE)], k=2)[0][:, 1]
        # Loading SciPy's tree would take a quarter of a small job's time.
        places = shapely.points(xy)
        tree = shapely.STRtree(places)
        return tree.query_nearest(places, return_distance=True, exclusive=True, all_matches=False)[
            1
        ]

    @cached_property
    def region(self) -> Window:
        """The window, or else the convex hull widened by the mean spacing."""
        if self.window is not None:
            return self.window
        if self.distinct < 2:
            raise DataError(
                "All the events lie at one place, and that marks out no area. "
                "Give the study area with --window."
            )
        spacings = (self.observations if self.places.kind == "addresses" else self).spacings
        margin = max(float(spacings.mean()) if len(spacings) else 0, self.places.precision)
        if self.xy.shape[1] == 1:
            return LineWindow(float(self.xy.min()) - margin, float(self.xy.max()) + margin)
        hull = shapely.linestrings(self.pooled.xy).convex_hull
        return PlaneWindow(hull.buffer(margin))
