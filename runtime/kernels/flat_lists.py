"""A column of lists as one run of items, for kernels that work on all groups' values at once with NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class FlatLists:
    """The `items` of all lists, one list after another, and the `lengths` of the lists."""

    items: pl.Series
    lengths: Integers

    @staticmethod
    def of(lists: pl.Series) -> FlatLists:
        """NULL items are dropped, and a NULL list is empty."""
        items = lists.explode(empty_as_null=False, keep_nulls=False)
        lengths = lists.list.len().fill_null(0).cast(pl.Int64).to_numpy()
        if not items.has_nulls():
            return FlatLists(items, lengths)
        present_before = np.concatenate([[0], items.is_not_null().to_numpy().cumsum()])
        return FlatLists(items.drop_nulls(), np.diff(present_before[lengths.cumsum()], prepend=0))

    @cached_property
    def starts(self) -> Integers:
        starts: Integers = self.lengths.cumsum() - self.lengths
        return starts

    def owners(self) -> Integers:
        """For each item, the number of its list."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def lists(self) -> pl.Series:
        """As a column again, with NULL for an empty list."""
        owned = pl.DataFrame({"owner": self.owners(), "item": self.items}).set_sorted("owner")
        filled = owned.group_by("owner", maintain_order=True).agg("item")["item"]
        places = pl.Series((self.lengths > 0).cumsum() - 1)
        return filled.gather(places.scatter(np.flatnonzero(self.lengths == 0), None))
