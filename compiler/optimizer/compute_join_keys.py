"""Give each join key a column of its own, which a shuffle can partition by. Likewise each bound, to sort by.

Join(a, b, a.x + 1 = b.y)      ->      Join(Project(a, k = x + 1), b, k = b.y)
Join(a, b, a.x + 1 < b.y)      ->      Join(Project(a, k = x + 1), b, k < b.y)
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Relation
from sqlmr.compiler.algebra.scalars import Effect, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator


def compute_join_keys(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _compute))


def _compute(node: Relation) -> Relation:
    if not isinstance(node, Join):
        return node
    left, right = build.Computed(node.left), build.Computed(node.right)
    terms: list[Scalar] = []
    for term in logic.conjuncts(node.condition):
        sides = node.across(term)
        if sides and (sides[0] in ("=", "same") or node.kind.startswith("asof")):
            term = logic.compare(sides[0], left.column(sides[1]), right.column(sides[2]))
        elif sides and sides[0] != "<>" and not (node.keys and _parses_text(term)):
            own = left.column(_guarded(sides[1], node.left, terms))
            term = logic.compare(sides[0], own, right.column(_guarded(sides[2], node.right, terms)))
        terms.append(term)
    if (condition := logic.all_of(terms)) == node.condition:
        return node  # and so its estimates stay known
    return build.keep(node.but(left=left.plan(), right=right.plan(), condition=condition), node.columns)


def _parses_text(term: Scalar) -> bool:
    """Such a term may fail in just the rows whose keys find no partner."""
    return bool(term.effect) and any(column.type == t.VARCHAR for column in term.columns)


def _guarded(bound: Scalar, side: Relation, earlier: list[Scalar]) -> Scalar:
    """A bound that can fail is computed only in the rows that the earlier terms about its side let through."""
    guard = logic.implied(logic.all_of(earlier), side.column_set)
    return logic.only_if(guard, bound) if bound.effect and guard.effect < Effect.PINNED else bound
