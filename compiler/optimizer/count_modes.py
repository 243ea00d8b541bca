"""Find the mode of a whole table, or of huge groups, from the count of each value, so that both steps combine.

    Aggregate(t, by k, mode(x))
    ->  Aggregate(Aggregate(t, by k, x, n = count(x)), by k, first(x ordered by n descending, x))

Other aggregates are computed apart, and joined on the keys.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Columns, Join, Relation
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, SortKey
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.optimizer.narrow_quantiles import has_huge_groups
from sqlmr.compiler.statistics.estimator import Estimator


def count_modes(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, lambda node: _count(node, estimator)))


def _count(node: Relation, estimator: Estimator) -> Relation:
    if not isinstance(node, Aggregate):
        return node
    modes = {c: call for c, call in node.calls if call.name == "mode" and not call.distinct and call.args[0].columns}
    if not modes or (node.keys and not has_huge_groups(node, estimator)):
        return node
    others = tuple((column, call) for column, call in node.calls if column not in modes)
    source, shared = build.share(node.input, "rows")
    plan = Aggregate(source, node.keys, others) if others else _most_common(source, node.keys, *modes.popitem())
    for column, call in modes.items():
        rows, names = build.read(shared)
        keys = tuple(names[key] for key in node.keys)
        part = _most_common(rows, keys, column, build.rename(call, names))
        plan = Join("inner", plan, part, logic.all_same(node.keys, keys))
    return build.keep(plan, node.columns)


def _most_common(rows: Relation, keys: Columns, result: Column, mode: AggregateCall) -> Relation:
    """Of equally common values, the one that the call's order puts first, and then the least. NULL counts as 0."""
    [value] = mode.args[0].columns
    number = Column("count", t.BIGINT)
    firsts = {key: Column(build.label(key.value), key.value.type) for key in mode.order}
    carried = [(c, AggregateCall("first", (key.value,), c.type, order=mode.order)) for key, c in firsts.items()]
    counted = build.aggregate(rows, (*keys, value), [(number, count(value)), *carried])
    order = (SortKey(number, descending=True), *[key.but(value=c) for key, c in firsts.items()], SortKey(value))
    return Aggregate(counted, keys, ((result, AggregateCall("first", (value,), value.type, order=order)),))
