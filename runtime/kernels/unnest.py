"""The kernel of UNNEST."""

from collections.abc import Iterator

import polars as pl

from sqlmr.compiler.algebra.relations import Unnest
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.dtypes import col, name_of
from sqlmr.runtime.kernels.expressions import with_values

_FIRST_SLICE_ROWS = 16
_GROWTH = 8
_BATCH_BYTES = 8_000_000


def unnest(node: Unnest, frame: pl.LazyFrame) -> pl.LazyFrame:
    """A series can be any number of times the size of its row, so series are made for a few rows at a time."""
    if not any(isinstance(term, Call) and term.name == "series" for _, items in node.items for term in items.walk()):
        return _exploded(node, frame)

    def batches() -> Iterator[pl.DataFrame]:
        rows, start, count = frame.collect(engine="streaming"), 0, _FIRST_SLICE_ROWS
        while start < rows.height:
            batch = _exploded(node, rows.slice(start, count).lazy()).collect(engine="streaming")
            yield batch
            start += count
            count = max(1, int(count * min(_GROWTH, _BATCH_BYTES / max(batch.estimated_size(), 1))))

    return from_batches(batches, _exploded(node, frame).collect_schema())


def _exploded(node: Unnest, frame: pl.LazyFrame) -> pl.LazyFrame:
    frame = with_values(frame, [(name_of(column), items) for column, items in node.items])
    lists = [col(column) for column, _ in node.items]
    if len(lists) > 1:
        places = pl.int_ranges(0, pl.max_horizontal([items.list.len() for items in lists]))
        padded = [items.fill_null([]).list.gather(places.fill_null([]), null_on_oob=True) for items in lists]
        frame = frame.with_columns(padded)
    return frame.explode([name_of(column) for column, _ in node.items], empty_as_null=False, keep_nulls=False)
