"""Plans an ASOF join of two large sides whose equalities, if it has any, have too few values to partition by.

Both sides are cut at the same bounds of the keys and the inequality. A row's nearest partner is then in its own range,
or else is the last row of an earlier one. So every task also gets the last right row of each range.
"""

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Join, Limit, Sort
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.compiler.planner.borrowed_rows import read_again
from sqlmr.compiler.planner.context import Planner
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import Order, PlannedJoin, Size


def plan_asof_by_ranges(planner: Planner, node: Join, left: Fragment, right: Fragment) -> Fragment | None:
    """None if copying the right side, or a shuffle by the keys, is as good."""
    if not node.kind.startswith("asof") or not node.bounds or (planner.work_tables and node.free):
        return None
    limit, buckets = planner.settings.broadcast_bytes, planner.buckets_for(left.size.bytes + right.size.bytes)
    if right.size.bytes <= (planner.task_bytes if limit is None else limit) or buckets == 1:
        return None
    orders = _order(node, 0), _order(node, 1)
    keys = tuple(key.value for key in orders[1][:-1] if isinstance(key.value, Column))
    has_repeats = any(len({key.value for key in order}) < len(order) for order in orders)
    if has_repeats or (keys and planner.spreads(node.right, keys, buckets)):
        return None

    sides = planner.measured(node.left, left), planner.measured(node.right, right)
    left, right = planner.by_same_ranges(list(zip(sides, orders, strict=True)), buckets)
    last = Limit(Sort(right.root, tuple(key.reversed() for key in orders[1])), 1)
    size = Size(buckets, buckets * planner.estimator.width(node.right))
    columns = right.root.columns
    parts = [read_again(each, columns) for each in (planner.receive(right.then(last, size), "broadcast"), right.root)]
    partners = build.union([(rows, [names[column] for column in columns]) for rows, names in parts], columns)
    reason = "neither side is small, so each task joins one range"
    joined = PlannedJoin(node.kind, left.root, partners, node.condition, None, "partitioned", "asof", reason=reason)
    return left.then(joined)


def _order(node: Join, side: int) -> Order:
    """A side's order, in which a left row's partner is the last right row before it."""
    [bound] = node.bounds
    keys = [SortKey((key.left, key.right)[side]) for key in node.keys]
    return (*keys, SortKey((bound.left, bound.right)[side], descending=bound.is_less, nulls_first=True))
