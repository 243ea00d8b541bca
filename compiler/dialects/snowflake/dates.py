"""Snowflake's dates and times. A week starts on Monday, as it does by default."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, text
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.snowflake.rules import DIALECT
from sqlmr.compiler.dialects.standard import moments
from sqlmr.compiler.dialects.standard.building import constant_of, strict
from sqlmr.compiler.dialects.standard.catalog import DATES, add_clock
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast

dates = DIALECT.section(DATES)

_KINDS = ("TIMESTAMP", "DATE", "TIMESTAMPTZ")
_SPELLINGS = {
    "year": "y yy yyy yyyy yr years yrs",
    "quarter": "q qtr qtrs quarters",
    "month": "mm mon mons months",
    "week": "w wk weekofyear woy wy",
    "day": "d dd days dayofmonth",
    "hour": "h hh hr hours hrs",
    "minute": "m mi min minutes mins",
    "second": "s sec seconds secs",
}
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in (unit, *words.split())}
_PARTS = {
    **_UNITS,
    "dayofweek": "dayofweek",
    "dow": "dayofweek",
    "dayofweekiso": "isodow",
    "dayofyear": "dayofyear",
    "doy": "dayofyear",
}
_CODES = {
    "YYYY": "%Y",
    "YY": "%y",
    "MM": "%m",
    "MON": "%b",
    "MMMM": "%B",
    "DD": "%d",
    "DY": "%a",
    "HH24": "%H",
    "HH12": "%I",
    "MI": "%M",
    "SS": "%S",
    "AM": "%p",
    "PM": "%p",
    "FF3": "%g",
    "FF6": "%f",
}
_CODE = "|".join([*sorted(_CODES, key=len, reverse=True), '[A-Z"]'])


def _each(signature: str) -> str:
    """A string is read as the first."""
    return " | ".join(signature.format(kind) for kind in _KINDS)


def _unit(name: Scalar, known: dict[str, str] = _UNITS) -> str:
    return known[DIALECT.unit(name, " ".join(known))]


add_clock(DIALECT, "current_date", "today()")
add_clock(DIALECT, "current_timestamp", "now()")
for _name in (
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "dayofweek",
    "dayofweekiso",
    "dayofyear",
    "hour",
    "minute",
    "second",
):
    dates.same(_name, _each("moment {}"), _PARTS[_name])
dates.define("dayname", _each("moment {}"), "strftime(moment, '%a')")
dates.define("monthname", _each("moment {}"), "strftime(moment, '%b')")
dates.define(
    "date_part, extract",
    _each("field const VARCHAR, moment {}"),
    lambda field, moment: call(_unit(field, _PARTS), moment),
)
dates.define(
    "date_trunc", _each("unit const VARCHAR, moment {}"), lambda unit, moment: moments.truncated(_unit(unit), moment)
)
dates.define(
    "date_from_parts",
    "year BIGINT, month BIGINT, day BIGINT",
    "(make_date(year, 1, 1) + to_months(month - 1))::DATE + (day - 1)",
)
dates.same("-", "day DATE, other DATE")
for _symbol in "+-":
    dates.same(_symbol, "day DATE, days BIGINT")
    dates.define(_symbol, _each("moment {}, span INTERVAL"), partial(moments.shifted, _symbol))


@dates("dateadd, timestampadd", _each("unit const VARCHAR, count BIGINT, moment {}"))
def _add(unit: Scalar, count: Scalar, moment: Scalar) -> Scalar:
    return moments.shifted("+", moment, moments.span_of(_unit(unit), count))


@dates("datediff, timestampdiff", _each("unit const VARCHAR, moment {0}, other {0}"))
def _difference(name: Scalar, start: Scalar, end: Scalar) -> Scalar:
    """It counts the boundaries between the two."""
    unit = _unit(name)
    start, end = moments.truncated(unit, start), moments.truncated(unit, end)
    return (
        call("date_diff", unit, start, end) if unit != "week" else call("//", call("date_diff", "day", start, end), 7)
    )


@dates("last_day", "day DATE, unit const VARCHAR = 'month' | day TIMESTAMP, unit const VARCHAR = 'month'")
def _last_day(day: Scalar, name: Scalar) -> Scalar:
    unit = DIALECT.unit(text(_unit(name)), "week month quarter year")
    return sql("date_trunc('week', day)::DATE + 6", day=day) if unit == "week" else moments.last_day_of(unit, day)


def _format(moment: Scalar, pattern: Scalar) -> Scalar:
    return moments.formatted(moment, moments.split_pattern(DIALECT, constant_of(pattern).upper(), _CODES, _CODE))


def _parse(kind: t.Type, value: Scalar, pattern: Scalar) -> Scalar:
    return cast(
        call("strptime", value, moments.reading_pattern(DIALECT, constant_of(pattern).upper(), _CODES, _CODE)), kind
    )


dates.define("to_char, to_varchar", _each("moment {}, layout const VARCHAR"), strict(t.VARCHAR, _format))
dates.define("to_char, to_varchar", "value ANY", lambda value: DIALECT.cast(value, t.VARCHAR))
for _names, _kind in (("to_date, date", t.DATE), ("to_timestamp, to_timestamp_ntz", t.TIMESTAMP)):
    dates.define(_names, "value ANY", partial(lambda kind, value: DIALECT.cast(value, kind), _kind))
    dates.define(_names, "text VARCHAR, layout const VARCHAR", strict(_kind, partial(_parse, _kind)))
