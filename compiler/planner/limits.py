"""Plans LIMIT and OFFSET. A few leading rows are gathered; a long or a distant page is cut out where its rows lie."""

from dataclasses import replace

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Project, Sort
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.planner.context import Planner
from sqlmr.compiler.planner.fragments import Fragment, with_task_number
from sqlmr.compiler.planner.stages import Combine, Order, Page, Size

# From this offset on, counting the rows of each range costs less than gathering all that come before the page.
_FAR_OFFSET = 200_000


def plan_limit(planner: Planner, node: Limit) -> Fragment:
    most = None if node.count is None else node.count + node.offset
    fits = most is not None and most * planner.estimator.width(node) <= planner.task_bytes
    may_spread = not (planner.work_tables and node.free)
    if isinstance(node.input, Sort):
        keys = node.input.keys
        if fits and node.offset < _FAR_OFFSET:
            return _limited(planner, node, planner.gather(_leading(planner, node, keys)), keys)
        fragment = planner.in_order(planner.plan(node.input.input), node.input)
    else:
        keys, fragment = (), _leading(planner, node, ())
    if fragment.tasks > 1 and may_spread and (keys or not fits):
        return _paged(planner, node, fragment, keys)
    return _limited(planner, node, planner.gather(fragment), keys)


def _limited(planner: Planner, limit: Limit, rows: Fragment, keys: Order, size: Size | None = None) -> Fragment:
    rows = planner.sorted(rows, (), keys)
    return rows.then(limit.but(input=rows.root), size)


def _leading(planner: Planner, node: Limit, keys: Order) -> Fragment:
    """Each task keeps only the rows that could be among the first."""
    if known := planner.known.get((node, "limited")):
        return known
    fragment = planner.plan(node.input.inputs[0] if isinstance(node.input, Sort) else node.input)
    if fragment.tasks == 1 or node.count is None:
        return fragment
    most = node.count + node.offset
    rows = min(fragment.size.rows, most * fragment.tasks)
    size = Size(rows, rows * planner.estimator.width(node))
    fragment = _limited(planner, Limit(node.input, most), fragment, keys, size)
    return planner.measured((node, "limited"), fragment, enough=None if keys else most)


def _paged(planner: Planner, node: Limit, fragment: Fragment, keys: Order) -> Fragment:
    """Every task learns how many rows each has, and so which of its own are in the page."""
    rows = planner.materialize(fragment)
    task, height, own = Column("task", t.BIGINT), Column("rows", t.BIGINT), Column("this_task", t.BIGINT)
    counted = Combine(with_task_number(Project(rows.root, ()), task), (task,), ((height, count()),))
    counts = planner.receive(rows.then(counted, Size(rows.tasks, rows.tasks * 16)), "broadcast")
    root = Page(rows.root, with_task_number(counts, own), (task, height, own), keys, node.count, node.offset)
    paged = replace(rows.then(root, planner.size(node)), ordered=keys)
    return planner.gather(paged) if planner.tasks_for(paged.size.bytes) == 1 else paged
