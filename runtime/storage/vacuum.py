"""VACUUM: deletes the files that no version within the retention period needs."""

import contextlib
import datetime as dt
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sqlmr.compiler.functions.session import clock
from sqlmr.compiler.operations import Operation
from sqlmr.errors import Error, SourceError
from sqlmr.runtime.sources.delta import LOG
from sqlmr.runtime.storage import log
from sqlmr.runtime.storage.database import Database
from sqlmr.runtime.storage.datafiles import FILE_NAME
from sqlmr.runtime.storage.folder import OWN, is_own
from sqlmr.runtime.storage.tables import StoredTable
from sqlmr.runtime.storage.views import state_files
from sqlmr.runtime.writing.disk import writing_to
from sqlmr.runtime.writing.staging import sweep

DEFAULT_RETENTION = dt.timedelta(weeks=1)

_RETENTION = "delta.deletedFileRetentionDuration"
_OWN_FILES = (f"{OWN}/part-*.parquet", f"{OWN}/state-*.json", f"{OWN}/.*.tmp", f"{LOG}/.*.tmp")


def vacuum(database: Database, name: str | None, retention: dt.timedelta | None) -> tuple[int, int]:
    """Of one table or of all. Returns how many files and bytes went."""
    folder, unused = database.folder, list[Path]()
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
        places = folder.places() if name is None else list(filter(is_own, [folder.place(name)]))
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
    table.check_allows(Operation.VACUUM)
    since = clock() - (_retention_of(table) if retention is None else retention)
    recent = itertools.takewhile(lambda entry: entry.timestamp > since, table.history())
    replaced = [name for entry in recent for name in log.removed_files(place, entry.version)]
    others = _others(place, [*table.identity, *replaced, *state_files(table)])
    oldest = since.replace(tzinfo=dt.UTC).timestamp()
    return [p for p in others if not _is_foreign(p) or p.stat().st_mtime <= oldest]


def _is_foreign(path: Path) -> bool:
    return path.suffix == ".parquet" and not FILE_NAME.fullmatch(path.name)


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
