"""Plans a window. One without PARTITION BY is spread over ranges of its order where its functions allow."""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Window
from sqlmr.compiler.algebra.scalars import (
    WHOLE_PARTITION,
    AggregateCall,
    Bound,
    Call,
    Column,
    Effect,
    Frame,
    Scalar,
    SortKey,
    WindowCall,
    bigint,
)
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import POSITIONAL, combines, count, split
from sqlmr.compiler.functions.windows import RANKS
from sqlmr.compiler.planner.context import Need, Planner
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import Combine, PlannedJoin, Size

_EARLIER_TASKS = Frame("ROWS", Bound(-1), Bound(-1, bigint(1)))
_RUNNING = {"count": "+", "sum": "+", "min": "least", "max": "greatest"}


def plan_window(planner: Planner, node: Window, wanted: Columns) -> Fragment:
    keys = planner.shuffle_keys(node.input, node.partition, wanted)
    fragment = planner.plan(node.input, keys)
    if grouped := planner.grouped(fragment, node.input, node.partition, fragment.size.bytes):
        fragment = grouped
    elif keys:
        planner.needs.append(Need(node.input, node.partition, fragment.size.bytes))
        fragment = planner.grouped_by_hash(planner.measured(node.input, fragment), node.partition, keys)
    elif stuck := [each.name for _, each in node.calls if not _spreads(each)]:
        fragment = planner.gather(fragment, f"this {stuck[0]} has no PARTITION BY, and needs the rows around it")
    else:
        if not all(_is_total(each) for _, each in node.calls) and node.order:
            fragment = planner.in_order(fragment, node)
        if fragment.tasks > 1:
            return _spread(planner, node, fragment)
    fragment = planner.sorted(fragment, node.partition, node.order)
    return fragment.then(node.but(input=fragment.root))


def _is_total(window: WindowCall) -> bool:
    return window.frame.is_whole and combines(window.aggregate) and window.name not in POSITIONAL


def _spreads(window: WindowCall) -> bool:
    if _is_total(window):
        return True
    has_peers = window.name != "row_number" and window.frame.unit != "ROWS"
    if not all(isinstance(key.value, Column) for key in window.order) or (has_peers and not window.order):
        return False
    return window.name in RANKS or (window.name in _RUNNING and window.frame.is_running and not window.distinct)


def _spread(planner: Planner, node: Window, fragment: Fragment) -> Fragment:
    """Each task runs the window on its own rows, and then adds what the tasks before it had."""
    task = Column("task", t.BIGINT)
    own = {column: column.twin() for column, each in node.calls if not _is_total(each)}
    fragment = planner.sorted(fragment, (), node.order) if own else fragment
    root = build.window(fragment.root, [(own[column], each) for column, each in node.calls if column in own])
    root = build.extend(root, [(task, Call("task_number", (), t.BIGINT, Effect.PINNED))])
    rows = planner.materialize(fragment.then(root, planner.size(node)))

    parts: dict[AggregateCall, Column] = {}
    carried: list[tuple[Column, WindowCall]] = []
    values: list[tuple[Column, Scalar]] = []

    def mapped(part: AggregateCall) -> Column:
        return parts.setdefault(part, Column(f"part_{part.name}", part.type))

    for column, each in node.calls:
        if each.name == "dense_rank":
            others = AggregateCall("sum_counts", (mapped(AggregateCall("max", (own[column],), t.BIGINT)),), t.BIGINT)
        else:
            others = split(count() if each.name in RANKS else each.aggregate, mapped)
        frame = _EARLIER_TASKS if column in own else WHOLE_PARTITION
        earlier = Column("earlier", column.type) if column in own else column
        carried.append((earlier, WindowCall.of(others, order=(SortKey(task),), frame=frame)))
        if column in own:
            both = call(_RUNNING.get(each.name, "+"), own[column], earlier)
            values.append((column, logic.coalesce(both, own[column], earlier)))

    size = Size(rows.tasks, rows.tasks * sum(column.type.width for column in (task, *parts.values())))
    totals = planner.gather(rows.then(Combine(rows.root, (task,), tuple((c, p) for p, c in parts.items())), size))
    which = task.twin()
    offsets = build.extend(Window(totals.root, tuple(carried)), [(which, task)])
    copied = planner.receive(totals.then(build.keep(offsets, [which, *[c for c, _ in carried]])), "broadcast")
    reason = "each task needs the totals of the others"
    joined = PlannedJoin("inner", rows.root, copied, logic.compare("=", task, which), None, "broadcast", reason=reason)
    return rows.then(joined).then(build.keep(build.extend(joined, values), node.columns))
