"""How often each item occurs in its list, for all lists at once. Many short lists are sorted faster than grouped."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.flat_lists import FlatLists, Integers
from sqlmr.runtime.kernels.ordering import ranks_of


class _Counted(NamedTuple):
    """Each list's different items in ascending order. Each has a count, and the place of its first among all items."""

    distinct: FlatLists
    counts: Integers
    firsts: Integers


def _counted(lists: FlatLists, kind: Type) -> _Counted:
    item, owners = Column("item", kind), lists.owners()
    keys = owners * len(owners) + ranks_of(lists.items.to_frame(name_of(item)), [SortKey(item)]).to_numpy()
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys.take(order), prepend=-1))
    firsts, lengths = order.take(starts), np.bincount(owners.take(starts), minlength=len(lists.lengths))
    return _Counted(FlatLists(lists.items.gather(firsts), lengths), np.diff(starts, append=len(keys)), firsts)


def frequencies(lists: FlatLists, kind: Type) -> pl.Series:
    distinct, counts, _ = _counted(lists, kind)
    entries = pl.DataFrame({"f0": distinct.items, "f1": counts.astype(np.uint64)}).to_struct()
    return FlatLists(entries, distinct.lengths).lists()


def modes(lists: FlatLists, kind: Type) -> pl.Series:
    """Of equally common items, the first."""
    distinct, counts, firsts = _counted(lists, kind)
    total = max(len(lists.items), 1)
    best = distinct.reduce(np.minimum, firsts - counts * total)
    return lists.items.gather(lists.unless_empty(pl.Series(best % total)))
