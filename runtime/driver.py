"""The one loop that runs every query: submit what is ready, wait for a measurement, plan again."""

import itertools
import uuid
from collections.abc import Callable
from typing import Any

import polars as pl

from sqlmr.compiler.explain.actuals import Actual
from sqlmr.compiler.planner.replan import Rows, replan
from sqlmr.compiler.planner.stages import Loop, Plan, Sampling, Stage
from sqlmr.runtime.graph import Graph
from sqlmr.runtime.jobs import Executor, Key
from sqlmr.runtime.kernels.dtypes import col
from sqlmr.runtime.kernels.literals import values_of
from sqlmr.runtime.outputs import Metrics, concatenated, runs

_queries = itertools.count(1)


def execute(plan: Plan, executor: Executor, actuals: dict[int, Actual] | None = None) -> pl.DataFrame:
    """The answer, with its columns named by position. `actuals`, if given, gets what each stage did."""
    run = _Run(executor, plan, actuals)
    try:
        while plan.measurements:
            plan = replan(plan, run.measure(plan, plan.measurements[0]))
        rows = run.rows(plan, plan.stages[-1].id)
    finally:
        run.release()
    return rows.select(col(column).alias(str(place)) for place, column in enumerate(plan.columns))


class _Run:
    def __init__(self, executor: Executor, plan: Plan, actuals: dict[int, Actual] | None) -> None:
        self._executor = executor
        self._graph = Graph(f"q{next(_queries)}", uuid.uuid4().hex, executor, plan.split_rows)
        self._handles: dict[Key, Any] = {}
        self._actuals = actuals

    def measure(self, plan: Plan, measurement: Sampling | Loop) -> Rows:
        if isinstance(measurement, Loop):
            targets = [latest for _, latest in measurement.carried]
            metrics = self._fetch(plan, targets, lambda: self._graph.measuring(measurement.observed))
            return [()] if any(sum(each.rows) for each in metrics) else []
        rows = self.rows(plan, measurement.observed)
        return list(zip(*[values_of(rows[f"c{c.id}"], c.type) for c in measurement.columns], strict=True))

    def rows(self, plan: Plan, stage: int) -> pl.DataFrame:
        held = self._fetch(plan, [stage], lambda: self._graph.tasks[stage])
        return concatenated([run for outputs in held for run in runs(outputs, 0)])

    def _fetch(self, plan: Plan, targets: list[int], results_of: Callable[[], list[Key]]) -> list[Any]:
        """Run the target stages, and return the results of some jobs that follow from them."""
        graph, stages = self._graph, plan.needed_for(targets, self._graph.outputs)
        for stage in stages:
            graph.add(stage)
        fetched = results_of()
        measured = [(stage, graph.measuring(stage.id)) for stage in stages if self._actuals is not None]

        waiting = [stage for stage in plan.stages if stage.id not in graph.outputs]
        still_read = {*targets, *[receive.stage for stage in waiting for receive in stage.receives]}
        loops = [measurement for measurement in plan.measurements if isinstance(measurement, Loop)]
        still_read.update(r.stage for loop in loops for n in loop.body for r in plan.by_id[n].receives)
        kept = [partition.key for stage in still_read for partition in graph.outputs.get(stage, [])]
        jobs, graph.jobs = list(graph.jobs.values()), {}
        wanted = list(dict.fromkeys([*kept, *fetched, *[key for _, keys in measured for key in keys]]))
        self._handles = self._executor.submit(jobs, wanted, self._handles)
        results = self._executor.results([self._handles[key] for key in fetched])
        for stage, keys in measured:
            self._record(stage, self._executor.results([self._handles[key] for key in keys]))
        return results

    def _record(self, stage: Stage, metrics: list[Metrics]) -> None:
        assert self._actuals is not None
        actual = self._actuals.setdefault(stage.number, Actual())
        by_task = [each.rows for each in metrics]
        actual.rows += map(sum, zip(*by_task, strict=True) if stage.shuffle else by_task)
        actual.seconds += [each.seconds for each in metrics]
        actual.bytes += sum(sum(each.bytes) for each in metrics)
        actual.spilled += sum(each.spilled for each in metrics)

    def release(self) -> None:
        self._executor.cancel(list(self._handles.values()))
        self._handles = {}
