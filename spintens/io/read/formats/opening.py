"""From what the user named to the one layer that was meant."""

import gzip
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import IO, Any, NamedTuple

from spintens.errors import DataError, UsageError
from spintens.io.read.formats.delimited import DelimitedLayer
from spintens.io.read.formats.layer import Layer, Request, Stack, failing_clearly, listed
from spintens.io.read.formats.memory import MemoryLayer
from spintens.io.read.formats.parquet import open_parquet
from spintens.io.read.formats.sheet import SheetLayer, read_sheets
from spintens.io.read.formats.vector import VectorLayer, list_layers

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".geoparquet", ".parq", ".pq")
_SEQUENCES = (".geojsonl", ".geojsons", ".ndjson", ".jsonl")
_ONE_LAYER = (".shp", ".fgb", ".geojson", *_SEQUENCES)
_VECTOR = (".gpkg", ".gdb", ".kml", ".kmz", ".json", ".gml", ".gpx", ".mif", *_ONE_LAYER)
_IN_FOLDERS = (".csv", ".tsv", ".txt", ".tab", *_WORKBOOKS, *_VECTOR)
_SIGNATURES = {
    b"PAR1": ".parquet",
    b"SQLite format": ".gpkg",
    b"fgb\x03": ".fgb",
    b"PK\x03\x04": ".zip",
    b"\x1f\x8b": ".gz",
    b"\x1e": ".geojsons",
    b"{": ".geojson",
    b"<": ".kml",
    b"!table": ".mapinfo",
}
_USUAL_TITLES = {"point": ("points", "occurrence"), "polygon": ("window",), "any": ()}


class Candidate(NamedTuple):
    """A layer that has not been opened yet."""

    title: str
    holds: str  # point, polygon, line or table; "" where only reading it would tell
    open: Callable[[Request], Layer]


class Dataset:
    """A file, folder, archive or standard input."""

    def __init__(self, given: str | os.PathLike[str], request: Request) -> None:
        self.scratch: TemporaryDirectory[str] | None = None
        self.name = "standard input" if str(given) == "-" else str(given)
        self.files = [] if str(given) == "-" else [Path(given).expanduser().absolute()]
        with failing_clearly(self.name, EOFError, zipfile.BadZipFile, zlib.error):
            self.candidates = self._candidates(self._on_disk(), self.name, not request.layer)

    def has(self, title: str) -> bool:
        """Beside another layer: a file's only one is named after the file."""
        return len(self.candidates) > 1 and title in [c.title.lower() for c in self.candidates]

    def choose(self, request: Request) -> Layer:
        found = self._titled(request) if request.layer else self.candidates
        if request.kind != "any":
            tables = [c for c in found if c.holds == "table"]
            found = [c for c in found if c.holds in (request.kind, "")] or tables or found
        found = [c for c in found if c.title.lower() in _USUAL_TITLES[request.kind]] or found
        if not found:
            raise DataError(f"{self.name} holds no vector layer or table. Check the file.")
        with failing_clearly(self.name):
            opened = {candidate.open(request): candidate.title for candidate in found}
        layer, *others = [one for one in opened if one.rows and one.locates] or opened
        if others:
            layers = [layer, *others]
            if not all(one.untyped and set(one.fields) == set(layer.fields) for one in layers):
                option = request.layer_option
                raise DataError(
                    f"{self.name} has several layers that could be meant: "
                    f"{listed([opened[one] for one in layers])}. "
                    + (f"Name one with {option}." if option else "Save one by itself.")
                )
            layer = Stack(layers, self.name)
        layer.files, layer.scratch = (*self.files, *layer.files), self.scratch
        return layer

    def _titled(self, request: Request) -> list[Candidate]:
        alike = [c for c in self.candidates if c.title.lower() == str(request.layer).lower()]
        if not alike:
            raise DataError(
                f"{request.layer_option or 'Layer'} {request.layer}: {self.name} has no such "
                f"layer. It has {listed([c.title for c in self.candidates])}."
            )
        return [c for c in alike if c.title == request.layer] or alike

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
        return Path(mkdtemp(dir=self.scratch.name))

    def _copy(self, stream: IO[bytes] | gzip.GzipFile, name: str) -> Path:
        path = self._new_folder() / name
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return path if path.suffix else path.rename(path.with_suffix(_suffix_by_content(path)))

    def _candidates(self, path: Path, name: str, alone: bool) -> list[Candidate]:
        """A file that is not `alone` must say what its layers hold, for one to be chosen."""
        if path.is_dir() and path.suffix.lower() != ".gdb":
            return self._candidates_in(path)
        if path.is_file() and not path.stat().st_size:
            raise DataError(f"{name} is empty. Check the step that made it.")
        suffix = path.suffix.lower()
        suffix = _suffix_by_content(path) if suffix in ("", ".tab") else suffix
        if suffix == ".gz":
            with gzip.open(path) as stream:
                return self._candidates(self._copy(stream, path.stem), name, alone)
        if suffix == ".zip":
            return self._candidates_in(self._unpack(path))
        if suffix in _PARQUET:
            return [Candidate(path.stem, "", partial(open_parquet, [path], path.parent, name))]
        if suffix in _WORKBOOKS:
            sheets = read_sheets(path, name).items()
            return [Candidate(k, "table", partial(SheetLayer, cells, name)) for k, cells in sheets]
        if suffix in _TEXT:
            return [Candidate(path.stem, "table", partial(DelimitedLayer, path, name))]
        if suffix in (".json", ".geojson", *_SEQUENCES) and _is_sequence(path):
            path = self._as_collection(path)
        if alone and suffix in _ONE_LAYER:  # to list its layers, GDAL would parse all of it
            return [Candidate(path.stem, "", partial(VectorLayer, path, 0, name))]
        candidates, layers = [], list_layers(path, name)
        for title, holds in layers:
            shown = name if len(layers) == 1 else f"{name} (layer {title})"
            candidates.append(Candidate(title, holds, partial(VectorLayer, path, title, shown)))
        return candidates

    def _candidates_in(self, folder: Path) -> list[Candidate]:
        paths = [
            path
            for path in sorted(folder.rglob("*"))
            if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        ]
        if pieces := [path for path in paths if path.suffix.lower() in _PARQUET and path.is_file()]:
            self.files += pieces
            whole = partial(open_parquet, pieces, folder, self.name)
            return [Candidate(Path(self.name).stem, "", whole)]
        candidates = []
        for path in paths:
            if path.suffix.lower() in _IN_FOLDERS and (path.is_dir() or path.stat().st_size):
                self.files.append(path)
                is_table = path.suffix.lower() in _TEXT
                name = f"{self.name}/{path.relative_to(folder)}" if is_table else self.name
                candidates += self._candidates(path, name, alone=False)
        return candidates

    def _unpack(self, path: Path) -> Path:
        folder = self._new_folder()
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > shutil.disk_usage(folder).free / 2:
                raise DataError(
                    f"{self.name} unpacks to {size / 1e9:,.1f} GB, over half of what is free in "
                    f"{folder.parents[1]}. Unpack it elsewhere, and name the file in it."
                )
            with failing_clearly(self.name, RuntimeError):  # a password, or a rare compression
                archive.extractall(folder)
        return folder

    def _as_collection(self, path: Path) -> Path:
        """In a sequence of features, GDAL rewrites what looks like a date and skips damage."""
        copy = self._new_folder() / f"{path.stem}.geojson"
        with path.open("rb") as lines, copy.open("wb") as file:
            file.write(b'{"type": "FeatureCollection", "features": [')
            mark = b"\x1e" if lines.peek(1).startswith(b"\x1e") else b""
            for number, line in enumerate(filter(bytes.strip, lines)):
                starts_another = number and line.startswith(mark)
                file.write((b"," if starts_another else b"") + line.lstrip(b"\x1e\xef\xbb\xbf"))
            file.write(b"]}")
        return copy


def _is_sequence(path: Path) -> bool:
    """Of GeoJSON: each feature has a line, or follows a record separator."""
    with path.open("rb") as file:
        head = file.read(1 << 20)
    return path.suffix.lower() in _SEQUENCES or re.search(rb"^\x1e|\}\s*\n\s*\{", head) is not None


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
    return MemoryLayer(data, f"the {type(data).__name__}", request)
