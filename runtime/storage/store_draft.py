"""A transaction's unpublished files in an object store. Tasks write them in place, where no reader looks for them.

A store has no locks to show that a writer is alive. So each writer leaves notices, and VACUUM spares the files that
they name. It may take an old notice away, and then that writer cannot commit.
"""

import contextlib
import dataclasses
import datetime as dt
import uuid
from collections.abc import Mapping
from typing import Any

from sqlmr.compiler.algebra.relations import Query
from sqlmr.errors import Error
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.stores import Entry
from sqlmr.runtime.storage.datafiles import DataFiles, Written
from sqlmr.runtime.storage.draft import Draft, Run
from sqlmr.runtime.storage.layout import OWN
from sqlmr.runtime.storage.urls import Location

NOTICE = f"{OWN}/writing-"


def give_notice(place: Location, token: str) -> str:
    """Says that files with the token in their names are being written, or are about to be committed."""
    objects.put(notice := f"{place}/{NOTICE}{token}", b"")
    return notice


def notices_among(place: Location, listing: Mapping[str, Entry]) -> dict[str, Entry]:
    return {url: entry for url, entry in listing.items() if url.startswith(f"{place}/{NOTICE}")}


def token_of(notice: str) -> str:
    return notice.rpartition(NOTICE)[2]


def is_older(entry: Entry, age: dt.timedelta) -> bool:
    """A store refuses requests from a clock that is minutes off, so this one serves."""
    return not age or bool(entry.modified and entry.modified < dt.datetime.now(dt.UTC) - age)


class StoreDraft(Draft):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._notices: list[str] = []

    def _give_notice(self, folder: Location, token: str) -> None:
        self._notices.append(give_notice(folder.parent if folder.name == OWN else folder, token))

    def write(self, query: Query, files: DataFiles) -> list[Written]:
        """The files of attempts that do not count are left to VACUUM."""
        self._give_notice(files.folder, files.token)
        try:
            written = self._run(dataclasses.replace(query, destination=files))
        except BaseException:
            with contextlib.suppress(Error):
                objects.delete([url for url in objects.listed(str(files.folder)) if f"/part-{files.token}-" in url])
            raise
        self._paths += [files.folder / file["name"] for file in written]
        return written

    def write_record(self, path: Location, value: Any) -> None:
        self._give_notice(path.parent, path.name)
        super().write_record(path, value)

    def announce(self, place: Location) -> None:
        if not self._notices:
            self._give_notice(place, uuid.uuid4().hex)

    @property
    def is_intact(self) -> bool:
        """False if VACUUM has taken a notice away."""
        return all(in_parallel(objects.describe, self._notices, [File(url, 0, 0) for url in self._notices]))

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(Error):
            objects.delete([*map(str, self._paths), *self._notices])
        self._paths, self._notices = [], []
