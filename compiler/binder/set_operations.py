"""Binds UNION, INTERSECT and EXCEPT. All three become UNION ALL with, where needed, an aggregate."""

from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Query, Relation, Unnest
from sqlmr.compiler.algebra.scalars import TRUE, Column, Scalar, null
from sqlmr.compiler.binder.collations import grouped, shared_collation
from sqlmr.compiler.binder.context import Context, Scope
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.functions.casts import cast, common_type
from sqlmr.errors import BindError
from sqlmr.grammar.limits import continues_chain


def bind_set_operation(node: exp.Expr, context: Context, outer: Scope | None) -> Query:
    operands, link = [node.expression], node
    while continues_chain(link, link.this):
        link = link.this
        operands.append(link.expression)
    queries = [context.bind(operand, outer) for operand in [link.this, *reversed(operands)]]
    names, rows = _by_name(queries) if node.args.get("by_name") else _by_position(queries)
    outputs = tuple(
        Column(name, _type(values), collation=shared_collation(values))
        for name, values in zip(names, zip(*rows, strict=True), strict=True)
    )
    branches = [
        (query.plan, [cast(value, output.type) for value, output in zip(row, outputs, strict=True)])
        for query, row in zip(queries, rows, strict=True)
    ]
    if not isinstance(node, exp.Union):
        return Query(*_by_counts(node, branches, outputs, context), names)
    plan = build.union(branches, outputs)
    return Query(*grouped(plan, outputs, context), names) if node.args["distinct"] else Query(plan, outputs, names)


def check_width(queries: Sequence[Query]) -> None:
    if len(widths := dict.fromkeys(str(len(query.columns)) for query in queries)) > 1:
        raise BindError(f"The branches of a set operation have {' and '.join(widths)} columns.")


def _by_position(queries: Sequence[Query]) -> tuple[tuple[str, ...], list[Sequence[Scalar]]]:
    check_width(queries)
    return queries[0].names, [query.columns for query in queries]


def _by_name(queries: Sequence[Query]) -> tuple[tuple[str, ...], list[Sequence[Scalar]]]:
    spellings: dict[str, str] = {}
    columns = [dict(zip(map(str.lower, query.names), query.columns, strict=True)) for query in queries]
    for query, named in zip(queries, columns, strict=True):
        if len(named) < len(query.names):
            raise BindError("BY NAME needs the columns of each branch to have different names.")
        for name in query.names:
            spellings.setdefault(name.lower(), name)
    return tuple(spellings.values()), [[named.get(name, null()) for name in spellings] for named in columns]


def _type(values: Sequence[Scalar]) -> t.Type:
    common = common_type(values)
    if common is None and all(value.type != t.VARCHAR for value in values):
        kinds = " and ".join(dict.fromkeys(str(value.type) for value in values))
        raise BindError(f"Cannot mix {kinds} in a column of a set operation. Add a cast.")
    return common or t.VARCHAR


def _by_counts(
    node: exp.Expr, branches: list[tuple[Relation, list[Scalar]]], outputs: Columns, context: Context
) -> tuple[Relation, Columns]:
    """Count each row's copies on either side, and keep as many as the operator says."""
    sides = Column("in_left", t.BOOLEAN), Column("in_right", t.BOOLEAN)
    marks = [TRUE, null(t.BOOLEAN)], [null(t.BOOLEAN), TRUE]
    tagged = [(plan, [*values, *mark]) for (plan, values), mark in zip(branches, marks, strict=True)]
    left, right = Column("left_rows", t.BIGINT), Column("right_rows", t.BIGINT)
    counts = (left, count(sides[0])), (right, count(sides[1]))
    plan, outputs = grouped(build.union(tagged, outputs + sides), outputs, context, counts)
    is_except = isinstance(node, exp.Except)
    if node.args["distinct"]:
        return build.where(plan, [call(">", left, 0), call("=" if is_except else ">", right, 0)]), outputs
    copies = call("-" if is_except else "least", left, right)
    return Unnest(plan, ((Column("copy", t.BIGINT), call("range", copies)),)), outputs
