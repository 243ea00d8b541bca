"""Binds the statements that change a table's rows or copy them. Each becomes a query."""

import dataclasses
import typing
from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Project, Query, Relation, Scan, Subquery, Values
from sqlmr.compiler.algebra.scalars import TRUE, Column, Scalar
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.readers import constant_of
from sqlmr.compiler.binder.sources import bind_from, bind_values, default_of, find_table, scan, value_for
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.catalog import Field, Table
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.lists import field_at, make_struct
from sqlmr.compiler.statements import Copy, Insert, Rewrite, Statement
from sqlmr.errors import BindError, did_you_mean


def rows_for(fields: Sequence[Field], plan: Relation, values: Sequence[Scalar]) -> Query:
    computed = build.Computed(plan)
    columns = tuple(computed.column(cast(v, f.type), f.name) for f, v in zip(fields, values, strict=True))
    return Query(computed.plan(), columns, tuple(field.name for field in fields))


def _changeable(node: exp.Expr, context: Context) -> Table:
    table = find_table(node, context)
    if table.definition:
        raise BindError(f'"{table.name}" is a materialized view. Only REFRESH changes it.', node.meta["start"])
    return table


def positions_of(table: str, fields: Sequence[Field], names: Sequence[str]) -> list[int]:
    known = [field.name.lower() for field in fields]
    for index, name in enumerate(names):
        if name.lower() not in known:
            raise BindError(f'The table "{table}" has no column "{name}".{did_you_mean(name, known)}')
        if name.lower() in map(str.lower, names[:index]):
            raise BindError(f'The column "{name}" is named twice.')
    return [known.index(name.lower()) for name in names]


def _targets(schema: exp.Expr, context: Context) -> tuple[Table, Sequence[int]]:
    table = _changeable(schema.this, context)
    named = positions_of(table.name, table.fields, [name.name for name in schema.expressions])
    return table, named or range(len(table.fields))


def bind_insert(node: exp.Expr, context: Context) -> Statement:
    (table, positions), source = _targets(node.this, context), node.expression
    if node.args.get("default"):
        return _inserting(table, (), Query(build.one_row(), (), ()), context)
    values = source.args["from_"].this if source.args.get("from_") else None
    is_plain = not any(source.args.get(clause) for clause in ("with_", "order", "limit", "offset"))
    if isinstance(values, exp.Values) and is_plain:
        query = bind_values(values, Binder(context, Scope()), [table.fields[p] for p in positions])
    else:
        query = context.bind(source, None)
    if node.args.get("by_name"):
        positions = positions_of(table.name, table.fields, query.names)
    return _inserting(table, positions, query, context)


def _inserting(table: Table, positions: Sequence[int], query: Query, context: Context) -> Statement:
    if len(positions) != len(query.columns):
        raise BindError(f'INSERT into "{table.name}" needs {len(positions)} values a row, not {len(query.columns)}.')
    given = dict(zip(positions, query.columns, strict=True))
    row = [given.get(position) or default_of(field, context) for position, field in enumerate(table.fields)]
    return Insert(table, rows_for(table.fields, query.plan, row))


def merged_inserts(inserts: Sequence[Statement]) -> Insert | None:
    """One statement for several bindings of an INSERT, if each gives rows of constants for the same columns."""
    rows = []
    for insert in inserts:
        assert isinstance(insert, Insert)
        plan = insert.query.plan
        values = plan.input if isinstance(plan, Project) else plan
        if not isinstance(values, Values) or not values.outputs or not values.column_set <= {*insert.query.columns}:
            return None
        rows += values.rows
    assert isinstance(insert, Insert)
    plan = plan.but(input=values.but(rows=rows)) if isinstance(plan, Project) else plan.but(rows=rows)
    return Insert(insert.table, dataclasses.replace(insert.query, plan=plan))


def bind_rewrite(node: exp.Expr, context: Context) -> Statement:
    table = _changeable(node.this, context)
    old, scope = bind_from(exp.Select(from_=exp.From(this=node.this.copy())), context.uncached(), None)
    assert isinstance(old, Scan)
    binder, fields, row = Binder(context, scope), list(table.fields), [entry.value for entry in scope.entries]
    changed = positions_of(table.name, fields, [change.name for change in node.expressions])
    chosen, values = _changes(node, [fields[position] for position in changed], binder)
    plan = build.where(old, [logic.negate(logic.compare("same", chosen, TRUE))] * isinstance(node, exp.Delete))
    for position, value in zip(changed, values, strict=True):
        row[position] = logic.case([(chosen, value)], row[position])
    for action in node.args.get("actions") or []:
        [position] = positions_of(table.name, fields, [action.name])
        kind = type_of(action.args["dtype"], context.catalog)
        fields[position] = dataclasses.replace(fields[position], type=kind, collation="")
        if action.args.get("using"):
            row[position] = binder.plain(action.args["using"], "USING")
    return Rewrite(table, tuple(fields), rows_for(fields, plan, row), old, chosen, _rewrite_kind(node))


def _changes(node: exp.Expr, fields: Sequence[Field], binder: Binder) -> tuple[Scalar, list[Scalar]]:
    """Which rows a statement chooses, and the new value of each field that it sets."""
    context, others = binder.context, None
    if sources := [source.copy() for source in node.args.get("using") or []]:
        joins = [exp.Join(this=source) for source in sources[1:]]
        others, scope = bind_from(exp.Select(from_=exp.From(this=sources[0]), joins=joins), context, binder.scope)
        binder = binder.within(Scope([*binder.scope.entries, *scope.entries]))
    chosen = binder.condition(node.args["where"].this, "WHERE") if node.args.get("where") else TRUE
    values = [
        cast(value_for(field, change.expression, binder, "UPDATE"), field.type)
        for field, change in zip(fields, node.expressions, strict=True)
    ]
    if others is None:
        return chosen, values
    matches = build.where(others, [chosen])
    if not values:
        return Subquery("exists", matches, (), t.BOOLEAN), []
    # Of several matching rows any one serves, but all values come from the same.
    column = Column("values", (packed := make_struct(values)).type)
    match = Subquery("scalar", Limit(Project(matches, ((column, packed),)), 1), (column,), column.type)
    return logic.is_not_null(match), [field_at(match, position) for position in range(len(values))]


def _rewrite_kind(node: exp.Expr) -> typing.Literal["UPDATE", "DELETE", "ALTER", "OPTIMIZE"]:
    if isinstance(node, exp.Update):
        return "UPDATE" if node.expressions else "OPTIMIZE"
    return "DELETE" if isinstance(node, exp.Delete) else "ALTER"


def bind_copy(node: exp.Expr, context: Context) -> Statement:
    path, options = constant_of(node.args["files"][0], context), {}
    if not isinstance(path, str):
        raise BindError("COPY needs a path.")
    for option in node.args.get("params") or []:
        with pointing_at(option):
            if option.name.lower() in options:
                raise BindError(f"The option {option.name.lower()} is given twice.")
            options[option.name.lower()] = _option_value(option.expression, context)
    if not node.args.get("kind"):
        return Copy(context.bind(node.this, None), path, options)
    table, positions = _targets(node.this, context)
    format = str(options.pop("format")).lower() if "format" in options else None
    format = context.catalog.format_of(path, format)
    if format in ("csv", "excel"):  # so that 007 reaches a text column, and 0.1 a DECIMAL, as it is written
        options.setdefault("types", [str(table.fields[place].type) for place in positions])
    return _inserting(table, positions, scan(context.catalog.open([path], format, options)), context)


def _option_value(value: exp.Expr | list[exp.Expr] | None, context: Context) -> object:
    if isinstance(value, list):
        return [name.name for name in value]
    return True if value is None else value.name if isinstance(value, exp.Identifier) else constant_of(value, context)
