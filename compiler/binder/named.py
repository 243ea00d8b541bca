"""Binds the statements that make and remove definitions: what has a name, but is no table."""

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.context import Context, Scope
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.macros import check_overloads
from sqlmr.compiler.binder.names import catalog_name
from sqlmr.compiler.binder.type_names import is_built_in, type_of
from sqlmr.compiler.catalog import Definition, Field
from sqlmr.compiler.modification import rows_for
from sqlmr.compiler.statements import AddDefinition, DropDefinition, Statement
from sqlmr.errors import BindError, did_you_mean


def bind_create_macro(node: exp.Expr, context: Context) -> Statement:
    name = catalog_name(node.this.this)
    if name.lower() in context.catalog.functions:
        raise BindError(f'"{name}" is a function written in Python.', node.this.this.meta["start"])
    check_overloads(Binder(context, Scope()), name, node.expression.expressions)
    return add_definition(node, node.meta["text"], context)


def bind_create_type(node: exp.Expr, context: Context) -> Statement:
    """The type is kept spelt out. A table holds its own copy of it, so dropping the name changes no table."""
    name = catalog_name(node.this.this)
    if is_built_in(name):
        raise BindError(f'"{name}" is a built-in type.', node.this.this.meta["start"])
    if isinstance(node.expression, exp.DataType):
        if (kind := type_of(node.expression, context.catalog)) == t.NULL:
            raise BindError("NULL is no type to give a name to.")
    else:
        kind = _enum_from(context.bind(node.expression, None), context)
    return add_definition(node, f"CREATE TYPE defined AS {kind}", context)


def _enum_from(query: Query, context: Context) -> t.Type:
    """The labels are the query's values in their order, without NULLs and repetitions."""
    if len(query.columns) != 1:
        raise BindError(f"The query of an ENUM must give one column, not {len(query.columns)}.")
    rows = context.catalog.fetch(rows_for([Field("label", t.VARCHAR)], query.plan, query.columns))
    return t.enum_of(dict.fromkeys(label for (label,) in rows if label is not None))


def add_definition(node: exp.Expr, text: str, context: Context) -> Statement:
    """What a CREATE statement comes to. `text` is the statement to keep."""
    kind, name, replace = node.args["kind"], catalog_name(node.this.this), bool(node.args.get("replace"))
    if name.lower() in context.catalog.definitions(kind):
        if node.args.get("exists"):
            return None
        if not replace:
            raise BindError(f'The {kind.lower()} "{name}" already exists.', node.this.this.meta["start"])
    return AddDefinition(Definition(kind, name, text), replace, bool(node.args.get("temporary")))


def bind_drop_definition(node: exp.Expr, context: Context) -> Statement:
    """DROP MACRO takes a table macro if there is no scalar one of that name."""
    kind, name = node.args["kind"], catalog_name(written := node.args["tables"][0])
    for each in (kind, "TABLE MACRO") if kind == "MACRO" else (kind,):
        if name.lower() in context.catalog.definitions(each):
            return DropDefinition(each, name)
    if node.args.get("exists"):
        return None
    hint = did_you_mean(name, [each.name for each in context.catalog.definitions(kind).values()])
    raise BindError(f'There is no {kind.lower()} "{name}".{hint}', written.meta.get("start"))
