"""Materialized views.

A view's state is a record of which rows of its tables it has counted, and the files of its aggregate's map parts.
The commit that changes the view's rows also names the state, so no crash can part the two.
"""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.changes import rows_for
from sqlmr.compiler.binder.definitions import fields_for
from sqlmr.compiler.catalog import Field, Table
from sqlmr.compiler.incremental import Growth, Upkeep, signature, tables_of
from sqlmr.compiler.statements import Materialize
from sqlmr.runtime.sources.parts import FileTable
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.changes import is_unchanged, may_create
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import DataFiles, Written, check_storable, is_storable, parts_in
from sqlmr.runtime.storage.draft import Draft
from sqlmr.runtime.storage.folder import OWN
from sqlmr.runtime.storage.rules import Operation
from sqlmr.runtime.storage.tables import Commit, Description, StoredTable
from sqlmr.runtime.writing.encoders import Parquet

# The state is combined again once it has been added to so often, or has doubled.
_MOST_ADDITIONS = 32


class Refreshed(NamedTuple):
    method: str
    reason: str


def _state_name(number: int | None) -> str:
    return f"{OWN}/state-{number}.json"


def state_files(table: StoredTable) -> list[str]:
    state = records.read(table.place / _state_name(table.state))
    return [_state_name(table.state), *[f"{OWN}/{name}" for name in state["files"]]] if state else []


def materialize(database: Database, statement: Materialize) -> Refreshed:
    view, creation = statement.table, statement.creation
    assert view is None or isinstance(view, StoredTable)
    fields = fields_for(statement.query)
    check_storable(fields)
    operation = Operation.CREATE
    if isinstance(current := view or database.find(creation.name), StoredTable):
        current.check_allows(operation := Operation.REFRESH if view else Operation.REPLACE)
    with database.creating(creation.name) as place, database.draft() as draft:
        refresh = _Refresh(draft, place, statement.query, fields)
        state = records.read(place / _state_name(view.state)) if view else None
        growth = "FULL was asked for" if statement.in_full else refresh.growth_since(state)
        if view and growth == {}:
            return Refreshed("none", "no table has changed")
        removed: Sequence[str] | None
        if view and state and isinstance(refresh.upkeep, Upkeep) and not isinstance(growth, str):
            added, removed = refresh.incrementally(view, refresh.upkeep, growth, state)
            rows = sum(new.rows for _, new in growth.values())
            done = Refreshed("incremental", f"{rows:,} new row{'s' * (rows != 1)}")
        else:
            added, removed = refresh.in_full(), view.identity if view and view.fields == fields else None
            done = Refreshed("full", growth if isinstance(growth, str) else f"its query has {refresh.upkeep}")
        description = Description(creation.name, view.description.text if view else creation.text, fields)
        allows = is_unchanged(view) if view else may_create(creation, as_view=True)
        database.commit(Commit(operation, description, added, removed, refresh.save()), draft, allows)
    return done


class _Refresh:
    def __init__(self, draft: Draft, place: Path, query: Query, fields: tuple[Field, ...]) -> None:
        self._draft, self._place, self._query, self._fields = draft, place, query, fields
        self._tables = [table for table in tables_of(query.plan) if isinstance(table, BaseTable)]
        self._state: dict[str, Any] = {
            "signature": signature(query),
            "tables": [{"origin": table.origin, "sources": table.identity} for table in self._tables],
            "files": [],
            "additions": 0,
            "compact_rows": 0,
        }
        self.upkeep = Upkeep.of(query)
        if isinstance(self.upkeep, Upkeep) and not all(is_storable(c.type) for c in self.upkeep.rows(None).columns):
            self.upkeep = "a group or an aggregate of a type that cannot be stored"

    def save(self) -> int:
        self._draft.write_record(self._place / _state_name(number := secrets.randbits(62)), self._state)
        return number

    def growth_since(self, state: Mapping[str, Any] | None) -> Growth | str:
        """Or why the tables have not simply grown."""
        if not state or state["signature"] != self._state["signature"]:
            return "its query reads the clock, or a view, a type or the time zone has changed"
        growth: dict[Table, tuple[Table, Table]] = {}
        for table, before in zip(self._tables, state["tables"], strict=True):
            old = set(before["sources"])
            if not table.is_repeatable:
                return f'"{table.name}" is computed anew for each query'
            if before["origin"] != table.origin or not old <= set(table.identity):
                return f'rows of "{table.name}" were changed or deleted'
            if new := [source for source in table.identity if source not in old]:
                growth[table] = table.of_sources(before["sources"]), table.of_sources(new)
        return growth if growth or isinstance(self.upkeep, Upkeep) else f"its query has {self.upkeep}"

    def in_full(self) -> list[Written]:
        if isinstance(self.upkeep, str) or not self.upkeep.aggregate:
            return self._write_rows(self._query)
        return self._write_rows(self.upkeep.finished(self._write_compact(self.upkeep.rows(None)), is_compact=True))

    def incrementally(
        self, view: StoredTable, upkeep: Upkeep, growth: Growth, before: Mapping[str, Any]
    ) -> tuple[list[Written], Sequence[str]]:
        """The files to add to the view, and those to take out."""
        rows = upkeep.rows(growth)
        if not upkeep.aggregate:
            return self._write_rows(rows), ()
        names = self._write_state(rows)
        self._state |= {"files": before["files"] + names, "additions": before["additions"] + 1}
        self._state["compact_rows"] = before["compact_rows"]
        if not names:
            return [], ()
        state = self._state_table(rows, self._state["files"])
        if self._state["additions"] > _MOST_ADDITIONS or state.rows > 2 * before["compact_rows"]:
            return self._write_rows(
                upkeep.finished(self._write_compact(upkeep.compacted(state)), is_compact=True)
            ), view.identity
        return self._write_rows(upkeep.updated(view, state, self._state_table(rows, names))), view.identity

    def _write_rows(self, query: Query) -> list[Written]:
        files = DataFiles(self._place.name, self._place, self._fields)
        return self._draft.write(rows_for(self._fields, query.plan, query.columns), files)

    def _write_state(self, query: Query) -> list[str]:
        files = DataFiles(f"the state of {self._place.name}", self._place / OWN, fields_for(query), (), Parquet("lz4"))
        return [file["name"] for file in self._draft.write(query, files)]

    def _write_compact(self, query: Query) -> FileTable:
        state = self._state_table(query, names := self._write_state(query))
        self._state |= {"files": names, "additions": 0, "compact_rows": state.rows}
        return state

    def _state_table(self, query: Query, names: Sequence[str]) -> FileTable:
        return FileTable("state", fields_for(query), parts_in(self._place / OWN, names))
