"""Guesses how many rounds a recursive CTE takes."""

from collections.abc import Callable

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Filter, Project, Recursion, Relation, WorkTable
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.statistics.columns import ColumnEstimate
from sqlmr.compiler.statistics.numbers import as_number
from sqlmr.compiler.statistics.selectivity import range_of

USUAL_ROUNDS = 10.0


def counted_rounds(node: Recursion, column: Callable[[Relation, Column], ColumnEstimate]) -> float | None:
    """The rounds of one whose step only adds a constant to a column, until that reaches a bound."""
    step, values, terms = node.branches[1], list[Scalar](node.sources[1]), list[Scalar]()
    while isinstance(step, Filter | Project):
        if isinstance(step, Filter):
            terms += logic.conjuncts(step.condition)
        else:
            values, terms = ([value.substitute(step.computed) for value in each] for each in (values, terms))
        step = step.input
    if not isinstance(step, WorkTable):
        return None
    rounds = []
    for counter, value, first in zip(step.outputs, values, node.sources[0], strict=False):
        start, stride = column(node.branches[0], first), _stride(counter, value)
        for bounded, low, high in filter(None, map(range_of, terms)):
            if stride and bounded in (counter, value) and start.low is not None and start.high is not None:
                rounds.append(((high if stride > 0 else low) - (start.low + start.high) / 2) / stride)
    return max(fewest, 1.0) if (fewest := min(rounds, default=float("inf"))) < float("inf") else None


def _stride(counter: Column, value: Scalar) -> float | None:
    match value:
        case Call("+" | "add_days", (source, Literal(constant))) if source == counter:
            return as_number(constant)
        case Call("-" | "subtract_days", (source, Literal(constant))) if source == counter:
            return -(as_number(constant) or 0)
    return None
