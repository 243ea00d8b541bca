"""Long division of 128-bit counts, and floats as decimals of so many significant digits."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.numbers import nearest_whole
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, with_nulls_of

POWERS_OF_TEN = pl.Series([10**power for power in range(t.MAX_PRECISION + 1)], dtype=pl.Int128)


class Quotient(NamedTuple):
    """A count of last digits without its sign, and whether what was cut off after it is at least a half."""

    size: pl.Series
    rounds_up: pl.Series


def power_of_ten(exponent: int) -> pl.Series:
    return POWERS_OF_TEN.slice(exponent, 1)


def _greatest(sizes: pl.Series) -> int:
    greatest = sizes.max()
    return greatest if isinstance(greatest, int) else 0


def overflow(what: str, kind: t.Type) -> DataError:
    return DataError(f"Overflow: {what} does not fit {kind}. Cast an operand to a floating-point type.")


def long_division(dividends: pl.Series, divisors: pl.Series, shift: int, kind: t.Type) -> Quotient:
    """Divides sizes, with `shift` zeros after the dividend. Each step brings down as many as 128 bits have room for."""
    if (dividends.is_not_null() & (divisors == 0)).any():
        raise DataError("Division by zero.")
    size, rest = dividends // divisors, dividends % divisors
    room = t.MAX_PRECISION - len(str(_greatest(divisors)))
    if _greatest(size) * 10**shift >= 10**kind.precision or (shift and not room):
        raise overflow("a quotient", kind)
    while shift:
        step = min(shift, room)
        rest = rest * power_of_ten(step)
        size, rest, shift = size * power_of_ten(step) + rest // divisors, rest % divisors, shift - step
    return Quotient(size, rest >= divisors - rest)


def as_decimal(sizes: pl.Series, is_negative: pl.Series, kind: t.Type) -> pl.Series:
    if _greatest(sizes) > kind.bounds[1]:
        raise overflow("a quotient", kind)
    signs = (1 - 2 * is_negative.cast(pl.Int8)).cast(pl.Int128)
    return (sizes * signs).reinterpret(dtype=dtype_of(kind))


@kernel("float_digits")
def _float_digits(call: Call, value: pl.Expr, _: pl.Expr) -> pl.Expr:
    """A float as a DECIMAL, after rounding it to a number of significant digits."""
    kind, digits = call.type, constant_at(call, 1)

    def convert(values: pl.Series) -> pl.Series:
        sizes = np.abs(values.fill_null(0).to_numpy().astype(np.float64))
        if not (fitting := sizes < 10.0 ** (kind.precision - kind.scale)).all():
            raise DataError(f"Cannot convert {values[int(np.argmin(fitting))]} to {kind}.")
        nonzero = np.where(sizes == 0, 1.0, sizes)
        exponents = np.floor(np.log10(nonzero)).astype(np.int64)
        exponents -= nonzero < 10.0**exponents  # the logarithm of 999.9999999999999 is 3.0
        places = np.minimum(digits - 1 - exponents, kind.scale)
        whole = pl.Series(nearest_whole(sizes, places, ties_to_even=True)).cast(pl.Int128)
        return with_nulls_of(as_decimal(whole * POWERS_OF_TEN.gather(kind.scale - places), values < 0, kind), values)

    return in_batches([value], kind, convert)
