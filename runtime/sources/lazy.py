"""Lazy tables: those whose rows another library computes anew for each query, in partitions of its own.

Nothing is known of their rows at first. A query that needs estimates is planned once from guesses, which shows the
columns that it reads, and again from a sample of those columns.
"""

import abc
import contextlib
import copy
import functools
import math
import operator
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Aggregate, Join, Scan, Sort, Window
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.catalog import ColumnStatistics, Field, Partitioning
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.settings import Resources
from sqlmr.errors import DataError, SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.sizes import size_of
from sqlmr.runtime.sources.columns import UnreadableField
from sqlmr.runtime.sources.samples import Findings
from sqlmr.runtime.sources.table import BaseTable, even_ranges

# The guesses are high, so that the plan measures its stages and a LIMIT stops early.
_GUESSED_PARTITION_ROWS = 1_000_000
_FEWEST_GUESSED_ROWS = 25_000_000
GUESSED_PARTITION_BYTES = 64_000_000
_LONGEST_PUSHED_LIST = 32

RUN_ROWS = 2048
RUNS = 12
_RUN_BYTES = 2_000_000


class PartitionSample(NamedTuple):
    """How many rows a partition has, and some of them."""

    rows: int
    values: pl.DataFrame


class LazyTable(BaseTable):
    """Its `rows` are an estimate, and a task reads whole partitions.

    A `condition` is the part of a query's filter that the library applies itself. The query applies it again.
    """

    is_repeatable = False

    def __init__(
        self, name: str, fields: tuple[Field, ...], partitions: int, resources: Callable[[], Resources]
    ) -> None:
        super().__init__(name, fields, 0)
        self._resources = resources
        self.origin, self.identity, self.source = uuid.uuid4().hex, ("all",), "guessed"
        self.condition: Scalar | None = None
        self._positions: Mapping[Column, int] = {}
        self._registered: Self | None = None
        self._tried: frozenset[int] = frozenset()
        self._is_sampled_whole = False
        self._guess(partitions)

    @property
    def needs_cluster(self) -> bool:
        """Whether even a tiny query on it must run on the workers."""
        return False

    @abc.abstractmethod
    def _sample_partitions(self, positions: Sequence[int]) -> list[PartitionSample]:
        """Of as many partitions as are cheap to compute, which may be none."""

    def _can_push(self, position: int, comparison: str) -> bool:
        """Whether the library compares the field to a constant as SQL does, or keeps more rows."""
        return False

    def prepare(self, positions: set[int], *, needs_estimates: bool) -> bool:
        """Learn what a query on some fields should be planned from. Returns whether that was news."""
        readable = {position for position in positions if not isinstance(self.fields[position], UnreadableField)}
        if not needs_estimates or readable <= self._tried:
            return False
        self._tried |= readable  # all are sampled again, since a filter on several needs them from the same rows
        wanted = sorted(self._tried)
        with contextlib.suppress(SourceError, DataError):  # the query raises it again, unless it prunes those rows away
            self._learn(wanted, self._sample_partitions(wanted))
        return True

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        raise AssertionError("its rows have no fixed places")

    def narrowed(self, condition: Scalar, positions: Mapping[Column, int]) -> Self | None:
        simple = _simple_part(condition, lambda column, comparison: self._can_push(positions[column], comparison))
        if simple is None:
            return None
        table = self._variant()
        table.condition, table._positions = simple, positions
        table.access = f"filter pushed down on {', '.join(sorted(column.name for column in simple.columns))}"
        return table

    def width(self, position: int) -> float:
        kind, sample = self.fields[position].type, self._samples.get(position)
        if sample is None or sample.is_empty() or not kind.varies_in_width:
            return kind.width
        return size_of(sample.to_frame()) / len(sample)

    def statistics(self, position: int) -> ColumnStatistics:
        is_known = position in self._samples or position in self._statistics
        return super().statistics(position) if is_known else ColumnStatistics(max(self.rows, 1))

    def _sample_shape(self) -> tuple[int, int]:
        return max(map(len, self._samples.values()), default=0), RUNS

    def _read_sample(self, position: int) -> dict[int, pl.Series]:
        """Only `prepare` computes any."""
        return {}

    def _variant(self) -> Self:
        """A copy for one scan to change."""
        table = copy.copy(self)
        table._registered = self._registered or self
        return table

    def _is_own_sample(self) -> bool:
        return self._is_sampled_whole

    def _guess(self, partitions: int) -> None:
        self._partitions, self.partitioning = partitions, Partitioning(max(partitions, 1))
        self.rows = max(partitions * _GUESSED_PARTITION_ROWS, _FEWEST_GUESSED_ROWS)

    def _learn(self, positions: Sequence[int], samples: Sequence[PartitionSample]) -> None:
        """A partition that was not sampled is taken to be as large as the largest that was."""
        counts, others = [sample.rows for sample in samples], self._partitions - len(samples)
        if not counts or (others and not any(counts)):
            return
        values = pl.concat([sample.values for sample in samples], rechunk=True)
        self.rows = sum(counts) + others * max(counts)
        self._samples, self._is_sampled_whole = dict(zip(positions, values, strict=True)), values.height == self.rows
        self._findings = Findings()
        self.source = "sampled" if self.source == "guessed" else self.source

    def _partitions_per_task(self, task_bytes: float) -> int:
        """As many as fit in so many bytes, and leave no worker without a task."""
        row_bytes = sum(map(self.width, self._samples))
        size = row_bytes * self.rows / max(self._partitions, 1) if self._samples else GUESSED_PARTITION_BYTES
        return max(1, min(int(task_bytes / max(size, 1)), math.ceil(self._partitions / self._resources().total_slots)))

    def _translated(self, condition: Scalar, column_at: Callable[[int], Any], constant: Callable[..., Any]) -> Any:
        """A simple condition for a library that overloads Python's operators. `constant` takes a value and field."""
        match condition:
            case Call("and" | "or" as name, terms):
                translated = (self._translated(term, column_at, constant) for term in terms)
                return functools.reduce(operator.and_ if name == "and" else operator.or_, translated)
            case Call(name, (Column() as column, Literal(value))):
                position = self._positions[column]
                return logic.COMPARISONS[name](column_at(position), constant(value, position))
        raise AssertionError(condition)


def lazy_scans(plan: Plan) -> list[tuple[LazyTable, Sequence[int]]]:
    """Each table as it was registered, with the fields that are read."""
    scans = (node for stage in plan.stages for node in stage.root.walk() if isinstance(node, Scan))
    return [(table._registered or table, s.positions) for s in scans if isinstance(table := s.table, LazyTable)]


def prepare_tables(plan: Plan) -> bool:
    """Returns whether the query is worth planning again. One that only streams its rows needs no estimates."""
    wanted: dict[LazyTable, set[int]] = defaultdict(set)
    for table, positions in lazy_scans(plan):
        wanted[table].update(positions or [0])
    needs_estimates = bool(wanted) and any(
        isinstance(node, Join | Sort | Window) or (isinstance(node, Aggregate) and node.keys)
        for stage in plan.stages
        for node in stage.root.walk()
    )
    news = [table.prepare(positions, needs_estimates=needs_estimates) for table, positions in wanted.items()]
    return any(news)


def spaced(count: int, wanted: int) -> list[int]:
    """Evenly spaced places among so many."""
    return [start for start, _ in even_ranges(count, min(count, wanted))] if count else []


def sample_of(rows: int, runs: int, read: Callable[[int, int], pl.DataFrame]) -> PartitionSample:
    """So many runs of a partition's rows, or all if there are no more. `read` gives a range of them."""
    first = read(0, min(rows, 16))
    length = max(1, min(RUN_ROWS, _RUN_BYTES * first.height // max(size_of(first), 1)))
    ranges = [(0, rows)] if rows <= runs * length else [(start, start + length) for start in spaced(rows, runs)]
    # Through IPC, or the sample would keep the whole partition that it was cut from.
    encoded = pl.concat([read(*each) for each in ranges]).write_ipc_stream(None)
    return PartitionSample(rows, pl.read_ipc_stream(encoded.getvalue()))


def _simple_part(condition: Scalar, can_push: Callable[[Column, str], bool]) -> Scalar | None:
    """Comparisons of columns to constants, joined by AND and OR, which every row that meets the condition meets."""
    match condition:
        case Call("and", terms):
            parts = [part for term in terms if (part := _simple_part(term, can_push))]
            return logic.all_of(parts) if parts else None
        case Call("or", terms):
            parts = [part for term in terms if (part := _simple_part(term, can_push))]
            return logic.any_of(parts) if len(parts) == len(terms) else None
        case Call("in", (Column() as column, Literal(tuple(values)))) if 0 < len(values) <= _LONGEST_PUSHED_LIST:
            tests = (Call("=", (column, Literal(value, column.type)), condition.type) for value in values)
            return _simple_part(logic.any_of(tests), can_push)
        case Call(name, (Column() as column, Literal(value))) if name in logic.COMPARISONS and can_push(column, name):
            # SQL's NaN is above every number and equal to itself, and the libraries' is neither.
            keeps_nan = column.type.is_float and (name in (">", ">=", "<>") or value != value)
            return None if value is None or keeps_nan else condition
    return None
