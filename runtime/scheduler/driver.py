"""The one loop that runs every query: submit what is ready, wait for a measurement, plan again."""

import contextlib
import functools
import itertools
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from sqlmr.compiler.explain.actuals import Actual
from sqlmr.compiler.planner.repeatable import is_repeatable
from sqlmr.compiler.planner.replan import replan
from sqlmr.compiler.planner.stages import Checkpoint, Loop, Measurement, Observed, Plan, Sampling, Size, Stage
from sqlmr.runtime.execution.outputs import Held, Metrics, concatenated, shards_of
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.literals import values_of
from sqlmr.runtime.scheduler.graph import Graph
from sqlmr.runtime.scheduler.jobs import Executor, Job, Key, Partition, Step, WorkerLost
from sqlmr.runtime.scheduler.progress import Tracker
from sqlmr.runtime.session.answers import Kept, Rows, TaskOutputs, summary

_T = TypeVar("_T")
_MOST_ATTEMPTS = 5


def execute(
    plan: Plan, executor: Executor, tracker: Tracker, actuals: dict[int, Actual] | None = None
) -> tuple[Rows, Plan]:
    """The answer, and the plan that it came from in the end. `actuals`, if given, gets what each stage did."""
    return _tracked(functools.partial(_attempt, plan, executor, tracker, actuals, _Run.answer), executor, tracker)


def keep(plan: Plan, executor: Executor, tracker: Tracker) -> tuple[Kept, Plan]:
    """The answer's partitions, left on the workers for later queries."""
    return _tracked(functools.partial(_attempt, plan, executor, tracker, None, _Run.kept), executor, tracker)


def _tracked(attempt: Callable[[], _T], executor: Executor, tracker: Tracker) -> _T:
    try:
        with executor.tracking(tracker):
            outcome = _repeated(attempt)
    except BaseException as error:
        tracker.end(error)
        raise
    tracker.end(None)
    return outcome


def _repeated(attempt: Callable[[], _T]) -> _T:
    for _ in range(_MOST_ATTEMPTS - 1):
        with contextlib.suppress(WorkerLost):
            return attempt()
    return attempt()


def _attempt(
    plan: Plan,
    executor: Executor,
    tracker: Tracker,
    actuals: dict[int, Actual] | None,
    finish: Callable[["_Run", Plan], _T],
) -> tuple[_T, Plan]:
    tracker.begin(plan)
    run, losses = _Run(executor, tracker, actuals), executor.losses()
    try:
        while plan.measurements:
            measurement = plan.measurements[0]
            plan = replan(plan, run.measure(plan, measurement))
            if isinstance(measurement, Checkpoint):  # the other measurements leave the stages as they are shown
                tracker.plan = plan
        rows = finish(run, plan)
        if not is_repeatable(plan) and executor.losses() != losses:
            raise WorkerLost("Workers keep failing, and this query's stages cannot be repeated in part.")
        return rows, plan
    finally:
        executor.release(run.handles.values())
        run.handles.clear()


class _Run:
    def __init__(self, executor: Executor, tracker: Tracker, actuals: dict[int, Actual] | None) -> None:
        self._executor, self._tracker, self._stop, self._actuals = executor, tracker, tracker.stop, actuals
        self._graph = Graph(tracker.name, uuid.uuid4().hex, executor)
        self._inquiries = itertools.count()
        self._steps: dict[Key, Step] = {}
        self.handles: dict[Key, Any] = {}
        if actuals:
            actuals.clear()

    def measure(self, plan: Plan, measurement: Measurement) -> Observed:
        stage = plan.by_id[measurement.observed]
        match measurement:
            case Sampling(_, columns):
                held = self._run(plan, stage, _itself)
                rows = concatenated([shard.frame() for outputs in held for shard in shards_of(outputs, 0)])
                return Observed(sample=list(zip(*[values_of(rows[name_of(c)], c.type) for c in columns], strict=True)))
            case Loop():
                return _observed(self._run(plan, stage, _metrics, also=[latest for _, latest in measurement.carried]))
            case Checkpoint(_, _, int(enough)):
                metrics: list[Metrics] = []
                while not metrics or (len(metrics) < stage.tasks and _observed(metrics).size.rows < enough):
                    wave = range(len(metrics), min(4 * len(metrics) + 1, stage.tasks))
                    metrics += self._run(plan, stage, _metrics, tasks=wave)
                return _observed(metrics)
        return _observed(self._run(plan, stage, _metrics))

    def answer(self, plan: Plan) -> Rows:
        stage = plan.stages[-1]
        in_process = self._executor.in_process
        first = self._run(plan, stage, _itself if in_process else summary(stage.tasks))
        return TaskOutputs(plan.columns, first, self._taken(stage), self._executor)

    def kept(self, plan: Plan) -> Kept:
        stage = plan.stages[-1]
        return Kept(plan.columns, self._run(plan, stage, _metrics), self._taken(stage), self._executor)

    def _taken(self, stage: Stage) -> dict[Key, Any]:
        return {key: self.handles.pop(key) for key, _ in self._graph.outputs[stage.id]}

    def _run(
        self,
        plan: Plan,
        stage: Stage,
        ask: Callable[[Held], Any],
        *,
        tasks: range | None = None,
        also: Sequence[int] = (),
    ) -> list[Any]:
        """Run a stage and all that it needs, and ask a question of each task's output where that lies."""
        graph = self._graph
        earlier = plan.needed_for([receive.stage for receive in stage.receives], graph.outputs)
        added = {each.id: self._add(plan, each) for each in earlier}
        jobs = self._add(plan, stage, tasks)
        added |= {each.id: self._add(plan, each) for each in plan.needed_for(also, graph.outputs)}
        recorded = {
            n: self._asking(n, _metrics, [j.key for j in own]) for n, own in added.items() if self._actuals is not None
        }

        keys = [job.key for job in jobs]
        asked = self._asking(stage.id, ask, keys)
        if plan.is_adaptive and not self._executor.in_process:
            jobs = self._with_steps(jobs)
            self._submit(plan, [stage.id, *also], [*asked, *[key for own in recorded.values() for key in own]])
            if (winners := self._race(stage, jobs)) != keys:
                keys, asked = winners, self._asking(stage.id, ask, winners)
        if self._actuals is not None:
            recorded[stage.id] = self._asking(stage.id, _metrics, keys)
        self._submit(plan, [stage.id, *also], [*asked, *[key for own in recorded.values() for key in own]])
        answers = self._results(asked)
        for number, own in recorded.items():
            self._record(plan.by_id[number], self._results(own))
        return answers

    def _add(self, plan: Plan, stage: Stage, tasks: range | None = None) -> list[Job]:
        jobs = self._graph.add(plan, stage, tasks)
        steps = self._tracker.start_tasks(stage, tasks or range(stage.tasks))
        self._steps.update(zip([job.key for job in jobs], steps, strict=True))
        return jobs

    def _with_steps(self, jobs: list[Job]) -> list[Job]:
        return [replace(job, step=self._steps[job.key]) if job.key in self._steps else job for job in jobs]

    def _asking(self, stage: int, ask: Callable[[Held], Any], keys: list[Key]) -> list[Key]:
        if ask is _itself:
            return keys
        name = f"measure-{self._graph.key(stage, 'output')}"
        jobs = [Job((name, next(self._inquiries)), ask, (), (key,)) for key in keys]
        self._graph.jobs += jobs
        return [job.key for job in jobs]

    def _submit(self, plan: Plan, targets: list[int], wanted: list[Key]) -> None:
        """Only the outputs that some stage has yet to read are kept."""
        graph = self._graph
        repeated = {number for each in plan.measurements if isinstance(each, Loop) for number in each.body}
        waiting = [
            each for each in plan.stages if len(graph.outputs.get(each.id, ())) < each.partitions or each.id in repeated
        ]
        read = {*targets, *[receive.stage for each in waiting for receive in each.receives]}
        kept = [partition.key for stage in read for partition in graph.outputs.get(stage, [])]
        before, jobs = self.handles, self._with_steps(graph.take_jobs())
        self._steps.clear()
        self.handles = self._executor.submit(jobs, [*dict.fromkeys(kept + wanted)], before | graph.borrowed, self._stop)
        self._executor.release(handle for key, handle in before.items() if key not in self.handles)

    def _race(self, stage: Stage, jobs: list[Job]) -> list[Key]:
        """From here on, only the winning attempt of each task exists."""
        winners = self._executor.race(jobs, self.handles | self._graph.borrowed, self._stop)
        for job in jobs:
            del self.handles[job.key]
        self.handles |= winners
        self._graph.outputs[stage.id][-len(jobs) :] = map(Partition, winners)
        return list(winners)

    def _results(self, keys: list[Key]) -> list[Any]:
        return self._executor.results([self.handles[key] for key in keys], self._stop)

    def _record(self, stage: Stage, metrics: list[Metrics]) -> None:
        assert self._actuals is not None
        actual = self._actuals.setdefault(stage.number, Actual())
        by_task = [each.rows for each in metrics]
        actual.rows += map(sum, zip(*by_task, strict=True) if stage.shuffle else by_task)
        actual.seconds += [each.seconds for each in metrics]
        actual.bytes += sum(each.bytes for each in metrics)
        actual.spilled += sum(each.spilled for each in metrics)


def _itself(held: Held) -> Held:
    return held


def _metrics(held: Held) -> Metrics | None:
    return held[0].metrics


def _observed(metrics: list[Metrics]) -> Observed:
    frequent: Counter[int] = Counter()
    for each in metrics:
        frequent.update(each.frequent)
    size = Size(sum(sum(each.rows) for each in metrics), sum(each.bytes for each in metrics))
    return Observed(size, len(metrics), frequent)
