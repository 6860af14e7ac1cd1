"""What every function takes as its events. The options are those of the command line."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from numpy.typing import ArrayLike
from pyproj import CRS
from shapely import Geometry

from spintens.api.keywords import checking_keywords
from spintens.errors import UsageError
from spintens.io.read import Events, Source, read_events
from spintens.io.write.outputs import PathLike

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

Length: TypeAlias = str | float  # "2km", or a bare number where that cannot be misread
Column: TypeAlias = str | ArrayLike  # a field's name, or a value for each point in memory
Points: TypeAlias = "PathLike | DataFrame | ArrayLike | Events"
WindowLike: TypeAlias = "PathLike | GeoDataFrame | Geometry | Sequence[float]"


class Reading(TypedDict, total=False):
    layer: str
    where: str
    window_layer: str
    window_where: str
    x_field: str
    y_field: str
    src_crs: str | int | CRS
    encoding: str
    weight: Column
    counts: bool
    precision: Length
    replicate: Column
    replicates: int


class TimedReading(Reading, total=False):
    by: Column
    time: Column
    date_order: str
    step: str | float
    period: str | tuple[Any, Any]
    cycle: str


class LayeredReading(TimedReading, total=False):
    z_field: Column
    z_unit: str
    z_range: str | tuple[Length, Length]
    z_step: Length


@checking_keywords
def read(
    points: Points, window: "WindowLike | None" = None, **reading: Unpack[LayeredReading]
) -> Events:
    """Read, filter and project events once. Every function takes the result as its points."""
    if not isinstance(points, Events):
        return read_events(Source(points, window, **reading))
    if window is not None or reading:
        raise UsageError("These events have been read already. Give their options to `read`.")
    return points.in_memory()


def split_reading(options: Mapping[str, Any]) -> tuple[Any, Any]:
    """Into those of `read`, and the rest."""
    reading = {k: v for k, v in options.items() if k in LayeredReading.__annotations__}
    return reading, {k: v for k, v in options.items() if k not in reading}
