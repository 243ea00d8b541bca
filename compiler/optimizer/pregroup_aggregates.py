"""Where many aggregates differ only in what they do with a few values, group by those values first.

    Aggregate(t, by k, sum(x) FILTER (h = 0), sum(x) FILTER (h = 1), ...)
    ->  Aggregate(Aggregate(t, by k, h, s = sum(x)), by k, sum(s) FILTER (h = 0), sum(s) FILTER (h = 1), ...)

    Aggregate(t, sum(h + 1), sum(h + 2), ...)
    ->  Aggregate(Aggregate(t, by h, n = count(*)), sum((h + 1) * n), sum((h + 2) * n), ...)

The many expressions are then computed for each small group, and not for each row. A PIVOT has the first form.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Project, Relation
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Effect, Lambda, Literal, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import POSITIONAL, combines, count, split
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.statistics.estimator import Estimator

# It must spare each row so many aggregates, and leave at most this share of the rows.
_FEWEST_SPARED = 6
_MOST_GROUPS = 0.02
# Many groups cost each row as much as so many aggregates. With more to spare, it may leave more.
_COST_OF_MANY_GROUPS = 30
_FEWEST_ROWS = 100_000
# What these do to a value differs from one aggregate to the next, so the rows are grouped by their operands.
_LOOKED_THROUGH = (*logic.COMPARISONS, "same", "in", "is_null", "and", "or", "not", "+", "-", "*", "cast")


def pregroup_aggregates(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, lambda node: _pregroup(node, estimator)))


def _pregroup(node: Relation, estimator: Estimator) -> Relation:
    if not isinstance(node, Aggregate) or not isinstance(project := node.input, Project):
        return node
    if len(node.calls) <= _FEWEST_SPARED or any(value.effect == Effect.PINNED for value in project.computed.values()):
        return node
    if not all(combines(each) and each.name not in POSITIONAL for _, each in node.calls):
        return node
    if (rows := estimator.rows(project)) < _FEWEST_ROWS:
        return node
    calls = [(c, each.but(args=tuple(arg.substitute(project.computed) for arg in each.args))) for c, each in node.calls]
    for weighs in (True, False):
        steps = _Steps(weighs)
        reduced = [(column, steps.reduced(each)) for column, each in calls]
        if (spared := len(calls) - len(steps.parts)) >= _FEWEST_SPARED and all(map(_is_kept_exactly, steps.keys)):
            computed = [(key, project.computed[key]) for key in node.keys if key in project.computed]
            source = build.extend(project.input, [*computed, *[(c, value) for value, c in steps.keys.items()]])
            parts = [(column, part) for part, column in steps.parts.items()]
            inner = build.aggregate(source, (*node.keys, *steps.keys.values()), parts)
            if (
                inner.keys
                and estimator.rows(inner) <= max(_MOST_GROUPS, (1 - _COST_OF_MANY_GROUPS / spared) / 2) * rows
            ):
                return build.aggregate(inner, node.keys, reduced)
    return node


def _is_kept_exactly(key: Scalar) -> bool:
    """Equal floats or intervals can still differ, as 0.0 and -0.0 do, and a group keeps only one of them."""
    return not isinstance(key, Lambda) and key.type.has_one_form


class _Steps:
    """Collects the further `keys` and the aggregates of the first step. `weighs` allows the second form."""

    def __init__(self, weighs: bool) -> None:
        self._weighs = weighs
        self.keys: dict[Scalar, Column] = {}
        self.parts: dict[AggregateCall, Column] = {}

    def reduced(self, whole: AggregateCall) -> AggregateCall:
        """The aggregate as the second step computes it."""
        match whole.name, whole.args:
            case "count" | "sum" | "min" | "max", (Call("case", (condition, value, Literal(otherwise))),) if (
                not value.effect and (otherwise is None or (whole.name == "sum" and otherwise == 0))
            ):
                merged = split(whole.but(args=(value,)), self._part)
                rest = None if otherwise is None else cast(Literal(0, t.INTEGER), merged.type)
                return merged.but(args=(when(self._of_keys(condition), merged.args[0], rest),))
            case "min" | "max", (Call() as value,) if self._weighs:
                return whole.but(args=(self._of_keys(value),))
            case "sum", (Call() as value,) if self._weighs and value.type.is_integer and value.type != t.HUGEINT:
                return whole.but(args=(call("*", cast(self._of_keys(value), t.HUGEINT), self._part(count())),))
        return split(whole, self._part)

    def _part(self, part: AggregateCall) -> Column:
        return self.parts.setdefault(part, Column(f"part_{part.name}", part.type))

    def _of_keys(self, value: Scalar) -> Scalar:
        """The value as a function of the first step's keys. A call that can fail stays under its guards."""
        if not value.columns:
            return value
        if isinstance(value, Call) and (value.name in _LOOKED_THROUGH or value.effect):
            return value.but(args=tuple(map(self._of_keys, value.args)))
        return self.keys.setdefault(value, Column(build.label(value), value.type))
