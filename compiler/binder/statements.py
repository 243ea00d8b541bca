"""Binds a statement."""

from collections.abc import Mapping

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.algebra.scalars import Literal, Scalar, text
from sqlmr.compiler.binder import external_tables
from sqlmr.compiler.binder.alterations import bind_alter
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.copy import bind_copy
from sqlmr.compiler.binder.definitions import bind_cache, bind_create, bind_drop, bind_refresh
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.history import bind_vacuum, earlier_version
from sqlmr.compiler.binder.inserts import bind_insert
from sqlmr.compiler.binder.modifications import bind_merge, bind_update_or_delete
from sqlmr.compiler.binder.named import bind_create_macro, bind_create_type, bind_drop_definition
from sqlmr.compiler.binder.names import find, find_table
from sqlmr.compiler.binder.options import bind_options
from sqlmr.compiler.binder.paging import computed_now
from sqlmr.compiler.binder.properties import bind_set_property, is_setting, unquoted
from sqlmr.compiler.binder.queries import bind_query, with_ctes
from sqlmr.compiler.binder.schemas import bind_create_schema, bind_drop_schema, bind_use, with_search_path
from sqlmr.compiler.binder.targets import changeable
from sqlmr.compiler.catalog import Catalog, View
from sqlmr.compiler.explain import FORMATS
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.modification import scan
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statements import (
    Alter,
    Analyze,
    Begin,
    Configure,
    End,
    Explain,
    ExplainOptions,
    Restore,
    SetVariable,
    Statement,
    WithQuery,
)
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.compiler.statistics.histograms import KINDS
from sqlmr.errors import BindError, UnsupportedError
from sqlmr.grammar import nodes

_CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)


def bind(node: exp.Expr, catalog: Catalog, settings: Settings, parameters: Mapping[str, Literal]) -> Statement:
    context = Context(catalog, settings, parameters, bind_query)
    statement = _bind(node, context)
    query = statement.query if isinstance(statement, WithQuery) else statement
    # A column still unresolved is an aggregate that a subquery lent to a clause which can have none.
    if isinstance(query, Query) and query.plan.free:
        raise BindError("An aggregate of the outer query's columns cannot be used in this clause.")
    return statement


def _bind(node: exp.Expr, context: Context) -> Statement:
    context = context.at(node)
    if isinstance(node, _CHANGES) and node.args.get("with_"):
        context = with_ctes(node.args["with_"], context, None)
    match node:
        case exp.Create(kind="TYPE"):
            return bind_create_type(node, context)
        case exp.Create(kind="MACRO" | "TABLE MACRO"):
            return bind_create_macro(node, context)
        case exp.Drop(kind="MACRO" | "TABLE MACRO" | "TYPE"):
            return bind_drop_definition(node, context)
        case exp.Create(kind="SCHEMA"):
            return bind_create_schema(node, context)
        case exp.Drop(kind="SCHEMA"):
            return bind_drop_schema(node, context)
        case exp.Use():
            return bind_use(node, context)
        case exp.Create():
            return bind_create(node, context)
        case exp.Insert(this=nodes.Files()):
            return external_tables.bind_insert_directory(node, context)
        case exp.Insert() if view := external_tables.find_external(node.this.this, context):
            return external_tables.bind_insert_external(node, view, context)
        case exp.Insert():
            return bind_insert(node, context)
        case exp.LoadData():
            return external_tables.bind_load(node, context)
        case nodes.Relist():  # each query lists a table's files
            find(node.this, context)
            return None
        case exp.Update() | exp.Delete() | exp.TruncateTable():
            return bind_update_or_delete(node, context)
        case exp.Merge():
            return bind_merge(node, context)
        case exp.Alter():
            return bind_alter(node, context)
        case nodes.Optimize():
            table = changeable(node.this, context)
            return Alter(table, Operation.OPTIMIZE, table.schema, scan(table), is_rewrite=True)
        case nodes.Restore():
            return Restore(changeable(node.this, context), *earlier_version(node.this, node.args["when"], context))
        case exp.Transaction():
            return Begin("READ ONLY" in (node.args.get("modes") or ()))
        case exp.Commit() | exp.Rollback():
            return End(commits=isinstance(node, exp.Commit))
        case nodes.CopyTo():
            return bind_copy(node, context)
        case exp.Drop():
            return bind_drop(node, context)
        case nodes.Refresh():
            return bind_refresh(node, context)
        case nodes.Cache() | exp.Uncache():
            return bind_cache(node, context)
        case nodes.Vacuum():
            return bind_vacuum(node, context)
        case nodes.SetVariable():
            return _set_variable(node, context)
        case nodes.SetProperty() if not is_setting(node.name):
            return bind_set_property(node, context)
        case nodes.Set():
            return _set(node, context)
        case nodes.Analyze():
            return _analyze(node, context)
        case nodes.Explain():
            return _explain(node, context)
    return context.bind(node, None)


def _set_variable(node: exp.Expr, context: Context) -> Statement:
    if (written := node.expression) is None:
        return SetVariable(node.name, None)
    value = text(written.name) if isinstance(written, exp.Column) else Binder(context, Scope()).plain(written, "SET")
    if value.type.has_nanos:  # a literal holds microseconds, so the variable keeps the text
        return SetVariable(node.name, cast(computed_now(cast(value, t.VARCHAR), context), value.type))
    return SetVariable(node.name, computed_now(value, context).but(adaptable=False))


def _set(node: exp.Expr, context: Context) -> Statement:
    with pointing_at(node):
        if (written := node.expression) is None:
            return Configure(context.settings.reset(node.name))
        if isinstance(node, nodes.SetProperty):
            value: Scalar = text(unquoted(written.name))
        elif isinstance(written, exp.Column):
            value = text(".".join(part.name for part in written.parts))
        else:
            value = Binder(context, Scope()).bind(written)
        if not isinstance(value, Literal):
            raise BindError("A setting needs a constant.")
        settings = context.settings.set(node.name, value.value)
        is_new_path = settings.search_path != context.settings.search_path
        return with_search_path(settings.search_path, context) if is_new_path else Configure(settings)


def _analyze(node: exp.Expr, context: Context) -> Statement:
    options = bind_options(node.args.get("properties"), context, {"buckets": t.BIGINT, "histogram": t.VARCHAR})
    buckets, kind = options.get("buckets", 20), options.get("histogram", KINDS[0]).lower()
    if not 1 <= buckets <= 10_000 or kind not in KINDS:
        raise BindError(f"ANALYZE takes 1 to 10,000 buckets, and the histogram {' or '.join(map(repr, KINDS))}.")
    if node.this and external_tables.find_external(node.this, context):  # its files are sampled as they are read
        return None
    if node.this:
        return Analyze((find_table(node.this, context),), buckets, kind)
    found = map(context.catalog.find, context.catalog.names())
    return Analyze(tuple(each for each in found if each and not isinstance(each, View | DeclaredTable)), buckets, kind)


def _explain(node: exp.Expr, context: Context) -> Statement:
    words = node.text("style").split()
    style = words[words.index("FORMAT") + 1].lower() if "FORMAT" in words else "text"
    if style not in FORMATS:
        raise BindError(f"The format of EXPLAIN must be one of {', '.join(FORMATS)}.")
    if isinstance(node.this, _CHANGES) and "ANALYZE" in words:
        raise UnsupportedError(f"EXPLAIN ANALYZE of {node.this.key.upper()} is not supported. Leave ANALYZE out.")
    explained = _bind(node.this, context)
    query = explained.query if isinstance(explained, WithQuery) else explained
    assert isinstance(query, Query)
    return Explain(query, ExplainOptions("ANALYZE" in words, "VERBOSE" in words, "TRACE" in words), style)
