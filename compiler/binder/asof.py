"""Binds the kinds of ASOF JOIN in terms of the two that the planner has, inner and left."""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Relation, Subquery
from sqlmr.compiler.algebra.scalars import FALSE, Column, Scalar, SortKey, WindowCall, bigint
from sqlmr.errors import BindError, UnsupportedError

_INEQUALITIES = ("<", "<=", ">", ">=")


def asof_join(left: Relation, right: Relation, condition: Scalar, side: str) -> Relation:
    """`side` is LEFT, RIGHT, FULL or empty."""
    if side in ("", "LEFT"):
        return _nearest(left, right, condition, keeps_left=bool(side))
    # Which right rows no left row chose is found by joining the choices back, on a number for each right row.
    number = Column("row", t.BIGINT)
    right, shared = build.share(_numbered(right, number), "rows")
    choices, names = build.read(shared)
    chosen = _nearest(left, choices, build.rename(condition, names), keeps_left=side == "FULL")
    return Join("full" if side == "FULL" else "left", right, chosen, logic.compare("=", number, names[number]))


def _numbered(plan: Relation, number: Column, keys: tuple[Column, ...] = (), *order: SortKey) -> Relation:
    return build.window(plan, [(number, WindowCall("row_number", (), t.BIGINT, keys, order))])


def _nearest(left: Relation, right: Relation, condition: Scalar, *, keeps_left: bool) -> Relation:
    """Of the right rows that meet the whole condition, each left row takes the nearest by the inequality."""
    if Subquery in condition.kinds:
        raise UnsupportedError("A subquery in an ASOF condition is not supported.")
    if condition == FALSE:  # a false term has absorbed the inequality
        return Join("left" if keeps_left else "inner", left, right, condition)
    terms = logic.conjuncts(condition)
    right = build.where(right, [term for term in terms if term.columns <= right.column_set])
    terms = [term for term in terms if not term.columns <= right.column_set]
    join = Join("asof_left" if keeps_left else "asof", left, right, logic.all_of(terms))
    inequalities = [sides for sides in map(join.across, join.residual) if sides and sides[0] in _INEQUALITIES]
    if len(inequalities) != 1:
        raise BindError("An ASOF JOIN needs exactly one inequality between its sides.")
    if len(join.residual) == 1:
        return join
    # A merge cannot test other terms, so all pairs that meet them are made, and each left row keeps its best.
    [(operator, _, value)] = inequalities
    row, place = Column("row", t.BIGINT), Column("place", t.BIGINT)
    pairs = Join("left" if keeps_left else "inner", _numbered(left, row), right, join.condition)
    ranked = _numbered(pairs, place, (row,), SortKey(value, descending=operator in (">", ">=")))
    return build.where(ranked, [logic.compare("=", place, bigint(1))])
