"""The kernel of UNNEST."""

import polars as pl

from sqlmr.compiler.algebra.relations import Unnest
from sqlmr.runtime.kernels.dtypes import col, name_of
from sqlmr.runtime.kernels.expressions import with_values


def unnest(node: Unnest, frame: pl.LazyFrame) -> pl.LazyFrame:
    frame = with_values(frame, [(name_of(column), items) for column, items in node.items])
    lists = [col(column) for column, _ in node.items]
    if len(lists) > 1:
        places = pl.int_ranges(0, pl.max_horizontal([items.list.len() for items in lists]))
        padded = [items.fill_null([]).list.gather(places.fill_null([]), null_on_oob=True) for items in lists]
        frame = frame.with_columns(padded)
    return frame.explode([name_of(column) for column, _ in node.items], empty_as_null=False, keep_nulls=False)
