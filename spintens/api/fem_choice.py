"""From the finite-element options, as the user gave them, to a settled estimator."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from spintens.analysis.totals import Totals
from spintens.api.choice import Choice
from spintens.api.reading import Length, PathLike
from spintens.api.refusal import refuse, refuse_without
from spintens.api.report import HULL_NOTE, Report
from spintens.errors import UsageError
from spintens.fem import estimator
from spintens.fem.estimator import Options, Smoother
from spintens.fem.mesh import Mesh
from spintens.fem.operator import Coefficient, Operator, anisotropic
from spintens.fem.surface import Surface
from spintens.geometry.frame import Frame
from spintens.geometry.pattern import Pattern

Numbers: TypeAlias = str | float | Sequence[float]  # "4,90" or (4, 90)


class FemChooser:
    """A Chooser. `whole` is all the events, whose hull stands in for a missing window."""

    def __init__(
        self,
        frame: Frame,
        whole: Pattern | None = None,
        *,
        smoothing: Length | None = None,
        lambda_: float | None = None,
        time_bandwidth: Length | None = None,
        selector: str | None = None,
        mesh_size: Length | None = None,
        mesh: Mesh | None = None,
        anisotropy: Numbers | None = None,
        diffusion: Numbers | PathLike | None = None,
        transport: Numbers | PathLike | None = None,
        reaction: Numbers | PathLike | None = None,
        seed: int = 0,
    ) -> None:
        if smoothing is not None:
            refuse("--smoothing", {"--lambda": lambda_})
        if mesh is not None:
            refuse("--mesh", {"--mesh-size": mesh_size})
        if lambda_ is not None and not 0 < lambda_ < math.inf:
            raise UsageError(f"--lambda {lambda_:g}: it must be a number above 0, such as 1e-4.")
        if anisotropy is not None:
            refuse("--anisotropy", {"--diffusion": diffusion})
            diffusion = anisotropic(*_numbers(anisotropy, "--anisotropy", "RATIO,AZIMUTH"))
        self.frame, self.whole, self.lambda_ = frame, whole, lambda_
        self.time_bandwidth, self.selector = time_bandwidth, selector
        self.options = Options(
            smoothing=None if smoothing is None else frame.length(smoothing, "--smoothing"),
            selector=selector or "auto",
            mesh_size=None if mesh_size is None else frame.length(mesh_size, "--mesh-size"),
            mesh=mesh,
            operator=Operator(
                self._coefficient(diffusion, "--diffusion", "KXX,KXY,KYY"),
                self._coefficient(transport, "--transport", "BX,BY"),
                self._coefficient(reaction, "--reaction", "C"),
            ),
            seed=seed,
        )

    def __call__(self, patterns: Sequence[Pattern], group: str | None = None) -> Choice:
        options, axis = self.options, patterns[0].axis
        window = estimator.region_of(patterns if self.whole is None else [self.whole])
        if self.lambda_ is not None:
            options = replace(options, smoothing=(2 * window.area) ** 0.25 * self.lambda_**0.25)
        if axis is None:
            refuse_without("--time", {"--time-bandwidth": self.time_bandwidth})
        elif self.time_bandwidth is not None:
            length = self.frame.length_along(axis, self.time_bandwidth, "--time-bandwidth")
            options = replace(options, time_smoothing=length)
        if options.smoothing is not None and (axis is None or options.time_smoothing is not None):
            others = {"--selector": self.selector, "--separately": group is not None}
            refuse("--smoothing" if self.lambda_ is None else "--lambda", others)
        smoother = estimator.choose(patterns, options, window)
        notes = [HULL_NOTE] * (patterns[0].window is None) + _notes(smoother)
        totals = None if axis is None else Totals(options.time_smoothing)
        is_chosen = options.smoothing is None
        return Choice(smoother.fit, _keys(smoother, options), notes, is_chosen, totals)

    def _coefficient(
        self, given: Numbers | PathLike | None, option: str, form: str
    ) -> Coefficient | None:
        if given is None:
            return None
        if isinstance(given, os.PathLike) or (isinstance(given, str) and os.path.exists(given)):
            from spintens.io.raster import RasterField

            return RasterField(given, self.frame, bands=form.count(",") + 1)
        return _numbers(given, option, form, ", or a raster that exists and has those bands")


def _numbers(given: Numbers, option: str, form: str, other: str = "") -> tuple[float, ...]:
    parts = given.split(",") if isinstance(given, str) else given
    try:
        numbers = tuple(map(float, [parts] if isinstance(parts, int | float) else parts))
    except ValueError:
        numbers = ()
    if len(numbers) != form.count(",") + 1 or not all(map(math.isfinite, numbers)):
        raise UsageError(f"{option} {given}: give {form} as plain numbers{other}.")
    return numbers


def _keys(smoother: Smoother, options: Options) -> Report:
    model, selection, axis = smoother.model, smoother.selection, smoother.model.timeline.axis

    def penalty(name: str, length: float, unit: float = 1.0) -> Report:
        return {
            "length": length,
            "lambda": model.strength(length),
            "at_bound": bool(selection.bounds.get(name)),
            "curve": [(unit * x, y) for x, y in selection.curves.get(name, ())],
        }

    mesh = model.mesh
    keys: Report = {
        "estimator": "fem",
        "smoothing": penalty("space", options.smoothing or selection.lengths.space),
        "mesh": {
            "nodes": len(mesh),
            "triangles": len(mesh.triangles),
            "size": smoother.edge_length,
        },
    }
    if isinstance(smoother.window, Surface):
        keys["mesh"]["greatest_distance"] = smoother.window.greatest_distance
    if selection.curves:
        keys["smoothing"]["selector"] = options.selector
    if axis is not None:
        keys["time_bandwidth"] = options.time_smoothing or selection.lengths.time * axis.length
        keys["totals"] = "counts" if options.time_smoothing is None else "smoothed"
        keys["time_smoothing"] = penalty("time", keys["time_bandwidth"], axis.length)
    return keys


def _notes(smoother: Smoother) -> list[str]:
    notes = [_AT_BOUND[end] for end in smoother.selection.bounds.items() if end[1]]
    if smoother.is_limited:
        notes.append(
            f"The default mesh stops at {len(smoother.model.mesh):,} nodes, which is coarser than "
            "this smoothing could use. For a finer one, give --mesh-size."
        )
    return notes


_AT_BOUND = {
    ("space", "upper"): "The smoothing is at the top of its range: the events show no pattern "
    "that chance would not explain, and the map is nearly flat.",
    ("space", "lower"): "The smoothing is at the bottom of its range: the events have detail "
    "that is finer than the mesh, or than their precision.",
    ("time", "upper"): "The smoothing in time is at the top of its range: the map changes its "
    "shape no more than by a steady trend, though its total may vary.",
    ("time", "lower"): "The smoothing in time is at the bottom of its range: the events change "
    "faster than the steps can show.",
}
