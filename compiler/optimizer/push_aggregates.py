"""Aggregate one side of a join before the join, where that shrinks the side far more than the join would.

Aggregate(Join(sales, item, s.k = i.k), by i.name, sum(s.x))
->  Aggregate(Join(Aggregate(sales, by s.k, p = sum(x)), item, s.k = i.k), by i.name, sum(p))
"""

from sqlmr.compiler.algebra.relations import Aggregate, Join, Project, Relation
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.algebra.sharing import rewrite_each
from sqlmr.compiler.functions.aggregates import POSITIONAL, combines, split_all
from sqlmr.compiler.statistics.estimator import Estimator

# The groups must be at most this share of the side's rows, and the join must keep at least that share of them.
_MOST_GROUPS = 0.1
_LEAST_JOINED = 0.7
_FEWEST_ROWS = 100_000


def push_aggregates(root: Relation, estimator: Estimator) -> Relation:
    def visit(node: Relation) -> Relation:
        return ((isinstance(node, Aggregate) and _pushed(node, estimator)) or node).map_inputs(visit)

    return rewrite_each(root, visit)


def _pushed(node: Aggregate, estimator: Estimator) -> Aggregate | None:
    join = node.input
    while isinstance(join, Project) and not join.computed:
        join = join.input
    calls = [call for _, call in node.calls]
    if not isinstance(join, Join) or not join.keys or join.condition.effect == Effect.PINNED:
        return None
    if not all(combines(call) and call.name not in POSITIONAL for call in calls):
        return None
    sides = join.inputs if join.kind in ("inner", "left") else ()
    for side in sides:
        # A row that an outer join pads has no partial result, so it must count for nothing.
        padded = join.kind == "left" and side is join.right
        if not all(call.columns <= side.column_set and (call.columns or not padded) for call in calls):
            continue
        keys = tuple(column for column in side.columns if column in node.keys or column in join.condition.columns)
        rows = estimator.rows(side)
        if rows < _FEWEST_ROWS or estimator.rows(join) < _LEAST_JOINED * rows:
            continue
        if estimator.groups(side, keys) <= _MOST_GROUPS * rows:
            mapped, reduced = split_all(node.calls)
            grouped = Aggregate(side, keys, mapped)
            return Aggregate(join.but(**{"left" if side is join.left else "right": grouped}), node.keys, reduced)
    return None
