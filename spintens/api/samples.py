"""The samples that `compare` is given: two inputs, two groups of one input, or one alone."""

from dataclasses import astuple, dataclass, replace
from typing import Unpack

import numpy as np

from spintens.api.any_estimator import require_plain_map
from spintens.api.reading import Column, Points, Reading, WindowLike, read
from spintens.api.refusal import refuse
from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import ranks
from spintens.geometry.pattern import Pattern
from spintens.io.read import Counts, Events, Source, read_together
from spintens.io.read.formats.layer import listed


@dataclass(frozen=True, eq=False)
class Samples:
    pooled: Events
    names: tuple[str, ...]
    patterns: tuple[Pattern, ...]

    def alike(self, pattern: Pattern, like: Pattern) -> Pattern:
        """A pattern made from `like`, with no more detail than the most coarsely recorded sample.

        Or else the rounding of one sample would pass for a difference between them.
        """
        coarsest = self.pooled.pattern.places
        return pattern if like.places is coarsest else pattern.blurred(coarsest)


def read_samples(
    first: Points,
    second: "Points | None" = None,
    window: "WindowLike | None" = None,
    group: Column | None = None,
    **reading: Unpack[Reading],
) -> Samples:
    if second is not None:
        refuse("two inputs", {"--group": group})
        if isinstance(first, Events) or isinstance(second, Events):
            raise UsageError(
                "Two samples are read together. Give their files or tables as they are."
            )
        both = read_together([Source(points, window, **reading) for points in (first, second)])
        names = tuple(events.origin.layer.name for events in both)
        names = names if names[0] != names[1] else ("first", "second")
        samples = Samples(_pooled(both, names), names, tuple(one.pattern for one in both))
    elif group is not None:
        samples = _groups(read(first, window, by=group, **reading), reading.get("replicates"))
    else:
        events = read(first, window, **reading)
        samples = Samples(events, (events.origin.layer.name,), (events.pattern,))
    require_plain_map("compare", samples.pooled)
    return samples


def _pooled(both: list[Events], names: tuple[str, ...]) -> Events:
    a, b = (events.pattern for events in both)
    coarser = max(a.places, b.places, key=lambda places: places.precision)
    xy, weights = np.vstack([a.xy, b.xy]), np.concatenate([a.weights, b.weights])
    pattern = Pattern(xy, weights, a.window, places=coarser)
    if a.replicate is not None and b.replicate is not None:
        replicate = np.concatenate([a.replicate, a.replicates + b.replicate])
        pattern = replace(pattern, replicate=replicate)
    elif a.replicate is not None or b.replicate is not None:
        raise DataError("Only one of the samples has several replicates. Leave --replicate out.")
    return replace(
        both[0],
        pattern=replace(pattern, replicates=a.replicates + b.replicates if a.replicates > 1 else 1),
        counts=Counts(*np.sum([astuple(events.counts) for events in both], axis=0).tolist()),
        notes=[f"{name}: {note}" for name, e in zip(names, both, strict=True) for note in e.notes],
        inputs=both[0].inputs + both[1].inputs,
    )


def _groups(events: Events, replicates: int | None) -> Samples:
    if len(events.groups) != 2:
        raise DataError(
            f"--group needs a field with two values, and this one has {len(events.groups):,}: "
            f"{listed(list(events.groups))}. Pick two with --where."
        )
    patterns = [events.pattern.take(rows) for rows in events.groups.values()]
    for k, pattern in enumerate(patterns):
        if pattern.replicate is not None and replicates is None:
            own = ranks(pattern.replicate)
            patterns[k] = replace(pattern, replicate=own, replicates=int(own.max()) + 1)
    return Samples(replace(events, groups={}), tuple(events.groups), tuple(patterns))
