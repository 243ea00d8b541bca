"""What all tables have in common: statistics from a sample, and even shares for tasks."""

import abc
import datetime as dt
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.catalog import ColumnStatistics, Field, PlainTable
from sqlmr.errors import DataError, Error, SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import where
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.sources.pruning import can_prune

Range = tuple[int, int]

# A table of up to _WHOLE_SAMPLE rows is its own sample. A larger one gives runs of rows from evenly spaced places.
_WHOLE_SAMPLE = 100_000
_RUNS = 12
_RUN_ROWS = 2048
SAMPLE_ROWS = _RUNS * _RUN_ROWS
_LARGEST_SAMPLE = 50_000_000
_MOST_SELECTIVITIES = 256
# An index is used if it reads at most this share of the rows. Its pages are short, so each row costs more.
_MOST_THROUGH_INDEX = 0.4


def even_ranges(rows: int, parts: int) -> list[Range]:
    return list(itertools.pairwise(rows * part // parts for part in range(parts + 1)))


def collected(split: Split) -> pl.DataFrame:
    """A split's rows, read here rather than in a task."""
    with translating_errors():
        try:
            return split.read().collect()
        finally:
            split.check()


def within_calendar(values: pl.Series) -> pl.Series:
    """Dates and timestamps that Python cannot hold, such as infinity, become the nearest that it can."""
    if values.dtype == pl.Date:
        return values.clip(dt.date.min, dt.date.max)
    return values.clip(dt.datetime.min, dt.datetime.max) if values.dtype == pl.Datetime("us") else values


class Path(Protocol):
    """Another way to a table's rows, by the field at `key`: an index."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> int: ...

    @property
    def page_rows(self) -> int: ...

    def holds(self, positions: Sequence[int]) -> bool: ...

    def rows_for(self, condition: Scalar, positions: Mapping[Column, int]) -> "BaseTable | None": ...


class BaseTable(PlainTable, abc.ABC):
    """A table as it is at one moment.

    Two with one `origin` have the same rows for each source that both their identities list.
    """

    origin = ""
    identity: tuple[str, ...] = ()
    paths: Sequence[Path] = ()

    def __init__(self, name: str, fields: tuple[Field, ...], rows: int) -> None:
        self.name = name
        self.fields = fields
        self.rows = rows
        self.source = "sampled"
        self.remarks: list[str] = []
        self._samples: dict[int, pl.Series] = {}
        self._selectivities: dict[Scalar, float | None] = {}
        self._statistics: dict[int, ColumnStatistics] = {}

    @abc.abstractmethod
    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        """Some fields of a range of rows."""

    @abc.abstractmethod
    def width(self, position: int) -> float: ...

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        """One split per task, of at most `most_rows` rows if that is not 0."""
        return [self.split(positions, *bounds) for bounds in even_ranges(self.rows, tasks)]

    def rows_in(self, positions: Sequence[int], ranges: Sequence[Range]) -> pl.DataFrame:
        """Some fields of a few ranges of rows, brought to the client."""
        return pl.concat([collected(self.split(positions, *bounds)) for bounds in ranges])

    def of_sources(self, sources: Sequence[str]) -> "BaseTable":
        """The rows of some of the sources in its identity."""
        raise NotImplementedError

    def pruned(self, condition: Scalar, positions: Mapping[Column, int]) -> "BaseTable | None":
        """Without the parts that cannot meet the condition, if there are any."""
        return None

    def narrowed(self, condition: Scalar, positions: Mapping[Column, int]) -> "BaseTable | None":
        best = self.pruned(condition, positions)
        for path in self.paths:
            found = path.rows_for(condition, positions) if path.holds(list(positions.values())) else None
            if found and found.rows <= _MOST_THROUGH_INDEX * (best or self).rows:
                best = found
        return best

    def probed(self, position: int, wanted: Sequence[int], keys: float) -> "BaseTable | None":
        for path in self.paths:
            rows = (
                keys * (path.page_rows + self.rows / self.statistics(position).distinct)
                if path.key == position
                else None
            )
            if (
                rows
                and can_prune(self.fields[position].type)
                and rows <= _MOST_THROUGH_INDEX * self.rows
                and path.holds(wanted)
            ):
                return ProbedTable(self, path, round(rows))
        return None

    def set_analysis(self, statistics: Sequence[ColumnStatistics]) -> None:
        """They go with this table, so a file that changes loses them."""
        self._statistics = {
            n: replace(known, clustered=self.statistics(n).clustered) for n, known in enumerate(statistics)
        }
        self.source = "analyzed"

    def statistics(self, position: int) -> ColumnStatistics:
        if position not in self._statistics:
            try:
                self._statistics[position] = self._describe(position)
            except (SourceError, DataError):  # the query raises it again, unless it prunes those rows away
                self._statistics[position] = ColumnStatistics(max(self.rows, 1))
        return self._statistics[position]

    def selectivity(self, condition: Scalar, positions: Mapping[Column, int]) -> float | None:
        """The last answers are kept, since many queries on a table share a filter."""
        key = condition.substitute({c: Column("", c.type, id=-positions[c]) for c in condition.columns})
        if (share := self._selectivities.get(key, math.nan)) is math.nan:
            if len(self._selectivities) >= _MOST_SELECTIVITIES:
                self._selectivities.clear()
            share = self._selectivities[key] = self._share_of_sample(condition, positions)
        return share

    def _share_of_sample(self, condition: Scalar, positions: Mapping[Column, int]) -> float | None:
        if not self.rows or not condition.columns or any(self._is_wide(positions[c]) for c in condition.columns):
            return None
        try:
            sample = pl.DataFrame({name_of(column): self._sample(positions[column]) for column in condition.columns})
            with translating_errors():
                hits = where(sample.lazy().with_row_index(), condition).select("index").collect().to_series()
        except Error:
            return None
        sorted_out = (hits // _RUN_ROWS).n_unique() < _RUNS / 2 and all(c.type != t.VARCHAR for c in condition.columns)
        return None if not self._is_own_sample() and sorted_out else max(len(hits), 0.5) / sample.height

    def _is_wide(self, position: int) -> bool:
        """Whether even a sample of the field is too large to hold."""
        return self.width(position) * min(self.rows, _WHOLE_SAMPLE) > _LARGEST_SAMPLE

    def _is_own_sample(self) -> bool:
        return self.rows <= _WHOLE_SAMPLE

    def _sample_ranges(self, runs: int, rows: int) -> list[Range]:
        return [(start, start + rows) for start, _ in even_ranges(self.rows, runs)]

    def _sampled_rows(self) -> list[Range]:
        return [(0, self.rows)] if self._is_own_sample() else self._sample_ranges(_RUNS, _RUN_ROWS)

    def _sample(self, position: int) -> pl.Series:
        if position not in self._samples:
            # Through IPC, or a sample of strings would keep all the pages that it was cut from.
            sample = self.rows_in([position], self._sampled_rows()).write_ipc_stream(None).getvalue()
            self._samples[position] = pl.read_ipc_stream(sample).to_series().rechunk()
        return self._samples[position]

    def _describe(self, position: int) -> ColumnStatistics:
        if self._is_wide(position):
            return ColumnStatistics(self.rows)
        kind, sample = self.fields[position].type, self._sample(position)
        nulls = sample.null_count() / max(len(sample), 1)
        low, high = None, None
        if kind.is_numeric or kind.is_timestamp or kind == t.DATE:
            values = within_calendar(sample)
            low, high = self.bounds(position) or (values.min(), values.max())
        distinct = sample.drop_nulls().n_unique() if self._is_own_sample() else self._distinct(sample)
        if kind.is_integer and low is not None and high is not None:
            distinct = min(distinct, high - low + 1)
        # Equal values are neighbours. A sample in which no two are equal says nothing of that.
        clustered = distinct > 1 and sample.rle_id()[-1] < min(1.1 * sample.n_unique(), 0.9 * len(sample))
        return ColumnStatistics(max(distinct, 1), nulls, low, high, clustered=clustered and distinct < self.rows / 1.5)

    def _distinct(self, sample: pl.Series) -> float:
        """Chao's estimate from the values that one run has and that two have, which sorted data does not fool."""
        run_rows = min(_RUN_ROWS, math.ceil(len(sample) / _RUNS))
        seen = pl.DataFrame({"value": sample, "run": pl.int_range(len(sample), eager=True) // run_rows})
        runs = seen.drop_nulls().unique().group_by("value").len()["len"]
        once, twice = int((runs == 1).sum()), int((runs == 2).sum())
        return min(len(runs) + once * (once - 1) / (2 * (twice + 1)), len(runs) * self.rows / len(sample))


class ProbedTable(BaseTable):
    """The large side of a join through an index. Which rows it reads is decided in the task."""

    def __init__(self, table: BaseTable, path: Path, rows: int) -> None:
        super().__init__(table.name, table.fields, rows)
        self._table, self._path = table, path
        self.access = f"through the index {path.name}: about {math.ceil(rows / path.page_rows):,} pages"

    def width(self, position: int) -> float:
        return self._table.width(position)

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        return Probe(self._path, self.fields[self._path.key].type, tuple(positions))


@dataclass(frozen=True)
class Probe:
    path: Path
    kind: t.Type
    positions: tuple[int, ...]
    keys: tuple[Any, ...] = ()

    def of_keys(self, keys: Sequence[Any]) -> "Probe":
        return replace(self, keys=tuple(keys))

    def read(self) -> pl.LazyFrame:
        key = Column("key", self.kind)
        condition = Call("in", (key, Literal(self.keys, t.list_of(self.kind))), t.BOOLEAN)
        found = self.path.rows_for(condition, {key: self.path.key})
        assert found
        return found.split(self.positions, 0, found.rows).read()

    def check(self) -> None:
        """An index's files never change."""
