"""Finds the files that a path means, and notices when they change."""

import glob
import os
from pathlib import Path
from typing import NamedTuple, Self

from sqlmr.errors import SourceError, did_you_mean


class File(NamedTuple):
    """A file as it was when the query was planned."""

    path: str
    size: int
    modified: int

    @classmethod
    def at(cls, path: str) -> Self:
        try:
            status = os.stat(path)
        except OSError as error:
            raise SourceError(f"Cannot read {path}: {error.strerror}.") from None
        return cls(path, status.st_size, status.st_mtime_ns)

    def check_unchanged(self) -> None:
        if not os.path.exists(self.path):
            raise SourceError(f"A worker cannot see {self.path}. Every worker needs the files, at the same path.")
        if File.at(self.path) != self:
            raise SourceError(f"{self.path} changed while the query ran. Run the query again.")


def absolute(location: str | os.PathLike[str]) -> str:
    text = os.fspath(location).removeprefix("file://")
    if "://" in text:
        raise SourceError(f"{text.split('://')[0]}:// locations are not supported; only local files are.")
    return os.path.abspath(os.path.expanduser(text))


def is_data(path: Path) -> bool:
    """Names that start with a dot or an underscore are other tools' bookkeeping."""
    return not path.name.startswith((".", "_"))


def find_files(location: str) -> tuple[File, ...]:
    """A file, all files under a folder, or what a glob matches."""
    matches = [location] if os.path.exists(location) else sorted(glob.glob(location, recursive=True))
    paths = dict.fromkeys(file for match in matches for file in _under(Path(match)))
    if paths:
        return tuple(File.at(str(path)) for path in paths)
    if matches:
        raise SourceError(f"There are no files in {location}.")
    folder, name = os.path.split(location)
    hint = did_you_mean(name, os.listdir(folder)) if os.access(folder, os.R_OK) and os.path.isdir(folder) else ""
    raise SourceError(f"No file matches {location}.{hint}")


def _under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for child in sorted(path.iterdir()) if is_data(child) for file in _under(child)]
