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
from sqlmr.errors import UnsupportedError
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import DataFiles, Written, check_storable, sorted_by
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
    description = Description(creation.name, creation.text, statement.fields, order * statement.stays_sorted)
    before = [
        t
        for t in tables_of(statement.query.plan)
        if isinstance(t, StoredTable) and t.name.lower() == creation.name.lower()
    ]
    with database.creating(creation.name) as place:
        files = DataFiles(creation.name, place, statement.fields, order)
        added = database.write(sorted_by(statement.query, description.sorted_by), files)
        table = database.commit(
            Commit(description, added, None), is_unchanged(before[0]) if before else may_create(creation)
        )
    database.update_indexes(table)
    return table.rows


def insert(database: Database, table: StoredTable, query: Query) -> int:
    """Rows that do not depend on the table's own can be added to any later version of it."""

    def has_same_fields(now: StoredTable | View | None) -> bool:
        return isinstance(now, StoredTable) and now.id == table.id and now.description == table.description

    added = _written(database, table, table.description, query)
    if added:
        allows = is_unchanged(table) if table in tables_of(query.plan) else has_same_fields
        database.update_indexes(database.commit(Commit(table.description, added), allows))
    return sum(file["rows"] for file in added)


def rewrite(database: Database, statement: Rewrite, fetch: Callable[[Query], list[tuple[Any, ...]]]) -> None:
    """Only the files that have a chosen row are written again."""
    table, scan = statement.table, statement.scan
    assert isinstance(table, StoredTable)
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
    if touched or is_retyped:
        plan = bottom_up(statement.query.plan, lambda n: scan.but(table=table.of_sources(touched)) if n is scan else n)
        description = replace(table.description, fields=statement.fields)
        added = _written(database, table, description, replace(statement.query, plan=plan))
        commit = Commit(description, added, None if is_retyped else touched)
        database.update_indexes(database.commit(commit, is_unchanged(table)))


def _written(database: Database, table: StoredTable, description: Description, query: Query) -> list[Written]:
    if table.rules:
        raise UnsupportedError(f'Another program has given "{table.name}" {table.rules[0]}, so sqlmr only reads it.')
    files = DataFiles(table.name, table.place, description.fields, description.sorted_by)
    return database.write(sorted_by(query, description.sorted_by), files)
