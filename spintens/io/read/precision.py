"""What an input's places are: judged once, and said in a note."""

from dataclasses import replace

import numpy as np

from spintens.errors import UsageError
from spintens.geometry import units
from spintens.geometry.frame import Frame
from spintens.geometry.places.judging import judge
from spintens.geometry.places.kinds import Places
from spintens.io.read.placing import Located, Placer
from spintens.io.read.records import Records
from spintens.io.read.source import Source

_CLIPPED = 0.25  # rows in cells beyond the window, for each in one that is mostly beyond it


def with_places(placer: Placer, records: Records, source: Source) -> tuple[Placer, Located]:
    located, frame = placer.locate(records), placer.setting.frame
    precision, counts = _precision(source, frame), bool(source.counts)
    if records.xy.shape[1] != 2:
        if precision or counts:
            raise UsageError("--precision and --counts are for places on a map. Leave them out.")
        return placer, located
    if precision and len(located.xy) > 1 and precision > np.ptp(located.xy, axis=0).max() > 0:
        raise UsageError(
            f"--precision {source.precision} is wider than all the events together. "
            "Give a shorter length, or leave it out."
        )
    inside, crs = located.records, placer.coordinates.crs
    places = judge(located.xy, inside.weights, inside.xy, crs, frame, precision, counts)
    notes = [] if precision is not None else _notes(places, inside, frame)
    placer = replace(placer, places=places, notes=[*placer.notes, *notes])
    if places.lattice is None or placer.setting.window is None:
        return placer, located
    touching = placer.locate(records)
    if len(records) - len(touching.xy) <= _CLIPPED * (len(touching.xy) - len(inside)):
        return placer, touching
    note = "The events go on beyond the window, so a cell on its edge counts by its part inside."
    placer = replace(placer, is_clipped=True, notes=[*placer.notes, note])
    return placer, placer.locate(records)


def _precision(source: Source, frame: Frame) -> float | None:
    if source.precision is None:
        return None
    if units.parse_quantity(source.precision, "--precision", signed=True).value != 0:
        return frame.length(source.precision, "--precision")
    if source.counts:
        raise UsageError("--counts are of events anywhere in a cell. Leave out --precision 0.")
    return 0.0


def _notes(places: Places, records: Records, frame: Frame) -> list[str]:
    unit = "m" if frame.crs else ""
    size = f"{float(f'{places.precision:.3g}'):,g} {unit}".strip()
    if places.kind == "addresses":
        return [
            f"The points repeat in clumps up to {size} in radius, as noisy records of one address "
            f"do, so each clump is one place. --precision 0{unit} maps the clumps themselves."
        ]
    if places.kind == "exact":
        return []
    notes = [
        f"The points stand for cells of about {size}, so the map shows nothing finer. "
        f"--precision 0{unit} takes them as exact."
    ]
    weights = records.weights
    if weights is not None and places.weighted and not places.counts and not np.any(weights % 1):
        notes.append("If --weight counts independent events in each cell, add --counts.")
    return notes
