"""The projection in which a raster is drawn, with its lines and its scale bar."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS

from spintens.geometry import sphere, units
from spintens.geometry.arrays import Floats, Ints, extent, lattice_points
from spintens.geometry.grid import Grid
from spintens.geometry.window import Window
from spintens.io.plot.canvas import INK, length

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Transform

_AZIMUTHAL_REACH = 70  # degrees


class View:
    """Everything is drawn in the cell coordinates of `grid`.

    That is the raster's own grid, unless it is turned or in degrees: a map of density must keep
    areas. With `in_crs` the axes themselves count in the grid's CRS, so that layers can be added.
    """

    def __init__(self, source: Grid, window: Window | None, pixels: int, in_crs: bool) -> None:
        self.source, self.window, self.pixels = source, window, pixels
        self.is_world = source.frame.spherical
        a, b, _, d, e, _ = source.transform[:6]
        is_north_up = b == d == 0 and a > 0 > e
        self.grid = source if is_north_up and not source.is_geographic else self._equal_area()
        across, down = (math.hypot(*side) for side in self.grid.transform.column_vectors[:2])
        self.cell_aspect = down / across
        self.aspect = self.cell_aspect * self.grid.height / self.grid.width
        self.in_crs = in_crs
        self._to_axes = self.grid.transform if in_crs else Affine.identity()

    def _equal_area(self) -> Grid:
        source, frame = self.source, self.source.frame
        places = source.to_working(
            lattice_points(np.linspace(0, source.width, 181), np.linspace(0, source.height, 91))
        )
        places = places[np.isfinite(places[:, 0])]
        crs = frame.crs
        if frame.spherical:
            (lon, lat), reach = sphere.enclosing_cap(sphere.to_lonlat(places))
            azimuthal = f"laea +lon_0={0 if abs(lat) > 85 else lon} +lat_0={lat}"
            name = azimuthal if reach < _AZIMUTHAL_REACH else f"eqearth +lon_0={source.middle}"
            self.is_world = reach >= _AZIMUTHAL_REACH
            crs = CRS(f"+proj={name} +datum=WGS84")
        low, high = extent(frame.from_working(places, crs))
        cell = (high - low).max() / self.pixels
        width, height = np.ceil((high - low) / cell).astype(int).tolist()
        return Grid(Affine(cell, 0, low[0], 0, -cell, high[1]), width, height, crs, frame)

    @cached_property
    def outline(self) -> shapely.Geometry | None:
        if self.window is None:
            return None
        if isinstance(self.window, sphere.SphereWindow) and not self.is_world:  # no line at 180°
            ends = self.grid.to_cells(self.window.edges.reshape(-1, 3)).reshape(-1, 2, 2)
            return shapely.line_merge(shapely.multilinestrings(ends))
        return self.grid.shapes_to_cells(self.grid.outline(self.window))

    @cached_property
    def _source_cells(self) -> tuple[Any, Any, Any]:
        on_earth = self.grid.mask(None).reshape(-1, 1)
        return self.source.locate(np.where(on_earth, self.grid.points(), np.nan))

    def image(self, values: Floats, shrink: int) -> tuple[Floats, tuple[int, int, int, int]]:
        """The pixels to show for a shrunk band, and their extent."""
        if self.grid is self.source:
            return values, (0, values.shape[1] * shrink, values.shape[0] * shrink, 0)
        found, row, column = self._source_cells
        image = np.full(self.grid.size, np.nan, np.float32)
        image[found] = values[row // shrink, column // shrink]
        return image.reshape(self.grid.shape), (0, self.grid.width, self.grid.height, 0)

    def centres(self, cells: Ints, shrink: int) -> Floats:
        """Where to draw cells of a shrunk band, given as (column, row)."""
        centres = np.minimum((cells + 0.5) * shrink, np.array(self.source.shape[::-1]) - 0.5)
        if self.grid is self.source:
            return centres
        return self.grid.to_cells(self.source.to_working(centres))

    def to_cells(self, shapes: Any, crs: CRS | None) -> Any:
        frame = self.grid.frame
        moved = frame.shapes_from_working(frame.shapes_to_working(shapes, crs), self.grid.crs)
        return self.grid.shapes_to_cells(moved)

    def cells_on(self, axes: "Axes") -> "Transform":
        from matplotlib.transforms import Affine2D

        return Affine2D(np.reshape(self._to_axes[:9], (3, 3))) + axes.transData

    def frame(self, axes: "Axes") -> None:
        height, width = self.grid.shape
        margin = 0.005 * max(width, height)
        left, top = self._to_axes @ (-margin, -margin)
        right, bottom = self._to_axes @ (width + margin, height + margin)
        aspect = 1 if self.in_crs else self.cell_aspect
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect=aspect)

    def scatter(self, axes: "Axes", cells: Floats, size: float, colour: Any, **style: Any) -> Any:
        x, y = self._to_axes @ tuple(cells.T)
        return axes.scatter(x, y, size, colour, **style)

    def label(
        self, axes: "Axes", text: str, cell: Floats, points: tuple[int, int], **style: Any
    ) -> None:
        axes.annotate(
            text, self._to_axes @ tuple(cell), points, textcoords="offset points", **style
        )

    def draw_lines(self, axes: "Axes", shapes: Any, **style: Any) -> None:
        from matplotlib.collections import LineCollection

        parts = shapely.get_parts(shapes)
        is_polygon = shapely.get_dimensions(parts) == 2
        lines = shapely.get_parts(np.where(is_polygon, shapely.boundary(parts), parts))
        unseen = 0.2 * max(self.grid.shape) / self.pixels
        lines = shapely.simplify(lines, unseen, preserve_topology=False)
        segments = [shapely.get_coordinates(line) for line in lines]
        style |= {"joinstyle": "round", "transform": self.cells_on(axes)}
        axes.add_collection(LineCollection(segments, **style), autolim=False)

    def draw_scale_bar(self, axes: "Axes", share: float) -> None:
        """Under the map, so that it hides nothing; at most `share` of its width."""
        from matplotlib.transforms import offset_copy

        grid = self.grid
        middle = np.array([grid.width, grid.height]) / 2
        ends = grid.to_working(np.array([middle, middle + np.array([1e-3, 0])]))
        per_cell = 1e3 * float(np.linalg.norm(ends[1] - ends[0]))
        if not 0 < per_cell < math.inf:
            return
        metres = units.round_down(share * grid.width * per_cell)
        start, end = ((self._to_axes @ (cells, 0))[0] for cells in (0, metres / per_cell))
        below = offset_copy(axes.get_xaxis_transform(), axes.get_figure(True), y=-9, units="points")
        style: dict[str, Any] = {"color": INK, "markersize": 5, "clip_on": False}
        axes.plot([start, end], [0, 0], "|-", transform=below, **style)
        label = "  " + length(metres, grid.frame.length_unit)
        axes.text(end, 0, label, transform=below, va="center", size=8)
