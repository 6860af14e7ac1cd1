from spintens.cli.command import Report, command
from spintens.cli.options import (
    Grouping,
    KernelEstimator,
    KernelSmoothing,
    LayeredReading,
    Mapping,
    Points,
    require_product,
)
from spintens.errors import UsageError


class Method(KernelSmoothing, KernelEstimator, Grouping, total=False):
    pass


@command
def estimate(points: Points, reading: LayeredReading, method: Method, mapping: Mapping) -> Report:
    """Map the intensity of events with a kernel.

    -o map.tif writes the GeoTIFF, its style for QGIS and map.report.json.

    \b
    Examples:
      spintens estimate thefts.csv -w city.gpkg -o thefts.tif --plot thefts.png
      spintens estimate quakes.gpkg --estimator adaptive --res 100m -o quakes.tif
      spintens estimate quakes.gpkg --bandwidth 2km --at 6.75,53.33
      spintens estimate thefts.gpkg --by kind -o 'thefts-{}.tif'
      spintens estimate thefts.gpkg --time date --step month -o months.tif
      spintens estimate thefts.gpkg --at districts.gpkg -o expected.gpkg
    """
    from spintens.api.delivery import Delivery
    from spintens.api.estimate import prepare
    from spintens.api.files import protecting

    require_product(mapping)
    if method.get("bandwidth") == "-" and "-" in (points, reading.get("window")):
        raise UsageError("Standard input can hold the report or a layer, not both.")
    if "{}" not in mapping.get("output", "{}"):  # a large file takes minutes to read
        inputs = points, reading.get("window")
        protecting(inputs, mapping.get("overwrite", False)).claim(mapping["output"])
    events, fit = prepare(points, **reading, **method, uncertainty="uncertainty" in mapping)
    return Delivery(events, [method.get("bandwidth")], **mapping).make(fit())
