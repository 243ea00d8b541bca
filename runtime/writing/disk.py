"""Durable writes: new files and folders are synced to disk, and a failure is reported by its cause."""

import contextlib
import errno
import io
import os
import re
from collections.abc import Iterator
from typing import IO, Any, cast

from sqlmr.errors import SourceError
from sqlmr.runtime.kernels.failures import cause_of
from sqlmr.runtime.sources import objects

Location = str | os.PathLike[str]


@contextlib.contextmanager
def writing_to(path: Location) -> Iterator[None]:
    """Turns the system's errors into sqlmr's. A staged file goes by the folder that the user knows."""
    try:
        yield
    except OSError as error:
        folder, *staged = re.split(r"/\.sqlmr-", os.fspath(path))
        raise SourceError(f"Cannot write {'in ' if staged else ''}{folder or '/'}: {cause_of(error)}.") from None


class _WatchedStream(io.RawIOBase):
    """A stream that remembers a failed write, which Polars would report as a fault of the format."""

    def __init__(self, target: Any) -> None:
        self._target, self._size = target, 0
        self.failure: Exception | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        try:
            self._target.write(data)
        except Exception as error:
            self.failure = self.failure or error
            raise
        self._size += len(data)
        return len(data)


@contextlib.contextmanager
def _watched(target: Any) -> Iterator[IO[bytes]]:
    stream = _WatchedStream(target)
    try:
        yield cast(IO[bytes], stream)
    finally:
        if stream.failure:
            raise stream.failure


@contextlib.contextmanager
def created(path: Location, size: int = 0) -> Iterator[IO[bytes]]:
    """A new file. Once this ends it is whole on the disk or in the store, or else it is not there.

    For one that may be many gigabytes, give the most that its `size` can be: a store takes only so many parts.
    """
    if objects.is_url(path := os.fspath(path)):
        with objects.store_of(path) as (store, key), store.writer(key, size) as writer, _watched(writer) as stream:
            yield stream
        return
    with writing_to(path), open(path, "xb") as file:
        try:
            with _watched(file) as stream:
                yield stream
            file.flush()
            os.fsync(file.fileno())
        except BaseException:
            remove_file(path)
            raise


def remove_file(path: Location) -> None:
    """For cleaning up, which must not hide the error that led to it."""
    with contextlib.suppress(OSError):
        os.remove(path)


def sync_folder(path: Location) -> None:
    """Make the names in a folder outlast a power cut, which syncing the files themselves does not."""
    try:
        handle = os.open(path, os.O_RDONLY)
    except PermissionError:  # a folder that may be written but not listed
        return
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
            raise
    finally:
        os.close(handle)


def make_folders(path: Location) -> None:
    """Make a folder and its missing parents, durably."""
    if not os.path.isdir(path):
        make_folders(parent := os.path.dirname(path))
        os.makedirs(path, exist_ok=True)
        sync_folder(parent)
