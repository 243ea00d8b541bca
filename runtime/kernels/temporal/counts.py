"""Arrays of whole numbers, and their division."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Intervals(NamedTuple):
    months: Counts
    days: Counts
    micros: Counts

    def at(self, rows: Counts) -> "Intervals":
        return Intervals(*[field[rows] for field in self])


def magnitude(numbers: Counts | int) -> int:
    """The greatest absolute value."""
    return abs(numbers) if isinstance(numbers, int) else max(-int(numbers.min()), int(numbers.max()))


def divide(numbers: Counts, divisor: Counts | int) -> tuple[Counts, Counts]:
    """As `divmod`. NumPy's `//` by one number uses vector instructions, and its `%` and `divmod` do not."""
    quotients = numbers // divisor
    return quotients, numbers - quotients * divisor


def modulo(numbers: Counts, divisor: Counts | int) -> Counts:
    return divide(numbers, divisor)[1]


def quotient(numbers: Counts, divisor: Counts | int) -> Counts:
    """Division by a positive number that cuts toward zero, as SQL's does."""
    if numbers.min() >= 0:
        return numbers // divisor
    return (numbers + (numbers < 0) * (divisor - 1)) // divisor


def remainder(numbers: Counts, divisor: int) -> Counts:
    """What `quotient` leaves. It has the sign of the number."""
    return numbers - quotient(numbers, divisor) * divisor


def rounded_quotient(numbers: Counts, divisor: int) -> Counts:
    """Division by an even number that rounds half away from zero."""
    halves = quotient(numbers, divisor // 2)
    return halves - quotient(halves, 2)
