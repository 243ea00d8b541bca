"""The driver: the one loop that runs every query.

All stages that wait for no measurement are submitted at once. As stages finish, their measurements go to the
compiler's `replan`, which revises the stages that have not started.
"""

import contextlib
import math
from dataclasses import replace

from sqlmr.compiler.algebra.relations import Leaf, Scan
from sqlmr.compiler.planner.plan import Loop, Measurement, Observed, Plan, Sampling, SizeCheck
from sqlmr.compiler.planner.replan import replan
from sqlmr.compiler.planner.stages import Receive, Stage
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.literals import values_of
from sqlmr.runtime.scheduler.cached_table import CachedTable
from sqlmr.runtime.scheduler.executor import Executor
from sqlmr.runtime.scheduler.lineage import MustRestart
from sqlmr.runtime.scheduler.partitions import CachedTasks, Partitions
from sqlmr.runtime.scheduler.progress import Tracker
from sqlmr.runtime.scheduler.stage_tasks import StageTasks, Upstream
from sqlmr.runtime.scheduler.task_scheduler import TaskScheduler
from sqlmr.runtime.scheduler.task_sets import TaskSet
from sqlmr.runtime.shuffle.blocks import all_blocks

_MOST_ATTEMPTS = 5
# A stage's output of up to so many bytes in all comes to the driver with the statuses; and an answer of up to so many.
_SMALL_OUTPUT = 1_000_000
SMALL_ANSWER = 64_000_000


def execute(
    plan: Plan, executor: Executor | None, tracker: Tracker, *, to_cache: bool = False
) -> tuple[Partitions, Plan]:
    """The answer's partitions, and the plan as it was in the end, or in a recursion's first round.

    Partitions `to_cache` all stay on the workers.
    """
    try:
        for _ in range(_MOST_ATTEMPTS - 1):
            with contextlib.suppress(MustRestart):
                outcome = _Driver(plan, executor, tracker, to_cache).run()
                break
        else:
            outcome = _Driver(plan, executor, tracker, to_cache).run()
    except BaseException as error:
        tracker.end(error)
        raise
    tracker.end(None)
    return outcome


class _Driver:
    def __init__(self, plan: Plan, executor: Executor | None, tracker: Tracker, to_cache: bool) -> None:
        self._plan, self._executor, self._tracker, self._to_cache = plan, executor, tracker, to_cache
        self._scheduler = TaskScheduler(executor, plan.settings.worker_wait)
        self._recurses = any(isinstance(each, Loop) for each in plan.measurements)
        self._stages: dict[int, StageTasks] = {}
        self._completed: set[int] = set()
        self._cached: dict[CachedTable, CachedTasks] = {}
        self._waves: dict[int, int] = {}  # how many tasks of a stage under a LIMIT have been asked for

    def run(self) -> tuple[Partitions, Plan]:
        self._tracker.begin(first := self._plan)
        answer: list[TaskSet] = []
        try:
            while demand := self._demand():
                self._tracker.is_recursing = any(isinstance(each, Loop) for each in self._plan.measurements)
                stop = self._tracker.stop.is_set
                self._scheduler.advance(demand, self._still_to_be_read(), stop, keeps_lineage=not self._recurses)
                self._note_completed()
                self._replan()
            answer = [self._stages[self._plan.stages[-1].id]]
            return Partitions(answer[0], self._scheduler, self._executor), first if self._recurses else self._plan
        finally:
            self._scheduler.release_all(but=answer)

    def _demand(self) -> dict[TaskSet, range]:
        """The tasks of every startable stage that has yet to finish. All the last stage's outputs must be at hand."""
        demand: dict[TaskSet, range] = {}
        for stage in self._plan.startable:
            if stage.id not in self._stages:
                self._stages[stage.id] = self._tasks_of(stage)
            tasks = self._stages[stage.id]
            is_owed = stage.id not in self._completed or (stage is self._plan.stages[-1] and not tasks.is_complete)
            if is_owed:
                demand[tasks] = range(self._waves.get(stage.id, tasks.count))
        return demand

    def _tasks_of(self, stage: Stage) -> StageTasks:
        upstream: dict[Leaf, Upstream] = {}
        for leaf in stage.root.walk():
            if isinstance(leaf, Receive):
                source = self._stages[leaf.stage]
                upstream[leaf] = Upstream(source, source.stage.shuffle, tuple(f"c{each}" for each in leaf.sources))
            elif isinstance(leaf, Scan) and isinstance(table := leaf.table, CachedTable):
                if table not in self._cached:
                    self._cached[table] = CachedTasks(table.partitions)
                upstream[leaf] = Upstream(self._cached[table], None, tuple(table.names[p] for p in leaf.positions))
        if any(
            isinstance(m, SizeCheck) and m.observed == stage.id and m.enough is not None
            for m in self._plan.measurements
        ):
            self._waves[stage.id] = 1
        in_process = not self._scheduler.can_lose_outputs
        return StageTasks(self._plan, stage, upstream, self._tracker, self._inline_bytes(stage), in_process)

    def _inline_bytes(self, stage: Stage) -> float:
        if any(isinstance(each, Sampling) and each.observed == stage.id for each in self._plan.measurements):
            return math.inf
        if stage is self._plan.stages[-1]:
            return 0 if self._to_cache else SMALL_ANSWER / stage.tasks
        return _SMALL_OUTPUT / stage.tasks

    def _still_to_be_read(self) -> set[TaskSet]:
        """What the unfinished stages read, and the next round of a recursion, and the measurements."""
        plan = self._plan
        repeated = {number for each in plan.measurements if isinstance(each, Loop) for number in each.body}
        unfinished = [stage for stage in plan.stages if stage.id not in self._completed or stage.id in repeated]
        read = {receive.stage for stage in unfinished for receive in stage.receives}
        read |= {*repeated, plan.stages[-1].id, *[each.observed for each in plan.measurements]}
        return {*[self._stages[number] for number in read if number in self._stages], *self._cached.values()}

    def _note_completed(self) -> None:
        for check in self._plan.measurements:
            if isinstance(check, SizeCheck) and check.enough is not None and check.observed in self._waves:
                self._next_wave(self._stages[check.observed], check.enough)
        for number, tasks in self._stages.items():
            if number not in self._completed and tasks.is_complete:
                self._completed.add(number)
                is_durable = all(each.output.inline is not None for each in tasks.finished.values())
                if is_durable and (self._recurses or not self._scheduler.can_lose_outputs):
                    tasks.detach()

    def _next_wave(self, tasks: StageTasks, enough: int) -> None:
        """A LIMIT runs its tasks in growing waves, and the stage ends with the wave that brings enough rows."""
        wave = self._waves[tasks.stage.id]
        if tasks.has(range(wave)):
            if sum(each.rows for each in tasks.finished.values()) >= enough:
                tasks.count = wave
                tasks.fix_row_counts()
            self._waves[tasks.stage.id] = min(4 * wave + 1, tasks.count)

    def _replan(self) -> None:
        """Sizes wait until they could let another stage start, so that several share the cost of planning again."""
        due = [each for each in self._plan.measurements if self._is_due(each)]
        if not any(self._may_start(stage) for stage in self._plan.stages):
            due = [each for each in due if not isinstance(each, SizeCheck)]
        if due:
            self._plan = replan(self._plan, {each: self._observe(each) for each in due})
            if any(isinstance(each, SizeCheck) for each in due):  # the others leave the stages as they are shown
                self._tracker.plan = self._plan
            self._forget_old_rounds()

    def _is_due(self, measurement: Measurement) -> bool:
        stages = measurement.stages if isinstance(measurement, Loop) else [measurement.observed]
        return self._completed.issuperset(stages)

    def _may_start(self, stage: Stage) -> bool:
        return stage.id not in self._stages and all(receive.stage in self._completed for receive in stage.receives)

    def _observe(self, measurement: Measurement) -> Observed:
        tasks = self._stages[measurement.observed]
        if isinstance(measurement, Sampling):
            inline = tasks.finished[0].output.inline
            assert inline is not None and tasks.count == 1
            frames = [block.frame() for block in all_blocks(inline)]
            columns = [[values_of(rows[name_of(c)], c.type) for c in measurement.columns] for rows in frames]
            return replace(tasks.observed(), sample=[row for each in columns for row in zip(*each, strict=True)])
        if isinstance(measurement, Loop) or measurement.enough is not None:
            tasks.fix_row_counts()
        return tasks.observed()

    def _forget_old_rounds(self) -> None:
        """A stage that has left the plan lives on only while it is in the lineage of one that could be lost."""
        plan = self._plan
        current = {*plan.by_id, *[receive.stage for stage in plan.stages for receive in stage.receives]}
        self._stages = {number: tasks for number, tasks in self._stages.items() if number in current}
        self._completed &= current
