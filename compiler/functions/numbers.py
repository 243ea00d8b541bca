"""Arithmetic and mathematical functions."""

import itertools
import math
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, bigint, double, null, text
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.casts import EXACT, cast, cast_exactly, unify
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.table import Section, call
from sqlmr.errors import BindError

number = Section("Numbers")

_FOLDS = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply}
_SMALL_DECIMAL = 18  # DuckDB keeps a product of two such decimals within 64 bits
_COARSEST = -40  # decimal places; every exact number rounds to 0 there
_draws = itertools.count()


def _operation(name: str, left: Scalar, right: Scalar, result: Type, *, may_fail: bool = False) -> Scalar:
    if any(isinstance(side, Literal) and side.value is None for side in (left, right)):
        return null(result)
    return Call(name, (left, right), result, Effect.FAILS if may_fail else Effect.NONE)


def _exact(name: str, left: Scalar, right: Scalar, result: Type, *, may_overflow: bool) -> Scalar:
    if isinstance(left, Literal) and isinstance(right, Literal) and None not in (left.value, right.value):
        folded = cast_exactly(Literal(_FOLDS[name](left.value, right.value), t.decimal(0, 0)), result)
        if folded:
            return folded
    return _operation(name, left, right, result, may_fail=may_overflow)


def _add(name: str, left: Scalar, right: Scalar) -> Scalar:
    left, right = unify([left, right], name)
    common = left.type
    if common.is_float:
        return _operation(name, left, right, common)
    if common.is_integer:
        return _exact(name, left, right, common, may_overflow=True)
    result = t.decimal(common.precision + 1, common.scale)
    return _exact(name, left, right, result, may_overflow=result == common)


def _multiply(left: Scalar, right: Scalar) -> Scalar:
    a, b = left.type, right.type
    if a.is_float or b.is_float or (a.is_integer and b.is_integer):
        return _add("*", left, right)
    precision, scale = a.digits + b.digits, a.scale + b.scale
    if scale > t.MAX_PRECISION:
        raise BindError(f"The product of {a} and {b} needs a scale above 38. Cast one side to DOUBLE.")
    stays_small = max(a.digits, b.digits) <= _SMALL_DECIMAL and scale < _SMALL_DECIMAL
    result = t.decimal(min(precision, _SMALL_DECIMAL) if stays_small else precision, scale)
    return _exact("*", left, right, result, may_overflow=result.precision < precision)


def _as_floats(left: Scalar, right: Scalar) -> tuple[Scalar, Scalar]:
    kinds = {left.type, right.type}
    kind = t.FLOAT if t.FLOAT in kinds and t.DOUBLE not in kinds else t.DOUBLE
    return cast(left, kind), cast(right, kind)


@number("/", "NUMBER, NUMBER")
def _divide(left: Scalar, right: Scalar) -> Scalar:
    operands = _as_floats(left, right)
    return _operation("/", *operands, operands[0].type)


def _divide_whole(name: str, left: Scalar, right: Scalar) -> Scalar:
    """`//` and `%`, which refuse a zero divisor; the remainder of floats is NaN then."""
    whole = left.type.is_integer and right.type.is_integer
    kinds = left.type, right.type
    is_too_wide = all(kind.is_exact for kind in kinds) and (
        max(kind.digits - kind.scale for kind in kinds) + max(kind.scale for kind in kinds) > t.MAX_PRECISION
    )
    left, right = unify([left, right], name) if whole or (name == "%" and not is_too_wide) else _as_floats(left, right)
    safe = (isinstance(right, Literal) and right.value not in (0, -1)) or (name == "%" and left.type.is_float)
    return _operation(name, left, right, left.type, may_fail=not safe)


def _negate(value: Scalar) -> Scalar:
    if isinstance(value, Literal) and value.type.is_exact and value.value is not None:
        negated = cast_exactly(Literal(EXACT.minus(value.value), t.decimal(0, 0)), value.type)
        if negated:
            return negated.but(adaptable=value.adaptable)
    return _sign_change("negate", value)


def _sign_change(name: str, value: Scalar) -> Scalar:
    if isinstance(value, Literal) and value.value is None:
        return value
    return Call(name, (value,), value.type, Effect.FAILS if value.type.is_integer else Effect.NONE)


def _round_exact(name: str, value: Scalar, digits: Scalar | None = None) -> Scalar:
    kind = value.type
    if digits and not isinstance(digits, Literal):
        if kind.is_decimal:
            raise BindError(f"Argument 2 of {name} must be a constant, since it decides the scale of a DECIMAL.")
        bounded = unless_null([digits], call("greatest", call("least", digits, 0), _COARSEST))
        return Call("round_integer", (value, text(name), bounded), kind, Effect.FAILS)
    places = digits.value if isinstance(digits, Literal) else 0
    if places is None:
        return null(kind)
    if places >= kind.scale:
        return value
    if kind.is_decimal:
        kind = t.decimal(kind.precision, max(places, 0))
    effect = Effect.FAILS if places < 0 else Effect.NONE
    return Call(name, (value, bigint(max(places, _COARSEST))), kind, effect)


def _round_float(name: str, value: Scalar, digits: Scalar | None = None) -> Scalar:
    if digits is None and value.type == t.FLOAT:  # the whole number next to a FLOAT is one too
        return Call(name, (value, bigint(0)), t.FLOAT)
    return cast(Call(name, (cast(value, t.DOUBLE), digits or bigint(0)), t.DOUBLE), value.type)


def _to_whole(name: str, value: Scalar) -> Scalar:
    if value.type.is_integer:
        return cast(value, t.DOUBLE)
    return (_round_exact if value.type.is_decimal else _round_float)(name, value)


def _bitwise(name: str, left: Scalar, right: Scalar) -> Scalar:
    left, right = unify([left, right], name)
    return _operation(name, left, right, left.type, may_fail=name == "<<")


@number("even", "DOUBLE")
def _even(value: Scalar) -> Scalar:
    """The next even number, going away from zero."""
    whole = call("*", call("ceil", call("*", call("ceil", call("abs", value)), 0.5)), 2.0)
    return when(call("<", value, 0), call("-", whole), whole)


number.define("+ add", "NUMBER, NUMBER", partial(_add, "+"))
number.define("+", "NUMBER", lambda value: cast(value, value.type))
number.define("- subtract", "NUMBER, NUMBER", partial(_add, "-"))
number.define("-", "NUMBER", _negate)
number.define("* multiply", "NUMBER, NUMBER", _multiply)
number.define("// divide", "NUMBER, NUMBER", partial(_divide_whole, "//"))
number.define("% mod", "NUMBER, NUMBER", partial(_divide_whole, "%"))
number.define("abs", "NUMBER", partial(_sign_change, "abs"))
number.kernel("sign", "NUMBER", t.TINYINT)

for _name in ("round", "trunc"):
    number.define(_name, "EXACT | EXACT, BIGINT", partial(_round_exact, _name))
    number.define(_name, "DOUBLE | FLOAT | DOUBLE, BIGINT | FLOAT, BIGINT", partial(_round_float, _name))
number.define("round_even roundbankers", "EXACT, BIGINT", partial(_round_exact, "round_even"))
number.define("round_even", "DOUBLE, BIGINT | FLOAT, BIGINT", partial(_round_float, "round_even"))
# For dialects whose casts to integers truncate, whatever is cast.
number.define("whole_part", "ANY", lambda value: call("trunc", value) if value.type.is_numeric else value)
number.define("floor", "NUMBER", partial(_to_whole, "floor"))
number.define("ceil ceiling", "NUMBER", partial(_to_whole, "ceil"))

for _name in ("&", "|", "xor", "<<", ">>"):
    number.define(_name, "INT, INT", partial(_bitwise, _name))
number.kernel("~", "INT", None)

for _name in (
    "sqrt",
    "cbrt",
    "exp",
    "ln",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "cot",
    "atan",
    "asin",
    "acos",
):
    number.kernel(_name, "DOUBLE", t.DOUBLE)
for _name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"):
    number.kernel(_name, "DOUBLE", t.DOUBLE)
for _name in ("isnan", "isinf", "isfinite"):
    number.kernel(_name, "DOUBLE", t.BOOLEAN)
number.kernel("pow power ^", "DOUBLE, DOUBLE", t.DOUBLE)
number.kernel("nextafter", "DOUBLE, DOUBLE | FLOAT, FLOAT", None)
number.kernel("fmod", "DOUBLE, DOUBLE | FLOAT, FLOAT", None)
number.kernel("signbit", "DOUBLE", t.BOOLEAN)
number.macro("fdiv", "(x, y) AS floor(x / y)")
number.kernel("atan2", "DOUBLE, DOUBLE", t.DOUBLE)
number.define("log", "DOUBLE", partial(call, "log10"))
number.define("log", "DOUBLE, DOUBLE", lambda base, x: call("/", call("log10", x), call("log10", base)))
number.define("pi", "", lambda: double(math.pi))
number.define("radians", "DOUBLE", lambda x: call("*", x, math.pi / 180))
number.define("degrees", "DOUBLE", lambda x: call("*", x, 180 / math.pi))
# The argument keeps two written calls apart, while copies of one call stay equal and share one draw.
number.define("random", "", lambda: Call("random", (bigint(next(_draws)),), t.DOUBLE, Effect.PINNED))
