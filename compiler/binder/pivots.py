"""Binds PIVOT as filtered aggregates, and UNPIVOT as unnested lists."""

import itertools
from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Limit, Query, Relation, Sort, Unnest
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, Scalar, SortKey, text
from sqlmr.compiler.binder.calls import filtered
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.grouping import Grouping
from sqlmr.compiler.binder.placement import forbid
from sqlmr.compiler.binder.stars import UNNAMED, Item, bind_item
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import compare
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.functions.table import constant
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.errors import BindError, UnsupportedError
from sqlmr.grammar.limits import check_count

MAX_PIVOT_COLUMNS = 2000


def bind_pivot(node: exp.Expr, source: Relation, binder: Binder) -> Query:
    plan, items = (_unpivot if node.args.get("unpivot") else _pivot)(node, source, binder)
    computed = build.Computed(plan)
    columns = tuple(computed.column(value, name) for name, value in items)
    return Query(computed.plan(), columns, tuple(item.name for item in items))


def _unused(binder: Binder, used: list[Scalar]) -> list[Item]:
    columns = frozenset().union(*[value.columns for value in used])
    return [Item(e.name, e.value) for e in binder.scope.entries if e.in_star and not e.value.columns & columns]


def _pivot(node: exp.Expr, source: Relation, binder: Binder) -> tuple[Relation, list[Item]]:
    measures = [binder.plain(item.unalias(), "PIVOT", AggregateCall) for item in node.expressions]
    if not all(AggregateCall in measure.kinds for measure in measures):
        raise BindError("PIVOT needs aggregates.")
    keys = [binder.plain(field.this, "PIVOT") for field in node.args["fields"]]
    choices = [_choices(field, key, source, binder) for field, key in zip(node.args["fields"], keys, strict=True)]
    groups = [item for column in node.args.get("group") or [] for item in bind_item(binder, column)]
    items = groups = groups or _unused(binder, measures + keys)
    grouping = Grouping(source, binder.scope, [tuple(value for _, value in groups)], {})
    for chosen in itertools.product(*choices):
        condition = logic.all_of([compare("same", key, value) for key, (_, value) in zip(keys, chosen, strict=True)])
        for written, measure in zip(node.expressions, measures, strict=True):
            suffix = [written.alias or spell(written)] if written.alias or len(measures) > 1 else []
            items = [
                *items,
                Item("_".join([name for name, _ in chosen] + suffix), _only_where(measure, condition)),
            ]
        check_count(len(items), MAX_PIVOT_COLUMNS, "columns in a PIVOT")
    items = [Item(name, grouping.lift(value)) for name, value in items]
    return grouping.plan(), items


def _only_where(term: Any, condition: Scalar) -> Any:
    if isinstance(term, AggregateCall):
        return filtered(term, condition)
    return term.map_terms(lambda part: _only_where(part, condition))


def _choices(field: exp.Expr, key: Scalar, source: Relation, binder: Binder) -> list[Item]:
    """The listed values, or else all that occur, which takes a query of its own."""
    catalog = binder.context.catalog
    if field.expressions:
        bare = [item.unalias() for item in field.expressions]
        values = [text(item.name) if isinstance(item, exp.Column) else binder.plain(item, "PIVOT") for item in bare]
        labels = [fold(logic.coalesce(cast(value, t.VARCHAR), text("NULL")), catalog) for value in values]
        return [
            Item(item.alias or constant(label, "A PIVOT value").value, value)
            for item, label, value in zip(field.expressions, labels, values, strict=True)
        ]
    if source.free:
        raise UnsupportedError("A PIVOT of a correlated source needs its values listed with IN.")
    computed = build.Computed(build.where(source, [logic.is_not_null(key)]))
    columns = computed.column(cast(key, t.VARCHAR)), computed.column(key)
    distinct = Aggregate(computed.plan(), tuple(dict.fromkeys(columns)))
    plan = Limit(Sort(distinct, (SortKey(columns[0]),)), MAX_PIVOT_COLUMNS + 1)
    return [Item(name, Literal(value, key.type)) for name, value in catalog.fetch(Query(plan, columns, ("", "")))]


def _label(item: Item) -> str:
    """An expression without an alias goes by the name of the column in it."""
    inside = item.value.columns
    return next(iter(inside)).name if item.name == UNNAMED and len(inside) == 1 else item.name


def _unpivot(node: exp.Expr, source: Relation, binder: Binder) -> tuple[Relation, list[Item]]:
    melted = [item for written in node.expressions for item in bind_item(binder, written)]
    if any(isinstance(written.unalias(), exp.Tuple) for written in node.expressions):
        raise UnsupportedError("UNPIVOT into several value columns is not supported.")
    values = [forbid(item.value, "UNPIVOT") for item in melted]
    lists = call("list_value", *[_label(item) for item in melted]), call("list_value", *values)
    name, value = (Column(f.name, items.type.element) for f, items in zip(node.args["fields"], lists, strict=True))
    plan: Relation = Unnest(source, ((name, lists[0]), (value, lists[1])))
    if not node.args.get("include_nulls"):
        plan = build.where(plan, [logic.is_not_null(value)])
    return plan, [*_unused(binder, values), Item(name.name, name), Item(value.name, value)]
