"""Kernels for dates, times and intervals. Computed dates must lie in the years 1 to 9999."""

import functools
import re
import zoneinfo
from collections.abc import Callable

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import DAY_MICROS
from sqlmr.compiler.functions.intervals import UNITS
from sqlmr.errors import DataError, UnsupportedError
from sqlmr.runtime.kernels.calendars import (
    FIRST_DAY,
    LAST_DAY,
    OUT_OF_RANGE,
    day_number,
    far_values,
    has_far_values,
    infinity,
    is_finite,
    month_bounds,
    named_moment,
    near_day,
    require_near,
    spell,
    years_moved,
)
from sqlmr.runtime.kernels.dtypes import dtype_of, huge, interval
from sqlmr.runtime.kernels.registry import constant_at, fail_where, in_batches, kernel, now, patched, shown

Unary = Callable[[pl.Expr], pl.Expr]

_TRUNCATIONS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w"}
_MOST_MONTHS = 12 * 10_000
_CONVERSIONS = {
    "f": "%6f",
    "g": "%3f",
    "n": "%9f",
    "c": "%Y-%m-%d %H:%M:%S",
    "x": "%Y-%m-%d",
    "X": "%H:%M:%S",
}
_SAME_CONVERSIONS = "aAbBdGhHIjmMpSTuUVwWyY%"

_DAY_PARTS: dict[str, Unary] = {
    "year": lambda day: day.dt.year(),
    "quarter": lambda day: day.dt.quarter(),
    "month": lambda day: day.dt.month(),
    "day": lambda day: day.dt.day(),
    "week": lambda day: day.dt.week(),
    "isodow": lambda day: day.dt.weekday(),
    "isoyear": lambda day: day.dt.iso_year(),
    "dayofyear": lambda day: day.dt.ordinal_day(),
}
# The microseconds after which each part of a clock starts again, and those in one step of it.
_CLOCK_PARTS = {
    "hour": (DAY_MICROS, 3_600_000_000),
    "minute": (3_600_000_000, 60_000_000),
    "second": (60_000_000, 1_000_000),
    "microsecond": (60_000_000, 1),
}


def by_range(moment: pl.Expr, result: t.Type, near: Unary, anywhere: Unary) -> pl.Expr:
    """A function of dates or timestamps, in a fast form for the years 1 to 9999 and one for batches with others."""

    def compute(moments: pl.Series) -> pl.Series:
        form = anywhere if has_far_values(moments) else near
        return now(moments, form(pl.col("x")).cast(dtype_of(result)))

    return in_batches([moment], result, compute)


def near_date(moment: pl.Expr, kind: t.Type) -> pl.Expr:
    """The day of a date or timestamp in the years 1 to 9999."""
    return moment if kind == t.DATE else (moment.to_physical() // DAY_MICROS).cast(pl.Int32).cast(pl.Date)


@kernel("day_number", inline=True)
def _day_number(call: Call, moment: pl.Expr) -> pl.Expr:
    kind = call.args[0].type
    return by_range(moment, t.BIGINT, lambda x: near_date(x, kind).to_physical(), lambda x: day_number(x, kind))


@kernel(*_DAY_PARTS, inline=True)
def _day_part(call: Call, moment: pl.Expr) -> pl.Expr:
    kind, part = call.args[0].type, _DAY_PARTS[call.name]

    def anywhere(moment: pl.Expr) -> pl.Expr:
        days = day_number(moment, kind)
        return part(near_day(days)) + (years_moved(days) if call.name in ("year", "isoyear") else 0)

    return by_range(moment, t.BIGINT, lambda x: part(near_date(x, kind)), anywhere)


@kernel("last_day")
def _last_day(call: Call, moment: pl.Expr) -> pl.Expr:
    days = day_number(moment, call.args[0].type).cast(pl.Int64)
    last = days + near_day(days).dt.days_in_month() - near_day(days).dt.day()
    result = last.cast(pl.Int32, strict=False).cast(pl.Date)
    return fail_where(last >= infinity(t.DATE), result, t.DATE, "The month of {} ends after the last date.", moment)


@kernel("epoch_us")
def _micros(call: Call, moment: pl.Expr) -> pl.Expr:
    kind = call.args[0].type
    return (
        moment.to_physical() // 1000 if kind == t.TIME else pl.when(is_finite(moment, kind)).then(moment.to_physical())
    )


@kernel(*_CLOCK_PARTS)
def _clock_part(call: Call, moment: pl.Expr) -> pl.Expr:
    period, step = _CLOCK_PARTS[call.name]
    return _micros(call, moment) % period // step


@kernel("reinterpret", inline=True)
def _reinterpret(call: Call, value: pl.Expr) -> pl.Expr:
    """A timestamp as the count of its units since 1970, or the reverse."""
    return value.to_physical().cast(dtype_of(call.type))


@kernel("drop_nanos")
def _drop_nanos(call: Call, moment: pl.Expr) -> pl.Expr:
    nanos = moment.to_physical()
    return pl.when(is_finite(moment, t.TIMESTAMP_NS)).then(nanos // 1000).otherwise(nanos).cast(dtype_of(call.type))


@kernel("with_nanos")
def _with_nanos(call: Call, whole: pl.Expr, source: pl.Expr) -> pl.Expr:
    """Give a TIMESTAMP_NS of whole microseconds the nanoseconds of another."""
    nanos = pl.when(is_finite(source, call.type)).then(source.to_physical() % 1000).otherwise(0)
    result = (whole.to_physical() + nanos).cast(dtype_of(call.type))
    return fail_where(result < whole, result, call.type, "{} plus the interval does not fit TIMESTAMP_NS.", source)


@kernel("finite", inline=True)
def _finite(call: Call, moment: pl.Expr) -> pl.Expr:
    def check(moments: pl.Series) -> pl.Series:
        far = far_values(moments)
        if len(far) and len(infinite := far.filter(~now(far, is_finite(pl.col("x"), call.type)))):
            raise DataError(f"Cannot compute with {spell(infinite.head(1))[0]}.")
        return moments

    return in_batches([moment], call.type, check)


@kernel("near", inline=True)
def _near(call: Call, moment: pl.Expr) -> pl.Expr:
    return in_batches([moment], call.type, require_near)


@kernel("interval")
def _interval(call: Call, months: pl.Expr, days: pl.Expr, micros: pl.Expr) -> pl.Expr:
    return interval(months, days, micros)


@kernel("interval_part", inline=True, fixed_from=1)
def _interval_part(call: Call, value: pl.Expr, name: str) -> pl.Expr:
    return value.struct.field(name).cast(pl.Int64)


@kernel("scale_interval", fixed_from=2)
def _scale_interval(call: Call, value: pl.Expr, factor: pl.Expr, operator: str) -> pl.Expr:
    """The fraction of a month spills into days, and that of a day into time, each to six places."""

    def scale(intervals: pl.Series, factors: pl.Series) -> pl.Series:
        by = factors if operator == "*" else pl.Series(np.ones(len(factors))) / factors
        months, days, micros = (intervals.struct.field(name).cast(pl.Float64) * by for name in t.Interval._fields)
        whole_months, whole_days = months.truncate(), days.truncate()
        spilt = ((months - whole_months) * 30).round(6)
        seconds = ((days - whole_days + spilt - spilt.truncate()) * 86_400).round(6)
        carried = (seconds / 86_400).truncate()
        fields = {
            "months": whole_months.cast(pl.Int32, strict=False),
            "days": (whole_days + spilt.truncate() + carried).cast(pl.Int32, strict=False),
            "micros": (micros + (seconds - carried * 86_400) * 1e6).round(0).cast(pl.Int64, strict=False),
        }
        result = now(pl.DataFrame(fields), interval(*map(pl.col, fields)))
        if (bad := result.is_null() & intervals.is_not_null() & factors.is_not_null()).any():
            raise DataError(f"An interval {operator} {shown(factors.filter(bad)[0])} is out of range.")
        return result

    return in_batches([value, factor], t.INTERVAL, scale)


def _from_micros(micros: pl.Expr, kind: t.Type, message: str, *culprits: pl.Expr) -> pl.Expr:
    bad = ~micros.is_between(huge(FIRST_DAY * DAY_MICROS), huge((LAST_DAY + 1) * DAY_MICROS - 1))
    result = micros.cast(pl.Int64, strict=False).cast(dtype_of(kind))
    return fail_where(bad, result, kind, f"{message} {OUT_OF_RANGE}", *culprits)


@kernel("shift")
def _shift(call: Call, moment: pl.Expr, months: pl.Expr, days: pl.Expr, micros: pl.Expr) -> pl.Expr:
    if call.type == t.TIME:
        return ((_micros(call, moment) + micros % DAY_MICROS) % DAY_MICROS * 1000).cast(pl.Time)
    amounts = [months, days, micros]
    used = [place for place in range(3) if constant_at(call, place + 1) != 0]

    def shift(moments: pl.Series, *columns: pl.Series) -> pl.Series:
        return _shifted(moments, call.type, dict(zip([t.Interval._fields[n] for n in used], columns, strict=True)))

    return in_batches([moment, *[amounts[place] for place in used]], call.type, shift)


def _shifted(moments: pl.Series, kind: t.Type, amounts: dict[str, pl.Series]) -> pl.Series:
    """Timestamps plus some of an interval's fields. Infinity stays as it is."""
    days, micros = amounts.get("days", pl.Series([0])), amounts.get("micros", pl.Series([0]))
    if "months" in amounts:
        days = _days_in_months(moments, amounts["months"]) + days
    numbers = moments.to_physical()
    if _size(numbers) + _size(days) * DAY_MICROS + _size(micros) < infinity(kind):
        result = (numbers + (days * DAY_MICROS + micros)).cast(dtype_of(kind))
        if not has_far_values(result):
            return result
    moment, day = pl.col("moment"), pl.Series([DAY_MICROS], dtype=pl.Int128)
    wide = numbers.cast(pl.Int128) + days.cast(pl.Int128) * day + micros.cast(pl.Int128)
    total = pl.when(is_finite(moment, kind)).then("total")
    shifted = _from_micros(total, kind, "{} plus the interval", moment)
    rows = pl.DataFrame({"moment": moments, "total": wide})
    return now(rows, shifted.fill_null(pl.when(pl.col("total").is_not_null()).then(moment)))


def _size(numbers: pl.Series) -> int:
    """The greatest absolute value."""
    return max((abs(end) for end in (numbers.min(), numbers.max()) if isinstance(end, int)), default=0)


def _days_in_months(moments: pl.Series, months: pl.Series) -> pl.Series:
    """How many days some months add to each moment. It keeps its day of the month, or takes that month's last."""
    if not months.filter(months != 0).len():
        return months
    if _size(months) > _MOST_MONTHS and (too_far := (months.abs() > _MOST_MONTHS) & moments.is_not_null()).any():
        moment, count = spell(moments.filter(too_far).head(1))[0], months.filter(too_far)[0]
        raise DataError(f"{moment} plus {count} months {OUT_OF_RANGE}")
    days = require_near(moments).to_physical() // DAY_MICROS
    dates = days.cast(pl.Int32).cast(pl.Date)
    start, length = month_bounds(months + dates.dt.year() * 12 + dates.dt.month() - (1970 * 12 + 1))
    return start + length.clip(None, dates.dt.day()) - 1 - days


@kernel("add_days")
def _add_days(call: Call, day: pl.Expr, days: pl.Expr) -> pl.Expr:
    number = day.to_physical().cast(pl.Int64) + days.clip(-(2**40), 2**40)
    is_moved = is_finite(day, t.DATE) | days.is_null()
    bad = is_moved & ~number.is_between(FIRST_DAY, LAST_DAY)
    result = pl.when(is_moved).then(number.cast(pl.Int32, strict=False).cast(pl.Date)).otherwise(day)
    return fail_where(bad, result, t.DATE, f"{{}} plus {{}} days {OUT_OF_RANGE}", day, days)


@kernel("make_timestamp", inline=True)
def _make_timestamp(call: Call, micros: pl.Expr) -> pl.Expr:
    def check(numbers: pl.Series) -> pl.Series:
        moments = numbers.cast(dtype_of(t.TIMESTAMP))
        if far := far_values(moments).to_physical().head(1).to_list():
            raise DataError(f"The epoch time of {far[0]} microseconds {OUT_OF_RANGE}")
        return moments

    return in_batches([micros], t.TIMESTAMP, check)


@kernel("make_date", inline=True)
def _make_date(call: Call, year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    def make(years: pl.Series, months: pl.Series, days: pl.Series) -> pl.Series:
        start, length = month_bounds((years - 1970) * 12 + months - 1)
        numbers = start + days - 1
        valid = years.is_between(1, 9999) & months.is_between(1, 12) & (days >= 1) & (days <= length)
        if (bad := ~valid & numbers.is_not_null()).any():
            row = bad.arg_true()[0]
            raise DataError(f"There is no date {years[row]}-{months[row]}-{days[row]}.")
        return numbers.cast(pl.Int32).cast(pl.Date)

    return in_batches([year, month, day], t.DATE, make)


@kernel("make_time")
def _make_time(call: Call, hour: pl.Expr, minute: pl.Expr, second: pl.Expr) -> pl.Expr:
    fraction = (second.clip(0, 60).fill_nan(0) * 1e6).round(0).cast(pl.Int64)
    micros = (hour.clip(0, 24) * 60 + minute.clip(0, 60)) * 60_000_000 + fraction
    valid = (hour >= 0) & minute.is_between(0, 59) & second.is_between(0, 60) & (micros < DAY_MICROS)
    result = (micros % DAY_MICROS * 1000).cast(pl.Time)
    return fail_where(~valid & result.is_not_null(), result, t.TIME, "There is no time {}:{}:{}.", hour, minute, second)


@kernel("date_trunc", inline=True, fixed_from=1)
def _truncate(call: Call, moment: pl.Expr, unit: str) -> pl.Expr:
    def near(moment: pl.Expr) -> pl.Expr:
        if unit not in _TRUNCATIONS:
            step = UNITS[unit].micros or DAY_MICROS
            return moment.to_physical() // step * step
        day = near_date(moment, call.type)
        if unit == "quarter":
            return day.dt.truncate("1q")
        place = day.dt.ordinal_day() if unit == "year" else day.dt.day() if unit == "month" else day.dt.weekday()
        return (day.to_physical() - place + 1).cast(pl.Int64) * DAY_MICROS

    return by_range(moment, call.type, near, lambda far: _truncate_anywhere(call, far, unit))


def _truncate_anywhere(call: Call, moment: pl.Expr, unit: str) -> pl.Expr:
    micros = moment.to_physical()
    if unit in _TRUNCATIONS:
        day = near_day(day_number(moment, call.type))
        days = (day.to_physical() - day.dt.truncate(_TRUNCATIONS[unit]).to_physical()).cast(pl.Int64)
        excess = days * DAY_MICROS + micros % DAY_MICROS
    else:
        excess = micros % (UNITS[unit].micros or DAY_MICROS)
    result = (micros - pl.when(is_finite(moment, call.type)).then(excess).otherwise(0)).cast(dtype_of(call.type))
    return fail_where(
        result > moment, result, call.type, f"The {unit} of {{}} starts before the first timestamp.", moment
    )


@kernel("age")
def _age(call: Call, end: pl.Expr, start: pl.Expr) -> pl.Expr:
    """Field by field, borrowing a day as 24 hours and a month as the days of the earlier moment's month."""
    sign = pl.when(end >= start).then(1).when(end < start).then(-1)
    late, early = pl.max_horizontal(end, start), pl.min_horizontal(end, start)
    micros = late.to_physical() % DAY_MICROS - early.to_physical() % DAY_MICROS
    days = late.dt.day().cast(pl.Int64) - early.dt.day() - (micros < 0).cast(pl.Int64)
    months = (late.dt.year() - early.dt.year()) * 12 + late.dt.month() - early.dt.month() - (days < 0).cast(pl.Int64)
    days = pl.when(days < 0).then(days + early.dt.days_in_month()).otherwise(days)
    return interval(months * sign, days * sign, micros % DAY_MICROS * sign)


@functools.cache
def _zones() -> dict[str, str]:
    """Listing them opens hundreds of files."""
    return {name.lower(): name for name in zoneinfo.available_timezones()}


@kernel("from_utc", "to_utc", inline=True, fixed_from=1)
def _change_zone(call: Call, moment: pl.Expr, written: str) -> pl.Expr:
    if (zone := _zones().get(written.lower())) is None:
        raise DataError(f"There is no time zone {shown(written)}.")
    if zone == "UTC":
        return moment
    if call.name == "from_utc":
        return moment.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)

    def in_utc(local: pl.Series) -> pl.Series:
        return local.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null").to_physical()

    def skipped(local: pl.Series) -> pl.Series:
        """A time that the clocks skipped keeps the offset of the day before."""
        return in_utc((local.to_physical() - DAY_MICROS).cast(local.dtype)) + DAY_MICROS

    def convert(local: pl.Series) -> pl.Series:
        micros = in_utc(local)
        return patched(micros, micros.is_null() & local.is_not_null(), skipped, local).cast(local.dtype)

    return in_batches([moment], call.type, convert)


def _pattern(written: str, *, parsing: bool) -> str:
    def translate(piece: re.Match[str]) -> str:
        dot, unpadded, code = piece.groups()
        if code in ("z", "Z"):
            return dot + ({"z": "%#z", "Z": "UTC"} if parsing else {"z": "+00", "Z": ""})[code]
        if parsing and dot and code in "fgn":
            return "%.f"
        if not code or (code not in _CONVERSIONS and code not in _SAME_CONVERSIONS):
            raise DataError(f"The format {shown(written)} has the unknown conversion %{unpadded}{code}.")
        return dot + _CONVERSIONS.get(code, f"%{unpadded * (code in 'dmyHIMSj')}{code}")

    return re.sub(r"(\.?)%(-?)(.?)", translate, written)


@kernel("strftime", fixed_from=1)
def _format(call: Call, moment: pl.Expr, written: str) -> pl.Expr:
    moment = in_batches([moment], t.TIMESTAMP_NS, require_near) if call.args[0].type == t.TIMESTAMP_NS else moment
    return moment.dt.to_string("<" + _pattern(written, parsing=False)).str.slice(1)  # never a name that Polars knows


def _check_week_fields(written: str) -> None:
    """Refuse a format whose week fields do not name one day by themselves. No text would fit it."""
    codes = set(re.findall("%-?(.)", written))
    if not codes & set("GUVWuw"):
        return
    by_week = codes & set("GYyUVW") in ({"G", "V"}, {"Y", "U"}, {"Y", "W"}, {"y", "U"}, {"y", "W"})
    if not by_week or not codes & set("aAuw") or codes & set("bBhdjm"):
        raise UnsupportedError(
            f"The format {shown(written)} is not supported. A week needs its year and a weekday, and no month or day."
        )


@kernel("strptime", "try_strptime", inline=True, fixed_from=1)
def _parse(call: Call, text: pl.Expr, written: str) -> pl.Expr:
    """The fields that the format lacks are added to both it and the text."""
    pattern, added = _pattern(written, parsing=True), ""
    _check_week_fields(written)
    for codes, conversion, default in (
        ("YyG", "%Y", "1900"),
        ("mbBhjUWV", "%m", "01"),
        ("djUWV", "%d", "01"),
        ("HIT", "%I", "12") if "%p" in pattern else ("HIT", "%H", "00"),
        ("MT", "%M", "00"),
    ):
        if not re.search(f"%-?[{codes}]", pattern):
            pattern, added = f"{pattern}|{conversion}", f"{added}|{default}"
    if "%I" in pattern and "%p" not in pattern:
        pattern, added = f"{pattern}|%p", f"{added}|AM"

    def parse(texts: pl.Series) -> pl.Series:
        filled = pl.col("x").str.strip_chars() + added if added else pl.col("x").str.strip_chars()
        parsed = filled.str.to_datetime(pattern.strip(), time_unit="us", strict=False, cache=False).to_physical()
        if call.type == t.TIMESTAMP_NS:  # Polars may wrap, or panic, outside the years that nanoseconds reach
            fitting = pl.when(parsed.abs() < infinity(call.type) // 1000).then(filled)
            parsed = fitting.str.to_datetime(pattern.strip(), time_unit="ns", strict=False).to_physical()
        numbers = now(texts, parsed)
        is_word = numbers.is_null() & texts.is_not_null()
        numbers = patched(numbers, is_word, lambda words: now(words, named_moment(pl.col("x"), call.type)), texts)
        if call.name == "strptime" and numbers.null_count() > texts.null_count():
            culprit = texts.filter(numbers.is_null()).drop_nulls()[0]
            raise DataError(f"{shown(culprit)} does not fit the format {shown(written)}.")
        return numbers.cast(dtype_of(call.type))

    return in_batches([text], call.type, parse)
