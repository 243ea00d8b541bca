"""Kernels that apply an expression to the items of each list, by making a row of each item."""

from typing import Any

import polars as pl

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Leaf
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Lambda, Literal, Scalar, bigint
from sqlmr.compiler.functions.aggregates import counts
from sqlmr.compiler.optimizer.split_distinct import without_distinct
from sqlmr.runtime.kernels.dtypes import col, dtype_of, name_of
from sqlmr.runtime.kernels.expressions import captured, with_values
from sqlmr.runtime.kernels.operators import run
from sqlmr.runtime.kernels.registry import in_batches, kernel


@kernel("list_transform", "list_filter", "list_aggregate")
def _for_each_item(call: Call, items: pl.Expr, *outer: pl.Expr) -> pl.Expr:
    function = call.args[1]
    assert isinstance(function, Lambda)
    row, whole = Column("row", t.BIGINT), Column("list", call.args[0].type)
    item, *position = function.parameters
    columns = (whole, *captured(function))
    calls: dict[AggregateCall, Column] = {}
    result = _lifted(_as_aggregate(call, function), calls)
    source = Leaf((row, *columns[1:], *function.parameters))
    plan = without_distinct(build.aggregate(source, (row,), [(column, each) for each, column in calls.items()]))

    def apply(*batch: pl.Series) -> pl.Series:
        named = {name_of(column): series for column, series in zip(columns, batch, strict=True)}
        rows = pl.LazyFrame(named).with_row_index(name_of(row)).cast({name_of(row): pl.Int64})
        lists = {name_of(item): col(whole)}
        places = pl.int_ranges(1, col(whole).list.len() + 1)
        lists |= {name_of(place): places.cast(pl.List(dtype_of(place.type))) for place in position}
        flat = (
            rows.with_columns(**lists).drop(name_of(whole)).explode(list(lists), empty_as_null=False, keep_nulls=False)
        )
        joined = rows.join(run(plan, lambda leaf: flat), name_of(row), "left", maintain_order="left")
        value = logic.only_if(logic.is_not_null(whole), result)
        return with_values(joined, [("value", value)]).select("value").collect(engine="in-memory").to_series()

    return in_batches([items, *outer], call.type, apply)


def _as_aggregate(call: Call, function: Lambda) -> Scalar:
    if call.name == "list_aggregate":
        return function.body
    if call.name == "list_transform":
        gathered = AggregateCall("list", (function.body,), call.type)
    else:
        gathered = AggregateCall("list", function.parameters[:1], call.type, filter=function.body)
    return logic.coalesce(gathered, Literal((), call.type))


def _lifted(term: Any, calls: dict[AggregateCall, Column]) -> Any:
    if isinstance(term, AggregateCall):
        column = calls.setdefault(term, Column(term.name, term.type))
        return logic.coalesce(column, bigint(0)) if counts(term) else column
    return term if isinstance(term, Lambda) else term.map_terms(lambda part: _lifted(part, calls))
