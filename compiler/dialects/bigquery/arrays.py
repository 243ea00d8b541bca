"""BigQuery's arrays and structs."""

from sqlglot import exp

from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.bigquery.rules import DIALECT
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard.building import define
from sqlmr.compiler.dialects.standard.catalog import ARRAYS, TABLES
from sqlmr.compiler.dialects.standard.lists import unnested
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lists import make_struct

arrays, tables = DIALECT.section(ARRAYS), DIALECT.section(TABLES, "table")

arrays.define("array", " | item ANY...", lambda *items: call("list_value", *DIALECT.mixed(items)))
for _word, _first in (("", 0), ("offset", 0), ("ordinal", 1)):
    _item = f"items[CASE WHEN place >= {_first} THEN place + {1 - _first} END]"
    _is_outside = f"place - {_first} NOT BETWEEN 0 AND len(items) - 1"
    define(arrays, f"[{_word}]", "items LIST, place BIGINT", _item, _is_outside, "the subscript is out of bounds")
    if _word:
        arrays.define(f"[safe_{_word}]", "items LIST, place BIGINT", _item)
arrays.same("array_length", "items LIST", "len")
arrays.same("array_reverse", "items LIST", "list_reverse")
arrays.define("||", "a T[], b T[]", "a || b")
arrays.define("array_concat", "items T[]...", lambda *lists: unless_null(lists, call("list_concat", *lists)))
arrays.define(
    "array_to_string",
    "items VARCHAR[], separator VARCHAR",
    "CASE WHEN items IS NOT NULL AND separator IS NOT NULL THEN coalesce(array_to_string(items, separator), '') END",
)
define(
    arrays,
    "generate_array",
    "start BIGINT, stop BIGINT, step BIGINT = 1",
    "generate_series(start, stop, step)",
    "step = 0",
    "the step is zero",
)
arrays.define(
    "generate_date_array",
    "start DATE, stop DATE, step INTERVAL = INTERVAL 1 DAY",
    "generate_series(start, stop, step)::DATE[]",
)


@arrays("struct", "value ANY...", reads_call=True)
def _struct(node: exp.Expr, *values: Scalar) -> Scalar:
    names = [each.alias_or_name if isinstance(each, exp.Alias | exp.Column) else "" for each in node.expressions]
    return make_struct(values, [name or f"_field_{place}" for place, name in enumerate(names, 1)])


tables.define("unnest", "items LIST", unnested)
# Without an alias, the fields of a struct are columns.
tables.define("unnest unnamed", "items LIST", lambda items: Rows(items, "" if items.type.element.names else "f0_"))
tables.define(
    "unnest with offset",
    "items LIST",
    lambda items: Rows(sql("list_transform(items, lambda item, n: {'unnest': item, 'offset': n - 1})", items=items)),
)
