"""Binds UNION, INTERSECT and EXCEPT. All three become UNION ALL with, where needed, an aggregate."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Query, Relation, Unnest
from sqlmr.compiler.algebra.scalars import TRUE, Column, Scalar, null
from sqlmr.compiler.binder.collations import grouped, shared_collation
from sqlmr.compiler.binder.context import Context, Scope
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.functions.casts import cast, common_type, mix
from sqlmr.compiler.functions.nested_casts import field_sources
from sqlmr.errors import BindError
from sqlmr.grammar.limits import continues_chain


def bind_set_operation(node: exp.Expr, context: Context, outer: Scope | None) -> Query:
    operands, link = [node.expression], node
    while continues_chain(link, link.this):
        link = link.this
        operands.append(link.expression)
    queries = [context.bind(operand, outer) for operand in [link.this, *reversed(operands)]]
    names, rows = _by_name(queries) if node.args.get("by_name") else _by_position(queries)
    rows = list(zip(*map(context.dialect.mixed, zip(*rows, strict=True)), strict=True))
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
    if common := common_type(values):
        return common
    kinds = list(dict.fromkeys(value.type for value in values))
    common = t.NULL
    for kind in sorted(kinds, key=lambda kind: kind != t.VARCHAR):
        if (common := _forced_mix(common, kind)) is None:
            raise BindError(f"Cannot mix {' and '.join(map(str, kinds))} in a column of a set operation. Add a cast.")
    return common


def _forced_mix(a: t.Type, b: t.Type) -> t.Type | None:
    """Here text mixes with any type, at any depth. It is read as a nested type, a BLOB or a UUID, and else wins."""
    if common := mix(a, b):
        return common
    for text, other in ((a, b), (b, a)):
        if text == t.VARCHAR or text.is_enum:
            return other if other.children or other in (t.BLOB, t.UUID) else t.VARCHAR
    if a.kind != b.kind or not a.children:
        return None
    left, right = list(a.children), list(b.children)
    for theirs, ours in enumerate(field_sources(a, b)):
        if ours is not None and (part := _forced_mix(left[ours], right[theirs])):
            left[ours] = right[theirs] = part
    return mix(replace(a, children=tuple(left)), replace(b, children=tuple(right)))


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
