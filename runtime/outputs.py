"""What jobs hand to each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl


class Metrics(NamedTuple):
    """What one task did. `rows` and `bytes` have a number for each bucket."""

    seconds: float
    rows: tuple[int, ...]
    bytes: tuple[int, ...]
    spilled: int = 0


@dataclass(frozen=True)
class Output:
    """One task's rows, in buckets. Without a shuffle there is one."""

    buckets: Sequence[pl.DataFrame]
    metrics: Metrics | None = None


# A job's result. Reading bucket b of it gives one run of rows from each output.
Held = list[Output]


def runs(held: Held, bucket: int) -> list[pl.DataFrame]:
    return [output.buckets[bucket] for output in held]


def size_of(frame: pl.DataFrame) -> int:
    """Polars' own estimate leaves out the 16-byte view of each string."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())


def concatenated(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    filled = [frame for frame in frames if frame.height]
    return pl.concat(filled, rechunk=False) if len(filled) > 1 else (filled or frames)[0]
