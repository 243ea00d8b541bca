"""Binds INSERT in all its forms. One that updates the rows it collides with becomes a MERGE."""

import dataclasses
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Project, Query, Relation, Values
from sqlmr.compiler.algebra.scalars import TRUE, Column, Literal, Scalar, WindowCall
from sqlmr.compiler.binder.constraints import field_names, positions_of, row_checks
from sqlmr.compiler.binder.context import Context, Entry, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.modifications import Clause, check_width, merge_of
from sqlmr.compiler.binder.paging import computed_now
from sqlmr.compiler.binder.sources import bind_values, default_of
from sqlmr.compiler.binder.targets import bind_assignments, bind_returning, bind_target, changeable
from sqlmr.compiler.catalog import Field, Table
from sqlmr.compiler.modification import Action, first_of_each, rows_for, scan
from sqlmr.compiler.schema import Key
from sqlmr.compiler.statements import Insert, Overwrite, Statement
from sqlmr.errors import BindError, did_you_mean


def table_and_positions(node: exp.Expr, context: Context) -> tuple[exp.Expr, Table, list[int]]:
    """Of `t` or `t (columns)`: the table's node, the table, and the positions of the columns if any are named."""
    named, columns = (node.this, node.expressions) if isinstance(node, exp.Schema) else (node, [])
    table = changeable(named, context)
    return named, table, positions_of(table.name, table.fields, [column.name for column in columns])


def bind_insert(node: exp.Expr, context: Context) -> Statement:
    named, table, positions = table_and_positions(node.this, context)
    partition = named.args.get("partition") or node.args.get("partition")
    keys = table.schema.positions(table.schema.partitioned_by)
    fixed = partition_values(partition, table.name, table.fields, keys, context) if partition else {}
    positions = positions or [position for position in range(len(table.fields)) if position not in fixed]
    if node.args.get("default"):
        positions, query = [], Query(build.one_row(), (), ())
    elif (values := _plain_values(node.expression)) and not node.args.get("by_name"):
        query = bind_values(values, Binder(context, Scope()), [table.fields[p] for p in positions])
    else:
        query = context.bind(node.expression, None)
    if node.args.get("by_name"):
        positions = positions_of(table.name, table.fields, query.names)
    insert = inserting(table, positions, query, context, fixed)
    if node.args.get("conflict") or node.args.get("alternative"):
        if node.args.get("overwrite"):
            raise BindError("INSERT OVERWRITE takes no ON CONFLICT.")
        if not isinstance(resolved := _on_conflict(node, named, insert, positions, context), Insert):
            return resolved
        insert = resolved
    if node.args.get("overwrite"):
        is_dynamic = is_dynamic_overwrite(partition, fixed, len(keys), context)
        replaced = {table.fields[position].name: value for position, value in fixed.items()}
        insert = dataclasses.replace(insert, overwrite=Overwrite(replaced, is_dynamic))
    return dataclasses.replace(insert, returning=bind_returning(node, table, named.alias or table.name, context))


def _plain_values(source: exp.Expr) -> exp.Values | None:
    """Rows that are listed, and so take the types of the table's columns one by one."""
    values = source.args["from_"].this if source.args.get("from_") else None
    has_clauses = any(value for name, value in source.args.items() if name not in ("from_", "expressions"))
    is_whole = source.expressions == [exp.Star()]
    return (
        values
        if isinstance(values, exp.Values) and is_whole and not has_clauses and not values.args.get("joins")
        else None
    )


def is_dynamic_overwrite(partition: exp.Expr | None, fixed: Mapping[int, Literal], keys: int, context: Context) -> bool:
    """Whether INSERT OVERWRITE replaces only the partitions that it has rows for. The table has so many `keys`."""
    mode = context.settings.partition_overwrite_mode
    mode = context.dialect.partition_overwrite_mode if mode == "auto" else mode
    has_open_column = len(partition.expressions if partition else ()) > len(fixed)
    return (mode == "dynamic" or (mode == "auto" and has_open_column)) and len(fixed) < keys


def partition_values(
    partition: exp.Expr, table: str, fields: Sequence[Field], keys: Sequence[int], context: Context
) -> dict[int, Literal]:
    """The constants of PARTITION (day = ..., hour), by the positions of their fields."""
    items, fixed = partition.expressions, {}
    names = [(item.this if isinstance(item, exp.EQ) else item).name for item in items]
    for item, position in zip(items, positions_of(table, fields, names), strict=True):
        with pointing_at(item):
            if position not in keys:
                raise BindError(f'"{table}" is not partitioned by "{fields[position].name}".')
            if isinstance(item, exp.EQ):
                value = Binder(context, Scope()).plain(item.expression, "PARTITION")
                fixed[position] = computed_now(context.dialect.assigned(value, fields[position].type), context)
    return fixed


def inserting(
    table: Table, positions: Sequence[int], query: Query, context: Context, fixed: Mapping[int, Scalar] | None = None
) -> Insert:
    """The query's columns go to the fields at `positions`. The others get their `fixed` values, or defaults."""
    check_width(table, positions, query.columns)
    given = {
        p: context.dialect.assigned(c, table.fields[p].type) for p, c in zip(positions, query.columns, strict=True)
    }
    for position, value in (fixed or {}).items():
        if given.setdefault(position, value) is not value:
            raise BindError(f'The column "{table.fields[position].name}" has its value from PARTITION already.')
    row = [given.get(position) or default_of(field, context) for position, field in enumerate(table.fields)]
    return Insert(table, rows_for(table.fields, query.plan, row), row_checks(table.schema, table.name, context))


def _on_conflict(node: exp.Expr, named: exp.Expr, insert: Insert, given: Sequence[int], context: Context) -> Statement:
    """Of several new rows with one key, only the first counts."""
    table, rows, place = insert.table, _with_own_columns(insert.query), Column("place", t.BIGINT)
    numbered = build.window(rows.plan, [(place, WindowCall("row_number", (), t.BIGINT))])

    def first_with_each(key: Key, plan: Relation) -> Relation:
        return first_of_each(plan, tuple(rows.columns[p] for p in table.schema.positions(key.columns)), (place,))

    conflict, alternative = node.args.get("conflict"), node.text("alternative").upper()
    if conflict and alternative:
        raise BindError(f"INSERT OR {alternative} takes no ON CONFLICT.")
    keys = _conflict_keys(conflict, table)
    if alternative == "IGNORE" or (conflict and conflict.text("action").upper() == "DO NOTHING"):
        plan = numbered
        for key in keys:
            old = scan(table)
            plan = Join("anti", plan, old.plan, _same_key(key, table, rows.columns, old.columns))
        for key in keys:
            plan = first_with_each(key, plan)
        return dataclasses.replace(insert, query=dataclasses.replace(rows, plan=plan))
    if len(keys) > 1:
        raise BindError(f'"{table.name}" has several keys. Name one, as in ON CONFLICT ({", ".join(keys[0].columns)}).')
    [key], target = keys, bind_target(named, context)
    if conflict:
        excluded = [Entry("excluded", *pair, merged=True) for pair in zip(rows.names, rows.columns, strict=True)]
        binder = Binder(context, Scope([*target.entries, *excluded]))
        condition = binder.condition(conflict.args["where"].this, "WHERE") if conflict.args.get("where") else TRUE
        update = Clause("MATCHED", condition, Action.UPDATE, bind_assignments(conflict.expressions, table, binder))
    else:
        values = {position: rows.columns[position] for position in given if rows.names[position] not in key.columns}
        update = Clause("MATCHED", TRUE, Action.UPDATE, values)
    clauses = [update, Clause("NOT MATCHED", TRUE, Action.INSERT, dict(enumerate(rows.columns)))]
    source = first_with_each(key, numbered)
    return merge_of(node, target, source, _same_key(key, table, rows.columns, target.row), clauses, context)


def _with_own_columns(query: Query) -> Query:
    """A column for each field, even where two have the same value."""
    columns = tuple(column.twin() for column in query.columns)
    return Query(Project(query.plan, tuple(zip(columns, query.columns, strict=True))), columns, query.names)


def _conflict_keys(conflict: exp.Expr | None, table: Table) -> list[Key]:
    keys = list({frozenset(key.columns): key for key in table.schema.keys}.values())
    if not keys:
        raise BindError(f'"{table.name}" has no PRIMARY KEY or UNIQUE constraint to collide with. Use MERGE INTO.')
    if conflict and (name := conflict.text("constraint")):
        if not (found := [key for key in table.schema.keys if key.name.lower() == name.lower()]):
            raise BindError(f'"{table.name}" has no key "{name}".{did_you_mean(name, [key.name for key in keys])}')
        return found
    if conflict and (written := conflict.args.get("conflict_keys")):
        columns = field_names(table.name, table.fields, [column.this for column in written])
        if not (keys := [key for key in keys if set(key.columns) == set(columns)]):
            raise BindError(f'({", ".join(columns)}) is no PRIMARY KEY or UNIQUE constraint of "{table.name}".')
    return keys


def _same_key(key: Key, table: Table, left: Sequence[Column], right: Sequence[Column]) -> Scalar:
    return logic.all_of(logic.compare("=", left[p], right[p]) for p in table.schema.positions(key.columns))


def merged_inserts(inserts: Sequence[Statement]) -> Insert | None:
    """One statement for several bindings of an INSERT, if each gives rows of constants for the same columns."""
    rows = []
    for insert in inserts:
        if not isinstance(insert, Insert) or insert.overwrite:
            return None
        plan = insert.query.plan
        values = plan.input if isinstance(plan, Project) else plan
        if not isinstance(values, Values) or not values.outputs or not values.column_set <= {*insert.query.columns}:
            return None
        rows += values.rows
    assert isinstance(insert, Insert)
    plan = plan.but(input=values.but(rows=rows)) if isinstance(plan, Project) else plan.but(rows=rows)
    return dataclasses.replace(insert, query=dataclasses.replace(insert.query, plan=plan))
