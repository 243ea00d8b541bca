"""Where COPY's output goes. It is put together under a hidden name, and takes its place in one step."""

import abc
import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from typing import IO, cast

from sqlmr.errors import SourceError
from sqlmr.runtime.sources import objects


@contextlib.contextmanager
def writing_to(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SourceError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextlib.contextmanager
def created(path: str) -> Iterator[IO[bytes]]:
    """A new file, which is on the disk or in the store once this ends."""
    if objects.is_url(path):
        from obstore import open_writer

        with objects.store_of(path) as (store, key):
            writer = open_writer(store, key)
            yield cast(IO[bytes], writer)
            writer.close()
        return
    with writing_to(path), open(path, "xb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


class Place(abc.ABC):
    """Workers write under `staging`."""

    staging: str

    def __init__(self, path: str) -> None:
        self.path = path.rstrip("/") or "/"

    @staticmethod
    def at(path: str) -> "Place":
        return _Objects(path) if objects.is_url(path) else _Local(path)

    @property
    @abc.abstractmethod
    def is_folder(self) -> bool: ...

    @abc.abstractmethod
    def holds_data(self) -> bool: ...

    @abc.abstractmethod
    def prepare(self) -> None: ...

    @abc.abstractmethod
    def publish_file(self, staged: str) -> None: ...

    @abc.abstractmethod
    def publish_folder(self, names: Mapping[str, str], overwrite: bool) -> None:
        """`names` gives each staged file its path within the folder."""

    @abc.abstractmethod
    def clean(self) -> None: ...

    def check_free(self, overwrite: bool) -> None:
        if not overwrite and self.holds_data():
            raise SourceError(f"{self.path} holds other data. Add the option OVERWRITE to replace all of it.")


class _Local(Place):
    def __init__(self, path: str) -> None:
        super().__init__(os.path.realpath(path))
        self.staging = os.path.join(os.path.dirname(self.path), f".sqlmr-{uuid.uuid4().hex}")
        if os.path.exists(self.path) and not (os.path.isfile(self.path) or self.is_folder):
            raise SourceError(f"Cannot write {path}: it is neither a file nor a folder.")

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def holds_data(self) -> bool:
        with writing_to(self.path):
            return bool(os.listdir(self.path)) if self.is_folder else os.path.exists(self.path)

    def check_free(self, overwrite: bool) -> None:
        for name, folder in (("working", os.getcwd()), ("home", os.path.expanduser("~"))):
            if os.path.commonpath([self.path, os.path.realpath(folder)]) == self.path:
                raise SourceError(f"{self.path} would be replaced, and the {name} folder with it. Name a new folder.")
        super().check_free(overwrite)

    def prepare(self) -> None:
        with writing_to(self.path):
            os.makedirs(self.staging, mode=0o777)
            if os.path.exists(self.path):  # the new rows are no easier to get at than the old
                mode = os.stat(self.path).st_mode
                os.chmod(self.staging, (mode | 0o700 | (mode & 0o044) >> 2) & 0o777)

    def publish_file(self, staged: str) -> None:
        with writing_to(self.path):
            if os.path.exists(self.path):
                shutil.copymode(self.path, staged)
            os.replace(staged, self.path)

    def publish_folder(self, names: Mapping[str, str], overwrite: bool) -> None:
        new, old = os.path.join(self.staging, "new"), f"{self.staging}-old"
        with writing_to(self.path):
            os.mkdir(new)
            for staged, name in names.items():
                os.makedirs(os.path.dirname(target := os.path.join(new, name)), exist_ok=True)
                os.rename(staged, target)
            self.check_free(overwrite)
            if self.is_folder:
                shutil.copymode(self.path, new)
            try:
                if self.holds_data():
                    os.rename(self.path, old)
                os.rename(new, self.path)
            finally:
                if os.path.exists(old):
                    os.rename(old, os.path.join(self.staging, "old") if os.path.exists(self.path) else self.path)

    def clean(self) -> None:
        """Moved away first, so that a task that is still running cannot add to it."""
        with contextlib.suppress(OSError):
            os.rename(self.staging, gone := f"{self.staging}-gone")
            shutil.rmtree(gone)


class _Objects(Place):
    """A store cannot move a folder. Its objects are copied in, and taken out again if one of them fails."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        parent = self.path.rpartition("/")[0] if self.path.count("/") > 2 else self.path
        self.staging = f"{parent}/_sqlmr-{uuid.uuid4().hex}"

    @property
    def is_folder(self) -> bool:
        return bool(self._own())

    def _own(self) -> list[str]:
        return [url for url in objects.listed(self.path) if not url.startswith(self.staging)]

    def holds_data(self) -> bool:
        return self.is_folder

    def prepare(self) -> None:
        """A prefix needs no making."""

    def publish_file(self, staged: str) -> None:
        objects.copy(staged, self.path)

    def publish_folder(self, names: Mapping[str, str], overwrite: bool) -> None:
        self.check_free(overwrite)
        old, added = self._own(), []
        try:
            for staged, name in names.items():
                added.append(f"{self.path}/{name}")
                objects.copy(staged, added[-1])
        except BaseException:
            objects.delete(added)
            raise
        objects.delete(old)

    def clean(self) -> None:
        with contextlib.suppress(SourceError):
            objects.delete(list(objects.listed(self.staging)))
