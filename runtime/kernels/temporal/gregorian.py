"""The Gregorian calendar, for any year. Days and months count from January 1970, and the year 0 is 1 BC.

The calendar repeats every 400 years, weekdays included, so tables of one such cycle answer for all days.
A `Formula` cannot look anything up, so its year, month and day are computed.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.runtime.kernels.temporal.counts import Counts, divide, floor_quotient, magnitude, modulo
from sqlmr.runtime.kernels.temporal.formulas import Formula

CYCLE_YEARS, CYCLE_MONTHS, CYCLE_DAYS = 400, 4_800, 146_097
EPOCH_YEAR = 1970
_SINCE_YEAR_0, _SINCE_MARCH_OF_YEAR_0 = 719_528, 719_468  # days, until 1970
_POLARS_DAYS = 10_000_000  # its calendar reaches further than this, either way
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


class _Tables(NamedTuple):
    """`first_day` has an entry for each month of the cycle, and the others for each day."""

    first_day: NDArray[Any]
    month_number: NDArray[Any]
    year: NDArray[Any]
    month: NDArray[Any]
    day: NDArray[Any]
    day_of_year: NDArray[Any]


@functools.cache
def _tables() -> _Tables:
    starts = np.arange(CYCLE_MONTHS + 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int32)
    months, days = np.arange(CYCLE_MONTHS, dtype=np.int16), np.arange(1, CYCLE_DAYS + 1, dtype=np.int32)

    def daily(monthly: NDArray[Any]) -> NDArray[Any]:
        return monthly.repeat(np.diff(starts))

    return _Tables(
        first_day=starts[:-1].astype(np.int64),
        month_number=daily(months),
        year=daily(months // 12 + EPOCH_YEAR),
        month=daily(months % 12 + 1).astype(np.int8),
        day=(days - daily(starts[:-1])).astype(np.int8),
        day_of_year=(days - daily(starts[months // 12 * 12])).astype(np.int16),
    )


def _look_up(table: NDArray[Any], places: Counts, gain_per_cycle: int = 0) -> Counts:
    if places.min() >= 0 and places.max() < len(table):
        return table.take(places, mode="clip").astype(np.int64, copy=False)
    cycles, places = divide(places, len(table))
    entries: Counts = table.take(places, mode="clip").astype(np.int64, copy=False)
    return entries + cycles * gain_per_cycle if gain_per_cycle else entries


def _daily(days: Counts, table: NDArray[Any], part: Callable[[pl.Expr], pl.Expr], greatest: int) -> Counts:
    """An entry of a table, which is the same as Polars' `part` of a date and counts from 1 to `greatest`."""
    if isinstance(days, Formula) and magnitude(days) <= _POLARS_DAYS:
        parts = part(days.expr.cast(pl.Int32, wrap_numerical=True).cast(pl.Date)).cast(pl.Int32)
        return dataclasses.replace(days, expr=parts, low=1, high=greatest, is_narrow=True)
    return _look_up(table, days)


def year(days: Counts) -> Counts:
    if not isinstance(days, Formula):
        return _look_up(_tables().year, days, CYCLE_YEARS)
    # With the leap days that three centuries in four skip, every four years have 1,461 days.
    centuries = (days * 4 + (_SINCE_MARCH_OF_YEAR_0 * 4 + 3)) // CYCLE_DAYS
    skipped = (centuries * 3 + 3) // 4
    return (days * 4 + (skipped + _SINCE_YEAR_0) * 4) // 1461


def year_of_era(years: Counts) -> Counts:
    """A year as it is written before AD or BC."""
    return years if years.min() > 0 else np.where(years > 0, years, 1 - years)


def month(days: Counts) -> Counts:
    return _daily(days, _tables().month, lambda dates: dates.dt.month(), 12)


def day(days: Counts) -> Counts:
    return _daily(days, _tables().day, lambda dates: dates.dt.day(), 31)


def day_of_year(days: Counts) -> Counts:
    return _daily(days, _tables().day_of_year, lambda dates: dates.dt.ordinal_day(), 366)


def month_number(days: Counts) -> Counts:
    return _look_up(_tables().month_number, days, CYCLE_MONTHS)


def first_day(months: Counts) -> Counts:
    return _look_up(_tables().first_day, months, CYCLE_DAYS)


def last_day(days: Counts) -> Counts:
    return first_day(month_number(days) + 1) - 1


def month_of(years: Counts, months: Counts | int) -> Counts:
    """The number of a month, of which January is 1."""
    return years * 12 + (months - EPOCH_YEAR * 12 - 1)


def new_year(years: Counts) -> Counts:
    return first_day(month_of(years, 1))


def date_of(years: Counts, months: Counts, days: Counts) -> tuple[Counts, NDArray[np.bool_]]:
    """The day numbers, and whether each date exists."""
    numbers = month_of(years, months)
    found = first_day(numbers) + (days - 1)
    return found, (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31) & (found < first_day(numbers + 1))


def since_monday(days: Counts) -> Counts:
    return modulo(days + 3, 7)


def since_sunday(days: Counts) -> Counts:
    return modulo(days + 4, 7)


def _thursday(days: Counts) -> Counts:
    """An ISO week belongs to the year of its Thursday."""
    return floor_quotient(days + 3, 7) * 7


def iso_year(days: Counts) -> Counts:
    return year(_thursday(days))


def iso_week(days: Counts) -> Counts:
    return floor_quotient(day_of_year(_thursday(days)) + 6, 7)


def iso_new_year(years: Counts) -> Counts:
    """The Monday of the week that has January 4."""
    return _thursday(new_year(years) + 3) - 3


def add_months(days: Counts, months: Counts) -> Counts:
    """A date keeps its day of the month, or takes the last of a shorter month."""
    target = month_number(days) + months
    day_after: Counts = np.minimum(first_day(target) + day(days), first_day(target + 1))
    return day_after - 1
