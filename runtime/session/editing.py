"""Carries out the statements that change a table's rows or schema, alike in a database and in memory.

Each writes new segments, checks the keys of the table that results, and only then hands that to the transaction.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.incremental import tables_of
from sqlmr.compiler.modification import Action, Modify, checked, duplicate_of, returned, scan
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import Key, TableSchema
from sqlmr.compiler.statements import Alter, CreateTable, Insert, Overwrite, Restore
from sqlmr.errors import DataError, IntegrityError
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.failures import check_row_count
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.scheduler.statements import doing
from sqlmr.runtime.session.catalog import Engine, StatementCatalog
from sqlmr.runtime.session.results import Rows
from sqlmr.runtime.sources.segments import Edit, PartitionFilter, Segment, VersionedTable
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage.datafiles import sorted_by

# A task that writes segments again takes at most so many bytes of them.
_MOST_REWRITTEN = 128_000_000
_METRICS = {Action.INSERT: "numInsertedRows", Action.UPDATE: "numUpdatedRows", Action.DELETE: "numDeletedRows"}


class Edited(NamedTuple):
    """How many rows a statement concerned, and what its RETURNING gave."""

    rows: int
    returned: tuple[Query, Rows] | None = None


class _Summary(NamedTuple):
    """How many rows each action concerns: in all, and in each segment by its number."""

    total: Counter[Action]
    by_segment: dict[int, Counter[Action]]


class Editor:
    def __init__(self, engine: Engine, seen: StatementCatalog) -> None:
        self._engine, self._seen, self._transaction = engine, seen, seen.transaction

    def create(self, statement: CreateTable, table: VersionedTable) -> VersionedTable:
        """`table` is the one that is replaced, or one that has had no commit."""
        schema, is_new = statement.schema, not table.fields
        if statement.has_query:
            operation = Operation.CREATE_AS if is_new else Operation.REPLACE_AS
        else:
            operation = Operation.CREATE if is_new else Operation.REPLACE
        if statement.order and not schema.sorted_by:
            added = self._transaction.write(
                table, operation, statement.query, replace(schema, sorted_by=statement.order)
            )
        else:
            added = self._write_new(table, operation, statement.query, schema)
        after = table.edited(Edit(operation, schema, added, table.identity, metrics={"numOutputRows": _rows_in(added)}))
        self.check_keys(after, schema.keys)
        return after

    def insert(self, statement: Insert) -> Edited:
        table, overwrite = _versioned(statement.table), statement.overwrite
        operation, schema = Operation.OVERWRITE if overwrite else Operation.INSERT, table.schema
        added = self._write_new(table, operation, checked(statement.query, statement.checks), schema)
        replaced = _replaced_partitions(overwrite, schema, added) if overwrite else []
        removed = (
            [each.name for each in table.segments if any(each.is_in(p, schema) for p in replaced)] if replaced else []
        )
        edit = Edit(
            operation,
            schema,
            added,
            removed,
            reads=[{}] if any(read.name == table.name for read in tables_of(statement.query.plan)) else replaced,
            metrics={"numOutputRows": _rows_in(added)},
            parameters={"partitions": json.dumps(replaced)} if any(replaced) else {},
        )
        after, answer = table.edited(edit), None
        if (schema.keys and added) or statement.returning:
            new = after.of_sources([segment.name for segment in added])
            self.check_keys(after, schema.keys, new)
            if statement.returning:
                rows = scan(new)
                answer = self._answer(returned(statement.returning, rows.plan, rows.columns, Action.INSERT.literal))
        if added or removed:
            self._transaction.put(after)
        return Edited(_rows_in(added), answer)

    def modify(self, statement: Modify) -> Edited:
        table, operation = _versioned(statement.table), statement.operation
        with contextlib.ExitStack() as held:
            with doing("finding the rows"):
                spool = (
                    None
                    if statement.direct
                    else held.enter_context(self._transaction.spool(table, operation, statement.query))
                )
            changes = scan(spool) if spool else statement.query
            total, by_segment = self._summary(statement, table, changes)
            answer = self._answer(statement.returned(changes)) if statement.returning else None
            if not total:
                return Edited(0, answer)
            emptied = {n for n, counts in by_segment.items() if counts[Action.DELETE] == table.segments[n].rows}
            numbers = table.rewritten_with(by_segment.keys() - emptied)
            rewritten = self._rewritten(statement, table, changes, numbers, by_segment) if numbers else []
            added: list[Segment] = []
            if total[Action.INSERT]:
                inserted = checked(statement.rows_of(changes, Action.INSERT), statement.checks)
                added = self._write_new(table, operation, inserted, table.schema)
                check_row_count(_rows_in(added), total[Action.INSERT])
            removed = [table.identity[number] for number in {*emptied, *numbers}]
            metrics = {_METRICS[action]: rows for action, rows in sorted(total.items())}
            after = table.edited(Edit(operation, table.schema, added, removed, rewritten, metrics=metrics))
            for key in table.schema.keys:
                actions = [Action.INSERT] if total[Action.INSERT] else []
                if total[Action.UPDATE] and not statement.updated.isdisjoint(table.schema.positions(key.columns)):
                    actions.append(Action.UPDATE)
                if actions:
                    self._check_key(after, key, statement.rows_of(changes, *actions), ())
        self._transaction.put(after)
        return Edited(total.total(), answer)

    @doing("counting the changes")
    def _summary(self, statement: Modify, table: VersionedTable, changes: Query) -> _Summary:
        if action := statement.action_on_all_rows:
            rows = [(number, action, each.rows, 1) for number, each in enumerate(table.segments) if each.rows]
        else:
            rows = self._seen.fetch(statement.summary(changes))
        summary = _Summary(Counter(), {})
        for number, code, count, most in rows:
            if code == Action.UPDATE and most > 1:
                raise DataError(
                    f'A row of "{table.name}" matches {most} rows of the source, and a MERGE can change it only once. '
                    "Keep one source row for each key, as SELECT DISTINCT ON (key) ... ORDER BY ... does."
                )
            summary.total[Action(code)] += count
            if number is not None:
                summary.by_segment.setdefault(number, Counter())[Action(code)] = count
        return summary

    @doing("rewriting")
    def _rewritten(
        self,
        statement: Modify,
        table: VersionedTable,
        changes: Query,
        numbers: Sequence[int],
        counts: dict[int, Counter[Action]],
    ) -> list[Segment]:
        """What is left of the segments with some numbers."""
        own = sum((counts[number] for number in numbers if number in counts), Counter[Action]())
        width = sum(map(table.width, range(len(table.fields))))
        most_rows = (
            self._engine.settings.split_rows
            or int(min(self._engine.resources().task_bytes, _MOST_REWRITTEN) / width) + 1
        )
        old = table.for_rewriting(numbers, most_rows)
        query = _in_order(statement.survivors(old, changes, frozenset(own)), table.schema)
        rewritten = self._transaction.write(table, statement.operation, query, table.schema)
        check_row_count(_rows_in(rewritten), old.rows - own[Action.DELETE])
        return rewritten

    def alter(self, statement: Alter) -> None:
        table, schema = _versioned(statement.table), statement.schema
        edit = Edit(statement.operation, schema)
        if statement.validation:
            self._engine.rows(statement.validation)
        if statement.is_rewrite or (len(schema.fields) > len(table.fields) and not table.has_sparse_segments):
            rewritten = self._transaction.write(table, statement.operation, _laid_out(statement.query, schema), schema)
            check_row_count(_rows_in(rewritten), table.rows)
            edit = replace(edit, added=rewritten, removed=table.identity)
        after = table.edited(edit)
        may_collide = statement.is_rewrite and statement.operation == Operation.CHANGE_COLUMN
        known = [] if may_collide else [key.name for key in table.schema.keys]
        self.check_keys(after, [key for key in schema.keys if key.name not in known])
        self._transaction.put(after)

    def restore(self, statement: Restore) -> None:
        table, earlier = _versioned(statement.table), _versioned(statement.earlier)
        edit = Edit(Operation.RESTORE, earlier.schema, parameters={"version": str(statement.version)})
        self._transaction.put(table.restored(earlier, edit))

    def check_keys(self, table: VersionedTable, keys: Iterable[Key], new: BaseTable | None = None) -> None:
        """Raise an error if two rows have one key. With some `new` rows, only their keys can be the cause."""
        for key in keys if table.rows > 1 else ():
            if new is None or new.rows == table.rows:
                self._check_key(table, key, None, ())
            elif new.rows:
                self._check_key(table, key, scan(new), list(map(new.bounds, table.schema.positions(key.columns))))

    @doing("checking keys")
    def _check_key(
        self, table: Table, key: Key, suspects: Query | None, ranges: Sequence[tuple[object, object] | None]
    ) -> None:
        for values in self._seen.fetch_unnoted(duplicate_of(key, table, suspects, ranges)):
            spelt = ", ".join(f"{name} = {value[:80]}" for name, value in zip(key.columns, values, strict=True))
            kind = "primary key" if key.is_primary else "unique key"
            raise IntegrityError(f'Two rows of "{table.name}" would have {spelt}, which is its {kind} "{key.name}".')

    @doing("writing new rows")
    def _write_new(
        self, table: VersionedTable, operation: Operation, query: Query, schema: TableSchema
    ) -> list[Segment]:
        return self._transaction.write(table, operation, _laid_out(query, schema), schema)

    @doing("computing RETURNING")
    def _answer(self, query: Query) -> tuple[Query, Rows]:
        return query, self._engine.rows(query)


def _versioned(table: Table) -> VersionedTable:
    assert isinstance(table, VersionedTable)
    return table


def _rows_in(segments: Iterable[Segment]) -> int:
    return sum(segment.rows for segment in segments)


def _in_order(query: Query, schema: TableSchema) -> Query:
    return sorted_by(query, (*schema.partitioned_by, *schema.sorted_by)) if schema.sorted_by else query


def _laid_out(query: Query, schema: TableSchema) -> Query:
    """New rows, sorted if the table is, and else with each partition's rows in few tasks."""
    if schema.sorted_by:
        return _in_order(query, schema)
    return replace(query, cluster_by=tuple(query.columns[p] for p in schema.positions(schema.partitioned_by)))


def _replaced_partitions(overwrite: Overwrite, schema: TableSchema, added: Sequence[Segment]) -> list[PartitionFilter]:
    if overwrite.is_dynamic:
        return [
            dict(zip(schema.partitioned_by, each, strict=True)) for each in dict.fromkeys(s.partition for s in added)
        ]
    values = overwrite.partition.items()
    return [{name: export.to_strings(series_of([each.value], each.type), each.type)[0] for name, each in values}]
