"""Kernels for arithmetic. Polars wraps on overflow and rounds decimal products, so exact numbers are
computed as wider integers and then checked."""

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.casts import EXACT
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of, fits, from_units, huge, units
from sqlmr.runtime.kernels.registry import constant_at, direct, fail_where, in_batches, kernel

Floats = npt.NDArray[np.float64]

_SPLITTER = 2.0**27 + 1
_OPERATORS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}

direct({name: getattr(pl.Expr, name) for name in ("sqrt", "cbrt", "exp", "sin", "cos", "tan", "cot", "log10")})
direct({name: getattr(pl.Expr, name) for name in ("sinh", "cosh", "tanh")})
direct({f"a{name}": getattr(pl.Expr, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")})
direct({"ln": pl.Expr.log, "log2": lambda value: value.log(2), "atan2": pl.arctan2})
direct({"isnan": pl.Expr.is_nan, "isinf": pl.Expr.is_infinite, "isfinite": pl.Expr.is_finite})
direct({"&": operator.and_, "|": operator.or_, "xor": operator.xor, "~": operator.invert})
direct({"floor_div": operator.floordiv, "unscaled": pl.Expr.to_physical})


def narrowed(wide: pl.Expr, kind: Type, what: str) -> pl.Expr:
    """A count of last digits as its exact type, or an error that names the value."""
    low, high = kind.bounds
    dtype = dtype_of(kind)

    def check(values: pl.Series) -> pl.Series:
        for end in (values.min(), values.max()):
            if isinstance(end, int) and not low <= end <= high:
                raise DataError(f"Overflow in {what}: {EXACT.scaleb(Decimal(end), -kind.scale):f} does not fit {kind}.")
        return values.reinterpret(dtype=dtype) if kind.is_decimal else values.cast(dtype)

    return in_batches([wide], kind, check)


def wrapped(exact: pl.Expr, rough: pl.Expr) -> pl.Expr:
    """Whether a 128-bit result has wrapped, judged by the same computation in floats."""
    return (rough.abs() > 2e38) | ((rough.abs() > 1e38) & ((rough < 0) != (exact < huge(0))))


def _magnitude(call: Call, position: int) -> int:
    argument = call.args[position]
    if isinstance(argument, Literal) and argument.value is not None:
        return abs(int(EXACT.scaleb(Decimal(argument.value), argument.type.scale)))
    return max(map(abs, argument.type.bounds))


def _wide(call: Call, position: int, value: pl.Expr, dtype: type[pl.DataType]) -> pl.Expr:
    kind = call.args[position].type
    # Of two constants the first arrives as a column, which carries the guard.
    if (constant := constant_at(call, position)) is not None and (position or constant_at(call, 1) is None):
        return pl.lit(int(EXACT.scaleb(Decimal(constant), kind.scale)), dtype)
    return units(value, kind) if kind.is_decimal else value.cast(dtype)


@kernel(*_OPERATORS, inline=True)
def _arithmetic(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    apply, kind = _OPERATORS[call.name], call.type
    if kind.is_float or (kind.is_integer and not call.own_effect):
        return apply(left, right)
    a, b = _magnitude(call, 0), _magnitude(call, 1)
    most = a * b if call.name == "*" else a + b
    dtype = pl.Int64 if most < 2**63 and kind.is_integer else pl.Int128
    operands = _wide(call, 0, left, dtype), _wide(call, 1, right, dtype)
    if most >= 2**127 and call.own_effect:
        return in_batches(operands, kind, lambda *columns: _beyond_128_bits(call, pl.DataFrame(columns)))
    return narrowed(apply(*operands), kind, call.name) if call.own_effect else from_units(apply(*operands), kind)


def _beyond_128_bits(call: Call, operands: pl.DataFrame) -> pl.Series:
    apply, kind = _OPERATORS[call.name], call.type
    a, b = map(pl.col, operands.columns)
    exact, rough = apply(a, b), apply(a.cast(pl.Float64), b.cast(pl.Float64))
    bad = operands.filter(wrapped(exact, rough) | ~fits(exact, kind))
    if bad.height:
        left, right = (EXACT.scaleb(Decimal(n), -arg.type.scale) for n, arg in zip(bad.row(0), call.args, strict=True))
        raise DataError(f"Overflow in {call.name}: {left:f} {call.name} {right:f} does not fit {kind}.")
    return operands.select(from_units(exact, kind)).to_series()


@kernel("/")
def _divide(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    return in_batches([left, right], call.type, lambda a, b: _with_numpy(np.divide, a, b))


def _with_numpy(function: np.ufunc, left: pl.Series, right: pl.Series) -> pl.Series:
    """Polars multiplies by the reciprocal of a constant divisor, which rounds twice."""
    with np.errstate(all="ignore"):
        result = pl.Series(function(left.to_numpy(), right.to_numpy()))
    if left.has_nulls() or right.has_nulls():
        return result.zip_with(left.is_not_null() & right.is_not_null(), result.clear(1))
    return result


@kernel("//", "%")
def _divide_whole(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    kind = call.type
    if kind.is_float:
        function = np.divide if call.name == "//" else np.fmod
        result = in_batches([left, right], kind, lambda a, b: _with_numpy(function, a, b))
    else:
        a, b = (units(left, kind), units(right, kind)) if kind.is_decimal else (left, right)
        result = from_units(a.truncdiv(b) if call.name == "//" else a - a.truncdiv(b) * b, kind)
    if not call.own_effect:
        return result
    if kind.is_integer and kind.bounds[0] < 0:
        overflows = (left == pl.lit(kind.bounds[0], dtype_of(kind))) & (right == -1)
        result = fail_where(overflows, result, kind, f"Overflow in {{}} {call.name} -1.", left)
    return fail_where(left.is_not_null() & (right == 0), result, kind, f"Division by zero in {{}} {call.name} 0.", left)


@kernel("negate", "abs")
def _change_sign(call: Call, value: pl.Expr) -> pl.Expr:
    kind = call.type
    if kind.is_integer and kind.bounds[0] == 0:
        return value if call.name == "abs" else narrowed(huge(0) - value.cast(pl.Int128), kind, "negation")
    result = value.abs() if call.name == "abs" else value * -1 if kind == t.HUGEINT else -value
    if not kind.is_integer:
        return result
    least = value == pl.lit(kind.bounds[0], dtype_of(kind))
    return fail_where(least, result, kind, f"Overflow: {{}} has no positive counterpart in {kind}.", value)


@kernel("pow")
def _power(call: Call, base: pl.Expr, exponent: pl.Expr) -> pl.Expr:
    """Polars takes a square root for the exponent 0.5, which is NaN for -inf, and -0.0 for -0.0."""
    differs = (exponent == 0.5) & ((base == -np.inf) | (base == 0))
    return pl.when(differs).then(base.abs()).otherwise(base.pow(exponent))


@kernel("sign")
def _sign(call: Call, value: pl.Expr) -> pl.Expr:
    value = value.fill_nan(0) if call.args[0].type.is_float else value.to_physical()
    return (value > 0).cast(pl.Int8) - (value < 0).cast(pl.Int8)


def drop_digits(value: pl.Expr, digits: int, mode: str = "round") -> pl.Expr:
    """A 128-bit integer without its last digits. `round` goes half away from zero."""
    if digits > t.MAX_PRECISION:
        return value * huge(0)
    unit = huge(10**digits)
    if mode == "floor":
        return value // unit
    if mode == "ceil":
        return huge(0) - (huge(0) - value) // unit
    if mode == "trunc":
        return value.truncdiv(unit)
    halves = value.truncdiv(huge(10**digits // 2))
    return halves - halves.truncdiv(huge(2))


def _product_error(a: Floats, b: Floats) -> Floats:
    """What `a * b` loses to rounding, exactly (Dekker's method: halves of floats multiply without loss)."""
    a_high, b_high = (x * _SPLITTER - (x * _SPLITTER - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def _nearest(values: pl.Series, factors: pl.Series, *, finer: bool) -> pl.Series:
    """The whole number nearest to a value times, or over, a factor. Scaling can round a value up to a half,
    as with 1.585, which is stored as a little less; such a half does not count."""
    size, factor = np.abs(values.to_numpy()), factors.to_numpy()
    with np.errstate(all="ignore"):
        scaled = size * factor if finer else size / factor
        excess = -_product_error(size, factor) if finer else scaled * factor - size + _product_error(scaled, factor)
        fraction, whole = np.modf(scaled)
        whole += (fraction > 0.5) | ((fraction == 0.5) & ~(excess > 0))
    result = pl.Series(np.copysign(whole, values.to_numpy()))
    return result.zip_with(values.is_not_null() & factors.is_not_null(), result.clear(1))


@kernel("round", "trunc", "floor", "ceil")
def _round(call: Call, value: pl.Expr, digits: pl.Expr) -> pl.Expr:
    kind, source, places = call.type, call.args[0].type, constant_at(call, 1)
    if source.is_exact:
        kept = drop_digits(units(value, source), source.scale - places, call.name)
        if places >= 0:
            return from_units(kept, kind)
        return narrowed(kept * huge(10 ** min(-places, t.MAX_PRECISION)), kind, call.name)

    def whole(number: pl.Expr) -> pl.Expr:
        if call.name == "round":
            return number.round(0, "half_away_from_zero")
        return number.ceil() if call.name == "ceil" else number.floor() if call.name == "floor" else number.truncate()

    if places == 0:
        return whole(value)
    factor = pl.lit(10.0).pow(digits.abs().cast(pl.Float64))
    if call.name == "round":
        up, down = (in_batches([value, factor], kind, partial(_nearest, finer=finer)) for finer in (True, False))
    else:
        up, down = whole(value * factor), whole(_divide(call, value, factor))
    finer, coarser = _divide(call, up, factor), (down * factor).fill_nan(0.0)
    result = finer if places and places > 0 else pl.when(digits >= 0).then(finer).otherwise(coarser)
    return pl.when(result.is_finite().not_() | value.is_finite().not_()).then(value).otherwise(result)


@kernel("<<", ">>")
def _shift(call: Call, value: pl.Expr, bits: pl.Expr) -> pl.Expr:
    powers = pl.lit(pl.Series([1 << n for n in range(127)], dtype=pl.Int128).implode()).first()
    power, wide = powers.list.get(bits.cast(pl.Int128).clip(0, 126).cast(pl.Int64)), value.cast(pl.Int128)
    if call.name == ">>":
        inside = bits.is_between(0, call.type.width * 8 - 1)
        return pl.when(inside).then(wide // power).when(~inside).then(wide * huge(0)).cast(dtype_of(call.type))
    bad = (value < 0) | (bits < 0) | (wide > huge(call.type.bounds[1]) // power) | ((bits > 126) & (value != 0))
    result = (wide * power).cast(dtype_of(call.type), strict=False)
    return fail_where(
        bad & value.is_not_null() & bits.is_not_null(),
        result,
        call.type,
        "Overflow in {} << {}.",
        value,
        bits,
    )


@kernel("random")
def _random(call: Call, draw: pl.Expr) -> pl.Expr:
    """By row number, since Polars would draw once for a constant column."""
    return in_batches([pl.row_index()], t.DOUBLE, lambda rows: pl.Series(np.random.default_rng().random(len(rows))))
