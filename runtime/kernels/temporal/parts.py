"""Kernels that take dates, times, timestamps and intervals apart."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.date_parts import PART_FUNCTIONS, part_named, parts_of
from sqlmr.compiler.functions.intervals import UNITS
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.registry import kernel, look_up
from sqlmr.runtime.kernels.temporal import gregorian, zoned_times
from sqlmr.runtime.kernels.temporal.batch import Batch, infinity
from sqlmr.runtime.kernels.temporal.counts import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Counts,
    Intervals,
    floor_quotient,
    modulo,
    quotient,
    remainder,
    rounded_quotient,
)
from sqlmr.runtime.kernels.temporal.intervals import MONTH_DAYS
from sqlmr.runtime.kernels.temporal.vectorize import vectorized
from sqlmr.runtime.kernels.temporal.zones import Zone, days_of, micros_of, wall_clock_of, zone_named

_JULIAN_EPOCH = 2_440_588
_DAY_SECONDS = DAY // SECOND
_NO_OFFSET = np.zeros(1, np.int64)


def _period(years: int, days: Counts) -> Counts:
    """The century or millennium. They count from 1 and from -1."""
    numbers = floor_quotient(gregorian.year(days) - 1, years)
    return numbers + (numbers >= 0)


def _year_and_week(days: Counts) -> Counts:
    years, weeks = gregorian.iso_year(days), gregorian.iso_week(days)
    return years * 100 + np.where(years > 0, weeks, -weeks)


_OF_DAYS: dict[str, Callable[[Counts], Counts]] = {
    "era": lambda days: (gregorian.year(days) > 0).astype(np.int64),
    "millennium": functools.partial(_period, 1000),
    "century": functools.partial(_period, 100),
    "quarter": lambda days: quotient(gregorian.month(days) + 2, 3),
    "month": gregorian.month,
    "day": gregorian.day,
    "dayofyear": gregorian.day_of_year,
    "dayofweek": gregorian.since_sunday,
    "isodow": lambda days: gregorian.since_monday(days) + 1,
    "isoyear": gregorian.iso_year,
    "week": gregorian.iso_week,
    "yearweek": _year_and_week,
    "last_day": gregorian.last_day,
}
# The microseconds after which each part of a clock or of an offset starts again, and those in one step of it.
_OF_TIME = {
    "hour": (None, HOUR),
    "minute": (HOUR, MINUTE),
    "second": (MINUTE, SECOND),
    "millisecond": (MINUTE, 1000),
    "microsecond": (MINUTE, 1),
}
_OF_OFFSET = {"timezone": (None, SECOND), "timezone_hour": _OF_TIME["hour"], "timezone_minute": _OF_TIME["minute"]}


def _of_offset(name: str, offsets: Counts) -> Counts:
    period, step = _OF_OFFSET[name]
    return quotient(remainder(offsets, period) if period else offsets, step)


def _of_moment(name: str, batch: Batch, values: Counts, zone_name: str) -> Any:
    kind, zone = batch.types[0], zone_named(zone_name)
    if name.startswith("epoch"):
        return _since_epoch(name, batch, values)
    if name == "nanosecond":
        if kind.has_nanos:
            return modulo(values, MINUTE * 1000)
        return _of_moment("microsecond", batch, values, zone_name) * 1000
    if name in _OF_OFFSET:
        return _of_offset(name, zone.offset_at(values))
    if name in _OF_TIME:
        period, step = _OF_TIME[name]
        micros = values if kind.is_timestamp and zone.is_utc else wall_clock_of(values, kind, zone).micros
        return quotient(modulo(micros, period or DAY), step)
    return _of_calendar(name, values, kind, zone)


def _of_calendar(name: str, values: Counts, kind: t.Type, zone: Zone) -> Any:
    if name == "julian":
        days, micros = wall_clock_of(values, kind, zone)
        return days + _JULIAN_EPOCH if kind == t.DATE else micros / DAY + (days + _JULIAN_EPOCH)
    days = days_of(values, kind, zone)
    if name in _OF_DAYS:
        return _OF_DAYS[name](days)
    years = gregorian.year_of_era(gregorian.year(days)) if kind == t.TIMESTAMPTZ else gregorian.year(days)
    return years if name == "year" else quotient(years, 10)


def _since_epoch(name: str, batch: Batch, values: Counts) -> Any:
    kind = batch.types[0]
    if kind == t.DATE:
        per_day = {"epoch": _DAY_SECONDS, "epoch_ms": DAY // 1000, "epoch_us": DAY, "epoch_ns": DAY * 1000}
        return batch.total((values, per_day[name]))
    if name == "epoch_ns":
        return values if kind.has_nanos else batch.total((values, 1000))
    micros = micros_of(values, kind)
    if name == "epoch_ms":
        return rounded_quotient(micros, 1000)
    return micros / SECOND if name == "epoch" else micros


def _length(name: str, batch: Batch, intervals: Intervals, zone_name: str) -> Any:
    """A month has 30 days. Only for `epoch` does a year have 365.25, which is 5.25 more than its months."""
    days, micros = intervals.months * MONTH_DAYS + intervals.days, intervals.micros
    if name == "epoch":
        return days * _DAY_SECONDS + quotient(intervals.months, 12) * (21 * _DAY_SECONDS // 4) + micros / SECOND
    if name == "epoch_ms":
        return batch.total((days, DAY // 1000), (quotient(micros, 1000), 1))
    scale = 1000 if name == "epoch_ns" else 1
    return batch.total((days, DAY * scale), (micros, scale))


def _steps(amounts: pl.Expr, period: int | None, step: int) -> pl.Expr:
    """With the sign of the amounts."""
    steps = amounts.truncdiv(step) if step > 1 else amounts
    return steps - amounts.truncdiv(period) * (period // step) if period else steps


def _of_interval(name: str, interval: pl.Expr) -> pl.Expr:
    months, days, micros = (interval.struct.field(field) for field in Intervals._fields)
    match name:
        case "day":
            return days
        case "month":
            return _steps(months, 12, 1)
        case "quarter":
            return _steps(months, 12, 3) + 1
        case "nanosecond":
            return _steps(micros, MINUTE, 1) * 1000
    return _steps(micros, *_OF_TIME[name]) if name in _OF_TIME else months.truncdiv(UNITS[name].months)


def _of_time(name: str, batch: Batch, times: Counts, zone_name: str) -> Any:
    is_zoned = batch.types[0] == t.TIMETZ
    if name in _OF_OFFSET:
        return _of_offset(name, zoned_times.offset_of(times) if is_zoned else _NO_OFFSET)
    micros = zoned_times.local_time(times) if is_zoned else times
    if name == "epoch":
        return micros / SECOND
    if name in ("nanosecond", "epoch_ns"):
        return (micros if name == "epoch_ns" else modulo(micros, MINUTE)) * 1000
    period, step = {**_OF_TIME, "epoch_ms": (None, 1000), "epoch_us": (None, 1)}[name]
    return quotient(modulo(micros, period) if period else micros, step)


def _part(name: str, call: Call, value: pl.Expr, zone: str = "UTC") -> pl.Expr:
    kind = call.args[0].type
    if kind == t.INTERVAL and not name.startswith("epoch"):
        return _of_interval(name, value).cast(dtype_of(call.type))
    take_apart = _of_moment if kind.has_infinity else _length if kind == t.INTERVAL else _of_time
    function, problem = functools.partial(take_apart, name, zone_name=zone), f"The {name} of {{0}} is out of range."
    return vectorized(function, [value], [kind], call.type, "null", problem, call.bounds[:1])


for _name in (*PART_FUNCTIONS, "last_day"):
    kernel(_name, fixed_from=1)(functools.partial(_part, _name))


@kernel("date_part", fixed_from=1)
def _part_from_column(call: Call, value: pl.Expr, written: str, zone: str = "UTC") -> pl.Expr:
    return _part(part_named(written, parts_of(call.args[0].type)), call, value, zone)


@kernel("dayname", "monthname", fixed_from=1)
def _name_of(call: Call, moment: pl.Expr, zone: str = "UTC") -> pl.Expr:
    part, names = ("isodow", gregorian.DAY_NAMES) if call.name == "dayname" else ("month", gregorian.MONTH_NAMES)
    return look_up(pl.Series(["", *names]), _part(part, call.but(type=t.UINTEGER), moment, zone), t.VARCHAR)


@kernel("is_infinite_moment", inline=True)
def _is_infinite(call: Call, moment: pl.Expr) -> pl.Expr:
    return moment.to_physical().abs() == infinity(call.args[0].type)
