"""The two clients behind a URL: obstore for the clouds' object stores and the web, and fsspec for all else.

Both take keys, which are paths within the store. `objects` is their front, and turns their errors into sqlmr's.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import functools
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from sqlmr.errors import LimitError
from sqlmr.runtime.sources import aws

_T = TypeVar("_T")

S3_SCHEMES = ("s3", "s3a")
_LARGEST_COPY = 5_000_000_000  # in one request to S3
# S3 takes an object in at most so many parts, each of at most so many bytes.
_MOST_PARTS = 10_000
_LARGEST_PART = 5 * 2**30
_SMALLEST_PART = 10 * 2**20
_UPLOADING_BYTES = 128 * 2**20  # that are on their way at once
# The client's own 30 s suit a read, which it takes up again. A store may take minutes to copy or to join parts.
_READ_TIMEOUT = dt.timedelta(seconds=30)
_WRITE_TIMEOUT = dt.timedelta(minutes=30)
_TRIES = 4
_BROKEN_ANSWER = re.compile("response body|reading a body")
# What fsspec's file systems call the things that change with a file's content.
_VERSION_NAMES = ("ETag", "etag", "sha", "CRC", "mtime", "modificationTime", "last_modified", "modify", "created")


class Entry(NamedTuple):
    """An object's size, a text that changes with its content, and when it was written by the store's clock."""

    size: int
    version: str
    modified: dt.datetime | None = None


class Version(NamedTuple):
    """What a conditional write knows an object by. Google's store goes by the second."""

    e_tag: str | None
    version: str | None


class Fetched(NamedTuple):
    data: bytes
    version: Version


class Store(Protocol):
    def describe(self, key: str) -> Entry | None: ...

    def listed(self, prefix: str, most: int | None = None) -> dict[str, Entry]:
        """All objects under a folder. With `most`, it may stop once it has so many."""

    def children(self, prefix: str) -> tuple[dict[str, Entry], list[str]]:
        """The objects and the folders that lie directly in a folder."""

    def read(self, key: str, start: int, stop: int) -> bytes: ...

    def writer(self, key: str, size: int) -> contextlib.AbstractContextManager[Any]:
        """A stream for a new object of at most about `size` bytes."""

    def publish(self, staged: str, key: str) -> None:
        """Make a staged object appear whole under another key. It may stay under its own too."""

    def delete(self, keys: Sequence[str]) -> None: ...

    def discard(self, prefix: str) -> None:
        """Delete a folder with all that it holds."""


def part_size(size: int) -> int:
    """The size of the parts in which an object is uploaded, so that they stay within S3's limit on their number."""
    if (least := math.ceil(size / _MOST_PARTS)) > _LARGEST_PART:
        raise LimitError(f"An object cannot hold {size:,} bytes. Write a folder of files.")
    return max(_SMALLEST_PART, least)


def repeated(request: Callable[[], _T]) -> _T:
    """For a request that is safe to repeat. The Rust client does so itself, unless a listing's body breaks off."""
    for _ in range(_TRIES - 1):
        try:
            return request()
        except Exception as error:
            if not _BROKEN_ANSWER.search(str(error)):
                raise
    return request()


class ObjectStore:
    """A bucket, a container or a web server, through obstore."""

    def __init__(self, root: str, account: aws.Account | None) -> None:
        self._root, self._account = root, account

    @staticmethod
    def at(root: str) -> ObjectStore:
        environment = tuple(item for item in os.environ.items() if item[0].startswith(("GOOGLE_", "AZURE_")))
        return _object_store(root, aws.account() if root.startswith(S3_SCHEMES) else None, environment)

    @functools.cached_property
    def _reading(self) -> Any:
        return self._client(_READ_TIMEOUT)

    @functools.cached_property
    def _writing(self) -> Any:
        return self._client(_WRITE_TIMEOUT)

    def _client(self, timeout: dt.timedelta) -> Any:
        from obstore.store import from_url

        account = self._account
        options: dict[str, Any] = account.options() if account else {}
        if account and account.credentials:
            options["credential_provider"] = lambda: account.keys()._asdict()
        plain = options.pop("allow_http", "") == "true" or self._root.startswith("http://")
        return from_url(self._root, client_options={"allow_http": plain, "timeout": timeout}, **options)

    def describe(self, key: str) -> Entry | None:
        try:
            return _entry_of_object(self._reading.head(key))
        except FileNotFoundError:
            return None

    def listed(self, prefix: str, most: int | None = None) -> dict[str, Entry]:
        def request() -> Any:
            pages = self._reading.list(prefix or None, chunk_size=most or 1000)
            return next(pages, []) if most else pages.collect()

        return {each["path"]: _entry_of_object(each) for each in repeated(request)}

    def children(self, prefix: str) -> tuple[dict[str, Entry], list[str]]:
        found = repeated(lambda: self._reading.list_with_delimiter(prefix or None))
        return {each["path"]: _entry_of_object(each) for each in found["objects"]}, list(found["common_prefixes"])

    def read(self, key: str, start: int, stop: int) -> bytes:
        return bytes(repeated(lambda: self._reading.get_range(key, start=start, end=stop)))

    def fetch(self, key: str) -> Fetched | None:
        def request() -> Fetched:
            found = self._reading.get(key)
            version = Version(found.meta["e_tag"], found.meta["version"])
            return Fetched(bytes(found.bytes()), version)

        try:
            return repeated(request)
        except FileNotFoundError:
            return None

    def put_if(self, key: str, data: bytes, version: Version | None) -> Version | None:
        """None if the condition fails."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        mode = {name: value for name, value in version._asdict().items() if value} if version else "create"
        try:
            done = self._writing.put(key, data, mode=mode, use_multipart=False)
        except (AlreadyExistsError, PreconditionError):
            return None
        return Version(done["e_tag"], done["version"])

    @contextlib.contextmanager
    def writer(self, key: str, size: int) -> Iterator[Any]:
        """After an error the object does not appear."""
        from obstore import open_writer

        part = part_size(size)
        writer = open_writer(self._writing, key, buffer_size=part, max_concurrency=max(1, _UPLOADING_BYTES // part))
        yield writer
        writer.close()

    def publish(self, staged: str, key: str) -> None:
        if (size := self._reading.head(staged)["size"]) < _LARGEST_COPY:
            repeated(lambda: self._writing.copy(staged, key))
            return
        with self.writer(key, size) as writer:
            for start in range(0, size, _UPLOADING_BYTES):
                writer.write(self.read(staged, start, min(start + _UPLOADING_BYTES, size)))

    def delete(self, keys: Sequence[str]) -> None:
        repeated(lambda: self._writing.delete(list(keys)))

    def discard(self, prefix: str) -> None:
        if keys := list(self.listed(prefix)):
            self.delete(keys)


@functools.lru_cache(maxsize=64)
def _object_store(root: str, account: aws.Account | None, environment: object) -> ObjectStore:
    return ObjectStore(root, account)


def _entry_of_object(found: Any) -> Entry:
    return Entry(found["size"], (found["e_tag"] or str(found["last_modified"])).strip('"'), found["last_modified"])


class FileSystem:
    """One of fsspec's file systems, such as HDFS. Its settings come from fsspec's own configuration."""

    def __init__(self, system: Any) -> None:
        self._system = system
        system.invalidate_cache()

    def describe(self, key: str) -> Entry | None:
        try:
            found = self._system.info(key)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return None if found["type"] == "directory" else _entry_of_file(found)

    def listed(self, prefix: str, most: int | None = None) -> dict[str, Entry]:
        """By `children`, since fsspec's own walk passes over a folder that it cannot list."""
        files, folders = self.children(prefix)
        for folder in folders:
            if most and len(files) >= most:
                break
            files |= self.listed(folder, most)
        return files

    def children(self, prefix: str) -> tuple[dict[str, Entry], list[str]]:
        try:
            found = {each["name"].rstrip("/"): each for each in self._system.ls(prefix, detail=True)}
        except (FileNotFoundError, NotADirectoryError):
            found = {}
        found.pop(prefix, None)  # a file is listed as holding itself
        folders = sorted(name for name, each in found.items() if each["type"] == "directory")
        return {name: _entry_of_file(each) for name, each in found.items() if each["type"] != "directory"}, folders

    def read(self, key: str, start: int, stop: int) -> bytes:
        """Not by `cat_file`, which cannot seek in HDFS."""
        with self._system.open(key, "rb", cache_type="none") as stream:
            stream.seek(start)
            return bytes(stream.read(stop - start))

    @contextlib.contextmanager
    def writer(self, key: str, size: int) -> Iterator[Any]:
        self._system.makedirs(key.rpartition("/")[0], exist_ok=True)
        with self._system.open(key, "wb") as stream:
            yield stream

    def publish(self, staged: str, key: str) -> None:
        self._system.makedirs(key.rpartition("/")[0], exist_ok=True)
        self._system.mv(staged, key)

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            with contextlib.suppress(FileNotFoundError):
                self._system.rm_file(key)

    def discard(self, prefix: str) -> None:
        """File by file, since fsspec would take the brackets in a name for a glob."""
        files, folders = self.children(prefix)
        self.delete(list(files))
        for folder in folders:
            self.discard(folder)
        with contextlib.suppress(OSError):
            self._system.rmdir(prefix)


def _entry_of_file(found: Any) -> Entry:
    version = next((found[name] for name in _VERSION_NAMES if found.get(name) is not None), "")
    if isinstance(version, dt.datetime):  # a listing may give the same time as a number
        version = version.timestamp()
    modified = found.get("mtime")
    if isinstance(modified, int | float):
        modified = dt.datetime.fromtimestamp(modified, dt.UTC)
    return Entry(found["size"], str(version), modified if isinstance(modified, dt.datetime) else None)
