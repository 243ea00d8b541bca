"""Transactions. Every statement runs in one, which outside BEGIN ... COMMIT is its own.

What a transaction does to the connection's own tables shows in the catalog at once, and a rollback puts the catalog
back. What it does to a database waits there for the commit.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.tables import fields_for
from sqlmr.compiler.incremental import tables_of
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import TableSchema
from sqlmr.errors import Error
from sqlmr.runtime.sources.segments import Segment, VersionedTable
from sqlmr.runtime.sources.session_table import SessionTable, new_segments
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import check_not_null
from sqlmr.runtime.storage.tables import StoredTable
from sqlmr.runtime.storage.transaction import CheckKeys, DatabaseTransaction

if TYPE_CHECKING:
    from sqlmr.runtime.session.catalog import Catalog


class Transaction:
    """One that `is_explicit` was opened by BEGIN. Once it has a `failure`, it can only be rolled back."""

    def __init__(self, catalog: Catalog, *, is_explicit: bool = False, is_read_only: bool = False) -> None:
        self._catalog, self.is_explicit, self.is_read_only = catalog, is_explicit, is_read_only
        self.failure, self.has_changed = "", False
        self._parts: dict[Database, DatabaseTransaction] = {}
        self._lock = threading.Lock()
        self._edited: set[str] = set()
        self._before = catalog.saved() if is_explicit else None

    def lent_to(self, catalog: Catalog) -> Transaction:
        """One for a copy of the catalog, which sees what this one has done to the databases. It is never ended."""
        lent = Transaction(catalog, is_explicit=True)
        lent._parts, lent._lock = self._parts, self._lock
        return lent

    def on(self, database: Database) -> DatabaseTransaction:
        with self._lock:
            if database not in self._parts:
                must_be_atomic = self.is_explicit and database is self._catalog.stored
                self._parts[database] = DatabaseTransaction(database, must_be_atomic=must_be_atomic)
            return self._parts[database]

    @property
    def databases(self) -> list[DatabaseTransaction]:
        return list(map(self.on, self._catalog.databases))

    def home_of(self, table: StoredTable) -> DatabaseTransaction:
        return next(part for part in self.databases if part.database.folder.path == table.place.parent)

    def note_reads(self, query: Query) -> None:
        """Later statements may depend on the query's rows, so their changes to its tables are not blind any more."""
        for table in tables_of(query.plan) if self.is_explicit else ():
            if isinstance(table, StoredTable):
                self.home_of(table).rely_on(table)

    def write(self, table: VersionedTable, operation: Operation, query: Query, schema: TableSchema) -> list[Segment]:
        """New segments for a table. Each partition's rows come in the order of the schema's `sorted_by`."""
        if isinstance(table, StoredTable):
            return list(self.home_of(table).write(table, operation, query, schema))
        engine = self._catalog.engine

        def frames() -> Iterator[pl.DataFrame]:
            for rows in engine.rows(query).frames():
                check_not_null(rows, schema.fields, table.name)
                yield rows

        return list(new_segments(frames(), schema, engine.table_bytes))

    def spool(
        self, table: VersionedTable, operation: Operation, query: Query
    ) -> contextlib.AbstractContextManager[BaseTable]:
        """A query's rows, kept beside a table so that several queries read the very same rows."""
        if isinstance(table, StoredTable):
            return self.home_of(table).spool(table, operation, query)
        schema, engine = TableSchema(fields_for(query)), self._catalog.engine
        segments = new_segments(engine.rows(query).frames(), schema, engine.table_bytes)
        return contextlib.nullcontext(SessionTable.of("changes", schema, segments))

    def put(self, table: VersionedTable) -> None:
        """A table with more edits."""
        if isinstance(table, StoredTable):
            self.home_of(table).put(table)
        elif isinstance(table, SessionTable):
            self._catalog.entries[table.name.lower()] = table
            self._edited.add(table.name.lower())

    def commit(self, check_keys: CheckKeys) -> None:
        """The user's database goes first, since only there can another writer have been quicker."""
        parts = [self._parts[database] for database in reversed(self._catalog.databases) if database in self._parts]
        try:
            for part in parts:
                part.commit(check_keys)
        except BaseException:
            self.rollback()
            raise
        self._before, entries = None, self._catalog.entries
        with contextlib.closing(self):
            for name in self._edited:
                if isinstance(table := entries.get(name), SessionTable) and table.edits:
                    entries[name] = table.committed(self._catalog.engine.table_bytes)
            self._build_indexes(parts)

    def _build_indexes(self, parts: list[DatabaseTransaction]) -> None:
        try:
            for part in parts:
                part.build_indexes()
        except Error as error:
            if self.is_explicit:
                error.args = (f"The transaction is committed, but an index of it is not: {error}",)
            raise

    def rollback(self) -> None:
        if self._before:
            self._catalog.restore(self._before)
        self.close()

    def close(self) -> None:
        """Free its locks. What it has not published is deleted."""
        with contextlib.ExitStack() as closing:
            while self._parts:
                closing.callback(self._parts.popitem()[1].close)
