"""Abramson's bandwidths: each event's is inversely as the root of a pilot estimate there."""

from dataclasses import dataclass, replace

import numpy as np

from spintens.geometry.arrays import Floats
from spintens.kernel.edge import mass_inside
from spintens.kernel.estimators.fields import KernelField
from spintens.kernel.estimators.layered import Layered, images
from spintens.kernel.estimators.mixture import Mixture
from spintens.kernel.sums import sum_at
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.targets import Targets

WIDEST = 6.0  # times the bandwidth, so that an isolated event does not smear the map
_EXACT_PILOT_UP_TO = 50_000


def widening(pilot: Floats, weights: Floats, is_capped: bool) -> tuple[Floats, float]:
    """1/c for each event, and the pilot's geometric mean, at which it is 1."""
    level = float(np.exp(np.average(np.log(pilot), weights=weights)))
    return np.minimum(np.sqrt(level / pilot), WIDEST if is_capped else np.inf), level


def pilot_at_events(pilot: Mixture | Layered) -> Floats:
    if isinstance(pilot, Layered):
        return _in_three_dimensions(pilot)
    if len(pilot.xy) > _EXACT_PILOT_UP_TO and pilot.accuracy is None:
        pilot = replace(pilot, accuracy=Accuracy.CRITERION)
    return np.maximum(pilot.at(pilot.xy), pilot.peaks)


def _in_three_dimensions(pilot: Layered) -> Floats:
    """Up to a factor, which the geometric mean takes out."""
    plan, depth = pilot.plan, float(pilot.depths)
    shifts = images(pilot.steps, plan.kernel.reach() * depth)
    events = np.column_stack([plan.xy / plan.h, pilot.z / depth])
    sources = np.vstack([events + np.r_[np.zeros(plan.xy.shape[1]), t / depth] for t in shifts])
    accuracy = Accuracy.POINTS if len(events) < _EXACT_PILOT_UP_TO else Accuracy.CRITERION
    sums = sum_at(sources, np.tile(pilot.weights, len(shifts)), events, plan.kernel, 1.0, accuracy)
    return np.maximum(sums, pilot.weights / plan.kernel.volume(events.shape[1]))


@dataclass(frozen=True, eq=False)
class AdaptiveCoverage(KernelField):
    """e(x) for global correction, with the bandwidth that an event at x would have."""

    pilot: Mixture
    level: float
    h: float
    widest: float

    def resmoothed(self, factor: float) -> "AdaptiveCoverage":
        return replace(self, h=self.h * factor)

    def evaluate(self, targets: Targets) -> Floats:
        pilot = np.maximum(self.pilot.evaluate(targets), self.level / self.widest**2)
        widths = self.h * np.sqrt(self.level / pilot.ravel())
        mass = mass_inside(self.pilot.window, targets.points, self.pilot.kernel, widths)
        return mass.reshape(targets.shape)
