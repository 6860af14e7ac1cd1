"""The files of a command that has one output, its report and a plot."""

import os
from collections.abc import Iterable
from pathlib import Path

from spintens.api.reading import PathLike
from spintens.api.report import Report
from spintens.api.report_file import claim_beside, write_beside
from spintens.io.plot import check_plot_path
from spintens.io.write.names import check_report_name
from spintens.io.write.outputs import Outputs


def claim(
    inputs: Iterable[object],
    output: PathLike | None = None,
    *,
    layers: int | None,
    plot: PathLike | None = None,
    overwrite: bool = False,
) -> Outputs:
    """`output` holds so many vector `layers`, or else a raster. Call it before the work too."""
    outputs = protecting(inputs, overwrite)
    if output is not None:
        if layers is None:
            outputs.claim_raster(output)
        else:
            outputs.claim_vector(output, layers)
        claim_beside(outputs, output)
    claim_plot(outputs, plot)
    return outputs


def claim_report(
    inputs: Iterable[object],
    output: PathLike | None = None,
    *,
    plot: PathLike | None = None,
    overwrite: bool = False,
) -> Outputs:
    """For a command whose `output` is the report itself."""
    outputs = protecting(inputs, overwrite)
    if output is not None:
        outputs.claim(output)
        check_report_name(Path(output))
    claim_plot(outputs, plot)
    return outputs


def protecting(inputs: Iterable[object], overwrite: bool) -> Outputs:
    """Those `inputs` that are paths are never replaced."""
    return Outputs([path for path in inputs if isinstance(path, str | os.PathLike)], overwrite)


def claim_plot(outputs: Outputs, plot: PathLike | None) -> None:
    if plot is not None:
        check_plot_path(plot)
        outputs.claim(plot)


def write_report(outputs: Outputs, output: PathLike | None, report: Report) -> Report:
    """Beside `output`, with what the writers had to say."""
    report = report | {"notes": [*report["notes"], *outputs.notes]}
    return report if output is None else write_beside(outputs, output, report)
