"""Files that URLs name: objects in a cloud's store, files on the web, and those of any file system that fsspec has."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

from sqlmr.errors import Error, SourceError, did_you_mean
from sqlmr.runtime.sources import aws, web
from sqlmr.runtime.sources.stores import S3_SCHEMES, Entry, Fetched, FileSystem, ObjectStore, Store, Version

# An object that lies in a folder while COPY publishes the folder's files.
INCOMPLETE = "_sqlmr-incomplete"

_WEB_SCHEMES = ("http", "https")
_NATIVE_SCHEMES = (*S3_SCHEMES, "gs", "az", "abfs", "abfss", "adl", "azure", *_WEB_SCHEMES)
_URL = re.compile(r"(?P<root>(?P<scheme>\w+)://(?P<host>[^/]*))/?(?P<key>.*)", re.DOTALL)
_CONDITIONAL_TRIES = 3
_POLARS_RETRIES: dict[str, Any] = {"max_retries": 10, "retry_timeout_ms": 180_000}  # as obstore and deltalake have


class DeniedError(SourceError):
    """The keys do not allow a request."""


class UnknownOutcomeError(SourceError):
    """A write has failed in such a way that it may yet have been made, as when its answer is lost."""


class Children(NamedTuple):
    """What lies directly in a folder, by URL."""

    objects: dict[str, Entry]
    folders: list[str]


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def scheme_of(location: str) -> str:
    """Empty for a local path."""
    return found["scheme"] if (found := _URL.match(location)) else ""


def is_web(location: str) -> bool:
    return scheme_of(location) in _WEB_SCHEMES


def needs_fsspec(location: str) -> bool:
    """Whether Polars and deltalake cannot reach it by themselves."""
    return scheme_of(location) not in ("", *_NATIVE_SCHEMES)


def check_url(url: str) -> None:
    """Paths appear in plans, errors and the dashboard, so none may hold a secret."""
    scheme = scheme_of(url)
    if needs_fsspec(url):
        from fsspec import available_protocols, registry

        if scheme not in (known := {*available_protocols(), *registry, *_NATIVE_SCHEMES}):
            raise SourceError(f"{scheme}:// is not a known kind of store.{did_you_mean(scheme, known)}")
    hosts = [found["host"] for link in url.split("::") if (found := _URL.match(link))]
    if any(re.search(":.*@", host) for host in hosts) or ("?" in url and re.search("(^|::)https?://", url)):
        raise SourceError(f"An {scheme}:// address cannot have a password or a query. Put keys in the environment.")


def storage_options(url: str) -> dict[str, str]:
    """For deltalake and Polars. Temporary keys among them expire, so ask again for each use."""
    if scheme_of(url) not in S3_SCHEMES:
        return {}
    account = aws.account()
    return account.options() | (account.keys().options() if account.credentials else {})


def polars_options(location: str) -> dict[str, Any] | None:
    return storage_options(location) | _POLARS_RETRIES if scheme_of(location) in _NATIVE_SCHEMES else None


@contextmanager
def store_of(url: str) -> Iterator[tuple[Store, str]]:
    """The store and the key within it. Its errors become sqlmr's."""
    from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

    found = _URL.match(url)
    assert found
    # Each of fsspec's file systems has errors of its own, and an ImportError names the package that it lacks.
    failures = (Exception,) if needs_fsspec(url) else (BaseError, OSError, ValueError)
    try:
        if needs_fsspec(url):
            from fsspec import url_to_fs

            system, key = url_to_fs(url)
            yield FileSystem(system), key
        else:
            # A web address has escapes, but the key in a store's URL is spelt as it is.
            yield ObjectStore.at(found["root"]), unquote(found["key"]) if is_web(url) else found["key"]
    except failures as error:
        if isinstance(error, Error):
            raise
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        is_denied = isinstance(error, PermissionDeniedError | UnauthenticatedError | PermissionError)
        kind = DeniedError if is_denied or "403 Forbidden" in cause else SourceError
        raise kind(f"Cannot reach {url}: {cause}") from None


def describe(url: str) -> Entry | None:
    """None if there is no such object."""
    if is_web(url):
        return Entry(*found) if (found := web.describe(url)) else None
    with store_of(url) as (store, key):
        return store.describe(key) if key and not url.endswith("/") else None


def exists(url: str) -> bool:
    """As far as the keys can tell. Those for the folder `out/` are denied a look at the object `out`."""
    try:
        return describe(url) is not None
    except DeniedError:
        return False


def listed(url: str, most: int | None = None) -> dict[str, Entry]:
    """All objects under a folder. With `most`, it may stop once it has so many."""
    with store_of(url) as (store, key):
        return {_url_of(path, url, key): entry for path, entry in store.listed(key, most).items()}


def children(url: str) -> Children:
    with store_of(url) as (store, key):
        found, folders = store.children(key)
        entries = {_url_of(path, url, key): entry for path, entry in found.items()}
        return Children(entries, [_url_of(path, url, key) for path in folders])


def _url_of(path: str, folder: str, key: str) -> str:
    """Of a path that was listed in a folder with this key."""
    return f"{folder.rstrip('/')}/{path.lstrip('/')[len(key.strip('/')) :].lstrip('/')}".rstrip("/")


def check_complete(root: str, listing: Collection[str], wanted: Sequence[str]) -> None:
    """Refuse to read objects of a folder that COPY has published only in part. `listing` is what is under `root`."""
    markers = [url for url in listing if url.endswith(f"/{INCOMPLETE}")]
    above = re.sub(r"(/[^/]+=[^/]*)+$", "", root)
    if above != root and exists(f"{above}/{INCOMPLETE}"):
        markers.append(f"{above}/{INCOMPLETE}")
    for folder in (marker.removesuffix(INCOMPLETE) for marker in markers):
        if any(url.startswith(folder) for url in wanted):
            raise incomplete(folder)


def incomplete(folder: str) -> SourceError:
    return SourceError(f"{folder} is incomplete: a COPY is writing it, or was killed. Wait, or run it again.")


def put(url: str, data: bytes) -> None:
    with store_of(url) as (store, key), store.writer(key, len(data)) as stream:
        stream.write(data)


def fetch(url: str) -> Fetched | None:
    """A small object of a cloud's store, whole. None if there is none."""
    with store_of(url) as (store, key):
        assert isinstance(store, ObjectStore)
        return store.fetch(key)


def put_if(url: str, data: bytes, version: Version | None) -> Version | None:
    """A conditional write to a cloud's store: over that version, or with None as a new object. None if it is refused.

    The data must differ from any other writer's. If an answer is lost, that tells whose write the store has taken.
    """
    failure = SourceError(f"The store keeps refusing to write {url}.")
    for _ in range(_CONDITIONAL_TRIES):
        try:
            with store_of(url) as (store, key):
                assert isinstance(store, ObjectStore)
                if written := store.put_if(key, data, version):
                    return written
        except SourceError as error:
            failure = error
        try:
            found = fetch(url)
        except SourceError as error:
            failure = error
            break
        if found and found.data == data:
            return found.version
        if (found and found.version.e_tag) != (version and version.e_tag):
            return None
        if isinstance(failure, DeniedError):
            raise failure
    raise UnknownOutcomeError(f"{failure} The change may have been made: look before you run it again.")


def publish(staged: str, target: str) -> None:
    """Within one store. The target appears whole, and the staged object may stay."""
    with store_of(staged) as (_, own), store_of(target) as (store, key):
        store.publish(own, key)


def delete(urls: Sequence[str]) -> None:
    """Within one store."""
    if urls:
        with store_of(urls[0]) as (store, key):
            root = urls[0].removesuffix(key.lstrip("/"))
            start = "/" if key.startswith("/") else ""
            store.delete([start + url.removeprefix(root) for url in urls])


def discard(folder: str) -> None:
    with store_of(folder) as (store, key):
        store.discard(key)


class ObjectReader(io.RawIOBase):
    """One request for each read."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._place = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def read(self, size: int = -1) -> bytes:
        start, stop = self._place, self._size if size < 0 else min(self._place + size, self._size)
        if start >= stop:
            return b""
        self._place = stop
        with store_of(self._url) as (store, key):
            return store.read(key, start, stop)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
