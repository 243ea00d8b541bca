"""The kernel of `range` and `generate_series` for timestamps.

Each value is the one before it plus the step. So a day of the month that a short month has cut stays cut, and so does
an hour that a change of the clocks has moved.
"""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.memory import BUDGET, MemoryBudget
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import constant_at, in_batches
from sqlmr.runtime.kernels.temporal.arithmetic import shift
from sqlmr.runtime.kernels.temporal.batch import Batch, infinity
from sqlmr.runtime.kernels.temporal.counts import DAY, Counts, Intervals, Mask, magnitude
from sqlmr.runtime.kernels.temporal.zones import Zone, zone_named

_SHORTEST_MONTH = 28
_FIRST_GUESSES = 64


def timestamp_series(call: Call, start: pl.Expr, stop: pl.Expr, step: pl.Expr, longest: int) -> pl.Expr:
    """The call's further arguments say whether the stop is included, and give the zone if that is not UTC."""
    kind, is_closed, zone = call.type.element, constant_at(call, 3), zone_named(constant_at(call, 4) or "UTC")
    budget = BUDGET.get()

    def lists(starts: pl.Series, stops: pl.Series, steps: pl.Series) -> pl.Series:
        valid = starts.is_not_null() & stops.is_not_null() & steps.is_not_null()
        fields = (starts, stops, *steps.struct.unnest())
        first, last, *step = (field.filter(valid).to_physical().cast(pl.Int64).to_numpy() for field in fields)
        lengths, values = np.zeros(len(valid), np.int64), np.zeros(0, np.int64)
        if len(first):
            series = _Series(kind, zone, first, last, Intervals(*step), is_closed)
            lengths[valid.to_numpy()], values = series.values(longest, budget)
        offsets = pl.Series(np.append(0, lengths.cumsum())).to_arrow()  # `pa.array` would import pandas
        items = pl.Series(values).cast(dtype_of(kind)).to_arrow()
        return pl.Series(pa.LargeListArray.from_arrays(offsets, items, mask=(~valid).to_arrow())).cast(
            dtype_of(call.type)
        )

    return in_batches([start, stop, step], call.type, lists)


def _numbered(counts: Counts) -> tuple[Counts, Counts]:
    """For runs of some lengths, one after another: each item's run, and its place in that."""
    runs = np.arange(len(counts)).repeat(counts)
    return runs, np.arange(len(runs)) - (counts.cumsum() - counts)[runs]


class _Series:
    def __init__(self, kind: t.Type, zone: Zone, starts: Counts, stops: Counts, steps: Intervals, is_closed: bool):
        if max(magnitude(starts), magnitude(stops)) >= infinity(kind):
            raise DataError("A series cannot start or stop at infinity.")
        is_rising = (steps.months > 0) | (steps.days > 0) | (steps.micros > 0)
        if (is_rising == ((steps.months | steps.days | steps.micros) < 0)).any():
            raise DataError("The step of a series must go one way.")
        self._kind, self._zone, self._starts, self._steps, self._is_rising = kind, zone, starts, steps, is_rising
        self._last = stops if is_closed else stops - np.where(is_rising, 1, -1)
        shortest = Batch((), kind)
        micros = shortest.total((steps.months * _SHORTEST_MONTH + steps.days, DAY), (steps.micros, 1))
        if shortest.rejected:
            raise DataError("The step of a series is out of range.")
        self._shortest = np.abs(micros).astype(np.uint64)

    def _is_within(self, rows: Counts, moments: Counts) -> Mask:
        return np.where(self._is_rising[rows], moments <= self._last[rows], moments >= self._last[rows])

    def _counts(self, rows: Counts, moments: Counts) -> Counts:
        """How many values are left from some moments on, if each step is as short as it is in February."""
        last = self._last[rows]
        spans = np.where(self._is_rising[rows], last - moments, moments - last).astype(np.uint64)
        counts: Counts = np.minimum(spans // self._shortest[rows], 2**62).astype(np.int64) + 1
        return counts * self._is_within(rows, moments)

    def values(self, longest: int, budget: MemoryBudget) -> tuple[Counts, Counts]:
        """The length of each series, and the values of all."""
        counts = self._counts(np.arange(len(self._starts)), self._starts)
        if counts.max() > longest:
            raise DataError(f"A series of {counts.max()} values is too long for a list; the limit is {longest:,}.")
        budget.require_values("range", counts, counts.itemsize)
        if self._steps.months.any() or (self._steps.days.any() and not self._zone.is_fixed):
            return self._by_calendar(np.flatnonzero(counts))
        steps, before = self._steps.days * DAY + self._steps.micros, counts.cumsum() - counts
        values = (self._starts - before * steps).repeat(counts)
        return counts, values + np.arange(len(values)) * steps.repeat(counts)

    def _shifted(self, moments: Counts, by: Intervals) -> tuple[Counts, Mask]:
        """The sums, and which are in range."""
        batch = Batch([self._kind], self._kind)
        sums = shift(batch, moments, by, self._zone)
        fits = np.ones(len(sums), np.bool_)
        for rejected, _ in batch.rejected:
            fits &= ~rejected
        return sums, fits

    def _by_calendar(self, rows: Counts) -> tuple[Counts, Counts]:
        """Each round guesses that the nth value is n steps at once, and keeps the guesses up to the first wrong one."""
        owners, values = [rows[:0]], [rows[:0]]
        moments, ahead = self._starts[rows], _FIRST_GUESSES
        while len(rows):
            counts = np.minimum(self._counts(rows, moments), ahead)
            runs, places = _numbered(counts)
            firsts, steps = counts.cumsum() - counts, self._steps.at(rows[runs])
            guesses, fits = self._shifted(moments[runs], Intervals(*[field * places for field in steps]))
            following, goes_on = self._shifted(guesses, steps)
            is_wrong = ~(fits & (guesses == np.roll(following, 1)) & self._is_within(rows[runs], guesses)) & (
                places > 0
            )
            mistakes = is_wrong.cumsum()
            is_kept = mistakes == mistakes[firsts][runs]
            owners.append(rows[runs[is_kept]])
            values.append(guesses[is_kept])
            kept = np.bincount(runs[is_kept])
            lasts = firsts + kept - 1
            unfinished = goes_on[lasts] & self._is_within(rows, following[lasts])
            rows, moments, ahead = rows[unfinished], following[lasts][unfinished], 4 * int(kept.max())
        owner = np.concatenate(owners)
        return np.bincount(owner, minlength=len(self._starts)), np.concatenate(values)[owner.argsort(kind="stable")]
