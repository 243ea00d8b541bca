"""The files that a transaction has written into a database, and has yet to publish."""

import contextlib
import dataclasses
import os
import stat
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, Self

from sqlmr.compiler.algebra.relations import Query
from sqlmr.errors import Error
from sqlmr.runtime.sources.objects import UnknownOutcomeError
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.datafiles import DataFiles, Written
from sqlmr.runtime.storage.urls import Location
from sqlmr.runtime.writing.disk import make_folders, remove_file, sync_folder, writing_to
from sqlmr.runtime.writing.staging import Staging, sweep

# Runs a query that has a destination, and describes the files of the attempts that count.
Run = Callable[[Query], list[Written]]


class Draft:
    """A context whose files are deleted at its end, unless they were published."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._paths: list[Location] = []

    def write(self, query: Query, files: DataFiles) -> list[Written]:
        """Tasks write to a staging folder, and only the files that count are moved into `files.folder`."""
        folder = files.folder
        assert isinstance(folder, Path)
        sweep(folder)
        with contextlib.closing(Staging(folder)) as staging:
            with writing_to(folder):
                staging.open(stat.S_IMODE(folder.stat().st_mode))
            staged = dataclasses.replace(files, folder=staging.pieces)
            written = self._run(dataclasses.replace(query, destination=staged))
            with writing_to(folder):
                for file in written:
                    self._paths.append(path := folder / file["name"])
                    make_folders(path.parent)
                    os.rename(staging.pieces / path.name, path)
                for partition in {(folder / file["name"]).parent for file in written}:
                    sync_folder(partition)
        return written

    def announce(self, place: Location) -> None:
        """Before a commit to a place, even one that adds no file. On a disk, the folder's lock is enough."""

    def write_record(self, path: Location, value: Any) -> None:
        self._paths.append(path)
        records.write(path, value)

    @property
    def is_intact(self) -> bool:
        """False if the table was dropped meanwhile, and the files with it."""
        return all(path.exists() for path in self._paths)

    @contextlib.contextmanager
    def publishing(self, used: Collection[Location] | None = None) -> Iterator[None]:
        """Around the step that publishes the files, or those `used`.

        They stay unless an `Error` says that it did not happen.
        """
        paths, self._paths = self._paths, [path for path in self._paths if used is not None and path not in used]
        try:
            yield
        except UnknownOutcomeError:
            raise
        except Error:
            self._paths = paths
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._paths:
            remove_file(str(self._paths.pop()))
