"""Plans a whole query: once from estimates, or piece by piece as the real sizes come in."""

import functools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Counter, Query, Relation, Scan
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.chain import Planner, Request
from sqlmr.compiler.planner.fragments import Fragment, all_of
from sqlmr.compiler.planner.merging import merge_jobs
from sqlmr.compiler.planner.stages import Checkpoint, Loop, Observed, Plan, Size, Stage, Write
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statistics.estimator import Estimator

# A query that reads less goes out as one graph: its trips to the scheduler would cost more than any mistake.
_SMALL_INPUT = 100_000_000
_FILE = Column("file", t.VARCHAR)


def plan_query(query: Query, estimator: Estimator, settings: Settings, resources: Resources, *, to_run: bool) -> Plan:
    """A plan `to_run` asks for measurements where they help. Any other shows what the estimates lead to."""
    progress = _Progress(query, estimator, settings, resources)
    planner = progress.planned(None)
    if (merged := merge_jobs(query.plan, planner)) is not query.plan:
        progress = replace(progress, query=replace(query, plan=merged))
        planner = progress.planned(None)
    read = sum(size.bytes for node, size in planner.sizes.items() if isinstance(node, Scan | Counter))
    is_small = read < min(_SMALL_INPUT, resources.task_bytes) or all(
        s.partitions == s.tasks == 1 for s in planner.stages
    )
    # A recursion repeats its stages, so they cannot be planned again one by one.
    repeats = any(isinstance(measurement, Loop) for measurement in planner.measurements)
    adapts = to_run and settings.adaptive and not is_small and not repeats
    return progress.adaptive_plan() if adapts else progress.plan_of(planner, is_adaptive=False)


@dataclass(frozen=True)
class _Progress:
    """`finished` are the stages that have run, and `known` the measured fragments that they gave."""

    query: Query
    estimator: Estimator
    settings: Settings
    resources: Resources
    known: Mapping[Hashable, Fragment] = field(default_factory=dict)
    finished: tuple[Stage, ...] = ()
    sizes: Mapping[Relation, Size] = field(default_factory=dict)

    def planned(self, known: Mapping[Hashable, Fragment] | None) -> Planner:
        planner = Planner(self.estimator, self.settings, self.resources, known, self.finished)
        keys = self.query.partition_by
        planner.answer = fragment = planner.plan(self.query.plan, keys)
        if keys and not planner.is_grouped(fragment, self.query.plan, keys, 0):
            planner.answer = fragment = planner.by_hash(fragment, keys, planner.buckets_for(fragment.size.bytes))
        if self.query.destination:
            fragment = fragment.then(Write(fragment.root, self.query.columns, self.query.destination, _FILE))
        planner.finish(fragment)
        return planner

    def plan_of(self, planner: Planner, *, is_adaptive: bool) -> Plan:
        return Plan(
            (*self.finished, *planner.stages),
            (_FILE,) if self.query.destination else self.query.columns,
            (_FILE.name,) if self.query.destination else self.query.names,
            tuple(planner.measurements),
            self.settings,
            self.resources,
            is_adaptive,
            sum(size.bytes for size in planner.sizes.values()),
            {**planner.sizes, **self.sizes},
            planner.answer.hashed,
            planner.answer.bounds,
        )

    def adaptive_plan(self) -> Plan:
        """The stages after the first checkpoint never run. They say which outputs must be kept for later."""
        planner = self.planned(self.known)
        plan, request = self.plan_of(planner, is_adaptive=True), planner.request
        if request is None:
            return plan
        needed = {stage.id for stage in plan.needed_for([request.stage], ())}
        samplings = [sampling for sampling in planner.measurements if getattr(sampling, "target", None) in needed]
        checkpoint = Checkpoint(request.stage, functools.partial(self._resume, request), request.enough)
        return replace(plan, measurements=(*samplings, checkpoint))

    def _resume(self, request: Request, plan: Plan, observed: Observed) -> Plan:
        stage = replace(plan.by_id[request.stage], tasks=observed.tasks)
        measured = replace(request.fragment, root=all_of(stage, "partition"), reason="", observed=observed)
        measured = replace(measured, tasks=observed.tasks, size=observed.size)
        if observed.tasks < request.fragment.tasks:
            measured = replace(measured, hashed=(), bounds=None)
        ran = plan.needed_for([stage.id, *[earlier.id for earlier in self.finished]], ())
        node = request.key if isinstance(request.key, Relation) else None
        return replace(
            self,
            estimator=self.estimator.knowing(node, observed.size.rows) if node else self.estimator,
            known={**self.known, request.key: measured},
            finished=tuple(stage if each.id == stage.id else each for each in ran),
            sizes={n: plan.sizes[n] for each in ran for n in each.root.walk() if n in plan.sizes},
        ).adaptive_plan()
