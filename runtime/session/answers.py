"""A query's rows. They stay where their tasks left them, and come to the client a shard at a time."""

import abc
import functools
import itertools
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.relations import Columns
from sqlmr.errors import ClusterError
from sqlmr.runtime.execution.outputs import Held, Metrics, Output, concatenated, shards_of
from sqlmr.runtime.kernels.dtypes import col
from sqlmr.runtime.scheduler.jobs import Executor, Job, Key
from sqlmr.runtime.shuffle.store import Shard

# An answer of up to so many bytes comes at once, and no longer needs the cluster.
_SMALL_BYTES = 64_000_000


def summary(tasks: int) -> Callable[[Held], Held]:
    """A function that gives a task's output if it is small, and else only its metrics."""
    return functools.partial(_if_small, _SMALL_BYTES / tasks)


def _if_small(most: float, held: Held) -> Held:
    [output] = held
    return held if output.metrics and output.metrics.bytes <= most else [Output((), output.metrics)]


def _shard_at(place: int, held: Held) -> tuple[Metrics | None, Sequence[Shard]]:
    return held[0].metrics, shards_of(held, 0)[place : place + 1]


def _last_rows(rows: int, held: Held) -> Shard:
    parts: list[pl.DataFrame] = []
    for shard in reversed(shards_of(held, 0)):
        if not parts or sum(map(len, parts)) < rows:
            parts.insert(0, shard.frame().tail(rows))
    return Shard.of(concatenated(parts).tail(rows))


def _first_rows(rows: int, held: Held) -> Shard:
    shards = shards_of(held, 0)
    return Shard.of(concatenated([shard.frame().head(rows // len(shards) + 1) for shard in shards]))


def _numbered(shard: Shard, columns: Columns) -> pl.DataFrame:
    return shard.frame().select(col(column).alias(str(n)) for n, column in enumerate(columns))


def _ask(
    executor: Executor, question: Callable[[Held], Any], keys: Sequence[Key], known: Mapping[Key, Any]
) -> list[Any]:
    """The answer for each output, worked out where that lies."""
    stop = threading.Event()
    jobs = [Job(f"fetch-{uuid.uuid4().hex}", question, (), (key,)) for key in keys]
    handles = executor.submit(jobs, [job.key for job in jobs], known, stop)
    try:
        return executor.results(list(handles.values()), stop)
    finally:
        executor.release(handles.values())


class Kept:
    """A query's partitions, which stay where they are for as long as this lives. Lost ones are computed again."""

    def __init__(
        self, columns: Columns, metrics: Sequence[Metrics], handles: Mapping[Key, Any], executor: Executor
    ) -> None:
        self._columns, self.handles, self.keys, self.executor = columns, handles, list(handles), executor
        self.count = sum(sum(each.rows) for each in metrics)

    @property
    def is_alive(self) -> bool:
        return all(getattr(handle, "status", "") not in ("cancelled", "error") for handle in self.handles.values())

    def sample(self, rows: int) -> pl.DataFrame:
        """All rows, if there are no more than so many."""
        each = rows // len(self.keys) if self.count > rows else 2**31
        shards = _ask(self.executor, functools.partial(_first_rows, each), self.keys, self.handles)
        return concatenated([_numbered(shard, self._columns) for shard in shards])


class Rows(abc.ABC):
    count: int

    @abc.abstractmethod
    def frames(self) -> Iterator[pl.DataFrame]:
        """At least one, in order. Their columns are named by position."""

    def whole(self) -> pl.DataFrame:
        return concatenated(list(self.frames()))

    def tail(self, rows: int) -> pl.DataFrame:
        return self.whole().tail(rows)


class InHand(Rows):
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame, self.count = frame, frame.height

    def frames(self) -> Iterator[pl.DataFrame]:
        yield self._frame


class TaskOutputs(Rows):
    def __init__(self, columns: Columns, first: Sequence[Held], handles: Mapping[Key, Any], executor: Executor) -> None:
        """`first` has each task's output or its summary, and `handles` keeps the outputs themselves."""
        self._columns, self._executor = columns, executor
        self._outputs = [(key, output) for key, [output] in zip(handles, first, strict=True)]
        self._handles = {key: handles[key] for key, output in self._outputs if not output.buckets}
        executor.release(handle for key, handle in handles.items() if key not in self._handles)
        self.count = sum(sum(output.metrics.rows) for _, output in self._outputs if output.metrics)

    def frames(self) -> Iterator[pl.DataFrame]:
        for key, output in self._outputs:
            for shard in output.buckets[0] if output.buckets else self._fetched(key):
                yield _numbered(shard, self._columns)

    def tail(self, rows: int) -> pl.DataFrame:
        """Only those rows come to the client."""
        last = functools.partial(_last_rows, rows)
        parts: list[pl.DataFrame] = []
        for key, output in reversed(self._outputs):
            if not parts or sum(map(len, parts)) < rows:
                shard = last([output]) if output.buckets else _ask(self._executor, last, [key], self._handles)[0]
                parts.insert(0, _numbered(shard, self._columns))
        return concatenated(parts).tail(rows)

    def _fetched(self, key: Key) -> Iterator[Shard]:
        """A task that is run again may give its rows in another order, so all must come from one attempt."""
        attempts = []
        for place in itertools.count():
            [(metrics, shards)] = _ask(self._executor, functools.partial(_shard_at, place), [key], self._handles)
            attempts.append(metrics)
            if metrics != attempts[0]:
                raise ClusterError("A worker was lost while its rows were being read. Run the query again.")
            yield from shards
            if place + 1 == metrics.shards:
                return
