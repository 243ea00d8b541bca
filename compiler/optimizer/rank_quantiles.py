"""Find the quantiles and modes of a whole large table without sending it to one task.

    Aggregate(t, quantile(x, q))  ->  Aggregate(Window(t, n = row_number() by x), max(x if n is at q))
    Aggregate(t, mode(x))         ->  Aggregate(Window(t, n = count(x) per x), first(x by n descending))

The planner spreads both windows over all tasks.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Relation
from sqlmr.compiler.algebra.scalars import WHOLE_PARTITION, AggregateCall, Column, Literal, SortKey, WindowCall
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import POSITIONAL, quantile_position
from sqlmr.compiler.statistics.estimator import Estimator


def rank_quantiles(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _rank))


def _rank(node: Relation) -> Relation:
    if not isinstance(node, Aggregate) or node.keys:
        return node
    if any(each.name in POSITIONAL and not each.order for _, each in node.calls):
        return node  # these need the rows in the order in which they came
    windows: dict[WindowCall, Column] = {}

    def over(window: WindowCall) -> Column:
        return windows.setdefault(window, Column(window.name, t.BIGINT))

    def restate(primitive: AggregateCall) -> AggregateCall:
        if primitive.distinct or primitive.name not in ("quantile", "mode"):
            return primitive
        value = primitive.args[0]
        counted = WindowCall("count", (value,), t.BIGINT, frame=WHOLE_PARTITION)
        if primitive.name == "mode":
            most_common = SortKey(over(counted.but(partition=(value,))), descending=True)
            order = (most_common, *primitive.order, SortKey(value))
            return AggregateCall("first", (value,), value.type, order=order)
        fraction, side, descending = (arg for arg in primitive.args[1:] if isinstance(arg, Literal))
        by_value = (SortKey(value, descending.value),)
        number = over(WindowCall("row_number", (), t.BIGINT, order=by_value))
        position = quantile_position(over(counted.but(order=by_value)), fraction, side.value)
        return AggregateCall("max", (logic.only_if(call("=", number, call("+", position, 1)), value),), value.type)

    calls = [(column, restate(primitive)) for column, primitive in node.calls]
    if not windows:
        return node
    return build.aggregate(build.window(node.input, [(column, each) for each, column in windows.items()]), (), calls)
