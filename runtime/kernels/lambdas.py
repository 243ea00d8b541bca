"""Kernels that apply an expression to the items of each list, by making a row of each item."""

import polars as pl

from sqlmr.compiler.algebra.scalars import Call, Lambda, Scalar
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.expressions import captured, with_values
from sqlmr.runtime.kernels.list_items import filtered, for_each_item, items_of, lengths_of, lists_of, positions
from sqlmr.runtime.kernels.registry import in_batches, kernel


def lambda_of(call: Call) -> Lambda:
    function = call.args[1]
    assert isinstance(function, Lambda)
    return function


def item_rows(function: Lambda, lists: pl.Series, outer: tuple[pl.Series, ...]) -> pl.DataFrame:
    """A row for each item, with the lambda's parameters and the columns that it captures."""
    item, *position = function.parameters
    columns = {name_of(item): items_of(lists)}
    columns |= {name_of(place): positions(lists).cast(dtype_of(place.type)) for place in position}
    if outer:
        lengths = lengths_of(lists)
        columns |= {name_of(c): for_each_item(each, lengths) for c, each in zip(captured(function), outer, strict=True)}
    return pl.DataFrame(columns)


def evaluated(rows: pl.DataFrame, value: Scalar) -> pl.Series:
    return with_values(rows.lazy(), [("value", value)]).select("value").collect(engine="in-memory").to_series()


@kernel("list_transform", "list_filter")
def _apply_to_items(call: Call, items: pl.Expr, *outer: pl.Expr) -> pl.Expr:
    function = lambda_of(call)

    def apply(lists: pl.Series, *outer: pl.Series) -> pl.Series:
        rows = item_rows(function, lists, outer)
        values = evaluated(rows, function.body)
        if call.name == "list_filter":
            return filtered(lists, rows.to_series(), values)
        return lists_of(values, lists.list.len())

    return in_batches([items, *outer], call.type, apply)
