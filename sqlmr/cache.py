"""The folder in which sqlmr keeps what it can work out again."""

import os
from pathlib import Path

import platformdirs


def private_folder(*names: str) -> Path | None:
    """The user's cache folder, or one below it. None if anybody else can write there: it holds pickles."""
    folder = platformdirs.user_cache_path("sqlmr")
    for name in ("", *names):
        folder /= name
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.stat()
        except OSError:
            return None
        if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            return None
    return folder
