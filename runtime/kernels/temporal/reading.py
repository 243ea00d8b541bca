"""Text as dates, times and timestamps."""

import contextlib
import functools
import string
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler import time_zones
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.temporal import gregorian, zoned_times
from sqlmr.runtime.kernels.temporal.batch import Batch, compute, infinity
from sqlmr.runtime.kernels.temporal.constructors import NO_END_OF_DAY
from sqlmr.runtime.kernels.temporal.conversions import in_precision
from sqlmr.runtime.kernels.temporal.counts import DAY, SECOND, Counts, Mask, floor_quotient, modulo, quotient
from sqlmr.runtime.kernels.temporal.scanner import SPACES, Scanner
from sqlmr.runtime.kernels.temporal.zones import WallClock, Zone, zone_named

ZONE_CHARACTERS = string.ascii_letters + string.digits + "_/+-:"
_SEPARATORS = "-/\\ "
_WORDS = {"epoch": 0, "infinity": 1, "inf": 1}
_TRIAL_ROWS = 100
_DAY_NANOS = DAY * 1000


class ZoneText(NamedTuple):
    """What texts say of their zone: an offset, or a name between two places, or nothing."""

    offsets: Counts
    has_offset: Mask
    starts: Counts
    stops: Counts

    @property
    def has_name(self) -> Mask:
        return self.stops > self.starts


def read(texts: pl.Series, to: Type, *, as_cast: bool) -> pl.Series:
    """NULL where a text spells no value.

    A cast follows DuckDB. A file's reader takes spaces after any value, but neither far years nor unknown zones.
    """
    if to in (t.DATE, t.TIMESTAMP, t.TIMESTAMPTZ) and zone_named(to.zone or "UTC").is_utc:
        with contextlib.suppress(pa.ArrowInvalid):
            _read_iso(texts.head(_TRIAL_ROWS), to)  # a refusal is slow
            if (values := _read_iso(texts, to)).null_count() == texts.null_count():
                return values
    function = functools.partial(_moments if to.has_infinity else _times, as_cast=as_cast)
    return compute(function, [texts if as_cast else texts.str.strip_chars()], [t.VARCHAR], to, "ignore", lenient=True)


def _read_iso(texts: pl.Series, to: Type) -> pl.Series:
    """Arrow reads ISO 8601 fastest, but refuses a whole batch for one other text. It also takes an hour with no
    minutes, and the year 0.
    """
    is_plain = (texts.str.len_bytes() != len("2000-01-01 00")) & (texts >= "0001")
    plain = texts if is_plain.all() else texts.zip_with(is_plain, texts.clear(1))
    return pl.Series(plain.to_arrow().cast(pa.timestamp("us"))).cast(dtype_of(to))


def _date(scanner: Scanner, as_cast: bool) -> Counts:
    is_negative = scanner.accept("-")
    years, separator = scanner.number(12), scanner.next
    scanner.require(scanner.accept(_SEPARATORS))
    months = scanner.number(2)
    scanner.require(scanner.next == separator)
    scanner.accept(_SEPARATORS)
    days = scanner.number(2)
    is_bc = scanner.accept("(", scanner.accept(" ", scanner.after_next() == ord("(")))
    if is_bc.any() or is_negative.any():
        scanner.expect("BC)", is_bc, any_case=True)
        scanner.require(~is_negative & (years > 0), is_bc)
        years = np.where(is_bc, 1 - years, np.where(is_negative, -years, years))
    if not as_cast:
        scanner.require((years >= 1) & (years <= 9999))
    numbers, exists = gregorian.date_of(years, months, days)
    scanner.require(exists)
    return numbers


def clock_after_hours(scanner: Scanner, where: Mask, places: int, as_cast: bool = True) -> tuple[Counts, Mask]:
    """Reads `:MM[:SS[.fff]]`. Returns it in units of the fraction's last place, and the rows that have seconds."""
    scanner.require(scanner.accept(":", where), where)
    minutes = scanner.number(2, where & ~scanner.at_end if as_cast else where)
    has_seconds = scanner.accept(":", where)
    seconds = scanner.number(2, has_seconds & ~scanner.at_end if as_cast else has_seconds)
    scanner.require((minutes < 60) & (seconds < 60))
    total = (minutes * 60 + seconds) * 10**places
    if (has_fraction := scanner.accept(".", has_seconds)).any():
        total += scanner.fraction(places, has_fraction)
    return total, has_seconds


def _clock(scanner: Scanner, where: Mask, as_cast: bool) -> tuple[Counts, Mask]:
    """The nanoseconds of the day, and the rows that have seconds."""
    hours = scanner.number(9, where)
    nanos, has_seconds = clock_after_hours(scanner, where, 9, as_cast)
    nanos += np.minimum(hours, 25) * (3600 * 10**9)
    scanner.require(nanos < _DAY_NANOS + 1000)
    return nanos, has_seconds


def read_offset(scanner: Scanner, where: Mask) -> tuple[Counts, Mask]:
    """Reads +HH, +HHMM, +HH:MM or +HH:MM:SS. Returns the microseconds ahead of UTC, and the rows that have one."""
    is_behind = scanner.sees("-")
    found = scanner.accept("+-", where)
    if not found.any():
        return np.zeros(len(found), np.int64), found
    hours = scanner.number(2, found, least=2)
    has_colon = scanner.accept(":", found)
    minutes, digits = scanner.digits(2, found)
    scanner.require((digits == 2) | ((digits == 0) & ~has_colon))
    seconds = scanner.number(2, scanner.accept(":", has_colon), least=2)
    micros = ((hours * 60 + minutes) * 60 + seconds) * SECOND
    return np.where(is_behind, -micros, micros), found


def _zone(scanner: Scanner, where: Mask) -> ZoneText:
    """Reads Z or an offset, or a space and then an offset or a name."""
    is_utc = scanner.accept("Z", where)
    is_apart = scanner.accept(" ", where & ~is_utc)
    offsets, has_offset = read_offset(scanner, where & ~is_utc)
    starts = scanner.places
    if (may_be_named := is_apart & ~has_offset).any():
        # DuckDB would take these for a zone's name, and be twelve hours off.
        is_half_day = scanner.sees("AaPp") & np.isin(scanner.after_next(), list(b"Mm"))
        scanner.skip(ZONE_CHARACTERS, may_be_named)
        scanner.require(~is_half_day | (scanner.places != starts + 2))
    return ZoneText(offsets, has_offset | is_utc, starts, scanner.places)


def offsets_of(scanner: Scanner, wall: WallClock, said: ZoneText, default: Zone) -> Counts:
    """Each row's offset: the one that it gives, or that of the zone it names, or of the default zone."""
    offsets = (
        said.offsets if said.has_offset.all() else np.where(said.has_offset, said.offsets, default.offset_for(wall))
    )
    for name, rows in scanner.groups(said.starts, said.stops, said.has_name & ~said.has_offset & scanner.ok):
        if time_zones.zone_named(name) or name == "Z":
            zone = zone_named("UTC" if name == "Z" else name)
            offsets[rows] = zone.offset_for(WallClock(wall.days[rows], wall.micros[rows]))
        else:
            scanner.ok[rows] = False
    return offsets


def named_moments(start: Scanner, values: Counts, ok: Mask, to: Type, words: dict[str, int]) -> None:
    """Fill in the rows that have no value yet but are a word such as `infinity`. `words` has the sign of each."""
    rows = np.flatnonzero(~ok & start.sees("-iIeE"))
    if len(rows):
        scanner = start.only(rows)
        signs = np.where(scanner.accept("-"), -1, 1)
        places = scanner.word(tuple(words))
        scanner.skip(SPACES)
        values[rows] = np.array(list(words.values()))[places] * signs * infinity(to)
        ok[rows] = (places >= 0) & scanner.at_end


def timestamps(batch: Batch, days: Counts, nanos: Counts) -> Counts:
    if batch.result.has_nanos:
        return batch.total((days, _DAY_NANOS), (nanos, 1))
    return in_precision(batch, batch.total((days, DAY), (floor_quotient(nanos, 1000), 1)), batch.result)


def accepted(trial: Batch, scanner: Scanner, values: Counts) -> Mask:
    """The rows that were read whole, and whose value is in the range of the result."""
    scanner.skip(SPACES)
    trial.require_between(values, 1 - infinity(trial.result), infinity(trial.result) - 1)
    return functools.reduce(np.logical_and, [~rows for rows, _ in trial.rejected], scanner.ok & scanner.at_end)


def _date_and_time(scanner: Scanner, to: Type, as_cast: bool) -> tuple[Counts, Counts, ZoneText]:
    days = _date(scanner, as_cast)
    is_spaced = scanner.sees(" ")
    has_time = scanner.accept(" T")
    scanner.skip(SPACES, has_time)
    if to == t.DATE:
        has_time &= ~(scanner.at_end & is_spaced)
    if not (has_time & scanner.ok).any():
        return days, np.zeros_like(days), _zone(scanner, has_time & scanner.ok)
    return days, _clock(scanner, has_time, as_cast)[0], _zone(scanner, has_time)


def _moments(batch: Batch, texts: Any, as_cast: bool) -> Counts:
    """An offset or a zone counts only for a TIMESTAMPTZ."""
    to, scanner = batch.result, Scanner.of(texts)
    scanner.skip(SPACES)
    start, trial = scanner.copy(), Batch(batch.types, to)
    days, nanos, said = _date_and_time(scanner, to, as_cast)
    if to.is_instant or not as_cast:
        offsets = offsets_of(scanner, WallClock(days, quotient(nanos, 1000)), said, zone_named(to.zone or "UTC"))
        nanos = nanos - offsets * 1000 if to.is_instant else nanos
    values = days if to == t.DATE else timestamps(trial, days, nanos)
    ok = accepted(trial, scanner, values)
    named_moments(start, values, ok, to, _WORDS)
    batch.drop(~ok)
    return values


def _times(batch: Batch, texts: Any, as_cast: bool) -> Counts:
    """A time of day, or that of a timestamp."""
    to, scanner = batch.result, Scanner.of(texts)
    scanner.skip(SPACES)
    start = scanner.copy()
    nanos, has_seconds = _clock(scanner, scanner.ok.copy(), as_cast)
    scanner.require(has_seconds | scanner.at_end | (not as_cast))
    scanner.skip(SPACES)
    is_utc = scanner.accept("Z")
    offsets, has_offset = read_offset(scanner, ~is_utc)
    scanner.skip(SPACES)
    micros, ok = quotient(nanos, 1000), scanner.ok & scanner.at_end & (np.abs(offsets) <= zoned_times.MOST_OFFSET)
    offsets = np.where(has_offset | is_utc, offsets, zone_named(to.zone or "UTC").offset_at(micros))
    if len(rows := np.flatnonzero(~ok & ~start.at_end)):
        micros[rows], ok[rows] = _times_of_timestamps(start.only(rows), to, as_cast)
        offsets[rows] = 0
    if to == t.TIME and (is_end := ok & (micros == DAY)).any():
        if as_cast:
            raise DataError(NO_END_OF_DAY)
        ok &= ~is_end
    batch.drop(~ok)
    return micros if to == t.TIME else zoned_times.pack(micros, offsets)


def _times_of_timestamps(scanner: Scanner, to: Type, as_cast: bool) -> tuple[Counts, Mask]:
    start, trial = scanner.copy(), Batch((), t.TIMESTAMP)
    days, nanos, said = _date_and_time(scanner, t.TIMESTAMP, as_cast)
    values = trial.total((days, DAY), (nanos // 1000 - (said.offsets if to == t.TIMETZ else 0), 1))
    ok = accepted(trial, scanner, values)
    named_moments(start, values, ok, t.TIMESTAMP, {"epoch": 0})
    return modulo(values, DAY), ok
