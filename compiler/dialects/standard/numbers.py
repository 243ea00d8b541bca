"""Arithmetic on exact numbers that stays exact, and on floats that fails where our own gives infinity or NaN."""

from decimal import Decimal

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.decimals import rounded_arithmetic
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.errors import BindError


def decimal_literal(number: Decimal) -> Literal:
    """With the scale that it is written with."""
    scale = max(0, -int(number.as_tuple().exponent))
    precision = max(number.adjusted() + 1, 0 if scale else 1) + scale
    if precision > t.MAX_PRECISION:
        raise BindError(f"The number {number} has more than {t.MAX_PRECISION} digits. Write it as a float.")
    return Literal(Decimal(f"{number:f}") or abs(Decimal(f"{number:f}")), t.decimal(precision, scale))


def whole_digits(kind: t.Type) -> int:
    return kind.digits - kind.scale


def as_decimal(value: Scalar) -> Scalar:
    """An exact number as a DECIMAL of the same scale."""
    if value.type.is_decimal:
        return value
    if isinstance(value, Literal) and value.value is not None and value.type.is_integer:
        return decimal_literal(Decimal(value.value))
    return cast(value, t.decimal(value.type.digits if value.type.is_integer else 1, 0))


def at_scale(value: Scalar, scale: int) -> Scalar:
    """An exact number with that many places: rounded half away from zero, or padded."""
    rounding = 1 if scale < value.type.scale else 0
    return cast(value, t.decimal(max(whole_digits(value.type) + rounding + scale, 1), scale))


def product(left: Scalar, right: Scalar, most_places: int = t.MAX_PRECISION) -> Scalar:
    """Of exact numbers, rounded if it has more places than those."""
    left, right = as_decimal(left), as_decimal(right)
    whole, scale = whole_digits(left.type) + whole_digits(right.type), left.type.scale + right.type.scale
    if scale > most_places:
        return rounded_arithmetic("*", left, right, t.decimal(whole + most_places + 1, most_places))
    effect = Effect.FAILS if whole + scale > t.MAX_PRECISION else Effect.NONE
    return Call("*", (left, right), t.decimal(whole + scale, scale), effect)


def quotient(left: Scalar, right: Scalar, scale: int, *, is_rounded: bool = True) -> Scalar:
    """Of exact numbers; NULL for a zero divisor."""
    left, right = as_decimal(left), as_decimal(right)
    kind = t.decimal(whole_digits(left.type) + right.type.scale + scale + 1, scale)
    return rounded_arithmetic("/" if is_rounded else "//", left, right, kind)


def remainder(left: Scalar, right: Scalar) -> Scalar:
    """Of exact numbers; NULL for a zero divisor."""
    if left.type.is_integer and right.type.is_integer:
        return sql("a % if(b = -1, -b, nullif(b, 0))", a=left, b=right)  # the least integer has no quotient by -1
    left, right = as_decimal(left), as_decimal(right)
    scale = max(left.type.scale, right.type.scale)
    return rounded_arithmetic("%", left, right, t.decimal(max(whole_digits(right.type), 1) + scale, scale))


def rounded(name: str, value: Scalar, places: Scalar | None = None) -> Scalar:
    """`round`, `trunc`, `floor` or `ceil` of an exact number, with room for a carry into a new digit."""
    if value.type.is_integer:
        return call(name, value, places) if places else value
    wider = cast(value, t.decimal(value.type.precision + 1, value.type.scale))
    return call(name, wider, places) if places else call(name, wider)


def in_units(count: Scalar, places: int) -> Scalar:
    """A count of thousandths or the like, as a DECIMAL."""
    return product(count, decimal_literal(Decimal(1).scaleb(-places)))


def nonzero(divisor: Scalar, dividend: Scalar) -> Scalar:
    return checked(divisor, sql("b = 0 AND a IS NOT NULL", a=dividend, b=divisor), "Division by zero.")


def finite(result: Scalar, what: str, *operands: Scalar) -> Scalar:
    """A float, or an error if it is infinite or NaN though no operand is."""
    bad = folded(call("=", call("isfinite", result), Literal(False, t.BOOLEAN)))
    for operand in operands:
        bad = sql("bad AND isfinite(operand)", bad=bad, operand=operand)
    return checked(result, bad, f"The result of {what} is out of range, or is no number.")


def scaled_round(value: Scalar, places: Scalar, whole: str) -> Scalar:
    """Rounds a float as engines do that scale it by a power of ten first. `whole` is a formula over `scaled`."""
    factor = sql("pow(10, abs(places))", places=places)
    scaled = sql("if(places < 0, value / factor, value * factor)", value=value, places=places, factor=factor)
    return sql(
        "CASE WHEN NOT isfinite(kept) THEN value WHEN places < 0 THEN kept * factor ELSE kept / factor END",
        value=value,
        places=places,
        factor=factor,
        kept=sql(whole, scaled=scaled),
    )


def on_floats(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    """In DOUBLE, with an error for an overflow."""
    left, right = cast(left, t.DOUBLE), cast(right, t.DOUBLE)
    return finite(call(symbol, left, right), symbol, left, right)


def float_remainder(left: Scalar, right: Scalar) -> Scalar:
    return sql("a::DOUBLE % nullif(b::DOUBLE, 0)", a=left, b=right)
