"""Spark's aggregates and window functions."""

from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import TRUE, AggregateCall, Call, Literal, Scalar, SortKey
from sqlmr.compiler.binder.placement import GroupingCall
from sqlmr.compiler.dialects.checks import tried
from sqlmr.compiler.dialects.decimals import rounded_arithmetic
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.spark import intervals
from sqlmr.compiler.dialects.spark.arrays import distinct
from sqlmr.compiler.dialects.spark.casts import as_decimal, converted
from sqlmr.compiler.dialects.spark.interval_arithmetic import scaled
from sqlmr.compiler.dialects.spark.rules import SPARK
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.table import constant
from sqlmr.errors import BindError

aggregates = SPARK.section("Aggregates", "aggregate")
windows = SPARK.section("Window functions", "window")

_X, _PAIR, _VALUE = "x DOUBLE", "y DOUBLE, x DOUBLE", "value ANY"
_SUMMABLE = "x NUMBER | x YEAR_MONTH | x DAY_TIME"
_PICKING = "value ANY, skips_nulls const BOOLEAN = false"


def _sum(value: Scalar, *, lenient: bool = False) -> Scalar:
    kind = value.type
    if kind == t.INTERVAL:
        return intervals.from_count(_sum(intervals.count_of(value), lenient=lenient), kind)
    result = t.DOUBLE if kind.is_float else t.decimal(kind.precision + 10, kind.scale) if kind.is_decimal else t.BIGINT
    return cast(call("sum", value), result, lenient=lenient)


def _average(value: Scalar, *, lenient: bool = False) -> Scalar:
    kind, count = value.type, call("count", value)
    if kind == t.INTERVAL:
        return scaled("/", _sum(intervals.count_of(value), lenient=lenient), count, kind)
    if not kind.is_decimal:
        return call("avg", value)
    result = t.decimal(kind.precision + 4, min(kind.scale + 4, t.MAX_PRECISION))
    mean = partial(rounded_arithmetic, "/", result=result)
    parts = call("sum", value), as_decimal(count)
    return tried(parts, mean) if lenient and kind.precision > 34 else mean(*parts)


def _pick(name: str, value: Scalar, skips_nulls: Scalar) -> Scalar:
    return AggregateCall(name, (value,), value.type, logic.is_not_null(value) if skips_nulls == TRUE else None)


def _fractions(given: Scalar) -> Scalar:
    fractions = constant(
        folded(converted(given, t.list_of(t.DOUBLE) if given.type.is_list else t.DOUBLE)), "The percentage"
    )
    if not all(
        each is not None and 0 <= each <= 1 for each in (fractions.value if given.type.is_list else [fractions.value])
    ):
        raise BindError("A percentage must be from 0 to 1.")
    return fractions


def _percentile(name: str, value: Scalar, fractions: Scalar) -> Scalar:
    if value.type != t.INTERVAL:
        return call(name, cast(value, t.DOUBLE), _fractions(fractions))
    if fractions.type.is_list:
        raise SPARK.refusal("An array of percentiles of intervals")
    found = call(name, cast(intervals.count_of(value), t.DOUBLE), _fractions(fractions))
    kind = intervals.YEAR_MONTH if intervals.is_year_month(value.type) else intervals.DAY_TIME
    return intervals.from_count(call("trunc", found), kind)


def _weighted_percentile(value: Scalar, fractions: Scalar, frequency: Scalar) -> Scalar:
    copies = sql("flatten(list(repeat([x::DOUBLE], n)) FILTER (x IS NOT NULL))", x=value, n=frequency)
    return call("list_aggregate", copies, "quantile_cont", _fractions(fractions))


def _moment(power: int, value: Scalar) -> Scalar:
    """Of the population, as a multiple of the deviation's power. Values that never vary have none."""
    mean = call("/", AggregateCall(f"moment{power}", (value,), t.DOUBLE), call("count", value))
    return sql(f"CASE WHEN min(x) < max(x) THEN mean / pow(var_pop(x), {power / 2}) END", x=value, mean=mean)


aggregates.same("count", "")
aggregates.define("count", "value ANY...", lambda *values: call("count", unless_null(values[1:], values[0])))
aggregates.define("count_if", "condition BOOLEAN", "count(nullif(condition, false))")
aggregates.define("sum", _SUMMABLE, _sum)
aggregates.define("try_sum", _SUMMABLE, partial(_sum, lenient=True))
aggregates.define("avg, mean", _SUMMABLE, _average)
aggregates.define("try_avg", _SUMMABLE, partial(_average, lenient=True))
for _name in ("min", "max"):
    aggregates.same(_name, _VALUE)
    aggregates.same(f"{_name}_by", "value ANY, key ANY", f"arg_{_name}_null")
aggregates.same("bool_and, every", "condition BOOLEAN")
aggregates.same("bool_or, any, some", "condition BOOLEAN")
for _name in ("bit_and", "bit_or", "bit_xor"):
    aggregates.same(_name, "x INT")
for _names, _own in (("first, first_value", "first"), ("last, last_value", "last"), ("any_value", "first")):
    aggregates.define(_names, _PICKING, partial(_pick, _own), skips_nulls=True)
aggregates.define("collect_list, array_agg", _VALUE, "coalesce(list(value) FILTER (value IS NOT NULL), [])")
aggregates.define("collect_set", _VALUE, lambda value: distinct(SPARK.call("collect_list", value)))
aggregates.define(
    "listagg, string_agg", "text VARCHAR, separator const VARCHAR = ''", "string_agg(text, coalesce(separator, ''))"
)
aggregates.define("mode", "value ANY", lambda value: call("mode", value))
aggregates.define(
    "mode",
    "value ANY, deterministic const BOOLEAN",
    lambda value, _: AggregateCall("mode", (value,), value.type, order=(SortKey(value),)),
)
# An exact answer is within any error that is asked for.
aggregates.define("approx_count_distinct", "value ANY, error const DOUBLE = 0.05", "count(DISTINCT value)")
aggregates.define(
    "percentile_approx, approx_percentile",
    " | ".join(
        f"x {kind}, percentage const ANY, accuracy const BIGINT = 10000" for kind in ("NUMBER", "DATE", "MOMENT")
    ),
    lambda value, fractions, _: call("quantile_disc", value, _fractions(fractions)),
)
_PERCENTILE = " | ".join(f"x {kind}, percentage const ANY" for kind in ("NUMBER", "YEAR_MONTH", "DAY_TIME"))
aggregates.define("percentile", _PERCENTILE, partial(_percentile, "quantile_cont"))
aggregates.define("percentile", "x NUMBER, percentage const ANY, frequency BIGINT", _weighted_percentile)
aggregates.define("percentile_cont", _PERCENTILE, partial(_percentile, "quantile_cont"))
aggregates.define("percentile_disc", _PERCENTILE, partial(_percentile, "quantile_disc"))
aggregates.define("median", _SUMMABLE, lambda value: _percentile("quantile_cont", value, Literal(0.5, t.DOUBLE)))
for _names in ("stddev_samp, stddev, std", "stddev_pop", "var_samp, variance", "var_pop"):
    aggregates.same(_names, _X)
aggregates.define("skewness", _X, partial(_moment, 3))
aggregates.define("kurtosis", _X, lambda x: call("-", _moment(4, x), 3))
for _name in (
    "covar_pop",
    "covar_samp",
    "regr_count",
    "regr_avgx",
    "regr_avgy",
    "regr_sxx",
    "regr_sxy",
    "regr_syy",
    "regr_r2",
):
    aggregates.same(_name, _PAIR)
aggregates.define("corr", _PAIR, "CASE WHEN regr_sxx(y, x) * regr_syy(y, x) <> 0 THEN corr(y, x) END")
for _name in ("regr_slope", "regr_intercept"):
    aggregates.define(_name, _PAIR, f"CASE WHEN regr_sxx(y, x) <> 0 THEN {_name}(y, x) END")

grouping = SPARK.section("Aggregates")
grouping.define("grouping", "key ANY", lambda key: cast(GroupingCall((key,), t.BIGINT), t.TINYINT))
grouping.define("grouping_id", "key ANY...", lambda *keys: GroupingCall(keys, t.BIGINT))

# Window functions


def _rank(name: str, *arguments: Scalar) -> Scalar:
    """The cast is taken to be safe, so that a filter on the rank still goes down to its window."""
    return Call("cast", (call(name, *arguments),), t.INTEGER)


def _in_frame(name: str, *arguments: Scalar) -> Scalar:
    *others, skips_nulls = arguments
    return call(name, *others).but(ignore_nulls=skips_nulls == TRUE)


def _neighbour(name: str, value: Scalar, distance: Scalar, default: Scalar) -> Scalar:
    return call(name, value, distance, default if value.type == t.NULL else SPARK.cast(default, value.type))


for _name in ("row_number", "rank", "dense_rank"):
    windows.define(_name, "", partial(_rank, _name))
windows.define("ntile", "tiles const INTEGER = 1", partial(_rank, "ntile"))
windows.same("percent_rank", "")
for _name in ("rank", "dense_rank", "percent_rank"):
    windows.define(_name, "unused ANY", partial(lambda name, _: SPARK.apply(SPARK.windows[name], name, ()), _name))
windows.same("cume_dist", "")
for _name in ("lag", "lead"):
    windows.define(_name, "value ANY, distance const INTEGER = 1, otherwise ANY = NULL", partial(_neighbour, _name))
windows.define("first_value, first", _PICKING, partial(_in_frame, "first_value"))
windows.define("last_value, last", _PICKING, partial(_in_frame, "last_value"))
windows.define(
    "nth_value", "value ANY, place const INTEGER, skips_nulls const BOOLEAN = false", partial(_in_frame, "nth_value")
)
