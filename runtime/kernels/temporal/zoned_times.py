"""How a TIMETZ is held: as one integer that sorts by the time in UTC, and then by the offset from east to west."""

from sqlmr.runtime.kernels.temporal.counts import DAY, SECOND, Counts, floor_quotient, known_between

MOST_OFFSET = (16 * 3600 - 1) * SECOND
_OFFSET_BITS = 24
BOUNDS = 0, (DAY + 2 * MOST_OFFSET + 1) << _OFFSET_BITS


def pack(micros: Counts, offsets: Counts) -> Counts:
    """From the local time, and its microseconds ahead of UTC."""
    behind = MOST_OFFSET - offsets
    return moved((behind << _OFFSET_BITS) + floor_quotient(behind, SECOND), micros)


def unpack(times: Counts) -> tuple[Counts, Counts]:
    behind = _behind(times)
    return known_between((times >> _OFFSET_BITS) - behind, 0, DAY), MOST_OFFSET - behind


def local_time(times: Counts) -> Counts:
    return known_between((times >> _OFFSET_BITS) - _behind(times), 0, DAY)


def offset_of(times: Counts) -> Counts:
    return MOST_OFFSET - _behind(times)


def in_utc(times: Counts) -> Counts:
    """Microseconds, which may lie in the day before or after."""
    return (times >> _OFFSET_BITS) - MOST_OFFSET


def moved(times: Counts, micros: Counts) -> Counts:
    """Later by so much, with the same offsets."""
    return times + (micros << _OFFSET_BITS)


def _behind(times: Counts) -> Counts:
    """The microseconds by which the offset is less than the greatest."""
    return known_between((times & (1 << _OFFSET_BITS) - 1) * SECOND, 0, 2 * MOST_OFFSET)
