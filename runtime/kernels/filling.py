"""The kernel of the window function `fill`, which puts each missing value on the line through two that are known."""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import WindowCall
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import dtype_of, fits, from_units
from sqlmr.runtime.kernels.frames import Layout
from sqlmr.runtime.kernels.registry import now, patched

_X = pl.col("x")
_LOW, _HIGH, _SHARE = pl.col("low"), pl.col("high"), pl.col("share")
_NANOS_IN_MICRO = 1000
_DIGITS_IN_64_BITS = 18


def _numbers(values: pl.Series, kind: Type) -> pl.Series:
    """As floats or as 128-bit integers; NULL for one that is not finite."""
    if kind.is_float:
        return now(values, pl.when(_X.is_finite()).then(_X.cast(pl.Float64)))
    physical = values.to_physical()
    if kind == t.TIME:
        return (physical // _NANOS_IN_MICRO).cast(pl.Int128)
    if not kind.is_exact:  # a date or a timestamp, whose greatest count is infinity
        physical = now(physical, pl.when(_X.abs() < _X.upper_bound()).then(_X))
    return physical.cast(pl.Int128)


def fill(call: WindowCall, layout: Layout) -> pl.Series:
    """The two are the nearest on either side. At an end of a partition they are the first two or the last two."""
    values, key = layout.values(call.args[0]), call.order[0].value
    xs, ys = _numbers(layout.values(key), key.type), _numbers(values, call.type)
    xs = xs / 2 if key.type.is_float else xs  # so that their differences cannot overflow
    known = np.flatnonzero((xs.is_not_null() & ys.is_not_null()).to_numpy())
    first, end = (np.searchsorted(known, edge.to_numpy()) for edge in (layout.partitions.start, layout.partitions.end))

    def on_line(rows: pl.Series) -> pl.Series:
        own = rows.to_numpy()
        lower = np.maximum(np.minimum(np.searchsorted(known, own) - 1, end[own] - 2), first[own])
        low, high = known[lower], known[np.minimum(lower + 1, end[own] - 1)]
        run, span = ((xs.gather(to) - xs.gather(low)).cast(pl.Float64) for to in (own, high))
        share = (run / span).zip_with(span != 0, pl.Series([0.0]))
        return now(pl.DataFrame({"low": ys.gather(low), "high": ys.gather(high), "share": share}), _between(call.type))

    return patched(values, values.is_null() & xs.is_not_null() & pl.Series(end > first), on_line, layout.index)


def _between(kind: Type) -> pl.Expr:
    """The value at a share of the way from low to high; NULL if the type cannot hold it."""
    is_inside, low, high = _SHARE.is_between(0, 1), _LOW.cast(pl.Float64), _HIGH.cast(pl.Float64)
    inside, step = low * (1 - _SHARE) + high * _SHARE, (high - low) * _SHARE
    if kind.is_float:
        return pl.when(is_inside).then(inside).otherwise(low + step).cast(dtype_of(kind))
    count = _LOW + step.round(0, "half_away_from_zero").cast(pl.Int128, strict=False)
    if kind.width <= 8 or (kind.is_decimal and kind.precision <= _DIGITS_IN_64_BITS):  # DuckDB computes these in floats
        whole = inside.truncate() if kind.is_exact or kind == t.DATE else inside.round(0, "half_away_from_zero")
        count = pl.when(is_inside).then(whole.cast(pl.Int128, strict=False)).otherwise(count)
    if kind.is_exact:
        return from_units(pl.when(fits(count, kind)).then(count), kind)
    if kind == t.TIME:
        count = pl.when(count.is_between(0, t.DAY_MICROS - 1)).then(count * _NANOS_IN_MICRO)
    return count.cast(pl.Int32 if kind == t.DATE else pl.Int64, strict=False).cast(dtype_of(kind))
