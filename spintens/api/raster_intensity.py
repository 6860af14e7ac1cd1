"""A raster as the intensity that events are drawn from or tested against."""

from copy import copy

import numpy as np

from spintens.analysis.tiles import highest_nearby
from spintens.analysis.trend import Rough
from spintens.api.reading import PathLike
from spintens.geometry.frame import Frame
from spintens.geometry.intensity import Field
from spintens.io.raster import RasterField, amount_per_cell


class RasterIntensity(RasterField, Rough):
    """Values are per area. Amounts per cell become amounts per square metre."""

    def __init__(self, path: PathLike, frame: Frame) -> None:
        super().__init__(path, frame, bands=1)
        self.is_per_cell = amount_per_cell(self.unit) is not None
        if self.is_per_cell:
            areas = self.grid.true_areas()
            self.values /= np.where(areas > 0, areas, np.inf)

    def highest_within(self, distance: float) -> Field:
        grid = self.grid
        sides = np.hypot(*np.transpose(grid.transform.column_vectors[1::-1]))
        # Twice the distance, since cells differ in size on the ground.
        pixels = np.minimum(2 * distance / grid.ground_cell * grid.cell / sides, grid.shape)
        highest, reach = copy(self), np.ceil(pixels).astype(int)
        highest.values = highest_nearby(np.fmax(self.values[0], 0), reach)[None]
        return highest
