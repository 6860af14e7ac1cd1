"""A map that a function takes: a raster file, a fit, or a fit's raster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, cast

from spintens.api.reading import PathLike
from spintens.errors import SpintensError
from spintens.io.write.outputs import Outputs

if TYPE_CHECKING:
    from spintens.analysis.raster import Raster
    from spintens.api.fit import Fit

MapLike: TypeAlias = "PathLike | Fit | Raster"

_IN_MEMORY = "the map"


def is_fit(given: object) -> "TypeGuard[Fit]":
    """Without importing `Fit`, which a job on files does not need."""
    return hasattr(type(given), "raster_on")


def is_in_memory(given: object) -> "TypeGuard[Fit | Raster]":
    return is_fit(given) or hasattr(type(given), "blocks")


def name_of(given: object) -> str:
    return _IN_MEMORY if is_in_memory(given) else str(given)


def inputs_of(given: "MapLike | None") -> tuple[object, ...]:
    """What no output may replace."""
    return (*given.events.inputs, *given.inputs) if is_fit(given) else (given,)


@contextmanager
def as_file(given: MapLike) -> Iterator[PathLike]:
    """A map in memory goes through a GeoTIFF, so that it gives just what its file would."""
    if not is_in_memory(given):
        yield cast(PathLike, given)
        return
    from spintens.io.write.geotiff import write_geotiff

    with TemporaryDirectory() as folder:
        path = Path(folder, "map.tif")
        with Outputs([], False) as outputs:
            write_geotiff(outputs, path, given.raster() if is_fit(given) else cast("Raster", given))
        try:
            yield path
        except SpintensError as error:
            text = str(error).replace(str(path), _IN_MEMORY)
            raise type(error)(text[0].upper() + text[1:]) from None
