"""The kernel of `list_aggregate`, which applies aggregate functions to the items of each list.

A list's items lie side by side, so most primitives are one NumPy pass over all lists. The others are a GROUP BY.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Leaf
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Lambda, Scalar, bigint
from sqlmr.compiler.functions.aggregates import counts
from sqlmr.compiler.optimizer.split_distinct import without_distinct
from sqlmr.runtime.kernels.collected import COLLECTED
from sqlmr.runtime.kernels.dtypes import from_units, name_of
from sqlmr.runtime.kernels.expressions import captured
from sqlmr.runtime.kernels.flat_lists import FlatLists, Integers
from sqlmr.runtime.kernels.lambdas import evaluated, item_rows, lambda_of
from sqlmr.runtime.kernels.list_items import lengths_of, owners_by_length
from sqlmr.runtime.kernels.moments import POWERS
from sqlmr.runtime.kernels.operators import run
from sqlmr.runtime.kernels.registry import in_batches, kernel

# `fmin` passes over NaN and `maximum` keeps it, so NaN is the greatest number.
_OPERATIONS: dict[str, np.ufunc] = {
    "sum": np.add,
    "product": np.multiply,
    "min": np.fmin,
    "max": np.maximum,
    "bit_and": np.bitwise_and,
    "bit_or": np.bitwise_or,
    "bit_xor": np.bitwise_xor,
}


@kernel("list_aggregate")
def _aggregate(call: Call, items: pl.Expr, *outer: pl.Expr) -> pl.Expr:
    function, whole = lambda_of(call), Column("list", call.args[0].type)
    calls: dict[AggregateCall, Column] = {}
    result = logic.only_if(logic.is_not_null(whole), _lifted(function.body, calls))

    def apply(lists: pl.Series, *outer: pl.Series) -> pl.Series:
        rows, lengths = item_rows(function, lists, outer), lengths_of(lists)
        columns: dict[Scalar, pl.Series] = {c: rows[name_of(c)] for c in (*function.parameters, *captured(function))}

        def values_of(value: Scalar) -> FlatLists:
            if value not in columns:
                columns[value] = evaluated(rows, value)
            return FlatLists(columns[value], lengths)

        found = {column: _in_one_pass(each, values_of) for each, column in calls.items()}
        totals = {name_of(column): values for column, values in found.items() if values is not None}
        if others := [(column, each) for each, column in calls.items() if found[column] is None]:
            totals |= _by_grouping(function, others, rows, lengths).to_dict()
        named = zip((whole, *captured(function)), (lists, *outer), strict=True)
        return evaluated(pl.DataFrame(totals | {name_of(column): each for column, each in named}), result)

    return in_batches([items, *outer], call.type, apply)


def _lifted(term: Any, calls: dict[AggregateCall, Column]) -> Any:
    """An expression over aggregates, with a column in place of each. Those are added to `calls`."""
    if isinstance(term, AggregateCall):
        column = calls.setdefault(term, Column(term.name, term.type))
        return logic.coalesce(column, bigint(0)) if counts(term) else column
    return term if isinstance(term, Lambda) else term.map_terms(lambda part: _lifted(part, calls))


def _by_grouping(
    function: Lambda, calls: list[tuple[Column, AggregateCall]], rows: pl.DataFrame, lengths: Integers
) -> pl.DataFrame:
    """A row for each list, with a column for each call."""
    owner = Column("owner", t.BIGINT)
    source = Leaf((owner, *captured(function), *function.parameters))
    plan = without_distinct(build.aggregate(source, (owner,), calls))
    owned = rows.with_columns(pl.Series(name_of(owner), owners_by_length(lengths)).set_sorted())
    groups = run(plan, lambda leaf: owned.lazy()).collect(engine="in-memory")
    places = pl.Series(dtype=pl.Int64).clear(len(lengths))
    return groups.gather(places.scatter(groups[name_of(owner)], pl.int_range(len(groups), eager=True)))


def _in_one_pass(call: AggregateCall, values_of: Callable[[Scalar], FlatLists]) -> pl.Series | None:
    """A primitive's value for each list; None if it needs grouping."""
    if call.distinct or call.order or not call.args:
        return None
    lists = values_of(call.args[0])
    if call.name in ("first", "last", "list"):
        lists = lists.where(values_of(call.filter).items) if call.filter else lists
        if call.name == "list":
            return lists.lists()
        return lists.item_at(lists.lengths - 1 if call.name == "last" else np.zeros_like(lists.lengths))
    lists = lists.without_nulls()
    if call.name == "count":
        return pl.Series(lists.lengths)
    if call.name in POWERS or (call.name == "comoment" and call.args[0] == call.args[1]):
        return _moments(lists, POWERS.get(call.name, 2))
    if call.name in COLLECTED:
        return COLLECTED[call.name](call, lists)
    if call.name == "sum" and not call.type.is_float:
        return _exact_sums(lists, call.type)
    physical = lists.items.cast(pl.UInt8) if lists.items.dtype == pl.Boolean else lists.items.to_physical()
    is_plain = physical.dtype.is_numeric() and physical.dtype not in (pl.Int128, pl.UInt128)
    if call.name not in _OPERATIONS or not is_plain:
        return None
    results = pl.Series(lists.reduce(_OPERATIONS[call.name], physical.to_numpy()))
    return lists.unless_empty(results).cast(lists.items.dtype)


def _moments(lists: FlatLists, power: int) -> pl.Series:
    """The sum of a power of the deviations. They are measured from the first item, so equal items deviate by just 0."""
    values = lists.items.to_numpy()
    with np.errstate(all="ignore"):
        deviations = values - np.repeat(np.append(values, 0).take(lists.starts), lists.lengths)
        deviations -= np.repeat(lists.reduce(np.add, deviations) / lists.lengths, lists.lengths)
        return lists.unless_empty(pl.Series(lists.reduce(np.add, functools.reduce(np.multiply, [deviations] * power))))


def _exact_sums(lists: FlatLists, kind: t.Type) -> pl.Series | None:
    """None if a sum might not fit 64 bits."""
    units = lists.items.to_physical()
    ends: list[Any] = [units.min() or 0, units.max() or 0]
    if max(-ends[0], ends[1]) * int(lists.lengths.max(initial=0)) > t.BIGINT.bounds[1]:
        return None
    sums = lists.unless_empty(pl.Series(lists.reduce(np.add, units.cast(pl.Int64).to_numpy())))
    return pl.select(from_units(pl.lit(sums).cast(pl.Int128), kind)).to_series()
