"""Binds CREATE SCHEMA, DROP SCHEMA and USE."""

import dataclasses
from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.binder.context import Context, pointing_at, schema_of
from sqlmr.compiler.binder.names import find_schema, schema_names
from sqlmr.compiler.catalog import Definition
from sqlmr.compiler.statements import AddDefinition, Configure, Drop, DropDefinition, Several, Statement
from sqlmr.errors import BindError

_MOST_LISTED = 10


def written_schema(node: exp.Expr) -> str:
    """Empty for the default one."""
    return schema_of(name for part in ("catalog", "db", "this") if (name := node.text(part)))


def bind_create_schema(node: exp.Expr, context: Context) -> Statement:
    name = written_schema(written := node.this.find(exp.Table))
    if name and name.lower() not in schema_names(context.catalog):
        return AddDefinition(Definition("SCHEMA", name, node.meta["text"]), replace=False, temporary=False)
    if node.args.get("exists"):
        return None
    if not node.args.get("replace"):
        raise BindError(f'The schema "{name or written.text("db")}" already exists.', written.meta.get("start"))
    _contents(name, context, cascade=False)
    return None


def bind_drop_schema(node: exp.Expr, context: Context) -> Statement:
    [written] = node.args["tables"]
    name, catalog = written_schema(written), context.catalog
    if node.args.get("exists") and name and name.lower() not in schema_names(catalog):
        return None
    with pointing_at(written):
        contents = _contents(find_schema(name, catalog), context, cascade=bool(node.args.get("cascade")))
    if name.lower() in catalog.definitions("SCHEMA"):
        contents.append(DropDefinition("SCHEMA", name))
    path = tuple(schema for schema in context.settings.search_path if schema.lower() != name.lower())
    return Several((*contents, Configure(dataclasses.replace(context.settings, search_path=path))))


def _contents(schema: str, context: Context, *, cascade: bool) -> list[Statement]:
    """The statements that empty a schema."""
    if not schema:
        raise BindError("The default schema cannot be dropped or replaced.")
    catalog, prefix = context.catalog, f"{schema.lower()}."
    drops: list[Drop | DropDefinition] = [Drop(name) for name in catalog.names() if name.lower().startswith(prefix)]
    for kind in ("MACRO", "TABLE MACRO", "TYPE"):
        drops += [DropDefinition(kind, name) for name in catalog.definitions(kind) if name.startswith(prefix)]
    if drops and not cascade:
        names = ", ".join(f'"{drop.name}"' for drop in drops[:_MOST_LISTED])
        raise BindError(f'The schema "{schema}" holds {names}. DROP SCHEMA ... CASCADE drops all that it holds.')
    return list(drops)


def bind_use(node: exp.Expr, context: Context) -> Statement:
    with pointing_at(node):
        return with_search_path([written_schema(node.this)], context)


def with_search_path(schemas: Sequence[str], context: Context) -> Statement:
    path = tuple(find_schema(schema, context.catalog) or "main" for schema in schemas)
    return Configure(dataclasses.replace(context.settings, search_path=() if path == ("main",) else path))
