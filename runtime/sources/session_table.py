"""Tables that the client holds for a session: registered frames, and those that SQL makes without a database."""

from __future__ import annotations

import datetime as dt
import functools
import itertools
import math
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions.session import clock
from sqlmr.compiler.modification import IDS_PER_SEGMENT
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import TableSchema
from sqlmr.compiler.versions import HistoryEntry
from sqlmr.errors import SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.calendars import has_far_values
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.shuffle.blocks import Block, concatenated, total_size
from sqlmr.runtime.shuffle.store import LARGEST_SPILLED_BLOCK, STORE, StoragePolicy
from sqlmr.runtime.shuffle.threads import overlapped
from sqlmr.runtime.sources.columns import check_readable
from sqlmr.runtime.sources.segments import ROW_ID, Edit, Segment, VersionedTable, by_partition, history_entry
from sqlmr.runtime.sources.table import BaseTable

# Each INSERT adds a block, and many small ones slow every scan. So many are made one.
_MOST_SMALL_BLOCKS = 32
_SMALLEST_COLUMN_GROUP = 400_000  # bytes; each read has a fixed cost
_MOST_VERSIONS = 100
_MOST_HISTORY_BYTES = 256_000_000


@dataclass(frozen=True)
class FrameSplit:
    rows: pl.DataFrame

    def read(self) -> pl.LazyFrame:
        return self.rows.lazy()

    def check(self) -> None:
        """It cannot change."""


def no_rows(fields: Sequence[Field]) -> FrameSplit:
    schema = {str(place): dtype_of(field.type) for place, field in enumerate(fields)}
    return FrameSplit(pl.DataFrame(schema=schema or {"filler": pl.Boolean}))


class FileBlock(Block):
    """A block that any process of the machine can read. The client's own copy keeps its `folder` from being deleted."""

    def __init__(self, path: Path, rows: int, size: int, folder: object = None) -> None:
        super().__init__(path.read_bytes, rows, size)
        self._path, self._folder = path, folder

    def __reduce__(self) -> tuple[Any, ...]:
        return FileBlock, (self._path, self.rows, self.size)


class ColumnarBlock(Block):
    """A block that is spilled in groups of neighbouring columns, so that a scan reads only the groups that it needs."""

    def __init__(self, block: Block, owner: str) -> None:
        super().__init__(b"", block.rows, block.size)
        rows = block.frame()
        each = math.ceil(rows.width * _SMALLEST_COLUMN_GROUP / max(block.size, 1))
        groups = [rows.columns[first : first + each] for first in range(0, rows.width, each)]
        spilled = [STORE.spill(Block.of(rows[names]), None, owner) for names in groups]
        self._groups = {name: group for names, group in zip(groups, spilled, strict=True) for name in names}

    @property
    def is_spilled(self) -> bool:
        return True

    def frame(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        names = list(self._groups if columns is None else columns)
        wanted: dict[Block, list[str]] = defaultdict(list)
        for name in names:
            wanted[self._groups[name]].append(name)
        found = {values.name: values for group, own in wanted.items() for values in group.frame(own)}
        return pl.DataFrame([found[name] for name in names])

    def encoded(self, *, compress: bool = False) -> bytes:
        return Block.of(self.frame()).encoded(compress=compress)


@dataclass(frozen=True)
class BlockSplit:
    """Some columns of ranges of blocks. They are read only when the task starts, or when it is sent to a worker."""

    ranges: Sequence[tuple[Block, int, int]]
    columns: Sequence[str]

    def read(self) -> pl.LazyFrame:
        return self._rows().lazy()

    def check(self) -> None:
        """It cannot change."""

    def __reduce__(self) -> tuple[Any, ...]:
        if all(isinstance(block, FileBlock) for block, _, _ in self.ranges):
            return BlockSplit, (self.ranges, self.columns)
        return FrameSplit, (self._rows(),)

    def _rows(self) -> pl.DataFrame:
        return concatenated([block.frame(self.columns)[start:stop] for block, start, stop in self.ranges])


@dataclass(frozen=True)
class NewSegment(Segment):
    """A segment with its rows, before it joins a table."""

    blocks: Sequence[Block]


def new_segments(frames: Iterable[pl.DataFrame], schema: TableSchema, budget: float) -> list[NewSegment]:
    """Rows stay in RAM while the process keeps no more than `budget` bytes of blocks, and the rest are spilled."""
    owner = uuid.uuid4().hex
    return [
        NewSegment(uuid.uuid4().hex, rows.height, partition, _kept(Block.of(rows), budget, owner))
        for frame in frames
        for partition, rows in by_partition(frame, schema)
        if rows.height
    ]


class _Content(NamedTuple):
    """The blocks hold the rows of the segments, one after another. `identity` has the segments' names."""

    schema: TableSchema
    blocks: tuple[Block, ...] = ()
    segments: tuple[Segment, ...] = ()
    identity: tuple[str, ...] = ()


class _Version(NamedTuple):
    """`retired` is the bytes of the version before that this one has no use for."""

    entry: HistoryEntry
    content: _Content
    retired: int


class SessionTable(VersionedTable):
    """Its blocks are in the kernels' form, with a column for each field, named by its position.

    It remembers its latest versions, as long as the rows that only they have take little room.
    """

    def __init__(self, name: str, content: _Content, origin: str = "", versions: tuple[_Version, ...] = ()) -> None:
        super().__init__(name, content.schema.fields, sum(block.rows for block in content.blocks))
        self._content, self._blocks, self._versions = content, content.blocks, versions
        self._summaries: dict[int, _Summary] = {}
        self.origin, self.identity, self.segments = origin or uuid.uuid4().hex, content.identity, content.segments
        self.version = versions[-1].entry.version if versions else -1

    @staticmethod
    def of(name: str, schema: TableSchema, segments: Sequence[NewSegment] = ()) -> SessionTable:
        """A table that has had no commit."""
        return SessionTable(name, _with_added(_Content(schema), segments))

    @staticmethod
    def registered(name: str, fields: tuple[Field, ...], segments: Sequence[NewSegment]) -> SessionTable:
        """With some rows as its first version."""
        schema = TableSchema(fields)
        return SessionTable.of(name, schema).edited(Edit(Operation.CREATE_AS, schema, segments)).committed(0)

    @property
    def schema(self) -> TableSchema:
        return self._content.schema

    def edited(self, edit: Edit) -> SessionTable:
        content = self._content._replace(schema=edit.schema)
        if edit.removed:
            gone = set(edit.removed)
            first = next(number for number, name in enumerate(self.identity) if name in gone)
            before = _with_added(self._only(range(first)), edit.rewritten)
            after = self._only([n for n in range(first, len(self.identity)) if self.identity[n] not in gone])
            blocks, segments = before.blocks + after.blocks, before.segments + after.segments
            content = _Content(edit.schema, blocks, segments, before.identity + after.identity)
        return self._pending(_with_added(content, edit.added), edit)

    def restored(self, earlier: SessionTable, edit: Edit) -> SessionTable:
        return self._pending(earlier._content, edit)

    def renamed(self, name: str) -> SessionTable:
        table = SessionTable(name, self._content, self.origin, self._versions)
        table.edits = self.edits
        return table

    def _pending(self, content: _Content, edit: Edit) -> SessionTable:
        table = SessionTable(self.name, content, self.origin, self._versions)
        table.edits = (*self.edits, edit.without_segments())
        return table

    def committed(self, budget: float) -> SessionTable:
        """With its edits as a new version. The history may have a quarter of the `budget` for all tables."""
        last = self._versions[-1].content.blocks if self._versions else ()
        retired = 0 if last == self._blocks[: len(last)] else total_size(set(last) - set(self._blocks))
        version = _Version(history_entry(self.version + 1, clock(), self.edits), self._content, retired)
        versions = (*self._versions[1 - _MOST_VERSIONS :], version)
        while sum(each.retired for each in versions[1:]) > min(budget / 4, _MOST_HISTORY_BYTES):
            versions = versions[1:]
        return SessionTable(self.name, self._content, self.origin, versions)

    def vacuumed(self, since: dt.datetime) -> SessionTable:
        """Without the versions that had been replaced by then."""
        replaced = sum(later.entry.timestamp <= since for later in self._versions[1:])
        return SessionTable(self.name, self._content, self.origin, self._versions[replaced:])

    def history(self) -> Iterator[HistoryEntry]:
        return (version.entry for version in reversed(self._versions))

    def at_version(self, version: int) -> SessionTable:
        for number, each in enumerate(self._versions):
            if each.entry.version == version:
                return SessionTable(self.name, each.content, self.origin, self._versions[: number + 1])
        raise SourceError(f'Version {version} of "{self.name}" is no longer kept.')

    def rewritten_with(self, numbers: Collection[int]) -> Sequence[int]:
        """Those between them too, so that the rows keep their order."""
        return range(min(numbers), max(numbers) + 1) if numbers else ()

    def of_sources(self, sources: Sequence[str]) -> BaseTable:
        numbers = dict(zip(self.identity, itertools.count()))
        return SessionTable(self.name, self._only([numbers[source] for source in sources]))

    def numbered(self, numbers: Sequence[int] | None = None) -> BaseTable:
        rows = self if numbers is None else SessionTable(self.name, self._only(numbers))
        return _Numbered(rows, range(len(self.segments)) if numbers is None else numbers)

    def _only(self, numbers: Sequence[int]) -> _Content:
        """That of the segments at some places."""
        starts = [0, *itertools.accumulate(segment.rows for segment in self.segments)]
        runs: list[tuple[int, int]] = []
        for number in numbers:
            start = runs.pop()[0] if runs and runs[-1][1] == starts[number] else starts[number]
            runs.append((start, starts[number + 1]))
        blocks = tuple(
            block if stop - start == block.rows else Block.of(block.frame()[start:stop])
            for run in runs
            for block, start, stop in self._ranges(*run)
        )
        segments = tuple(self.segments[number] for number in numbers)
        return _Content(self.schema, blocks, segments, tuple(segment.name for segment in segments))

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        fields = [self.fields[position] for position in positions]
        check_readable(fields)
        ranges = self._ranges(start, stop)
        return BlockSplit(ranges, list(map(str, positions or [0]))) if ranges else no_rows(fields)

    def bounds(self, position: int) -> tuple[Any, Any] | None:
        return self._summary(position).bounds

    def has_nulls(self, position: int) -> bool:
        return self._summary(position).has_nulls

    def width(self, position: int) -> float:
        kind = self.fields[position].type
        if kind.varies_in_width:
            return 16 + self._summary(position).size / max(self.rows, 1)
        return kind.width

    def _ranges(self, start: int, stop: int) -> list[tuple[Block, int, int]]:
        """The blocks that hold a range of the table's rows, and which of their own rows those are."""
        ranges = []
        for block in self._blocks:
            if max(start, 0) < min(stop, block.rows):
                ranges.append((block, max(start, 0), min(stop, block.rows)))
            start, stop = start - block.rows, stop - block.rows
        return ranges

    def _summary(self, position: int) -> _Summary:
        if position not in self._summaries:
            parts = (block.frame([str(position)]).to_series() for block in self._blocks)
            kind = self.fields[position].type
            self._summaries[position] = _Summary.of(parts, with_bounds=kind.is_exact or kind.has_infinity)
        return self._summaries[position]


@dataclass(frozen=True)
class _Summary:
    """What one pass over a column tells."""

    bounds: tuple[Any, Any] | None
    has_nulls: bool
    size: float

    @staticmethod
    def of(parts: Iterator[pl.Series], *, with_bounds: bool) -> _Summary:
        extremes: list[Any] = []
        has_nulls, size = False, 0.0
        for values in parts:
            has_nulls |= values.has_nulls()
            size += values.estimated_size()
            with_bounds = with_bounds and not has_far_values(values)
            if with_bounds and values.count():
                extremes += [values.min(), values.max()]
        return _Summary((min(extremes), max(extremes)) if with_bounds and extremes else None, has_nulls, size)


@dataclass(frozen=True)
class _WithIds:
    """A split with one more column, at `place` among `width` others. Each run is a first id and a number of rows."""

    split: Split
    place: int
    width: int
    runs: Sequence[tuple[int, int]]

    def read(self) -> pl.LazyFrame:
        ids = np.concatenate([np.arange(first, first + rows) for first, rows in self.runs or [(0, 0)]])
        columns = self.split.read().collect().get_columns()[: self.width]
        columns.insert(self.place, pl.Series(ROW_ID.name, ids, pl.Int64))
        return pl.LazyFrame(columns)

    def check(self) -> None:
        """It cannot change."""


class _Numbered(BaseTable):
    """A table's rows with their ids. `numbers` are the places of its segments in the table that the ids refer to."""

    def __init__(self, table: SessionTable, numbers: Sequence[int]) -> None:
        super().__init__(table.name, (*table.fields, ROW_ID), table.rows)
        self._table, self._numbers, self._id = table, numbers, len(table.fields)

    def width(self, position: int) -> float:
        return ROW_ID.type.width if position == self._id else self._table.width(position)

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        own = [position for position in positions if position != self._id]
        if len(own) == len(positions):
            return self._table.split(own, start, stop)
        runs, first = [], 0
        for number, segment in zip(self._numbers, self._table.segments, strict=True):
            if (low := max(start, first)) < (high := min(stop, first + segment.rows)):
                runs.append((number * IDS_PER_SEGMENT + low - first, high - low))
            first += segment.rows
        return _WithIds(self._table.split(own, start, stop), positions.index(self._id), len(own), runs)


def _with_added(content: _Content, added: Sequence[Segment]) -> _Content:
    new = [segment for segment in added if isinstance(segment, NewSegment)]
    blocks = content.blocks + tuple(block for segment in new for block in segment.blocks)
    segments = tuple(Segment(segment.name, segment.rows, segment.partition) for segment in new)
    identity = content.identity + tuple(segment.name for segment in new)
    return _Content(content.schema, _coalesced(blocks), content.segments + segments, identity)


def _coalesced(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
    """With the last ones made one, if they are many and small."""
    sizes = itertools.accumulate(math.inf if block.is_spilled else block.size for block in reversed(blocks))
    small = sum(1 for _ in itertools.takewhile(lambda size: size < LARGEST_SPILLED_BLOCK, sizes))
    if small <= _MOST_SMALL_BLOCKS:
        return blocks
    joined = Block.of(pl.concat([block.frame() for block in blocks[-small:]], rechunk=True))
    return (*blocks[:-small], *_kept(joined, math.inf, ""))


def _kept(block: Block, budget: float, owner: str) -> list[Block]:
    if STORE.reserve(block, StoragePolicy("auto", budget)):
        return [block]
    pieces = block.slices(LARGEST_SPILLED_BLOCK)
    return list(overlapped(functools.partial(ColumnarBlock, piece, owner) for piece in pieces))
