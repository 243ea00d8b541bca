"""Whether a stage that is run again gives the same rows in the same partitions.

After a failure, some readers have used the first run's rows and others use the second's. That is only right
if the two agree.
"""

from sqlmr.compiler.algebra.relations import Aggregate, Limit, Relation, Window
from sqlmr.compiler.algebra.scalars import Call, Effect
from sqlmr.compiler.functions.aggregates import POSITIONAL
from sqlmr.compiler.planner.stages import Combine, Plan, Stage


def is_repeatable(plan: Plan) -> bool:
    """The last stage has no readers. What a single task reads is never mixed."""
    spread = {r.stage for stage in plan.stages if stage.tasks > 1 for r in stage.receives}
    return all(map(_is_repeatable, plan.needed_for(spread, ())))


def _is_repeatable(stage: Stage) -> bool:
    return not (stage.shuffle and stage.shuffle.hot) and not any(map(_may_differ, stage.root.walk()))


def _may_differ(node: Relation) -> bool:
    """By the order in which rows arrive, which decides ties and the last digits of sums of floats, or by chance."""
    if isinstance(node, Aggregate):
        rounds = not isinstance(node, Combine) and any(call.type.is_float for _, call in node.calls)
        return rounds or any(call.name in POSITIONAL for _, call in node.calls)
    pinned = (part for term in node.terms if term.effect == Effect.PINNED for part in term.walk())
    return isinstance(node, Limit | Window) or any(isinstance(p, Call) and p.name == "random" for p in pinned)
