"""The map side of a shuffle: turns a task's rows into blocks, a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from sqlmr.compiler.planner.stages import Shuffle, working_bytes
from sqlmr.runtime.kernels.sizes import size_of
from sqlmr.runtime.shuffle.blocks import Block, compacted, concatenated
from sqlmr.runtime.shuffle.partitioning import bucket_of, cut


class OutputWriter:
    """Collects rows up to `batch_bytes`, passes them through `finish`, cuts them into buckets, and has them kept.

    `keep` takes pairs of a bucket and a block, and gives those that are now stored.
    """

    def __init__(
        self,
        batch_bytes: float,
        finish: Callable[[pl.DataFrame], pl.DataFrame],
        shuffle: Shuffle | None,
        keep: Callable[[list[tuple[int, Block]]], Iterable[tuple[int, Block]]],
    ) -> None:
        self._batch_bytes, self._finish, self._shuffle, self._keep = batch_bytes, finish, shuffle, keep
        self._pending: list[pl.DataFrame] = []
        self._pending_bytes = 0.0
        self.blocks: dict[int, list[Block]] = defaultdict(list)
        self.rows = np.zeros(shuffle.buckets if shuffle else 1, np.int64)
        self.bytes = np.zeros_like(self.rows)
        self.spilled = 0

    def add(self, rows: pl.DataFrame) -> None:
        """A frame of very wide rows is taken in slices."""
        size = working_bytes(rows.height, size_of(rows)) if self._shuffle else size_of(rows)
        parts = int(size // self._batch_bytes) + 1
        for part in rows.iter_slices(-(-rows.height // parts)) if rows.height else ():
            if self._pending_bytes + size // parts > self._batch_bytes:
                self.flush()
            self._pending.append(part)
            self._pending_bytes += size // parts

    def flush(self) -> None:
        """No block has rows from both before and after this, so each block is sorted if the runs between are."""
        if not self._pending:
            return
        rows = concatenated(self._pending)
        self._pending, self._pending_bytes = [], 0
        rows = compacted(self._finish(rows))
        buckets = cut(rows, bucket_of(rows, self._shuffle)) if self._shuffle else {0: rows}
        blocks = [(bucket, Block.of(part)) for bucket, part in buckets.items()]
        for bucket, block in blocks:
            self.rows[bucket] += block.rows
            self.bytes[bucket] += block.size
        for bucket, kept in self._keep(blocks):
            self.blocks[bucket].append(kept)
            self.spilled += kept.size if kept.is_spilled else 0

    def discard(self) -> None:
        """Free the blocks now, though an error's traceback may keep this writer for longer."""
        self._pending.clear()
        self.blocks.clear()
