"""The options that commands share. Their text is parsed by the API, which takes it too."""

from typing import Annotated, Any, TypedDict

from typer import Argument, Option

from spintens.errors import UsageError


def option(section: str, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    """A flag has no metavar, and gives its name."""
    return Option(*names, metavar=metavar, help=help, rich_help_panel=section, **more)


INPUT, METHOD, AXIS, OUTPUT = "Input", "Smoothing", "Time and depth", "Output"

Points = Annotated[
    str,
    Argument(
        metavar="POINTS",
        help="A vector file, CSV, xlsx or Parquet file of events; - is standard input.",
        rich_help_panel=INPUT,
    ),
]
Output = Annotated[str, option(OUTPUT, "FILE", "The file to write.", "-o", "--output")]
Overwrite = Annotated[bool, option(OUTPUT, None, "Replace files that exist.", "--overwrite")]
Plot = Annotated[str, option(OUTPUT, "FILE", "Draw the result as a PNG, SVG or PDF.")]
Seed = Annotated[int, option(METHOD, "N", "For all that is random. Default: 0.", min=0)]


class WindowOptions(TypedDict, total=False):
    window: Annotated[
        str,
        option(
            INPUT,
            "FILE",
            "The polygons where events could be observed. Default: the layer named 'window' in "
            "POINTS, else no boundary.",
            "-w",
            "--window",
        ),
    ]
    window_layer: Annotated[str, option(INPUT, "NAME", "The window's layer.")]
    window_where: Annotated[str, option(INPUT, "SQL", "Keep the polygons that match.")]
    src_crs: Annotated[
        str, option(INPUT, "CRS", "The points' CRS, such as EPSG:4326; 'none' for plain numbers.")
    ]


class Reading(WindowOptions, total=False):
    layer: Annotated[str, option(INPUT, "NAME", "The points' layer.")]
    where: Annotated[str, option(INPUT, "SQL", "Keep the points that match, in SQLite's SQL.")]
    x_field: Annotated[str, option(INPUT, "FIELD", "A table's column of x or longitude.")]
    y_field: Annotated[str, option(INPUT, "FIELD", "A table's column of y or latitude.")]
    encoding: Annotated[str, option(INPUT, "NAME", "A text file's encoding, such as cp1252.")]
    weight: Annotated[str, option(INPUT, "FIELD", "The number of events in each row.")]
    counts: Annotated[
        bool, option(INPUT, None, "--weight counts independent events in cells.", "--counts")
    ]
    precision: Annotated[
        str,
        option(INPUT, "LENGTH", "How exactly places are recorded; 0m is exact. Default: judged."),
    ]
    replicate: Annotated[
        str, option(INPUT, "FIELD", "Marks independent patterns; results are per replicate.")
    ]
    replicates: Annotated[
        int, option(INPUT, "N", "The number of replicates, counting empty ones.", min=1)
    ]


class TimedReading(Reading, total=False):
    by: Annotated[str, option(INPUT, "FIELD", "One result for each value of the field.")]
    time: Annotated[
        str,
        option(AXIS, "FIELD", "Dates, times or numbers, also as year,month: a band per step."),
    ]
    step: Annotated[
        str, option(AXIS, "STEP", "hour, day, week, month, quarter, year, or as in 10d.")
    ]
    period: Annotated[
        str, option(AXIS, "START,END", "When events could be observed. Default: first to last.")
    ]
    cycle: Annotated[str, option(AXIS, "CYCLE", "Fold time onto a day, week or year.")]
    date_order: Annotated[
        str, option(AXIS, "ORDER", "dmy, mdy or ymd, where the dates do not settle it.")
    ]


class LayeredReading(TimedReading, total=False):
    z_field: Annotated[str, option(AXIS, "FIELD", "Depth or height: one band per slice.")]
    z_unit: Annotated[str, option(AXIS, "UNIT", "The unit of --z-field: m, km, ft or mi.")]
    z_range: Annotated[str, option(AXIS, "LOW,HIGH", "Where events could be observed in depth.")]
    z_step: Annotated[str, option(AXIS, "LENGTH", "The thickness of a slice.")]


class Grouping(TypedDict, total=False):
    separately: Annotated[
        bool, option(METHOD, None, "With --by, choose each group's own smoothing.", "--separately")
    ]


class KernelShape(TypedDict, total=False):
    kernel: Annotated[
        str,
        option(
            METHOD, "NAME", "gaussian (default), box, epanechnikov, quartic, triweight, beta:6."
        ),
    ]
    edge: Annotated[str, option(METHOD, "NAME", "Edge correction: local (default), global, none.")]
    pilot: Annotated[
        str, option(METHOD, "LENGTH|NAME", "The pilot's bandwidth or selector. Default: as chosen.")
    ]
    per_axis: Annotated[
        bool, option(METHOD, None, "Choose a bandwidth east and another north.", "--per-axis")
    ]
    seed: Seed


class KernelSmoothing(KernelShape, total=False):
    selector: Annotated[
        str, option(METHOD, "NAME", "auto (default), cvl, likelihood, diggle, scott.")
    ]
    bandwidth: Annotated[
        str,
        option(
            METHOD,
            "LENGTH",
            "2km; 2km,500m (east, north); a report's path, or - for one on standard input. "
            "Default: chosen from the data.",
        ),
    ]


class KernelEstimator(TypedDict, total=False):
    estimator: Annotated[
        str, option(METHOD, "NAME", "fixed (default), adaptive, local, local-adaptive.")
    ]
    time_bandwidth: Annotated[
        str, option(AXIS, "DURATION", "Such as 30d. Default: chosen from the data.")
    ]
    z_bandwidth: Annotated[
        str, option(AXIS, "LENGTH", "Such as 20km. Default: chosen from the data.")
    ]


class Gridding(TypedDict, total=False):
    res: Annotated[str, option(OUTPUT, "LENGTH", "The side of a cell, such as 50m or 0.1deg.")]
    like: Annotated[str, option(OUTPUT, "RASTER", "Take the grid of this raster.")]
    dst_crs: Annotated[str, option(OUTPUT, "CRS", "The raster's CRS. Default: the working CRS.")]
    co: Annotated[list[str], option(OUTPUT, "NAME=VALUE", "A GeoTIFF creation option. Repeatable.")]


class Files(TypedDict, total=False):
    output: Output
    plot: Plot
    overwrite: Overwrite


class Mapping(Files, Gridding, total=False):
    """What to make of a fitted intensity: the options of `Fit.write`."""

    values: Annotated[
        str, option(OUTPUT, "NAME", "intensity (default), density, or count for events per cell.")
    ]
    per: Annotated[str, option(OUTPUT, "UNIT", "The unit of area: km2 (default), m2, ha, mi2.")]
    at: Annotated[
        list[str],
        option(
            OUTPUT,
            "X,Y|FILE",
            "Report the value at a point in the points' CRS (repeatable), or add values to a "
            "layer's points or polygons and write that to -o.",
        ),
    ]
    at_layer: Annotated[str, option(OUTPUT, "NAME", "The layer of --at FILE.")]
    uncertainty: Annotated[
        bool, option(OUTPUT, None, "Add the standard error and a 95% interval.", "--uncertainty")
    ]


def require_product(mapping: Mapping) -> None:
    if not mapping.keys() & {"output", "at", "plot"}:
        raise UsageError("There is nothing to make. Give -o map.tif, --plot map.png or --at X,Y.")
