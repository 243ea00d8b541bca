"""What a database folder holds, and the single steps that change it. A transaction decides when they are taken."""

import contextlib
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlmr.compiler.catalog import Definition, View
from sqlmr.errors import BindError, Error
from sqlmr.runtime.sources.delta import opened
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import log, records
from sqlmr.runtime.storage.descriptions import name_in_log, view_of
from sqlmr.runtime.storage.draft import Draft, Run
from sqlmr.runtime.storage.folder import CLAIM, OWN, Folder, folder_name, is_own, name_at, name_in
from sqlmr.runtime.storage.indexes import MANIFEST, Index, IndexPath
from sqlmr.runtime.storage.tables import StoredTable, conflict
from sqlmr.runtime.writing.disk import sync_folder, writing_to

_VIEW = f"{OWN}/view.json"


class Database:
    """The tables, views, indexes and definitions in one database folder."""

    def __init__(self, path: str | os.PathLike[str], run: Run) -> None:
        self.folder, self._run = Folder(path), run
        self._tables: dict[Path, StoredTable] = {}
        self._records: dict[Path, tuple[object, Any]] = {}

    def find(self, name: str) -> StoredTable | View | None:
        return self.at(self.folder.place(name))

    def names(self) -> list[str]:
        return [name for place in self.folder.places() if (name := self._name_at(place)) is not None]

    def _name_at(self, place: Path) -> str | None:
        """A table that cannot be read is still listed, by its folder's name if even its log is damaged."""
        with contextlib.suppress(Error):
            return found.name if (found := self.at(place)) else None
        with contextlib.suppress(Error), opened(str(place)) as table:
            return name_in_log(log.LogState.of(table), place)
        return name_in(place.name)

    def holds(self, name: str) -> bool:
        """Whether it has a table or view of that name, readable or not."""
        return self._name_at(self.folder.place(name)) is not None

    def at(self, place: Path) -> StoredTable | View | None:
        if (table := self._tables.get(place)) and table.is_latest:
            return table
        if not is_own(place):
            return None

        def read_view(saved: Any) -> View:
            return view_of(name_at(place, saved["name"]), saved["text"], saved.get("path", ()))

        if view := self._read(place / _VIEW, read_view):
            return view  # type: ignore[no-any-return]
        if not log.has_log(place):
            return None
        self._tables[place] = StoredTable.read(place)
        return self._tables[place]

    def _read(self, path: Path, build: Callable[[Any], Any]) -> Any:
        stamp = records.stamp(path)
        if path not in self._records or self._records[path][0] != stamp:
            saved = stamp and records.read(path)
            self._records[path] = stamp, saved and build(saved)
        return self._records[path][1]

    def draft(self) -> Draft:
        return Draft(self._run)

    def publish(self, table: StoredTable, draft: Draft, used: Collection[Path]) -> bool:
        """Commit a table's edits, with the draft's files that are `used`. False if its base is no longer the latest."""
        assert table.base
        with self.folder.committing():
            if not (is_own(table.place) and draft.is_intact):
                raise conflict(table.name)
            current = self.at(table.place)
            if not (table.base.is_version_of(current) or (current is None and table.version < 0)):
                return False
            self.folder.upgrade()
            with draft.publishing(used):
                if not log.append(table.place, table.version + 1, table.actions()):
                    raise conflict(table.name)
            log.settle(table.place, table.log)
            self._tables[table.place] = table.committed()
        return True

    @contextlib.contextmanager
    def creating(self, name: str, *, index: bool = False) -> Iterator[Path]:
        """If the sub-folder holds nothing at the end, it is taken away again."""
        self.folder.claim(place := self.folder.place(name, index=index))
        try:
            yield place
        finally:
            with self.folder.committing():
                if not any(path.is_file() and path.name != CLAIM for path in place.rglob("*")):
                    self.folder.discard(place)

    def define_view(self, view: View, text: str, *, replaces: bool) -> None:
        with self.creating(view.name) as place, self.folder.committing():
            current = self.at(place)
            if current and not (replaces and isinstance(current, View)):
                raise conflict(view.name)
            self.folder.upgrade()
            records.write(place / _VIEW, {"name": view.name, "text": text, "path": view.search_path})

    def rename(self, found: StoredTable | View, name: str) -> None:
        """Its sub-folder takes the new name and its indexes follow, in one step. A table's log stays as it is."""
        old, new = self.folder.place(found.name), self.folder.place(name)
        with self.folder.committing(), self.draft() as draft:
            current = self.at(old)
            if current != found and not (isinstance(found, StoredTable) and found.is_version_of(current)):
                raise conflict(found.name)
            if new != old and os.path.lexists(new):
                raise BindError(f'Cannot rename "{found.name}" to "{name}": {new} is in the way.')
            changed = {
                place / OWN / MANIFEST: vars(replace(i, table=name)) for place, i in self.indexes(found.name).items()
            }
            if isinstance(found, View):
                changed[old / _VIEW] = {**records.read(old / _VIEW), "name": name}
            moves = [(_staged(draft, path, record), path) for path, record in changed.items()]
            with draft.publishing():
                self.folder.move([*moves, (old, new)] if new != old else moves)
            self._tables.pop(old, None)

    def definitions(self, kind: str) -> list[Definition]:
        paths = self.folder.definitions.glob(f"{folder_name(kind)}.*.json")
        return [found for path in paths if (found := self._read(path, lambda saved: Definition(**saved)))]

    def add_definition(self, definition: Definition, replace: bool) -> None:
        self.folder.claim(self.folder.definitions)
        path = self._definition_path(definition.kind, definition.name)
        with self.folder.committing():
            if path.exists() and not replace:
                raise conflict(definition.name)
            self.folder.upgrade()
            records.write(path, vars(definition))

    def _definition_path(self, kind: str, name: str) -> Path:
        return self.folder.definitions / f"{folder_name(kind)}.{folder_name(name)}.json"

    def drop(self, names: Sequence[str], definitions: Sequence[tuple[str, str]]) -> None:
        """Tables and views with their indexes, and definitions by their kinds and names, all in one step."""
        with self.folder.committing():
            places = [self.folder.place(name) for name in names]
            indexes = [place for name in names for place in self.indexes(name)]
            self.folder.discard(*places, *indexes, *[self._definition_path(*key) for key in definitions])
            for place in places:
                self._tables.pop(place, None)

    def indexes(self, table: str | None = None) -> dict[Path, Index]:
        found = {
            p: self._read(p / OWN / MANIFEST, lambda saved: Index(**saved)) for p in self.folder.places(index=True)
        }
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

    def _publish_index(self, index: Index, place: Path, draft: Draft) -> None:
        if not draft.is_intact:
            raise conflict(index.name)
        staged = _staged(draft, place / OWN / MANIFEST, vars(index))
        with draft.publishing(), writing_to(place):
            os.replace(staged, place / OWN / MANIFEST)
        with writing_to(place):
            sync_folder(place / OWN)

    def drop_index(self, name: str) -> None:
        with self.folder.committing():
            self.folder.discard(self.folder.place(name, index=True))


def _staged(draft: Draft, path: Path, record: Any) -> Path:
    """A hidden file beside the one that it is to replace."""
    draft.write_record(staged := path.with_name(f".{uuid.uuid4().hex}.tmp"), record)
    return staged
