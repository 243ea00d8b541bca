"""What a database folder holds, and the statements that change it."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.catalog import View
from sqlmr.compiler.statements import Creation
from sqlmr.errors import BindError
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.datafiles import DataFiles, Written
from sqlmr.runtime.storage.folder import CLAIM, OWN, Folder, is_own
from sqlmr.runtime.storage.indexes import MANIFEST, Index, IndexPath
from sqlmr.runtime.storage.tables import Commit, StoredTable, conflict, open_log, statement_of, view_of

_VIEW = "view.json"


class Database:
    """`run` runs a query that has a destination, and describes the files."""

    def __init__(self, path: str | os.PathLike[str], run: Callable[[Query], list[Written]]) -> None:
        self.folder, self._run = Folder(path), run
        self._tables: dict[Path, StoredTable] = {}
        self._records: dict[Path, tuple[object, Any]] = {}

    def find(self, name: str) -> StoredTable | View | None:
        return self._at(self.folder.place(name))

    def names(self) -> list[str]:
        return [found.name for place in self.folder.places() if (found := self._at(place))]

    def _at(self, place: Path) -> StoredTable | View | None:
        if (table := self._tables.get(place)) and table.is_latest:
            return table
        if not is_own(place):
            return None
        if view := self._read(place / OWN / _VIEW, lambda saved: view_of(saved["name"], statement_of(saved["text"]))):
            return view  # type: ignore[no-any-return]
        if (log := open_log(place)) is None:
            return None
        self._tables[place] = StoredTable(place, log)
        return self._tables[place]

    def _read(self, path: Path, build: Callable[[Any], Any]) -> Any:
        stamp = records.stamp(path)
        if path not in self._records or self._records[path][0] != stamp:
            saved = stamp and records.read(path)
            self._records[path] = stamp, saved and build(saved)
        return self._records[path][1]

    def write(self, query: Query, files: DataFiles) -> list[Written]:
        written: list[Written] = []
        try:
            written = self._run(dataclasses.replace(query, destination=files))
        finally:
            files.remove_all_but(written)
        return written

    def commit(self, commit: Commit, allows: Callable[[StoredTable | View | None], bool]) -> StoredTable:
        """`allows` says whether the commit still makes sense for what now has the name."""
        name = commit.description.name
        place = self.folder.place(name)
        with self.folder.committing():
            current, log = self._at(place), open_log(place)
            is_in_step = not isinstance(current, StoredTable) or (log and log.version() == current.version)
            if not (is_in_step and allows(current) and all((place / file["name"]).exists() for file in commit.added)):
                for file in commit.added:
                    (place / file["name"]).unlink(missing_ok=True)
                raise conflict(name)
            commit.publish(place, log)
            table = self._at(place)
        assert isinstance(table, StoredTable)
        return table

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
        with self.creating(index.name, index=True) as place:
            built = index.brought_up_to_date(table, place, self.write)
            with self.folder.committing():
                if not replace and place in self.indexes():
                    raise BindError(f'The index "{index.name}" already exists.')
                records.write(place / OWN / MANIFEST, vars(built))

    def update_indexes(self, table: StoredTable) -> None:
        """After the table's own commit. An index that misses this is still right, only slower."""
        for place, index in self.indexes(table.name).items():
            if not {*index.keys} <= dict(index.fields_of(table)).keys():
                self.drop_index(index.name)
                continue
            built = index.brought_up_to_date(table, place, self.write)
            with self.folder.committing():
                if built != index and self.indexes().get(place) == index:
                    records.write(place / OWN / MANIFEST, vars(built))

    def drop_index(self, name: str) -> None:
        with self.folder.committing():
            self.folder.discard(self.folder.place(name, index=True))

    def vacuum(self, name: str | None, states: Callable[[StoredTable], Sequence[str]]) -> tuple[int, int]:
        """Delete what no table's latest version needs. Returns how many files and bytes went."""
        unused: list[Path] = []
        with self.folder.in_use(alone=True), self.folder.committing():
            self.folder.sweep()
            indexes = self.indexes()
            for place in self.folder.places(index=True):
                index = indexes.get(place)
                if name is None or (index and index.table.lower() == name.lower()):
                    unused += _others(place, index.file_names if index else [])
            for place in self.folder.places() if name is None else filter(is_own, [self.folder.place(name)]):
                table = self._at(place)
                unused += _others(place, [*table.identity, *states(table)] if isinstance(table, StoredTable) else [])
            size = sum(path.stat().st_size for path in unused)
            for path in unused:
                path.unlink()
        return len(unused), size


def _others(place: Path, kept: Sequence[str]) -> list[Path]:
    """Only files of the kinds that sqlmr writes."""
    patterns = ("part-*.parquet", f"{OWN}/part-*.parquet", f"{OWN}/state-*.json", f"{OWN}/.*.tmp")
    wanted = {place / name for name in kept}
    return [path for pattern in patterns for path in place.glob(pattern) if path not in wanted]
