"""Binds one SELECT, clause by clause in the order that they apply."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Query, Relation, Unnest
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, Scalar, SortKey, WindowCall, bigint
from sqlmr.compiler.binder.collations import collate, grouped, key_of
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.grouping import Grouping, Sets, grouping_sets
from sqlmr.compiler.binder.paging import sort_and_limit
from sqlmr.compiler.binder.placement import AFTER_GROUPING, UnnestCall, forbid
from sqlmr.compiler.binder.sampling import bind_sample
from sqlmr.compiler.binder.sources import bind_from
from sqlmr.compiler.binder.stars import Item, bind_for_each, bind_items
from sqlmr.errors import BindError
from sqlmr.grammar.dialects import OWN, dialect_of
from sqlmr.grammar.trees import nodes_of


def bind_select(node: exp.Expr, context: Context, outer: Scope | None) -> Query:
    plan, scope = bind_from(node, context, outer)
    plan = bind_sample(plan, node.args.get("sample"), context)
    binder = Binder(context, scope)
    items = bind_items(binder, node.expressions)
    if not items:
        raise BindError("The select list is empty.")
    plan = build.where(plan, _conditions(binder, node, "where"))

    sets = _group_by(binder, node.args.get("group"), items)
    if sets and len(sets) > 1:
        plan, sets, items = _with_constant_keys(plan, scope, sets, items)
    aggregated = any(kind in item.value.kinds for item in items for kind in AFTER_GROUPING)
    if sets is not None or aggregated or node.args.get("having"):
        keys = [key.columns for keys in sets or [] for key in keys]
        binder = Binder(context, scope, frozenset().union(*keys))
    having = _conditions(binder, node, "having", *AFTER_GROUPING)
    qualify = _conditions(binder, node, "qualify", *AFTER_GROUPING, WindowCall)
    order = bind_order(binder, node, items)
    distinct = node.args.get("distinct")
    on_nodes = distinct.args["on"].expressions if distinct and distinct.args.get("on") else []
    on = [key_of(value, context) for key in on_nodes for value in _output_or_value(binder, key, items, "DISTINCT ON")]

    # The terms that are still to be computed, restated after each operator is added.
    parts: list[list[Any]] = [[item.value for item in items], qualify, order, on]

    def restate(change: Callable[[Any], Any]) -> None:
        for part in parts:
            part[:] = map(change, part)

    def present(*kinds: type) -> bool:
        return any(kind in term.kinds for part in parts for term in part for kind in kinds)

    if binder.grouped is not None or scope.lent or present(*AFTER_GROUPING):
        key_sets = [list(keys) for keys in sets or [()]]
        plan = _unnesting(plan, key_sets, [*parts, having])  # an unnest that is a key comes before the grouping
        grouping = Grouping(
            plan, binder, list(map(tuple, key_sets)), {value: name for name, value in scope.aliases.items()}
        )
        restate(grouping.lift)
        having = list(map(grouping.lift, having))
        plan = build.where(grouping.plan(), having)
    if present(WindowCall):
        windows: dict[Any, Column] = {}
        restate(_taking(WindowCall, windows))
        plan = build.window(plan, [(column, call) for call, column in windows.items()])
    elif node.args.get("qualify"):
        raise BindError("QUALIFY needs a window function.")
    plan = build.where(plan, qualify)
    plan = _unnesting(plan, parts)

    computed = build.Computed(plan)
    columns = tuple(computed.column(value, item.name) for value, item in zip(parts[0], items, strict=True))
    sort_keys, on_columns = computed.sort_keys(order), tuple(map(computed.column, on))
    plan = computed.plan()
    if on:
        plan = _first_of_each(plan, on_columns, sort_keys)
    elif distinct:
        plan, columns, sort_keys = _distinct(plan, columns, sort_keys, context)
    plan = sort_and_limit(plan, sort_keys, node, context)
    return Query(build.keep(plan, columns), columns, tuple(item.name for item in items))


def _conditions(binder: Binder, node: exp.Expr, clause: str, *allowed: type) -> list[Scalar]:
    if not (written := node.args.get(clause)):
        return []
    with pointing_at(written):
        # Each term of an AND may have COLUMNS of its own.
        is_split = isinstance(written.this, exp.And) and any(
            isinstance(part, exp.Columns) for part in nodes_of(written)
        )
        terms = list(written.this.flatten(unnest=False)) if is_split else [written.this]
        values = [forbid(value, clause.upper(), *allowed) for term in terms for value in bind_for_each(binder, term)]
        return [binder.context.dialect.condition(value) for value in values]


def _taking(kind: type[Scalar], taken: dict[Any, Column]) -> Callable[[Any], Any]:
    """A function that replaces the innermost calls of a kind by columns."""

    @functools.cache
    def take(term: Any) -> Any:
        if kind not in term.kinds:
            return term
        if isinstance(term, kind) and not any(kind in part.kinds for part in term.terms()):
            return taken.setdefault(term, Column(build.label(term), term.type, collation=term.collation))
        return term.map_terms(take)

    return take


def _unnesting(plan: Relation, wanted: Sequence[list[Any]], others: Sequence[list[Any]] = ()) -> Relation:
    """Add operators for the unnests in the `wanted` terms, and put their columns into those and the `others`.

    Nested unnests go first, so that the outermost ones advance side by side.
    """
    for depth in reversed(range(max((_unnest_depth(term) for part in wanted for term in part), default=0))):
        lists: dict[Any, Column] = {}
        for part in wanted:
            part[:] = [_take_unnests(term, depth, lists) for term in part]
        for part in others:
            part[:] = [_replacing(term, lists) for term in part]
        plan = Unnest(plan, tuple((column, call.items) for call, column in lists.items()))
    return plan


def _replacing(term: Any, taken: Mapping[Any, Column]) -> Any:
    if UnnestCall not in term.kinds:
        return term
    return taken[term] if term in taken else term.map_terms(lambda part: _replacing(part, taken))


def _unnest_depth(term: Any) -> int:
    if UnnestCall not in term.kinds:
        return 0
    return max(map(_unnest_depth, term.terms())) + int(isinstance(term, UnnestCall))


def _take_unnests(term: Any, depth: int, taken: dict[Any, Column]) -> Any:
    """Replace by columns the unnests that stand inside `depth` others."""
    if UnnestCall not in term.kinds:
        return term
    if isinstance(term, UnnestCall):
        if depth == 0:
            return taken.setdefault(term, Column(build.label(term), term.type, collation=term.collation))
        depth -= 1
    return term.map_terms(functools.partial(_take_unnests, depth=depth, taken=taken))


def _by_position(node: exp.Expr, items: Sequence[Item], clause: str) -> Scalar | None:
    number = node.this if isinstance(node, exp.Neg) else node
    if not (isinstance(number, exp.Literal) and number.is_int):
        return None
    position = int(node.sql())
    if not 1 <= position <= len(items):
        raise BindError(f"{clause} {position} is not among the {len(items)} columns.", node.meta.get("start"))
    return items[position - 1].value


def _column_named_all(binder: Binder) -> Scalar | None:
    """In another dialect ALL is no reserved word, and a column of that name comes first."""
    entry = binder.scope.find("all") if binder.context.dialect.name != OWN else None
    return entry.value if entry else None


def _group_by(binder: Binder, group: exp.Expr | None, items: Sequence[Item]) -> Sets | None:
    if group is None:
        return None
    if group.args.get("all") and (column := _column_named_all(binder)):
        return [(column,)]
    if group.args.get("all"):
        lent = set(binder.scope.lent.values())
        plain = [v for _, v in items if v.kinds.isdisjoint(AFTER_GROUPING) and not v.columns & lent]
        return [tuple(forbid(value, "GROUP BY ALL") for value in plain if not isinstance(value, Literal))]

    def bind_key(node: exp.Expr) -> list[Scalar]:
        with pointing_at(node):
            chosen = _by_position(node, items, "GROUP BY")
            return [
                forbid(value, "GROUP BY", UnnestCall) for value in ([chosen] if chosen else bind_for_each(binder, node))
            ]

    return grouping_sets(group.expressions, bind_key)


def _with_constant_keys(
    plan: Relation, scope: Scope, sets: Sets, items: list[Item]
) -> tuple[Relation, Sets, list[Item]]:
    """Make a column of each constant that is a grouping key, since it is NULL in the sets that leave it out."""
    columns: dict[Scalar, Column] = {
        key: Column("constant", key.type) for keys in sets for key in keys if isinstance(key, Literal)
    }
    scope.aliases.update({name: columns[value] for name, value in scope.aliases.items() if value in columns})
    return (
        build.extend(plan, [(column, constant) for constant, column in columns.items()]),
        [(*keys, *[columns[key] for key in keys if key in columns]) for keys in sets],
        [Item(name, columns.get(value, value)) for name, value in items],
    )


def _output_or_value(binder: Binder, node: exp.Expr, items: Sequence[Item], clause: str) -> list[Scalar]:
    """A position or a bare name means an output column first; anything else is an expression."""
    while isinstance(node, exp.Paren):
        node = node.this
    if isinstance(node, exp.Var):
        outputs = [item.value for item in items if item.name.lower() == "all" and dialect_of(node) != OWN]
        return outputs or ([column] if (column := _column_named_all(binder)) else [item.value for item in items])
    if isinstance(node, exp.Collate) and not node.this.is_string:
        with pointing_at(node):
            return [collate(each, node.expression.name) for each in _output_or_value(binder, node.this, items, clause)]
    if chosen := _by_position(node.this if isinstance(node, exp.PositionalColumn) else node, items, clause):
        return [chosen]
    if isinstance(node, exp.Literal) and not binder.context.settings.order_by_non_integer_literal:
        raise BindError(f"{clause} a constant has no effect. Names go in double quotes.", node.meta.get("start"))
    if isinstance(node, exp.Column) and not node.table:
        name = node.name.lower()
        named = {item.value for item in items if item.name.lower() == name}
        if name in binder.scope.aliases or len(named) == 1:
            return [binder.scope.aliases.get(name) or named.pop()]
    return [forbid(value, clause, *AFTER_GROUPING, WindowCall, UnnestCall) for value in bind_for_each(binder, node)]


def bind_order(binder: Binder, node: exp.Expr, items: Sequence[Item]) -> list[SortKey]:
    keys = node.args["order"].expressions if node.args.get("order") else []
    return [
        binder.sort_key(key, value) for key in keys for value in _output_or_value(binder, key.this, items, "ORDER BY")
    ]


def _first_of_each(plan: Relation, keys: tuple[Column, ...], order: tuple[SortKey, ...]) -> Relation:
    number = Column("row_number", t.BIGINT)
    plan = build.window(plan, [(number, WindowCall("row_number", (), t.BIGINT, tuple(dict.fromkeys(keys)), order))])
    return build.where(plan, [logic.compare("=", number, bigint(1))])


def _distinct(
    plan: Relation, columns: Columns, order: tuple[SortKey, ...], context: Context
) -> tuple[Relation, Columns, tuple[SortKey, ...]]:
    """A sort key that is not selected takes the value that sorts first among the merged rows."""
    hidden = {key.value: Column(build.label(key.value), key.value.type) for key in order if key.value not in columns}
    calls = [(column, AggregateCall("first", (value,), value.type, order=order)) for value, column in hidden.items()]
    plan, kept = grouped(plan, columns, context, calls)
    hidden |= dict(zip(columns, kept, strict=True))
    return plan, kept, tuple(key.but(value=hidden[key.value]) for key in order)
