"""Kernels for window functions with an ORDER BY among their arguments, which sorts the rows of each frame anew.

Each row has a rank in that order. The place of a row in its frame is the number of lower ranks there.
"""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import WindowCall
from sqlmr.runtime.kernels.frame_aggregates import pieces
from sqlmr.runtime.kernels.frame_statistics import Integers, Range, count_less, kth_least
from sqlmr.runtime.kernels.frames import Layout
from sqlmr.runtime.kernels.ordering import ranks_of

_FAR = 1 << 40


def in_argument_order(call: WindowCall, layout: Layout) -> pl.Series:
    name = call.name.removeprefix("ordered_")
    ranges = [(start.to_numpy(), end.to_numpy()) for start, end in pieces(call.frame, layout)]
    with_ties = ranks_of(layout.rows, call.argument_order).to_numpy()
    if name == "rank":
        return pl.Series(count_less(with_ties, ranges, with_ties) + 1)
    if name == "count":  # of the rows up to the last peer
        return pl.Series(count_less(with_ties, ranges, with_ties + 1))
    # Ties are broken by the window's order.
    holders = np.argsort(with_ties, kind="stable")
    ranks = np.empty_like(holders)
    ranks[holders] = np.arange(len(holders))
    if name == "row_number":
        return pl.Series(count_less(ranks, ranges, ranks) + 1)
    return _navigate(name, call, layout, ranges, ranks, holders)


def _navigate(
    name: str, call: WindowCall, layout: Layout, ranges: list[Range], ranks: Integers, holders: Integers
) -> pl.Series:
    """The value at a place in each frame. Rows that IGNORE NULLS skips get a rank beyond all others."""
    values = layout.values(call.args[0])
    counted = values.is_not_null().to_numpy() if call.ignore_nulls else np.ones(len(values), bool)
    candidates, before = np.where(counted, ranks, len(ranks)), np.append(0, counted.cumsum())
    size = sum(before.take(end) - before.take(start) for start, end in ranges)
    distance = layout.values(call.args[1]).clip(-_FAR, _FAR) if len(call.args) > 1 else layout.index * 0
    if name in ("lead", "lag"):
        ahead = distance.fill_null(0).to_numpy() * (1 if name == "lead" else -1)
        places = np.where(
            ahead > 0, count_less(candidates, ranges, ranks + 1) - 1, count_less(candidates, ranges, ranks)
        )
        places += ahead
    elif name == "nth_value":
        places = distance.fill_null(0).to_numpy() - 1
    else:
        places = np.zeros_like(ranks) + (size - 1 if name == "last_value" else 0)
    inside = pl.Series((places >= 0) & (places < size))
    found = values.gather(holders.take(kth_least(candidates, ranges, places.clip(0, len(ranks))), mode="clip"))
    otherwise = layout.values(call.args[2]) if name in ("lead", "lag") else None
    return pl.select(pl.when(distance.is_not_null()).then(pl.when(inside).then(found).otherwise(otherwise))).to_series()
