"""PostgreSQL's dates, times and intervals, and `generate_series`."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.postgres.numeric import MIXED
from sqlmr.compiler.dialects.postgres.rules import DIALECT
from sqlmr.compiler.dialects.standard.building import (
    constant_of,
    define,
    guarded,
    is_null,
    kernel,
    strict,
    with_variant,
)
from sqlmr.compiler.dialects.standard.catalog import DATES, TABLES, add_clock
from sqlmr.compiler.dialects.standard.numbers import as_decimal, in_units, nonzero, product, quotient
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.dates import finite
from sqlmr.compiler.functions.intervals import unit_named
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at
from sqlmr.errors import BindError

dates, tables = DIALECT.section(DATES), DIALECT.section(TABLES, "table")

_MOMENTS = ("TIMESTAMPTZ", "TIMESTAMP")
_OF_DAYS = ("day", "month", "quarter", "year", "decade", "century", "millennium")
_OF_CALENDAR = (*_OF_DAYS, "week", "dow", "isodow", "doy", "isoyear")
_OF_CLOCK = ("microsecond", "millisecond", "second", "minute", "hour")
_PARTS = {
    t.TIMESTAMP: (*_OF_CALENDAR, *_OF_CLOCK),
    t.TIMESTAMPTZ: (*_OF_CALENDAR, *_OF_CLOCK, "timezone", "timezone_hour", "timezone_minute"),
    t.DATE: _OF_CALENDAR,
    t.TIME: _OF_CLOCK,
    t.INTERVAL: (*_OF_DAYS, *_OF_CLOCK),
}
_EXTRA_MICROS_A_YEAR = 21 * t.DAY_MICROS // 4  # it has 365.25 days, and a month 30
_FIELDS = "year BIGINT, month BIGINT, day BIGINT, hour BIGINT, min BIGINT, sec DOUBLE"
_YEAR = "year + (year < 0)::BIGINT"  # there is no year 0

# The order decides what a string is read as.
dates.same("+", "day DATE, span INTERVAL | span INTERVAL, day DATE")
dates.define("-", "day DATE, other DATE", "(day - other)::INTEGER")
dates.same("+", "day DATE, days BIGINT | days BIGINT, day DATE | day DATE, time TIME | time TIME, day DATE")
dates.same("-", "day DATE, span INTERVAL | day DATE, days BIGINT | moment TIMESTAMP, other TIMESTAMP")
dates.define("-", "day DATE, moment TIMESTAMP", "day - moment")
dates.define("-", "moment TIMESTAMPTZ, other TIMESTAMPTZ", "timezone('UTC', moment) - timezone('UTC', other)")
dates.define("-", "time TIME, other TIME", "to_microseconds(epoch_us(time) - epoch_us(other))")
for _kind in (*_MOMENTS, "INTERVAL", "TIME"):
    dates.same("+", f"moment {_kind}, span INTERVAL")
    dates.same("-", f"moment {_kind}, span INTERVAL")
dates.same("+", " | ".join(f"span INTERVAL, moment {kind}" for kind in (*_MOMENTS, "TIME")))
dates.same("-", "span INTERVAL")
dates.same("*", "span INTERVAL, factor DOUBLE | factor DOUBLE, span INTERVAL")
dates.define("/", "span INTERVAL, factor DOUBLE", lambda span, factor: call("/", span, nonzero(factor, span)))

add_clock(DIALECT, "current_date", "today()")
add_clock(DIALECT, "current_timestamp", "now()")
add_clock(DIALECT, "localtimestamp", "localtimestamp()")
add_clock(DIALECT, "localtime", "localtime()")
dates.define("now, transaction_timestamp, statement_timestamp", "", "now()")


def _extract(name: Scalar, value: Scalar) -> Scalar:
    part = unit_named(constant_of(name))
    if part == "epoch":
        return _epoch(value if value.type in (t.TIME, t.INTERVAL) else finite(value))
    if part not in _PARTS[value.type]:
        raise DIALECT.refusal(f"The part {part} of {value.type}")
    if places := {"second": 6, "millisecond": 3}.get(part):
        return in_units(cast(call("microsecond", value), t.INTEGER), places)
    number = call("date_part", part, value)
    if part in ("year", "isoyear") and value.type != t.INTERVAL:
        number = sql("number - (number <= 0)::BIGINT", number=number)
    return cast(number, t.decimal(12, 0))


def _epoch(value: Scalar) -> Scalar:
    if value.type == t.DATE:
        return sql("((day - DATE '1970-01-01') * 86400)::DECIMAL(16, 0)", day=value)
    extra = f" + year(value) * {_EXTRA_MICROS_A_YEAR}" if value.type == t.INTERVAL else ""
    return in_units(sql(f"epoch_us(value){extra}", value=value), 6)


def _date_part(name: Scalar, value: Scalar) -> Scalar:
    return cast(_extract(name, cast(value, t.TIMESTAMP) if value.type == t.DATE else value), t.DOUBLE)


_SOURCES = " | ".join(f"field const VARCHAR, value {kind.kind}" for kind in _PARTS)
dates.define("extract", _SOURCES, strict(t.decimal(12, 0), _extract))
dates.define("date_part", _SOURCES, strict(t.DOUBLE, _date_part))


@dates("date_trunc", " | ".join(f"unit const VARCHAR, value {kind}" for kind in (*_MOMENTS, "INTERVAL")))
def _truncated(name: Scalar, value: Scalar) -> Scalar:
    if constant_of(name) is None:
        return null(value.type)
    unit = unit_named(constant_of(name))
    if unit not in (*_OF_DAYS, *_OF_CLOCK, "week") or (unit, value.type) == ("week", t.INTERVAL):
        raise BindError(f"date_trunc does not take the unit {unit} for {value.type}.")
    if unit in ("century", "millennium") and value.type != t.INTERVAL:  # they start in a year that ends in 1
        return sql(f"date_trunc('{unit}', value - INTERVAL 1 YEAR) + INTERVAL 1 YEAR", value=value)
    return call("date_trunc", unit, value)


def _in_zone(value: Scalar, zone: Scalar) -> Scalar:
    if zone.type == t.INTERVAL:
        zone = sql("printf('%s%d:%02d', if(z < INTERVAL 0 DAY, '+', '-'), abs(hour(z)), abs(minute(z)))", z=zone)
    return call("timezone", kernel("postgres_zone", t.VARCHAR, zone), value)


@dates("date_trunc", "unit const VARCHAR, value TIMESTAMPTZ, zone VARCHAR")
def _truncated_in_zone(unit: Scalar, value: Scalar, zone: Scalar) -> Scalar:
    local = _in_zone(value, zone)
    if unit_named(constant_of(unit) or "") in _OF_CLOCK:  # the offset stays, even in an hour that occurs twice
        return call("-", value, call("-", local, _truncated(unit, local)))
    return _in_zone(_truncated(unit, local), zone)


for _kind in _MOMENTS:
    dates.define("at time zone", f"moment {_kind}, zone VARCHAR | moment {_kind}, zone INTERVAL", _in_zone)
    dates.define("timezone", f"zone VARCHAR, moment {_kind}", lambda zone, moment: _in_zone(moment, zone))
    dates.define("age", f"moment {_kind}, other {_kind}", "age(moment::TIMESTAMP, other::TIMESTAMP)")
    dates.define("age", f"moment {_kind}", "age(today()::TIMESTAMP, moment::TIMESTAMP)")
    define(
        dates,
        "date_bin",
        f"stride INTERVAL, moment {_kind}, origin {_kind}",
        "time_bucket(to_microseconds(epoch_us(stride)), moment, origin)",
        "year(stride) <> 0 OR month(stride) <> 0 OR epoch_us(stride) <= 0",
        "the stride must be positive, and have no months or years",
    )
dates.same("isfinite", "moment DATE | moment TIMESTAMP | moment TIMESTAMPTZ")
dates.define("date", "value ANY", lambda value: DIALECT.cast(value, t.DATE))
dates.same("to_timestamp", "seconds DOUBLE")
define(
    dates,
    "make_date",
    "year BIGINT, month BIGINT, day BIGINT",
    f"make_date({_YEAR}, month, day)",
    "year = 0",
    "there is no year 0",
)
dates.same("make_time", "hour BIGINT, min BIGINT, sec DOUBLE")
_make_timestamp = guarded(
    _FIELDS, f"make_timestamp({_YEAR}, month, day, hour, min, sec)", "year = 0", "There is no year 0."
)
dates.define("make_timestamp", _FIELDS, _make_timestamp)
dates.define("make_timestamptz", _FIELDS, lambda *fields: cast(_make_timestamp(*fields), t.TIMESTAMPTZ))
dates.define(
    "make_interval",
    "years BIGINT = 0, months BIGINT = 0, weeks BIGINT = 0, days BIGINT = 0, hours BIGINT = 0, mins BIGINT = 0,"
    " secs DOUBLE = 0",
    "to_months(12 * years + months) + to_days(7 * weeks + days) + to_minutes(60 * hours + mins)"
    " + to_microseconds((secs * 1000000)::BIGINT)",
)


@dates("make_timestamptz", f"{_FIELDS}, zone VARCHAR")
def _make_in_zone(*fields: Scalar) -> Scalar:
    """Here, unlike elsewhere, a bare offset counts east of Greenwich."""
    zone = sql("if(regexp_matches(zone, '^[-+]'), translate(zone, '+-', '-+'), zone)", zone=fields[6])
    return _in_zone(_make_timestamp(*fields[:6]), zone)


def _carried(large: Scalar, small: Scalar, size: int) -> tuple[Scalar, Scalar]:
    """Two parts of an interval with one sign, and less than `size` in the smaller."""
    total = sql(f"large::HUGEINT * {size} + small", large=large, small=small)
    return call("//", total, size), call("%", total, size)


def _justified(of_hours: bool, of_days: bool, span: Scalar) -> Scalar:
    months, days, micros = (kernel("interval_part", t.BIGINT, span, part) for part in t.Interval._fields)
    if of_hours and of_days:
        months, days = sql("0"), sql("30 * months + days", months=months, days=days)
    if of_hours:
        days, micros = _carried(days, micros, t.DAY_MICROS)
    if of_days:
        months, days = _carried(months, days, 30)
    return kernel("interval", t.INTERVAL, cast(months, t.INTEGER), cast(days, t.INTEGER), cast(micros, t.BIGINT))


dates.define("justify_hours", "span INTERVAL", partial(_justified, True, False))
dates.define("justify_days", "span INTERVAL", partial(_justified, False, True))
dates.define("justify_interval", "span INTERVAL", partial(_justified, True, True))


def _period(pair: Scalar) -> tuple[Scalar, Scalar]:
    """Its start and its end, from two moments in either order or a moment and a length."""
    if len(pair.type.children) != 2:
        raise BindError("OVERLAPS takes two pairs.")
    start, end = field_at(pair, 0), field_at(pair, 1)
    end = DIALECT.call("+", start, end) if end.type == t.INTERVAL else end
    return call("least", start, end), sql("CASE WHEN a <= b THEN b WHEN a > b THEN a END", a=start, b=end)


@dates("overlaps", "period STRUCT, other STRUCT")
def _overlaps(period: Scalar, other: Scalar) -> Scalar:
    ends = dict(zip(("a", "a_end", "b", "b_end"), (*_period(period), *_period(other)), strict=True))
    return sql(
        "CASE WHEN a > b THEN a < b_end OR (a_end IS NULL AND NULL) WHEN a < b THEN b < a_end OR (b_end IS NULL"
        " AND NULL)"
        " WHEN a_end IS NOT NULL AND b_end IS NOT NULL THEN true END",
        **ends,
    )


def _stepping(step: Scalar) -> Scalar:
    zero = "INTERVAL 0 DAY" if step.type == t.INTERVAL else "0"
    return checked(step, sql(f"step = {zero}", step=step), "The step of generate_series cannot be zero.")


def _series(start: Scalar, stop: Scalar, step: Scalar) -> Scalar:
    return Rows(cast(call("generate_series", start, stop, _stepping(step)), t.list_of(start.type)), "generate_series")


@tables("generate_series", "start NUMERIC, stop NUMERIC, step NUMERIC = 1")
def _number_series(start: Scalar, stop: Scalar, step: Scalar) -> Scalar:
    if not any(each.type.is_decimal for each in (start, stop, step)):
        return _series(*DIALECT.mixed([sql("NULL") if is_null(each) else each for each in (start, stop, step)]))
    start, step = as_decimal(start), as_decimal(_stepping(step))
    span = call("-", stop, start)
    steps = quotient(span, step, 0, is_rounded=False)
    places = sql("generate_series(0, if(sign(span) = -sign(step), -1, n::BIGINT))", span=span, step=step, n=steps)

    def value_at(place: Scalar) -> Scalar:
        return with_variant(call("+", start, product(step, cast(place, t.INTEGER))), MIXED)

    return Rows(transformed(places, value_at), "generate_series")


for _kind in _MOMENTS:
    tables.define("generate_series", f"start {_kind}, stop {_kind}, step INTERVAL", _series)
