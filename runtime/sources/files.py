"""Finds the files that a location means, here or in an object store, and notices when they change."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple, Self, TypeVar, cast

from sqlmr.errors import SourceError, did_you_mean
from sqlmr.runtime.sources import objects

_T = TypeVar("_T")
_R = TypeVar("_R")

_REQUESTS_AT_ONCE = 16
_WILDCARD = re.compile(r"(\*\*/?|\*|\?|\[[^\]/]+\])")


class File(NamedTuple):
    """A file as it was when the query was planned."""

    path: str
    size: int
    version: int | str

    @classmethod
    def at(cls, path: str) -> Self:
        if objects.is_url(path):
            if not (found := objects.describe(path)):
                raise SourceError(f"There is no object {path}.")
            return cls(path, *found)
        try:
            status = os.stat(path)
        except OSError as error:
            raise SourceError(f"Cannot read {path}: {error.strerror}.") from None
        return cls(path, status.st_size, status.st_mtime_ns)

    @property
    def is_remote(self) -> bool:
        return objects.is_url(self.path)

    def open(self) -> IO[bytes]:
        if self.is_remote:
            return cast(IO[bytes], objects.ObjectReader(self.path, self.size))
        try:
            return open(self.path, "rb")
        except OSError as error:
            raise SourceError(f"Cannot read {self.path}: {error.strerror}.") from None

    def check_unchanged(self) -> None:
        if not self.is_remote and not os.path.exists(self.path):
            raise SourceError(f"A worker cannot see {self.path}. Every worker needs the files, at the same path.")
        if File.at(self.path) != self:
            raise SourceError(f"{self.path} changed while the query ran. Run the query again.")


def in_parallel(function: Callable[[_T], _R], items: Sequence[_T], files: Iterable[File]) -> list[_R]:
    """For work on files that is mostly waiting, if they are remote."""
    if len(items) < 2 or not any(file.is_remote for file in files):
        return list(map(function, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(function, items))


def absolute(location: str | os.PathLike[str]) -> str:
    text = os.fspath(location).removeprefix("file://")
    if not text or "\0" in text:
        raise SourceError(f"{text!r} is not a path.")
    if objects.is_url(text):
        objects.check_url(text)
        return text
    return os.path.abspath(os.path.expanduser(text))


def is_data(name: str) -> bool:
    """Names that start so are other tools' bookkeeping, unless they are partitions."""
    return not name.startswith((".", "_", "~$")) or "=" in name


def find_files(location: str) -> tuple[File, ...]:
    """A file, all files under a folder, or what a glob matches."""
    if objects.is_url(location):
        return _find_objects(location)
    matches = [location] if os.path.exists(location) else _globbed(location)
    paths = dict.fromkeys(file for match in matches for file in _under(match))
    if paths:
        return tuple(map(File.at, paths))
    if matches:
        raise SourceError(f"There are no files in {location}.")
    folder, name = os.path.split(location)
    hint = did_you_mean(name, os.listdir(folder)) if os.access(folder, os.R_OK) and os.path.isdir(folder) else ""
    raise SourceError(f"No file matches {location}.{hint}")


def _globbed(pattern: str) -> list[str]:
    """The folders that exist are taken as they are spelt, whatever brackets their names have."""
    root = pattern
    while not os.path.isdir(root):
        root = os.path.dirname(root)
    rest = pattern[len(root) :].lstrip("/")
    found = glob.glob(rest, root_dir=root, recursive=True)
    return sorted(os.path.join(root, path) for path in found if _is_wanted(path, rest))


def _is_wanted(path: str, pattern: str) -> bool:
    """A wildcard passes over bookkeeping folders, and a bare `*` over such files too."""
    *folders, name = path.split("/")
    asked = any(not is_data(part) for part in pattern.split("/"))
    return asked or (all(map(is_data, folders)) and (is_data(name) or not pattern.endswith("*")))


def _under(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    try:
        names = sorted(filter(is_data, os.listdir(path)))
    except OSError as error:
        raise SourceError(f"Cannot read {path}: {error.strerror}.") from None
    return [file for name in names for file in _under(os.path.join(path, name))]


def _find_objects(url: str) -> tuple[File, ...]:
    fixed = _WILDCARD.split(url)[0]
    if found := objects.describe(url) if fixed == url or "*" not in url else None:
        return (File(url, *found),)
    root = url.rstrip("/") if fixed == url else fixed.rpartition("/")[0]
    rest = url[len(root) :].strip("/")
    pattern = re.compile(f"({_as_regex(rest or '*')})(?:/(.*))?", re.DOTALL)
    files = []
    listing = {} if url.startswith("http") else objects.listed(root)
    for path, found in sorted(listing.items()):
        match = pattern.fullmatch(path[len(root) + 1 :])
        if match and found[0] and _is_wanted(match[1], rest or "*") and all(map(is_data, (match[2] or "").split("/"))):
            files.append(File(path, *found))
    if not files:
        raise SourceError(f"No object matches {url}.")
    objects.check_complete(root, listing, [file.path for file in files])
    return tuple(files)


def _as_regex(pattern: str) -> str:
    def translated(part: str) -> str:
        if not _WILDCARD.fullmatch(part):
            return re.escape(part)
        members = "^" * (part[1:2] == "!") + re.escape(part[1:-1].removeprefix("!")).replace(r"\-", "-")
        return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}.get(part, f"[{members}]")

    return "".join(map(translated, _WILDCARD.split(pattern)))
