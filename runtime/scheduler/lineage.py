"""Walks a query's lineage: back to the tasks that must run, and forward to those that read an output."""

from collections.abc import Iterable, Mapping

from sqlmr.errors import ClusterError
from sqlmr.runtime.scheduler.task_sets import TaskSet


class MustRestart(ClusterError):
    """Rows that were computed again differ in a way that no rollback repairs. The whole query can be run again."""

    def __init__(self, message: str = "Workers keep failing, and this query cannot be repeated in part.") -> None:
        super().__init__(message)


def tasks_to_start(demand: Mapping[TaskSet, range]) -> tuple[dict[TaskSet, list[int]], set[TaskSet]]:
    """The tasks that the demand needs and whose inputs are at hand; and every set whose outputs it still needs."""
    ready: dict[TaskSet, list[int]] = {}
    has_all: dict[tuple[TaskSet, range], bool] = {}
    visited: set[tuple[TaskSet, int]] = set()
    pending: list[tuple[TaskSet, Iterable[int]]] = list(reversed(list(demand.items())))
    needed = set(demand)
    while pending:
        tasks, indexes = pending.pop()
        for index in indexes:
            if index in tasks.finished or (tasks, index) in visited:
                continue
            visited.add((tasks, index))
            needed.update(tasks.inputs)
            if index in tasks.running:
                continue
            reads = tasks.reads(index)
            for source, read in reads:
                if (source, read) not in has_all:
                    has_all[source, read] = source.has(read)
                    pending += [] if has_all[source, read] else [(source, read)]
            if all(has_all[each] for each in reads):
                ready.setdefault(tasks, []).append(index)
    return ready, needed


def readers_of(tasks: TaskSet, index: int) -> list[tuple[TaskSet, int]]:
    """The tasks that have read an output, or are reading it."""
    return [
        (reader, own)
        for reader in tasks.readers
        for own in reader.published.keys() | reader.running.keys()
        if any(source is tasks and index in indexes for source, indexes in reader.reads(own))
    ]
