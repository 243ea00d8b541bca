"""Finds the dates and timestamps that Python cannot hold: `infinity`, and those outside the years 1 to 9999."""

import datetime as dt

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import DAY_MICROS, Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.temporal import spelling
from sqlmr.runtime.kernels.temporal.batch import infinity

_FIRST_DAY, _LAST_DAY = ((day - dt.date(1970, 1, 1)).days for day in (dt.date.min, dt.date.max))
_UNITS_PER_DAY = {t.DATE: 1, t.TIMESTAMP: DAY_MICROS, t.TIMESTAMP_NS: DAY_MICROS * 1000}


def _far_values(moments: pl.Series) -> pl.Series:
    kind = _type_of(moments)
    low = max(_FIRST_DAY * _UNITS_PER_DAY[kind], 1 - infinity(kind))
    high = min((_LAST_DAY + 1) * _UNITS_PER_DAY[kind], infinity(kind)) - 1
    numbers = moments.to_physical()
    if all(not isinstance(end, int) or low <= end <= high for end in (numbers.min(), numbers.max())):
        return moments.clear()
    return moments.filter(~numbers.is_between(low, high))


def within_calendar(values: pl.Series) -> pl.Series:
    """Dates and timestamps that Python cannot hold, such as infinity, become the nearest that it can."""
    if values.dtype == pl.Date:
        return values.clip(dt.date.min, dt.date.max)
    return values.clip(dt.datetime.min, dt.datetime.max) if values.dtype == pl.Datetime("us") else values


def has_far_values(values: pl.Series) -> bool:
    """Whether a series of any type holds dates or timestamps that Python cannot. Nested ones do not count."""
    return values.dtype in (pl.Date, pl.Datetime) and not _far_values(values).is_empty()


def require_near(values: pl.Series, problem: str = "is outside the years 1 to 9999.") -> pl.Series:
    """The values, or an error that names the first far date or timestamp in them, at any depth."""
    if isinstance(values.dtype, pl.List):
        require_near(values.explode(empty_as_null=False, keep_nulls=False), problem)
    elif isinstance(values.dtype, pl.Struct):
        for field in values.struct.unnest():
            require_near(field, problem)
    elif has_far_values(values):
        raise DataError(f"{spell(_far_values(values).head(1))[0]} {problem}")
    return values


def spell(moments: pl.Series) -> pl.Series:
    """Dates or timestamps as text, for a message."""
    return spelling.spell(moments, _type_of(moments))


def _type_of(moments: pl.Series) -> Type:
    if moments.dtype == pl.Date:
        return t.DATE
    return t.TIMESTAMP_NS if moments.dtype == pl.Datetime("ns") else t.TIMESTAMP
