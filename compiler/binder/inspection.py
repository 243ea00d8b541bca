"""Binds the queries about tables and the session: DESCRIBE, SUMMARIZE and SHOW."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Values
from sqlmr.compiler.algebra.scalars import Column, Literal
from sqlmr.compiler.binder.context import Context, Scope
from sqlmr.compiler.binder.history import describe_history
from sqlmr.compiler.binder.names import find_schema, find_table, schema_names, split_name
from sqlmr.compiler.binder.paging import computed_now
from sqlmr.compiler.binder.saved import tree_of
from sqlmr.compiler.binder.schemas import written_schema
from sqlmr.compiler.binder.sources import rows_of
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.explain.statistics import show_statistics
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.rewrites import rewrite
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.compiler.schema import TableSchema

_DESCRIPTION = ("column_name", "column_type", "null", "key", "default", "extra")
_DATABASE = "memory"  # as current_database() gives it
_TEXTS = t.list_of(t.VARCHAR)
_NO_TEXT = "NULL::VARCHAR"


def text_rows(names: tuple[str, ...], rows: Sequence[tuple[str | None, ...]]) -> Query:
    return _rows(dict.fromkeys(names, t.VARCHAR), rows)


def _rows(kinds: dict[str, t.Type], rows: Sequence[tuple[Any, ...]]) -> Query:
    columns = tuple(Column(name, kind) for name, kind in kinds.items())
    return Query(Values(columns, list(rows)), columns, tuple(kinds))


def describe(node: exp.Expr, context: Context, outer: Scope | None) -> Query:
    query = context.uncached().bind(node.this, outer)
    schema = TableSchema(tuple(Field(n, c.type) for n, c in zip(query.names, query.columns, strict=True)))
    table = getattr(query.plan, "table", None)
    if table and query.names == tuple(field.name for field in table.fields):
        schema = table.schema
    keys = sorted(schema.keys, key=lambda key: key.is_primary)
    marks = {name: "PRI" if key.is_primary else "UNI" for key in keys for name in key.columns}
    rows = [
        (
            f.name,
            str(f.type),
            "NO" if f.not_null else "YES",
            marks.get(f.name),
            spell(tree_of(f.default)) if f.default else None,
            None,
        )
        for f in schema.fields
    ]
    return text_rows(_DESCRIPTION, rows)


def summarize(node: exp.Expr, context: Context, outer: Scope | None) -> Query:
    """One aggregation gives a list for each measure, with an item for each column. The lists are then unnested."""
    query = context.bind(node.this, outer)
    names = tuple(f"c{place}" for place in range(len(query.columns)))
    measures = [_measures(name, column.type) for name, column in zip(names, query.columns, strict=True)]
    lists = [f'unnest([{", ".join(each[measure] for each in measures)}]) AS "{measure}"' for measure in measures[0]]
    sql = f"SELECT unnest($names) AS column_name, unnest($types) AS column_type, {', '.join(lists)} FROM summarized"
    types = tuple(str(column.type) for column in query.columns)
    inside = dataclasses.replace(
        context,
        ctes={"summarized": lambda: dataclasses.replace(query, names=names)},
        parameters={"names": Literal(query.names, _TEXTS), "types": Literal(types, _TEXTS)},
        in_built_in=True,
    )
    return inside.bind(rewrite(grammar.parse(sql)[0]), None)


def _measures(column: str, kind: t.Type) -> dict[str, str]:
    has_mean = kind.is_numeric or kind.is_timestamp or kind in (t.DATE, t.TIME, t.TIMESTAMP_NS)
    mean = f"avg(DATE '1970-01-01' + {column})::TIME" if kind == t.TIME else f"avg({column})"
    if kind.has_infinity:  # which is then the mean, unless both are there
        ends = f"list_distinct(list_filter([min({column}), max({column})], lambda x: isinf(x)))"
        finite = f"{mean} FILTER (isfinite({column}))"
        mean = f"CASE len({ends}) WHEN 0 THEN ({finite})::VARCHAR WHEN 1 THEN {ends}[1]::VARCHAR END"
    return {
        "min": f"min({column})::VARCHAR",
        "max": f"max({column})::VARCHAR",
        "approx_unique": f"approx_count_distinct({column})",
        "avg": f"({mean})::VARCHAR" if has_mean else _NO_TEXT,
        "std": f"stddev({column})::VARCHAR" if kind.is_numeric else _NO_TEXT,
        **{f"q{n}": f"approx_quantile({column}, 0.{n})::VARCHAR" if has_mean else _NO_TEXT for n in (25, 50, 75)},
        "count": "count(*)",
        "null_percentage": f"(100 - 100 * count({column}) / nullif(count(*), 0))::DECIMAL(9, 2)",
    }


def show(node: exp.Expr, context: Context) -> Query:
    catalog = context.catalog
    match node.name:
        case "STATS":
            return show_statistics(find_table(node.args["target"], context))
        case "INDEXES":
            indexes = [(i.name, i.table, ", ".join(i.keys), ", ".join(i.included or "*")) for i in catalog.indexes()]
            return text_rows(("name", "table", "key", "includes"), sorted(indexes))
        case "HISTORY":
            return describe_history(node.args["target"], context)
        case "VARIABLES":
            spelt = {name: computed_now(cast(v, t.VARCHAR), context).value for name, v in catalog.variables.items()}
            rows = [(name, spelt[name], str(catalog.variables[name].type)) for name in sorted(spelt)]
            return text_rows(("name", "value", "type"), rows)
        case "DATABASES":
            return text_rows(("database_name",), [(_DATABASE,)])
        case "SCHEMAS":
            current = (*context.settings.search_path, "main")[0].lower()
            schemas = [(_DATABASE, n, n.lower() == current) for n in sorted(["main", *schema_names(catalog).values()])]
            return _rows({"database_name": t.VARCHAR, "schema_name": t.VARCHAR, "current": t.BOOLEAN}, schemas)
        case "ALL TABLES":
            return _all_tables(context)
    names = list(catalog.names())
    if written := node.args.get("target"):
        schema = find_schema(written_schema(written), catalog).lower()
        names = [own for its_schema, own in map(split_name, names) if its_schema.lower() == schema]
    return text_rows(("name",), [(name,) for name in sorted(names)])


def _all_tables(context: Context) -> Query:
    rows = []
    for name in sorted(context.catalog.names()):
        if found := context.catalog.find(name):
            query = rows_of(found, context.uncached())
            rows.append((name, query.names, tuple(str(column.type) for column in query.columns)))
    return _rows({"name": t.VARCHAR, "column_names": _TEXTS, "column_types": _TEXTS}, rows)
