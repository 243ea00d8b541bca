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
from sqlmr.runtime.jobs import Executor, Job, Key
from sqlmr.runtime.kernels.dtypes import col
from sqlmr.runtime.outputs import Held, Metrics, Output, concatenated, shards_of
from sqlmr.runtime.store import Shard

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


class Rows(abc.ABC):
    count: int

    @abc.abstractmethod
    def frames(self) -> Iterator[pl.DataFrame]:
        """At least one, in order. Their columns are named by position."""

    def whole(self) -> pl.DataFrame:
        return concatenated(list(self.frames()))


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
                yield shard.frame().select(col(column).alias(str(n)) for n, column in enumerate(self._columns))

    def _fetched(self, key: Key) -> Iterator[Shard]:
        """A task that is run again may give its rows in another order, so all must come from one attempt."""
        stop, attempts = threading.Event(), []
        for place in itertools.count():
            job = Job(f"fetch-{uuid.uuid4().hex}", _shard_at, (place,), (key,))
            handles = self._executor.submit([job], [job.key], self._handles, stop)
            [(metrics, shards)] = self._executor.results([handles[job.key]], stop)
            self._executor.release(handles.values())
            attempts.append(metrics)
            if metrics != attempts[0]:
                raise ClusterError("A worker was lost while its rows were being read. Run the query again.")
            yield from shards
            if place + 1 == metrics.shards:
                return
