"""PostgreSQL's arithmetic, mathematical functions and conditionals."""

from collections.abc import Callable, Sequence
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.postgres import numeric
from sqlmr.compiler.dialects.postgres.numeric import TRIMMED, known_type, like_operands
from sqlmr.compiler.dialects.postgres.rules import DIALECT
from sqlmr.compiler.dialects.standard import numbers as exact
from sqlmr.compiler.dialects.standard.building import constant_of, define, with_variant
from sqlmr.compiler.dialects.standard.catalog import CONDITIONAL, NUMBERS, add_nullif, adopt
from sqlmr.compiler.dialects.standard.numbers import as_decimal, finite, nonzero
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null

numbers, conditional = DIALECT.section(NUMBERS), DIALECT.section(CONDITIONAL)
_PAIR = "a NUMBER, b NUMBER"


def _arithmetic(symbol: str, on_decimals: Callable[[Scalar, Scalar], Scalar], left: Scalar, right: Scalar) -> Scalar:
    left, right = known_type(left), known_type(right)
    if left.type.is_float or right.type.is_float:
        kind = t.FLOAT if left.type == right.type == t.FLOAT else t.DOUBLE
        left, right = cast(left, kind), cast(right, kind)
        return finite(call(symbol, left, nonzero(right, left) if symbol == "/" else right), symbol, left, right)
    if left.type.is_integer and right.type.is_integer:
        return call("//" if symbol == "/" else symbol, left, right)
    return on_decimals(as_decimal(left), as_decimal(right))


def _sum(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    return like_operands(call(symbol, left, right), left, right)


numbers.define("+", _PAIR, partial(_arithmetic, "+", partial(_sum, "+")))
numbers.define("-", _PAIR, partial(_arithmetic, "-", partial(_sum, "-")))
numbers.define("*", _PAIR, partial(_arithmetic, "*", numeric.times))
numbers.define("/", _PAIR, partial(_arithmetic, "/", numeric.divided))
numbers.define("+", "a NUMBER", known_type)
numbers.define("-", "a NUMBER", lambda value: call("-", known_type(value)))
numbers.define("abs, @", "x NUMBER", lambda value: call("abs", known_type(value)))


@numbers("%, mod", "a NUMERIC, b NUMERIC")
def _remainder(left: Scalar, right: Scalar) -> Scalar:
    return like_operands(exact.remainder(known_type(left), nonzero(known_type(right), left)), left, right)


@numbers("div", "a NUMERIC, b NUMERIC")
def _whole_quotient(left: Scalar, right: Scalar) -> Scalar:
    return exact.quotient(left, nonzero(right, left), 0, is_rounded=False)


def _to_whole(name: str, value: Scalar) -> Scalar:
    if value.type.is_decimal:
        return with_variant(exact.rounded(name, value), "")
    value = cast(value, t.DOUBLE)
    return call("round_even", value, 0) if name == "round" else call(name, value)


def _to_places(name: str, value: Scalar, places: Scalar) -> Scalar:
    if (count := constant_of(places)) is None:
        return null(numeric.LOOSE)
    if count > t.MAX_PRECISION:
        raise DIALECT.refusal(f"Rounding to {count} places")
    return with_variant(exact.at_scale(exact.rounded(name, as_decimal(value), places), max(count, 0)), "")


for _names in ("round", "trunc", "floor", "ceil, ceiling"):
    numbers.define(_names, "x NUMBER", partial(_to_whole, _names.split(",")[0]))
for _name in ("round", "trunc"):
    numbers.define(_name, "x NUMERIC, places const BIGINT", partial(_to_places, _name))
# PostgreSQL rejects this, but translators write it.
numbers.same("round", "x DOUBLE, places const BIGINT")


@numbers("sign", "x NUMBER")
def _sign(value: Scalar) -> Scalar:
    return cast(call("sign", value), t.decimal(1, 0) if value.type.is_decimal else t.DOUBLE)


def _are_numeric(operands: Sequence[Scalar]) -> bool:
    """Whether a function of them is computed in NUMERIC. One of integers alone is computed in floats."""
    kinds = [known_type(operand).type for operand in operands]
    return any(kind.is_decimal for kind in kinds) and not any(kind.is_float for kind in kinds)


def _inexact(name: str, *operands: Scalar) -> Scalar:
    if _are_numeric(operands):
        return numeric.inexact("log", sql("10"), *operands) if name == "log10" else numeric.inexact(name, *operands)
    floats = [cast(operand, t.DOUBLE) for operand in operands]
    result = finite(call(name, *floats), name, *floats)
    if name in ("exp", "power"):
        underflows = sql("result = 0 AND x <> 0 AND isfinite(x)", result=result, x=floats[0])
        return checked(result, underflows, f"The result of {name} is too small for double precision.")
    return result


for _name in ("sqrt", "exp", "ln", "log10"):
    numbers.define(_name, "x NUMBER", partial(_inexact, _name))
numbers.define("log", "x NUMBER", partial(_inexact, "log10"))
numbers.define("log", "base NUMERIC, x NUMERIC", partial(numeric.inexact, "log"))
numbers.define("power, pow, ^", "x NUMBER, exponent NUMBER", partial(_inexact, "power"))
numbers.define("|/", "x DOUBLE", partial(_inexact, "sqrt"))
numbers.define("trim_scale", "x NUMERIC", lambda value: with_variant(as_decimal(value), TRIMMED))


@numbers("width_bucket", "x NUMBER, low NUMBER, high NUMBER, buckets INTEGER")
def _width_bucket(value: Scalar, low: Scalar, high: Scalar, buckets: Scalar) -> Scalar:
    if _are_numeric([value, low, high]):
        value, low, high = map(as_decimal, (value, low, high))
        inside = exact.quotient(
            exact.product(call("-", value, low), buckets), call("-", high, low), 0, is_rounded=False
        )
    else:
        value, low, high = (cast(each, t.DOUBLE) for each in (value, low, high))
        inside = sql("floor(n * (x - low) / (high - low))", x=value, low=low, high=high, n=buckets)
    named = {"x": value, "low": low, "high": high, "n": buckets}
    bucket = sql(
        "CASE WHEN if(low < high, x < low, x > low) THEN 0 WHEN if(low < high, x >= high, x <= high) THEN n + 1"
        " ELSE inside::INTEGER + 1 END",
        inside=inside,
        **named,
    )
    bucket = checked(bucket, sql("n < 1 OR low = high", **named), "width_bucket needs a range and a bucket.")
    return unless_null(list(named.values()), bucket)


def _shift(to_left: bool, value: Scalar, bits: Scalar) -> Scalar:
    """Bits that pass the left end are lost. The count is taken modulo the width."""
    kind = known_type(value).type
    count = sql(f"(bits & {63 if kind.width > 4 else 31})::HUGEINT", bits=bits)
    half = 1 << 8 * kind.width - 1
    formula = f"((value * (1::HUGEINT << n) + {half}) & {2 * half - 1}) - {half}" if to_left else "value >> n"
    return cast(sql(formula, value=value, n=count), kind)


numbers.define("<<", "a INT, bits INTEGER", partial(_shift, True))
numbers.define(">>", "a INT, bits INTEGER", partial(_shift, False))
for _name in ("gcd", "lcm"):
    numbers.define(_name, "a INTEGER, b INTEGER", f"{_name}(a, b)::INTEGER")
define(numbers, "factorial", "n BIGINT", "factorial(n)::DECIMAL(38, 0)", "n < 0", "the number is negative")
adopt(DIALECT, "sin; cos; tan; atan; atan2; tanh; sinh; cosh; cbrt, ||/; degrees; radians; pi; random")
adopt(DIALECT, "asin = checked asin; acos = checked acos; &; |; bitwise xor = xor; ~")
numbers.define("gen_random_uuid", "", "uuid()")


def _of_mixed(name: str, *values: Scalar) -> Scalar:
    return call(name, *DIALECT.mixed(values))


def _count_where(test: str, *values: Scalar) -> Scalar:
    named = {f"value{number}": value for number, value in enumerate(values)}
    return sql(" + ".join(f"({name} {test})::INTEGER" for name in named), **named)


for _name in ("coalesce", "greatest", "least"):
    conditional.define(_name, "value ANY...", partial(_of_mixed, _name))
add_nullif(DIALECT)
adopt(DIALECT, "grouping", t.INTEGER)
conditional.define("num_nulls", "value ANY...", partial(_count_where, "IS NULL"))
conditional.define("num_nonnulls", "value ANY...", partial(_count_where, "IS NOT NULL"))
