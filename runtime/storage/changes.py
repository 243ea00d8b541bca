"""CREATE TABLE, INSERT, UPDATE and DELETE on stored tables."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Query
from sqlmr.compiler.algebra.scalars import TRUE, Column, Effect
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.catalog import View
from sqlmr.compiler.incremental import tables_of
from sqlmr.compiler.statements import CreateTable, Creation, Rewrite
from sqlmr.runtime.kernels.failures import check_row_count
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import DataFiles, Written, check_storable, rows_in, sorted_by
from sqlmr.runtime.storage.draft import Draft
from sqlmr.runtime.storage.rules import Operation
from sqlmr.runtime.storage.tables import Commit, Description, StoredTable

Allows = Callable[[StoredTable | View | None], bool]


def may_create(creation: Creation, *, as_view: bool = False) -> Allows:
    def allows(now: StoredTable | View | None) -> bool:
        return now is None or (creation.replace and isinstance(now, StoredTable) and bool(now.definition) == as_view)

    return allows


def is_unchanged(table: StoredTable) -> Allows:
    return lambda now: isinstance(now, StoredTable) and (now.id, now.version) == (table.id, table.version)


def create(database: Database, statement: CreateTable) -> int:
    check_storable(statement.fields)
    creation, order = statement.creation, statement.sorted_by
    description = Description(creation.name, creation.text, statement.fields, order if statement.stays_sorted else ())
    before = [
        t
        for t in tables_of(statement.query.plan)
        if isinstance(t, StoredTable) and t.name.lower() == creation.name.lower()
    ]
    operation = Operation.CREATE
    if isinstance(replaced := database.find(creation.name), StoredTable):
        replaced.check_allows(operation := Operation.REPLACE)
    with database.creating(creation.name) as place, database.draft() as draft:
        files = DataFiles(creation.name, place, statement.fields, order)
        added = draft.write(sorted_by(statement.query, description.sorted_by), files)
        allows = is_unchanged(before[0]) if before else may_create(creation)
        database.commit(Commit(operation, description, added, None), draft, allows)
    return rows_in(added)


def insert(database: Database, table: StoredTable, query: Query) -> int:
    """Rows that do not depend on the table's own can be added to any later version of it."""

    def has_same_fields(now: StoredTable | View | None) -> bool:
        return isinstance(now, StoredTable) and now.id == table.id and now.description == table.description

    table.check_allows(Operation.INSERT)
    with database.draft() as draft:
        if added := _written(draft, table, table.description, query):
            allows = is_unchanged(table) if table in tables_of(query.plan) else has_same_fields
            database.commit(Commit(Operation.INSERT, table.description, added), draft, allows)
    return rows_in(added)


def rewrite(database: Database, statement: Rewrite, fetch: Callable[[Query], list[tuple[Any, ...]]]) -> bool:
    """Only the files that have a chosen row are written again. Returns whether anything was committed."""
    table, scan, operation = statement.table, statement.scan, Operation[statement.kind]
    assert isinstance(table, StoredTable)
    table.check_allows(operation)
    check_storable(statement.fields)
    touched = table.identity
    if statement.chosen != TRUE and statement.chosen.effect != Effect.PINNED and len(touched) > 1:
        source = Column("file", t.INTEGER)
        numbered = scan.but(
            table=table.of_sources(touched, numbered_by="file"),
            outputs=(*scan.outputs, source),
            positions=(*scan.positions, len(table.fields)),
        )
        found = fetch(Query(Aggregate(build.where(numbered, [statement.chosen]), (source,)), (source,), ("file",)))
        touched = tuple(touched[number] for (number,) in sorted(found))
    is_retyped = statement.fields != table.fields
    if not touched and not is_retyped:
        return False
    old = table.of_sources(touched)
    plan = bottom_up(statement.query.plan, lambda node: scan.but(table=old) if node is scan else node)
    description = replace(table.description, fields=statement.fields)
    with database.draft() as draft:
        added = _written(draft, table, description, replace(statement.query, plan=plan))
        if operation != Operation.DELETE:
            check_row_count(rows_in(added), old.rows)
        elif rows_in(added) == old.rows:
            return False
        commit = Commit(operation, description, added, None if is_retyped else touched)
        database.commit(commit, draft, is_unchanged(table))
    return True


def _written(draft: Draft, table: StoredTable, description: Description, query: Query) -> list[Written]:
    files = DataFiles(table.name, table.place, description.fields, description.sorted_by)
    return draft.write(sorted_by(query, description.sorted_by), files)
