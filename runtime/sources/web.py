"""Files on web servers.

One is read in ranges if the server offers them and says which version it has. Any other is downloaded whole, and its
version is a hash of its content.
"""

import atexit
import contextlib
import datetime as dt
import functools
import hashlib
import http.client
import os
import shutil
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

from sqlmr.errors import SourceError

_HASHED = "sha256:"
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 20

# For each URL, its latest download: the server's name for that version if it has one, the size and the hash.
_downloads: dict[str, tuple[str | None, int, str]] = {}


def is_downloaded(version: object) -> bool:
    return str(version).startswith(_HASHED)


def describe(url: str) -> tuple[int, str] | None:
    """A file's size and version; None if there is none."""
    with _requesting(url):
        try:
            response = _get(url, size=1)
        except urllib.error.HTTPError as error:
            if error.code in (404, 410):
                return None
            raise
        with response:
            validator = _validator(response.headers)
            if response.status != http.HTTPStatus.PARTIAL_CONTENT:
                known = _downloads.get(url)
                return known[1:] if known and validator and known[0] == validator else _save(url, response)
            size = int(response.headers.get("Content-Range", "").rpartition("/")[2])
        if validator:
            return size, validator
        with _get(url, size) as response:
            return _save(url, response)


def local_copy(url: str, size: int, version: str) -> str:
    """The path of a downloaded file. Each process downloads its own."""
    if not os.path.exists(_path(url, version)):
        with _requesting(url), _get(url, size) as response:
            if _save(url, response) != (size, version):
                raise SourceError(f"{url} changed while the query ran. Run the query again.")
    return _path(url, version)


@contextmanager
def _requesting(url: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise SourceError(f"Cannot reach {url}: {error}") from None


def _get(url: str, size: int) -> Any:
    """Asks for the first bytes. A server without ranges sends them all."""
    headers = {"User-Agent": "sqlmr", **({"Range": f"bytes=0-{size - 1}"} if size else {})}
    request = urllib.request.Request(quote(url, safe="%/:@!$&'()*+,;=[]~"), headers=headers)
    return urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)


def _validator(headers: Any) -> str | None:
    """What changes whenever the content does. A time does not if the file may still change within its second."""
    if tag := headers.get("ETag"):
        return str(tag).strip('"')
    with contextlib.suppress(TypeError, ValueError):
        modified = parsedate_to_datetime(headers["Last-Modified"])
        if parsedate_to_datetime(headers["Date"]) - modified > dt.timedelta(seconds=1):
            return modified.isoformat()
    return None


@functools.cache
def _folder() -> str:
    folder = tempfile.mkdtemp(prefix="sqlmr-downloads-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _path(url: str, version: str) -> str:
    return os.path.join(_folder(), hashlib.sha256(f"{url} {version}".encode()).hexdigest())


def _save(url: str, response: Any) -> tuple[int, str]:
    """Keeps the body in place of the URL's earlier download."""
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=_folder()) as staging:
        with open(staged := os.path.join(staging, "body"), "wb") as copy:
            while chunk := response.read(_CHUNK_BYTES):
                digest.update(chunk)
                copy.write(chunk)
        size, version = os.path.getsize(staged), _HASHED + digest.hexdigest()
        total = response.headers.get("Content-Range", "").rpartition("/")[2] or response.headers.get("Content-Length")
        if total and int(total) != size:
            raise OSError(f"the server sent {size:,} of {int(total):,} bytes.")
        os.replace(staged, _path(url, version))
    if (earlier := _downloads.get(url)) and earlier[2] != version:
        with contextlib.suppress(FileNotFoundError):
            os.remove(_path(url, earlier[2]))
    _downloads[url] = _validator(response.headers), size, version
    return size, version
