"""Decides which bucket each row goes to. Rows keep their order within a bucket."""

import polars as pl

from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.stages import Shuffle
from sqlmr.runtime.kernels.dtypes import col, name_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.ordering import hash_of, places

# Not Polars' own seeds, or the rows of one bucket would crowd into a part of each hash table.
_SEED = 0x5A17


def into_buckets(rows: pl.DataFrame, shuffle: Shuffle) -> list[pl.DataFrame]:
    bucket = _by_hash(shuffle) if shuffle.keys else pl.lit(_by_range(rows, shuffle))
    parts = rows.with_columns(bucket=bucket).partition_by("bucket", as_dict=True, include_key=False)
    empty = rows.clear()
    return [parts.get((number,), empty) for number in range(shuffle.buckets)]


def _by_hash(shuffle: Shuffle) -> pl.Expr:
    return (hash_of(shuffle.keys, _SEED) // (1 << 32) % shuffle.buckets).cast(pl.UInt32)


def _by_range(rows: pl.DataFrame, shuffle: Shuffle) -> pl.Series:
    keys = [key.value for key in shuffle.order if isinstance(key.value, Column)]
    bounds = [series_of([row[n] for row in shuffle.bounds], key.type, name_of(key)) for n, key in enumerate(keys)]
    return places(pl.DataFrame(bounds), rows.select(map(col, keys)), shuffle.order, after_ties=False)
