"""Opening what a Source names, and settling all that its rows have in common."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from pyproj import CRS

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Floats
from spintens.geometry.frame import Frame
from spintens.geometry.projection import WGS84, project
from spintens.geometry.strays import stray_places
from spintens.geometry.window import LineWindow
from spintens.io.read.area import Outline, outline_of, read_outline
from spintens.io.read.axes import Scale, depth_scale, number_scale, without_strays
from spintens.io.read.coordinates import (
    Coordinates,
    check_projected,
    interpret,
    no_crs,
    zero_is_blank,
)
from spintens.io.read.dates import date_scale
from spintens.io.read.formats.layer import Request, listed
from spintens.io.read.formats.opening import Dataset, is_path, open_layer
from spintens.io.read.placing import Located, Placer, is_among
from spintens.io.read.precision import with_places
from spintens.io.read.records import Input, Records, agreeing
from spintens.io.read.replicates import count_replicates
from spintens.io.read.setting import settle
from spintens.io.read.source import Source

MAX_GROUPS = 5_000


def open_inputs(sources: Sequence[Source]) -> list[Input]:
    """All get the first window that any of them has."""
    opened, area = [], None
    for source in sources:
        fields, order = source.coordinate_fields, source.date_order
        request = Request("point", source.layer, "--layer", fields, source.encoding, order)
        dataset = Dataset(source.points, request) if is_path(source.points) else None
        layer = dataset.choose(request) if dataset else open_layer(source.points, request)
        area = area or _read_area(source, dataset)
        opened.append((source, layer))
    return [Input(source, layer, area) for source, layer in opened]


def _read_area(source: Source, points: Dataset | None) -> Outline | LineWindow | None:
    request = Request("polygon", source.window_layer, "--window-layer", encoding=source.encoding)
    if source.window is not None:
        return read_outline(source.window, request, source.window_where)
    if points and not source.surface and (source.window_layer or points.has("window")):
        layer = points.choose(replace(request, layer=source.window_layer or "window"))
        return outline_of(layer, source.window_where)
    if source.window_layer or source.window_where:
        option = "--window-layer" if source.window_layer else "--window-where"
        raise UsageError(f"{option} has no effect without a window. Give one with --window.")
    return None


def placers(
    inputs: Sequence[Input], records: Sequence[Records], span: Sequence[float] = ()
) -> list[tuple[Placer, Located]]:
    """`records` are each input's, or enough of them to stand for all.

    `span` has further times or depths that the third axis must cover.
    """
    area = inputs[0].area
    outline = area if isinstance(area, Outline) else None
    read = [_coordinates(origin, own, outline) for origin, own in zip(inputs, records, strict=True)]
    coordinates = [own for own, _ in read]
    if len({own.crs is None for own in coordinates}) > 1:
        raise DataError("One input has a CRS and the other has none. Give both with --src-crs.")
    usable = [own.possible(rows) for own, rows in zip(coordinates, records, strict=True)]
    for origin, rows in zip(inputs, usable, strict=True):
        _check_some_left(rows, origin.layer.name)
    points = [(rows.xy, own.crs) for rows, own in zip(usable, coordinates, strict=True)]
    strays = _strays(points) if area is None else [xy[:0] for xy, _ in points]
    near = [
        (xy[~is_among(xy, far)] if len(far) else xy, crs)
        for (xy, crs), far in zip(points, strays, strict=True)
    ]
    setting = settle(near, area)
    shared = []
    if area is None and setting.frame.spherical:
        shared.append("The points spread too far for a plane, so the window is the whole globe.")
    crs = setting.frame.source_crs
    if outline and outline.files and not outline.crs and crs and not inputs[0].given_crs:
        shared.append(f"The window states no CRS, and was taken to be in the points', {crs.name}.")
    each = []
    for origin, rows, far, (own, notes) in zip(inputs, usable, strays, read, strict=True):
        names = rows.replicate.names if rows.replicate else []
        count, remarks = origin.source.replicates or 1, list[str]()
        if field := origin.fields.get("replicate"):
            count, remarks = count_replicates(origin.layer, origin.source, field, names)
        notes += remarks + shared
        placer = Placer(setting, own, far, names, count, _groups(origin, rows), notes)
        each.append(with_places(placer, rows, origin.source))
    if usable[0].z is None:
        return each
    inside = [located.records for _, located in each]
    scale = _scale(inputs[0], usable, inside, span, setting.frame)
    return [(replace(p, scale=scale, notes=[*p.notes, *scale.notes]), own) for p, own in each]


def _strays(points: Sequence[tuple[Floats, CRS | None]]) -> list[Floats]:
    """Each input's places that lie far from the points of all the inputs."""
    (first, crs), none = points[0], [xy[:0] for xy, _ in points]
    if any(xy.shape[1] != 2 for xy, _ in points):
        return none
    alike = [xy for xy, _ in points]
    if any(own != crs for _, own in points):
        alike, crs = [project(xy, own or WGS84, WGS84) for xy, own in points], WGS84
    pooled = np.vstack(alike) if len(points) > 1 else first
    if not np.isfinite(pooled).all():
        return none
    far = stray_places(pooled, in_degrees=bool(crs and crs.is_geographic))
    found = [is_among(xy, far) for xy in alike]
    if any(rows.all() for rows in found):
        return none
    return [xy[rows] for (xy, _), rows in zip(points, found, strict=True)]


def _scale(
    origin: Input,
    records: Sequence[Records],
    inside: Sequence[Records],
    span: Sequence[float],
    frame: Frame,
) -> Scale:
    if len(forms := {own.time_form for own in records}) > 1:
        raise DataError(f"The inputs' times are of different kinds: {listed(sorted(forms))}.")
    if frame.crs is None and records[0].xy.shape[1] == 1:
        raise UsageError("Points on a line take no third axis. Pass it as a second column.")
    form, source = forms.pop(), origin.source
    scale_of = partial(number_scale, source=source)
    if not form:
        field = origin.fields["z_field"]
        scale_of = partial(depth_scale, source=source, field=field, frame=frame)
    elif form != "number":
        scale_of = partial(date_scale, source=source, clock_only=form == "clock")
    z = np.concatenate([*(own.z for own in inside if own.z is not None), span])
    if not source.has_range and form != "clock" and len(z):
        return without_strays(z, form, scale_of)
    return scale_of(np.concatenate([own.z for own in records if own.z is not None]))


def _check_some_left(records: Records, name: str) -> None:
    if not len(records):
        faults = " and ".join(f"{n:,} {agreeing(n, fault)}" for fault, n in records.missing.items())
        raise DataError(f"No row of {name} can be used: {faults}. Check the file and its fields.")


def _coordinates(
    origin: Input, records: Records, outline: Outline | None
) -> tuple[Coordinates, list[str]]:
    locator, given, name = origin.locator, origin.given_crs, origin.layer.name
    _check_some_left(records, name)
    xy, notes = records.xy, list(locator.notes)
    crs: CRS | None = None
    if xy.shape[1] == 1 and given:
        raise UsageError("Points on a line have no CRS. Drop src_crs.")
    if xy.shape[1] == 2 and not origin.source.plain:
        if given and given.is_projected:
            check_projected(xy, given, locator.crs, outline, name)
        if locator.latitude_first and not given:
            raise DataError(
                f"--x-field {locator.columns[0]}: x is the longitude, so the fields seem to be "
                "swapped. Exchange them, or add --src-crs EPSG:4326 if their names are wrong."
            )
        assumed = locator.crs_assumed and not given
        crs, guesses = interpret(xy, given or locator.crs, assumed, outline, name)
        notes += guesses
        if crs is None and (not origin.layer.bare or (outline and outline.crs)):
            raise no_crs(xy, name, outline)
        stated = None if locator.crs_assumed else locator.crs
        if given and stated and not given.equals(stated, ignore_axis_order=True):
            notes.append(f"{name} states {stated.name}; --src-crs overrides that.")
    for labels in filter(None, (records.group, records.replicate)):
        notes += [
            f"{one!r} and {other!r} count as different values, though they are much alike."
            for one, other in labels.lookalikes()[:5]
        ]
    return Coordinates(crs, zero_is_blank(xy, crs, outline)), notes


def _groups(origin: Input, records: Records) -> list[str]:
    names = records.group.names if records.group else []
    if len(names) > MAX_GROUPS:
        raise DataError(
            f"{origin.fields['by']!r} has {len(names):,} values, and the limit is "
            f"{MAX_GROUPS:,} groups. Choose a field of categories, or narrow it with --where."
        )
    return names
