"""Reads blocks a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from sqlmr.runtime.shuffle.blocks import Block, concatenated
from sqlmr.runtime.shuffle.threads import overlapped


def frames_of(blocks: Sequence[Block]) -> Iterator[pl.DataFrame]:
    """Spilled blocks are read and decoded on all cores, a few ahead."""
    if len(blocks) > 1 and any(block.is_spilled for block in blocks):
        return overlapped(block.frame for block in blocks)
    return map(Block.frame, blocks)


def rows_of(blocks: Sequence[Block]) -> pl.DataFrame:
    return concatenated(list(frames_of(blocks)))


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
