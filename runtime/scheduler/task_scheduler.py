"""The task scheduler: gets the outputs that are asked for, whatever becomes of the workers.

It submits every task whose inputs are at hand, and follows the lineage back to those that are missing. So a first run
and a recovery are the same thing, and a lost worker costs only the outputs that it held. Dask decides where and when
each task runs.
"""

import collections
import contextlib
import itertools
import queue
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlmr.errors import ClusterError, Interrupted
from sqlmr.runtime.execution.context import TASK_CONTEXT, TaskContext
from sqlmr.runtime.execution.errors import clear_frames
from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.scheduler.executor import Attempt, ClusterView, Executor, Outcome, Task
from sqlmr.runtime.scheduler.lineage import MustRestart, readers_of, tasks_to_start
from sqlmr.runtime.scheduler.locality import WaitingAttempt, placed
from sqlmr.runtime.scheduler.speculation import Speculator
from sqlmr.runtime.scheduler.task_sets import Finished, TaskSet
from sqlmr.runtime.shuffle.outputs import Location
from sqlmr.runtime.shuffle.transfer import FetchFailed

_TICK_SECONDS = 0.1
# So often may a task fail to fetch its input from one worker, and so often in all.
_MOST_FAILURES_AT_ONE_PLACE = 4
_MOST_FAILURES = 100

Demand = Mapping[TaskSet, range]
# A task, by its set's id and its index, and a location that it fetches from.
_Place = tuple[str, int, Location]


@dataclass(frozen=True)
class _Running:
    """Which task an attempt is of. `workers` are the only ones that may run it, if there are any."""

    tasks: TaskSet
    index: int
    attempt: Attempt
    workers: tuple[str, ...] = ()


class _DriverAttempt:
    """An attempt that waits for its turn in the driver's own thread."""

    _numbers = itertools.count()
    has_result = False

    def __init__(self, task: Task) -> None:
        self.key, self.task = f"driver-{next(self._numbers)}", task

    def report_again(self) -> None:
        raise AssertionError("it holds no output")

    def release(self) -> None:
        """It is skipped, since it is no longer listed as running."""


class TaskScheduler:
    """With no `executor`, every task runs in the calling thread. One thread uses it at a time."""

    def __init__(self, executor: Executor | None, worker_wait: float) -> None:
        self._executor, self._worker_wait = executor, worker_wait
        self.can_lose_outputs = executor is not None and not executor.in_process
        self._outcomes: queue.SimpleQueue[tuple[str, Outcome]] = queue.SimpleQueue()
        self._running: dict[str, _Running] = {}
        self._for_driver: collections.deque[_DriverAttempt] = collections.deque()
        self._holding: set[TaskSet] = set()
        self._spent: set[TaskSet] = set()
        self._failures_by_place: collections.Counter[_Place] = collections.Counter()
        self._suspected_by_place: dict[_Place, set[str]] = collections.defaultdict(set)
        self._speculator = Speculator()
        self._needed_workers: weakref.WeakKeyDictionary[Attempt, tuple[str, ...]] = weakref.WeakKeyDictionary()
        self._departed: Collection[str] = ()
        self._checked = 0.0
        self._has_news = False

    def advance(
        self, demand: Demand, kept: Collection[TaskSet], is_cancelled: Callable[[], bool], *, keeps_lineage: bool
    ) -> None:
        """Start what can start, and wait until some set has no task left running, or something has gone wrong.

        Outputs that are neither needed for the `demand` nor `kept` are spent. With `keeps_lineage`, workers keep
        spent outputs for as long as they have the room, so that a later loss need not repeat the work that survived.
        """
        ready, needed = tasks_to_start(demand)
        self._holding |= {tasks for tasks in needed if tasks.finished}
        self._spent = self._holding - needed - set(kept)
        if not (keeps_lineage and self.can_lose_outputs):
            self.release(self._spent)
        for tasks, indexes in ready.items():
            self._launch(tasks, indexes)
        self._has_news = False
        while self._running and not (self._has_news and self._outcomes.empty()):
            if is_cancelled():
                raise Interrupted
            self._handle_next_event(is_cancelled)

    def complete(self, demand: Demand, kept: Collection[TaskSet], is_cancelled: Callable[[], bool]) -> None:
        """Return once all those outputs are at hand."""
        while not all(tasks.has(indexes) for tasks, indexes in demand.items()):
            self.advance(demand, kept, is_cancelled, keeps_lineage=True)

    def release(self, sets: Iterable[TaskSet]) -> None:
        """A detached set cannot be run again, so its outputs stay for as long as a reader might have to be."""
        for tasks in list(sets):
            for index in [] if tasks.is_detached and self.can_lose_outputs else list(tasks.finished):
                self._drop_output(tasks, index)
            self._holding.discard(tasks)
            self._spent.discard(tasks)

    def release_all(self, *, but: Collection[TaskSet] = ()) -> None:
        """Cancel every attempt and drop every output, except those of some sets."""
        for running in list(self._running.values()):
            if running.tasks not in but:
                self._cancel(running.tasks, running.index)
        self._for_driver = collections.deque(each for each in self._for_driver if each.key in self._running)
        self.release(self._holding.difference(but))
        if not self._running:
            with contextlib.suppress(queue.Empty):  # outcomes that nobody waits for may hold blocks
                while True:
                    self._outcomes.get_nowait()

    def suspect(self, tasks: TaskSet, index: int) -> None:
        """An output is not where it was. Ask the cluster, which may have moved it or be computing it again."""
        holder = tasks.finished[index].holder
        if holder is None or (tasks in self._spent and not holder.has_result):
            self._drop_output(tasks, index)
            return
        del tasks.finished[index]
        self._list_as_running(_Running(tasks, index, holder, self._needed_workers.get(holder, ())))
        holder.report_again()
        self._has_news = True

    def _launch(self, tasks: TaskSet, indexes: Sequence[int], only_on: tuple[str, ...] = ()) -> None:
        is_backup = bool(only_on)
        if not only_on and self._speculator.silent:
            only_on = self._speculator.healthy
        remote: list[tuple[int, Task]] = []
        for index, task in zip(indexes, tasks.tasks(indexes, frozenset(each.id for each in self._spent)), strict=True):
            if task.locality and self._executor:
                task = placed(task, self._executor.view(self._worker_wait), self._speculator.unavailable)
                if is_backup and only_on[0] not in task.workers:
                    continue
                if task.locality and not task.workers:
                    self._list_as_running(_Running(tasks, index, WaitingAttempt(task.locality, self._worker_wait)))
                    continue
            tasks.on_start(index)
            if task.for_driver or self._executor is None:
                self._for_driver.append(attempt := _DriverAttempt(task))
                self._list_as_running(_Running(tasks, index, attempt))
            else:
                remote.append((index, _restricted(task, only_on)))
        if remote and self._executor:
            outcomes = self._outcomes
            attempts = self._executor.submit(
                tasks.name, [task for _, task in remote], lambda key, outcome: outcomes.put((key, outcome))
            )
            for (index, task), each in zip(remote, attempts, strict=True):
                self._list_as_running(_Running(tasks, index, each, task.workers if task.needs_workers else ()))

    def _list_as_running(self, running: _Running) -> None:
        self._running[running.attempt.key] = running
        if running.workers:  # they still bind it if Dask has to run it again
            self._needed_workers[running.attempt] = running.workers
        running.tasks.running.setdefault(running.index, []).append(running.attempt)

    def _handle_next_event(self, is_cancelled: Callable[[], bool]) -> None:
        if self._executor and time.monotonic() - self._checked > _TICK_SECONDS:
            self._check_workers(self._executor.view(self._worker_wait))
            self._checked = time.monotonic()  # afterwards, or a check that outlasts a tick would starve the outcomes
        elif self._for_driver and self._outcomes.empty():
            if (attempt := self._for_driver.popleft()).key in self._running:
                self._handle(attempt.key, self._run_in_driver(attempt.task, is_cancelled))
        else:
            try:
                key, outcome = self._outcomes.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                return
            self._handle(key, outcome)

    def _run_in_driver(self, task: Task, is_cancelled: Callable[[], bool]) -> Outcome:
        """No check of the workers runs meanwhile, so a task that fetches from one stops itself if that goes silent."""

        def should_stop() -> bool:
            if task.workers and self._executor:
                self._speculator.observe(self._executor.view(self._worker_wait))
            return is_cancelled() or not self._speculator.silent.isdisjoint(task.workers)

        try:
            return _run_here(task, should_stop)
        except Interrupted as interruption:
            if is_cancelled():
                raise
            self._checked = 0.0
            return interruption

    def _handle(self, key: str, outcome: Outcome) -> None:
        if (running := self._running.get(key)) is None:  # it was cancelled, or another attempt has won
            return
        if isinstance(outcome, TaskStatus):
            self._accept(running, outcome)
            return
        self._end(running)
        running.attempt.release()
        self._has_news = True
        if not isinstance(outcome, FetchFailed | Interrupted):
            raise outcome
        running.tasks.failures[running.index] += 1
        if running.tasks.failures[running.index] > _MOST_FAILURES:
            raise ClusterError(
                f"A task has failed {_MOST_FAILURES} times, since workers keep leaving or losing its input."
            )
        if isinstance(outcome, FetchFailed):
            self._on_fetch_failure(running, outcome)

    def _accept(self, running: _Running, status: TaskStatus) -> None:
        tasks, index, output, metrics = running.tasks, running.index, status.output, status.metrics
        self._end(running)
        if tasks.published.get(index) == output.id and output.location and output.location.worker in self._departed:
            running.attempt.release()  # its worker has retired, and handed over the status without the blocks
            self._has_news = True
            return
        self._cancel(tasks, index)
        holds = output.location is not None and not isinstance(running.attempt, _DriverAttempt)
        rows, size = (int(metrics.rows.sum()), int(metrics.bytes.sum())) if metrics else (0, 0)
        tasks.finished[index] = Finished(output, rows, size, running.attempt if holds else None)
        self._holding.add(tasks)
        if not holds:
            running.attempt.release()
        if tasks.decisive_rows.get(index, rows) != rows:
            raise MustRestart
        if (earlier := tasks.published.get(index)) != output.id:
            tasks.published[index] = output.id
            tasks.seconds += [metrics.seconds] if metrics else []
            tasks.on_finish(index, status)
            if earlier and not tasks.is_repeatable:
                self._roll_back_readers(tasks, index)
        self._has_news |= not tasks.running

    def _roll_back_readers(self, tasks: TaskSet, index: int) -> None:
        """An output has other rows than before, so all that was computed from it is withdrawn."""
        changed = [(tasks, index)]
        while changed:
            source, source_index = changed.pop()
            if source.has_detached_readers:
                raise MustRestart
            for reader, reader_index in readers_of(source, source_index):
                self._cancel(reader, reader_index)
                if reader.published.pop(reader_index, None):
                    reader.rollbacks += 1
                    self._drop_output(reader, reader_index)
                    changed.append((reader, reader_index))

    def _on_fetch_failure(self, reader: _Running, failure: FetchFailed) -> None:
        """An output that a task cannot fetch may have moved, so Dask is asked. If it fails there again, it is lost."""
        ids, location = set(failure.outputs), failure.location
        failed = {
            (source, index): finished.output
            for source, indexes in reader.tasks.reads(reader.index)
            for index in indexes
            if (finished := source.finished.get(index))
            and finished.output.id in ids
            and finished.output.location == location
        }
        if not failed:  # their loss or their new place is already known
            return
        place = reader.tasks.id, reader.index, location
        if failure.is_unreachable:
            self._failures_by_place[place] += 1
            if self._failures_by_place[place] > _MOST_FAILURES_AT_ONE_PLACE:
                raise ClusterError(
                    f"Cannot fetch shuffled rows from the worker at {location.worker} ({failure.reason}). "
                    "Workers must be able to reach each other on the ports of the Dask setting sqlmr.block-ports."
                )
        suspected = self._suspected_by_place[place]
        for (source, index), output in failed.items():
            if output.id in suspected:
                self._drop_output(source, index)
            else:
                suspected.add(output.id)
                self.suspect(source, index)

    def _check_workers(self, view: ClusterView) -> None:
        if not self.can_lose_outputs:
            return
        speculator = self._speculator
        speculator.observe(view)
        self._departed = view.departed
        for tasks in list(self._holding) if view.departed or speculator.silent else ():
            for index, finished in list(tasks.finished.items()):
                worker = finished.output.location.worker if finished.output.location else None
                if worker in speculator.silent:
                    self._give_up(tasks, index)
                elif worker in view.departed:
                    self.suspect(tasks, index)
        for running in list(self._running.values()):
            attempt = running.attempt
            is_stranded = (
                running.workers
                and view.silence
                and not attempt.has_result
                and set(running.workers).isdisjoint(speculator.healthy)
            )
            can_start = isinstance(attempt, WaitingAttempt) and attempt.can_start(view, speculator.unavailable)
            is_stuck = speculator.is_stuck(attempt, running.tasks.failures[running.index])
            if is_stuck:
                running.tasks.failures[running.index] += 1
            if is_stranded or can_start or is_stuck:
                self._end(running)
                running.attempt.release()
                self._has_news = True
        self._start_backups()

    def _give_up(self, tasks: TaskSet, index: int) -> None:
        """An output on a silent worker is computed again. Its readers start afresh, or they would wait for it."""
        self._drop_output(tasks, index)
        for reader, reader_index in readers_of(tasks, index):
            self._cancel(reader, reader_index)

    def _start_backups(self) -> None:
        idle = self._speculator.idle_workers()
        for tasks in {running.tasks for running in self._running.values()} if idle else ():
            for index in self._speculator.stragglers(tasks):
                if idle and all(source.has(indexes) for source, indexes in tasks.reads(index)):
                    self._launch(tasks, [index], only_on=(idle.pop(),))

    def _end(self, running: _Running) -> None:
        del self._running[running.attempt.key]
        attempts = running.tasks.running[running.index]
        attempts.remove(running.attempt)
        if not attempts:
            del running.tasks.running[running.index]

    def _cancel(self, tasks: TaskSet, index: int) -> None:
        for attempt in tasks.running.pop(index, []):
            del self._running[attempt.key]
            attempt.release()
            self._has_news = True

    def _drop_output(self, tasks: TaskSet, index: int) -> None:
        if (finished := tasks.finished.pop(index, None)) and finished.holder:
            finished.holder.release()
        self._has_news = True


def _restricted(task: Task, only_on: tuple[str, ...]) -> Task:
    """The task for those of some workers that can run it. If none can, it stays as it is."""
    allowed = tuple(worker for worker in only_on if not task.needs_workers or worker in task.workers)
    return replace(task, workers=allowed, needs_workers=True) if allowed else task


def _run_here(task: Task, is_cancelled: Callable[[], bool]) -> Outcome:
    token = TASK_CONTEXT.set(TaskContext(is_cancelled))
    try:
        return task.function(task.shared, *task.arguments)
    except FetchFailed as failure:
        return failure
    except BaseException as error:
        clear_frames(error)
        raise
    finally:
        TASK_CONTEXT.reset(token)
