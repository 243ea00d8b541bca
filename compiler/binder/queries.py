"""Binds a query: its CTEs, then a SELECT or a set operation."""

import dataclasses
import functools
from collections.abc import Callable

from sqlglot import exp

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Query, Recursion, Shared, Union, WorkTable
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.algebra.types import NULL
from sqlmr.compiler.binder.collations import key_of
from sqlmr.compiler.binder.context import Context, Entry, Scope, pointing_at, unique_names
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.external_tables import bind_files
from sqlmr.compiler.binder.inspection import describe, show, summarize
from sqlmr.compiler.binder.paging import sort_and_limit
from sqlmr.compiler.binder.select import bind_order, bind_select
from sqlmr.compiler.binder.set_operations import bind_set_operation, check_width
from sqlmr.compiler.binder.sources import with_names
from sqlmr.compiler.binder.stars import Item, may_expand
from sqlmr.compiler.dialects.standard.rules import StandardDialect
from sqlmr.compiler.functions.casts import cast
from sqlmr.errors import BindError, UnsupportedError
from sqlmr.grammar import nodes


def bind_query(node: exp.Expr, context: Context, outer: Scope | None) -> Query:
    if clause := node.args.get("with_"):
        context = with_ctes(clause, context, outer)
    match node:
        case exp.Select():
            return bind_select(node, context, outer)
        case exp.Describe():
            return describe(node, context, outer)
        case exp.Summarize():
            return summarize(node, context, outer)
        case exp.Show():
            return show(node, context)
        case nodes.Files():
            return bind_files(node, context)
    query = bind_set_operation(node, context, outer)
    entries = [Entry(None, *pair) for pair in zip(unique_names(query.names), query.columns, strict=True)]
    items = [Item(entry.name, entry.value) for entry in entries]
    computed = build.Computed(query.plan)
    keys = computed.sort_keys(bind_order(Binder(context, Scope(entries, outer)), _by_output(node, query), items))
    return dataclasses.replace(query, plan=sort_and_limit(computed.plan(), keys, node, context))


def _by_output(node: exp.Expr, query: Query) -> exp.Expr:
    """The ORDER BY of a set operation, with each key that repeats an item of a branch as that item's position."""
    if not node.args.get("order"):
        return node
    names = query.names
    order, selects, pending = node.args["order"].copy(), [], [node]
    while pending:
        branch = pending.pop()
        if isinstance(branch, exp.SetOperation):
            pending += [branch.expression, branch.this]
        elif not node.args.get("by_name"):
            selects.append(branch)
    items = [pair for select in selects for pair in _positions(select.expressions, len(names))]
    for key in order.expressions:
        name = key.this.name.lower() if isinstance(key.this, exp.Column) and not key.this.table else None
        places = [place for place, output in enumerate(names, 1) if output.lower() == name]
        places += [place for place, item in items if item.alias_or_name.lower() == name]
        places += [place for place, item in items if item.unalias() == key.this]
        if not places and isinstance(key.this, exp.Column):
            places = [place for place, column in enumerate(query.columns, 1) if _comes_from(query, column, key.this)]
        if places and not isinstance(key.this, exp.Literal):
            key.set("this", exp.Literal.number(places[0]))
    return exp.Select(order=order)


def _comes_from(query: Query, output: Column, name: exp.Column) -> bool:
    """Whether an output of a set operation has its values from a column of that name in some branch."""
    origins = {output}
    for node in query.plan.walk():
        if isinstance(node, Union):
            origins |= {own[node.places[c]] for own in node.sources for c in origins & node.column_set}
    return any(
        each.name.lower() == name.name.lower() and (not name.table or each.table.lower() in ("", name.table.lower()))
        for each in origins
    )


def _positions(items: list[exp.Expr], width: int) -> list[tuple[int, exp.Expr]]:
    """The select items whose position among `width` columns is certain: those not between items that expand."""
    expanding = [index for index, item in enumerate(items) if may_expand(item)]
    if len(items) == width or not expanding:
        return list(enumerate(items, 1))
    last = items[expanding[-1] + 1 :]
    return [*enumerate(items[: expanding[0]], 1), *enumerate(last, width - len(last) + 1)]


def with_ctes(clause: exp.Expr, context: Context, outer: Scope | None) -> Context:
    names = [cte.alias.lower() for cte in clause.expressions]
    for name, cte in zip(names, clause.expressions, strict=True):
        if names.count(name) > 1:
            raise BindError(f'The CTE "{cte.alias}" is defined twice.', cte.args["alias"].this.meta["start"])
        context = _declare(context, name, _lazily(cte, bool(clause.args.get("recursive")), context, outer))
    return context


def _declare(context: Context, name: str, use: Callable[[], Query]) -> Context:
    return dataclasses.replace(context, ctes={**context.ctes, name: use})


def _lazily(cte: exp.Expr, recursive: bool, context: Context, outer: Scope | None) -> Callable[[], Query]:
    """A CTE is bound at its first use, so one that is never used drops out."""

    @functools.cache
    def definition() -> tuple[Query, Shared]:
        with pointing_at(cte):
            query = _recursion(cte, context, outer) if recursive else None
            query = with_names(query or context.bind(cte.this, outer), cte.alias_column_names, cte.alias)
        return query, Shared(cte.alias, query.plan)

    def use() -> Query:
        query, shared = definition()
        plan, names = build.read(shared)
        return Query(plan, tuple(names[column] for column in query.columns), query.names)

    return use


def _recursion(cte: exp.Expr, context: Context, outer: Scope | None) -> Query | None:
    """None if the CTE does not refer to itself after all."""
    node, name = cte.this, cte.alias.lower()
    if not isinstance(node, exp.Union) or all(t.name.lower() != name for t in node.expression.find_all(exp.Table)):
        return None
    if any(node.args.get(clause) for clause in ("order", "limit", "offset", "by_name")):
        raise UnsupportedError("ORDER BY, LIMIT and BY NAME are not supported on a recursive CTE.")
    if clause := node.args.get("with_"):
        context = with_ctes(clause, context, outer)
    seed = with_names(context.bind(node.this, outer), cte.alias_column_names, cte.alias)
    if node.args["distinct"] and any(key_of(column, context) != column for column in seed.columns):
        raise UnsupportedError("A recursive UNION of text with a collation is not supported. Use UNION ALL.")
    token = Column(cte.alias, NULL)

    def last_round() -> Query:
        columns = tuple(column.twin() for column in seed.columns)
        return Query(WorkTable(columns, token), columns, seed.names)

    step = _declare(context, name, last_round).bind(node.expression, outer)
    check_width([seed, step])
    while (wider := _widened(seed, step, context)) is not seed:
        seed = wider
        step = _declare(context, name, last_round).bind(node.expression, outer)
    outputs = tuple(Column(n, c.type, collation=c.collation) for n, c in zip(seed.names, seed.columns, strict=True))
    computed = build.Computed(step.plan)
    sources = tuple(computed.column(cast(c, o.type)) for c, o in zip(step.columns, outputs, strict=True))
    plan = Recursion((seed.plan, computed.plan()), (seed.columns, sources), outputs, token, node.args["distinct"])
    return Query(plan, outputs, seed.names)


def _widened(seed: Query, step: Query, context: Context) -> Query:
    """A recursive CTE's first rows, in the types that its later rows need if the dialect lets those decide."""
    if not isinstance(dialect := context.dialect, StandardDialect):
        return seed
    kinds = [dialect.recursive_type(a.type, b.type) for a, b in zip(seed.columns, step.columns, strict=True)]
    if kinds == [column.type for column in seed.columns]:
        return seed
    computed = build.Computed(seed.plan)
    columns = tuple(computed.column(cast(column, kind)) for column, kind in zip(seed.columns, kinds, strict=True))
    return Query(computed.plan(), columns, seed.names)
