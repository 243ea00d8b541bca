"""A transaction's dealings with one database: what it has read there, and the changes that it has yet to publish."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.tables import fields_for
from sqlmr.compiler.catalog import Definition, View
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import TableSchema
from sqlmr.errors import Error, UnsupportedError
from sqlmr.runtime.sources.file_table import FileTable
from sqlmr.runtime.sources.segments import Edit
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import DataFiles, check_storable, parts_in
from sqlmr.runtime.storage.draft import Draft
from sqlmr.runtime.storage.indexes import Index
from sqlmr.runtime.storage.tables import DataFile, StoredTable, conflict
from sqlmr.runtime.storage.views import state_files
from sqlmr.runtime.writing.encoders import Parquet

# Raises an error if a key of a table's segments with some names is also that of another row.
CheckKeys = Callable[[StoredTable, Sequence[str]], None]


@dataclass
class _Change:
    """What has a name `now`, and what had it `before`. A view comes with the `text` that makes it."""

    name: str
    before: StoredTable | View | None
    now: StoredTable | View | None
    draft: Draft
    text: str = ""


class _NewIndex(NamedTuple):
    described: Index
    table: BaseTable
    replace: bool


class DatabaseTransaction:
    """Each table stays as it was when it was first named. Nothing is published before `commit`.

    Each table or view has a commit of its own. So a transaction that `must_be_atomic` may change only one of them.
    """

    def __init__(self, database: Database, *, must_be_atomic: bool) -> None:
        self.database, self._must_be_atomic = database, must_be_atomic
        self._held = contextlib.ExitStack()
        self._held.enter_context(database.folder.in_use())
        self._read: dict[str, StoredTable | View | None] = {}
        self._changes: dict[str, _Change] = {}
        self._relied_on: set[str] = set()
        self._definitions: dict[tuple[str, str], tuple[Definition, bool] | None] = {}
        self._indexes: dict[str, _NewIndex | None] = {}

    def find(self, name: str) -> StoredTable | View | None:
        if change := self._changes.get(key := name.lower()):
            return change.now
        if key not in self._read:
            self._read[key] = self.database.find(name)
        return self._read[key]

    def holds(self, name: str) -> bool:
        """Whether there is a table or view of that name, readable or not."""
        with contextlib.suppress(Error):
            return self.find(name) is not None
        return self.database.holds(name)

    def names(self) -> list[str]:
        kept = [name for name in self.database.names() if name.lower() not in self._changes]
        return [*kept, *[change.now.name for change in self._changes.values() if change.now]]

    def definitions(self, kind: str) -> list[Definition]:
        kept = [each for each in self.database.definitions(kind) if (kind, each.name.lower()) not in self._definitions]
        return [*kept, *[added[0] for (own, _), added in self._definitions.items() if added and own == kind]]

    def indexes(self) -> list[Index]:
        kept = [index for index in self.database.indexes().values() if index.name.lower() not in self._indexes]
        return [*kept, *[new.described for new in self._indexes.values() if new]]

    def _change(self, name: str) -> _Change:
        if name.lower() not in self._changes:
            self._admit(name)
            before = None
            with contextlib.suppress(Error):  # one that cannot be read can still be dropped
                before = self.find(name)
            self._changes[name.lower()] = _Change(name, before, before, self._held.enter_context(self.database.draft()))
        return self._changes[name.lower()]

    def _admit(self, name: str) -> None:
        others = [*[change.name for change in self._changes.values()], *[name for _, name in self._definitions]]
        if self._must_be_atomic and others:
            raise UnsupportedError(
                "A transaction can change only one stored table, view or definition, "
                f'and this one has changed "{others[0]}". Change "{name}" in another transaction, or make it TEMP.'
            )

    def to_create(self, name: str) -> StoredTable:
        """The table that a CREATE replaces, or else one that has had no commit."""
        self.database.check_is_own(name, "replace")
        place = self._held.enter_context(self.database.creating(name))  # it outlives the draft, so it can be emptied
        change = self._change(name)
        if isinstance(change.before, View) or (change.before is None and self.database.find(name)):
            raise self._other_kind(name) if change.before else conflict(name)
        table = change.now or change.before or StoredTable.new(place, name)
        assert isinstance(table, StoredTable)
        return table

    def _other_kind(self, name: str) -> UnsupportedError:
        return UnsupportedError(f'One transaction cannot make a table of the view "{name}", or the other way round.')

    def draft_for(self, table: StoredTable, operation: Operation) -> Draft:
        table.check_allows(operation)
        return self._change(table.name).draft

    def write(self, table: StoredTable, operation: Operation, query: Query, schema: TableSchema) -> list[DataFile]:
        """New files for a table. Each partition's rows come in the order of the schema's `sorted_by`."""
        check_storable(schema.fields)
        files = DataFiles(table.name, table.place, schema.fields, schema.sorted_by, Parquet(), schema.partitioned_by)
        return table.files_of(self.draft_for(table, operation).write(query, files))

    @contextlib.contextmanager
    def spool(self, table: StoredTable, operation: Operation, query: Query) -> Iterator[BaseTable]:
        """A query's rows, in files that last as long as the context. Unlike tasks' outputs, they cannot be lost."""
        self.draft_for(table, operation)
        files = DataFiles(f"the changes to {table.name}", table.place, fields_for(query), (), Parquet("lz4"))
        with self.database.draft() as draft:
            names = [file["name"] for file in draft.write(query, files)]
            yield FileTable("changes", files.fields, parts_in(files.folder, names))

    def put(self, table: StoredTable) -> None:
        assert table.base
        check_storable(table.fields)
        table.base.check_allows(table.edits[-1].operation)
        self._change(table.name).now = table

    def rely_on(self, table: StoredTable) -> None:
        """A statement has read it, or found no row to change. Rows that others commit meanwhile could change that."""
        self._relied_on.add(table.name.lower())

    def define_view(self, view: View, text: str) -> None:
        change = self._change(view.name)
        if isinstance(change.before, StoredTable):
            raise self._other_kind(view.name)
        change.now, change.text = view, text

    def drop(self, name: str) -> None:
        self.database.check_is_own(name, "drop")
        self._change(name).now = None

    def rename(self, found: StoredTable | View, name: str, schema: TableSchema | None) -> None:
        """It takes effect at once. A table's next commit gives the name its capitals, and goes into the history."""
        self.database.check_is_own(found.name, "rename")
        if isinstance(found, StoredTable):
            found.check_allows(Operation.RENAME)
        self.database.rename(found, name)
        self._read.clear()
        if schema and isinstance(table := self.find(name), StoredTable):
            edit = Edit(Operation.RENAME, schema, parameters={"oldName": found.name, "newName": name})
            self.put(table.edited(edit, replace(table.description, name=name)))

    def change_definition(self, kind: str, name: str, definition: Definition | None, *, replace: bool = False) -> None:
        if (key := (kind, name.lower())) not in self._definitions:
            self._admit(name)
        self._definitions[key] = (definition, replace or key in self._definitions) if definition else None

    def create_index(self, index: Index, table: BaseTable, *, replace: bool) -> None:
        self._indexes[index.name.lower()] = _NewIndex(index, table, replace or index.name.lower() in self._indexes)

    def drop_index(self, name: str) -> None:
        self._indexes[name.lower()] = None

    def commit(self, check_keys: CheckKeys) -> None:
        """Publish all but the indexes, which need the committed rows."""
        dropped = [change.name for change in self._changes.values() if change.now is None]
        gone = [key for key, added in self._definitions.items() if added is None]
        for change in self._changes.values():
            if isinstance(change.now, StoredTable) and change.now.edits:
                self._publish(change.now, change.draft, check_keys)
            elif isinstance(change.now, View) and change.text:
                self.database.define_view(change.now, change.text, replaces=change.before is not None)
        for definition, replaces in filter(None, self._definitions.values()):
            self.database.add_definition(definition, replaces)
        if dropped or gone:
            seen = [self._changes[name.lower()].before for name in dropped if self._must_be_atomic]
            self.database.drop(dropped, gone, unchanged=[each for each in seen if isinstance(each, StoredTable)])

    def _publish(self, table: StoredTable, draft: Draft, check_keys: CheckKeys) -> None:
        """If others have committed first, the edits move to their version. Their rows may hold the same keys."""
        used = {table.place / name for name in (*table.identity, *state_files(table))}
        while not self.database.publish(table, draft, used):
            assert table.base
            latest, known = self.database.at(table.place), set(table.base.identity)
            if not isinstance(latest, StoredTable) or table.name.lower() in self._relied_on:
                raise conflict(table.name)
            table = table.rebased(latest)
            check_keys(table, [name for name in latest.identity if name not in known])

    def build_indexes(self) -> None:
        """After the commit."""
        for name, new in self._indexes.items():
            if new is None:
                self.database.drop_index(name)
        for change in self._changes.values():
            # The commit stands, so this must not fail it. An index that lags is still right, only slower.
            with contextlib.suppress(Error):
                self.database.update_indexes(change.name)
        for index, table, replaces in filter(None, self._indexes.values()):
            latest = self.database.find(index.table) if isinstance(table, StoredTable) else table
            if isinstance(latest, BaseTable):
                self.database.create_index(index, latest, replaces)

    def close(self) -> None:
        """Delete the files that were not published, and let VACUUM in."""
        self._held.close()
