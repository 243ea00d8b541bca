"""Compute a median, a mode or a DISTINCT aggregate of huge window partitions by grouping, so that no task holds one.

    Window(t, median(x) OVER (PARTITION BY k))    ->    Join(t, Aggregate(t, by k, median(x)), on k)

Later rules give each such aggregate a combiner.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Aggregate, Join, Relation, Window
from sqlmr.compiler.algebra.scalars import WindowCall
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.aggregates import POSITIONAL, combines
from sqlmr.compiler.optimizer.narrow_quantiles import has_huge_groups
from sqlmr.compiler.statistics.estimator import Estimator


def group_whole_windows(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, lambda node: _group(node, estimator)))


def _group(node: Relation, estimator: Estimator) -> Relation:
    if not isinstance(node, Window) or node.free:
        return node
    grouped = {column: call.aggregate for column, call in node.calls if _can_be_grouped(call)}
    partition = tuple(dict.fromkeys(node.partition))
    if not grouped or not has_huge_groups(Aggregate(node.input, partition), estimator):
        return node
    source, shared = build.share(node.input, "rows")
    rows, names = build.read(shared)
    keys = tuple(names[key] for key in partition)
    groups = Aggregate(rows, keys, tuple((column, build.rename(call, names)) for column, call in grouped.items()))
    joined = Join("inner", source, groups, logic.all_same(partition, keys))
    others = tuple((column, call) for column, call in node.calls if column not in grouped)
    return build.keep(Window(joined, others) if others else joined, node.columns)


def _can_be_grouped(call: WindowCall) -> bool:
    if not call.frame.is_whole or call.name in POSITIONAL:
        return False
    return (
        combines(call.aggregate.but(distinct=()))
        if call.distinct
        else call.name in ("quantile", "mode", "median_deviation")
    )
