"""PostgreSQL's aggregates and window functions. Those of arrays and JSON are with their types."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, text
from sqlmr.compiler.dialects.postgres import numeric
from sqlmr.compiler.dialects.postgres.numeric import MIXED, has_scale, known_type
from sqlmr.compiler.dialects.postgres.rules import DIALECT
from sqlmr.compiler.dialects.standard.building import constant_of, kernel, with_variant
from sqlmr.compiler.dialects.standard.catalog import AGGREGATES, ALL_WINDOWS, WINDOWS, adopt
from sqlmr.compiler.dialects.standard.numbers import as_decimal
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast

aggregates = DIALECT.section(AGGREGATES, "aggregate")


@aggregates("sum", "value NUMBER")
def _sum(value: Scalar) -> Scalar:
    kind, total = known_type(value).type, call("sum", value)
    if kind.is_float or kind in (t.SMALLINT, t.INTEGER):
        return cast(total, kind if kind.is_float else t.BIGINT)
    return with_variant(as_decimal(total), "" if has_scale(kind) else MIXED)


@aggregates("sum", "value INTERVAL")
def _sum_of_intervals(value: Scalar) -> Scalar:
    totals = [call("sum", kernel("interval_part", t.BIGINT, value, part)) for part in t.Interval._fields]
    return kernel("interval", t.INTERVAL, *map(cast, totals, (t.INTEGER, t.INTEGER, t.BIGINT)))


@aggregates("avg", "value NUMBER")
def _average(value: Scalar) -> Scalar:
    return call("avg", value) if value.type.is_float else numeric.divided(_sum(value), call("count", value))


@aggregates("avg", "value INTERVAL")
def _average_interval(value: Scalar) -> Scalar:
    return call("/", _sum_of_intervals(value), call("nullif", call("count", value), 0))


def _spread(name: str, value: Scalar) -> Scalar:
    if value.type.is_float:
        return call(name, value)
    sums = call("count", value), as_decimal(_sum(value)), call("sum", numeric.times(value, value))
    options = numeric.scale_argument(value), int(name.endswith("samp")), name.startswith("stddev")
    return kernel("postgres_variance", numeric.LOOSE, *sums, *options)


for _names in ("var_samp, variance", "var_pop", "stddev_samp, stddev", "stddev_pop"):
    aggregates.define(_names, "value NUMBER", partial(_spread, _names.split(",")[0]))


def _percentile(name: str, value: Scalar, fractions: Scalar) -> Scalar:
    given = constant_of(fractions) if fractions.type.is_list else [constant_of(fractions)]
    if fractions.type == t.VARCHAR or not all(each is not None and 0 <= each <= 1 for each in given or [None]):
        raise DIALECT.refusal(f"{name} without a fraction from 0 to 1, or an array of them,")
    return call(name, value, fractions)


_CONTINUOUS = "key DOUBLE, fraction const ANY | key INTERVAL, fraction const ANY"
aggregates.define("percentile_cont", _CONTINUOUS, partial(_percentile, "percentile_cont"))
aggregates.define("percentile_disc", "key ANY, fraction const ANY", partial(_percentile, "percentile_disc"))
aggregates.same("mode", "key ANY")


@aggregates("string_agg", "value VARCHAR, separator const VARCHAR")
def _string_agg(value: Scalar, separator: Scalar) -> Scalar:
    return call("string_agg", value, text(constant_of(separator) or ""))


adopt(DIALECT, "count; min; max; bool_and, every; bool_or; bit_and; bit_or; bit_xor; corr; covar_samp; covar_pop")
adopt(DIALECT, "regr_count; regr_avgx; regr_avgy; regr_sxx; regr_syy; regr_sxy; regr_r2; regr_slope; regr_intercept")
adopt(DIALECT, ALL_WINDOWS.removesuffix("; lag; lead"))
for _name in ("lag", "lead"):
    DIALECT.section(WINDOWS, "window").same(
        _name, "value T | value T, distance BIGINT | value T, distance BIGINT, other T"
    )
adopt(DIALECT, "ntile", t.INTEGER)
