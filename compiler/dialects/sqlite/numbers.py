"""SQLite's arithmetic, conditionals, aggregates and window functions."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.sqlite.rules import DIALECT, OR_INTEGER, OR_ZERO, mixed_variant, stored
from sqlmr.compiler.dialects.standard import numbers as exact
from sqlmr.compiler.dialects.standard.building import constant_of, kernel, with_variant
from sqlmr.compiler.dialects.standard.catalog import (
    AGGREGATES,
    ALL_WINDOWS,
    CONDITIONAL,
    NUMBERS,
    add_if,
    add_nullif,
    adopt,
)
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null

numbers, conditional = DIALECT.section(NUMBERS), DIALECT.section(CONDITIONAL)
aggregates = DIALECT.section(AGGREGATES, "aggregate")

_PAIR = "a NUMBER, b NUMBER"


def _may_be_integer(value: Scalar) -> bool:
    return value.type.is_integer or bool(value.type.variant)


def _number(value: Scalar) -> Scalar:
    return null(t.BIGINT) if value.type == t.NULL else stored(value)


def _arithmetic(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    left, right = _number(left), _number(right)
    result = call(symbol, left, right)
    if not result.type.is_float:
        return result
    if not (_may_be_integer(left) and _may_be_integer(right)):
        return with_variant(result, "")
    is_zero = symbol == "*" and OR_ZERO in (left.type.variant, right.type.variant)
    return with_variant(
        result,
        OR_ZERO
        if is_zero and OR_INTEGER not in (left.type.variant, right.type.variant)
        else mixed_variant([left, right]),
    )


@numbers("/", _PAIR)
def _divided(left: Scalar, right: Scalar) -> Scalar:
    left, right = _number(left), _number(right)
    if left.type.is_integer and right.type.is_integer:
        return sql("a // nullif(b, 0)", a=left, b=right)
    if _may_be_integer(left) and _may_be_integer(right) and OR_ZERO not in (left.type.variant, right.type.variant):
        raise DIALECT.refusal("Dividing a mix of integers and floats", " Cast it to REAL first.")
    return with_variant(sql("a / nullif(b, 0)", a=left, b=right), "")


@numbers("%", _PAIR)
def _remainder(left: Scalar, right: Scalar) -> Scalar:
    """Of the operands' whole parts."""
    result = exact.remainder(DIALECT.cast(left, t.BIGINT), DIALECT.cast(right, t.BIGINT))
    return cast(result, t.DOUBLE) if t.DOUBLE in (_number(left).type, _number(right).type) else result


@numbers("round", "x DOUBLE, places const BIGINT = 0")
def _round(value: Scalar, places: Scalar) -> Scalar:
    """By the float's 15 decimal digits, so that 2.675 goes up."""
    count = min(max(constant_of(places) or 0, 0), 19)
    digits = kernel("float_digits", t.decimal(38, 20), sql("CASE WHEN abs(x) < 1e15 THEN x END", x=value), 15)
    near = sql(f"coalesce(round(digits, {count})::VARCHAR::DOUBLE, x)", digits=digits, x=value)
    return with_variant(unless_null([places], near if count else call("round", value)), "")


def _to_whole(name: str, value: Scalar) -> Scalar:
    value = _number(value)
    return call(name, value) if value.type.is_float else value


for _symbol in "+-*":
    numbers.define(_symbol, _PAIR, partial(_arithmetic, _symbol))
numbers.define("+", "a NUMBER", _number)
numbers.define("-", "a NUMBER", lambda value: call("-", _number(value)))
numbers.define("abs", "x NUMBER", lambda value: call("abs", _number(value)))
numbers.define("sign", "x NUMBER", lambda value: cast(call("sign", _number(value)), t.BIGINT))
for _names in ("floor", "ceil, ceiling", "trunc"):
    numbers.define(_names, "x NUMBER", partial(_to_whole, _names.split(",")[0]))
for _name in ("sqrt", "exp", "asin", "acos"):
    numbers.define(_name, "x DOUBLE", f"nullif({_name}(x), 'NaN'::DOUBLE)")
for _name in ("ln", "log10", "log2"):
    numbers.define(_name, "x DOUBLE", f"CASE WHEN x > 0 THEN {_name}(x) END")
numbers.define("log", "x DOUBLE", "CASE WHEN x > 0 THEN log10(x) END")
numbers.define("pow, power", "x DOUBLE, y DOUBLE", "nullif(pow(x, y), 'NaN'::DOUBLE)")
numbers.define("mod", "x DOUBLE, y DOUBLE", exact.float_remainder)
for _name in "&|":
    numbers.same(_name, "a BIGINT, b BIGINT")
numbers.same("~", "a BIGINT")
numbers.define(
    "random",
    "",
    "(floor(random() * 4294967296)::BIGINT - 2147483648) * 4294967296 + floor(random() * 4294967296)::BIGINT",
)
adopt(DIALECT, "sin; cos; tan; atan; atan2; degrees; radians; pi")


def _of_mixed(name: str, *values: Scalar) -> Scalar:
    mixed = DIALECT.mixed(values)
    result = with_variant(call(name, *mixed), mixed[0].type.variant)
    return result if name == "coalesce" else unless_null(values, result)


conditional.define("coalesce", "value ANY, other ANY...", partial(_of_mixed, "coalesce"))
conditional.define("ifnull", "value ANY, other ANY", partial(_of_mixed, "coalesce"))
conditional.define("scalar max", "value ANY, other ANY...", partial(_of_mixed, "greatest"))
conditional.define("scalar min", "value ANY, other ANY...", partial(_of_mixed, "least"))
add_if(DIALECT, "iif")
add_nullif(DIALECT)


@aggregates("sum", "value NUMBER")
def _sum(value: Scalar) -> Scalar:
    value = _number(value)
    return with_variant(cast(call("sum", value), value.type), value.type.variant)


aggregates.define("total", "value DOUBLE", "coalesce(sum(value), 0)")
aggregates.same("avg", "value DOUBLE")
aggregates.same("group_concat", "value VARCHAR, separator const VARCHAR = ','", "string_agg")
adopt(DIALECT, f"count; min; max; {ALL_WINDOWS}; ntile")
