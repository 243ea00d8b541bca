"""What a database folder holds, and the statements that change it."""

import contextlib
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlmr.compiler.catalog import Definition, View
from sqlmr.compiler.statements import Creation
from sqlmr.errors import BindError, Error
from sqlmr.runtime.sources.delta import LOG, opened
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import log, records
from sqlmr.runtime.storage.draft import Draft, Run
from sqlmr.runtime.storage.folder import CLAIM, OWN, Folder, folder_name, is_own, name_in
from sqlmr.runtime.storage.indexes import MANIFEST, Index, IndexPath
from sqlmr.runtime.storage.rules import Operation
from sqlmr.runtime.storage.tables import Commit, StoredTable, conflict, name_of, statement_of, view_of
from sqlmr.runtime.writing.disk import sync_folder, writing_to
from sqlmr.runtime.writing.staging import sweep

_VIEW = "view.json"


class Database:
    """The tables, views, indexes and definitions in one database folder."""

    def __init__(self, path: str | os.PathLike[str], run: Run) -> None:
        self.folder, self._run = Folder(path), run
        self._tables: dict[Path, StoredTable] = {}
        self._records: dict[Path, tuple[object, Any]] = {}

    def find(self, name: str) -> StoredTable | View | None:
        return self._at(self.folder.place(name))

    def names(self) -> list[str]:
        return [name for place in self.folder.places() if (name := self._name_at(place)) is not None]

    def _name_at(self, place: Path) -> str | None:
        """A table that cannot be read is still listed, by its folder's name if even its log is damaged."""
        with contextlib.suppress(Error):
            return found.name if (found := self._at(place)) else None
        with contextlib.suppress(Error), opened(str(place)) as table:
            return name_of(place, table)
        return name_in(place.name)

    def holds(self, name: str) -> bool:
        """Whether it has a table or view of that name, readable or not."""
        return self._name_at(self.folder.place(name)) is not None

    def _at(self, place: Path) -> StoredTable | View | None:
        if (table := self._tables.get(place)) and table.is_latest:
            return table
        if not is_own(place):
            return None
        if view := self._read(place / OWN / _VIEW, lambda saved: view_of(saved["name"], statement_of(saved["text"]))):
            return view  # type: ignore[no-any-return]
        if not log.has_log(place):
            return None
        with opened(str(place)) as latest:
            self._tables[place] = StoredTable(place, latest)
        return self._tables[place]

    def _read(self, path: Path, build: Callable[[Any], Any]) -> Any:
        stamp = records.stamp(path)
        if path not in self._records or self._records[path][0] != stamp:
            saved = stamp and records.read(path)
            self._records[path] = stamp, saved and build(saved)
        return self._records[path][1]

    def draft(self) -> Draft:
        return Draft(self._run)

    def commit(self, commit: Commit, draft: Draft, allows: Callable[[StoredTable | View | None], bool]) -> None:
        """Publish the draft's files. `allows` says whether the commit still makes sense for what now has the name."""
        name = commit.description.name
        place = self.folder.place(name)
        with self.folder.committing():
            current = self._at(place)
            if not (is_own(place) and draft.is_intact and allows(current)):
                raise conflict(name)
            state = log.LogState()
            if isinstance(current, StoredTable):
                current.check_allows(commit.operation)
                state = current.log
            actions = commit.actions(state)
            with draft.publishing():
                if not log.append(place, state.version + 1, actions):
                    raise conflict(name)
            log.settle(place, state)
        # The statement has taken effect, so it must not fail now. An index that lags is still right, only slower.
        with contextlib.suppress(Error):
            self._update_indexes(name)

    @contextlib.contextmanager
    def creating(self, name: str, *, index: bool = False) -> Iterator[Path]:
        """If that fails, a sub-folder that holds nothing is taken away again."""
        self.folder.claim(place := self.folder.place(name, index=index))
        try:
            yield place
        except BaseException:
            with self.folder.committing():
                if is_own(place) and not any(path.is_file() and path.name != CLAIM for path in place.rglob("*")):
                    self.folder.discard(place)
            raise

    def define_view(self, creation: Creation) -> None:
        with self.creating(creation.name) as place, self.folder.committing():
            current = self._at(place)
            if current and not (creation.replace and isinstance(current, View)):
                raise conflict(creation.name)
            records.write(place / OWN / _VIEW, {"name": creation.name, "text": creation.text})

    def definitions(self, kind: str) -> list[Definition]:
        paths = self.folder.definitions.glob(f"{folder_name(kind)}.*.json")
        return [found for path in paths if (found := self._read(path, lambda saved: Definition(**saved)))]

    def add_definition(self, definition: Definition, replace: bool) -> None:
        self.folder.claim(self.folder.definitions)
        path = self._definition_path(definition.kind, definition.name)
        with self.folder.committing():
            if path.exists() and not replace:
                raise conflict(definition.name)
            records.write(path, vars(definition))

    def drop_definition(self, kind: str, name: str) -> None:
        with self.folder.committing(), writing_to(self.folder.definitions):
            self._definition_path(kind, name).unlink(missing_ok=True)
            sync_folder(self.folder.definitions)

    def _definition_path(self, kind: str, name: str) -> Path:
        return self.folder.definitions / f"{folder_name(kind)}.{folder_name(name)}.json"

    def drop(self, name: str) -> None:
        with self.folder.committing():
            self.folder.discard(place := self.folder.place(name))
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

    def _update_indexes(self, name: str) -> None:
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
        staged = place / OWN / f".{uuid.uuid4().hex}.tmp"
        draft.write_record(staged, vars(index))
        with draft.publishing(), writing_to(place):
            os.replace(staged, place / OWN / MANIFEST)
        with writing_to(place):
            sync_folder(place / OWN)

    def drop_index(self, name: str) -> None:
        with self.folder.committing():
            self.folder.discard(self.folder.place(name, index=True))

    def vacuum(self, name: str | None, states: Callable[[StoredTable], Sequence[str]]) -> tuple[int, int]:
        """Delete what no table's latest version needs. Returns how many files and bytes went."""
        unused: list[Path] = []
        with self.folder.in_use(alone=True), self.folder.committing():
            self.folder.sweep()
            for place in (*self.folder.places(), *self.folder.places(index=True)):
                sweep(place)
                sweep(place / OWN)
            indexes = self.indexes()
            for place in self.folder.places(index=True):
                index = indexes.get(place)
                if name is None or (index and index.table.lower() == name.lower()):
                    unused += _others(place, index.file_names if index else [])
            for place in self.folder.places() if name is None else filter(is_own, [self.folder.place(name)]):
                try:
                    if isinstance(table := self._at(place), StoredTable):
                        table.check_allows(Operation.VACUUM)
                except Error:  # which of its files are needed is not known
                    if name is None:
                        continue
                    raise
                unused += _others(place, [*table.identity, *states(table)] if isinstance(table, StoredTable) else [])
            size = sum(path.stat().st_size for path in unused)
            with writing_to(self.folder.path):
                for path in unused:
                    path.unlink()
        return len(unused), size


def _others(place: Path, kept: Sequence[str]) -> list[Path]:
    """Only files of the kinds that sqlmr writes."""
    patterns = ("part-*.parquet", f"{OWN}/part-*.parquet", f"{OWN}/state-*.json", f"{OWN}/.*.tmp", f"{LOG}/.*.tmp")
    wanted = {place / name for name in kept}
    return [path for pattern in patterns for path in place.glob(pattern) if path not in wanted]
