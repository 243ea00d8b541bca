"""Binds PIVOT as filtered aggregates, and UNPIVOT as unnested lists."""

import itertools
from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Query, Relation, Unnest
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, Scalar, text
from sqlmr.compiler.binder.calls import filtered
from sqlmr.compiler.binder.collations import grouped, keys_of
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.grouping import Grouping
from sqlmr.compiler.binder.placement import forbid
from sqlmr.compiler.binder.stars import UNNAMED, Item, bind_item
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import compare
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.table import constant
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.errors import BindError, UnsupportedError
from sqlmr.grammar.dialects import OWN
from sqlmr.grammar.limits import check_count

MAX_PIVOT_COLUMNS = 2000
_MOST_VALUES = 100_000  # a query may repeat them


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
    items = groups = groups or (_unused(binder, measures + keys) if keys else [])
    grouping = Grouping(source, binder, [tuple(value for _, value in groups)], {})
    is_sparse = binder.context.dialect.has_sparse_pivots
    is_sparse &= all(measure.type.is_numeric or measure.type == t.BOOLEAN for measure in measures)
    if is_sparse:
        measures = [logic.only_if(call(">", call("count_star"), 0), measure) for measure in measures]
    for chosen in itertools.product(*choices):
        pairs = [keys_of([key, value], binder.context) for key, (_, value) in zip(keys, chosen, strict=True)]
        condition = logic.all_of([compare("same", *pair) for pair in pairs])
        for written, measure in zip(node.expressions, measures, strict=True):
            suffix = [written.alias or spell(written)] if written.alias or len(measures) > 1 or not keys else []
            items = [
                *items,
                Item(
                    "_".join([name for name, _ in chosen] + suffix),
                    _only_where(measure, condition) if keys else measure,
                ),
            ]
        check_count(len(items), MAX_PIVOT_COLUMNS, "columns in a PIVOT")
    items = [Item(name, grouping.lift(value)) for name, value in items]
    return grouping.plan(), items


def _only_where(term: Any, condition: Scalar) -> Any:
    if isinstance(term, AggregateCall):
        return filtered(term, condition)
    return term.map_terms(lambda part: _only_where(part, condition))


def _choices(field: exp.Expr, key: Scalar, source: Relation, binder: Binder) -> list[Item]:
    """The values that are listed, or an ENUM's, or a query's, or else all that occur. Those last two run a query."""
    context, given = binder.context, field.args.get("query")
    if field.expressions:
        return [_listed(item, key, binder) for item in field.expressions]
    if isinstance(given, exp.DataType):
        kind = binder.bind(exp.Cast(this=exp.Null(), to=given.copy())).type
        if not kind.is_enum:
            raise BindError(f"PIVOT takes its values from a list, a query or an ENUM, not from {kind}.")
        return [Item(label, Literal(label, t.VARCHAR, adaptable=True)) for label in kind.labels]
    if given:
        query = context.bind(given, None)
        if len(query.columns) != 1:
            raise BindError(f"The query for a PIVOT's values must give one column, not {len(query.columns)}.")
        return _fetched(Limit(query.plan, _MOST_VALUES + 1), query.columns[0], context, by_name=False)
    if source.free:
        raise UnsupportedError("A PIVOT of a correlated source needs its values listed with IN.")
    computed = build.Computed(build.where(source, [logic.is_not_null(key)]))
    column = computed.column(key)
    distinct, [column] = grouped(computed.plan(), (column,), context)
    return _fetched(Limit(distinct, MAX_PIVOT_COLUMNS + 1), column, context, by_name=True)


def _fetched(plan: Relation, values: Column, context: Context, *, by_name: bool) -> list[Item]:
    """Each value once, named by its text. They are sorted `by_name`, or else stay in the plan's order."""
    computed = build.Computed(plan)
    names = computed.column(logic.coalesce(cast(values, t.VARCHAR), text("NULL")))
    rows = context.catalog.fetch(Query(computed.plan(), (names, values), ("name", "value")))
    check_count(len(rows), _MOST_VALUES, "rows in the query for a PIVOT's values")
    found = dict(rows)
    return [Item(name, Literal(found[name], values.type)) for name in (sorted(found) if by_name else found)]


def _listed(item: exp.Expr, key: Scalar, binder: Binder) -> Item:
    """A bare word stands for itself. A row of values is named by all of them."""
    bare = item.unalias()
    nodes = bare.expressions if isinstance(bare, exp.Tuple) else [bare]
    values = [
        Literal(node.name, t.VARCHAR, adaptable=True) if isinstance(node, exp.Column) else binder.plain(node, "PIVOT")
        for node in nodes
    ]
    labels = [fold(logic.coalesce(cast(value, t.VARCHAR), text("NULL")), binder.context.catalog) for value in values]
    name = item.alias or "_".join(constant(label, "A PIVOT value").value for label in labels)
    return Item(name, cast(make_struct(values), key.type) if isinstance(bare, exp.Tuple) else values[0])


def _label(item: Item) -> str:
    """An expression without an alias goes by the name of the column in it."""
    inside = item.value.columns
    return next(iter(inside)).name if item.name == UNNAMED and len(inside) == 1 else item.name


def _melted(node: exp.Expr, width: int, binder: Binder) -> list[tuple[str, list[Scalar]]]:
    """The rows that one item of UNPIVOT makes of each row: their name and their values."""
    bare = node.unalias()
    nodes = bare.expressions if isinstance(bare, exp.Tuple) else [node]
    items = [i for each in nodes for i in bind_item(binder, exp.column(each.name) if each.is_string else each)]
    if width == 1 and not isinstance(bare, exp.Tuple):
        return [(_label(item), [item.value]) for item in items]
    if len(items) != width:
        raise BindError(f"This UNPIVOT has {width} value columns, but an item gives {len(items)}.")
    name = node.alias if isinstance(node, exp.Alias) else "_".join(_label(i) for i in items if i.value.columns)
    return [(name, [item.value for item in items])]


def _unpivot(node: exp.Expr, source: Relation, binder: Binder) -> tuple[Relation, list[Item]]:
    fields = node.args["fields"]
    rows = [row for written in node.expressions for row in _melted(written, len(fields) - 1, binder)]
    if not rows:
        raise BindError("UNPIVOT has no columns.")
    used = [forbid(value, "UNPIVOT") for _, values in rows for value in values]
    lists = [call("list_value", *values) for values in zip(*[(name, *values) for name, values in rows], strict=True)]
    columns = [Column(f.name, v.type.element, collation=v.collation) for f, v in zip(fields, lists, strict=True)]
    plan: Relation = Unnest(source, tuple(zip(columns, lists, strict=True)))
    if not node.args.get("include_nulls"):
        are_given = [logic.is_not_null(column) for column in columns[1:]]
        plan = build.where(plan, are_given if binder.context.dialect.name == OWN else [logic.any_of(are_given)])
    return plan, [*_unused(binder, used), *[Item(column.name, column) for column in columns]]
