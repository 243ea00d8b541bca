"""Decides which bucket each row goes to. Rows keep their order within a bucket."""

from collections.abc import Sequence

import polars as pl

from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.stages import Shuffle
from sqlmr.runtime.kernels.dtypes import col, name_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.ordering import hash_of, places

# Not Polars' own seeds, or the rows of one bucket would crowd into a part of each hash table.
_SEED = 0x5A17


def into_buckets(rows: pl.DataFrame, shuffle: Shuffle) -> dict[int, pl.DataFrame]:
    if shuffle.keys:
        return cut(rows, by_hash(shuffle.keys, shuffle.buckets))
    keys = sort_columns(shuffle)
    bounds = [series_of([row[n] for row in shuffle.bounds], key.type, name_of(key)) for n, key in enumerate(keys)]
    return cut(rows, pl.lit(places(pl.DataFrame(bounds), rows.select(map(col, keys)), shuffle.order, after_ties=False)))


def sort_columns(shuffle: Shuffle) -> list[Column]:
    return [key.value for key in shuffle.order if isinstance(key.value, Column)]


def by_hash(keys: Sequence[Column], buckets: int, salt: int = 0) -> pl.Expr:
    """Each bucket is a range of the hash, so that neighbours coalesce into the buckets of a coarser shuffle."""
    high_bits = hash_of(keys, _SEED + salt) // (1 << 32)
    return (high_bits * buckets // (1 << 32)).cast(pl.UInt32)


def cut(rows: pl.DataFrame, bucket: pl.Expr) -> dict[int, pl.DataFrame]:
    """The rows of each bucket that has any."""
    parts = rows.with_columns(bucket=bucket).partition_by("bucket", as_dict=True, include_key=False)
    return {number: part for (number,), part in parts.items()}
