"""KML of one layer. GDAL builds a whole document in memory at every opening, at ten times the
file's size, so a large one is handed over as many small ones."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from spintens.geometry.projection import WGS84
from spintens.io.gdal import pyogrio
from spintens.io.read.formats.layer import HeldLayer
from spintens.io.read.formats.vector import as_given, quietly, with_our_names

_PIECE = 1 << 21
_OPENING, _CLOSING = b"<Placemark", b"</Placemark>"
_BETWEEN_PLACEMARKS = re.compile(_CLOSING + rb"\s*(?=" + _OPENING + rb")")
_STRUCTURE = (b"Folder", b"Document", b"</Schema>", b"<!--")  # these span placemarks


def read_only_layer(path: Path, name: str) -> HeldLayer | None:
    """None if there are several layers, or if GDAL has a complaint."""
    is_large = path.suffix.lower() == ".kml" and path.stat().st_size > _PIECE
    documents = _in_pieces(path.read_bytes()) if is_large else [as_given(path)]
    with quietly():
        warnings.filterwarnings("error", "More than one layer")
        try:
            read = (pyogrio.read_arrow(each, datetime_as_string=True) for each in documents)
            tables = [with_our_names(table, meta) for meta, table in read]
            table = pa.concat_tables(tables, promote_options="default")
        except (UserWarning, RuntimeError, pa.ArrowException):
            return None
    return HeldLayer(table, name, WGS84, False)


def _in_pieces(text: bytes) -> Iterator[bytes]:
    """Runs of placemarks, each between the document's own head and tail.

    A cut inside a description leaves invalid XML, and so cannot pass unnoticed.
    """
    start, end = text.find(_OPENING), text.rfind(_CLOSING)
    if not 0 < start < end or any(text.find(word, start, end) >= 0 for word in _STRUCTURE):
        yield text
        return
    head, tail = text[:start], text[end + len(_CLOSING) :]
    least = max(_PIECE, 4 * (len(head) + len(tail)))
    while cut := _BETWEEN_PLACEMARKS.search(text, start + least):
        yield head + text[start : cut.end()] + tail
        start = cut.end()
    yield head + text[start:]
