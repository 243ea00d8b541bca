"""Spark's intervals. One of years and months is of another type than one of days and time.

Both are our INTERVAL, with their first and last field as its variant, such as DAY TO SECOND. With no variant it is
Spark's older calendar interval, which has both parts. A day-time interval keeps its whole days apart from the rest.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Literal, Scalar, bigint, text
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.errors import BindError

# Each field's size, in months or in microseconds.
_MONTHS = {"YEAR": 12, "MONTH": 1}
_MICROS = {"DAY": t.DAY_MICROS, "HOUR": 3_600_000_000, "MINUTE": 60_000_000, "SECOND": 1_000_000}
SIZES = _MONTHS | _MICROS
_OTHER_UNITS: dict[str, tuple[str, Decimal | int]] = {
    "WEEK": ("DAY", 7),
    "MILLISECOND": ("SECOND", Decimal("1e-3")),
    "MICROSECOND": ("SECOND", Decimal("1e-6")),
}
_OTHER_UNITS["QUARTER"] = "MONTH", 3
_SEPARATORS = {"MONTH": "-", "HOUR": " ", "MINUTE": ":", "SECOND": ":"}
_FIELDS = list(SIZES)


def interval_type(first: str, last: str) -> t.Type:
    return replace(t.INTERVAL, variant=first if first == last else f"{first} TO {last}")


YEAR_MONTH, DAY_TIME = interval_type("YEAR", "MONTH"), interval_type("DAY", "SECOND")
TYPES = [
    interval_type(first, last)
    for fields in (list(_MONTHS), list(_MICROS))
    for place, first in enumerate(fields)
    for last in fields[place:]
]


def fields_of(kind: t.Type) -> list[str]:
    ends = kind.variant.split(" TO ")
    return _FIELDS[_FIELDS.index(ends[0]) : _FIELDS.index(ends[-1]) + 1] if kind.variant else []


def is_year_month(kind: t.Type) -> bool:
    return kind == t.INTERVAL and kind.variant.startswith(tuple(_MONTHS))


def is_day_time(kind: t.Type) -> bool:
    return kind == t.INTERVAL and kind.variant.startswith(tuple(_MICROS))


def widest(kinds: Sequence[t.Type]) -> t.Type:
    if not (all(map(is_year_month, kinds)) or all(map(is_day_time, kinds))):
        return t.INTERVAL
    fields = sorted({field for kind in kinds for field in fields_of(kind)}, key=_FIELDS.index)
    return interval_type(fields[0], fields[-1])


def part(interval: Scalar, name: str) -> Scalar:
    return Call("interval_part", (interval, text(name)), t.BIGINT)


def count_of(interval: Scalar) -> Scalar:
    """Its months, or its microseconds."""
    if is_year_month(interval.type):
        return part(interval, "months")
    return call("+", call("*", part(interval, "days"), t.DAY_MICROS), part(interval, "micros"))


def from_count(count: Scalar, kind: t.Type) -> Scalar:
    zero, count = Literal(0, t.INTEGER), cast(count, t.BIGINT)
    if is_year_month(kind):
        return Call("interval", (cast(count, t.INTEGER), zero, call("*", count, 0)), kind)
    days = cast(call("//", count, t.DAY_MICROS), t.INTEGER)
    return Call("interval", (call("*", days, 0), days, call("%", count, t.DAY_MICROS)), kind)


def constant(count: int, kind: t.Type) -> Literal:
    if abs(count) >= (2**31 if is_year_month(kind) else 2**63):
        raise BindError("This interval is too long.")
    days = abs(count) // t.DAY_MICROS * (-1 if count < 0 else 1)
    return Literal(t.Interval(count) if is_year_month(kind) else t.Interval(0, days, count - days * t.DAY_MICROS), kind)


def literal(amount: str, unit: str) -> Literal:
    """`INTERVAL '1 2:03' DAY TO MINUTE`, `INTERVAL 3 WEEKS`, or with no unit `INTERVAL '1 day 2 hours'`."""
    if " TO " in unit:
        return _span(amount, replace(t.INTERVAL, variant=unit))
    terms = re.fullmatch(r"(?i)\s*(?:interval\s+)?((?:[+-]?\s*[\d.]+\s+[a-z]+\s*)+)", f"{amount} {unit}")
    if not terms:
        raise BindError(f"{amount[:80]!r} is no interval.")
    values = [_term(*each) for each in re.findall(r"([+-]?\s*[\d.]+)\s+(\w+)", terms[1])]
    kind = widest([each for _, each in values])
    if not kind.variant:
        raise BindError("An interval cannot mix years or months with days or time. Add two intervals to the date.")
    return constant(sum(count for count, _ in values), kind)


def _term(number: str, unit: str) -> tuple[int, t.Type]:
    singular = unit.upper().removesuffix("S")
    field, factor = _OTHER_UNITS.get(singular, (singular, 1))
    number = "".join(number.split())
    if field not in SIZES or not re.fullmatch(
        r"[+-]?(\d+\.?\d*|\.\d+)" if singular == "SECOND" else r"[+-]?\d+", number
    ):
        raise BindError(f"{number} {unit} is no interval.")
    return int(Decimal(number) * factor * SIZES[field]), interval_type(field, field)


def _span(amount: str, kind: t.Type) -> Literal:
    if kind.variant not in [each.variant for each in TYPES]:
        raise BindError(f"There is no INTERVAL {kind.variant}.")
    fields = fields_of(kind)
    numbers = [_SEPARATORS[field] + (r"(\d\d?(?:\.\d+)?)" if field == "SECOND" else r"(\d\d?)") for field in fields[1:]]
    if not (found := re.fullmatch(rf"([+-]?)(\d+){''.join(numbers)}", amount.strip())):
        raise BindError(f"{amount[:80]!r} is no INTERVAL {kind.variant}.")
    counts = [int(Decimal(number) * SIZES[field]) for number, field in zip(found.groups()[1:], fields, strict=True)]
    if any(count >= SIZES[larger] for count, larger in zip(counts[1:], fields, strict=False)):
        raise BindError(f"A field of the interval {amount!r} is out of range.")
    return constant(-sum(counts) if found[1] == "-" else sum(counts), kind)


def as_text(interval: Scalar) -> Scalar:
    """As in `INTERVAL '-1 02:03' DAY TO MINUTE`."""
    fields, count = fields_of(interval.type), count_of(interval)
    size, pieces = call("abs", count), [text("INTERVAL '"), sql("if(count < 0, '-', '')", count=count)]
    for larger, field in zip([None, *fields], fields, strict=False):
        number = call("//", call("%", size, SIZES[larger]) if larger else size, bigint(SIZES[field]))
        layout = (_SEPARATORS[field] if larger else "") + ("%d" if field in ("YEAR", "MONTH", "DAY") else "%02d")
        pieces.append(call("printf", layout, number))
    if fields[-1] == "SECOND":
        pieces.append(sql("rtrim(rtrim(printf('.%06d', size % 1000000), '0'), '.')", size=size))
    return join_texts(*pieces, text(f"' {interval.type.variant}"))
