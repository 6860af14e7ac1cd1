"""Records into a Pattern: the same step for a whole file and for one batch of it."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pyproj import CRS

from spintens.errors import DataError
from spintens.geometry.arrays import Bools, Floats, Ints
from spintens.geometry.locations import location_hashes
from spintens.geometry.pattern import Pattern
from spintens.geometry.places.kinds import Places
from spintens.io.read.axes import Scale
from spintens.io.read.coordinates import Coordinates
from spintens.io.read.records import Records, agreeing
from spintens.io.read.setting import Setting, none_inside

THE_REST = "the area of all the others"
_NAMED = 5  # strays


@dataclass(frozen=True)
class Tally:
    """What became of the events. Tallies of batches add up."""

    used: int = 0
    weightless: int = 0  # of those used
    outside: Counter[str] = field(default_factory=Counter)  # by what they lie outside of
    missing: Counter[str] = field(default_factory=Counter)  # by what is wrong with them
    strays: tuple[str, ...] = ()  # the first few, by row and coordinates
    span: tuple[float, float] = (np.inf, -np.inf)  # of the recorded times or depths in the window

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.used + other.used,
            self.weightless + other.weightless,
            self.outside + other.outside,
            self.missing + other.missing,
            (self.strays + other.strays)[:_NAMED],
            (min(self.span[0], other.span[0]), max(self.span[1], other.span[1])),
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
class Located:
    """The records that lie in the window. The third axis is settled on these."""

    records: Records
    xy: Floats  # working coordinates
    tally: Tally  # of the others
    recorded: Floats | None = None  # `xy`, before cells on the boundary were moved inside

    def take(self, kept: Bools) -> "Located":
        if kept.all():
            return self
        recorded = None if self.recorded is None else self.recorded[kept]
        records, xy = self.records.take(kept), self.xy.compress(kept, axis=0)
        return Located(records, xy, self.tally, recorded)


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
        rows = pd.Series(codes).groupby(codes).indices
        return {names[code]: rows[code] for code in sorted(rows)}

    def by_group(self) -> dict[str, Pattern]:
        """Those that have events. Without groups, all the events are one with no name."""
        if self.records.group is None:
            return {"": self.pattern} if len(self.pattern) else {}
        return {name: self.pattern.take(rows) for name, rows in self.groups().items()}


@dataclass(frozen=True, eq=False)
class Placer:
    setting: Setting
    coordinates: Coordinates
    strays: Floats  # places, in the file's coordinates
    replicate_names: list[str]
    replicates: int
    groups: list[str]
    notes: list[str]
    scale: Scale | None = None
    places: Places = field(default_factory=Places)
    is_clipped: bool = False  # the events go on beyond the window, so cells on its edge are shared

    def locate(self, records: Records) -> Located:
        records = self.coordinates.possible(records)
        xy, inside = self.setting.place(records.xy, self.coordinates.crs)
        recorded, lattice = None, self.places.lattice
        if lattice is not None and self.setting.window is not None:
            share, middle = lattice.overlaps(xy, self.setting.window)
            recorded, xy, inside = xy, np.where(inside[:, None], xy, middle), inside | (share > 0)
            if self.is_clipped:
                weights = share if records.weights is None else share * records.weights
                records = replace(records, weights=weights)
        is_stray = is_among(records.xy, self.strays)
        outside = {"the window": ~inside & ~is_stray, THE_REST: is_stray}
        named = tuple(
            "{:,} at ({:.10g}, {:.10g})".format(
                records.first_row + records.row[k] + 1, *records.xy[k]
            )
            for k in np.flatnonzero(is_stray)[:_NAMED]
        )
        counts = Counter({name: int(np.count_nonzero(rows)) for name, rows in outside.items()})
        tally = Tally(outside=+counts, missing=records.missing, strays=named)
        return Located(records, xy, tally, recorded).take(inside & ~is_stray)

    def place(self, located: Located) -> Placed:
        records, tally, z = located.records, located.tally, None
        kept = np.ones(len(records), bool)
        if self.scale is not None and records.z is not None:
            z, kept, along = _along(self.scale, records.z)
            tally += along
        used = int(np.count_nonzero(kept))
        if records.weights is not None:
            kept &= records.weights > 0
        located, z = located.take(kept), None if z is None else z[kept]
        records = located.records
        replicate = records.replicate.among(self.replicate_names) if records.replicate else None
        pattern = self.pattern(located.xy, records.weights, replicate, z)
        pattern = replace(pattern, recorded=located.recorded)
        tally += Tally(used, used - len(records))
        return Placed(pattern, records, self.coordinates.crs, tally)

    def pattern(
        self, xy: Floats, weights: Floats | None, replicate: Ints | None, z: Floats | None
    ) -> Pattern:
        weights = np.ones(len(xy)) if weights is None else weights
        axis = self.scale.axis if self.scale else None
        window = self.setting.window
        return Pattern(xy, weights, window, replicate, self.replicates, z, axis, places=self.places)

    def check(self, tally: Tally, records: Records, name: str) -> None:
        """Explain why, if no event is left."""
        if tally.used > tally.weightless:
            return
        if tally.used:
            raise DataError(f"Every point of {name} in the window has weight 0. Check --weight.")
        if self.scale is not None and records.z is not None and np.isfinite(tally.span[0]):
            raise self.scale.none_within(records.z, name)
        xy = self.coordinates.possible(records).xy
        raise none_inside(xy, self.coordinates.crs, self.setting, name)


def is_among(xy: Floats, places: Floats) -> Bools:
    found = np.isin(xy[:, 0], places[:, 0])
    found[found] = np.isin(location_hashes(xy[found]), location_hashes(places))
    return found


def _along(scale: Scale, recorded: Floats) -> tuple[Floats, Bools, Tally]:
    """Places on the third axis, whether they are kept, and why not."""
    z, within = scale.place(recorded)
    known = (recorded > scale.plausible[0]) & (recorded < scale.plausible[1])
    tally = Tally(
        outside=Counter({scale.range_name: int(np.count_nonzero(known & ~within))}),
        missing=Counter({f"have a far-off {scale.axis.kind}": int(np.count_nonzero(~known))}),
        span=(recorded[known].min(initial=np.inf), recorded[known].max(initial=-np.inf)),
    )
    return z, within & known, tally
