"""Binds the items of a FROM clause. Any item may use the columns of those before it."""

import dataclasses
from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Join, Leaf, Query, Relation, Values
from sqlmr.compiler.algebra.scalars import Column, Literal, Scalar, null
from sqlmr.compiler.binder.collations import shared_collation
from sqlmr.compiler.binder.context import Context, Entry, Scope, pointing_at, unique_names
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.formulas import Formulas
from sqlmr.compiler.binder.history import earlier_version
from sqlmr.compiler.binder.information_schema import SCHEMA, system_view
from sqlmr.compiler.binder.joins import Source, bind_join
from sqlmr.compiler.binder.macros import expand_table, table_macro
from sqlmr.compiler.binder.names import find, split_name
from sqlmr.compiler.binder.pivots import bind_pivot
from sqlmr.compiler.binder.readers import is_file, open_files
from sqlmr.compiler.binder.sampling import bind_sample
from sqlmr.compiler.binder.saved import bind_saved
from sqlmr.compiler.binder.table_functions import bind_table_function
from sqlmr.compiler.binder.written_queries import WRITTEN_QUERIES, bind_written
from sqlmr.compiler.catalog import Field, Table, View
from sqlmr.compiler.dialects import dialect_named
from sqlmr.compiler.dialects.formulas import bound_by
from sqlmr.compiler.functions.casts import cast, unify
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.modification import scan
from sqlmr.errors import BindError, Error, UnsupportedError
from sqlmr.grammar.limits import MAX_TABLES, check_count


def bind_from(select: exp.Expr, context: Context, outer: Scope | None) -> tuple[Relation, Scope]:
    if not select.args.get("from_"):
        return build.one_row(), Scope((), outer)
    nodes = [select.args["from_"].this, *[join.this for join in select.args.get("joins") or []]]
    check_count(sum(map(_tables_in, nodes)), MAX_TABLES, "tables in one FROM clause")
    plan, entries = _joined(nodes[0], context, outer)
    for node in nodes[1:]:
        right = _joined(node, context, Scope(entries, outer))
        plan, entries = Join("inner", plan, right.plan), entries + right.entries
    return plan, Scope(entries, outer)


def _tables_in(node: exp.Expr) -> int:
    return 1 + sum(_tables_in(join.this) for join in node.args.get("joins") or [])


def _joined(node: exp.Expr, context: Context, outer: Scope | None) -> Source:
    with pointing_at(node):
        source = _item(node, context, outer)
    for join in node.args.get("joins") or []:
        right = _joined(join.this, context, Scope(source.entries, outer))
        with pointing_at(join):
            source = bind_join(join, source, right, context, outer)
    return source


def _item(node: exp.Expr, context: Context, outer: Scope | None) -> Source:
    name, schema, synonym, context = None, "", "", context.at(node)
    match node:
        case exp.Subquery():
            query = context.bind(node.this, outer)
        case exp.Values():
            query = bind_values(node, Binder(context, Scope((), outer)))
        case exp.Pivot():
            plan, entries = _joined(node.this, context, outer)
            query = bind_pivot(node, plan, Binder(context, Scope(entries, outer)))
        case exp.Table(this=exp.Anonymous()) if macro := table_macro(context, node.this.name):
            if node.args.get("ordinality"):
                raise UnsupportedError(f"{macro.name} is a macro, and takes no WITH ORDINALITY.")
            name, query = node.this.name, expand_table(Binder(context, Scope((), outer)), macro, node.this)
        case exp.Table(this=exp.Anonymous()) if node.this.name in WRITTEN_QUERIES and not _is_python(node, context):
            name, query = node.this.name, bind_written(node, context)
        case exp.Table(this=exp.Literal() | exp.Anonymous()) if is_file(node) and not _is_python(node, context):
            table = open_files(node, context)
            name, query = table.name.split(".")[0] if node.this.is_string else node.this.name, scan(table)
        case exp.Table(this=exp.Anonymous()):
            name, query = node.this.name, bind_table_function(node, Binder(context, Scope((), outer)))
            if len(query.columns) == 1 and node.alias and not node.args["alias"].columns:
                synonym, query = query.names[0].lower(), with_names(query, [node.alias], node.alias)
        case _:
            name, (query, schema) = node.name, _named(node, context)
    if alias := node.args.get("alias"):
        name, query = alias.name, with_names(query, [column.name for column in alias.columns], alias.name)
    if name and isinstance(query.plan, Leaf) and any(column.table != name for column in query.plan.outputs):
        labelled = {column: column.twin(name) for column in query.plan.outputs}
        leaf = query.plan.but(outputs=tuple(labelled.values()))
        query = Query(leaf, tuple([labelled[column] for column in query.columns]), query.names)
    query = _with_distinct_columns(query)
    names = unique_names(query.names)
    columns = zip(names, query.columns, strict=True)
    plan = bind_sample(query.plan, node.args.get("sample"), context)
    schema = schema.lower()
    return Source(plan, [Entry(name, own, column, schema=schema, synonym=synonym) for own, column in columns])


def _with_distinct_columns(query: Query) -> Query:
    """A value that is selected twice is two columns to its reader, since a grouping set may have only one of them."""
    if len(set(query.columns)) == len(query.columns):
        return query
    columns = tuple(own.twin() if own in query.columns[:place] else own for place, own in enumerate(query.columns))
    copies = [(copy, own) for copy, own in zip(columns, query.columns, strict=True) if copy != own]
    return dataclasses.replace(query, plan=build.extend(query.plan, copies), columns=columns)


def _is_python(table: exp.Expr, context: Context) -> bool:
    """Whether it calls a table function that is written in Python."""
    own = context.python_function(table.this.name) if isinstance(table.this, exp.Anonymous) else None
    return own is not None and own.kind == "table"


def with_names(query: Query, names: Sequence[str], table: str) -> Query:
    """The columns that it computes take the names too, so that plans speak as the query does."""
    if len(names) > len(query.names):
        raise BindError(f'"{table}" has {len(query.names)} columns, but {len(names)} names are given.')
    renamed = {
        column: dataclasses.replace(column.twin(), name=name)
        for column, name in zip(query.columns, names, strict=False)
        if not column.table and column.name != name
    }
    plan = build.rename(query.plan, renamed) if renamed else query.plan
    columns = tuple(renamed.get(column, column) for column in query.columns)
    return dataclasses.replace(query, plan=plan, columns=columns, names=(*names, *query.names[len(names) :]))


def _named(node: exp.Expr, context: Context) -> tuple[Query, str]:
    """The rows of a CTE, a table or a view, and the schema that it is in."""
    if when := node.args.get("when"):
        table = earlier_version(node, when, context)[0]
        return scan(table), split_name(table.name)[0]
    if not node.text("db") and node.name.lower() in context.ctes:
        return context.ctes[node.name.lower()](), ""
    if listed := system_view(node, context, rows_of):
        return listed, SCHEMA
    found = find(node, context)
    cached = context.catalog.cached(found.name) if context.uses_cache else None
    schema = found.name[: -len(node.name)].removesuffix(".")
    if isinstance(rows := cached or found, View):
        return rows_of(rows, context), schema
    is_renamed = bool(node.alias_column_names)  # which only columns without a label can be
    return scan(rows, "" if is_renamed else node.alias or node.name), schema


def rows_of(found: Table | View, context: Context) -> Query:
    if not isinstance(found, View):
        return scan(found)
    if found.name.lower() in context.views:
        raise BindError(f'The view "{found.name}" depends on itself.')
    inside = inside_view(found, context)
    try:
        with bound_by(Formulas(context)):  # a cached view is also bound outside any statement
            return with_names(inside.bind(found.query, None), found.columns, found.name)
    except Error as error:  # its place is in the text of CREATE VIEW, which is gone
        raise type(error)(f'In the view "{found.name}": {error}') from None


def inside_view(view: View, context: Context) -> Context:
    settings = dataclasses.replace(context.settings, search_path=view.search_path)
    return dataclasses.replace(context, settings=settings, ctes={}, views=(*context.views, view.name.lower()))


def default_of(field: Field, context: Context) -> Scalar:
    if field.default is None:
        return cast(null(), field.type)
    value = bind_saved(field.default, Binder(context, Scope()), "DEFAULT")
    return dialect_named(field.default.dialect).assigned(value, field.type)


def value_for(field: Field | None, node: exp.Expr, binder: Binder, clause: str) -> Scalar:
    """A value that may be written as DEFAULT, if it is for a field."""
    is_default = isinstance(node, exp.Var) and node.name.upper() == "DEFAULT"
    return default_of(field, binder.context) if field and is_default else binder.plain(node, clause)


def bind_values(node: exp.Expr, binder: Binder, wanted: Sequence[Field] = ()) -> Query:
    """`wanted` are the fields that the rows are inserted into."""
    fields, dialect = dict(enumerate(wanted)), binder.context.at(node).dialect
    rows = [
        [value_for(fields.get(place), value, binder, "VALUES") for place, value in enumerate(row.expressions)]
        for row in node.expressions
    ]
    if len({len(row) for row in rows}) > 1:
        raise BindError("All rows of VALUES must have the same number of values.")
    by_column: list[Sequence[Scalar]] = list(zip(*rows, strict=True))
    if wanted and len(wanted) == len(by_column):
        by_column = [[dialect.assigned(v, f.type) for v in values] for values, f in zip(by_column, wanted, strict=True)]
    by_column = [
        [fold(v, binder.context.catalog) for v in unify(dialect.mixed(values), "VALUES")] for values in by_column
    ]
    columns = tuple(
        Column(dialect.values_column(number), values[0].type, collation=shared_collation(values))
        for number, values in enumerate(by_column)
    )
    typed = list(zip(*by_column, strict=True))
    if all(isinstance(value, Literal) for row in typed for value in row):
        plan: Relation = Values(columns, [tuple(value.value for value in row) for row in typed])
    else:
        plan = build.union([(build.one_row(), row) for row in typed], columns)
    return Query(plan, columns, tuple(column.name for column in columns))
