"""Kernels that make dates, times and timestamps from numbers."""

import numpy as np

from sqlmr.runtime.kernels.temporal import gregorian
from sqlmr.runtime.kernels.temporal.batch import Batch
from sqlmr.runtime.kernels.temporal.counts import DAY, HOUR, MINUTE, SECOND, Counts, Floats, divide
from sqlmr.runtime.kernels.temporal.vectorize import numpy_kernel
from sqlmr.runtime.kernels.temporal.zones import WallClock, zone_named

NO_END_OF_DAY = "The time 24:00:00 is not supported."
_MOST = 2**31 - 1  # of any field, so that no sum of them wraps


def _micros(batch: Batch, seconds: Floats) -> Counts:
    """Rounded half away from zero."""
    whole = np.trunc(seconds)
    return batch.whole(whole * SECOND + np.trunc((seconds - whole) * SECOND + np.copysign(0.5, seconds)))


@numpy_kernel("make_date", problem="There is no date {0}-{1}-{2}.")
def _make_date(batch: Batch, years: Counts, months: Counts, days: Counts) -> Counts:
    batch.require_between(years, -_MOST, _MOST)
    numbers, exists = gregorian.date_of(years, months, days)
    batch.reject(~exists)
    return numbers


def _clock(batch: Batch, hours: Counts, minutes: Counts, seconds: Floats) -> Counts:
    batch.require_between(hours, 0, 24)
    batch.require_between(minutes, 0, 59)
    batch.reject(~((seconds >= 0) & (seconds < 60.5)))
    micros = hours * HOUR + minutes * MINUTE + _micros(batch, seconds)
    batch.reject(micros > DAY)
    return micros


@numpy_kernel("make_time", problem="There is no time {0}:{1}:{2}.")
def _make_time(batch: Batch, hours: Counts, minutes: Counts, seconds: Floats) -> Counts:
    micros = _clock(batch, hours, minutes, seconds)
    batch.reject(micros == DAY, NO_END_OF_DAY)
    return micros


@numpy_kernel("make_timestamp", problem="There is no timestamp {0}-{1}-{2} {3}:{4}:{5}.")
def _make_timestamp(
    batch: Batch, years: Counts, months: Counts, days: Counts, hours: Counts, minutes: Counts, seconds: Floats
) -> Counts:
    return batch.total((_make_date(batch, years, months, days), DAY), (_clock(batch, hours, minutes, seconds), 1))


@numpy_kernel("make_timestamptz", problem="There is no timestamp {0}-{1}-{2} {3}:{4}:{5}.", fixed_from=6)
def _make_timestamptz(
    batch: Batch,
    years: Counts,
    months: Counts,
    days: Counts,
    hours: Counts,
    minutes: Counts,
    seconds: Floats,
    zone: str,
) -> Counts:
    """A field that is too large carries into the next, and the year -1 is 1 BC."""
    for field in (years, months, days, hours, minutes):
        batch.require_between(field, -_MOST, _MOST)
    carried, micros = divide(batch.total((hours, HOUR), (minutes, MINUTE), (_micros(batch, seconds), 1)), DAY)
    first = gregorian.first_day(gregorian.month_of(years + (years < 0), months))
    return zone_named(zone).instant(batch, WallClock(first + days - 1 + carried, micros))


@numpy_kernel("from_epoch", problem="The epoch time {0} is out of range.")
def _from_epoch(batch: Batch, amounts: Counts, unit: Counts) -> Counts:
    """`unit` is in those of the result."""
    return batch.total((amounts, unit))


@numpy_kernel("to_timestamp", problem="The epoch time {0} is out of range.")
def _to_timestamp(batch: Batch, seconds: Floats) -> Counts:
    return batch.whole(seconds * SECOND)
