"""Packs several sort keys into one integer that sorts as they do. Polars sorts and searches that many times faster.

Each key becomes a digit: its distance from the least value that occurs, in a base just large enough for the greatest.
A packed key therefore only compares with those that were packed along with it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

_MAGNITUDE = 2**63 - 1
_MOST_WORDS = 20_000
_SAMPLED = 2_000


class KeyValues(NamedTuple):
    """One sort key's values, in Polars' order, and its direction."""

    values: pl.Series
    descending: bool = False
    nulls_last: bool = True


def packed(keys: Sequence[KeyValues], known: int | None = None) -> pl.Series | None:
    """An integer for each row, or None if the keys do not fit in one.

    With `known`, only so many leading rows must compare rightly with all others.
    """
    numbers = []
    for key in keys:
        if (integers := _as_integers(key.values, known)) is None:
            return None
        numbers.append(integers)
    extents = [_extent(integers) for integers in numbers]
    bases = [high - low + 1 + integers.has_nulls() for integers, (low, high) in zip(numbers, extents, strict=True)]
    if (combinations := math.prod(bases)) >= 2**127:
        return None
    dtype = pl.Int32 if combinations < 2**31 else pl.Int64 if combinations < 2**63 else pl.Int128
    total = pl.lit(0, dtype)
    for place, (key, integers, (low, high), base) in enumerate(zip(keys, numbers, extents, bases, strict=True)):
        wide = pl.Int128 if dtype == pl.Int128 or integers.dtype in (pl.UInt64, pl.Int128) else pl.Int64
        value = pl.col(str(place)).cast(wide)
        digit = (pl.lit(high, wide) - value if key.descending else value - pl.lit(low, wide)).cast(dtype)
        if integers.has_nulls():
            digit = digit.fill_null(pl.lit(base - 1, dtype)) if key.nulls_last else (digit + 1).fill_null(0)
        total = total * pl.lit(base, dtype) + digit if place else digit
    columns = pl.DataFrame({str(place): integers for place, integers in enumerate(numbers)})
    return columns.lazy().select(packed=total).collect(engine="streaming").to_series()


def _extent(integers: pl.Series) -> tuple[int, int]:
    low, high = integers.min(), integers.max()
    return (low, high) if isinstance(low, int) and isinstance(high, int) else (0, 0)


def _as_integers(values: pl.Series, known: int | None) -> pl.Series | None:
    """Integers in the same order as the values."""
    dtype = values.dtype
    if dtype.is_float():
        return _float_bits(values)
    if dtype in (pl.String, pl.Binary):
        return _word_numbers(values, known)
    if dtype.is_nested():
        return None
    return values.cast(pl.Int8) if dtype == pl.Boolean else values.to_physical()


def _float_bits(values: pl.Series) -> pl.Series:
    """A float is a sign and a magnitude that sorts as an integer. Both zeros are one, and NaN is the greatest."""
    number = pl.first().cast(pl.Float64)
    magnitude = number.abs().reinterpret(dtype=pl.Int64)
    bits = pl.when(number.is_nan()).then(_MAGNITUDE).when(number < 0).then(-magnitude).otherwise(magnitude)
    return values.to_frame().select(bits).to_series()


def _word_numbers(values: pl.Series, known: int | None) -> pl.Series | None:
    """Each text's place in a sorted dictionary, if that is small enough to pay."""
    if known is None:
        sample = values.gather_every(max(1, len(values) // _SAMPLED))
        if sample.n_unique() > 0.9 * len(sample):
            return None
    words = values.head(len(values) if known is None else known).drop_nulls().unique()
    if known is None and len(words) > _MOST_WORDS:
        return None
    words = words.sort()
    numbers = words.search_sorted(values, "left")
    if known is not None:  # a text that is not in the dictionary falls between two that are
        numbers += words.search_sorted(values, "right")
    return pl.select(pl.when(values.is_not_null()).then(numbers)).to_series() if values.has_nulls() else numbers
