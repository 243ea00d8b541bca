"""Carries out the statements that change something."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.inspection import text_rows
from sqlmr.compiler.catalog import Field, Table, View
from sqlmr.compiler.statements import (
    Analyze,
    Change,
    Copy,
    CreateIndex,
    CreateTable,
    Creation,
    Define,
    Drop,
    Insert,
    Materialize,
    Rewrite,
    Vacuum,
)
from sqlmr.compiler.statistics.analysis import analyze
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import BindError, UnsupportedError
from sqlmr.runtime.kernels.failures import check_row_count
from sqlmr.runtime.session.catalog import Catalog, StatementCatalog
from sqlmr.runtime.sources.session_table import SessionTable
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import changes as stored
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import check_not_null, check_storable, sorted_by
from sqlmr.runtime.storage.indexes import Index
from sqlmr.runtime.storage.tables import StoredTable
from sqlmr.runtime.storage.views import materialize, state_files
from sqlmr.runtime.writing.copy import Export


class Outcome(NamedTuple):
    """What a statement did: how many rows it wrote, if that is known, and a report for the user.

    It `is_change` unless it left all rows, definitions and users' files as they were.
    """

    rows: int = -1
    report: Query | None = None
    is_change: bool = True


def apply(statement: Change, catalog: Catalog, seen: StatementCatalog) -> Outcome:
    match statement:
        case CreateTable(creation) if database := _database_for(creation, catalog):
            return Outcome(stored.create(database, statement))
        case CreateTable(creation, fields, query, order, stays_sorted):
            rows = _checked_rows(sorted_by(query, order if stays_sorted else ()), fields, creation.name, catalog)
            catalog.put(made := SessionTable.of(creation.name, fields, rows, catalog.engine.table_bytes))
            return Outcome(made.rows)
        case Insert(StoredTable() as table, query):
            added = stored.insert(_home_of(table, catalog), table, query)
            return Outcome(added, is_change=added > 0)
        case Insert(table, query):
            before = _of_session(table)
            after = before.extended(
                _checked_rows(query, before.fields, before.name, catalog), catalog.engine.table_bytes
            )
            catalog.put(after)
            return Outcome(after.rows - before.rows, is_change=after.rows > before.rows)
        case Rewrite(StoredTable() as table):
            is_written = stored.rewrite(_home_of(table, catalog), statement, seen.fetch)
            return Outcome(is_change=is_written and statement.kind != "OPTIMIZE")
        case Rewrite(table, fields, query):
            before = _of_session(table)
            rows = _checked_rows(query, fields, before.name, catalog)
            after = SessionTable.of(before.name, fields, rows, catalog.engine.table_bytes)
            if statement.kind != "DELETE":
                check_row_count(after.rows, before.rows)
            catalog.put(after)
            return Outcome(is_change=statement.kind in ("UPDATE", "ALTER") or after.rows != before.rows)
        case Define(creation, View()) if database := _database_for(creation, catalog):
            database.define_view(creation)
        case Define(_, entry):
            catalog.put(entry)
        case Materialize(creation, _, table):
            home = _home_of(table, catalog) if table else catalog.stored or catalog.scratch()
            done = materialize(home, statement)
            report = text_rows(("view", "method", "reason"), [(creation.name, *done)]) if table else None
            return Outcome(report=report, is_change=done.method != "none")
        case CreateIndex():
            _create_index(statement, catalog)
        case Copy():
            return Outcome(Export(statement).run(catalog.engine.written))
        case Vacuum(name):
            counts = [database.vacuum(name, state_files) for database in catalog.databases]
            totals = [str(sum(count[n] for count in counts)) for n in (0, 1)]
            return Outcome(report=text_rows(("files_deleted", "bytes_freed"), [tuple(totals)]), is_change=False)
        case Analyze(tables, buckets, histogram):
            for table in tables:
                statistics = analyze(seen, table, buckets, histogram)
                assert isinstance(table, BaseTable)
                table.set_analysis(statistics)
                if isinstance(table, StoredTable):
                    table.save_statistics()
            return Outcome(is_change=False)
        case Drop():
            _drop(statement, catalog)
    return Outcome()


def pretend(statement: Change, catalog: Catalog, seen: StatementCatalog) -> None:
    """What explain does with the statements before its query. Nothing outside the catalog's own entries changes."""
    match statement:
        case CreateTable(creation) | Define(creation):
            apply(dataclasses.replace(statement, creation=dataclasses.replace(creation, temporary=True)), catalog, seen)
        case Insert(SessionTable()) | Rewrite(SessionTable()):
            apply(statement, catalog, seen)
        case Analyze(tables) if not any(isinstance(table, StoredTable) for table in tables):
            apply(statement, catalog, seen)
        case Drop(name, False) if name.lower() in catalog.entries:
            del catalog.entries[name.lower()]
        case _:
            raise UnsupportedError("explain changes no files, so run this statement first, and then explain the query.")


def _database_for(creation: Creation, catalog: Catalog) -> Database | None:
    """What replaces a name of the connection's own stays the connection's own."""
    return None if creation.temporary or creation.name.lower() in catalog.entries else catalog.stored


def _home_of(table: Table, catalog: Catalog) -> Database:
    assert isinstance(table, StoredTable)
    return next(database for database in catalog.databases if database.folder.path == table.place.parent)


def _of_session(table: Table) -> SessionTable:
    if isinstance(table, DeclaredTable):
        raise UnsupportedError(f'"{table.name}" is declared by its statistics, and cannot hold rows.')
    if not isinstance(table, SessionTable):
        raise UnsupportedError(f'"{table.name}" is read from files or a lazy frame, which sqlmr does not change.')
    return table


def _checked_rows(query: Query, fields: Sequence[Field], table: str, catalog: Catalog) -> Iterator[pl.DataFrame]:
    """A session's table changes only once all its new rows have passed."""
    for rows in catalog.engine.rows(query).frames():
        check_not_null(rows, fields, table)
        yield rows


def _create_index(statement: CreateIndex, catalog: Catalog) -> None:
    table, creation = statement.table, statement.creation
    if not isinstance(table, BaseTable):
        raise BindError(f'"{table.name}" is declared by its statistics, and has no rows to index.')
    if not table.is_repeatable:
        raise UnsupportedError(f'"{table.name}" is computed anew for each query. Copy it to a table, and index that.')
    check_storable([field for field in table.fields if field.name in (*statement.keys, *(statement.included or ()))])
    home = (
        None
        if isinstance(table, SessionTable)
        else _home_of(table, catalog)
        if isinstance(table, StoredTable)
        else catalog.stored
    )
    home = home or catalog.scratch()
    home.create_index(Index(creation.name, table.name, statement.keys, statement.included), table, creation.replace)
    for other in catalog.databases:
        if other is not home:
            other.drop_index(creation.name)


def _drop(statement: Drop, catalog: Catalog) -> None:
    """A registered table's files stay, and so does a stored table that it hid."""
    name = statement.name
    if statement.is_index:
        for database in catalog.databases:
            database.drop_index(name)
        return
    catalog.cached.pop(name.lower(), None)
    homes = [database for database in catalog.databases if database.holds(name)]
    if catalog.entries.pop(name.lower(), None) is None:
        homes.pop(0).drop(name)
    for database in catalog.databases:
        for index in database.indexes(name).values() if database not in homes else ():
            database.drop_index(index.name)
