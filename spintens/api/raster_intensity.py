"""A raster as the intensity that events are drawn from or tested against."""

from copy import copy

import numpy as np

from spintens.analysis.tiles import highest_nearby
from spintens.analysis.trend import Rough
from spintens.api.reading import PathLike
from spintens.geometry.frame import Frame
from spintens.geometry.intensity import Field
from spintens.io.raster import RasterField


class RasterIntensity(RasterField, Rough):
    def __init__(self, path: PathLike, frame: Frame) -> None:
        super().__init__(path, frame, bands=1)

    def highest_within(self, distance: float) -> Field:
        grid = self.grid
        sides = np.hypot(*np.transpose(grid.transform.column_vectors[1::-1]))
        # Twice the distance, since cells differ in size on the ground.
        pixels = np.minimum(2 * distance / grid.ground_cell * grid.cell / sides, grid.shape)
        highest, reach = copy(self), np.ceil(pixels).astype(int)
        highest.values = highest_nearby(np.fmax(self.values[0], 0), reach)[None]
        return highest
