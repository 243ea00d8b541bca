"""MySQL's arithmetic, conditionals, aggregates and window functions."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.mysql.rules import DIALECT, showing, shown_places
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
    equal,
)
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.lambdas import let

numbers, conditional = DIALECT.section(NUMBERS), DIALECT.section(CONDITIONAL)
aggregates = DIALECT.section(AGGREGATES, "aggregate")

_PAIR = "a NUMBER, b NUMBER"
_DIVISION_PLACES = 4  # div_precision_increment
_MOST_PLACES, _MOST_HIDDEN = 30, 24


def _wide(value: Scalar) -> Scalar:
    """All integers are computed in 64 bits."""
    if value.type == t.BOOLEAN or (value.type.is_integer and value.type.width < 8):
        return cast(value, t.BIGINT)
    return cast(value, t.DOUBLE) if value.type.is_float else value


def _arithmetic(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    left, right = _wide(left), _wide(right)
    places = shown_places(left.type), shown_places(right.type)
    if left.type.is_float or right.type.is_float:
        return exact.on_floats(symbol, left, right)
    if symbol != "*" or (left.type.is_integer and right.type.is_integer):
        return showing(call(symbol, left, right), max(places))
    return showing(exact.product(left, right, min(max(sum(places), _MOST_HIDDEN), _MOST_PLACES)), sum(places))


def _in_nines(places: int) -> int:
    return -(-places // 9) * 9


@numbers("/", _PAIR)
def _divided(left: Scalar, right: Scalar) -> Scalar:
    """MySQL holds decimals in groups of nine digits, and cuts a quotient after a whole group."""
    left, right = _wide(left), _wide(right)
    if left.type.is_float or right.type.is_float:
        return exact.on_floats("/", left, call("nullif", right, 0))
    scales, shown = (left.type.scale, right.type.scale), min(shown_places(left.type) + _DIVISION_PLACES, _MOST_PLACES)
    hidden = min(max(sum(map(_in_nines, scales)), _in_nines(sum(scales) + _DIVISION_PLACES)), _MOST_HIDDEN)
    return showing(exact.quotient(left, right, max(hidden, shown), is_rounded=hidden < shown), shown)


@numbers("//", _PAIR)
def _whole_quotient(left: Scalar, right: Scalar) -> Scalar:
    left, right = (
        kernel("float_digits", t.decimal(38, 19), each, 15) if each.type.is_float else _wide(each)
        for each in (left, right)
    )
    return cast(exact.quotient(left, right, 0, is_rounded=False), t.BIGINT)


@numbers("%, mod", _PAIR)
def _remainder(left: Scalar, right: Scalar) -> Scalar:
    left, right = _wide(left), _wide(right)
    if left.type.is_float or right.type.is_float:
        return exact.float_remainder(left, right)
    return showing(exact.remainder(left, right), max(shown_places(left.type), shown_places(right.type)))


def _rounded(name: str, value: Scalar, places: Scalar) -> Scalar:
    value = _wide(value)
    if value.type.is_float:
        return exact.scaled_round(value, places, "round_even(scaled, 0)" if name == "round" else "trunc(scaled)")
    result = with_variant(exact.rounded(name, value, places), "")
    return (
        exact.at_scale(result, min(max(constant_of(places) or 0, 0), _MOST_PLACES)) if value.type.is_decimal else result
    )


def _to_whole(name: str, value: Scalar) -> Scalar:
    return call(name, value) if value.type.is_float else with_variant(exact.rounded(name, _wide(value)), "")


for _symbol in "+-*":
    numbers.define(_symbol, _PAIR, partial(_arithmetic, _symbol))
numbers.define("+", "a NUMBER", _wide)
numbers.define("-", "a NUMBER", lambda value: call("-", _wide(value)))
numbers.define("abs", "x NUMBER", lambda value: call("abs", _wide(value)))
numbers.define("sign", "x NUMBER", lambda value: call("sign", _wide(value)))
numbers.define("round", "x NUMBER, places const BIGINT = 0", partial(_rounded, "round"))
numbers.define("truncate", "x NUMBER, places const BIGINT", partial(_rounded, "trunc"))
numbers.define("floor", "x NUMBER", partial(_to_whole, "floor"))
numbers.define("ceil, ceiling", "x NUMBER", partial(_to_whole, "ceil"))
for _name, _domain in (
    ("sqrt", "x >= 0"),
    ("ln", "x > 0"),
    ("log2", "x > 0"),
    ("log10", "x > 0"),
    ("asin", "abs(x) <= 1"),
    ("acos", "abs(x) <= 1"),
):
    numbers.define(_name, "x DOUBLE", f"CASE WHEN {_domain} THEN {_name}(x) END")
numbers.define("log", "x DOUBLE", "CASE WHEN x > 0 THEN ln(x) END")
numbers.define("log", "base DOUBLE, x DOUBLE", "CASE WHEN x > 0 AND base > 0 AND base <> 1 THEN ln(x) / ln(base) END")
adopt(
    DIALECT,
    "exp = checked exp; pow, power = checked pow; sin; cos; tan; atan; atan2; degrees; radians; pi; rand = random",
)


def _bitwise(name: str, left: Scalar, right: Scalar) -> Scalar:
    """On unsigned 64 bits."""
    return cast(call("&", call(name, cast(left, t.HUGEINT), right), 2**64 - 1), t.UBIGINT)


for _name, _own in (("&", "&"), ("|", "|"), ("bitwise xor", "xor")):
    numbers.define(_name, "a BIGINT, b BIGINT", partial(_bitwise, _own))


def _coalesce(*values: Scalar) -> Scalar:
    values = tuple(DIALECT.mixed(values))
    return with_variant(call("coalesce", *values), values[0].type.variant)


def _extreme(operator: str, *values: Scalar) -> Scalar:
    if len({value.type == t.VARCHAR for value in values if value.type != t.NULL}) > 1:
        raise DIALECT.refusal("greatest or least of text and other values")
    best, *others = DIALECT.mixed(values)
    for other in others:
        best = when(equal(DIALECT, other, best, operator), other, best)
    return unless_null(values, best)


conditional.define("coalesce", "value ANY...", _coalesce)
conditional.define("ifnull", "value ANY, other ANY", _coalesce)
conditional.define("isnull", "value ANY", "value IS NULL")
conditional.define("greatest", "value ANY, other ANY...", partial(_extreme, ">"))
conditional.define("least", "value ANY, other ANY...", partial(_extreme, "<"))
conditional.define("xor", "a NUMBER, b NUMBER", "a::BOOLEAN <> b::BOOLEAN")
add_if(DIALECT, "if")
add_nullif(DIALECT)


@aggregates("sum", "value NUMBER")
def _sum(value: Scalar) -> Scalar:
    total = call("sum", value)
    return total if value.type.is_float else showing(exact.as_decimal(total), shown_places(value.type))


@aggregates("avg", "value NUMBER")
def _average(value: Scalar) -> Scalar:
    return call("avg", value) if value.type.is_float else _divided(_sum(value), call("count", value))


@aggregates("group_concat distinct", "value VARCHAR, separator const VARCHAR")
def _distinct_concat(value: Scalar, separator: Scalar) -> Scalar:
    """Of texts that are equal by their collation, it keeps the first."""
    values = sql("list(value) FILTER (value IS NOT NULL)", value=value)
    keys = "list_transform(items, lambda item: lower(strip_accents(item)))"
    firsts = "list_select(items, list_sort(list_transform(list_distinct(keys), lambda own: list_position(keys, own))))"
    kept = let([values], lambda items: sql(firsts, items=items, keys=sql(keys, items=items)))
    return call("array_to_string", kept, separator)


aggregates.same("group_concat", "value VARCHAR, separator const VARCHAR", "string_agg")
adopt(DIALECT, "count; min; max; stddev_pop, std, stddev; stddev_samp; var_pop, variance; var_samp")
adopt(DIALECT, f"{ALL_WINDOWS}; ntile")
