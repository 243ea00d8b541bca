"""Binds a statement."""

import datetime as dt
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Values
from sqlmr.compiler.algebra.scalars import Column, Literal
from sqlmr.compiler.binder.changes import bind_copy, bind_insert, bind_rewrite, find_table
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.definitions import bind_cache, bind_create, bind_drop, bind_refresh
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.named import bind_create_macro, bind_drop_definition
from sqlmr.compiler.binder.options import bind_options
from sqlmr.compiler.binder.queries import bind_query
from sqlmr.compiler.binder.sources import find
from sqlmr.compiler.catalog import Catalog, Field, View
from sqlmr.compiler.explain import FORMATS
from sqlmr.compiler.explain.statistics import show_statistics
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statements import Analyze, Configure, Explain, Statement, Vacuum, WithQuery
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.compiler.statistics.histograms import KINDS
from sqlmr.errors import BindError, UnsupportedError

_DESCRIPTION = ("column_name", "column_type", "null", "key", "default", "extra")


def bind(node: exp.Expr, catalog: Catalog, settings: Settings, parameters: Mapping[str, Literal]) -> Statement:
    context = Context(catalog, settings, parameters, dt.datetime.now(dt.UTC).replace(tzinfo=None), bind_query)
    statement = _bind(node, context)
    query = statement.query if isinstance(statement, WithQuery) else statement
    # A column still unresolved is an aggregate that a subquery lent to a clause which can have none.
    if isinstance(query, Query) and query.plan.free:
        raise BindError("An aggregate of the outer query's columns cannot be used in this clause.")
    return statement


def _bind(node: exp.Expr, context: Context) -> Statement:
    match node:
        case exp.Create(kind="TYPE") | exp.Drop(kind="TYPE"):
            raise UnsupportedError(f"{node.key.upper()} TYPE is not supported.")
        case exp.Create(kind="MACRO" | "TABLE MACRO"):
            return bind_create_macro(node, context)
        case exp.Drop(kind="MACRO" | "TABLE MACRO"):
            return bind_drop_definition(node, context)
        case exp.Create():
            return bind_create(node, context)
        case exp.Insert():
            return bind_insert(node, context)
        case exp.Update() | exp.Delete() | exp.Alter():
            return bind_rewrite(node, context)
        case exp.Copy():
            return bind_copy(node, context)
        case exp.Drop():
            return bind_drop(node, context)
        case exp.Refresh():
            return bind_refresh(node, context)
        case exp.Cache() | exp.Uncache():
            return bind_cache(node, context)
        case exp.Command(this="VACUUM"):
            return Vacuum(find(node.expression, context).name if node.expression else None)
        case exp.SetItem():
            return _set(node, context)
        case exp.Analyze():
            return _analyze(node, context)
        case exp.Show(this="STATS"):
            return show_statistics(find_table(node.args["target"], context))
        case exp.Show(this="INDEXES"):
            return text_rows(("name", "table", "key", "includes"), sorted(context.catalog.indexes()))
        case exp.Show():
            return text_rows(("name",), [(name,) for name in sorted(context.catalog.names())])
        case exp.Describe() if node.args.get("kind"):
            return _explain(node, context)
        case exp.Describe():
            return _describe(node.this, context.uncached())
    return context.bind(node, None)


def text_rows(names: tuple[str, ...], rows: Sequence[tuple[str | None, ...]]) -> Query:
    columns = tuple(Column(name, t.VARCHAR) for name in names)
    return Query(Values(columns, list(rows)), columns, names)


def _set(node: exp.Expr, context: Context) -> Statement:
    with pointing_at(node):
        if not node.expressions:
            return Configure(context.settings.reset(node.name))
        [written] = node.expressions
        if isinstance(written, exp.Column):
            return Configure(context.settings.set(node.name, written.name))
        value = Binder(context, Scope()).bind(written)
        if not isinstance(value, Literal):
            raise BindError("A setting needs a constant.")
        return Configure(context.settings.set(node.name, value.value))


def _analyze(node: exp.Expr, context: Context) -> Statement:
    options = bind_options(node.args.get("properties"), context, {"buckets": t.BIGINT, "histogram": t.VARCHAR})
    buckets, kind = options.get("buckets", 20), options.get("histogram", KINDS[0]).lower()
    if not 1 <= buckets <= 10_000 or kind not in KINDS:
        raise BindError(f"ANALYZE takes 1 to 10,000 buckets, and the histogram {' or '.join(map(repr, KINDS))}.")
    if node.this:
        return Analyze((find_table(node.this, context),), buckets, kind)
    found = map(context.catalog.find, context.catalog.names())
    return Analyze(tuple(each for each in found if each and not isinstance(each, View | DeclaredTable)), buckets, kind)


def _explain(node: exp.Expr, context: Context) -> Statement:
    words = node.text("style").split()
    style = words[words.index("FORMAT") + 1].lower() if "FORMAT" in words else "text"
    if style not in FORMATS:
        raise BindError(f"The format of EXPLAIN must be one of {', '.join(FORMATS)}.")
    return Explain(context.bind(node.this, None), "ANALYZE" in words, "VERBOSE" in words, style)


def _describe(node: exp.Expr, context: Context) -> Statement:
    query = context.bind(node, None)
    fields: Sequence[Field] = [Field(n, c.type) for n, c in zip(query.names, query.columns, strict=True)]
    table = getattr(query.plan, "table", None)
    if table and query.names == tuple(field.name for field in table.fields):
        fields = table.fields
    rows = [
        (
            f.name,
            str(f.type),
            "NO" if f.not_null else "YES",
            None,
            spell(f.default) if f.default else None,
            None,
        )
        for f in fields
    ]
    return text_rows(_DESCRIPTION, rows)
