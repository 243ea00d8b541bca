"""Fold constants, and take the terms that all branches of an OR have out of it.

(a = b AND x < 1 + 2) OR (a = b AND y)      ->      a = b AND (x < 3 OR y)
"""

import functools
from typing import Any

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Relation
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Literal, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.functions.casts import cast_exactly
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.statistics.estimator import Estimator


def simplify(root: Relation, estimator: Estimator) -> Relation:
    def in_node(node: Relation) -> Relation:
        if all(isinstance(term, Column) or Call not in term.kinds for term in node.terms):
            return node
        return node.map_terms(lambda term: simplified(term, estimator.catalog))

    return rewrite_each(root, lambda plan: bottom_up(plan, in_node))


def simplified(term: Any, catalog: Catalog) -> Any:
    if isinstance(term, Column) or Call not in term.kinds:
        return term

    @functools.cache
    def visit(term: Any) -> Any:
        if Call not in term.kinds:
            return term
        term = term.map_terms(visit)
        result = fold(_rebuilt(term), catalog) if isinstance(term, Call) else term
        return term if result == term else result

    return visit(term)


def _rebuilt(call: Call) -> Scalar:
    match call.name, call.args:
        case "and", terms:
            return logic.all_of(terms)
        case "or", terms:
            return _factored(logic.any_of(terms))
        case "not", (operand,):
            return logic.negate(operand)
        case "is_null", (operand,):
            return logic.is_null(operand)
        case "coalesce", values:
            return logic.coalesce(*values)
        case "case", (*branches, otherwise):
            return logic.case(list(zip(branches[::2], branches[1::2], strict=True)), otherwise)
        case "cast", (Literal() as literal,):
            return cast_exactly(literal, call.type) or call
        case name, (left, right) if name in logic.MIRRORED:
            return logic.compare(name, left, right)
    return call


def _factored(condition: Scalar) -> Scalar:
    """A term that can fail stays in its branches, behind whatever guards it there."""
    branches = [logic.conjuncts(branch) for branch in logic.disjuncts(condition)]
    common = [term for term in branches[0] if term.effect == Effect.NONE and all(term in b for b in branches)]
    if len(branches) == 1 or not common:
        return condition
    rest = logic.any_of([logic.all_of([term for term in branch if term not in common]) for branch in branches])
    return logic.all_of([*common, rest])
