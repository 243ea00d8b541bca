"""Functions that make dates, times, timestamps and intervals, and compute with them."""

from functools import partial

from sqlmr.compiler import time_zones
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, bigint, text
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions import session
from sqlmr.compiler.functions.casts import cast, unify
from sqlmr.compiler.functions.intervals import UNITS, whole_units
from sqlmr.compiler.functions.session import zone_arguments
from sqlmr.compiler.functions.table import Section, call, constant

dates = Section("Dates and times")

_SHIFTED = ("MOMENT", "TIMESTAMP_NS", "TIMESTAMPTZ_NS", "TIME", "TIMETZ")
_THEN_INTERVAL = " | ".join(f"{kind}, INTERVAL" for kind in _SHIFTED)
_FIELDS = "BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE"


def _failing(name: str, result: Type, *args: Scalar) -> Scalar:
    return Call(name, args, result, Effect.FAILS)


def finite(moment: Scalar) -> Scalar:
    """The same value, or an error for infinity."""
    return moment if isinstance(moment, Literal) else _failing("finite", moment.type, moment)


def zone_effect(zone: Scalar) -> Effect:
    """A call can fail unless its zone is known to exist."""
    exists = isinstance(zone, Literal) and (zone.value is None or time_zones.zone_named(zone.value))
    return Effect.NONE if exists else Effect.FAILS


def interval_of(unit: str, amount: Scalar) -> Scalar:
    """A number of some unit. Only seconds and milliseconds keep a fraction."""
    if amount.type.is_integer:
        if isinstance(amount, Literal) and amount.value is not None and (value := whole_units(amount.value, unit)):
            return Literal(value, t.INTERVAL)
        amount = cast(amount, t.BIGINT)
    elif unit in ("second", "millisecond"):
        amount = cast(amount, t.DOUBLE)
    else:
        amount = cast(call("trunc", cast(amount, t.DOUBLE)), t.BIGINT)
    return _failing("to_interval", t.INTERVAL, amount, text(unit))


def _shift(name: str, name_for_times: str, moment: Scalar, interval: Scalar) -> Scalar:
    if moment.type in (t.TIME, t.TIMETZ):
        return _failing(name_for_times, moment.type, moment, interval)
    return _failing(name, moment.type, moment, interval, *zone_arguments(moment.type))


def _at_time(day: Scalar, time: Scalar) -> Scalar:
    return _failing("at_time", t.TIMESTAMP if time.type == t.TIME else t.TIMESTAMPTZ, day, time)


def _between(*ends: Scalar) -> Scalar:
    end, start = unify(ends, "a difference of timestamps")
    return _failing("time_between", t.INTERVAL, end, start, *zone_arguments(end.type))


def _age(*ends: Scalar) -> Scalar:
    """For infinity it is NULL, but an error if that is a TIMESTAMPTZ."""
    end, start = (finite(value) if value.type == t.TIMESTAMPTZ else value for value in unify(ends, "age"))
    return Call("age", (end, start, *zone_arguments(end.type)), t.INTERVAL)


def _scale(interval: Scalar, factor: Scalar) -> Scalar:
    factor = cast(factor, t.BIGINT if factor.type.is_integer else t.DOUBLE)
    return _failing("multiply_interval", t.INTERVAL, interval, factor)


dates.define("+", _THEN_INTERVAL, partial(_shift, "add_interval", "add_to_time"))
dates.define("+", " | ".join(f"INTERVAL, {kind}" for kind in _SHIFTED), lambda by, moment: call("+", moment, by))
dates.define("+", "DATE, BIGINT", partial(_failing, "add_days", t.DATE))
dates.define("+", "DATE, TIME | DATE, TIMETZ", _at_time)
dates.define("+", "BIGINT, DATE | TIME, DATE | TIMETZ, DATE", lambda other, day: call("+", day, other))
dates.define("+", "INTERVAL, INTERVAL", partial(_failing, "add_intervals", t.INTERVAL))
dates.define("-", "DATE, DATE", lambda *days: Call("days_between", days, t.BIGINT))
dates.define("-", "MOMENT, MOMENT", _between)
dates.define("-", _THEN_INTERVAL, partial(_shift, "subtract_interval", "subtract_from_time"))
dates.define("-", "DATE, BIGINT", partial(_failing, "subtract_days", t.DATE))
dates.define("-", "INTERVAL, INTERVAL", partial(_failing, "subtract_intervals", t.INTERVAL))
dates.define("-", "INTERVAL", partial(_failing, "negate_interval", t.INTERVAL))
dates.define("*", "INTERVAL, NUMBER", _scale)
dates.define("*", "NUMBER, INTERVAL", lambda factor, interval: _scale(interval, factor))
dates.define("/", "INTERVAL, DOUBLE", partial(_failing, "divide_interval", t.INTERVAL))
dates.define("date_add", f"DATE, BIGINT | {_THEN_INTERVAL}", partial(call, "+"))
dates.define("age", "MOMENT, MOMENT", _age)
dates.define("age", "MOMENT", lambda start: call("age", cast(call("today"), start.type), start))
dates.kernel("normalized_interval", "INTERVAL", t.INTERVAL, fails=True)

for _unit in UNITS:
    _plural = {"century": "centuries", "millennium": "millennia"}.get(_unit, _unit + "s")
    _amounts = "DOUBLE" if _unit in ("second", "millisecond") else "BIGINT"
    dates.define(f"to_{_plural}", _amounts, partial(interval_of, _unit))
dates.define("to_microseconds", "DOUBLE", partial(interval_of, "microsecond"))


def _from_epoch(result: Type, unit: int, amount: Scalar) -> Scalar:
    return _failing("from_epoch", result, amount, bigint(unit))


@dates("make_date", "ANY")
def _date_of(value: Scalar) -> Scalar:
    """From the days since 1970, or from a struct with a year, a month and a day."""
    if value.type.is_struct:
        return call("make_date", *[call("struct_extract", value, name) for name in ("year", "month", "day")])
    return Call("reinterpret", (cast(value, t.INTEGER),), t.DATE)


@dates("make_timestamptz", f"{_FIELDS} | {_FIELDS}, VARCHAR")
def _make_timestamptz(*args: Scalar) -> Scalar:
    zone = args[6] if len(args) > 6 else text(session.current().zone)
    return _failing("make_timestamptz", t.TIMESTAMPTZ, *args[:6], zone)


dates.kernel("make_date", "BIGINT, BIGINT, BIGINT", t.DATE, fails=True)
dates.kernel("make_time", "BIGINT, BIGINT, DOUBLE", t.TIME, fails=True)
dates.kernel("make_timestamp", _FIELDS, t.TIMESTAMP, fails=True)
dates.define("make_timestamp", "BIGINT", partial(_from_epoch, t.TIMESTAMP, 1))
dates.define("make_timestamp_ms", "BIGINT", partial(_from_epoch, t.TIMESTAMP, 1000))
dates.define("make_timestamp_ns", "BIGINT", partial(_from_epoch, t.TIMESTAMP_NS, 1))
dates.define("make_timestamptz", "BIGINT", partial(_from_epoch, t.TIMESTAMPTZ, 1))
dates.kernel("to_timestamp", "DOUBLE", t.TIMESTAMPTZ, fails=True)
dates.define("date", "ANY", lambda value: cast(value, t.DATE))


@dates("timezone", "VARCHAR, MOMENT | VARCHAR, TIMESTAMP_NS | VARCHAR, TIMESTAMPTZ_NS | VARCHAR, TIMETZ")
def _at_time_zone(zone: Scalar, value: Scalar) -> Scalar:
    if value.type == t.TIMETZ:
        return Call("time_in_zone", (value, call("now"), zone), t.TIMETZ, zone_effect(zone))
    local, instant = (t.TIMESTAMP_NS, t.TIMESTAMPTZ_NS) if value.type.has_nanos else (t.TIMESTAMP, t.TIMESTAMPTZ)
    name, result = ("from_utc", local) if value.type.is_instant else ("to_utc", instant)
    return Call(name, (value, zone), result, zone_effect(zone))


dates.define("timezone", "INTERVAL, TIMETZ", lambda offset, time: _failing("time_at_offset", t.TIMETZ, time, offset))
dates.define("timetz_byte_comparable", "TIMETZ", lambda time: Call("reinterpret", (time,), t.UBIGINT))

dates.define(
    "now current_timestamp get_current_timestamp transaction_timestamp",
    "",
    lambda: Literal(session.current().now, t.TIMESTAMPTZ),
)
dates.define("today current_date", "", lambda: cast(call("localtimestamp"), t.DATE))
dates.define("localtimestamp current_localtimestamp", "", lambda: cast(call("now"), t.TIMESTAMP))
dates.define("localtime current_localtime", "", lambda: cast(call("localtimestamp"), t.TIME))
dates.define("current_time get_current_time", "", lambda: cast(call("now"), t.TIMETZ))
dates.define("ago", "INTERVAL", lambda interval: call("-", call("now"), interval))


@dates("current_setting", "const VARCHAR")
def _current_setting(name: Scalar) -> Scalar:
    """Mostly asked for the time zone. A setting that is left to be worked out is NULL."""
    value = session.current().settings.get(constant(name, "The name of a setting").value)
    kinds = {bool: t.BOOLEAN, int: t.BIGINT, float: t.DOUBLE}
    return Literal(value, kinds.get(type(value), t.VARCHAR))
