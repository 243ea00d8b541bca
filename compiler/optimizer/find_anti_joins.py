"""A left join that keeps only the rows without a partner is an anti join.

Filter(Join(left, a, b, a.k = b.k), b.k IS NULL)      ->      Project(Join(anti, a, b, a.k = b.k), b.k = NULL)
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Filter, Join, Relation
from sqlmr.compiler.algebra.scalars import Call, Column, Scalar, null
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator


def find_anti_joins(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _as_anti_join))


def _as_anti_join(node: Relation) -> Relation:
    if not isinstance(node, Filter) or not isinstance(join := node.input, Join) or join.kind != "left":
        return node
    terms = logic.conjuncts(node.condition)
    others = [term for term in terms if not _finds_padding(term, join)]
    if len(others) == len(terms):
        return node
    padding = [(column, null(column.type)) for column in join.right.columns]
    return build.where(build.extend(join.but(kind="anti"), padding), others)


def _finds_padding(term: Scalar, join: Join) -> bool:
    """Whether it asks for a NULL in a right column where no row that matches has one."""
    match term:
        case Call("is_null", (Column() as column,)) if column in join.right.column_set:
            return logic.rejects_nulls(join.condition, frozenset({column}))
    return False
