"""The file that .output or .once sends results to."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO

from sqlmr.errors import Error

_STYLES = {".tsv": "tsv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".md": "markdown"}
_NOT_TEXT = (".parquet", ".xlsx", ".arrow", ".gz", ".zst")


@dataclass(frozen=True)
class Destination:
    """The first result replaces the file, and later ones are added to it. One that fails changes nothing."""

    path: Path
    once: bool
    is_started: bool = False

    @classmethod
    def at(cls, file: str, *, once: bool) -> Self:
        path = Path(file)
        if os.path.isdir(path):
            raise Error(f"Cannot write {path}: it is a folder.")
        if not os.path.isdir(path.parent):
            raise Error(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.suffix.lower() in _NOT_TEXT:
            raise Error(f"The shell writes plain text, not {path.suffix} files. See COPY (query) TO 'file'.")
        return cls(path, once)

    @property
    def style(self) -> str:
        return _STYLES.get(self.path.suffix.lower(), "csv")

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        try:
            with self._stream() as stream:
                yield stream
        except OSError as error:
            raise Error(f"Cannot write {self.path}: {error.strerror}.") from None

    def _stream(self) -> AbstractContextManager[TextIO]:
        if self.path.exists() and not self.path.is_file():  # a device or a pipe must stay what it is
            return self.path.open("w", encoding="utf-8", newline="")
        return _extending(self.path) if self.is_started else _replacing(Path(os.path.realpath(self.path)))


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    draft = path.with_name(f".sqlmr-{secrets.token_hex(8)}")
    try:
        with draft.open("x", encoding="utf-8", newline="") as stream:
            if path.exists():
                path.open("a").close()  # renaming would replace even a file that is read-only
                shutil.copymode(path, draft)
            yield stream
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _extending(path: Path) -> Iterator[TextIO]:
    stream = path.open("a", encoding="utf-8", newline="")
    size = stream.tell()
    try:
        with stream:
            yield stream
    except BaseException:
        os.truncate(path, size)
        raise
