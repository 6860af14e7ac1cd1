"""A sheet of a workbook, with columns of numbers, or else of text."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum

from spintens.io.read.cells import from_numpy
from spintens.io.read.formats.header import HEAD_ROWS, find_header
from spintens.io.read.formats.layer import Layer, Request


class SheetLayer(Layer):
    untyped = True

    def __init__(self, cells: list[list[Any]], name: str, request: Request) -> None:
        header = find_header([list(map(_text, row)) for row in cells[:HEAD_ROWS]], request)
        self.name, self.fields, self.locates = name, header.fields, header.locates
        self.cells = [row for row in cells[header.row + 1 :] if row.count("") < len(row)]
        self.rows = len(self.cells)

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        places = {column: self.fields.index(column) for column in columns}
        yield pa.table({k: _column([row[at] for row in self.cells]) for k, at in places.items()})


def _column(cells: list[Any]) -> pa.Array:
    numbers = [math.nan if cell == "" else cell for cell in cells]
    if set(map(type, numbers)) <= {int, float}:
        return from_numpy(np.array(numbers, float))
    return pa.array(list(map(_text, cells)), pa.string())


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # A fourth decimal keeps 1.234 from ever passing for a thousand and more.
        text = repr(cell).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." else text
    return str(cell)


def read_sheets(path: Path, name: str, request: Request) -> dict[str, SheetLayer]:
    with CalamineWorkbook.from_path(path) as book:
        titles = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    return {title: SheetLayer(sheet.to_python(), name, request) for title, sheet in sheets.items()}
