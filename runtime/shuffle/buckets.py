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
_SAMPLE_ROWS = 2000
_FEWEST_SEEN = 5


def into_buckets(rows: pl.DataFrame, shuffle: Shuffle) -> list[pl.DataFrame]:
    if not shuffle.keys:
        keys = sort_columns(shuffle)
        bounds = [series_of([row[n] for row in shuffle.bounds], key.type, name_of(key)) for n, key in enumerate(keys)]
        number = places(pl.DataFrame(bounds), rows.select(map(col, keys)), shuffle.order, after_ties=False)
        return cut(rows, pl.lit(number), shuffle.buckets)
    bucket = by_hash(shuffle.keys, shuffle.buckets)
    if not shuffle.hot:
        return cut(rows, bucket, shuffle.buckets)
    is_hot = hash_of(shuffle.keys, _SEED).is_in(pl.Series(shuffle.hot, dtype=pl.UInt64).implode())
    if shuffle.copies_hot:
        copied = rows.filter(is_hot)
        return [pl.concat([part, copied]) for part in cut(rows.filter(~is_hot), bucket, shuffle.buckets)]
    scattered = pl.row_index() % shuffle.buckets
    return cut(rows, pl.when(is_hot).then(scattered).otherwise(bucket), shuffle.buckets)


def sort_columns(shuffle: Shuffle) -> list[Column]:
    return [key.value for key in shuffle.order if isinstance(key.value, Column)]


def by_hash(keys: Sequence[Column], buckets: int, salt: int = 0) -> pl.Expr:
    return (hash_of(keys, _SEED + salt) // (1 << 32) % buckets).cast(pl.UInt32)


def cut(rows: pl.DataFrame, bucket: pl.Expr, buckets: int) -> list[pl.DataFrame]:
    parts = rows.with_columns(bucket=bucket).partition_by("bucket", as_dict=True, include_key=False)
    empty = pl.DataFrame(schema=rows.schema)  # not clear(), which keeps the text buffers
    return [parts.get((number,), empty) for number in range(buckets)]


def frequent_hashes(rows: pl.DataFrame, keys: Sequence[Column]) -> dict[int, float]:
    """About how many of the rows each common key has, by the hash that a shuffle gives it."""
    sample = rows.select(map(name_of, dict.fromkeys(keys))).sample(min(rows.height, _SAMPLE_ROWS), seed=0)
    counts = (
        sample.select(hash_of(keys, _SEED)).to_series().value_counts(name="seen").filter(pl.col("seen") >= _FEWEST_SEEN)
    )
    return {key: seen * rows.height / sample.height for key, seen in counts.iter_rows()}
