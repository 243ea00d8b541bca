"""Staging folders: hidden folders where tasks write, and from which the client publishes the files that count.

    .sqlmr-<token>/
        lock       held by the statement, and freed by the system if its process dies
        pieces/    what tasks write. It goes first, so a task that finishes late can add nothing.
        new/       a folder that is about to be published
        old/NAME   the folder NAME, which `new` replaces

The next statement that writes beside an abandoned staging folder removes it.
"""

import contextlib
import os
import re
import shutil
import stat
import uuid
from pathlib import Path

from sqlmr.runtime.writing.disk import sync_folder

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

    def close(self) -> None:
        with contextlib.suppress(OSError):
            _remove(self.path)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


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
    if (folder / "new").exists():  # it was never published
        for old in (folder / "old").glob("*"):
            if os.path.lexists(folder.parent / old.name):
                return  # something else has taken the name since, and this is the only copy
            old.rename(folder.parent / old.name)
            sync_folder(folder.parent)
    with contextlib.suppress(OSError):  # a full disk may have no room for the new name
        (folder / "pieces").rename(folder / "gone")
    for name in ("pieces", "gone", "old", "new"):
        if (folder / name).is_dir():
            shutil.rmtree(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)
    (folder / _LOCK).unlink(missing_ok=True)
    folder.rmdir()
