"""Vector layers, in the format that the file's name shows."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from spintens.errors import DataError
from spintens.io.write.names import vector_driver
from spintens.io.write.outputs import Outputs, PathLike

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = r"^(?![+-]\d*[.,]?\d+$)(?=\s*[=+\-@]|[\t\r])"
_LONGEST_CELL = 32_767
_CACHE = "OGR_SQLITE_CACHE"  # in MB


def write_layers(outputs: Outputs, path: PathLike, layers: Mapping[str, "GeoDataFrame"]) -> None:
    driver = vector_driver(Path(path), len(layers))
    with outputs.writing(path) as temporary:
        for name, layer in layers.items():
            if driver == "CSV":
                outputs.notes += _write_csv(temporary, layer)
            elif driver == "Parquet":
                layer.to_parquet(temporary, index=False)
            else:
                outputs.notes += _write_with_gdal(temporary, name, layer, driver)


def _write_with_gdal(path: Path, name: str, layer: "GeoDataFrame", driver: str) -> list[str]:
    """Returns what the format could not hold, such as a long name in a Shapefile."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    if driver in ("GeoJSON", "GeoJSONSeq", "KML") and layer.crs is not None:
        layer = layer.to_crs(4326)
    if driver == "KML" and layer.crs is None:
        raise DataError("KML holds longitudes and latitudes, and these have no CRS. Use .gpkg.")
    layer = _with_distinct_columns(layer)
    options = {"SPATIAL_INDEX": "NO"} if driver == "FlatGeobuf" else {}  # it would sort the rows
    if driver == "GPKG":  # its own two columns must not take over the user's
        taken = {str(column).casefold() for column in layer.columns}
        options = {"FID": _unused("fid", taken), "GEOMETRY_NAME": _unused("geom", taken)}
    with warnings.catch_warnings(record=True) as caught, _room_for_an_index():
        warnings.simplefilter("always", RuntimeWarning)
        try:
            pyogrio.write_dataframe(
                layer,
                path,
                layer=name,
                driver=driver,
                use_arrow=True,
                layer_options=options,
                dataset_options={"VERSION": "1.2"} if driver == "GPKG" else {},
            )
        except (DataLayerError, DataSourceError) as error:
            raise OSError(str(error).replace(str(path), path.name)) from error
        if not _reads_back(path, name, layer, driver):
            raise OSError("GDAL left the file incomplete. Is the disk full?")
    messages = (str(each.message) for each in caught if each.category is RuntimeWarning)
    return [f"{path.name}: {message}" for message in dict.fromkeys(messages)]


@contextmanager
def _room_for_an_index() -> Iterator[None]:
    """With SQLite's usual 2 MB of cache, a million points and their index take a third longer."""
    import pyogrio

    before = pyogrio.get_gdal_config_option(_CACHE)
    pyogrio.set_gdal_config_options({_CACHE: before or 256})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({_CACHE: before})


def _reads_back(path: Path, name: str, layer: "GeoDataFrame", driver: str) -> bool:
    """GDAL keeps quiet when it fails to write the end of a file, or an index."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        if driver == "GPKG":  # SQLite reports all else
            info = pyogrio.read_info(path, layer=name)
            return info["features"] == len(layer) and info["capabilities"]["fast_spatial_filter"]
        info, table = pyogrio.read_arrow(path, layer=0)
    except (DataLayerError, DataSourceError):
        return False
    shapes = table[info["geometry_name"] or "wkb_geometry"]
    undrawn = (layer.geometry.isna() | layer.geometry.is_empty).sum()
    is_placed = layer.crs is None or info["crs"] is not None
    has_fields = len(info["fields"]) >= len(layer.columns) - 1 or layer.empty
    return is_placed and has_fields and len(table) == len(layer) and shapes.null_count <= undrawn


def _with_distinct_columns(layer: "GeoDataFrame") -> "GeoDataFrame":
    """GDAL's formats take `Value` and `value` for one column."""
    taken: set[str] = set()
    names = {}
    for column in layer.columns:
        names[column] = _unused(str(column), taken)
        taken.add(names[column].casefold())
    return layer.rename(columns=names).set_geometry(names[layer.geometry.name])


def _unused(name: str, taken: set[str]) -> str:
    while name.casefold() in taken:
        name += "_"
    return name


def _write_csv(path: Path, layer: "GeoDataFrame") -> list[str]:
    notes = []
    shapes = layer.geometry
    table = layer.drop(columns=shapes.name)
    for column in table.select_dtypes(["object", "string", "category"]):
        text = table[column].astype("string[python]")
        table[column] = text.str.replace(_FORMULA, "'", regex=True)
    table.columns = table.columns.astype("string[python]").str.replace(_FORMULA, "'", regex=True)

    if (shapes.geom_type.dropna() == "Point").all():
        names = ("longitude", "latitude") if layer.crs and layer.crs.is_geographic else ("x", "y")
        places = dict(zip(names, (shapes.x, shapes.y), strict=True))
    else:
        places = {"wkt": shapes.to_wkt(rounding_precision=-1)}
        if places["wkt"].str.len().max() > _LONGEST_CELL:
            places = {}
            notes.append(f"{path.name} has no shapes: some are too long for a spreadsheet.")
    for name, values in places.items():
        namesakes = table.columns[table.columns.str.casefold() == name]
        if not any(table[column].equals(values) for column in namesakes):
            table[_unused(name, set(table.columns.str.casefold()))] = values
    table.to_csv(path, index=False, encoding="utf-8-sig")  # Excel needs the mark to read UTF-8
    return notes
