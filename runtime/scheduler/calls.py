"""Tasks that are plain calls, and no part of a stage."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.execution.threads import overlapped
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.scheduler.executor import Task
from sqlmr.runtime.scheduler.task_sets import TaskSet
from sqlmr.runtime.shuffle.outputs import OutputRef

_CALLS_PER_TASK = 8


class CallTasks(TaskSet):
    def __init__(self, name: str, calls: Sequence[Callable[[], Any]]) -> None:
        self._batches = [calls[start : start + _CALLS_PER_TASK] for start in range(0, len(calls), _CALLS_PER_TASK)]
        super().__init__(name, len(self._batches))
        self._values: dict[int, list[Any]] = {}

    def tasks(self, indexes: Sequence[int], spent: frozenset[str]) -> list[Task]:
        return [Task(_call_all, None, (self._batches[index],)) for index in indexes]

    def on_finish(self, index: int, status: TaskStatus) -> None:
        self._values[index] = status.value

    def values(self) -> list[Any]:
        """Those of all calls, in order."""
        return [value for index in range(self.count) for value in self._values[index]]


def _call_all(shared: None, calls: Sequence[Callable[[], Any]]) -> TaskStatus:
    with translating_errors():
        return TaskStatus(OutputRef("calls", inline={}), value=list(overlapped(calls)))
