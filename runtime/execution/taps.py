"""Taps watch the rows that each operator of a task gives. They count them for ANALYZE, or keep them for TRACE."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from sqlmr.compiler.algebra.relations import Leaf, Relation
from sqlmr.compiler.explain.actuals import Address
from sqlmr.compiler.planner.stages import Concat
from sqlmr.runtime.execution.batches import rows_of
from sqlmr.runtime.execution.program import TapKind, branch_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.shuffle.blocks import Buckets


@dataclass(frozen=True)
class Recording:
    """What the operators of the task `index` gave, and with their rows also the rows of each of its `buckets`."""

    index: int
    counts: dict[Address, int]
    rows: dict[Address, pl.DataFrame] = field(default_factory=dict)
    buckets: dict[int, pl.DataFrame] = field(default_factory=dict)


class _Count:
    """The highest row number so far. Unlike a sum, it stays right if a kernel reads its input twice."""

    def __init__(self) -> None:
        self._ends = [0]

    def __call__(self, numbers: pl.Series) -> pl.Series:
        self._ends += [last + 1 for last in numbers.tail(1)]
        return numbers.is_not_null()

    @property
    def rows(self) -> int:
        return max(self._ends)


class Taps:
    """`own` is the stage's tree of operators as the task `index` runs it."""

    def __init__(self, kind: TapKind, stage: Relation, own: Relation, index: int) -> None:
        self._kind, self._index = kind, index
        self._addresses = dict(_addresses(stage, own, index, ()))
        self._counts: dict[Address, list[_Count]] = defaultdict(list)
        self._rows: dict[Address, list[pl.DataFrame]] = defaultdict(list)

    def __call__(self, node: Relation, frame: pl.LazyFrame) -> pl.LazyFrame:
        """A leaf is not counted, since its filter could then no longer be applied as it is read."""
        if self._kind == "rows":
            self._rows[self._addresses[node]].append(rows := frame.collect())
            return rows.lazy()
        if isinstance(node, Leaf):
            return frame
        self._counts[self._addresses[node]].append(count := _Count())
        counted = pl.col(number := temporary()).map_batches(count, pl.Boolean, is_elementwise=True)
        return frame.with_row_index(number).filter(counted).drop(number)

    def recording(self, output: Buckets) -> Recording:
        if self._kind == "counts":
            return Recording(
                self._index, {at: sum(count.rows for count in parts) for at, parts in self._counts.items()}
            )
        rows = {at: pl.concat(parts) for at, parts in self._rows.items()}
        return Recording(self._index, {}, rows, {bucket: rows_of(blocks, None) for bucket, blocks in output.items()})


def _addresses(stage: Relation, own: Relation, index: int, address: Address) -> Iterator[tuple[Relation, Address]]:
    yield own, address
    if isinstance(stage, Concat):
        branch, index = branch_of(stage, index)
        yield from _addresses(stage.branches[branch], own.inputs[0], index, (*address, branch))
    else:
        for place, inputs in enumerate(zip(stage.inputs, own.inputs, strict=True)):
            yield from _addresses(*inputs, index, (*address, place))
