"""A report as tables for a terminal. The layout follows the report's shape, not its command."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from spintens.text import area, figure, printable

Record = dict[str, Any]

_UNSHOWN = {"schema", "version", "command", "notes", "curve", "length_unit", "axis"}
_UNSHOWN |= {"plain_pilot", "time_smoothing"}
_LENGTHS = {"bandwidth", "sigma", "pilot", "length", "size", "z_bandwidth", "scales"}
_NAMED_BY = {"selections": "selector", "scores": "estimator"}
_MOST_ROWS = 100


def print_tables(report: Record) -> None:
    # Without markup, users' own text stays text.
    console = Console(markup=False, emoji=False, highlight=False)
    summary = Table(box=None, show_header=False, pad_edge=False)
    summary.add_column(style="bold")
    summary.add_column(overflow="fold")
    tables: dict[str, list[Record]] = {}
    for key, value in _shown(report):
        if key == "groups":
            tables |= _group_tables(report)
        elif rows := _records(key, report):
            tables[key] = rows
        else:
            summary.add_row(_words(key), _text(key, value, report))
    console.print(summary)
    for rows in tables.values():
        console.print()
        console.print(_table(rows, report))


def _records(key: str, report: Record) -> list[Record]:
    value = report[key]
    if key in _NAMED_BY:
        return [{_NAMED_BY[key]: name, **record} for name, record in value.items()]
    if key == "at" and "steps" in report:
        return [_in_step(place, *step) for place in value for step in enumerate(report["steps"])]
    return value if isinstance(value, list) and isinstance(value[0], dict) else []


def _in_step(place: Record, index: int, step: str) -> Record:
    varying = {k: v[index] for k, v in place.items() if isinstance(v, list) and k != "bandwidth"}
    return {"step": step} | place | varying


def _group_tables(whole: Record) -> dict[str, list[Record]]:
    """A row for each group with what sets it apart, then the groups' own records, stacked."""
    tables: dict[str, list[Record]] = {"groups": []}
    for name, report in whole["groups"].items():
        row = {"group": name, "points": report["points"]["used"]}
        for key, value in _shown(report):
            if key == "points" or (value == whole.get(key) and key != "total"):
                continue
            if records := _records(key, report):
                tables.setdefault(key, []).extend({"group": name, **one} for one in records)
            else:
                row[key] = value
        tables["groups"].append(row)
    return tables


def _table(rows: list[Record], report: Record) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    columns = {key: value for row in rows for key, value in _shown(row)}
    for key, value in columns.items():
        table.add_column(
            _words(key), justify="left" if isinstance(value, str) else "right", overflow="fold"
        )
    for row in rows[:_MOST_ROWS]:
        table.add_row(*(_text(key, row.get(key), report) for key in columns))
    if len(rows) > _MOST_ROWS:
        table.caption = f"and {len(rows) - _MOST_ROWS:,} more: see --json"
    return table


def _shown(record: Record) -> Iterator[tuple[str, Any]]:
    return ((k, v) for k, v in record.items() if k not in _UNSHOWN and v not in (None, [], {}))


def _words(key: str) -> str:
    return key.replace("_", " ")


def _text(key: str, value: Any, report: Record) -> str:
    in_metres = report.get("length_unit") == "m"
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case dict():
            parts = (f"{_words(k)} {_text(k, v, report)}" for k, v in _shown(value))
            return ", ".join(parts) or "none"
        case list() if key == "steps":
            return f"{len(value):,}, from {value[0]} to {value[-1]}"
        case list():
            return ", ".join(_text(key, item, report) for item in value)
        case int():
            return f"{value:,}"
        case float() if key in ("x", "y", "z"):
            return f"{value:.8g}"
        case float() if key == "time_bandwidth":
            return f"{figure(value)} {report['axis']['unit']}"
        case float() if in_metres and key == "area":
            return area(value)
        case float() if in_metres and key in _LENGTHS:
            return f"{figure(value / 1e3)} km" if value >= 1e4 else f"{figure(value)} m"
        case float():
            return figure(value)
    return printable(str(value))
