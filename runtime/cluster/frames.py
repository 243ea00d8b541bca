"""A Dask DataFrame as a table.

On a cluster, a scan's tasks join the frame's own graph and depend on its partitions. So Dask computes each partition on
a worker, or finds it where it was persisted, runs the task there, and computes both again if that worker is lost.
"""

import contextlib
import functools
import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import dask
import pandas as pd
import polars as pl
import pyarrow as pa
from dask.dataframe.utils import UNKNOWN_CATEGORIES
from dask.typing import Key
from distributed import Client

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field, Partitioning
from sqlmr.compiler.functions.casts import mix
from sqlmr.compiler.settings import Resources
from sqlmr.errors import Error, SourceError
from sqlmr.runtime.cluster.clients import is_same_cluster, wait_for_arrival
from sqlmr.runtime.cluster.graphs import Graph, failure_of
from sqlmr.runtime.execution.context import TASK_CONTEXT
from sqlmr.runtime.execution.dependencies import Dependencies, Dependent
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.shuffle.blocks import concatenated
from sqlmr.runtime.sources.columns import check_readable, field_names, unreadable
from sqlmr.runtime.sources.frames import CONVERSION_ERRORS, compares_as_sql, converted
from sqlmr.runtime.sources.lazy import GUESSED_PARTITION_BYTES, RUNS, LazyTable, PartitionSample, sample_of, spaced
from sqlmr.runtime.sources.pandas_partitions import PartitionColumn, rows_of
from sqlmr.runtime.sources.placement import PlacedCall
from sqlmr.runtime.sources.session_table import no_rows
from sqlmr.runtime.sources.table import even_ranges

# A lazy frame's sample is computed once more by the query, so it takes one partition in so many, and only a few.
_PARTITIONS_PER_SAMPLED = 8
_MOST_SAMPLED = 3
_ROOTS_PER_SAMPLED = 3
# Partitions that share a task on a cluster may have to travel to it, so only small ones do.
_SHARED_TASK_BYTES = 16_000_000
_MOST_PER_TASK = 32
# The partitions in which a column of objects is looked for its first value, in rounds.
_TYPING_ROUNDS = (range(1), range(1, 5), range(5, 21))
# Dask moves a filter below some steps that change values, such as `astype`, and then loses rows. Not below these.
_SAFE_FOR_FILTERS = {
    *("ReadParquetPyarrowFS", "ReadParquetFSSpec", "FromPandas", "FromGraph"),
    *("Projection", "Filter", "EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or", "Isin"),
    *("Shuffle", "RearrangeByColumn", "SortValues", "Repartition"),
}


class Runner(Protocol):
    """What a frame's table asks of its session."""

    def resources(self) -> Resources: ...

    def frame_client(self) -> Client | None:
        """The client that computes frames. None if the threads of this process do."""

    def call_each(self, calls: Sequence[PlacedCall]) -> list[Any]:
        """Run calls on the workers, and give their values."""


@dataclass(frozen=True)
class _Partitions(Dependent):
    """Some partitions of a graph. Only their keys go to a worker."""

    graph: Graph | None
    keys: Sequence[Key]

    def dependencies(self) -> Dependencies | None:
        graph = self.graph
        return Dependencies(graph.table, graph.tasks, self.keys) if graph and graph.client else None

    def values(self) -> Sequence[Any]:
        given = TASK_CONTEXT.get().dependencies
        if self.graph and not all(key in given for key in self.keys):
            return self.graph.compute(self.keys)
        return [given[key] for key in self.keys]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "graph": None}


@dataclass(frozen=True)
class _PartitionSplit(_Partitions):
    columns: Sequence[PartitionColumn]

    def read(self) -> pl.LazyFrame:
        return concatenated([rows_of(partition, self.columns) for partition in self.values()]).lazy()

    def check(self) -> None:
        """Dask never changes a partition that it has computed."""


@dataclass(frozen=True)
class _PartitionCall(_Partitions):
    """Calls a function on its one partition."""

    function: Callable[[Any], Any]

    def __call__(self) -> Any:
        return self.function(*self.values())


class DaskTable(LazyTable):
    def __init__(self, name: str, frame: Any, runner: Runner) -> None:
        self._frame, self._runner = frame.to_frame() if frame.ndim == 1 else frame, runner
        self._labels, self._dtypes = list(self._frame.columns), list(self._frame.dtypes)
        self._has_plain_labels = self._frame.columns.is_unique and all(isinstance(each, str) for each in self._labels)
        self._takes_filters = self._has_plain_labels and all(
            type(step).__name__ in _SAFE_FOR_FILTERS for step in self._frame.expr.walk()
        )
        self._whole: Graph | None = None
        self._groups: list[list[int]] = []
        self._groups_by_worker: list[list[int]] = []
        self._by_worker: Callable[[], Self | None] = lambda: None
        names = field_names(map(str, self._labels), f'"{name}"')
        declared = [_declared_field(each, dtype, name) for each, dtype in zip(names, self._dtypes, strict=True)]
        fields = tuple(field or Field(each, t.NULL) for each, field in zip(names, declared, strict=True))
        super().__init__(name, fields, 1, runner.resources)
        if untyped := [position for position, field in enumerate(declared) if field is None]:
            self._type_by_values(untyped)

    @property
    def needs_cluster(self) -> bool:
        return self._whole is not None and self._whole.client is not None

    def prepare(self, positions: set[int], *, needs_estimates: bool) -> bool:
        """A persisted frame is cheap to sample, and its partitions may have moved since the last query."""
        before, graph = (self._groups, self._groups_by_worker), self._whole_graph()
        is_news = super().prepare(positions, needs_estimates=needs_estimates or graph.is_persisted)
        holders, size = self._holders(graph), self._task_size(graph)
        places = range(len(holders))
        self._groups = _grouped(places, holders, size)
        self._groups_by_worker = _grouped(sorted(places, key=holders.__getitem__), holders, size)
        self.partitioning, self._by_worker = Partitioning(max(len(self._groups), 1)), lambda: None
        return is_news or (self._groups, self._groups_by_worker) != before

    def in_any_order(self) -> Self | None:
        """All scans of a query get the same table, so that they can be merged."""
        if len(self._groups_by_worker) >= len(self._groups):
            return None
        if (table := self._by_worker()) is None:
            table = self._variant()
            table.read_worker_by_worker()
            self._by_worker = weakref.ref(table)
        return table

    def read_worker_by_worker(self) -> None:
        self._groups, self.partitioning = self._groups_by_worker, Partitioning(len(self._groups_by_worker))
        self.access = "worker by worker"

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        """Dask may fuse or prune partitions once it knows the columns and the filter, and some tasks then have none."""
        fields = [self.fields[position] for position in positions]
        check_readable(fields)
        graph, groups = self._graph(positions), self._groups
        if (len(groups), sum(map(len, groups))) != (tasks, len(graph.keys)):
            groups = [list(range(start, stop)) for start, stop in even_ranges(len(graph.keys), tasks) if start < stop]
        columns = self._columns(positions)
        splits: list[Split] = [_PartitionSplit(graph, [graph.keys[n] for n in each], columns) for each in groups]
        return splits + [no_rows(fields)] * (tasks - len(splits))

    def _whole_graph(self) -> Graph:
        client = self._runner.frame_client()
        if self._whole is None or self._whole.client is not client:
            with self._planning(client):
                graph = Graph(self.name, self._frame, client)
                _check_futures(graph)
            if self.source == "guessed":
                self._guess(len(graph.keys))
            self._whole = graph
        return self._whole

    def _graph(self, positions: Sequence[int]) -> Graph:
        """For some columns of the rows that meet the condition. A persisted frame's partitions are read as they are."""
        whole, frame = self._whole_graph(), self._frame
        if whole.is_persisted:
            return whole
        with self._planning(whole.client):
            if self.condition:
                frame = frame[
                    self._translated(self.condition, lambda p: frame[self._labels[p]], lambda value, _: value)
                ]
            if self._has_plain_labels:
                wanted = sorted(set(positions)) or [min(range(len(self.fields)), key=self.width)]
                frame = frame[[self._labels[position] for position in wanted]]
            return Graph(self.name, frame.optimize(), whole.client)

    @contextlib.contextmanager
    def _planning(self, client: Client | None) -> Iterator[None]:
        """Dask chooses its way to shuffle by the current scheduler, and runs tasks there to find a sort's bounds."""
        local = {"scheduler": "threads", "dataframe.shuffle.method": "disk"}
        try:
            with client.as_current() if client else dask.config.set(local):
                yield
        except Error:
            raise
        except Exception as error:
            raise failure_of(self.name, error) from error

    def _columns(self, positions: Sequence[int]) -> list[PartitionColumn]:
        by_place = not self._has_plain_labels
        return [PartitionColumn(self.name, self.fields[p], self._labels[p], p if by_place else None) for p in positions]

    def _holders(self, graph: Graph) -> list[str]:
        """The worker of each persisted partition. One that is yet to be computed shares a worker with no other."""
        if not (graph.client and graph.is_persisted and self._resources().workers > 1):
            return [""] * len(graph.keys)
        with self._planning(graph.client):
            held = graph.client.who_has([graph.tasks[key] for key in graph.keys])
        return [min(held.get(key) or [str(key)]) for key in graph.keys]

    def _task_size(self, graph: Graph) -> int:
        """How many partitions a task may take. In this process, it computes one on each core."""
        task_bytes = self._resources().task_bytes
        if graph.is_persisted:
            return self._partitions_per_task(task_bytes)
        most = _SHARED_TASK_BYTES if graph.client else pl.thread_pool_size() * GUESSED_PARTITION_BYTES
        return min(self._partitions_per_task(min(most, task_bytes)), _MOST_PER_TASK)

    def _sample_partitions(self, positions: Sequence[int]) -> list[PartitionSample]:
        """There are none to be had cheaply after a shuffle or a reduction, where each depends on all the input."""
        graph = self._graph(positions)
        few = min(max(len(graph.keys) // _PARTITIONS_PER_SAMPLED, 1), _MOST_SAMPLED)
        keys = [graph.keys[place] for place in spaced(len(graph.keys), RUNS if graph.is_persisted else few)]
        if not keys or graph.count_roots(keys) > _ROOTS_PER_SAMPLED * len(keys):
            return []
        samples = self._apply(graph, keys, functools.partial(_sample, self._columns(positions), RUNS // len(keys)))
        fused = self._partitions / len(graph.keys)
        return [PartitionSample(round(rows / fused), values) for rows, values in samples]

    def _type_by_values(self, positions: Sequence[int]) -> None:
        """By the first partitions that have any. A column without is text."""
        kinds, graph = dict.fromkeys(positions, t.NULL), self._graph(positions)
        find_types = functools.partial(_types_in, self._columns(positions))
        for places in _TYPING_ROUNDS:
            keys = graph.keys[places.start : places.stop] if t.NULL in kinds.values() else []
            for found in self._apply(graph, keys, find_types):
                kinds = {p: mix(kinds[p], kind) or t.VARCHAR for p, kind in zip(positions, found, strict=True)}
        kinds = {position: t.VARCHAR if kind == t.NULL else kind for position, kind in kinds.items()}
        self.fields = tuple(replace(f, type=kinds[p]) if p in kinds else f for p, f in enumerate(self.fields))

    def _apply(self, graph: Graph, keys: Sequence[Key], function: Callable[[Any], Any]) -> list[Any]:
        calls = [_PartitionCall(graph, [key], function) for key in keys]
        return self._runner.call_each([(call, None) for call in calls]) if graph.client else [call() for call in calls]

    def _can_push(self, position: int, comparison: str) -> bool:
        dtype = self._dtypes[position]
        if not self._takes_filters or self._whole is None or self._whole.is_persisted or _is_untyped(dtype):
            return False
        if isinstance(dtype, pd.CategoricalDtype):
            return comparison == "=" and not dtype.ordered and _compares_as_sql(dtype.categories.dtype)
        return _compares_as_sql(dtype)


def _grouped(partitions: Iterable[int], holders: Sequence[str], most: int) -> list[list[int]]:
    """The partitions of each task: up to so many neighbours that lie on one worker."""
    runs = [list(run) for _, run in itertools.groupby(partitions, holders.__getitem__)]
    return [run[start:stop] for run in runs for start, stop in even_ranges(len(run), math.ceil(len(run) / most))]


def _is_untyped(dtype: Any) -> bool:
    """Whether only a column's values say what it holds."""
    if isinstance(dtype, pd.CategoricalDtype):
        labels = dtype.categories
        return UNKNOWN_CATEGORIES in labels or (labels.empty and _is_untyped(labels.dtype))
    return bool(pd.api.types.is_object_dtype(dtype))


def _declared_field(name: str, dtype: Any, table: str) -> Field | None:
    try:
        return None if _is_untyped(dtype) else Field(name, converted(pd.Series([], dtype=dtype))[0])
    except CONVERSION_ERRORS as error:
        return unreadable(name, f'"{table}"', error)


def _compares_as_sql(dtype: Any) -> bool:
    """pandas cannot compare a timestamp that has a zone to a literal, which has none."""
    with contextlib.suppress(*CONVERSION_ERRORS):
        kind = pa.array(pd.Series([], dtype=dtype)).type
        return compares_as_sql(kind) and not getattr(kind, "tz", None)
    return False


def _check_futures(graph: Graph) -> None:
    for owner in {future.client for future in graph.futures}:
        if owner is None or owner.status != "running":
            raise SourceError(f'"{graph.table}" was persisted by a Dask client that has closed.')
        if not (graph.client and is_same_cluster(owner, graph.client)):
            raise SourceError(
                f'"{graph.table}" is persisted on another cluster than this connection\'s. '
                "Give its client to connect(scheduler=client)."
            )
    if graph.client and not any(future.cancelled() for future in graph.futures):
        wait_for_arrival(graph.client, graph.outside_keys)


def _sample(columns: Sequence[PartitionColumn], runs: int, partition: Any) -> PartitionSample:
    return sample_of(len(partition), runs, lambda start, stop: rows_of(partition.iloc[start:stop], columns))


def _types_in(columns: Sequence[PartitionColumn], partition: Any) -> list[t.Type]:
    return [column.type_in(partition) for column in columns]
