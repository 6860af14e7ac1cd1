"""When events could be observed, and so how much of each step of time was."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spintens.geometry.arrays import Floats
from spintens.geometry.axis import Axis

_BY_CHANCE = 4  # events, so few that there might as well be none
_NEGLIGIBLE = 0.01  # of a step
_COMPARED = 10  # steps or turns
_HAIR = 1e-7


@dataclass(frozen=True, eq=False)
class Period:
    """With `times`, it is known only from the first and the last of them, and may be longer."""

    start: float
    end: float
    times: Floats | None = None

    def marking(self, axis: Axis, first: float, last: float) -> Axis:
        """With its partial steps. Whole steps would start at `first` and end at `last`."""
        whole = np.array([first, *axis.edges[1:-1], last])
        start, end = self._widened(whole[:2], whole[-2:])
        partial = (whole[:-1] < start - _HAIR) | (whole[1:] > end + _HAIR)
        return replace(axis, partial=frozenset(np.flatnonzero(partial).tolist()))

    def turning(self, axis: Axis, unroll: Callable[[Floats], Floats]) -> Axis:
        """A cycle with its turns. `unroll` gives times on a line that repeats the axis from 0."""
        start, end = unroll(np.array([self.start, self.end]))
        period = Period(start, end, None if self.times is None else unroll(self.times))
        end_of_turn = start + np.ceil((end - start) / axis.length - _HAIR) * axis.length
        if period._may_be_empty(end, end_of_turn, -axis.length):
            end = end_of_turn
        else:
            start, end = period._widened(_step_at(axis, start + _HAIR), _step_at(axis, end - _HAIR))
        turns = (_passed(axis, end) - _passed(axis, start)).round(6)
        return replace(axis, turns=turns, partial=frozenset(np.flatnonzero(turns < 1).tolist()))

    def _widened(self, first: Floats, last: Floats) -> tuple[float, float]:
        """Out to the ends of its first and last step, where chance explains the lack of events."""
        start, end = self.start, self.end
        if self.times is None:
            return start, end
        lack, step = start - first[0], first[1] - first[0]
        if lack < _NEGLIGIBLE * step or self._may_be_empty(first[0], start, step):
            start = first[0]
        lack, step = last[1] - end, last[1] - last[0]
        if lack < _NEGLIGIBLE * step or self._may_be_empty(end, last[1], -step):
            end = last[1]
        return start, end

    def _may_be_empty(self, start: float, end: float, stride: float) -> bool:
        """Whether the same part of a nearby step, such as its winter, is nearly empty too."""
        if self.times is None:
            return False
        shifts = stride * np.arange(1, _COMPARED + 1)
        shifts = shifts[(start + shifts > self.start - _HAIR) & (end + shifts < self.end + _HAIR)]
        if not len(shifts):  # there is no other step, so take the stretch beside it
            shifts = np.array([np.copysign(end - start, stride)])
        counts = (
            np.count_nonzero((self.times >= start + s) & (self.times < end + s)) for s in shifts
        )
        return bool(min(counts) <= _BY_CHANCE * (1 + 1 / len(shifts)))


def _step_at(cycle: Axis, time: float) -> Floats:
    """Its start and its end."""
    turn, place = divmod(time, cycle.length)
    step = np.searchsorted(cycle.edges, place, "right") - 1
    return turn * cycle.length + cycle.edges[step : step + 2]


def _passed(cycle: Axis, time: float) -> Floats:
    """How often each step has gone by."""
    turn, place = divmod(time, cycle.length)
    return turn + np.clip((place - cycle.edges[:-1]) / np.diff(cycle.edges), 0, 1)
