"""Takes a series of lists apart into one series of items, and puts lists together again."""

from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.runtime.kernels.buffers import Numbers, arrow_of, validity
from sqlmr.runtime.kernels.on_demand import pa

Integers = npt.NDArray[np.int64]

_NEARLY_ALL = 0.95
_MANY_LISTS = 5_000
# The types that pass through Arrow unchanged, and without being copied.
_SHARED_WITH_ARROW = (pl.Boolean, pl.Int32, pl.Int64, pl.Float32, pl.Float64, pl.String, pl.Binary, pl.Date)


def _has_useful_offsets(lists: pl.Series) -> bool:
    """Whether to read Arrow's offsets. That saves a cost for each list, but PyArrow must be loaded."""
    return len(lists) >= _MANY_LISTS and isinstance(lists.dtype, pl.List) and lists.dtype.inner in _SHARED_WITH_ARROW


def _offsets(array: Any) -> Integers:
    return np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset)


def as_stored(lists: pl.Series) -> tuple[pl.Series, Integers]:
    """The items and the lengths, perhaps with items that NULL lists hide. Dropping those would copy all the others."""
    if not _has_useful_offsets(lists):
        return lists.explode(empty_as_null=False, keep_nulls=False), lengths_of(lists)
    offsets = _offsets(array := arrow_of(lists))
    return pl.Series(lists.name, array.values[offsets[0] : offsets[-1]]), np.diff(offsets)


def items_of(lists: pl.Series) -> pl.Series:
    if not _has_useful_offsets(lists):
        return lists.explode(empty_as_null=False, keep_nulls=False)
    (items, lengths), known = as_stored(lists), validity(arrow_of(lists))
    return items.filter(pl.Series(np.repeat(known, lengths))) if lengths[~known].any() else items


def lengths_of(lists: pl.Series) -> Integers:
    """A NULL list has no items."""
    if not _has_useful_offsets(lists):
        return lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    lengths = np.diff(_offsets(array := arrow_of(lists)))
    lengths[~validity(array)] = 0
    return lengths


def running_total(counts: npt.NDArray[np.generic]) -> Integers:
    """The sum of the counts before each one, and then of all. Of lengths, these are the lists' offsets."""
    totals = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=totals[1:])
    return totals


def owners_by_length(lengths: Integers) -> Integers:
    """For each item, the number of its list."""
    return np.repeat(np.arange(len(lengths)), lengths)


def owners(lists: pl.Series) -> pl.Series:
    """For each item, the row of its list."""
    return pl.Series(owners_by_length(lengths_of(lists)))


def for_each_item(values: pl.Series, lengths: Integers) -> pl.Series:
    """Each list's value, once for each of its items."""
    if values.dtype not in (pl.Int32, pl.Int64, pl.Float64) or len(values) < _MANY_LISTS:
        return values.gather(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths))
    numbers, known = Numbers.of(values)
    repeated = np.repeat(numbers, lengths)
    return Numbers(repeated, np.repeat(known, lengths)).series() if lengths[~known].any() else pl.Series(repeated)


def places_by_length(lengths: Integers) -> Integers:
    """For each item, how many of its list come before it."""
    offsets = running_total(lengths)
    places: Integers = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    return places


def positions(lists: pl.Series) -> pl.Series:
    """For each item, its position in its list, from 1."""
    return pl.Series(places_by_length(lengths_of(lists)) + 1)


def lists_of(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Consecutive items as lists of the given lengths. A NULL length gives a NULL list.

    Only Arrow builds lists from offsets. For the types that it lacks, it makes lists of the items' indexes.
    """
    # By way of Polars, since PyArrow imports pandas to look at a NumPy array.
    counts, known = Numbers.of(lengths)
    offsets, nulls = pl.Series(running_total(counts * known)).to_arrow(), pl.Series(~known).to_arrow()
    if items.dtype in _SHARED_WITH_ARROW:
        values = items.to_arrow(compat_level=pl.CompatLevel.newest())
        return pl.Series(pa.LargeListArray.from_arrays(offsets, values, mask=nulls))
    indexes = pl.int_range(len(items), dtype=pl.UInt32, eager=True).to_arrow()
    lists = pl.Series(pa.LargeListArray.from_arrays(offsets, indexes, mask=nulls))
    return lists.list.eval(pl.element().map_batches(items.gather, items.dtype, is_elementwise=True))


def count_true(mask: pl.Series, lengths: Integers) -> Integers:
    """For each list, how many of its items are true in the mask."""
    is_true, offsets = mask.fill_null(False).to_numpy(), running_total(lengths)
    if np.count_nonzero(is_true) < _NEARLY_ALL * len(is_true):
        return np.diff(running_total(is_true).take(offsets))
    losers = np.searchsorted(offsets, np.flatnonzero(~is_true), "right") - 1
    return lengths - np.bincount(losers, minlength=len(lengths))


def filtered(lists: pl.Series, items: pl.Series, keep: pl.Series) -> pl.Series:
    """The lists, whose items are `items`, with only those for which `keep` is true."""
    kept = pl.Series(count_true(keep, lengths_of(lists)))
    return lists_of(items.filter(keep), kept.zip_with(lists.is_not_null(), kept.clear(1)))
