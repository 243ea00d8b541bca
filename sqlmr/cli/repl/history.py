"""Keeps whole entries from one run to the next, in a file that only the user can read."""

import contextlib
import os
import stat
import sys
from pathlib import Path

import platformdirs
from prompt_toolkit.history import FileHistory, History, InMemoryHistory


class _PrivateHistory(FileHistory):
    def store_string(self, string: str) -> None:
        with contextlib.suppress(OSError):  # a full disk must not keep the statement from running
            _make_private(Path(os.fsdecode(self.filename)))
            super().store_string(string)


def open_history() -> History:
    path = platformdirs.user_state_path("sqlmr") / "history"
    try:
        _make_private(path)
    except OSError as error:
        print(f"The history will not be saved in {str(path)!r}: {error.strerror}.", file=sys.stderr)
        return InMemoryHistory()
    return _PrivateHistory(path)


def _make_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    mode = path.stat().st_mode
    if stat.S_ISREG(mode) and mode & 0o077:
        path.chmod(0o600)
