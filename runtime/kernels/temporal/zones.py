"""A time zone as a table of its changes of offset, read from the TZif file (RFC 8536) that `tzdata` has for it."""

import functools
import re
import struct
from typing import NamedTuple

import numpy as np

from sqlmr.compiler import time_zones
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.temporal import gregorian
from sqlmr.runtime.kernels.temporal.batch import Batch
from sqlmr.runtime.kernels.temporal.counts import DAY, HOUR, SECOND, Counts, divide, floor_quotient, modulo

_HEADER = struct.Struct(">20x6l")
_NAME, _TIME = r"(?:<[^>]*>|[A-Za-z]+)", r"[+-]?[\d:]+"
_YEARLY_RULE = re.compile(
    rf"{_NAME}(?P<standard>{_TIME}){_NAME}(?P<summer>{_TIME})?"
    rf",(?P<start>[^,/]+)(?:/(?P<start_time>{_TIME}))?,(?P<end>[^,/]+)(?:/(?P<end_time>{_TIME}))?"
)
_CYCLE = gregorian.CYCLE_DAYS * DAY
_FURTHEST_DAY = 2**63 // DAY - 2


class WallClock(NamedTuple):
    """What a zone's calendar and clock show. As one count it might not fit 64 bits."""

    days: Counts
    micros: Counts


class Zone:
    """`offsets` has the microseconds ahead of UTC before the first of the `changes`, and after each.

    The changes of the 400 years after `repeats_from` come again in each later cycle of the calendar.
    """

    def __init__(self, changes: Counts, offsets: Counts, repeats_from: int | None = None) -> None:
        self._changes, self._offsets, self._repeats_from = changes, offsets, repeats_from
        # A time that the clocks showed twice is the later one, and one that they skipped has the offset from before.
        self._local_changes = changes + offsets[1:]
        self.is_fixed = not len(changes)
        self.is_utc = self.is_fixed and not offsets[0]

    def _offset(self, changes: Counts, moments: Counts) -> Counts:
        if self.is_fixed:
            return self._offsets
        if self._repeats_from is not None and moments.max() >= self._repeats_from + _CYCLE:
            repeated = self._repeats_from + modulo(moments - self._repeats_from, _CYCLE)
            moments = np.where(moments > self._repeats_from, repeated, moments)
        first, last = changes.searchsorted([moments.min(), moments.max()], side="right")
        return self._offsets[first:].take(changes[first:last].searchsorted(moments, side="right"))

    def offset_at(self, instants: Counts) -> Counts:
        return self._offset(self._changes, instants)

    def offset_for(self, wall: WallClock) -> Counts:
        if self.is_fixed:
            return self._offsets
        return self._offset(self._local_changes, wall.days.clip(-_FURTHEST_DAY, _FURTHEST_DAY) * DAY + wall.micros)

    def wall_clock(self, instants: Counts) -> WallClock:
        days, micros = divide(instants, DAY)
        if self.is_utc:
            return WallClock(days, micros)
        carried, micros = divide(micros + self.offset_at(instants), DAY)
        return WallClock(days + carried, micros)

    def instant(self, batch: Batch, wall: WallClock) -> Counts:
        return batch.total((wall.days, DAY), (wall.micros if self.is_utc else wall.micros - self.offset_for(wall), 1))


def micros_of(values: Counts, kind: Type) -> Counts:
    """Of timestamps of any type. Nanoseconds are cut."""
    return values // 1000 if kind.has_nanos else values


def days_of(values: Counts, kind: Type, zone: Zone) -> Counts:
    """The days of `wall_clock_of`."""
    if kind == t.DATE or not zone.is_utc:
        return wall_clock_of(values, kind, zone).days
    return floor_quotient(values, DAY * 1000 if kind.has_nanos else DAY)


def wall_clock_of(values: Counts, kind: Type, zone: Zone) -> WallClock:
    """Of dates or timestamps."""
    if kind == t.DATE:
        return WallClock(values, np.zeros(1, np.int64))
    return zone.wall_clock(micros_of(values, kind))


def zone_named(written: str) -> Zone:
    if (name := time_zones.zone_named(written)) is None:
        raise DataError(time_zones.unknown_zone(written))
    return _load(name)


@functools.cache
def _load(name: str) -> Zone:
    if (seconds := time_zones.fixed_offset(name)) is not None:
        return Zone(np.zeros(0, np.int64), np.array([seconds * SECOND]))
    data = time_zones.rules_file(name)
    universal, standard, leaps, times, kinds, letters = _HEADER.unpack_from(data)
    start = _HEADER.size + times * 5 + kinds * 6 + letters + leaps * 8 + standard + universal  # after the 32-bit data
    _, _, _, times, kinds, _ = _HEADER.unpack_from(data, start)
    start += _HEADER.size
    changes = np.frombuffer(data, ">i8", times, start).astype(np.int64).clip(-(2**40), None) * SECOND
    kind_after = np.frombuffer(data, np.uint8, times, start + times * 8)
    kind_offsets = np.frombuffer(data, ">i4,u1,u1", kinds, start + times * 9)["f0"].astype(np.int64) * SECOND
    offsets = kind_offsets[np.append(0, kind_after)]
    rule = _YEARLY_RULE.fullmatch(data.rsplit(b"\n", 2)[1].decode())
    return _continued(changes, offsets, rule) if rule else Zone(changes, offsets)


def _continued(changes: Counts, offsets: Counts, rule: re.Match[str]) -> Zone:
    """After its listed changes, a zone with summer time follows a rule in the form of the POSIX variable TZ."""
    last = changes[-1:] if len(changes) else np.zeros(1, np.int64)
    years = gregorian.year(last // DAY) + np.arange(gregorian.CYCLE_YEARS + 4)
    standard = -_duration(rule["standard"])
    summer = -_duration(rule["summer"]) if rule["summer"] else standard + HOUR
    starts = _days_of(rule["start"], years) * DAY + _duration(rule["start_time"] or "2") - standard
    ends = _days_of(rule["end"], years) * DAY + _duration(rule["end_time"] or "2") - summer
    later, later_offsets = np.column_stack([starts, ends]).ravel(), np.tile([summer, standard], len(years))
    order = later.argsort(kind="stable")
    order = order[later[order] > last]
    repeats_from = int(gregorian.new_year(years)[2]) * DAY
    return Zone(np.append(changes, later[order]), np.append(offsets, later_offsets[order]), repeats_from)


def _duration(text: str) -> int:
    hours, minutes, seconds = [*map(int, text.lstrip("+-").split(":")), 0, 0][:3]
    return ((hours * 60 + minutes) * 60 + seconds) * (-SECOND if text.startswith("-") else SECOND)


def _days_of(rule: str, years: Counts) -> Counts:
    """`M3.2.0` is March's second Sunday, and week 5 the last. `J60` is March 1, and `59` the year's 60th day."""
    if rule.startswith("M"):
        month, week, weekday = map(int, rule[1:].split("."))
        months = gregorian.month_of(years, month)
        earliest = gregorian.first_day(months + 1) - 7 if week == 5 else gregorian.first_day(months) + 7 * (week - 1)
        return earliest + modulo(weekday - gregorian.since_sunday(earliest), 7)
    if not rule.startswith("J"):
        return gregorian.new_year(years) + int(rule)
    day = int(rule[1:])
    return gregorian.new_year(years) + day - 1 if day < 60 else gregorian.new_year(years + 1) + day - 366
