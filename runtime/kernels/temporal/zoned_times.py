"""How a TIMETZ is held: as one integer that sorts by the time in UTC, and then by the offset from east to west."""

import polars as pl

from sqlmr.runtime.kernels.temporal.counts import SECOND, Counts, floor_quotient

MOST_OFFSET = (16 * 3600 - 1) * SECOND
_OFFSET_BITS = 24


def pack(micros: Counts, offsets: Counts) -> Counts:
    """From the local time, and its microseconds ahead of UTC."""
    behind = MOST_OFFSET - offsets
    return (micros + behind) << _OFFSET_BITS | floor_quotient(behind, SECOND)


def unpack(times: Counts) -> tuple[Counts, Counts]:
    behind = (times & (1 << _OFFSET_BITS) - 1) * SECOND
    return (times >> _OFFSET_BITS) - behind, MOST_OFFSET - behind


def local_time(times: Counts) -> Counts:
    behind: Counts = (times & (1 << _OFFSET_BITS) - 1) * SECOND
    return (times >> _OFFSET_BITS) - behind


def moved(times: pl.Expr, micros: pl.Expr) -> pl.Expr:
    """Later by so much, with the same offsets."""
    return times + micros * (1 << _OFFSET_BITS)


def offset_of(times: pl.Expr) -> pl.Expr:
    return MOST_OFFSET - (times & (1 << _OFFSET_BITS) - 1) * SECOND


def in_utc(times: pl.Expr) -> pl.Expr:
    """Microseconds, which may lie in the day before or after."""
    return times // (1 << _OFFSET_BITS) - MOST_OFFSET


def time_of(times: pl.Expr) -> pl.Expr:
    return in_utc(times) + offset_of(times)
