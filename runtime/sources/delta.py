"""Finds and opens the log of a Delta Lake table, through deltalake."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sqlmr.errors import InternalError, SourceError
from sqlmr.runtime.kernels.failures import translating_panics
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.stores import repeated

LOG = "_delta_log"


# deltalake decodes a path once too often, and refuses some characters.
_MISREAD_PATH = re.compile(r"%[0-9a-fA-F]{2}|[\\\x00-\x1f\x7f]")


def is_delta(folder: str) -> bool:
    if objects.is_url(folder):
        return bool(objects.listed(f"{folder.rstrip('/')}/{LOG}", most=1))
    return os.path.isdir(os.path.join(folder, LOG))


@contextmanager
def delta_errors(location: str) -> Iterator[None]:
    from deltalake.exceptions import DeltaError

    try:
        yield
    except (DeltaError, OSError, ValueError, InternalError) as error:  # the last is a panic
        cause = str(error).partition("\n")[0]
        raise SourceError(f"Cannot use the Delta table {location}: {cause}") from None


@contextmanager
def opened(location: str, version: int | None = None) -> Iterator[Any]:
    """The table's log as a `DeltaTable`.

    A path that deltalake would misread is given to it as a link, and a log that it cannot reach as a copy.
    """
    from deltalake import DeltaTable

    with delta_errors(location), translating_panics(), ExitStack() as held:
        root = location
        if objects.needs_fsspec(location):
            root = held.enter_context(tempfile.TemporaryDirectory(prefix="sqlmr-"))
            _download_log(location, root)
        elif not objects.is_url(location) and _MISREAD_PATH.search(real := os.path.realpath(location)):
            root = held.enter_context(tempfile.TemporaryDirectory(prefix="sqlmr-"))
            os.symlink(os.path.join(real, LOG), os.path.join(root, LOG))
        yield repeated(lambda: DeltaTable(root, version, objects.storage_options(root) or None))


def _download_log(location: str, folder: str) -> None:
    def download(file: File) -> None:
        path = Path(folder, file.path.removeprefix(location.rstrip("/")).lstrip("/"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content())

    listing = objects.listed(f"{location.rstrip('/')}/{LOG}")
    files = [File(url, entry.size, entry.version) for url, entry in listing.items() if ".." not in url.split("/")[-3:]]
    in_parallel(download, files, files)
