"""The choice of smoothing on one mesh, and the estimates with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spintens.errors import UsageError
from spintens.fem.criteria import Criterion
from spintens.fem.intensity import FemIntensity
from spintens.fem.model import Lengths
from spintens.fem.sample import Sample
from spintens.fem.search import minimum
from spintens.geometry.arrays import Floats
from spintens.geometry.window import Window

MANY_GROUPS = 8
_ROUNDS = 4
_STEP = 0.15  # between the logarithms of the lengths tried
_LEAST_SHARE = 1e-4  # of the window's side, for a smoothing length
_WIDTH_PER_SIGMA = 0.6  # of rounded places' least σ: they are spread over their cells already
_MOST_SPIKES = 50  # fewer events than this may have narrower spikes, in proportion
_UNKNOWNS_KEPT = 300_000  # in the factorisations that wait for their group's next turn


@dataclass(frozen=True)
class Selection:
    """For each of `lengths` that was chosen, by its name: where it ended, and the values tried."""

    lengths: Lengths
    bounds: dict[str, str] = field(default_factory=dict)  # "lower", "upper" or ""
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)


class Stage:
    """Minimises the criteria's sum over the lengths named in `chosen`, one at a time.

    The others are `given`, or stay as they were `before`. With `scan`, the search starts over the
    whole range. Only the last stage works to full precision.
    """

    def __init__(
        self,
        window: Window,
        criteria: Sequence[Criterion],
        before: "Stage | None",
        given: Mapping[str, float],
        chosen: list[str],
        is_last: bool,
        scan: bool,
    ) -> None:
        self.window, self.chosen, self.is_last = window, chosen, is_last
        self.model = model = criteria[0].model
        self._events = np.mean([criterion.path.problem.events for criterion in criteria], axis=0)
        self.edge_length = self.at_events(model.mesh.spacing, 0.5)
        self._least_sigma = criteria[0].sample.rows.places.least_sigma
        self._stretch = self.at_events(model.operator.stretch, 0.5)
        self.selection: Selection = (
            before.selection if before else Selection(Lengths(window.diameter, 0.25))
        )
        samples = [criterion.sample for criterion in criteria]
        for name, length in given.items():
            self._set(name, self._usable(length, samples) if name == "space" else min(length, 1e3))
        # A few groups tell where the optimum is; the next stage then finds it for them all.
        heard = criteria[:: len(criteria) // MANY_GROUPS + 1] if scan and not is_last else criteria
        self.searched = chosen if len(heard) == len(criteria) else []
        self._search(heard, scan)
        self.is_settled: bool = not scan and before is not None and self._agrees_with(before)
        lengths, rough = self.selection.lengths, not is_last
        self.fits = [FemIntensity.solved(each, lengths, window, rough=rough) for each in criteria]

    def at_events(self, values: Floats, share: float) -> float:
        """A quantile of values at the nodes, over the events."""
        return float(np.quantile(values, share, weights=self._events, method="inverted_cdf"))

    def _agrees_with(self, before: "Stage") -> bool:
        """Whether the finer mesh left the choice as it was, so that yet finer ones would too."""
        if not self.chosen:
            return before.is_settled
        change = np.abs(np.log(self.selection.lengths) - np.log(before.selection.lengths)).max()
        return change < _STEP / 5 and self.selection.bounds.get("space") != "lower"

    def _range(self, name: str, least: float = 0.0) -> tuple[float, float]:
        if name == "time":
            return self.model.timeline.shortest, 1.0
        # Below this, features at the events would be under a sixth of an edge wide.
        crowding = self.at_events(self._events / self.model.mesh.masses, 0.5) * self.window.area
        narrowest = max(self.edge_length / 6, _WIDTH_PER_SIGMA * self._least_sigma)
        low = max(narrowest * crowding**0.25, least, _LEAST_SHARE * self.window.area**0.5)
        high = self.window.diameter
        return min(low, high / 2) / self._stretch, high / self._stretch

    def _usable(self, length: float, samples: Sequence[Sample]) -> float:
        """A given length. A coarse mesh on the way to the last takes the least that suits it."""
        area = self.window.area
        spikes = [each.least_length(area) * min(each.count / _MOST_SPIKES, 1) for each in samples]
        limits = {
            "this window": _LEAST_SHARE * area**0.5,
            "these events, each of which would be a spike": min(spikes),
            "this mesh": self.edge_length / 10 if self.is_last else 0,
        }
        what = max(limits, key=limits.__getitem__)
        if length < (least := limits[what] / self._stretch):
            raise UsageError(
                f"A smoothing length of {length:.3g} is too fine for {what}. "
                f"Give {float(f'{1.1 * least:.2g}'):g} or more, or leave it out."
            )
        low, high = self._range("space")
        return float(np.clip(length, 0 if self.is_last else low, 1e3 * high))  # then it is flat

    def _set(self, name: str, length: float) -> None:
        lengths = self.selection.lengths._replace(**{name: length})
        self.selection = replace(self.selection, lengths=lengths)

    def _search(self, criteria: Sequence[Criterion], scan: bool) -> None:
        is_crowded = (len(criteria) - 1) * self.model.uniform().size > _UNKNOWNS_KEPT
        step, area = _STEP if self.is_last else 2 * _STEP, self.window.area
        known: dict[Lengths, float] = {}

        def total(x: float) -> float:
            lengths = self.selection.lengths._replace(**{name: float(np.exp(x))})
            if lengths not in known:
                known[lengths] = 0.0
                for criterion in criteria:
                    known[lengths] += criterion(lengths)
                    if is_crowded:
                        criterion.path.solver = None
            return known[lengths]

        for turn, name in enumerate(self.chosen * _ROUNDS):
            low, high = np.log(
                self._range(name, min(c.sample.least_length(area) for c in criteria))
            )
            start = np.log(getattr(self.selection.lengths, name))
            best, tried = minimum(total, low, high, None if scan else start, step)
            self._set(name, float(np.exp(best)))
            self.selection.curves[name] = [(float(np.exp(x)), tried[x]) for x in sorted(tried)]
            self.selection.bounds[name] = {low: "lower", high: "upper"}.get(best, "")
            if len(self.chosen) == 1 or (turn > 0 and abs(best - start) < 2 * step):
                break
