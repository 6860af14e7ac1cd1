"""CSV and its relatives."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spintens.errors import DataError, UsageError
from spintens.io.read.formats.header import HEAD_ROWS, find_header
from spintens.io.read.formats.layer import Layer, Request, damaged, failing_clearly

_BLOCK_CHARACTERS = 1 << 22


class DelimitedLayer(Layer):
    untyped = True

    def __init__(self, path: Path, name: str, request: Request) -> None:
        self.path, self.name, self.request = path, name, request
        with path.open("rb") as file:
            self.encoding = request.encoding or json.detect_encoding(file.read(4))
        csv.field_size_limit(1 << 30)  # a coastline in one cell
        with failing_clearly(name, UnicodeError), self._open() as text:
            head = list(islice(text, HEAD_ROWS))
        if any("\0" in line for line in head[:1]):
            raise damaged(name, "it is neither text nor a known format")
        headers = {}
        for delimiter in ",;\t| ":
            reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
            rows = [(row, reader.line_num) for row in reader]
            header = find_header([row for row, _ in rows], request)
            fit = (header.locates, delimiter != " ", len(header.fields))
            headers[delimiter] = fit, header, rows[header.row][1] if rows else 0
        self.delimiter = max(headers, key=lambda delimiter: headers[delimiter][0])
        _, header, self.skipped_lines = headers[self.delimiter]
        self.fields, self.locates = header.fields, header.locates
        self.rows = path.stat().st_size * len(head) // max(sum(map(len, head)), 1)
        # Where coordinates are the only columns, a row of separators is an event without them.
        self.filler = ' \t"' + self.delimiter if len(self.fields) > 2 else " "

    def _open(self) -> TextIO:
        try:
            return self.path.open(encoding=self.encoding, errors="spintens")
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding}: no such encoding. Try cp1252, latin-1 or utf-16."
            ) from None

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        with self._open() as text:
            line = sum(1 for _ in islice(text, self.skipped_lines))
            while block := text.read(_BLOCK_CHARACTERS) + text.readline():
                data = (block if block.endswith("\n") else f"{block}\n").encode()
                lines = _lines_in(data)
                table = self._parse_regular(data, lines, columns)
                # Empty rows are rare, and slower to search for than a blank cell is.
                if table is None or (pc.min(table[0]).as_py() or "")[:1] <= " ":
                    data = self._without_empty_rows(data)
                    table = self._parse_regular(data, _lines_in(data), columns)
                if table is None:
                    table, lines = self._parse_any(
                        chain(StringIO(block), text), line, lines, columns
                    )
                line += lines
                yield table

    def _without_empty_rows(self, data: bytes) -> bytes:
        return re.sub(b"\n[%s]*(?=\n)" % re.escape(self.filler).encode(), b"", b"\n" + data)[1:]

    def _parse_regular(self, data: bytes, lines: int, columns: list[str]) -> pa.Table | None:
        """By Arrow, where each line is one full row. Else a stray quote could swallow rows."""
        # The row of separators at the end comes back only if the last quote was closed.
        last = self.delimiter.join(['""'] * len(self.fields)).encode()
        # Between tabs a quote is often plain text, so it counts only around a whole cell.
        quote = False if self.delimiter == "\t" else '"'
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data + last),
                pyarrow.csv.ReadOptions(column_names=self.fields),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, quote_char=quote),
                pyarrow.csv.ConvertOptions(
                    include_columns=columns,
                    column_types=dict.fromkeys(columns, pa.string()),
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if not quote and b'"' in data:
            table = pa.table(list(map(_unquoted, table.columns)), table.column_names)
        return table[:-1] if len(table) == lines + 1 else None

    def _parse_any(
        self, lines: Iterable[str], first_line: int, least: int, columns: list[str]
    ) -> tuple[pa.Table, int]:
        """The rows that start in the `least` lines, and the lines that they take up."""
        width, start = len(self.fields), 0
        cells: dict[str, list[str]] = {column: [] for column in columns}
        places = [(cells[column], self.fields.index(column)) for column in columns]
        trimmed = (line.rstrip(" \n") + "\n" for line in lines)
        reader = csv.reader(trimmed, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                if len(row) > width and "".join(row[width:]).strip():
                    raise csv.Error(f"{len(row)} cells under a header of {width}")
                if self.delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                    raise csv.Error("a quote runs on into the next row")
                if self.delimiter.join(row).strip(self.filler):
                    for column, at in places:
                        column.append(row[at] if at < len(row) else "")
                if (start := reader.line_num) >= least:
                    break
        except csv.Error as error:
            raise DataError(
                f"Line {first_line + start + 1} of {self.name} is no row of this table ({error}). "
                f"Text that holds {self.delimiter!r} or a quote must be in closed double quotes."
            ) from None
        return pa.table({name: pa.array(cells[name], pa.string()) for name in cells}), start


def _lines_in(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, '^"([^"]|"")*"$'), inner, cells)
