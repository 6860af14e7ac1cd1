"""For the analyses that work with every estimator: which one, and with which options."""

from typing import Any, TypedDict

from spintens.api.choice import Chooser
from spintens.api.kernel_choice import Bandwidth, KernelChooser
from spintens.api.reading import Length, Reading
from spintens.api.refusal import refuse
from spintens.errors import UsageError
from spintens.io.read import Events
from spintens.io.read.source import flag
from spintens.kernel.method import ESTIMATORS

FEM = "fem"
_FEM_ONLY = ("smoothing", "lambda_", "mesh_size")


class Smoothing(TypedDict, total=False):
    """The options of `estimate`, then those of `fem_density`."""

    selector: str
    bandwidth: Bandwidth
    kernel: str
    edge: str
    pilot: Length
    per_axis: bool
    smoothing: Length
    lambda_: float
    mesh_size: Length


class Options(Reading, Smoothing, total=False):
    pass


def chooser(
    events: Events, estimator: str | None, default: str, seed: int, **options: Any
) -> Chooser:
    """Where no estimator is named, an option that only one kind has decides, else `default`."""
    given = {name: value for name, value in options.items() if value is not None}
    for_fem = {name: given.pop(name) for name in _FEM_ONLY if name in given}
    shared: dict[str, Any] = {"seed": seed, "selector": given.pop("selector", None)}
    if estimator not in (None, FEM, *ESTIMATORS):
        raise UsageError(
            f"--estimator {estimator} is not known. Use {FEM}, {', '.join(ESTIMATORS)}."
        )
    if estimator == FEM or (estimator is None and not given and (for_fem or default == FEM)):
        from spintens.api.fem_choice import FemChooser

        refuse("--estimator fem", _flags(given))
        return FemChooser(events.frame, events.pattern, **for_fem, **shared)
    refuse("a kernel estimator", _flags(for_fem))
    return KernelChooser(events.frame, estimator=estimator, **given, **shared)


def _flags(options: dict[str, object]) -> dict[str, object]:
    return {flag(name.rstrip("_")): value for name, value in options.items()}


def require_plain_map(command: str, events: Events) -> None:
    pattern = events.pattern
    if pattern.axis is not None or pattern.xy.shape[1] == 1:
        raise UsageError(
            f"{command} works on a map: not on a line, and not with time or depth. "
            "Pick a period or a layer with --where."
        )
    if events.groups:
        raise UsageError(f"{command} takes no --by. Pick a group with --where.")
