"""Aggregate functions. Each is an expression over a few primitives, and `split` says how those combine.

count, sum, product, min, max, bit_and, bit_or, bit_xor, first, last    combine
comoment, moment3, moment4, split_sum, top                              combine, by a reduce part whose name ends in s
sketch_cells, an approximate quantile                                   combine once, as sketches
information, frequencies, commonest                                     are computed from the count of each value
list, mode, quantile, weighted_quantile, median_deviation                need all rows at once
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
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, join_items, make_struct
from sqlmr.compiler.functions.table import Section, call, constant
from sqlmr.errors import BindError

aggregate = Section("Aggregates", "aggregate")

Calls = tuple[tuple[Column, AggregateCall], ...]

# These see NULLs and the order of rows. All other primitives skip NULLs and ignore order, but `mode` breaks ties by it.
POSITIONAL = ("first", "last", "list")
_COMBINERS = {"count": "sum_counts", "sum_counts": "sum_counts"} | {
    name: name for name in ("sum", "product", "min", "max", "bit_and", "bit_or", "bit_xor")
}
BY_FREQUENCY = ("information", "frequencies", "commonest")
# For each central moment, the primitive that gives it. A reduce part needs the lower ones too.
_MOMENTS = ("comoment", "moment3", "moment4")
_LIST_STATES = ("top", "split_sum")  # each part's state is a list of values, which the reduce part takes for its own
_MERGING = tuple(f"{name}s" for name in (*_MOMENTS, *_LIST_STATES))
_CONSTANT_ARGUMENTS = {"quantile": 3, "weighted_quantile": 3, "top": 2, "tops": 2, "commonest": 1}
_MOST_KEPT = 1_000_000
# A quantile sketch keeps so many values of a group. Its error in rank is under 1 / (SKETCH_POINTS - 1) of the rows.
SKETCH_POINTS = 2_000
_NAN = double(float("nan"))


def combines(primitive: AggregateCall) -> bool:
    return not primitive.distinct and primitive.name in (
        *_COMBINERS,
        *_MOMENTS,
        *_LIST_STATES,
        *_MERGING,
        "first",
        "last",
        "user_map",
        "user_combine",
    )


def is_sketched(primitive: AggregateCall) -> bool:
    """Whether it has a map part that only pays for large groups, since it is a list of up to thousands of values."""
    return not primitive.distinct and (isinstance(primitive, ApproximateCall) or primitive.name == "sketch_cells")


def data_arguments(primitive: AggregateCall) -> tuple[Scalar, ...]:
    """The arguments that have a value for each row. Some primitives take constants after those."""
    return primitive.args[: len(primitive.args) - _CONSTANT_ARGUMENTS.get(primitive.name, 0)]


def counts(primitive: AggregateCall) -> bool:
    """Whether it gives 0 for no rows. All others give NULL."""
    return primitive.name in ("count", "sum_counts")


def split(primitive: AggregateCall, mapped: Callable[[AggregateCall], Column]) -> AggregateCall:
    """The reduce part of a primitive that combines or is sketched. `mapped` takes each map part and names it.

    For one that goes by frequency, each part must have just one value of the argument.
    """
    name, args = primitive.name, primitive.args
    if name in BY_FREQUENCY:
        return _over_counts(primitive, mapped(count(args[0])))
    if name.removesuffix("s") in _LIST_STATES:
        return primitive.but(name=name.removesuffix("s") + "s", args=(mapped(primitive), *args[1:]))
    if name in ("moment3", "moment4"):
        lower = [AggregateCall("moment3", args, t.DOUBLE)] if name == "moment4" else []
        parts = [primitive, *lower, _comoment(args[0], args[0]), count(args[0]), _same_type("sum", args[0])]
        return AggregateCall(f"{name}s", tuple(map(mapped, parts)), t.DOUBLE)
    if name in ("moment3s", "moment4s"):
        *_, squares, rows, total = args
        lower = [AggregateCall("moment3s", args[1:], t.DOUBLE)] if name == "moment4s" else []
        second = AggregateCall("comoments", (squares, rows, total, total), t.DOUBLE)
        parts = [primitive, *lower, second, _same_type("sum", rows), _same_type("sum", total)]
        return primitive.but(args=tuple(map(mapped, parts)))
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


def _over_counts(primitive: AggregateCall, number: Scalar) -> AggregateCall:
    """A primitive that goes by frequency, over a row for each value with the `number` of times that it occurs."""
    value, occurs = primitive.args[0], call(">", number, 0)
    if primitive.name == "information":
        return _same_type("sum", logic.only_if(occurs, entropy_term(number)))
    if primitive.name == "commonest":
        return _top(False, logic.only_if(occurs, make_struct([call("-", 0, number), value])), primitive.args[1])
    entry = make_struct([value, cast(number, t.UBIGINT)])
    return AggregateCall("list", (entry,), primitive.type, occurs, (SortKey(value),))


def entropy_term(number: Scalar) -> Scalar:
    return call("*", cast(number, t.DOUBLE), call("ln", number))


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
    if value.type != t.INTERVAL:
        return _mean_moment(Call("reinterpret", (finite(value),), t.BIGINT), value.type)
    rows = call("nullif", count(value), 0)
    # What a division leaves of the months is carried into days, and of the days into time.
    result, carried = [], _sum(Call("interval_part", (value, text("months")), t.BIGINT))
    for part, size in (("days", 30), ("micros", t.DAY_MICROS)):
        result.append(cast(call("//", carried, rows), t.INTEGER))
        total = _sum(Call("interval_part", (value, text(part)), t.BIGINT))
        carried = call("+", total, call("*", call("%", carried, rows), size))
    return Call("interval", (*result, cast(call("//", carried, rows), t.BIGINT)), t.INTERVAL)


def _mean_moment(units: Scalar, kind: t.Type) -> Scalar:
    """Of counts of the type's units, rounded."""
    total, rows = _sum(units), call("nullif", count(units), 0)
    rounds_up = call(">", call("%", total, rows), call("//", rows, 2))
    mean = call("+", call("//", total, rows), cast(rounds_up, t.HUGEINT))
    return Call("reinterpret", (cast(mean, t.BIGINT),), kind)


@aggregate("avg", "TIME")
def _average_time(value: Scalar) -> Scalar:
    return cast(_mean_moment(call("epoch_us", value), t.TIMESTAMP), t.TIME)


def _in_utc(value: Scalar) -> Scalar:
    return Call("utc_time", (value,), t.TIME)


def _from_utc(time: Scalar) -> Scalar:
    return cast(call("||", cast(time, t.VARCHAR), "+00"), t.TIMETZ)


aggregate.define("avg", "TIMETZ", lambda value: _from_utc(_average_time(_in_utc(value))))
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


def checked_count(number: Scalar) -> Scalar:
    if not 0 < constant(number, "The number of values").value < _MOST_KEPT:
        raise BindError(f"The number of values must be positive, and less than {_MOST_KEPT:,}.")
    return number


def _top(descending: bool, value: Scalar, number: Scalar) -> AggregateCall:
    """A list of the least or the greatest values."""
    return AggregateCall("top", (value, checked_count(number), Literal(descending, t.BOOLEAN)), t.list_of(value.type))


def _best(descending: bool, skips: tuple[int, ...], value: Scalar, key: Scalar, number: Scalar | None = None) -> Scalar:
    """The value at the least or the greatest key, or a list of several.

    `skips` are the positions of the arguments whose NULLs leave a row out. A NULL key that is left in comes last.
    """
    present = logic.all_of(logic.is_not_null((value, key)[position]) for position in skips)
    if number is None:
        return _same_type("first", value).but(order=(SortKey(key, descending),), filter=present if skips else None)
    nulls_last = [] if 1 in skips else [logic.is_not_null(key) if descending else logic.is_null(key)]
    ranked = _top(descending, logic.only_if(present, make_struct([*nulls_last, key, value])), number)
    return transformed(ranked, lambda entry: field_at(entry, len(nulls_last) + 1))


_WITH_COUNT = "ANY, ANY | ANY, ANY, const BIGINT"
for _name, _descending in (("min", False), ("max", True)):
    aggregate.define(_name, "ANY, const BIGINT", partial(_top, _descending))
    aggregate.define(f"arg_{_name} arg{_name} {_name}_by", _WITH_COUNT, partial(_best, _descending, (0, 1)))
    aggregate.define(f"arg_{_name}_null", "ANY, ANY", partial(_best, _descending, (1,)))
    aggregate.define(f"arg_{_name}_nulls_last", _WITH_COUNT, partial(_best, _descending, ()))


@aggregate("kahan_sum fsum sumkahan", "DOUBLE")
def _careful_sum(value: Scalar) -> Scalar:
    return call("list_sum", AggregateCall("split_sum", (value,), t.list_of(t.DOUBLE)))


aggregate.define("favg", "DOUBLE", lambda value: call("/", _careful_sum(value), count(value)))


@aggregate("weighted_avg wavg", "NUMBER, NUMBER")
def _weighted_average(value: Scalar, weight: Scalar) -> Scalar:
    return call("/", _sum(call("*", value, weight)), _sum(unless_null([value], weight)))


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
    low, high = item("floor"), item("ceil")
    if value.type == t.TIMETZ:
        between = Call("interpolate", (_in_utc(low), _in_utc(high), weight), t.TIME)
        return when(call("=", weight, 0), low, _from_utc(between))
    return Call("interpolate", (low, high, weight), value.type)


@aggregate("median", "ANY")
def _median(value: Scalar) -> Scalar:
    kind = value.type
    if kind == t.TIMESTAMP_NS:  # quantile_cont would drop the nanoseconds
        return _quantile(True, value, double(0.5))
    if kind in (t.TIMESTAMP_S, t.TIMESTAMP_MS):
        return cast(call("quantile_cont", cast(value, t.TIMESTAMP), 0.5), kind)
    continuous = kind.is_numeric or kind in (*t.TEMPORAL, t.INTERVAL, t.UHUGEINT, t.NULL)
    return call("quantile_cont" if continuous else "quantile_disc", value, 0.5)


_CONTINUOUS = " | ".join(f"{kind}, const ANY" for kind in ("NUMBER", "MOMENT", "TIME", "TIMETZ", "INTERVAL"))
aggregate.define("quantile_cont percentile_cont", _CONTINUOUS, partial(_quantile, True))
aggregate.define("quantile_disc quantile percentile_disc", "ANY, const ANY", partial(_quantile, False))
aggregate.define("approx_quantile", "ANY, const ANY", partial(_quantile, False, approximate=True))
aggregate.define("reservoir_quantile", "ANY, const ANY", partial(_quantile, False, approximate=True))
aggregate.define("reservoir_quantile", "ANY, const ANY, const BIGINT", lambda x, q, size: _quantile(False, x, q))


def _comoment(x: Scalar, y: Scalar) -> AggregateCall:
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
