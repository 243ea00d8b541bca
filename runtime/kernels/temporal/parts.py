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
    modulo,
    quotient,
    remainder,
    rounded_quotient,
)
from sqlmr.runtime.kernels.temporal.intervals import MONTH_DAYS, in_units
from sqlmr.runtime.kernels.temporal.vectorize import numpy_kernel
from sqlmr.runtime.kernels.temporal.zones import Zone, wall_clock_of, zone_named

_JULIAN_EPOCH = 2_440_588
_DAY_SECONDS = DAY // SECOND


def _period(years: int, days: Counts) -> Counts:
    """The century or millennium. They count from 1 and from -1."""
    numbers = (gregorian.year(days) - 1) // years
    return numbers + (numbers >= 0)


def _year_and_week(days: Counts) -> Counts:
    years, weeks = gregorian.iso_year(days), gregorian.iso_week(days)
    return years * 100 + np.where(years > 0, weeks, -weeks)


_OF_DAYS: dict[str, Callable[[Counts], Counts]] = {
    "era": lambda days: (gregorian.year(days) > 0).astype(np.int64),
    "millennium": functools.partial(_period, 1000),
    "century": functools.partial(_period, 100),
    "quarter": lambda days: (gregorian.month(days) + 2) // 3,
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


def _steps(micros: Counts, period: int | None, step: int) -> Counts:
    return quotient(remainder(micros, period) if period else micros, step)


def _part(name: str, batch: Batch, values: Any, zone_name: str = "UTC") -> Any:
    kind, zone = batch.types[0], zone_named(zone_name)
    if name == "nanosecond":
        if kind == t.TIMESTAMP_NS:
            return modulo(values, MINUTE * 1000)
        return _part("microsecond", batch, values, zone_name) * 1000
    if kind == t.INTERVAL:
        return _of_interval(name, batch, values)
    if name in _OF_OFFSET:
        offsets = zoned_times.unpack(values)[1] if kind == t.TIMETZ else zone.offset_at(values)
        return _steps(offsets, *_OF_OFFSET[name])
    if kind == t.TIMETZ:
        values = zoned_times.unpack(values)[0]
    if name.startswith("epoch"):
        return _since_epoch(name, batch, values)
    if name in _OF_TIME:
        return _steps(wall_clock_of(values, kind, zone).micros if kind.has_infinity else values, *_OF_TIME[name])
    return _of_calendar(name, values, kind, zone)


def _of_calendar(name: str, values: Counts, kind: t.Type, zone: Zone) -> Any:
    days, micros = wall_clock_of(values, kind, zone)
    if name == "julian":
        return micros / DAY + (days + _JULIAN_EPOCH)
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
        return values if kind == t.TIMESTAMP_NS else batch.total((values, 1000))
    micros = values // 1000 if kind == t.TIMESTAMP_NS else values
    if name == "epoch_ms":
        return rounded_quotient(micros, 1000) if kind.has_infinity else micros // 1000
    return micros / SECOND if name == "epoch" else micros


def _of_interval(name: str, batch: Batch, intervals: Intervals) -> Any:
    months, days, micros = intervals
    if name in _OF_TIME:
        return _steps(micros, *_OF_TIME[name])
    match name:
        case "day":
            return days
        case "month":
            return remainder(months, 12)
        case "quarter":
            return quotient(remainder(months, 12), 3) + 1
        case "epoch":  # here a year has 365.25 days, five and a quarter more than its months
            seconds = (months * MONTH_DAYS + days) * _DAY_SECONDS + quotient(months, 12) * (21 * _DAY_SECONDS // 4)
            return seconds + micros / SECOND
        case "epoch_ms":
            return in_units(batch, intervals, DAY // 1000, quotient(micros, 1000))
        case "epoch_us":
            return in_units(batch, intervals, DAY, micros)
        case "epoch_ns":
            return batch.total((in_units(batch, intervals, DAY, micros), 1000))
    return quotient(months, UNITS[name].months)


for _name in (*PART_FUNCTIONS, "last_day"):
    numpy_kernel(_name, problem=f"The {_name} of {{0}} is out of range.", fixed_from=1)(functools.partial(_part, _name))


@numpy_kernel("date_part", fixed_from=1)
def _part_from_column(batch: Batch, values: Any, written: str, zone: str = "UTC") -> Any:
    return _part(part_named(written, parts_of(batch.types[0])), batch, values, zone)


@kernel("day_name", "month_name", inline=True)
def _name_of(call: Call, number: pl.Expr) -> pl.Expr:
    """The number counts from 1."""
    names = gregorian.DAY_NAMES if call.name == "day_name" else gregorian.MONTH_NAMES
    return look_up(pl.Series([None, *names]), number.cast(pl.UInt32), t.VARCHAR)


@kernel("is_infinite_moment", inline=True)
def _is_infinite(call: Call, moment: pl.Expr) -> pl.Expr:
    return moment.to_physical().abs() == infinity(call.args[0].type)
