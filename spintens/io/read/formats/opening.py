"""From what the user named to the one layer that was meant."""

import gzip
import os
import shutil
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from spintens.errors import DataError, UsageError
from spintens.io.read.formats.layer import Layer, Request, failing_clearly, listed
from spintens.io.read.formats.memory import MemoryLayer

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".geoparquet", ".parq", ".pq")
_GEOJSON = (".geojson", ".geojsonl", ".geojsons", ".ndjson", ".jsonl")
_ONE_LAYER = (".shp", ".fgb", *_GEOJSON)
_IN_FOLDERS = (".csv", ".tsv", ".gpkg", ".gdb", ".kml", ".json", *_WORKBOOKS, *_ONE_LAYER)
_SIGNATURES = {
    b"PAR1": ".parquet",
    b"SQLite format": ".gpkg",
    b"fgb\x03": ".fgb",
    b"PK\x03\x04": ".zip",
    b"\x1f\x8b": ".gz",
    b"\x1e": ".geojsons",
    b"{": ".geojson",
    b"<": ".kml",
}
_DEFAULT_NAME = {"point": "points", "polygon": "window"}


@dataclass(frozen=True)
class Offer:
    """A layer that has not been opened yet."""

    title: str
    holds: str  # point, polygon, line or table; "" where only reading it would tell
    open: Callable[[], Layer]


class Dataset:
    """A file, folder, archive or standard input."""

    def __init__(self, given: str | os.PathLike[str], request: Request) -> None:
        self.request = request
        self.scratch: TemporaryDirectory[str] | None = None
        self.name = "standard input" if str(given) == "-" else str(given)
        self.files: tuple[Path, ...] = ()
        if str(given) != "-":
            self.files = (Path(given).expanduser().absolute(),)
        with failing_clearly(self.name):
            self.offers = self._offers(self._on_disk())

    def choose(self, request: Request) -> Layer:
        with failing_clearly(self.name):
            layer = self._named(request) if request.layer else self._fitting(request)
        layer.files, layer.scratch = (*self.files, *layer.files), self.scratch
        return layer

    def has(self, title: str) -> bool:
        """Beside another layer: a file's only one is named after the file."""
        return len(self.offers) > 1 and any(offer.title.lower() == title for offer in self.offers)

    def _named(self, request: Request) -> Layer:
        wanted = str(request.layer)
        for offer in sorted(self.offers, key=lambda offer: offer.title != wanted):
            if offer.title.lower() == wanted.lower():
                return offer.open()
        raise DataError(
            f"{request.layer_option or 'Layer'} {wanted}: {self.name} has no such layer. "
            f"It has {listed([offer.title for offer in self.offers])}."
        )

    def _fitting(self, request: Request) -> Layer:
        offers = self.offers
        for holds in (request.kind, ""), ("table",):
            if fitting := [offer for offer in self.offers if offer.holds in holds]:
                offers = self.offers if request.kind == "any" else fitting
                break
        named = [
            offer for offer in offers if offer.title.lower() == _DEFAULT_NAME.get(request.kind)
        ]
        if len(named or offers) == 1:
            return (named or offers)[0].open()
        if not offers:
            raise DataError(f"{self.name} holds no vector layer or table. Check the file.")
        titles = listed([offer.title for offer in offers])
        option = request.layer_option
        remedy = f"Name one with {option}." if option else "Save one by itself."
        raise DataError(f"{self.name} has several layers that could be meant: {titles}. {remedy}")

    def _on_disk(self) -> Path:
        if not self.files:
            if sys.stdin.isatty():
                raise UsageError("'-' means standard input, but nothing is piped in. Name a file.")
            return self._copy(sys.stdin.buffer, "input")
        path = self.files[0]
        if not path.exists():
            raise DataError(
                f"{self.name} does not exist. Check the path; only local files are read."
            )
        if path.is_file() or path.is_dir():
            return path
        if path.is_char_device():
            raise DataError(f"{self.name} is a device. Name a file, or '-' for standard input.")
        with path.open("rb") as pipe:
            return self._copy(pipe, "input")

    def _new_folder(self) -> Path:
        self.scratch = self.scratch or TemporaryDirectory(prefix="spintens-")
        folder = Path(self.scratch.name, str(len(os.listdir(self.scratch.name))))
        folder.mkdir()
        return folder

    def _copy(self, stream: IO[bytes] | gzip.GzipFile, name: str) -> Path:
        path = self._new_folder() / name
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return path if path.suffix else path.rename(path.with_suffix(_suffix_by_content(path)))

    def _offers(self, path: Path, alone: bool = True) -> list[Offer]:
        """A file that is not `alone` must say what its layers hold, for one to be chosen."""
        suffix = path.suffix.lower()
        if path.is_dir() and suffix != ".gdb":
            return self._offers_in(path)
        if path.is_file() and not path.stat().st_size:
            raise DataError(f"{self.name} is empty. Check the step that made it.")
        suffix = suffix or _suffix_by_content(path)
        if suffix == ".gz":
            with gzip.open(path) as stream:
                path = self._copy(stream, path.stem)
            suffix = path.suffix.lower()
        if suffix == ".zip":
            return self._offers_in(self._unpack(path))
        if suffix in _PARQUET:
            return [self._parquet([path], path.parent)]
        if suffix in _WORKBOOKS:
            from spintens.io.read.formats.sheet import read_sheets

            sheets = read_sheets(path, self.name, self.request)
            return [
                Offer(title, "" if sheet.locates else "table", partial(_itself, sheet))
                for title, sheet in sheets.items()
            ]
        if suffix in _TEXT and not path.with_suffix(".map").exists():  # else it is MapInfo's .tab
            from spintens.io.read.formats.delimited import DelimitedLayer

            return [
                Offer(path.stem, "table", partial(DelimitedLayer, path, self.name, self.request))
            ]
        alone = alone and not self.request.layer
        if alone and (layer := self._parsed_once(path, suffix)):
            return [Offer(path.stem, "", partial(_itself, layer))]
        return self._vector_offers(path, alone and suffix in _ONE_LAYER)

    def _parsed_once(self, path: Path, suffix: str) -> Layer | None:
        """GDAL would parse text formats again for each question."""
        if self.request.kind != "point" or self.request.filtered:
            return None
        if suffix in (*_GEOJSON, ".json"):
            from spintens.io.read.formats.geojson import read_plain_points

            return read_plain_points(path, self.name)
        if suffix in (".kml", ".kmz"):
            from spintens.io.read.formats.kml import read_only_layer

            return read_only_layer(path, self.name)
        return None

    def _vector_offers(self, path: Path, alone: bool) -> list[Offer]:
        from spintens.io.read.formats.vector import VectorLayer, list_layers

        encoding = self.request.encoding if path.suffix.lower() in (".shp", ".dbf") else None
        if alone:  # to list its layers, GDAL would parse all of it
            return [Offer(path.stem, "", partial(VectorLayer, path, None, self.name, encoding))]
        layers = list_layers(path)
        offers = []
        for title, holds in layers:
            name = self.name if len(layers) == 1 else f"{self.name} (layer {title})"
            offers.append(Offer(title, holds, partial(VectorLayer, path, title, name, encoding)))
        return offers

    def _offers_in(self, folder: Path) -> list[Offer]:
        paths = [
            path
            for path in sorted(folder.rglob("*"))
            if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        ]
        pieces = [path for path in paths if path.suffix.lower() in _PARQUET and path.is_file()]
        members = [path for path in paths if path.suffix.lower() in _IN_FOLDERS]
        if pieces:
            return [self._parquet(pieces, folder)]
        self.files += tuple(members)
        return [offer for member in members for offer in self._offers(member, len(members) == 1)]

    def _parquet(self, paths: list[Path], root: Path) -> Offer:
        from spintens.io.read.formats.parquet import ParquetLayer

        return Offer(Path(self.name).stem, "", partial(ParquetLayer, paths, root, self.name))

    def _unpack(self, path: Path) -> Path:
        folder = self._new_folder()
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > shutil.disk_usage(folder).free / 2:
                raise DataError(
                    f"{self.name} unpacks to {size / 1e9:,.1f} GB, over half of what is free in "
                    f"{folder.parents[1]}. Unpack it elsewhere, and name the file in it."
                )
            archive.extractall(folder)
        return folder


def _itself(layer: Layer) -> Layer:
    return layer


def _suffix_by_content(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    suffix = next((_SIGNATURES[start] for start in _SIGNATURES if head.startswith(start)), ".csv")
    if suffix == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return ".xlsx" if "xl/workbook.xml" in archive.namelist() else suffix
    return suffix


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def open_layer(data: Any, request: Request) -> Layer:
    if is_path(data):
        return Dataset(data, request).choose(request)
    if request.layer:
        raise UsageError(f"{request.layer_option or 'A layer'} applies only to a file. Drop it.")
    return MemoryLayer(data, f"the {type(data).__name__}")
