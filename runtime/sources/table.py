"""What all tables have in common: statistics from a sample, and even shares for tasks."""

import abc
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.catalog import ColumnStatistics, Field, PlainTable, Storage
from sqlmr.compiler.statistics.samples import sampled_column
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.sources.pruning import can_prune
from sqlmr.runtime.sources.samples import Findings, RowSample

Range = tuple[int, int]

# A table of up to _WHOLE_SAMPLE rows is its own sample. A larger one gives runs of rows, from its start to its end.
_WHOLE_SAMPLE = 100_000
_RUNS = 12
_RUN_ROWS = 2048
SAMPLE_ROWS = _RUNS * _RUN_ROWS
_LARGEST_SAMPLE = 50_000_000
_WIDE_SAMPLE = 1_000_000


def even_ranges(rows: int, parts: int) -> list[Range]:
    return list(itertools.pairwise(rows * part // parts for part in range(parts + 1)))


def spread_out(last: int, count: int) -> list[int]:
    """So many evenly spaced numbers, from 0 to the last."""
    return [last * number // (count - 1) for number in range(count)]


def collected(*splits: Split) -> pl.DataFrame:
    """Some splits' rows, read here rather than in a task."""
    # To share one scan between two slices of a file, Polars would read all of it.
    apart = pl.QueryOptFlags(comm_subplan_elim=False)
    with translating_errors():
        try:
            return pl.concat([split.read() for split in splits]).collect(optimizations=apart)
        finally:
            for split in splits:
                split.check()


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
        self._findings = Findings()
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
        return collected(*[self.split(positions, *bounds) for bounds in ranges])

    def of_sources(self, sources: Sequence[str]) -> "BaseTable":
        """The rows of some of the sources in its identity."""
        raise NotImplementedError

    def pruned(self, condition: Scalar, positions: Mapping[Column, int]) -> "BaseTable | None":
        """Without the parts that cannot meet the condition, if there are any."""
        return None

    def narrowed(self, condition: Scalar, positions: Mapping[Column, int]) -> "BaseTable | None":
        return self.pruned(condition, positions)

    def indexed(self, condition: Scalar, positions: Mapping[Column, int]) -> Sequence["BaseTable"]:
        found = (path.rows_for(condition, positions) for path in self.paths if path.holds(list(positions.values())))
        return [table for table in found if table]

    def probed(self, position: int, wanted: Sequence[int], keys: float) -> "BaseTable | None":
        for path in self.paths:
            if path.key == position and can_prune(self.fields[position].type) and path.holds(wanted):
                rows = keys * (path.page_rows + self.rows / self.statistics(position).distinct)
                return ProbedTable(self, path, max(min(round(rows), self.rows), 1))
        return None

    def set_analysis(self, statistics: Sequence[ColumnStatistics]) -> None:
        """They go with this table, so a file that changes loses them."""
        self._statistics = {
            n: replace(known, clustered=self.statistics(n).clustered, burst=self.statistics(n).burst)
            for n, known in enumerate(statistics)
        }
        self.source = "analyzed"

    def statistics(self, position: int) -> ColumnStatistics:
        if position not in self._statistics:
            self._statistics[position] = self._describe(position)
        return self._statistics[position]

    def sample(self) -> RowSample | None:
        """Its columns are read as they are asked for."""
        height, runs = self._sample_shape()
        whole, spread = self._is_own_sample(), self._is_sampled_throughout()
        return RowSample(self._findings, self._sampled, runs, self.rows, height, whole, spread) if height else None

    def _sample_shape(self) -> tuple[int, int]:
        """How many rows the sample has, in how many runs."""
        return sum(stop - start for start, stop in self._sampled_rows()), _RUNS

    def _is_own_sample(self) -> bool:
        return self.rows <= _WHOLE_SAMPLE

    def _is_sampled_throughout(self) -> bool:
        return True

    def _is_wide(self, position: int) -> bool:
        """Whether a whole sample of the field would take long to read."""
        return self.width(position) * min(self.rows, _WHOLE_SAMPLE) > _LARGEST_SAMPLE

    def _sample_ranges(self, runs: int, rows: int) -> list[Range]:
        return [(start, start + rows) for start in spread_out(self.rows - rows, runs)]

    def _sampled_rows(self) -> list[Range]:
        return [(0, self.rows)] if self._is_own_sample() else self._sample_ranges(_RUNS, _RUN_ROWS)

    def _sampled(self, position: int) -> pl.Series | None:
        if position not in self._samples:
            self._samples |= self._read_sample(position)
        return self._samples.get(position)

    def _read_sample(self, position: int) -> dict[int, pl.Series]:
        """The sample of a field, and of any others that come cheap with it. A wide field gives only its first rows."""
        first = min(math.ceil(_WIDE_SAMPLE / self.width(position)), self.rows) if self._is_wide(position) else 0
        # Through IPC, or a sample of strings would keep all the pages that it was cut from.
        sample = (
            self.rows_in([position], [(0, first)] if first else self._sampled_rows()).write_ipc_stream(None).getvalue()
        )
        return {position: pl.read_ipc_stream(sample).to_series().rechunk()}

    def _describe(self, position: int) -> ColumnStatistics:
        kind, sample = self.fields[position].type, self.sample()
        known = sample and sample.statistics(sampled_column(position, kind))
        if not known:
            return ColumnStatistics(max(self.rows, 1))
        if known.low is None or not (bounds := self.bounds(position)):
            return known
        most = bounds[1] - bounds[0] + 1 if kind.is_integer else math.inf
        return replace(known, distinct=min(known.distinct, most), low=bounds[0], high=bounds[1])


class ProbedTable(BaseTable):
    """The large side of a join through an index. Which rows it reads is decided in the task."""

    def __init__(self, table: BaseTable, path: Path, rows: int) -> None:
        super().__init__(table.name, table.fields, rows)
        self._table, self._path = table, path
        self.access = f"through the index {path.name}: about {math.ceil(rows / path.page_rows):,} pages"

    def width(self, position: int) -> float:
        return self._table.width(position)

    def storage(self, positions: Sequence[int]) -> Storage:
        size, pages = self.rows * sum(map(self.width, positions)), math.ceil(self.rows / self._path.page_rows)
        return Storage("columns", size, size, 1, pages * len(positions), self._table.storage(positions).is_remote)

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
