"""Compute a DISTINCT aggregate in two steps, so that both steps spread over all tasks and combine.

    Aggregate(t, by k, count(DISTINCT x), sum(y))
    ->  Aggregate(Aggregate(t, by k, x, s = sum(y)), by k, count(x), sum(s))

An aggregate that depends only on how often each value occurs, such as `entropy`, takes the same two steps, with a count
in the first. Aggregates that cannot share their steps are computed apart, and joined on the keys.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Aggregate, Columns, Join, Relation
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.aggregates import BY_FREQUENCY, POSITIONAL, combines, split_all
from sqlmr.compiler.statistics.estimator import Estimator

Calls = list[tuple[Column, AggregateCall]]


def split_distinct(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, without_distinct))


def without_distinct(node: Relation) -> Relation:
    if not isinstance(node, Aggregate) or not any(_grouped_values(call) for _, call in node.calls):
        return node
    groups: dict[tuple[Scalar, ...], Calls] = {}
    for column, call in node.calls:
        groups.setdefault(_grouped_values(call), []).append((column, call))
    if all(combines(call) and call.name not in POSITIONAL for _, call in groups.get((), [])):
        plain = groups.pop((), [])
        next(iter(groups.values())).extend(plain)
    first, *others = groups.values()
    if not others:
        return _in_two_steps(node.input, node.keys, first)
    source, shared = build.share(node.input, "rows")
    plan = _in_two_steps(source, node.keys, first)
    for calls in others:
        source, names = build.read(shared)
        keys = tuple(names[key] for key in node.keys)
        part = _in_two_steps(source, keys, [(column, build.rename(call, names)) for column, call in calls])
        plan = Join("inner", plan, part, logic.all_same(node.keys, keys))
    return build.keep(plan, node.columns)


def _grouped_values(call: AggregateCall) -> tuple[Scalar, ...]:
    """What the first step groups by, besides the keys."""
    return call.distinct or (call.args[:1] if call.name in BY_FREQUENCY else ())


def _in_two_steps(source: Relation, keys: Columns, calls: Calls) -> Relation:
    distinct = [call for _, call in calls if _grouped_values(call)]
    if not distinct:
        return Aggregate(source, keys, tuple(calls))
    mapped, reduced = split_all(calls)
    # A call's other columns follow from its distinct values. Constants alone need a key to make no rows of none.
    computed = build.Computed(source)
    values = [
        *_grouped_values(distinct[0]),
        *[c for c in source.columns if any(c in call.columns for call in distinct)],
    ]
    inner_keys = tuple(dict.fromkeys([*keys, *map(computed.column, values)]))
    # A call that is both DISTINCT and by frequency has only lost its DISTINCT so far.
    return without_distinct(build.aggregate(Aggregate(computed.plan(), inner_keys, mapped), keys, reduced))
