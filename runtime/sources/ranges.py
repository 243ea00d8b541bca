"""Gives each task a range of a key, for files whose row groups already hold narrow ranges of it.

A task reads the row groups that overlap its range, and keeps the rows within it. That stands in for a shuffle.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from sqlmr.compiler.algebra.scalars import Literal
from sqlmr.compiler.catalog import Partitioning, Storage
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.calendars import within_calendar
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.literals import expression_of
from sqlmr.runtime.sources.pruning import Zone, is_ordered
from sqlmr.runtime.sources.table import BaseTable, collected, even_ranges

if TYPE_CHECKING:
    from sqlmr.runtime.sources.file_table import FileTable

# No task may read more than so many times an even share.
_MOST_READ = 1.6


class Run(NamedTuple):
    """Neighbouring rows of the part with this number."""

    part: int
    start: int
    stop: int


# A row group, its bounds, and whether it may have a NULL.
Zoned = tuple[Run, Zone, bool]


def natural_bounds(table: FileTable, position: int, tasks: int) -> tuple[Any, ...] | None:
    """Each is the last key of a range. A sorted table can be cut inside a row group."""
    if table.order[:1] == (position,):
        lasts = [table.split([position], stop - 1, stop) for _, stop in even_ranges(table.rows, tasks)[:-1]]
        keys = pl.concat(map(collected, lasts)).to_series()
        return tuple(within_calendar(keys).drop_nulls().unique(maintain_order=True))
    groups = table.zoned_runs(position) if is_ordered(table.fields[position].type) else None
    highs = sorted((zone[1], run.stop - run.start) for run, zone, _ in groups or () if zone)
    if len(highs) < tasks:
        return None
    totals = list(itertools.accumulate(rows for _, rows in highs))
    return tuple(highs[bisect.bisect_left(totals, totals[-1] * n / tasks)][0] for n in range(1, tasks))


def by_ranges(table: FileTable, position: int, bounds: tuple[Any, ...]) -> BaseTable | None:
    groups = table.zoned_runs(position) if is_ordered(table.fields[position].type) else None
    if not groups:
        return None
    ends = 2 * max(run.stop - run.start for run, _, _ in groups) if table.order[:1] == (position,) else 0
    shares: list[list[Run]] = [[] for _ in range(len(bounds) + 1)]
    most_rows, read = _MOST_READ * table.rows / len(shares) + ends, 0
    for run, zone, has_nulls in groups:
        first, last = (bisect.bisect_left(bounds, end) for end in zone) if zone else (0, len(bounds))
        read += (run.stop - run.start) * (last + 1 - first)
        if read > most_rows * len(shares):  # soon so for a key that the files are not laid out by
            return None
        for share in [shares[n] for n in {*range(first, last + 1), *[len(bounds)] * has_nulls}]:
            joins = share and (share[-1].part, share[-1].stop) == (run.part, run.start)
            share.append(run._replace(start=share.pop().start) if joins else run)
    tables = [table.with_runs(share) for share in shares]
    if max(each.rows for each in tables) > most_rows:
        return None
    return _Ranged(table, tables, Partitioning(len(tables), (position,), bounds))


@dataclass(frozen=True)
class _InRange:
    """The key is the split's column at `place`. NULLs belong to the last range."""

    split: Split
    place: int
    above: Literal | None
    up_to: Literal | None

    def read(self) -> pl.LazyFrame:
        rows = self.split.read()
        key = pl.col(rows.collect_schema().names()[self.place])
        tests = [key <= expression_of(self.up_to)] if self.up_to else []
        if self.above:
            tests.append(
                key > expression_of(self.above) if self.up_to else (key > expression_of(self.above)) | key.is_null()
            )
        # As a column, the test stays out of the scan, where it would slow the decoding of rows that nearly all pass.
        return rows.with_columns(pl.all_horizontal(tests).alias(name := temporary())).filter(name).drop(name)

    def check(self) -> None:
        self.split.check()


class _Ranged(BaseTable):
    def __init__(self, table: FileTable, shares: Sequence[FileTable], partitioning: Partitioning) -> None:
        super().__init__(table.name, table.fields, table.rows)
        self._table, self._shares = table, shares
        [self._key], self._bounds = partitioning.positions, partitioning.bounds or ()
        self.partitioning, self.order = partitioning, table.order
        self.access = f"{table.access}, " * bool(table.access) + f"in ranges of {table.fields[self._key].name}"

    def width(self, position: int) -> float:
        return self._table.width(position)

    def storage(self, positions: Sequence[int]) -> Storage:
        return self._table.storage(positions)

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        return self._table.split(positions, start, stop)

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        ends = itertools.pairwise(
            [None, *[Literal(bound, self.fields[self._key].type) for bound in self._bounds], None]
        )
        return [
            _InRange(share.split(positions, 0, share.rows), positions.index(self._key), *own)
            for share, own in zip(self._shares, ends, strict=True)
        ]
