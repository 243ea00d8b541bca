"""Divides a reducer's input that is too large to hold, so that the task can run on one part at a time.

Hash buckets are partitioned again, by another hash. A range is cut into smaller ranges, which makes an external sort.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.planner.stages import Shuffle
from sqlmr.runtime.execution.outputs import concatenated
from sqlmr.runtime.kernels.dtypes import col
from sqlmr.runtime.kernels.ordering import places, sort
from sqlmr.runtime.shuffle.buckets import by_hash, cut, sort_columns
from sqlmr.runtime.shuffle.store import Shard

Inputs = Mapping[int, Sequence[Shard]]

_MOST_PARTS = 256
_SAMPLES_PER_PART = 50


@dataclass(frozen=True)
class Division:
    """`shuffles` made the inputs, by slot. `splits_ties` says that the task only sorts, and needs no groups."""

    shuffles: Mapping[int, Shuffle]
    splits_ties: bool

    def parts(self, inputs: Inputs, most: float, keep: Callable[[Shard], Shard], depth: int = 1) -> Iterator[Inputs]:
        size = _size(inputs)
        if size <= 2 * most:
            yield inputs
            return
        count = min(math.ceil(size / most), _MOST_PARTS)
        [first, *_] = self.shuffles.values()
        for number, part in enumerate((self._by_hash if first.keys else self._by_range)(inputs, count, keep, depth)):
            if first.order and number % 2 and self.splits_ties:
                [(slot, shards)] = part.items()
                yield from ({slot: group} for group in _groups(shards, most))
            elif _size(part) < size:
                yield from self.parts(part, most, keep, depth + 1)
            else:  # one key has all the rows
                yield part

    def _by_hash(self, inputs: Inputs, count: int, keep: Callable[[Shard], Shard], depth: int) -> list[Inputs]:
        buckets = {slot: by_hash(self.shuffles[slot].keys, count, salt=depth) for slot in inputs}
        return _cut_all(inputs, count, lambda slot, rows: buckets[slot], keep)

    def _by_range(self, inputs: Inputs, count: int, keep: Callable[[Shard], Shard], depth: int) -> list[Inputs]:
        """The odd parts are the rows that equal a bound, and the even ones those between."""
        [(slot, shards)] = inputs.items()
        order, keys = self.shuffles[slot].order, list(map(col, sort_columns(self.shuffles[slot])))
        stride = max(1, sum(shard.rows for shard in shards) // (count * _SAMPLES_PER_PART))
        sample = concatenated([shard.frame().select(keys).gather_every(stride) for shard in shards])
        bounds = (
            sort(sample.lazy(), order)
            .collect()
            .gather_every(max(1, sample.height // count))
            .unique(maintain_order=True)
        )

        def part_of(slot: int, rows: pl.DataFrame) -> pl.Expr:
            below, through = (places(bounds, rows.select(keys), order, after_ties=ties) for ties in (False, True))
            return pl.lit(2 * below + (through > below).cast(pl.Int64))

        return _cut_all(inputs, 2 * bounds.height + 1, part_of, keep)


def _size(inputs: Inputs) -> int:
    return sum(shard.size for shards in inputs.values() for shard in shards)


def _cut_all(
    inputs: Inputs, count: int, part_of: Callable[[int, pl.DataFrame], pl.Expr], keep: Callable[[Shard], Shard]
) -> list[Inputs]:
    parts: list[dict[int, list[Shard]]] = [{slot: [] for slot in inputs} for _ in range(count)]
    for slot, shards in inputs.items():
        for shard in shards:
            rows = shard.frame()
            for part, piece in zip(parts, cut(rows, part_of(slot, rows), count), strict=True):
                if piece.height or not part[slot]:
                    part[slot].append(keep(Shard.of(piece)))
    return [*parts]


def _groups(shards: Iterable[Shard], most: float) -> Iterator[list[Shard]]:
    group: list[Shard] = []
    for shard in shards:
        if group and sum(each.size for each in group) + shard.size > most:
            yield group
            group = []
        group.append(shard)
    yield group
