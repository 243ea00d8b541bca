"""Snowflake's arithmetic, conditionals, aggregates and window functions."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, bigint, null
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.snowflake.rules import DIALECT
from sqlmr.compiler.dialects.standard import numbers as exact
from sqlmr.compiler.dialects.standard.building import constant_of
from sqlmr.compiler.dialects.standard.catalog import AGGREGATES, CONDITIONAL, NUMBERS, add_if, add_nullif, adopt, equal
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import choose, when

numbers, conditional = DIALECT.section(NUMBERS), DIALECT.section(CONDITIONAL)
aggregates = DIALECT.section(AGGREGATES, "aggregate")

_PAIR = "a NUMBER, b NUMBER"
_USUAL_PLACES = 12  # a product or a quotient has no more, unless an operand has


def _wide(value: Scalar) -> Scalar:
    if value.type.is_float:
        return cast(value, t.DOUBLE)
    return cast(value, t.BIGINT) if value.type.is_integer and value.type.width < 8 else value


def _arithmetic(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    left, right = _wide(left), _wide(exact.nonzero(right, left) if symbol in "/%" else right)
    first, second = left.type.scale, right.type.scale
    if left.type.is_float or right.type.is_float or symbol in "+-":
        return call(symbol, left, right)
    if symbol == "/":
        return exact.quotient(left, right, max(first, min(first + 6, _USUAL_PLACES)))
    if symbol == "%":
        return exact.remainder(left, right)
    is_whole = left.type.is_integer and right.type.is_integer
    return call("*", left, right) if is_whole else exact.product(left, right, max(first, second, _USUAL_PLACES))


def _rounded(name: str, value: Scalar, places: Scalar) -> Scalar:
    if value.type.is_float:
        return exact.scaled_round(_wide(value), places, f"{name}(scaled)")
    if name in ("round", "trunc"):
        return exact.rounded(name, value, places)
    if constant_of(places) != 0:
        raise DIALECT.refusal(f"{name} of a NUMBER to some places")
    return exact.rounded(name, value)


def _divided_or_zero(is_zero: str, left: Scalar, right: Scalar) -> Scalar:
    return when(sql(f"a IS NOT NULL AND {is_zero}", a=left, b=right), bigint(0), _arithmetic("/", left, right))


for _names in ("+", "-", "*", "/", "%, mod"):
    numbers.define(_names, _PAIR, partial(_arithmetic, _names[0]))
numbers.define("+", "a NUMBER", _wide)
numbers.define("-", "a NUMBER", lambda value: call("-", _wide(value)))
numbers.define("div0", _PAIR, partial(_divided_or_zero, "b = 0"))
numbers.define("div0null", _PAIR, partial(_divided_or_zero, "coalesce(b, 0) = 0"))
for _names in ("round", "trunc, truncate", "floor", "ceil"):
    numbers.define(_names, "x NUMBER, places const BIGINT = 0", partial(_rounded, _names.split(",")[0]))
numbers.same("sign", "x NUMBER")
adopt(DIALECT, "abs; sqrt = checked sqrt; exp; ln = checked ln; pow, power = checked pow; sin; cos; tan; pi")

adopt(DIALECT, "coalesce; ifnull, nvl; greatest = strict greatest; least = strict least; grouping")
add_if(DIALECT, "iff")
add_nullif(DIALECT)
conditional.define("nvl2", "value ANY, present T, absent T", "if(value IS NULL, absent, present)")
conditional.define("zeroifnull", "x NUMBER", "coalesce(x, 0)")
conditional.define("nullifzero", "x NUMBER", "nullif(x, 0)")


@conditional("decode", "value ANY, search ANY, result ANY...")
def _decode(value: Scalar, *others: Scalar) -> Scalar:
    """A NULL finds a NULL."""
    searches = others[:-1:2]
    *results, otherwise = DIALECT.mixed([*others[1::2], others[-1] if len(others) % 2 else null()])
    tests = [equal(DIALECT, value, search, "IS NOT DISTINCT FROM") for search in searches]
    return choose(list(zip(tests, results, strict=True)), otherwise)


@aggregates("sum", "value NUMBER")
def _sum(value: Scalar) -> Scalar:
    return call("sum", value) if value.type.is_float else exact.as_decimal(call("sum", value))


aggregates.define("avg", "value NUMBER", lambda value: _arithmetic("/", _sum(value), call("count", value)))
aggregates.define("count_if", "condition BOOLEAN", "nullif(count(CASE WHEN condition THEN 1 END), 0)")
aggregates.define(
    "listagg", "value VARCHAR, separator const VARCHAR = ''", "coalesce(string_agg(value, separator), '')"
)
adopt(
    DIALECT, "count; min; max; any_value; booland_agg = bool_and; boolor_agg = bool_or; stddev_samp, stddev; stddev_pop"
)
adopt(
    DIALECT,
    "row_number; rank; dense_rank; percent_rank; cume_dist; ntile; lag; lead; first_value; last_value; nth_value",
)
