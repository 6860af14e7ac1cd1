"""Whether two densities differ, and where."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from spintens.analysis.compare import LogRatio, Reference, Significance, estimated
from spintens.analysis.layers import field_layer
from spintens.analysis.permutation import PermutationTest, check_permutations
from spintens.analysis.raster import Raster
from spintens.api.any_estimator import Options, chooser
from spintens.api.choice import Choice
from spintens.api.files import claim, write_report
from spintens.api.grids import Gridding, GridRequest
from spintens.api.keywords import checking_keywords
from spintens.api.raster_intensity import RasterIntensity
from spintens.api.reading import Column, PathLike, Points, WindowLike, split_reading
from spintens.api.refusal import refuse, refuse_without
from spintens.api.report import Report, report
from spintens.api.result import Result, smoothing_facts
from spintens.api.samples import Samples, read_samples
from spintens.errors import DataError, UsageError
from spintens.geometry.intensity import Intensity
from spintens.geometry.pattern import Pattern
from spintens.io.plot import InFile, OnAxes, Target, plot_ratio
from spintens.io.read.source import flag
from spintens.io.write.geotiff import creation_options, write_geotiff
from spintens.io.write.outputs import Outputs
from spintens.kernel.kernels import Kernel

UNIFORM = "uniform"
_FIXING_THE_SCALE = ("bandwidth", "smoothing", "lambda_")


class Comparison(Result):
    """The test's result, and maps of the first density over the second."""

    def __init__(
        self,
        samples: Samples,
        reference: Reference | None,
        choice: Choice,
        test: PermutationTest,
        inputs: Iterable[object],
        report: Report,
    ) -> None:
        self.samples, self.reference, self.choice = samples, reference, choice
        self.test, self.inputs, self.report = test, inputs, report

    @property
    def p_value(self) -> float:
        return self.test.p_value

    @cached_property
    def intensities(self) -> list[Intensity]:
        return [self.choice.fit(pattern) for pattern in self._observations]

    @cached_property
    def _observations(self) -> list[Pattern]:
        return [self.samples.alike(own.observations, own) for own in self.samples.patterns]

    @cached_property
    def log_ratio(self) -> LogRatio:
        densities = list(map(estimated, self.intensities, self._observations))
        if self.reference is not None:
            densities.append(self.reference.density(self.choice.fit, self.intensities[0]))
        return LogRatio(*densities)

    @checking_keywords
    def raster(self, **gridding: Unpack[Gridding]) -> Raster:
        """Two bands: the log ratio, and p-values that hold for the map as a whole."""
        grid = GridRequest(self.samples.pooled.frame, **gridding).grid(self.intensities, bands=2)
        window, p_values = self.intensities[0].window, Significance(self.test)
        layers = [
            field_layer(self.log_ratio, grid, window, "log ratio", kind="ratio"),
            field_layer(p_values, grid, window, "p-value", kind="p"),
        ]
        return Raster(grid, layers, window)

    @checking_keywords
    def write(
        self,
        output: PathLike | None = None,
        *,
        plot: PathLike | None = None,
        overwrite: bool = False,
        co: Sequence[str] = (),
        **gridding: Unpack[Gridding],
    ) -> Report:
        """Write the raster as a GeoTIFF, the report beside it, and a picture."""
        files: dict[str, Any] = {"plot": plot, "overwrite": overwrite, "co": co, **gridding}
        with claim_maps(self.samples, self.inputs, output, **files) as outputs:
            if output is not None:
                write_geotiff(outputs, output, self.raster(**gridding), co)
            if plot is not None:
                self._draw(InFile(outputs, plot), gridding)
            return write_report(outputs, output, self.report)

    @checking_keywords
    def plot(self, ax: Any = None, **gridding: Unpack[Gridding]) -> Any:
        """Draw the ratio with its significant parts outlined, and return the Matplotlib axes."""
        self._draw(target := OnAxes(ax), gridding)
        return target.axes

    def _draw(self, target: Target, gridding: Gridding) -> None:
        names = (*self.samples.names, self.report.get("against", ""))
        plot_ratio(target, self.raster(**gridding), (names[0], names[1]))

    def _facts(self) -> dict[str, Any]:
        facts = {key: self.report["test"][key] for key in ("p_value", "permutations")}
        facts |= {key: self.report.get(key) for key in ("against", "estimator")}
        return facts | smoothing_facts(self.report)

    def _rows(self) -> list[Report]:
        return list(self.report["samples"])


def claim_maps(
    samples: Samples,
    inputs: Iterable[object],
    output: PathLike | None = None,
    *,
    plot: PathLike | None = None,
    overwrite: bool = False,
    co: Sequence[str] = (),
    **gridding: Unpack[Gridding],
) -> Outputs:
    if output is None:
        refuse_without("-o", {"--co": co or None})
    if output is None and plot is None:
        refuse_without("-o", {flag(name): value for name, value in gridding.items()})
    if co:
        creation_options(co)
    GridRequest(samples.pooled.frame, **gridding)  # only to check the options
    inputs = (*samples.pooled.inputs, *inputs, gridding.get("like"))
    return claim(inputs, output, layers=None, plot=plot, overwrite=overwrite)


@checking_keywords
def compare(
    first: "Points | Samples",
    second: "Points | None" = None,
    window: "WindowLike | None" = None,
    *,
    group: Column | None = None,
    against: PathLike | None = None,
    permutations: int = 999,
    estimator: str | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> Comparison:
    """Test two samples, the two values of `group`, or one sample `against` "uniform" or a raster.

    With `bandwidth` or `smoothing`, the test is made at that one scale.
    """
    check_permutations(permutations)
    reading, smoothing = split_reading(options)
    if not isinstance(first, Samples):
        first = read_samples(first, second, window, group, **reading)
    samples, pooled = first, first.pooled
    choose = chooser(pooled, estimator, "fixed", seed, **smoothing)
    reference, notes = _reference(samples, against)
    choice = choose([pooled.pattern], None)
    tested = [samples.alike(own.for_tests, own) for own in samples.patterns]
    if reference is not None:
        tested.append(reference.sample(tested[0], seed).blurred(pooled.pattern.places))
    one, other = tested
    is_given = any(smoothing.get(name) is not None for name in _FIXING_THE_SCALE)
    sigma = _sigma(choice.keys) if is_given else None
    test = PermutationTest(one, other, permutations, seed, sigma)
    if test.contrast.least_p > 0.01:
        units = "locations" if other.replicate is None else "replicates"
        notes.append(f"With so few {units}, p cannot fall below about {test.contrast.least_p:.2g}.")

    x, y = pooled.frame.from_working(test.place[None])[0]
    keys: Report = {
        "samples": [
            {"name": name, "points": len(own), "events": own.total, "replicates": own.replicates}
            for name, own in zip(samples.names, samples.patterns, strict=True)
        ],
        **({} if against is None else {"against": str(against)}),
        "test": {
            "statistic": test.statistic,
            "p_value": test.p_value,
            "permutations": permutations,
            "scales": test.scales,
            "strongest": {"x": x, "y": y, "sigma": test.scales[test.strongest]},
        },
    }
    summary = report("compare", pooled, [*choice.notes, *notes], **choice.keys, **keys)
    inputs = (against, options.get("bandwidth"))
    return Comparison(samples, reference, choice, test, inputs, summary)


def _reference(samples: Samples, against: PathLike | None) -> tuple[Reference | None, list[str]]:
    if len(samples.patterns) == 2:
        refuse("two samples", {"--against": against})
        return None, []
    if against is None:
        raise UsageError(
            "Say what to compare with: a second file, --group FIELD or --against uniform|RASTER."
        )
    events = samples.pooled
    if events.pattern.window is None or events.window_source is None:
        raise DataError(
            "--against needs the area in which events could be observed. Give it with --window."
        )
    if against == UNIFORM:
        return Reference(events.pattern.window, None), []
    field = RasterIntensity(against, events.frame)
    reference = Reference(events.pattern.window, field)
    barred = np.count_nonzero(~(field.at(events.pattern.xy) > 0))
    note = (
        f"{barred:,} of the points lie where {against} is 0 or has no data, and so count against "
        "it. If it is unknown there, cut the window to fit it."
    )
    return reference, [note] if barred else []


def _sigma(keys: Report) -> float | None:
    """The standard deviation of the Gaussian that smooths about as much."""
    if "smoothing" in keys:
        return float(keys["smoothing"]["length"])
    if keys["bandwidth"] is None:
        return None
    east, north = np.resize(keys["bandwidth"], 2)
    return Kernel.parse(keys["kernel"]).sigma(float(np.sqrt(east * north)))
