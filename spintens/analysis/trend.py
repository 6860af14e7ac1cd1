"""An intensity to draw events from, with a ceiling on each tile from which to thin them."""

from abc import abstractmethod

import numpy as np

from spintens.analysis.tiles import Tiles, highest_nearby
from spintens.errors import DataError
from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Field
from spintens.geometry.window import Window

_HEADROOM = 1.1  # for a peak that lies between the samples of the intensity


class Rough(Field):
    """A field with detail that samples could miss, such as a raster."""

    @abstractmethod
    def highest_within(self, distance: float) -> Field: ...


class Trend(Field):
    """`field` or a constant, scaled to `events` if that is given."""

    def __init__(self, window: Window, events: float | None, field: Field | None) -> None:
        self.window, self.field = window, field
        self.tiles = tiles = Tiles(window, 256 if field is None else 1024)
        if field is None:
            held, ceiling = window.area, tiles.near
        else:
            values = np.nan_to_num(tiles.values(field))
            self._check(values[tiles.cover > 0])
            held = float((values * tiles.cover).sum()) * tiles.area
            if isinstance(field, Rough):
                highest = tiles.values(field.highest_within(float(tiles.step.max())))
            else:
                highest = _HEADROOM * highest_nearby(values, 1)
            ceiling = np.fmax(highest, 0) * tiles.near
        self.events = held if events is None else events
        self.factor = self.events / held
        self.ceiling = self.factor * ceiling  # on each tile
        self.peak = float(self.ceiling.max())

    @staticmethod
    def _check(values: Floats) -> None:
        if values.min(initial=0) < 0:
            raise DataError(
                f"The raster falls to {values.min():g} in the window, and an intensity cannot be "
                "negative. If that stands for no data, say so with `gdal_edit -a_nodata`."
            )
        if not values.any():
            raise DataError(
                "The raster has no value above 0 in the window. Check that the two overlap."
            )

    def at(self, xy: Floats) -> Floats:
        return self.factor * (
            np.ones(len(xy)) if self.field is None else np.fmax(self.field.at(xy), 0)
        )

    def thin(self, xy: Floats, drawn_at: Floats | float, rng: np.random.Generator) -> Floats:
        """Of points drawn at a higher intensity, those in the window that this one keeps."""
        if self.field is not None and len(xy):
            xy = xy[rng.random(len(xy)) * drawn_at < self.at(xy)]
        return xy[self.window.contains(xy)]
