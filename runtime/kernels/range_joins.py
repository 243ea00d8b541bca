"""The range join: finds the pairs that satisfy two inequalities by sorting one side and searching it.

Each inequality is packed, behind the join's keys, into one integer a side. The first then says that the left keys are
at most the right ones, and the second that they are at least those, so that both together imply equal keys.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.relations import Inequality, Join
from sqlmr.compiler.algebra.scalars import Column, Scalar, SortKey
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.frame_statistics import Integers
from sqlmr.runtime.kernels.ordering import comparable, operand, search

# How many candidates may be tested for each row and each certain match, before Polars' inequality join is faster.
_MOST_WASTE = 16
_PAIRS_AT_ONCE = 131_072


class _Side(NamedTuple):
    """Two rows match if each one's `low` is below the other's `high`, or equals it where `low_may_tie` says so."""

    rows: pl.DataFrame
    low: pl.Series
    high: pl.Series
    low_may_tie: bool


def packed_sides(
    node: Join, left: pl.DataFrame, right: pl.DataFrame, inequality: Inequality | None, *, left_is_less: bool
) -> tuple[pl.Series, pl.Series]:
    """The keys and an inequality's operands as integers, such that the inequality puts the chosen side first."""
    pairs: list[tuple[Scalar, Scalar]] = [(key.left, key.right) for key in node.keys]
    order = [SortKey(Column("key", value.type)) for value, _ in pairs]
    if inequality:
        pairs.append((inequality.left, inequality.right))
        order.append(SortKey(Column("bound", inequality.left.type), descending=inequality.is_less != left_is_less))
    names = [name_of(key.value) for key in order if isinstance(key.value, Column)]

    def operands(rows: pl.DataFrame, values: Sequence[Scalar]) -> pl.DataFrame:
        return rows.select(operand(value).alias(name) for name, value in zip(names, values, strict=True))

    if not pairs:
        return pl.zeros(left.height, pl.Int32, eager=True), pl.zeros(right.height, pl.Int32, eager=True)
    left_values, right_values = zip(*pairs, strict=True)
    both = comparable(operands(right, right_values), operands(left, left_values), order)
    return both.slice(right.height), both.head(right.height)


def has_match(node: Join, left: pl.DataFrame, right: pl.DataFrame) -> pl.Series:
    """For each left row, whether any right row satisfies the keys and the bounds. No pair is formed."""
    probing, other = _sides(node, left, _without_nulls(node, right, 1))
    start, end = _candidates(probing, _in_order(other))
    return (start < end) & left.select(_can_match(node, 0)).to_series()


def range_pairs(node: Join, left: pl.DataFrame, right: pl.DataFrame) -> pl.LazyFrame:
    """The pairs that satisfy the keys and the bounds. They may be many, so they only ever stream."""
    sides = _sides(node, _without_nulls(node, left, 0), _without_nulls(node, right, 1))
    small, large = sorted(sides, key=lambda side: side.rows.height)
    for probing, other in ((large, small), (small, large)):
        other = _in_order(other)
        start, end = _candidates(probing, other)
        if other.low.is_sorted():  # then every candidate matches
            return _expanded(probing.rows, other.rows, start, end)
        certain = (search(other.low.sort(), probing.high, after_ties=other.low_may_tie) - start).clip(0).sum()
        if (end - start).sum() <= _MOST_WASTE * (certain + left.height + right.height):
            (first, second), matches = _named(probing, other)
            return _expanded(first, second, start, end).filter(matches)
    (first, second), matches = _named(*sides)
    return first.lazy().join(second.lazy(), how="cross").filter(matches)


def _can_match(node: Join, side: int) -> pl.Expr:
    strict = [(key.left, key.right) for key in node.keys if not key.nulls_match]
    pairs = [*strict, *[(bound.left, bound.right) for bound in node.bounds]]
    return pl.all_horizontal(operand(pair[side]).is_not_null() for pair in pairs)


def _without_nulls(node: Join, rows: pl.DataFrame, side: int) -> pl.DataFrame:
    return rows.filter(_can_match(node, side))


def _sides(node: Join, left: pl.DataFrame, right: pl.DataFrame) -> tuple[_Side, _Side]:
    first, second = node.bounds[0], node.bounds[1] if len(node.bounds) > 1 else None
    left_low, right_high = packed_sides(node, left, right, first, left_is_less=True)
    left_high, right_low = packed_sides(node, left, right, second, left_is_less=False)
    return (
        _Side(left, left_low, left_high, first.may_tie),
        _Side(right, right_low, right_high, second is None or second.may_tie),
    )


def _in_order(side: _Side) -> _Side:
    """Sorted by `high`."""
    if side.high.is_sorted():
        return side
    rows = side.rows.with_columns(low=side.low, high=side.high).lazy().sort("high").collect(engine="streaming")
    return _Side(rows.drop("low", "high"), rows["low"], rows["high"], side.low_may_tie)


def _candidates(probing: _Side, other: _Side) -> tuple[pl.Series, pl.Series]:
    """For each probing row, the shortest run of sorted rows that starts at a possible match and holds all matches.

    Before the run, `high` is too low. After it, even the least `low` that is still to come is too high.
    """
    start = search(other.high, probing.low, after_ties=not probing.low_may_tie)
    end = search(other.low.cum_min(reverse=True), probing.high, after_ties=other.low_may_tie)
    return start, end.clip(start)


def _named(one: _Side, other: _Side) -> tuple[list[pl.DataFrame], pl.Expr]:
    """Both sides' rows with their packed bounds as columns, and the condition on those."""
    lows, highs = (temporary(), temporary()), (temporary(), temporary())
    frames, terms = [], []
    for side, low, high, others_high in zip((one, other), lows, highs, reversed(highs), strict=True):
        frames.append(side.rows.with_columns(side.low.alias(low), side.high.alias(high)))
        terms.append(pl.col(low) <= pl.col(others_high) if side.low_may_tie else pl.col(low) < pl.col(others_high))
    return frames, terms[0] & terms[1]


def _expanded(probing: pl.DataFrame, other: pl.DataFrame, start: pl.Series, end: pl.Series) -> pl.LazyFrame:
    """Each probing row beside the other rows from its `start` to its `end`."""

    def gathered(values: pl.Series, rows: str) -> pl.Expr:
        whole = values.rechunk()
        return (
            pl.col(rows).map_batches(lambda at: whole.gather(at), values.dtype, is_elementwise=True).alias(values.name)
        )

    schema = pl.Schema({"probing": pl.Int64, "other": pl.Int64})
    pairs = from_batches(lambda: _row_numbers(start.to_numpy(), end.to_numpy()), schema)
    return pairs.select(*[gathered(each, "probing") for each in probing], *[gathered(each, "other") for each in other])


def _row_numbers(start: Integers, end: Integers) -> Iterator[pl.DataFrame]:
    """The two rows of each pair, a bounded number of pairs at a time."""
    pairs_through = (end - start).cumsum()
    total = int(pairs_through[-1]) if len(start) else 0
    for first in range(0, total, _PAIRS_AT_ONCE):
        stop = min(first + _PAIRS_AT_ONCE, total)
        low, high = pairs_through.searchsorted([first, stop - 1], "right")
        counts = np.diff(pairs_through[low : high + 1].clip(first, stop), prepend=first)
        probing = np.arange(low, high + 1)
        other = np.arange(first, stop) + (end[probing] - pairs_through[probing]).repeat(counts)
        yield pl.DataFrame({"probing": probing.repeat(counts), "other": other})
