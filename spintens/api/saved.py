"""A report that is given in place of a bandwidth, to make the same estimate again."""

import json
import math
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spintens.api.choice import Choices
from spintens.api.refusal import refuse
from spintens.api.report import SCHEMA, Report
from spintens.errors import DataError, UsageError
from spintens.geometry.axis import Axis
from spintens.geometry.frame import Frame
from spintens.kernel.kernels import Kernel
from spintens.kernel.method import Method, Smoothing

THIRD_KEYS = {"time": "time_bandwidth", "depth": "z_bandwidth"}


@dataclass(frozen=True)
class Saved:
    kernel: str
    estimator: str
    edge: str | None  # None where there was no boundary, and so nothing to learn of it
    length_unit: str | None
    axis: tuple[str, str] | None  # its kind and unit
    common: Smoothing | None
    groups: dict[str, Smoothing]  # where each had its own
    follows_counts: bool  # the totals of the steps are not smoothed by the third bandwidth

    def method(
        self, frame: Frame, kernel: str | None, estimator: str | None, edge: str | None
    ) -> Method:
        """The report's. A bandwidth keeps its meaning under another edge correction alone."""
        kernel = None if kernel is None else Kernel.parse(kernel).name
        for option, given, own in (
            ("--kernel", kernel, self.kernel),
            ("--estimator", estimator, self.estimator),
        ):
            if given not in (None, own):
                raise UsageError(
                    f"{option} {given}: the report's bandwidth is for {own}. "
                    f"Leave {option} out, or give it to `select` too."
                )
        if self.length_unit != frame.length_unit:
            raise UsageError(
                "The report's lengths are in other units: give --src-crs none to both "
                "commands or to neither."
            )
        return Method(Kernel.parse(self.kernel), self.estimator, edge or self.edge or "local")

    def smoothing(self, axis: Axis | None, group: str | None) -> Smoothing:
        if self.axis is not None and (axis is None or (axis.kind, axis.unit) != self.axis):
            raise UsageError(
                f"The report's bandwidths were chosen along with one for {self.axis[0]}. "
                "Give the same --time or --z-field here."
            )
        if self.common is not None:
            if group is not None:
                refuse("a report of one common bandwidth", {"--separately": True})
            return self.common
        if group is None:
            raise UsageError("The report has a bandwidth for each group. Give the same --by here.")
        if group not in self.groups:
            raise DataError("The report has no bandwidth for it.")
        return self.groups[group]


def is_report(bandwidth: object) -> bool:
    """Text that starts like a number is a length, unless it looks like a path."""
    if isinstance(bandwidth, str):
        starts_like_number = re.match(r"\s*[-+]?\.?\d", bandwidth) is not None
        return not starts_like_number or bandwidth.endswith(".json") or "/" in bandwidth
    return isinstance(bandwidth, Mapping | os.PathLike | Choices | Saved)


def load(source: Any) -> Saved:
    """From a path, from - for standard input, or from a result or its report."""
    if isinstance(source, Saved):
        return source
    name = "the report"
    try:
        if isinstance(source, Choices):
            return _parse(source.report)
        if isinstance(source, Mapping):
            return _parse(dict(source))
        name = "standard input" if source == "-" else str(source)
        text = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        return _parse(json.loads(text))
    except OSError as error:
        raise UsageError(
            f"--bandwidth {source} is neither a length, such as 2km, nor a report: "
            f"{error.strerror}."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise DataError(
            f"--bandwidth found no bandwidth in {name}. "
            "Give a length such as 2km, or a report of `select` or `estimate`."
        ) from None


def _parse(report: Report) -> Saved:
    if report["schema"] != SCHEMA:
        raise ValueError
    groups = {} if "bandwidth" in report else report["groups"]
    groups = {label: group for label, group in groups.items() if "error" not in group}
    axis = report.get("axis")
    bounded = axis is not None or report["window"]["area"] is not None
    return Saved(
        kernel=str(report["kernel"]),
        estimator=str(report["estimator"]),
        edge=str(report["edge"]) if bounded else None,
        length_unit=report["length_unit"],
        axis=None if axis is None else (axis["kind"], axis["unit"]),
        common=None if groups else _smoothing(report),
        groups={label: _smoothing(group) for label, group in groups.items()},
        follows_counts=axis is not None and _totals(report) == "counts",
    )


def _totals(report: Report) -> str:
    """A report that does not say had its bandwidths given, if it has no selections."""
    return report.get("totals", "smoothed" if report.get("selections") == {} else "counts")


def _smoothing(report: Report) -> Smoothing:
    bandwidth, pilot = report["bandwidth"], report.get("pilot")
    third = report[THIRD_KEYS[report["axis"]["kind"]]] if "axis" in report else None
    if isinstance(bandwidth, list):
        east, north = bandwidth
        bandwidth = _positive(east), _positive(north)
    elif bandwidth is not None or not report["estimator"].startswith("local"):
        bandwidth = _positive(bandwidth)
    return Smoothing(
        bandwidth,
        pilot=None if report["estimator"] == "fixed" else _positive(pilot),
        third=None if third is None else _positive(third),
        plain_pilot=bool(report.get("plain_pilot")),
    )


def _positive(number: Any) -> float:
    if not 0 < number < math.inf:
        raise ValueError
    return float(number)
