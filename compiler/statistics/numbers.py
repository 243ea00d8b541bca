"""Puts values of the ordered types on one line."""

import datetime as dt
import math
from decimal import Decimal

from sqlmr.compiler.algebra.types import DATE, Type


def as_number(value: object) -> float | None:
    """In days for dates. None for a value that has no place on a line."""
    if isinstance(value, dt.datetime):
        return value.toordinal() + (value.hour * 3600 + value.minute * 60 + value.second) / 86_400
    if isinstance(value, dt.date):
        return float(value.toordinal())
    return float(value) if isinstance(value, int | float | Decimal) and math.isfinite(value) else None


def as_value(number: float, kind: Type) -> int | dt.date | None:
    """The nearest value of an integer type or DATE. None for another type."""
    if kind == DATE:
        return dt.date.fromordinal(min(max(int(number), 1), dt.date.max.toordinal()))
    return min(max(int(number), kind.bounds[0]), kind.bounds[1]) if kind.is_integer else None
