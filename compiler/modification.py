"""How UPDATE, DELETE and MERGE become queries.

The first query lists the changes: for each, its action, the id of the row that it concerns, and the new values. An id
says in which of the table's segments the row lies, so only those segments are written again. A second query gives
their new rows, by joining the old ones with the changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Columns, Join, Limit, Query, Relation, Scan, Sort
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    Column,
    Literal,
    Scalar,
    SortKey,
    WindowCall,
    bigint,
    null,
    text,
)
from sqlmr.compiler.catalog import Field, Table
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import Key

# A row's id is its segment's number times this, plus its place in the segment.
IDS_PER_SEGMENT = 2**40


class Action(IntEnum):
    INSERT = 0
    UPDATE = 1
    DELETE = 2

    @property
    def literal(self) -> Literal:
        return Literal(self.value, t.TINYINT)


@dataclass(frozen=True)
class RowFunction:
    """Expressions over one row of a table, bound once and applied to any plan that has such rows."""

    parameters: Columns
    values: tuple[Scalar, ...]
    names: tuple[str, ...] = ()

    def of(self, row: Sequence[Scalar]) -> list[Scalar]:
        arguments = dict(zip(self.parameters, row, strict=True))
        return [value.substitute(arguments) for value in self.values]


def rows_for(fields: Sequence[Field], plan: Relation, values: Sequence[Scalar]) -> Query:
    computed = build.Computed(plan)
    columns = tuple(computed.column(cast(v, f.type), f.name) for f, v in zip(fields, values, strict=True))
    return Query(computed.plan(), columns, tuple(field.name for field in fields))


def query_of(plan: Relation, values: Sequence[Scalar], names: Sequence[str]) -> Query:
    return rows_for([Field(name, value.type) for name, value in zip(names, values, strict=True)], plan, values)


def scan(table: Table, label: str = "") -> Query:
    """`label` is the name that the query has for the table."""
    columns = tuple([Column(field.name, field.type, label, collation=field.collation) for field in table.fields])
    return Query(Scan(columns, table, tuple(range(len(columns)))), columns, tuple(c.name for c in columns))


def checked(rows: Query, checks: RowFunction) -> Query:
    """The same rows, each of which must pass the checks. These raise an error instead of being false."""
    return Query(build.where(rows.plan, checks.of(rows.columns)), rows.columns, rows.names)


def returned(returning: RowFunction, plan: Relation, row: Sequence[Scalar], action: Scalar) -> Query:
    """The answer of RETURNING, whose last parameter is the name of the action."""
    names = [(logic.compare("=", action, each.literal), text(each.name)) for each in Action]
    return query_of(plan, returning.of([*row, logic.case(names, null(t.VARCHAR))]), returning.names)


def first_of_each(plan: Relation, keys: Columns, order: Columns = ()) -> Relation:
    """One row for each value of the keys, and every row that has a NULL in them. With no `order` it is any row."""
    number = Column("row_number", t.BIGINT)
    plan = build.window(plan, [(number, WindowCall("row_number", (), t.BIGINT, keys, tuple(map(SortKey, order))))])
    return build.where(plan, [logic.any_of([logic.compare("=", number, bigint(1)), *map(logic.is_null, keys)])])


@dataclass(frozen=True)
class Modify:
    """A bound UPDATE, DELETE or MERGE.

    `query` gives the changes: an action, a row's id, and a value for each of the fields `carried`. An UPDATE action
    sets the fields `updated`. If a row `may_repeat`, it can have several changes.

    `direct` is there if a row alone decides its fate. It then gives whether the row is chosen, and its new values.
    Such changes come out the same each time, so they need not be kept or joined.
    """

    table: Table
    operation: Operation
    query: Query
    carried: tuple[int, ...]
    updated: frozenset[int]
    checks: RowFunction
    returning: RowFunction | None = None
    direct: RowFunction | None = None
    may_repeat: bool = False

    @property
    def action_on_all_rows(self) -> Action | None:
        """That of an UPDATE or DELETE which has no condition."""
        if self.direct and self.direct.values[0] == TRUE:
            return Action.UPDATE if self.operation == Operation.UPDATE else Action.DELETE
        return None

    def summary(self, changes: Query) -> Query:
        """For each segment's number and action: how many rows it changes, and the most changes of one row."""
        plan, (action, row_id) = changes.plan, changes.columns[:2]
        rows: Scalar = bigint(1)
        repeats: Scalar = bigint(1)
        if self.may_repeat:  # a row that is both updated and deleted counts as updated twice
            repeats, first = Column("repeats", t.BIGINT), action.twin()
            plan = Aggregate(
                plan, (row_id,), ((repeats, count()), (first, AggregateCall("min", (action,), first.type)))
            )
            rows, action = logic.case([(logic.is_null(row_id), repeats)], rows), first
        segment, total, most = Column("segment", t.BIGINT), Column("rows", t.HUGEINT), Column("most", t.BIGINT)
        plan = build.extend(plan, [(segment, call("//", row_id, bigint(IDS_PER_SEGMENT)))])
        calls = (total, AggregateCall("sum", (rows,), t.HUGEINT)), (most, AggregateCall("max", (repeats,), t.BIGINT))
        columns = segment, action, total, most
        return Query(build.aggregate(plan, (segment, action), calls), columns, tuple(c.name for c in columns))

    def survivors(self, old: Table, changes: Query, actions: frozenset[Action]) -> Query:
        """What becomes of some old rows, whose last field is their id, under these actions. They keep their order."""
        rows = scan(old)
        *row, row_id = rows.columns
        if self.direct:
            chosen, *new = self.direct.of(row)
            if Action.DELETE in actions:
                kept = build.where(rows.plan, [logic.negate(logic.compare("same", chosen, TRUE))])
                return rows_for(self.table.fields, kept, row)
            values = [
                old if value == old else logic.case([(chosen, value)], old) for old, value in zip(row, new, strict=True)
            ]
            return checked(rows_for(self.table.fields, rows.plan, values), self.checks)
        action, changed_id, *carried = changes.columns
        kind = "left" if Action.UPDATE in actions else "anti"
        of_old_rows = build.where(changes.plan, [logic.is_not_null(changed_id)])
        plan: Relation = Join(kind, rows.plan, of_old_rows, logic.compare("=", row_id, changed_id))
        values = list[Scalar](row)
        if Action.UPDATE in actions:
            if Action.DELETE in actions:
                plan = build.where(plan, [logic.negate(logic.compare("same", action, Action.DELETE.literal))])
            for position, value in zip(self.carried, carried, strict=True):
                if position in self.updated:
                    values[position] = logic.case([(logic.is_not_null(changed_id), value)], row[position])
        plan = plan if self.table.schema.sorted_by else Sort(plan, (SortKey(row_id),))
        return checked(rows_for(self.table.fields, plan, values), self.checks)

    def rows_of(self, changes: Query, *actions: Action) -> Query:
        """The new values in the changes that have some actions. A field that is not carried is NULL."""
        is_wanted = logic.any_of(logic.compare("=", changes.columns[0], action.literal) for action in actions)
        return rows_for(self.table.fields, build.where(changes.plan, [is_wanted]), self._row(changes))

    def returned(self, changes: Query) -> Query:
        assert self.returning
        plan = first_of_each(changes.plan, changes.columns[1:2]) if self.may_repeat else changes.plan
        return returned(self.returning, plan, self._row(changes), changes.columns[0])

    def _row(self, changes: Query) -> list[Scalar]:
        given = dict(zip(self.carried, changes.columns[2:], strict=True))
        return [given.get(position) or null(field.type) for position, field in enumerate(self.table.fields)]


def duplicate_of(
    key: Key, table: Table, suspects: Query | None, ranges: Sequence[tuple[object, object] | None]
) -> Query:
    """The text of one value of the key that several rows have, if there is any.

    With `suspects`, only their values count. `ranges` bound those, field by field, so that files can be passed over.
    """
    rows, positions = scan(table), table.schema.positions(key.columns)
    columns = tuple(rows.columns[position] for position in positions)
    tests = list(map(logic.is_not_null, columns))
    for column, ends in zip(columns, ranges, strict=False):
        if ends and (column.type.is_exact or column.type in (t.DATE, t.VARCHAR)) and column.type == column.type.stored:
            tests.append(logic.compare(">=", column, Literal(ends[0], column.type)))
            tests.append(logic.compare("<=", column, Literal(ends[1], column.type)))
    plan = build.where(rows.plan, tests)
    if suspects:
        equal = [logic.compare("=", rows.columns[position], suspects.columns[position]) for position in positions]
        plan = Join("semi", plan, suspects.plan, logic.all_of(equal))
    number = Column("rows", t.BIGINT)
    repeated = build.where(Aggregate(plan, columns, ((number, count()),)), [logic.compare(">", number, bigint(1))])
    return query_of(Limit(repeated, 1), [cast(column, t.VARCHAR) for column in columns], key.columns)
