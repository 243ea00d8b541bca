"""Give each join key a column of its own, which a shuffle can partition by.

Join(a, b, a.x + 1 = b.y)      ->      Join(Project(a, k = x + 1), b, k = b.y)
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Join, Relation
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator


def compute_join_keys(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _compute))


def _compute(node: Relation) -> Relation:
    if not isinstance(node, Join):
        return node
    left, right, terms = build.Computed(node.left), build.Computed(node.right), []
    for term in logic.conjuncts(node.condition):
        sides = node.across(term)
        if sides and (sides[0] in ("=", "same") or node.kind.startswith("asof")):
            term = logic.compare(sides[0], left.column(sides[1]), right.column(sides[2]))
        terms.append(term)
    return build.keep(node.but(left=left.plan(), right=right.plan(), condition=logic.all_of(terms)), node.columns)
