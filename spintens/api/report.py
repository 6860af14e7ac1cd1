"""The report that every command gives: plain values that are strict JSON as they stand."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from spintens.parallel import cluster_is_idle
from spintens.version import __version__

if TYPE_CHECKING:
    from spintens.io.read import Events

Report = dict[str, Any]

SCHEMA = 1
HULL_NOTE = (
    "There is no window, so the points' convex hull, slightly widened, stood in where an area was "
    "needed. Give the study area with --window."
)
_IDLE_NOTE = (
    "This job has no parts to share out, so it ran here and not on the cluster. --scheduler "
    "serves a Parquet data set's pieces, the fits of groups, permutations and folds."
)
_FEW_PLACES, _IMPLAUSIBLE_SHARE, _TIMES_THE_THIRD = 20, 0.02, 5


def report(command: str, events: "Events | None", notes: Iterable[str] = (), **keys: Any) -> Report:
    """`keys` may hold NumPy values. What is not finite becomes None."""
    head = {"schema": SCHEMA, "version": __version__, "command": command}
    if events is not None:
        head |= _input_keys(events)
        notes = [*events.notes, *_crowding_notes(events), *notes]
        notes += [_IDLE_NOTE] * cluster_is_idle.get()
    return plain({**head, **keys, "notes": list(dict.fromkeys(notes))})


def as_text(report: Report) -> str:
    """For a file: a line for each key, so that curves do not bury the rest."""
    lines = (f"  {json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in report.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _input_keys(events: "Events") -> Report:
    pattern, frame = events.pattern, events.frame
    keys: Report = {
        "points": {**vars(events.counts), "distinct": events.distinct},
        "window": {
            "source": events.window_source,
            "area": None if pattern.window is None else pattern.window.area,
        },
        "places": {
            "kind": pattern.places.kind,
            "precision": pattern.places.precision,
            "independent": _independent(events),
        },
        "crs": frame.name,
        "length_unit": frame.length_unit,
        "replicates": pattern.replicates,
    }
    if (axis := pattern.axis) is not None:
        keys["axis"] = {"kind": axis.kind, "unit": axis.unit, "cyclic": axis.cyclic}
        keys["steps"] = axis.labels
    return keys


def _independent(events: "Events") -> float:
    pattern = events.pattern
    if pattern.places.kind == "exact" and events.distinct == len(pattern):  # it spares a sort
        return float(pattern.weights.sum() ** 2 / np.square(pattern.weights).sum())
    return pattern.independent / pattern.share


def _crowding_notes(events: "Events") -> list[str]:
    """A geocoder puts all that it cannot find at one place, which then looks like a hot spot."""
    pattern = events.pattern
    # A sample overstates the share of a location that it happens to hold.
    if pattern.share < 1 or events.distinct < _FEW_PLACES or pattern.places.kind == "lattice":
        return []
    least = _IMPLAUSIBLE_SHARE * pattern.weights.sum()
    if (len(pattern) - events.distinct + 1) * pattern.weights.max() < least:
        return []  # too few rows repeat, and that spares a large pattern the sort
    held = np.bincount(pattern.location, pattern.weights)
    if held.max() < max(least, _TIMES_THE_THIRD * np.partition(held, -3)[-3]):
        return []
    heaviest = pattern.xy[pattern.location == held.argmax()][:1]
    place = ", ".join(f"{c:.9g}" for c in events.frame.from_working(heaviest)[0])
    return [
        f"One location ({place}) holds {held.max() / held.sum():.1%} of the events. If it is a "
        "geocoder's fallback and not a real place, leave it out with --where."
    ]
