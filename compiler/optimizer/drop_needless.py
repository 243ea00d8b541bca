"""Remove operators that cannot matter: those over no rows, and an order that nothing sees.

Join(inner, t, Filter(u, false))      ->      Values()
Join(semi, t, Sort(u), a = b)          ->      Join(semi, t, u, a = b)
"""

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Relation,
    Sort,
    Union,
    Unnest,
    Values,
    Window,
)
from sqlmr.compiler.algebra.scalars import TRUE, Literal
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.aggregates import POSITIONAL
from sqlmr.compiler.statistics.estimator import Estimator


def drop_needless(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _drop))


def _is_empty(node: Relation) -> bool:
    return isinstance(node, Values) and not node.rows


def _gives_nothing(node: Relation) -> bool:
    match node:
        case Filter(_, Literal(value)) | Join("inner" | "semi", _, _, Literal(value)) if not value:
            return True
        case Limit(_, 0):
            return True
        case Join("inner" | "semi") if _is_empty(node.right):
            return True
        case Aggregate(_, ()) | Join("full") | Union():
            return False
    return isinstance(node, Filter | Project | Join | Aggregate | Window | Unnest | Sort | Limit) and _is_empty(
        node.inputs[0]
    )


def _drop(node: Relation) -> Relation:
    if _gives_nothing(node):
        return Values(node.columns, [])
    match node:
        case Join("inner", Values((), [()]), other, condition) | Join("inner", other, Values((), [()]), condition):
            return build.where(other, [condition])
        case Join(_, left, right, condition) if node.only_tests:
            # With nothing to match on, one row of the right side decides.
            right = _unordered(right)
            return node.but(left=left, right=Limit(right, 1) if condition == TRUE else right)
        case Aggregate(source, _, calls) if all(call.name not in POSITIONAL for _, call in calls):
            return node.but(input=_unordered(source))
        case Union(branches, sources, outputs):
            kept = [(branch, own) for branch, own in zip(branches, sources, strict=True) if not _is_empty(branch)]
            if len(kept) == 1:
                return Project(kept[0][0], tuple(zip(outputs, kept[0][1], strict=True)))
            if len(kept) < len(branches):
                return build.union(kept, outputs) if kept else Values(outputs, [])
    return node


def _unordered(node: Relation) -> Relation:
    if isinstance(node, Sort):
        return node.input
    return node.map_inputs(_unordered) if isinstance(node, Project | Filter) else node
