"""Binds USING SAMPLE and TABLESAMPLE. Each row draws a number, and those with the least are the sample.

A draw depends only on the seed, the task and the row's position in it, so a task that runs again draws the same.
"""

import zlib

from sqlglot import exp

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Relation, Sort
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, SortKey, bigint
from sqlmr.compiler.binder.context import Context, pointing_at
from sqlmr.compiler.binder.paging import first_share
from sqlmr.compiler.functions import call, session
from sqlmr.errors import BindError, UnsupportedError

_METHODS = ("bernoulli", "reservoir", "system")
_MOST_ROWS = 2**62


def bind_sample(plan: Relation, node: exp.Expr | None, context: Context) -> Relation:
    if node is None:
        return plan
    method = node.text("method").lower()
    with pointing_at(node):
        if method and method not in _METHODS:
            raise BindError(f'There is no sampling method "{method}". The methods are {", ".join(_METHODS)}.')
        if method == "bernoulli" and not node.args.get("percent"):
            raise BindError("bernoulli takes a percentage. For a number of rows, use reservoir.")
        if (percent := float(node.text("percent") or 0)) > 100:
            raise BindError("A sample's percentage must be from 0 to 100.")
        draw = Column("draw", t.DOUBLE)
        drawn = _with_draws(plan, draw, node, context)
    if not node.args.get("percent"):
        drawn = Limit(Sort(drawn, (SortKey(draw),)), int(min(float(node.text("size")) + 0.5, _MOST_ROWS)))
    elif method == "reservoir":
        drawn = first_share(drawn, (SortKey(draw),), percent, slack=0.5)
    else:
        drawn = build.where(drawn, [call("<", draw, percent / 100)])
    return build.keep(drawn, plan.columns)


def _with_draws(plan: Relation, draw: Column, node: exp.Expr, context: Context) -> Relation:
    if plan.free:  # decorrelation will merge these rows with others, so they have no positions of their own
        if node.args.get("seed"):
            raise UnsupportedError("A seed for a sample of rows that depend on an enclosing query is not supported.")
        return build.extend(plan, [(draw, call("random"))])
    task = Column("task", t.BIGINT)
    plan = build.extend(plan, [(task, Call("task_number", (), t.BIGINT, Effect.PINNED))])
    return build.extend(plan, [(draw, Call("draw", (task, bigint(_seed(node, context))), t.DOUBLE, Effect.PINNED))])


def _seed(node: exp.Expr, context: Context) -> int:
    """With none given, it comes from the statement's time and the clause's place, so a cached table keeps its own."""
    return zlib.crc32((node.text("seed") or f"{session.current().now} {context.views} {node.meta['start']}").encode())
