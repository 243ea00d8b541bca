"""Takes a series of lists apart into one series of items, and puts lists together again."""

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa


def items_of(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _offsets(lengths: pl.Series) -> npt.NDArray[np.int64]:
    """Where each list starts among the items, and then where the last ends."""
    return np.concatenate([[0], lengths.fill_null(0).to_numpy().cumsum(dtype=np.int64)])


def owners(lists: pl.Series) -> pl.Series:
    """For each item, the row of its list."""
    return pl.Series(np.repeat(np.arange(len(lists)), lists.list.len().fill_null(0).to_numpy()))


def positions(lists: pl.Series) -> pl.Series:
    """For each item, its position in its list, from 1."""
    offsets = _offsets(lists.list.len())
    return pl.Series(np.arange(1, offsets[-1] + 1) - np.repeat(offsets[:-1], np.diff(offsets)))


def lists_of(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Consecutive items as lists of the given lengths. A NULL length gives a NULL list.

    Only Arrow builds lists from offsets, and it lacks some of Polars' types, so it makes lists of the items' indexes.
    """
    indexes = np.arange(len(items), dtype=np.uint32)
    lists = pl.Series(pa.LargeListArray.from_arrays(_offsets(lengths), indexes, mask=lengths.is_null().to_arrow()))
    return lists.list.eval(pl.element().map_batches(items.gather, items.dtype, is_elementwise=True))


def filtered(lists: pl.Series, items: pl.Series, keep: pl.Series) -> pl.Series:
    """The lists, whose items are `items`, with only those for which `keep` is true."""
    lengths = lists.list.len()
    kept = pl.Series(np.diff(_offsets(keep.fill_null(False))[_offsets(lengths)]))
    return lists_of(items.filter(keep), kept.zip_with(lengths.is_not_null(), kept.clear(1)))
