"""Compute INTERSECT and EXCEPT by a semi or anti join, where counting each row's copies would make many groups.

    Filter(Aggregate(Union(a, b), by k, in_a, in_b), in_a > 0 AND in_b > 0)      ->      Distinct(Join(semi, a, b))

Then only one side fills a hash table. With few groups counting is better, since combiners shrink both sides.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Aggregate, Filter, Join, Project, Relation, Union
from sqlmr.compiler.algebra.scalars import TRUE, AggregateCall, Call, Column, Literal, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator

_FEWEST_GROUPS = 50_000
_MOST_COPIES = 10


def join_set_operations(root: Relation, estimator: Estimator) -> Relation:
    def visit(node: Relation) -> Relation:
        match node:
            case Project(Filter(Aggregate(Union() as union, keys) as counting, condition)) if keys:
                kind = _kind_of_join(counting, union, condition)
                if kind and node.reads.isdisjoint(counting.defines) and _has_many_groups(counting, estimator):
                    return node.but(input=_joined(kind, union, keys))
        return node

    return rewrite_each(root, lambda plan: bottom_up(plan, visit))


def _kind_of_join(counting: Aggregate, union: Union, condition: Scalar) -> str | None:
    """The join that keeps the same rows, if the condition only asks which of two branches have them."""
    if len(union.branches) != 2:
        return None
    branches = {column: _counted_branch(call, union) for column, call in counting.calls}
    tests = set()
    for term in logic.conjuncts(condition):
        match term:
            case Call(operator, (Column() as count, Literal(0))) if count in branches:
                tests.add((branches[count], operator))
            case _:
                return None
    return "semi" if tests == {(0, ">"), (1, ">")} else "anti" if tests == {(0, ">"), (1, "=")} else None


def _counted_branch(call: AggregateCall, union: Union) -> int | None:
    """The branch whose rows it counts, by a mark that is true there and NULL in the other."""
    if call.name != "count" or len(call.args) != 1 or call.filter or call.args[0] not in union.column_set:
        return None
    place = union.outputs.index(call.args[0])
    marks = [
        branch.computed.get(sources[place]) if isinstance(branch, Project) else None
        for branch, sources in zip(union.branches, union.sources, strict=True)
    ]
    is_null = [isinstance(mark, Literal) and mark.value is None for mark in marks]
    return marks.index(TRUE) if TRUE in marks and any(is_null) else None


def _has_many_groups(counting: Aggregate, estimator: Estimator) -> bool:
    groups = estimator.rows(counting)
    return groups >= _FEWEST_GROUPS and groups * _MOST_COPIES >= estimator.rows(counting.input)


def _joined(kind: str, union: Union, keys: tuple[Column, ...]) -> Relation:
    left, right = ([sources[union.outputs.index(key)] for key in keys] for sources in union.sources)
    same = logic.all_of(logic.compare("same", *pair) for pair in zip(left, right, strict=True))
    kept = Join(kind, build.keep(union.branches[0], left), build.keep(union.branches[1], right), same)
    distinct = Aggregate(kept, tuple(dict.fromkeys(left)), ())
    return Project(distinct, tuple(zip(keys, left, strict=True)))
