"""Staging folders: hidden folders where tasks write, and from which the client publishes the files that count.

    .sqlmr-<token>/
        lock       held by the statement, and freed by the system if its process dies
        pieces/    what tasks write. It goes first, so a task that finishes late can add nothing.
        new/       a folder that is about to be published
        old/NAME   the folder NAME, which `new` replaces
        moves      the renames that put `new`'s files among those of another folder; undone unless `done` is there
        replaced/  the files that those have taken out

The next statement that writes beside an abandoned staging folder removes it.
"""

import contextlib
import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlmr.runtime.sources.objects import INCOMPLETE
from sqlmr.runtime.writing.disk import created, sync_folder

_NAME = re.compile(r"\.sqlmr-[0-9a-f]{32}")
_LOCK = "lock"


class Staging:
    """One statement's staging folder in `parent`. Nothing is made until `open`."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / f".sqlmr-{uuid.uuid4().hex}"
        self.pieces, self.new = self.path / "pieces", self.path / "new"
        self._lock: int | None = None

    def open(self, mode: int | None = None) -> None:
        """Make and lock the folder. `mode` gives its permissions, since workers may run as another user."""
        while self._lock is None:  # again if another statement's sweep took the folder before it was locked
            self.path.mkdir(exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                self._lock = self._locked()
        self.pieces.mkdir()
        for folder in (self.path, self.pieces):
            if mode is not None and stat.S_IMODE(folder.stat().st_mode) != mode:
                folder.chmod(mode)

    def _locked(self) -> int | None:
        import fcntl

        handle = os.open(self.path / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        with contextlib.suppress(OSError):  # where there are no locks, no sweep gets one either
            fcntl.flock(handle, fcntl.LOCK_EX)
        if (self.path / _LOCK).exists():
            return handle
        os.close(handle)
        return None

    def publish_as(self, target: Path) -> None:
        """Put `new` in the target's place. Whatever stops it half-way, `close` or a sweep puts the old one back."""
        if target.exists() and not (target.is_dir() and not any(target.iterdir())):
            (old := self.path / "old").mkdir()
            sync_folder(self.path)
            sync_folder(target.parent)
            target.rename(old / target.name)
            sync_folder(old)
        self.new.rename(target)
        sync_folder(target.parent)

    def publish_into(self, target: Path, names: Sequence[str], old: Sequence[Path]) -> None:
        """Move the files of `new` into a folder, and some old ones out. Readers keep away while a marker is there.

        Whatever stops it half-way, `close` or a sweep undoes it.
        """
        (replaced := self.path / "replaced").mkdir()
        (self.path / INCOMPLETE).touch()
        arriving = dict.fromkeys(_first_missing(target, name) for name in names)
        moves = [(path, replaced / str(number)) for number, path in enumerate(old)]
        moves += [(self.new / name, target / name) for name in arriving]
        folders = {path.parent for move in moves for path in move if path.is_relative_to(target)}
        if len(moves) <= 1:
            _rename(moves, folders)
            return
        opening, closing = (self.path / INCOMPLETE, target / INCOMPLETE), (target / INCOMPLETE, self.path / "done")
        with created(self.path / "moves") as stream:
            relative = [[os.path.relpath(path, self.path) for path in move] for move in (opening, *moves)]
            stream.write(json.dumps(relative).encode())
        sync_folder(self.path)
        _rename([opening, *moves, closing], {*folders, target, self.path})

    def close(self) -> None:
        with contextlib.suppress(OSError):
            _remove(self.path)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _first_missing(target: Path, name: str) -> Path:
    """A file, or the highest of its folders that the target lacks. That comes in one step, with all that it holds."""
    path = Path(name)
    return next(each for each in (*reversed(path.parents), path) if each == path or not (target / each).exists())


def _rename(moves: Sequence[tuple[Path, Path]], folders: set[Path]) -> None:
    """The folders are synced only afterwards, so that the renames follow each other closely."""
    for old, new in moves:
        old.rename(new)
    for folder in folders:
        sync_folder(folder)


@contextlib.contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # a file system without locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def sweep(parent: Path) -> None:
    """Remove the staging folders whose statements have died. Those of other users are left to them."""
    import fcntl

    try:
        folders = [parent / name for name in os.listdir(parent) if _NAME.fullmatch(name)]
    except OSError:
        return
    for folder in folders:
        with contextlib.suppress(OSError):  # BlockingIOError among them: the statement is alive
            if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
                continue
            if not (folder / _LOCK).exists():
                folder.rmdir()
                continue
            with open(folder / _LOCK, "r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(folder)


def _remove(folder: Path) -> None:
    """The order is such that it can be done again, wherever it is stopped."""
    if (folder / "moves").exists() and not (folder / "done").exists():
        _undo_moves(folder)
    if (folder / "new").exists():  # it was never published
        for old in (folder / "old").glob("*"):
            if os.path.lexists(folder.parent / old.name):
                return  # something else has taken the name since, and this is the only copy
            old.rename(folder.parent / old.name)
            sync_folder(folder.parent)
    with contextlib.suppress(OSError):  # a full disk may have no room for the new name
        (folder / "pieces").rename(folder / "gone")
    for name in ("moves", "done", INCOMPLETE, "pieces", "gone", "old", "replaced", "new"):
        if (folder / name).is_dir():
            shutil.rmtree(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)
    (folder / _LOCK).unlink(missing_ok=True)
    folder.rmdir()


def _undo_moves(folder: Path) -> None:
    try:
        moves = [(folder / old, folder / new) for old, new in json.loads((folder / "moves").read_bytes())]
    except ValueError:  # it was not written to its end, so no move was made
        return
    made = [(new, old) for old, new in reversed(moves) if os.path.lexists(new) and not os.path.lexists(old)]
    _rename(made, {path.parent for move in made for path in move})
