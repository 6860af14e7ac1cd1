"""Records into a Pattern: the same step for a whole file and for one batch of it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from pyproj import CRS

from spintens.errors import DataError
from spintens.geometry.arrays import Floats, Ints
from spintens.geometry.pattern import Pattern
from spintens.io.read.axes import Scale
from spintens.io.read.coordinates import Coordinates
from spintens.io.read.records import Records, agreeing
from spintens.io.read.setting import Setting, none_inside

_WINDOW = "the window"


@dataclass(frozen=True)
class Tally:
    """What became of the events. Tallies of batches add up."""

    used: int = 0
    weightless: int = 0  # of those used
    outside: Counter[str] = field(default_factory=Counter)  # by what they lie outside of
    missing: Counter[str] = field(default_factory=Counter)  # by what is wrong with them

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.used + other.used,
            self.weightless + other.weightless,
            self.outside + other.outside,
            self.missing + other.missing,
        )

    def notes(self) -> list[str]:
        read = self.used + self.outside.total() + self.missing.total()
        faults = self.missing + Counter({f"lie outside {k}": n for k, n in self.outside.items()})
        return [
            f"{n:,} of {read:,} points {agreeing(n, fault)} and {'was' if n == 1 else 'were'} "
            "left out."
            for fault, n in faults.items()
        ]


@dataclass(frozen=True, eq=False)
class Placed:
    pattern: Pattern
    records: Records  # one for each row of the pattern
    crs: CRS | None  # of the records
    tally: Tally

    def groups(self) -> dict[str, Ints]:
        if self.records.group is None:
            return {}
        names, codes = self.records.group.names, self.records.group.codes
        order = np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")
        rows = np.split(order, np.cumsum(np.bincount(codes, minlength=len(names)))[:-1])
        return {name: own for name, own in zip(names, rows, strict=False) if len(own)}

    def by_group(self) -> dict[str, Pattern]:
        """Those that have events. Without groups, all the events are one with no name."""
        if self.records.group is None:
            return {"": self.pattern} if len(self.pattern) else {}
        return {name: self.pattern.take(rows) for name, rows in self.groups().items()}


@dataclass(frozen=True, eq=False)
class Placer:
    setting: Setting
    coordinates: Coordinates
    scale: Scale | None
    replicate_names: list[str]
    replicates: int
    groups: list[str]
    notes: list[str]

    def place(self, records: Records) -> Placed:
        records = self.coordinates.possible(records)
        xy, kept = self.setting.place(records.xy, self.coordinates.crs)
        outside = Counter({_WINDOW: len(kept) - int(np.count_nonzero(kept))})
        z = None
        if self.scale is not None and records.z is not None:
            z, within = self.scale.place(records.z)
            outside[self.scale.range_name] = int(np.count_nonzero(kept & ~within))
            kept &= within
        used = int(np.count_nonzero(kept))
        if records.weights is not None:
            kept &= records.weights > 0
        if not kept.all():
            records, xy = records.take(kept), xy.compress(kept, axis=0)
            z = None if z is None else z[kept]
        replicate = records.replicate.among(self.replicate_names) if records.replicate else None
        pattern = self.pattern(xy, records.weights, replicate, z)
        tally = Tally(used, used - len(xy), +outside, records.missing)
        return Placed(pattern, records, self.coordinates.crs, tally)

    def pattern(
        self, xy: Floats, weights: Floats | None, replicate: Ints | None, z: Floats | None
    ) -> Pattern:
        weights = np.ones(len(xy)) if weights is None else weights
        axis = self.scale.axis if self.scale else None
        return Pattern(xy, weights, self.setting.window, replicate, self.replicates, z, axis)

    def check(self, tally: Tally, records: Records, name: str) -> None:
        """Explain why, if no event is left."""
        if tally.used > tally.weightless:
            return
        if tally.used:
            raise DataError(f"Every point of {name} in the window has weight 0. Check --weight.")
        if self.scale is not None and records.z is not None and set(tally.outside) != {_WINDOW}:
            raise self.scale.none_within(records.z, name)
        xy = self.coordinates.possible(records).xy
        raise none_inside(xy, self.coordinates.crs, self.setting, name)
