"""Kernels that apply a lambda. For the items of lists, they make a row of each item."""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call, Lambda, Scalar
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.expressions import captured, with_values
from sqlmr.runtime.kernels.flat_lists import FlatLists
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


@kernel("invoke")
def _invoke(call: Call, *values: pl.Expr) -> pl.Expr:
    """The lambda is the last argument, and the others are its parameters' values."""
    function = call.args[-1]
    assert isinstance(function, Lambda)
    names = [name_of(column) for column in (*function.parameters, *captured(function))]

    def apply(*columns: pl.Series) -> pl.Series:
        return evaluated(pl.DataFrame(dict(zip(names, columns, strict=True))), function.body)

    return in_batches(values, call.type, apply)


@kernel("list_reduce")
def _reduce(call: Call, items: pl.Expr, *others: pl.Expr) -> pl.Expr:
    """A step for each position, for all the lists that are so long. By default it starts with the first item."""
    function, has_initial = lambda_of(call), len(call.args) > 2
    total, item, *position = map(name_of, function.parameters)
    names = [*([total] if has_initial else []), *map(name_of, captured(function))]

    def reduce(lists: pl.Series, *columns: pl.Series) -> pl.Series:
        flat = FlatLists(items_of(lists), lengths_of(lists))
        rows = pl.DataFrame({"row": np.arange(len(lists)), **dict(zip(names, columns, strict=True))})
        rows = rows.filter(lists.is_not_null())
        if not has_initial:
            if (lists.list.len() == 0).any():
                raise DataError("list_reduce needs an initial value for an empty list.")
            rows = rows.with_columns(flat.items.gather(flat.starts.take(rows["row"].to_numpy())).alias(total))
        finished = []
        for place in range(0 if has_initial else 1, flat.lengths.max(initial=0)):
            if (is_over := flat.lengths.take(rows["row"].to_numpy()) == place).any():
                finished.append(rows.select("row", total).filter(is_over))
                rows = rows.filter(~is_over)
            following = flat.items.gather(flat.starts.take(rows["row"].to_numpy()) + place).alias(item)
            step = rows.with_columns(following, *[pl.lit(place + 1, pl.Int64).alias(name) for name in position])
            rows = rows.with_columns(evaluated(step, function.body).alias(total))
        results = pl.concat([*finished, rows.select("row", total)])
        sources = pl.Series(dtype=pl.Int64).clear(len(lists))
        return results[total].gather(sources.scatter(results["row"], pl.int_range(len(results), eager=True)))

    return in_batches([items, *others], call.type, reduce)
