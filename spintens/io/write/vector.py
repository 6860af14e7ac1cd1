"""Vector layers, in the format that the file's name shows."""

import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import time, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pandas import Series
from pyogrio.errors import DataLayerError, DataSourceError

from spintens.errors import DataError
from spintens.geometry.projection import WGS84, polygons_of, project_shapes
from spintens.geometry.sphere import wrap
from spintens.io.gdal import is_plain
from spintens.io.write.geopackage import MARK, copy_and_name, is_geopackage
from spintens.io.write.names import unused, vector_driver
from spintens.io.write.outputs import Outputs, PathLike
from spintens.io.write.table import write_csv

_CACHE = "OGR_SQLITE_CACHE"  # in MB
_DBF_NAME = 10  # bytes


def write_layers(outputs: Outputs, path: PathLike, layers: Mapping[str, GeoDataFrame]) -> None:
    path = Path(path)
    driver = vector_driver(path, len(layers))
    with outputs.writing(path) as temporary, _plainly_named(temporary) as file:
        names = copy_and_name(path, file, layers) if is_geopackage(path) else {}
        for usual, layer in layers.items():
            name = names.get(usual, usual)
            if name != usual:
                outputs.notes.append(
                    f"{path} has a layer {usual!r} that is not marked as written by spintens, "
                    f"so the new one is {name!r}."
                )
            if driver == "CSV":
                outputs.notes += write_csv(file, layer)
            elif driver == "Parquet":
                _storable(layer).to_parquet(file, index=False)
            else:
                outputs.notes += _write_with_gdal(file, name, layer, driver)


@contextmanager
def _plainly_named(path: Path) -> Iterator[Path]:
    """Where pyogrio can write what is then moved to the path."""
    if is_plain(path):
        yield path
        return
    with TemporaryDirectory(prefix="spintens-") as folder:
        yield Path(folder, path.name.replace("!", "_").replace(";", "_"))
        for part in Path(folder).iterdir():
            shutil.copyfile(part, path.with_suffix(part.suffix))


def _storable(layer: GeoDataFrame) -> GeoDataFrame:
    """A copy with one column of shapes, and one type in each other column."""
    located_by = layer.attrs.get("located_by", [])
    layer = layer.rename(columns=str)
    layer.attrs = {}
    if len(located_by) == 1:  # a table's WKT, which has become the shapes
        layer = layer.drop(columns="geometry_" if located_by == ["geometry"] else located_by)
    kinds = layer.dtypes.drop(layer.geometry.name).astype(str)
    for column in kinds.index[kinds.isin(["object", "geometry"])]:
        try:
            pa.array(layer[column].to_numpy(), from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            layer[column] = _as_text(layer[column])
    return layer


def _write_with_gdal(path: Path, name: str, layer: GeoDataFrame, driver: str) -> list[str]:
    """Returns what the format could not hold, such as a long name in a Shapefile."""
    fid = layer.attrs.get("fid")
    layer = _storable(layer)
    notes = []
    for column, dtype in layer.dtypes.items():
        first = next(iter(layer[column].dropna().iloc[:1]), None)
        if dtype == "category":  # GDAL would store their numbers
            layer[column] = layer[column].astype(object)
        elif isinstance(first, time | timedelta):  # few of its formats hold these
            layer[column] = _as_text(layer[column])
        elif dtype.kind in "iuf" and not _holds(driver, layer[column]):
            layer[column] = _as_text(layer[column])
            notes.append(f"{path.name} cannot hold the numbers of {column!r}, so they are text.")
    if driver in ("GeoJSON", "GeoJSONSeq", "KML") and layer.crs is not None:
        layer = _in_degrees(layer)
    if driver == "KML" and layer.crs is None:
        raise DataError("KML holds longitudes and latitudes, and these have no CRS. Use .gpkg.")
    names = _field_names(layer, _DBF_NAME if driver == "ESRI Shapefile" else None)
    layer = layer.rename(columns=names)
    renamed = ", ".join(f"{old!r} is {new!r}" for old, new in names.items() if str(old) != new)
    options = {"SPATIAL_INDEX": "NO"} if driver == "FlatGeobuf" else {}  # it would sort the rows
    if driver == "GPKG":  # its own two columns must not take over the user's
        keeps_ids = fid in layer and layer[fid].is_unique
        options = {
            "FID": fid if keeps_ids else unused("fid", layer.columns),
            "GEOMETRY_NAME": unused("geom", layer.columns),
            "DESCRIPTION": MARK,
        }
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
            raise OSError("GDAL left the file incomplete, perhaps because the disk is full")
    messages = (str(each.message) for each in caught if each.category is RuntimeWarning)
    notes += [f"{path.name}: {message}" for message in dict.fromkeys(messages)]
    return [f"In {path.name}, the field {renamed}.", *notes] if renamed else notes


def _as_text(column: Series) -> Series:
    return column.astype(object).map(str, na_action="ignore")


def _holds(driver: str, numbers: Series) -> bool:
    """GDAL has no unsigned integers, and a Shapefile has 18 digits or 15 decimals."""
    values = numbers.to_numpy(float, na_value=np.nan)
    top = np.abs(values[np.isfinite(values)]).max(initial=0)
    if driver == "ESRI Shapefile":
        return bool(top == 0 or 1e-10 < top < 1e18)
    return numbers.dtype.kind != "u" or bool(top < 2**63)


def _in_degrees(layer: GeoDataFrame) -> GeoDataFrame:
    """With polygons cut at 180°, or they would reach around the globe."""
    moved = layer.to_crs(WGS84)
    shapes = moved.geometry.to_numpy().copy()
    west, _, east, _ = shapely.bounds(shapes).T
    is_area = shapely.get_dimensions(shapes) == 2
    if layer.crs.is_projected and (torn := is_area & (east - west > 180)).any():
        shapes[torn] = project_shapes(layer.geometry.to_numpy()[torn], layer.crs, WGS84)
    for beyond in np.flatnonzero(is_area & ((west < -180) | (east > 180))):
        shapes[beyond] = wrap(polygons_of(shapes[beyond]))
    moved[moved.geometry.name] = shapes
    return moved.set_crs(WGS84)


@contextmanager
def _room_for_an_index() -> Iterator[None]:
    """With SQLite's usual 2 MB of cache, a million points and their index take a third longer."""
    before = pyogrio.get_gdal_config_option(_CACHE)
    pyogrio.set_gdal_config_options({_CACHE: before or 256})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({_CACHE: before})


def _reads_back(path: Path, name: str, layer: GeoDataFrame, driver: str) -> bool:
    """GDAL keeps quiet when it fails to write the end of a file, or an index."""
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


def _field_names(layer: GeoDataFrame, longest: int | None) -> dict[str, str]:
    """GDAL takes `Value` and `value` for one field, and would shorten a name inside a letter."""

    def fitted(name: str, ending: str) -> str:
        room = longest and longest - len(ending)
        return name.encode()[:room].decode(errors="ignore") + ending

    names, taken = {}, {str(layer.geometry.name).casefold()}
    for column in layer.columns.drop(layer.geometry.name):
        endings = (f"_{copy}" if longest and copy else "_" * copy for copy in count())
        choices = (fitted(str(column), ending) for ending in endings)
        names[column] = next(name for name in choices if name.casefold() not in taken)
        taken.add(names[column].casefold())
    return names
