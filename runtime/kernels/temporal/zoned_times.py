"""How a TIMETZ is held: as one integer that sorts by the time in UTC, and then by the offset from east to west."""

from sqlmr.runtime.kernels.temporal.counts import SECOND, Counts

MOST_OFFSET = (16 * 3600 - 1) * SECOND
_OFFSET_BITS = 24


def pack(micros: Counts, offsets: Counts) -> Counts:
    """From the local time, and its microseconds ahead of UTC."""
    behind = MOST_OFFSET - offsets
    return (micros + behind) << _OFFSET_BITS | behind // SECOND


def unpack(times: Counts) -> tuple[Counts, Counts]:
    behind = (times & (1 << _OFFSET_BITS) - 1) * SECOND
    return (times >> _OFFSET_BITS) - behind, MOST_OFFSET - behind
