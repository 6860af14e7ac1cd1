"""Reading more events than fit in memory.

A first pass picks enough rows to settle the frame, window and axis as a small input would. A
second places every row there, counts it, and keeps a sample on which to choose the smoothing.
"""

from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from spintens.geometry.arrays import Floats, Ints
from spintens.io.read.events import Events, account
from spintens.io.read.inputs import placers
from spintens.io.read.parts import Part, Parts
from spintens.io.read.placing import Placer, Tally
from spintens.io.read.records import Input, Records
from spintens.io.read.summary import Distinct, Summary

SAMPLE_ROWS = 200_000
_FEWEST_ROWS = 3_000  # in a group's sample, and among its hashes
_HASHES = 1 << 20
_WITNESSES = 1_000  # for each batch, besides the extremes
_OUTERMOST, _ALIKE = 100, 8  # rows at each end of a coordinate, and of those with one value

Summaries = dict[str, Summary]  # by group; "" without groups


@dataclass(frozen=True, eq=False)
class BatchedEvents(Events):
    """`pattern` and `groups` are a sample; the counts are of all the events."""

    parts: Parts = field(repr=False)
    placer: Placer = field(repr=False)
    summaries: Summaries = field(repr=False)
    locations: Distinct = field(repr=False)

    @property
    def distinct(self) -> int:
        return min(self.locations.count, self.counts.used)


def read_in_batches(origin: Input) -> BatchedEvents:
    parts, name = Parts(origin), origin.layer.name
    witnesses = [table for tables in parts.map(_witnesses, "Surveying") for table in tables]
    if not witnesses:
        raise origin.layer.empty(origin.source.where)
    records = origin.decode(pa.concat_tables(witnesses, promote_options="permissive"), name)
    ((placer, _),) = placers([origin], [records])
    count = len(placer.groups) or 1
    sizes = [max(size // count, min(size, _FEWEST_ROWS)) for size in (SAMPLE_ROWS, _HASHES)]
    tally, summaries = reduce(_joined, parts.map(partial(_summarise, placer, sizes), "Reading"))
    scale = placer.scale
    if scale and tally.outside[scale.range_name] and not origin.source.has_range:
        # The survey missed the first or the last event in the window.
        ((placer, _),) = placers([origin], [records], tally.span)
        tally, summaries = reduce(_joined, parts.map(partial(_summarise, placer, sizes), "Reading"))
    placer.check(tally, records, name)

    summaries = {label: summaries[label] for label in placer.groups or [""] if label in summaries}
    locations = _all_locations(summaries)
    excerpts = [summary.excerpt for summary in summaries.values()]
    columns = np.vstack([excerpt.columns for excerpt in excerpts])
    xy, z = (columns[:, :-2], columns[:, -2]) if placer.scale else (columns[:, :-1], None)
    sample = placer.pattern(
        np.ascontiguousarray(xy),
        np.concatenate([excerpt.weights for excerpt in excerpts]),
        columns[:, -1].astype(np.intp) if placer.replicate_names else None,
        z,
    )
    rows = np.split(np.arange(len(sample)), np.cumsum([len(e.weights) for e in excerpts])[:-1])
    groups: dict[str, Ints] = dict(zip(summaries, rows, strict=True)) if placer.groups else {}
    shared = account(origin, placer, tally, groups)
    if not all(summary.distinct.is_exact for summary in summaries.values()):
        error = 2 / np.sqrt(locations.size)
        shared["notes"].append(
            f"The points were read in batches, so `distinct` is an estimate, good to {error:.1%}."
        )
    shared |= {"parts": parts, "placer": placer, "summaries": summaries, "locations": locations}
    sample = replace(sample, share=min(excerpt.share for excerpt in excerpts))
    return BatchedEvents(sample, **shared, placed=None)


def _all_locations(summaries: Summaries) -> Distinct:
    counts = [summary.distinct for summary in summaries.values()]
    if all(count.is_exact for count in counts):  # then so is their union
        hashes = np.concatenate([count.smallest for count in counts])
        return Distinct(len(hashes) + 1, hashes[:0]).including(hashes)
    return reduce(lambda whole, count: whole.including(count.smallest), counts)


def _witnesses(part: Part) -> list[pa.Table]:
    return [
        table.take(np.union1d(records.row[_extremes(records)], _evenly(len(table))))
        for table, records in part.decoded()
    ]


def _evenly(rows: int) -> Ints:
    return np.arange(0, rows, rows // _WITNESSES + 1)


def _extremes(records: Records) -> Ints:
    """The rows on which the extent, the period and the lists of labels depend."""
    if not len(records):
        return np.empty(0, np.intp)
    x, y = records.xy[:, 0], records.xy[:, -1]
    # Stand-ins for "unknown", such as (0, 0) and -999, must not hide the true extremes.
    is_real = (x != 0) | (y != 0)
    is_degrees = is_real & (np.abs(x) <= 360) & (np.abs(y) <= 90)
    rows = [is_real.argmin(), is_degrees.argmin()]
    real = np.flatnonzero(is_degrees if is_degrees.mean() > 0.5 else is_real)
    x, y = (x, y) if len(real) == len(x) else (x[real], y[real])
    for values in (x + y, x - y, x * x + y * y) if len(real) else ():
        rows += [real[values.argmin()], real[values.argmax()]]
    for along in (x, -x, y, -y) if len(real) else ():
        rows += real[_lowest(along)].tolist()
    if records.z is not None:
        rows += [*_lowest(records.z), *_lowest(-records.z)]
    for labels in filter(None, (records.replicate, records.group)):
        rows += pd.Series(labels.codes).drop_duplicates().index.tolist()
    return np.array(rows)


def _lowest(values: Floats) -> Ints:
    """Enough rows to tell strays from the true end, however often a stray is repeated."""
    rows = np.flatnonzero(values <= np.quantile(values[_evenly(len(values))], 0.02))
    rising = pd.Series(values[rows], rows).sort_values()
    return rising.groupby(rising).head(_ALIKE).index.to_numpy()[:_OUTERMOST]


def _summarise(placer: Placer, sizes: list[int], part: Part) -> tuple[Tally, Summaries]:
    tally, summaries = Tally(), Summaries()
    for placed in part.placed(placer):
        tally += placed.tally
        for label, pattern in placed.by_group().items():
            so_far = summaries.get(label) or Summary.empty(pattern, *sizes)
            summaries[label] = so_far.including(pattern)
    return tally, summaries


def _joined(
    one: tuple[Tally, Summaries], other: tuple[Tally, Summaries]
) -> tuple[Tally, Summaries]:
    both = {label: one[1][label] + other[1][label] for label in one[1].keys() & other[1].keys()}
    return one[0] + other[0], one[1] | other[1] | both
