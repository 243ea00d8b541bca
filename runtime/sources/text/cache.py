"""Keeps the surveys of large local files between runs, so that only the first query ever reads a file twice."""

import contextlib
import functools
import hashlib
import os
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sqlmr.cache import private_folder
from sqlmr.errors import SourceError
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.survey import Opened

SMALLEST_FILE = 16_000_000
MOST_ENTRIES = 1000
# Some file systems count time in steps of two seconds, so a newer file could change again and keep its time.
SETTLED_SECONDS = 2


def recall(file: File, format: str, options: Options) -> Opened[Any] | None:
    """The whole survey of this very file, with these options and by this code, if one was kept and is intact."""
    with contextlib.suppress(OSError):
        if path := _entry(file, format, options):
            digest, _, payload = path.read_bytes().partition(b"\n")
            if digest == _digest(payload):
                path.touch()
                opened: Opened[Any] = pickle.loads(payload)
                return opened
            path.unlink()
    return None


def remember(opened: Opened[Any], format: str, options: Options, began: float) -> None:
    """`began` is the time before which the survey read nothing. A cache that cannot be written is done without."""
    file = opened.content.file
    with contextlib.suppress(OSError, SourceError):
        path = _entry(file, format, options)
        if (
            not path
            or path.exists()
            or File.at(file.path) != file
            or os.stat(file.path).st_ctime > began - SETTLED_SECONDS
        ):
            return
        payload = pickle.dumps(replace(opened))
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(_digest(payload) + b"\n" + payload)
        os.replace(draft.name, path)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-MOST_ENTRIES]:
            old.unlink()


def _entry(file: File, format: str, options: Options) -> Path | None:
    """Any program can set a file's modification time, so the name also depends on its inode's."""
    if file.size < SMALLEST_FILE or not isinstance(file.version, int) or not (folder := private_folder("surveys")):
        return None
    status = os.stat(file.path)
    key = repr((file, status.st_dev, status.st_ino, status.st_ctime_ns, format, options, _code_version()))
    return folder / _digest(key.encode()).decode()


@functools.cache
def _code_version() -> bytes:
    """Changes with the classes that are pickled, and with the code that fills them."""
    sources = Path(__file__).parent.parent
    paths = sorted([*sources.glob("text/*.py"), *sources.parent.glob("kernels/json/*.py")])
    paths += [sources / "files.py", sources / "options.py"]
    return _digest(b"".join([pl.__version__.encode(), *map(Path.read_bytes, paths)]))


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
