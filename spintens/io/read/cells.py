"""Numbers from Arrow columns, however they were typed."""

import codecs
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spintens.errors import DataError
from spintens.geometry.arrays import Bools, Floats, Ints

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "--", *"-–—.?"}

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(\d?@\d{2,3})*@\d{3}(#\d*)?$"  # @ groups digits, # starts decimals
_SPACERS = "[ '\"’]"
_UNDECODED = "\uffff"  # no text has it, whereas published tables do have U+FFFD

codecs.register_error("spintens", lambda error: (_UNDECODED, error.end))


class Undecodable(DataError):
    """Text that is not in the encoding in which it was read."""

    @classmethod
    def of(cls, what: str) -> "Undecodable":
        return cls(
            f"{what} is not in the expected encoding. "
            "Name the file's with --encoding; Excel in western Europe writes cp1252."
        )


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


def floats(column: pa.ChunkedArray | pa.Array) -> Floats:
    """NaN for null. The result may be a read-only view."""
    return flat(column.cast(pa.float64(), safe=False)).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> Bools:
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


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
            return np.full(len(column), np.nan), np.flatnonzero(column.is_valid())
    if mark != ",":
        with suppress(pa.ArrowInvalid):
            return floats(column), none
    return _written_numbers(column, decimal_mark(column) or mark)


def _written_numbers(text: pa.Array, mark: str | None) -> tuple[Floats, Ints]:
    plain = pc.ascii_trim_whitespace(text)
    if mark == ",":  # and 1.234 must not pass as a plain number
        plain = pc.replace_substring(pc.replace_substring(plain, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return floats(plain), np.empty(0, np.intp)
    easy = matches(plain, NUMBER)
    values = np.full(len(text), np.nan)
    values[easy] = floats(plain.filter(easy))
    hard = np.flatnonzero(~easy)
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

    values[hard] = each_value(text.take(hard), read)
    unreadable = hard[np.isinf(values[hard])]
    values[unreadable] = np.nan
    return values, unreadable


def distinct_values(column: pa.Array) -> tuple[list[Any], Ints]:
    """The values that occur, and each row's place among them."""
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp)


def each_value(column: pa.Array, read: Callable[[Any], float]) -> Floats:
    """Apply a slow function once for each distinct value. Null gives NaN."""
    values, place = distinct_values(column)
    return np.array([np.nan if value is None else read(value) for value in values], float)[place]


def check_decoded(values: list[Any], field: str) -> None:
    for value in values:
        if isinstance(value, str) and _UNDECODED in value:
            shown = value.replace(_UNDECODED, "?")
            raise Undecodable.of(f"The text {shown!r} in the field {field!r}")
