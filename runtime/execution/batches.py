"""Reads blocks a batch at a time."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from sqlmr.runtime.shuffle.blocks import Block, concatenated
from sqlmr.runtime.shuffle.threads import overlapped

# A thread takes small blocks several at a time, or handing them over would cost as much as the work.
BYTES_PER_CALL = 4_000_000


def frames_of(blocks: Iterable[Block], columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
    """Spilled blocks are read and decoded on all cores, a few ahead."""
    for is_spilled, run in itertools.groupby(blocks, lambda block: block.is_spilled):
        if is_spilled:
            calls = (functools.partial(_decoded, batch, columns) for batch in batches_of(run, BYTES_PER_CALL))
            yield from itertools.chain.from_iterable(overlapped(calls))
        else:
            yield from (block.frame(columns) for block in run)


def _decoded(blocks: Sequence[Block], columns: Sequence[str] | None) -> list[pl.DataFrame]:
    return [block.frame(columns) for block in blocks]


def rows_of(blocks: Sequence[Block], columns: Sequence[str] | None = None) -> pl.DataFrame:
    return concatenated(list(frames_of(blocks, columns)))


def batches_of(blocks: Iterable[Block], most: float) -> Iterator[list[Block]]:
    """Runs of neighbouring blocks, each of up to `most` bytes or of one block."""
    batch: list[Block] = []
    size = 0
    for block in blocks:
        if batch and size + block.size > most:
            yield batch
            batch, size = [], 0
        batch.append(block)
        size += block.size
    if batch:
        yield batch
