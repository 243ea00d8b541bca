"""Binds a statement."""

from collections.abc import Mapping

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.algebra.scalars import Literal, text
from sqlmr.compiler.binder.changes import bind_copy, bind_insert, bind_rewrite
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.definitions import bind_cache, bind_create, bind_drop, bind_refresh
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.named import bind_create_macro, bind_create_type, bind_drop_definition
from sqlmr.compiler.binder.options import bind_options
from sqlmr.compiler.binder.paging import computed_now
from sqlmr.compiler.binder.queries import bind_query, with_ctes
from sqlmr.compiler.binder.sources import find, find_table
from sqlmr.compiler.catalog import Catalog, View
from sqlmr.compiler.explain import FORMATS
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statements import Analyze, Configure, Explain, SetVariable, Statement, Vacuum, WithQuery
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.compiler.statistics.histograms import KINDS
from sqlmr.errors import BindError


def bind(node: exp.Expr, catalog: Catalog, settings: Settings, parameters: Mapping[str, Literal]) -> Statement:
    context = Context(catalog, settings, parameters, bind_query)
    statement = _bind(node, context)
    query = statement.query if isinstance(statement, WithQuery) else statement
    # A column still unresolved is an aggregate that a subquery lent to a clause which can have none.
    if isinstance(query, Query) and query.plan.free:
        raise BindError("An aggregate of the outer query's columns cannot be used in this clause.")
    return statement


def _bind(node: exp.Expr, context: Context) -> Statement:
    if isinstance(node, exp.Insert | exp.Update | exp.Delete) and node.args.get("with_"):
        context = with_ctes(node.args["with_"], context, None)
    match node:
        case exp.Create(kind="TYPE"):
            return bind_create_type(node, context)
        case exp.Create(kind="MACRO" | "TABLE MACRO"):
            return bind_create_macro(node, context)
        case exp.Drop(kind="MACRO" | "TABLE MACRO" | "TYPE"):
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
        case exp.SetItem() if node.args.get("kind") == "VARIABLE":
            return _set_variable(node, context)
        case exp.SetItem():
            return _set(node, context)
        case exp.Analyze():
            return _analyze(node, context)
        case exp.Describe():
            return _explain(node, context)
    return context.bind(node, None)


def _set_variable(node: exp.Expr, context: Context) -> Statement:
    if not node.expressions:
        return SetVariable(node.name, None)
    [written] = node.expressions
    value = text(written.name) if isinstance(written, exp.Column) else Binder(context, Scope()).plain(written, "SET")
    if value.type.has_nanos:  # a literal holds microseconds, so the variable keeps the text
        return SetVariable(node.name, cast(computed_now(cast(value, t.VARCHAR), context), value.type))
    return SetVariable(node.name, computed_now(value, context).but(adaptable=False))


def _set(node: exp.Expr, context: Context) -> Statement:
    with pointing_at(node):
        if not node.expressions:
            return Configure(context.settings.reset(node.name))
        [written] = node.expressions
        if isinstance(written, exp.Column):
            return Configure(context.settings.set(node.name, ".".join(part.name for part in written.parts)))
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
