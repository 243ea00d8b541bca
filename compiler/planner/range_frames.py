"""Spreads a window whose frames are ranges of values, such as the last seven days, over ranges of its order.

Each task is sent the other tasks' rows that lie between the lowest and the highest edge of its own rows' frames.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Window
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, WindowCall
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.windows import RANKS
from sqlmr.compiler.planner.borrowed_rows import lent_columns, only_columns, read_again, with_borrowed_rows
from sqlmr.compiler.planner.context import Planner
from sqlmr.compiler.planner.fragments import Fragment, with_task_number
from sqlmr.compiler.planner.stages import Combine, Order, PlannedJoin, Size

# The share of the rows that is taken to lie in another task's frames.
_SHARE_SENT = 0.1


def frame_edges(window: WindowCall) -> Columns:
    """The columns that hold the values at the ends of a RANGE frame. None does if an end is unbounded."""
    frame = window.frame
    if frame.unit != "RANGE" or window.name in (*RANKS, "lag", "lead") or len(window.order) != 1:
        return ()
    edges = [bound.offset if bound.side else window.order[0].value for bound in (frame.start, frame.end)]
    columns = tuple(edge for edge in (window.order[0].value, *edges) if isinstance(edge, Column))
    return columns if len(columns) == 3 else ()


def with_rows_in_range(planner: Planner, node: Window, fragment: Fragment, order: Order) -> Fragment:
    """The fragment is partitioned by ranges of `order`, which is that of the partitions and within them."""
    columns = fragment.root.columns
    edges = dict.fromkeys(edge for _, each in node.calls for edge in frame_edges(each))
    lowest, highest = call("least", *edges), call("greatest", *edges)
    task, key, low, high = Column("task", t.BIGINT), *(Column(name, lowest.type) for name in ("key", "low", "high"))
    values = [(key, cast(node.order[0].value, key.type)), (low, lowest), (high, highest)]
    rows = planner.materialize(fragment.then(with_task_number(build.extend(fragment.root, values), task)))

    keys = (task, *dict.fromkeys(node.partition))
    start, end = Column("start", key.type), Column("end", key.type)
    extremes = (start, AggregateCall("min", (low,), key.type)), (end, AggregateCall("max", (high,), key.type))
    groups = rows.tasks + (planner.estimator.groups(node.input, node.partition) if node.partition else 0)
    size = Size(groups, groups * sum(column.type.width for column in (*keys, start, end)))
    summary = Combine(only_columns(rows.root, (*keys, low, high)), keys, extremes)
    ranges = planner.receive(rows.then(summary, size), "broadcast")
    target, *partition = twins = tuple(column.twin() for column in keys)
    ranges = ranges.but(outputs=(*twins, start, end))

    in_range = [logic.compare("<=", start, key), logic.compare(">=", end, key), logic.compare("<>", target, task)]
    condition = logic.all_of([logic.all_same(tuple(partition), keys[1:]), *in_range])
    algorithm, reason = "hash" if partition else "range", "finds the other tasks whose frames hold each row"
    lent = lent_columns(node, fragment)
    offered = only_columns(rows.root, (*lent, task, key))
    addressed = PlannedJoin("inner", ranges, offered, condition, None, "broadcast", algorithm, "left", reason)
    count = rows.size.rows * _SHARE_SENT
    size = Size(count, count * sum(column.type.width for column in lent))
    sent = rows.then(addressed).then(build.keep(addressed, (*lent, target)), size)
    received = planner.by_bounds(sent, target, tuple(range(rows.tasks - 1)))
    return with_borrowed_rows(planner, node, rows, columns, order, before=read_again(received.root, lent))
