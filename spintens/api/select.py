"""Choosing a kernel's bandwidth without making the map."""

from collections.abc import Sequence
from typing import Any, Unpack

from spintens.api.choice import Choices
from spintens.api.files import claim_report
from spintens.api.kernel_choice import ALL_SELECTORS, KernelChooser
from spintens.api.kernel_options import KernelOptions
from spintens.api.keywords import checking_keywords
from spintens.api.reading import PathLike, Points, WindowLike, read, split_reading
from spintens.api.report import Report, as_text
from spintens.api.result import smoothing_facts
from spintens.errors import UsageError
from spintens.io.plot import InFile, OnAxes, Target, plot_curves


class Bandwidths(Choices):
    """What `select` found. `estimate` takes it as its `bandwidth`."""

    def write(
        self,
        output: PathLike | None = None,
        *,
        plot: PathLike | None = None,
        overwrite: bool = False,
    ) -> Report:
        """Save the report to `output`, and the criteria's curves to `plot`."""
        with claim_report(self.events.inputs, output, plot=plot, overwrite=overwrite) as outputs:
            if output is not None:
                outputs.write_text(output, as_text(self.report))
            if plot is not None:
                self._draw(InFile(outputs, plot))
        return self.report

    def plot(self, ax: Any = None) -> Any:
        """Draw the criteria's curves, each on axes of its own, and return the Matplotlib axes."""
        self._draw(target := OnAxes(ax))
        return target.axes

    def _draw(self, target: Target) -> None:
        plot_curves(target, self._curves(), self.report["length_unit"], "bandwidth")

    def _rows(self) -> list[Report]:
        return super()._rows() or [
            {"selector": name} | smoothing_facts(self.report | selection)
            for name, selection in self.report["selections"].items()
        ]

    def _curves(self) -> dict[str, tuple[list[list[float]], float]]:
        reports = {"": self.report} if self.common is not None else self.report["groups"]
        curves = {
            f"{label} {name}".strip(): (selection["curve"], _first_length(selection))
            for label, report in reports.items()
            for name, selection in report.get("selections", {}).items()
        }
        if not any(curve for curve, _ in curves.values()):
            raise UsageError("--plot has nothing to draw: scott is a formula, and has no curve.")
        return curves


def _first_length(selection: Report) -> float:
    length = selection["bandwidth"] or selection["pilot"]
    return length[0] if isinstance(length, list) else length


@checking_keywords
def select(
    points: Points,
    window: "WindowLike | None" = None,
    *,
    selector: str | Sequence[str] | None = None,
    separately: bool = False,
    **options: Unpack[KernelOptions],
) -> Bandwidths:
    """Run the named selectors, or else all that apply, and recommend the first."""
    reading, method = split_reading(options)
    events = read(points, window, **reading)
    choose = KernelChooser(events.frame, selector=selector or ALL_SELECTORS, **method)
    return Bandwidths("select", events, choose, separately)
