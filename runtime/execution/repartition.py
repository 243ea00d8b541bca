"""Partitions a reducer's input again if it is too large to hold, so that the task can run on one part at a time.

Hash buckets are cut by another hash, as in a Grace hash join. A range is cut into smaller ranges, which makes an
external sort.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.planner.stages import Shuffle, working_bytes
from sqlmr.runtime.execution.batches import batches_of, rows_of
from sqlmr.runtime.kernels.dtypes import col
from sqlmr.runtime.kernels.ordering import places, sort
from sqlmr.runtime.shuffle.blocks import Block, Buckets, concatenated, total_size
from sqlmr.runtime.shuffle.partitioning import by_hash, cut, sort_columns

Inputs = Mapping[int, Sequence[Block]]
# Stores pairs of a part's number and a block, and gives them as they are now kept.
Keep = Callable[[list[tuple[int, Block]]], list[tuple[int, Block]]]

_MOST_PARTS = 256
_SAMPLES_PER_PART = 50


@dataclass(frozen=True)
class Repartitioner:
    """`shuffles` made the inputs, by slot. `splits_ties` says that the task only sorts, and needs no groups.

    `keeps_runs` says that each block is a sorted run, so that blocks must not be joined before they are cut.
    """

    shuffles: Mapping[int, Shuffle]
    splits_ties: bool
    keeps_runs: bool

    def parts(self, inputs: Inputs, most: float, keep: Keep, depth: int = 1) -> Iterator[Inputs]:
        """Each has up to twice `most` bytes, unless a single key has more."""
        size = _working_size(inputs)
        if size <= 2 * most:
            yield inputs
            return
        count = min(math.ceil(size / most), _MOST_PARTS)
        [first, *_] = self.shuffles.values()
        cutter = self._by_hash(count, depth) if first.keys else self._by_range(inputs, count)
        parts = _cut_all(inputs, cutter, 0 if self.keeps_runs else most, keep)
        for number in sorted(parts):
            part = parts.pop(number)
            if first.order and number % 2 and self.splits_ties:
                [(slot, blocks)] = part.items()
                yield from ({slot: batch} for batch in batches_of(blocks, most))
            elif _working_size(part) < size:
                yield from self.parts(part, most, keep, depth + 1)
            else:  # one key has all the rows
                yield part

    def _by_hash(self, count: int, depth: int) -> Callable[[int, pl.DataFrame], pl.Expr]:
        return lambda slot, rows: by_hash(self.shuffles[slot].keys, count, salt=depth)

    def _by_range(self, inputs: Inputs, count: int) -> Callable[[int, pl.DataFrame], pl.Expr]:
        """The odd parts are the rows that equal a bound, and the even ones those between."""
        [(slot, blocks)] = inputs.items()
        order, keys = self.shuffles[slot].order, list(map(col, sort_columns(self.shuffles[slot])))
        stride = max(1, sum(block.rows for block in blocks) // (count * _SAMPLES_PER_PART))
        sample = concatenated([block.frame().select(keys).gather_every(stride) for block in blocks])
        in_order = sort(sample.lazy(), order).collect()
        bounds = in_order.gather_every(max(1, sample.height // count)).unique(maintain_order=True)

        def part_of(slot: int, rows: pl.DataFrame) -> pl.Expr:
            below, through = (places(bounds, rows.select(keys), order, after_ties=ties) for ties in (False, True))
            return pl.lit(2 * below + (through > below).cast(pl.Int64))

        return part_of


def in_runs_of_buckets(inputs: Mapping[int, Buckets], most: float) -> Iterator[Inputs]:
    """The inputs in parts of up to `most` bytes, as far as their shuffles have cut them finely enough.

    Each input lists all of the task's buckets. One that has k times as many as another has k for each of that one's.
    """
    lists = {slot: [buckets[number] for number in sorted(buckets)] for slot, buckets in inputs.items()}
    count = math.gcd(*map(len, lists.values()))
    part: dict[int, list[Block]] = {slot: [] for slot in inputs}
    for number in range(count):
        more = {}
        for slot, buckets in lists.items():
            each = len(buckets) // count
            more[slot] = [block for blocks in buckets[number * each : (number + 1) * each] for block in blocks]
        if _size(part) and _size(part) + _size(more) > most:
            yield part
            part = more
        else:
            part = {slot: part[slot] + more[slot] for slot in part}
    yield part


def _size(inputs: Inputs) -> int:
    return sum(map(total_size, inputs.values()))


def _working_size(inputs: Inputs) -> float:
    return sum(working_bytes(block.rows, block.size) for blocks in inputs.values() for block in blocks)


def _cut_all(
    inputs: Inputs, part_of: Callable[[int, pl.DataFrame], pl.Expr], most: float, keep: Keep
) -> dict[int, dict[int, list[Block]]]:
    parts: dict[int, dict[int, list[Block]]] = {}
    for slot, blocks in inputs.items():
        for batch in batches_of(blocks, most):
            rows = rows_of(batch)
            for number, block in keep([(n, Block.of(piece)) for n, piece in cut(rows, part_of(slot, rows)).items()]):
                parts.setdefault(number, {each: [] for each in inputs})[slot].append(block)
    return parts
