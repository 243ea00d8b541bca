"""Split a full join that has no key to partition by, so that neither side must go to a single task.

Join(full, a, b, a.x < b.y)      ->      Union(Join(left, a, b, a.x < b.y), Join(anti, b, a, a.x < b.y))
"""

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Join, Relation, Shared
from sqlmr.compiler.algebra.scalars import Column, Scalar, null
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator


def expand_full_joins(root: Relation, estimator: Estimator) -> Relation:
    def expand(node: Relation) -> Relation:
        return as_union(node) if isinstance(node, Join) and node.kind == "full" and not node.keys else node

    return rewrite_each(root, lambda plan: bottom_up(plan, expand))


def as_union(join: Join) -> Relation:
    sides = Shared("left", join.left), Shared("right", join.right)

    def branch(kind: str, first: int) -> tuple[Relation, list[Scalar]]:
        reads = [build.read(side) for side in sides]
        names: dict[Column, Column] = reads[0][1] | reads[1][1]
        plan = Join(kind, reads[first][0], reads[1 - first][0], build.rename(join.condition, names))
        return plan, [names[c] if names[c] in plan.column_set else null(c.type) for c in join.columns]

    return build.union([branch("left", 0), branch("anti", 1)], join.columns)
