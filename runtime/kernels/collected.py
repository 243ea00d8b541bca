"""Kernels for the primitive aggregates that are computed from a list of each group's values, all groups at once."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, SortKey
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.flat_lists import FlatLists
from sqlmr.runtime.kernels.group_limits import candidates, group_numbers
from sqlmr.runtime.kernels.list_items import places_by_length
from sqlmr.runtime.kernels.ordering import sort

_FEW_TIMES = 4  # groups that are on average no more times as long as what is kept of them are just sorted


def _top(call: AggregateCall, groups: FlatLists) -> pl.Series:
    """The least or the greatest values, in order. Structs are compared field by field, which is faster."""
    number, descending = (arg.value for arg in call.args[1:] if isinstance(arg, Literal))
    kind, owner = call.type.element, Column("owner", t.BIGINT)
    fields = [Column("field", child) for child in (kind.children if kind.is_struct else [kind])]
    order = [SortKey(field, descending, nulls_first=descending) for field in fields]  # a NULL field is the greatest
    values = groups.items.struct.unnest() if kind.is_struct else [groups.items]
    rows = pl.DataFrame(dict(zip(map(name_of, fields), values, strict=True)))
    places, owners = np.arange(rows.height), groups.owners()
    if rows.height > _FEW_TIMES * number * len(groups.lengths):
        places = candidates(rows, owners, order, number)
        rows, owners = rows[places], owners[places]
    numbered = rows.with_columns(pl.Series(name_of(owner), owners), place=places)
    places = sort(numbered.lazy(), [SortKey(owner), *order]).select("place").collect().to_series().to_numpy()
    lengths = np.bincount(owners, minlength=len(groups.lengths))
    return FlatLists(groups.items.gather(places[places_by_length(lengths) < number]), lengths.clip(max=number)).lists()


def contenders(frame: pl.LazyFrame, keys: Sequence[Column], calls: Sequence[AggregateCall]) -> pl.LazyFrame:
    """If all calls are `top` of plain values, only the rows that one of them could take. Fewer are then listed."""
    if not calls or any(call.name != "top" or call.type.element.physical.children for call in calls):
        return frame
    rows = frame.collect(engine="streaming")
    if rows.is_empty():
        return rows.lazy()
    groups, is_kept = group_numbers(rows, keys), np.zeros(rows.height, np.bool_)
    for call in calls:
        number, descending = (arg.value for arg in call.args[1:] if isinstance(arg, Literal))
        is_kept[candidates(rows, groups, [SortKey(call.args[0], descending, nulls_first=False)], number)] = True
    return rows.filter(pl.Series(is_kept)).lazy()


def _split_sum(call: AggregateCall, groups: FlatLists) -> pl.Series:
    """A sum as a list of two floats, which hold about twice the digits of one.

    Adding and taking away a large power of two rounds each value so coarsely that the group's add up exactly.
    What that leaves of each is small, and so is the error of adding those up.
    """
    values = groups.items.to_numpy()
    with np.errstate(all="ignore"):
        bound = groups.reduce(np.maximum, np.abs(values)) * (groups.lengths + 2)
        large = np.repeat(np.ldexp(1.0, np.frexp(bound)[1]), groups.lengths)
        coarse = (large + values) - large
        is_split = np.isfinite(coarse) & np.repeat(np.isfinite(bound), groups.lengths)
        parts = np.where(is_split, coarse, values), np.where(is_split, values - coarse, 0.0)
    sums = np.stack([groups.reduce(np.add, part) for part in parts], axis=1)[groups.lengths > 0]
    return FlatLists(pl.Series(sums.ravel()), np.where(groups.lengths > 0, 2, 0)).lists()


# Each takes the values that are not NULL. A name with an `s` is the reduce part, whose values come in lists.
COLLECTED: dict[str, Callable[[AggregateCall, FlatLists], pl.Series]] = {
    "top": _top,
    "tops": _top,
    "split_sum": _split_sum,
    "split_sums": _split_sum,
}


def from_lists(call: AggregateCall, lists: pl.Series) -> pl.Series:
    return COLLECTED[call.name](call, FlatLists.of(lists))
