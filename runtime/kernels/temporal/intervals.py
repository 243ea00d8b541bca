"""Kernels that make intervals and compute with them."""

from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.intervals import UNITS
from sqlmr.runtime.kernels.dtypes import interval
from sqlmr.runtime.kernels.registry import kernel
from sqlmr.runtime.kernels.temporal.batch import Batch
from sqlmr.runtime.kernels.temporal.counts import DAY, SECOND, Floats, Intervals, divide
from sqlmr.runtime.kernels.temporal.vectorize import numpy_kernel

MONTH_DAYS = 30
_DAY_SECONDS = 86_400
_NONE = np.zeros(1, np.int64)


@kernel("interval")
def _interval(call: Call, months: pl.Expr, days: pl.Expr, micros: pl.Expr) -> pl.Expr:
    return interval(months, days, micros)


@kernel("interval_part", inline=True, fixed_from=1)
def _field(call: Call, value: pl.Expr, name: str) -> pl.Expr:
    return value.struct.field(name).cast(pl.Int64)


@numpy_kernel("to_interval", problem="An interval of {0} such units is out of range.", fixed_from=1)
def _to_interval(batch: Batch, amounts: Any, unit: str) -> Intervals:
    if batch.types[0] == t.DOUBLE:
        return Intervals(_NONE, _NONE, batch.whole(amounts * UNITS[unit].micros))
    return Intervals(*[batch.total((amounts, size)) if size else _NONE for size in UNITS[unit]])


@numpy_kernel("add_intervals", problem="{0} plus {1} is out of range.")
def _add(batch: Batch, a: Intervals, b: Intervals) -> Intervals:
    return Intervals(a.months + b.months, a.days + b.days, batch.total((a.micros, 1), (b.micros, 1)))


@numpy_kernel("subtract_intervals", problem="{0} minus {1} is out of range.")
def _subtract(batch: Batch, a: Intervals, b: Intervals) -> Intervals:
    return Intervals(a.months - b.months, a.days - b.days, batch.total((a.micros, 1), (b.micros, -1)))


@numpy_kernel("negate_interval", problem="The negative of {0} is out of range.")
def negate(batch: Batch, intervals: Intervals) -> Intervals:
    return Intervals(-intervals.months, -intervals.days, batch.total((intervals.micros, -1)))


@numpy_kernel("multiply_interval", problem="{0} * {1} is out of range.")
def _multiply(batch: Batch, intervals: Intervals, factors: Any) -> Intervals:
    if batch.types[1] == t.DOUBLE:
        return _scaled(batch, intervals, factors)
    return Intervals(*[batch.total((field, factors)) for field in intervals])


@numpy_kernel("divide_interval", problem="{0} / {1} is out of range.")
def _divide(batch: Batch, intervals: Intervals, divisors: Floats) -> Intervals:
    return _scaled(batch, intervals, 1 / divisors)


def _scaled(batch: Batch, intervals: Intervals, factors: Floats) -> Intervals:
    """The fraction of a month spills into days, and that of a day into time, each to six places."""
    months, days, micros = (field * factors for field in intervals)
    whole_months, whole_days = np.trunc(months), np.trunc(days)
    spilt = ((months - whole_months) * MONTH_DAYS).round(6)
    spilt_days = np.trunc(spilt)
    seconds = ((days - whole_days + spilt - spilt_days) * _DAY_SECONDS).round(6)
    carried = np.trunc(seconds / _DAY_SECONDS)
    fields = whole_months, whole_days + spilt_days + carried, micros + (seconds - carried * _DAY_SECONDS) * SECOND
    return Intervals(*map(batch.whole, fields))


@numpy_kernel("normalized_interval")
def _normalized(batch: Batch, intervals: Intervals) -> Intervals:
    """With less than a day of time and less than a month of days, neither of them negative."""
    days, micros = divide(intervals.micros, DAY)
    months, days = divide(intervals.days + days, MONTH_DAYS)
    return Intervals(intervals.months + months, days, micros)
