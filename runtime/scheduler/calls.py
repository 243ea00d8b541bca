"""Tasks that are plain calls, and no part of a stage."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlmr.runtime.execution.dependencies import dependencies_of
from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.scheduler.executor import Task
from sqlmr.runtime.scheduler.task_sets import TaskSet
from sqlmr.runtime.shuffle.outputs import OutputRef
from sqlmr.runtime.shuffle.threads import overlapped
from sqlmr.runtime.sources.placement import PlacedCall

_CALLS_PER_TASK = 8


class CallTasks(TaskSet):
    """Each task has a few calls that can run on the same hosts, or else one that has dependencies."""

    def __init__(self, name: str, calls: Sequence[PlacedCall]) -> None:
        by_hosts: dict[frozenset[str] | None, list[int]] = {}
        for number, (_, locality) in enumerate(calls):
            by_hosts.setdefault(locality.hosts if locality else None, []).append(number)
        self._calls = calls
        size = 1 if dependencies_of(call for call, _ in calls) else _CALLS_PER_TASK
        self._batches = [
            numbers[start : start + size] for numbers in by_hosts.values() for start in range(0, len(numbers), size)
        ]
        super().__init__(name, len(self._batches))
        self._values: dict[int, Any] = {}

    def tasks(self, indexes: Sequence[int], spent: frozenset[str]) -> list[Task]:
        return [_task_for([self._calls[number] for number in self._batches[index]]) for index in indexes]

    def on_finish(self, index: int, status: TaskStatus) -> None:
        self._values.update(zip(self._batches[index], status.value, strict=True))

    def values(self) -> list[Any]:
        """Those of all calls, in order."""
        return [self._values[number] for number in range(len(self._calls))]


def _task_for(batch: Sequence[PlacedCall]) -> Task:
    calls = [call for call, _ in batch]
    return Task(_call_all, None, (calls,), locality=batch[0][1], dependencies=dependencies_of(calls))


def _call_all(shared: None, calls: Sequence[Callable[[], Any]]) -> TaskStatus:
    with translating_errors():
        return TaskStatus(OutputRef("calls", inline={}), value=list(overlapped(calls)))
