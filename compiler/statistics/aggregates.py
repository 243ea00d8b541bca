"""What is believed about the values that aggregates and window functions give."""

import math
from collections.abc import Callable

from sqlmr.compiler.algebra.scalars import AggregateCall, Scalar, WindowCall
from sqlmr.compiler.functions.windows import FRAMED, RANKS
from sqlmr.compiler.statistics.columns import ColumnEstimate, unknown

_PICKING = ("min", "max", "first", "last", "mode", "quantile")
_DEVIATIONS = 3  # from the mean, within which nearly all groups' counts and sums lie


def of_aggregate(
    call: AggregateCall, rows: float, groups: float, value: Callable[[Scalar], ColumnEstimate]
) -> ColumnEstimate:
    """Rows are taken to fall into the groups at random."""
    size = rows / groups
    if call.name == "count":
        # Different counts add up to no more than the rows.
        distinct = min(groups, 4 * size + 10, math.sqrt(2 * rows) + 1)
        return _around(size, math.sqrt(max(size - 1, 0)), distinct, least=0 if call.args else 1)
    if call.name in _PICKING and call.type == call.args[0].type:
        taken = value(call.args[0])
        extreme = 1 / size if call.name in ("min", "max") else 0.0
        return ColumnEstimate(min(taken.distinct, groups), taken.domain, 0.0, taken.low, taken.high, extreme=extreme)
    if call.name in ("sum", "sum_counts") and (taken := value(call.args[0])).low is not None and taken.high is not None:
        mean, variance = (taken.low + taken.high) / 2, (taken.high - taken.low) * (taken.high - taken.low) / 12
        deviation, least = math.sqrt(size * (variance + mean * mean)), taken.low if taken.low >= 0 else -math.inf
        distinct = min(groups, 2 * _DEVIATIONS * deviation + 1) if call.type.is_integer else groups
        if math.isfinite(deviation):
            return _around(size * mean, deviation, distinct, least)
    return unknown(groups)


def of_window(
    call: WindowCall, rows: float, partitions: float, value: Callable[[Scalar], ColumnEstimate]
) -> ColumnEstimate:
    size = max(rows / partitions, 1.0)
    if call.name in RANKS or (call.name == "count" and not call.frame.is_whole):
        return ColumnEstimate(size, size, 0.0, 1.0, size)
    if call.name in ("lag", "lead", *FRAMED):
        taken = value(call.args[0])
        return ColumnEstimate(taken.distinct, taken.domain, max(taken.null_fraction, 1 / size), taken.low, taken.high)
    if call.frame.is_whole:
        return of_aggregate(call.aggregate, rows, partitions, value)
    if call.name == "sum" and call.type.is_integer and (taken := value(call.args[0])).high is not None:
        distinct = min(rows, size * max(abs(taken.high), abs(taken.low or 0)) + 1)
        return ColumnEstimate(distinct, distinct)
    return unknown(rows)


def _around(mean: float, deviation: float, distinct: float, least: float) -> ColumnEstimate:
    low, high = max(mean - _DEVIATIONS * deviation, least), mean + _DEVIATIONS * deviation
    return ColumnEstimate(distinct, distinct, 0.0, min(low, high), high)
