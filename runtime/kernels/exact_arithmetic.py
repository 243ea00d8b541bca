"""Arithmetic on decimals as other engines do it: the exact result, rounded half away from zero to the call's scale."""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.casts import EXACT
from sqlmr.runtime.kernels.by_value import for_each_value
from sqlmr.runtime.kernels.dtypes import fits, from_units, huge, units
from sqlmr.runtime.kernels.registry import constant_at, fail_where, in_batches, kernel, patched

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ROOMY = 8e37  # twice this still fits 128 bits


@kernel("checked")
def _checked(call: Call, bad: pl.Expr, value: pl.Expr, message: pl.Expr, *culprits: pl.Expr) -> pl.Expr:
    return fail_where(bad, value, call.type, constant_at(call, 2), *culprits)


@kernel("rounded_arithmetic")
def _rounded(call: Call, left: pl.Expr, right: pl.Expr, name: pl.Expr) -> pl.Expr:
    """The operator is +, -, *, /, % or //. A zero divisor gives NULL."""
    symbol, (a, b) = constant_at(call, 2), (arg.type for arg in call.args[:2])
    result = in_batches([units(left, a), units(right, b)], call.type, lambda *sides: _batch(call, *sides))
    known = left.is_not_null() & (right.is_not_null() if symbol in _OPERATORS else right != 0)
    return fail_where(known & result.is_null(), result, call.type, f"Overflow in {{}} {symbol} {{}}.", left, right)


def _fraction(call: Call, a: Any, b: Any, power: Callable[[int], Any]) -> tuple[list[Any], Any, Any]:
    """The result in units of its last digit, as a numerator and a denominator, after all the terms that lead there."""
    symbol, (left, right) = constant_at(call, 2), (arg.type.scale for arg in call.args[:2])
    if symbol in ("*", "/", "//"):
        terms, scale = [], left + right if symbol == "*" else left - right
        above, below = (a * b, power(0)) if symbol == "*" else (a, b)
    else:
        scale = max(left, right)
        terms = [a * power(scale - left), b * power(scale - right)]
        above, below = (terms[0], terms[1]) if symbol == "%" else (_OPERATORS[symbol](*terms), power(0))
    if symbol == "%":
        return terms, above, below
    shift = call.type.scale - scale
    return terms, above * power(max(shift, 0)), below * power(max(-shift, 0))


def _batch(call: Call, left: pl.Series, right: pl.Series) -> pl.Series:
    """Rows whose terms fit 128 bits are computed by Polars. Floats tell which those are."""
    rows, symbol = pl.DataFrame({"a": left, "b": right}), constant_at(call, 2)
    a, b = pl.col("a"), pl.col("b") if symbol in _OPERATORS else pl.when(pl.col("b") != huge(0)).then("b")
    terms, *ends = _fraction(call, a.cast(pl.Float64), b.cast(pl.Float64), lambda n: pl.lit(10.0**n))
    is_wide = pl.any_horizontal([term.abs() > _ROOMY for term in (*terms, *ends)]) & a.is_not_null() & b.is_not_null()
    narrow = pl.when(~is_wide).then(a)
    _, above, below = _fraction(call, narrow, b, lambda n: huge(10 ** min(n, t.MAX_PRECISION)))
    below = pl.when(~is_wide).then(below)
    if symbol in ("%", "//"):
        count = above.truncdiv(below) if symbol == "//" else above - above.truncdiv(below) * below
    else:
        halves = (above * huge(2)).truncdiv(below)
        count = halves - halves.truncdiv(huge(2))
    found = rows.lazy().select(count=count, wide=is_wide).collect(engine="in-memory")
    values = found.select(from_units(pl.when(fits(pl.col("count"), call.type)).then("count"), call.type)).to_series()

    def slowly(*sides: pl.Series) -> pl.Series:
        return for_each_value(lambda x, y: _in_python(call, x, y), call.type, sides, True)

    return patched(values, found["wide"].fill_null(False), slowly, left, right)


def _in_python(call: Call, a: int, b: int) -> Decimal | None:
    _, above, below = _fraction(call, a, b, lambda n: 10**n)
    size, sign = abs(below), -1 if (above < 0) != (below < 0) else 1
    match constant_at(call, 2):
        case "%":
            count = abs(above) % size * (-1 if above < 0 else 1)
        case "//":
            count = sign * (abs(above) // size)
        case _:
            count = sign * ((2 * abs(above) + size) // (2 * size))
    return EXACT.scaleb(Decimal(count), -call.type.scale) if abs(count) <= call.type.bounds[1] else None
