"""Finds the leading rows of each group without sorting the others.

To keep the first N, a group's rows are dealt into N classes by a hash of their sort key. The classes' least keys are N
different keys, so no row after the greatest of them can be among the first N. That takes two passes and no comparison
sort, and leaves about N ln N rows of a group.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.runtime.kernels.dtypes import col, huge, name_of
from sqlmr.runtime.kernels.flat_lists import Integers
from sqlmr.runtime.kernels.ordering import equality_key, sort, sort_arguments
from sqlmr.runtime.kernels.packed_keys import KeyValues, packed

_GREATEST = np.iinfo(np.int64).max
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# With no more rows than this for each one that is wanted, further sort keys are left to the sort.
_FEW_ENOUGH = 2


def group_limit(rows: pl.DataFrame, keys: Sequence[Column], order: Sequence[SortKey], count: int) -> pl.DataFrame:
    """The rows with a dense rank of up to `count` in their group, and some others, in the order in which they came."""
    return rows[_candidates(rows, group_numbers(rows, keys), order, count)] if rows.height > count else rows


def is_leading(rows: pl.DataFrame, groups: Integers, order: Sequence[SortKey], *, last: bool) -> pl.Series:
    """Marks the row of each group that a stable sort would put first, or last."""
    marks = np.zeros(rows.height, np.bool_)
    if rows.height:
        places = _candidates(rows, groups, [key.reversed() for key in order] if last else order, 1)
        is_tied = np.bincount(groups[places])[groups[places]] > 1
        marks[places[~is_tied]] = True
        tied = places[is_tied]
        numbered = rows[tied].with_columns(place=tied, group=groups[tied])
        group = pl.col("group")
        winners = sort(numbered.lazy(), order).filter(group.is_last_distinct() if last else group.is_first_distinct())
        marks[winners.select("place").collect().to_series().to_numpy()] = True
    return pl.Series(marks)


def group_numbers(rows: pl.DataFrame, keys: Sequence[Column]) -> Integers:
    """For each row, the number of its group. They count from 0 without gaps."""
    if not keys or rows.is_empty():
        return np.zeros(rows.height, np.int64)
    values = rows.select(equality_key(col(key), key.type).alias(name_of(key)) for key in keys)
    codes = packed([KeyValues(column) for column in values])
    if codes is None or (codes >= 4 * rows.height).any():
        codes = values.with_row_index("row").select(pl.col("row").first().over(values.columns)).to_series()
    sparse = codes.cast(pl.Int64).to_numpy()
    is_used = np.zeros(sparse.max() + 1, np.bool_)
    is_used[sparse] = True
    return sparse if is_used.all() else (np.cumsum(is_used) - 1)[sparse]


def _candidates(rows: pl.DataFrame, groups: Integers, order: Sequence[SortKey], count: int) -> Integers:
    """The places of the rows to keep. Each further sort key is only looked at if those before it leave many."""
    places, group_count = np.arange(rows.height), int(groups.max()) + 1
    by, descending, nulls_last = sort_arguments(order)
    keys = rows.select(key.alias(str(number)) for number, key in enumerate(by))
    if group_count * count > rows.height:
        return places
    for width in range(1, len(by) + 1):
        codes = packed(list(map(KeyValues, keys.get_columns()[:width], descending, nulls_last)))
        if codes is None:
            break
        kept = np.flatnonzero(_may_lead(_in_64_bits(codes), groups, group_count, count))
        places = places[kept]
        if width == len(by) or len(places) <= _FEW_ENOUGH * group_count * count:
            break
        keys, groups = keys[kept], groups[kept]
    return places


def _in_64_bits(codes: pl.Series) -> Integers:
    """Wider codes lose their last digits, which only makes more of them tie."""
    if codes.dtype == pl.Int128:
        greatest = codes.max()
        assert isinstance(greatest, int)
        codes = pl.select(pl.lit(codes) // huge((greatest >> 62) + 1)).to_series()
    return codes.cast(pl.Int64).to_numpy()


def _may_lead(codes: Integers, groups: Integers, group_count: int, count: int) -> NDArray[np.bool_]:
    slots = groups
    if count > 1:
        hashes = codes.view(np.uint64) * _MIXER
        hashes >>= np.uint64(32)
        hashes *= np.uint64(count)
        hashes >>= np.uint64(32)
        slots = groups * count + hashes.view(np.int64)
    least = np.full(group_count * count, _GREATEST)
    np.minimum.at(least, slots, codes)
    may_lead: NDArray[np.bool_] = codes <= least.reshape(group_count, count).max(axis=1)[groups]
    return may_lead
