"""Decides which bucket each row goes to. Rows keep their order within a bucket."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.stages import Shuffle
from sqlmr.runtime.kernels.dtypes import col, name_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.ordering import hash_of, places

# Not Polars' own seeds, or the rows of one bucket would crowd into a part of each hash table.
_SEED = 0x5A17


def bucket_of(rows: pl.DataFrame, shuffle: Shuffle) -> pl.Expr:
    if shuffle.keys:
        return by_hash(shuffle.keys, shuffle.buckets)
    keys = sort_columns(shuffle)
    bounds = [series_of([row[n] for row in shuffle.bounds], key.type, name_of(key)) for n, key in enumerate(keys)]
    return pl.lit(places(pl.DataFrame(bounds), rows.select(map(col, keys)), shuffle.order, after_ties=False))


def sort_columns(shuffle: Shuffle) -> list[Column]:
    return [key.value for key in shuffle.order if isinstance(key.value, Column)]


def by_hash(keys: Sequence[Column], buckets: int, salt: int = 0) -> pl.Expr:
    """Each bucket is a range of the hash, so that neighbours coalesce into the buckets of a coarser shuffle."""
    high_bits = hash_of(keys, _SEED + salt) // (1 << 32)
    return (high_bits * buckets // (1 << 32)).cast(pl.UInt32)


def cut(rows: pl.DataFrame, bucket: pl.Expr) -> dict[int, pl.DataFrame]:
    """The rows of each bucket that has any. They share one frame's memory, so none is freed before all are."""
    numbers = rows.select(bucket).to_series().to_numpy()
    sizes = np.bincount(numbers)
    order = np.argsort(numbers.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort for narrow types
    in_order = rows.rechunk()[pl.Series(order, dtype=pl.get_index_type())]
    starts = sizes.cumsum() - sizes
    return {int(number): in_order.slice(int(starts[number]), int(sizes[number])) for number in np.flatnonzero(sizes)}
