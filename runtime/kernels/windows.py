"""Kernels for window functions, on whole partitions that arrive sorted."""

import functools
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.relations import Window
from sqlmr.compiler.algebra.scalars import WindowCall
from sqlmr.compiler.functions.windows import FRAMED, RANKS, common_reach, reach
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.filling import fill
from sqlmr.runtime.kernels.frame_aggregates import over_frames, pieces
from sqlmr.runtime.kernels.frames import Layout, Runs
from sqlmr.runtime.kernels.memory import BUDGET, MemoryBudget
from sqlmr.runtime.kernels.moments import POWERS
from sqlmr.runtime.kernels.ordered_windows import in_argument_order
from sqlmr.runtime.kernels.sizes import size_of, size_with_sharing

_FAR = 1 << 40
_CHUNK_ROWS = 131_072
_LISTING_BYTES = 32  # the numbers of a frame and of a row in it, twice
_LISTS_PEAK = 3


def window(node: Window, frame: pl.LazyFrame) -> pl.LazyFrame:
    rows, budget = frame.collect(engine="streaming"), BUDGET.get()
    no_results = rows.clear().with_columns(**{name_of(c): pl.lit(None, dtype_of(c.type)) for c in node.defines})
    if rows.is_empty():
        return no_results.lazy()
    chunks = _chunks(node, rows, budget)
    largest = max(len(chunk.seen) for chunk in chunks)
    held, working = size_of(rows), largest * max(_working_width(call) for _, call in node.calls)
    if held + working > budget.room / 2:
        held = size_with_sharing(rows)
    budget.require(_described(node), held * largest / rows.height, held + working)
    threads = max(1, int(min(pl.thread_pool_size(), (budget.room - held) / 2 / working)))
    compute = functools.partial(_on_chunk, node, rows, budget)
    if len(chunks) == 1:
        return compute(chunks[0]).lazy()

    def results(at_once: int) -> Iterator[pl.DataFrame]:
        with ThreadPoolExecutor(threads) as pool:
            for first in range(0, len(chunks), at_once):
                yield from pool.map(compute, chunks[first : first + at_once])

    if _listing_calls(node):  # their results can be any number of times the size of the rows
        return from_batches(functools.partial(results, threads), no_results.schema)
    return pl.concat(results(len(chunks)), rechunk=False).lazy()


def _described(node: Window) -> str:
    costliest = max((call for _, call in node.calls), key=_working_width)
    return f"One partition of the window {costliest.name}"


def _working_width(call: WindowCall) -> int:
    """The bytes that computing a call takes for each row, at its peak."""
    if call.name in ("comoment", *POWERS):
        return 400
    if call.name in ("quantile", "mode") or call.name.startswith("ordered_") or call.distinct:
        return 340
    return 100 if call.name in (*RANKS, "lag", "lead") or call.frame.is_whole else 200


def _listing_calls(node: Window) -> list[WindowCall]:
    return [call for _, call in node.calls if call.name == "list"]


def _listed_width(call: WindowCall) -> int:
    """The bytes that listing one row of a frame takes."""
    return _LISTING_BYTES + 2 * call.args[0].type.width


class _Chunk(NamedTuple):
    """The rows whose results are computed together, and the rows that those can see."""

    own: range
    seen: range


def _chunks(node: Window, rows: pl.DataFrame, budget: MemoryBudget) -> list[_Chunk]:
    """Chunks fit the cache and share the cores. They end with a partition, unless all calls see only nearby rows.

    Where frames are listed, a chunk has no more rows than have a batch's bytes in their frames.
    """
    height, near = rows.height, common_reach(call for _, call in node.calls)
    listed = sum(map(_listed_width, _listing_calls(node)))
    if height <= _CHUNK_ROWS and listed * height**2 <= budget.batch_bytes:
        return [_Chunk(range(height), range(height))]
    if near and sum(near) < height:
        before, after = near
        step = max(_CHUNK_ROWS, 4 * (before + after))
        if listed:  # the frames of the rows that are only seen are listed too
            step = min(step, max(int(budget.batch_bytes / listed / (before + after + 1)), before + after, 1))
        owns = [range(start, min(start + step, height)) for start in range(0, height, step)]
        return [_Chunk(own, range(max(0, own.start - before), min(height, own.stop + after))) for own in owns]
    edges = Runs(rows, list(node.partition)).edges.to_numpy()
    cuts = {*edges[edges.searchsorted(range(0, height, _CHUNK_ROWS))].tolist(), height}
    if listed:  # no frame is longer than its partition
        batch = (np.diff(edges).astype(np.float64) ** 2 * listed).cumsum() // budget.batch_bytes
        cuts.update(edges[1:-1][np.diff(batch) > 0].tolist())
    return [_Chunk(range(start, end), range(start, end)) for start, end in itertools.pairwise(sorted(cuts))]


def _on_chunk(node: Window, rows: pl.DataFrame, budget: MemoryBudget, chunk: _Chunk) -> pl.DataFrame:
    budget.relieve(needed=len(chunk.seen) * max(_working_width(call) for _, call in node.calls))
    seen = rows.slice(chunk.seen.start, len(chunk.seen)).rechunk()
    layout = Layout(seen, node.partition, node.order)
    for call in _listing_calls(node):
        members = sum(int((end - start).sum()) for start, end in pieces(call.frame, layout))
        size = members * call.args[0].type.width
        budget.require("The result of the window list, for one partition,", size, _LISTS_PEAK * size)
    results = seen.with_columns(_compute(call, layout).alias(name_of(column)) for column, call in node.calls)
    return results.slice(chunk.own.start - chunk.seen.start, len(chunk.own))


def _compute(call: WindowCall, layout: Layout) -> pl.Series:
    match call.name:
        case "row_number":
            return layout.index - layout.partitions.start + 1
        case "rank":
            return layout.peers.start - layout.partitions.start + 1
        case "dense_rank":
            return layout.peers.number - layout.peers.number.gather(layout.partitions.start) + 1
        case "lag" | "lead":
            return _neighbour(call, layout)
        case "fill":
            return fill(call, layout)
    if call.name.startswith("ordered_"):
        return in_argument_order(call, layout)
    return _in_frame(call, layout) if call.name in FRAMED else over_frames(call, layout)


class _Candidates:
    """The values that count, which under IGNORE NULLS are not all."""

    def __init__(self, call: WindowCall, layout: Layout) -> None:
        self.all = self.values = layout.values(call.args[0])
        self._before = None
        if call.ignore_nulls:
            self.values = self.all.drop_nulls()
            self._before = pl.concat([pl.Series([0]), self.all.is_not_null().cum_sum().cast(pl.Int64)], rechunk=True)

    def before(self, position: pl.Series) -> pl.Series:
        """How many of them come before each position."""
        return position if self._before is None else self._before.gather(position)


def _either(condition: pl.Series, then: pl.Series, otherwise: pl.Series | None = None) -> pl.Series:
    return pl.select(pl.when(condition).then(then).otherwise(otherwise)).to_series()


def _neighbour(call: WindowCall, layout: Layout) -> pl.Series:
    if (near := reach(call)) and 0 < sum(near) < layout.rows.height:
        back, partition = near[0] - near[1], layout.partitions.number
        return _either(
            partition.shift(back) == partition, layout.values(call.args[0]).shift(back), layout.values(call.args[2])
        )
    candidates = _Candidates(call, layout)
    ahead = layout.values(call.args[1]).clip(-_FAR, _FAR) * (1 if call.name == "lead" else -1)
    place = _either(ahead > 0, candidates.before(layout.index + 1) - 1, candidates.before(layout.index)) + ahead
    inside = (place >= candidates.before(layout.partitions.start)) & (place < candidates.before(layout.partitions.end))
    found = _either(inside, candidates.values.gather(_either(inside, place)), layout.values(call.args[2]))
    return _either(ahead == 0, candidates.all, _either(ahead.is_not_null(), found))


def _in_frame(call: WindowCall, layout: Layout) -> pl.Series:
    """Counts through the pieces of each frame, from its start or from its end."""
    candidates, backwards = _Candidates(call, layout), call.name == "last_value"
    skip = layout.values(call.args[1]).clip(0) - 1 if call.name == "nth_value" else layout.index * 0
    place = skip.clear(len(skip))
    for start, end in pieces(call.frame, layout)[:: -1 if backwards else 1]:
        low, high = candidates.before(start), candidates.before(end)
        place = _either((skip >= 0) & (skip < high - low), high - 1 - skip if backwards else low + skip, place)
        skip = skip - (high - low)
    return candidates.values.gather(place)
