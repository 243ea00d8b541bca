"""Drop the rows that cannot be among the first few of their partition, before they are shuffled and sorted.

    Filter(Window(t, n = row_number() by k ordered by x), n <= 3)
    ->  Filter(Window(GroupLimit(t, 3 by k ordered by x), n = row_number() by k ordered by x), n <= 3)

QUALIFY, DISTINCT ON and a correlated LIMIT all come to this form. It is the last rule, so no other meets a GroupLimit.
"""

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Filter, GroupLimit, Relation, Window
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.windows import RANKS
from sqlmr.compiler.statistics.estimator import Estimator


def limit_groups(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _limit))


def _limit(node: Relation) -> Relation:
    if not isinstance(node, Filter) or not isinstance(window := node.input, Window):
        return node
    order = tuple(key for key in window.order if isinstance(key.value, Column) and key.value not in window.partition)
    # A rank depends only on the rows before its own. Other functions may need those that would be dropped.
    if not order or not all(call.name in RANKS for _, call in window.calls):
        return node
    limits = [last for term in logic.conjuncts(node.condition) if (last := _last_rank(term, window)) is not None]
    if not limits or min(limits) < 1:
        return node
    return node.but(input=window.but(input=GroupLimit(window.input, window.partition, order, min(limits))))


def _last_rank(term: Scalar, window: Window) -> int | None:
    """The greatest rank that can pass the term, if there is one."""
    match term:
        case Call(_, (Call("cast", (rank,), kind), Literal() as bound)) if kind.is_integer:  # another dialect's rank
            return _last_rank(term.but(args=(rank, bound)), window)
        case Call(name, (Literal() as constant, Column() as rank)) if name in logic.MIRRORED:
            return _last_rank(term.but(name=logic.MIRRORED[name], args=(rank, constant)), window)
        case Call("=" | "<=" | "<" as name, (rank, Literal(int(bound)))) if rank in window.defines:
            return bound - 1 if name == "<" else bound
        case Call("in", (rank, Literal(ranks))) if rank in window.defines:
            return int(max(ranks))
    return None
