"""Carries a plan past some of its measurements."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Relation
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.planner.adaptive import with_sizes
from sqlmr.compiler.planner.exchanges import all_of
from sqlmr.compiler.planner.plan import Loop, Measurement, Observed, Pile, Plan, Sampling, SizeCheck
from sqlmr.compiler.planner.stages import EarlierRounds, Receive, Stage, too_many_rounds

# So many piles of one size become one. A row is thus copied about as often as the number of rounds has octal digits.
_MERGED_AT_ONCE = 8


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
    """The body gets new ids and starts from the last round's rows. That round's stages have run and leave the plan."""
    if loop.round > loop.limit:
        raise too_many_rounds(loop.token.name, loop.limit)
    new_ids = itertools.count(max(plan.by_id) + 1)
    fresh = dict(zip(loop.body, new_ids, strict=False))
    ids = fresh | {loop.piles[-1].stage: loop.observed}
    piles, merge = loop.piles, None
    for start in range(len(piles) - _MERGED_AT_ONCE + 1):
        if (run := piles[start : start + _MERGED_AT_ONCE])[0].rounds == run[-1].rounds:
            merge = _merging(plan.by_id[loop.observed], run, next(new_ids))
            piles = (*piles[:start], Pile(merge.id, len(run) * run[0].rounds), *piles[start + len(run) :])
            break
    piles = (*piles, Pile(loop.observed))

    def redirect(node: Relation) -> Relation:
        if isinstance(node, EarlierRounds) and node.token == loop.token.id:
            return node.of_stages(pile.stage for pile in piles)
        return node.but(stage=ids[node.stage]) if isinstance(node, Receive) and node.stage in ids else node

    def moved(stage: Stage) -> Stage:
        if not any(receive.stage in ids for receive in stage.receives):
            return stage
        return replace(stage, id=fresh.get(stage.id, stage.id), root=bottom_up(stage.root, redirect))

    stages = [*([merge] if merge else []), *[moved(stage) for stage in plan.stages if stage.id != loop.merge]]
    again = replace(
        loop,
        observed=fresh[loop.observed],
        body=tuple(fresh.values()),
        piles=piles,
        round=loop.round + 1,
        merge=merge.id if merge else None,
    )
    return replace(plan, stages=tuple(stages), measurements=(again, *plan.measurements))


def _merging(last_round: Stage, piles: Sequence[Pile], stage_id: int) -> Stage:
    """A stage that gives the rows of some piles, under the columns that every round has."""
    columns = last_round.root.columns
    reads = [all_of(last_round, "local").but(stage=p.stage, outputs=tuple(c.twin() for c in columns)) for p in piles]
    root = build.union([(read, read.columns) for read in reads], columns)
    return Stage(stage_id, last_round.number, root, last_round.tasks, last_round.size)
