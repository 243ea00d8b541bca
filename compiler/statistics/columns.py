"""What is believed about the values of a column, and the formulas that combine such beliefs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sqlmr.compiler.statistics.histograms import Histogram, matching
from sqlmr.compiler.statistics.sketches import Sketch, containment


class ColumnEstimate(NamedTuple):
    """`domain` is how many values the column could have had, before filters on other columns thinned them.

    Columns with one `origin` come from the same rows, of which there were `origin_rows` and are now
    `origin_left`, so together they have no more combinations than that.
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

    def thinned(self, rows: float, kept: float) -> ColumnEstimate:
        """After keeping `kept` of `rows` rows at random."""
        if kept >= rows:
            return self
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
    by_origin: dict[Hashable, float] = {}
    for place, column in enumerate(columns):
        origin = place if column.origin is None else column.origin
        own, most = (column.domain, column.origin_rows) if domain else (column.distinct, column.origin_left)
        by_origin[origin] = min(by_origin.get(origin, 1.0) * own, max(most, own), 1e30)
    return max(1.0, min(math.prod(by_origin.values()), 1e30))


def key_values(
    left: Sequence[ColumnEstimate], left_rows: float, right: Sequence[ColumnEstimate], right_rows: float
) -> tuple[float, float, float]:
    """How many values a join key has on the left, on the right, and to draw both from."""
    on_left, on_right = min(combinations(left), left_rows), min(combinations(right), right_rows)
    common = min(combinations(left, domain=True), combinations(right, domain=True))
    if len(left) > 1:
        # A foreign key of several columns has no more values than the table that it points to.
        sizes = [min(combinations(side, domain=True), 1e30) for side in (left, right)]
        on_left, on_right = min(on_left, *sizes), min(on_right, *sizes)
    return on_left, on_right, max(on_left, on_right, common, 1.0)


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
    return overlap * (1 - a.null_fraction) * (1 - b.null_fraction) / values
