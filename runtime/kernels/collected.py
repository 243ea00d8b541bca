"""Kernels for the primitive aggregates that are computed from a list of each group's values, all groups at once."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, SortKey
from sqlmr.runtime.kernels.buffers import known_rows
from sqlmr.runtime.kernels.deviations import median_deviations
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.flat_lists import FlatLists, Integers
from sqlmr.runtime.kernels.group_limits import candidates, group_numbers
from sqlmr.runtime.kernels.list_items import places_by_length
from sqlmr.runtime.kernels.ordering import operand, sort

_LARGEST_SPLIT = 2.0**1020  # beyond that, the large power could overflow
_FEW_TIMES = 4  # groups that are on average no more times as long as what is kept of them are just sorted


def _sort_keys(call: AggregateCall, values: pl.Series) -> tuple[pl.DataFrame, list[SortKey], int]:
    """The keys by which `top` takes values, and how many it takes. Structs go field by field, which is faster."""
    number, descending = (arg.value for arg in call.args[1:] if isinstance(arg, Literal))
    kind = call.type.element
    fields = [Column("field", child) for child in (kind.children if kind.is_struct else [kind])]
    order = [SortKey(field, descending, nulls_first=descending) for field in fields]  # a NULL field is the greatest
    columns = values.struct.unnest() if kind.is_struct else [values]
    return pl.DataFrame(dict(zip(map(name_of, fields), columns, strict=True))), order, number


def _top(call: AggregateCall, groups: FlatLists) -> pl.Series:
    """The least or the greatest values, in order."""
    (rows, order, number), owner = _sort_keys(call, groups.items), Column("owner", t.BIGINT)
    places, owners = np.arange(rows.height), groups.owners()
    if rows.height > _FEW_TIMES * number * len(groups.lengths):
        places = candidates(rows, owners, order, number)
        rows, owners = rows[places], owners[places]
    numbered = rows.with_columns(pl.Series(name_of(owner), owners), place=places)
    places = sort(numbered.lazy(), [SortKey(owner), *order]).select("place").collect().to_series().to_numpy()
    lengths = np.bincount(owners, minlength=len(groups.lengths))
    return FlatLists(groups.items.gather(places[places_by_length(lengths) < number]), lengths.clip(max=number)).lists()


def contenders(frame: pl.LazyFrame, keys: Sequence[Column], calls: Sequence[AggregateCall]) -> pl.LazyFrame:
    """If all calls are `top`, only the rows that one of them could take. Fewer are then listed."""
    if not calls or any(call.name != "top" for call in calls):
        return frame
    rows = frame.collect(engine="streaming")
    if rows.is_empty():
        return rows.lazy()
    groups, is_kept = group_numbers(rows, keys), np.zeros(rows.height, np.bool_)
    for call in calls:
        values, own = rows.select(operand(call.args[0])).to_series(), groups
        fields, order, number = _sort_keys(call, values)
        if values.has_nulls():  # they compete with no group's values, but one stays, as its group may have no other row
            nulls = values.is_null().arg_true().to_numpy()
            own, members = groups.copy(), np.full(groups.max() + 1, -1)
            own[nulls], members[groups[nulls]] = len(members), nulls
            is_kept[members[members >= 0]] = True
        places = candidates(fields, own, order, number)
        is_kept[places[own[places] == groups[places]]] = True
    return rows.filter(pl.Series(is_kept)).lazy()


def split_sums(values: pl.Series, groups: Integers, count: int) -> pl.Series:
    """For each of so many groups, its sum as a list of two floats, which hold about twice the digits of one.

    Adding and taking away a large power of two rounds each value so coarsely that the group's add up exactly.
    What that leaves of each is small, and so is the error of adding those up.
    """
    numbers = values.fill_null(0).to_numpy()
    with np.errstate(all="ignore"):
        bounds = np.bincount(groups, np.abs(numbers), count)
        is_split = bounds < _LARGEST_SPLIT
        large = np.where(is_split, np.ldexp(2.0, np.frexp(bounds)[1]), 0).take(groups, mode="clip")
        coarse = large + numbers
        coarse -= large
        fine = np.bincount(groups, np.subtract(numbers, coarse, out=large), count)
        sums = np.stack([np.bincount(groups, coarse, count), np.where(is_split, fine, 0.0)], axis=1)
    is_filled = bounds != 0
    if not is_filled.all():  # a group of zeros, or of no values
        is_filled[groups[known_rows(values) & (numbers == 0)]] = True
    return FlatLists(pl.Series(sums[is_filled].ravel()), np.where(is_filled, 2, 0)).lists()


def _split_sum(call: AggregateCall, groups: FlatLists) -> pl.Series:
    return split_sums(groups.items, groups.owners(), len(groups.lengths))


# Each takes the values that are not NULL. A name with an `s` is the reduce part, whose values come in lists.
COLLECTED: dict[str, Callable[[AggregateCall, FlatLists], pl.Series]] = {
    "top": _top,
    "tops": _top,
    "split_sum": _split_sum,
    "split_sums": _split_sum,
    "median_deviation": median_deviations,
}


def from_lists(call: AggregateCall, lists: pl.Series) -> pl.Series:
    return COLLECTED[call.name](call, FlatLists.of(lists))
