"""Plans a join on inequalities alone whose sides are both too large to copy to every task.

One side is partitioned by ranges of a bound. Each row of the other side is then sent only to the tasks whose least and
greatest values it could match: for a band or a short interval that is one task, or two at an edge.
"""

from dataclasses import replace

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, SortKey
from sqlmr.compiler.planner.context import Planner
from sqlmr.compiler.planner.fragments import Fragment, with_task_number
from sqlmr.compiler.planner.stages import Combine, PlannedJoin, Size


def plan_by_ranges(planner: Planner, node: Join, left: Fragment, right: Fragment) -> Fragment | None:
    """None if copying a side is as good. Each left row stays in one task, as all kinds but the inner join need."""
    is_band = len({bound.is_less for bound in node.bounds}) == 2
    if node.keys or not is_band or node.kind == "full" or (planner.work_tables and node.free):
        return None
    copied = min(left.size.bytes, right.size.bytes) if node.kind == "inner" else right.size.bytes
    limit, both = planner.settings.broadcast_bytes, Size(left.size.rows, left.size.bytes + right.size.bytes)
    if copied <= (planner.task_bytes if limit is None else limit) or planner.buckets_for(both.bytes) == 1:
        return None

    unranged = planner.measured(node.left, replace(left, size=both, ranged=()))
    ranged = planner.materialize(planner.by_range(unranged, (SortKey(node.bounds[0].left),)))
    others = planner.gather(right) if ranged.tasks == 1 else _sent_to_ranges(planner, node, ranged, right)
    reason = "neither side is small, so each task joins one range"
    condition, mark = node.condition, node.mark
    joined = PlannedJoin(node.kind, ranged.root, others.root, condition, mark, "partitioned", "range", reason=reason)
    return ranged.then(joined).then(build.keep(joined, node.columns))


def _sent_to_ranges(planner: Planner, node: Join, ranged: Fragment, right: Fragment) -> Fragment:
    """The right rows, in as many tasks as `ranged` has."""
    task = Column("task", t.BIGINT)
    extremes, reaches = [], []
    for bound in node.bounds:
        name = "min" if bound.is_less else "max"
        extremes.append((extreme := Column(name, bound.left.type), AggregateCall(name, (bound.left,), extreme.type)))
        reaches.append(logic.compare(bound.operator, extreme, bound.right))
    size = Size(ranged.tasks, ranged.tasks * sum(column.type.width for column in (task, *dict(extremes))))
    summary = ranged.then(Combine(with_task_number(ranged.root, task), (task,), tuple(extremes)), size)
    summaries, reason = planner.receive(summary, "broadcast"), "finds the ranges that each row could match"
    addressed = PlannedJoin(
        "inner", summaries, right.root, logic.all_of(reaches), None, "broadcast", "range", "left", reason
    )
    kept = right.then(addressed).then(build.keep(addressed, (*right.root.columns, task)))
    return planner.by_bounds(kept, task, tuple(range(ranged.tasks - 1)))
