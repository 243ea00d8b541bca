"""Task sets: the tasks of a stage, with what has become of each. Together they are a query's lineage."""

from __future__ import annotations

import abc
import uuid
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.scheduler.executor import Attempt, Task
from sqlmr.runtime.shuffle.outputs import OutputRef


@dataclass(frozen=True)
class Finished:
    """A task's output, and the attempt that holds it on its worker. An inline output needs none."""

    output: OutputRef
    rows: int
    bytes: int
    holder: Attempt | None


class TaskSet(abc.ABC):
    """`finished` has the tasks whose outputs are at hand, and `running` the attempts of those that have started.

    `published` has the id of the output that readers may have seen, which outlasts its loss. `rollbacks` counts the
    times that published outputs were withdrawn, because their inputs had changed.
    """

    # Whether a task that is run again on the same rows gives the same rows.
    is_repeatable = True

    def __init__(self, name: str, count: int, inputs: Sequence[TaskSet] = ()) -> None:
        self.name, self.count, self.id = name, count, uuid.uuid4().hex
        self.inputs = list(inputs)
        self.readers: weakref.WeakSet[TaskSet] = weakref.WeakSet()
        for source in inputs:
            source.readers.add(self)
        self.finished: dict[int, Finished] = {}
        self.running: dict[int, list[Attempt]] = {}
        self.published: dict[int, str] = {}
        self.seconds: list[float] = []
        self.failures: Counter[int] = Counter()
        self.rollbacks = 0
        # For a stage whose number of rows has shaped the plan, those of each task.
        self.decisive_rows: dict[int, int] = {}
        # Whether a reader has forgotten its lineage, and so can no longer be rolled back.
        self.has_detached_readers = False
        # Whether it has forgotten its own, and so can no longer be run.
        self.is_detached = False

    @abc.abstractmethod
    def tasks(self, indexes: Sequence[int], spent: frozenset[str]) -> list[Task]:
        """Called once all that they read has finished. `spent` has the ids of the sets that nobody still reads."""

    def reads(self, index: int) -> list[tuple[TaskSet, range]]:
        """The tasks of other sets whose outputs a task reads."""
        return []

    def on_start(self, index: int) -> None:  # noqa: B027
        """An attempt of a task starts: the first, or any later one."""

    def on_finish(self, index: int, status: TaskStatus) -> None:  # noqa: B027
        """An attempt of a task has won."""

    def has(self, indexes: range) -> bool:
        return len(self.finished) >= len(indexes) and all(index in self.finished for index in indexes)

    @property
    def is_complete(self) -> bool:
        return self.has(range(self.count))

    def detach(self) -> None:
        """Forget the lineage of outputs that cannot be lost, so that a long recursion keeps only its last round."""
        for source in self.inputs:
            source.has_detached_readers = True
            source.readers.discard(self)
        self.inputs, self.is_detached = [], True
