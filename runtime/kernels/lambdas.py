"""Kernels that apply an expression to the items of each list, by making a row of each item."""

from collections.abc import Callable
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Leaf
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Lambda, Scalar, bigint
from sqlmr.compiler.functions.aggregates import counts
from sqlmr.compiler.optimizer.split_distinct import without_distinct
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.expressions import captured, with_values
from sqlmr.runtime.kernels.list_items import filtered, items_of, lists_of, owners, positions
from sqlmr.runtime.kernels.operators import run
from sqlmr.runtime.kernels.registry import in_batches, kernel


def _function(call: Call) -> Lambda:
    function = call.args[1]
    assert isinstance(function, Lambda)
    return function


def _item_rows(function: Lambda, lists: pl.Series, outer: tuple[pl.Series, ...]) -> pl.DataFrame:
    """A row for each item, with the lambda's parameters and the columns that it captures."""
    item, *position = function.parameters
    columns = {name_of(item): items_of(lists)}
    columns |= {name_of(place): positions(lists).cast(dtype_of(place.type)) for place in position}
    if outer:
        rows = owners(lists)
        columns |= {name_of(c): values.gather(rows) for c, values in zip(captured(function), outer, strict=True)}
    return pl.DataFrame(columns)


def _evaluated(rows: pl.LazyFrame, value: Scalar) -> pl.Series:
    return with_values(rows, [("value", value)]).select("value").collect(engine="in-memory").to_series()


@kernel("list_transform", "list_filter")
def _for_each_item(call: Call, items: pl.Expr, *outer: pl.Expr) -> pl.Expr:
    function = _function(call)

    def apply(lists: pl.Series, *outer: pl.Series) -> pl.Series:
        rows = _item_rows(function, lists, outer)
        values = _evaluated(rows.lazy(), function.body)
        if call.name == "list_filter":
            return filtered(lists, rows.to_series(), values)
        return lists_of(values, lists.list.len())

    return in_batches([items, *outer], call.type, apply)


@kernel("list_aggregate")
def _aggregate(call: Call, items: pl.Expr, *outer: pl.Expr) -> pl.Expr:
    function = _function(call)
    row, whole = Column("row", t.BIGINT), Column("list", call.args[0].type)
    calls: dict[AggregateCall, Column] = {}
    result = logic.only_if(logic.is_not_null(whole), _lifted(function.body, calls))
    source = Leaf((row, *captured(function), *function.parameters))
    plan = without_distinct(build.aggregate(source, (row,), [(column, each) for each, column in calls.items()]))

    def by_grouping(lists: pl.Series, outer: tuple[pl.Series, ...]) -> pl.DataFrame:
        rows = _item_rows(function, lists, outer).with_columns(owners(lists).set_sorted().alias(name_of(row)))
        groups = run(plan, lambda leaf: rows.lazy()).collect(engine="in-memory")
        places = pl.Series(dtype=pl.Int64).clear(len(lists))
        return groups.gather(places.scatter(groups[name_of(row)], pl.int_range(len(groups), eager=True)))

    def apply(lists: pl.Series, *outer: pl.Series) -> pl.Series:
        direct = {name_of(column): _list_operation(each, function, lists) for each, column in calls.items()}
        if all(direct.values()):
            totals = pl.DataFrame({name: operation() for name, operation in direct.items() if operation})
        else:
            totals = by_grouping(lists, outer)
        named = zip((whole, *captured(function)), (lists, *outer), strict=True)
        return _evaluated(totals.lazy().with_columns(**{name_of(column): each for column, each in named}), result)

    return in_batches([items, *outer], call.type, apply)


def _list_operation(call: AggregateCall, function: Lambda, lists: pl.Series) -> Callable[[], pl.Series] | None:
    """Polars' own operation for an aggregate of the bare items, where it is exact. It is faster than grouping."""
    if call.args != function.parameters or call.distinct or call.filter or call.order:
        return None
    kind = call.args[0].type

    def count() -> pl.Series:
        items = items_of(lists)
        known = lists_of(items.is_not_null(), lists.list.len()).list.sum() if items.has_nulls() else lists.list.len()
        return known.cast(pl.Int64)

    def total() -> pl.Series:
        return (
            lists.list.sum()
            .cast(dtype_of(call.type))
            .zip_with(count() > 0, pl.Series([None], dtype=dtype_of(call.type)))
        )

    match call.name:
        case "count":
            return count
        case "min" | "max" if kind.is_integer and kind != t.HUGEINT:
            return lists.list.min if call.name == "min" else lists.list.max
        case "sum" if kind == t.DOUBLE or (kind in (t.INTEGER, t.BIGINT) and _sums_fit(lists, kind)):
            return total
    return None


def _sums_fit(lists: pl.Series, kind: t.Type) -> bool:
    items = items_of(lists)
    ends: list[Any] = [items.min() or 0, items.max() or 0, lists.list.len().max() or 0]
    least, greatest, longest = ends
    return bool(max(-least, greatest) * longest <= kind.bounds[1])


def _lifted(term: Any, calls: dict[AggregateCall, Column]) -> Any:
    """An expression over aggregates, with a column in place of each. Those are added to `calls`."""
    if isinstance(term, AggregateCall):
        column = calls.setdefault(term, Column(term.name, term.type))
        return logic.coalesce(column, bigint(0)) if counts(term) else column
    return term if isinstance(term, Lambda) else term.map_terms(lambda part: _lifted(part, calls))
