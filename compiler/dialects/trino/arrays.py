"""Trino's arrays, maps and rows."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard.building import define
from sqlmr.compiler.dialects.standard.catalog import ARRAYS, TABLES
from sqlmr.compiler.dialects.standard.lists import unnested
from sqlmr.compiler.dialects.table import Rows, WrittenLambda
from sqlmr.compiler.dialects.trino.rules import DIALECT
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lambdas import lambda_of, transformed
from sqlmr.compiler.functions.lists import field_at, make_struct

arrays, maps, tables = DIALECT.section(ARRAYS), DIALECT.section("Maps"), DIALECT.section(TABLES, "table")

arrays.define("array", " | item ANY...", lambda *items: call("list_value", *DIALECT.mixed(items)))
arrays.define("row", "value ANY...", lambda *values: make_struct(values))
define(
    arrays,
    "[]",
    "items LIST, place BIGINT",
    "items[place]",
    "place NOT BETWEEN 1 AND len(items)",
    "the subscript is out of bounds",
)
define(arrays, "element_at", "items LIST, place BIGINT", "items[place]", "place = 0", "positions count from 1")
arrays.same("cardinality", "items LIST", "len")
for _name in ("||", "concat"):
    arrays.define(_name, "a T[], b T[]", "a || b")
arrays.define(
    "||", "items T[], item T", "CASE WHEN items IS NOT NULL AND item IS NOT NULL THEN list_append(items, item) END"
)
arrays.define(
    "contains",
    "items T[], item T",
    "CASE WHEN list_contains(items,"
    " item) THEN true WHEN item IS NOT NULL AND list_count(items) = len(items) THEN false END",
)
arrays.define(
    "array_position",
    "items T[], item T",
    "CASE WHEN items IS NOT NULL AND item IS NOT NULL THEN coalesce(list_position(items, item), 0)::BIGINT END",
)
arrays.define(
    "array_distinct", "items LIST", "list_filter(items, lambda item, place: list_position(items, item) = place)"
)
arrays.define("array_sort", "items LIST", "list_sort(items, 'ASC', 'NULLS LAST')")
arrays.define(
    "array_remove",
    "items T[], item T",
    "CASE WHEN item IS NOT NULL THEN list_filter(items, lambda own: own IS DISTINCT FROM item) END",
)
for _name in ("min", "max"):
    arrays.define(
        f"array_{_name}", "items LIST", f"CASE WHEN list_count(items) = len(items) THEN list_{_name}(items) END"
    )
arrays.same("reverse", "items LIST", "list_reverse")
arrays.same("flatten", "lists LIST")
define(
    arrays,
    "slice",
    "items LIST, start BIGINT, count BIGINT",
    "list_slice(items, start, if(-start > len(items) OR count = 0, 0, if(start < 0, len(items) + 1,"
    " 0) + start + count - 1))",
    "start = 0 OR count < 0",
    "positions count from 1, and the length cannot be negative",
)


@arrays("array_join", "items LIST, separator VARCHAR")
def _join(items: Scalar, separator: Scalar) -> Scalar:
    spellings = transformed(items, lambda item: DIALECT.cast(item, t.VARCHAR))
    return unless_null([items, separator], sql("coalesce(array_to_string(a, b), '')", a=spellings, b=separator))


def _sequence(start: Scalar, stop: Scalar, step: Scalar | None = None) -> Scalar:
    is_dated = start.type == t.DATE
    unit = sql(f"if(a <= b, 1, -1) * {'INTERVAL 1 DAY' if is_dated else 1}", a=start, b=stop)
    values = call("generate_series", start, stop, step or unit)
    if step and step.type == t.INTERVAL:  # months are counted from the start, and not from the value before
        values = sql("list_transform(items, lambda item, n: a + (n - 1) * step)", items=values, a=start, step=step)
        values = sql(
            "list_filter(items, lambda item: item BETWEEN least(a, b) AND greatest(a, b))",
            items=values,
            a=start,
            b=stop,
        )
    values = checked(values, sql("len(items) = 0", items=values), "The step of sequence leads away from its end.")
    return cast(values, t.list_of(start.type))


arrays.define("sequence", "start BIGINT, stop BIGINT | start BIGINT, stop BIGINT, step BIGINT", _sequence)
arrays.define("sequence", "start DATE, stop DATE | start DATE, stop DATE, step INTERVAL", _sequence)
arrays.define("sequence", "start TIMESTAMP, stop TIMESTAMP, step INTERVAL", _sequence)


def _tests(items: Scalar, function: WrittenLambda) -> Scalar:
    return transformed(items, lambda item: DIALECT.condition(function.apply(item)))


def _quantified(decisive: str, items: Scalar, function: WrittenLambda) -> Scalar:
    formula = (
        f"CASE WHEN list_contains(b, {decisive}) THEN {decisive} WHEN list_count(b) = len(b) THEN NOT {decisive} END"
    )
    return sql(formula, b=_tests(items, function))


_APPLIED = "items LIST, function LAMBDA"
arrays.define("transform", _APPLIED, lambda items, function: transformed(items, function.apply))
arrays.define("filter", _APPLIED, lambda items, f: call("list_filter", items, lambda_of([items.type.element], f.apply)))
arrays.define("any_match", _APPLIED, partial(_quantified, "true"))
arrays.define("all_match", _APPLIED, partial(_quantified, "false"))

maps.same("map", "keys LIST, items LIST")
maps.same("map_keys", "entries MAP")
maps.same("map_values", "entries MAP")
maps.same("cardinality", "entries MAP", returns=t.BIGINT)
maps.same("element_at", "entries MAP, key ANY", "map_extract_value")
define(
    maps,
    "[]",
    "entries MAP, key ANY",
    "map_extract_value(entries, key)",
    "NOT map_contains(entries, key)",
    "the key is not in the map",
)


@tables("unnest", "items LIST... | entries MAP")
def _unnest(*lists: Scalar) -> Scalar:
    """The fields of a row are columns."""
    if lists[0].type.is_map:
        return Rows(call("map_entries", lists[0]))
    if not any(each.type.element.is_struct for each in lists):
        return unnested(*lists)
    if len(lists) > 1:
        raise DIALECT.refusal("UNNEST of several arrays with rows in them")
    kind = lists[0].type.element
    names = kind.names or [f"_col{place}" for place in range(len(kind.children))]
    return Rows(transformed(lists[0], lambda row: make_struct([field_at(row, n) for n in range(len(names))], names)))
