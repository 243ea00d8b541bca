"""Where each row of a sorted table stands: in its partition, among its peers, and in a frame."""

import copy
from functools import cached_property

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Bound, Column, Frame, Scalar, SortKey
from sqlmr.compiler.functions.windows import rows_ahead
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.ordering import equality_key, operand, places

_FAR = 1 << 40


def take(integers: pl.Series, positions: pl.Series) -> pl.Series:
    """`gather` without NULLs, in NumPy, which is faster at that."""
    return pl.Series(integers.to_numpy().take(positions.to_numpy()))


def clamp(positions: pl.Series, low: pl.Series, high: pl.Series) -> pl.Series:
    return pl.Series(np.minimum(np.maximum(positions.to_numpy(), low.to_numpy()), high.to_numpy()))


class Runs:
    """Consecutive rows with equal keys. Positions count from 0, and an end is one past the last row."""

    def __init__(self, rows: pl.DataFrame, keys: list[Scalar]) -> None:
        values = [equality_key(operand(key), key.type) for key in keys if isinstance(key, Column)]
        changes = [value.ne_missing(value.shift()) for value in values]
        self._begins = rows.select(pl.any_horizontal(pl.int_range(pl.len()) == 0, *changes)).to_series().to_numpy()

    @cached_property
    def number(self) -> pl.Series:
        """Which run each row is in."""
        return pl.Series(self._begins.astype(np.int64).cumsum() - 1)

    @cached_property
    def edges(self) -> pl.Series:
        """Where each run starts, and then where the last ends."""
        return pl.Series(np.append(np.flatnonzero(self._begins), len(self._begins)))

    @cached_property
    def start(self) -> pl.Series:
        return take(self.edges, self.number)

    @cached_property
    def end(self) -> pl.Series:
        return take(self.edges.slice(1), self.number)


class Layout:
    def __init__(self, rows: pl.DataFrame, partition: tuple[Scalar, ...], order: tuple[SortKey, ...]) -> None:
        self.rows = rows
        self.index = pl.int_range(rows.height, eager=True)
        self.partitions = Runs(rows, list(partition))
        self._keys = [*partition, *[key.value for key in order]]
        self._order = order
        self._spans: dict[Frame, tuple[pl.Series, pl.Series]] = {}

    @cached_property
    def peers(self) -> Runs:
        return Runs(self.rows, self._keys)

    def values(self, value: Scalar) -> pl.Series:
        return self.rows.with_columns(value=operand(value))["value"]

    def with_column(self, values: pl.Series) -> "Layout":
        extended = copy.copy(self)
        extended.rows = self.rows.with_columns(values)
        return extended

    def span(self, frame: Frame) -> tuple[pl.Series, pl.Series]:
        """Each row's frame, before any exclusion. An empty frame ends where it starts."""
        if frame not in self._spans:
            start, end = self._edge(frame.unit, frame.start, 0), self._edge(frame.unit, frame.end, 1)
            self._spans[frame] = start, clamp(end, start, self.partitions.end)
        return self._spans[frame]

    def _edge(self, unit: str, bound: Bound, past: int) -> pl.Series:
        """`past` is 1 for the end of a frame."""
        first, last = self.partitions.start, self.partitions.end
        if bound.unbounded:
            return last if past else first
        if unit == "RANGE" and bound.offset:
            return self._by_value(bound.offset, past)
        if unit != "ROWS" and not bound.offset:
            return self.peers.end if past else self.peers.start
        step = self._rows_ahead(bound) + past
        if unit == "ROWS":
            return clamp(self.index + step, first, last)
        edges = self.peers.edges
        return clamp(take(edges, (self.peers.number + step).clip(0, len(edges) - 1)), first, last)

    def _rows_ahead(self, bound: Bound) -> int | pl.Series:
        if (constant := rows_ahead(bound)) is not None:
            return max(-_FAR, min(constant, _FAR))
        assert bound.offset
        return self.values(bound.offset).clip(None, _FAR) * bound.side

    def _by_value(self, edge: Scalar, past: int) -> pl.Series:
        partition, value, key = Column("partition", t.BIGINT), Column("value", edge.type), self._order[0]
        own = checked(pl.lit(self.values(key.value)), key.value.type, edge.type)
        known = pl.select(pl.lit(self.partitions.number).alias(name_of(partition)), own.alias(name_of(value)))
        sought = known.with_columns(self.values(edge).alias(name_of(value)))
        return places(known, sought, [SortKey(partition), key.but(value=value)], after_ties=bool(past))
