"""Binds the statements that make and remove definitions: what has a name, but is no table."""

from sqlglot import exp

from sqlmr.compiler.binder.context import Context, Scope
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.macros import check_overloads
from sqlmr.compiler.binder.sources import catalog_name
from sqlmr.compiler.catalog import Definition
from sqlmr.compiler.statements import AddDefinition, DropDefinition, Statement
from sqlmr.errors import BindError, did_you_mean


def bind_create_macro(node: exp.Expr, context: Context) -> Statement:
    name = catalog_name(node.this.this)
    if name.lower() in context.catalog.functions:
        raise BindError(f'"{name}" is a function written in Python.', node.this.this.meta["start"])
    check_overloads(Binder(context, Scope()), name, node.expression.expressions)
    return add_definition(node, node.meta["text"], context)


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
    kind, name = node.args["kind"], catalog_name(node.this)
    for each in (kind, "TABLE MACRO") if kind == "MACRO" else (kind,):
        if name.lower() in context.catalog.definitions(each):
            return DropDefinition(each, name)
    if node.args.get("exists"):
        return None
    hint = did_you_mean(name, [each.name for each in context.catalog.definitions(kind).values()])
    raise BindError(f'There is no {kind.lower()} "{name}".{hint}', node.this.meta.get("start"))
