"""A query's rows. They stay where their tasks left them, and come to the client a partition at a time."""

import abc
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.relations import Columns
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import ClusterError
from sqlmr.runtime.execution.batches import frames_of
from sqlmr.runtime.execution.tasks import no_rows
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.scheduler.partitions import Partitions
from sqlmr.runtime.shuffle.blocks import Block, concatenated


class Rows(abc.ABC):
    count: int

    @abc.abstractmethod
    def frames(self) -> Iterator[pl.DataFrame]:
        """At least one, in order. Their columns are named by position."""

    def whole(self) -> pl.DataFrame:
        return concatenated(list(self.frames()))

    def tail(self, rows: int) -> pl.DataFrame:
        return self.whole().tail(rows)

    def to_dask(self, names: Sequence[str], types: Sequence[Type]) -> Any:
        from sqlmr.runtime.cluster.results import Shape, frame_of_blocks

        rows = self.whole()
        return frame_of_blocks([Block.of(rows)], Shape(rows.columns, names, types))


class FrameRows(Rows):
    """Rows that the client already has."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame, self.count = frame, frame.height

    def frames(self) -> Iterator[pl.DataFrame]:
        yield self._frame


class QueryRows(Rows):
    """The rows in a query's partitions.

    A partition that is lost is computed again, unless it might then not fit those that have been read or counted.
    """

    def __init__(self, columns: Columns, partitions: Partitions) -> None:
        self._columns, self._partitions = columns, partitions
        self.count = partitions.rows
        self._rollbacks_at_first_read: int | None = None

    def frames(self) -> Iterator[pl.DataFrame]:
        is_empty = True
        for frame in frames_of(self._blocks()):
            is_empty = False
            yield self._numbered(frame)
        if is_empty:
            yield self._numbered(no_rows(self._columns))

    def _blocks(self) -> Iterator[Block]:
        for index in range(self._partitions.count):
            blocks = self._partitions.blocks(index)
            self._check_unchanged()
            yield from blocks
            del blocks  # before the next partition comes

    def tail(self, rows: int) -> pl.DataFrame:
        """Only those rows come to the client."""
        blocks: list[Block] = []
        for index in reversed(range(self._partitions.count)):
            if (missing := rows - sum(block.rows for block in blocks)) > 0:
                blocks[:0] = self._partitions.apply(index, functools.partial(_last_rows, missing))[1]
                self._check_unchanged()
        return self._joined(blocks)

    def to_dask(self, names: Sequence[str], types: Sequence[Type]) -> Any:
        from sqlmr.runtime.cluster.results import Shape, frame_of_partitions

        frame = frame_of_partitions(self._partitions, Shape(list(map(name_of, self._columns)), names, types))
        self._check_unchanged()
        return frame

    def sample(self, rows: int) -> pl.DataFrame:
        """About so many rows, from the start of each block; all, if there are no more."""
        each = rows // self._partitions.count if self.count > rows else None
        first_rows = functools.partial(_first_rows, each)
        return self._joined(
            [b for index in range(self._partitions.count) for b in self._partitions.apply(index, first_rows)[1]]
        )

    def _joined(self, blocks: Sequence[Block]) -> pl.DataFrame:
        return concatenated([self._numbered(frame) for frame in [*map(Block.frame, blocks), no_rows(self._columns)]])

    def _numbered(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([frame.get_column(name_of(c)).alias(str(n)) for n, c in enumerate(self._columns)])

    def _check_unchanged(self) -> None:
        if self._rollbacks_at_first_read is None:
            self._rollbacks_at_first_read = self._partitions.rollbacks
        if self._partitions.rollbacks != self._rollbacks_at_first_read or self._partitions.has_other_counts:
            raise ClusterError(
                "A worker was lost while this result was being read, and its rows came out differently the second "
                "time, as those of random() or of ties do. Run the query again."
            )


def _last_rows(rows: int, blocks: list[Block]) -> list[Block]:
    last: list[Block] = []
    for block in reversed(blocks):
        if rows > 0:
            last.insert(0, Block.of(block.frame().tail(rows)))
            rows -= block.rows
    return last


def _first_rows(rows: int | None, blocks: list[Block]) -> list[Block]:
    return blocks if rows is None else [Block.of(block.frame().head(rows // len(blocks) + 1)) for block in blocks]
