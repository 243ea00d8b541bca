"""Carries a plan past some of its measurements."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra.relations import Relation
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.planner.adaptive import with_sizes
from sqlmr.compiler.planner.plan import Loop, Measurement, Observed, Plan, Sampling, SizeCheck
from sqlmr.compiler.planner.stages import Receive, Stage, too_many_rounds


def replan(plan: Plan, observations: Mapping[Measurement, Observed]) -> Plan:
    """The plan without those measurements, and revised by what they found. A stage that has started does not change."""
    for measurement, observed in observations.items():
        if not isinstance(measurement, SizeCheck):
            plan = replace(plan, measurements=tuple(each for each in plan.measurements if each != measurement))
        if isinstance(measurement, Sampling):
            plan = _with_bounds(plan, measurement, observed.sample)
        elif isinstance(measurement, Loop) and observed.size.rows:
            plan = _next_round(plan, measurement)
    sizes = {each: observed for each, observed in observations.items() if isinstance(each, SizeCheck)}
    return with_sizes(plan, sizes) if sizes else plan


def _with_bounds(plan: Plan, sampling: Sampling, sample: Sequence[tuple[Any, ...]]) -> Plan:
    stage = plan.by_id[sampling.target]
    assert stage.shuffle
    buckets, totals = stage.shuffle.buckets, list(itertools.accumulate(row[-1] for row in sample))
    places = [bisect.bisect_left(totals, totals[-1] * n / buckets) for n in range(1, buckets)] if sample else []
    bounded = replace(stage, shuffle=replace(stage.shuffle, bounds=tuple(sample[place][:-1] for place in places)))
    return replace(plan, stages=tuple(bounded if other is stage else other for other in plan.stages))


def _next_round(plan: Plan, loop: Loop) -> Plan:
    """The body gets new ids and starts from the last round's stages, which have run and leave the plan."""
    if loop.round > loop.limit:
        raise too_many_rounds(loop.name, loop.limit)
    fresh = dict(zip(loop.body, itertools.count(max(plan.by_id) + 1), strict=False))
    ids = fresh | dict(loop.carried)

    def redirect(node: Relation) -> Relation:
        return node.but(stage=ids[node.stage]) if isinstance(node, Receive) and node.stage in ids else node

    def moved(stage: Stage) -> Stage:
        if stage.id in dict(loop.carried) or not any(receive.stage in ids for receive in stage.receives):
            return stage
        return replace(stage, id=fresh.get(stage.id, stage.id), root=bottom_up(stage.root, redirect))

    again = replace(
        loop,
        observed=fresh[loop.observed],
        body=tuple(fresh.values()),
        carried=tuple((latest, fresh[latest]) for _, latest in loop.carried),
        round=loop.round + 1,
    )
    return replace(plan, stages=tuple(map(moved, plan.stages)), measurements=(again, *plan.measurements))
