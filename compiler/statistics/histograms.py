"""Compressed histograms: a column's most frequent values, and buckets for the rest."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sqlmr.compiler.statistics.numbers import as_number

KINDS = ("equi_depth", "equi_width")


class Bucket(NamedTuple):
    """The values from `low` to `high`, both included. `share` is of all the table's rows."""

    low: Any
    high: Any
    share: float
    distinct: float


@dataclass(frozen=True, eq=False)
class Histogram:
    common: dict[Any, float]
    buckets: tuple[Bucket, ...]

    @cached_property
    def bucketed(self) -> float:
        return sum(bucket.share for bucket in self.buckets)

    @cached_property
    def total(self) -> float:
        return self.bucketed + sum(self.common.values())

    def equal_to(self, value: Any) -> float:
        if value in self.common:
            return self.common[value]
        return sum(b.share / b.distinct for b in self.buckets if b.low <= value <= b.high)

    def below(self, value: Any, *, inclusive: bool) -> float:
        share = sum(own for common, own in self.common.items() if common < value)
        for low, high, own, distinct in self.buckets:
            if high < value:
                share += own
            elif low < value:
                start, end, at = as_number(low), as_number(high), as_number(value)
                way = (
                    0.5 if start is None or end is None or at is None or start == end else (at - start) / (end - start)
                )
                share += own * way * (1 - 1 / distinct)
        return share + self.equal_to(value) * inclusive


def histogram_of(sample: Sequence[Any], distinct: float, buckets: int, kind: str) -> Histogram:
    """`distinct` is the number of values in the whole column. NULLs and NaNs are in no bucket."""
    counts = Counter(value for value in sample if value is not None and value == value)
    common = (
        dict(counts) if len(counts) <= buckets and distinct <= 1.05 * len(counts) else _outstanding(counts, buckets)
    )
    rest = sorted(item for item in counts.items() if item[0] not in common)
    unseen = max(1.0, (distinct - len(common)) / max(len(rest), 1))
    numbers = _by_width(rest, buckets) if kind == "equi_width" else None
    groups = itertools.groupby(zip(numbers or _by_depth(rest, buckets), rest, strict=True), key=lambda pair: pair[0])
    filled = [[item for _, item in group] for _, group in groups]
    return Histogram(
        {value: count / len(sample) for value, count in common.items()},
        tuple(Bucket(b[0][0], b[-1][0], sum(n for _, n in b) / len(sample), len(b) * unseen) for b in filled),
    )


def _outstanding(counts: Counter[Any], most: int) -> dict[Any, int]:
    """The values seen more often than chance would explain if all were equally frequent."""
    mean = counts.total() / max(len(counts), 1)
    return {value: count for value, count in counts.most_common(most) if count > mean + 5 * math.sqrt(mean)}


def _by_depth(values: list[tuple[Any, int]], buckets: int) -> list[int]:
    before = [0, *itertools.accumulate(count for _, count in values)]
    return [rows * buckets // before[-1] for rows in before[:-1]]


def _by_width(values: list[tuple[Any, int]], buckets: int) -> list[int] | None:
    """None for values with no distance between them, such as text."""
    places = [place for value, _ in values if (place := as_number(value)) is not None]
    if len(places) < max(len(values), 2):
        return None
    return [min(int((place - places[0]) / (places[-1] - places[0] or 1) * buckets), buckets - 1) for place in places]


def matching(left: Histogram, right: Histogram, other_values: float) -> float:
    """The share of all pairs of rows that are equal. `other_values` is how many the buckets hold."""
    common = sum(left.equal_to(value) * right.equal_to(value) for value in left.common.keys() | right.common.keys())
    return common + left.bucketed * right.bucketed / max(other_values, 1.0)
