"""Spark's arithmetic and mathematical functions."""

import math
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Literal, Scalar, bigint, double, null
from sqlmr.compiler.dialects.checks import checked, tried
from sqlmr.compiler.dialects.decimals import rounded_arithmetic
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark import interval_arithmetic, intervals
from sqlmr.compiler.dialects.spark.casts import as_decimal, converted, decimal_for
from sqlmr.compiler.dialects.spark.rules import SPARK, SparkDialect
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import when
from sqlmr.errors import BindError

operators = SPARK.section("Operators")
numbers = SPARK.section("Numbers")

_FEWEST_PLACES = 6  # that a decimal keeps, however many digits it needs before the point
_TWO = "a ANY, b ANY"
_ONE = "x DOUBLE"


def _bounded(precision: int, scale: int) -> t.Type:
    if precision > t.MAX_PRECISION:
        scale = max(t.MAX_PRECISION - (precision - scale), min(scale, _FEWEST_PLACES))
    return t.decimal(precision, scale)


def _of_decimals(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    a, b = left.type, right.type
    scale, wholes = max(a.scale, b.scale), (a.precision - a.scale, b.precision - b.scale)
    if symbol == "/":
        scale = max(_FEWEST_PLACES, a.scale + b.precision + 1)
        return rounded_arithmetic(symbol, left, right, _bounded(wholes[0] + b.scale + scale, scale))
    if symbol == "%":
        return rounded_arithmetic(symbol, left, right, t.decimal(min(wholes) + scale, scale))
    if symbol == "*":
        precision, scale = a.precision + b.precision + 1, a.scale + b.scale
    else:
        precision = max(wholes) + scale + 1
    if precision > t.MAX_PRECISION:
        return rounded_arithmetic(symbol, left, right, _bounded(precision, scale))
    result = t.decimal(precision, scale)
    return Call(symbol, (left, right), result) if symbol == "*" else cast(call(symbol, left, right), result)


def arithmetic(dialect: SparkDialect, symbol: str, left: Scalar, right: Scalar) -> Scalar:
    """`+`, `-`, `*`, `/`, `%` and DIV, which is `//`. A zero divisor gives NULL."""
    kinds = left.type, right.type
    if any(kind.is_temporal or kind == t.INTERVAL for kind in kinds):
        return interval_arithmetic.apply(symbol, left, right)
    if not all(kind.is_numeric or kind in (t.VARCHAR, t.NULL) for kind in kinds):
        raise BindError(f"{symbol} does not take ({left.type}, {right.type}).")
    common = dialect.common_type([left, right])
    if common is None or not common.is_numeric or (symbol == "/" and not common.is_decimal):
        common = t.BIGINT if symbol == "//" else t.DOUBLE
    if symbol == "//" and common.is_float:
        raise BindError(f"DIV takes integers or decimals, not ({left.type}, {right.type}).")
    if common.is_decimal:
        left, right = (null(common) if side.type == t.NULL else as_decimal(side) for side in (left, right))
        if symbol == "//":
            return cast(rounded_arithmetic(symbol, left, right, t.decimal(t.MAX_PRECISION, 0)), t.BIGINT)
        return _of_decimals(symbol, left, right)
    left, right = (dialect.cast(side, t.BIGINT if symbol == "//" else common) for side in (left, right))
    if symbol in "+*" and isinstance(left, Column) and isinstance(right, Column) and right.id < left.id:
        left, right = right, left  # so that a + b is the same grouping key as b + a
    if symbol in "+-*":
        return call(symbol, left, right)
    if isinstance(right, Literal) and right.value not in (0, -1):
        return call(symbol, left, right)
    if symbol == "%" and common.is_integer:  # the least integer has a remainder by -1, but no quotient
        right = when(call("=", right, -1), Literal(1, common), right)
    return call(symbol, left, call("nullif", right, 0))


def _refusing_zero(value: Scalar, left: Scalar, right: Scalar) -> Scalar:
    divisor = intervals.count_of(right) if right.type == t.INTERVAL else right
    divisor = divisor if divisor.type.is_numeric else converted(divisor, t.DOUBLE, lenient=True)
    return checked(value, logic.all_of([call("=", divisor, 0), logic.is_not_null(left)]), "Division by zero.")


def _operator(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    value = arithmetic(SPARK, symbol, left, right)
    return value if symbol in "+-*" else _refusing_zero(value, left, right)


def _attempt(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    return tried([left, right], partial(arithmetic, SPARK, symbol))


def positive_remainder(dialect: SparkDialect, left: Scalar, right: Scalar) -> Scalar:
    rest = arithmetic(dialect, "%", left, right)
    wide = cast(rest, t.BIGINT) if rest.type.is_integer else rest
    turned = arithmetic(dialect, "%", arithmetic(dialect, "+", wide, right), right)
    return when(call("<", rest, 0), cast(turned, rest.type), rest)


for _symbol, _others, _attempted in (
    ("+", "", "add"),
    ("-", "", "subtract"),
    ("*", "", "multiply"),
    ("/", "", "divide"),
    ("%", ", mod", "mod"),
    ("//", ", div", ""),
):
    operators.define(_symbol + _others, _TWO, partial(_operator, _symbol))
    if _attempted:
        numbers.define(f"try_{_attempted}", _TWO, partial(_attempt, _symbol))
numbers.define("pmod", "a NUMBER, b NUMBER", lambda a, b: _refusing_zero(positive_remainder(SPARK, a, b), a, b))

_SIGNED = "x NUMBER | x INTERVAL"
operators.define("+", _SIGNED, lambda x: x)
operators.define("-", _SIGNED, lambda x: call("-", x).but(type=x.type))
numbers.define("positive", _SIGNED, lambda x: x)
numbers.define("negative", _SIGNED, lambda x: call("-", x).but(type=x.type))
numbers.same("abs", "x NUMBER")
numbers.define(
    "abs", "x YEAR_MONTH | x DAY_TIME", lambda x: intervals.from_count(call("abs", intervals.count_of(x)), x.type)
)
numbers.define("sign, signum", _ONE, "CASE WHEN isnan(x) OR x = 0 THEN x ELSE sign(x) END")
numbers.define("sign", "x YEAR_MONTH | x DAY_TIME", lambda x: cast(call("sign", intervals.count_of(x)), t.DOUBLE))

# Bits


def _bitwise(name: str, left: Scalar, right: Scalar) -> Scalar:
    return call(name, *SPARK.mixed([left, right]))


def _shifted(direction: str, value: Scalar, count: Scalar) -> Scalar:
    """As in Java: only the count's last bits matter, and bits that are shifted out are lost."""
    kind = t.BIGINT if value.type.width > 4 else t.INTEGER
    size, count = 2 ** (8 * kind.width), call("&", count, 8 * kind.width - 1)
    if direction == "right":
        return call(">>", cast(value, kind), cast(count, kind))
    bits, count = call("&", cast(value, t.HUGEINT), size - 1), cast(count, t.HUGEINT)
    moved = call("&", call("<<" if direction == "left" else ">>", bits, count), size - 1)
    return cast(when(call(">=", moved, size // 2), call("-", moved, size), moved), kind)


for _name, _own in (("&", "&"), ("|", "|"), ("bitwise xor", "xor")):
    operators.define(_name, "a INT, b INT", partial(_bitwise, _own))
operators.same("~", "a INT")
for _names, _direction in (("<<, shiftleft", "left"), (">>, shiftright", "right"), (">>>, shiftrightunsigned", "")):
    operators.define(_names, "a INT, count INTEGER", partial(_shifted, _direction))
numbers.define("bit_count", "x INT", "bit_count(x::BIGINT)::INTEGER")
numbers.define("bit_count", "x BOOLEAN", "x::INTEGER")


@numbers("bit_get, getbit", "x INT, place INTEGER")
def _bit(value: Scalar, place: Scalar) -> Scalar:
    outside = sql(f"x IS NOT NULL AND place NOT BETWEEN 0 AND {8 * value.type.width - 1}", x=value, place=place)
    bit = sql("((x::BIGINT >> place::BIGINT) & 1)::TINYINT", x=value, place=place)
    return checked(bit, outside, "There is no bit {}.", place)


# Rounding


def _rounded(name: str, value: Scalar, digits: Scalar) -> Scalar:
    """`name` is one of our functions round, round_even, ceil and floor."""
    assert isinstance(digits, Literal)
    kind, places = value.type, digits.value
    if places is None:
        return null(_rounded(name, value, bigint(0)).type)
    if kind.is_float:
        return cast(_rounded_float(name, cast(value, t.DOUBLE), places), kind)
    if kind.is_integer:
        return call(name, value, places)
    whole = kind.precision - kind.scale + 1
    scale = max(0, min(places, kind.scale))
    result = t.decimal(max(whole, 1 - places) + scale, scale)
    if places >= kind.scale:
        return cast(value, result)
    wide = cast(value, t.decimal(kind.precision + 1 + max(-places, 0), kind.scale))
    effect = Effect.FAILS if places < 0 else Effect.NONE
    return cast(Call(name, (wide, bigint(max(places, -40))), t.decimal(wide.type.precision, scale), effect), result)


def _rounded_float(name: str, value: Scalar, places: int) -> Scalar:
    """Spark rounds a double's shortest text, so 1.005 is a tie though the double is a little less."""
    factor = double(10.0 ** min(abs(places), 308))
    up, down = ("*", "/") if places >= 0 else ("/", "*")
    size = call("abs", value)
    whole = call("floor", call(up, size, factor))
    tie = call(down, call("+", whole, 0.5), factor)
    beyond = "size >= tie" if name == "round" else "size > tie OR (size = tie AND whole % 2 = 1)"
    rounded = call(down, sql(f"whole + if({beyond}, 1, 0)", whole=whole, size=size, tie=tie), factor)
    return sql("if(whole < 2e15, if(x < 0, 0 - rounded, rounded), x)", whole=whole, rounded=rounded, x=value)


def _to_whole(name: str, value: Scalar) -> Scalar:
    if value.type.is_decimal:
        return _rounded(name, value, bigint(0)) if value.type.scale else value
    if value.type.is_integer:
        return cast(value, t.BIGINT)
    return sql("if(isnan(x), 0, x)::BIGINT", x=call(name, cast(value, t.DOUBLE)))


def _to_places(name: str, value: Scalar, digits: Scalar) -> Scalar:
    floats = t.decimal(30, 15) if value.type == t.DOUBLE else t.decimal(14, 7)
    return _rounded(name, converted(value, floats if value.type.is_float else decimal_for(value.type)), digits)


numbers.define("round", "x NUMBER, digits const INTEGER = 0", partial(_rounded, "round"))
numbers.define("bround", "x NUMBER, digits const INTEGER = 0", partial(_rounded, "round_even"))
numbers.define("rint", _ONE, lambda x: _rounded_float("round_even", x, 0))
for _names, _own in (("ceil, ceiling", "ceil"), ("floor", "floor")):
    numbers.define(_names, "x NUMBER", partial(_to_whole, _own))
    numbers.define(_names, "x NUMBER, digits const INTEGER", partial(_to_places, _own))

# Functions of doubles

for _name in [
    "sqrt",
    "cbrt",
    "exp",
    "sin",
    "cos",
    "tan",
    "cot",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "degrees",
    "radians",
]:
    numbers.same(_name, _ONE)
for _name in ("ln", "log2", "log10"):
    numbers.define(_name, _ONE, f"CASE WHEN x > 0 THEN {_name}(x) END")
numbers.define("log", _ONE, "CASE WHEN x > 0 THEN ln(x) END")
numbers.define("log", "base DOUBLE, x DOUBLE", "CASE WHEN base > 0 AND x > 0 THEN ln(x) / ln(base) END")
# Near zero, 1 + x and exp(x) have lost x's last digits. These quotients make up for that.
numbers.define(
    "log1p",
    _ONE,
    "CASE WHEN 1 + x = 1 OR isinf(x) AND x > 0 THEN x WHEN x > -1 THEN ln(1 + x) * (x / ((1 + x) - 1)) END",
)
numbers.define(
    "expm1", _ONE, "CASE WHEN exp(x) = 1 THEN x WHEN abs(x) < 1 THEN (exp(x) - 1) * x / ln(exp(x)) ELSE exp(x) - 1 END"
)
numbers.define("sec", _ONE, "1 / cos(x)")
numbers.define("csc", _ONE, "1 / sin(x)")
numbers.define("atan2", "y DOUBLE, x DOUBLE", "atan2(y + 0, x + 0)")
numbers.define(
    "hypot",
    "x DOUBLE, y DOUBLE",
    """CASE WHEN x IS NULL OR y IS NULL THEN NULL WHEN isinf(x) OR isinf(y) THEN 'inf'::DOUBLE
        WHEN abs(x) + abs(y) > 1e150 THEN sqrt(pow(x / 1e160, 2) + pow(y / 1e160, 2)) * 1e160
        ELSE sqrt(x * x + y * y) END""",
)
numbers.define("pow, power", "x DOUBLE, y DOUBLE", "if(abs(x) = 1 AND NOT isfinite(y), 'nan'::DOUBLE, pow(x, y))")
numbers.same("pi", "")
numbers.define("e", "", lambda: double(math.e))
numbers.define("factorial", "n INTEGER", "CASE WHEN n BETWEEN 0 AND 20 THEN factorial(n)::BIGINT END")
numbers.define("isnan", _ONE, "coalesce(isnan(x), false)")
numbers.define("nanvl", "x DOUBLE, other DOUBLE | x FLOAT, other FLOAT", "if(isnan(x), other, x)")
numbers.same("rand, random", "", "random")
numbers.define("randn", "", lambda: sql("sqrt(-2 * ln(1 - a)) * cos(2 * pi() * b)", a=call("random"), b=call("random")))
numbers.define(
    "width_bucket",
    "x DOUBLE, low DOUBLE, high DOUBLE, count BIGINT",
    """CASE WHEN count > 0 AND count < 9223372036854775807 AND NOT isnan(x) AND low <> high
        AND isfinite(low) AND isfinite(high)
        THEN CASE WHEN if(low < high, x < low, x > low) THEN 0 WHEN if(low < high, x >= high, x <= high) THEN count + 1
            ELSE trunc(count * (x - low) / (high - low))::BIGINT + 1 END END""",
)
numbers.define(
    "conv", "digits VARCHAR, source INTEGER, target INTEGER", lambda *args: Call("conv", args, t.VARCHAR, Effect.FAILS)
)
numbers.same("bin", "n BIGINT")
