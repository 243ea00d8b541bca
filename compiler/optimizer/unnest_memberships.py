"""Turn a join on whether a value is among several into a hash join with each of those.

    Join(a, b, list_contains(a.tags, b.tag))      ->      Join(Unnest(a, item of list_distinct(tags)), b, item = b.tag)

`b.k = a.x OR b.k = a.y` is such a test too. Items are made distinct, so that each pair still comes once.
"""

from typing import NamedTuple

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Relation, Unnest
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions import call
from sqlmr.compiler.statistics.estimator import Estimator

# Trying fewer values on each list costs less than unnesting it.
_FEWEST_VALUES = 16


class _Membership(NamedTuple):
    """A test that is true just where one of the `items` equals the `value`."""

    items: Scalar
    value: Scalar


def unnest_memberships(root: Relation, estimator: Estimator) -> Relation:
    def visit(node: Relation) -> Relation:
        if isinstance(node, Join) and not node.keys and node.kind in ("inner", "left", "semi", "anti", "mark"):
            for term in node.residual:
                if (
                    not term.effect
                    and (test := _membership(term))
                    and (joined := _unnested(node, term, test, estimator))
                ):
                    return build.keep(joined, node.columns)
        return node

    return rewrite_each(root, lambda plan: bottom_up(plan, visit))


def _membership(term: Scalar) -> _Membership | None:
    match term:
        case Call("list_contains", (items, value)) | Call("any_item", (value, items, Literal("="))):
            return _Membership(items, value)
        case Call("or", (Call("=", operands), *_) as alternatives):
            for value in operands:
                if all(others := [_compared_with(value, each) for each in alternatives]):
                    return _Membership(call("list_value", *filter(None, others)), value)
    return None


def _compared_with(value: Scalar, term: Scalar) -> Scalar | None:
    match term:
        case Call("=", (a, b)) if value in (a, b):
            return b if a == value else a
    return None


def _unnested(node: Join, term: Scalar, test: _Membership, estimator: Estimator) -> Join | None:
    """Only an inner join can have its left rows repeated."""
    items, value = test
    on_left = node.kind == "inner" and items.columns <= node.left.column_set
    listing, other = (node.left, node.right) if on_left else (node.right, node.left)
    if not all(
        part.columns and part.columns <= side.column_set for part, side in zip(test, (listing, other), strict=True)
    ):
        return None
    if items.type != t.list_of(value.type) or not value.type.has_one_form or estimator.rows(other) < _FEWEST_VALUES:
        return None
    item = Column("item", value.type)
    unnested = Unnest(listing, ((item, call("list_distinct", items)),))
    condition = logic.all_of(logic.compare("=", item, value) if each is term else each for each in node.residual)
    return node.but(condition=condition, **{"left" if on_left else "right": unnested})
