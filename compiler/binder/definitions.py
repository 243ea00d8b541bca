"""Binds the statements that make and remove tables, views and indexes."""

import dataclasses
from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Project, Query, Sort, Values
from sqlmr.compiler.algebra.scalars import null
from sqlmr.compiler.binder.changes import positions_of, rows_for
from sqlmr.compiler.binder.collations import collation_named
from sqlmr.compiler.binder.context import Context, unique_names
from sqlmr.compiler.binder.options import declare
from sqlmr.compiler.binder.sources import catalog_name, default_of, find, find_table, with_names
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.catalog import Field, Table, View
from sqlmr.compiler.statements import (
    Cache,
    CreateIndex,
    CreateTable,
    Creation,
    Define,
    Drop,
    Materialize,
    Statement,
    Uncache,
)
from sqlmr.errors import BindError, Error, UnsupportedError, did_you_mean


def bind_create(node: exp.Expr, context: Context) -> Statement:
    if node.args["kind"] == "INDEX":
        return _index(node, context)
    name, definitions = catalog_name(node.this.this), node.this.expressions
    creation = Creation(name, node.meta["text"], bool(node.args.get("replace")), bool(node.args.get("temporary")))
    if found := context.catalog.find(name):
        if node.args.get("exists"):
            return None
        if not creation.replace:
            raise BindError(f'"{found.name}" already exists.', node.this.this.meta["start"])
        _check_kind(found, node)
    names = [definition.name for definition in definitions]
    if (unique := unique_names(names)) != names:
        twice = next(a for a, b in zip(names, unique, strict=True) if a != b)
        raise BindError(f'The column "{twice}" is named twice.')
    if node.args["kind"] == "TABLE":
        return _table(creation, node, context)
    view = View(name, node.expression, tuple(names))
    query = _bind_view(view, context)
    return Define(creation, view) if node.args["kind"] == "VIEW" else Materialize(creation, query)


def _bind_view(view: View, context: Context) -> Query:
    if view.query.find(exp.Placeholder):
        raise UnsupportedError("A view cannot have parameters.")
    query = dataclasses.replace(context.uncached(), views=(view.name.lower(),)).bind(view.query, None)
    return with_names(query, view.columns, view.name)


def _table(creation: Creation, node: exp.Expr, context: Context) -> Statement:
    definitions = node.this.expressions
    if node.expression is None:
        fields = [_field(definition, None, context) for definition in definitions]
        if node.find(exp.Properties):
            return Define(creation, declare(creation.name, fields, node, context))
        rows, order = rows_for(fields, Values((), []), [null()] * len(fields)), tuple[str, ...]()
    else:
        query = with_names(context.bind(node.expression, None), [each.name for each in definitions], creation.name)
        fields = list(fields_for(query))
        given = [_field(d, field.type, context) for d, field in zip(definitions, fields, strict=False)]
        order = _order_of(query, fields) if given == fields[: len(given)] else ()
        fields[: len(given)] = given
        rows = rows_for(fields, query.plan, query.columns)
    keys = [key.name for key in node.args.get("order") or []]
    keys = [fields[place].name for place in positions_of(creation.name, fields, keys)]
    return CreateTable(creation, tuple(fields), rows, tuple(keys) or order, bool(keys))


def fields_for(query: Query) -> tuple[Field, ...]:
    named = zip(unique_names(query.names), query.columns, strict=True)
    return tuple(Field(name, _storable(column.type), collation=column.collation) for name, column in named)


def _order_of(query: Query, fields: Sequence[Field]) -> tuple[str, ...]:
    """The fields by which the query's ORDER BY sorts, as far as it does so upwards."""
    node, order = query.plan, []
    while isinstance(node, Project | Limit):
        node = node.input
    for key in node.keys if isinstance(node, Sort) else ():
        if key.descending or key.nulls_first or key.value not in query.columns:
            break
        order.append(fields[query.columns.index(key.value)].name)
    return tuple(order)


def _storable(kind: t.Type) -> t.Type:
    return t.INTEGER if kind == t.NULL else dataclasses.replace(kind, children=tuple(map(_storable, kind.children)))


def _field(definition: exp.Expr, inferred: t.Type | None, context: Context) -> Field:
    kind = type_of(definition.args["kind"], context.catalog) if definition.args.get("kind") else inferred
    if kind is None:
        raise BindError(f'The column "{definition.name}" needs a type.', definition.this.meta["start"])
    default = definition.find(exp.DefaultColumnConstraint)
    not_null = definition.find(exp.NotNullColumnConstraint) is not None
    written = definition.find(exp.CollateColumnConstraint)
    collation = collation_named(written.name, kind) if written else ""
    field = Field(definition.name, kind, not_null, default.this if default else None, collation)
    default_of(field, context)
    return field


def _check_kind(found: Table | View, node: exp.Expr) -> None:
    actual = "VIEW" if isinstance(found, View) else "MATERIALIZED VIEW" if found.definition else "TABLE"
    if actual != node.args["kind"]:
        raise BindError(f'"{found.name}" is a {actual.lower()}, not a {node.args["kind"].lower()}.')


def _index(node: exp.Expr, context: Context) -> Statement:
    name, table = node.args["index"].name, find_table(node.this.this, context)
    if name.lower() in [row[0].lower() for row in context.catalog.indexes()] and not node.args.get("replace"):
        if node.args.get("exists"):
            return None
        raise BindError(f'The index "{name}" already exists.', node.args["index"].meta["start"])

    def named(nodes: Sequence[exp.Expr]) -> tuple[Field, ...]:
        return tuple(table.fields[p] for p in positions_of(table.name, table.fields, [each.name for each in nodes]))

    keys = named(node.this.expressions)
    for key in keys:
        if key.type.children:
            raise BindError(f'The key of an index cannot be a list, a struct or a map, as "{key.name}" is.')
    included = tuple(field.name for field in named(node.args["included"])) if node.args.get("included") else None
    creation = Creation(name, node.meta["text"], bool(node.args.get("replace")))
    return CreateIndex(creation, table, tuple(key.name for key in keys), included)


def bind_drop(node: exp.Expr, context: Context) -> Statement:
    name = catalog_name(node.this)
    if node.args["kind"] == "INDEX":
        known = [row[0] for row in context.catalog.indexes()]
        if name.lower() in map(str.lower, known):
            return Drop(name, is_index=True)
        if node.args.get("exists"):
            return None
        raise BindError(f'There is no index "{name}".{did_you_mean(name, known)}', node.this.meta.get("start"))
    if node.args["kind"] == "TABLE" and context.catalog.drops_unopened(name):
        return Drop(name)
    if node.args.get("exists") and context.catalog.find(name) is None:
        return None
    found = find(node.this, context)
    _check_kind(found, node)
    return Drop(found.name)


def bind_refresh(node: exp.Expr, context: Context) -> Statement:
    table = find(node.this, context)
    if isinstance(table, View) or table.definition is None:
        raise BindError(f'"{table.name}" is not a materialized view.', node.this.meta.get("start"))
    try:
        query = _bind_view(table.definition, context)
    except Error as error:  # its place is in the text of the CREATE statement
        raise type(error)(f'In the view "{table.name}": {error}') from None
    return Materialize(Creation(table.name, ""), query, table, node.args["kind"] == "FULL")


def bind_cache(node: exp.Expr, context: Context) -> Statement:
    name = catalog_name(node.this)
    if isinstance(node, exp.Uncache):
        return (
            None
            if node.args.get("exists") and not context.catalog.find(name)
            else Uncache(find(node.this, context).name)
        )
    view = View(name, node.expression, ()) if node.expression else None
    if view and (found := context.catalog.find(name)):
        raise BindError(f'"{found.name}" already exists.', node.this.meta["start"])
    query = (
        _bind_view(view, context) if view else context.uncached().bind(exp.select("*").from_(node.this.copy()), None)
    )
    keys = tuple(key.name for key in node.args.get("options") or [])
    positions_of(name, fields_for(query), keys)
    return Cache(name, keys, view)
