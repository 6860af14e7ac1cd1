"""A sheet of a workbook. A column whose cells differ in type is text."""

from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from spintens.io.read.formats.header import HEAD_ROWS, find_header
from spintens.io.read.formats.layer import Layer, Request, failing_clearly


class SheetLayer(Layer):
    def __init__(self, cells: list[list[Any]], name: str, request: Request) -> None:
        header = find_header([list(map(_text, row)) for row in cells[:HEAD_ROWS]], request)
        self.name, self.request = name, request
        self.fields, self.locates = header.fields, header.locates
        self.cells = [row for row in cells[header.row + 1 :] if row.count("") < len(row)]
        self.rows = len(self.cells)

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        places = {column: self.fields.index(column) for column in columns}
        yield pa.table({k: _column([row[at] for row in self.cells]) for k, at in places.items()})


def _column(cells: list[Any]) -> pa.Array:
    values = [None if cell == "" else cell for cell in cells]
    types = {type(value) for value in values if value is not None}
    if types <= {int, float}:
        is_whole = all(value % 1 == 0 and abs(value) < 2**53 for value in values if value)
        return pa.array(values, pa.int64() if is_whole else pa.float64())
    if types in ({bool}, {date}):
        return pa.array(values)
    if types <= {date, datetime}:  # midnight comes as a date
        return pa.array([value and value.isoformat() for value in values]).cast(pa.timestamp("us"))
    return pa.array([_text(cell) or None for cell in cells], pa.string())


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # A fourth decimal keeps 1.234 from ever passing for a thousand and more.
        text = repr(cell).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." else text
    return str(cell)


def read_sheets(path: Path, name: str) -> dict[str, list[list[Any]]]:
    with failing_clearly(name, CalamineError), CalamineWorkbook.from_path(path) as book:
        titles = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
        return {title: sheet.to_python() for title, sheet in sheets.items()}
