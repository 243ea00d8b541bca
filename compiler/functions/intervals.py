"""Reads the text of an interval, such as '1 year 2 days 03:00:00'."""

import re
from fractions import Fraction

from sqlmr.compiler.algebra.types import DAY_MICROS, Interval

UNITS = {
    "millennium": Interval(months=12_000),
    "century": Interval(months=1_200),
    "decade": Interval(months=120),
    "year": Interval(months=12),
    "quarter": Interval(months=3),
    "month": Interval(months=1),
    "week": Interval(days=7),
    "day": Interval(days=1),
    "hour": Interval(micros=3_600_000_000),
    "minute": Interval(micros=60_000_000),
    "second": Interval(micros=1_000_000),
    "millisecond": Interval(micros=1_000),
    "microsecond": Interval(micros=1),
}
_SHORT = {
    "millennium": "millennia mil",
    "century": "centuries cent c",
    "decade": "dec",
    "year": "y yr",
    "month": "mon",
    "week": "w weekofyear",
    "day": "d dayofmonth",
    "hour": "h hr",
    "minute": "m min",
    "second": "s sec",
    "millisecond": "ms msec msecond",
    "microsecond": "us usec usecond",
}
_SPELLINGS = {short: unit for unit, shorts in _SHORT.items() for short in shorts.split()}
_PIECE = re.compile(r"\s*(?:(-?)(\d+):(\d\d?)(?::(\d\d?(?:\.\d+)?))?|([+-]?\d+(?:\.\d*)?)\s*([a-z]*))")


def unit_named(word: str) -> str:
    """The usual name of a unit or date part; any other word in lower case."""
    word = word.lower()
    singular = word.removesuffix("s")
    return _SPELLINGS.get(word) or _SPELLINGS.get(singular) or (singular if singular in UNITS else word)


def parse_interval(text: str) -> Interval | None:
    text = text.lower().strip().removeprefix("@")
    sign = -1 if text.endswith(" ago") else 1
    text = text.removesuffix(" ago").rstrip()
    months = days = micros = position = 0
    while position < len(text):
        piece = _PIECE.match(text, position)
        if not piece:
            return None
        position = piece.end()
        if piece[2]:
            seconds = int(piece[2]) * 3600 + int(piece[3]) * 60 + Fraction(piece[4] or 0)
            micros += int(seconds * 1_000_000) * (-1 if piece[1] else 1)
            continue
        unit = UNITS.get(unit_named(piece[6] or ("second" if piece[0] == text else "")))
        if unit is None:
            return None
        amount = _of_unit(Fraction(piece[5].rstrip(".")), unit)
        months, days, micros = months + amount.months, days + amount.days, micros + amount.micros
    if not text or max(abs(months), abs(days)) >= 2**31 or abs(micros) >= 2**63:
        return None
    return Interval(sign * months, sign * days, sign * micros)


def _of_unit(amount: Fraction, unit: Interval) -> Interval:
    """A number of some unit, with its fraction spilt into smaller ones as DuckDB does it."""
    if amount < 0:
        return Interval(*[-part for part in _of_unit(-amount, unit)])
    half = Fraction(1, 2)
    if unit == UNITS["microsecond"]:
        return Interval(micros=int(amount))
    if unit.months >= 12:
        return Interval(months=int(amount * unit.months + half))
    months, rest = divmod(amount * unit.months, 1)
    if unit == UNITS["quarter"]:
        return Interval(months, int(rest * 30 + half))
    days, rest = divmod(amount * unit.days + rest * 30, 1)
    return Interval(months, days, int(amount * unit.micros + rest * DAY_MICROS + half))
