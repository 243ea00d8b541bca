"""Kernels for dates, times and intervals. Computed dates must lie in the years 1 to 9999."""

import re
import zoneinfo
from collections.abc import Callable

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
    infinity,
    is_finite,
    named_moment,
    near_day,
    require_near,
    years_moved,
)
from sqlmr.runtime.kernels.dtypes import dtype_of, huge, interval
from sqlmr.runtime.kernels.registry import constant_at, fail_where, in_batches, kernel, shown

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

_DAY_PARTS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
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


@kernel("day_number")
def _day_number(call: Call, moment: pl.Expr) -> pl.Expr:
    return day_number(moment, call.args[0].type).cast(pl.Int64)


@kernel(*_DAY_PARTS)
def _day_part(call: Call, moment: pl.Expr) -> pl.Expr:
    days = day_number(moment, call.args[0].type)
    part = _DAY_PARTS[call.name](near_day(days))
    return (part + years_moved(days) if call.name in ("year", "isoyear") else part).cast(pl.Int64)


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


@kernel("finite")
def _finite(call: Call, moment: pl.Expr) -> pl.Expr:
    return fail_where(~is_finite(moment, call.type), moment, call.type, "Cannot compute with {}.", moment)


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
    parts = [value.struct.field(name).cast(pl.Float64) for name in t.Interval._fields]
    months, days, micros = [part * factor if operator == "*" else part * (1 / factor) for part in parts]
    spilt = ((months - months.truncate()) * 30).round(6)
    seconds = ((days - days.truncate() + spilt - spilt.truncate()) * 86_400).round(6)
    whole_days = days.truncate() + spilt.truncate() + (seconds / 86_400).truncate()
    micros = (micros + (seconds - (seconds / 86_400).truncate() * 86_400) * 1e6).round(0)
    narrow = [part.truncate().cast(pl.Int32, strict=False) for part in (months, whole_days)]
    result = interval(narrow[0], narrow[1], micros.cast(pl.Int64, strict=False))
    bad = result.is_null() & value.is_not_null() & factor.is_not_null()
    return fail_where(bad, result, t.INTERVAL, f"An interval {operator} {{}} is out of range.", factor)


def _from_micros(micros: pl.Expr, kind: t.Type, message: str, *culprits: pl.Expr) -> pl.Expr:
    bad = ~micros.is_between(huge(FIRST_DAY * DAY_MICROS), huge((LAST_DAY + 1) * DAY_MICROS - 1))
    result = micros.cast(pl.Int64, strict=False).cast(dtype_of(kind))
    return fail_where(bad, result, kind, f"{message} {OUT_OF_RANGE}", *culprits)


@kernel("shift")
def _shift(call: Call, moment: pl.Expr, months: pl.Expr, days: pl.Expr, micros: pl.Expr) -> pl.Expr:
    if call.type == t.TIME:
        return ((_micros(call, moment) + micros % DAY_MICROS) % DAY_MICROS * 1000).cast(pl.Time)
    moved = moment
    if constant_at(call, 1) != 0:
        too_far = (months.abs() > _MOST_MONTHS) & moment.is_not_null()
        months = fail_where(too_far, months, t.BIGINT, f"{{}} plus {{}} months {OUT_OF_RANGE}", moment, months)
        moved = _near(call, moment).dt.offset_by(months.clip(-_MOST_MONTHS, _MOST_MONTHS).cast(pl.String) + "mo")
    total = moved.to_physical().cast(pl.Int128) + days.cast(pl.Int128) * huge(DAY_MICROS) + micros.cast(pl.Int128)
    total = pl.when(is_finite(moment, call.type) & total.is_not_null()).then(total)
    shifted = _from_micros(total, call.type, "{} plus the interval", moment)
    return shifted.fill_null(pl.when(days.is_not_null()).then(moment))  # infinity stays so


@kernel("add_days")
def _add_days(call: Call, day: pl.Expr, days: pl.Expr) -> pl.Expr:
    number = day.to_physical().cast(pl.Int64) + days.clip(-(2**40), 2**40)
    is_moved = is_finite(day, t.DATE) | days.is_null()
    bad = is_moved & ~number.is_between(FIRST_DAY, LAST_DAY)
    result = pl.when(is_moved).then(number.cast(pl.Int32, strict=False).cast(pl.Date)).otherwise(day)
    return fail_where(bad, result, t.DATE, f"{{}} plus {{}} days {OUT_OF_RANGE}", day, days)


@kernel("make_timestamp")
def _make_timestamp(call: Call, micros: pl.Expr) -> pl.Expr:
    return _from_micros(micros.cast(pl.Int128), t.TIMESTAMP, "The epoch time of {} microseconds", micros)


@kernel("make_date")
def _make_date(call: Call, year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    first = pl.date(year.clip(1, 9999), month.clip(1, 12), 1)
    result = (first.to_physical() + day.clip(1, 31).cast(pl.Int32) - 1).cast(pl.Date)
    valid = year.is_between(1, 9999) & day.is_between(1, 31) & (result.dt.month() == month)
    return fail_where(~valid & result.is_not_null(), result, t.DATE, "There is no date {}-{}-{}.", year, month, day)


@kernel("make_time")
def _make_time(call: Call, hour: pl.Expr, minute: pl.Expr, second: pl.Expr) -> pl.Expr:
    fraction = (second.clip(0, 60).fill_nan(0) * 1e6).round(0).cast(pl.Int64)
    micros = (hour.clip(0, 24) * 60 + minute.clip(0, 60)) * 60_000_000 + fraction
    valid = (hour >= 0) & minute.is_between(0, 59) & second.is_between(0, 60) & (micros < DAY_MICROS)
    result = (micros % DAY_MICROS * 1000).cast(pl.Time)
    return fail_where(~valid & result.is_not_null(), result, t.TIME, "There is no time {}:{}:{}.", hour, minute, second)


@kernel("date_trunc", fixed_from=1)
def _truncate(call: Call, moment: pl.Expr, unit: str) -> pl.Expr:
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


@kernel("from_utc", "to_utc", fixed_from=1)
def _change_zone(call: Call, moment: pl.Expr, written: str) -> pl.Expr:
    zone = next((name for name in zoneinfo.available_timezones() if name.lower() == written.lower()), None)
    if zone is None:
        raise DataError(f"There is no time zone {shown(written)}.")
    if call.name == "from_utc":
        return moment.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)

    def in_utc(local: pl.Expr) -> pl.Expr:
        return local.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null").to_physical()

    # A time that the clocks skipped keeps the offset of the day before.
    return in_utc(moment).fill_null(in_utc(moment - pl.duration(days=1)) + DAY_MICROS).cast(dtype_of(call.type))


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


@kernel("strptime", "try_strptime", fixed_from=1)
def _parse(call: Call, text: pl.Expr, written: str) -> pl.Expr:
    """The fields that the format lacks are added to both it and the text."""
    pattern, filled = _pattern(written, parsing=True), text.str.strip_chars()
    _check_week_fields(written)
    for codes, conversion, default in (
        ("YyG", "%Y", "1900"),
        ("mbBhjUWV", "%m", "1"),
        ("djUWV", "%d", "1"),
        ("HIT", "%I", "12") if "%p" in pattern else ("HIT", "%H", "0"),
        ("MT", "%M", "0"),
    ):
        if not re.search(f"%-?[{codes}]", pattern):
            pattern, filled = f"{pattern}|{conversion}", filled + f"|{default}"
    if "%I" in pattern and "%p" not in pattern:
        pattern, filled = f"{pattern}|%p", filled + "|AM"
    parsed = filled.str.to_datetime(pattern.strip(), time_unit="us", strict=False).to_physical()
    if call.type == t.TIMESTAMP_NS:  # Polars may wrap, or panic, outside the years that nanoseconds reach
        fitting = pl.when(parsed.abs() < infinity(call.type) // 1000).then(filled)
        parsed = fitting.str.to_datetime(pattern.strip(), time_unit="ns", strict=False).to_physical()
    result = parsed.fill_null(named_moment(text, call.type)).cast(dtype_of(call.type))
    if call.name == "try_strptime":
        return result
    bad = text.is_not_null() & result.is_null()
    return fail_where(bad, result, call.type, "{} does not fit the format {}.", text, pl.lit(written))
