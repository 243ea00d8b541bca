"""Binds a statement. Every change to a table's rows becomes a query."""

import dataclasses
import datetime as dt
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Relation, Values
from sqlmr.compiler.algebra.scalars import TRUE, Column, Literal, Scalar, null
from sqlmr.compiler.binder.constants import type_of
from sqlmr.compiler.binder.context import Context, Scope, pointing_at, unique_names
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.options import bind_options, declare
from sqlmr.compiler.binder.queries import bind_query
from sqlmr.compiler.binder.sources import bind_from, bind_values, catalog_name, find, with_names
from sqlmr.compiler.catalog import Catalog, Field, Table, View
from sqlmr.compiler.explain import FORMATS
from sqlmr.compiler.explain.statistics import show_statistics
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statements import Analyze, Configure, Define, Drop, Explain, Statement, WriteTable
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.compiler.statistics.histograms import KINDS
from sqlmr.errors import BindError, UnsupportedError, did_you_mean

_DESCRIPTION = ("column_name", "column_type", "null", "key", "default", "extra")


def bind(node: exp.Expr, catalog: Catalog, settings: Settings, parameters: Mapping[str, Literal]) -> Statement:
    context = Context(catalog, settings, parameters, dt.datetime.now(dt.UTC).replace(tzinfo=None), bind_query)
    statement = _bind(node, context)
    query = statement.query if isinstance(statement, WriteTable | Explain) else statement
    # A column still unresolved is an aggregate that a subquery lent to a clause which can have none.
    if isinstance(query, Query) and query.plan.free:
        raise BindError("An aggregate of the outer query's columns cannot be used in this clause.")
    return statement


def _bind(node: exp.Expr, context: Context) -> Statement:
    match node:
        case exp.Create():
            return _create(node, context)
        case exp.Insert():
            return _insert(node, context)
        case exp.Update() | exp.Delete() | exp.Alter():
            return _change(node, context)
        case exp.Drop():
            return _drop(node, context)
        case exp.SetItem():
            return _set(node, context)
        case exp.Analyze():
            return _analyze(node, context)
        case exp.Show(this="STATS"):
            return show_statistics(_table(node.args["target"], context))
        case exp.Show():
            return text_rows(("name",), [(name,) for name in sorted(context.catalog.names())])
        case exp.Describe() if node.args.get("kind"):
            return _explain(node, context)
        case exp.Describe():
            return _describe(node.this, context)
    return context.bind(node, None)


def text_rows(names: tuple[str, ...], rows: Sequence[tuple[str | None, ...]]) -> Query:
    columns = tuple(Column(name, t.VARCHAR) for name in names)
    return Query(Values(columns, list(rows)), columns, names)


def _rows_for(fields: Sequence[Field], plan: Relation, values: Sequence[Scalar]) -> Query:
    computed = build.Computed(plan)
    columns = tuple(computed.column(cast(v, f.type), f.name) for f, v in zip(fields, values, strict=True))
    return Query(computed.plan(), columns, tuple(field.name for field in fields))


def _check_kind(found: Table | View, node: exp.Expr) -> None:
    actual = "VIEW" if isinstance(found, View) else "TABLE"
    if actual != node.args["kind"]:
        raise BindError(f'"{found.name}" is a {actual.lower()}, not a {node.args["kind"].lower()}.')


def _create(node: exp.Expr, context: Context) -> Statement:
    name, definitions = catalog_name(node.this.this), node.this.expressions
    if found := context.catalog.find(name):
        if node.args.get("exists"):
            return None
        if not node.args.get("replace"):
            raise BindError(f'"{found.name}" already exists.', node.this.this.meta["start"])
        _check_kind(found, node)
    names = [definition.name for definition in definitions]
    if (unique := unique_names(names)) != names:
        twice = next(a for a, b in zip(names, unique, strict=True) if a != b)
        raise BindError(f'The column "{twice}" is named twice.')
    if node.expression is None:
        fields = [_field(definition, None, context) for definition in definitions]
        if node.find(exp.Properties):
            return Define(declare(name, fields, node, context))
        return WriteTable(name, tuple(fields), _rows_for(fields, Values((), []), [null()] * len(fields)))
    if node.args["kind"] == "VIEW":
        if node.expression.find(exp.Placeholder):
            raise UnsupportedError("A view cannot have parameters.")
        with_names(dataclasses.replace(context, views=(name.lower(),)).bind(node.expression, None), names, name)
        return Define(View(name, node.expression, tuple(names)))
    query = with_names(context.bind(node.expression, None), names, name)
    fields = [Field(n, _storable(c.type)) for n, c in zip(unique_names(query.names), query.columns, strict=True)]
    fields[: len(names)] = [_field(d, field.type, context) for d, field in zip(definitions, fields, strict=False)]
    return WriteTable(name, tuple(fields), _rows_for(fields, query.plan, query.columns))


def _storable(kind: t.Type) -> t.Type:
    return t.INTEGER if kind == t.NULL else dataclasses.replace(kind, children=tuple(map(_storable, kind.children)))


def _field(definition: exp.Expr, inferred: t.Type | None, context: Context) -> Field:
    kind = type_of(definition.args["kind"]) if definition.args.get("kind") else inferred
    if kind is None:
        raise BindError(f'The column "{definition.name}" needs a type.', definition.this.meta["start"])
    default = definition.find(exp.DefaultColumnConstraint)
    not_null = definition.find(exp.NotNullColumnConstraint) is not None
    field = Field(definition.name, kind, not_null, default.this if default else None)
    _default(field, context)
    return field


def _default(field: Field, context: Context) -> Scalar:
    return cast(Binder(context, Scope()).plain(field.default, "DEFAULT") if field.default else null(), field.type)


def _table(node: exp.Expr, context: Context) -> Table:
    found = find(node, context)
    if isinstance(found, View):
        raise BindError(f'"{found.name}" is a view, and this needs a table.', node.meta["start"])
    return found


def _positions(table: Table, names: Sequence[str]) -> list[int]:
    known = [field.name.lower() for field in table.fields]
    for index, name in enumerate(names):
        if name.lower() not in known:
            raise BindError(f'The table "{table.name}" has no column "{name}".{did_you_mean(name, known)}')
        if name.lower() in map(str.lower, names[:index]):
            raise BindError(f'The column "{name}" is named twice.')
    return [known.index(name.lower()) for name in names]


def _insert(node: exp.Expr, context: Context) -> Statement:
    table, source = _table(node.this.this, context), node.expression
    positions = _positions(table, [name.name for name in node.this.expressions]) or range(len(table.fields))
    values = source.args["from_"].this if source.args.get("from_") else None
    is_plain = not any(source.args.get(clause) for clause in ("with_", "order", "limit", "offset"))
    if isinstance(values, exp.Values) and is_plain:
        query = bind_values(values, Binder(context, Scope()), [table.fields[p].type for p in positions])
    else:
        query = context.bind(source, None)
    if node.args.get("by_name"):
        positions = _positions(table, query.names)
    if len(positions) != len(query.columns):
        raise BindError(f'INSERT into "{table.name}" needs {len(positions)} values a row, not {len(query.columns)}.')
    given = dict(zip(positions, query.columns, strict=True))
    row = [given.get(position) or _default(field, context) for position, field in enumerate(table.fields)]
    return WriteTable(table.name, table.fields, _rows_for(table.fields, query.plan, row), changes=True, append=True)


def _change(node: exp.Expr, context: Context) -> Statement:
    table = _table(node.this, context)
    plan, scope = bind_from(exp.Select(from_=exp.From(this=node.this.copy())), context, None)
    binder, fields, row = Binder(context, scope), list(table.fields), [entry.value for entry in scope.entries]
    chosen = binder.condition(node.args["where"].this, "WHERE") if node.args.get("where") else TRUE
    if isinstance(node, exp.Delete):
        plan = build.where(plan, [logic.negate(logic.compare("same", chosen, TRUE))])
    for position, change in zip(_positions(table, [c.name for c in node.expressions]), node.expressions, strict=True):
        value = cast(binder.plain(change.expression, "UPDATE"), fields[position].type)
        row[position] = logic.case([(chosen, value)], row[position])
    for action in node.args.get("actions") or []:
        [position] = _positions(table, [action.name])
        fields[position] = dataclasses.replace(fields[position], type=type_of(action.args["dtype"]))
        if action.args.get("using"):
            row[position] = binder.plain(action.args["using"], "USING")
    return WriteTable(table.name, tuple(fields), _rows_for(fields, plan, row), changes=True)


def _drop(node: exp.Expr, context: Context) -> Statement:
    if node.args.get("exists") and context.catalog.find(catalog_name(node.this)) is None:
        return None
    found = find(node.this, context)
    _check_kind(found, node)
    return Drop(found.name)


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
        return Analyze((_table(node.this, context),), buckets, kind)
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
