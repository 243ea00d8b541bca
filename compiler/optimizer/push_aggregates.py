"""Aggregate one side of a join before the join, where that shrinks the side far more than the join would.

Aggregate(Join(sales, item, s.k = i.k), by i.name, sum(s.x))
->  Aggregate(Join(Aggregate(sales, by s.k, p = sum(x)), item, s.k = i.k), by i.name, sum(p))

An aggregate of a union does so in each of the branches.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Aggregate, Filter, Join, Project, Relation, Union
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Effect, Scalar
from sqlmr.compiler.algebra.sharing import rewrite_each
from sqlmr.compiler.functions.aggregates import POSITIONAL, combines, split_all
from sqlmr.compiler.functions.user import UserAggregate
from sqlmr.compiler.optimizer.drop_checks import sum_may_overflow, without_needless_checks
from sqlmr.compiler.statistics.estimator import Estimator

# The groups must be at most this share of the side's rows, and the join must keep at least that share of them.
_MOST_GROUPS = 0.1
_LEAST_JOINED = 0.7
_FEWEST_ROWS = 100_000
# More groups pay if the join adds keys of so many bytes, which are dear to copy and to hash.
_WIDE_KEYS = 48
_MOST_GROUPS_WITH_WIDE_KEYS = 0.3
_MOST_MERGED = 0.3
_KINDS = ("inner", "left", "semi", "anti")
_BY_EQUALITY = (*logic.COMPARISONS, "same", "in", "is_null")


def push_aggregates(root: Relation, estimator: Estimator) -> Relation:
    def visit(node: Relation) -> Relation:
        return ((isinstance(node, Aggregate) and _pushed(node, estimator)) or node).map_inputs(visit)

    return rewrite_each(root, visit)


def _pushed(node: Aggregate, estimator: Estimator) -> Aggregate | None:
    """Arguments that are computed after the join move before it. Keys stay after it."""
    join = node.input
    values: dict[Column, Scalar] = {column: column for column in node.reads}
    while isinstance(join, Project):
        if join.computed:
            values = {column: value.substitute(join.computed) for column, value in values.items()}
        join = join.input
    if isinstance(join, Union) and all(column == value for column, value in values.items()):
        return _into_branches(node, join, estimator)
    if not isinstance(join, Join) or join.kind not in _KINDS or join.condition.effect == Effect.PINNED:
        return None
    calls = [call for _, call in node.calls]
    if not all(combines(call) and call.name not in POSITIONAL for call in calls):
        return None
    arguments = {column: without_needless_checks(join, values[column]) for call in calls for column in call.columns}
    computed = [(column, value) for column, value in arguments.items() if column != value]
    later = [(key, values[key]) for key in node.keys if key != values[key]]
    if any(value.effect for _, value in computed) or any(value.effect == Effect.PINNED for _, value in later):
        return None
    if not dict(later).keys().isdisjoint(arguments):  # it would be defined on both sides of the join
        return None
    needed = join.condition.columns.union(*[values[key].columns for key in node.keys])
    for side in (join.left,) if join.only_tests else join.inputs:
        # The other side's least and greatest values are the same however often each of its rows comes.
        staying = {c: call for c, call in node.calls if _is_extreme_of(call, join.column_set - side.column_set)}
        moving = [(column, call) for column, call in node.calls if column not in staying]
        # A row that an outer join pads has no partial result, so it must count for nothing.
        padded = join.kind == "left" and side is join.right
        if padded and (computed or not all(call.columns for _, call in moving)):
            continue
        if not all(arguments[column].columns <= side.column_set for _, call in moving for column in call.columns):
            continue
        # A key that is computed from this side may have far fewer values than its columns.
        if any(value.columns & side.column_set for _, value in later if not isinstance(value, Column)):
            continue
        drops_rows = padded or join.kind != "left"
        if drops_rows and any(_may_fail(call, side, arguments) for _, call in moving):
            continue
        if _tells_equal_values_apart(join.condition, side.column_set):
            continue
        # With no keys there would be a partial result even for no rows.
        keys = tuple(column for column in side.columns if column in needed)
        if keys and _pays(node, join, side, keys, estimator):
            mapped, reduced = split_all(moving)
            grouped = _pushed_on(Aggregate(build.extend(side, computed), keys, mapped), estimator)
            joined = join.but(**{"left" if side is join.left else "right": grouped})
            final = dict(reduced) | staying
            return Aggregate(build.extend(joined, later), node.keys, tuple((c, final[c]) for c in node.defines))
    return None


def _may_fail(call: AggregateCall, side: Relation, arguments: dict[Column, Scalar]) -> bool:
    """Whether it could raise an error on the rows that a join is there to drop."""
    if isinstance(call, UserAggregate):
        return True
    return call.name == "sum" and sum_may_overflow(side, call.args[0].substitute(arguments))


def _tells_equal_values_apart(condition: Scalar, columns: frozenset[Column]) -> bool:
    """Whether it may treat values of those columns differently that one group would stand for, such as 0.0 and -0.0."""
    merged = {column for column in condition.columns & columns if not column.type.has_one_form}
    return bool(merged) and any(
        not (isinstance(term, Call) and term.name in _BY_EQUALITY) and not merged.isdisjoint(term.terms())
        for term in condition.walk()
    )


def _is_extreme_of(call: AggregateCall, columns: frozenset[Column]) -> bool:
    is_extreme = call.name in ("min", "max") and len(call.args) == 1 and call.filter is None
    return is_extreme and call.args[0] in columns


def _into_branches(node: Aggregate, union: Union, estimator: Estimator) -> Aggregate | None:
    """Aggregate each branch of a union by itself, if that goes on below a join in one of them."""
    if not node.keys or not all(combines(call) and call.name not in POSITIONAL for _, call in node.calls):
        return None
    if estimator.rows(union) < _FEWEST_ROWS:
        return None
    mapped, reduced = split_all(node.calls)
    outputs = (*node.keys, *[column for column, _ in mapped])
    branches, has_moved = [], False
    for branch, sources in zip(union.branches, union.sources, strict=True):
        names = dict(zip(union.outputs, sources, strict=True)) | {column: column.twin() for column, _ in mapped}
        calls = tuple((names[column], build.rename(call, names)) for column, call in mapped)
        parts = Aggregate(branch, tuple(dict.fromkeys(names[key] for key in node.keys)), calls)
        pushed = _pushed(parts, estimator)
        branches.append((pushed or parts, [names[column] for column in outputs]))
        has_moved |= pushed is not None
    return Aggregate(build.union(branches, outputs), node.keys, reduced) if has_moved else None


def _pushed_on(parts: Aggregate, estimator: Estimator) -> Relation:
    """Partial results that move below a further join are not merged again on the way, unless that shrinks them too."""
    merging = _pushed(parts, estimator)
    if merging is None or estimator.rows(merging) <= _MOST_MERGED * estimator.rows(merging.input):
        return merging or parts
    states = [(column, call.args[0]) for column, call in merging.calls]  # a reduce part takes its own state first
    if any(column.type != state.type for column, state in states):
        return merging
    return Project(merging.input, (*[(key, key) for key in merging.keys], *states))


def _pays(node: Aggregate, join: Join, side: Relation, keys: tuple[Column, ...], estimator: Estimator) -> bool:
    rows = estimator.rows(side)
    if rows < _FEWEST_ROWS or estimator.rows(join) < _LEAST_JOINED * rows:
        return False
    # A filter of the other side may skip most of a clustered side's row groups, and estimates of that are rough.
    other = join.right if side is join.left else join.left
    is_clustered = any(estimator.column(side, key).clustered for key in join.condition.columns & side.column_set)
    if is_clustered and join.kind == "inner" and any(isinstance(below, Filter) for below in other.walk()):
        return False
    added = estimator.width(build.keep(node.input, [key for key in node.keys if key not in keys]))
    return estimator.groups(side, keys) <= (_MOST_GROUPS_WITH_WIDE_KEYS if added >= _WIDE_KEYS else _MOST_GROUPS) * rows
