"""The report beside an output. map.tif and map.gpkg both imply map.report.json.

That name is map.tif's. Any other output takes it only where it is free, and says in the report
whose it is, under the key `output`. So writing one file never costs another its report.
"""

import json
from pathlib import Path

from spintens.api.reading import PathLike
from spintens.api.report import Report, as_text
from spintens.io.write.outputs import Outputs

_RASTER, _ENDING = ".tif", ".report.json"


def claim_beside(outputs: Outputs, output: PathLike) -> None:
    output = Path(output)
    path = output.with_suffix(_ENDING)
    if output.suffix == _RASTER or not _rival(output, path):
        outputs.claim(path)


def write_beside(outputs: Outputs, output: PathLike, report: Report) -> Report:
    """Returns the report as it was saved."""
    output = Path(output)
    usual = path = output.with_suffix(_ENDING)
    rival, notes = _rival(output, usual), []
    if output.suffix != _RASTER:
        report = report | {"output": output.name if rival else output.suffix}
        if rival:
            path = _spare_name(output, report["command"])
            notes = [f"{usual} is the report of {rival}, so this one is {path}."]
    elif rival:
        theirs = _read(usual) | {"output": rival.name}
        moved = _spare_name(rival, theirs["command"])
        outputs.write_text(moved, as_text(theirs))
        notes = [f"The report of {rival} is now {moved}."]
    report = report | {"notes": [*report["notes"], *notes]}
    outputs.write_text(path, as_text(report))
    return report


def _spare_name(output: Path, command: str) -> Path:
    path = output.with_suffix(f".{command}{_ENDING}")
    return output.with_suffix(output.suffix + _ENDING) if _rival(output, path) else path


def _rival(output: Path, path: Path) -> Path | None:
    """The other file, if there is one, whose report is at `path`."""
    report = _read(path)
    name = str(report.get("output", _RASTER))
    owner = path.parent / (path.name.removesuffix(_ENDING) + name if name[:1] == "." else name)
    return owner if report and owner != output and owner.is_file() else None


def _read(path: Path) -> Report:
    """Empty, unless there is a report."""
    try:
        report = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return report if isinstance(report, dict) and "command" in report else {}
