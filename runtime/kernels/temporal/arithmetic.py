"""Kernels that add intervals to dates, times and timestamps, and that give the interval between two of them.

In a time zone, a day or a month later is the same time on the clock, however many hours that is.
"""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.registry import constant_at, fail_where, kernel
from sqlmr.runtime.kernels.temporal import gregorian, zoned_times
from sqlmr.runtime.kernels.temporal.batch import Batch
from sqlmr.runtime.kernels.temporal.counts import DAY, Counts, Intervals, divide, modulo, quotient, remainder
from sqlmr.runtime.kernels.temporal.intervals import negate
from sqlmr.runtime.kernels.temporal.tracing import expression_of, formula_of
from sqlmr.runtime.kernels.temporal.vectorize import numpy_kernel
from sqlmr.runtime.kernels.temporal.zones import WallClock, Zone, zone_named


def add_months(batch: Batch, moments: Counts, months: Counts, zone: Zone) -> Counts:
    if not months.any():
        return moments
    days, micros = zone.wall_clock(moments)
    moved = zone.instant(batch, WallClock(gregorian.add_months(days, months), micros))
    return moved if zone.is_fixed else np.where(months == 0, moments, moved)


def add_days(batch: Batch, moments: Counts, days: Counts, zone: Zone) -> Counts:
    """A time that the clocks skip on the day reached becomes a later one."""
    if not days.any():
        return moments
    moved = batch.total((moments, 1), (days, DAY))
    if zone.is_fixed:
        return moved
    offsets = zone.offset_at(moved)
    correction = remainder(zone.offset_at(moments) - offsets, DAY)
    is_skipped = (correction < 0) & (zone.offset_at(moved + correction) != offsets)
    return batch.total((moved, 1), (correction * ~is_skipped, 1))


def shift(batch: Batch, moments: Counts, by: Intervals, zone: Zone) -> Counts:
    """Months are added first, then days, then time. But a TIMESTAMPTZ gets the time first if any part is negative."""
    micros = by.micros
    if batch.types[0].is_instant and (early := micros * ((by.months | by.days | micros) < 0)).any():
        moments, micros = batch.total((moments, 1), (early, 1)), micros - early
    moments = add_days(batch, add_months(batch, moments, by.months, zone), by.days, zone)
    return batch.total((moments, 1), (micros, 1)) if micros.any() else moments


def _direction(start: Counts, end: Counts) -> Counts:
    return np.where(end >= start, 1, -1)


def whole_days(batch: Batch, start: Counts, end: Counts, zone: Zone) -> Counts:
    """How many days can be added to the start, or taken from it, without passing the end."""
    (start_day, start_micros), (end_day, end_micros) = divide(start, DAY), divide(end, DAY)
    days, direction = end_day - start_day, _direction(start, end)
    days = days - direction * (direction * (end_micros - start_micros) < 0)
    if zone.is_fixed:
        return days
    trial = Batch(batch.types, batch.result)  # a day too far may be out of range

    def fits(count: Counts) -> Counts:
        return direction * (direction * (end - add_days(trial, start, count, zone)) >= 0)

    return days - direction + fits(days) + fits(days + direction)


def whole_months(batch: Batch, start: Counts, end: Counts, zone: Zone) -> Counts:
    """How many months fit between two moments. They count from the earlier, but for a TIMESTAMPTZ from the start."""
    direction, sign = _direction(start, end), None
    if batch.types[0] != t.TIMESTAMPTZ:
        start, end, sign = np.minimum(start, end), np.maximum(start, end), direction
    first, last = zone.wall_clock(start), zone.wall_clock(end)
    months = gregorian.month_number(last.days) - gregorian.month_number(first.days)
    reached = WallClock(gregorian.add_months(first.days, months), first.micros)
    excess = (reached.days - last.days) * DAY + (reached.micros - last.micros)
    if not zone.is_fixed:
        excess = (excess + zone.offset_at(end) - zone.offset_for(reached)) * (months != 0)
    whole: Counts = months - direction * (direction * excess > 0) if sign is None else sign * (months - (excess > 0))
    return whole


@kernel("add_to_time", "subtract_from_time")
def _around_the_clock(call: Call, time: pl.Expr, interval: pl.Expr) -> pl.Expr:
    """Months and days leave a time as it is."""
    constant, is_forward = constant_at(call, 1), call.name == "add_to_time"
    micros = interval.struct.field("micros")
    times = formula_of(time, call.type)
    step = (constant.micros if constant else formula_of(micros, t.BIGINT)) % DAY
    local = times if call.type == t.TIME else zoned_times.local_time(times)
    reached = (local + (step if is_forward else DAY - step)) % DAY
    result = expression_of(reached if call.type == t.TIME else zoned_times.moved(times, reached - local), call.type)
    if is_forward or (constant and constant.micros > t.BIGINT.bounds[0]):
        return result
    has_no_negative = time.is_not_null() & (micros == t.BIGINT.bounds[0])
    return fail_where(has_no_negative, result, call.type, "A time minus {} microseconds is out of range.", micros)


@numpy_kernel("utc_time")
def _utc_time(batch: Batch, times: Counts) -> Counts:
    """A TIMETZ as the TIME that it is in UTC."""
    return modulo(zoned_times.in_utc(times), DAY)


@numpy_kernel("add_interval", on_infinity="keep", problem="{0} plus {1} is out of range.", fixed_from=2)
def _add_interval(batch: Batch, values: Counts, by: Intervals, zone: str = "UTC") -> Counts:
    if batch.result.has_nanos:
        micros, nanos = divide(values, 1000)
        return batch.total((shift(batch, micros, by, zone_named(zone)), 1000), (nanos, 1))
    return shift(batch, values, by, zone_named(zone))


@numpy_kernel("subtract_interval", on_infinity="keep", problem="{0} minus {1} is out of range.", fixed_from=2)
def _subtract_interval(batch: Batch, values: Counts, by: Intervals, zone: str = "UTC") -> Counts:
    return _add_interval(batch, values, negate(batch, by), zone)


@numpy_kernel("add_days", on_infinity="keep", problem="{0} plus {1} days is out of range.")
def _add_days(batch: Batch, days: Counts, amounts: Counts) -> Counts:
    return days + amounts  # a sum that wraps is still far outside the range of dates


@numpy_kernel("subtract_days", on_infinity="keep", problem="{0} minus {1} days is out of range.")
def _subtract_days(batch: Batch, days: Counts, amounts: Counts) -> Counts:
    return days - amounts


@numpy_kernel("at_time", on_infinity="keep", problem="{0} plus {1} is out of range.")
def _at_time(batch: Batch, days: Counts, times: Counts) -> Counts:
    return batch.total((days, DAY), (zoned_times.in_utc(times) if batch.types[1] == t.TIMETZ else times, 1))


@kernel("days_between", inline=True)
def _days_between(call: Call, end: pl.Expr, start: pl.Expr) -> pl.Expr:
    return end.to_physical().cast(pl.Int64) - start.to_physical().cast(pl.Int64)


@numpy_kernel("time_between", on_infinity="reject", problem="Cannot compute {0} minus {1}.", fixed_from=2)
def _time_between(batch: Batch, end: Counts, start: Counts, zone_name: str = "UTC") -> Intervals:
    zone, no_months = zone_named(zone_name), np.zeros(1, np.int64)
    if zone.is_fixed:
        micros = batch.total((end, 1), (start, -1))
        days = quotient(micros, DAY)
        return Intervals(no_months, days, micros - days * DAY)
    early, late, sign = np.minimum(start, end), np.maximum(start, end), _direction(start, end)
    days = whole_days(batch, early, late, zone)
    return Intervals(no_months, days * sign, (late - add_days(batch, early, days, zone)) * sign)


@numpy_kernel("age", fixed_from=2)
def _age(batch: Batch, end: Counts, start: Counts, zone_name: str = "UTC") -> Intervals:
    """Field by field, borrowing a day as 24 hours and a month as the days of the earlier moment's month."""
    zone, sign = zone_named(zone_name), _direction(start, end)
    early, late = zone.wall_clock(np.minimum(start, end)), zone.wall_clock(np.maximum(start, end))
    micros = late.micros - early.micros
    days = gregorian.day(late.days) - gregorian.day(early.days) - (micros < 0)
    months = gregorian.month_number(late.days) - gregorian.month_number(early.days) - (days < 0)
    days += (days < 0) * gregorian.day(gregorian.last_day(early.days))
    return Intervals(months * sign, days * sign, (micros + (micros < 0) * DAY) * sign)


@numpy_kernel("finite", on_infinity="reject", problem="Cannot compute with {0}.")
def _finite(batch: Batch, moments: Counts) -> Counts:
    return moments


@kernel("reinterpret", inline=True)
def _reinterpret(call: Call, value: pl.Expr) -> pl.Expr:
    """A value as the number that holds it, or the reverse."""
    return value.to_physical().cast(dtype_of(call.type))
