"""Plans a whole query: once from estimates, or again and again as the real sizes come in.

An adaptive plan starts every labelled stage that waits for no other's size. The rest of it is what the estimates
lead to, and says which outputs must be kept. A stage that has started keeps its shuffle, and later plans choose how to
read it: in coalesced or split partitions, whole as a broadcast, or where it lies.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Counter, Query, Relation, Scan
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.chain import Chainer
from sqlmr.compiler.planner.exchanges import Labelled, all_of
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.merging import merge_jobs
from sqlmr.compiler.planner.plan import Adaptation, Loop, Measurement, Observed, Plan, Sampling, SizeCheck
from sqlmr.compiler.planner.prediction import predict
from sqlmr.compiler.planner.stages import Size, Write
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statistics.estimator import Estimator

# A query that reads less is planned once: planning it again would cost more than any mistake.
_SMALL_INPUT = 100_000_000
# A task writes about so many bytes of rows at a time, and a file of fewer than these is not worth its fixed costs.
_WRITTEN_BATCH = 100_000_000
_SMALL_FILE = 16_000_000
_LEAST_SAVING = 0.02  # of a whole plan's time, for which rows are held that would otherwise stream
_FILE = Column("file", t.VARCHAR)


def plan_query(query: Query, estimator: Estimator, settings: Settings, resources: Resources, *, to_run: bool) -> Plan:
    """A plan `to_run` asks for sizes where they help. Any other shows what the estimates lead to."""
    plan = _chained(query, planner := Chainer(estimator, settings, resources))
    if (merged := merge_jobs(query.plan, planner)) is not query.plan:
        # A shared scan forgoes what each use could skip or leave in place, which only the whole plans show.
        shared = replace(query, plan=merged)
        sharing = _chained(shared, Chainer(estimator, settings, resources))
        if _seconds(sharing) < (1 - _LEAST_SAVING) * _seconds(plan):
            query, plan = shared, sharing
    read = sum(size.bytes for node, size in plan.sizes.items() if isinstance(node, Scan | Counter))
    is_small = read < min(_SMALL_INPUT, resources.task_bytes) or all(s.partitions == s.tasks == 1 for s in plan.stages)
    # A recursion repeats its stages, so they cannot be planned again one by one.
    repeats = any(isinstance(measurement, Loop) for measurement in plan.measurements)
    if not to_run or not settings.adaptive or is_small or repeats:
        return plan
    nothing_started = replace(plan, stages=(), measurements=())
    return _adapted(nothing_started, Adaptation(query, estimator.evidence), estimator)


def _seconds(plan: Plan) -> float:
    """With a core for each task, so that the choice is the same on every machine."""
    return predict(replace(plan, resources=replace(plan.resources, cores=plan.resources.slots))).seconds


def with_sizes(plan: Plan, sizes: Mapping[SizeCheck, Observed]) -> Plan:
    """The plan with all that has not started planned again."""
    assert plan.adaptation
    stages, known, evidence = dict(plan.by_id), dict(plan.adaptation.known), plan.adaptation.evidence
    for check, observed in sizes.items():
        fragment = replace(known[check.key], size=observed.size, bucket_bytes=tuple(observed.bucket_bytes))
        if observed.tasks < fragment.tasks:  # a LIMIT had enough
            fragment = replace(fragment, tasks=observed.tasks, hashed=(), bounds=None)
            stages[check.observed] = replace(stages[check.observed], tasks=observed.tasks)
        known[check.key] = fragment
        if isinstance(check.key, Relation):
            evidence = evidence.with_rows(check.key, observed.size.rows)
    started = tuple(stage for stage in stages.values() if stage.id in plan.adaptation.started)
    pending = tuple(each for each in plan.measurements if each not in sizes)
    adaptation = replace(plan.adaptation, known=known, evidence=evidence)
    estimator = Estimator(plan.settings.rates(plan.resources), evidence=evidence)
    return _adapted(replace(plan, stages=started, measurements=pending), adaptation, estimator)


def _chained(query: Query, planner: Chainer) -> Plan:
    keys = query.partition_by
    answer = planner.plan(query.plan, keys)
    if keys and not planner.is_grouped(answer, query.plan, keys, 0):
        answer = planner.by_hash(answer, keys, planner.buckets_for(answer.size.bytes))
    if query.destination:
        answer = _clustered(answer, query, planner) if query.cluster_by else answer
        planner.finish(answer.then(Write(answer.root, query.columns, query.destination, _FILE)))
    else:
        planner.finish(replace(answer, label=None))
    return Plan(
        (*planner.started.values(), *planner.stages),
        (_FILE,) if query.destination else query.columns,
        (_FILE.name,) if query.destination else query.names,
        tuple(planner.measurements),
        planner.settings,
        planner.resources,
        sum(size.bytes for size in planner.sizes.values()),
        planner.sizes,
        answer.hashed,
        answer.bounds,
        frozenset(planner.estimator.clustered),
    )


def _clustered(rows: Fragment, query: Query, planner: Chainer) -> Fragment:
    """Shuffled by the columns that cut them into files, if those files would otherwise be many and small."""
    keys, size, estimator = tuple(dict.fromkeys(query.cluster_by)), rows.size.bytes, planner.estimator
    batches = max(rows.tasks, math.ceil(size / _WRITTEN_BATCH))
    groups, files = estimator.groups(query.plan, keys), estimator.groups_in_parts(query.plan, keys, batches)
    if files < 2 * max(groups, batches) or size / files > _SMALL_FILE or groups < 2 * planner.resources.total_slots:
        return rows
    return planner.by_hash(rows, keys, planner.settings.reducers or batches)


def _adapted(before: Plan, adaptation: Adaptation, estimator: Estimator) -> Plan:
    """`before` has only the stages that have started, and the measurements of them that are still to come."""
    planner = Chainer(estimator, before.settings, before.resources, adaptation, before.stages)
    plan = _chained(adaptation.query, planner)
    ready = _ready(plan, planner.labelled, before.measurements)
    started = adaptation.started | {stage.id for stage in plan.needed_for(each.stage.id for each in ready)}
    checks = [SizeCheck(each.stage.id, each.label.key, each.label.enough) for each in ready]
    is_final = not checks and not any(isinstance(each, SizeCheck) for each in before.measurements)
    samplings = [
        each for each in plan.measurements if isinstance(each, Sampling) and (is_final or each.target in started)
    ]
    started |= {stage.id for stage in plan.needed_for(each.observed for each in samplings)}
    known = {**adaptation.known, **{each.label.key: _reading(each) for each in ready}}
    sizes: dict[Relation, Size] = {
        node: before.sizes[node] for stage in before.stages for node in stage.root.walk() if node in before.sizes
    }
    return replace(
        plan,
        measurements=(*before.measurements, *samplings, *checks),
        sizes={**plan.sizes, **sizes},
        adaptation=replace(adaptation, started=started, known=known, ids=planner.ids),
    )


def _ready(plan: Plan, labelled: Sequence[Labelled], pending: Sequence[Measurement]) -> list[Labelled]:
    """Those whose planning no size that is still unknown could change."""
    after = {each.stage.id: each.label.after for each in labelled}
    unmeasured = {*after, *[each.observed for each in pending if isinstance(each, SizeCheck)]}
    waiting: set[int] = set()
    for stage in plan.stages:
        before = [*[receive.stage for receive in stage.receives], *after.get(stage.id, ())]
        if any(number in unmeasured or number in waiting for number in before):
            waiting.add(stage.id)
    return [each for each in labelled if each.stage.id not in waiting]


def _reading(labelled: Labelled) -> Fragment:
    """The fragment that reads a stage's output where it lies. Cutting rows into buckets has undone their order."""
    _, stage, fragment = labelled
    ordered = () if stage.shuffle else fragment.ordered
    return replace(fragment, root=all_of(stage, "local"), reason="", ordered=ordered, label=None, bucket_bytes=())
