"""A layer as CSV, for spreadsheets."""

from pathlib import Path

from geopandas import GeoDataFrame

from spintens.io.write.names import unused

# A spreadsheet runs a cell that starts like this, unless it is a signed number.
_FORMULA = r"^(?![+-][\d., ]*(?:[eE][+-]?\d+)?%?\Z)(?=\s*[=+\-@]|[\t\r])"
_LONGEST_CELL = 32_767


def write_csv(path: Path, layer: GeoDataFrame) -> list[str]:
    """Returns notes."""
    notes = []
    shapes, located_by = layer.geometry, layer.attrs.get("located_by")
    table = layer.drop(columns=shapes.name)
    if "geometry" not in table:  # the field had to yield its name to the shapes
        table = table.rename(columns={"geometry_": "geometry"})
    for column, dtype in table.dtypes.items():
        if dtype.kind not in "biufM":
            text = table[column].astype(object).map(_text, na_action="ignore")
            table[column] = text.astype("string[python]").str.replace(_FORMULA, "'", regex=True)
    table.columns = table.columns.astype("string[python]").str.replace(_FORMULA, "'", regex=True)

    if located_by:
        places = {}
    elif (shapes.geom_type.dropna() == "Point").all():
        names = ("longitude", "latitude") if layer.crs and layer.crs.is_geographic else ("x", "y")
        places = dict(zip(names, (shapes.x, shapes.y), strict=True))
    else:
        places = {"wkt": shapes.to_wkt(rounding_precision=-1)}
        if places["wkt"].str.len().max() > _LONGEST_CELL:
            places = {}
            notes.append(f"{path.name} has no shapes: some are too long for a spreadsheet.")
    for name, values in places.items():
        namesakes = table.columns[table.columns.str.casefold() == name]
        if not any(table[column].equals(values) for column in namesakes):
            table[unused(name, table.columns)] = values
    table.to_csv(path, index=False, encoding="utf-8-sig")  # Excel needs the mark to read UTF-8
    return notes


def _text(cell: object) -> str:
    return cell.hex() if isinstance(cell, bytes) else str(cell)
