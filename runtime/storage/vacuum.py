"""VACUUM: deletes the files that no version within the retention period needs."""

import contextlib
import datetime as dt
import itertools
import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from sqlmr.compiler.functions.session import clock
from sqlmr.compiler.operations import Operation
from sqlmr.errors import ConflictError, Error, SourceError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.delta import LOG
from sqlmr.runtime.sources.stores import Entry
from sqlmr.runtime.storage import log
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import FILE_NAME
from sqlmr.runtime.storage.folder import Folder
from sqlmr.runtime.storage.layout import OWN
from sqlmr.runtime.storage.store_draft import is_older, notices_among, token_of
from sqlmr.runtime.storage.store_folder import StoreFolder
from sqlmr.runtime.storage.tables import StoredTable
from sqlmr.runtime.storage.urls import Url
from sqlmr.runtime.storage.views import state_files
from sqlmr.runtime.writing.disk import writing_to
from sqlmr.runtime.writing.staging import sweep

DEFAULT_RETENTION = dt.timedelta(weeks=1)

_RETENTION = "delta.deletedFileRetentionDuration"
_OWN_FILES = (f"{OWN}/part-*.parquet", f"{OWN}/state-*.json", f"{OWN}/.*.tmp", f"{LOG}/.*.tmp")
_OWN_OBJECT = re.compile(rf"(([^/]+=[^/]*/)*|{OWN}/)part-[^/]*\.parquet|{OWN}/state-[^/]*\.json")


def vacuum(database: Database, name: str | None, retention: dt.timedelta | None) -> tuple[int, int]:
    """Of one table or of all. Returns how many files and bytes went."""
    if name is not None:
        database.check_is_own(name, "VACUUM")
    if isinstance(database.folder, StoreFolder):
        return _vacuum_store(database, database.folder, name, retention)
    folder, unused = database.folder, list[Path]()
    assert isinstance(folder, Folder)
    with folder.in_use(alone=True), folder.committing():
        folder.sweep()
        for place in (*folder.places(), *folder.places(index=True)):
            sweep(place)
            sweep(place / OWN)
        indexes = database.indexes()
        for place in folder.places(index=True):
            index = indexes.get(place)
            if name is None or (index and index.table.lower() == name.lower()):
                unused += _others(place, index.file_names if index else [])
        places = folder.places() if name is None else list(filter(folder.is_own, [folder.place(name)]))
        for place in places:
            try:
                unused += _unused(database.at(place), place, retention)
            except Error:  # which of its files are needed is not known
                if name is not None:
                    raise
        size = sum(path.stat().st_size for path in unused)
        with writing_to(folder.path):
            for path in unused:
                path.unlink()
        for partition in (each for place in places for each in reversed([*_data_folders(place)][1:])):
            with contextlib.suppress(OSError):  # it is not empty
                partition.rmdir()
    return len(unused), size


def _unused(table: object, place: Path, retention: dt.timedelta | None) -> list[Path]:
    """A file of another program's that no commit names may be about to be committed, so it stays as long as history."""
    if not isinstance(table, StoredTable):
        return _others(place, [])
    retention = _retention_of(table) if retention is None else retention
    oldest = (clock() - retention).replace(tzinfo=dt.UTC).timestamp()
    others = _others(place, _needed(table, retention))
    return [p for p in others if not _is_foreign(p.name) or p.stat().st_mtime <= oldest]


def _needed(table: StoredTable, retention: dt.timedelta) -> list[str]:
    """By their paths from the table's folder."""
    table.check_allows(Operation.VACUUM)
    since = clock() - retention
    recent = itertools.takewhile(lambda entry: entry.timestamp > since, table.history() if retention else ())
    replaced = [name for entry in recent for name in log.removed_files(table.place, entry.version)]
    return [*table.identity, *replaced, *state_files(table)]


def _is_foreign(name: str) -> bool:
    return name.endswith(".parquet") and not FILE_NAME.fullmatch(name)


def _vacuum_store(
    database: Database, folder: StoreFolder, name: str | None, retention: dt.timedelta | None
) -> tuple[int, int]:
    with folder.committing():
        folder.sweep()
        indexes = database.indexes(name) if name else folder.places(index=True)
        places = [*indexes, *(filter(folder.is_own, [folder.place(name)]) if name else folder.places())]
    deleted: dict[str, Entry] = {}
    for place in places:
        assert isinstance(place, Url)
        try:
            unused = _unused_objects(database, folder, place, retention)
        except Error:  # which of its files are needed is not known
            if name is None:
                continue
            raise
        objects.delete(list(unused))
        deleted |= unused
    return len(deleted), sum(entry.size for entry in deleted.values())


def _unused_objects(
    database: Database, folder: StoreFolder, place: Url, retention: dt.timedelta | None
) -> dict[str, Entry]:
    """No lock keeps writers out, so the order of the steps does.

    A file is listed before its notice is looked for, and the notice before the latest version is read. So a file that
    has no notice is in that version or abandoned, unless its writer is just committing. The fence stops that one.
    """
    if retention is None:
        found = database.at(place)
        retention = _retention_of(found) if isinstance(found, StoredTable) else DEFAULT_RETENTION
    listing = objects.listed(str(place))
    notices = notices_among(place, objects.listed(str(place / OWN)))
    objects.delete(abandoned := [url for url, entry in notices.items() if is_older(entry, retention)])
    tokens = [token_of(url) for url in notices if url not in abandoned]
    candidates = {
        relative: url
        for url, entry in listing.items()
        if _OWN_OBJECT.fullmatch(relative := url.removeprefix(f"{place}/"))
        and not any(token in relative for token in tokens)
        and (not _is_foreign(url.rpartition("/")[2]) or is_older(entry, retention))
    }
    while True:
        with folder.committing():
            table, index = database.at(place) if place in folder.places() else None, database.indexes().get(place)
            needed = index.file_names if index else []
            if isinstance(table, StoredTable):  # its history costs requests, so it is read only if it may matter
                has_others = not candidates.keys() <= set(needed := _needed(table, dt.timedelta(0)))
                needed = _needed(table, retention) if has_others else needed
            unused = {candidates[name]: listing[candidates[name]] for name in candidates.keys() - set(needed)}
            if not folder.is_own(place) or not unused or _fence(folder, place, table):
                return unused if folder.is_own(place) else {}


def _fence(folder: StoreFolder, place: Url, table: object) -> bool:
    """A commit that changes nothing, and so makes any that began earlier look again. False if another came first."""
    if isinstance(table, StoredTable):
        info = {"timestamp": log.milliseconds(), "operation": "VACUUM START", "txnId": str(uuid.uuid4())}
        return log.append(place, table.version + 1, [{"commitInfo": {**info, "engineInfo": "sqlmr"}}])
    try:
        if record := folder.record(place):
            folder.save(place, record)
        else:
            folder.discard(place)
    except ConflictError:
        return False
    return True


def _retention_of(table: StoredTable) -> dt.timedelta:
    if (written := table.log.metadata["configuration"].get(_RETENTION)) is None:
        return DEFAULT_RETENTION
    found = re.fullmatch(r"(?:interval +)?(\d{1,5}) +(second|minute|hour|day|week)s?", written.strip().lower())
    if not found:
        raise SourceError(f'Cannot read {_RETENTION} of "{table.name}", which is {written!r}. Give VACUUM a RETAIN.')
    return dt.timedelta(**{f"{found[2]}s": int(found[1])})


def _data_folders(folder: Path) -> Iterator[Path]:
    """A table's folder and those of its partitions, parents first."""
    yield folder
    for inner in sorted(folder.glob("*=*")):
        if inner.is_dir() and not inner.is_symlink():
            yield from _data_folders(inner)


def _others(place: Path, kept: Iterable[str]) -> list[Path]:
    """Only files of the kinds that sqlmr writes."""
    wanted = {place / name for name in kept}
    data = (path for folder in _data_folders(place) for path in folder.glob("part-*.parquet"))
    own = (path for pattern in _OWN_FILES for path in place.glob(pattern))
    return [path for path in itertools.chain(data, own) if path not in wanted]
