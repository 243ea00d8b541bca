"""Find the exact quantiles of huge groups in two passes, both of which combine, so that no task holds a group.

    Aggregate(t, by k, quantile(x, q))
    ->  bounds = Aggregate(t, by k, low = sketched quantile a little below q, high = one a little above)
        Aggregate(Aggregate(Join(t, bounds), by k, v = x clamped to low..high, n = count(*)), by k,
                  weighted_quantile(v, n, q))

The sketch's error is bounded, so the quantile is certain to lie between the bounds. Clamping then changes neither it
nor its rank, and leaves under one percent of the values distinct.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Columns, Join, Relation
from sqlmr.compiler.algebra.scalars import FALSE, AggregateCall, ApproximateCall, Column, Literal, Scalar, double, text
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.aggregates import SKETCH_POINTS, count
from sqlmr.compiler.functions.conditionals import choose
from sqlmr.compiler.statistics.estimator import Estimator

Calls = list[tuple[Column, AggregateCall]]

# One pass is faster, and a group of fewer rows than this fits any task.
_HUGE_GROUP = 2_000_000
# Sketches of so few groups stay small. Among them, one is expected to have as much as a tenth of the rows.
_FEW_GROUPS = 500
_WORST_SKEW = 10
# More than the sketch's error in rank, which is under 1 / (SKETCH_POINTS - 1), and the rounding of a position.
_MARGIN = 3 / SKETCH_POINTS


def narrow_quantiles(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, lambda node: _narrow(node, estimator)))


def _narrow(node: Relation, estimator: Estimator) -> Relation:
    if not isinstance(node, Aggregate):
        return node
    by_value: dict[Scalar, Calls] = {}
    others: Calls = []
    for column, call in node.calls:
        is_exact = call.name == "quantile" and not isinstance(call, ApproximateCall) and not call.distinct
        is_narrowed = is_exact and isinstance(call.args[0], Column)
        (by_value.setdefault(call.args[0], []) if is_narrowed else others).append((column, call))
    if not by_value or not has_huge_groups(node, estimator):
        return node

    # The first pass computes the other aggregates too.
    source, shared = build.share(node.input, "rows")
    bounds = {value: _bounds(value, calls) for value, calls in by_value.items()}
    sketched = [each for own in bounds.values() for each in own]
    plan, first_pass = build.share(Aggregate(source, node.keys, (*others, *sketched)), "bounds")
    for value, calls in by_value.items():
        rows, names = build.read(shared)
        limits, limit_names = build.read(first_pass)
        keys = tuple(names[key] for key in node.keys)
        joined = Join("inner", rows, limits, logic.all_same(keys, [limit_names[key] for key in node.keys]))
        clamped = _clamped(build.rename(value, names), [limit_names[column] for column, _ in bounds[value]])
        plan = Join("inner", plan, _second_pass(joined, keys, clamped, calls), logic.all_same(node.keys, keys))
    return build.keep(plan, node.columns)


def has_huge_groups(node: Aggregate, estimator: Estimator) -> bool:
    """Whether one group may have more rows than a task should hold."""
    if not node.keys:  # a low guess would send all rows to one task, so filters and joins are not trusted to drop any
        return max(map(estimator.rows, node.input.walk())) >= _HUGE_GROUP
    rows, groups = estimator.rows(node.input), estimator.rows(node)
    return rows >= _HUGE_GROUP * (min(groups, _WORST_SKEW) if groups <= _FEW_GROUPS else groups)


def _bounds(value: Scalar, calls: Calls) -> Calls:
    """A low and a high bound for each of the calls' fractions, in ascending order."""
    fractions = set()
    for _, call in calls:
        fraction, _side, descending = (arg.value for arg in call.args[1:] if isinstance(arg, Literal))
        fractions.add(1 - float(fraction) if descending else float(fraction))

    def bound(name: str, fraction: float, side: str) -> tuple[Column, AggregateCall]:
        args = value, double(round(min(max(fraction, 0.0), 1.0), 6)), text(side), FALSE
        return Column(name, value.type), ApproximateCall("quantile", args, value.type)

    return [
        each
        for fraction in sorted(fractions)
        for each in (bound("low", fraction - _MARGIN, "floor"), bound("high", fraction + _MARGIN, "ceil"))
    ]


def _clamped(value: Scalar, bounds: list[Column]) -> Scalar:
    """A value between no pair of bounds becomes the next bound up, or else the last."""
    branches: list[tuple[Scalar, Scalar]] = []
    for low, high in zip(bounds[::2], bounds[1::2], strict=True):
        branches += [(logic.compare("<", value, low), low), (logic.compare("<=", value, high), value)]
    return choose([*branches, (logic.is_not_null(value), bounds[-1])])


def _second_pass(rows: Relation, keys: Columns, clamped: Scalar, calls: Calls) -> Relation:
    value, weight = Column("clamped", clamped.type), Column("weight", t.BIGINT)
    counted = Aggregate(build.extend(rows, [(value, clamped)]), (*keys, value), ((weight, count()),))
    weighted = [(c, call.but(name="weighted_quantile", args=(value, weight, *call.args[1:]))) for c, call in calls]
    return Aggregate(counted, keys, tuple(weighted))
