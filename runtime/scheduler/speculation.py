"""Speculation: finds the workers that have gone silent, and the attempts that deserve a backup."""

import statistics
import time
import weakref
from collections import Counter

from sqlmr.runtime.scheduler.executor import Attempt, ClusterView
from sqlmr.runtime.scheduler.task_sets import TaskSet

# An attempt is a straggler once it has run so many times as long as its stage's median task, and so many seconds.
_STRAGGLER_TIMES = 4
_STRAGGLER_SECONDS = 2.0
# A worker is silent after so many seconds without a heartbeat. Dask spaces heartbeats out as a cluster grows.
_SILENT_SECONDS = 3.0
_SILENT_SECONDS_PER_WORKER = 0.025
_MOST_ATTEMPTS_AT_ONCE = 3
# A healthy worker hands over an attempt's outcome within so many seconds, unless it is very large.
_DELIVERY_SECONDS = 1.0
_MOST_DOUBLINGS = 6


class Speculator:
    """`silent` are the workers that are frozen or cut off, as far as can be told.

    They are `unavailable` for tasks, and so are those that retire, which can take long if their heir is silent. The
    others are `healthy`.
    """

    def __init__(self) -> None:
        self.silent: set[str] = set()
        self.unavailable: set[str] = set()
        self.healthy: tuple[str, ...] = ()
        self._view = ClusterView()
        self._false_alarms: Counter[str] = Counter()
        self._since: dict[str, float] = {}
        self._has_result_since: weakref.WeakKeyDictionary[Attempt, float] = weakref.WeakKeyDictionary()

    def observe(self, view: ClusterView) -> None:
        """A worker that comes back was only busy, as with a function that holds the GIL, and gets twice as long.

        A view without workers, as when the scheduler is slow to answer, says nothing about any of them.
        """
        if not view.silence:
            return
        patience = _SILENT_SECONDS + _SILENT_SECONDS_PER_WORKER * len(view.silence)
        silent = {worker for worker, gap in view.silence.items() if gap > patience * 2 ** self._false_alarms[worker]}
        self._false_alarms.update(self.silent - silent)
        self.silent, self.unavailable = silent, silent.union(view.retiring)
        self.healthy = tuple(sorted(view.silence.keys() - self.unavailable))
        now = time.monotonic()
        self._since = {key: self._since.get(key, now) for key in view.assigned}
        self._view = view

    def is_stuck(self, attempt: Attempt, failures: int) -> bool:
        """Whether an unavailable worker has it, or a silent one may have its outcome.

        Nothing says who has an outcome, so one that is overdue counts. Each of its task's `failures` doubles the wait.
        """
        if worker := self._view.assigned.get(attempt.key):
            return worker in self.unavailable
        if not attempt.has_result:
            self._has_result_since.pop(attempt, None)
            return False
        now = time.monotonic()
        waited = now - self._has_result_since.setdefault(attempt, now)
        return bool(self.silent) and waited > _DELIVERY_SECONDS * 2 ** min(failures, _MOST_DOUBLINGS)

    def idle_workers(self) -> list[str]:
        return [worker for worker in self._view.idle if worker not in self.unavailable]

    def stragglers(self, tasks: TaskSet) -> list[int]:
        """The tasks whose attempts have all taken far longer than the set's finished ones did."""
        if not tasks.seconds:
            return []
        now = time.monotonic()
        usual = max(_STRAGGLER_TIMES * statistics.median(tasks.seconds), _STRAGGLER_SECONDS)
        return [
            index
            for index, attempts in tasks.running.items()
            if len(attempts) < _MOST_ATTEMPTS_AT_ONCE
            and all(now - self._since.get(attempt.key, now) > usual * len(attempts) for attempt in attempts)
        ]
