"""A database in an object store, which has neither locks nor renames. Conditional writes take their place.

- A table's commit makes the next entry of its Delta log, on condition that there is none.
- All else is in the catalog, the one object `_sqlmr.json`, which is replaced on condition that nobody else has. It
  says in which folder each table and index lies, and holds the records of views, indexes and definitions.
- Whoever is about to change a folder first puts a notice in it, and only then checks the catalog. A folder is given
  to a new table only while it is empty. So a writer that was held up never reaches a later table of the same name.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import threading
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sqlmr.errors import ConflictError, Error, SourceError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.stores import Version
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.draft import Draft, Run
from sqlmr.runtime.storage.layout import (
    DEFINITIONS,
    FORMAT,
    INDEXES,
    JOURNAL,
    MARKER,
    OWN,
    check_format,
    folder_name,
    in_the_way,
    record_path,
)
from sqlmr.runtime.storage.store_draft import NOTICE, StoreDraft, give_notice, is_older, notices_among
from sqlmr.runtime.storage.urls import Url

_DROPPED = "_dropped"  # the catalog lists under it the folders that have yet to be emptied
# A notice in the folder of a dropped table is that of a dead process after so long.
_ABANDONED_AFTER = dt.timedelta(weeks=1)


class _Listed(NamedTuple):
    """An entry of the catalog. `folder` is relative to the database. `change` differs each time that it is written."""

    folder: str | None
    record: Any
    claim: str
    change: str

    @classmethod
    def new(cls, folder: str | None, record: Any = None) -> _Listed:
        return cls(folder, record, uuid.uuid4().hex, uuid.uuid4().hex)

    def holding(self, record: Any) -> _Listed:
        return self._replace(record=record, change=uuid.uuid4().hex)


class StoreFolder:
    """It answers from its copy of the catalog, which it reads again for each transaction and before each change."""

    def __init__(self, url: str) -> None:
        objects.check_url(url)
        if objects.needs_fsspec(url) or objects.is_web(url):
            raise SourceError(f"A database needs a file system or a store with conditional writes, which {url} is not.")
        self.path = Url.of(url.rstrip("/"))
        self._marker, self._lock = f"{self.path}/{MARKER}", threading.RLock()
        self._entries: Mapping[str, _Listed] = {}
        self._version: Version | None = None
        while not self._refresh():
            self._check_conditional_writes()
            self._replace_catalog(self._adopted() if self._version else {})

    def _refresh(self) -> bool:
        """False if there is no catalog yet."""
        with self._lock:
            found = objects.fetch(self._marker)
            if not found:
                self._entries, self._version = {}, None
                return False
            saved = records.decoded(found.data, self._marker)
            check_format(saved, self.path)
            try:
                self._entries = {key: _Listed(**entry) for key, entry in saved.get("catalog", {}).items()}
            except (TypeError, AttributeError):
                raise SourceError(f"Cannot read {self._marker}: its catalog is damaged.") from None
            if any(entry.folder is not None and not _is_inside(entry.folder) for entry in self._entries.values()):
                raise SourceError(f"Cannot read {self._marker}: it names a path outside the database.")
            self._version = found.version
            return "catalog" in saved

    def _check_conditional_writes(self) -> None:
        """Some stores take the conditions and ignore them. Two writers would then overwrite each other's commits."""
        probe = f"{self.path}/_sqlmr-probe-{uuid.uuid4().hex}"
        try:
            objects.put(probe, b"first")
            first = objects.fetch(probe)
            objects.put(probe, b"second")
            if not first or objects.put_if(probe, b"third", None) or objects.put_if(probe, b"third", first.version):
                raise SourceError(f"The store of {self.path} ignores conditional writes, which a database needs.")
        finally:
            objects.delete([probe])

    def _adopted(self) -> dict[str, _Listed]:
        """The catalog for a database that was copied here from a disk."""
        if (self.path / JOURNAL).exists():
            raise SourceError(f"{self.path} was copied during a change. Use the original once, and copy it again.")
        entries = {}
        folders = [*objects.children(str(self.path)).folders, *objects.children(str(self.path / INDEXES)).folders]
        for place in map(Url.of, folders):
            if not place.name.startswith((".", "_")) and objects.listed(str(place / OWN), most=1):
                entries[self._key(place)] = _Listed.new(self._key(place), records.read(record_path(place, self.path)))
        for path in map(Url.of, objects.children(str(self.path / DEFINITIONS)).objects):
            if path.name.endswith(".json"):
                entries[self._key(path)] = _Listed.new(None, records.read(path))
        return entries

    def _replace_catalog(self, changes: Mapping[str, _Listed | None]) -> bool:
        """False if somebody else has changed it since it was read."""
        entries = {key: entry for key, entry in {**self._entries, **changes}.items() if entry}
        catalog = {key: entry._asdict() for key, entry in entries.items()}
        data = records.dumps({"format": FORMAT, "change": uuid.uuid4().hex, "catalog": catalog}).encode()
        if version := objects.put_if(self._marker, data, self._version):
            self._entries, self._version = entries, version
        return bool(version)

    def _change(self, changes: Mapping[str, _Listed | None]) -> None:
        """Call it while committing. Others' changes to other entries are kept, and one to these is a conflict."""

        def state(entries: Mapping[str, _Listed | None]) -> list[str | None]:
            return [entry and entry.change for entry in map(entries.get, changes)]

        seen = state(self._entries)
        while not self._replace_catalog(changes):
            self._refresh()
            if state(self._entries) == state(changes):  # the answer to an earlier try was lost
                return
            if state(self._entries) != seen:
                raise ConflictError(
                    "Another statement changed the same name meanwhile. Nothing was written: run this one again."
                )

    def _key(self, place: Url) -> str:
        return f"{place.parent}/{place.name}".removeprefix(f"{self.path}/")

    def _at(self, key: str) -> Url:
        entry, wanted = self._entries.get(key), self.path / key
        return Url(f"{self.path}/{entry.folder}", wanted.name, entry.claim) if entry and entry.folder else wanted

    def _within(self, parent: str) -> list[Url]:
        return [self._at(key) for key in sorted(self._entries) if key.rpartition("/")[0] == parent]

    def place(self, name: str, *, index: bool = False) -> Url:
        return self._at(f"{INDEXES}/{folder_name(name)}" if index else folder_name(name))

    def places(self, *, index: bool = False) -> list[Url]:
        return self._within(INDEXES if index else "")

    def definition_places(self) -> list[Url]:
        return self._within(DEFINITIONS)

    def guests(self) -> list[Url]:
        return []

    def is_guest(self, place: Url) -> bool:
        """A log that the catalog does not list may be all that is left of a dropped table."""
        return False

    def is_own(self, place: Url) -> bool:
        return (key := self._key(place)) in self._entries and self._at(key) == place

    def is_taken(self, place: Url) -> bool:
        return self._key(place) in self._entries

    def is_empty(self, place: Url) -> bool:
        return self.is_own(place) and not self.stamp(place) and not _contents(place)

    def stamp(self, place: Url) -> object:
        entry = self._entries.get(self._key(place))
        return entry.change if entry and entry.record else None

    def record(self, place: Url) -> Any:
        return entry.record if (entry := self._entries.get(self._key(place))) else None

    def save(self, place: Url, record: Any) -> None:
        entry = self._entries.get(key := self._key(place), _Listed.new(None))
        self._change({key: entry.holding(record)})

    def claim(self, name: str, *, index: bool = False) -> Url:
        while True:
            with self.committing():
                if self.is_own(place := self.place(name, index=index)):
                    return place
                key = self._key(place)
                if f"{_DROPPED}/{key}" in self._entries:
                    self._empty(key)
                if key not in self._entries and self._replace_catalog({key: _Listed.new(self._free_folder(key))}):
                    return self._at(key)

    def _free_folder(self, key: str) -> str:
        """That of its own name, unless a renamed table has it or a writer may still be at work in it."""
        place = self.path / key
        is_listed = any(entry.folder == key for entry in self._entries.values())
        # Twice, since a listing can miss both a notice that goes and the commit that came before.
        contents = [] if is_listed else _contents(place) or _contents(place)
        if contents and not _contents(place / OWN) and _contents(place):
            raise in_the_way(place)
        return f"{key}--{uuid.uuid4().hex[:8]}" if is_listed or contents else key

    def confirm(self, place: Url) -> bool:
        """The catalog is changed too, so that whoever still takes the folder for an empty one gets a conflict."""
        while True:
            owners = (key for key, entry in self._entries.items() if entry.claim == place.claim and not entry.record)
            if not (key := next(owners, None)):
                return False
            if self._replace_catalog({key: self._entries[key].holding(None)}):
                return True
            self._refresh()

    def rename(self, old: Url, new: Url, changed: Mapping[Url, Any]) -> None:
        saved = {old: self.record(old), **changed}
        entries = {self._key(place): self._entries[self._key(place)].holding(record) for place, record in saved.items()}
        self._change({**entries, self._key(old): None} | {self._key(new): entries[self._key(old)]})

    def discard(self, *places: Url) -> None:
        """The catalog loses them in one step, and then their files go."""
        gone = {key: self._entries[key].folder for key in map(self._key, filter(self.is_own, places))}
        folders = list(filter(None, gone.values()))
        if gone:
            self._change(dict.fromkeys(gone) | {f"{_DROPPED}/{folder}": _Listed.new(folder) for folder in folders})
        for folder in folders:
            with contextlib.suppress(Error):  # it is dropped, and VACUUM tries again
                self._empty(folder)

    def _empty(self, folder: str) -> None:
        """Delete the files of a dropped table or index. It stays listed while somebody else has a notice in it."""
        key, place = f"{_DROPPED}/{folder}", self.path / folder
        own = give_notice(place, uuid.uuid4().hex)
        try:
            if not self._refresh() or key not in self._entries:
                return
            listing = objects.listed(str(place))
            notices = notices_among(place, listing).items()
            spared = {own, *[url for url, entry in notices if not is_older(entry, _ABANDONED_AFTER)]}
            objects.delete([url for url in listing if url.startswith(f"{place}/") and url not in spared])
        finally:
            objects.delete([own])
        if spared == {own}:
            with contextlib.suppress(ConflictError):
                self._change({key: None})

    def sweep(self) -> None:
        for key, entry in self._entries.items():
            if key.startswith(f"{_DROPPED}/") and entry.folder:
                self._empty(entry.folder)

    def draft(self, run: Run) -> Draft:
        return StoreDraft(run)

    def upgrade(self) -> None:
        """A catalog is always written in the present format."""

    @contextlib.contextmanager
    def committing(self) -> Iterator[None]:
        """The lock only keeps this process's threads from reading the catalog again under each other's feet."""
        with self._lock:
            if not self._refresh():
                raise SourceError(f"The database {self.path} is gone.")
            yield

    @contextlib.contextmanager
    def in_use(self, *, alone: bool = False) -> Iterator[None]:
        """Nobody is kept out."""
        with self.committing():
            pass
        yield


def _is_inside(folder: object) -> bool:
    name = folder.removeprefix(f"{INDEXES}/") if isinstance(folder, str) else ""
    return bool(name) and "/" not in name and not name.startswith((".", "_"))


def _contents(place: Url) -> list[str]:
    """A few of the objects in a folder. Markers of folders do not count."""
    listing = objects.listed(str(place), most=100)
    return [url for url, entry in listing.items() if url.startswith(f"{place}/") and (entry.size or NOTICE in url)]
