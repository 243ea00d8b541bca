"""Functions that take dates, times, timestamps and intervals apart, and that cut time into periods."""

import datetime as dt
from collections.abc import Collection
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, text
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions import session
from sqlmr.compiler.functions.casts import cast, unify
from sqlmr.compiler.functions.dates import dates
from sqlmr.compiler.functions.intervals import UNITS, unit_named
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.session import zone_arguments
from sqlmr.compiler.functions.table import call, constant
from sqlmr.errors import BindError, did_you_mean

_LONG_UNITS = ("millennium", "century", "decade", "year", "quarter", "month", "day")
_TIME_UNITS = ("hour", "minute", "second", "millisecond", "microsecond")
_OF_CALENDAR = ("era", "week", "dayofweek", "isodow", "dayofyear", "isoyear", "yearweek", "julian")
_OF_OFFSET = ("timezone", "timezone_hour", "timezone_minute")
_ONLY_FUNCTIONS = ("nanosecond", "epoch_ms", "epoch_us", "epoch_ns")
# Each has a function and a kernel of its name.
PART_FUNCTIONS = (*_LONG_UNITS, *_OF_CALENDAR, *_TIME_UNITS, "epoch", *_ONLY_FUNCTIONS, *_OF_OFFSET)

_SYNONYMS = {"dow": "dayofweek", "weekday": "dayofweek", "doy": "dayofyear", "jd": "julian"}
_FUNCTION_SYNONYMS = {"day": "dayofmonth", "week": "weekofyear", "dayofweek": "weekday"}
# The period in which each of these parts stays the same.
_PERIODS = {"dayofweek": "day", "isodow": "day", "dayofyear": "day", "julian": "day", "epoch": "second"}
_SOURCES = (t.DATE, t.TIMESTAMP, t.TIMESTAMPTZ, t.TIMESTAMP_NS, t.TIMESTAMPTZ_NS, t.TIME, t.TIMETZ, t.INTERVAL)
_RESULTS = {"epoch": t.DOUBLE, "julian": t.DOUBLE, "last_day": t.DATE, "dayname": t.VARCHAR, "monthname": t.VARCHAR}
_DAYS = "DATE | MOMENT | TIMESTAMPTZ_NS"
_EPOCH = Literal(dt.date(1970, 1, 1), t.DATE)


def parts_of(kind: Type) -> tuple[str, ...]:
    if kind == t.INTERVAL:
        return *_LONG_UNITS, *_TIME_UNITS, "epoch"
    of_time = *_TIME_UNITS, "epoch", *_OF_OFFSET
    return (*_LONG_UNITS, *_OF_CALENDAR, *of_time) if kind.has_infinity else of_time


def part_named(written: str, allowed: Collection[str]) -> str:
    name = _SYNONYMS.get(written.lower(), unit_named(written))
    if name not in allowed:
        raise BindError(f'"{written}" is not a date part that works here.{did_you_mean(written, allowed)}')
    return name


def period_named(written: str, kind: Type) -> str:
    """The period that a part stands for in `date_trunc`, `date_diff` and `date_sub`."""
    allowed = (*_TIME_UNITS, "epoch") if kind == t.TIME else (*UNITS, *_PERIODS, "isoyear", "yearweek")
    name = part_named(written, (*allowed, "era") if kind == t.TIMESTAMPTZ else allowed)
    return _PERIODS.get(name, name)


def _signatures(kinds: Collection[Type], before: str = "") -> str:
    names = dict.fromkeys("MOMENT" if kind.is_timestamp else kind.kind for kind in kinds)
    return " | ".join(before + name for name in names)


def _without_nanos(value: Scalar) -> Scalar:
    """A TIMESTAMPTZ_NS is cut to microseconds, where a cast would round it."""
    return Call("drop_nanos", (value,), t.TIMESTAMPTZ) if value.type == t.TIMESTAMPTZ_NS else value


def _part(name: str, value: Scalar) -> Scalar:
    value = value if name in ("nanosecond", "epoch_ns") else _without_nanos(value)
    can_overflow = name == "epoch_ns" or (name == "epoch_us" and value.type in (t.DATE, t.INTERVAL))
    zone = () if name.startswith("epoch") else zone_arguments(value.type)
    return Call(name, (value, *zone), _RESULTS.get(name, t.BIGINT), Effect.FAILS if can_overflow else Effect.NONE)


for _name in PART_FUNCTIONS:
    _kinds = [kind for kind in _SOURCES if _name in (*parts_of(kind), *_ONLY_FUNCTIONS)]
    if _name in (*_LONG_UNITS, *_OF_CALENDAR):  # these round a TIMESTAMP_NS to a TIMESTAMP first
        _kinds.remove(t.TIMESTAMP_NS)
    dates.define(f"{_name} {_FUNCTION_SYNONYMS.get(_name, '')}", _signatures(_kinds), partial(_part, _name))
dates.define("epoch_ms", "BIGINT", partial(call, "make_timestamp_ms"))
dates.define("last_day", _DAYS, partial(_part, "last_day"))
dates.define("days_in_month", _DAYS, lambda day: call("day", call("last_day", day)))
dates.define("dayname", _DAYS, partial(_part, "dayname"))
dates.define("monthname", _DAYS, partial(_part, "monthname"))
dates.define("isinf", _DAYS, lambda moment: Call("is_infinite_moment", (moment,), t.BOOLEAN))
dates.define("isfinite", _DAYS, lambda moment: logic.negate(call("isinf", moment)))


@dates("date_part datepart", _signatures(_SOURCES, "VARCHAR, "))
def _date_part(part: Scalar, value: Scalar) -> Scalar:
    """A part that is not a constant gives a DOUBLE, which holds any of them."""
    if isinstance(part, Literal) and part.value is not None:
        return _part(part_named(part.value, parts_of(value.type)), value)
    return Call("date_part", (_without_nanos(value), part, *zone_arguments(value.type)), t.DOUBLE, Effect.FAILS)


@dates("date_part datepart", _signatures(_SOURCES, "const VARCHAR[], "))
def _date_parts(parts: Scalar, value: Scalar) -> Scalar:
    names = constant(parts, "The list of date parts").value
    if not names or None in names:
        raise BindError("The list of date parts can be neither empty nor hold NULL.")
    fields = make_struct([_date_part(text(name), value) for name in names], names)
    return logic.only_if(logic.negate(logic.is_null(value)), fields)


def _by_period(name: str, part: Scalar, *operands: Scalar) -> Scalar:
    values = unify([*map(_without_nanos, operands)], name)
    kind, effect = values[0].type, Effect.FAILS
    if isinstance(part, Literal) and part.value is not None:
        part, effect = text(period_named(part.value, kind)), Effect.NONE
    return Call(name, (*values, part, *zone_arguments(kind)), kind if name == "date_trunc" else t.BIGINT, effect)


_PAIRS = "VARCHAR, MOMENT, MOMENT | VARCHAR, TIME, TIME"
dates.define(
    "date_trunc datetrunc",
    "VARCHAR, MOMENT | VARCHAR, TIMESTAMPTZ_NS | VARCHAR, INTERVAL",
    partial(_by_period, "date_trunc"),
)
dates.define(
    "date_diff datediff",
    f"{_PAIRS} | VARCHAR, DATE, DATE | VARCHAR, TIMESTAMPTZ_NS, TIMESTAMPTZ_NS",
    partial(_by_period, "date_diff"),
)
dates.define("date_sub datesub", _PAIRS, partial(_by_period, "date_sub"))


@dates("time_bucket", "INTERVAL, DATE | INTERVAL, MOMENT | INTERVAL, TIME")
@dates("time_bucket", "INTERVAL, DATE, DATE | INTERVAL, MOMENT, MOMENT | INTERVAL, TIME, TIME")
def _time_bucket(width: Scalar, *value_and_origin: Scalar) -> Scalar:
    """The buckets of a TIMESTAMPTZ are those of UTC, whatever the session's zone."""
    value, *origin = unify(value_and_origin, "time_bucket")
    if value.type == t.TIME:
        return cast(_time_bucket(width, *[call("+", _EPOCH, time) for time in (value, *origin)]), t.TIME)
    return Call("time_bucket", (value, width, *origin), value.type, Effect.FAILS)


@dates("time_bucket", "INTERVAL, DATE, INTERVAL | INTERVAL, MOMENT, INTERVAL | INTERVAL, TIME, INTERVAL")
def _offset_time_bucket(width: Scalar, value: Scalar, offset: Scalar) -> Scalar:
    moment = call("+", _EPOCH, value) if value.type == t.TIME else value
    with session.session_context(session.current().settings.reset("timezone")):
        return cast(call("+", _time_bucket(width, call("-", moment, offset)), offset), value.type)


@dates("time_bucket", "INTERVAL, DATE, VARCHAR | INTERVAL, MOMENT, VARCHAR")
def _time_bucket_in_zone(width: Scalar, value: Scalar, zone: Scalar) -> Scalar:
    if isinstance(zone, Literal) and zone.adaptable and zone.value[:1].isdigit():  # no zone, but an origin
        return _time_bucket(width, value, cast(zone, value.type))
    return Call("time_bucket_in_zone", (cast(value, t.TIMESTAMPTZ), width, zone), t.TIMESTAMPTZ, Effect.FAILS)


@dates("time_bucket", "INTERVAL, TIMESTAMPTZ_NS | INTERVAL, TIMESTAMPTZ_NS, ANY")
def _time_bucket_of_nanos(*args: Scalar) -> Scalar:
    return call("time_bucket", *map(_without_nanos, args))
