"""Aggregate functions. Each is an expression over a few primitives, and `split` says how those combine.

count, sum, product, min, max, bit_and, bit_or, bit_xor, comoment, first, last    combine
sketch_cells, an approximate quantile                                             combine once, as sketches
list, mode, quantile, weighted_quantile                                           need all rows at once
"""

from collections.abc import Callable, Iterable
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    ApproximateCall,
    Call,
    Column,
    Literal,
    Scalar,
    SortKey,
    double,
    null,
    text,
)
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import choose, unless_null, when
from sqlmr.compiler.functions.dates import finite
from sqlmr.compiler.functions.lists import join_items
from sqlmr.compiler.functions.table import Section, call, constant
from sqlmr.errors import BindError

aggregate = Section("Aggregates", "aggregate")

Calls = tuple[tuple[Column, AggregateCall], ...]

# These see NULLs and the order of rows. All other primitives skip NULLs and ignore order, but `mode` breaks ties by it.
POSITIONAL = ("first", "last", "list")
_COMBINERS = {"count": "sum_counts", "sum_counts": "sum_counts"} | {
    name: name for name in ("sum", "product", "min", "max", "bit_and", "bit_or", "bit_xor")
}
# A quantile sketch keeps so many values of a group. Its error in rank is under 1 / (SKETCH_POINTS - 1) of the rows.
SKETCH_POINTS = 2_000
_NAN = double(float("nan"))


def combines(primitive: AggregateCall) -> bool:
    return not primitive.distinct and primitive.name in (
        *_COMBINERS,
        "comoment",
        "comoments",
        "first",
        "last",
        "user_map",
        "user_combine",
    )


def is_sketched(primitive: AggregateCall) -> bool:
    """Whether it has a map part that only pays for large groups, since it is a list of up to thousands of values."""
    return not primitive.distinct and (isinstance(primitive, ApproximateCall) or primitive.name == "sketch_cells")


def data_arguments(primitive: AggregateCall) -> tuple[Scalar, ...]:
    """The arguments that have a value for each row. A quantile's last three are constants."""
    return primitive.args[:-3] if primitive.name in ("quantile", "weighted_quantile") else primitive.args


def counts(primitive: AggregateCall) -> bool:
    """Whether it gives 0 for no rows. All others give NULL."""
    return primitive.name in ("count", "sum_counts")


def split(primitive: AggregateCall, mapped: Callable[[AggregateCall], Column]) -> AggregateCall:
    """The reduce part of a primitive that combines or is sketched. `mapped` takes each map part and names it."""
    name, args = primitive.name, primitive.args
    if name in _COMBINERS:
        return AggregateCall(_COMBINERS[name], (mapped(primitive),), primitive.type)
    if name in ("user_map", "user_combine"):
        return primitive.but(name="user_combine", args=(mapped(primitive),))
    if name == "sketch_cells":
        return primitive.but(args=(mapped(primitive),))
    if isinstance(primitive, ApproximateCall):
        values = mapped(AggregateCall("sketch_values", args[:1], t.list_of(primitive.type)))
        weights = mapped(AggregateCall("sketch_weights", args[:1], t.list_of(t.BIGINT)))
        return AggregateCall("weighted_quantile", (values, weights, *args[1:]), primitive.type)
    if name == "comoment":
        parts = [count(args[0]), *[AggregateCall("sum", (arg,), t.DOUBLE) for arg in args]]
        return AggregateCall("comoments", tuple(map(mapped, [primitive, *parts])), t.DOUBLE)
    if name == "comoments":
        parts = [AggregateCall("sum", (arg,), arg.type) for arg in args[1:]]
        return primitive.but(args=tuple(map(mapped, [primitive, *parts])))

    # Each part offers its own first row, with that row's sort keys, and says whether it had one.
    def carry(value: Scalar) -> Column:
        return mapped(primitive.but(args=(value,), type=value.type))

    order = tuple(key.but(value=carry(key.value)) for key in primitive.order)
    return primitive.but(args=(carry(args[0]),), order=order, filter=carry(primitive.filter or TRUE))


def split_all(calls: Iterable[tuple[Column, AggregateCall]]) -> tuple[Calls, Calls]:
    """The map parts, each once, and the reduce parts. A DISTINCT call has no map part, and loses its DISTINCT."""
    parts: dict[AggregateCall, Column] = {}

    def mapped(part: AggregateCall) -> Column:
        return parts.setdefault(part, Column(f"part_{part.name}", part.type))

    reduced = tuple((c, each.but(distinct=()) if each.distinct else split(each, mapped)) for c, each in calls)
    return tuple((column, part) for part, column in parts.items()), reduced


def count(*value: Scalar) -> AggregateCall:
    return AggregateCall("count", value, t.BIGINT)


def _same_type(name: str, value: Scalar) -> AggregateCall:
    return AggregateCall(name, (value,), value.type)


@aggregate("sum", "NUMBER | BOOLEAN")
def _sum(value: Scalar) -> Scalar:
    if value.type.is_float:
        return _same_type("sum", cast(value, t.DOUBLE))
    result = t.decimal(t.MAX_PRECISION, value.type.scale) if value.type.is_decimal else t.HUGEINT
    return AggregateCall("sum", (value,), result)


@aggregate("avg mean", "NUMBER | INTERVAL | MOMENT | TIMESTAMP_NS")
def _average(value: Scalar) -> Scalar:
    if value.type.is_decimal:  # one division, so that the mean of equal prices is that price
        divisor = call("*", count(value), 10.0**value.type.scale)
        return call("/", Call("unscaled", (_sum(value),), t.DOUBLE), divisor)
    if value.type.is_numeric:
        return call("/", _sum(value), count(value))
    rows = call("nullif", count(value), 0)
    if value.type != t.INTERVAL:
        total = _sum(Call("reinterpret", (finite(value),), t.BIGINT))
        rounds_up = call(">", call("%", total, rows), call("//", rows, 2))
        mean = call("+", call("//", total, rows), cast(rounds_up, t.HUGEINT))
        return Call("reinterpret", (cast(mean, t.BIGINT),), value.type)
    # What a division leaves of the months is carried into days, and of the days into time.
    result, carried = [], _sum(Call("interval_part", (value, text("months")), t.BIGINT))
    for part, size in (("days", 30), ("micros", t.DAY_MICROS)):
        result.append(cast(call("//", carried, rows), t.INTEGER))
        total = _sum(Call("interval_part", (value, text(part)), t.BIGINT))
        carried = call("+", total, call("*", call("%", carried, rows), size))
    return Call("interval", (*result, cast(call("//", carried, rows), t.BIGINT)), t.INTERVAL)


aggregate.define("count", " | ANY", count)
aggregate.define("count_star", "", count)
aggregate.define("count_if countif", "BOOLEAN", _sum)
aggregate.define("product", "DOUBLE", partial(_same_type, "product"))
aggregate.define("geomean geometric_mean", "DOUBLE", lambda x: call("exp", _average(call("ln", x))))
aggregate.define("bool_and", "BOOLEAN", partial(_same_type, "min"))
aggregate.define("bool_or", "BOOLEAN", partial(_same_type, "max"))
for _name in ("bit_and", "bit_or", "bit_xor"):
    aggregate.define(_name, "INT", partial(_same_type, _name))
for _names in ("min", "max", "mode", "first arbitrary", "last"):
    aggregate.define(_names, "ANY", partial(_same_type, _names.split()[0]))
aggregate.define("any_value", "ANY", lambda x: _same_type("first", x).but(filter=logic.is_not_null(x)))


@aggregate("list array_agg", "ANY")
def _list(value: Scalar) -> Scalar:
    return AggregateCall("list", (value,), t.list_of(value.type))


@aggregate("string_agg group_concat listagg", "ANY | ANY, const VARCHAR")
def _string_agg(value: Scalar, separator: Scalar | None = None) -> Scalar:
    items = _list(value).but(filter=logic.is_not_null(value))
    return join_items(items, separator or text(","))


def _best(descending: bool, value: Scalar, key: Scalar, number: Scalar | None = None) -> Scalar:
    present = logic.all_of([logic.is_not_null(value), logic.is_not_null(key)])
    order = (SortKey(key, descending),)
    if number is None:
        return _same_type("first", value).but(order=order, filter=present)
    if constant(number, "The number of values").value <= 0:
        raise BindError("The number of values must be positive.")
    return call("list_slice", _list(value).but(order=order, filter=present), 1, number)


aggregate.define("arg_min argmin min_by", "ANY, ANY | ANY, ANY, const BIGINT", partial(_best, False))
aggregate.define("arg_max argmax max_by", "ANY, ANY | ANY, ANY, const BIGINT", partial(_best, True))
aggregate.define("min", "ANY, const BIGINT", lambda value, number: _best(False, value, value, number))
aggregate.define("max", "ANY, const BIGINT", lambda value, number: _best(True, value, value, number))


@aggregate("approx_count_distinct", "ANY")
def _approximate_count(value: Scalar) -> Scalar:
    """HyperLogLog. A value sets one cell of the sketch, and the sketch is the highest cell of each register."""
    cells = AggregateCall("sketch_cells", (Call("sketch_cell", (value,), t.INTEGER),), t.list_of(t.INTEGER))
    return Call("sketch_estimate", (cells,), t.BIGINT)


def _quantile(continuous: bool, value: Scalar, fractions: Scalar, *, approximate: bool = False) -> Scalar:
    given = constant(fractions, "The quantile")
    if given.type.is_list:
        items = [Literal(item, given.type.element) for item in given.value]
        each = [_quantile(continuous, value, item, approximate=approximate) for item in items]
        return when(call(">", count(value), 0), call("list_value", *each))
    if not given.type.is_numeric or not -1 <= given.value <= 1:
        raise BindError("A quantile must be a number between -1 and 1.")
    fraction = Literal(abs(given.value), given.type)
    descending = Literal(given.value < 0, t.BOOLEAN)
    if continuous:
        value = cast(value, t.DOUBLE if value.type.is_integer or value.type == t.NULL else value.type)

    def item(side: str) -> Scalar:
        primitive = ApproximateCall if approximate else AggregateCall
        return primitive("quantile", (value, fraction, text(side), descending), value.type)

    if not continuous:
        return item("discrete")
    position = call("*", call("-", count(value), 1), cast(fraction, t.DOUBLE))
    weight = call("-", position, call("floor", position))
    return Call("interpolate", (item("floor"), item("ceil"), weight), value.type)


@aggregate("median", "ANY")
def _median(value: Scalar) -> Scalar:
    kind = value.type
    if kind == t.TIMESTAMP_NS:  # quantile_cont would drop the nanoseconds
        return _quantile(True, value, double(0.5))
    continuous = kind.is_numeric or kind.is_timestamp or kind in (t.DATE, t.TIME, t.INTERVAL, t.NULL)
    return call("quantile_cont" if continuous else "quantile_disc", value, 0.5)


_CONTINUOUS = "NUMBER, const ANY | MOMENT, const ANY | TIME, const ANY | INTERVAL, const ANY"
aggregate.define("quantile_cont percentile_cont", _CONTINUOUS, partial(_quantile, True))
aggregate.define("quantile_disc quantile percentile_disc", "ANY, const ANY", partial(_quantile, False))
aggregate.define("approx_quantile", "ANY, const ANY", partial(_quantile, False, approximate=True))


def _comoment(x: Scalar, y: Scalar) -> Scalar:
    """The sum of products of deviations from the means. Both are NULL in the same rows."""
    return AggregateCall("comoment", (x, y), t.DOUBLE)


def _covariance(correction: int, x: Scalar, y: Scalar | None = None) -> Scalar:
    rows = count(x)
    return when(call(">", rows, correction), call("/", _comoment(x, y or x), call("-", rows, correction)))


def _population_variance(x: Scalar) -> Scalar:
    """One value has none, even if it is infinite."""
    return when(call("=", count(x), 1), double(0.0), _covariance(0, x))


def _correlation(y: Scalar, x: Scalar) -> Scalar:
    return call("/", _comoment(x, y), call("*", call("sqrt", _comoment(x, x)), call("sqrt", _comoment(y, y))))


def _slope(y: Scalar, x: Scalar) -> Scalar:
    return when(call("=", _comoment(x, x), 0), _NAN, call("/", _comoment(x, y), _comoment(x, x)))


def _intercept(y: Scalar, x: Scalar) -> Scalar:
    return when(call("<>", _slope(y, x), _NAN), call("-", _average(y), call("*", _slope(y, x), _average(x))))


def _determination(y: Scalar, x: Scalar) -> Scalar:
    flat = [(call("=", _comoment(x, x), 0), null()), (call("=", _comoment(y, y), 0), double(1.0))]
    return choose(flat, call("pow", _correlation(y, x), 2))


def _of_pairs(build: Callable[[Scalar, Scalar], Scalar], y: Scalar, x: Scalar) -> Scalar:
    return build(unless_null([x], y), unless_null([y], x))


aggregate.define("var_samp variance", "DOUBLE", partial(_covariance, 1))
aggregate.define("var_pop", "DOUBLE", _population_variance)
aggregate.define("stddev_samp stddev", "DOUBLE", lambda x: call("sqrt", _covariance(1, x)))
aggregate.define("stddev_pop", "DOUBLE", lambda x: call("sqrt", _population_variance(x)))
_PAIRED: dict[str, Callable[[Scalar, Scalar], Scalar]] = {
    "covar_samp": partial(_covariance, 1),
    "covar_pop": partial(_covariance, 0),
    "corr": _correlation,
    "regr_slope": _slope,
    "regr_intercept": _intercept,
    "regr_r2": _determination,
    "regr_count": lambda y, x: count(x),
    "regr_avgx": lambda y, x: _average(x),
    "regr_avgy": lambda y, x: _average(y),
    "regr_sxx": lambda y, x: _comoment(x, x),
    "regr_syy": lambda y, x: _comoment(y, y),
    "regr_sxy": lambda y, x: _comoment(x, y),
}
for _name, _build in _PAIRED.items():
    aggregate.define(_name, "DOUBLE, DOUBLE", partial(_of_pairs, _build))
