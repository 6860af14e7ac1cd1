"""A figure in the house style, and where it goes: a file, or a caller's axes."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from spintens.errors import UsageError
from spintens.io.write.outputs import Outputs, PathLike
from spintens.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

T = TypeVar("T")

INK, FAINT = "#222222", "#8a8a8a"
MOST_PANELS = 60
_LONGEST_TITLE = 36
# No dates, so that the same command gives the same file.
_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"pil_kwargs": {"compress_level": 3}},
    ".svg": {"metadata": {"Date": None}},
    ".pdf": {"metadata": {"CreationDate": None}},
}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "text.parse_math": False,  # a dollar sign in a group's name is a dollar sign
    "svg.hashsalt": "spintens",
}


def check_plot_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise UsageError(f"--plot {path}: end the name in {', '.join(_FORMATS)}.")


@dataclass(frozen=True)
class InFile:
    outputs: Outputs
    path: PathLike

    def note(self, text: str) -> None:
        self.outputs.notes.append(text)

    @contextmanager
    def figure(self, size: tuple[float, float], layout: Any = None) -> Iterator["Figure"]:
        """The figure, `size` inches, is saved when the block ends."""
        from matplotlib import style
        from matplotlib.figure import Figure

        check_plot_path(self.path)
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
            figure = Figure(size, layout=layout)
            yield figure
            with self.outputs.writing(self.path) as temporary:
                figure.savefig(
                    temporary, dpi=160, bbox_inches="tight", **_FORMATS[temporary.suffix.lower()]
                )

    @contextmanager
    def panels(self, count: int, columns: int, size: tuple[float, float]) -> Iterator[list["Axes"]]:
        with self.figure(size, "constrained") as figure:
            yield _add_panels(figure, count, columns)


@dataclass
class OnAxes:
    """A caller's Matplotlib axes, one for each panel. None is replaced by a new figure's."""

    axes: Any = None

    def note(self, text: str) -> None:
        warnings.warn(text, stacklevel=1)

    @contextmanager
    def panels(self, count: int, columns: int, size: tuple[float, float]) -> Iterator[list["Axes"]]:
        from matplotlib import pyplot, rc_context
        from matplotlib.axes import Axes

        if self.axes is None:
            # Not within the style: a notebook's backend changes the settings as it starts.
            new = _add_panels(pyplot.figure(figsize=size, layout="constrained"), count, columns)
            self.axes = new[0] if count == 1 else np.array(new)
        panels = list(np.ravel(self.axes))
        if len(panels) != count or not all(isinstance(one, Axes) for one in panels):
            raise UsageError(
                f"This picture has {count} panel{'s' * (count > 1)}, and `ax` must hold "
                "Matplotlib axes for each. Leave it out to get a new figure."
            )
        with rc_context(_STYLE):
            yield panels


Target = InFile | OnAxes


def _add_panels(figure: "Figure", count: int, columns: int) -> list["Axes"]:
    rows = -(-count // columns)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def some_of(panels: Sequence[T], target: Target) -> list[T]:
    """As many as a page can show."""
    if len(panels) > MOST_PANELS:
        target.note(f"The plot shows {MOST_PANELS} of {len(panels):,} panels, evenly spaced.")
    picks = np.linspace(0, len(panels) - 1, min(len(panels), MOST_PANELS))
    return [panels[round(pick)] for pick in picks]


def set_title(axes: "Axes", text: str, **style: Any) -> None:
    """A caller's axes were made outside the house style, and would read mathematics into it."""
    axes.set_title(text, parse_math=False, **style)


def short(title: str, room: float = _LONGEST_TITLE) -> str:
    title = printable(title)
    return title if len(title) <= room else title[: int(room) - 1] + "…"


def number(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    if 1000 <= abs(rounded) < 1e9:
        text = f"{rounded:,.0f}"
    else:
        text = (
            np.format_float_positional(rounded, trim="-")
            if 1e-6 <= abs(rounded) < 1
            else f"{rounded:g}"
        )
    return text.replace("-", "−", 1) if rounded < 0 else text


def length(metres: float, unit: str) -> str:
    if unit != "m":
        return number(metres)
    return f"{number(metres / 1000)} km" if metres >= 1000 else f"{number(metres)} m"
