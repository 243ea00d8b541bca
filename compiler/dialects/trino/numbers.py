"""Trino's arithmetic, conditionals, aggregates and window functions."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.standard import numbers as exact
from sqlmr.compiler.dialects.standard.catalog import (
    AGGREGATES,
    ALL_WINDOWS,
    CONDITIONAL,
    NUMBERS,
    add_if,
    add_nullif,
    adopt,
)
from sqlmr.compiler.dialects.trino.rules import DIALECT
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import when

numbers, conditional = DIALECT.section(NUMBERS), DIALECT.section(CONDITIONAL)
aggregates = DIALECT.section(AGGREGATES, "aggregate")

_PAIR = "a NUMBER, b NUMBER"


def _arithmetic(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    if left.type.is_float or right.type.is_float or symbol in "+-":
        return call(symbol, left, right)
    if left.type.is_integer and right.type.is_integer and symbol != "%":
        return call("//" if symbol == "/" else symbol, left, right)
    if symbol == "*":
        return exact.product(left, right)
    right = exact.nonzero(right, left)
    return (
        exact.remainder(left, right)
        if symbol == "%"
        else exact.quotient(left, right, max(left.type.scale, right.type.scale))
    )


def _round(value: Scalar, places: Scalar) -> Scalar:
    """A decimal keeps its scale."""
    if value.type.is_float:
        return cast(exact.scaled_round(cast(value, t.DOUBLE), places, "round(scaled)"), value.type)
    result = exact.rounded("round", value, places)
    return exact.at_scale(result, value.type.scale) if value.type.is_decimal else result


def _to_whole(name: str, value: Scalar) -> Scalar:
    return call(name, value) if value.type.is_float else exact.rounded(name, value)


for _names in ("+", "-", "*", "/", "%, mod"):
    numbers.define(_names, _PAIR, partial(_arithmetic, _names[0]))
numbers.same("+", "a NUMBER")
numbers.same("-", "a NUMBER")
for _names, _own in (("round", "round"), ("floor", "floor"), ("ceil, ceiling", "ceil"), ("truncate", "trunc")):
    numbers.define(_names, "x NUMBER", partial(_to_whole, _own))
numbers.define("round", "x NUMBER, places const BIGINT", _round)
numbers.define("sign", "x NUMBER", lambda x: cast(call("sign", x), t.decimal(1, 0) if x.type.is_decimal else x.type))
numbers.define("log", "base DOUBLE, x DOUBLE", "ln(x) / ln(base)")
numbers.define("e", "", "exp(1)")
numbers.define("nan", "", "'NaN'::DOUBLE")
numbers.define("infinity", "", "'inf'::DOUBLE")
for _name, _own in (("is_nan", "isnan"), ("is_finite", "isfinite"), ("is_infinite", "isinf")):
    numbers.same(_name, "x DOUBLE", _own)
for _name, _own in (("bitwise_and", "&"), ("bitwise_or", "|"), ("bitwise_xor", "xor")):
    numbers.same(_name, "a BIGINT, b BIGINT", _own)
adopt(DIALECT, "abs; sqrt; cbrt; exp; ln; log10; log2; pow, power; sin; cos; tan; asin; acos; atan; atan2")
adopt(DIALECT, "degrees; radians; pi; random, rand; coalesce; greatest = strict greatest; least = strict least")
adopt(DIALECT, "grouping", t.INTEGER)
add_if(DIALECT, "if")
conditional.define("if", "condition BOOLEAN, value ANY", when)
add_nullif(DIALECT)


@aggregates("sum", "value NUMBER")
def _sum(value: Scalar) -> Scalar:
    total = call("sum", value)
    return total if value.type.is_decimal else cast(total, t.BIGINT if value.type.is_integer else value.type)


@aggregates("avg", "value NUMBER")
def _average(value: Scalar) -> Scalar:
    if value.type.is_decimal:
        return cast(exact.quotient(call("sum", value), call("count", value), value.type.scale), value.type)
    return cast(call("avg", value), t.FLOAT if value.type == t.FLOAT else t.DOUBLE)


aggregates.same("listagg", "value VARCHAR, separator const VARCHAR = ''", "string_agg")
aggregates.same(
    "approx_percentile", "value BIGINT, fraction const ANY | value DOUBLE, fraction const ANY", "approx_quantile"
)
adopt(DIALECT, "count; count_if; min; max; min_by; max_by; array_agg; any_value, arbitrary; bool_and, every; bool_or")
adopt(DIALECT, "stddev_samp, stddev; stddev_pop; var_samp, variance; var_pop; corr; covar_samp; covar_pop")
adopt(DIALECT, f"regr_slope; regr_intercept; approx_distinct = approx_count_distinct; {ALL_WINDOWS}; ntile")
