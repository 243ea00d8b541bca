"""Object stores, through obstore. Addresses and keys come from the environment, as for each vendor's own tools."""

import functools
import io
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from sqlmr.errors import SourceError
from sqlmr.runtime.sources import web

# An object that lies in a folder while COPY publishes the folder's files.
INCOMPLETE = "_sqlmr-incomplete"

_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss", "adl", "azure", "http", "https")
_LARGEST_COPY = 5_000_000_000  # in one request to S3
_URL = re.compile(r"(?P<root>(?P<scheme>\w+)://(?P<host>[^/]*))/?(?P<key>.*)", re.DOTALL)


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def check_url(url: str) -> None:
    """Paths appear in plans, errors and the dashboard, so none may hold a secret."""
    found = _URL.match(url)
    assert found
    scheme = found["scheme"]
    if scheme not in _SCHEMES:
        raise SourceError(f"{scheme}:// is not a known kind of store. These are: {', '.join(_SCHEMES)}.")
    if re.search(":.*@", found["host"]) or (scheme.startswith("http") and "?" in url):
        raise SourceError(f"An {scheme}:// address cannot have a password or a query. Put keys in the environment.")


def storage_options(url: str) -> dict[str, str]:
    """What the Rust client, which Polars and deltalake use too, does not take from the environment by itself."""
    if not url.startswith("s3"):
        return {}
    options: dict[str, str] = {}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        options |= {"aws_endpoint": endpoint, "allow_http": str(endpoint.startswith("http://")).lower()}
    has_keys = any(name.startswith(("AWS_ACCESS_KEY", "AWS_WEB_IDENTITY", "AWS_CONTAINER")) for name in os.environ)
    if not has_keys and os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        options["aws_skip_signature"] = "true"
    return options


@functools.lru_cache(maxsize=64)
def _store(root: str, environment: tuple[tuple[str, str], ...]) -> Any:
    from obstore.store import from_url

    options: dict[str, Any] = storage_options(root)
    plain = options.pop("allow_http", "") == "true" or root.startswith("http://")
    return from_url(root, client_options={"allow_http": plain}, **options)


@contextmanager
def store_of(url: str) -> Iterator[tuple[Any, str]]:
    """The store and the key within it. Its errors become sqlmr's."""
    from obstore.exceptions import BaseError

    found = _URL.match(url)
    assert found
    environment = tuple(item for item in os.environ.items() if item[0].startswith(("AWS_", "GOOGLE_", "AZURE_")))
    try:
        # A web address has escapes, but the key in a store's URL is spelt as it is.
        key = unquote(found["key"]) if found["scheme"].startswith("http") else found["key"]
        yield _store(found["root"], environment), key
    except (BaseError, OSError, ValueError) as error:
        raise SourceError(f"Cannot reach {url}: {str(error).splitlines()[0]}") from None


def _described(found: Any) -> tuple[int, str]:
    return found["size"], (found["e_tag"] or str(found["last_modified"])).strip('"')


def describe(url: str) -> tuple[int, str] | None:
    """An object's size and version; None if there is none."""
    from obstore.store import HTTPStore

    with store_of(url) as (store, key):
        if isinstance(store, HTTPStore):
            return web.describe(url)
        try:
            return _described(store.head(key)) if key and not key.endswith("/") else None
        except FileNotFoundError:
            return None


def listed(url: str) -> dict[str, tuple[int, str]]:
    """All objects under a prefix."""
    with store_of(url) as (store, key):
        root = url.removesuffix(key).rstrip("/")
        return {f"{root}/{each['path']}": _described(each) for each in store.list(key or None).collect()}


def check_complete(root: str, listing: Collection[str], wanted: Sequence[str]) -> None:
    """Refuse to read objects of a folder that COPY has published only in part. `listing` is all under `root`."""
    markers = [url for url in listing if url.endswith(f"/{INCOMPLETE}")]
    above = re.sub(r"(/[^/]+=[^/]*)+$", "", root)
    if above != root and describe(f"{above}/{INCOMPLETE}"):
        markers.append(f"{above}/{INCOMPLETE}")
    for folder in (marker.removesuffix(INCOMPLETE) for marker in markers):
        if any(url.startswith(folder) for url in wanted):
            raise SourceError(
                f"{folder} is incomplete: a COPY is writing it, or was killed. Wait, or run it again with OVERWRITE."
            )


def copy(source: str, target: str) -> None:
    """Within one store. The target appears whole."""
    with store_of(source) as (store, key), store_of(target) as (_, other):
        if store.head(key)["size"] < _LARGEST_COPY:
            store.copy(key, other)
        else:
            store.put(other, store.get(key).stream())


def delete(urls: Sequence[str]) -> None:
    if urls:
        with store_of(urls[0]) as (store, key):
            store.delete([url[len(urls[0]) - len(key) :] for url in urls])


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
            return bytes(store.get_range(key, start=start, end=stop))
