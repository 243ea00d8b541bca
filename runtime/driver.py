"""The one loop that runs every query: submit what is ready, wait for a measurement, plan again."""

import itertools
import uuid
from typing import Any

import polars as pl

from sqlmr.compiler.planner.replan import Rows, replan
from sqlmr.compiler.planner.stages import Loop, Plan, Sampling
from sqlmr.runtime.graph import Graph
from sqlmr.runtime.jobs import Executor, Job, Key
from sqlmr.runtime.kernels.dtypes import col
from sqlmr.runtime.kernels.literals import values_of
from sqlmr.runtime.tasks import concatenated

_queries = itertools.count(1)


def execute(plan: Plan, executor: Executor) -> pl.DataFrame:
    """The answer, with its columns named by position."""
    run = _Run(executor, plan)
    try:
        while plan.measurements:
            plan = replan(plan, run.measure(plan, plan.measurements[0]))
        rows = concatenated(run.fetch(plan, [plan.stages[-1].id], plan.stages[-1].id))
    finally:
        run.release()
    return rows.select(col(column).alias(str(place)) for place, column in enumerate(plan.columns))


class _Run:
    def __init__(self, executor: Executor, plan: Plan) -> None:
        self._executor = executor
        self._graph = Graph(f"q{next(_queries)}", uuid.uuid4().hex, executor, plan.split_rows)
        self._handles: dict[Key, Any] = {}

    def measure(self, plan: Plan, measurement: Sampling | Loop) -> Rows:
        if isinstance(measurement, Loop):
            targets = [latest for _, latest in measurement.carried]
            return [()] if any(self.fetch(plan, targets, measurement.observed, count=True)) else []
        rows = concatenated(self.fetch(plan, [measurement.observed], measurement.observed))
        return list(zip(*[values_of(rows[f"c{c.id}"], c.type) for c in measurement.columns], strict=True))

    def fetch(self, plan: Plan, targets: list[int], observed: int, *, count: bool = False) -> list[Any]:
        """Run the targets, and return the partitions of one of them, or with `count` their sizes."""
        graph = self._graph
        for stage in plan.needed_for(targets, graph.outputs):
            graph.add(stage)
        fetched = [partition.key for partition in graph.outputs[observed]]
        if count:
            sizes = [Job((graph.key(observed, "count"), n), len, (), (key,)) for n, key in enumerate(fetched)]
            graph.jobs.update((job.key, job) for job in sizes)
            fetched = [job.key for job in sizes]

        waiting = [stage for stage in plan.stages if stage.id not in graph.outputs]
        still_read = {*targets, *[receive.stage for stage in waiting for receive in stage.receives]}
        loops = [measurement for measurement in plan.measurements if isinstance(measurement, Loop)]
        still_read.update(r.stage for loop in loops for n in loop.body for r in plan.by_id[n].receives)
        kept = [partition.key for stage in still_read for partition in graph.outputs.get(stage, [])]
        jobs, graph.jobs = list(graph.jobs.values()), {}
        wanted = list(dict.fromkeys(kept + fetched))
        self._handles = self._executor.submit(jobs, wanted, self._handles)
        return self._executor.results([self._handles[key] for key in fetched])

    def release(self) -> None:
        self._executor.cancel(list(self._handles.values()))
        self._handles = {}
