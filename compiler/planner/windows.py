"""Plans a window. A partition too large for one task is spread over ranges of its order where its functions allow."""

import statistics

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Filter, Sort, Window
from sqlmr.compiler.algebra.scalars import (
    WHOLE_PARTITION,
    AggregateCall,
    Bound,
    Column,
    Frame,
    Scalar,
    SortKey,
    WindowCall,
    bigint,
)
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import POSITIONAL, combines, count, split
from sqlmr.compiler.functions.windows import RANKS, common_reach, reach
from sqlmr.compiler.planner.borrowed_rows import Borrowed, lent_columns, read_again, with_borrowed_rows
from sqlmr.compiler.planner.context import Need, Planner
from sqlmr.compiler.planner.fragments import Fragment, ascending, with_task_number
from sqlmr.compiler.planner.range_frames import frame_edges, with_rows_in_range
from sqlmr.compiler.planner.stages import Combine, Order, PlannedJoin, Size, working_bytes

_EARLIER_TASKS = Frame("ROWS", Bound(-1), Bound(-1, bigint(1)))
_FEW_ROWS = 10
_RUNNING = {"count": "+", "sum": "+", "min": "least", "max": "greatest"}


def plan_window(planner: Planner, node: Window, wanted: Columns) -> Fragment:
    keys = planner.shuffle_keys(node.input, node.partition, wanted)
    fragment = planner.plan(node.input, keys)
    is_huge = planner.is_overfull(working_bytes(*fragment.size) * _largest_share(planner, node, keys, fragment), 1)
    stuck = [
        each.name
        for _, each in node.calls
        if not (_spreads(each) or _is_near(planner, node, each) or (is_huge and frame_edges(each)))
    ]
    if not stuck and (is_huge or not keys):
        if not all(_is_total(each) for _, each in node.calls) and node.order:
            fragment = planner.in_order(fragment, Sort(node.input, _full_order(node)))
        if fragment.tasks > 1:
            return _across_tasks(planner, node, fragment)
    elif grouped := planner.grouped(fragment, node.input, node.partition, fragment.size.bytes):
        fragment = grouped
    elif keys:
        planner.needs.append(Need(node.input, node.partition, fragment.size.bytes))
        fragment = planner.grouped_by_hash(planner.measured(node.input, fragment), node.partition, keys)
    else:
        fragment = planner.gather(fragment, f"this {stuck[0]} has no PARTITION BY, and can need any other row")
    fragment = planner.sorted(fragment, node.partition, node.order)
    return fragment.then(node.but(input=fragment.root))


def _largest_share(planner: Planner, node: Window, keys: Columns, fragment: Fragment) -> float:
    """The largest partition's share of the rows. Once they are shuffled, a bucket that stands out shows it."""
    share = 1 / planner.estimator.groups(node.input, keys) if keys else 1
    if planner.started_shuffle(fragment) and (total := sum(sizes := fragment.bucket_bytes)):
        return max(share, (max(sizes) - statistics.median_low(sizes)) / total)
    return share


def _full_order(node: Window) -> Order:
    """By partition, and within each by the window's order."""
    keys: dict[Scalar, SortKey] = {}
    for key in (*ascending(node.partition), *node.order):
        keys.setdefault(key.value, key)
    return tuple(keys.values())


def _is_near(planner: Planner, node: Window, window: WindowCall) -> bool:
    """Whether it sees so few rows around its own that each task can be sent those of all the others' ends."""
    rows = reach(window)
    if rows is None or (node.partition and not node.order):
        return False
    if not all(isinstance(key.value, Column) for key in node.order):
        return False
    tasks = planner.buckets_for(planner.estimator.bytes(node.input))
    return sum(rows) <= _FEW_ROWS or sum(rows) * tasks * planner.estimator.width(node.input) <= planner.task_bytes


def _across_tasks(planner: Planner, node: Window, fragment: Fragment) -> Fragment:
    near = tuple((column, each) for column, each in node.calls if reach(each))
    by_value = tuple((column, each) for column, each in node.calls if not reach(each) and frame_edges(each))
    others = tuple(pair for pair in node.calls if pair not in near + by_value)
    if near:
        fragment = _with_neighbours(planner, Window(node.input, near), fragment)
    if by_value:
        fragment = with_rows_in_range(planner, Window(node.input, by_value), fragment, _full_order(node))
    if others:
        fragment = _spread(planner, node.but(calls=others), fragment)
    return fragment


def _with_neighbours(planner: Planner, node: Window, fragment: Fragment) -> Fragment:
    """Each task runs the window on its own rows, between the first and last rows of the other tasks."""
    before, after = common_reach(each for _, each in node.calls) or (0, 0)
    fragment = planner.sorted(fragment, (), _full_order(node))
    columns, order = fragment.root.columns, fragment.ordered
    task, place, height = Column("task", t.BIGINT), Column("place", t.BIGINT), Column("rows", t.BIGINT)
    numbering = (place, WindowCall("row_number", (), t.BIGINT)), (height, WindowCall.of(count(), frame=WHOLE_PARTITION))
    rows = planner.materialize(fragment.then(with_task_number(Window(fragment.root, numbering), task)))

    is_end = logic.any_of([call("<=", place, bigint(after)), call(">", place, call("-", height, bigint(before)))])
    share = min(1.0, (before + after) * rows.tasks / max(1.0, rows.size.rows))
    size = Size(rows.size.rows * share, rows.size.bytes * share)
    lent = (*lent_columns(node, fragment), task, place)
    ends = planner.receive(rows.then(build.keep(Filter(rows.root, is_end), lent), size), "broadcast")

    def neighbours(side: str) -> Borrowed:
        (others, names), own = read_again(ends, lent), Column("this_task", t.BIGINT)
        on_that_side = Filter(with_task_number(others, own), logic.compare(side, names[task], own))
        return Sort(on_that_side, ascending((names[task], names[place]))), names

    return with_borrowed_rows(planner, node, rows, columns, order, before=neighbours("<"), after=neighbours(">"))


def _is_total(window: WindowCall) -> bool:
    return window.frame.is_whole and combines(window.aggregate) and window.name not in POSITIONAL


def _spreads(window: WindowCall) -> bool:
    if _is_total(window):
        return True
    if window.partition and not window.order:
        return False
    has_peers = window.name != "row_number" and window.frame.unit != "ROWS"
    if not all(isinstance(key.value, Column) for key in window.order) or (has_peers and not window.order):
        return False
    return window.name in RANKS or (window.name in _RUNNING and window.frame.is_running and not window.distinct)


def _spread(planner: Planner, node: Window, fragment: Fragment) -> Fragment:
    """Each task runs the window on its own rows, and then adds what the tasks before it had."""
    task = Column("task", t.BIGINT)
    own = {column: column.twin() for column, each in node.calls if not _is_total(each)}
    fragment = planner.sorted(fragment, node.partition, node.order) if own else fragment
    root = build.window(fragment.root, [(own[column], each) for column, each in node.calls if column in own])
    root = with_task_number(root, task)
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
        carried.append((earlier, WindowCall.of(others, partition=node.partition, order=(SortKey(task),), frame=frame)))
        if column in own:
            both = call(_RUNNING.get(each.name, "+"), own[column], earlier)
            values.append((column, logic.coalesce(both, own[column], earlier)))

    keys = (task, *dict.fromkeys(node.partition))
    groups = rows.tasks * planner.estimator.groups(node.input, node.partition) if node.partition else rows.tasks
    size = Size(groups, groups * sum(column.type.width for column in (*keys, *parts.values())))
    totals = planner.gather(rows.then(Combine(rows.root, keys, tuple((c, p) for p, c in parts.items())), size))
    totals = planner.sorted(totals, node.partition, (SortKey(task),))
    twins = tuple(key.twin() for key in keys)
    offsets = build.extend(Window(totals.root, tuple(carried)), zip(twins, keys, strict=True))
    copied = planner.receive(totals.then(build.keep(offsets, [*twins, *[c for c, _ in carried]])), "broadcast")
    reason = "each task needs the totals of the others"
    joined = PlannedJoin("inner", rows.root, copied, logic.all_same(keys, twins), None, "broadcast", reason=reason)
    return rows.then(joined).then(build.keep(build.extend(joined, values), (*fragment.root.columns, *node.defines)))
