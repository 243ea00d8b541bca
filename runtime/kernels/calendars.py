"""Dates and timestamps outside the years 1 to 9999, including `infinity`.

Files hold them, and Polars' calendar functions give NULL for them or panic. The Gregorian calendar repeats every 400
years, weekdays included, so a far day is moved by whole cycles into the years 1970 to 2369 and taken apart there.
As in DuckDB, the infinities are the greatest number of the physical type and its negative.
"""

import datetime as dt
import functools

import numpy as np
import polars as pl
import pyarrow as pa

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import DAY_MICROS, Type
from sqlmr.errors import DataError

CYCLE_DAYS, CYCLE_YEARS = 146_097, 400
FIRST_DAY, LAST_DAY = ((day - dt.date(1970, 1, 1)).days for day in (dt.date.min, dt.date.max))
OUT_OF_RANGE = "is outside the years 1 to 9999."
_UNITS_PER_DAY = {t.DATE: 1, t.TIMESTAMP: DAY_MICROS, t.TIMESTAMPTZ: DAY_MICROS, t.TIMESTAMP_NS: DAY_MICROS * 1000}
CALENDAR_TYPES = tuple(_UNITS_PER_DAY)


def infinity(kind: Type) -> int:
    return 2**31 - 1 if kind == t.DATE else 2**63 - 1


def is_finite(moment: pl.Expr, kind: Type) -> pl.Expr:
    return moment.to_physical().is_between(-infinity(kind), infinity(kind), closed="none")


def named_moment(text: pl.Expr, kind: Type) -> pl.Expr:
    """The physical value of the words `infinity`, `-infinity` and `epoch`; NULL for any other text."""
    words = {"infinity": infinity(kind), "inf": infinity(kind), "epoch": 0}
    words |= {"-infinity": -infinity(kind), "-inf": -infinity(kind)}
    return text.str.strip_chars().str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Int64)


def day_number(moment: pl.Expr, kind: Type) -> pl.Expr:
    """Days since 1970; NULL for the infinities."""
    days = moment.to_physical() if kind == t.DATE else (moment.to_physical() // _UNITS_PER_DAY[kind]).cast(pl.Int32)
    return pl.when(is_finite(moment, kind)).then(days)


def near_day(days: pl.Expr) -> pl.Expr:
    """The date in the years 1970 to 2369 that has the same place in its cycle as a day number."""
    return (days % CYCLE_DAYS).cast(pl.Date)


def years_moved(days: pl.Expr) -> pl.Expr:
    """How many years a day lies after its `near_day`."""
    return days // CYCLE_DAYS * CYCLE_YEARS


@functools.cache
def _month_starts() -> pl.Series:
    return pl.Series(np.arange(CYCLE_YEARS * 12 + 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64))


def month_bounds(months: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The day number on which each month starts, and its length in days. Months count from January 1970."""
    cycles = months // (CYCLE_YEARS * 12)
    place = (months - cycles * (CYCLE_YEARS * 12)).cast(pl.UInt32)
    start = _month_starts().gather(place)
    return start + cycles * CYCLE_DAYS, _month_starts().gather(place + 1) - start


def far_values(moments: pl.Series) -> pl.Series:
    """The values of a date or timestamp series that are infinite or outside the years 1 to 9999."""
    kind = _type_of(moments)
    low = max(FIRST_DAY * _UNITS_PER_DAY[kind], 1 - infinity(kind))
    high = min((LAST_DAY + 1) * _UNITS_PER_DAY[kind], infinity(kind)) - 1
    numbers = moments.to_physical()
    if all(not isinstance(end, int) or low <= end <= high for end in (numbers.min(), numbers.max())):
        return moments.clear()
    return moments.filter(~numbers.is_between(low, high))


def has_far_values(values: pl.Series) -> bool:
    """Whether a series of any type holds dates or timestamps that Python cannot. Nested ones do not count."""
    return values.dtype in (pl.Date, pl.Datetime) and not far_values(values).is_empty()


def require_near(values: pl.Series, problem: str = OUT_OF_RANGE) -> pl.Series:
    """The values, or an error that names the first far date or timestamp in them, at any depth."""
    if isinstance(values.dtype, pl.List):
        require_near(values.explode(empty_as_null=False, keep_nulls=False), problem)
    elif isinstance(values.dtype, pl.Struct):
        for field in values.struct.unnest():
            require_near(field, problem)
    elif has_far_values(values):
        raise DataError(f"{spell(far_values(values).head(1))[0]} {problem}")
    return values


def spell(moments: pl.Series, zone: str = "") -> pl.Series:
    """Dates or timestamps as text. `zone` follows each finite one."""
    kind, moment = _type_of(moments), pl.col("moment")
    if has_far_values(moments):
        text = _spell_far(moment, kind, zone)
    elif kind == t.DATE:
        return moments.cast(pl.String)
    else:
        spelt = pl.Series(moments.to_arrow().cast(pa.large_string()))  # twice as fast as Polars
        moments, text = spelt, trim_fraction(moment) + zone if zone else trim_fraction(moment)
    return moments.to_frame("moment").select(text).to_series()


def trim_fraction(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars_end("0").str.strip_suffix(".")


def _spell_far(moment: pl.Expr, kind: Type, zone: str) -> pl.Expr:
    days = day_number(moment, kind)
    year = near_day(days).dt.year() + years_moved(days)
    text = pl.concat_str(
        pl.when(year > 0).then(year).otherwise(1 - year).cast(pl.String).str.zfill(4),
        near_day(days).dt.to_string("-%m-%d"),
        pl.when(year > 0).then(pl.lit("")).otherwise(pl.lit(" (BC)")),
    )
    if kind != t.DATE:
        nanos = moment.to_physical() % _UNITS_PER_DAY[kind] * (1 if kind == t.TIMESTAMP_NS else 1000)
        text += trim_fraction(nanos.cast(pl.Time).dt.to_string(" %H:%M:%S%.9f")) + zone
    number = moment.to_physical()
    return text.fill_null(pl.when(number > 0).then(pl.lit("infinity")).when(number < 0).then(pl.lit("-infinity")))


def _type_of(moments: pl.Series) -> Type:
    if moments.dtype == pl.Date:
        return t.DATE
    return t.TIMESTAMP_NS if moments.dtype == pl.Datetime("ns") else t.TIMESTAMP
