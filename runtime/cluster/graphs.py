"""The task graph of a user's Dask DataFrame: which of its tasks a partition needs, and how they are run in process."""

import threading
from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import dask.threaded
import polars as pl
from dask.core import get_dependencies
from dask.sizeof import sizeof
from dask.task_spec import Alias, DataNode
from dask.typing import Key
from distributed import Client, Future

from sqlmr.errors import Error, SourceError
from sqlmr.runtime.execution.context import TASK_CONTEXT
from sqlmr.runtime.execution.dependencies import Dependencies

# Values that several partitions need are kept between tasks up to so many bytes in all, and small ones regardless.
_SHARED_BYTES = 256_000_000
_SMALL_VALUE = 100_000


def needed_tasks(tasks: Mapping[Any, Any], keys: Iterable[Key]) -> dict[Any, Any]:
    """Those that some keys depend on. Futures are left out, for the scheduler has them."""
    needed: dict[Any, Any] = {}
    pending = list(keys)
    while pending:
        key = pending.pop()
        if key not in needed and key in tasks and not isinstance(tasks[key], Future):
            needed[key] = tasks[key]
            pending += get_dependencies(tasks, key)
    return needed


def dependency_graph(wanted: Sequence[Dependencies]) -> dict[Any, Any]:
    """The tasks that they need, from all their graphs."""
    graphs = {id(each.graph): each.graph for each in wanted}
    merged: dict[Any, Any] = {}
    for graph in graphs.values():
        merged |= needed_tasks(graph, [key for each in wanted if each.graph is graph for key in each.keys])
    return merged


def failure_of(table: str, error: BaseException) -> SourceError:
    """For an error that a task of the user's graph raised. Its traceback is that of the cause."""
    failure = SourceError(f'Dask could not compute "{table}": {type(error).__name__}: {error}')
    failure.__cause__ = error
    return failure


class Graph:
    """`keys` are those of the frame's partitions, in order. With no `client`, it is run in this process."""

    def __init__(self, table: str, frame: Any, client: Client | None) -> None:
        self.table, self.client = table, client
        self.tasks: dict[Any, Any] = dict(frame.__dask_graph__())
        self.keys: list[Key] = [self._resolved(key) for key in frame.__dask_keys__()]
        self._lock = threading.Lock()
        self._readers: Counter[Key] | None = None
        self._shared: dict[Key, tuple[DataNode, int]] = {}

    @property
    def futures(self) -> list[Future[Any]]:
        return [task for task in self.tasks.values() if isinstance(task, Future)]

    @property
    def outside_keys(self) -> list[Key]:
        """Those whose values it expects a scheduler to have."""
        own = {key for key, task in self.tasks.items() if not isinstance(task, Future)}
        return list({*self.keys, *[each for key in own for each in get_dependencies(self.tasks, key)]} - own)

    @property
    def is_persisted(self) -> bool:
        return all(isinstance(self.tasks.get(key), Future) for key in self.keys)

    def count_roots(self, keys: Sequence[Key]) -> int:
        """How many tasks that depend on no other, such as reads of files, it takes to compute some keys."""
        needed = needed_tasks(self.tasks, keys)
        return sum(needed.keys().isdisjoint(get_dependencies(self.tasks, key)) for key in needed)

    def compute(self, keys: Sequence[Key]) -> Sequence[Any]:
        """Some partitions, in this process."""
        try:
            if self.client:
                return list(self.client.get(needed_tasks(self.tasks, keys), list(keys)))
            with self._lock:
                return self._compute_here(keys)
        except Error:
            raise
        except Exception as error:
            raise failure_of(self.table, error) from error

    def _compute_here(self, keys: Sequence[Key]) -> Sequence[Any]:
        """On all cores. What later partitions need too, such as a finished shuffle, is kept until they have had it."""
        if self._readers is None:
            self._readers = Counter(each for key in self.tasks for each in get_dependencies(self.tasks, key))
        readers, context = self._readers, TASK_CONTEXT.get()
        kept = {key: node for key, (node, _) in self._shared.items()}
        tasks = needed_tasks(ChainMap(kept, self.tasks), keys)
        # What is left of a value's readers after these are the later calls'.
        inside = Counter(each for key in tasks.keys() - kept for each in get_dependencies(self.tasks, key))
        readers.subtract(inside)

        def after_task(key: Key, value: Any, *_: Any) -> None:
            context.check_cancelled()
            if readers[key] > 0:
                self._keep(key, value)

        self._shared = {key: each for key, each in self._shared.items() if readers[key] > 0}
        callbacks = [(None, None, None, after_task, None)]
        return list(dask.threaded.get(tasks, list(keys), num_workers=pl.thread_pool_size(), callbacks=callbacks))

    def _keep(self, key: Key, value: Any) -> None:
        size = sizeof(value)
        if size <= _SMALL_VALUE or size + sum(each for _, each in self._shared.values()) <= _SHARED_BYTES:
            self._shared[key] = DataNode(key, value), size

    def _resolved(self, key: Key) -> Key:
        """An alias would be a task of its own, which Dask might run on another worker than the value's."""
        while isinstance(task := self.tasks.get(key), Alias) and task.target != key:
            key = task.target
        return key
