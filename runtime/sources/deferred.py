"""Tables whose files are listed and opened only once a query's filter has said which it needs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlmr.compiler.algebra.scalars import TRUE, Column, Scalar
from sqlmr.compiler.catalog import ColumnStatistics, Field, Storage
from sqlmr.errors import BindError, DataError, SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.sources.file_table import FileTable
from sqlmr.runtime.sources.samples import RowSample
from sqlmr.runtime.sources.table import BaseTable

_T = TypeVar("_T")

# Gives the table of the files that may have a row that meets a condition, whose columns are the fields at `positions`.
Open = Callable[[Scalar, Mapping[Column, int]], FileTable]


class DeferredTable(BaseTable):
    """Only its fields are known. The optimizer puts an opened table in its place, and all else opens it whole."""

    def __init__(self, name: str, fields: tuple[Field, ...], open: Open, remarks: Sequence[str] = ()) -> None:
        self.name, self.fields, self._open, self.remarks = name, fields, open, list(remarks)

    def opened(self, condition: Scalar, positions: Mapping[Column, int]) -> FileTable:
        """An index is for all of the files."""
        table = self._whole if self.paths or condition == TRUE else self._open(condition, positions)
        table.paths = self.paths
        return table

    @functools.cached_property
    def _whole(self) -> FileTable:
        return self._open(TRUE, {})

    def __getattr__(self, name: str) -> Any:
        """`rows` and `source`, which other tables know from the start."""
        if name not in ("rows", "source"):
            raise AttributeError(name)
        return getattr(self._whole, name)

    @functools.cached_property
    def origin(self) -> str:  # type: ignore[override]
        return self._whole.origin

    @functools.cached_property
    def identity(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._whole.identity

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        return self._whole.split(positions, start, stop)

    def width(self, position: int) -> float:
        return self._whole.width(position)

    def of_sources(self, sources: Sequence[str]) -> BaseTable:
        return self._whole.of_sources(sources)

    def statistics(self, position: int) -> ColumnStatistics:
        return self._whole.statistics(position)

    def sample(self) -> RowSample | None:
        return self._whole.sample()

    def storage(self, positions: Sequence[int]) -> Storage:
        return self._whole.storage(positions)

    def set_analysis(self, statistics: Sequence[ColumnStatistics]) -> None:
        self._whole.set_analysis(statistics)


class OtherColumnsError(SourceError):
    """A table's fields were taken from a few of its files, and those that the query reads have others."""


@dataclass
class Attempt:
    """One try at a statement. It says whether fields may be assumed from a few files, and notes if they are."""

    may_assume: bool = True
    has_assumed: bool = False
    has_opened: bool = False


_ATTEMPT: ContextVar[Attempt] = ContextVar("attempt")


def attempt() -> Attempt:
    return _ATTEMPT.get(Attempt())


def with_true_columns(run: Callable[[], _T]) -> _T:
    """Runs a statement. If assumed fields may be why it cannot be planned, it runs again with those of all files."""
    token = _ATTEMPT.set(first := Attempt())
    try:
        try:
            return run()
        except (BindError, DataError, OtherColumnsError) as error:
            if not first.has_assumed or (first.has_opened and not isinstance(error, OtherColumnsError)):
                raise
        _ATTEMPT.set(Attempt(may_assume=False))
        return run()
    finally:
        _ATTEMPT.reset(token)
