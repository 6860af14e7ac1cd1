"""The cross-validated likelihood of a small sample, from all its pairs.

That is what it takes to leave an event out of the pilot that sets its neighbours' bandwidths.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial, reduce

import numpy as np

from spintens.geometry.arrays import Floats, Ints, chunks
from spintens.kernel.edge import between_rungs, mass_inside, peak
from spintens.kernel.estimators.adaptive import WIDEST, widening
from spintens.kernel.estimators.layered import mass_along
from spintens.kernel.estimators.stretched import stretch
from spintens.kernel.method import Method
from spintens.kernel.selectors.samples import Sample
from spintens.kernel.sums.gridded import Accuracy
from spintens.parallel import in_threads

# Bandwidths by name: "east", and any of "north", "third" and "pilot". The pilot is along east.
Widths = dict[str, float]

_PAIRS_AT_ONCE = 150_000  # more leave the processor's cache; with fewer, threads wait
_MOST_NODES = 256  # along the axis; shorter seasons count as a change of the map
_FARTHEST = np.float32(150)  # the q beyond which single precision underflows


class Pairwise:
    def __init__(self, sample: Sample, method: Method, pseudo_event: bool) -> None:
        pattern = sample.pattern
        self.sample, self.pattern, self.axis = sample, pattern, pattern.axis
        self.kernel, self.edge, self.pseudo_event = method.kernel, method.edge, pseudo_event
        self.volume = sample.region.area * (self.axis.length if self.axis else 1)
        self._pilots = lru_cache(maxsize=1)(partial(_Pilots, self))
        self._inside_at = lru_cache(maxsize=64)(self._inside_at_rung)

    def score(self, widths: Widths) -> float:
        """The criterion per event. Global edge correction is scored as local."""
        pattern, h = self.pattern, widths["east"] / self.sample.shrinkage
        factor = widths["east"] / widths.get("north", widths["east"])
        aspect = widths.get("third", 0) / widths["east"]
        factors: Floats | float = 1.0
        if "pilot" in widths:
            g = widths["pilot"] / self.sample.shrinkage
            pilots = self._pilots(g, factor, aspect)
            factors = pilots.factors
            # On known densities, the best adaptive bandwidth falls faster than a fixed one.
            h = widths["east"] / self.sample.kept ** (1 / (self.sample.dimension + 3))
        heights, inside = self.heights(h * factors, factor, aspect)
        heights = (heights * factors**self.sample.dimension).astype(np.float32)

        sums = np.empty(len(pattern))

        def add_up(rows: slice, images: list[Floats]) -> None:
            if "pilot" in widths:
                narrowing = pilots.without(rows)
                terms = self.profile([q * narrowing for q in images])
                terms *= (
                    narrowing
                    if self.sample.dimension == 2
                    else narrowing ** (self.sample.dimension / 2)
                )
            else:
                terms = self.profile(images)
            self._leave_out(terms, rows)
            sums[rows] = terms @ heights

        self.for_each_block(add_up, h, factor, aspect)
        if pattern.replicate is not None:
            sums *= pattern.replicates / (pattern.replicates - 1)
        if self.pseudo_event and self.axis is not None:
            sums /= self._rate_along(h * factors * aspect)
        logs = np.log(sums + (1 if self.pseudo_event else 1e-30)) - math.log(self.volume)
        return float(
            np.average(logs - (inside if self.edge == "none" else 1), weights=pattern.weights)
        )

    def _rate_along(self, h: Floats | float) -> Floats:
        """The estimate's own seasons at each event, with a mean of 1.

        Each step gets its total from the counts, so `auto` must not narrow the kernel for them.
        """
        axis, z, weights = self.axis, self.pattern.z, self.pattern.weights
        assert axis is not None and z is not None
        sigma = self.kernel.sigma(float(np.median(h)), 3)
        count = int(np.clip(2 * axis.length / sigma, 8, _MOST_NODES))
        nodes = np.linspace(axis.start, axis.end, count + 1)
        h = np.maximum(h, self.kernel.bandwidth(axis.length / count, 3))
        gaps = (nodes[:, None] - z) / axis.length
        images = [gaps - np.rint(gaps) + turn for turn in (-1, 0, 1)] if axis.cyclic else [gaps]
        squares = (np.square(image * (axis.length / h), dtype=np.float32) for image in images)
        kernel = self.kernel.flattened().flattened()
        terms = sum(kernel.profile(q.clip(0, _FARTHEST)) for q in squares)
        rate = terms @ (weights / (h * mass_along(axis, z, self.kernel, h)))
        return np.interp(z, nodes, rate * axis.length / (kernel.volume(1) * weights.sum()))

    def profile(self, images: list[Floats]) -> Floats:
        return reduce(np.add, (self.kernel.profile(q.clip(0, _FARTHEST, out=q)) for q in images))

    def _leave_out(self, terms: Floats, rows: slice) -> None:
        location, replicate = self.pattern.location, self.pattern.replicate
        near = slice(
            *np.searchsorted(location, (location[rows.start], location[rows.stop - 1] + 1))
        )
        terms[:, near] *= location[rows, None] != location[near]
        if replicate is not None:
            terms *= replicate[rows, None] != replicate

    def for_each_block(
        self, use: Callable[[slice, list[Floats]], None], h: float, factor: float, aspect: float
    ) -> None:
        """Give it some rows and their (distance / h)² to every event, by turn of a cyclic axis."""
        xy = self.pattern.xy - self.pattern.xy[0]
        columns = np.ascontiguousarray((xy if factor == 1 else xy * (1, factor)).T / h, np.float32)
        if self.axis is not None and self.pattern.z is not None:
            z = ((self.pattern.z - self.axis.start) / (h * aspect)).astype(np.float32)
            cycle = self.axis.length / (h * aspect)
            turns = min(round(self.kernel.reach(4) / cycle), 3) if self.axis.cyclic else 0

        def images(rows: slice) -> list[Floats]:
            q = np.square(columns[0, rows, None] - columns[0])
            for column in columns[1:]:
                q += np.square(column[rows, None] - column)
            if self.axis is None:
                return [q]
            gap = z[rows, None] - z
            if self.axis.cyclic:
                gap -= cycle * np.rint(gap / cycle)
            return [q + np.square(gap + k * cycle) for k in range(-turns, turns + 1)]

        blocks = list(chunks(len(xy), 1 + _PAIRS_AT_ONCE // len(xy)))
        list(in_threads(lambda rows: use(rows, images(rows)), blocks))

    def heights(self, h: Floats | float, factor: float, aspect: float) -> tuple[Floats, Floats]:
        """Each kernel's peak, in events per the whole window, and its share inside."""
        pattern, kernel = self.pattern, self.kernel
        if isinstance(h, np.ndarray):
            inside = between_rungs(
                kernel,
                h,
                Accuracy.CRITERION,
                lambda rung, rows: self._inside_at(rung, factor)[rows],
            )
        else:
            inside = self._inside_at(h, factor)
        heights = pattern.weights * peak(pattern.window, pattern.xy.shape[1], kernel, h) * factor
        if self.axis is not None and pattern.z is not None:
            inside = inside * mass_along(self.axis, pattern.z, kernel, h * aspect)
            heights = heights * kernel.volume(2) / (kernel.volume(3) * h * aspect)
        return heights * self.volume / (1 if self.edge == "none" else inside), inside

    def _inside_at_rung(self, h: float, factor: float) -> Floats:
        pattern = self.pattern if factor == 1 else stretch(self.pattern, factor)
        kernel = self.kernel if self.axis is None else self.kernel.flattened()
        return mass_inside(pattern.window, pattern.xy, kernel, h, Accuracy.CRITERION)


class _Pilots:
    """The pilot at every event, as it is without each other one."""

    def __init__(self, pairwise: Pairwise, g: float, factor: float, aspect: float) -> None:
        pattern = self.pattern = pairwise.pattern
        heights = pairwise.heights(g, factor, aspect)[0].astype(np.float32)
        terms = np.empty((len(pattern), len(pattern)), np.float32)

        def store(rows: slice, images: list[Floats]) -> None:
            np.multiply(pairwise.profile(images), heights[rows, None], out=terms[rows])

        pairwise.for_each_block(store, g, factor, aspect)
        self.whole = terms.sum(axis=0)
        self.factors, self.level = widening(self.whole.astype(float), pattern.weights, True)
        self.least = np.maximum(heights, np.float32(self.level / WIDEST**2))
        self.terms = self.by_location = terms
        if pattern.distinct < len(pattern):
            self.by_location = _summed(terms, pattern.location)
        if pattern.replicate is not None:
            self.by_replicate = _summed(terms, pattern.replicate)

    def without(self, rows: slice) -> Floats:
        """c² at every event, with each of these rows' location and replicate left out."""
        pilots = self.whole - self.by_location[self.pattern.location[rows]]
        if self.pattern.replicate is not None:
            pilots -= self.by_replicate[self.pattern.replicate[rows]] - self.terms[rows]
        np.maximum(pilots, self.least, out=pilots)
        return np.divide(pilots, self.level, out=pilots)


def _summed(terms: Floats, group: Ints) -> Floats:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group))))) @ terms
