"""The names of groups and replicates, from a column of any type."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from spintens.errors import DataError
from spintens.geometry.arrays import Bools, Ints
from spintens.io.read.cells import NUMBER, check_decoded, distinct_values


@dataclass(frozen=True, eq=False)
class Labels:
    names: list[str]  # in natural order
    codes: Ints  # each row's place in `names`, or -1 for an empty cell

    def take(self, rows: Ints | Bools) -> "Labels":
        return Labels(self.names, self.codes[rows])

    def lookalikes(self) -> list[tuple[str, str]]:
        """Pairs of names that differ only in case, width or a closing stop."""
        first: dict[str, str] = {}
        keys = (unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in self.names)
        pairs = [
            (first.setdefault(k, name), name) for k, name in zip(keys, self.names, strict=True)
        ]
        return [(one, other) for one, other in pairs if one != other]

    def among(self, names: list[str]) -> Ints:
        """Each row's place in a longer list of names."""
        place = {name: number for number, name in enumerate(names)}
        return np.array([place[name] for name in self.names], np.intp)[self.codes]


def labels(column: pa.Array, field: str) -> Labels:
    if pa.types.is_nested(column.type):
        raise DataError(f"The field {field!r} holds lists or records. Name one of plain values.")
    values, place = distinct_values(column)
    check_decoded(values, field)
    texts = [_label(value) for value in values]
    names = _in_natural_order(set(texts) - {""})
    number = {name: code for code, name in enumerate(names)}
    return Labels(names, np.array([number.get(text, -1) for text in texts], np.intp)[place])


def _label(value: Any) -> str:
    text = (
        "" if value is None or value != value else unicodedata.normalize("NFC", str(value).strip())
    )
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _in_natural_order(names: set[str]) -> list[str]:
    numeric = all(re.match(NUMBER, name) for name in names)
    return sorted(names, key=lambda name: (float(name) if numeric else 0, name.casefold(), name))
