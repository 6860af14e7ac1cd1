"""Maps of a raster's bands, of clusters and of the ratio of two densities."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from spintens.analysis.raster import Band, Raster, Summary
from spintens.geometry.arrays import Floats
from spintens.geometry.pattern import Pattern
from spintens.io.colours import ColourScale, colour_scales
from spintens.io.plot.canvas import INK, InFile, OnAxes, Target, set_title, short, some_of
from spintens.io.plot.graticule import draw_graticule
from spintens.io.plot.legend import draw_colour_bar, draw_key, norm_and_colours
from spintens.io.plot.specks import Specks
from spintens.io.plot.view import View

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.axes import Axes

_MOST_DOTS, _MOST_LABELS, _MOST_GRATICULES = 1000, 20, 16
_PIXELS = 1200  # across the page
_LEVEL = 0.05
_GAP, _HEADING, _SPOT = 0.12, 0.28, 0.022  # inches; the last is the least radius that is seen
_ACCENT = "#006d77"


def plot_map(
    target: Target,
    raster: Raster,
    pattern: Pattern | None = None,
    bands: Sequence[int] = (),
    title: str = "",
) -> None:
    """A panel for each band, and the events: all if few, else those that no colour shows."""
    shown = some_of(bands or range(len(raster.bands)), target)
    with _Sheet(target, raster, shown).drawn(short(title)) as sheet:
        if pattern is None or pattern.axis is not None:
            return
        name, xy = "event", pattern.xy
        if len(xy) > _MOST_DOTS:
            name, xy = "event where the colour is too pale", sheet.unseen(xy)
        if len(xy):
            size = np.clip(60 / math.sqrt(len(xy) + 1), 4, 10) * (1 if len(shown) < 3 else 0.5)
            size /= 3 if sheet.key else 1  # not to hide the peaks' colours
            cells = sheet.view.grid.to_cells(xy)
            style = {"edgecolors": "w", "linewidths": 0.25}
            sheet.key[name] = sheet.view.scatter(sheet.panels[0], cells, size, INK, **style)


def plot_clusters(
    target: Target, raster: Raster, basins: "GeoDataFrame", modes: "GeoDataFrame"
) -> None:
    """The first band, with the basins' borders and the modes' numbers."""
    from matplotlib.lines import Line2D
    from matplotlib.patheffects import withStroke

    with _Sheet(target, raster, [0]).drawn() as sheet:
        axes, view = sheet.panels[0], sheet.view
        borders = view.to_cells(basins.geometry.to_numpy(), basins.crs)
        view.draw_lines(axes, borders, color=_ACCENT, linewidth=0.6, zorder=1.5)
        places = shapely.get_coordinates(view.to_cells(modes.geometry.to_numpy(), modes.crs))
        size = 28 if len(places) <= _MOST_LABELS else 12
        peaks = view.scatter(axes, places, size, "w", marker="^", edgecolors=INK, lw=0.6, zorder=3)
        halo = [withStroke(linewidth=2.2, foreground="w")]
        for name, place in zip(modes["id"][:_MOST_LABELS], places, strict=False):
            view.label(axes, str(name), place, (4, 3), path_effects=halo)
        border = Line2D([], [], color=_ACCENT, linewidth=0.8)
        if len(places):
            sheet.key |= {"mode, by height": peaks, "border of its basin": border}
        else:
            sheet.key["no mode stands out"] = Line2D([], [], linestyle="")


def plot_ratio(target: Target, raster: Raster, names: Sequence[str] = ()) -> None:
    """Bands of the log ratio and of p-values, as one map with the significant parts outlined."""
    from matplotlib.lines import Line2D

    title = f"{short(names[0])} relative to {short(names[1])}" if names else ""
    with _Sheet(target, raster, [0], also=[1]).drawn(title) as sheet:
        axes = sheet.panels[0]
        p_values, (_, right, bottom, _) = sheet.view.image(sheet.values[1], sheet.shrink)
        label = f"no place differs at p ≤ {_LEVEL}"
        key = Line2D([], [], linestyle="")
        if (p_values <= _LEVEL).any():
            # A rim of ones closes the outline where it meets the edge of the map.
            padded = np.pad(np.nan_to_num(p_values, nan=1), 1, constant_values=1)
            x, y = (
                (np.arange(cells + 2) - 0.5) * side / cells
                for cells, side in zip(p_values.shape[::-1], (right, bottom), strict=True)
            )
            level, cells = _LEVEL * (1 + 1e-6), sheet.view.cells_on(axes)
            axes.contour(x, y, padded, [level], colors="k", linewidths=1.3, transform=cells)
            label, key = f"p ≤ {_LEVEL}", Line2D([], [], color="k", linewidth=1.3)
        sheet.key[f"{label}, for the map as a whole"] = key


class _Sheet:
    """Panels of one map, laid out in inches so that a title or a legend never squeezes them."""

    def __init__(
        self, target: Target, raster: Raster, shown: Sequence[int], also: Sequence[int] = ()
    ) -> None:
        self.target = target
        self.bands = [raster.bands[band] for band in shown]
        pixels = max(_PIXELS // math.ceil(math.sqrt(len(shown))), 300)
        self.view = View(raster.grid, raster.window, pixels, in_crs=isinstance(target, OnAxes))
        self.shrink = max(raster.grid.shape) // (2 * pixels) + 1
        self.values = raster.read(self.shrink, [*shown, *also])
        self.scales = colour_scales(self.bands, [_summary(v) for v in self.values[: len(shown)]])
        self.panels: list[Axes] = []
        self.key: dict[str, Any] = {}

        aspect = min(max(self.view.aspect, 0.1), 4)
        self.columns = _columns(len(shown), aspect)
        self.rows = math.ceil(len(shown) / self.columns)
        page = min(6.4 * len(shown) ** 0.25, 12)
        self.width = page / max(self.columns * (0.8 if aspect < 0.65 else 1), self.rows * aspect)
        self.height = self.width * aspect
        reach = round(_SPOT * self.values.shape[-1] / self.width)
        self.specks = [
            Specks(values, scale, 0 if band.kind in ("length", "ratio", "p") else reach)
            for values, scale, band in zip(self.values, self.scales, self.bands, strict=False)
        ]

    def unseen(self, xy: Floats) -> Floats:
        """Of the events that the first panel does not show, one in each cell."""
        blank = self.specks[0].blank
        if not blank.any():
            return xy[:0]
        on_map, *cell = self.view.source.locate(xy)
        cells = np.ravel_multi_index(tuple(np.floor_divide(cell, self.shrink)), blank.shape)
        cells, first = np.unique(cells, return_index=True)
        return xy[on_map][first[blank.flat[cells]]]

    @contextmanager
    def drawn(self, title: str = "") -> Iterator["_Sheet"]:
        target = self.target
        with self._in_file(target) if isinstance(target, InFile) else self._on_axes(target):
            for index, (axes, band) in enumerate(zip(self.panels, self.bands, strict=True)):
                self._draw_panel(axes, band, self.values[index], self.scales[index])
                self._draw_specks(axes, index)
            if not self.view.grid.frame.spherical:
                corner = self.panels[(self.rows - 1) * self.columns]
                self.view.draw_scale_bar(corner, 0.3 if self.width > 3 else 0.55)
            if title:
                set_title(self.panels[0], title, size=11)
            yield self
            if self.key:
                draw_key(self.panels[-1], self.key)

    @contextmanager
    def _in_file(self, file: InFile) -> Iterator[None]:
        """Makes the panels and the colour bars."""
        across, down = self.width + _GAP, self.height + _HEADING
        size = np.array([self.columns * across, self.rows * down])
        with file.figure(tuple(size)) as figure:

            def add_axes(*inches: float) -> "Axes":
                return figure.add_axes(tuple(np.divide(inches, np.tile(size, 2))))

            for index in range(len(self.bands)):
                row, column = divmod(index, self.columns)
                corner = column * across, (self.rows - 1 - row) * down
                self.panels.append(add_axes(*corner, self.width, self.height))
            legends = {id(s): (s, band) for s, band in zip(self.scales, self.bands, strict=True)}
            tall = min(max((size[1] - _HEADING) / len(legends) - 0.4, 1.4), 3.4)
            bottom = (size[1] - _HEADING - len(legends) * (tall + 0.4) + 0.4) / 2
            for place, (scale, band) in enumerate(reversed(legends.values())):
                bar = add_axes(size[0] + 0.1, bottom + place * (tall + 0.4), 0.16, tall)
                draw_colour_bar(figure, scale, band, cax=bar)
            yield

    @contextmanager
    def _on_axes(self, target: OnAxes) -> Iterator[None]:
        """The same where Matplotlib lays them out, for bands of one kind."""
        size = self.columns * self.width + 1.4, self.rows * (self.height + _HEADING) + 0.5
        with target.panels(len(self.bands), self.columns, size) as self.panels:
            figure = self.panels[0].figure
            draw_colour_bar(figure, self.scales[0], self.bands[0], ax=self.panels, shrink=0.6)
            yield

    def _draw_specks(self, axes: "Axes", index: int) -> None:
        from matplotlib.lines import Line2D

        peaks = self.specks[index].peaks
        if not len(peaks):
            return
        norm, colours = norm_and_colours(self.scales[index])
        fill = colours(norm(self.values[index][peaks[:, 1], peaks[:, 0]]))
        size = np.clip(400 / math.sqrt(len(peaks)), 10, 40) * min(self.width / 5, 1)
        cells = self.view.centres(peaks, self.shrink)
        self.view.scatter(axes, cells, size, fill, edgecolors=INK, linewidths=0.3, clip_on=False)
        disc = Line2D([], [], linestyle="", marker="o", mfc=colours(0.3), mec=INK, mew=0.3)
        self.key["peak too small to see, enlarged"] = disc

    def _draw_panel(self, axes: "Axes", band: Band, values: Floats, scale: ColourScale) -> None:
        view = self.view
        image, extent = view.image(values, self.shrink)
        norm, colours = norm_and_colours(scale)
        style: dict[str, Any] = {"interpolation_stage": "rgba", "extent": extent}
        axes.imshow(image, colours, norm, transform=view.cells_on(axes), **style)
        if view.outline is not None:
            thin = 0.6 if self.width > 3 else 0.3
            view.draw_lines(axes, view.outline, color="#444444", linewidth=thin, zorder=1.6)
        view.frame(axes)
        axes.set_axis_off()
        if len(self.bands) <= _MOST_GRATICULES:
            draw_graticule(view, axes, labelled=len(self.bands) == 1)
        if len(self.bands) > 1:
            set_title(axes, short(band.name, 14 * self.width), pad=3)


def _columns(panels: int, aspect: float) -> int:
    """For a page a little wider than tall, with few places left empty."""

    def fault(columns: int) -> float:
        rows = math.ceil(panels / columns)
        return abs(math.log(rows * aspect / columns / 0.8)) + 3 * (rows * columns / panels - 1)

    return min(range(1, panels + 1), key=fault)


def _summary(values: Floats) -> Summary:
    summary = Summary(values.size)
    summary.add(values)
    return summary
