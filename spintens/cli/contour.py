from typing import Annotated, TypedDict

from typer import Argument

import spintens
from spintens.cli.command import Report, command
from spintens.cli.options import METHOD, Output, Overwrite, option

RasterFile = Annotated[str, Argument(metavar="RASTER", help="A map of intensity or of counts.")]


class Levels(TypedDict, total=False):
    levels: Annotated[str, option(METHOD, "PERCENTS", "Shares of the events. Default: 50,95.")]


@command
def contour(
    raster: RasterFile, levels: Levels, output: Output, overwrite: Overwrite = False
) -> Report:
    """Outline the smallest areas that hold given shares of the events.

    Every band gets a polygon for each level, with its threshold and its true area.

    \b
    Examples:
      spintens contour thefts.tif --levels 50,95 -o ranges.gpkg
    """
    from spintens.api.files import claim

    claim([raster], output, layers=1, overwrite=overwrite)
    return spintens.contour(raster, **levels).write(output, overwrite=overwrite)
