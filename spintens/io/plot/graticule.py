"""Meridians and parallels, with their labels."""

from typing import TYPE_CHECKING, Any

import numpy as np

from spintens.geometry.arrays import Floats, lattice_points
from spintens.geometry.projection import WGS84
from spintens.io.plot.canvas import FAINT
from spintens.io.plot.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HALF_TURN = 180 - 1e-6
_WIDE = 1_500_000  # metres


def draw_graticule(view: View, axes: "Axes", labelled: bool) -> None:
    """Only on maps so wide that a scale bar alone does not say where they are."""
    grid = view.grid
    if grid.crs is None or not _WIDE < max(grid.shape) * grid.ground_cell < 2e8:
        return
    cells = lattice_points(np.linspace(0, grid.width, 40), np.linspace(0, grid.height, 40))
    lon, lat = grid.frame.from_working(grid.to_working(cells), WGS84).T
    known = np.isfinite(lon)
    if not known.any():
        return
    middle = float(np.nan_to_num(lon[len(lon) // 2 + 20], posinf=0))
    lon_step = _degrees_apart(np.ptp((lon[known] - middle + 180) % 360))
    lat_step = _degrees_apart(np.ptp(lat[known]))
    # Lines run on to the seam of a world map, and labels go where they first come into view.
    seam = view.source.middle if view.source.is_geographic else middle
    lons, lats = seam + np.linspace(-_HALF_TURN, _HALF_TURN, 1441), np.linspace(-90, 90, 721)
    for at in np.arange(lon_step - 180, 181, lon_step):
        is_named = labelled and abs((at - seam + 180) % 360 - 180) < _HALF_TURN
        line = np.column_stack([np.full_like(lats, at), lats])
        _draw_line(view, axes, line, _angle(at, "W", "E") if is_named else "", "top")
    for at in np.arange(lat_step - 90, 90, lat_step):
        line = np.column_stack([lons, np.full_like(lons, at)])
        _draw_line(view, axes, line, _angle(at, "S", "N") if labelled else "", "left")


def _draw_line(view: View, axes: "Axes", lonlat: Floats, name: str, side: str) -> None:
    grid = view.grid
    cells = grid.to_cells(grid.frame.to_working(lonlat, WGS84))
    size = np.array([grid.width, grid.height])
    in_view = (np.abs(cells / size - 0.5) <= 0.505).all(axis=1)
    if not in_view.any():
        return
    cells[~in_view] = np.nan
    style: dict[str, Any] = {"color": FAINT, "linewidth": 0.3, "alpha": 0.6}
    axes.plot(*cells.T, transform=view.cells_on(axes), scalex=False, scaley=False, **style)
    end = cells[in_view][-1 if side == "top" else 0]
    if _has_pole(view):
        seen = cells[in_view]
        outermost = seen[np.abs(seen - size / 2).sum(axis=1).argmax()]
        _label(view, axes, name, outermost, (0, 0), "center")
    elif side == "top" and end[1] < 0.02 * grid.height:
        _label(view, axes, name, end, (0, 6), "center")
    elif side == "left" and (end[0] < 0.02 * grid.width or (in_view[0] and view.is_world)):
        _label(view, axes, name, end, (-4, 0), "right")


def _has_pole(view: View) -> bool:
    poles = view.grid.frame.to_working(np.array([[0.0, 90], [0, -90]]), WGS84)
    return not view.is_world and bool(view.grid.locate(poles)[0].any())


def _label(
    view: View, axes: "Axes", text: str, cell: Floats, points: tuple[int, int], align: str
) -> None:
    style: dict[str, Any] = {"ha": align, "va": "center", "size": 7, "annotation_clip": False}
    view.label(axes, text, cell, points, color=FAINT, **style)


def _degrees_apart(span: float) -> float:
    return next((step for step in (1, 2, 5, 10, 15, 30) if span / step <= 7), 60)


def _angle(degrees: float, negative: str, positive: str) -> str:
    side = "" if degrees % 180 == 0 else negative if degrees < 0 else positive
    return f"{abs(degrees):g}°{side}"
