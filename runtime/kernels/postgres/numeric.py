"""Kernels for NUMERIC. PostgreSQL rounds an inexact result to a scale that it estimates for each value, so that there
are at least 16 significant digits. It holds numbers in base 10,000, and so its estimates go in steps of four.
"""

import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, Overflow

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.dtypes import units
from sqlmr.runtime.kernels.postgres.digits import POWERS_OF_TEN, as_decimal, long_division, overflow
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel

_SIGNIFICANT = 16
_PLACES = 20
_TWO = pl.Series([2], dtype=pl.Int128)
_FEWEST_KEPT = 9  # significant digits; a result that would lose more to our limit on places is an error
_WORKING = Context(prec=60, rounding=ROUND_HALF_UP)
_TOO_SMALL = f"A NUMERIC result needs more than {_PLACES} decimal places. Cast an operand to double precision."


def _leading(sizes: pl.Series, scale: int) -> tuple[pl.Series, pl.Series]:
    """The position of each number's first digit in base 10,000, and that digit."""
    digits = POWERS_OF_TEN.search_sorted(sizes.fill_null(0), side="right").cast(pl.Int64)
    weights = ((digits - scale - 1) // 4) * (digits > 0)
    after = scale + 4 * weights
    return weights, sizes * _powers(-after) // _powers(after)


def _powers(exponents: pl.Series) -> pl.Series:
    """1 for a negative exponent."""
    return POWERS_OF_TEN.gather(exponents.clip(0, t.MAX_PRECISION))


def _places_used(sizes: pl.Series, scale: int) -> pl.Series:
    zeros = sizes.cast(pl.String).str.extract("(0*)$").str.len_bytes().cast(pl.Int64)
    return ((scale - zeros) * (sizes != 0)).fill_null(0)


@kernel("postgres_quotient")
def _quotient(call: Call, left: pl.Expr, right: pl.Expr, *_: pl.Expr) -> pl.Expr:
    """The last arguments are the scales of the operands, or -1 for one whose scale varies by value."""
    kind, types, scales = call.type, [arg.type for arg in call.args[:2]], (constant_at(call, 2), constant_at(call, 3))

    def divide(dividends: pl.Series, divisors: pl.Series) -> pl.Series:
        a, b = dividends.abs(), divisors.abs()
        size, rounds_up = long_division(a, b, kind.scale - types[0].scale + types[1].scale, kind)
        (weight_a, first_a), (weight_b, first_b) = _leading(a, types[0].scale), _leading(b, types[1].scale)
        places = _SIGNIFICANT - 4 * (weight_a - weight_b - (first_a <= first_b).fill_null(False))
        for sizes, own, scale in zip((a, b), types, scales, strict=True):
            places = places.clip(_places_used(sizes, own.scale) if scale < 0 else scale)
        if ((places > kind.scale) & (size < 10 ** (_FEWEST_KEPT - 1)) & (a != 0)).any():
            raise DataError(_TOO_SMALL)
        unit = _powers(kind.scale - places.clip(0))
        size = (size + unit // _TWO + (rounds_up & (unit == 1)).cast(pl.Int128)) // unit * unit
        return as_decimal(size, (dividends < 0) != (divisors < 0), kind)

    return in_batches([units(left, types[0]), units(right, types[1])], kind, divide)


def _weight(number: Decimal) -> int:
    return number.adjusted() // 4 if number else 0


def _scale_of(number: Decimal, scale: int) -> int:
    return scale if scale >= 0 else max(0, -int(_WORKING.normalize(number).as_tuple().exponent))


def _rounded(exact: Decimal, *places: int) -> Decimal:
    """To the most of the places."""
    if exact and exact.adjusted() >= t.MAX_PRECISION - _PLACES:
        raise overflow("a result", t.decimal(t.MAX_PRECISION, _PLACES))
    result = _WORKING.quantize(exact, Decimal(1).scaleb(-min(max(*places, 0), _PLACES)))
    if max(places) > _PLACES and result != exact and exact.adjusted() < _FEWEST_KEPT - _PLACES - 1:
        raise DataError(_TOO_SMALL)
    return result


def _ln(number: Decimal) -> Decimal:
    if number <= 0:
        raise DataError(f"Cannot take the logarithm of {number}.")
    return _WORKING.ln(number)


def _ln_weight(number: Decimal) -> int:
    """The estimated position of the first decimal digit of the logarithm."""
    if Decimal("0.9") <= number <= Decimal("1.1"):
        return (number - 1).adjusted() if number != 1 else 0
    return int(math.log10(abs(math.log(number))))


def _bounded(compute: Callable[..., Decimal], *operands: Decimal) -> Decimal:
    try:
        return compute(*operands)
    except Overflow:
        raise overflow("a result", t.decimal(t.MAX_PRECISION, _PLACES)) from None


@by_value("postgres_sqrt")
def _sqrt(number: Decimal, scale: int) -> Decimal:
    if number < 0:
        raise DataError(f"Cannot take the square root of {number}.")
    return _rounded(_WORKING.sqrt(number), _SIGNIFICANT - 2 * _weight(number) - 1, _scale_of(number, scale))


@by_value("postgres_exp")
def _exp(number: Decimal, scale: int) -> Decimal:
    places = _SIGNIFICANT - int(float(number) * math.log10(math.e))
    return _rounded(_bounded(_WORKING.exp, number), places, _scale_of(number, scale))


@by_value("postgres_ln")
def _natural_logarithm(number: Decimal, scale: int) -> Decimal:
    return _rounded(_ln(number), _SIGNIFICANT - _ln_weight(number), _scale_of(number, scale))


@by_value("postgres_log")
def _logarithm(base: Decimal, number: Decimal, *scales: int) -> Decimal:
    if base == 1:
        raise DataError("Division by zero: a logarithm cannot have the base 1.")
    exact, places = _WORKING.divide(_ln(number), _ln(base)), _SIGNIFICANT - _ln_weight(number) + _ln_weight(base)
    return _rounded(exact, places, *map(_scale_of, (base, number), scales))


@by_value("postgres_power")
def _power(base: Decimal, exponent: Decimal, *scales: int) -> Decimal:
    is_whole = exponent == exponent.to_integral_value()
    if (base == 0 and exponent < 0) or (base < 0 and not is_whole):
        raise DataError(f"Cannot raise {base} to the power {exponent}.")
    if base == 0 or exponent == 0:
        return Decimal(exponent == 0)
    exact = _bounded(_WORKING.power, base, exponent)
    if is_whole:
        return _rounded(exact, _SIGNIFICANT, _scale_of(base, scales[0]))
    places = _SIGNIFICANT - int(float(exponent) * math.log10(base))
    return _rounded(exact, places, *map(_scale_of, (base, exponent), scales))


@by_value("postgres_variance")
def _variance(rows: int, total: Decimal, squares: Decimal, scale: int, less: int, is_root: bool) -> Decimal | None:
    """From a group's sums. It has `less` degrees of freedom than rows, and its root is the standard deviation."""
    if rows <= less:
        return None
    wide = Context(prec=100, rounding=ROUND_HALF_UP)
    spread, pairs = (
        wide.subtract(wide.multiply(rows, squares), wide.multiply(total, total)),
        Decimal(rows * (rows - less)),
    )
    if spread <= 0:
        return Decimal(0)
    first_a, first_b = (int(each.scaleb(-4 * _weight(each))) for each in (spread, pairs))
    places = max(
        _SIGNIFICANT - 4 * (_weight(spread) - _weight(pairs) - (first_a <= first_b)), 2 * _scale_of(total, scale)
    )
    variance = wide.quantize(wide.divide(spread, pairs), Decimal(1).scaleb(-places))
    return _rounded(_WORKING.sqrt(variance) if is_root else variance, places)
