"""Kernels that cut time into periods: `date_trunc`, `date_diff`, `date_sub` and `time_bucket`.

DuckDB computes them one way for a TIMESTAMP, and by the calendar of a zone for a TIMESTAMPTZ. Even in UTC the two
differ in places, such as the years before Christ.
"""

from typing import Any

import numpy as np

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.functions.date_parts import period_named
from sqlmr.compiler.functions.intervals import UNITS
from sqlmr.runtime.kernels.temporal import gregorian
from sqlmr.runtime.kernels.temporal.arithmetic import add_days, whole_days, whole_months
from sqlmr.runtime.kernels.temporal.batch import Batch
from sqlmr.runtime.kernels.temporal.counts import DAY, HOUR, Counts, Intervals, Mask, floor_quotient, modulo, quotient
from sqlmr.runtime.kernels.temporal.vectorize import numpy_kernel
from sqlmr.runtime.kernels.temporal.zones import WallClock, Zone, days_of, wall_clock_of, zone_named

_SIZES = {**UNITS, "isoyear": UNITS["year"], "yearweek": UNITS["week"]}
_MIDNIGHT = _NONE = np.zeros(1, np.int64)
# Where buckets start unless an origin is given: the first Monday of 2000, or its first month.
_FIRST_MONDAY = np.array([10_959])
_FIRST_MONTH = np.array([360])


def _first_day(unit: str, days: Counts, by_era: bool) -> Counts:
    match unit:
        case "day":
            return days
        case "week" | "yearweek":
            return days - gregorian.since_monday(days)
        case "month":
            return days - gregorian.day(days) + 1
        case "quarter":
            return gregorian.first_day(gregorian.month_number(days) // 3 * 3)
        case "year":
            return days - gregorian.day_of_year(days) + 1
        case "isoyear":
            return gregorian.iso_new_year(gregorian.iso_year(days))
    years = gregorian.year(days)
    if unit == "era":
        return gregorian.new_year(np.ones_like(years))
    size = UNITS[unit].months // 12
    if by_era:
        return gregorian.new_year(np.where(years > 0, years // size * size, 1 - (1 - years) // size * size))
    return gregorian.new_year(quotient(years, size) * size)


def _truncated(batch: Batch, moments: Counts, unit: str, zone: Zone) -> Counts:
    step = UNITS[unit].micros if unit in UNITS else 0
    if step and zone.is_utc:
        return batch.total((floor_quotient(moments, step), step))
    days, micros = zone.wall_clock(moments)
    if step == HOUR:
        return zone.instant(batch, WallClock(days, micros // step * step))
    if step:
        return batch.total((moments, 1), (modulo(micros, step), -1))
    return zone.instant(batch, WallClock(_first_day(unit, days, batch.types[0] == t.TIMESTAMPTZ), _MIDNIGHT))


def _truncated_interval(intervals: Intervals, unit: str) -> Intervals:
    size, fields = _SIZES[unit], []
    for place, (field, step) in enumerate(zip(intervals, size, strict=True)):
        fields.append(quotient(field, step) * step if step else field if any(size[place:]) else _NONE)
    return Intervals(*fields)


@numpy_kernel("date_trunc", on_infinity="keep", problem="The start of the period of {0} is out of range.", fixed_from=1)
def _date_trunc(batch: Batch, values: Any, written: str, zone: str = "UTC") -> Any:
    unit = period_named(written, batch.types[0])
    if batch.result == t.INTERVAL:
        return _truncated_interval(values, unit)
    return _truncated(batch, values, unit, zone_named(zone))


def _whole_iso_years(start: WallClock, end: WallClock) -> Counts:
    """An ISO year later is the same week, weekday and time."""
    first, last = gregorian.iso_year(start.days), gregorian.iso_year(end.days)
    days = (end.days - gregorian.iso_new_year(last)) - (start.days - gregorian.iso_new_year(first))
    direction: Counts = np.sign(last - first)
    falls_short: Mask = direction * (days * DAY + end.micros - start.micros) < 0
    return last - first - direction * falls_short


def _whole_units(batch: Batch, start: Counts, end: Counts, unit: str, zone: Zone) -> Counts:
    if unit == "era":
        first, last = (gregorian.year(zone.wall_clock(moments).days) > 0 for moments in (start, end))
        return last.astype(np.int64) - first
    if unit == "isoyear" and batch.types[0] == t.TIMESTAMPTZ:
        return _whole_iso_years(zone.wall_clock(start), zone.wall_clock(end))
    size = _SIZES[unit]
    if size.months:
        return quotient(whole_months(batch, start, end, zone), size.months)
    if size.days and not zone.is_fixed:
        return quotient(whole_days(batch, start, end, zone), size.days)
    return quotient(batch.total((end, 1), (start, -1)), size.days * DAY + size.micros)


@numpy_kernel("date_sub", problem="The time from {0} to {1} is out of range.", fixed_from=2)
def _date_sub(batch: Batch, start: Counts, end: Counts, written: str, zone: str = "UTC") -> Counts:
    return _whole_units(batch, start, end, period_named(written, batch.types[0]), zone_named(zone))


@numpy_kernel("date_diff", problem="The time from {0} to {1} is out of range.", fixed_from=2)
def _date_diff(batch: Batch, start: Counts, end: Counts, written: str, zone_name: str = "UTC") -> Counts:
    """How many starts of a period lie between two moments. Weeks are the days divided by seven."""
    kind, zone = batch.types[0], zone_named(zone_name)
    unit = period_named(written, kind)
    if kind == t.TIMESTAMPTZ:
        if unit == "era":
            return _whole_units(batch, start, end, unit, zone)
        first, last = (_truncated(batch, moments, "day" if unit == "week" else unit, zone) for moments in (start, end))
        return _whole_units(batch, first, last, unit, zone)

    def number(values: Counts) -> Counts:
        if unit in UNITS and (step := UNITS[unit].micros):
            if kind != t.DATE:
                return floor_quotient(values, step)
            return batch.total((values, DAY)) if step == 1 else values * (DAY // step)  # only microseconds overflow
        days = days_of(values, kind, zone)
        if unit == "isoyear":
            return gregorian.iso_year(days)
        if unit in UNITS and (months := UNITS[unit].months) >= 12:
            return quotient(gregorian.year(days), months // 12)
        if unit in ("quarter", "month"):
            return quotient(gregorian.month_number(days) + gregorian.EPOCH_YEAR * 12, UNITS[unit].months)
        return days

    difference = batch.total((number(end), 1), (number(start), -1))
    return quotient(difference, 7) if unit in ("week", "yearweek") else difference


@numpy_kernel("time_bucket", on_infinity="keep", problem="The bucket of {0} is out of range.")
def _time_bucket(batch: Batch, moments: Counts, width: Intervals, origin: Counts | None = None) -> Counts:
    return _bucket(batch, moments, width, origin, zone_named("UTC"))


@numpy_kernel("time_bucket_in_zone", on_infinity="keep", problem="The bucket of {0} is out of range.", fixed_from=2)
def _time_bucket_in_zone(batch: Batch, moments: Counts, width: Intervals, zone: str) -> Counts:
    return _bucket(batch, moments, width, None, zone_named(zone))


def _bucket(batch: Batch, moments: Counts, width: Intervals, origin: Counts | None, zone: Zone) -> Counts:
    kind = batch.result
    micros = batch.total((width.days, DAY), (width.micros, 1))
    is_months = width.months != 0
    is_valid = np.where(is_months, (width.months > 0) & (width.days == 0) & (width.micros == 0), micros > 0)
    batch.reject(~is_valid, "The bucket width must be positive, and either whole months or days and time, not {1}.")
    start = None if origin is None else wall_clock_of(origin, kind, zone)
    by_months = by_time = moments
    if is_months.any():
        zero = _FIRST_MONTH if start is None else gregorian.month_number(start.days)
        months = gregorian.month_number(days_of(moments, kind, zone))
        days = gregorian.first_day(months - modulo(months - zero, np.maximum(width.months, 1)))
        days = days if is_months.all() else days * is_months  # the other rows must not be rejected
        by_months = days if kind == t.DATE else zone.instant(batch, WallClock(days, _MIDNIGHT))
    if not is_months.all():
        zero = zone.instant(batch, start or WallClock(_FIRST_MONDAY, _MIDNIGHT))
        instants = batch.total((moments * ~is_months, DAY)) if kind == t.DATE else moments
        size = np.maximum(micros, 1)
        excess = modulo(instants, size) - modulo(zero, size)
        by_time = batch.total((instants, 1), (excess + (excess < 0) * size, -1))
        if not zone.is_fixed and (is_days := (width.days > 0) & (width.micros == 0)).any():
            by_time = np.where(is_days, _bucket_of_days(batch, moments, np.maximum(width.days, 1), zero, zone), by_time)
        by_time = floor_quotient(by_time, DAY) if kind == t.DATE else by_time
    return np.where(is_months, by_months, by_time) if is_months.any() else by_time


def _bucket_of_days(batch: Batch, moments: Counts, size: Counts, origin: Counts, zone: Zone) -> Counts:
    start = add_days(batch, origin, quotient(whole_days(batch, origin, moments, zone), size) * size, zone)
    return add_days(batch, start, -size * (start > moments), zone)
