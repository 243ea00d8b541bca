"""Kernels that apply a lambda. For the items of lists, they make a row of each item."""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call, Lambda, Scalar
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Numbers, known_rows
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.expressions import captured, evaluator
from sqlmr.runtime.kernels.flat_lists import FlatLists
from sqlmr.runtime.kernels.list_items import (
    as_stored,
    filtered,
    for_each_item,
    items_of,
    lengths_of,
    lists_of,
    positions,
)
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
    return evaluator(value)(rows)


@kernel("list_transform", "list_filter")
def _apply_to_items(call: Call, items: pl.Expr, *outer: pl.Expr) -> pl.Expr:
    function = lambda_of(call)
    body = evaluator(function.body)

    def apply(lists: pl.Series, *outer: pl.Series) -> pl.Series:
        rows = item_rows(function, lists, outer)
        values = body(rows)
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
    body = evaluator(function.body)

    def apply(*columns: pl.Series) -> pl.Series:
        return body(pl.DataFrame(dict(zip(names, columns, strict=True))))

    return in_batches(values, call.type, apply)


@kernel("list_reduce")
def _reduce(call: Call, items: pl.Expr, *others: pl.Expr) -> pl.Expr:
    """A step for each position, for all the lists that are so long. By default it starts with the first item."""
    function, has_initial = lambda_of(call), len(call.args) > 2
    total, item, *position = map(name_of, function.parameters)
    names = [*([total] if has_initial else []), *map(name_of, captured(function))]
    body = evaluator(function.body)

    def reduce(lists: pl.Series, *columns: pl.Series) -> pl.Series:
        flat, known = FlatLists(*as_stored(lists)), known_rows(lists)
        numbers = np.flatnonzero(known)  # of the rows that are not finished
        starts, lengths = flat.starts.take(numbers).astype(np.uint32), flat.lengths.take(numbers)
        state = {name: column.filter(known) for name, column in zip(names, columns, strict=True)}
        if not has_initial:
            if not lengths.all():
                raise DataError("list_reduce needs an initial value for an empty list.")
            state[total] = flat.items.gather(pl.Series(starts))
        finished, order = [], []
        for place in range(0 if has_initial else 1, lengths.max(initial=0)):
            if (is_over := lengths == place).any():
                finished.append(state[total].filter(is_over))
                order.append(numbers[is_over])
                state = {name: column.filter(~is_over) for name, column in state.items()}
                numbers, starts, lengths = numbers[~is_over], starts[~is_over], lengths[~is_over]
            step = state | {item: flat.items.gather(pl.Series(starts + np.uint32(place)))}
            step |= {name: pl.Series(np.full(len(starts), place + 1)) for name in position}
            state[total] = body(pl.DataFrame(step))
        sources = np.zeros(len(lists), np.uint32)
        sources[np.concatenate([*order, numbers])] = np.arange(np.count_nonzero(known))
        return pl.concat([*finished, state[total]]).gather(Numbers(sources, known).series())

    return in_batches([items, *others], call.type, reduce)
