"""Spark's functions of arrays and structs. A subscript counts from 0, and most functions count from 1."""

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Lambda, Literal, Scalar, null
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark import intervals
from sqlmr.compiler.dialects.spark.casts import converted
from sqlmr.compiler.dialects.spark.rules import SPARK, struct_of
from sqlmr.compiler.dialects.table import WrittenLambda
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.lambdas import lambda_of, let, transformed
from sqlmr.compiler.functions.lists import field_at, join_items, make_struct
from sqlmr.compiler.functions.table import constant
from sqlmr.errors import BindError

arrays = SPARK.section("Arrays and structs")
lambdas = SPARK.section("Higher-order functions")

_ITEMS, _WITH_ITEM, _TWO = "items LIST", "items T[], item T", "a T[], b T[]"
_WITH_LAMBDA = "items LIST, function LAMBDA"


def item_at(items: Scalar, index: Scalar) -> Scalar:
    """From 0; NULL outside the array."""
    return sql("items[CASE WHEN index >= 0 THEN index::BIGINT + 1 END]", items=items, index=index)


def _inside(value: Scalar, is_outside: Scalar, items: Scalar, index: Scalar) -> Scalar:
    size = call("length", items)
    return checked(
        value, unless_null([items], is_outside), "The index {} is outside an array of {} items.", index, size
    )


@arrays("[]", "items LIST, index INTEGER")
def _subscript(items: Scalar, index: Scalar) -> Scalar:
    return _inside(
        item_at(items, index), sql("index < 0 OR index >= length(items)", items=items, index=index), items, index
    )


@arrays("try_element_at", "items LIST, index INTEGER")
def try_element_at(items: Scalar, index: Scalar) -> Scalar:
    is_zero = unless_null([items], call("=", index, 0))
    return checked(call("list_extract", items, index), is_zero, "The index of element_at cannot be 0.")


@arrays("element_at", "items LIST, index INTEGER")
def _element_at(items: Scalar, index: Scalar) -> Scalar:
    is_outside = sql("abs(index::BIGINT) > length(items)", items=items, index=index)
    return _inside(try_element_at(items, index), is_outside, items, index)


@arrays("slice", "items LIST, start INTEGER, length INTEGER")
def _slice(items: Scalar, start: Scalar, length: Scalar) -> Scalar:
    first = sql("if(start < 0, length(items) + start + 1, start)", items=items, start=start)
    found = sql(
        "if(first < 1, items[1:0 * length], items[first:first + length - 1])", items=items, first=first, length=length
    )
    is_bad = unless_null([found], sql("start = 0 OR length < 0", start=start, length=length))
    return checked(found, is_bad, "slice cannot start at 0, or have a negative length.")


@arrays("array_insert", "items T[], index INTEGER, item T")
def _insert(items: Scalar, index: Scalar, item: Scalar) -> Scalar:
    """A place beyond either end is reached by padding with NULLs."""
    before = sql("if(index > 0, index - 1, length(items) + index + 1)", items=items, index=index)
    found = sql(
        """CASE WHEN before < 0 THEN [item] || repeat([nothing], -before) || items
            ELSE items[1:before] || repeat([nothing], greatest(before - length(items), 0))
                || [item] || items[before + 1:] END""",
        items=items,
        before=before,
        item=item,
        nothing=null(item.type),
    )
    return checked(found, unless_null([items], call("=", index, 0)), "The index of array_insert cannot be 0.")


def distinct(items: Scalar) -> Scalar:
    """In their order, with one NULL if there is any."""
    return Call("list_unique", (items,), items.type)


@arrays("array_join", "items LIST, separator VARCHAR | items LIST, separator VARCHAR, replacement VARCHAR")
def _join(items: Scalar, separator: Scalar, replacement: Scalar | None = None) -> Scalar:
    texts = converted(items, t.list_of(t.VARCHAR))
    if replacement is None:
        return join_items(texts, separator)
    return unless_null(
        [replacement], join_items(transformed(texts, lambda x: logic.coalesce(x, replacement)), separator)
    )


@arrays("arrays_zip", "items LIST...", reads_call=True)
def _zip(node: exp.Expr, *lists: Scalar) -> Scalar:
    named = exp.Column | exp.Dot | exp.Alias
    names = [each.alias_or_name if isinstance(each, named) else str(n) for n, each in enumerate(node.expressions)]
    rows = transformed(
        call("list_zip", *lists), lambda row: make_struct([field_at(row, n) for n in range(len(lists))], names)
    )
    return unless_null(lists, rows)


@arrays("sort_array", "items LIST, ascending const BOOLEAN = true")
def _sort(items: Scalar, ascending: Scalar) -> Scalar:
    assert isinstance(ascending, Literal)
    if ascending.value is None:
        return null(items.type)
    return call("list_sort", items, *(("ASC", "NULLS FIRST") if ascending.value else ("DESC", "NULLS LAST")))


@arrays("sequence", "start T, stop T | start T, stop T, step ANY")
def _sequence(start: Scalar, stop: Scalar, step: Scalar | None = None) -> Scalar:
    """Each time is the start plus a multiple of the step, so a month after January 31 is followed by March 31."""
    kind = start.type
    if not (kind.is_integer or kind.is_temporal):
        raise BindError(f"sequence takes integers, dates or timestamps, not {kind}.")
    one = Literal(1, t.BIGINT) if kind.is_integer else Literal(t.Interval(days=1), t.INTERVAL)
    step = step or when(call("<=", start, stop), one, call("-", one))
    ends = {"start": start, "stop": stop, "step": step}
    is_bad = sql("(step >= step - step AND start > stop) OR (step <= step - step AND start < stop)", **ends)
    if kind.is_integer:
        found = sql("generate_series(start, stop, if(step = 0, 1, step))", **ends)
    else:
        # With months of 28 days, there are no fewer steps than this.
        size = sql(
            "nullif(months * 28 * 86400 + epoch(step - to_months(months)), 0)",
            step=step,
            months=intervals.part(step, "months"),
        )
        count = sql("coalesce(floor((epoch(stop) - epoch(start)) / size) + 1, 0)::BIGINT", size=size, **ends)
        times = sql("list_transform(generate_series(0, count), lambda n: start + step * n)", count=count, **ends)
        found = sql(
            "list_filter(times, lambda x: x BETWEEN least(start, stop) AND greatest(start, stop))", times=times, **ends
        )
    items = unless_null([start, stop, step], cast(found, t.list_of(kind)))
    return checked(items, is_bad, "The step of a sequence must lead from {} to {}.", start, stop)


@arrays("named_struct", "name ANY, value ANY...")
def _named_struct(*pairs: Scalar) -> Scalar:
    if len(pairs) % 2:
        raise BindError("named_struct takes a name and a value for each field.")
    return make_struct(pairs[1::2], [str(constant(name, "The name of a field").value) for name in pairs[::2]])


arrays.define("struct", "value ANY...", lambda node, *values: struct_of(values, node.expressions), reads_call=True)
arrays.define("[]", "fields STRUCT, name const VARCHAR", partial(call, "struct_extract"))
arrays.same("array", " | item T...", "list_value")
arrays.define("get", "items LIST, index INTEGER", item_at)
arrays.define("size, cardinality", _ITEMS, "length(items)::INTEGER")
arrays.define("array_size", _ITEMS, "length(items)::INTEGER")
arrays.define(
    "array_contains",
    _WITH_ITEM,
    """CASE WHEN item IS NULL THEN NULL WHEN list_contains(items, item) THEN true
        WHEN list_count(items) = length(items) THEN false END""",
)
arrays.define(
    "arrays_overlap",
    _TWO,
    """CASE WHEN list_has_any(a, b) THEN true WHEN length(a) * length(b) = 0 THEN false
        WHEN list_count(a) + list_count(b) = length(a) + length(b) THEN false END""",
)
arrays.define(
    "array_position",
    _WITH_ITEM,
    "CASE WHEN items IS NOT NULL AND item IS NOT NULL THEN coalesce(list_position(items, item), 0)::BIGINT END",
)
arrays.define("array_append", _WITH_ITEM, "items || [item]")
arrays.define("array_prepend", _WITH_ITEM, "[item] || items")
arrays.define(
    "array_remove",
    _WITH_ITEM,
    "CASE WHEN item IS NOT NULL THEN list_filter(items, lambda x: x IS DISTINCT FROM item) END",
)
arrays.define("array_compact", _ITEMS, lambda items: Call("list_drop_nulls", (items,), items.type))
arrays.define("array_distinct", _ITEMS, distinct)
arrays.define("array_union", _TWO, lambda a, b: distinct(call("||", a, b)))
for _name, _test in (("array_intersect", "IS NOT NULL"), ("array_except", "IS NULL")):
    _formula = f"CASE WHEN b IS NOT NULL THEN list_filter(a, lambda x: list_position(b, x) {_test}) END"
    arrays.define(_name, _TWO, partial(lambda formula, a, b: sql(formula, a=distinct(a), b=b), _formula))
arrays.same("array_min", _ITEMS, "list_min")
arrays.same("array_max", _ITEMS, "list_max")
arrays.define("array_repeat", "item ANY, times INTEGER", "repeat([item], if(times < 0, 0, times))")
arrays.define("flatten", "arrays LIST", "CASE WHEN list_count(arrays) = length(arrays) THEN flatten(arrays) END")
arrays.same("reverse", _ITEMS, "list_reverse")

# Higher-order functions


def _over_items(items: Scalar, function: WrittenLambda, finish: Callable[[Scalar], Scalar] = lambda x: x) -> Lambda:
    """A second parameter is the index, from 0."""
    if function.arity == 2:
        index = partial(sql, "(position - 1)::INTEGER")
        return lambda_of([items.type.element, t.BIGINT], lambda x, n: finish(function.apply(x, index(position=n))))
    return lambda_of([items.type.element], lambda x: finish(function.apply(x)))


def _tests(items: Scalar, function: WrittenLambda) -> Scalar:
    return transformed(items, lambda item: SPARK.condition(function.apply(item)))


@lambdas(
    "aggregate, reduce", "items LIST, start ANY, merge LAMBDA | items LIST, start ANY, merge LAMBDA, finish LAMBDA"
)
def _aggregate(items: Scalar, start: Scalar, merge: WrittenLambda, finish: WrittenLambda | None = None) -> Scalar:
    def step(total: Scalar, item: Scalar) -> Scalar:
        result = merge.apply(total, item)
        if result.type.is_numeric and result.type != start.type:
            raise BindError(f"aggregate starts with {start.type}, but its lambda gives {result.type}. Add a cast.")
        return converted(result, start.type)

    total = call("list_reduce", items, lambda_of([start.type, items.type.element], step), start)
    return unless_null([items], let([total], finish.apply)) if finish else total


@lambdas("zip_with", "a LIST, b LIST, function LAMBDA")
def _zip_with(a: Scalar, b: Scalar, function: WrittenLambda) -> Scalar:
    pairs = call("list_zip", a, b)
    return unless_null([a, b], transformed(pairs, lambda pair: function.apply(field_at(pair, 0), field_at(pair, 1))))


@lambdas("array_sort", "items LIST | items LIST, comparison LAMBDA")
def _sort_by(items: Scalar, comparison: WrittenLambda | None = None) -> Scalar:
    """An item's place follows from the number of those that compare as less."""
    if comparison is None:
        return call("list_sort", items, "ASC", "NULLS LAST")

    def rank(item: Scalar) -> Scalar:
        return call("list_sum", transformed(items, lambda other: call("<", comparison.apply(other, item), 0)))

    return call("list_select", items, call("list_grade_up", transformed(items, rank)))


lambdas.define("transform", _WITH_LAMBDA, lambda items, f: call("list_transform", items, _over_items(items, f)))
lambdas.define(
    "filter",
    "items LIST, test LAMBDA",
    lambda items, f: call("list_filter", items, _over_items(items, f, SPARK.condition)),
)
_DECIDED = "CASE WHEN list_contains(tests, {0}) THEN {0} WHEN list_count(tests) = length(tests) THEN NOT {0} END"
lambdas.define("exists", "items LIST, test LAMBDA", lambda *args: sql(_DECIDED.format("true"), tests=_tests(*args)))
lambdas.define("forall", "items LIST, test LAMBDA", lambda *args: sql(_DECIDED.format("false"), tests=_tests(*args)))
