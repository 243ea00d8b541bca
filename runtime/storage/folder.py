"""A database on a file system, where locks and renames make each change whole.

Only a sub-folder that holds `_sqlmr` is sqlmr's, so nothing else is ever moved or deleted. The system frees the
locks of a process that dies.
"""

import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlmr.errors import ConflictError, SourceError
from sqlmr.runtime.storage import log, records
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
    name_in,
    record_path,
)
from sqlmr.runtime.writing.disk import make_folders, remove_file, sync_folder, writing_to

_CLAIM = "claimed"  # an empty file in `_sqlmr`, since some ways of copying a folder leave empty ones out
_PATIENCE_SECONDS = 60


class Folder:
    """A `DatabaseFolder`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not os.fspath(path):
            raise SourceError("A database is a folder, which '' is not.")
        self.path = Path(path).expanduser().resolve()
        marker = self.path / MARKER
        if not marker.exists():
            with writing_to(str(self.path)):
                make_folders(self.path)
            with self.committing():
                if not marker.exists():
                    records.write(marker, {"format": FORMAT})
        self._format = check_format(found := records.read(marker), self.path)
        if "catalog" in found:
            raise SourceError(f"{self.path} is a copy of a database in an object store, and opens only in one.")

    def place(self, name: str, *, index: bool = False) -> Path:
        return (self.path / INDEXES if index else self.path) / folder_name(name)

    def places(self, *, index: bool = False) -> list[Path]:
        parent = self.path / INDEXES if index else self.path
        names = sorted(os.listdir(parent)) if parent.is_dir() else []
        return [parent / name for name in names if not name.startswith((".", "_")) and self.is_own(parent / name)]

    def definition_places(self) -> list[Path]:
        return sorted((self.path / DEFINITIONS).glob("[!.]*.json"))

    def guests(self) -> list[Path]:
        return [place for place in sorted(self.path.iterdir()) if self.is_guest(place)]

    def is_guest(self, place: Path) -> bool:
        is_reachable = place.name == folder_name(name_in(place.name))
        return is_reachable and not os.path.lexists(place / OWN) and log.has_log(place)

    def is_own(self, place: Path) -> bool:
        return (place / OWN).is_dir() and not place.is_symlink()

    def is_taken(self, place: Path) -> bool:
        return os.path.lexists(place)

    def is_empty(self, place: Path) -> bool:
        return not any(path.is_file() and path.name != _CLAIM for path in place.rglob("*"))

    def _record_path(self, place: Path) -> Path:
        return Path(str(record_path(place, self.path)))

    def stamp(self, place: Path) -> object:
        return records.stamp(self._record_path(place))

    def record(self, place: Path) -> Any:
        return records.read(self._record_path(place))

    def save(self, place: Path, record: Any) -> None:
        if place.parent == self.path / DEFINITIONS:
            self._make(place.parent)
        records.write(self._record_path(place), record)

    def claim(self, name: str, *, index: bool = False) -> Path:
        with self.committing():
            self._make(place := self.place(name, index=index))
        return place

    def confirm(self, place: Path) -> bool:
        """The lock has kept everybody else out."""
        return True

    def rename(self, old: Path, new: Path, changed: Mapping[Path, Any]) -> None:
        """Each new record is staged as a hidden file beside the one that it replaces."""
        paths = [self._record_path(place) for place in changed]
        moves = [(path.with_name(f".{uuid.uuid4().hex}.tmp"), path) for path in paths]
        for (staged, _), record in zip(moves, changed.values(), strict=True):
            records.write(staged, record)
        self._move([*moves, (old, new)] if new != old else moves)

    def draft(self, run: Run) -> Draft:
        return Draft(run)

    def _make(self, place: Path) -> None:
        with writing_to(str(place)):
            if self.is_own(place):
                return
            if os.path.lexists(place):
                raise in_the_way(place)
            staged = self._litter()
            try:
                make_folders(staged / OWN)
                (staged / OWN / _CLAIM).touch()
                sync_folder(staged / OWN)
                make_folders(place.parent)
                staged.rename(place)
            finally:
                shutil.rmtree(staged, ignore_errors=True)
            sync_folder(place.parent)

    def upgrade(self) -> None:
        """Call it while committing, before anything is written that an older release would misread.

        All that is stored stays readable, so only the version changes. The file is kept, since it is also a lock.
        """
        if self._format < FORMAT:
            with writing_to(self.path), open(self.path / MARKER, "r+b") as marker:
                marker.write(records.dumps({"format": FORMAT}).encode().ljust(os.fstat(marker.fileno()).st_size))
                marker.flush()
                os.fsync(marker.fileno())
            self._format = FORMAT

    def discard(self, *places: Path) -> None:
        """Call it while committing. The sub-folders and records go in one step, and then their files do."""
        paths = tuple(path for path in places if self.is_own(path) or path.parent == self.path / DEFINITIONS)
        moves = [(path, self._litter()) for path in paths]
        self._move(moves)
        for _, litter in moves:
            _remove(litter)

    def _move(self, moves: Sequence[tuple[Path, Path]]) -> None:
        """Call it while committing. Several renames are one step, since a journal lets anyone finish them."""
        if len(moves) > 1:
            journal = [[str(path.relative_to(self.path)) for path in move] for move in moves]
            records.write(self.path / JOURNAL, journal)
            self._finish_moves()
        else:
            self._rename(moves)

    def _finish_moves(self) -> None:
        if (journal := records.read(self.path / JOURNAL)) is not None:
            moves = [(self.path / old, self.path / new) for old, new in journal]
            if not all(path.parent.resolve().is_relative_to(self.path) for move in moves for path in move):
                raise SourceError(f"Cannot read {self.path / JOURNAL}: it names a path outside the database.")
            self._rename(moves)
            with writing_to(self.path):
                (self.path / JOURNAL).unlink()
                sync_folder(self.path)

    def _rename(self, moves: Sequence[tuple[Path, Path]]) -> None:
        for old, new in moves:
            if old.exists():
                with writing_to(old):
                    old.replace(new)
                    for folder in {old.parent, new.parent}:
                        sync_folder(folder)

    def sweep(self) -> None:
        """Remove what a process left when it died. Call it when alone."""
        for path in self.path.glob(".sqlmr-litter-*"):
            _remove(path)

    def _litter(self) -> Path:
        return self.path / f".sqlmr-litter-{uuid.uuid4().hex}"

    @contextmanager
    def committing(self) -> Iterator[None]:
        """One process at a time checks that nothing has changed, and publishes."""
        with _locked(self.path, shared=False):
            self._finish_moves()
            yield

    @contextmanager
    def in_use(self, *, alone: bool = False) -> Iterator[None]:
        """Held for each transaction, so that VACUUM, which wants to be alone, deletes no file that one needs."""
        with _locked(self.path / MARKER, shared=not alone):
            if (self.path / JOURNAL).exists():
                with self.committing():
                    pass
            yield


def _remove(litter: Path) -> None:
    remove_file(litter)
    shutil.rmtree(litter, ignore_errors=True)


@contextmanager
def _locked(path: Path, *, shared: bool) -> Iterator[None]:
    import fcntl

    try:
        handle = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise SourceError(f"Cannot use the database at {path}: {error.strerror}.") from None
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise ConflictError(
                        f"Other statements or an open transaction kept the database busy for {_PATIENCE_SECONDS} s."
                    ) from None
                time.sleep(0.005)
        yield
    finally:
        os.close(handle)
