"""SQLite's date functions, which take and give text in UTC. Their modifiers must be constants."""

import re
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, null, text
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.sqlite.rules import DIALECT
from sqlmr.compiler.dialects.standard import moments
from sqlmr.compiler.dialects.standard.building import (
    constant_of,
    is_null,
    strict,
)
from sqlmr.compiler.dialects.standard.catalog import (
    DATES,
    add_clock,
)
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast

dates = DIALECT.section(DATES)

_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?"
_JULIAN_1970 = 2440587.5
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_UNIX = "floor(epoch_ms(moment) / 1000)::BIGINT"
_CODES = {
    **{f"%{code}": f"%{code}" for code in "dHjmMSwWY%"},
    "%f": "%S.%g",
    "%s": f"{_UNIX}::VARCHAR",
}


def _from_millis(millis: Scalar) -> Scalar:
    return sql("epoch_ms(floor(millis + 0.5)::BIGINT)", millis=millis)


def _start(value: Scalar, *, is_unix: bool) -> Scalar:
    """A text with no digit is NULL. One with digits that is no date and time of ISO 8601 is an error."""
    if str(constant_of(value)).lower() == "now":
        return sql("date_trunc('millisecond', timezone('UTC', now()))")
    if value.type.is_numeric or (is_unix and value.type == t.VARCHAR):
        number = cast(value, t.DOUBLE)
        return _from_millis(sql("x * 1000" if is_unix else f"(x - {_JULIAN_1970}) * 86400000", x=number))
    if value.type == t.VARCHAR:
        is_other = sql(rf"NOT regexp_full_match(s, '{_ISO}|\D*')", s=value)
        value = checked(value, is_other, "Cannot read {} as a date. Write it as 2024-01-31 13:30:00.", value)
        local = sql(r"CASE WHEN regexp_matches(s, '\d') THEN regexp_replace(s, 'Z$|[-+]\d\d:\d\d$', '') END", s=value)
        offset = sql(r"coalesce(nullif(regexp_extract(s, '[-+]\d\d:\d\d$'), ''), '0:00')", s=value)
        return sql("local::TIMESTAMP - ltrim(zone, '+')::INTERVAL", local=local, zone=offset)
    return call("timezone", "UTC", value) if value.type == t.TIMESTAMPTZ else cast(value, t.TIMESTAMP)


def _modified(moment: Scalar, modifier: str) -> Scalar:
    if found := re.fullmatch(r"([-+]?\d+(?:\.\d+)?) +(second|minute|hour|day)s?", modifier):
        return sql(f"m + to_milliseconds({round(float(found[1]) * _SECONDS[found[2]] * 1000)})", m=moment)
    if found := re.fullmatch(r"([-+]?\d+) +(month|year)s?", modifier):  # a day that the month lacks runs into the next
        first = call("date_trunc", "month", moment)
        return sql(f"first + to_{found[2]}s({int(found[1])}) + (m - first)", first=first, m=moment)
    if found := re.fullmatch("start of (day|month|year)", modifier):
        return call("date_trunc", found[1], moment)
    if found := re.fullmatch("weekday ([0-6])", modifier):
        return sql(f"m + to_days(({found[1]} + 7 - dayofweek(m)) % 7)", m=moment)
    raise DIALECT.refusal(f"The modifier {modifier!r}")


def _moment(value: Scalar | None = None, *modifiers: Scalar) -> Scalar:
    if any(not isinstance(modifier, Literal) for modifier in modifiers):
        raise DIALECT.refusal("A date's modifier that varies by row")
    if any(map(is_null, modifiers)):
        return null(t.TIMESTAMP)
    words = [constant_of(modifier).lower() for modifier in modifiers]
    is_unix = words[:1] == ["unixepoch"]
    moment = _start(value or text("now"), is_unix=is_unix)
    for word in words[1:] if is_unix else words:
        moment = _modified(moment, word)
    return moment


def _applied(formula: str, *arguments: Scalar) -> Scalar:
    return sql(formula, moment=_moment(*arguments))


for _name, _formula in {
    "date": "strftime(moment, '%Y-%m-%d')",
    "time": "strftime(moment, '%H:%M:%S')",
    "datetime": "strftime(moment, '%Y-%m-%d %H:%M:%S')",
    "julianday": f"(epoch_ms(moment) + {int(_JULIAN_1970 * 86400000)}) / 86400000",
    "unixepoch": _UNIX,
}.items():
    dates.define(_name, "moment ANY | moment ANY, modifier const VARCHAR...", partial(_applied, _formula))
for _name, _layout in (("date", "%Y-%m-%d"), ("time", "%H:%M:%S"), ("timestamp", "%Y-%m-%d %H:%M:%S")):
    add_clock(DIALECT, f"current_{_name}", f"strftime(timezone('UTC', now()), '{_layout}')")


def _strftime(pattern: Scalar, *arguments: Scalar) -> Scalar:
    return moments.formatted(_moment(*arguments), moments.split_pattern(DIALECT, constant_of(pattern), _CODES))


dates.define(
    "strftime",
    "layout const VARCHAR, moment ANY | layout const VARCHAR, moment ANY, modifier const VARCHAR...",
    strict(t.VARCHAR, _strftime),
)
