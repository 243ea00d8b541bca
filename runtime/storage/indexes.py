"""Indexes: a table's rows, sorted by a key, in pages that are found through two levels of bounds.

The manifest has the bounds of each file, and a file's footer those of its pages, which are short row groups. An
index has a segment for each time that it took in files of its table. A row says which of those files it came from,
so that it can be passed over once that file is gone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Scan
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.catalog import Field
from sqlmr.runtime.kernels.failures import check_row_count
from sqlmr.runtime.sources.file_table import FileTable
from sqlmr.runtime.sources.parts import Part, Piece
from sqlmr.runtime.sources.pruning import Zone, may_match
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.datafiles import DataFiles, Written, is_storable, parts_in, rows_in, sorted_by
from sqlmr.runtime.storage.tables import StoredTable
from sqlmr.runtime.storage.urls import Location
from sqlmr.runtime.writing.encoders import Parquet

PAGE_ROWS = 4096

_PAGES = Parquet("lz4", PAGE_ROWS, 512_000)
_MOST_SEGMENTS = 8
# Files with fewer rows in all are read as they are, which costs less than a segment for each INSERT.
_FEWEST_NEW_ROWS = 4 * PAGE_ROWS

Write = Callable[[Query, DataFiles], list[Written]]


@dataclass(frozen=True)
class Index:
    """`origin` and each segment's `sources` say what it was built from. `held` has its fields' names and types."""

    name: str
    table: str
    keys: tuple[str, ...]
    included: tuple[str, ...] | None
    origin: str = ""
    held: tuple[tuple[str, t.Type], ...] = ()
    segments: tuple[Mapping[str, Any], ...] = ()

    @property
    def file_names(self) -> list[str]:
        return [file["name"] for segment in self.segments for file in segment["files"]]

    @property
    def source_field(self) -> Field:
        return Field(unique_names([*dict(self.held), "source"])[-1], t.INTEGER)

    def fields_of(self, table: BaseTable) -> tuple[tuple[str, t.Type], ...]:
        wanted = None if self.included is None else {*self.keys, *self.included}
        return tuple((f.name, f.type) for f in table.fields if is_storable(f.type) and (not wanted or f.name in wanted))

    def fits(self, table: BaseTable) -> bool:
        """Only a stored table's files can come and go. Any other must be just as it was."""
        if self.origin != table.origin or self.held != self.fields_of(table):
            return False
        return isinstance(table, StoredTable) or self.segments[0]["sources"] == table.identity

    def brought_up_to_date(self, table: BaseTable, place: Location, write: Write) -> Index:
        current = set(table.identity)
        segments = [
            s for s in self.segments if self.fits(table) and 2 * len(current & set(s["sources"])) > len(s["sources"])
        ]
        segments = segments[:1] if len(segments) >= _MOST_SEGMENTS else segments
        covered = {source for segment in segments for source in segment["sources"]}
        new = tuple(source for source in table.identity if source not in covered)
        index = replace(self, origin=table.origin, held=self.fields_of(table), segments=tuple(segments))
        fields = tuple(Field(*each) for each in index.held)
        if isinstance(table, StoredTable):
            table = table.of_sources(new, numbered_by=index.source_field.name)
            fields += (index.source_field,)
            if not table.rows or (segments and table.rows < _FEWEST_NEW_ROWS):
                return index
        names = [field.name for field in table.fields]
        positions = tuple(names.index(field.name) for field in fields[: len(index.held)])
        positions += (len(names) - 1,) * (len(fields) - len(positions))
        columns = tuple(Column(field.name, field.type) for field in fields)
        rows = Query(Scan(columns, table, positions), columns, tuple(field.name for field in fields))
        files = write(sorted_by(rows, self.keys), DataFiles(f"index {self.name}", place, fields, self.keys, _PAGES))
        check_row_count(rows_in(files), table.rows)
        listed = [{"name": f["name"], "rows": f["rows"], "bounds": records.loads(f["bounds"])} for f in files]
        return replace(index, segments=(*segments, {"sources": new, "files": listed}))


@dataclass(frozen=True)
class _LivingRows:
    piece: Piece
    gone: tuple[int, ...]
    width: int

    def read(self) -> pl.LazyFrame:
        rows = self.piece.read().filter(~pl.nth(self.width).is_in(self.gone))
        return rows.select(pl.nth(range(max(self.width, 1))))


class _Living(Part):
    """An index file, less the rows of the table's files that are gone."""

    def __init__(self, part: Part, source: Field, gone: tuple[int, ...]) -> None:
        super().__init__(part.file, part.fields, part.rows)
        self._part, self._source, self._gone = part, source, gone

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        return _LivingRows(self._part.piece((*fields, self._source), start, stop), self._gone, len(fields))

    def ends(self) -> Sequence[int]:
        return self._part.ends()

    def zones(self, field: Field) -> Sequence[Zone] | None:
        return self._part.zones(field)


@dataclass(frozen=True)
class IndexPath:
    """An index as a way into one version of its table. `gone` has each segment's lost sources, by number.

    It can travel to a worker.
    """

    index: Index
    place: Location
    fields: tuple[Field, ...]
    gone: tuple[tuple[int, ...], ...]
    uncovered: tuple[Part, ...]

    @classmethod
    def into(cls, table: BaseTable, index: Index, place: Location) -> IndexPath | None:
        if not index.segments or not index.fits(table):
            return None
        current, covered = set(table.identity), {source for each in index.segments for source in each["sources"]}
        gone = tuple(tuple(n for n, s in enumerate(each["sources"]) if s not in current) for each in index.segments)
        parts = zip(table.identity, table.parts, strict=True) if isinstance(table, StoredTable) else ()
        return cls(index, place, table.fields, gone, tuple(part for source, part in parts if source not in covered))

    @property
    def name(self) -> str:
        return self.index.name

    @property
    def page_rows(self) -> int:
        return min(PAGE_ROWS, max(1, _PAGES.group_bytes // sum(kind.width for _, kind in self.index.held)))

    @cached_property
    def key(self) -> int:
        return [field.name for field in self.fields].index(self.index.keys[0])

    def holds(self, positions: Sequence[int]) -> bool:
        return {self.fields[position].name for position in positions} <= dict(self.index.held).keys()

    def rows_for(self, condition: Scalar, positions: Mapping[Column, int]) -> FileTable | None:
        """None if the condition says nothing about the key."""
        files = [(file, gone) for s, gone in zip(self.index.segments, self.gone, strict=True) for file in s["files"]]
        kept = may_match(condition, lambda c: [f["bounds"] for f, _ in files] if positions.get(c) == self.key else None)
        if kept is None:
            return None
        parts: list[Part] = []
        for file, gone in [pair for pair, keeps in zip(files, kept, strict=True) if keeps]:
            [part] = parts_in(self.place, [file["name"]])
            parts.append(_Living(part, self.index.source_field, gone) if gone else part)
        whole = FileTable(self.index.table, self.fields, [*parts, *self.uncovered])
        found = whole.pruned(condition, positions) or whole
        total = sum(file["rows"] for file, _ in files)
        pages = f"{found.pages:,} page{'s' * (found.pages != 1)}"
        found.access = f"through the index {self.name}: {pages}, {found.rows:,} of {total:,} rows"
        return found
