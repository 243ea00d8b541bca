"""Dates, times, timestamps and intervals as text, spelt as a cast spells them."""

from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.temporal import gregorian, zoned_times
from sqlmr.runtime.kernels.temporal.batch import Batch, compute
from sqlmr.runtime.kernels.temporal.counts import SECOND, Counts, Intervals, Mask, divide, modulo, quotient
from sqlmr.runtime.kernels.temporal.texts import Texts
from sqlmr.runtime.kernels.temporal.zones import micros_of, wall_clock_of, zone_named


def spell(values: pl.Series, kind: Type) -> pl.Series:
    """A TIMESTAMPTZ is shown in its type's zone."""
    return compute(_spell, [values], [kind], t.VARCHAR, "keep")


def _spell(batch: Batch, values: Any) -> Texts:
    [kind], texts = batch.types, Texts()
    if kind == t.INTERVAL:
        _write_interval(texts, values)
    elif kind == t.TIME:
        _write_time(texts, values)
    elif kind == t.TIMETZ:
        micros, offsets = zoned_times.unpack(values)
        _write_time(texts, micros)
        write_offset(texts, offsets)
    else:
        _write_moment(texts, values, kind)
    return texts


def _write_moment(texts: Texts, values: Counts, kind: Type) -> None:
    zone = zone_named(kind.zone or "UTC")
    days, micros = wall_clock_of(values, kind, zone)
    years = gregorian.year(days)
    texts.number(gregorian.year_of_era(years), 4)
    for part in (gregorian.month, gregorian.day):
        texts.literal("-")
        texts.number(part(days), 2)
    texts.literal(" (BC)", years <= 0)
    if kind == t.DATE:
        return
    texts.literal(" ")
    if kind.has_nanos:
        _write_seconds(texts, micros // SECOND)
        texts.fraction(modulo(values, 1000 * SECOND), 9)
    else:
        _write_time(texts, micros)
    if kind.is_instant:
        write_offset(texts, zone.offset_at(micros_of(values, kind)))


def _write_time(texts: Texts, micros: Counts) -> None:
    seconds, fraction = divide(micros, SECOND)
    _write_seconds(texts, seconds)
    texts.fraction(fraction, 6)


def _write_seconds(texts: Texts, seconds: Counts, where: Mask | None = None) -> None:
    minutes, seconds = divide(seconds, 60)
    hours, minutes = divide(minutes, 60)
    texts.number(hours, 2, where)
    for part in (minutes, seconds):
        texts.literal(":", where)
        texts.number(part, 2, where)


def write_offset(texts: Texts, offsets: Counts) -> None:
    """As +01, +05:30 or -04:56:02."""
    hours, rest = divide(np.abs(offsets) // SECOND, 3600)
    minutes, seconds = divide(rest, 60)
    texts.choice("+-", (offsets < 0).astype(np.int64))
    texts.number(hours, 2)
    for part, where in ((minutes, rest != 0), (seconds, seconds != 0)):
        texts.literal(":", where)
        texts.number(part, 2, where)


def _write_interval(texts: Texts, intervals: Intervals) -> None:
    years = quotient(intervals.months, 12)
    has_begun = np.zeros(len(years), np.bool_)
    for amounts, unit in ((years, " year"), (intervals.months - years * 12, " month"), (intervals.days, " day")):
        if (where := amounts != 0).any():
            texts.literal(" ", has_begun & where)
            texts.signed(amounts, 1, where)
            texts.literal(unit, where)
            texts.literal("s", np.abs(amounts) > 1)
            has_begun = has_begun | where
    has_time = (intervals.micros != 0) | ~has_begun
    texts.literal(" ", has_begun & has_time)
    texts.literal("-", intervals.micros < 0)
    seconds = quotient(intervals.micros, SECOND)
    _write_seconds(texts, np.abs(seconds), has_time)
    texts.fraction(np.abs(intervals.micros - seconds * SECOND), 6)
