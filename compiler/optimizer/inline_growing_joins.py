"""Give each of two readers its own copy of a shared join, if that makes several times the rows that it reads.

    WITH pairs AS (Join(t, t)) Join(pairs, pairs)      ->      Join(Join(t, t), Join(t, t))

Making such rows twice costs about as much as keeping them, and each copy can be narrowed by what its reader wants.
"""

from sqlmr.compiler.algebra.relations import Filter, Join, Project, Relation, Scan
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.optimizer.inline_shared import inlined
from sqlmr.compiler.statistics.estimator import Estimator

_LEAST_GROWTH = 4
_FEWEST_ROWS = 1_000_000


def inline_growing_joins(root: Relation, estimator: Estimator) -> Relation:
    def grows(plan: Relation, readers: int) -> bool:
        if readers != 2 or not all(map(_is_cheap_for_each_row, plan.walk())):
            return False
        read = sum(estimator.rows(node) for node in plan.walk() if isinstance(node, Scan))
        return estimator.rows(plan) >= max(_LEAST_GROWTH * read, _FEWEST_ROWS)

    return inlined(root, grows)


def _is_cheap_for_each_row(node: Relation) -> bool:
    is_plain = isinstance(node, Scan | Filter | Project) or (isinstance(node, Join) and bool(node.keys))
    return is_plain and all(term.effect < Effect.PINNED for term in node.terms)
