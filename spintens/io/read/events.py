"""From a Source to a Pattern, with an account of every row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame

from spintens.geometry.arrays import Ints
from spintens.geometry.frame import Frame
from spintens.geometry.locations import count_distinct
from spintens.geometry.pattern import Pattern
from spintens.io.read.features import geodataframe
from spintens.io.read.formats.layer import listed
from spintens.io.read.inputs import open_inputs, placers
from spintens.io.read.placing import THE_REST, Placed, Placer, Tally
from spintens.io.read.records import Input
from spintens.io.read.source import Source


@dataclass(frozen=True)
class Counts:
    """read = used + outside + missing, counting each member of a MultiPoint."""

    read: int
    used: int
    outside: int
    missing: int


@dataclass(frozen=True, eq=False)
class Events:
    pattern: Pattern
    frame: Frame
    counts: Counts
    window_source: str | None
    notes: list[str]
    inputs: tuple[Path, ...]  # what no output may replace
    groups: dict[str, Ints]  # the pattern's rows for each value of `by`
    origin: Input = field(repr=False)
    placed: Placed | None = field(repr=False)

    @cached_property
    def distinct(self) -> int:
        return count_distinct(self.pattern.xy)

    def in_memory(self) -> "Events":
        """Itself, unless its pattern is only a sample of events that were read in batches."""
        return read_inputs([self.origin])[0] if self.placed is None else self

    def table(self) -> GeoDataFrame:
        """The input's attributes and points, with a row for each of the pattern's."""
        if self.placed is None:
            return self.in_memory().table()
        layer, located_by = self.origin.layer, self.origin.locator.columns
        records = self.placed.records
        table = layer.whole([*located_by, *layer.fields], self.origin.source.where)
        xy = records.xy if records.xy.shape[1] > 1 else np.pad(records.xy, [(0, 0), (0, 1)])
        points = shapely.points(xy)
        return geodataframe(layer, table.take(records.row), located_by, points, self.placed.crs)


def read_events(source: Source) -> Events:
    return read_together([source])[0]


def read_together(sources: Sequence[Source]) -> list[Events]:
    """Several inputs in one frame, on one third axis, and in the first window that any has."""
    return read_inputs(open_inputs(sources))


def read_inputs(inputs: Sequence[Input]) -> list[Events]:
    records = [
        origin.decode(origin.layer.whole(origin.columns, origin.source.where), origin.layer.name)
        for origin in inputs
    ]
    events = []
    for origin, own, (placer, located) in zip(
        inputs, records, placers(inputs, records), strict=True
    ):
        placed = placer.place(located)
        placer.check(placed.tally, own, origin.layer.name)
        shared = account(origin, placer, placed.tally, placed.groups())
        events.append(Events(placed.pattern, **shared, placed=placed))
    return events


def account(origin: Input, placer: Placer, tally: Tally, groups: dict[str, Ints]) -> dict[str, Any]:
    """The fields of Events that say what was read, and what became of it."""
    notes = [*placer.notes, *tally.notes()]
    if tally.strays:
        count = tally.outside[THE_REST]
        notes.append(
            f"Far from all the others in {origin.layer.name}: row{'s' * (count > 1)} "
            f"{', '.join(tally.strays)}{' and more' * (count > len(tally.strays))}"
            f"{', counting only rows that pass --where' * bool(origin.source.where)}. "
            "A --window keeps every point that lies in it."
        )
    if empty := [name for name in placer.groups if name not in groups]:
        notes.append(f"No events are left of these groups: {listed(empty)}.")
    outside, missing, outline = tally.outside.total(), tally.missing.total(), placer.setting.outline
    return {
        "frame": placer.setting.frame,
        "counts": Counts(tally.used + outside + missing, tally.used, outside, missing),
        "window_source": outline.name if outline else None,
        "notes": notes,
        "inputs": tuple(dict.fromkeys([*origin.layer.files, *(outline.files if outline else ())])),
        "groups": groups,
        "origin": origin,
    }
