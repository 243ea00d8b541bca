"""A column of lists as one run of items, for kernels that work on all groups' values at once with NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.runtime.kernels.buffers import Mask, Numbers
from sqlmr.runtime.kernels.list_items import count_true, items_of, lengths_of, lists_of, owners_by_length

Integers = NDArray[np.int64]

SHORT = 8  # items


@dataclass(frozen=True)
class FlatLists:
    """The `items` of all lists, one list after another, and the `lengths` of the lists."""

    items: pl.Series
    lengths: Integers

    @staticmethod
    def of(lists: pl.Series) -> FlatLists:
        """NULL items are dropped, and a NULL list is empty."""
        return FlatLists(items_of(lists), lengths_of(lists)).without_nulls()

    def where(self, keep: pl.Series) -> FlatLists:
        return FlatLists(self.items.filter(keep), count_true(keep, self.lengths))

    def without_nulls(self) -> FlatLists:
        return self.where(self.items.is_not_null()) if self.items.has_nulls() else self

    @cached_property
    def starts(self) -> Integers:
        starts: Integers = self.lengths.cumsum() - self.lengths
        return starts

    @cached_property
    def is_filled(self) -> Mask:
        return self.lengths > 0

    @cached_property
    def _one_length(self) -> int:
        """The length of all lists that are not empty; 0 if they differ."""
        longest = int(self.lengths.max(initial=0))
        return longest if longest * np.count_nonzero(self.is_filled) == self.lengths.sum() else 0

    def owners(self) -> Integers:
        """For each item, the number of its list."""
        return owners_by_length(self.lengths)

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Folds each list's share of the values, of which each item has one. An empty list gets an arbitrary result."""
        result = np.zeros(len(self.lengths), values.dtype)
        if 0 < self._one_length <= SHORT:  # a fold has a fixed cost for each list, so these go place by place
            first, *others = values.reshape(-1, self._one_length).T
            totals: NDArray[Any] = first.copy()
            with np.errstate(all="ignore"):
                for other in others:
                    operation(totals, other, out=totals)
            if len(totals) == len(result):
                return totals
            result[self.is_filled] = totals
            return result
        filled = np.searchsorted(self.starts, len(values))  # the lists after these are empty
        with np.errstate(all="ignore"):
            operation.reduceat(values, self.starts[:filled], out=result[:filled])
        return result

    def unless_empty(self, results: pl.Series) -> pl.Series:
        """A value for each list, with NULL for an empty one."""
        return results if self.is_filled.all() else results.zip_with(pl.Series(self.is_filled), results.clear(1))

    def column(self, results: NDArray[Any]) -> pl.Series:
        """The same for NumPy's numbers."""
        return Numbers(results, self.is_filled).series()

    def item_at(self, places: Integers) -> pl.Series:
        """Each list's item at a place, counting from 0; NULL for an empty list."""
        return self.items.gather(self.column((self.starts + places).astype(np.uint32)))

    def lists(self) -> pl.Series:
        """As a column again, with NULL for an empty list."""
        return lists_of(self.items, self.column(self.lengths))
