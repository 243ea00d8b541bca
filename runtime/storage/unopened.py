"""The data files of a stored table, whose footers are read only once a query needs them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from sqlmr.compiler.catalog import Field
from sqlmr.errors import SourceError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.parquet import parquet_part
from sqlmr.runtime.sources.parts import Part, Piece
from sqlmr.runtime.sources.pruning import Zone
from sqlmr.runtime.storage.datafiles import order_of


def parts_at(paths: Sequence[str], rows: Sequence[int | None], *, is_partitioned: bool) -> Sequence[Part]:
    """Those on a disk are opened at once, unless a filter on partitions may spare that.

    So are sorted ones, since only their footers say that they are in order.
    """
    first = _opened(paths[:1])
    may_wait = first and (is_partitioned or objects.is_url(paths[0])) and None not in rows
    if not may_wait or not first[0].rows or order_of(first):
        return [*first, *_opened(paths[1:])]
    others: list[UnopenedPart] = []
    others += [UnopenedPart(path, count or 0, others) for path, count in zip(paths[1:], rows[1:], strict=True)]
    return [*first, *others]


def _opened(paths: Sequence[str]) -> list[Part]:
    return in_parallel(lambda path: parquet_part(File.at(path)), paths, [File(path, 0, 0) for path in paths[:1]])


def open_together(parts: Sequence[Part]) -> None:
    """A file's fault matters only once that file is asked for: a later version may have dropped it."""

    def try_to_open(part: UnopenedPart) -> None:
        with contextlib.suppress(SourceError):
            part.open()

    waiting = [part for part in parts if isinstance(part, UnopenedPart) and part.is_waiting]
    in_parallel(try_to_open, waiting, [File(part.path, 0, 0) for part in waiting[:1]])


class UnopenedPart(Part):
    """Only its number of rows is known. Whoever asks for more will ask its `siblings` too, so all are then opened."""

    def __init__(self, path: str, rows: int, siblings: Sequence[Part]) -> None:
        self.path, self.rows, self._siblings = path, rows, siblings
        self.is_waiting = True
        self._opened: Part | None = None

    def open(self) -> Part:
        if not self._opened:
            self.is_waiting = False
            part = parquet_part(File.at(self.path))
            if part.rows != self.rows:
                raise SourceError(f"{self.path} has {part.rows:,} rows, but its table's log says {self.rows:,}.")
            self._opened = part
        return self._opened

    @property
    def _part(self) -> Part:
        if self.is_waiting:
            open_together(self._siblings)
        return self.open()

    def __getattr__(self, name: str) -> Any:
        if name not in ("file", "fields"):
            raise AttributeError(name)
        return getattr(self._part, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels without its siblings."""
        return parquet_part, (self.file,)

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        return self._part.piece(fields, start, stop)

    def ends(self) -> Sequence[int]:
        return self._part.ends()

    def stored_bytes(self, name: str) -> float:
        return self._part.stored_bytes(name)

    def zones(self, field: Field) -> Sequence[Zone] | None:
        return self._part.zones(field)

    def nulls(self, field: Field) -> Sequence[bool]:
        return self._part.nulls(field)
