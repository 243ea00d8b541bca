"""Takes a series of lists apart into one series of items, and puts lists together again."""

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.runtime.kernels.on_demand import pa

Integers = npt.NDArray[np.int64]

_NEARLY_ALL = 0.95
# The types that pass through Arrow unchanged, and without being copied.
_SHARED_WITH_ARROW = (pl.Boolean, pl.Int32, pl.Int64, pl.Float32, pl.Float64, pl.String, pl.Binary, pl.Date)


def items_of(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def lengths_of(lists: pl.Series) -> Integers:
    """A NULL list has no items."""
    return lists.list.len().fill_null(0).to_numpy().astype(np.int64)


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
    if values.dtype not in (pl.Int32, pl.Int64, pl.Float64):
        return values.gather(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths))
    repeated = pl.Series(np.repeat(values.fill_null(0).to_numpy(), lengths))
    if not lengths[values.is_null().to_numpy()].any():
        return repeated
    return repeated.zip_with(pl.Series(np.repeat(values.is_not_null().to_numpy(), lengths)), repeated.clear(1))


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
    offsets, nulls = pl.Series(running_total(lengths.fill_null(0).to_numpy())).to_arrow(), lengths.is_null().to_arrow()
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
