"""Kernels for dates, times and intervals. Computed dates must lie in the years 1 to 9999."""

import datetime as dt
import re
import zoneinfo

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import DAY_MICROS
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of, huge, interval
from sqlmr.runtime.kernels.registry import constant_at, direct, fail_where, kernel, shown

_FIRST_DAY, _LAST_DAY = ((day - dt.date(1970, 1, 1)).days for day in (dt.date.min, dt.date.max))
_OUT_OF_RANGE = "is outside the years 1 to 9999."
_TRUNCATIONS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w", "day": "1d", "hour": "1h"}
_TRUNCATIONS |= {"minute": "1m", "second": "1s", "millisecond": "1ms", "microsecond": "1us"}
_CONVERSIONS = {
    "f": "%6f",
    "g": "%3f",
    "n": "%9f",
    "c": "%Y-%m-%d %H:%M:%S",
    "x": "%Y-%m-%d",
    "X": "%H:%M:%S",
}
_SAME_CONVERSIONS = "aAbBdGhHIjmMpSTuUVwWyY%"

direct(
    {
        "year": lambda day: day.dt.year(),
        "quarter": lambda day: day.dt.quarter(),
        "month": lambda day: day.dt.month(),
        "day": lambda day: day.dt.day(),
        "week": lambda day: day.dt.week(),
        "isodow": lambda day: day.dt.weekday(),
        "isoyear": lambda day: day.dt.iso_year(),
        "dayofyear": lambda day: day.dt.ordinal_day(),
        "hour": lambda moment: moment.dt.hour(),
        "minute": lambda moment: moment.dt.minute(),
        "second": lambda moment: moment.dt.second(),
        "last_day": lambda day: day.dt.month_end(),
        "day_number": pl.Expr.to_physical,
    }
)


@kernel("epoch_us", inline=True)
def _micros(call: Call, moment: pl.Expr) -> pl.Expr:
    return moment.to_physical() // 1000 if call.args[0].type == t.TIME else moment.to_physical()


@kernel("microsecond", inline=True)
def _microsecond(call: Call, moment: pl.Expr) -> pl.Expr:
    return _micros(call, moment) % 60_000_000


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
    months, days, micros = [part * factor if operator == "*" else part / factor for part in parts]
    spilt = ((months - months.truncate()) * 30).round(6)
    seconds = ((days - days.truncate() + spilt - spilt.truncate()) * 86_400).round(6)
    whole_days = days.truncate() + spilt.truncate() + (seconds / 86_400).truncate()
    micros = (micros + (seconds - (seconds / 86_400).truncate() * 86_400) * 1e6).round(0)
    narrow = [part.truncate().cast(pl.Int32, strict=False) for part in (months, whole_days)]
    result = interval(narrow[0], narrow[1], micros.cast(pl.Int64, strict=False))
    bad = result.is_null() & value.is_not_null() & factor.is_not_null()
    return fail_where(bad, result, t.INTERVAL, f"An interval {operator} {{}} is out of range.", factor)


def _from_micros(micros: pl.Expr, kind: t.Type, message: str, *culprits: pl.Expr) -> pl.Expr:
    bad = ~micros.is_between(huge(_FIRST_DAY * DAY_MICROS), huge((_LAST_DAY + 1) * DAY_MICROS - 1))
    result = micros.cast(pl.Int64, strict=False).cast(dtype_of(kind))
    return fail_where(bad, result, kind, f"{message} {_OUT_OF_RANGE}", *culprits)


@kernel("shift")
def _shift(call: Call, moment: pl.Expr, months: pl.Expr, days: pl.Expr, micros: pl.Expr) -> pl.Expr:
    if call.type == t.TIME:
        return ((_micros(call, moment) + micros % DAY_MICROS) % DAY_MICROS * 1000).cast(pl.Time)
    moved = moment
    if constant_at(call, 1) != 0:
        moved = moment.dt.offset_by(months.clip(-240_000, 240_000).cast(pl.String) + "mo")
    total = moved.to_physical().cast(pl.Int128) + days.cast(pl.Int128) * huge(DAY_MICROS) + micros.cast(pl.Int128)
    return _from_micros(total, call.type, "{} plus the interval", moment)


@kernel("add_days")
def _add_days(call: Call, day: pl.Expr, days: pl.Expr) -> pl.Expr:
    number = day.to_physical().cast(pl.Int64) + days.clip(-(2**30), 2**30)
    bad, result = ~number.is_between(_FIRST_DAY, _LAST_DAY), number.cast(pl.Int32).cast(pl.Date)
    return fail_where(bad, result, t.DATE, f"{{}} plus {{}} days {_OUT_OF_RANGE}", day, days)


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


@kernel("date_trunc", inline=True, fixed_from=1)
def _truncate(call: Call, moment: pl.Expr, unit: str) -> pl.Expr:
    return moment.dt.truncate(_TRUNCATIONS[unit])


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
    return moment.dt.to_string("<" + _pattern(written, parsing=False)).str.slice(1)  # never a name that Polars knows


@kernel("strptime", "try_strptime", fixed_from=1)
def _parse(call: Call, text: pl.Expr, written: str) -> pl.Expr:
    """The fields that the format lacks are added to both it and the text."""
    pattern, filled = _pattern(written, parsing=True), text.str.strip_chars()
    for codes, conversion, default in (
        ("YyG", "%Y", "1900"),
        ("mbBhjUWV", "%m", "1"),
        ("djUWV", "%d", "1"),
        ("HIT", "%H", "0"),
        ("MT", "%M", "0"),
    ):
        if not re.search(f"%-?[{codes}]", pattern):
            pattern, filled = f"{pattern}|{conversion}", filled + f"|{default}"
    if "%I" in pattern and "%p" not in pattern:
        pattern, filled = f"{pattern}|%p", filled + "|AM"
    result = filled.str.to_datetime(pattern.strip(), time_unit="us", strict=False).to_physical().cast(pl.Datetime("us"))
    if call.name == "try_strptime":
        return result
    bad = text.is_not_null() & result.is_null()
    return fail_where(bad, result, call.type, "{} does not fit the format {}.", text, pl.lit(written))
