"""Kernels that summarize a join's small side, and filter its large side by that summary.

The Bloom filter is blocked: a key sets four bits of a single word.
"""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.stages import KeyFilter, KeySummary, is_directly_addressable
from sqlmr.runtime.kernels.calendars import has_far_values
from sqlmr.runtime.kernels.direct_joins import DirectTable
from sqlmr.runtime.kernels.dtypes import col, name_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.ordering import hash_of
from sqlmr.runtime.kernels.registry import in_batches

Words = npt.NDArray[np.uint64]

_SEED = 0xB100
# With more keys than this, looking each row up in a set of them as it is read costs more than it saves the join.
_MOST_IN_A_SET = 200_000
_DENSE = 0.9  # the share of their range that keys must fill for it to stand for them


def _has_range(key: Column) -> bool:
    return key.type.is_exact or key.type.is_timestamp or key.type in (t.DATE, t.VARCHAR)


def _bits(hashes: Words, words: int) -> tuple[Words, Words]:
    """Each key's word, and its bits there."""
    mask = np.zeros_like(hashes)
    for shift in (8, 14, 20, 26):
        mask |= np.uint64(1) << ((hashes >> np.uint64(shift)) & np.uint64(63))
    return ((hashes >> np.uint64(32)) * np.uint64(words)) >> np.uint64(32), mask


def among_keys(frame: pl.LazyFrame, key: Column, keys: pl.Series) -> tuple[pl.LazyFrame, bool]:
    """Drops rows that have none of the keys, if that is cheap, and says whether it drops all of those.

    Polars takes the filter on to the scan.
    """
    if has_far_values(keys):  # Polars cannot compare those with a file's bounds
        return frame, False
    least, greatest = (keys.min(), keys.max()) if key.type.is_integer else (None, None)
    in_range = col(key).is_between(pl.lit(least, keys.dtype), pl.lit(greatest, keys.dtype))
    span = greatest - least + 1 if isinstance(least, int) and isinstance(greatest, int) else math.inf
    # With few gaps, as among the days of a period, two comparisons take the place of a look-up.
    if len(keys) >= _DENSE * span and (distinct := keys.drop_nulls().n_unique()) >= _DENSE * span:
        return frame.filter(in_range), distinct == span
    if len(keys) <= _MOST_IN_A_SET:
        return frame.filter(col(key).is_in(keys.implode())), True
    flags = DirectTable.of_flags(keys) if is_directly_addressable(key.type) else None
    return (frame.filter(in_range, flags.look_up(key)), True) if flags else (frame, False)


def summarize(node: KeySummary, frame: pl.LazyFrame) -> pl.LazyFrame:
    rows = frame.collect(engine="streaming")
    bloom = np.zeros(node.words, np.uint64)
    np.bitwise_or.at(bloom, *_bits(rows.select(hash_of(node.keys, _SEED)).to_series().to_numpy(), node.words))
    ends = [end for key in node.keys for end in (col(key).min(), col(key).max())]
    values: Sequence[pl.Expr] = [pl.lit(bloom.tobytes()), *ends]
    return rows.lazy().select(value.alias(name_of(column)) for column, value in zip(node.outputs, values, strict=True))


def key_filter(node: KeyFilter, frame: pl.LazyFrame, summaries: pl.LazyFrame) -> pl.LazyFrame:
    """Polars takes the ranges on to the scan, where they skip whole row groups."""
    blooms, *ends = summaries.collect().get_columns()
    for key, least, greatest in zip(node.keys, ends[::2], ends[1::2], strict=True):
        if _has_range(key) and not has_far_values(least) and not has_far_values(greatest):
            frame = frame.filter(
                col(key).is_between(pl.lit(least.min(), least.dtype), pl.lit(greatest.max(), least.dtype))
            )
    bloom = np.bitwise_or.reduce([np.frombuffer(words, np.uint64) for words in blooms])

    def may_match(hashes: pl.Series) -> pl.Series:
        places, mask = _bits(hashes.to_numpy(), len(bloom))
        return pl.Series(bloom[places] & mask == mask)

    name = temporary()
    return frame.with_columns(in_batches([hash_of(node.keys, _SEED)], t.BOOLEAN, may_match).alias(name)).filter(name)
