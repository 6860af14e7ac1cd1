"""The words of a filter, and the comparisons that they form. SQLite does the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from spintens.errors import DataError
from spintens.io.read.formats.layer import Layer, listed

_TOKEN = re.compile(
    r"(?P<text>'(?:[^']|'')*'|\d{4}-\d\d-\d\d\b)"
    r'|(?P<field>"(?:[^"]|"")*"|`[^`]*`|\[[^]]*])'
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
    r"|(?P<keyword>(?:and|or|not|in|is|null|like|glob|between|as\s+\w+)\b|--.*|[<>=!|]+|[^\w\s])"
    r"|(?P<function>\w+\s*\()|(?P<word>\w+)",
    re.IGNORECASE,
)
_OF_TEXT = ("instr", "length", "lower", "ltrim", "replace", "rtrim", "substr", "trim", "upper")
_OF_DATES = ("date", "datetime", "julianday", "strftime", "time", "unixepoch")
_ARGUMENTS = dict.fromkeys((*_OF_TEXT, "substring"), "text") | dict.fromkeys(_OF_DATES, "date")
_CASE = {"case", "when", "then", "else", "end"}


@dataclass
class Token:
    kind: str  # a group of _TOKEN
    value: str
    sql: str
    within: str  # what the function around it takes: "text", "date" or anything, ""


def tokens_of(where: str, layer: Layer) -> Iterator[Token]:
    fields = {field.casefold() for field in layer.fields}
    unquoted = fields - _CASE if re.search(r"(?is)\bcase\b.*\bthen\b", where) else fields
    within = [""]
    for match in _TOKEN.finditer(where):
        kind, sql, value = str(match.lastgroup), match[0], match[0].casefold()
        if kind == "text":
            sql = sql if sql[0] == "'" else f"'{sql}'"
            value = sql[1:-1].replace("''", "'")
        elif kind == "field" or (kind == "word" and value in unquoted):
            name = sql if kind == "word" else sql[1:-1].replace('""', '"')
            if name.casefold() not in fields:  # SQLite would take it for text
                raise bad_filter(where, layer, f"it has no field {name!r}")
            kind, value = "field", layer.field(name, "--where")
        if not sql.startswith("--"):
            yield Token(kind, value, sql, within[-1])
        if sql.endswith("("):
            within.append(_ARGUMENTS.get(value.strip("( "), within[-1]))
        elif sql == ")" and len(within) > 1:
            within.pop()


def comparisons(tokens: list[Token]) -> Iterator[list[Token]]:
    """The runs between AND, OR and the words of CASE."""
    run: list[Token] = []
    is_between = False
    for token in tokens:
        word = token.value if token.kind in ("keyword", "word") else ""
        if word in {"and", "or", *_CASE} and not is_between:
            yield run
            run = []
        is_between = word == "between" or (is_between and word != "and")
        run.append(token)
    yield run


def bad_filter(where: str, layer: Layer, reason: object) -> DataError:
    return DataError(
        f"The filter {where!r} cannot be applied to {layer.name}: {reason}. "
        "Write it like \"day >= '2024-03-31' AND n > 2\", with text and dates in single quotes. "
        f"The fields are {listed(layer.fields)}."
    )
