"""Find the mode of a whole large table without sending it to one task.

    Aggregate(t, mode(x))  ->  Aggregate(Window(t, n = count(x) per x), first(x by n descending))

The planner spreads the window over all tasks.
"""

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Relation
from sqlmr.compiler.algebra.scalars import WHOLE_PARTITION, AggregateCall, Column, SortKey, WindowCall
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.aggregates import POSITIONAL
from sqlmr.compiler.statistics.estimator import Estimator


def count_modes(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _count))


def _count(node: Relation) -> Relation:
    if not isinstance(node, Aggregate) or node.keys:
        return node
    if any(each.name in POSITIONAL and not each.order for _, each in node.calls):
        return node  # these need the rows in the order in which they came
    windows: dict[WindowCall, Column] = {}

    def restate(primitive: AggregateCall) -> AggregateCall:
        if primitive.distinct or primitive.name != "mode":
            return primitive
        value = primitive.args[0]
        counted = WindowCall("count", (value,), t.BIGINT, partition=(value,), frame=WHOLE_PARTITION)
        most_common = SortKey(windows.setdefault(counted, Column("count", t.BIGINT)), descending=True)
        return AggregateCall("first", (value,), value.type, order=(most_common, *primitive.order, SortKey(value)))

    calls = [(column, restate(primitive)) for column, primitive in node.calls]
    if not windows:
        return node
    return build.aggregate(build.window(node.input, [(column, each) for each, column in windows.items()]), (), calls)
