"""Tables that statements can change. Each change makes a new version, and the earlier ones can still be read."""

import abc
import datetime as dt
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqlmr.compiler.catalog import Table


class HistoryEntry(NamedTuple):
    """One commit. Its `timestamp` is in UTC."""

    version: int
    timestamp: dt.datetime
    operation: str
    parameters: Mapping[str, str]
    metrics: Mapping[str, str]
    engine: str | None


class Versioned(abc.ABC):
    @abc.abstractmethod
    def numbered(self) -> Table:
        """Its rows with one more field, which is their id in this version."""

    @abc.abstractmethod
    def history(self) -> Iterator[HistoryEntry]:
        """The commits that are still on record, the newest first."""

    @abc.abstractmethod
    def at_version(self, version: int) -> Table:
        """The table after one of those commits. It is an error if its rows are gone."""
