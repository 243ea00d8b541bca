"""Whether a task that is run again on the same rows gives the same rows in the same buckets.

After a failure, some readers have used the first run's rows and others use the second's. That is only right
if the two agree. Otherwise the first readers must be run again too.
"""

from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Counter,
    Filter,
    GroupLimit,
    Join,
    Limit,
    Project,
    Relation,
    Scan,
    Values,
    Window,
)
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Effect
from sqlmr.compiler.planner.stages import Combine, Page, Stage, Write

ORDER_FREE_AGGREGATES = ("count", "sum_counts", "sum", "product", "min", "max", "bit_and", "bit_or", "bit_xor")
# These calls are pinned to their place in the plan, but are not volatile.
_STEADY_CALLS = ("error", "violation", "only_row", "in_place", "task_number")


def is_repeatable(stage: Stage) -> bool:
    return not any(_is_volatile(node) or _depends_on_order(node) for node in stage.root.walk())


def _keeps_order(node: Relation) -> bool:
    return all(isinstance(part, Scan | Counter | Values | Filter | Project) for part in node.walk())


def _is_volatile(node: Relation) -> bool:
    if isinstance(node, Scan):
        return not node.table.is_repeatable
    calls = (part for term in node.terms if term.effect == Effect.PINNED for part in term.walk())
    names = {call.name for call in calls if isinstance(call, Call) and call.own_effect == Effect.PINNED}
    if "draw" in names and _keeps_order(node):  # a sample's draws go by the rows' positions
        names.remove("draw")
    return not names <= set(_STEADY_CALLS)


def _depends_on_order(node: Relation) -> bool:
    """The order in which rows arrive decides ties, and the last digits of sums of floats.

    A combiner's partial results may differ too, but either run's are right for their bucket, whose keys are the same.
    The order also decides which spare rows a group limit keeps.
    """
    if isinstance(node, Aggregate):
        return not isinstance(node, Combine) and not all(_is_order_free(call) for _, call in node.calls)
    return isinstance(node, Limit | GroupLimit | Page | Window | Write) or (
        isinstance(node, Join) and node.kind.startswith("asof")
    )


def _is_order_free(call: AggregateCall) -> bool:
    return call.name in ORDER_FREE_AGGREGATES and not call.type.is_float
