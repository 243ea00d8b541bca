"""Binds LIMIT and OFFSET. A percentage and WITH TIES become filters on a window's ranks."""

from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Project, Query, Relation, Sort
from sqlmr.compiler.algebra.scalars import WHOLE_PARTITION, Column, Literal, Scalar, SortKey, WindowCall, bigint
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.functions.casts import cast
from sqlmr.errors import BindError, UnsupportedError

Keys = tuple[SortKey, ...]


def sort_and_limit(plan: Relation, keys: Keys, node: exp.Expr, context: Context) -> Relation:
    limit = node.args.get("limit")
    options = limit.args["limit_options"].args if limit and limit.args.get("limit_options") else {}
    is_share, with_ties = bool(options.get("percent")), bool(options.get("with_ties"))
    amount = _amount(limit, t.DOUBLE if is_share else t.BIGINT, context)
    offset = _amount(node.args.get("offset"), t.BIGINT, context) or 0
    if with_ties and not node.args.get("order"):
        raise BindError("WITH TIES needs an ORDER BY.")
    if is_share and amount is not None and not amount <= 100:
        raise BindError("A LIMIT's percentage must be from 0 to 100.")
    if amount and is_share:
        plan, amount = first_share(plan, keys, amount, offset=offset, with_ties=with_ties), None
    elif amount and with_ties:
        rank = Column("rank", t.BIGINT)
        plan = build.window(plan, [(rank, WindowCall("rank", (), t.BIGINT, (), keys))])
        plan, amount = build.where(plan, [call("<=", rank, amount + offset)]), None
    plan = Sort(plan, keys) if keys else plan
    return Limit(plan, None if amount is None else int(amount), offset) if amount is not None or offset else plan


def first_share(
    plan: Relation, keys: Keys, percent: float, *, offset: int = 0, with_ties: bool = False, slack: float = 0.0
) -> Relation:
    """The first `offset` rows and a percentage of all rows more. That number is rounded down after adding `slack`."""
    place, rows = Column("place", t.BIGINT), Column("rows", t.BIGINT)
    numbering = WindowCall("rank" if with_ties else "row_number", (), t.BIGINT, (), keys)
    plan = build.window(plan, [(place, numbering), (rows, WindowCall.of(count(), frame=WHOLE_PARTITION, order=keys))])
    wanted = call("+", call("*", percent / 100, rows), slack)
    return build.where(plan, [call("<=", call("-", place, bigint(offset)), wanted), call(">=", wanted, 1.0)])


def computed_now(value: Scalar, context: Context) -> Literal:
    """The value of an expression without columns. If it has a subquery, that runs."""
    if isinstance(value, Literal):
        return value
    column = Column("value", value.type)
    [(fetched,)] = context.catalog.fetch(Query(Project(build.one_row(), ((column, value),)), (column,), ("value",)))
    return Literal(fetched, value.type)


def _amount(clause: exp.Expr | None, kind: t.Type, context: Context) -> Any:
    if clause is None:
        return None
    with pointing_at(clause):
        name = clause.key.upper()
        value = cast(Binder(context, Scope()).plain(clause.expression, name), kind)
        if value.columns:
            raise UnsupportedError(f"{name} that depends on a column is not supported.")
        amount = computed_now(value, context).value
        if amount is not None and amount < 0:
            raise BindError(f"{name} cannot be negative.")
        return amount
