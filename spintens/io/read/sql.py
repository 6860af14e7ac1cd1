"""The words of a filter, and the comparisons that they form. SQLite does the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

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
_OF_TEXT = (
    "instr",
    "length",
    "lower",
    "ltrim",
    "replace",
    "rtrim",
    "substr",
    "substring",
    "trim",
    "upper",
)
_OF_DATES = ("date", "datetime", "julianday", "strftime", "time", "unixepoch")
_ARGUMENTS = dict.fromkeys(_OF_TEXT, "text") | dict.fromkeys(_OF_DATES, "date")
_RESULTS = dict.fromkeys({*_OF_TEXT, "strftime"} - {"instr", "length"}, "text")
_RESULTS |= {"date": "date", "datetime": "date", "time": "clock"}
ORDERINGS = {"<", "<=", ">", ">=", "between"}
_YEAR_OR_MONTH = r"\d{4}(-\d\d)?"
_SIGNS = {"<", "<=", ">", ">=", "=", "==", "<>", "!="}
_CASE = {"case", "when", "then", "else", "end"}


@dataclass
class Token:
    kind: str  # a group of _TOKEN
    value: str
    sql: str
    within: str  # what the function around it takes: "text", "date" or anything, ""
    closing: "Token | None" = None  # a function's bracket

    @property
    def result(self) -> str:
        """What a function gives: "text", "date", "clock" or else ""."""
        return _RESULTS.get(self.value, "") if self.kind == "function" else ""


class Comparison:
    """What stands in it, outside the functions of text and dates."""

    def __init__(self, run: list[Token]) -> None:
        self.tokens = run
        free = [token for token in run if not token.within]
        self.words = {token.value for token in free if token.kind in ("keyword", "word")}
        self.texts = [token for token in free if token.kind == "text"]
        self.numbers = [float(token.value) for token in free if token.kind == "number"]
        self.operands = sum(token.kind not in ("keyword", "word") for token in run)
        self.ordered = bool(self.words & {*ORDERINGS, *"+*/%"})
        self.is_of_text = bool(self.words & {"like", "glob", "||"})

    @property
    def span(self) -> str:
        if not self.texts or not all(re.fullmatch(_YEAR_OR_MONTH, t.value) for t in self.texts):
            return ""
        return "M" if any("-" in text.value for text in self.texts) else "Y"


def tokens_of(where: str, layer: Layer) -> Iterator[Token]:
    fields = {field.casefold() for field in layer.fields}
    unquoted = fields - _CASE if re.search(r"(?is)\bcase\b.*\bthen\b", where) else fields
    within, opened = [""], list[Token]()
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
        elif kind == "function":
            value = value.strip("( ")
        token = Token(kind, value, sql, within[-1])
        if not sql.startswith("--"):
            yield token
        if sql.endswith("("):
            within.append(_ARGUMENTS.get(value, within[-1]))
            opened.append(token)
        elif sql == ")" and opened:
            within.pop()
            opened.pop().closing = token


def comparisons(tokens: list[Token]) -> Iterator[Comparison]:
    """The runs between AND, OR and the words of CASE."""
    run: list[Token] = []
    is_between = False
    for token in tokens:
        word = token.value if token.kind in ("keyword", "word") else ""
        if word in {"and", "or", *_CASE} and not is_between:
            yield Comparison(run)
            run = []
        is_between = word == "between" or (is_between and word != "and")
        run.append(token)
    yield Comparison(run)


def slip_in(tokens: list[Token]) -> str:
    """What SQLite would accept, and answer with other rows than were meant."""
    words = [token.value for token in tokens if token.kind in ("keyword", "word")]
    if any(re.fullmatch(r"as\s+(date|time)\w*", word) for word in words):
        return "CAST makes no dates, and none is needed. For the day alone, write date(field)"
    for run in (comparison.tokens for comparison in comparisons(tokens)):
        written = " ".join(token.sql for token in run if token.value not in ("and", "or"))
        keywords = [token.value for token in run if token.kind in ("keyword", "function")]
        if any({*pair} <= _SIGNS for pair in pairwise(keywords)):
            return f"{written} chains two comparisons. Join them with AND, or use BETWEEN"
        kinds = {token.kind for token in run} - {"keyword"}
        is_idiom = kinds == {"number"} and (_SIGNS & {*keywords} or len(tokens) == 1)  # as 1 = 1 is
        if kinds and kinds <= {"text", "number"} and not is_idiom and "case" not in words:
            return f"{written} names no field. For several values, write field IN (1, 2)"
    return ""


def bad_filter(where: str, layer: Layer, reason: object) -> DataError:
    return DataError(
        f"The filter {where!r} cannot be applied to {layer.name}: {reason}. "
        "Write it like \"day >= '2024-03-31' AND n > 2\", with text and dates in single quotes "
        "and fields in double ones or none. "
        f"The fields are {listed(layer.fields)}."
    )
