"""Kernels for LIMIT and OFFSET. Under ORDER BY, only the rows near the wanted page are ever sorted."""

from collections.abc import Sequence

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.errors import LimitError
from sqlmr.runtime.kernels.batches import for_each_batch
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.ordering import lazy_sort, places, sort
from sqlmr.runtime.kernels.registry import in_batches

_MOST_IN_HEAP = 10_000
_FEWEST_PRUNED = 1_000_000
_MOST_ROWS = 2**32 - 2  # in one Polars frame
_RANGES = 250


def page(frame: pl.LazyFrame, keys: Sequence[SortKey], count: int | None, offset: int) -> pl.LazyFrame:
    """`count` rows, or all, after the first `offset` in the order of the keys. Ties keep their order."""
    keys = [key for key in keys if isinstance(key.value, Column)]
    if not keys or count is None or count + offset >= _MOST_ROWS:
        return _sliced(sort(frame, keys), count, offset)
    if count + offset <= _MOST_IN_HEAP:
        return _sliced(lazy_sort(frame, keys), count, offset)
    return _selected(_contenders(frame, keys, count + offset), keys, count, offset)


def _contenders(frame: pl.LazyFrame, keys: Sequence[SortKey], most: int) -> pl.DataFrame:
    """Rows among which are the first `most`. However many stream in, only a few times that number are held."""
    held = [pl.DataFrame(schema=frame.collect_schema())]
    height = 0

    def take(rows: pl.DataFrame) -> None:
        nonlocal held, height
        held.append(rows)
        height += rows.height
        if height > max(3 * most, _FEWEST_PRUNED):
            held, height = [_selected(pl.concat(held), keys, most, 0).collect()], most

    for_each_batch(frame, take)
    return pl.concat(held)


def _selected(rows: pl.DataFrame, keys: Sequence[SortKey], count: int, offset: int) -> pl.LazyFrame:
    """Cut the rows into ranges by a sample, count each range, and sort the ranges that hold the page."""
    if 2 * count >= rows.height or offset >= rows.height:
        return sort(rows.lazy(), keys).slice(offset, count) if offset < rows.height else rows.clear().lazy()
    values = rows.select(list(dict.fromkeys(name_of(column) for key in keys for column in key.columns)))
    ranges = places(values.sample(min(_RANGES, rows.height), seed=0), values, keys, after_ties=False)
    sizes = ranges.alias("range").value_counts(name="rows").sort("range")
    through = sizes["rows"].cum_sum()
    first, last = (through.search_sorted(row, "right") for row in (offset, min(offset + count, rows.height) - 1))
    near = rows.filter(ranges.is_between(sizes["range"][first], sizes["range"][last]))
    return sort(near.lazy(), keys).slice(offset - (through[first - 1] if first else 0), count)


def _sliced(frame: pl.LazyFrame, count: int | None, offset: int) -> pl.LazyFrame:
    """Polars' slice would silently end at its greatest index, so reaching that is an error."""
    if count is not None and offset + count < _MOST_ROWS:
        return frame.slice(offset, count)

    def is_wanted(numbers: pl.Series) -> pl.Series:
        if (numbers == _MOST_ROWS - 1).any():
            raise LimitError(f"LIMIT and OFFSET cannot count past {_MOST_ROWS - 1:,} rows.")
        return numbers >= min(offset, _MOST_ROWS)

    numbered = frame.head(_MOST_ROWS).with_row_index(number := temporary())
    return numbered.filter(in_batches([pl.col(number)], t.BOOLEAN, is_wanted))


def share_of_page(
    frame: pl.LazyFrame, keys: Sequence[SortKey], count: int | None, offset: int, *, before: int, own: int
) -> pl.LazyFrame:
    """The part of a page that lies in a task with `own` rows, if earlier tasks have `before` rows."""
    start = max(0, offset - before)
    end = own if count is None else min(own, offset + count - before)
    return page(frame, keys, end - start, start) if start < end else frame.clear()
