"""Finds the files that a location means, here or in an object store, and notices when they change."""

import fnmatch
import functools
import hashlib
import itertools
import os
import platform
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Self, TypeVar, cast
from urllib.parse import unquote

import polars as pl

from sqlmr.errors import NoFilesError, SourceError, did_you_mean
from sqlmr.runtime.sources import objects, web
from sqlmr.runtime.sources.stores import Entry

_T = TypeVar("_T")
_R = TypeVar("_R")

_REQUESTS_AT_ONCE = 16
_WILDCARD = re.compile(r"(\*\*/?|\*|\?|\[[^\]/]+\])")
_FILE_URI = re.compile(r"file:(?://localhost(?=/)|//|(?=/))(?P<path>.*)", re.DOTALL)


def _host_name() -> str:
    """Names this process's view of the file system. On Linux, containers and clones may share a machine's name."""
    with suppress(OSError):
        view = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/mnt")
        return f"{platform.node()}/{hashlib.sha256(view.encode()).hexdigest()[:10]}"
    return platform.node()


HOST = _host_name()


class File(NamedTuple):
    """A file as it was when the query was planned.

    `version` is an object's ETag or a local file's modification time. Any program can set that time, so a local
    file is also known by its inode and the time at which that last changed, which differ from host to host.
    """

    path: str
    size: int
    version: int | str
    inode: int = 0
    changed: int = 0

    @classmethod
    def at(cls, path: str) -> Self:
        if objects.is_url(path):
            if not (found := objects.describe(path)):
                raise SourceError(f"There is no object {path}.")
            return cls(path, found.size, found.version)
        try:
            status = os.stat(path)
        except OSError as error:
            raise SourceError(f"Cannot read {path}: {error.strerror}.") from None
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)

    @property
    def identity(self) -> str:
        """Differs once the file is changed or replaced. Indexes and materialized views record it."""
        return repr((self.path, self.size, self.version, self.inode, self.changed))

    @property
    def is_remote(self) -> bool:
        return objects.is_url(self.path) and not web.is_downloaded(self.version)

    @property
    def suits_polars(self) -> bool:
        """Whether Polars can reach it."""
        return not objects.needs_fsspec(self.path)

    @property
    def location(self) -> str:
        """Where its bytes are read from: its path, or that of its download."""
        return web.local_copy(self.path, self.size, str(self.version)) if web.is_downloaded(self.version) else self.path

    def open(self) -> IO[bytes]:
        if self.is_remote:
            return cast(IO[bytes], objects.ObjectReader(self.path, self.size))
        try:
            return open(self.location, "rb")
        except OSError as error:
            raise SourceError(f"Cannot read {self.path}: {error.strerror}.") from None

    def content(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def check_unchanged(self, *, by_inode: bool = True) -> None:
        """A chmod or a new link stops no query."""
        if web.is_downloaded(self.version):
            return
        try:
            now = File.at(self.path)
        except SourceError:
            if self.is_remote or os.path.exists(self.path):
                raise
            raise SourceError(
                f"A worker cannot see {self.path}. If it was removed, or the worker is new, run the query again. "
                "The files of a Delta table or a database must be at the same path on every worker."
            ) from None
        is_replaced = by_inode and now.inode != self.inode
        if is_replaced or (now.size, now.version) != (self.size, self.version):
            raise SourceError(f"{self.path} changed while the query ran. Run the query again.")


@contextmanager
def reading(file: File, format: str = "") -> Iterator[None]:
    """Turns a decoder's failure into an error that names the file. A damaged size shows as a MemoryError."""
    try:
        yield
    except (
        OSError,
        ValueError,
        TypeError,
        LookupError,
        OverflowError,
        MemoryError,
        RuntimeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise SourceError(f"Cannot read {file.path}{format and f' as {format}'}: {cause}") from None


def in_parallel(function: Callable[[_T], _R], items: Sequence[_T], files: Iterable[File]) -> list[_R]:
    """For work on files that is mostly waiting, if they are remote."""
    if len(items) < 2 or not any(file.is_remote for file in files):
        return list(map(function, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(function, items))


def absolute(location: str | os.PathLike[str]) -> str:
    text = os.fspath(location)
    if uri := _FILE_URI.fullmatch(text):  # people write these both with and without escapes
        text = uri["path"] if os.path.lexists(uri["path"]) else unquote(uri["path"])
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
    paths = _once_each([file for match in matches for file in files_under(match)])
    if paths:
        check_complete(paths if paths != [location] else [])
        return tuple(map(File.at, paths))
    if matches:
        raise NoFilesError(f"There are no files in {location}.")
    folder, name = os.path.split(location)
    hint = did_you_mean(name, os.listdir(folder)) if os.access(folder, os.R_OK) and os.path.isdir(folder) else ""
    raise NoFilesError(f"No file matches {location}.{hint}")


def check_complete(paths: Iterable[str]) -> None:
    """Refuse local files of a folder that COPY is adding to. They lie in it, or in its `key=value` folders."""
    folders = set(map(os.path.dirname, paths))
    while folders:
        for folder in folders:
            if os.path.exists(os.path.join(folder, objects.INCOMPLETE)):
                raise objects.incomplete(f"{folder}/")
        folders = {os.path.dirname(folder) for folder in folders if "=" in os.path.basename(folder)}


def _globbed(pattern: str) -> list[str]:
    """The folders that exist are taken as they are spelt, whatever brackets their names have."""
    root, rest = Glob.of(pattern)
    *folders, last = rest.split("/")
    if last == "**":
        folders, last = [*folders, last], "*"
    found = [root]
    for part in folders:
        if part == "**":
            found = _folders_under(found, lambda name: not name.startswith(".") and _is_wanted(f"{name}/a", rest))
        else:
            found = [path for folder in found for path in _matches(folder, part) if os.path.isdir(path)]
    found = [path for folder in found for path in _matches(folder, last)]
    return sorted(path for path in found if _is_wanted(path[len(root) :].lstrip("/"), rest))


def _matches(folder: str, pattern: str) -> list[str]:
    """As in a shell, a wildcard does not match a leading dot."""
    if not _WILDCARD.search(pattern):
        return [path] if os.path.lexists(path := os.path.join(folder, pattern)) else []
    names = fnmatch.filter([entry.name for entry in _entries(folder) if not _leads_up(entry)], pattern)
    return [os.path.join(folder, name) for name in names if pattern.startswith(".") or not name.startswith(".")]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        raise SourceError(f"Cannot read {folder}: {error.strerror}.") from None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()


def _leads_up(entry: os.DirEntry[str]) -> bool:
    """Whether it is a link to a folder that holds it."""
    return entry.is_symlink() and Path(os.path.realpath(Path(entry).parent)).is_relative_to(os.path.realpath(entry))


def _folders_under(roots: Sequence[str], enters: Callable[[str], bool]) -> list[str]:
    """The roots and the folders below them, each once. Links are followed last, and never up to a parent."""
    found: dict[str, str] = {}
    waiting = deque(roots)
    while waiting:
        folder = waiting.popleft()
        if (real := os.path.realpath(folder)) in found:
            continue
        found[real] = folder
        for entry in _entries(folder):
            if enters(entry.name) and _is_folder(entry):
                if not entry.is_symlink():
                    waiting.appendleft(entry.path)
                elif not _leads_up(entry):
                    waiting.append(entry.path)
    return list(found.values())


def _once_each(paths: Sequence[str]) -> list[str]:
    """Leaves out the paths that only reach another one's file through a linked folder."""
    folders = {os.path.dirname(path) for path in paths}
    parents = {parent: os.path.realpath(parent) for parent in set(map(os.path.dirname, folders))}
    real = {
        folder: os.path.realpath(folder) if os.path.islink(folder) else os.path.join(parents[parent], name)
        for folder in folders
        for parent, name in [os.path.split(folder)]
    }
    if len(set(real.values())) == len(folders):
        return list(dict.fromkeys(paths))
    links = {folder: sum(map(Path.is_symlink, [Path(folder), *Path(folder).parents])) for folder in folders}
    chosen: dict[tuple[str, str], str] = {}
    for path in sorted(paths, key=lambda path: links[os.path.dirname(path)]):
        chosen.setdefault((real[os.path.dirname(path)], os.path.basename(path)), path)
    kept = set(chosen.values())
    return [path for path in dict.fromkeys(paths) if path in kept]


def _is_wanted(path: str, pattern: str) -> bool:
    """A wildcard passes over bookkeeping folders, and a bare `*` over such files too."""
    *folders, name = path.split("/")
    asked = any(not is_data(part) for part in pattern.split("/"))
    return asked or (all(map(is_data, folders)) and (is_data(name) or not pattern.endswith("*")))


def files_under(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    entries = [entry for folder in _folders_under([path], is_data) for entry in _entries(folder)]
    files = [entry.path for entry in entries if is_data(entry.name) and not _is_folder(entry)]
    return sorted(files, key=lambda file: file.split("/"))


class Glob(NamedTuple):
    """A location as the folder that it starts with, and the pattern that follows. A plain folder has none."""

    root: str
    rest: str

    @classmethod
    def of(cls, location: str) -> Self:
        if objects.is_url(location):
            fixed = _WILDCARD.split(location)[0]
            root = location.rstrip("/") if fixed == location else fixed.rpartition("/")[0]
        else:
            root = location
            while not os.path.isdir(root):
                root = os.path.dirname(root)
        return cls(root, location[len(root) :].strip("/"))

    def matches(self, path: str) -> bool:
        """Whether a file under the root is named by the pattern, or is data in a folder that is."""
        pattern = self.rest or "*"
        # The marker of the folder itself is listed without its slash, so under the name of another object.
        match = _compiled(pattern).fullmatch(path[len(self.root) + 1 :]) if path != self.root else None
        return bool(match and _is_wanted(match[1], pattern) and all(map(is_data, (match[2] or "").split("/"))))

    def may_enter(self, folder: str) -> bool:
        """Whether a file in a folder under the root may match."""
        patterns = itertools.takewhile(lambda part: "**" not in part, (self.rest or "*").split("/"))
        names = folder[len(self.root) + 1 :].split("/")
        return all(_compiled(pattern).fullmatch(name) for pattern, name in zip(patterns, names, strict=False))


def _find_objects(url: str) -> tuple[File, ...]:
    denial = None
    try:
        if "*" not in url and (found := objects.describe(url)):
            return (File(url, found.size, found.version),)
    except objects.DeniedError as error:  # the keys may still allow the folder of that name
        denial = error
    glob = Glob.of(url)
    listing = {} if objects.is_web(url) else objects.listed(glob.root)
    if not (files := objects_among(listing, glob)):
        raise denial or SourceError(f"No object matches {url}.")
    objects.check_complete(glob.root, listing, [file.path for file in files])
    return files


def objects_among(listing: Mapping[str, Entry], glob: Glob) -> tuple[File, ...]:
    found = sorted(listing.items())
    return tuple(File(url, entry.size, entry.version) for url, entry in found if entry.size and glob.matches(url))


@functools.lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    """Its groups are what the pattern names, and the path that goes on below that."""
    return re.compile(f"({_as_regex(pattern)})(?:/(.*))?", re.DOTALL)


def _as_regex(pattern: str) -> str:
    def translated(part: str) -> str:
        if not _WILDCARD.fullmatch(part):
            return re.escape(part)
        members = "^" * (part[1:2] == "!") + re.escape(part[1:-1].removeprefix("!")).replace(r"\-", "-")
        return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}.get(part, f"[{members}]")

    return "".join(map(translated, _WILDCARD.split(pattern)))
