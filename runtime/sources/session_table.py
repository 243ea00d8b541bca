"""Tables that the client holds for a session: registered frames, and those that SQL makes without a database."""

import functools
import itertools
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.shuffle.blocks import Block, concatenated
from sqlmr.runtime.shuffle.store import LARGEST_SPILLED_BLOCK, STORE, StoragePolicy
from sqlmr.runtime.shuffle.threads import overlapped
from sqlmr.runtime.sources.columns import check_readable
from sqlmr.runtime.sources.table import BaseTable

# Each INSERT adds a chunk to the last block, and many small ones slow every scan.
_MOST_CHUNKS = 64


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
        return FrameSplit, (self._rows(),)

    def _rows(self) -> pl.DataFrame:
        return concatenated([block.frame(self.columns)[start:stop] for block, start, stop in self.ranges])


class SessionTable(BaseTable):
    """Its blocks are in the kernels' form, with a column for each field, named by its position."""

    def __init__(self, name: str, fields: tuple[Field, ...], blocks: Sequence[Block]) -> None:
        super().__init__(name, fields, sum(block.rows for block in blocks))
        self._blocks = blocks
        self._summaries: dict[int, _Summary] = {}
        self.origin, self.identity = uuid.uuid4().hex, (str(self.rows),)

    @staticmethod
    def of(name: str, fields: tuple[Field, ...], frames: Iterable[pl.DataFrame], budget: float) -> "SessionTable":
        """Rows stay in RAM while the process keeps no more than `budget` bytes of blocks, and the rest are spilled."""
        return SessionTable(name, fields, _stored(frames, budget))

    def extended(self, frames: Iterable[pl.DataFrame], budget: float) -> "SessionTable":
        """With more rows. Each INSERT is a source, named by the row that it ends at."""
        blocks = list(self._blocks)
        if blocks and not blocks[-1].is_spilled and blocks[-1].size < LARGEST_SPILLED_BLOCK:
            last, frames = blocks.pop().frame(), iter(frames)
            joined = pl.concat([last, *itertools.islice(frames, 1)], rechunk=last.n_chunks() > _MOST_CHUNKS)
            frames = itertools.chain([joined], frames)
        table = SessionTable(self.name, self.fields, [*blocks, *_stored(frames, budget)])
        table.origin = self.origin
        table.identity = self.identity + table.identity if table.rows > self.rows else self.identity
        return table

    def of_sources(self, sources: Sequence[str]) -> BaseTable:
        """The sources are consecutive INSERTs, so their rows are one range."""
        first = self.identity.index(sources[0])
        ranges = self._ranges(int(self.identity[first - 1]) if first else 0, int(sources[-1]))
        blocks = [
            block if stop - start == block.rows else Block.of(block.frame()[start:stop])
            for block, start, stop in ranges
        ]
        return SessionTable(self.name, self.fields, blocks)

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

    def _summary(self, position: int) -> "_Summary":
        if position not in self._summaries:
            parts = (block.frame([str(position)]).to_series() for block in self._blocks)
            self._summaries[position] = _Summary.of(parts, with_bounds=self.fields[position].type.is_exact)
        return self._summaries[position]


@dataclass(frozen=True)
class _Summary:
    """What one pass over a column tells."""

    bounds: tuple[Any, Any] | None
    has_nulls: bool
    size: float

    @staticmethod
    def of(parts: Iterator[pl.Series], *, with_bounds: bool) -> "_Summary":
        extremes: list[Any] = []
        has_nulls, size = False, 0.0
        for values in parts:
            has_nulls |= values.has_nulls()
            size += values.estimated_size()
            if with_bounds and values.count():
                extremes += [values.min(), values.max()]
        return _Summary((min(extremes), max(extremes)) if extremes else None, has_nulls, size)


def _stored(frames: Iterable[pl.DataFrame], budget: float) -> list[Block]:
    policy, owner = StoragePolicy("auto", budget), uuid.uuid4().hex
    blocks: list[Block] = []
    for block in map(Block.of, frames):
        if STORE.reserve(block, policy):
            blocks.append(block)
        else:
            pieces = block.slices(LARGEST_SPILLED_BLOCK)
            blocks += overlapped(functools.partial(STORE.spill, piece, None, owner) for piece in pieces)
    return blocks
