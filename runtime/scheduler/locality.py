"""Places the tasks that read files which only some hosts have.

A task names hosts and not workers, since a worker that is restarted has another address.
"""

import itertools
import time
from collections.abc import Collection
from dataclasses import replace

from sqlmr.errors import ClusterError
from sqlmr.runtime.scheduler.executor import ClusterView, Task
from sqlmr.runtime.sources.placement import Locality


def workers_for(locality: Locality, view: ClusterView, unavailable: Collection[str]) -> tuple[str, ...]:
    return tuple(worker for worker, host in view.hosts.items() if host in locality.hosts and worker not in unavailable)


def placed(task: Task, view: ClusterView, unavailable: Collection[str]) -> Task:
    """The task for the workers that can read its files. It has none if their hosts have no healthy one."""
    if task.locality is None:
        return task
    return replace(task, workers=workers_for(task.locality, view, unavailable), needs_workers=True)


class WaitingAttempt:
    """Stands in for an attempt until a host that has its files has a worker."""

    _numbers = itertools.count()
    has_result = False

    def __init__(self, locality: Locality, patience: float) -> None:
        self.key = f"waiting-{next(self._numbers)}"
        self._locality, self._deadline = locality, time.monotonic() + patience

    def can_start(self, view: ClusterView, unavailable: Collection[str]) -> bool:
        """Raises an error once it has waited too long."""
        if workers_for(self._locality, view, unavailable):
            return True
        if view.silence and time.monotonic() > self._deadline:  # a cluster with no workers has an error of its own
            raise ClusterError(
                f"{self._locality.path} is only on {', '.join(sorted(self._locality.hosts))}, where no worker answers. "
                "Start one there and run the query again, or wait longer for it with SET worker_wait."
            )
        return False

    def report_again(self) -> None:
        raise AssertionError("it holds no output")

    def release(self) -> None:
        """Nothing has started."""
