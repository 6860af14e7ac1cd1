"""How well estimators predict events that they have not seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Floats, Ints, ranks, sum_by
from spintens.geometry.intensity import Intensity
from spintens.geometry.pattern import Pattern
from spintens.parallel import in_processes, map_parts

MOST_FOLDS = 100
_LEAST_LOCATIONS = 10

# Chooses its own smoothing, and fits. None is the uniform density.
Estimator = Callable[[Pattern], Intensity] | None


@dataclass(frozen=True)
class Score:
    log_likelihood: float  # per event, of a density per square metre
    standard_error: float  # of its difference from the best


@dataclass(frozen=True)
class Validation:
    scores: dict[str, Score]
    best: str
    folds: int
    failures: dict[str, str]  # why an estimator has no score


def validate(
    pattern: Pattern, estimators: Mapping[str, Estimator], folds: int = 5, seed: int = 0
) -> Validation:
    """Of estimators that tie, the first wins."""
    if not 2 <= folds <= MOST_FOLDS:
        raise UsageError(f"--folds is {folds}; it must be from 2 to {MOST_FOLDS}.")
    if pattern.distinct < max(_LEAST_LOCATIONS, folds):
        raise DataError(
            f"The events lie at {pattern.distinct} distinct places, and holding some out takes at "
            f"least {max(_LEAST_LOCATIONS, folds)}. Use more data."
        )
    # Every estimator is judged as a density on the same region.
    pattern = replace(pattern, window=pattern.region)
    rng = np.random.default_rng(seed)
    unit = _units(pattern, rng)
    units = int(unit.max()) + 1
    folds = min(folds, units)
    fold = (rng.permutation(units) % folds)[unit]

    jobs = [(estimator, k) for estimator in estimators.values() for k in range(folds)]
    results = map_parts(partial(_held_out, pattern, fold), jobs, "Holding out", in_processes)
    terms, failures = {}, {}
    for row, name in enumerate(estimators):
        terms[name] = np.empty(len(fold))
        for k, result in enumerate(results[row * folds : (row + 1) * folds]):
            if isinstance(result, DataError):
                failures[name] = str(result)
                del terms[name]
                break
            terms[name][fold == k] = result
    if not terms:
        raise DataError(next(iter(failures.values())))

    scores, best = _scores(terms, pattern.pooled.capped().weights, unit)
    return Validation(scores, best, folds, failures)


def _scores(
    terms: Mapping[str, Floats], weights: Floats, unit: Ints
) -> tuple[dict[str, Score], str]:
    """From each estimator's log density at each location; and the name of the best."""
    share = weights / weights.sum()
    means = {name: float(share @ term) for name, term in terms.items()}
    best = max(means, key=lambda name: round(means[name], 9))
    scores = {}
    for name, term in terms.items():
        residuals = sum_by(unit, share * (term - terms[best] - (means[name] - means[best])))
        variance = residuals @ residuals * len(residuals) / (len(residuals) - 1)
        scores[name] = Score(means[name], float(np.sqrt(variance)))
    return scores, best


def _units(pattern: Pattern, rng: np.random.Generator) -> Ints:
    """What each location is held out with: itself alone, or one of the replicates that have it."""
    if pattern.replicate is not None:
        merged = pattern.merged.take(rng.permutation(len(pattern.merged)))
        replicate = np.empty(pattern.distinct, np.intp)
        assert merged.replicate is not None
        replicate[merged.location] = merged.replicate
        if np.ptp(replicate):
            return ranks(replicate)
    return np.arange(pattern.distinct)


def _held_out(pattern: Pattern, fold: Ints, job: tuple[Estimator, int]) -> Floats | DataError:
    """The log density at a fold's locations, with one pseudo-event spread over the window."""
    estimator, held = job[0], fold == job[1]
    xy, uniform = pattern.pooled.xy[held], 1 / pattern.region.area
    if estimator is None:
        return np.full(len(xy), np.log(uniform))
    rest = pattern.take(~held[pattern.location])
    if rest.replicate is not None:
        replicate = ranks(rest.replicate)
        count = int(replicate.max()) + 1
        rest = replace(rest, replicate=replicate if count > 1 else None, replicates=count)
    try:
        intensity = estimator(rest)
    except DataError as error:
        return error
    seen = np.count_nonzero(~held)
    return np.log((seen * intensity.at(xy) / intensity.total + uniform) / (seen + 1))
