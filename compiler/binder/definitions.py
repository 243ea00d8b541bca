"""Binds the statements that make and remove tables, views and indexes."""

from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.alterations import Alteration
from sqlmr.compiler.binder.constraints import positions_of
from sqlmr.compiler.binder.context import Context, schema_of
from sqlmr.compiler.binder.external_tables import LOADED_FORMAT, bind_create_external, is_external, kept_format
from sqlmr.compiler.binder.names import find, find_table, new_name, resolved_name, split_name
from sqlmr.compiler.binder.sources import inside_view, with_names
from sqlmr.compiler.binder.tables import bind_create_table, check_distinct, fields_for
from sqlmr.compiler.binder.targets import changeable
from sqlmr.compiler.catalog import Field, Table, View
from sqlmr.compiler.statements import (
    Cache,
    CreateIndex,
    Creation,
    Define,
    Drop,
    DropDefinition,
    Materialize,
    Several,
    Statement,
    Uncache,
)
from sqlmr.errors import BindError, Error, UnsupportedError, did_you_mean
from sqlmr.grammar import nodes


def bind_create(node: exp.Expr, context: Context) -> Statement:
    if node.args["kind"] == "INDEX":
        return _index(node, context)
    temporary = bool(node.args.get("temporary"))
    name = new_name(node.this.this, context, temporary=temporary)
    creation = Creation(name, node.meta["text"], bool(node.args.get("replace")), temporary)
    if found := context.catalog.find(name):
        if node.args.get("exists"):
            return None
        if not creation.replace:
            raise BindError(f'"{found.name}" already exists.', node.this.this.meta.get("start"))
        _check_kind(found, node)
    if isinstance(node.expression, nodes.Files):
        return bind_create_external(creation, node.expression, context)
    if node.args["kind"] == "TABLE":
        table = bind_create_table(creation, node, context)
        return Several((table, kept_format(creation))) if node.args.get("loaded_from") else table
    check_distinct(names := [definition.name for definition in node.this.expressions])
    view = View(name, node.expression, tuple(names), _search_path_for(name, context), creation.text)
    query = _bind_view(view, context)
    return (
        Define(creation, view)
        if node.args["kind"] == "VIEW"
        else Materialize(creation, query, search_path=view.search_path)
    )


def _search_path_for(view: str, context: Context) -> tuple[str, ...]:
    """The connection's, so that the view's names keep their present meanings; and last, the view's own schema."""
    own, path = schema_of([split_name(view)[0]]), context.settings.search_path
    return (*path, "main", own) if own and own not in path else path


def _bind_view(view: View, context: Context) -> Query:
    if view.query.find(exp.Placeholder):
        raise UnsupportedError("A view cannot have parameters.")
    return with_names(inside_view(view, context.uncached()).bind(view.query, None), view.columns, view.name)


def _check_kind(found: Table | View, node: exp.Expr) -> None:
    actual = "VIEW" if isinstance(found, View) else "MATERIALIZED VIEW" if found.definition else "TABLE"
    if actual != node.args["kind"] and not (is_external(found) and node.args["kind"] == "TABLE"):
        raise BindError(f'"{found.name}" is a {actual.lower()}, not a {node.args["kind"].lower()}.')


def _index(node: exp.Expr, context: Context) -> Statement:
    name, table = node.args["index"].name, find_table(node.this.this, context)
    if name.lower() in [index.name.lower() for index in context.catalog.indexes()] and not node.args.get("replace"):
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
    index = CreateIndex(creation, table, tuple(key.name for key in keys), included)
    if not node.args.get("unique"):
        return index
    alteration = Alteration(changeable(node.this.this, context), context)
    alteration.drop_constraint(name, if_exists=True)
    alteration.add_unique(name, node.this.expressions)
    return Several((alteration.statement(), index))


def bind_drop(node: exp.Expr, context: Context) -> Statement:
    drops = tuple(
        _drop_index(each, node, context) if node.args["kind"] == "INDEX" else _drop(each, node, context)
        for each in node.args["tables"]
    )
    return Several(drops) if len(drops) > 1 else drops[0]


def _drop(written: exp.Expr, node: exp.Expr, context: Context) -> Statement:
    name = resolved_name(written, context)
    if node.args["kind"] == "TABLE" and context.catalog.drops_unopened(name):
        return Drop(name)
    if node.args.get("exists") and context.catalog.find(name) is None:
        return None
    found = find(written, context)
    _check_kind(found, node)
    if found.name.lower() in context.catalog.definitions(LOADED_FORMAT):
        return Several((Drop(found.name), DropDefinition(LOADED_FORMAT, found.name)))
    return Drop(found.name)


def _drop_index(written: exp.Expr, node: exp.Expr, context: Context) -> Statement:
    """Indexes are in no schema. A unique one takes its constraint with it, which has the same name."""
    known = {index.name.lower(): index for index in context.catalog.indexes()}
    if not (index := known.get(written.name.lower())):
        if node.args.get("exists"):
            return None
        hint = did_you_mean(written.name, [each.name for each in known.values()])
        raise BindError(f'There is no index "{written.name}".{hint}', written.meta.get("start"))
    drop = Drop(index.name, is_index=True)
    table = None if context.catalog.drops_unopened(index.table) else context.catalog.find(index.table)
    if table is None or isinstance(table, View) or index.name not in [key.name for key in table.schema.keys]:
        return drop
    alteration = Alteration(table, context)
    alteration.drop_constraint(index.name, if_exists=False)
    return Several((alteration.statement(), drop))


def bind_refresh(node: exp.Expr, context: Context) -> Statement:
    table = find(node.this, context)
    if isinstance(table, View) or table.definition is None:
        raise BindError(f'"{table.name}" is not a materialized view.', node.this.meta.get("start"))
    try:
        query = _bind_view(table.definition, context)
    except Error as error:  # its place is in the text of the CREATE statement
        raise type(error)(f'In the view "{table.name}": {error}') from None
    return Materialize(Creation(table.name, ""), query, table, bool(node.args.get("full")))


def bind_cache(node: exp.Expr, context: Context) -> Statement:
    name = new_name(node.this, context, temporary=True) if node.expression else resolved_name(node.this, context)
    if isinstance(node, exp.Uncache):
        return (
            None
            if node.args.get("exists") and not context.catalog.find(name)
            else Uncache(find(node.this, context).name)
        )
    view = View(name, node.expression, (), context.settings.search_path) if node.expression else None
    if view and (found := context.catalog.find(name)):
        raise BindError(f'"{found.name}" already exists.', node.this.meta["start"])
    query = (
        _bind_view(view, context) if view else context.uncached().bind(exp.select("*").from_(node.this.copy()), None)
    )
    keys = tuple(key.name for key in node.args.get("keys") or [])
    positions_of(name, fields_for(query), keys)
    return Cache(name, keys, view)
