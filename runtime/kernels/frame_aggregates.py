"""Aggregates over each row's frame.

A frame is up to three ranges of rows. Counts and exact sums are differences of running totals. Extremes, quantiles,
modes and DISTINCT work on the values' ranks. Other aggregates that combine are merged from blocks of 1, 2, 4, ... rows.
The rest list every frame's rows.
"""

import functools
import itertools
import operator
from collections.abc import Sequence

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Frame, SortKey, WindowCall
from sqlmr.compiler.functions.aggregates import BY_FREQUENCY, counts, split_all
from sqlmr.runtime.kernels.aggregates import aggregate, exact_total, may_overflow
from sqlmr.runtime.kernels.collected import COLLECTED
from sqlmr.runtime.kernels.dtypes import from_units, huge, name_of, units
from sqlmr.runtime.kernels.expressions import with_values
from sqlmr.runtime.kernels.flat_lists import FlatLists
from sqlmr.runtime.kernels.frame_modes import growing_modes, modes_by_counting, sliding_modes
from sqlmr.runtime.kernels.frame_statistics import (
    NO_VALUE,
    Integers,
    Range,
    States,
    frames_where_first,
    kth_least,
    least,
    merge_moments,
    merged,
)
from sqlmr.runtime.kernels.frames import Layout, clamp
from sqlmr.runtime.kernels.list_items import running_total
from sqlmr.runtime.kernels.moments import POWERS, over_ranges
from sqlmr.runtime.kernels.ordering import equality_key, operand, ranks_of
from sqlmr.runtime.kernels.quantiles import Quantile
from sqlmr.runtime.kernels.registry import now

Pieces = list[tuple[pl.Series, pl.Series]]

_LISTED_AT_ONCE = 500_000
_COUNTED_PER_LISTED = 4  # counting so many values for a frame costs as much as listing one of its rows
# How the aggregates that are merged from blocks combine two values, and their value for no rows.
_MERGES: dict[str, tuple[np.ufunc, int]] = {
    "sum": (np.add, 0),
    "product": (np.multiply, 1),
    "bit_and": (np.bitwise_and, -1),
    "bit_or": (np.bitwise_or, 0),
    "bit_xor": (np.bitwise_xor, 0),
}
_X, _Y = pl.col("x"), pl.col("y")


def pieces(frame: Frame, layout: Layout) -> Pieces:
    start, end = layout.span(frame)
    if not frame.exclude:
        return [(start, end)]
    own = layout.index, layout.index + 1
    gap = own if frame.exclude == "CURRENT ROW" else (layout.peers.start, layout.peers.end)
    ranges = [(start, gap[0]), *[own] * (frame.exclude == "TIES"), (gap[1], end)]
    return [(clamp(low, start, end), clamp(high, start, end)) for low, high in ranges]


def over_frames(window: WindowCall, layout: Layout) -> pl.Series:
    call = window.aggregate
    if window.frame.is_whole:
        numbers = layout.partitions.number
        if _is_gathered(call):
            edges = layout.partitions.edges
            return _gathered(call, layout, [(edges[:-1], edges[1:])]).gather(numbers)
        return _by_number(call, layout.rows, numbers, numbers)
    ranges = pieces(window.frame, layout)
    if call.name in ("min", "max"):
        return _extreme(call, layout, ranges)
    if call.distinct:
        return _distinct(window, layout, ranges)
    if call.name in ("first", "last"):
        return _first(call, layout, ranges)
    if call.name == "quantile":
        return _quantile(call, layout, ranges)
    if call.name == "mode" and not call.order:
        return _mode(window, layout, ranges)
    if _is_gathered(call):
        return _gathered(call, layout, ranges)
    if call.name not in (*_MERGES, *POWERS, "count", "sum_counts", "comoment"):
        return _listed(call, layout, ranges)
    values = layout.values(call.args[0]) if call.args else layout.index
    present = _count(values, ranges)
    if counts(call):
        return present if call.name == "count" else _total(values, ranges)
    if call.name == "sum" and not call.type.is_float:
        return _if_any(present, _exact_sum(call, values, ranges))
    if call.name == "comoment":
        return _if_any(present, _comoment(values, layout.values(call.args[1]), ranges))
    if call.name in POWERS:
        return _if_any(present, over_ranges(POWERS[call.name], values, _arrays(ranges)))
    if call.name == "sum" and window.frame.is_running:
        return _running(values, _X.cum_sum(), ranges, layout)
    return _if_any(present, _merged(call.name, values, ranges))


def _exact_sum(call: AggregateCall, values: pl.Series, ranges: Pieces) -> pl.Series:
    kind = call.args[0].type
    if _is_small(values.to_physical()):
        return now(_total(values.to_physical().cast(pl.Int64), ranges), from_units(_X.cast(pl.Int128), call.type))
    exact = now(values, units(_X, kind))
    rough = pl.lit(_merged("sum", exact.cast(pl.Float64), ranges)) if may_overflow(kind) else None
    return pl.select(exact_total(pl.lit(_total(exact, ranges)), rough, call.type)).to_series()


def _is_small(integers: pl.Series, summed: int | None = None) -> bool:
    """Whether no sum of so many of them, or else of all, can overflow 64 bits."""
    extremes, count = (integers.min(), integers.max()), summed or len(integers)
    return all(isinstance(extreme, int) and abs(extreme) * count < 2**63 for extreme in extremes)


def _count(values: pl.Series, ranges: Pieces) -> pl.Series:
    if values.has_nulls():
        return _total(values.is_not_null().cast(pl.Int64), ranges)
    return functools.reduce(operator.add, [end - start for start, end in ranges])


def _total(values: pl.Series, ranges: Pieces) -> pl.Series:
    if values.dtype == pl.Int64:
        sums = np.append(0, values.fill_null(0).to_numpy().cumsum())
        return pl.Series(
            functools.reduce(np.add, [sums.take(end) - sums.take(start) for start, end in _arrays(ranges)])
        )
    before = pl.concat([pl.Series([0], dtype=values.dtype), values.fill_null(0).cum_sum()], rechunk=True)
    return functools.reduce(operator.add, [before.gather(end) - before.gather(start) for start, end in ranges])


def _running(values: pl.Series, cumulative: pl.Expr, ranges: Pieces, layout: Layout) -> pl.Series:
    rows = pl.DataFrame({"x": values, "partition": layout.partitions.number})
    return now(rows, cumulative.forward_fill().over("partition")).gather(ranges[0][1] - 1)


def _least_in(scores: pl.Series, ranges: Pieces) -> pl.Series:
    """Of integers that are less than NO_VALUE. NULLs are skipped."""
    filled = scores.cast(pl.Int64).fill_null(NO_VALUE).to_numpy()
    each = [least(filled, start.to_numpy(), end.to_numpy()) for start, end in ranges]
    return now(pl.Series(functools.reduce(np.minimum, each)), pl.when(_X != NO_VALUE).then(_X))


def _ranked(layout: Layout, keys: Sequence[SortKey]) -> tuple[pl.Series, pl.Series]:
    """Each row's dense rank from 0, and for each rank a row that has it."""
    ranks = ranks_of(layout.rows, keys)
    holders = np.zeros(len(ranks), np.int64)
    holders[ranks.to_numpy()[::-1]] = layout.index.to_numpy()[::-1]
    return ranks, pl.Series(holders)


def _extreme(call: AggregateCall, layout: Layout, ranges: Pieces) -> pl.Series:
    values = layout.values(call.args[0])
    held = values.to_physical()  # dates and decimals are counts of their last unit
    if held.dtype.is_integer() and _is_small(held, summed=2):
        sign = 1 if call.name == "min" else -1
        found = (_least_in(held.cast(pl.Int64) * sign, ranges) * sign).cast(held.dtype)
        return now(found, from_units(_X, call.type)) if call.type.is_decimal else found.cast(values.dtype)
    ranks, holders = _ranked(layout, [SortKey(call.args[0], descending=call.name == "max")])
    return values.gather(holders.gather(_least_in(ranks, ranges)))


def _first(call: AggregateCall, layout: Layout, ranges: Pieces) -> pl.Series:
    """The first or last value that passes the call's filter, in the call's order and then the window's."""
    rows = ranks_of(layout.rows, call.order).arg_sort() if call.order else layout.index
    rows = rows.reverse() if call.name == "last" else rows
    scores = layout.index.clone().scatter(rows, layout.index)
    if call.filter:
        scores = pl.select(pl.when(layout.values(call.filter)).then(scores)).to_series()
    return layout.values(call.args[0]).gather(rows.gather(_least_in(scores, ranges)))


def _quantile(call: AggregateCall, layout: Layout, ranges: Pieces) -> pl.Series:
    """NULLs have the highest rank, so no place among the values that are present reaches them."""
    values = layout.values(call.args[0])
    present = _count(values, ranges)
    ranks, holders = _ranked(layout, [SortKey(call.args[0])])
    found = kth_least(ranks.to_numpy(), _arrays(ranges), Quantile.of(call).positions(present.clip(1).to_numpy()))
    return values.gather(holders.gather(_if_any(present, pl.Series(found))))


def _mode(window: WindowCall, layout: Layout, ranges: Pieces) -> pl.Series:
    call, (start, end) = window.aggregate, _arrays(ranges)[0]
    values = layout.values(call.args[0])
    ranks, holders = _ranked(layout, [SortKey(call.args[0])])
    codes = np.where(values.is_null().to_numpy(), -1, ranks.to_numpy().astype(np.int64))
    if len(ranges) == 1 and window.frame.start.unbounded:
        rows = pl.DataFrame({"partition": layout.partitions.number, "x": codes})
        occurrence = now(rows, _X.cum_count().over("partition", "x").cast(pl.Int64)).to_numpy()
        found = np.where(end > start, growing_modes(codes, occurrence, rows["partition"].to_numpy(), end), -1)
    elif _slides(ranges):
        found = sliding_modes(codes, start, end)
    elif codes.max() < _COUNTED_PER_LISTED * (ranges[-1][1].to_numpy() - start).mean():
        found = modes_by_counting(codes, _arrays(ranges))
    else:
        return _listed(call, layout, ranges)
    return values.gather(holders.gather(now(pl.Series(found), pl.when(_X >= 0).then(_X))))


def _slides(ranges: Pieces) -> bool:
    """Whether each frame is one range, of which neither end goes back."""
    return len(ranges) == 1 and all(edge.is_sorted() for edge in ranges[0])


def _distinct(window: WindowCall, layout: Layout, ranges: Pieces) -> pl.Series:
    """Of the rows with one value, only the first in a frame counts."""
    call, (start, end) = window.aggregate, ranges[0]
    skips_nulls = call.name in (*_MERGES, "count", "quantile") and isinstance(call.args[0], Column)
    if not (_slides(ranges) and skips_nulls):
        return _listed(call, layout, ranges)
    values, kind = layout.values(call.args[0]), call.args[0].type
    codes = ranks_of(layout.rows, [SortKey(value) for value in call.distinct])
    if window.frame.start.unbounded:
        is_first = (layout.partitions.number * len(codes) + codes).is_first_distinct()
        firsts = Column("first", kind)
        masked = layout.with_column(pl.select(pl.when(is_first).then(values).alias(name_of(firsts))).to_series())
        return over_frames(window.but(args=(firsts, *call.args[1:]), distinct=()), masked)
    amounts = values.to_physical()
    if call.name != "count" and not (call.name == "sum" and kind.is_exact and _is_small(amounts)):
        return _listed(call, layout, ranges)
    enters, leaves = frames_where_first(codes.to_numpy(), start.to_numpy(), end.to_numpy())

    def total(addends: pl.Series) -> pl.Series:
        changes: Integers = np.zeros(len(addends) + 1, np.int64)
        filled = addends.cast(pl.Int64).fill_null(0).to_numpy()
        np.add.at(changes, enters, filled)
        np.subtract.at(changes, leaves, filled)
        return pl.Series(changes[:-1].cumsum())

    present = total(values.is_not_null())
    if call.name == "count":
        return present
    return _if_any(present, now(total(amounts), from_units(_X.cast(pl.Int128), call.type)))


def _merged(name: str, values: pl.Series, ranges: Pieces) -> pl.Series:
    """Of floats or integers. NumPy has no 128-bit integers, so bits are merged in two halves."""
    operation, empty = _MERGES[name]
    filled = now(values, (_X if values.dtype.is_float() else _X.cast(pl.Int128)).fill_null(empty))
    halves = [(_X // huge(2**64)).cast(pl.Int64), (_X % huge(2**64)).cast(pl.UInt64).reinterpret(signed=True)]
    parts = [filled] if values.dtype.is_float() else [now(filled, half) for half in halves]

    def merge(left: States, right: States) -> States:
        return list(map(operation, left, right))

    results = merged([part.to_numpy() for part in parts], [empty] * len(parts), _arrays(ranges), merge)
    if values.dtype.is_float():
        return pl.Series(results[0])
    whole = _X.cast(pl.Int128) * huge(2**64) + _Y.reinterpret(signed=False).cast(pl.Int128)
    return now(pl.DataFrame({"x": results[0], "y": results[1]}), whole).cast(values.dtype, strict=False)


def _comoment(x: pl.Series, y: pl.Series, ranges: Pieces) -> pl.Series:
    """Both are NULL in the same rows. One row deviates by 0 from its mean, or by NaN if it is infinite."""
    singles = [x.is_not_null().cast(pl.Float64), x, y, (x - x) * (y - y)]
    *_, sums = merged([part.fill_null(0).to_numpy() for part in singles], [0] * 4, _arrays(ranges), merge_moments)
    return pl.Series(sums)


def _arrays(ranges: Pieces) -> list[Range]:
    return [(start.to_numpy(), end.to_numpy()) for start, end in ranges]


def _if_any(present: pl.Series, values: pl.Series) -> pl.Series:
    """NULL where a frame has no values."""
    return values if present.min() else pl.select(pl.when(present > 0).then(values)).to_series()


def _is_gathered(call: AggregateCall) -> bool:
    """Whether it needs only each frame's values in their order, which takes no grouping."""
    return call.name in ("list", "top", "split_sum", "median_deviation") and not call.order and not call.distinct


def _gathered(call: AggregateCall, layout: Layout, ranges: Pieces) -> pl.Series:
    values = layout.values(call.args[0])
    starts, ends = (np.stack(edges, axis=1) for edges in zip(*_arrays(ranges), strict=True))
    if call.filter or call.name in COLLECTED:
        is_taken = layout.values(call.filter).fill_null(False) if call.filter else values.is_not_null()
        values, before = values.filter(is_taken), running_total(is_taken.to_numpy())
        starts, ends = before.take(starts), before.take(ends)
    sizes = (ends - starts).clip(0)
    lengths = sizes.sum(axis=1)

    def result(frames: slice) -> pl.Series:
        own = sizes[frames].ravel()
        places = np.repeat(starts[frames].ravel() - running_total(own)[:-1], own).astype(np.uint32)
        places += np.arange(len(places), dtype=np.uint32)
        lists = FlatLists(values.gather(pl.Series(places)), lengths[frames])
        return COLLECTED[call.name](call, lists) if call.name in COLLECTED else lists.lists()

    cuts = np.flatnonzero(np.diff(lengths.cumsum() // _LISTED_AT_ONCE)) + 1
    return pl.concat([result(slice(*edges)) for edges in itertools.pairwise([0, *cuts, len(lengths)])])


def _listed(call: AggregateCall, layout: Layout, ranges: Pieces) -> pl.Series:
    members = pl.concat_list([pl.int_ranges(f"start{n}", f"end{n}") for n in range(len(ranges))])
    bounds = {
        f"{name}{n}": edge for n, own in enumerate(ranges) for name, edge in zip(("start", "end"), own, strict=True)
    }
    batch = (ranges[-1][1] - ranges[0][0] + 1).cum_sum() // _LISTED_AT_ONCE
    used = layout.rows.select(list(dict.fromkeys([layout.rows.columns[0], *map(name_of, call.columns)])))
    results = []
    for frames in pl.DataFrame({"row": layout.index, "batch": batch, **bounds}).partition_by("batch"):
        pairs = frames.select("row", member=members).explode("member", empty_as_null=False)
        results.append(_by_number(call, used[pairs["member"]], pairs["row"], frames["row"]))
    return pl.concat(results)


def _by_number(call: AggregateCall, rows: pl.DataFrame, numbers: pl.Series, wanted: pl.Series) -> pl.Series:
    """The aggregate of the rows with each wanted number."""
    number, result = Column("number", t.BIGINT), Column("result", call.type)
    frame = rows.with_columns(numbers.alias(name_of(number))).lazy()
    if call.distinct:
        values = [equality_key(operand(v), v.type).alias(str(n)) for n, v in enumerate(call.distinct)]
        frame = frame.filter(pl.struct(name_of(number), *values).is_first_distinct())
    if call.name in BY_FREQUENCY:
        frame, call = _counted(frame, number, call)
    groups = aggregate(frame, [number], [(result, call)])
    found = wanted.to_frame(name_of(number)).lazy().join(groups, name_of(number), "left", maintain_order="left")
    series = found.collect()[name_of(result)]
    return series.fill_null(0) if counts(call) else series


def _counted(frame: pl.LazyFrame, key: Column, call: AggregateCall) -> tuple[pl.LazyFrame, AggregateCall]:
    """For a call that goes by frequency: a row for each key and value, and the call that finishes it from those."""
    value = Column("value", call.args[0].type)
    mapped, reduced = split_all([(value.twin(), call.but(args=(value, *call.args[1:]), distinct=()))])
    counted = aggregate(with_values(frame, [(name_of(value), call.args[0])]), [key, value], mapped)
    [(_, finishing)] = reduced
    computed = {arg: Column("operand", arg.type) for arg in (finishing.args[0], finishing.filter) if arg}
    finishing = finishing.map_terms(lambda term: computed.get(term, term))
    return with_values(counted, [(name_of(column), arg) for arg, column in computed.items()]), finishing
