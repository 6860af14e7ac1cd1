"""How many replicates were observed, including those in which no event is left."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa

from spintens.errors import DataError
from spintens.geometry.arrays import Ints
from spintens.io.read.cells import distinct_values, flat
from spintens.io.read.filter import Filter
from spintens.io.read.formats.layer import Layer, listed
from spintens.io.read.labels import labels
from spintens.io.read.source import Source
from spintens.io.read.times import read_times

_EXAMPLES = 2000  # rows of each batch, besides one for each replicate


def count_replicates(
    layer: Layer, source: Source, field: str, names: list[str]
) -> tuple[int, list[str]]:
    """Their number, and notes on it. `names` are those of the rows that were read."""
    if source.replicates is not None:
        if source.replicates < len(names):
            raise DataError(
                f"--replicates {source.replicates} is fewer than the {len(names):,} values of "
                f"{field!r}. Count them all, or drop it."
            )
        return source.replicates, []
    in_file, allowed = _unfiltered(layer, source, field) if source.where else (names, [])
    notes, known = [], set(names)
    if emptied := [name for name in allowed if name not in known]:
        notes.append(
            f"--where leaves no row with {listed(emptied, 10)} in {field!r}. Each still counts "
            "as a replicate; --replicates sets their number."
        )
    names = names + emptied
    if all(re.fullmatch(r"\d{1,9}", name) for name in names):
        numbers, present = [int(name) for name in names], {name.lstrip("0") for name in in_file}
        span = range(min(numbers) + 1, max(numbers))
        if len(span) < 2 * len(names) and (gaps := [str(n) for n in span if str(n) not in present]):
            notes.append(
                f"No row has {listed(gaps, 10)} in {field!r}. If such a replicate was observed "
                f"and had no events, count it too: --replicates {len(names) + len(gaps)}."
            )
    return len(names), notes


def _unfiltered(layer: Layer, source: Source, field: str) -> tuple[list[str], list[str]]:
    """All the replicates, and those that the filter allows: `year > 2015 AND mag = 4` has both.

    A row is allowed if it passes once it has a passing row's values in all the fields that do not
    describe its replicate.
    """
    where = str(source.where)
    condition = Filter(where, layer)
    tested = condition.fields
    columns = list(dict.fromkeys([field, *tested]))
    examples = [_examples(table.select(columns), field) for table in layer.tables(columns) if table]
    table = pa.concat_tables(examples, promote_options="permissive")
    replicate = labels(flat(table[field]), field)
    free = [c for c in columns if not _describes(flat(table[c]), replicate.codes, source)]
    if set(tested) <= set(free):
        return replicate.names, replicate.names
    passing = next(filter(len, layer.tables(columns, where))).take(np.zeros(len(table), int))
    mixed = pa.table({name: (passing if name in free else table)[name] for name in columns})
    passed = condition.apply(mixed)
    return replicate.names, labels(flat(passed[field]), field).names


def _examples(table: pa.Table, field: str) -> pa.Table:
    firsts = np.unique(distinct_values(flat(table[field]))[1], return_index=True)[1]
    return table.take(np.union1d(firsts, np.arange(0, len(table), len(table) // _EXAMPLES + 1)))


def _describes(column: pa.Array, replicate: Ints, source: Source) -> bool:
    """Whether each replicate has one value, as of a season, or its own range, as of dates."""
    count, value = len(np.unique(replicate)), distinct_values(column)[1]
    if len(set(zip(replicate, value, strict=True))) == count:
        return True
    with suppress(DataError):  # dates in no certain order
        times = read_times(column, "", source.date_order)[0]
        known = np.isfinite(times) & (replicate >= 0)
        in_order = replicate[known][np.lexsort([replicate[known], times[known]])]
        return 0 < int(np.count_nonzero(np.diff(in_order))) < len(np.unique(in_order))
    return False
