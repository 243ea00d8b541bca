"""Dates, times and intervals. TIMESTAMPTZ is shown and taken apart in UTC."""

import datetime as dt
from collections.abc import Callable
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, bigint, integer, text
from sqlmr.compiler.algebra.types import DAY_MICROS, Interval
from sqlmr.compiler.functions.casts import cast, unify
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.functions.intervals import UNITS, unit_named
from sqlmr.compiler.functions.table import Section, call, constant
from sqlmr.errors import BindError, did_you_mean

dates = Section("Dates and times")

_CALENDAR = "DATE | MOMENT"
_CLOCK = "MOMENT | TIME"
_MONDAY = Literal(dt.datetime(2000, 1, 3), t.TIMESTAMP)
_NEW_YEAR = Literal(dt.datetime(2000, 1, 1), t.TIMESTAMP)
_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_PART_SYNONYMS = {"dow": "dayofweek", "doy": "dayofyear"}


def _floor_div(value: Scalar, divisor: Scalar | int) -> Scalar:
    by = bigint(divisor) if isinstance(divisor, int) else divisor
    return Call("floor_div", (value, by), t.BIGINT)


def near(moment: Scalar) -> Scalar:
    """The same value, or an error outside the years 1 to 9999. For kernels that handle no others."""
    is_known = isinstance(moment, Literal)
    return moment if is_known else Call("near", (moment,), moment.type, Effect.FAILS)


def finite(moment: Scalar) -> Scalar:
    """The same value, or an error for infinity. For computations that would otherwise give it NULL."""
    is_known = isinstance(moment, Literal)
    return moment if is_known else Call("finite", (moment,), moment.type, Effect.FAILS)


def _component(name: str, interval: Scalar) -> Scalar:
    if isinstance(interval, Literal):
        return Literal(interval.value and getattr(interval.value, name), t.BIGINT)
    return Call("interval_part", (interval, text(name)), t.BIGINT)


def _components(interval: Scalar) -> list[Scalar]:
    return [_component(name, interval) for name in Interval._fields]


def _interval(months: Scalar, days: Scalar, micros: Scalar) -> Scalar:
    parts = cast(months, t.INTEGER), cast(days, t.INTEGER), cast(micros, t.BIGINT)
    values = [part.value for part in parts if isinstance(part, Literal) and part.value is not None]
    return Literal(Interval(*values), t.INTERVAL) if len(values) == 3 else Call("interval", parts, t.INTERVAL)


def interval_of(unit: str, amount: Scalar) -> Scalar:
    """A number of some unit. Only seconds and milliseconds keep a fraction."""
    size = UNITS[unit]
    if not amount.type.is_integer:
        amount = cast(amount, t.DOUBLE)
        if unit in ("second", "millisecond"):
            return _interval(integer(0), integer(0), call("*", amount, size.micros))
        amount = call("trunc", amount)
    return _interval(*[call("*", cast(amount, t.BIGINT), part) if part else integer(0) for part in size])


def _shift(moment: Scalar, interval: Scalar) -> Scalar:
    return Call("shift", (moment, *_components(interval)), moment.type, Effect.FAILS)


def _drop_nanos(moment: Scalar) -> Scalar:
    """A TIMESTAMP_NS cut to microseconds, where a cast would round it."""
    return Call("drop_nanos", (moment,), t.TIMESTAMP)


def _of_nanos(name: str, moment: Scalar) -> Scalar:
    return call(name, _drop_nanos(moment))


def _shift_nanos(moment: Scalar, interval: Scalar) -> Scalar:
    shifted = cast(_shift(_drop_nanos(moment), interval), t.TIMESTAMP_NS)
    return Call("with_nanos", (shifted, moment), t.TIMESTAMP_NS, Effect.FAILS)


def _at_time(day: Scalar, time: Scalar) -> Scalar:
    amounts = bigint(0), bigint(0), call("epoch_us", time)
    return Call("shift", (cast(day, t.TIMESTAMP), *amounts), t.TIMESTAMP, Effect.FAILS)


def _add_days(day: Scalar, days: Scalar) -> Scalar:
    return Call("add_days", (day, days), t.DATE, Effect.FAILS)


def _between(later: Scalar, earlier: Scalar) -> Scalar:
    micros = call("-", call("epoch_us", finite(later)), call("epoch_us", finite(earlier)))
    return _interval(integer(0), call("//", micros, DAY_MICROS), call("%", micros, DAY_MICROS))


def _by_component(name: str, *intervals: Scalar) -> Scalar:
    return _interval(*[call(name, *parts) for parts in zip(*map(_components, intervals), strict=True)])


def _scale(interval: Scalar, factor: Scalar) -> Scalar:
    if factor.type.is_integer:
        return _interval(*[call("*", part, factor) for part in _components(interval)])
    return Call("scale_interval", (interval, cast(factor, t.DOUBLE), text("*")), t.INTERVAL, Effect.FAILS)


def _day_number(day: Scalar) -> Scalar:
    return Call("day_number", (cast(day, t.DATE),), t.BIGINT)


def _period(years: int, day: Scalar) -> Scalar:
    """The century or millennium. They count from 1 and from -1, and year 0 is 1 BC."""
    number = _floor_div(call("-", call("year", day), 1), years)
    return when(call(">=", number, 0), call("+", number, 1), number)


def _epoch_millis(moment: Scalar) -> Scalar:
    """A timestamp is rounded, half away from zero. Times and intervals are cut."""
    micros = call("epoch_us", moment)
    if not moment.type.is_timestamp:
        return call("//", micros, 1000)
    halves = call("//", micros, 500)
    return call("-", halves, call("//", halves, 2))


def _year_and_week(day: Scalar) -> Scalar:
    year, week = call("isoyear", day), call("week", day)
    return call("+", call("*", year, 100), when(call(">", year, 0), week, call("-", week)))


def _name(names: tuple[str, ...], number: Scalar) -> Scalar:
    return call("list_extract", Literal(names, t.list_of(t.VARCHAR)), number)


dates.define("+", "MOMENT, INTERVAL | TIME, INTERVAL", _shift)
dates.define("+", "INTERVAL, MOMENT | INTERVAL, TIME", lambda interval, moment: _shift(moment, interval))
dates.define("+", "TIMESTAMP_NS, INTERVAL", _shift_nanos)
dates.define("+", "INTERVAL, TIMESTAMP_NS", lambda interval, moment: _shift_nanos(moment, interval))
dates.define("+", "DATE, BIGINT", _add_days)
dates.define("+", "BIGINT, DATE", lambda days, day: _add_days(day, days))
dates.define("+", "DATE, TIME", _at_time)
dates.define("+", "TIME, DATE", lambda time, day: call("+", day, time))
dates.define("+", "INTERVAL, INTERVAL", partial(_by_component, "+"))
dates.define("-", "DATE, DATE", lambda a, b: call("-", _day_number(finite(a)), _day_number(finite(b))))
dates.define("-", "MOMENT, MOMENT", _between)
dates.define("-", "MOMENT, INTERVAL | TIME, INTERVAL", lambda at, interval: _shift(at, call("-", interval)))
dates.define("-", "TIMESTAMP_NS, INTERVAL", lambda at, interval: _shift_nanos(at, call("-", interval)))
dates.define("-", "DATE, BIGINT", lambda day, days: _add_days(day, call("-", days)))
dates.define("-", "INTERVAL, INTERVAL | INTERVAL", partial(_by_component, "-"))
dates.define("*", "INTERVAL, NUMBER", _scale)
dates.define("*", "NUMBER, INTERVAL", lambda factor, interval: _scale(interval, factor))
dates.define("/", "INTERVAL, DOUBLE", lambda *a: Call("scale_interval", (*a, text("/")), t.INTERVAL, Effect.FAILS))
dates.define(
    "date_add", "DATE, BIGINT | MOMENT, INTERVAL | TIME, INTERVAL | TIMESTAMP_NS, INTERVAL", partial(call, "+")
)

for _unit in UNITS:
    _plural = {"century": "centuries", "millennium": "millennia"}.get(_unit, _unit + "s")
    dates.define(f"to_{_plural}", "DOUBLE" if _unit.endswith("second") else "BIGINT", partial(interval_of, _unit))

for _names in (
    "year",
    "quarter",
    "month",
    "day dayofmonth",
    "week weekofyear",
    "isodow",
    "isoyear",
    "dayofyear",
):
    dates.kernel(_names, _CALENDAR, t.BIGINT)
for _names in ("hour", "minute", "second", "microsecond"):
    dates.kernel(_names, _CLOCK, t.BIGINT)
dates.kernel("epoch_us", _CLOCK, t.BIGINT)
dates.define("millisecond", f"{_CLOCK} | INTERVAL", lambda at: call("//", call("microsecond", at), 1000))
dates.define("dayofweek weekday", _CALENDAR, lambda day: call("%", call("isodow", day), 7))
dates.define("decade", f"{_CALENDAR} | INTERVAL", lambda day: call("//", call("year", day), 10))
dates.define("century", _CALENDAR, partial(_period, 100))
dates.define("millennium", _CALENDAR, partial(_period, 1000))
dates.define("yearweek", _CALENDAR, _year_and_week)
dates.define("epoch", _CLOCK, lambda moment: call("/", call("epoch_us", moment), 1e6))
dates.define("epoch_ms", f"{_CLOCK} | INTERVAL", _epoch_millis)
dates.define("epoch_ms", "BIGINT", lambda millis: call("make_timestamp", call("*", millis, 1000)))
dates.define("dayname", _CALENDAR, lambda day: _name(_DAY_NAMES, call("isodow", day)))
dates.define("monthname", _CALENDAR, lambda day: _name(_MONTH_NAMES, call("month", day)))
for _names in ("hour", "minute", "second", "millisecond", "microsecond", "epoch", "epoch_ms", "epoch_us"):
    dates.define(_names, "TIMESTAMP_NS", partial(_of_nanos, _names))
dates.kernel("last_day", _CALENDAR, t.DATE)
dates.define("days_in_month", _CALENDAR, lambda day: call("day", call("last_day", day)))


def _interval_part(component: str, modulus: int | None, divisor: int, interval: Scalar) -> Scalar:
    value = _component(component, interval)
    return call("//", call("%", value, modulus) if modulus else value, divisor)


def _interval_micros(year_micros: int, interval: Scalar) -> Scalar:
    months, days, micros = _components(interval)
    days = call("+", days, call("*", call("%", months, 12), 30))
    return call("+", call("+", call("*", call("//", months, 12), year_micros), call("*", days, DAY_MICROS)), micros)


for _names, _how in {
    "year": ("months", None, 12),
    "month": ("months", 12, 1),
    "day": ("days", None, 1),
    "hour": ("micros", None, 3_600_000_000),
    "minute": ("micros", 3_600_000_000, 60_000_000),
    "second": ("micros", 60_000_000, 1_000_000),
    "microsecond": ("micros", 60_000_000, 1),
}.items():
    dates.define(_names, "INTERVAL", partial(_interval_part, *_how))
dates.define("epoch_us", "INTERVAL", partial(_interval_micros, 360 * DAY_MICROS))
dates.define("epoch", "INTERVAL", lambda span: call("/", _interval_micros(1461 * DAY_MICROS // 4, span), 1e6))

_PARTS = (*UNITS, "dayofweek", "weekday", "dayofyear", "isodow", "isoyear", "yearweek", "epoch")


def _part_named(part: Scalar, allowed: tuple[str, ...]) -> str:
    written = constant(part, "The date part").value
    name = _PART_SYNONYMS.get(unit_named(written), unit_named(written))
    if name not in allowed:
        raise BindError(f'"{written}" is not a date part that works here.{did_you_mean(written, allowed)}')
    return name


@dates("date_part datepart", "const VARCHAR, DATE | const VARCHAR, TIME | const VARCHAR, INTERVAL")
@dates("date_part datepart", "const VARCHAR, MOMENT | const VARCHAR, TIMESTAMP_NS")
def _date_part(part: Scalar, source: Scalar) -> Scalar:
    return call(_part_named(part, _PARTS), _drop_nanos(source) if source.type == t.TIMESTAMP_NS else source)


def _month_number(moment: Scalar) -> Scalar:
    return call("+", call("*", call("year", moment), 12), call("-", call("month", moment), 1))


def _first_of_month(number: Scalar, kind: t.Type) -> Scalar:
    return cast(call("make_date", call("//", number, 12), call("+", call("%", number, 12), 1), 1), kind)


@dates("date_trunc datetrunc", "const VARCHAR, MOMENT")
def _truncate(part: Scalar, moment: Scalar) -> Scalar:
    unit = _part_named(part, tuple(UNITS))
    if (months := UNITS[unit].months) > 12:
        return _first_of_month(call("*", _floor_div(_month_number(near(moment)), months), months), moment.type)
    return Call("date_trunc", (moment, text(unit)), moment.type)


@dates("date_diff datediff", "const VARCHAR, MOMENT, MOMENT | const VARCHAR, TIME, TIME")
def _boundaries_crossed(part: Scalar, start: Scalar, end: Scalar) -> Scalar:
    size = UNITS[_part_named(part, tuple(UNITS))]
    if size.days:
        return call("//", call("-", _day_number(end), _day_number(start)), size.days)
    number: Callable[[Scalar], Scalar] = _month_number if size.months else partial(call, "epoch_us")
    return call("-", *[_floor_div(number(moment), size.months or size.micros) for moment in (end, start)])


@dates("date_sub datesub", "const VARCHAR, MOMENT, MOMENT")
def _whole_units(part: Scalar, start: Scalar, end: Scalar) -> Scalar:
    size = UNITS[_part_named(part, tuple(UNITS))]
    if not size.months:
        micros = call("-", call("epoch_us", end), call("epoch_us", start))
        return call("//", micros, size.days * DAY_MICROS + size.micros)
    first, last = call("least", start, end), call("greatest", start, end)
    months = call("-", _month_number(last), _month_number(first))
    months = call("-", months, cast(call(">", call("+", first, interval_of("month", months)), last), t.BIGINT))
    return call("//", when(call(">", start, end), call("-", months), months), size.months)


@dates("time_bucket", "const INTERVAL, DATE | const INTERVAL, MOMENT")
@dates("time_bucket", "const INTERVAL, DATE, DATE | const INTERVAL, MOMENT, MOMENT")
def _time_bucket(width: Scalar, moment: Scalar, origin: Scalar | None = None) -> Scalar:
    months, days, micros = constant(width, "The bucket width").value
    micros += days * DAY_MICROS
    if min(months, micros) != 0 or months == micros:
        raise BindError("The bucket width must be positive, and either whole months or days and time.")
    number: Callable[[Scalar], Scalar] = _month_number if months else partial(call, "epoch_us")
    zero, size = number(finite(origin or (_NEW_YEAR if months else _MONDAY))), months or micros
    start = call("+", zero, call("*", _floor_div(call("-", number(finite(moment)), zero), size), size))
    return _first_of_month(start, moment.type) if months else cast(call("make_timestamp", start), moment.type)


@dates("time_bucket", "const INTERVAL, DATE, INTERVAL | const INTERVAL, MOMENT, INTERVAL")
def _offset_time_bucket(width: Scalar, moment: Scalar, offset: Scalar) -> Scalar:
    return cast(call("+", _time_bucket(width, call("-", moment, offset)), offset), moment.type)


@dates("make_timestamp", "BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE")
def _make_timestamp(*parts: Scalar) -> Scalar:
    return call("+", call("make_date", *parts[:3]), call("make_time", *parts[3:]))


@dates("timezone", "const VARCHAR, MOMENT")
def _in_zone(zone: Scalar, moment: Scalar) -> Scalar:
    name, result = ("from_utc", t.TIMESTAMP) if moment.type == t.TIMESTAMPTZ else ("to_utc", t.TIMESTAMPTZ)
    return Call(name, (near(moment), constant(zone, "The time zone")), result)


def _parse(name: str, value: Scalar, pattern: Scalar) -> Scalar:
    written = constant(pattern, "The format").value
    result = t.TIMESTAMPTZ if "%z" in written else t.TIMESTAMP_NS if "%n" in written else t.TIMESTAMP
    return Call(name, (value, pattern), result, Effect.FAILS if name == "strptime" else Effect.NONE)


dates.define("age", "MOMENT, MOMENT", lambda *ends: Call("age", tuple(map(near, unify(ends, "age"))), t.INTERVAL))
dates.kernel("make_date", "BIGINT, BIGINT, BIGINT", t.DATE, fails=True)
dates.kernel("make_time", "BIGINT, BIGINT, DOUBLE", t.TIME, fails=True)
dates.kernel("make_timestamp", "BIGINT", t.TIMESTAMP, fails=True)
dates.define(
    "to_timestamp",
    "DOUBLE",
    lambda seconds: cast(call("make_timestamp", cast(call("*", seconds, 1e6), t.BIGINT)), t.TIMESTAMPTZ),
)
dates.define("date", "ANY", lambda value: cast(value, t.DATE))
dates.define("strftime", "MOMENT, const VARCHAR", lambda at, pattern: Call("strftime", (near(at), pattern), t.VARCHAR))
dates.kernel("strftime", "TIMESTAMP_NS, const VARCHAR", t.VARCHAR, fails=True)
dates.define("strftime", "const VARCHAR, MOMENT", lambda pattern, moment: call("strftime", moment, pattern))
dates.define("strptime", "VARCHAR, const VARCHAR", partial(_parse, "strptime"))
dates.define("try_strptime", "VARCHAR, const VARCHAR", partial(_parse, "try_strptime"))
# The binder replaces this call with the time at which the statement began.
dates.kernel("now current_timestamp get_current_timestamp", "", t.TIMESTAMPTZ)
dates.define("today current_date", "", lambda: cast(call("now"), t.DATE))
dates.define("localtimestamp", "", lambda: cast(call("now"), t.TIMESTAMP))
