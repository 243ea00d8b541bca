"""Where a database keeps what, and what is asked of its folder, on a disk or in an object store.

Each table or view has a sub-folder, and each index one under `_indexes`. Each macro or other definition has a file in
`_definitions`. All of these are *places*. That of a view, an index or a definition has a *record*, which describes it.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from sqlmr.errors import SourceError
from sqlmr.runtime.storage.urls import Location

if TYPE_CHECKING:
    from sqlmr.runtime.storage.draft import Draft, Run

FORMAT = 2
OWN = "_sqlmr"
MARKER = "_sqlmr.json"
JOURNAL = "_journal.json"
INDEXES = "_indexes"
DEFINITIONS = "_definitions"

_LONGEST_NAME = 100

_Place = TypeVar("_Place", bound=Location)


class DatabaseFolder(Protocol[_Place]):
    """Call the methods that change it while `committing`. Each takes effect whole or not at all."""

    path: _Place

    def place(self, name: str, *, index: bool = False) -> _Place: ...

    def places(self, *, index: bool = False) -> Sequence[_Place]: ...

    def definition_places(self) -> Sequence[_Place]: ...

    def guests(self) -> Sequence[_Place]: ...

    def is_guest(self, place: _Place) -> bool:
        """Whether another program has made a Delta table there. Commits may change it, but no file of it is deleted."""

    def is_own(self, place: _Place) -> bool:
        """Whether it has been claimed, and not discarded since."""

    def is_taken(self, place: _Place) -> bool:
        """Whether nothing can be renamed to it."""

    def is_empty(self, place: _Place) -> bool: ...

    def stamp(self, place: _Place) -> object:
        """Differs once its record does. None if it has none."""

    def record(self, place: _Place) -> Any: ...

    def claim(self, name: str, *, index: bool = False) -> _Place:
        """Make a name's sub-folder, unless it is there. Call it while not committing."""

    def confirm(self, place: _Place) -> bool:
        """After a table's first commit. False if the place was discarded just before."""

    def save(self, place: _Place, record: Any) -> None: ...

    def rename(self, old: _Place, new: _Place, changed: Mapping[_Place, Any]) -> None:
        """In the same step, some places get other records."""

    def discard(self, *places: _Place) -> None: ...

    def upgrade(self) -> None:
        """Before anything is written that an older release would misread."""

    def draft(self, run: Run) -> Draft: ...

    def committing(self) -> AbstractContextManager[None]:
        """Within it, what is found is the latest, and a change fails rather than overwrite another's."""

    def in_use(self) -> AbstractContextManager[None]:
        """Held for each transaction."""


def folder_name(name: str) -> str:
    """Lower-case letters, digits and inner underscores stand for themselves, and no two names share a folder."""
    spelt = re.sub("[^a-z0-9_]|^_", lambda found: "-" + found[0].encode(errors="surrogatepass").hex(), name.lower())
    if 0 < len(spelt) <= _LONGEST_NAME:
        return spelt
    return f"{spelt[:_LONGEST_NAME]}--{hashlib.sha256(spelt.encode()).hexdigest()[:32]}"


def name_in(folder: str) -> str:
    """The name that a sub-folder stands for, in lower case. It is exact unless the name was very long."""
    code = "-([0-7][0-9a-f]|[cd][0-9a-f]{3}|e[0-9a-f]{5}|f[0-9a-f]{7})"  # one character in UTF-8
    return re.sub(code, lambda found: bytes.fromhex(found[1]).decode(errors="replace"), folder)


def name_at(place: Location, saved: str) -> str:
    """The name that was saved in a sub-folder, unless the sub-folder has been renamed since."""
    return saved if folder_name(saved) == place.name else name_in(place.name)


def record_path(place: Location, root: Location) -> Location:
    """The file that has a place's record on a disk."""
    if place.parent == root / DEFINITIONS:
        return place
    return place / OWN / ("index.json" if place.parent == root / INDEXES else "view.json")


def check_format(marker: object, root: Location) -> int:
    """The version that a database's marker gives."""
    if not isinstance(marker, dict) or not isinstance(version := marker.get("format"), int):
        raise SourceError(f"Cannot read {root / MARKER}: it gives no format version.")
    if version > FORMAT:
        raise SourceError(
            f"The database {root} has format version {version}, and this sqlmr reads up to {FORMAT}. "
            "Open it with a newer sqlmr."
        )
    return version


def in_the_way(place: Location) -> SourceError:
    return SourceError(f"{place} is in the way, and is not sqlmr's. Move it, or choose another name.")
