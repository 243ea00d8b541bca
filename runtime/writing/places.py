"""Where COPY's output goes: a file system or an object store. It is staged under a hidden name, then published."""

import abc
import contextlib
import datetime as dt
import json
import os
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sqlmr.errors import ConflictError, SourceError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.files import File, is_data
from sqlmr.runtime.writing.disk import make_folders, sync_folder, writing_to
from sqlmr.runtime.writing.replaceable import RESERVED_NAMES, TABLE_FOLDERS, is_replaceable
from sqlmr.runtime.writing.staging import Staging, one_at_a_time, sweep

# An object store has no locks, so a running COPY shows that it is alive by writing an object now and then.
_STAGING_PREFIX = "_sqlmr-staging"
_HADOOP_MARKER = "_$folder$"
_HEARTBEAT_SECONDS = 300
_ABANDONED_AFTER = dt.timedelta(hours=6)


class Place(abc.ABC):
    """The target of a COPY that writes `format`. Workers write under `pieces`.

    It `gets_folder` if a folder is asked for, or is there already. Else it gets one file.
    """

    pieces: str
    gets_folder: bool

    def __init__(self, path: str, format: str) -> None:
        self.path, self._format = path.rstrip("/") or "/", format

    @staticmethod
    def at(path: str, format: str, *, as_folder: bool) -> "Place":
        place = (_Objects if objects.is_url(path) else _Local)(path, format, as_folder)
        reserved = next((name for name in place.path.split("/") if name in RESERVED_NAMES), None)
        if reserved:
            raise SourceError(f"COPY does not write to {place.path}: {reserved} belongs to a database or a repository.")
        if table := place.enclosing_table():
            raise SourceError(f"COPY does not write to {place.path}: the files in {table} belong to a stored table.")
        return place

    @property
    @abc.abstractmethod
    def is_folder(self) -> bool: ...

    @property
    @abc.abstractmethod
    def is_file(self) -> bool: ...

    @abc.abstractmethod
    def enclosing_table(self) -> str | None:
        """The folder of the Delta table, view or index that the target is or lies in."""

    @abc.abstractmethod
    def contents(self) -> Iterator[tuple[str, bool]]:
        """All that a new folder would replace, each with whether it may be replaced."""

    @abc.abstractmethod
    def staging(self) -> contextlib.AbstractContextManager[None]:
        """Makes room for the pieces, and afterwards removes those that were not published."""

    @abc.abstractmethod
    def publish_file(self, staged: str) -> None: ...

    @abc.abstractmethod
    def publish_folder(self, names: Mapping[str, str], overwrite: bool) -> None:
        """`names` gives each staged file its path within the folder."""

    @abc.abstractmethod
    def add_to_folder(self, names: Mapping[str, str], *, replaces: bool) -> None:
        """Put staged files among those of the folder. If it `replaces`, the partitions that they are in lose theirs."""

    def check_is_no_file(self) -> None:
        if self.is_file:
            raise SourceError(f"Cannot add files to {self.path}: it is a file, and no folder.")

    def check_free(self, overwrite: bool) -> list[str]:
        """Raise an error unless a new folder may take the place. Returns what it would replace."""
        replaced = self._replaceable(self.contents())
        if replaced and not overwrite:
            raise SourceError(
                f"{self.path} holds other data. Add the option OVERWRITE to replace all of it, "
                "OVERWRITE_OR_IGNORE to replace the partitions that get rows, or APPEND."
            )
        return replaced

    def _replaceable(self, contents: Iterable[tuple[str, bool]]) -> list[str]:
        replaced = []
        for path, may_go in contents:
            if not may_go:
                raise SourceError(
                    f"Cannot write the folder {self.path}: COPY replaces only data files, and {path} is not one. "
                    "Name another folder, or move that away."
                )
            replaced.append(path)
        return replaced


def _partitions_of(names: Iterable[str]) -> list[str]:
    """The sub-folders of some files. That of a file in no partition is empty."""
    return list(dict.fromkeys(name.rpartition("/")[0] for name in names))


class _Local(Place):
    def __init__(self, path: str, format: str, as_folder: bool) -> None:
        super().__init__(os.path.realpath(path), format)
        self._target = Path(self.path)
        self._staging = Staging(self._target.parent)
        self.pieces = str(self._staging.pieces)
        sweep(self._target.parent)  # first, since it may put the target back
        if os.path.exists(self.path) and not (self.is_file or self.is_folder):
            raise SourceError(f"Cannot write {path}: it is neither a file nor a folder.")
        self.gets_folder = as_folder or self.is_folder

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    @property
    def is_file(self) -> bool:
        return os.path.isfile(self.path)

    def enclosing_table(self) -> str | None:
        folders = (self._target, *self._target.parents)
        return next((str(f) for f in folders if any(os.path.isdir(f / name) for name in TABLE_FOLDERS)), None)

    def contents(self) -> Iterator[tuple[str, bool]]:
        with writing_to(self.path):
            if self.is_file:
                yield self.path, is_replaceable(self._target.name, self._format)
            elif self.is_folder:
                yield from self._contents_of(self._target)

    def _contents_of(self, folder: Path, *, with_folders: bool = True) -> Iterator[tuple[str, bool]]:
        sweep(folder)
        for path in sorted(folder.iterdir()):
            if path.is_dir() and not with_folders:
                continue
            if path.is_symlink() or os.path.ismount(path):
                yield f"the link or mount {path}", False
            elif path.is_dir():
                yield str(path), is_data(path.name)
                yield from self._contents_of(path)
            else:
                yield str(path), path.is_file() and is_replaceable(path.name, self._format)

    def check_free(self, overwrite: bool) -> list[str]:
        for name, folder in (("working", os.getcwd()), ("home", os.path.expanduser("~"))):
            if Path(folder).resolve().is_relative_to(self._target):
                raise SourceError(f"{self.path} would be replaced, and the {name} folder with it. Name a new folder.")
        return super().check_free(overwrite)

    @contextlib.contextmanager
    def staging(self) -> Iterator[None]:
        with contextlib.closing(self._staging):
            with writing_to(self.path):
                make_folders(self._target.parent)
                mode = None
                if self._target.exists():  # the new rows are no easier to get at than the old
                    mode = self._target.stat().st_mode
                    mode = (mode | 0o700 | (mode & 0o044) >> 2) & 0o777
                self._staging.open(mode)
            yield

    def publish_file(self, staged: str) -> None:
        with writing_to(self.path):
            if self._target.exists():
                shutil.copymode(self.path, staged)
            os.replace(staged, self.path)
            sync_folder(self._target.parent)

    def publish_folder(self, names: Mapping[str, str], overwrite: bool) -> None:
        with writing_to(self.path):
            self._lay_out(names)
            self.check_free(overwrite)
            if self.is_folder:
                shutil.copymode(self.path, self._staging.new)
            self._staging.publish_as(self._target)

    def _lay_out(self, names: Mapping[str, str]) -> None:
        (new := self._staging.new).mkdir()
        for staged, name in names.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            os.rename(staged, new / name)
        for folder, _, _ in os.walk(new):
            sync_folder(folder)

    def add_to_folder(self, names: Mapping[str, str], *, replaces: bool) -> None:
        with writing_to(self.path):
            self._lay_out(names)
            make_folders(self._target)
            with one_at_a_time(self._target):
                sweep(self._target.parent)
                if (self._target / objects.INCOMPLETE).exists():
                    raise SourceError(f"{self.path} is incomplete: another user's COPY was killed, and must run again.")
                old = [path for each in _partitions_of(names.values()) for path in self._old_files(each, replaces)]
                self._staging.publish_into(self._target, list(names.values()), old)

    def _old_files(self, partition: str, replaces: bool) -> list[Path]:
        """Those that new files in a partition replace."""
        folder = self._target / partition
        if not folder.resolve().is_relative_to(self._target) or any((folder / own).exists() for own in TABLE_FOLDERS):
            raise SourceError(f"COPY does not write to {folder}: it is a stored table, or a link to another place.")
        if not replaces or not folder.is_dir():
            return []
        paths = map(Path, self._replaceable(self._contents_of(folder, with_folders=bool(partition))))
        return [path for path in paths if not path.is_dir()]


class _Objects(Place):
    """A store cannot move a folder. Its objects are published one by one, while a marker keeps readers away.

    All that is written lies in the target folder, or in that of the target file, so keys for that folder are enough.
    """

    def __init__(self, path: str, format: str, as_folder: bool) -> None:
        super().__init__(path, format)
        self.gets_folder = as_folder or self.is_folder
        is_bucket = self.path.count("/") == 2
        folder = self.path if self.gets_folder or is_bucket else self.path.rpartition("/")[0]
        self._stagings = f"{folder}/{_STAGING_PREFIX}"
        self.pieces = f"{self._stagings}/{uuid.uuid4().hex}"

    @property
    def is_folder(self) -> bool:
        if objects.exists(self.path):
            return False
        with contextlib.suppress(objects.DeniedError):  # keys that may write need not be allowed to list
            return bool(self._listed(self.path))
        return False

    @property
    def is_file(self) -> bool:
        return objects.describe(self.path) is not None

    def enclosing_table(self) -> str | None:
        parts = self.path.split("/")
        for folder in ("/".join(parts[:depth]) for depth in range(len(parts), 2, -1)):
            with contextlib.suppress(SourceError):  # the keys may not allow listing so far up
                if objects.listed(f"{folder}/{TABLE_FOLDERS[0]}", most=1):
                    return folder
        return None

    def _listed(self, folder: str) -> dict[str, int]:
        found = objects.listed(folder).items()
        return {url: entry.size for url, entry in found if f"/{_STAGING_PREFIX}/" not in url}

    def contents(self) -> Iterator[tuple[str, bool]]:
        return self._contents_of(self.path)

    def _contents_of(self, folder: str) -> Iterator[tuple[str, bool]]:
        """Consoles and Hadoop mark a folder by an object, which is no content and is left alone.

        obstore lists the marker `res/` as `res`, which may also be another object. Some servers describe it so too.
        """
        for url, size in self._listed(folder).items():
            if url.startswith(f"{folder}/") and not url.endswith(_HADOOP_MARKER):
                *folders, name = url.removeprefix(f"{self.path}/").split("/")
                may_go = all(map(is_data, folders)) and is_replaceable(name, self._format)
                if (size and may_go) or ((size or may_go) and objects.describe(url)):
                    yield url, may_go

    @contextlib.contextmanager
    def staging(self) -> Iterator[None]:
        has_ended = threading.Event()

        def beat() -> None:
            while not has_ended.wait(_HEARTBEAT_SECONDS):
                with contextlib.suppress(SourceError):
                    objects.put(f"{self.pieces}/alive", b"")

        objects.put(f"{self.pieces}/alive", b"")
        (heartbeat := threading.Thread(target=beat, name="sqlmr-copy-heartbeat", daemon=True)).start()
        try:
            with contextlib.suppress(SourceError):
                self._sweep()
            yield
        finally:
            has_ended.set()
            heartbeat.join()
            with contextlib.suppress(SourceError):
                objects.discard(self.pieces)

    def _sweep(self) -> None:
        """Remove the pieces of statements that have long been silent, by the store's own clock."""
        latest: dict[str, dt.datetime] = {}
        for url, entry in objects.listed(self._stagings).items():
            owner = url.removeprefix(f"{self._stagings}/").split("/")[0]
            if entry.modified and url != self._stagings:
                latest[owner] = max(entry.modified, latest.get(owner, entry.modified))
        for owner, time in latest.items():
            if time < max(latest.values()) - _ABANDONED_AFTER:
                objects.discard(f"{self._stagings}/{owner}")

    def publish_file(self, staged: str) -> None:
        objects.publish(staged, self.path)

    def publish_folder(self, names: Mapping[str, str], overwrite: bool) -> None:
        old, added, marker = self.check_free(overwrite), [], f"{self.path}/{objects.INCOMPLETE}"
        objects.put(marker, b"")
        try:
            for staged, name in names.items():
                added.append(f"{self.path}/{name}")
                objects.publish(staged, added[-1])
        except BaseException:
            objects.delete(added)
            if marker not in old:
                objects.delete([marker])
            raise
        objects.delete([url for url in old if url != marker])
        if {url for url, is_data_file in self.contents() if is_data_file} - {marker} != set(added):
            objects.put(marker, b"")
            raise ConflictError(f"Another job wrote to {self.path} meanwhile. Run this COPY again, with OVERWRITE.")
        objects.delete([marker])

    def add_to_folder(self, names: Mapping[str, str], *, replaces: bool) -> None:
        """The marker says what comes and what goes. So if this is killed, the next such COPY can finish or undo it."""
        marker = f"{self.path}/{objects.INCOMPLETE}"
        if objects.exists(marker):
            self._settle(marker)
        partitions = [f"{self.path}/{each}".rstrip("/") for each in _partitions_of(names.values())] if replaces else []
        old = self._replaceable(
            (url, may_go)
            for folder in partitions
            for url, may_go in self._contents_of(folder)
            if folder != self.path or url.rpartition("/")[0] == folder
        )
        added = [f"{self.path}/{name}" for name in names.values()]
        objects.put(marker, json.dumps({"added": self._relative(added), "old": self._relative(old)}).encode())
        try:
            for staged, url in zip(names, added, strict=True):
                objects.publish(staged, url)
            if not objects.exists(marker):
                raise ConflictError(f"Another job wrote to {self.path} meanwhile. Run this COPY again.")
        except BaseException:
            objects.delete([*added, marker])
            raise
        objects.delete(old)
        objects.delete([marker])

    def _relative(self, urls: Sequence[str]) -> list[str]:
        return [url.removeprefix(f"{self.path}/") for url in urls]

    def _settle(self, marker: str) -> None:
        if not (content := File.at(marker).content()):
            raise SourceError(f"{self.path} is incomplete: a COPY of all of it is running, or must run again.")
        try:
            added, old = ([f"{self.path}/{name}" for name in json.loads(content)[part]] for part in ("added", "old"))
        except (ValueError, KeyError, TypeError):
            raise SourceError(f"Cannot read {marker}: it is damaged. Run COPY with OVERWRITE.") from None
        present = {url for url, may_go in self.contents() if may_go}
        objects.delete([url for url in (old if present.issuperset(added) else added) if url in present])
        objects.delete([marker])
