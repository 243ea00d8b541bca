"""What the statements that change rows have in common: their target table, assignments and RETURNING."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Relation
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.binder.constraints import positions_of, row_scope
from sqlmr.compiler.binder.context import Context, Entry
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.names import find_table, split_name
from sqlmr.compiler.binder.placement import forbid
from sqlmr.compiler.binder.sources import value_for
from sqlmr.compiler.binder.stars import bind_items
from sqlmr.compiler.catalog import Field, Table
from sqlmr.compiler.modification import RowFunction, scan
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.compiler.versions import Versioned
from sqlmr.errors import BindError, UnsupportedError


class Target(NamedTuple):
    """A scan of the table that a statement changes, under the name that the statement gives it."""

    table: Table
    name: str
    plan: Relation
    row: Columns
    row_id: Column
    entries: list[Entry]


def changeable(node: exp.Expr, context: Context) -> Table:
    table = find_table(node, context)
    if table.definition:
        raise BindError(f'"{table.name}" is a materialized view. Only REFRESH changes it.', node.meta.get("start"))
    if isinstance(table, DeclaredTable):
        raise UnsupportedError(f'"{table.name}" is declared by its statistics, and cannot hold rows.')
    if not isinstance(table, Versioned):
        raise UnsupportedError(f'"{table.name}" is read from files or a lazy frame, which sqlmr does not change.')
    return table


def bind_target(node: exp.Expr, context: Context) -> Target:
    table = changeable(node, context)
    assert isinstance(table, Versioned)
    rows, name = scan(table.numbered()), node.alias or table.name
    *row, row_id = rows.columns
    schema, own = ("", name) if node.alias else split_name(name)
    labels = [*node.alias_column_names, *rows.names[len(node.alias_column_names) : -1]]
    if len(labels) > len(row):
        raise BindError(f'"{name}" has {len(row)} columns, but {len(labels)} names are given.')
    entries = [Entry(own, label, column, schema=schema.lower()) for label, column in zip(labels, row, strict=True)]
    return Target(table, name, rows.plan, tuple(row), row_id, entries)


def bind_assignments(nodes: Sequence[exp.Expr], table: Table, binder: Binder) -> dict[int, Scalar]:
    """The values of a SET clause, by the positions of their fields."""
    pairs = [pair for node in nodes for pair in _assigned(node)]
    positions = positions_of(table.name, table.fields, [column.name for column, _ in pairs])
    return {
        p: assigned(table.fields[p], value, binder, "UPDATE") for p, (_, value) in zip(positions, pairs, strict=True)
    }


def assigned(field: Field, node: exp.Expr, binder: Binder, clause: str) -> Scalar:
    return binder.context.dialect.assigned(value_for(field, node, binder, clause), field.type)


def _assigned(node: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    columns, values = node.this, node.expression
    if not isinstance(columns, exp.Tuple):
        yield columns, values
    elif isinstance(values, exp.Tuple) and len(values.expressions) == len(columns.expressions):
        yield from zip(columns.expressions, values.expressions, strict=True)
    else:
        raise BindError(f"{len(columns.expressions)} columns need as many values, in parentheses.")


def bind_returning(statement: exp.Expr, table: Table, name: str, context: Context) -> RowFunction | None:
    """A function of a row as the statement leaves it, or as it was if it is deleted, and of the action's name."""
    if not (clause := statement.args.get("returning")):
        return None
    row, scope = row_scope(name, table.fields)
    action = Column("merge_action", t.VARCHAR)
    scope = scope if scope.find(action.name) else scope.with_name(action.name, action)
    items = bind_items(Binder(context, scope), clause.expressions)
    values = tuple(forbid(item.value, "RETURNING") for item in items)
    return RowFunction((*row, action), values, tuple(item.name for item in items))
