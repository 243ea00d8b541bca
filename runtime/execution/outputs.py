"""What jobs hand to each other, and how a task produces it a batch at a time."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from sqlmr.compiler.algebra.relations import Columns
from sqlmr.compiler.planner.stages import Shuffle
from sqlmr.runtime.shuffle.buckets import frequent_hashes, into_buckets
from sqlmr.runtime.shuffle.store import Shard, size_of

_MOST_FREQUENT = 32


class Metrics(NamedTuple):
    """What one task did. `rows` has a number for each bucket, and `frequent` the rows of its commonest keys."""

    seconds: float
    rows: tuple[int, ...]
    bytes: int
    spilled: int
    shards: int
    frequent: dict[int, float]


@dataclass(frozen=True)
class Output:
    """One task's rows, in buckets. Without a shuffle there is one."""

    buckets: Sequence[Sequence[Shard]]
    metrics: Metrics | None = None


# A job's result.
Held = list[Output]


def shards_of(held: Held, bucket: int) -> list[Shard]:
    """In the order of their rows. There is always one, if only to give the columns."""
    return [shard for output in held for shard in output.buckets[bucket]]


def concatenated(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    filled = [frame for frame in frames if frame.height]
    return pl.concat(filled, rechunk=False) if len(filled) > 1 else (filled or frames)[0]


# Takes one batch's shard for each bucket. Returns them as they are now kept, or nothing if they have left.
Sink = Callable[[list[Shard]], list[Shard]]


class Writer:
    """Collects rows up to `batch_bytes`, passes them through `finish`, cuts them into buckets and sinks them."""

    def __init__(
        self,
        empty: pl.DataFrame,
        batch_bytes: float,
        finish: Callable[[pl.DataFrame], pl.DataFrame],
        shuffle: Shuffle | None,
        counted: Columns,
        sink: Sink,
    ) -> None:
        self._empty, self._batch_bytes, self._finish = empty, batch_bytes, finish
        self._shuffle, self._counted, self._sink = shuffle, counted, sink
        self._started = time.perf_counter()
        self._pending: list[pl.DataFrame] = []
        self._pending_bytes = self._bytes = self._batches = 0
        self._rows = [0] * (shuffle.buckets if shuffle else 1)
        self._kept: list[list[Shard]] = [[] for _ in self._rows]
        self._frequent: Counter[int] = Counter()

    def add(self, rows: pl.DataFrame) -> None:
        """A frame of very wide rows is taken in slices."""
        size = size_of(rows)
        parts = int(size // self._batch_bytes) + 1
        for part in rows.iter_slices(-(-rows.height // parts)) if rows.height else ():
            self._pending.append(part)
            self._pending_bytes += size // parts
            if self._pending_bytes >= self._batch_bytes / 2:
                self._flush()

    def end_run(self) -> None:
        """No shard has rows from both before and after this, so each is sorted if the runs are."""
        if self._pending:
            self._flush()

    def close(self) -> Output:
        if not self._batches:
            self._flush()
        kept = [shard for bucket in self._kept for shard in bucket]
        spilled = sum(shard.size for shard in kept if shard.is_spilled)
        frequent = {key: float(rows) for key, rows in self._frequent.most_common(_MOST_FREQUENT)}
        seconds = time.perf_counter() - self._started
        return Output(self._kept, Metrics(seconds, tuple(self._rows), self._bytes, spilled, len(kept), frequent))

    def _flush(self) -> None:
        rows = self._finish(concatenated([*self._pending, self._empty]))
        self._pending, self._pending_bytes = [], 0
        if self._counted:
            self._frequent.update(frequent_hashes(rows, self._counted))
        shards = [Shard.of(bucket) for bucket in (into_buckets(rows, self._shuffle) if self._shuffle else [rows])]
        for bucket, shard in enumerate(shards):
            self._rows[bucket] += shard.rows
            self._bytes += shard.size
        for kept, shard in zip(self._kept, self._sink(shards), strict=False):
            if shard.rows or not kept:
                kept.append(shard)
        self._batches += 1
