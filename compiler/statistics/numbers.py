"""Puts values of the ordered types on one line."""

import datetime as dt
import math
from decimal import Decimal


def as_number(value: object) -> float | None:
    """In days for dates. None for a value that has no place on a line."""
    if isinstance(value, dt.datetime):
        return value.toordinal() + (value.hour * 3600 + value.minute * 60 + value.second) / 86_400
    if isinstance(value, dt.date):
        return float(value.toordinal())
    return float(value) if isinstance(value, int | float | Decimal) and math.isfinite(value) else None
