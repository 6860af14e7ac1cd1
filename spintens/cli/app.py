"""The program: its commands, and how it ends."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from spintens.cli.options import AXIS, INPUT, METHOD, OUTPUT
from spintens.errors import SpintensError
from spintens.version import __version__

# Each is the function of that name in the module of that name.
COMMANDS = [
    "select",
    "estimate",
    "fem-density",
    "cluster",
    "compare",
    "validate",
    "contour",
    "simulate",
]
_INSTEAD = {
    ("fem-density", "--bandwidth"): "Give the length as --smoothing.",
    ("select", "--bandwidth"): "Leave it out: select chooses the bandwidth.",
}


class _Sectioned(TyperCommand):
    """Plain help in sections. Rich's takes twice as long to show, and twice the lines."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {INPUT: [], METHOD: [], AXIS: []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                section = getattr(parameter, "rich_help_panel", None) or OUTPUT
                sections.setdefault(section, []).append(record)
        for section, records in sections.items():
            if records:
                with formatter.section(section):
                    formatter.write_dl(records)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spintens {__version__}")
        raise typer.Exit


def _spintens(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Intensity maps from event locations, with the smoothing chosen from the data.

    \b
    Examples:
      spintens estimate thefts.csv -w city.gpkg -o thefts.tif --plot thefts.png
      spintens cluster thefts.csv -w city.gpkg -o hot-spots.gpkg
      spintens estimate --help
    """


def build(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_spintens,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        module = name.replace("-", "_")
        app.command(name, cls=_Sectioned)(getattr(import_module(f"spintens.cli.{module}"), module))
    return app


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    # Only the command that runs is built: Typer takes a while over each option.
    app = build([name for name in COMMANDS if name in arguments[:1]] or COMMANDS)
    try:
        return app(arguments or ["--help"], prog_name="spintens", standalone_mode=False) or 0
    except SpintensError as error:
        return _fail(str(error), error.exit_status)
    except typer.TyperException as error:
        return _fail(
            _of_other_commands(error, arguments) or error.format_message(), error.exit_code
        )
    except MemoryError:
        return _fail("Out of memory. Use fewer points or a coarser grid or mesh.", 1)
    except OSError as error:
        return _fail(str(error), 1)


def _of_other_commands(error: Exception, arguments: Sequence[str]) -> str | None:
    """Such an option is no misspelling, so the names that resemble it would mislead."""
    option, asked = getattr(error, "option_name", None), arguments[0]
    if option is None or asked not in COMMANDS:
        return None
    commands = typer.main.get_group(build()).commands
    takers = [name for name in COMMANDS if any(option in p.opts for p in commands[name].params)]
    if not takers or asked in takers:
        return None
    remedy = _INSTEAD.get((asked, option), f"See `spintens {asked} --help`.")
    return f"{option} is not an option of {asked}, but of {', '.join(takers)}. {remedy}"


def _fail(message: str, status: int) -> int:
    print("Error:", *message.splitlines(), file=sys.stderr)
    return status


def main() -> None:
    # Our matrices are small. On a busy machine, BLAS threads spin and cost half as much again.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A polite kill or a closed terminal unwinds like Ctrl-C, and so removes unfinished files.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    status = run(sys.argv[1:])

    gc.freeze()  # spares the exit a tenth of a second of collecting garbage
    sys.exit(status)
