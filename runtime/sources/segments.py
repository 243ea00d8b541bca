"""What the tables that statements change have in common, in a database or in memory.

Such a table is a list of segments: runs of rows that never change, such as files. An edit adds and removes segments.
The edits of a transaction are pending until it commits, and then become one version.
"""

from __future__ import annotations

import abc
import datetime as dt
import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import ColumnStatistics, Field, Partitioning
from sqlmr.compiler.modification import IDS_PER_SEGMENT
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import TableSchema
from sqlmr.compiler.versions import HistoryEntry, Versioned
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels import export
from sqlmr.runtime.sources.table import BaseTable, even_ranges

# The texts of a segment's values in the partition columns.
Partition = tuple[str | None, ...]
# The partitions that have these texts in these columns. With no column, it is the whole table.
PartitionFilter = Mapping[str, str | None]

ROW_ID = Field("\0row id", t.BIGINT)


@dataclass(frozen=True)
class Segment:
    """No two segments of a table have one name, in any of its versions."""

    name: str
    rows: int
    partition: Partition

    def is_in(self, wanted: PartitionFilter, schema: TableSchema) -> bool:
        return wanted.items() <= dict(zip(schema.partitioned_by, self.partition, strict=True)).items()


@dataclass(frozen=True)
class Edit:
    """What one statement does to a table. The `rewritten` segments take the place of the `removed` ones.

    It stays right if others change the table meanwhile, as long as they leave alone the partitions that it `reads`.
    """

    operation: Operation
    schema: TableSchema
    added: Sequence[Segment] = ()
    removed: Collection[str] = ()
    rewritten: Sequence[Segment] = ()
    reads: Sequence[PartitionFilter] = ({},)
    metrics: Mapping[str, int] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)

    def without_segments(self) -> Edit:
        """All that a table remembers of it. The segments may hold rows in memory."""
        return replace(self, added=(), removed=(), rewritten=())


class VersionedTable(BaseTable, Versioned):
    """`version` is that of its last commit, or -1 if it has had none. `edits` have been made since."""

    segments: Sequence[Segment]
    version: int
    edits: tuple[Edit, ...] = ()
    # Whether a segment that lacks a field reads as if it were NULL there.
    has_sparse_segments = False

    @abc.abstractmethod
    def edited(self, edit: Edit) -> Self: ...

    @abc.abstractmethod
    def restored(self, earlier: Self, edit: Edit) -> Self:
        """With the schema and the segments of an earlier version."""

    @abc.abstractmethod
    def at_version(self, version: int) -> VersionedTable: ...

    @abc.abstractmethod
    def numbered(self, numbers: Sequence[int] | None = None) -> BaseTable:
        """With `numbers`, only the rows of the segments at those places. The ids stay the same."""

    def rewritten_with(self, numbers: Collection[int]) -> Sequence[int]:
        """The segments to write again if some must be."""
        return sorted(numbers)

    def for_rewriting(self, numbers: Sequence[int], most_rows: int) -> BaseTable:
        return _InIdRanges(self.numbered(numbers), [(n, self.segments[n].rows) for n in numbers], most_rows)


class _InIdRanges(BaseTable):
    """Numbered rows, with a range of ids for each task. A task has whole segments, or an even part of a large one.

    So a join by the id moves none of these rows, and new files hold the rows that the old ones held.
    """

    def __init__(self, table: BaseTable, segments: Sequence[tuple[int, int]], most_rows: int) -> None:
        super().__init__(table.name, table.fields, table.rows)
        self._table, self._cuts = table, [0]
        last_ids: list[int] = []
        for number, rows in segments:
            start = self._cuts[-1]
            if last_ids and start + rows - self._cuts[-2] <= most_rows:
                del self._cuts[-1], last_ids[-1]
            for _, stop in even_ranges(rows, -(-rows // most_rows)) if rows else [(0, 0)]:
                self._cuts.append(start + stop)
                last_ids.append(number * IDS_PER_SEGMENT + stop - 1)
        self.order = (len(self.fields) - 1,)
        self.partitioning = Partitioning(len(last_ids), self.order, tuple(last_ids[:-1]))

    def width(self, position: int) -> float:
        return self._table.width(position)

    def bounds(self, position: int) -> tuple[object, object] | None:
        return self._table.bounds(position)

    def statistics(self, position: int) -> ColumnStatistics:
        return self._table.statistics(position)

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        return self._table.split(positions, start, stop)

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        return [self.split(positions, *bounds) for bounds in itertools.pairwise(self._cuts)]


def by_partition(rows: pl.DataFrame, schema: TableSchema) -> Iterator[tuple[Partition, pl.DataFrame]]:
    """The rows of each partition, in their order."""
    positions = schema.positions(schema.partitioned_by)
    if not positions:
        yield (), rows
        return
    names = [rows.columns[position] for position in positions]
    values = rows.select(names).unique(maintain_order=True)
    texts = [export.to_strings(column, schema.fields[p].type) for column, p in zip(values, positions, strict=True)]
    groups = rows.partition_by(names, maintain_order=True) if values.height > 1 else [rows] * values.height
    yield from zip(zip(*texts, strict=True), groups, strict=True)


def history_entry(version: int, timestamp: dt.datetime, edits: Sequence[Edit]) -> HistoryEntry:
    """How the history shows a commit. That of several statements is a TRANSACTION, which lists them."""
    names = [edit.operation.value for edit in edits]
    operation, parameters = "TRANSACTION", {"operations": json.dumps(names)}
    if len(edits) == 1:
        operation, parameters = names[0], dict(edits[0].parameters)
        if edits[0].operation in (Operation.INSERT, Operation.OVERWRITE):
            operation, parameters["mode"] = operation.split()
    metrics: dict[str, int] = {}
    for name, count in itertools.chain.from_iterable(edit.metrics.items() for edit in edits):
        metrics[name] = metrics.get(name, 0) + count
    return HistoryEntry(version, timestamp, operation, parameters, {k: str(v) for k, v in metrics.items()}, "sqlmr")
