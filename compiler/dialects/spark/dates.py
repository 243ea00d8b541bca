"""Spark's functions of dates and timestamps. Its TIMESTAMP is our TIMESTAMPTZ, and its TIMESTAMP_NTZ our TIMESTAMP."""

from decimal import Decimal
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Literal, Scalar, null, text
from sqlmr.compiler.dialects import java_dates
from sqlmr.compiler.dialects.checks import checked, required, tried
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark import intervals
from sqlmr.compiler.dialects.spark.casts import converted
from sqlmr.compiler.dialects.spark.rules import SPARK
from sqlmr.compiler.dialects.spark.texts import word
from sqlmr.compiler.functions import call, session
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.errors import BindError

dates = SPARK.section("Dates and times")

_DAY, _MOMENT = "day DATE", "moment MOMENT"
_USUAL_PATTERN = "pattern const VARCHAR = 'yyyy-MM-dd HH:mm:ss'"
_SECONDS = t.decimal(8, 6)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# The fields of `extract`: each one's names, and its formula.
_FIELDS = {
    name: (names.split()[0], formula)
    for names, formula in {
        "year y years yr yrs": "year(x)",
        "yearofweek": "isoyear(x)",
        "quarter qtr": "quarter(x)",
        "month mon mons months": "month(x)",
        "week w weeks": "week(x)",
        "day d days": "day(x)",
        "dayofweek dow": "dayofweek(x) + 1",
        "dayofweek_iso dow_iso": "isodow(x)",
        "doy": "dayofyear(x)",
        "hour h hours hr hrs": "hour(x)",
        "minute m min mins minutes": "minute(x)",
        "second s sec seconds secs": "microsecond(x)",
    }.items()
    for name in names.split()
}
_DATE_UNITS = {
    **dict.fromkeys(("year", "yyyy", "yy"), "year"),
    **dict.fromkeys(("month", "mon", "mm"), "month"),
    **{unit: unit for unit in ("quarter", "week")},
}
_TIME_UNITS = {
    "dd": "day",
    **{unit: unit for unit in ("day", "hour", "minute", "second", "millisecond", "microsecond")},
}
_MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
_MICROS_IN = {unit.lower(): size for unit, size in intervals.SIZES.items() if unit.lower() not in _MONTHS_IN}
_MICROS_IN |= {"week": 7 * t.DAY_MICROS, "dayofyear": t.DAY_MICROS, "millisecond": 1000, "microsecond": 1}


def _local(moment: Scalar) -> Scalar:
    return cast(moment, t.TIMESTAMP)


def _seconds(micros: Scalar) -> Scalar:
    return cast(call("*", cast(micros, t.decimal(8, 0)), Literal(Decimal("0.000001"), t.decimal(6, 6))), _SECONDS)


def _floor_divided(count: Scalar, size: int) -> Scalar:
    return Call("floor_div", (count, Literal(size, t.BIGINT)), t.BIGINT)


# Parts


@dates(
    "extract, date_part, datepart",
    "field const VARCHAR, day DATE | field const VARCHAR, moment MOMENT | field const VARCHAR, span INTERVAL",
)
def _extract(field: Scalar, source: Scalar) -> Scalar:
    if (written := word(field)) is None:
        return null(t.DOUBLE)
    if written not in _FIELDS:
        raise BindError(f"There is no field {written!r} of a date or a time.")
    name, formula = _FIELDS[written]
    if source.type == t.INTERVAL:
        return _interval_field(name.upper(), source)
    value = sql(formula, x=source)
    return _seconds(value) if name == "second" else cast(value, t.INTEGER)


def _interval_field(field: str, interval: Scalar) -> Scalar:
    kind, order = interval.type, list(intervals.SIZES)
    if field not in (intervals.fields_of(kind) or order):
        raise BindError(f"An INTERVAL {kind.variant} has no field {field}.")
    of_months = field in ("YEAR", "MONTH")
    count = (
        intervals.count_of(interval) if kind.variant else intervals.part(interval, "months" if of_months else "micros")
    )
    if field == "DAY" and not kind.variant:
        count = intervals.count_of(interval)
    if field not in ("YEAR", "DAY"):
        count = call("%", count, intervals.SIZES[order[order.index(field) - 1]])
    if field == "SECOND":
        return _seconds(count)
    return cast(call("//", count, intervals.SIZES[field]), t.INTEGER if field in ("YEAR", "DAY") else t.TINYINT)


for _names in ("year", "quarter", "month", "day, dayofmonth", "dayofyear", "weekofyear"):
    dates.same(_names, _DAY, returns=t.INTEGER)
for _names in ("hour", "minute", "second"):
    dates.same(_names, _MOMENT, returns=t.INTEGER)
dates.define("dayofweek", _DAY, "(dayofweek(day) + 1)::INTEGER")
dates.define("weekday", _DAY, "(isodow(day) - 1)::INTEGER")
dates.define("dayname", _DAY, "strftime(day, '%a')")
dates.define("monthname", _DAY, "strftime(day, '%b')")

# The clock

dates.same("current_date, curdate", "", niladic=True)
dates.same("current_timestamp", "", niladic=True)
dates.same("now", "")
dates.same("localtimestamp", "")
dates.define("current_timezone", "", lambda: text(session.current().zone))

# Arithmetic


def _unit(unit: Scalar) -> str:
    if (name := word(unit)) not in (*_MONTHS_IN, *_MICROS_IN):
        raise BindError(f"{name} is no unit of time.")
    return str(name)


@dates("timestampadd", "unit const VARCHAR, count BIGINT, moment MOMENT")
def _add(unit: Scalar, count: Scalar, moment: Scalar) -> Scalar:
    """Days and longer units go by the calendar, and shorter ones by the clock."""
    name = _unit(unit)
    if name in _MONTHS_IN:
        return call("+", moment, call("to_months", call("*", count, _MONTHS_IN[name])))
    days, micros = divmod(_MICROS_IN[name], t.DAY_MICROS)
    return call("+", moment, call("to_days" if days else "to_microseconds", call("*", count, days or micros)))


@dates("timestampdiff, timediff", "unit const VARCHAR, start MOMENT, stop MOMENT")
def _whole_units(unit: Scalar, start: Scalar, stop: Scalar) -> Scalar:
    """For months, each is taken to have 32 days, so that one is only whole once its day and time are reached."""
    name = _unit(unit)
    count = "epoch_us(x)"
    if name in _MONTHS_IN:
        count = f"((year(x) * 12 + month(x)) * 32 + day(x)) * {t.DAY_MICROS} + epoch_us(x::TIME)"
    size = _MICROS_IN.get(name) or _MONTHS_IN[name] * 32 * t.DAY_MICROS
    return call("//", call("-", sql(count, x=_local(stop)), sql(count, x=_local(start))), size)


@dates("months_between", "stop TIMESTAMPTZ, start TIMESTAMPTZ, rounds BOOLEAN = true")
def _months_between(stop: Scalar, start: Scalar, rounds: Scalar) -> Scalar:
    ends = {"a": _local(stop), "b": _local(start)}
    is_whole = sql("day(a) = day(b) OR (a::DATE = last_day(a) AND b::DATE = last_day(b))", **ends)
    seconds = sql("(day(a) - day(b)) * 86400 + epoch_ms(a::TIME) // 1000 - epoch_ms(b::TIME) // 1000", **ends)
    months = sql("(year(a) - year(b)) * 12 + month(a) - month(b)", **ends)
    total = sql("months + if(is_whole, 0, seconds / (31 * 86400))", months=months, is_whole=is_whole, seconds=seconds)
    return sql("CASE rounds WHEN true THEN floor(x * 1e8 + 0.5) / 1e8 WHEN false THEN x END", x=total, rounds=rounds)


def next_day(day: Scalar, name: Scalar) -> Scalar:
    """NULL for a name that is no weekday."""
    names = [spelling for full in _WEEKDAYS for spelling in (full[:2], full[:3], full)]
    number = sql(f"(list_position({names}, lower(name)) - 1) // 3 + 1", name=name)
    return sql("day + ((number - isodow(day) + 6) % 7 + 1)", day=day, number=number)


def _truncated(units: dict[str, str], moment: Scalar, unit: Scalar) -> Scalar:
    """An unknown unit gives NULL."""
    name = units.get(word(unit) or "")
    return cast(call("date_trunc", name, moment), moment.type) if name else null(moment.type)


dates.define("date_add, dateadd", "day DATE, days INTEGER", "day + days")
dates.define("date_add", "unit const VARCHAR, count BIGINT, moment MOMENT", _add)
dates.define("date_sub", "day DATE, days INTEGER", "day - days")
dates.define("datediff, date_diff", "stop DATE, start DATE", "(stop - start)::INTEGER")
dates.define("datediff", "unit const VARCHAR, start MOMENT, stop MOMENT", _whole_units)
dates.define("add_months", "day DATE, months INTEGER", "(day + to_months(months))::DATE")
dates.same("last_day", _DAY)
dates.define(
    "next_day",
    "day DATE, weekday VARCHAR",
    lambda day, name: required(next_day(day, name), unless_null([day], name), "{} is no day of the week."),
)
dates.define("trunc", "day DATE, period const VARCHAR", partial(_truncated, _DATE_UNITS))
dates.define(
    "date_trunc",
    "period const VARCHAR, moment TIMESTAMPTZ",
    lambda unit, moment: _truncated(_DATE_UNITS | _TIME_UNITS, moment, unit),
)


@dates("window", "moment MOMENT, duration const VARCHAR")
def _tumbling_window(moment: Scalar, duration: Scalar) -> Scalar:
    length = intervals.literal(word(duration) or "", "")
    size = length.value.days * t.DAY_MICROS + length.value.micros
    if size <= 0:
        raise BindError("The duration of a window must be a positive number of days or of shorter units.")
    start = call("*", _floor_divided(call("epoch_us", moment), size), size)
    name = "make_timestamptz" if moment.type == t.TIMESTAMPTZ else "make_timestamp"
    return unless_null([moment], make_struct([call(name, start), call(name, call("+", start, size))], ("start", "end")))


# Zones


def _zone(name: Scalar) -> Scalar:
    if isinstance(name, Literal):
        return text(java_dates.java_zone(name.value) or name.value) if name.value is not None else name
    return sql(r"if(name = 'Z', 'UTC', regexp_replace(name, '^[+-]', 'GMT\0'))", name=name)


def _convert_zone(source: Scalar, target: Scalar, local: Scalar) -> Scalar:
    return call("timezone", _zone(target), java_dates.instant_of(local, _zone(source)))


def _shifted(moment: Scalar, source: Scalar, target: Scalar) -> Scalar:
    return call("timezone", "UTC", _convert_zone(source, target, call("timezone", "UTC", moment)))


_IN_ZONE = "moment TIMESTAMPTZ, zone VARCHAR"
dates.define("from_utc_timestamp", _IN_ZONE, lambda moment, zone: _shifted(moment, text("UTC"), zone))
dates.define("to_utc_timestamp", _IN_ZONE, lambda moment, zone: _shifted(moment, zone, text("UTC")))
dates.define("convert_timezone", "zone VARCHAR, target VARCHAR, local TIMESTAMP", _convert_zone)
dates.define(
    "convert_timezone",
    "target VARCHAR, local TIMESTAMP",
    lambda *args: _convert_zone(text(session.current().zone), *args),
)

# Making them


def _make_timestamp(kind: t.Type, *fields: Scalar) -> Scalar:
    """Second 60 is the start of the next minute."""
    year, month, day, hour, minute, seconds, *zone = fields
    micros = cast(call("*", converted(seconds, t.decimal(16, 6)), 1_000_000), t.BIGINT)
    clock = {"h": hour, "m": minute, "micros": micros}
    is_bad = sql("h NOT BETWEEN 0 AND 23 OR m NOT BETWEEN 0 AND 59 OR micros NOT BETWEEN 0 AND 60000000", **clock)
    since_midnight = sql("to_microseconds((h::BIGINT * 60 + m) * 60000000 + micros)", **clock)
    local = call("+", call("make_date", year, month, day), since_midnight)
    local = checked(local, unless_null([local], is_bad), "The time {}:{}:{} does not exist.", hour, minute, seconds)
    return java_dates.instant_of(local, _zone(zone[0])) if zone else converted(local, kind)


@dates("make_dt_interval", "days INTEGER = 0, hours INTEGER = 0, mins INTEGER = 0, secs NUMBER = 0")
def _day_time(days: Scalar, hours: Scalar, minutes: Scalar, seconds: Scalar) -> Scalar:
    exact = converted(seconds, t.decimal(18, 6))
    count = sql(
        "((d::BIGINT * 24 + h) * 60 + m) * 60000000 + (s::DECIMAL(30, 6) * 1000000)::BIGINT",
        d=days,
        h=hours,
        m=minutes,
        s=exact,
    )
    return intervals.from_count(count, intervals.DAY_TIME)


dates.same("make_date", "year INTEGER, month INTEGER, dom INTEGER")
_CLOCK_FIELDS = "year INTEGER, month INTEGER, dom INTEGER, hour INTEGER, minute INTEGER, second NUMBER"
for _suffix, _kind in (("", t.TIMESTAMPTZ), ("_ltz", t.TIMESTAMPTZ), ("_ntz", t.TIMESTAMP)):
    _signatures = _CLOCK_FIELDS if _kind == t.TIMESTAMP else f"{_CLOCK_FIELDS} | {_CLOCK_FIELDS}, zone VARCHAR"
    dates.define(f"make_timestamp{_suffix}", _signatures, partial(_make_timestamp, _kind))
    dates.define(
        f"try_make_timestamp{_suffix}",
        _signatures,
        partial(lambda kind, *args: tried(args, partial(_make_timestamp, kind)), _kind),
    )
dates.define(
    "make_ym_interval",
    "years INTEGER = 0, months INTEGER = 0",
    lambda years, months: intervals.from_count(sql("y::BIGINT * 12 + m", y=years, m=months), intervals.YEAR_MONTH),
)
dates.define(
    "make_interval",
    "years INTEGER = 0, months INTEGER = 0, weeks INTEGER = 0, days INTEGER = 0, "
    "hours INTEGER = 0, mins INTEGER = 0, secs NUMBER = 0",
    """to_years(years) + to_months(months) + to_weeks(weeks) + to_days(days) + to_hours(hours) + to_minutes(mins)
        + to_microseconds((secs::DECIMAL(30, 6) * 1000000)::BIGINT)""",
)
dates.define("date_from_unix_date", "days INTEGER", "DATE '1970-01-01' + days")
dates.define("unix_date", _DAY, "(day - DATE '1970-01-01')::INTEGER")
dates.define("timestamp_seconds", "seconds NUMBER", partial(converted, to=t.TIMESTAMPTZ))
dates.define("timestamp_millis", "count BIGINT", "make_timestamptz(count * 1000)")
dates.define("timestamp_micros", "count BIGINT", "make_timestamptz(count)")
for _name, _size in (("seconds", 1_000_000), ("millis", 1000), ("micros", 1)):
    dates.define(
        f"unix_{_name}", "moment TIMESTAMPTZ", partial(lambda size, x: _floor_divided(call("epoch_us", x), size), _size)
    )

# Text


def read(kind: t.Type, value: Scalar, pattern: Scalar | None = None, *, lenient: bool = False) -> Scalar:
    """A pattern applies only to a text."""
    if pattern is None or value.type != t.VARCHAR:
        return converted(value, kind, lenient=lenient)
    assert isinstance(pattern, Literal)
    if pattern.value is None:
        return null(kind)
    found = java_dates.parsed(value, pattern.value, t.TIMESTAMPTZ if kind == t.DATE else kind)
    found = cast(found, kind)
    return found if lenient else required(found, value, f"{{}} does not fit the pattern {_escaped(pattern.value)}.")


def _escaped(pattern: str) -> str:
    return repr(pattern).replace("{", "{{").replace("}", "}}")


def unix_time(value: Scalar, pattern: Scalar, *, lenient: bool = False) -> Scalar:
    return call("//", call("epoch_us", read(t.TIMESTAMPTZ, value, pattern, lenient=lenient)), 1_000_000)


@dates("date_format", "moment TIMESTAMPTZ, pattern const VARCHAR")
def _format(moment: Scalar, pattern: Scalar) -> Scalar:
    assert isinstance(pattern, Literal)
    return null(t.VARCHAR) if pattern.value is None else java_dates.formatted(moment, pattern.value)


READING = "stamp VARCHAR | day DATE | moment MOMENT | written VARCHAR, pattern const VARCHAR"
UNIX_READING = f"written VARCHAR, {_USUAL_PATTERN} | day DATE, {_USUAL_PATTERN} | moment MOMENT, {_USUAL_PATTERN}"
for _name, _kind in (
    ("date", t.DATE),
    ("timestamp", t.TIMESTAMPTZ),
    ("timestamp_ltz", t.TIMESTAMPTZ),
    ("timestamp_ntz", t.TIMESTAMP),
):
    dates.define(f"to_{_name}", READING, partial(read, _kind))
dates.define("to_timestamp", "seconds NUMBER", partial(read, t.TIMESTAMPTZ))
dates.define("try_to_date", READING, partial(read, t.DATE, lenient=True))
dates.define("try_to_timestamp", f"{READING} | seconds NUMBER", partial(read, t.TIMESTAMPTZ, lenient=True))
dates.define("unix_timestamp, to_unix_timestamp", UNIX_READING, unix_time)
dates.define("unix_timestamp", "", lambda: unix_time(call("now"), text("")))
dates.define(
    "from_unixtime",
    f"seconds BIGINT, {_USUAL_PATTERN}",
    lambda x, pattern: _format(converted(x, t.TIMESTAMPTZ), pattern),
)
SPARK.section("Formats").define("to_char", "moment TIMESTAMPTZ, pattern const VARCHAR", _format)
