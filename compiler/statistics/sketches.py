"""HyperLogLog sketches of a column's distinct values. The kernels make their cells."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

# The standard error is 1.04 / sqrt(REGISTERS): 0.8%. A cell is register * RANKS + rank.
REGISTERS = 1 << 14
RANKS = 64


@dataclass(frozen=True)
class Sketch:
    ranks: bytes

    @staticmethod
    def of(cells: Iterable[int]) -> Sketch:
        ranks = bytearray(REGISTERS)
        for cell in sorted(cells):
            ranks[cell // RANKS] = cell % RANKS
        return Sketch(bytes(ranks))

    @functools.cached_property
    def distinct(self) -> float:
        """With Ertl's correction for empty registers."""
        counts = Counter(self.ranks)
        empty = counts.pop(0, 0) / REGISTERS
        sigma = empty + sum(empty ** (2**k) * 2 ** (k - 1) for k in range(1, 21))
        filled = sum(count * 0.5**rank for rank, count in counts.items())
        return REGISTERS**2 / (2 * math.log(2)) / (REGISTERS * sigma + filled) if counts else 0.0


@functools.lru_cache(maxsize=256)
def containment(a: Sketch, b: Sketch) -> float:
    """The share of the smaller set that is in the larger. Taken as 1 if the error of the larger would hide it."""
    fewer, more = sorted((a.distinct, b.distinct))
    if fewer <= 0.1 * more:
        return 1.0
    either = Sketch(bytes(map(max, a.ranks, b.ranks))).distinct
    return min(1.0, max(0.01, (fewer + more - either) / fewer))
