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
from sqlmr.runtime.kernels.buffers import Numbers
from sqlmr.runtime.kernels.dtypes import dtype_of, fits, from_units, huge, units
from sqlmr.runtime.kernels.on_demand import pc
from sqlmr.runtime.kernels.registry import constant_at, direct, fail_where, in_batches, kernel, with_nulls_of

Floats = npt.NDArray[np.float64]

_SPLITTER = 2.0**27 + 1
_POWERS_OF_TEN = np.array([*(10.0**power for power in range(309)), np.inf])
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
    return in_batches([left, right], call.type, _quotients)


def _quotients(left: pl.Series, right: pl.Series) -> pl.Series:
    """Polars multiplies by the reciprocal of a single divisor, which rounds twice."""
    return left / right if len(right) > 1 else _with_numpy(np.divide, left, right)


def _with_numpy(function: np.ufunc, left: pl.Series, right: pl.Series) -> pl.Series:
    with np.errstate(all="ignore"):
        return with_nulls_of(pl.Series(function(left.to_numpy(), right.to_numpy())), left, right)


@kernel("//", "%")
def _divide_whole(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    kind = call.type
    if kind.is_float:
        result = in_batches([left, right], kind, _quotients if call.name == "//" else partial(_with_numpy, np.fmod))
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


@kernel("nextafter", "fmod", inline=True)
def _of_two_floats(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """Unlike C's and NumPy's, DuckDB's `fmod` has the sign of the divisor."""
    function = np.mod if call.name == "fmod" else np.nextafter

    def apply(*columns: pl.Series) -> pl.Series:
        first, second = map(Numbers.of, columns)
        with np.errstate(all="ignore"):
            return Numbers(function(first.values, second.values), first.known & second.known).series()

    return in_batches([left, right], call.type, apply)


@kernel("signbit", inline=True)
def _sign_bit(call: Call, value: pl.Expr) -> pl.Expr:
    return value.reinterpret(dtype=pl.Int64) < 0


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
    if mode == "round_even":
        down = value // unit
        return down + (value % unit + down % huge(2) > huge(10**digits // 2)).cast(pl.Int128)
    halves = value.truncdiv(huge(10**digits // 2))
    return halves - halves.truncdiv(huge(2))


def _product_error(a: Floats, b: Floats) -> Floats:
    """What `a * b` loses to rounding, exactly (Dekker's method: halves of floats multiply without loss)."""
    a_high, b_high = (x * _SPLITTER - (x * _SPLITTER - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def nearest_whole(sizes: Floats, places: npt.NDArray[np.int64], *, ties_to_even: bool = False) -> Floats:
    """The whole number nearest to each size times ten to the power of `places`. Ties go up unless `ties_to_even`.

    Scaling can round a value to a half, as with 1.585, which is stored as a little less. Such a half is no tie.
    """
    with np.errstate(all="ignore"):
        factors = _POWERS_OF_TEN[np.minimum(np.abs(places), len(_POWERS_OF_TEN) - 1)]
        scaled = sizes * factors if (places >= 0).all() else np.where(places >= 0, sizes * factors, sizes / factors)
        whole: Floats = np.rint(scaled)
        halves = np.flatnonzero(np.abs(scaled - whole) == 0.5)
        size, half = sizes[halves], scaled[halves]
        factor, is_finer = (np.broadcast_to(each, sizes.shape)[halves] for each in (factors, places >= 0))
        excess = np.where(is_finer, -_product_error(size, factor), half * factor - size + _product_error(half, factor))
        tie = whole[halves] if ties_to_even else half + 0.5
        whole[halves] = np.where(excess > 0, half - 0.5, np.where(excess < 0, half + 0.5, tie))
    return whole


def _round_floats(values: pl.Series, digits: pl.Series, *, ties_to_even: bool) -> pl.Series:
    """`digits` has one value, or one for each row. A value that scaling would overflow stays as it is."""
    numbers, places = values.to_numpy(), digits.fill_null(0).clip(-400, 400).to_numpy()
    whole = np.copysign(nearest_whole(np.abs(numbers), places, ties_to_even=ties_to_even), numbers)
    factors = _POWERS_OF_TEN[np.minimum(np.abs(places), len(_POWERS_OF_TEN) - 1)]
    with np.errstate(all="ignore"):
        rounded = whole / factors
        if (places < 0).any():
            rounded = np.where(places < 0, np.where(np.isinf(factors), 0.0, whole * factors), rounded)
    result = pl.Series(np.where(np.isfinite(rounded) & np.isfinite(numbers), rounded, numbers))
    return result.zip_with(values.is_not_null() & digits.is_not_null(), result.clear(1))


def _round_exact(value: pl.Expr, source: Type, kind: Type, mode: str, places: int) -> pl.Expr:
    kept = drop_digits(units(value, source), source.scale - places, mode)
    if places >= 0:
        return from_units(kept, kind)
    return narrowed(kept * huge(10 ** min(-places, t.MAX_PRECISION)), kind, mode)


@kernel("round_integer", fixed_from=1)
def _round_integer(call: Call, value: pl.Expr, mode: str, places: int) -> pl.Expr:
    """To a number of places that varies by row."""
    return value if places >= 0 else _round_exact(value, call.type, call.type, mode, places)


@kernel("round", "round_even", "trunc", "floor", "ceil")
def _round(call: Call, value: pl.Expr, digits: pl.Expr) -> pl.Expr:
    kind, source, places = call.type, call.args[0].type, constant_at(call, 1)
    if source.is_exact:
        return _round_exact(value, source, kind, call.name, places)
    is_nearest, to_even = call.name in ("round", "round_even"), call.name == "round_even"

    def whole(number: pl.Expr) -> pl.Expr:
        if is_nearest:
            return number.round(0, "half_to_even" if to_even else "half_away_from_zero")
        return number.ceil() if call.name == "ceil" else number.floor() if call.name == "floor" else number.truncate()

    if places == 0:
        return whole(value)
    nearest = partial(_round_floats, ties_to_even=to_even)
    if is_nearest and places is not None:
        return in_batches([value], kind, lambda values: nearest(values, pl.Series([places])))
    if is_nearest:
        return in_batches([value, digits], kind, nearest)
    factor = pl.lit(10.0).pow(digits.abs().cast(pl.Float64))
    up, down = whole(value * factor), whole(_divide(call, value, factor))
    finer, coarser = _divide(call, up, factor), (down * factor).fill_nan(0.0)
    result = finer if places and places > 0 else pl.when(digits >= 0).then(finer).otherwise(coarser)
    return pl.when(result.is_finite().not_() | value.is_finite().not_()).then(value).otherwise(result)


@kernel("<<", ">>", inline=True)
def _shift(call: Call, value: pl.Expr, bits: pl.Expr) -> pl.Expr:
    kind, count = call.type, constant_at(call, 1)
    if count is None or not 0 <= count <= _highest_bit(kind):
        return in_batches([value, bits], kind, partial(_shift_left if call.name == "<<" else _shift_right, kind))
    if call.name == ">>":
        return value // pl.lit(1 << count, dtype_of(kind))
    factor = pl.Series([1 << count], dtype=dtype_of(kind))

    def shift_left(values: pl.Series) -> pl.Series:
        if is_within(values, 0, kind.bounds[1] >> count):
            return values * factor
        return _shift_left(kind, values, pl.repeat(count, len(values), dtype=values.dtype, eager=True))

    return in_batches([value], kind, shift_left)


def _highest_bit(kind: Type) -> int:
    """Not counting the sign."""
    return kind.bounds[1].bit_length() - 1


def _shifted(kind: Type, values: pl.Series, counts: pl.Series, *, left: bool) -> pl.Series:
    """By counts up to the type's highest bit. Polars has no shifts, and Arrow no 128-bit integers."""
    if kind == t.HUGEINT:
        powers = pl.Series([1 << count for count in range(127)], dtype=pl.Int128).gather(counts.cast(pl.UInt32))
        return values * powers if left else values // powers
    return pl.Series((pc.shift_left if left else pc.shift_right)(values.to_arrow(), counts.to_arrow()))


def is_within(values: pl.Series, low: int, high: int) -> bool:
    return all(not isinstance(end, int) or low <= end <= high for end in (values.min(), values.max()))


def _shift_right(kind: Type, values: pl.Series, counts: pl.Series) -> pl.Series:
    """A count that is negative, or no less than the width, gives 0."""
    if is_within(counts, 0, _highest_bit(kind)):
        return _shifted(kind, values, counts, left=False)
    allowed = counts.clip(0, 8 * kind.width - 1)
    shifted = _shifted(kind, _shifted(kind, values, allowed // 2, left=False), allowed - allowed // 2, left=False)
    return shifted * (counts == allowed).cast(values.dtype)


def _shift_left(kind: Type, values: pl.Series, counts: pl.Series) -> pl.Series:
    """It is an error to lose a bit, or for either operand to be negative."""
    greatest, highest, farthest = kind.bounds[1], _highest_bit(kind), counts.max()
    if isinstance(farthest, int) and is_within(counts, 0, highest) and is_within(values, 0, greatest >> farthest):
        return _shifted(kind, values, counts, left=True)
    room = _shift_right(kind, pl.repeat(greatest, len(values), dtype=values.dtype, eager=True), counts)
    bad = ((values > room) | (values < 0) | (counts < 0)) & values.is_not_null() & counts.is_not_null()
    if bad.any():
        raise DataError(f"Overflow in {values.filter(bad)[0]} << {counts.filter(bad)[0]}.")
    return _shifted(kind, values, counts.clip(0, highest), left=True)


@kernel("random")
def _random(call: Call, draw: pl.Expr) -> pl.Expr:
    """By row number, since Polars would draw once for a constant column."""
    return in_batches([pl.row_index()], t.DOUBLE, lambda rows: pl.Series(np.random.default_rng().random(len(rows))))
