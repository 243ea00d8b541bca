"""Kernels for the primitive aggregates that are computed from a list of each group's values, all groups at once."""

from collections.abc import Callable

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import AggregateCall, Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.flat_lists import FlatLists
from sqlmr.runtime.kernels.list_items import for_each_item, places_by_length
from sqlmr.runtime.kernels.ordering import order_key
from sqlmr.runtime.kernels.quantiles import arranged

_FEW_TIMES = 4  # groups that are on average no more times as long as what is kept of them are just sorted
_LONG = 4_000  # values in a group, for which a call from Python pays


def _top(call: AggregateCall, groups: FlatLists) -> pl.Series:
    """The least or the greatest values, in order."""
    number, descending = (arg.value for arg in call.args[1:] if isinstance(arg, Literal))
    kind: Type = call.type.element
    groups = _contenders(groups, kind, number, descending)
    item = pl.col("item")
    keys = [order_key(item, kind)]
    if kind.is_struct:  # field by field, which is faster. A NULL field is the greatest.
        keys = [order_key(item.struct.field(f"f{place}"), child) for place, child in enumerate(kind.children)]
    rows = pl.DataFrame({"owner": groups.owners(), "item": groups.items})
    ordered = rows.sort("owner", *keys, descending=[False, *[descending] * len(keys)], nulls_last=not descending)
    return (
        FlatLists(ordered["item"], groups.lengths).where(pl.Series(places_by_length(groups.lengths) < number)).lists()
    )


def _contenders(groups: FlatLists, kind: Type, number: int, descending: bool) -> FlatLists:
    """Without the values that their first field alone puts out of the running."""
    key, key_type = (groups.items.struct[0], kind.children[0]) if kind.is_struct else (groups.items, kind)
    if key.dtype.is_nested() or key.has_nulls() or len(key) <= _FEW_TIMES * number * len(groups.lengths):
        return groups
    if key.dtype in (pl.String, pl.Binary) and len(groups.lengths) * _LONG <= len(key):  # NumPy selects no texts
        owns = [key.slice(start, length) for start, length in zip(groups.starts, groups.lengths, strict=True)]
        bests = [own.top_k(number) if descending else own.bottom_k(number) for own in owns]
        edges = pl.Series([best.min() if descending else best.max() for best in bests], dtype=key.dtype)
    else:
        last = np.minimum(groups.lengths, number) - 1
        places = (groups.lengths - 1 - last if descending else last).clip(0)
        keys = arranged(FlatLists(key, groups.lengths), key_type, places[:, np.newaxis])
        edges = FlatLists(keys, groups.lengths).item_at(places)
    edges = for_each_item(edges, groups.lengths)
    return groups.where(key >= edges if descending else key <= edges)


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
