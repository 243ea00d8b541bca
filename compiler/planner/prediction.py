"""Predicts how long a plan takes: each stage's work at the cost model's rates, shared among the cores it can use."""

import math
from collections import defaultdict
from dataclasses import dataclass

from sqlmr.compiler.costs.units import OF_DISK, OF_NETWORK, ON_ONE_CORE, SERIAL, Unit, Work, times
from sqlmr.compiler.planner.plan import Loop, Plan
from sqlmr.compiler.planner.stage_work import StageWork
from sqlmr.compiler.planner.stages import Stage

# A task on n cores is n to this power times as fast as on one.
_SCALING = 0.8


@dataclass(frozen=True)
class Prediction:
    """`seconds` run from the query's text to its whole answer, and `by_unit` says where they go.

    `stages` has, by id, the seconds of each stage if it has the cluster to itself; for one that repeats, of all rounds.
    """

    seconds: float
    stages: dict[int, float]
    by_unit: dict[Unit, float]


def predict(plan: Plan) -> Prediction:
    """Stages run side by side as far as their inputs and the free slots allow. No data is read."""
    rates, counter = plan.settings.rates(plan.resources), StageWork(plan)
    rounds = {n: loop.expected_rounds for loop in plan.measurements if isinstance(loop, Loop) for n in loop.body}
    by_unit: dict[Unit, float] = defaultdict(float)
    stages: dict[int, float] = {}
    ends: dict[int, float] = {}
    busy = 0.0
    for stage in plan.stages:
        work = times([*counter.of(stage), *_scheduling(plan, stage)], rounds.get(stage.id, 1))
        speeds, usual = _speeds(plan, stage)
        seconds = 0.0
        for unit, count in work:
            by_unit[unit] += (own := count * rates.seconds[unit] / speeds.get(unit, usual))
            seconds += own
        stages[stage.id] = seconds
        ends[stage.id] = seconds + max((ends.get(receive.stage, 0.0) for receive in stage.receives), default=0.0)
        busy += seconds * min(stage.tasks / plan.resources.total_slots, 1.0)
    running, in_turn = max(busy, *ends.values()), sum(stages.values())
    shares = {unit: seconds * running / in_turn for unit, seconds in by_unit.items() if seconds}
    shares |= {unit: n * rates.seconds[unit] for unit, n in [(Unit.QUERY, 1), (Unit.PLANNED_TERM, counter.terms)]}
    return Prediction(sum(shares.values()), stages, shares)


def _scheduling(plan: Plan, stage: Stage) -> Work:
    if plan.is_tiny or plan.is_short or plan.resources.hosting == "client":
        return []
    if plan.resources.hosting == "embedded":
        return [(Unit.STAGE, 1), (Unit.TASK, stage.tasks)]
    return [(Unit.REMOTE_STAGE, 1), (Unit.REMOTE_TASK, stage.tasks)]


def _speeds(plan: Plan, stage: Stage) -> tuple[dict[Unit, float], float]:
    """How many times as fast as on one core a stage does some units of work, and all the others."""
    resources = plan.resources
    at_once = stage.tasks / math.ceil(stage.tasks / resources.total_slots)
    workers = min(at_once, resources.workers)
    cores = max(resources.cores * workers / at_once, 1.0)
    speeds = dict.fromkeys(SERIAL, 1.0) | dict.fromkeys(ON_ONE_CORE | OF_DISK | OF_NETWORK, workers)
    return speeds, at_once * cores**_SCALING
