"""Kernels for window functions, on whole partitions that arrive sorted."""

import functools
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import polars as pl

from sqlmr.compiler.algebra.relations import Window
from sqlmr.compiler.algebra.scalars import WindowCall
from sqlmr.compiler.functions.windows import FRAMED, common_reach, reach
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.filling import fill
from sqlmr.runtime.kernels.frame_aggregates import over_frames, pieces
from sqlmr.runtime.kernels.frames import Layout, Runs
from sqlmr.runtime.kernels.ordered_windows import in_argument_order

_FAR = 1 << 40
_CHUNK_ROWS = 131_072


def window(node: Window, frame: pl.LazyFrame) -> pl.LazyFrame:
    rows = frame.collect(engine="streaming")
    if rows.is_empty():
        return rows.lazy().with_columns(**{name_of(c): pl.lit(None, dtype_of(c.type)) for c in node.defines})
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        chunks = _chunks(node, rows)
        run = pool.map if len(chunks) > 1 else map
        return pl.concat(run(functools.partial(_on_chunk, node, rows), chunks), rechunk=False).lazy()


class _Chunk(NamedTuple):
    """The rows whose results are computed together, and the rows that those can see."""

    own: range
    seen: range


def _chunks(node: Window, rows: pl.DataFrame) -> list[_Chunk]:
    """Chunks fit the cache and share the cores. They end with a partition, unless all calls see only nearby rows."""
    height, near = rows.height, common_reach(call for _, call in node.calls)
    if height <= _CHUNK_ROWS:
        return [_Chunk(range(height), range(height))]
    if near and sum(near) < height:
        before, after = near
        step = max(_CHUNK_ROWS, 4 * (before + after))
        owns = [range(start, min(start + step, height)) for start in range(0, height, step)]
        return [_Chunk(own, range(max(0, own.start - before), min(height, own.stop + after))) for own in owns]
    edges = Runs(rows, list(node.partition)).edges
    wanted = pl.int_range(0, height, _CHUNK_ROWS, eager=True)
    cuts = sorted({*edges.gather(edges.search_sorted(wanted)), height})
    return [_Chunk(range(start, end), range(start, end)) for start, end in itertools.pairwise(cuts)]


def _on_chunk(node: Window, rows: pl.DataFrame, chunk: _Chunk) -> pl.DataFrame:
    seen = rows.slice(chunk.seen.start, len(chunk.seen)).rechunk()
    layout = Layout(seen, node.partition, node.order)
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
