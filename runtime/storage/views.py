"""Materialized views.

A view's state is a record of which rows of its tables it has counted, and the files of its aggregate's map parts.
The commit that changes the view's rows also names the state, so no crash can part the two.
"""

import contextlib
import itertools
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.tables import fields_for
from sqlmr.compiler.catalog import Field, Table
from sqlmr.compiler.incremental import Difference, Upkeep, signature, tables_of
from sqlmr.compiler.modification import rows_for
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import TableSchema
from sqlmr.compiler.statements import Materialize
from sqlmr.errors import SourceError
from sqlmr.runtime.sources.file_table import FileTable
from sqlmr.runtime.sources.segments import Edit, VersionedTable
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.datafiles import DataFiles, Written, check_storable, is_storable, parts_in, rows_in
from sqlmr.runtime.storage.descriptions import Description
from sqlmr.runtime.storage.draft import Draft
from sqlmr.runtime.storage.layout import OWN
from sqlmr.runtime.storage.tables import StoredTable
from sqlmr.runtime.writing.encoders import Parquet

# After these, all of a table's rows are new, and taking the old ones away would only double the work.
_REWRITING_ALL = {op.value for op in (Operation.REPLACE, Operation.REPLACE_AS, Operation.OPTIMIZE, Operation.TRUNCATE)}
# The state is combined again once it has been added to so often, or has doubled.
_MOST_ADDITIONS = 32


class Refreshed(NamedTuple):
    method: str
    reason: str


def _state_name(number: int | None) -> str:
    return f"{OWN}/state-{number}.json"


def state_files(table: StoredTable) -> list[str]:
    state = None if table.state is None else records.read(table.place / _state_name(table.state))
    return [_state_name(table.state), *[f"{OWN}/{name}" for name in state["files"]]] if state else []


def materialize(
    view: StoredTable, statement: Materialize, operation: Operation, draft: Draft
) -> tuple[StoredTable, Refreshed]:
    """The view with its query's present rows, and how they were computed."""
    fields, is_new = fields_for(statement.query), statement.table is None
    check_storable(fields)
    refresh = _Refresh(draft, view, statement.query, fields)
    state = None if is_new else records.read(view.place / _state_name(view.state))
    changes = "FULL was asked for" if statement.in_full else refresh.changes_since(state)
    if changes == {}:
        return view, Refreshed("none", "no table has changed")
    if state and isinstance(refresh.upkeep, Upkeep) and not isinstance(changes, str):
        added, removed = refresh.incrementally(refresh.upkeep, changes, state)
        done = Refreshed("incremental", _counted(changes))
    else:
        added, removed = refresh.in_full(), view.identity
        done = Refreshed("full", changes if isinstance(changes, str) else f"its query has {refresh.upkeep}")
    edit = Edit(
        operation, TableSchema(fields), view.files_of(added), removed, metrics={"numOutputRows": rows_in(added)}
    )
    creation = statement.creation
    description = Description(creation.name, edit.schema, creation.text, statement.search_path) if is_new else None
    return view.edited(edit, description, refresh.save()), done


def _counted(changes: Mapping[Table, Difference]) -> str:
    added, removed = (sum(getattr(each, part).rows for each in changes.values()) for part in ("added", "removed"))
    return f"{added:,} new row{'' if added == 1 else 's'}" + (f" in place of {removed:,}" if removed else "")


class _Refresh:
    def __init__(self, draft: Draft, view: StoredTable, query: Query, fields: tuple[Field, ...]) -> None:
        self._draft, self._view, self._place, self._query, self._fields = draft, view, view.place, query, fields
        self._tables = [table for table in tables_of(query.plan) if isinstance(table, BaseTable)]
        self.upkeep = Upkeep.of(query)
        if isinstance(self.upkeep, Upkeep) and not all(is_storable(c.type) for c in self.upkeep.rows(None).columns):
            self.upkeep = "a group or an aggregate of a type that cannot be stored"
        self._state: dict[str, Any] = {
            "signature": signature(query),
            "subtracts": isinstance(self.upkeep, Upkeep) and self.upkeep.subtracts,
            "tables": [
                {"origin": table.origin, "sources": table.identity, "version": getattr(table, "version", None)}
                for table in self._tables
            ],
            "files": [],
            "additions": 0,
            "compact_rows": 0,
        }

    def save(self) -> int:
        self._draft.write_record(self._place / _state_name(number := secrets.randbits(62)), self._state)
        return number

    def changes_since(self, state: Mapping[str, Any] | None) -> Mapping[Table, Difference] | str:
        """How each table that has changed differs, or why the view cannot follow that."""
        if not state or state["signature"] != self._state["signature"]:
            return "its query reads the clock, or a view, a column or the time zone has changed"
        changes: dict[Table, Difference] = {}
        for table, before in zip(self._tables, state["tables"], strict=True):
            if not table.is_repeatable:
                return f'"{table.name}" is computed anew for each query'
            if before["origin"] != table.origin or set(before["sources"]) != set(table.identity):
                if not (difference := self._difference(table, before)):
                    return f'rows of "{table.name}" were changed or deleted'
                changes[table] = difference
        if changes and state.get("subtracts", False) != self._state["subtracts"]:
            return "its saved groups are those of format 1, which cannot subtract"
        return changes if changes or isinstance(self.upkeep, Upkeep) else f"its query has {self.upkeep}"

    def _difference(self, table: BaseTable, before: Mapping[str, Any]) -> Difference | None:
        """None if rows are gone that the view cannot subtract, or that can no longer be read."""
        old, current = set(before["sources"]), set(table.identity)
        removed = [source for source in before["sources"] if source not in current]
        earlier = self._earlier(table, before) if removed else table
        if before["origin"] != table.origin or earlier is None:
            return None
        return Difference(
            before=earlier.of_sources(before["sources"]),
            kept=table.of_sources([source for source in table.identity if source in old]),
            added=table.of_sources([source for source in table.identity if source not in old]),
            removed=earlier.of_sources(removed),
        )

    def _earlier(self, table: BaseTable, before: Mapping[str, Any]) -> BaseTable | None:
        """The version that the view has counted."""
        if self._state["subtracts"] and isinstance(table, VersionedTable) and before.get("version") is not None:
            since = itertools.takewhile(lambda entry: entry.version > before["version"], table.history())
            with contextlib.suppress(SourceError):
                if _REWRITING_ALL.isdisjoint(entry.operation for entry in since):
                    earlier = table.at_version(before["version"])
                    return earlier if set(earlier.identity) == set(before["sources"]) else None
        return None

    def in_full(self) -> list[Written]:
        if isinstance(self.upkeep, str) or not self.upkeep.aggregate:
            return self._write_rows(self._query)
        return self._write_rows(self.upkeep.finished(self._write_compact(self.upkeep.rows(None)), is_compact=True))

    def incrementally(
        self, upkeep: Upkeep, changes: Mapping[Table, Difference], before: Mapping[str, Any]
    ) -> tuple[list[Written], Sequence[str]]:
        """The files to add to the view, and those to take out."""
        view, rows = self._view, upkeep.rows(changes)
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
