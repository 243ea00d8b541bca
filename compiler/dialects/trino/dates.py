"""Trino's dates and times."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard import moments
from sqlmr.compiler.dialects.standard.building import constant_of, strict, swapped
from sqlmr.compiler.dialects.standard.catalog import DATES, add_clock
from sqlmr.compiler.dialects.trino.rules import DIALECT
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast

dates = DIALECT.section(DATES)

_KINDS = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")
_OF_DAYS = "day week month quarter year"
_UNITS = f"millisecond second minute hour {_OF_DAYS}"
_PARTS = {
    **{name: name for name in ("year", "quarter", "month", "hour", "minute", "second")},
    "week, week_of_year": "week",
    "day, day_of_month": "day",
    "day_of_week, dow": "isodow",
    "day_of_year, doy": "dayofyear",
    "year_of_week, yow": "isoyear",
}
_FIELDS = {name: own for names, own in _PARTS.items() for name in names.split(", ")}
_CODES = {**moments.MYSQL_CODES, "%f": "%g000"}


def _each(signature: str) -> str:
    return " | ".join(signature.format(kind) for kind in _KINDS)


def _unit(name: Scalar, moment: Scalar) -> str:
    return DIALECT.unit(name, _OF_DAYS if moment.type == t.DATE else _UNITS)


add_clock(DIALECT, "current_date", "today()")
add_clock(DIALECT, "current_timestamp", "date_trunc('millisecond', now())")
add_clock(DIALECT, "localtimestamp", "date_trunc('millisecond', localtimestamp())")
dates.define("now", "", "date_trunc('millisecond', now())")
for _names, _own in _PARTS.items():
    dates.same(_names, _each("moment {}"), _own)
dates.same("last_day_of_month", _each("moment {}"), "last_day")
dates.define("date", "value ANY", lambda value: DIALECT.cast(value, t.DATE))
dates.define("to_unixtime", "moment TIMESTAMPTZ", "epoch(moment)")
dates.define("from_unixtime", "seconds DOUBLE", "make_timestamptz(floor(seconds * 1000 + 0.5)::BIGINT * 1000)")


def _shifted(symbol: str, moment: Scalar, span: Scalar) -> Scalar:
    if moment.type != t.DATE:
        return call(symbol, moment, span)
    has_time = sql(f"epoch_us(span) % {t.DAY_MICROS} <> 0", span=span)
    return cast(
        call(symbol, moment, checked(span, has_time, "Cannot add hours, minutes or seconds to a date.")), t.DATE
    )


for _symbol in "+-":
    dates.define(_symbol, _each("moment {}, span INTERVAL"), partial(_shifted, _symbol))
dates.define("+", _each("span INTERVAL, moment {}"), swapped(partial(_shifted, "+")))
dates.same("-", "moment TIMESTAMP, other TIMESTAMP | span INTERVAL")
dates.same("*", "span INTERVAL, count BIGINT | count BIGINT, span INTERVAL")


@dates("extract", _each("field const VARCHAR, moment {}"))
def _extract(field: Scalar, moment: Scalar) -> Scalar:
    return call(_FIELDS[DIALECT.unit(field, " ".join(_FIELDS))], moment)


@dates("date_trunc", _each("unit const VARCHAR, moment {}"))
def _truncated(unit: Scalar, moment: Scalar) -> Scalar:
    return moments.truncated(_unit(unit, moment), moment)


@dates("date_add", _each("unit const VARCHAR, count BIGINT, moment {}"))
def _add(unit: Scalar, count: Scalar, moment: Scalar) -> Scalar:
    if _unit(unit, moment) == "millisecond":  # Trino rounds the result to the timestamp's precision, which ours lack
        raise DIALECT.refusal("date_add of milliseconds")
    return moments.shifted("+", moment, moments.span_of(_unit(unit, moment), count))


@dates("date_diff", _each("unit const VARCHAR, moment {0}, other {0}"))
def _difference(unit: Scalar, start: Scalar, end: Scalar) -> Scalar:
    return call("date_sub", _unit(unit, start), start, end)


def _format(moment: Scalar, pattern: Scalar) -> Scalar:
    return moments.formatted(moment, moments.split_pattern(DIALECT, constant_of(pattern), _CODES))


def _parse(value: Scalar, pattern: Scalar) -> Scalar:
    own = moments.reading_pattern(DIALECT, constant_of(pattern), moments.MYSQL_CODES)
    return call("date_trunc", "millisecond", call("strptime", value, own))


dates.define("date_format", _each("moment {}, layout const VARCHAR"), strict(t.VARCHAR, _format))
dates.define("date_parse", "text VARCHAR, layout const VARCHAR", strict(t.TIMESTAMP, _parse))
