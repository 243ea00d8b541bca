"""Text as intervals, such as '1 year 2.5 days 03:00:00' or '2 hours ago'."""

from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.functions.intervals import UNIT_SPELLINGS, UNITS
from sqlmr.runtime.kernels.temporal.batch import Batch, compute
from sqlmr.runtime.kernels.temporal.counts import DAY, HOUR, Counts, Floats, Intervals, Mask
from sqlmr.runtime.kernels.temporal.intervals import MONTH_DAYS
from sqlmr.runtime.kernels.temporal.reading import clock_after_hours
from sqlmr.runtime.kernels.temporal.scanner import SPACES, Scanner

_WORDS = tuple(UNIT_SPELLINGS)
_SIZES = Intervals(*np.array([UNITS[unit] for unit in UNIT_SPELLINGS.values()]).T.copy())
_FRACTION_PLACES = 18


def read_intervals(texts: pl.Series) -> pl.Series:
    """NULL where a text spells no interval."""
    return compute(_intervals, [texts], [t.VARCHAR], t.INTERVAL, "null", lenient=True)


def _intervals(batch: Batch, texts: Any) -> Intervals:
    """Each round reads one more piece of the rows that have not ended."""
    scanner = Scanner.of(texts)
    scanner.skip(SPACES)
    scanner.accept("@")
    scanner.skip(SPACES)
    totals, ok = Intervals(*np.zeros((3, len(texts)), np.int64)), np.zeros(len(texts), np.bool_)
    rows, is_first = np.arange(len(texts)), True
    while len(rows):
        trial = Batch(batch.types, batch.result)
        piece = _piece(trial, scanner, is_first)
        scanner.skip(SPACES)
        is_past = scanner.sees("aA")
        scanner.expect("ago", is_past, any_case=True)
        scanner.skip(SPACES, is_past)
        scanner.require(scanner.at_end, is_past)
        for total, amounts in zip(totals, piece, strict=True):
            if amounts.any():
                total[rows] = amounts if is_first else trial.total((total[rows], 1), (amounts, 1))
            total[rows[is_past]] *= -1
        for rejected, _ in trial.rejected:
            scanner.require(~rejected)
        ok[rows] = scanner.ok
        unfinished = np.flatnonzero(scanner.ok & ~scanner.at_end)
        rows, scanner, is_first = rows[unfinished], scanner.only(unfinished), False
    batch.drop(~ok)
    return totals


def _piece(batch: Batch, scanner: Scanner, is_first: bool) -> Intervals:
    """An amount and its unit, or a time. A text that is only a number is seconds."""
    is_negative = scanner.sees("-")
    scanner.accept("+-")
    amounts = scanner.number(19)
    scanner.require(amounts >= 0)  # or it has wrapped
    is_time = scanner.sees(":")
    months = days = micros = np.zeros_like(amounts)
    if is_time.any():
        micros = batch.total((amounts * is_time, HOUR), (clock_after_hours(scanner, is_time, 6)[0], 1))
    if not is_time.all():
        has_fraction = scanner.accept(".", ~is_time)
        fractions = scanner.fraction(_FRACTION_PLACES, has_fraction) if has_fraction.any() else None
        size = _unit(scanner, ~is_time, is_first)
        amounts = amounts * ~is_time
        months, days = batch.total((amounts, size.months)), batch.total((amounts, size.days))
        micros = batch.total((amounts, size.micros), (micros, 1))
        if fractions is not None:
            spilt = _spilt(fractions / 10**_FRACTION_PLACES, size)
            months, days, micros = months + spilt.months, days + spilt.days, batch.total((micros, 1), (spilt.micros, 1))
    if is_negative.any():
        months, days, micros = (np.where(is_negative, -field, field) for field in (months, days, micros))
    return Intervals(months, days, micros)


def _unit(scanner: Scanner, where: Mask, is_first: bool) -> Intervals:
    scanner.skip(SPACES, where)
    is_bare = scanner.at_end & is_first
    places = np.where(is_bare, _WORDS.index("second"), scanner.word(_WORDS, where))
    scanner.require(places >= 0, where)
    return _SIZES.at(places)


def _spilt(fractions: Floats, size: Intervals) -> Intervals:
    """A fraction of a unit in smaller ones. Years go no further than months, and quarters no further than days."""

    def whole(numbers: Floats, is_last: Mask) -> Counts:
        return (numbers + 0.5 * is_last).astype(np.int64)

    is_years, is_quarter = size.months >= 12, size.months == 3
    months = whole(fractions * size.months, is_years)
    exact_days = ((fractions * size.months - months) * MONTH_DAYS + fractions * size.days) * ~is_years
    days = whole(exact_days, is_quarter)
    micros = (exact_days - days) * DAY * ~is_quarter + fractions * size.micros
    return Intervals(months, days, whole(micros, size.micros != 1))
