"""Stop a recursion once it must have given the rows that a LIMIT wants. It may have no end of its own.

    Limit(Recursion(seed, step), n)  ->  Limit(Recursion(seed with round = 1, step with round + 1 while round < n), n)

Every round but the last adds a row, so n rounds are enough. That holds only if no filter stands in between.
The rows are sorted by round, so that the LIMIT takes the earliest.
"""

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Limit, Project, Recursion, Relation, Sort, WorkTable
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, SortKey, bigint
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions import call
from sqlmr.compiler.statistics.estimator import Estimator


def bound_recursions(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _push_limit))


def _push_limit(node: Relation) -> Relation:
    if not isinstance(node, Limit) or node.count is None:
        return node
    bounded = _bounded(node.input, min(node.count + node.offset, t.BIGINT.bounds[1]))
    return node if bounded is node.input else node.but(input=bounded)


def _bounded(node: Relation, rounds: int) -> Relation:
    if isinstance(node, Project):
        source = _bounded(node.input, rounds)
        return node if source is node.input else node.but(input=source)
    # Under UNION, a round's number would keep equal rows apart.
    if not isinstance(node, Recursion) or node.distinct:
        return node
    seed, step = node.branches
    if any(node.token in reference.free for reference in step.references):
        return node

    def with_round(part: Relation) -> Relation:
        if isinstance(part, WorkTable) and part.token == node.token:
            return build.keep(part.but(outputs=(*part.outputs, _round())), part.outputs)
        return part

    first, own, last, following = (_round() for _ in range(4))
    work = WorkTable((*[column.twin() for column in node.outputs], own), node.token)
    latest = build.aggregate(work, (), [(last, AggregateCall("max", (own,), t.BIGINT))])
    counter = build.extend(build.where(latest, [call("<", last, bigint(rounds))]), [(following, call("+", last, 1))])
    counted = node.but(
        branches=(build.extend(seed, [(first, bigint(1))]), Join("inner", bottom_up(step, with_round), counter)),
        sources=((*node.sources[0], first), (*node.sources[1], following)),
        outputs=(*node.outputs, _round()),
    )
    return build.keep(Sort(counted, (SortKey(counted.outputs[-1]),)), node.outputs)


def _round() -> Column:
    return Column("round", t.BIGINT)
