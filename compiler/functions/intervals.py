"""The units of intervals, and their spellings."""

import re

from sqlmr.compiler.algebra.types import Interval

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
_OTHER_SPELLINGS = {
    "millennium": "millennia millenium milleniums millenia mil mils",
    "century": "centuries cent c",
    "decade": "dec decs",
    "year": "y yr yrs",
    "month": "mon mons",
    "week": "w weekofyear",
    "day": "d dayofmonth",
    "hour": "h hr hrs",
    "minute": "m min mins",
    "second": "s sec secs",
    "millisecond": "ms msec msecs msecond mseconds",
    "microsecond": "us usec usecs usecond useconds",
}
UNIT_SPELLINGS = {
    spelling: unit for unit in UNITS for spelling in (unit, f"{unit}s", *_OTHER_SPELLINGS.get(unit, "").split())
}


def unit_named(word: str) -> str:
    """The usual name of a unit; any other word in lower case."""
    return UNIT_SPELLINGS.get(word.lower(), word.lower())


def whole_units(amount: int, unit: str) -> Interval | None:
    """None if it is out of range."""
    months, days, micros = (amount * size for size in UNITS[unit])
    return Interval(months, days, micros) if max(abs(months), abs(days)) < 2**31 and abs(micros) < 2**63 else None


def parse_interval(text: str) -> Interval | None:
    """The value of a text such as '90 days'. None for any other, which is left to the cast's kernel."""
    found = re.fullmatch(r"(-?[0-9]{1,19}) *([A-Za-z]+)", text)
    return whole_units(int(found[1]), unit_named(found[2])) if found and unit_named(found[2]) in UNITS else None
