"""PostgreSQL's arrays, of one dimension and counted from 1."""

from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.postgres.numeric import LOOSE
from sqlmr.compiler.dialects.postgres.rules import DIALECT
from sqlmr.compiler.dialects.standard.building import constant_of, define, is_untyped_text
from sqlmr.compiler.dialects.standard.catalog import AGGREGATES, ARRAYS, TABLES, equal
from sqlmr.compiler.dialects.standard.lists import unnested
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import member_of, unless_null
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.errors import BindError

arrays, tables = DIALECT.section(ARRAYS), DIALECT.section(TABLES, "table")
_TWO, _LENGTH = "a T[], b T[]", "len(items)::INTEGER"


def _item(value: Scalar) -> Scalar:
    if value.type.is_sequence:
        raise DIALECT.refusal("An array of several dimensions")
    return value


@arrays("array", " | item ANY...")
def _array(*items: Scalar) -> Scalar:
    return call("list_value", *DIALECT.mixed(list(map(_item, items))))


@arrays("row", "value ANY...")
def _row(*values: Scalar) -> Scalar:
    return make_struct(values, [f"f{number}" for number in range(1, len(values) + 1)])


arrays.define("[]", "items LIST, place BIGINT", "items[CASE WHEN place > 0 THEN place END]")
arrays.define(
    "[:]", "items LIST, low BIGINT, high BIGINT", "list_slice(items, if(low < 1, 1, low), if(high < 0, 0, high))"
)
for _name in ("||", "array_cat"):
    arrays.define(_name, _TWO, "CASE WHEN a IS NOT NULL OR b IS NOT NULL THEN list_concat(a, b) END")
for _name in ("||", "array_append"):
    arrays.define(_name, "items T[], item T", "list_append(items, item)")
for _name in ("||", "array_prepend"):
    arrays.define(_name, "item T, items T[]", "list_prepend(item, items)")
arrays.define("cardinality", "items LIST", _LENGTH)
for _name, _bound in (("array_length", _LENGTH), ("array_upper", _LENGTH), ("array_lower", "1")):
    arrays.define(
        _name, "items LIST, dimension BIGINT", f"CASE WHEN dimension = 1 AND len(items) > 0 THEN {_bound} END"
    )
arrays.define("array_ndims", "items LIST", "CASE WHEN len(items) > 0 THEN 1 END")
arrays.define("array_position", "items T[], item T", "list_position(items, item)")
arrays.define(
    "array_positions",
    "items T[], item T",
    "list_filter(list_transform(items, lambda own, place: if(own IS NOT DISTINCT FROM item, place::INTEGER, 0)),"
    " lambda place: place > 0)",
)
arrays.define("array_remove", "items T[], item T", "list_filter(items, lambda own: own IS DISTINCT FROM item)")
arrays.define(
    "array_replace",
    "items T[], item T, other T",
    "list_transform(items, lambda own: if(own IS NOT DISTINCT FROM item, other, own))",
)
define(
    arrays,
    "trim_array",
    "items LIST, count BIGINT",
    "list_slice(items, 1, len(items) - count)",
    "count NOT BETWEEN 0 AND len(items)",
    "the count is out of range",
)
arrays.define("@>", _TWO, "if(a IS NULL, NULL, list_has_all(a, b) AND list_count(b) = len(b))")
arrays.define("<@", _TWO, "if(b IS NULL, NULL, list_has_all(b, a) AND list_count(a) = len(a))")
arrays.define("&&", _TWO, "list_has_any(a, b)")


@arrays("array_to_string", "items LIST, separator VARCHAR, null_text VARCHAR = NULL")
def _array_to_string(items: Scalar, separator: Scalar, null_text: Scalar) -> Scalar:
    spellings = transformed(items, lambda item: logic.coalesce(DIALECT.output_text(item), null_text))
    return unless_null([items, separator], sql("coalesce(array_to_string(a, b), '')", a=spellings, b=separator))


def _any(symbol: str, value: Scalar, items: Scalar) -> Scalar:
    if is_untyped_text(items) or items.type == t.NULL:
        items = DIALECT.read_as(items, t.list_of(LOOSE if value.type.is_decimal else value.type))
    if not items.type.is_list:
        raise BindError(f"ANY and ALL take a subquery or an array, not {items.type}.")
    if symbol == "=" and constant_of(items):
        value, *listed = DIALECT.compared([value, *[Literal(item, items.type.element) for item in constant_of(items)]])
        return member_of(value, listed)
    tests = transformed(items, lambda item: equal(DIALECT, value, item, symbol))
    return sql("CASE WHEN list_contains(b, true) THEN true WHEN list_count(b) = len(b) THEN false END", b=tests)


for _symbol in ("=", "<>", "<", "<=", ">", ">="):
    arrays.define(f"{_symbol} any", "value ANY, items ANY", partial(_any, _symbol))

DIALECT.section(AGGREGATES, "aggregate").define("array_agg", "value ANY", lambda value: call("list", _item(value)))
tables.define("unnest", "items LIST...", unnested)


@tables("generate_subscripts", "items LIST, dimension BIGINT")
def _subscripts(items: Scalar, dimension: Scalar) -> Scalar:
    places = sql("generate_series(1, if(dimension = 1, len(items), 0))", items=items, dimension=dimension)
    return Rows(cast(places, t.list_of(t.INTEGER)), "generate_subscripts")
