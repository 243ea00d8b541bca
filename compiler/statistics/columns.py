"""What is believed about the values of a column, and the formulas that combine such beliefs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.statistics.histograms import Histogram, matching
from sqlmr.compiler.statistics.samples import Sample, Source
from sqlmr.compiler.statistics.sketches import Sketch, containment

# Values fill their range, so that a part of the range has that part of them, if they are this share of its numbers.
_DENSE = 0.05
_CHANCE_BURST = 2.0  # a column of a few values has such runs in any order


class Pool(NamedTuple):
    """The values of a column are among so many `distinct` ones, in the `rows` of one shared plan."""

    plan: Hashable
    distinct: float
    rows: float


class ColumnEstimate(NamedTuple):
    """`domain` is how many values the column could have had, before filters on other columns thinned them.

    Columns with one `origin` come from the same rows, of which there were `origin_rows` and are now
    `origin_left`, so together they have no more combinations than that.

    A group's least or greatest value has the share of the group's rows that are so `extreme`.
    """

    distinct: float
    domain: float
    null_fraction: float = 0.0
    low: float | None = None
    high: float | None = None
    origin: Hashable = None
    origin_rows: float = math.inf
    origin_left: float = math.inf
    histogram: Histogram | None = None
    sketch: Sketch | None = None
    clustered: bool = False
    source: Source | None = None
    pool: Pool | None = None
    burst: float = 1.0
    extreme: float = 0.0

    def thinned(self, rows: float, kept: float, burst: float = 1.0) -> ColumnEstimate:
        """After keeping `kept` of `rows` rows at random, in runs of so many neighbours."""
        if kept >= rows:
            return self
        together = min(burst, self.burst, kept, rows / max(self.distinct, 1))
        rows, kept = (rows / together, kept / together) if together > _CHANCE_BURST else (rows, kept)
        left = survivors(min(self.origin_left, rows), rows, kept)
        return self._replace(distinct=survivors(min(self.distinct, rows), rows, kept), origin_left=left)


def unknown(rows: float) -> ColumnEstimate:
    return ColumnEstimate(rows, rows)


def survivors(values: float, rows: float, kept: float) -> float:
    """How many of so many equally frequent values are left among a random part of the rows."""
    values = max(values, 1.0)
    return max(1.0, values * -math.expm1(rows / values * math.log1p(-kept / rows))) if kept < rows else values


def combinations(columns: Sequence[ColumnEstimate], *, domain: bool = False) -> float:
    """How many different combinations the columns have, or with `domain` could have had."""
    if len(columns) == 1:
        return max(1.0, columns[0].domain if domain else columns[0].distinct)
    by_origin: dict[Hashable, tuple[float, float]] = {}
    for place, column in enumerate(columns):
        origin = place if column.origin is None else column.origin
        own, rows = (column.domain, column.origin_rows) if domain else (column.distinct, column.origin_left)
        product, most = by_origin.get(origin, (1.0, 1.0))
        by_origin[origin] = min(product * own, 1e30), max(most, rows, own)
    return max(1.0, min(math.prod(map(min, by_origin.values())), 1e30))


def _common_sample(columns: Sequence[ColumnEstimate]) -> tuple[Sample, frozenset[Scalar]] | None:
    """The sample and the values in it, of columns that come from the same rows."""
    first, sources = columns[0], [column.source for column in columns if column.source]
    if len(sources) < len(columns) or any(column.origin != first.origin for column in columns):
        return None
    return min((s.sample for s in sources), key=lambda sample: sample.height), frozenset(s.value for s in sources)


def sampled_combinations(columns: Sequence[ColumnEstimate]) -> float:
    """Of columns with one origin. Their sample shows if some follow from the others."""
    most, fewest = combinations(columns), max(column.distinct for column in columns)
    if fewest > 0.9 * most or not (common := _common_sample(columns)):
        return most
    sample, values = common
    if not (found := sample.combinations(values)):
        return most
    return max(fewest, min(most, survivors(found, sample.rows, max(column.origin_left for column in columns))))


def _sampled_domain(columns: Sequence[ColumnEstimate]) -> float | None:
    """How many combinations they have in their table, if they are of one."""
    common = _common_sample(columns)
    return common and common[0].unfiltered.combinations(common[1])


def within(column: ColumnEstimate, other: ColumnEstimate) -> float:
    """The share of a key's values that lie between the other side's least and greatest."""
    if column.low is None or column.high is None or other.low is None or other.high is None:
        return 1.0
    span = column.high - column.low + 1
    if not _DENSE * span <= column.domain <= 1.001 * span:
        return 1.0
    return max(min(column.high, other.high) - max(column.low, other.low) + 1, 1.0) / span


def key_values(
    left: Sequence[ColumnEstimate], left_rows: float, right: Sequence[ColumnEstimate], right_rows: float
) -> tuple[float, float, float]:
    """How many values a join key has on the left, on the right, and to draw both from."""
    if len(left) == 1:
        a, b = left[0], right[0]
        on_left, on_right = max(min(a.distinct, left_rows), 1.0), max(min(b.distinct, right_rows), 1.0)
        if a.pool and b.pool and a.pool.plan is b.pool.plan:
            return on_left, on_right, max(on_left, on_right, min(a.pool.distinct, b.pool.distinct))
        # Only the values in the range that both sides have can meet.
        in_a, in_b = within(a, b), within(b, a)
        # The smaller domain lies within the larger. Where their ranges are unknown, filters are taken to aim at it.
        common = (min if a.low is None or b.low is None else max)(a.domain * in_a, b.domain * in_b)
        return on_left, on_right, max(on_left * in_a, on_right * in_b, common, 1.0) / in_a / in_b
    if extreme := next((n for n, (a, b) in enumerate(zip(left, right, strict=True), 1) if a.extreme or b.extreme), 0):
        # The other keys find a row's group, and this one asks whether the row is the group's least or greatest.
        left, right = list(left), list(right)
        share = max(left.pop(extreme - 1).extreme, right.pop(extreme - 1).extreme)
        on_left, on_right, values = key_values(left, left_rows, right, right_rows)
        return on_left, on_right, values / share
    # A foreign key of several columns has no more values than the table that it points to. Samples say which.
    common = min(combinations(left, domain=True), combinations(right, domain=True))
    if (in_left := _sampled_domain(left)) and (in_right := _sampled_domain(right)):
        common = max(min(in_left, math.prod(a.domain for a in left)), min(in_right, math.prod(b.domain for b in right)))
    pools = [a.pool for a, b in zip(left, right, strict=True) if a.pool and b.pool and a.pool.plan is b.pool.plan]
    if len(pools) == len(left):
        common = min(common, math.prod(pool.distinct for pool in pools), max(pool.rows for pool in pools))
    on_left, on_right = min(combinations(left), left_rows, common), min(combinations(right), right_rows, common)
    return on_left, on_right, max(common, 1.0)


def match_fraction(
    left: Sequence[ColumnEstimate], left_rows: float, right: Sequence[ColumnEstimate], right_rows: float
) -> float:
    """The share of all pairs of rows whose keys are equal."""
    if not left:
        return 1.0
    values = key_values(left, left_rows, right, right_rows)[2]
    if len(left) > 1:
        return 1 / values
    a, b = left[0], right[0]
    overlap = containment(a.sketch, b.sketch) if a.sketch and b.sketch else 1.0
    if a.histogram and b.histogram:
        return matching(a.histogram, b.histogram, max(a.domain, b.domain) / overlap)
    values = values * min(within(a, b), within(b, a)) if overlap < 1 else values  # the sketches have seen the ranges
    return overlap * (1 - a.null_fraction) * (1 - b.null_fraction) / values
