"""Numbers from Arrow columns, however they were typed.

Columns of plain numbers pass through their buffers, because Arrow's own conversions load pandas.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from spintens.errors import DataError
from spintens.geometry.arrays import Bools, Floats, Ints

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "--", *"-–—.?"}

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(\d?@\d{2,3})*@\d{3}(#\d*)?$"  # @ groups digits, # starts decimals
_SPACERS = "[ '\"’]"


def is_blank(cell: str | None) -> bool:
    """Empty, a word for "unknown", or a spreadsheet's error such as #DIV/0!."""
    text = (cell or "").strip().lower()
    return text in _BLANKS or (text.startswith("#") and text.endswith(("!", "?")))


def flat(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    """One array of a basic type."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def from_numpy(values: np.ndarray) -> pa.Array:
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def _bits(column: pa.Array, buffer: int) -> Bools:
    bits = np.unpackbits(np.frombuffer(column.buffers()[buffer], np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].view(bool)


def offsets_of(column: pa.Array) -> Ints:
    """Where each cell of text or bytes starts in the column's data, and where the last ends."""
    large = pa.types.is_large_binary(column.type) or pa.types.is_large_string(column.type)
    offsets: Ints = np.frombuffer(column.buffers()[1], "i8" if large else "i4")
    return offsets[column.offset : column.offset + len(column) + 1]


def present(column: pa.Array) -> Bools:
    return _bits(column, 0) if column.null_count else np.ones(len(column), bool)


def floats(column: pa.ChunkedArray | pa.Array) -> Floats:
    """NaN for null. The result may be a read-only view."""
    if is_text(column):  # a reader casts without pyarrow.compute, which is slow to load
        reader = pa.table([column], [""]).to_reader().cast(pa.schema({"": pa.float64()}))
        column = reader.read_all()[0]
    column = flat(column)
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    values = np.frombuffer(column.buffers()[1], float, len(column), 8 * column.offset)
    return np.where(present(column), values, np.nan) if column.null_count else values


def matches(text: pa.Array, pattern: str) -> Bools:
    import pyarrow.compute as pc

    return _bits(pc.match_substring_regex(text, pattern), 1) & present(text)


def decimal_mark(*columns: pa.Array) -> str | None:
    """The mark that some value proves to be the decimal one, as 1,5 and 1.234,5 do."""
    for head in (1000, None):
        votes = {
            mark: sum(
                int(matches(column[:head], _proof_of(mark)).sum())
                for column in columns
                if is_text(column) and len(column)
            )
            for mark in ".,"
        }
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
    return None


def _proof_of(mark: str) -> str:
    this, other = re.escape(mark), re.escape(_other(mark))
    return (
        rf"^[^.,]*({this}(\d\d?|\d{{4,}})\b[^.,]*$|{other}\d{{3}}{this}|{other}\d{{3}}{other})"
        rf"|^\D*(0?|\d{{4,}}){this}\d+[^.,]*$"
    )


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def numbers(column: pa.Array, mark: str | None = None) -> tuple[Floats, Ints]:
    """The values, NaN where there is none, and the rows whose text is no number and no blank.

    `mark` is the decimal mark to assume if the column itself does not tell. Without one, 1,234
    is no number.
    """
    none = np.empty(0, np.intp)
    if not is_text(column):
        try:
            return floats(column), none
        except pa.ArrowNotImplementedError:
            return np.full(len(column), np.nan), np.flatnonzero(present(column))
    if mark != ",":
        with suppress(pa.ArrowInvalid):
            return floats(column), none
    mark = decimal_mark(column) or mark
    if mark == ",":
        with suppress(pa.ArrowInvalid):
            return floats(_with_decimal_points(column)), none
    return _written_numbers(column, mark)


def _with_decimal_points(text: pa.Array) -> pa.Array:
    """Commas become points, and points commas, so that 1.234 fails to pass as a plain number."""
    validity, offsets, data = text.buffers()
    swapped = pa.py_buffer(data.to_pybytes().translate(bytes.maketrans(b".,", b",.")))
    return pa.Array.from_buffers(
        text.type, len(text), [validity, offsets, swapped], -1, text.offset
    )


def _written_numbers(text: pa.Array, mark: str | None) -> tuple[Floats, Ints]:
    import pyarrow.compute as pc

    plain = pc.ascii_trim_whitespace(_with_decimal_points(text) if mark == "," else text)
    easy = matches(plain, NUMBER)
    values = np.full(len(text), np.nan)
    values[easy] = floats(plain.take(from_numpy(np.flatnonzero(easy))))
    hard = np.flatnonzero(~easy & present(text))
    grouped = _GROUPED.replace("@", re.escape(_other(mark or "."))).replace("#", f"[{mark}]")

    def read(cell: str) -> float:
        cell = unicodedata.normalize("NFKC", cell)
        if is_blank(cell):
            return np.nan
        cell = re.sub(rf"^{_SPACERS}+|(?<=\d){_SPACERS}+(?=\d{{3}}\b|$)", "", cell.strip())
        cell = cell.replace("−", "-")
        if mark and re.match(grouped, cell):
            cell = cell.replace(_other(mark), "")
        elif mark is None and "," in cell:
            return np.inf
        cell = cell.replace(",", ".")
        return float(cell) if re.match(NUMBER, cell) else np.inf

    values[hard] = each_value(text.take(from_numpy(hard)), read)
    unreadable = hard[np.isinf(values[hard])]
    values[unreadable] = np.nan
    return values, unreadable


def distinct_values(column: pa.Array) -> tuple[list[Any], Ints]:
    """The values that occur, and each row's place among them."""
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), floats(encoded.indices).astype(np.intp)


def each_value(column: pa.Array, read: Callable[[Any], float]) -> Floats:
    """Apply a slow function once for each distinct value. Null gives NaN."""
    values, place = distinct_values(column)
    return np.array([np.nan if value is None else read(value) for value in values], float)[place]


def typed(text: pa.Array, field: str) -> pa.Array:
    """A column of text as numbers, if that is what it holds. Empty cells become null."""
    import pyarrow.compute as pc

    values, unreadable = numbers(text, ".")
    is_code = is_text(text) and matches(text, r"^\s*(0\d|\d{16})").any()  # it keeps its digits
    if len(unreadable) or is_code:
        check_decoded(text.unique().to_pylist(), field)
        trimmed = pc.utf8_trim_whitespace(text)
        return pc.if_else(pc.equal(trimmed, ""), None, trimmed)
    column = pa.array(values, from_pandas=True)
    whole = (np.isnan(values) | ((values == values.round()) & (np.abs(values) < 2**53))).all()
    return column.cast(pa.int64()) if whole else column


def check_decoded(values: list[Any], field: str) -> None:
    for value in values:
        if isinstance(value, str) and "\ufffd" in value:
            raise DataError(
                f"The value {value!r} in the field {field!r} is not in the expected encoding. "
                "Name the file's with --encoding; Excel in western Europe writes cp1252."
            )
