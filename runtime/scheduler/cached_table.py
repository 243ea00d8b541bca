"""A cached table: the partitions of a query, as a table that later plans can read."""

from collections.abc import Sequence

import polars as pl

from sqlmr.compiler.catalog import Field, Partitioning
from sqlmr.compiler.planner.plan import Plan
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.scheduler.partitions import Partitions
from sqlmr.runtime.sources.session_table import FrameSplit
from sqlmr.runtime.sources.table import BaseTable, Range


class CachedTable(BaseTable):
    """`plan` gave the `partitions`. `names` are those of its fields in them, and `sample` has some of its rows."""

    def __init__(
        self, name: str, fields: tuple[Field, ...], plan: Plan, partitions: Partitions, sample: pl.DataFrame
    ) -> None:
        super().__init__(name, fields, partitions.rows)
        self.partitions, self.names, self._sample_rows = partitions, tuple(map(name_of, plan.columns)), sample
        keys = [next((n for n, column in enumerate(plan.columns) if column in equal), -1) for equal in plan.hashed]
        self.partitioning = Partitioning(partitions.count, () if -1 in keys else tuple(keys), plan.bounds)
        self.access = "cached"

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        """Only for statistics: tasks read the partitions themselves."""
        return FrameSplit(self._sample_rows[start:stop, list(positions) or [0]])

    def _sample_ranges(self, runs: int, rows: int) -> list[Range]:
        return [(0, min(runs * rows, self._sample_rows.height))]

    def width(self, position: int) -> float:
        column = self._sample_rows.to_series(position)
        return max(self.fields[position].type.width, column.estimated_size() / max(len(column), 1))
