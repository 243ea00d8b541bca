"""BigQuery's arithmetic, conditionals, aggregates and window functions."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.dialects.bigquery.rules import DIALECT, NUMERIC, wide
from sqlmr.compiler.dialects.checks import tried
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard import numbers as exact
from sqlmr.compiler.dialects.standard.catalog import AGGREGATES, ALL_WINDOWS, NUMBERS, add_if, add_nullif, adopt
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast

numbers, aggregates = DIALECT.section(NUMBERS), DIALECT.section(AGGREGATES, "aggregate")

_PAIR = "a NUMBER, b NUMBER"


def _arithmetic(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    left, right = DIALECT.mixed([wide(left), wide(right)])
    right = exact.nonzero(right, left) if symbol == "/" else right
    if left.type.is_float or (left.type.is_integer and symbol == "/"):
        return exact.on_floats(symbol, left, right)
    if left.type.is_integer or symbol in "+-":
        return call(symbol, left, right)
    return exact.product(left, right, NUMERIC.scale) if symbol == "*" else exact.quotient(left, right, NUMERIC.scale)


def _safely(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    if symbol == "/":  # the common case needs no failure
        right = call("nullif", right, 0) if not isinstance(right, Literal) else right
    return tried([left, right], partial(_arithmetic, symbol))


for _symbol, _name in zip("+-*/", ("add", "subtract", "multiply", "divide"), strict=True):
    numbers.define(_symbol, _PAIR, partial(_arithmetic, _symbol))
    numbers.define(f"safe_{_name}", _PAIR, partial(_safely, _symbol))
numbers.define("+", "a NUMBER", wide)
numbers.define("-", "a NUMBER", lambda value: call("-", wide(value)))
numbers.define("abs", "x NUMBER", lambda value: call("abs", wide(value)))
numbers.define("sign", "x NUMBER", lambda value: cast(call("sign", value), wide(value).type))
numbers.define("mod", "a EXACT, b EXACT", lambda a, b: wide(exact.remainder(wide(a), exact.nonzero(wide(b), a))))
numbers.define("div", "a BIGINT, b BIGINT", "a // b")
numbers.define("ieee_divide", "a DOUBLE, b DOUBLE", "a / b")
numbers.same("is_nan", "x DOUBLE", "isnan")
numbers.same("is_inf", "x DOUBLE", "isinf")


def _rounded(name: str, value: Scalar, places: Scalar | None = None) -> Scalar:
    if value.type.is_decimal:
        return wide(exact.rounded(name, wide(value), places))
    return call(name, cast(value, t.DOUBLE), places) if places else call(name, cast(value, t.DOUBLE))


for _names in ("round", "trunc", "floor", "ceil, ceiling"):
    numbers.define(_names, "x NUMBER", partial(_rounded, _names.split(",")[0]))
for _name in ("round", "trunc"):
    numbers.define(_name, "x NUMBER, places const BIGINT", partial(_rounded, _name))


def _of_floats(formula: str, *values: Scalar) -> Scalar:
    if any(value.type.is_decimal for value in values):
        raise DIALECT.refusal("A root, a power or a logarithm of a NUMERIC", " Cast it to FLOAT64.")
    floats = [cast(value, t.DOUBLE) for value in values]
    return exact.finite(sql(formula, **dict(zip("xy", floats, strict=False))), formula.split("(")[0], *floats)


for _name in ("sqrt", "exp", "ln", "log10"):
    numbers.define(_name, "x NUMBER", partial(_of_floats, f"{_name}(x)"))
numbers.define("log", "x NUMBER", partial(_of_floats, "ln(x)"))
numbers.define("log", "x NUMBER, base NUMBER", partial(_of_floats, "ln(x) / ln(if(y > 0, y, -abs(y) - 1))"))
numbers.define("pow, power", "x NUMBER, y NUMBER", partial(_of_floats, "pow(x, y)"))
adopt(DIALECT, "sin; cos; tan; atan; atan2; asin = checked asin; acos = checked acos; rand = random; &; |; ~")
adopt(DIALECT, "bitwise xor = xor; coalesce; ifnull; greatest = strict greatest; least = strict least; grouping")
add_if(DIALECT, "if")
add_nullif(DIALECT)


@aggregates("avg", "value NUMBER")
def _average(value: Scalar) -> Scalar:
    if value.type.is_decimal:
        return exact.quotient(call("sum", wide(value)), call("count", value), NUMERIC.scale)
    return call("avg", value)


aggregates.define("sum", "value NUMBER", lambda value: wide(call("sum", value)))
aggregates.same("string_agg", "value VARCHAR, separator const VARCHAR = ','")
aggregates.same("array_agg", "value ANY", skips_nulls=True)
adopt(DIALECT, "count; countif = count_if; min; max; any_value; logical_and = bool_and; logical_or = bool_or")
adopt(DIALECT, "bit_and; bit_or; bit_xor; stddev_samp, stddev; stddev_pop; var_samp, variance; var_pop")
adopt(DIALECT, f"covar_samp; covar_pop; approx_count_distinct; {ALL_WINDOWS}; ntile")
aggregates.define("corr", "y DOUBLE, x DOUBLE", "CASE WHEN regr_count(y, x) > 1 THEN corr(y, x) END")
