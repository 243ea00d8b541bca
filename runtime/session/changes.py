"""Carries out the statements that change something."""

import dataclasses
from typing import NamedTuple

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.inspection import text_rows
from sqlmr.compiler.catalog import View
from sqlmr.compiler.functions.session import clock
from sqlmr.compiler.modification import Modify
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import TableSchema
from sqlmr.compiler.statements import (
    AddDefinition,
    Alter,
    Analyze,
    Change,
    Copy,
    CreateIndex,
    CreateTable,
    Creation,
    Define,
    Drop,
    DropDefinition,
    Insert,
    Materialize,
    Rename,
    Restore,
    Statement,
    Vacuum,
)
from sqlmr.compiler.statistics.analysis import analyze
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import BindError, TransactionError, UnsupportedError
from sqlmr.runtime.session.catalog import Catalog, StatementCatalog
from sqlmr.runtime.session.editing import Editor
from sqlmr.runtime.session.results import Rows
from sqlmr.runtime.session.transaction import Transaction
from sqlmr.runtime.sources.segments import Edit
from sqlmr.runtime.sources.session_table import SessionTable
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage.datafiles import check_storable
from sqlmr.runtime.storage.indexes import Index
from sqlmr.runtime.storage.tables import StoredTable
from sqlmr.runtime.storage.transaction import DatabaseTransaction
from sqlmr.runtime.storage.vacuum import DEFAULT_RETENTION, vacuum
from sqlmr.runtime.storage.views import materialize
from sqlmr.runtime.writing.copy import Export


class Outcome(NamedTuple):
    """What a statement did: how many rows it concerned, if that is known, and a report for the user.

    If the report has been `computed` already, those are its rows.
    It `is_change` unless it left all rows, definitions and users' files as they were.
    """

    rows: int = -1
    report: Query | None = None
    computed: Rows | None = None
    is_change: bool = True


def apply(statement: Change, catalog: Catalog, seen: StatementCatalog) -> Outcome:
    transaction, editor = seen.transaction, Editor(catalog.engine, seen)
    if transaction.is_read_only and not isinstance(statement, Copy | Analyze):
        raise TransactionError("The transaction is READ ONLY.")
    if isinstance(statement, CreateTable | Insert | Modify | Copy):
        transaction.note_reads(statement.query)
    match statement:
        case CreateTable():
            return Outcome(_create_table(statement, editor, catalog, transaction))
        case Insert() | Modify():
            rows, answer = editor.insert(statement) if isinstance(statement, Insert) else editor.modify(statement)
            is_change = rows > 0 or (isinstance(statement, Insert) and statement.overwrite is not None)
            if not rows and isinstance(statement.table, StoredTable):
                transaction.home_of(statement.table).rely_on(statement.table)
            report, computed = answer or (None, None)
            return Outcome(rows, report, computed, is_change)
        case Alter():
            editor.alter(statement)
            return Outcome(is_change=statement.operation != Operation.OPTIMIZE)
        case Restore():
            editor.restore(statement)
        case Rename():
            _rename(statement, catalog, transaction)
        case Define(creation, View() as view) if home := _home_for(creation, catalog, transaction):
            home.define_view(view, creation.text)
        case Define(creation, entry):
            catalog.put(entry, temporary=creation.temporary)
        case Materialize():
            return _materialize(statement, catalog, transaction)
        case CreateIndex():
            _create_index(statement, catalog, transaction)
        case Copy():
            return Outcome(Export(statement).run(catalog.engine.written))
        case Vacuum():
            return Outcome(report=_vacuum(statement, catalog, transaction), is_change=False)
        case Analyze(tables, buckets, histogram):
            for table in tables:
                statistics = analyze(seen, table, buckets, histogram)
                assert isinstance(table, BaseTable)
                table.set_analysis(statistics)
                if isinstance(table, StoredTable) and transaction.home_of(table).database.folder.is_own(table.place):
                    table.save_statistics()
            return Outcome(is_change=False)
        case Drop():
            _drop(statement, catalog, transaction)
        case AddDefinition(definition, replace, temporary):
            key = definition.kind, definition.name.lower()
            if catalog.stored and not temporary and key not in catalog.definitions:
                transaction.on(catalog.stored).change_definition(*key, definition, replace=replace)
            else:  # what replaces a definition of the connection's own stays its own
                catalog.definitions[key] = definition
        case DropDefinition(kind, name):
            if not catalog.definitions.pop((kind, name.lower()), None) and catalog.stored:
                transaction.on(catalog.stored).change_definition(kind, name, None)
    return Outcome()


def pretend(statement: Statement, catalog: Catalog, seen: StatementCatalog) -> None:
    """What explain does with the statements before its query. Nothing outside the catalog's own entries changes."""
    match statement:
        case CreateTable(creation) | Define(creation):
            apply(dataclasses.replace(statement, creation=dataclasses.replace(creation, temporary=True)), catalog, seen)
        case AddDefinition():
            apply(dataclasses.replace(statement, temporary=True), catalog, seen)
        case Insert(SessionTable()) | Modify(SessionTable()) | Alter(SessionTable()) | Restore(SessionTable()):
            apply(statement, catalog, seen)
        case Analyze(tables) if not any(isinstance(table, StoredTable) for table in tables):
            apply(statement, catalog, seen)
        case Drop(name, False) if name.lower() in catalog.entries:
            catalog.remove(name)
        case DropDefinition(kind, name) if (kind, name.lower()) in catalog.definitions:
            apply(statement, catalog, seen)
        case _:
            raise UnsupportedError("explain changes no files, so run this statement first, and then explain the query.")


def _home_for(creation: Creation, catalog: Catalog, transaction: Transaction) -> DatabaseTransaction | None:
    """What replaces a name of the connection's own stays the connection's own."""
    if creation.temporary or creation.name.lower() in catalog.entries or not catalog.stored:
        return None
    return transaction.on(catalog.stored)


def _create_table(statement: CreateTable, editor: Editor, catalog: Catalog, transaction: Transaction) -> int:
    creation = statement.creation
    if home := _home_for(creation, catalog, transaction):
        made = editor.create(statement, home.to_create(creation.name))
    else:
        old = catalog.entries.get(creation.name.lower())
        base = (
            old.renamed(creation.name)
            if isinstance(old, SessionTable)
            else SessionTable.of(creation.name, TableSchema(()))
        )
        made = editor.create(statement, base)
        catalog.put(made, temporary=creation.temporary)
    transaction.put(made)
    return made.rows


def _materialize(statement: Materialize, catalog: Catalog, transaction: Transaction) -> Outcome:
    name, view = statement.creation.name, statement.table
    if isinstance(view, StoredTable):
        home, operation = transaction.home_of(view), Operation.REFRESH
    else:
        home = transaction.on(catalog.stored or catalog.scratch())
        view = home.to_create(name)
        operation = Operation.REPLACE_AS if view.fields else Operation.CREATE_AS
    refreshed, done = materialize(view, statement, operation, home.draft_for(view, operation))
    if refreshed is not view:
        home.put(refreshed)
    report = text_rows(("view", "method", "reason"), [(name, *done)]) if statement.table else None
    return Outcome(report=report, is_change=refreshed is not view)


def _rename(statement: Rename, catalog: Catalog, transaction: Transaction) -> None:
    old, name = statement.found.name, statement.name
    found = statement.found
    schema = None if isinstance(found, View) else dataclasses.replace(found.schema, checks=statement.checks)
    if old.lower() not in catalog.entries:
        if transaction.is_explicit:
            raise UnsupportedError(f'The stored "{old}" cannot be renamed in a transaction. Rename it before BEGIN.')
        assert isinstance(found, StoredTable | View)
        next(part for part in transaction.databases if part.holds(old)).rename(found, name, schema)
        catalog.cached.pop(old.lower(), None)
        return
    if not isinstance(found, SessionTable | View | DeclaredTable):
        raise UnsupportedError(f'"{old}" is registered. Register it under the new name, and drop this one.')
    temporary = catalog.remove(old)
    if not isinstance(found, SessionTable):
        catalog.put(dataclasses.replace(found, name=name), temporary=temporary)
        return
    assert schema
    table = found.renamed(name).edited(Edit(Operation.RENAME, schema, parameters={"oldName": old, "newName": name}))
    catalog.put(table, temporary=temporary)
    transaction.put(table)
    for part in transaction.databases:
        for index in part.indexes():
            if index.table.lower() == old.lower() and not part.holds(old):
                part.create_index(Index(index.name, name, index.keys, index.included), table, replace=True)


def _vacuum(statement: Vacuum, catalog: Catalog, transaction: Transaction) -> Query:
    if transaction.is_explicit:
        raise TransactionError("VACUUM cannot run in a transaction.")
    transaction.close()  # it waits to be alone
    name, retention = statement.name, statement.retention
    counts = [vacuum(database, name, retention) for database in catalog.databases]
    for key, entry in catalog.entries.items():
        if isinstance(entry, SessionTable) and entry.version > 0 and (name is None or key == name.lower()):
            catalog.entries[key] = entry.vacuumed(clock() - (DEFAULT_RETENTION if retention is None else retention))
    return text_rows(("files_deleted", "bytes_freed"), [tuple(str(sum(count[n] for count in counts)) for n in (0, 1))])


def _create_index(statement: CreateIndex, catalog: Catalog, transaction: Transaction) -> None:
    table, creation = statement.table, statement.creation
    if not isinstance(table, BaseTable):
        raise BindError(f'"{table.name}" is declared by its statistics, and has no rows to index.')
    if not table.is_repeatable:
        raise UnsupportedError(f'"{table.name}" is computed anew for each query. Copy it to a table, and index that.')
    check_storable([field for field in table.fields if field.name in (*statement.keys, *(statement.included or ()))])
    if isinstance(table, StoredTable):
        home = transaction.home_of(table)
    else:
        is_own = isinstance(table, SessionTable)
        home = transaction.on(catalog.stored if catalog.stored and not is_own else catalog.scratch())
    home.create_index(
        Index(creation.name, table.name, statement.keys, statement.included), table, replace=creation.replace
    )
    for other in transaction.databases:
        if other is not home:
            other.drop_index(creation.name)


def _drop(statement: Drop, catalog: Catalog, transaction: Transaction) -> None:
    """A registered table's files stay, and so does a stored table that it hid."""
    name, parts = statement.name, transaction.databases
    if statement.is_index:
        for part in parts:
            part.drop_index(name)
        return
    homes = [part for part in parts if part.holds(name)]
    if name.lower() not in catalog.entries:
        homes.pop(0).drop(name)
    catalog.remove(name)
    for part in parts:
        for index in part.indexes() if part not in homes else ():
            if index.table.lower() == name.lower():
                part.drop_index(index.name)
