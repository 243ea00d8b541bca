"""A cluster simulated in the driver's thread. It runs tasks in a random order, and its workers fail at random.

It behaves as Dask does: an output that is still wanted when its worker dies is computed again, unasked.
"""

import functools
import itertools
import types

from sqlmr.errors import Error
from sqlmr.runtime.execution.context import TASK_CONTEXT, TaskContext
from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.scheduler.executor import ClusterView
from sqlmr.runtime.shuffle.outputs import OUTPUTS, Location
from sqlmr.runtime.shuffle.transfer import FetchFailed

FAULTS = ("kill", "kill", "retire", "retire_empty_handed", "freeze", "evict")
_MOST_IDLE_STEPS = 10_000


class _Attempt:
    def __init__(self, key, task, report):
        self.key, self.task, self.report = key, task, report
        self.worker = self.outcome = self.output = None
        self.owes_report, self.is_released = True, False

    @property
    def has_result(self):
        return self.outcome is not None

    def report_again(self):
        self.owes_report = True

    def release(self):
        self.is_released, self.output = True, None


class SimulatedCluster:
    """An Executor that takes a step whenever it is looked at. At the `rate`, a step brings one of the `faults`."""

    in_process, reaches_workers, is_connected = False, True, True

    def __init__(self, random, monkeypatch, *, faults=0, rate=0.03):
        self._random, self.faults, self.rate = random, faults, rate
        self._numbers = itertools.count()
        self.workers = [f"worker-{next(self._numbers)}" for _ in range(3)]
        self._departed, self._frozen, self._attempts = set(), set(), []
        self._now = self._idle_steps = 0
        monkeypatch.setattr("sqlmr.runtime.session.cluster.SharedCluster.executor", lambda _: self)
        monkeypatch.setattr("sqlmr.runtime.scheduler.task_scheduler._TICK_SECONDS", 0)
        for module in ("task_scheduler", "speculation"):
            monkeypatch.setattr(f"sqlmr.runtime.scheduler.{module}.time", types.SimpleNamespace(monotonic=self._clock))

    @property
    def attempts(self):
        """Those that have not been released."""
        self._attempts = [each for each in self._attempts if not each.is_released]
        return self._attempts

    def query_name(self):
        return "q"

    def submit(self, name, tasks, report):
        attempts = [_Attempt(f"{name}-{next(self._numbers)}", task, report) for task in tasks]
        self._attempts += attempts
        return attempts

    def view(self, worker_wait):
        if self.faults and self._random.random() < self.rate:
            self.faults -= 1
            getattr(self, self._random.choice(FAULTS))(self._random.choice(self.workers))
        self._step()
        silence = {worker: 1000 if worker in self._frozen else 0 for worker in self.workers}
        assigned = {each.key: each.worker for each in self.attempts if each.worker and not each.has_result}
        idle = [worker for worker in self.workers if worker not in assigned.values()]
        return ClusterView(silence, set(self._departed), assigned, idle)

    def kill(self, worker):
        for attempt in self._replace(worker):
            attempt.worker = attempt.outcome = attempt.output = None
        OUTPUTS.sweep()

    def retire(self, worker):
        if worker in self._frozen:
            self.kill(worker)
            return
        for attempt in self._replace(worker):
            attempt.worker = self.workers[-1]
            if isinstance(status := attempt.outcome, TaskStatus) and status.output.location:
                moved = status.output._replace(location=Location(attempt.worker, "", 0, False))
                attempt.outcome = TaskStatus(moved, status.metrics, status.value)

    def retire_empty_handed(self, worker):
        """The statuses are copied to another worker, but the blocks that they name could not be."""
        for attempt in self._replace(worker):
            attempt.worker, attempt.output = self.workers[-1], None
        OUTPUTS.sweep()

    def freeze(self, worker):
        self._frozen = {worker}

    def evict(self, worker):
        """Spent outputs make room for others."""
        OUTPUTS.evict(lambda: self._random.random() < 0.1)

    def _replace(self, worker):
        """Gives the attempts that it had."""
        self.workers.remove(worker)
        self.workers.append(f"worker-{next(self._numbers)}")
        self._departed.add(worker)
        return [each for each in self.attempts if each.worker == worker]

    def _clock(self):
        self._now += self._random.choice([0, 0.01])
        return self._now

    def _step(self):
        awake = [each for each in self.attempts if each.worker not in self._frozen]
        due = [each for each in awake if (each.owes_report or not each.has_result) and self._places(each)]
        self._idle_steps = 0 if due else self._idle_steps + 1
        assert self._idle_steps < _MOST_IDLE_STEPS, "the scheduler waits for nothing"
        if not due:
            return
        attempt = self._random.choice(due)
        if attempt.worker is None:
            attempt.worker = self._random.choice(self._places(attempt))
        elif not attempt.has_result:
            attempt.outcome = self._run(attempt)
        else:
            attempt.owes_report = False
            attempt.report(attempt.key, attempt.outcome)

    def _places(self, attempt):
        if attempt.worker:
            return [attempt.worker]
        return [each for each in self.workers if not attempt.task.needs_workers or each in attempt.task.workers]

    def _run(self, attempt):
        token = TASK_CONTEXT.set(TaskContext(lambda: False, publish=functools.partial(self._publish, attempt)))
        try:
            return attempt.task.function(attempt.task.shared, *attempt.task.arguments)
        except (FetchFailed, Error) as error:
            return error
        finally:
            TASK_CONTEXT.reset(token)

    def _publish(self, attempt, output, blocks, stage):
        attempt.output = output
        OUTPUTS.add(output, blocks, stage, lambda: attempt.output == output)
        return Location(attempt.worker, "", 0, False)
