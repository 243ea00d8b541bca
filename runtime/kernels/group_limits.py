"""Finds the leading rows of each group without sorting the others.

To keep the first N, a group's rows are dealt into N classes by a hash of their sort key. The classes' least keys are N
different keys, so no row after the greatest of them can be among the first N. That takes two passes and no comparison
sort, and leaves about N ln N rows of a group.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.compiler.algebra.scalars import Column, Scalar, SortKey
from sqlmr.runtime.kernels.dtypes import col, huge, name_of
from sqlmr.runtime.kernels.flat_lists import Integers
from sqlmr.runtime.kernels.ordering import equality_key, hash_of, sort, sort_arguments
from sqlmr.runtime.kernels.packed_keys import KeyValues, packed
from sqlmr.runtime.kernels.text_bytes import leading_bytes

_GREATEST = np.iinfo(np.int64).max
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# With no more rows than this for each one that is wanted, further sort keys are left to the sort.
_FEW_ENOUGH = 2
# Integer keys number their own groups if they span no more than so many values for each row.
_SPARSEST = 4
# If they span fewer values than one in so many rows, it costs less to leave the gaps between them.
_ROWS_PER_NUMBER = 64
_MOST_SLOT_BITS = 21
# No shuffle hashes with this seed, so the rows of one bucket still use all slots.
_SEED = 7919


def group_limit(rows: pl.DataFrame, keys: Sequence[Column], order: Sequence[SortKey], count: int) -> pl.DataFrame:
    """The rows with a dense rank of up to `count` in their group, and some others, in the order in which they came."""
    return rows[candidates(rows, group_numbers(rows, keys), order, count)] if rows.height > count else rows


def leaders(
    rows: pl.DataFrame, groups: Integers, order: Sequence[SortKey], condition: Scalar | None, *, last: bool
) -> Integers:
    """The place of the row of each group that a stable sort would put first, or last, among those that pass."""
    keys = rows.select(list({name_of(column) for key in order for column in key.columns}) or rows.columns[0])
    if isinstance(condition, Column) and not (passes := rows[name_of(condition)].fill_null(False)).all():
        passing = np.flatnonzero(passes.to_numpy())
        return passing.take(leaders(keys.filter(passes), groups.take(passing), order, None, last=last))
    if keys.is_empty():
        return np.zeros(0, np.int64)
    places, are_peers = _pruned(keys, groups, [key.reversed() if last else key for key in order], 1)
    if not are_peers:
        is_tied = np.bincount(groups[places])[groups[places]] > 1
        tied = sort(keys[places[is_tied]].with_columns(place=places[is_tied]).lazy(), order).select("place")
        places = np.concatenate([places[~is_tied], tied.collect().to_series().to_numpy()])
    places, owners = (each if last else each[::-1] for each in (places, groups.take(places)))
    found = np.full(owners.max() + 1, -1)
    found[owners] = places  # the last assignment to each group stays
    return found[found >= 0]


def group_numbers(rows: pl.DataFrame, keys: Sequence[Column]) -> Integers:
    """For each row, the number of its group. They count from 0, with gaps only if there are many more rows."""
    if not keys or rows.is_empty():
        return np.zeros(rows.height, np.int64)
    values = rows.select(equality_key(col(key), key.type).alias(name_of(key)) for key in keys)
    codes = packed([KeyValues(column) for column in values]) if all(key.type.is_exact for key in keys) else None
    if codes is None or (codes >= _SPARSEST * rows.height).any():
        sparse = _representatives(values, rows.select(hash_of(keys, _SEED)).to_series().to_numpy())
    else:
        sparse = codes.cast(pl.Int64).to_numpy()
    if (span := sparse.max() + 1) * _ROWS_PER_NUMBER <= rows.height:
        return sparse
    is_used = np.zeros(span, np.bool_)
    is_used[sparse] = True
    return sparse if is_used.all() else (np.cumsum(is_used) - 1)[sparse]


def _representatives(keys: pl.DataFrame, hashes: NDArray[np.uint64]) -> Integers:
    """For each row, the place of one row that stands for all with its keys.

    One row takes each slot of a hash table. Only those whose keys differ from that row's need Polars' slower grouping.
    """
    bits = min(keys.height.bit_length(), _MOST_SLOT_BITS)
    slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
    owners = np.empty(1 << bits, np.uint32)
    owners[slots] = np.arange(keys.height, dtype=np.uint32)
    places = owners[slots]
    is_same = pl.all_horizontal(key.eq_missing(key.rechunk().gather(places)) for key in keys)
    collided = np.flatnonzero(~pl.select(is_same).to_series().to_numpy())
    others = keys[collided].with_columns(place=collided)
    places[collided] = others.select(pl.col("place").first().over(keys.columns)).to_series().to_numpy()
    return places.astype(np.int64)


def candidates(rows: pl.DataFrame, groups: Integers, order: Sequence[SortKey], count: int) -> Integers:
    """The places of the rows to keep, in their order."""
    return _pruned(rows, groups, order, count)[0]


def _pruned(rows: pl.DataFrame, groups: Integers, order: Sequence[SortKey], count: int) -> tuple[Integers, bool]:
    """The same, and whether all sort keys were compared whole. Each is looked at only if many rows are left."""
    by, descending, nulls_last = sort_arguments(order)
    places, group_count, is_whole = None, int(groups.max()) + 1, not by
    keys = rows.select(key.alias(str(number)) for number, key in enumerate(by))
    for width in range(1, len(by) + 1) if group_count * count <= rows.height else ():
        leading = list(map(KeyValues, keys.get_columns()[:width], descending, nulls_last))
        is_packed = (codes := packed(leading)) is not None
        if not is_packed:  # such as for text with many values
            values = leading[-1].values
            stand_ins = leading_bytes(values) if values.dtype in (pl.String, pl.Binary) else values.rank("dense")
            codes = packed([*leading[:-1], leading[-1]._replace(values=stand_ins)])
        if codes is None:
            break
        kept = np.flatnonzero(_may_lead(_in_64_bits(codes), groups, group_count, count))
        places = kept if places is None else places.take(kept)
        is_whole = width == len(by) and is_packed and codes.dtype != pl.Int128
        if width == len(by) or len(places) <= _FEW_ENOUGH * group_count * count:
            break
        keys, groups = keys[kept], groups.take(kept)
    return np.arange(rows.height) if places is None else places, is_whole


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
        slots = hashes.view(np.int64)
        slots += groups * count
    least = np.full(group_count * count, _GREATEST)
    np.minimum.at(least, slots, codes)
    may_lead: NDArray[np.bool_] = codes <= least.reshape(group_count, count).max(axis=1).take(groups, mode="clip")
    return may_lead
