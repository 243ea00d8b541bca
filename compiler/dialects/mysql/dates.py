"""MySQL's dates and times."""

import re
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.mysql.rules import DIALECT
from sqlmr.compiler.dialects.standard import moments
from sqlmr.compiler.dialects.standard.building import (
    constant_of,
    strict,
    swapped,
)
from sqlmr.compiler.dialects.standard.catalog import (
    DATES,
    add_clock,
)
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.intervals import UNITS

dates = DIALECT.section(DATES)

_UNITS = "microsecond second minute hour day week month quarter year"
_CODES = {
    **moments.MYSQL_CODES,
    "%D": "day(moment) || if(day(moment) IN (11, 12, 13), 'th', coalesce(['st', 'nd',"
    " 'rd'][nullif(day(moment) % 10, 0)], 'th'))",
    "%U": "%U",
    "%w": "%w",
}
_SUNDAY_WEEK = "strftime(moment, '%U')::BIGINT"
_PARTS = {
    **{name: f"{name}(moment)" for name in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "microsecond": "microsecond(moment) % 1000000",
    "week": _SUNDAY_WEEK,
    "year_month": "100 * year(moment) + month(moment)",
}

add_clock(DIALECT, "current_date", "today()")
add_clock(DIALECT, "current_timestamp, localtime, localtimestamp", "date_trunc('second', localtimestamp())")
dates.define("curdate", "", "today()")
dates.define("now", "", "date_trunc('second', localtimestamp())")
dates.define("utc_timestamp", "", "date_trunc('second', timezone('UTC', now()))")

for _name, _formula in {
    **{name: formula for name, formula in _PARTS.items() if name != "year_month"},
    "dayofmonth": "day(moment)",
    "dayofweek": "dayofweek(moment) + 1",
    "weekday": "isodow(moment) - 1",
    "dayofyear": "dayofyear(moment)",
    "weekofyear": "week(moment)",
    "dayname": "dayname(moment)",
    "monthname": "monthname(moment)",
    "date": "moment::DATE",
    "last_day": "last_day(moment)",
    "to_days": "moment::DATE - DATE '1970-01-01' + 719528",
}.items():
    dates.define(_name, "moment TIMESTAMP", _formula)
for _name in ("hour", "minute", "second"):
    dates.same(_name, "time TIME")
dates.define("datediff", "moment TIMESTAMP, other TIMESTAMP", "moment::DATE - other::DATE")
dates.define("unix_timestamp", "", "epoch_us(now()) // 1000000")
dates.define("from_unixtime", "seconds BIGINT", "CASE WHEN seconds >= 0 THEN to_timestamp(seconds)::TIMESTAMP END")


@dates("unix_timestamp", "moment TIMESTAMP")
def _unix_timestamp(moment: Scalar) -> Scalar:
    micros = sql("epoch_us(moment::TIMESTAMPTZ)", moment=moment)
    problem = "unix_timestamp takes whole seconds from 1970 on, not {}."
    return checked(call("//", micros, 10**6), sql("n < 0 OR n % 1000000 <> 0", n=micros), problem, moment)


def _by_mode(formulas: dict[int, str], moment: Scalar, mode: Scalar) -> Scalar:
    if constant_of(mode) not in formulas:
        raise DIALECT.refusal(f"The week mode {constant_of(mode)}")
    return sql(formulas[constant_of(mode)], moment=moment)


_MONDAY_WEEK = "(dayofyear(moment) - isodow(moment) + 10) // 7"
_SUNDAY = "(moment::DATE - dayofweek(moment))"
_ISO_YEARWEEK = "yearweek(moment)"
dates.define(
    "week",
    "moment TIMESTAMP, mode const BIGINT",
    partial(_by_mode, {0: _SUNDAY_WEEK, 1: _MONDAY_WEEK, 3: "week(moment)"}),
)
dates.define(
    "yearweek",
    "moment TIMESTAMP, mode const BIGINT = 0",
    partial(_by_mode, {0: f"strftime({_SUNDAY}, '%Y%U')::BIGINT", 1: _ISO_YEARWEEK, 3: _ISO_YEARWEEK}),
)


@dates("extract", "field const VARCHAR, moment TIMESTAMP")
def _extract(field: Scalar, moment: Scalar) -> Scalar:
    return sql(_PARTS[DIALECT.unit(field, " ".join(_PARTS))], moment=moment)


def _shifted(symbol: str, moment: Scalar, span: Scalar) -> Scalar:
    if moment.type == t.VARCHAR:
        if constant_of(moment) is None:
            raise DIALECT.refusal("Adding an interval to a column of text", " Cast it to DATE or DATETIME.")
        moment = DIALECT.cast(moment, t.TIMESTAMP if ":" in constant_of(moment) else t.DATE)
    return moments.shifted(symbol, moment, span)


_KINDS = ("DATE", "TIMESTAMP", "VARCHAR")
_SHIFT = " | ".join(f"moment {kind}, span INTERVAL" for kind in _KINDS)
for _symbol, _names in (("+", ("date_add", "adddate")), ("-", ("date_sub", "subdate"))):
    for _name in (_symbol, *_names):
        dates.define(_name, _SHIFT, partial(_shifted, _symbol))
dates.define("+", " | ".join(f"span INTERVAL, moment {kind}" for kind in _KINDS[:2]), swapped(partial(_shifted, "+")))


@dates("timestampadd", " | ".join(f"unit const VARCHAR, count BIGINT, moment {kind}" for kind in _KINDS))
def _add(unit: Scalar, count: Scalar, moment: Scalar) -> Scalar:
    return _shifted("+", moment, moments.span_of(DIALECT.unit(unit, _UNITS), count))


@dates("timestampdiff", "unit const VARCHAR, moment TIMESTAMP, other TIMESTAMP")
def _difference(name: Scalar, start: Scalar, end: Scalar) -> Scalar:
    """A month is whole only when its day and time come round, even if a shorter month lacks them."""
    unit = DIALECT.unit(name, _UNITS)
    if not UNITS[unit].months:
        return moments.whole_units_between(unit, start, end)
    rests = {f"{name}_rest": sql("m - date_trunc('month', m)", m=m) for name, m in (("a", start), ("b", end))}
    short = "if(a <= b, (b_rest < a_rest)::BIGINT, -(a_rest < b_rest)::BIGINT)"
    return sql(f"(date_diff('month', a, b) - {short}) // {UNITS[unit].months}", a=start, b=end, **rests)


def _format(moment: Scalar, pattern: Scalar) -> Scalar:
    return moments.formatted(moment, moments.split_pattern(DIALECT, constant_of(pattern), _CODES))


def _parse(value: Scalar, pattern: Scalar) -> Scalar:
    """MySQL reads more leniently than we do, so a text that we cannot read is an error and not NULL."""
    own = moments.reading_pattern(DIALECT, constant_of(pattern), _CODES)
    if not re.search("%-?d", own) or not re.search("%-?[mbB]", own):
        raise DIALECT.refusal("A pattern to read by that has no month or no day")
    moment = call("strptime", call("nullif", value, ""), own)
    return moment if re.search("%-?[HIMSf]", own) else cast(moment, t.DATE)


dates.define("date_format", "moment TIMESTAMP, layout const VARCHAR", strict(t.VARCHAR, _format))
dates.define("str_to_date", "text VARCHAR, layout const VARCHAR", strict(t.TIMESTAMP, _parse))
