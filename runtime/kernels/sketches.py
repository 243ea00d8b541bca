"""Kernels for HyperLogLog sketches, and the interpolation between two quantiles."""

import math

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.statistics.sketches import RANKS, REGISTERS
from sqlmr.runtime.kernels.dtypes import dtype_of, from_units, huge, interval
from sqlmr.runtime.kernels.flat_lists import FlatLists
from sqlmr.runtime.kernels.numbers import narrowed
from sqlmr.runtime.kernels.ordering import equality_key, order_key
from sqlmr.runtime.kernels.registry import in_batches, kernel

_CELLS = REGISTERS * RANKS
_LISTS_IN_32_BITS = 2**32 // _CELLS
_RANK_BITS = RANKS.bit_length() - 1
# With up to so many registers for each value, an array of all registers is faster than sorting the values.
_SPARSEST = 4


@kernel("sketch_cell")
def _cell(call: Call, value: pl.Expr) -> pl.Expr:
    """A register, and the rank of the hash's first set bit. Polars' hash is mixed again for even bits."""
    hashed = equality_key(value, call.args[0].type).hash()
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashed = (hashed ^ (hashed // (1 << 31))) * pl.lit(multiplier, pl.UInt64)
    hashed = hashed ^ (hashed // (1 << 31))
    rank = (hashed | (REGISTERS - 1)).bitwise_leading_zeros() + 1
    return pl.when(value.is_not_null()).then(((hashed & REGISTERS - 1) * RANKS + rank).cast(pl.Int32))


def highest_cells(lists: pl.Series) -> pl.Series:
    """Of each list of cells, the highest of each register: its sketch."""
    groups = FlatLists.of(lists)
    own = groups.items.to_numpy()
    if len(lists) * REGISTERS <= _SPARSEST * len(own):
        registers = np.zeros((len(lists), REGISTERS), own.dtype)  # no cell is 0, since ranks count from 1
        for row, part in zip(registers, np.split(own, groups.starts[1:]), strict=False):
            np.maximum.at(row, part >> _RANK_BITS, part)
        return FlatLists(pl.Series(registers[registers > 0]), np.count_nonzero(registers, axis=1)).lists()
    # Each cell gets as much of its list's number as fits 32 bits, which sort over twice as fast as 64.
    keys = np.repeat(np.arange(len(lists), dtype=np.uint32) * np.uint32(_CELLS), groups.lengths)
    keys |= own.view(np.uint32)
    for run in np.split(keys, groups.starts[_LISTS_IN_32_BITS::_LISTS_IN_32_BITS]):
        run.sort()
    is_highest = np.append(keys[1:] ^ keys[:-1] >= RANKS, True)
    is_highest[(groups.starts + groups.lengths - 1)[groups.is_filled]] = True
    keys &= np.uint32(_CELLS - 1)
    return FlatLists(pl.Series(keys.view(np.int32)), groups.lengths).where(pl.Series(is_highest[: len(keys)])).lists()


@kernel("sketch_estimate")
def _estimate(call: Call, sketches: pl.Expr) -> pl.Expr:
    """HyperLogLog, with the correction for empty registers from Ertl's "New cardinality estimation algorithms"."""

    def estimates(lists: pl.Series) -> pl.Series:
        cells = FlatLists.of(lists)
        empty = 1 - cells.lengths / REGISTERS
        sigma, power = empty.copy(), empty
        for k in range(20):
            power = power * power
            sigma += power * 2.0**k
        weights = (0.5 ** np.arange(RANKS)).take(cells.items.to_numpy() & RANKS - 1)
        filled = cells.reduce(np.add, weights)
        estimate = REGISTERS**2 / (2 * math.log(2)) / (REGISTERS * sigma + filled)
        return pl.Series(np.where(cells.lengths > 0, estimate.round(), 0)).cast(pl.Int64)

    return in_batches([sketches], call.type, estimates)


@kernel("interpolate")
def _interpolate(call: Call, low: pl.Expr, high: pl.Expr, weight: pl.Expr) -> pl.Expr:
    kind = call.type
    if kind.is_float:
        between = low.cast(pl.Float64) * (1 - weight) + high.cast(pl.Float64) * weight
        return pl.when(low == high).then(low).otherwise(between.cast(dtype_of(kind)))
    unit = 1000 if kind == t.TIME else 1
    start, end = (order_key(value, kind).to_physical().cast(pl.Int128) // unit for value in (low, high))
    step = (end - start).cast(pl.Float64) * weight
    if kind.is_decimal:  # towards zero, as DuckDB does
        exact = start + step.floor().cast(pl.Int128)
        return from_units(exact + ((exact < 0) & (step != step.floor())).cast(pl.Int128), kind)
    micros = start + step.round(0, "half_away_from_zero").cast(pl.Int128)
    if kind == t.INTERVAL:
        days = micros.truncdiv(huge(t.DAY_MICROS))
        months = days.truncdiv(huge(30))
        return interval(narrowed(months, t.INTEGER, "a quantile"), days - months * 30, micros - days * t.DAY_MICROS)
    return (micros.cast(pl.Int64) * unit).cast(dtype_of(kind))
