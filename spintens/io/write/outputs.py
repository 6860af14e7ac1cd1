"""A command's files: checked before the work, written out of sight, and shown together."""

import glob
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from spintens.errors import DataError, UsageError
from spintens.io.write.geopackage import check_closed, is_geopackage
from spintens.io.write.names import (
    RASTER_ENDINGS,
    STYLE_MARK,
    companions,
    style_path,
    vector_driver,
)

PathLike = str | os.PathLike[str]
_STAGE = ".partial-"
# By default these end the process on the spot, and would leave the hidden folders.
_KILLS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Outputs:
    """Claim each file before the work; then write them all inside one `with` block.

    A file is written in a hidden folder beside its place, and renamed when the block ends well.
    """

    def __init__(self, inputs: Iterable[PathLike] = (), overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self.notes: list[str] = []
        self._inputs = _identities(Path(path) for path in inputs)
        self._claimed: set[str] = set()
        self._stages: dict[Path, Path] = {}
        self._found: dict[Path, object] = {}  # the state of each file when its writing began

    def __contains__(self, path: PathLike) -> bool:
        return os.path.realpath(path) in self._claimed

    def claim(self, path: PathLike) -> None:
        path = Path(path)
        if path in self:
            raise UsageError(f"Two outputs would both be {path}. Give each its own name.")
        with _reporting(path):
            self._check_free(path)
            if not path.parent.is_dir():
                raise DataError(f"Cannot write {path}: there is no folder {path.parent}.")
            _make_stage(path).rmdir()
        self._claimed.add(os.path.realpath(path))

    def claim_raster(self, path: PathLike) -> None:
        path = Path(path)
        if path.suffix.lower() not in RASTER_ENDINGS:
            raise UsageError(f"A raster is written as a GeoTIFF: end the name {path} in .tif.")
        self.claim(path)
        style = style_path(path)
        with _reporting(style):
            # quakes.qml may well be the user's own style for quakes.gpkg.
            is_foreign = style.is_file() and STYLE_MARK.encode() not in style.read_bytes()
        if is_foreign:
            self.notes.append(f"{style} was not written by spintens, and is left as it is.")
        else:
            self.claim(style)

    def claim_vector(self, path: PathLike, layers: int = 1) -> None:
        vector_driver(Path(path), layers)
        self.claim(path)

    def _check_free(self, path: Path) -> None:
        for file in (path, *companions(_target(path))):
            if file.exists() and not self._inputs.isdisjoint(
                map(_identity, (file, *file.resolve().parents))
            ):
                raise DataError(
                    f"{file} is an input, and an output never replaces an input. "
                    "Choose another name for the output."
                )
        if path.exists() and not path.is_file():
            raise DataError(f"{path} is a folder or a device. Give the name of a file.")
        if self.overwrite:
            return
        if is_geopackage(path):
            raise DataError(
                f"{path} already exists. Add --overwrite to write into it: "
                "only layers that spintens wrote are replaced."
            )
        for file in filter(os.path.lexists, (path, *companions(_target(path)))):
            raise DataError(f"{file} already exists. Add --overwrite to replace it.")

    @contextmanager
    def writing(self, path: PathLike) -> Iterator[Path]:
        """The temporary name under which to write `path`, and any files that belong with it."""
        path = Path(path)
        if path not in self:
            self.claim(path)
        try:
            with _reporting(path):
                self._stages[path], self._found[path] = _make_stage(path), _state(path)
                yield self._stages[path] / path.name
        except DataError:
            self._check_alone()
            raise

    def _check_alone(self) -> None:
        for path, stage in self._stages.items():
            if not stage.exists() or _state(path) != self._found[path]:
                raise DataError(
                    f"Another run or program wrote {path} in the meantime, and it was left so. "
                    "Give each run its own output."
                )

    def write_text(self, path: PathLike, text: str) -> None:
        with self.writing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")

    def __enter__(self) -> "Outputs":
        untended = [number for number in _KILLS if signal.getsignal(number) == signal.SIG_DFL]
        self._handlers = _set_handlers(dict.fromkeys(untended, _exit_on_signal))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self._publish()
        finally:
            for stage in self._stages.values():
                shutil.rmtree(stage, ignore_errors=True)
            self._stages.clear()
            _set_handlers(self._handlers)

    def _publish(self) -> None:
        for path, stage in self._stages.items():
            with _reporting(path), suppress(FileNotFoundError):  # which is told below
                for file in stage.iterdir():
                    with file.open("r+b") as written:
                        os.fsync(written.fileno())
        self._check_alone()
        for path, stage in self._stages.items():
            with _reporting(path):
                self._check_free(path)  # the work may have taken long
                if is_geopackage(path):
                    check_closed(path)
                _remove_other_stages(path, stage)
        self._check_alone()
        with _uninterrupted():
            for path, stage in self._stages.items():
                with _reporting(path):
                    _move_into_place(stage, path)


def _remove_other_stages(path: Path, own: Path) -> None:
    """Those of killed runs, and of running ones, which then stop and so mix in no file."""
    for stage in own.parent.glob(glob.escape(_stage_prefix(path)) + "*"):
        if stage != own:
            with suppress(OSError):
                shutil.rmtree(stage.rename(f"{stage}-gone"))


def _move_into_place(stage: Path, path: Path) -> None:
    target = _target(path)
    parts = [file for file in stage.iterdir() if file.name != path.name]
    places = {part: target.with_suffix(part.suffix) for part in parts} | {stage / path.name: target}
    for stale in set(companions(target)) - set(places.values()):
        stale.unlink(missing_ok=True)
    for file, place in places.items():
        if place.exists():
            with suppress(PermissionError):  # some file systems have no modes
                shutil.copymode(place, file)
        os.replace(file, place)


def _stage_prefix(path: Path) -> str:
    return f".{_target(path).name}{_STAGE}"


def _make_stage(path: Path) -> Path:
    """Not by mkdtemp, whose files keep their owner-only permissions on Windows."""
    stage = _target(path).absolute().with_name(_stage_prefix(path) + secrets.token_hex(4))
    stage.mkdir()
    return stage


def _target(path: PathLike) -> Path:
    """A link is written through."""
    return Path(os.path.realpath(path)) if os.path.islink(path) else Path(path)


def _state(path: Path) -> object:
    return path.exists() and (path.stat().st_ino, path.stat().st_mtime_ns)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of a file: links, other spellings, another case."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _identities(inputs: Iterable[Path]) -> set[tuple[int, int]]:
    files = (file for path in inputs if path.name for file in (path, *companions(path)))
    return {_identity(file) for file in files if os.path.exists(file)}


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = str(error.strerror or error).rstrip(".")
        raise DataError(f"Cannot write {path}: {reason}.") from error


def _set_handlers(handlers: dict[signal.Signals, Any]) -> dict[signal.Signals, Any]:
    """Returns the former ones. Only the main thread receives signals."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {number: signal.signal(number, handler) for number, handler in handlers.items()}


def _exit_on_signal(number: int, frame: object) -> None:
    raise SystemExit(128 + number)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, so that a new raster never lies beside an old report."""
    held: list[int] = []
    stops = [signal.SIGINT, *_KILLS]
    former = _set_handlers(dict.fromkeys(stops, lambda number, frame: held.append(number)))
    try:
        yield
    finally:
        _set_handlers(former)
        for number in held:
            signal.raise_signal(number)
