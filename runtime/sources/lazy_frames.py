"""A Polars LazyFrame as a table. It is the start of a task's pipeline, so Polars pushes columns and filters into it."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.settings import Resources
from sqlmr.errors import SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import imported
from sqlmr.runtime.sources.columns import check_readable, field_names, field_of
from sqlmr.runtime.sources.lazy import RUN_ROWS, RUNS, LazyTable, PartitionSample, sample_of
from sqlmr.runtime.sources.table import collected


def has_work(frame: pl.LazyFrame) -> bool:
    """Whether it is more than `DataFrame.lazy()` gave."""
    try:
        return not frame.explain(optimized=False).startswith("DF [")
    except (pl.exceptions.PolarsError, OSError):
        return True


@dataclass(frozen=True)
class _PipelineSplit:
    table: str
    rows: pl.LazyFrame

    def read(self) -> pl.LazyFrame:
        return self.rows

    def check(self) -> None:
        """It is called while a failure is raised. One of Polars' is the user's to mend, unlike in other pipelines."""
        if isinstance(error := sys.exception(), pl.exceptions.PolarsError):
            raise SourceError(f'Polars could not compute "{self.table}": {error}')


class LazyFrameTable(LazyTable):
    """It has one partition: two runs of a pipeline may order their rows differently, so no slices of it are taken."""

    def __init__(self, name: str, frame: pl.LazyFrame, resources: Callable[[], Resources]) -> None:
        self._frame, schema, source = frame, frame.collect_schema(), f'"{name}"'
        self._dtypes = schema.dtypes()
        names = field_names(schema.names(), source)
        fields = tuple(field_of(each, dtype, source) for each, dtype in zip(names, self._dtypes, strict=True))
        super().__init__(name, fields, 1, resources)

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        return [_PipelineSplit(self.name, self._selected(positions))]

    def _selected(self, positions: Sequence[int]) -> pl.LazyFrame:
        check_readable(self.fields[position] for position in positions)
        columns = [
            imported(pl.nth(p), self._dtypes[p], f'"{self.name}"').alias(str(n)) for n, p in enumerate(positions)
        ]
        return self._frame.select(columns) if columns else self._frame

    def _sample_partitions(self, positions: Sequence[int]) -> list[PartitionSample]:
        first = self._collected(self._selected(positions).head(RUNS * RUN_ROWS))
        rows = first.height if first.height < RUNS * RUN_ROWS else self._collected(self._frame.select(pl.len())).item()
        return [sample_of(first.height, RUNS, lambda start, stop: first[start:stop])._replace(rows=rows)]

    def _collected(self, rows: pl.LazyFrame) -> pl.DataFrame:
        return collected(_PipelineSplit(self.name, rows))
