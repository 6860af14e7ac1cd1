"""What to read, as the user said it."""

from dataclasses import dataclass
from typing import Any

from spintens.errors import UsageError

Column = Any  # a field's name; with points in memory, also an array with a value for each


@dataclass(frozen=True, eq=False)
class Source:
    """The input options, named as on the command line."""

    points: Any  # a path, "-", a (Geo)DataFrame, shapely points, or an (n,), (n, 2) or (n, 3) array
    window: Any = None  # a path, a GeoDataFrame, polygons, (west, south, east, north), (from, to)
    layer: str | None = None
    window_layer: str | None = None
    where: str | None = None
    window_where: str | None = None
    x_field: str | None = None
    y_field: str | None = None
    src_crs: Any = None  # "none": plain planar numbers
    encoding: str | None = None
    weight: Column = None
    counts: bool | None = None
    precision: str | float | None = None
    replicate: Column = None
    replicates: int | None = None
    by: Column = None
    time: Column = None
    date_order: str | None = None  # dmy, mdy or ymd
    step: str | float | None = None
    period: str | tuple[Any, Any] | None = None
    cycle: str | None = None
    z_field: Column = None
    z_unit: str | None = None
    z_range: str | tuple[Any, Any] | None = None
    z_step: str | float | None = None
    surface: bool = False  # keep x, y and z as they are, for a mesh in the same coordinates

    def __post_init__(self) -> None:
        for option, needed in _NEEDS.items():
            given = getattr(self, option)
            if given is not None and given is not False and getattr(self, needed) is None:
                raise UsageError(f"{flag(option)} has no effect without {flag(needed)}.")
        if self.date_order is not None and self.time is None and self.where is None:
            raise UsageError("--date-order has no effect without --time or --where.")
        if self.time is not None and self.z_field is not None and not self.surface:
            raise UsageError("There is one third axis: give --time or --z-field, not both.")
        if self.replicates is not None and self.replicates < 1:
            raise UsageError(f"--replicates {self.replicates}: there must be at least 1.")
        if all(isinstance(given, str) and given == "-" for given in (self.points, self.window)):
            raise UsageError("Standard input can hold the points or the window, not both.")
        if self.surface:
            if self.src_crs is not None and not means_no_crs(self.src_crs):
                raise UsageError(
                    "Points on a surface are in its mesh's coordinates. Drop --src-crs."
                )
            for option in ("window", "window_layer", "window_where", "z_unit", "z_range", "z_step"):
                if getattr(self, option) is not None:
                    raise UsageError(f"{flag(option)} has no effect on a surface mesh. Drop it.")

    @property
    def coordinate_fields(self) -> tuple[str, ...]:
        return (self.x_field, self.y_field) if self.x_field and self.y_field else ()

    @property
    def has_range(self) -> bool:
        """Whether the ends of the third axis are given."""
        return self.period is not None or self.z_range is not None

    @property
    def plain(self) -> bool:
        """Whether the coordinates are plain numbers, which nothing projects."""
        return self.surface or means_no_crs(self.src_crs)


_NEEDS = {
    "counts": "weight",
    "x_field": "y_field",
    "y_field": "x_field",
    **dict.fromkeys(("step", "period", "cycle"), "time"),
    **dict.fromkeys(("z_unit", "z_range", "z_step"), "z_field"),
}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def means_no_crs(src_crs: Any) -> bool:
    return isinstance(src_crs, str) and src_crs.lower() == "none"
