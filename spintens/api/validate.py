"""Which estimator predicts these events best."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from spintens.analysis import validate as analysis
from spintens.api.any_estimator import FEM, chooser, require_plain_map
from spintens.api.choice import Chooser
from spintens.api.files import claim_report
from spintens.api.keywords import checking_keywords
from spintens.api.reading import PathLike, Points, Reading, WindowLike, read
from spintens.api.report import HULL_NOTE, Report, as_text, report
from spintens.api.result import Result
from spintens.errors import UsageError
from spintens.geometry.intensity import Intensity
from spintens.geometry.pattern import Pattern
from spintens.io.read import Events
from spintens.io.read.source import flag
from spintens.kernel.method import ESTIMATORS

UNIFORM = "uniform"
_DEFAULTS = (UNIFORM, "fixed", "adaptive", FEM)
_KNOWN = (UNIFORM, *ESTIMATORS, FEM)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    events: Events
    report: Report

    def write(self, output: PathLike | None = None, *, overwrite: bool = False) -> Report:
        """Save the report to `output`."""
        with claim_report(self.events.inputs, output, overwrite=overwrite) as outputs:
            if output is not None:
                outputs.write_text(output, as_text(self.report))
        return self.report

    def _facts(self) -> dict[str, Any]:
        return {key: self.report[key] for key in ("best", "folds", "unit")}

    def _rows(self) -> list[Report]:
        return [{"estimator": name, **one} for name, one in self.report["scores"].items()]


@checking_keywords
def validate(
    points: Points,
    window: "WindowLike | None" = None,
    *,
    estimator: str | Sequence[str] = _DEFAULTS,
    folds: int = 5,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Scores:
    """Score estimators, each with its defaults, by the log-likelihood of held-out locations."""
    events = read(points, window, **reading)
    return score(events, {"points": points, "window": window, **reading}, estimator, folds, seed)


def score(
    events: Events,
    given: Mapping[str, Any],
    estimator: str | Sequence[str] = _DEFAULTS,
    folds: int = 5,
    seed: int = 0,
) -> Scores:
    """`given` is how the events were read, which the winner's command repeats."""
    require_plain_map("validate", events)
    names = [estimator] if isinstance(estimator, str) else estimator
    if unknown := [name for name in names if name not in _KNOWN]:
        raise UsageError(f"--estimator {unknown[0]} is not known. Use {', '.join(_KNOWN)}.")
    estimators: dict[str, analysis.Estimator] = {UNIFORM: None} | {
        name: partial(_choose_and_fit, chooser(events, name, name, seed))
        for name in names
        if name != UNIFORM
    }
    found = analysis.validate(events.pattern.observations, estimators, folds, seed)
    unit, square_metres = events.frame.area_unit(None)
    best = found.scores[found.best].log_likelihood
    scores = {
        name: {
            "log_likelihood": one.log_likelihood + math.log(square_metres),
            "difference": one.log_likelihood - best,
            "standard_error": one.standard_error,
        }
        for name, one in found.scores.items()
    }
    notes = [HULL_NOTE] * (events.pattern.window is None)
    notes += [f"{name} has no score. {reason}" for name, reason in found.failures.items()]
    level = [
        name
        for name, one in scores.items()
        if name != found.best and -one["difference"] <= 2 * one["standard_error"]
    ]
    if level:
        notes.append(f"Within two standard errors of {found.best}: {', '.join(level)}.")
    if found.best == UNIFORM:
        notes.append("No map predicts better than a constant. The command makes the best of them.")
    maps = [name for name in scores if name != UNIFORM]
    winner = max(maps, key=lambda name: scores[name]["difference"], default="fixed")
    keys = {"folds": found.folds, "unit": f"1/{unit}", "scores": scores, "best": found.best}
    summary = report("validate", events, notes, **keys, best_command=_command(winner, given, seed))
    return Scores(events, summary)


def _choose_and_fit(choose: Chooser, pattern: Pattern) -> Intensity:
    return choose([pattern], None).fit(pattern)


def _command(estimator: str, given: Mapping[str, Any], seed: int) -> str:
    """What is not in a file stands as a word in capitals."""

    def word(name: str, value: object) -> str:
        return str(value) if isinstance(value, str | int | os.PathLike) else name.upper()

    options = {name: word(name, value) for name, value in given.items() if value is not None}
    words = ["spintens", "fem-density" if estimator == FEM else "estimate", options.pop("points")]
    if estimator != FEM:
        options["estimator"] = estimator
    if seed:
        options["seed"] = str(seed)
    for name, value in options.items():
        is_switch = isinstance(given.get(name), bool)
        words += [flag(name)] * given[name] if is_switch else [flag(name), value]
    return shlex.join([*words, "-o", "map.tif"])
