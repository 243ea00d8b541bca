"""Paths within a database that lies in an object store."""

from __future__ import annotations

import errno
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sqlmr.runtime.sources import objects


class Status(NamedTuple):
    """What `os.stat` would say of an object. Its version takes the place of an inode."""

    st_ino: str
    st_size: int
    st_mtime: float

    @property
    def st_mtime_ns(self) -> int:
        return round(self.st_mtime * 1e9)


@dataclass(frozen=True)
class Url:
    """The part of `pathlib.Path` that reading a database needs. It is no `os.PathLike`, so it cannot reach the disk.

    A store cannot rename a folder. So the `name` of a table's folder is that which it would have on a disk. Its
    `claim` tells it from the same folder as an earlier table had it.
    """

    text: str
    name: str
    claim: str = ""

    @classmethod
    def of(cls, text: str) -> Url:
        return cls(text, text.rpartition("/")[2])

    def __str__(self) -> str:
        return self.text

    def __truediv__(self, relative: str) -> Url:
        return Url.of(f"{self.text}/{relative}")

    @property
    def parent(self) -> Url:
        return Url.of(self.text.rpartition("/")[0])

    def exists(self) -> bool:
        """Of an object, not a folder."""
        return objects.describe(self.text) is not None

    def stat(self) -> Status:
        if not (found := objects.describe(self.text)):
            raise self._missing()
        return Status(found.version, found.size, found.modified.timestamp() if found.modified else 0)

    def read_bytes(self) -> bytes:
        if not (found := objects.fetch(self.text)):
            raise self._missing()
        return found.data

    def _missing(self) -> FileNotFoundError:
        return FileNotFoundError(errno.ENOENT, "No such object", self.text)


# A file or a folder of a database.
Location = Path | Url
