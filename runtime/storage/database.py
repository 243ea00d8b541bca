"""What a database folder holds, and the single steps that change it. A transaction decides when they are taken."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlmr.compiler.catalog import Definition, View
from sqlmr.errors import BindError, ConflictError, Error, UnsupportedError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.delta import opened
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import log
from sqlmr.runtime.storage.descriptions import name_in_log, view_of
from sqlmr.runtime.storage.draft import Draft, Run
from sqlmr.runtime.storage.folder import Folder
from sqlmr.runtime.storage.indexes import Index, IndexPath
from sqlmr.runtime.storage.layout import DEFINITIONS, DatabaseFolder, folder_name, name_at, name_in
from sqlmr.runtime.storage.store_folder import StoreFolder
from sqlmr.runtime.storage.tables import StoredTable, conflict
from sqlmr.runtime.storage.urls import Location


class Database:
    """The tables, views, indexes and definitions in one database folder."""

    def __init__(self, path: str | os.PathLike[str], run: Run) -> None:
        is_in_store = objects.is_url(location := os.fspath(path))
        self.folder: DatabaseFolder[Any] = StoreFolder(location) if is_in_store else Folder(location)
        self._run = run
        self._tables: dict[Location, StoredTable] = {}
        self._records: dict[Location, tuple[object, Any]] = {}

    def find(self, name: str) -> StoredTable | View | None:
        return self.at(self.folder.place(name))

    def names(self) -> list[str]:
        places = [*self.folder.places(), *self.folder.guests()]
        return [name for place in places if (name := self._name_at(place)) is not None]

    def _name_at(self, place: Location) -> str | None:
        """A table that cannot be read is still listed, by its folder's name if even its log is damaged."""
        with contextlib.suppress(Error):
            return found.name if (found := self.at(place)) else None
        with contextlib.suppress(Error), opened(str(place)) as table:
            return name_in_log(log.LogState.of(table), place)
        return name_in(place.name)

    def holds(self, name: str) -> bool:
        """Whether it has a table or view of that name, readable or not."""
        return self._name_at(self.folder.place(name)) is not None

    def at(self, place: Location) -> StoredTable | View | None:
        if not self._is_usable(place):
            return None
        if (table := self._tables.get(place)) and table.is_latest:
            return table

        def read_view(saved: Any) -> View:
            return view_of(name_at(place, saved["name"]), saved["text"], saved.get("path", ()))

        if view := self._read(place, read_view):
            return view  # type: ignore[no-any-return]
        if not log.has_log(place):
            return None
        self._tables[place] = StoredTable.read(place)
        return self._tables[place]

    def _is_usable(self, place: Location) -> bool:
        return self.folder.is_own(place) or self.folder.is_guest(place)

    def check_is_own(self, name: str, statement: str) -> None:
        if self.folder.is_guest(place := self.folder.place(name)):
            raise UnsupportedError(
                f'Another program made "{name}", in {place}. sqlmr changes its rows and columns, '
                f"but does not {statement} it."
            )

    def _read(self, place: Location, build: Callable[[Any], Any]) -> Any:
        """What a place's record describes."""
        stamp = self.folder.stamp(place)
        if place not in self._records or self._records[place][0] != stamp:
            saved = stamp and self.folder.record(place)
            self._records[place] = stamp, saved and build(saved)
        return self._records[place][1]

    def draft(self) -> Draft:
        return self.folder.draft(self._run)

    def publish(self, table: StoredTable, draft: Draft, used: Collection[Location]) -> bool:
        """Commit a table's edits, with the draft's files that are `used`. False if its base is no longer the latest."""
        assert table.base
        draft.announce(table.place)
        with self.folder.committing():
            current = self.at(table.place)
            if not (self._is_usable(table.place) and draft.is_intact):
                raise conflict(table.name)
            if not (table.base.is_version_of(current) or (current is None and table.version < 0)):
                return False
            self.folder.upgrade()
            try:
                with draft.publishing(used):
                    if not log.append(table.place, table.version + 1, table.actions()):
                        raise conflict(table.name)
            except ConflictError:  # no lock keeps out the other writers of a store, or other programs
                return False
            if table.version < 0 and not self.folder.confirm(table.place):
                raise conflict(table.name)
            log.settle(table.place, table.log)
            with contextlib.suppress(Error):  # the commit stands, and this only saves reading it
                self._tables[table.place] = table.committed()
        return True

    @contextlib.contextmanager
    def creating(self, name: str, *, index: bool = False) -> Iterator[Location]:
        """If the sub-folder holds nothing at the end, it is taken away again."""
        place = self.folder.claim(name, index=index)
        try:
            yield place
        finally:
            with contextlib.suppress(Error), self.folder.committing():
                if self.folder.is_empty(place):
                    self.folder.discard(place)

    def define_view(self, view: View, text: str, *, replaces: bool) -> None:
        with self.creating(view.name) as place, self.folder.committing():
            current = self.at(place)
            if not self.folder.is_own(place) or (current and not (replaces and isinstance(current, View))):
                raise conflict(view.name)
            self.folder.upgrade()
            self.folder.save(place, {"name": view.name, "text": text, "path": view.search_path})

    def rename(self, found: StoredTable | View, name: str) -> None:
        """Its sub-folder takes the new name and its indexes follow, in one step. A table's log stays as it is."""
        with self.folder.committing():
            old, new = self.folder.place(found.name), self.folder.place(name)
            current = self.at(old)
            if current != found and not (isinstance(found, StoredTable) and found.is_version_of(current)):
                raise conflict(found.name)
            if new != old and self.folder.is_taken(new):
                raise BindError(f'Cannot rename "{found.name}" to "{name}": {new} is in the way.')
            changed = {place: vars(replace(index, table=name)) for place, index in self.indexes(found.name).items()}
            if isinstance(found, View):
                changed[old] = {**self.folder.record(old), "name": name}
            self.folder.rename(old, new, changed)
            self._tables.pop(old, None)

    def definitions(self, kind: str) -> list[Definition]:
        places = [place for place in self.folder.definition_places() if place.name.startswith(f"{folder_name(kind)}.")]
        return [found for place in places if (found := self._read(place, lambda saved: Definition(**saved)))]

    def add_definition(self, definition: Definition, replace: bool) -> None:
        place = self._definition_place(definition.kind, definition.name)
        with self.folder.committing():
            if self.folder.is_taken(place) and not replace:
                raise conflict(definition.name)
            self.folder.upgrade()
            self.folder.save(place, vars(definition))

    def _definition_place(self, kind: str, name: str) -> Location:
        root: Location = self.folder.path
        return root / DEFINITIONS / f"{folder_name(kind)}.{folder_name(name)}.json"

    def drop(
        self, names: Sequence[str], definitions: Sequence[tuple[str, str]], *, unchanged: Sequence[StoredTable]
    ) -> None:
        """Tables and views with their indexes, and definitions by their kinds and names, all in one step.

        Nothing goes if another writer has committed to one of the tables that must be `unchanged`.
        """
        with self.folder.committing():
            for table in unchanged:
                if not table.is_version_of(self.at(table.place)):
                    raise conflict(table.name)
            places = [self.folder.place(name) for name in names]
            indexes = [place for name in names for place in self.indexes(name)]
            self.folder.discard(*places, *indexes, *[self._definition_place(*key) for key in definitions])
            for place in places:
                self._tables.pop(place, None)

    def indexes(self, table: str | None = None) -> dict[Location, Index]:
        found = {p: self._read(p, lambda saved: Index(**saved)) for p in self.folder.places(index=True)}
        return {
            p: index for p, index in found.items() if index and (table is None or index.table.lower() == table.lower())
        }

    def paths_into(self, table: BaseTable) -> list[IndexPath]:
        paths = (IndexPath.into(table, index, place) for place, index in self.indexes(table.name).items())
        return [path for path in paths if path]

    def create_index(self, index: Index, table: BaseTable, replace: bool) -> None:
        with self.creating(index.name, index=True) as place, self.draft() as draft:
            built = index.brought_up_to_date(table, place, draft.write)
            with self.folder.committing():
                if not replace and place in self.indexes():
                    raise BindError(f'The index "{index.name}" already exists.')
                self._publish_index(built, place, draft)

    def update_indexes(self, name: str) -> None:
        if not (indexes := self.indexes(name)) or not isinstance(table := self.find(name), StoredTable):
            return
        for place, index in indexes.items():
            if not {*index.keys} <= dict(index.fields_of(table)).keys():
                self.drop_index(index.name)
                continue
            with self.draft() as draft:
                built = index.brought_up_to_date(table, place, draft.write)
                with self.folder.committing():
                    if built != index and self.indexes().get(place) == index:
                        self._publish_index(built, place, draft)

    def _publish_index(self, index: Index, place: Location, draft: Draft) -> None:
        if not (self.folder.is_own(place) and draft.is_intact):
            raise conflict(index.name)
        with draft.publishing():
            self.folder.save(place, vars(index))

    def drop_index(self, name: str) -> None:
        with self.folder.committing():
            self.folder.discard(self.folder.place(name, index=True))
