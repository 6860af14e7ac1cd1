"""--where, with one meaning in every format.

SQLite judges one row of each kind that the filter could tell apart. A field is read as what it is
compared with, a number, a date or text, so the type in which a format holds it does not matter.
"""

import re
import sqlite3
from contextlib import closing
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spintens.errors import DataError
from spintens.geometry.arrays import Floats, Ints
from spintens.io.read.cells import NUMBER, check_decoded, flat, is_blank, is_text, matches, numbers
from spintens.io.read.columns import role_of
from spintens.io.read.formats.layer import Layer
from spintens.io.read.locator import decimal_mark_of
from spintens.io.read.sql import (
    ORDERINGS,
    Comparison,
    Token,
    bad_filter,
    comparisons,
    slip_in,
    tokens_of,
)
from spintens.io.read.times import order_of, read_times

_BOOLEAN = "(?i)^(true|false)$"
_HAS_VALUE = "[1-9]"  # a word may mean unknown, but `$15` or a date in another order does not
_EXAMPLES = 1000  # of each batch


class _Column(NamedTuple):
    field: str
    reading: str  # number, date, clock or text
    ordered: bool  # then a cell that cannot be read so is NULL; else it stays text
    limits: tuple[float, ...]  # if it is compared with these alone
    span: str = ""  # "Y" or "M", where dates are compared with whole years or months


class Filter:
    def __init__(self, where: str, layer: Layer) -> None:
        self.where, self.layer = where, layer
        self._examples, self._holds = cache(self._survey), cache(self._judge)
        self.columns: dict[_Column, str] = {}
        tokens = list(tokens_of(where, layer))
        if slip := slip_in(tokens):
            raise bad_filter(where, layer, slip)
        for comparison in comparisons(tokens):
            for token in comparison.tokens:
                if token.kind == "field":
                    column = self._column(token, comparison)
                    token.sql = self.columns.setdefault(column, f'"#{len(self.columns)}"')
                elif token.result and not token.within:
                    self._read_result(token, comparison)
        self.sql = " ".join(token.sql for token in tokens)
        self.fields = list(dict.fromkeys(column.field for column in self.columns))

    def apply(self, table: pa.Table) -> pa.Table:
        mark = decimal_mark_of(table, filter(role_of, table.column_names)) or "."
        cells = {field: self._cells(table, field) for field in self.fields}
        kind = np.zeros(len(table), np.int64)
        for column in self.columns:
            kind = pd.factorize(kind * 2**32 + self._codes(cells[column.field], column, mark))[0]
        example = np.empty(kind.max() + 1, np.intp)
        example[kind] = np.arange(len(table))
        declared, values = ['"#"'], [list(range(len(example)))]
        for column, name in self.columns.items():
            judged = self._tidy(cells[column.field].take(example))
            sql_type, own = self._values(judged, column, mark)
            declared.append(f"{name} {sql_type}")
            values.append(own)
        with closing(sqlite3.connect(":memory:")) as database:
            unread: list[str] = []
            database.create_function("as_number", 2, partial(_as_number, unread))
            database.execute(f"CREATE TABLE cells ({', '.join(declared)})")
            insert = f"INSERT INTO cells VALUES ({', '.join('?' * len(values))})"
            database.executemany(insert, zip(*values, strict=True))
            try:
                passed = database.execute(f'SELECT "#" FROM cells WHERE ({self.sql})').fetchall()
            except sqlite3.Error as error:
                raise bad_filter(self.where, self.layer, error) from None
        if unread:
            reason = f"it compares {unread[0]!r} with a number. Cut off the rest with replace()"
            raise bad_filter(self.where, self.layer, reason)
        return table.filter(np.isin(np.arange(len(example)), passed)[kind])

    def _column(self, field: Token, comparison: Comparison) -> _Column:
        name, ordered, limits = field.value, comparison.ordered, comparison.numbers
        if field.within == "date" and self._holds(name) == "clock":
            reading = "clock"
        elif field.within or comparison.is_of_text:
            reading = field.within or "text"
        elif comparison.texts:
            reading, limits = self._against_texts(name, comparison)
        elif limits or comparison.words & {"null", "isnull", "notnull"}:
            reading = "number"
            if limits and not self._has_numbers(name) and self._holds(name) != "text":
                raise self._no_number(repr(name))
        else:
            reading = self._holds(name)
        if reading == "text" and not field.within:
            for text in comparison.texts:
                text.sql = "'" + _plain(text.value).replace("'", "''") + "'"
        elif reading == "date" and comparison.span and not field.within:
            return _Column(name, reading, ordered, (), comparison.span)
        is_plain = comparison.words <= {*ORDERINGS, "and", "or", "not", "(", ")"}
        is_plain &= ordered and reading != "text" and comparison.operands == len(limits) + 1
        is_plain &= max(limits, default=0) < 2**53
        return _Column(name, reading, ordered, tuple(limits) if is_plain else ())

    def _against_texts(self, field: str, comparison: Comparison) -> tuple[str, list[float]]:
        """How to read the field, and the texts if they are read likewise."""
        texts, ordered = comparison.texts, comparison.ordered
        may_be_times = all(re.search(r"\d{4}|\d:\d", text.value) for text in texts)
        holds = self._holds(field) if ordered or may_be_times else "text"
        if holds in ("date", "clock"):
            if seconds := self._respell(texts, holds):
                return holds, seconds
        elif ordered and all(re.match(NUMBER, text.value) for text in texts):
            return "number", []
        if ordered and holds != "text":
            reason = f"{field!r} holds {holds}s, and {texts[0].sql} is none"
            raise bad_filter(self.where, self.layer, reason)
        return "text", []

    def _respell(self, texts: list[Token], reading: str) -> list[float]:
        """Their seconds, if they all are dates or all are times of day."""
        full = [re.sub(r"^\d{4}$", r"\g<0>-01-01", text.value) for text in texts]
        order = self.layer.request.date_order or order_of([pa.array(full)], "the filter")
        seconds = [_seconds(pa.array([text]), "the filter", reading, order)[0] for text in full]
        if not np.isfinite(seconds).all():
            return []
        for text, time in zip(texts, _spelt(np.array(seconds), reading), strict=True):
            text.sql = f"'{time}'"
        return seconds

    def _read_result(self, call: Token, comparison: Comparison) -> None:
        """What a function gives is read as a field is. To SQLite, any text exceeds any number."""
        is_cast = any(word.startswith("as") for word in comparison.words)
        if comparison.is_of_text or is_cast or call.closing is None:
            return
        if call.result == "text":
            if comparison.numbers and not comparison.texts:
                call.sql = f"as_number({call.sql}"
                call.closing.sql += f", {comparison.ordered})"
        elif comparison.texts:
            if not self._respell(comparison.texts, call.result):
                reason = f"{call.value}() gives {call.result}s, and not all beside it are"
                raise bad_filter(self.where, self.layer, reason)
            unit = {"Y": ", 'start of year'", "M": ", 'start of month'"}.get(comparison.span, "")
            call.sql = f"replace({call.sql}"
            call.closing.sql = f"{unit}), ' 00:00:00', '')"
        elif comparison.numbers:
            raise self._no_number(f"{call.value}()")

    def _no_number(self, what: str) -> DataError:
        remedy = "For a part of one, write as in strftime('%Y', day) = 2024"
        return bad_filter(self.where, self.layer, f"{what} holds dates or times. {remedy}")

    def _cells(self, table: pa.Table, field: str) -> pa.Array:
        cells = flat(table[field])
        if pa.types.is_nested(cells.type) or "binary" in str(cells.type):
            raise bad_filter(self.where, self.layer, f"{field!r} holds lists, records or bytes")
        return cells

    def _tidy(self, cells: pa.Array) -> pa.Array:
        """Text, unless they are plain numbers or times."""
        if _is_number(cells) or pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return cells
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        return pc.if_else(pc.equal(text, ""), None, text) if self.layer.untyped else text

    def _survey(self, field: str) -> pa.Array:
        """Cells from every batch. They show how the field is spelt, which one batch may not."""
        found = []
        for table in self.layer.tables([field]):
            cells = self._tidy(self._cells(table, field)).unique().drop_null()
            found += cells[:: len(cells) // _EXAMPLES + 1].cast(pa.string()).to_pylist()
            if found and (not is_text(cells) or field in self.layer.times):
                break
        return pa.array(found, pa.string()).unique()

    def _judge(self, field: str) -> str:
        cells = _without_booleans(self._examples(field))
        values, form, _ = read_times(cells, repr(field), self.layer.request.date_order, ".")
        return form if np.isfinite(values).any() else "text"

    def _has_numbers(self, field: str) -> bool:
        return bool(np.isfinite(numbers(_without_booleans(self._examples(field)), ".")[0]).any())

    def _measured(self, cells: pa.Array, column: _Column, mark: str) -> Floats:
        """As numbers or seconds; NaN where they are not."""
        own = cells
        if is_text(cells):
            cells = pa.concat_arrays([cells, self._examples(column.field)])
        if column.reading != "number":
            order = self.layer.request.date_order
            values = _seconds(cells, repr(column.field), column.reading, order)[: len(own)]
        else:
            if is_text(cells) and matches(self._examples(column.field), _BOOLEAN).any():
                cells = _without_booleans(cells)
            values = numbers(cells, mark)[0][: len(own)]
        if column.ordered and is_text(own):
            self._check_read(own.filter(np.isnan(values)), column)
        return values

    def _check_read(self, unread: pa.Array, column: _Column) -> None:
        for cell in unread.filter(matches(unread, _HAS_VALUE))[:1].to_pylist():
            remedy = "Mend it, or check --date-order"
            if column.reading == "number":
                remedy = f"Mend it, or cut off the rest, as in trim({column.field}, '$+')"
            reason = f"{cell!r} in {column.field!r} is no {column.reading}. {remedy}"
            raise bad_filter(self.where, self.layer, reason)

    def _codes(self, cells: pa.Array, column: _Column, mark: str) -> Ints:
        """The same for cells that the filter cannot tell apart."""
        if not column.limits:
            return cells.dictionary_encode(null_encoding="encode").indices.to_numpy()
        values = self._measured(self._tidy(cells), column, mark)
        place = sum(np.add(values >= limit, values > limit, dtype=int) for limit in column.limits)
        return np.where(np.isnan(values), 0, 1 + place)

    def _values(self, cells: pa.Array, column: _Column, mark: str) -> tuple[str, list[Any]]:
        """SQLite's type, which decides how it divides, and the values."""
        if _is_number(cells) and column.reading in ("number", "text"):
            return "REAL" if cells.type == pa.float64() else "INTEGER", cells.to_pylist()
        texts = cells.cast(pa.string()).to_pylist()
        if column.reading == "text":
            check_decoded(texts, column.field)
            return "TEXT", [text and _plain(text) for text in texts]
        measured = self._measured(cells, column, mark)
        sql_type, values = "TEXT", measured.tolist()
        if column.reading == "number":
            examples = self._examples(column.field)
            has_fractions = (numbers(examples, mark)[0] % 1 > 0).any()
            is_real = has_fractions or matches(examples, r"^[^.,]*[.,]00?$").any()
            sql_type = "REAL" if is_real else "INTEGER"
            for row in np.flatnonzero(np.abs(measured) >= 2**53):
                values[row] = texts[row]  # SQLite reads all the digits
        else:
            values = _spelt(_start_of(measured, column.span), column.reading)
        if not column.ordered:
            among_values = column.reading != "number" or self._has_numbers(column.field)
            for row in np.flatnonzero(np.isnan(measured)):
                values[row] = None if among_values and is_blank(texts[row]) else texts[row]
        return sql_type, values


def _is_number(cells: pa.Array) -> bool:
    return cells.type == pa.float64() or pa.types.is_signed_integer(cells.type)


def _plain(text: str) -> str:
    """With one spelling for what formats write differently."""
    text = text.lower() if re.match(_BOOLEAN, text) else text
    return re.sub(r"^(\d{4}-\d\d-\d\d)T", r"\1 ", text)


def _as_number(unread: list[str], text: Any, ordered: bool) -> Any:
    if not isinstance(text, str):
        return text
    if not re.match(NUMBER, text):
        if ordered and re.search(_HAS_VALUE, text):
            unread.append(text)
        return None if ordered else text
    return int(text) if text.isdecimal() and len(text) < 19 else float(text)


def _seconds(cells: pa.Array, what: str, reading: str, order: str | None) -> Floats:
    days, form, _ = read_times(cells, what, order)
    return np.floor(days * 86_400 + 1e-4) if form == reading else np.full(len(days), np.nan)


def _start_of(seconds: Floats, span: str) -> Floats:
    """Of the year or month."""
    if not span:
        return seconds
    starts = np.nan_to_num(seconds).astype("M8[s]").astype(f"M8[{span}]").astype("M8[s]")
    return np.where(np.isnan(seconds), np.nan, starts.astype(float))


def _without_booleans(text: pa.Array) -> pa.Array:
    ones = pc.replace_substring_regex(text, "(?i)^true$", "1")
    return pc.replace_substring_regex(ones, "(?i)^false$", "0")


def _spelt(seconds: Floats, reading: str) -> list[Any]:
    """As text that sorts rightly, and that SQLite's functions take."""
    times = pa.array(seconds, from_pandas=True).cast(pa.int64()).cast(pa.timestamp("s"))
    implied = "1970-01-01 " if reading == "clock" else " 00:00:00"
    return pc.replace_substring(times.cast(pa.string()), implied, "").to_pylist()
