"""How a result shows itself at a prompt and in a notebook: the gist of its report."""

from typing import TYPE_CHECKING, Any

from spintens.api.report import Report
from spintens.text import area, figure, printable

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ROWS, _LONGEST_CRS = 12, 72


class Result:
    report: Any  # a field of some results, and computed on first use by others

    def _facts(self) -> dict[str, Any]:
        """What stands between the points and the CRS. None is left out."""
        return {}

    def _rows(self) -> list[Report]:
        """A table to follow the facts."""
        return []

    def __repr__(self) -> str:
        facts, rows = self._shown_facts(), self._rows()
        width = max(map(len, facts), default=0)
        lines = [f"<spintens.{type(self).__name__}>"]
        lines += [f"{name:{width}}  {text}" for name, text in facts.items()]
        if rows:
            lines += ["", _table(rows).to_string(index=False, max_rows=_MOST_ROWS)]
        return "\n".join([*lines, *self._shown_notes()])

    def _repr_html_(self) -> str:
        from html import escape

        left = 'style="text-align: left"'
        facts = "".join(
            f"<tr><th {left}>{name}</th><td {left}>{escape(text)}</td></tr>"
            for name, text in self._shown_facts().items()
        )
        parts = [f"<strong>spintens.{type(self).__name__}</strong><table>{facts}</table>"]
        if rows := self._rows():
            parts.append(_table(rows).to_html(index=False, max_rows=_MOST_ROWS, border=0))
        parts += [f"<p>{escape(note)}</p>" for note in self._shown_notes()]
        # The classes keep a notebook from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _shown_facts(self) -> dict[str, str]:
        points = self.report.get("points", {})
        counts = [f"{points[k]:,} {k}" for k in ("used", "outside", "missing") if points.get(k)]
        facts = {"points": ", ".join(counts) or None, **self._facts()}
        crs = self.report["crs"]
        facts["crs"] = crs if len(crs or "") <= _LONGEST_CRS else f"{crs[:_LONGEST_CRS]}…"
        return {name: _text(value) for name, value in facts.items() if value is not None}

    def _shown_notes(self) -> list[str]:
        notes = [f"Note: {_text(note)}" for note in self.report["notes"]]
        more = len(notes) - _MOST_ROWS
        return notes[:_MOST_ROWS] + [f"The report has {more:,} more notes."] * (more > 0)


def smoothing_facts(keys: Report) -> dict[str, Any]:
    """The lengths of a report, a group's or a selector's, by which the events were smoothed."""
    lengths = {name: keys.get(name) for name in ("bandwidth", "pilot", "z_bandwidth")}
    lengths["smoothing"] = keys.get("smoothing", {}).get("length")
    unit = "m" if keys["length_unit"] == "m" else ""
    facts = {name: f"{_text(one)} {unit}".strip() for name, one in lengths.items() if one}
    if keys.get("time_bandwidth"):
        facts["time_bandwidth"] = f"{_text(keys['time_bandwidth'])} {keys['axis']['unit']}".strip()
    return facts


def area_text(size: float, report: Report) -> str:
    return area(size) if report["length_unit"] == "m" else figure(size)


def _table(rows: list[Report]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame([{name: _text(cell) for name, cell in row.items()} for row in rows]).fillna("")


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case list():
            return ", ".join(map(_text, value))
        case int():
            return f"{value:,}"
        case float():
            return figure(value)
    return printable(str(value))
