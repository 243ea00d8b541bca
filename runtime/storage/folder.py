"""The database folder's layout and its locks.

Each table or view has a sub-folder, and each index one under `_indexes`. Each macro or other definition has a
file in `_definitions`. Only a sub-folder that holds `_sqlmr` is sqlmr's, so nothing else is ever changed or deleted.
The system frees the locks of a process that dies.
"""

import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlmr.errors import ConflictError, SourceError
from sqlmr.runtime.storage import records
from sqlmr.runtime.writing.disk import make_folders, remove_file, sync_folder, writing_to

FORMAT = 2
OWN = "_sqlmr"
CLAIM = "claimed"  # an empty file there, since some ways of copying a folder leave empty ones out

_MARKER = "_sqlmr.json"
_JOURNAL = "_journal.json"
_INDEXES = "_indexes"
_DEFINITIONS = "_definitions"
_LONGEST_NAME = 100
_PATIENCE_SECONDS = 60


def folder_name(name: str) -> str:
    """Lower-case letters, digits and inner underscores stand for themselves, and no two names share a folder."""
    spelt = re.sub("[^a-z0-9_]|^_", lambda found: "-" + found[0].encode(errors="surrogatepass").hex(), name.lower())
    if 0 < len(spelt) <= _LONGEST_NAME:
        return spelt
    return f"{spelt[:_LONGEST_NAME]}--{hashlib.sha256(spelt.encode()).hexdigest()[:32]}"


def name_in(folder: str) -> str:
    """The name that a sub-folder stands for, in lower case. It is exact unless the name was very long."""
    code = "-([0-7][0-9a-f]|[cd][0-9a-f]{3}|e[0-9a-f]{5}|f[0-9a-f]{7})"  # one character in UTF-8
    return re.sub(code, lambda found: bytes.fromhex(found[1]).decode(errors="replace"), folder)


def name_at(place: Path, saved: str) -> str:
    """The name that was saved in a sub-folder, unless the sub-folder has been renamed since."""
    return saved if folder_name(saved) == place.name else name_in(place.name)


def is_own(path: Path) -> bool:
    return (path / OWN).is_dir() and not path.is_symlink()


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(path) or not os.fspath(path):
            raise SourceError(f"A database is a folder on a file system, which {os.fspath(path)!r} is not.")
        self.path = Path(path).expanduser().resolve()
        marker = self.path / _MARKER
        if not marker.exists():
            with writing_to(str(self.path)):
                make_folders(self.path)
            with self.committing():
                if not marker.exists():
                    records.write(marker, {"format": FORMAT})
        found = records.read(marker)
        if not isinstance(found, dict) or not isinstance(version := found.get("format"), int):
            raise SourceError(f"Cannot read {marker}: it gives no format version.")
        self._format = version
        if version > FORMAT:
            raise SourceError(
                f"The database {self.path} has format version {version}, and this sqlmr reads up to {FORMAT}. "
                "Open it with a newer sqlmr."
            )

    def place(self, name: str, *, index: bool = False) -> Path:
        return (self.path / _INDEXES if index else self.path) / folder_name(name)

    def places(self, *, index: bool = False) -> list[Path]:
        parent = self.path / _INDEXES if index else self.path
        names = sorted(os.listdir(parent)) if parent.is_dir() else []
        return [parent / name for name in names if not name.startswith((".", "_")) and is_own(parent / name)]

    @property
    def definitions(self) -> Path:
        return self.path / _DEFINITIONS

    def claim(self, place: Path) -> None:
        """Make the sub-folder, unless it is there."""
        with self.committing(), writing_to(str(place)):
            if is_own(place):
                return
            if os.path.lexists(place):
                raise SourceError(f"{place} is in the way, and is not sqlmr's. Move it, or choose another name.")
            staged = self._litter()
            try:
                make_folders(staged / OWN)
                (staged / OWN / CLAIM).touch()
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
            with writing_to(self.path), open(self.path / _MARKER, "r+b") as marker:
                marker.write(records.dumps({"format": FORMAT}).encode().ljust(os.fstat(marker.fileno()).st_size))
                marker.flush()
                os.fsync(marker.fileno())
            self._format = FORMAT

    def discard(self, *paths: Path) -> None:
        """Call it while committing. The sub-folders and records go in one step, and then their files do."""
        paths = tuple(path for path in paths if is_own(path) or path.parent == self.definitions)
        moves = [(path, self._litter()) for path in paths]
        self.move(moves)
        for _, litter in moves:
            _remove(litter)

    def move(self, moves: Sequence[tuple[Path, Path]]) -> None:
        """Call it while committing. Several renames are one step, since a journal lets anyone finish them."""
        if len(moves) > 1:
            journal = [[str(path.relative_to(self.path)) for path in move] for move in moves]
            records.write(self.path / _JOURNAL, journal)
            self._finish_moves()
        else:
            self._rename(moves)

    def _finish_moves(self) -> None:
        if (journal := records.read(self.path / _JOURNAL)) is not None:
            moves = [(self.path / old, self.path / new) for old, new in journal]
            if not all(path.parent.resolve().is_relative_to(self.path) for move in moves for path in move):
                raise SourceError(f"Cannot read {self.path / _JOURNAL}: it names a path outside the database.")
            self._rename(moves)
            with writing_to(self.path):
                (self.path / _JOURNAL).unlink()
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
        with _locked(self.path / _MARKER, shared=not alone):
            if (self.path / _JOURNAL).exists():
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
