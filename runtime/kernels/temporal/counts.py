"""Arrays of whole numbers, and their division. A `Formula` may stand in for an array."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sqlmr.runtime.kernels.temporal.formulas import Formula

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_EXACT_FLOATS = 2**53


class Intervals(NamedTuple):
    months: Counts
    days: Counts
    micros: Counts

    def at(self, rows: Counts) -> "Intervals":
        return Intervals(*[field[rows] for field in self])


def magnitude(numbers: Counts | int) -> int:
    """The greatest absolute value."""
    return abs(numbers) if isinstance(numbers, int) else max(-int(numbers.min()), int(numbers.max()))


def known_between(numbers: Counts, low: int, high: int) -> Counts:
    """The same numbers. Only a formula has a use for the bounds."""
    return numbers.between(low, high) if isinstance(numbers, Formula) else numbers


def floor_quotient(numbers: Counts, divisor: Counts | int) -> Counts:
    """As `//`. Floats hold most numbers exactly, and some processors divide them several times faster."""
    low, high = numbers.min(), numbers.max()
    if isinstance(numbers, Formula) or low <= -_EXACT_FLOATS or high >= _EXACT_FLOATS:
        return numbers // divisor
    exact = numbers / divisor
    return (exact if low >= 0 else np.floor(exact, out=exact)).astype(np.int64)


def divide(numbers: Counts, divisor: Counts | int) -> tuple[Counts, Counts]:
    """As `divmod`."""
    if isinstance(numbers, Formula):
        return numbers // divisor, numbers % divisor
    quotients = floor_quotient(numbers, divisor)
    rest = quotients * divisor
    return quotients, np.subtract(numbers, rest, out=rest)


def modulo(numbers: Counts, divisor: Counts | int) -> Counts:
    return divide(numbers, divisor)[1]


def quotient(numbers: Counts, divisor: Counts | int) -> Counts:
    """Division by a positive number that cuts toward zero, as SQL's does."""
    if isinstance(divisor, int) and divisor == 1:
        return numbers
    if isinstance(numbers, Formula):
        return numbers.truncdiv(divisor)
    if magnitude(numbers) < _EXACT_FLOATS:
        return (numbers / divisor).astype(np.int64)
    raised: Counts = numbers + (numbers < 0) * (divisor - 1)
    return raised // divisor


def remainder(numbers: Counts, divisor: int) -> Counts:
    """What `quotient` leaves. It has the sign of the number."""
    rest = numbers - quotient(numbers, divisor) * divisor
    return known_between(rest, 1 - divisor, divisor - 1)


def rounded_quotient(numbers: Counts, divisor: int) -> Counts:
    """Division by an even number that rounds half away from zero."""
    if numbers.min() >= 0 and numbers.max() < 2**63 - divisor:
        return floor_quotient(numbers + divisor // 2, divisor)
    halves = quotient(numbers, divisor // 2)
    return halves - quotient(halves, 2)
