"""BigQuery's dates and times. A DATETIME is our TIMESTAMP, and a TIMESTAMP our TIMESTAMPTZ."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.bigquery.rules import DIALECT
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard import moments
from sqlmr.compiler.dialects.standard.building import constant_of, is_null, strict, swapped
from sqlmr.compiler.dialects.standard.catalog import DATES, add_clock
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.errors import BindError

dates = DIALECT.section(DATES)

_KINDS = {"date": "DATE", "datetime": "TIMESTAMP", "timestamp": "TIMESTAMPTZ"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# The days from Monday to the start of each kind of week.
_WEEKS = {"week": 6, "isoweek": 0, **{f"week({day})": number for number, day in enumerate(_WEEKDAYS)}}
_OF_CLOCK = "microsecond millisecond second minute hour"
_OF_DAYS = f"day month quarter year {' '.join(_WEEKS)}"
_PARTS = {
    **{name: f"{name}(moment)" for name in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "dayofyear": "dayofyear(moment)",
    "isoyear": "isoyear(moment)",
    "isoweek": "week(moment)",
    "dayofweek": "dayofweek(moment) + 1",
    "week": "strftime(moment, '%U')::BIGINT",
    "date": "moment::DATE",
    "millisecond": "millisecond(moment) % 1000",
    "microsecond": "microsecond(moment) % 1000000",
}
_CODES = {
    **{f"%{code}": f"%{code}" for code in "aAbBdGHIjmMpSuUVwWyY%"},
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%E4Y": "%Y",
    "%h": "%b",
    "%Q": "quarter(moment)::VARCHAR",
    "%e": "lpad(day(moment)::VARCHAR, 2, ' ')",
}
_CODE = r"%(?:E[\d*]*)?.?"


def _each(signature: str, name: str = "date") -> str:
    """A string is read as the kind that the function is named for. Only a function of dates keeps a date one."""
    kinds = dict.fromkeys([_KINDS[name], "TIMESTAMP", "TIMESTAMPTZ"])
    return " | ".join(signature.format(kind) for kind in kinds)


add_clock(DIALECT, "current_date", "today()")
add_clock(DIALECT, "current_datetime", "localtimestamp()")
add_clock(DIALECT, "current_timestamp", "now()")
dates.same("date", "year BIGINT, month BIGINT, day BIGINT", "make_date")
dates.define("date", _each("moment {}"), "moment::DATE")
dates.define("date", "moment TIMESTAMPTZ, zone VARCHAR", "timezone(zone, moment)::DATE")
dates.define("datetime", _each("moment {}"), "moment::TIMESTAMP")
dates.define("datetime", "moment TIMESTAMPTZ, zone VARCHAR", "timezone(zone, moment)")
dates.define("timestamp", _each("moment {}"), "moment::TIMESTAMPTZ")
dates.define("timestamp", "spelling VARCHAR", lambda value: DIALECT.cast(value, t.TIMESTAMPTZ))
dates.define("at time zone", "moment TIMESTAMPTZ, zone VARCHAR", "timezone(zone, moment)")
dates.define("unix_date", "day DATE", "day - DATE '1970-01-01'")
for _unit, _micros in (("seconds", 10**6), ("millis", 1000), ("micros", 1)):
    dates.define(f"timestamp_{_unit}", "count BIGINT", f"make_timestamptz(count * {_micros})")
    _rest = f"(epoch_us(moment) % {_micros} + {_micros}) % {_micros}"
    dates.define(f"unix_{_unit}", "moment TIMESTAMPTZ", f"(epoch_us(moment) - {_rest}) // {_micros}")


def _shifted(symbol: str, moment: Scalar, span: Scalar) -> Scalar:
    """A TIMESTAMP's day has 24 hours."""
    if moment.type.is_instant:
        has_months = sql("year(span) <> 0 OR month(span) <> 0", span=span)
        span = sql(
            "to_microseconds(epoch_us(span))", span=checked(span, has_months, "Cannot add months to a TIMESTAMP.")
        )
    return call(symbol, moment, span)


def _added(symbol: str, moment: Scalar, span: Scalar) -> Scalar:
    if moment.type == t.DATE and span.type.variant != moments.OF_DAYS and not is_null(span):
        raise BindError("Only days, weeks, months, quarters and years can be added to a DATE.")
    return cast(_shifted(symbol, moment, span), moment.type)


def _start_of(unit: str, moment: Scalar) -> Scalar:
    if unit not in _WEEKS:
        return moments.truncated(unit, moment)
    return cast(sql(f"m::DATE - (isodow(m) + 6 - {_WEEKS[unit]}) % 7", m=moment), moment.type)


def _truncated(unit: Scalar, moment: Scalar) -> Scalar:
    return _start_of(DIALECT.unit(unit, _OF_DAYS if moment.type == t.DATE else f"{_OF_CLOCK} {_OF_DAYS}"), moment)


def _difference(end: Scalar, start: Scalar, name: Scalar) -> Scalar:
    """Of timestamps it counts whole units, and else the boundaries between the two."""
    if end.type.is_instant:
        return moments.whole_units_between(DIALECT.unit(name, f"{_OF_CLOCK} day"), start, end)
    start, end, unit = _truncated(name, start), _truncated(name, end), constant_of(name).lower()
    return moments.whole_units_between("week", start, end) if unit in _WEEKS else call("date_diff", unit, start, end)


def _format(pattern: Scalar, moment: Scalar, zone: Scalar | None = None) -> Scalar:
    local = call("timezone", zone, moment) if zone else moment
    return moments.formatted(local, moments.split_pattern(DIALECT, constant_of(pattern), _CODES, _CODE))


def _parse(kind: t.Type, pattern: Scalar, value: Scalar) -> Scalar:
    return cast(call("strptime", value, moments.reading_pattern(DIALECT, constant_of(pattern), _CODES, _CODE)), kind)


for _symbol, _word in (("+", "add"), ("-", "sub")):
    dates.same(_symbol, "day DATE, days BIGINT")
    dates.define(_symbol, _each("moment {}, span INTERVAL"), partial(_shifted, _symbol))
    for _name in _KINDS:
        dates.define(f"{_name}_{_word}", _each("moment {}, span INTERVAL", _name), partial(_added, _symbol))
for _name, _kind in _KINDS.items():
    dates.define(f"{_name}_trunc", _each("moment {}, unit const VARCHAR", _name), swapped(_truncated))
    dates.define(f"{_name}_diff", _each("moment {0}, other {0}, unit const VARCHAR", _name), _difference)
    dates.define(f"format_{_name}", _each("layout const VARCHAR, moment {}", _name), strict(t.VARCHAR, _format))
    _result = t.BY_NAME[_kind]
    dates.define(f"parse_{_name}", "layout const VARCHAR, text VARCHAR", strict(_result, partial(_parse, _result)))
dates.define("format_timestamp", "layout const VARCHAR, moment TIMESTAMPTZ, zone VARCHAR", strict(t.VARCHAR, _format))


@dates("extract", _each("field const VARCHAR, moment {}"))
def _extract(field: Scalar, moment: Scalar) -> Scalar:
    return sql(_PARTS[DIALECT.unit(field, " ".join(_PARTS))], moment=moment)


@dates("last_day", "day DATE, unit const VARCHAR = 'month'")
def _last_day(day: Scalar, name: Scalar) -> Scalar:
    unit = DIALECT.unit(name, _OF_DAYS.removeprefix("day "))
    return call("+", _start_of(unit, day), 6) if unit in _WEEKS else moments.last_day_of(unit, day)
