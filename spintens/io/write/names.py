"""What a file's name implies: its format, the files beside it, and safe names for groups."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from spintens.errors import UsageError

STYLE_MARK = "<!-- written by spintens -->"
RASTER_ENDINGS = (".tif", ".tiff", ".gtiff")

_DRIVERS = {
    ".gpkg": "GPKG",
    ".shp": "ESRI Shapefile",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".geojsonl": "GeoJSONSeq",
    ".fgb": "FlatGeobuf",
    ".kml": "KML",
    ".csv": "CSV",
    ".parquet": "Parquet",
}
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
_LONGEST_LABEL = 120  # bytes; file systems allow 255 for the whole name
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def check_report_name(path: Path) -> None:
    """A report under a map's name would open in no GIS, and might replace the map."""
    if path.suffix.lower() in {*RASTER_ENDINGS, *_DRIVERS, ".png", ".svg", ".pdf"} - {".json"}:
        raise UsageError(f"This command's -o is its report, in JSON: end the name {path} in .json.")


def style_path(raster: Path) -> Path:
    return raster.with_suffix(".qml")


def shapefile_parts(path: Path) -> list[Path]:
    parts = _SHAPEFILE_PARTS if path.suffix.lower() == ".shp" else ()
    return [path.with_suffix(part) for part in parts]


def companions(path: Path) -> list[Path]:
    """Files that a GIS reads as part of this one. Old ones would falsify a new file."""
    endings = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal")
    return shapefile_parts(path) or [Path(f"{path}{ending}") for ending in endings]


def vector_driver(path: Path, layers: int = 1) -> str:
    driver = _DRIVERS.get(path.suffix.lower())
    if driver is None:
        raise UsageError(
            f"The name {path} shows no vector format. End it in one of {', '.join(_DRIVERS)}."
        )
    if layers > 1 and driver != "GPKG":
        raise UsageError(f"The result has {layers} layers, but {path} can hold one. Use .gpkg.")
    return driver


def unused(name: str, taken: Iterable[object]) -> str:
    """A column's name that differs from the others in more than case."""
    others = {str(other).casefold() for other in taken}
    while name.casefold() in others:
        name += "_"
    return name


def group_paths(template: str | os.PathLike[str], labels: Iterable[str]) -> dict[str, Path]:
    """Put each label in place of {}, so that it names one file of its own on any system."""
    paths: dict[str, Path] = {}
    taken: set[str] = set()
    for label in labels:
        name = stem = _safe_name(label)
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}_{copy}"
        taken.add(name.casefold())
        paths[label] = Path(os.fspath(template).replace("{}", name))
    return paths


def _safe_name(label: str) -> str:
    kept = (
        letter if unicodedata.category(letter)[0] in "LMN" or letter in "-." else " "
        for letter in unicodedata.normalize("NFC", label)
    )
    name = "_".join("".join(kept).split())
    name = name.encode()[:_LONGEST_LABEL].decode(errors="ignore").strip("._")
    return f"_{name}" if not name or name[0] == "-" or _WINDOWS_DEVICE.fullmatch(name) else name
