"""The partitions of a finished query. They stay where their tasks left them, and lost ones are computed again."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from sqlmr.runtime.execution.batches import batches_of
from sqlmr.runtime.execution.context import TASK_CONTEXT, TaskContext
from sqlmr.runtime.execution.status import TaskMetrics, TaskStatus
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.scheduler.executor import Executor, Task
from sqlmr.runtime.scheduler.lineage import MustRestart
from sqlmr.runtime.scheduler.task_scheduler import TaskScheduler
from sqlmr.runtime.scheduler.task_sets import Finished, TaskSet
from sqlmr.runtime.shuffle.blocks import Block, all_blocks
from sqlmr.runtime.shuffle.outputs import OutputRef
from sqlmr.runtime.shuffle.reader import ShuffleReader
from sqlmr.runtime.shuffle.store import STORE

_T = TypeVar("_T")

# So much of a partition is held in RAM by whoever fetches it, and so much passes through Dask's scheduler at once.
_FETCHED_BYTES = 256_000_000
_MESSAGE_BYTES = 64_000_000


class Partitions:
    """The outputs of a query's last stage, which live as long as this does. Any thread may use it."""

    def __init__(self, tasks: TaskSet, scheduler: TaskScheduler, executor: Executor | None) -> None:
        self._tasks, self._scheduler, self.executor = tasks, scheduler, executor
        self._lock = threading.Lock()
        self.count = tasks.count
        self._counts = {index: each.rows for index, each in tasks.finished.items()}
        self.rows = sum(self._counts.values())
        self.is_repeatable = tasks.is_repeatable
        self._is_beyond_repair = False

    @property
    def rollbacks(self) -> int:
        """Grows if a loss makes other partitions change too. What was read before then does not go with the rest."""
        return self._tasks.rollbacks

    @property
    def has_other_counts(self) -> bool:
        """Whether a partition that was computed again has another number of rows than it had."""
        return any(each.rows != self._counts[index] for index, each in self.snapshot().items())

    @property
    def is_usable(self) -> bool:
        """Not once the cluster is gone, or a partition is lost that only a new run of the whole query can replace."""
        return not self._is_beyond_repair and (self.executor is None or self.executor.is_connected)

    def blocks(self, index: int) -> list[Block]:
        """A whole partition, from one attempt of its task: another might give the rows in another order."""
        if self.executor is None or self.executor.reaches_workers:
            return self.apply(index, list, in_driver=True)[1]
        while True:
            first, (blocks, total) = self.apply(index, functools.partial(_next_message, 0))
            attempt, held = first, sum(block.size for block in blocks)
            while attempt == first and len(blocks) < total:
                attempt, (more, _) = self.apply(index, functools.partial(_next_message, len(blocks)))
                held += sum(block.size for block in more)
                blocks += more if held <= _FETCHED_BYTES else [STORE.spill(block, None, first) for block in more]
            if attempt == first:
                return blocks

    def apply(self, index: int, function: Callable[[list[Block]], _T], *, in_driver: bool = False) -> tuple[str, _T]:
        """A function of a partition's blocks, worked out where they lie; and the id of the output that they are."""
        finished = self._tasks.finished.get(index)
        if finished and finished.output.inline is not None:
            return finished.output.id, function(all_blocks(finished.output.inline))
        return cast(tuple[str, _T], self._probed([index], function, in_driver)[0])

    def apply_to_each(self, function: Callable[[list[Block]], _T]) -> list[_T]:
        """A function of each partition's blocks, worked out on all workers at once."""
        return [value for _, value in self._probed(range(self.count), function, False)]

    def _probed(self, indexes: Sequence[int], function: Callable[[list[Block]], Any], in_driver: bool) -> list[Any]:
        with self._lock:
            probe = _Probe(self._tasks, indexes, function, in_driver)
            self._complete(lambda: False, probe)
            return probe.values

    def current(self, index: int, suspect: str | None, is_cancelled: Callable[[], bool]) -> Finished:
        """Where a partition is now. A reader that could not fetch it names the output that it tried."""
        with self._lock:
            finished = self._tasks.finished.get(index)
            if finished and finished.output.location and finished.output.id == suspect:
                self._scheduler.suspect(self._tasks, index)
            self._complete(is_cancelled)
            return self._tasks.finished[index]

    def snapshot(self) -> dict[int, Finished]:
        return self._tasks.finished.copy()

    def _complete(self, is_cancelled: Callable[[], bool], *readers: TaskSet) -> None:
        """All lost partitions are computed together, since their inputs are dropped afterwards.

        One at a time, each would run those inputs again, and if they cannot be repeated, withdraw the others.
        """
        demand = {tasks: range(tasks.count) for tasks in (*readers, self._tasks)}
        try:
            self._scheduler.complete(demand, [self._tasks], is_cancelled)
        except MustRestart:
            self._is_beyond_repair = True
            self._tasks.rollbacks += 1
            raise
        finally:
            self._scheduler.release_all(but=[self._tasks])


class _Probe(TaskSet):
    """A task for each of some partitions, which applies a function to it."""

    def __init__(
        self, source: TaskSet, partitions: Sequence[int], function: Callable[[list[Block]], Any], in_driver: bool
    ) -> None:
        super().__init__("fetch", len(partitions), [source])
        self._source, self._partitions, self._function, self._in_driver = source, partitions, function, in_driver
        self.values: list[Any] = [None] * len(partitions)

    def reads(self, index: int) -> list[tuple[TaskSet, range]]:
        return [(self._source, range(self._partitions[index], self._partitions[index] + 1))]

    def tasks(self, indexes: Sequence[int], spent: frozenset[str]) -> list[Task]:
        return [self._task_for(self._source.finished[self._partitions[index]].output) for index in indexes]

    def _task_for(self, output: OutputRef) -> Task:
        workers = (output.location.worker,) if output.location else ()
        return Task(_apply, self._function, (output,), workers, for_driver=self._in_driver or not workers)

    def on_finish(self, index: int, status: TaskStatus) -> None:
        self.values[index] = status.value


def blocks_of(output: OutputRef, context: TaskContext) -> list[Block]:
    """A partition's blocks, from this process or from the worker that has them."""
    spill = functools.partial(STORE.spill, folder=context.scratch, owner=output.id)
    return list(ShuffleReader(_FETCHED_BYTES, spill, context.tls, context.is_cancelled).read([output], range(1))[0])


def _apply(function: Callable[[list[Block]], Any], output: OutputRef) -> TaskStatus:
    with translating_errors():
        value = function(blocks_of(output, TASK_CONTEXT.get()))
        return TaskStatus(OutputRef(output.id, inline={}), value=(output.id, value))


def _next_message(start: int, blocks: list[Block]) -> tuple[list[Block], int]:
    """Some blocks from that place on, and how many there are in all."""
    return next(batches_of(blocks[start:], _MESSAGE_BYTES), []), len(blocks)


class CachedTasks(TaskSet):
    """Another query's partitions, as an input of this one. A task of this set only finds a lost partition again."""

    def __init__(self, partitions: Partitions) -> None:
        super().__init__("cached", partitions.count)
        self._partitions, self._rollbacks = partitions, partitions.rollbacks
        self.is_repeatable = partitions.is_repeatable
        for index, each in partitions.snapshot().items():
            self.finished[index] = Finished(each.output, each.rows, each.bytes, None)
            self.published[index] = each.output.id

    def tasks(self, indexes: Sequence[int], spent: frozenset[str]) -> list[Task]:
        return [Task(CachedTasks._find_again, self, (index,), for_driver=True) for index in indexes]

    def _find_again(self, index: int) -> TaskStatus:
        found = self._partitions.current(index, self.published.get(index), TASK_CONTEXT.get().is_cancelled)
        if self._partitions.rollbacks != self._rollbacks:
            raise MustRestart
        return TaskStatus(found.output, TaskMetrics(0, np.array([found.rows]), np.array([found.bytes]), 0))
