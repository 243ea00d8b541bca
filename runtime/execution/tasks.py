"""What one task does: read its inputs, run its stage's operators, and hand on the rows as they come."""

from __future__ import annotations

import functools
import itertools
import json
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl
from polars.io.plugins import register_io_source

from sqlmr.compiler.algebra.relations import Columns, Leaf, Project, Relation, Union
from sqlmr.compiler.algebra.scalars import Call, bigint
from sqlmr.compiler.pipeline import deep_recursion
from sqlmr.compiler.planner.stages import Combine, Concat, Shuffle, Write
from sqlmr.errors import Interrupted
from sqlmr.runtime.execution.division import Division
from sqlmr.runtime.execution.outputs import Held, Sink, Writer, concatenated, shards_of
from sqlmr.runtime.kernels.dtypes import col, dtype_of, name_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.kernels.operators import only, run
from sqlmr.runtime.scheduler.jobs import SURROUNDINGS
from sqlmr.runtime.shuffle.store import STORE, Policy, Shard

_LARGEST_BATCH = 256_000_000


class Split(Protocol):
    """One task's share of a table."""

    def read(self) -> pl.LazyFrame:
        """The wanted fields, in order. With none wanted, any columns that have the right number of rows."""

    def check(self) -> None:
        """Raise an error unless the rows are still those that the query was planned on."""


@dataclass(frozen=True, eq=False)
class Slot(Leaf):
    """A leaf as a task sees it: input `number`, of which it wants the columns `names`, or else all."""

    number: int
    names: tuple[str, ...] | None = None
    merge_by: Columns = ()


@dataclass(frozen=True)
class Upstream:
    """An input that is a bucket of the task's `dependency`-th dependency."""

    dependency: int
    bucket: int


@dataclass(frozen=True)
class Program:
    """What all tasks of a stage have in common. `counted` are keys whose commonest values the plan wants to know."""

    root: Relation
    shuffle: Shuffle | None
    counted: Columns
    division: Division | None
    task_bytes: float
    policy: Policy


def run_task(
    program: Program | bytes,
    index: int,
    inputs: Mapping[int, Split | Upstream],
    *dependencies: Held,
    sink: Sink | None = None,
) -> Held:
    """Without a sink, the output is kept in this process."""
    splits = {slot: source for slot, source in inputs.items() if not isinstance(source, Upstream)}
    received = {
        s: shards_of(dependencies[u.dependency], u.bucket) for s, u in inputs.items() if isinstance(u, Upstream)
    }
    with deep_recursion(), translating_errors():
        task = _Task(pickle.loads(program) if isinstance(program, bytes) else program, index, splits, sink)
        try:
            return task.run(received)
        finally:
            for split in splits.values():
                split.check()


class _Task:
    def __init__(self, program: Program, index: int, splits: Mapping[int, Split], sink: Sink | None) -> None:
        self._program, self._splits = program, splits
        self._surroundings = SURROUNDINGS.get()
        self._spilling = Policy("auto", program.policy.budget)
        STORE.for_copies = self._spilling, self._surroundings.scratch
        root = _for_task(program.root, index)
        self._write = root if isinstance(root, Write) else None
        self._index, self._files, self._batches = index, list[str](), itertools.count()
        if self._write:
            root, sink = self._write.input, self._write_out
        self._combine = root if isinstance(root, Combine) and root.in_batches else None
        self._root = self._combine.input if self._combine else root
        empty = pl.DataFrame(
            schema={name_of(c): dtype_of(c.type) for c in self._root.columns} or {"filler": pl.Boolean}
        )
        batch_bytes = min(program.task_bytes, _LARGEST_BATCH)
        self._writer = Writer(
            empty, batch_bytes, self._combined, program.shuffle, program.counted, sink or self._keep_all
        )

    def run(self, received: dict[int, list[Shard]]) -> Held:
        division, parts = self._program.division, iter([received])
        if division:
            spill = functools.partial(self._keep, policy=self._spilling)
            divided = division.parts(
                {slot: received[slot] for slot in division.shuffles}, self._program.task_bytes, spill
            )
            parts = ({**received, **{slot: list(shards) for slot, shards in part.items()}} for part in divided)
        for part in parts:
            pipeline = run(self._root, functools.partial(self._read, part), self._watched)
            for rows in only(pipeline, {c: c for c in self._root.columns}, "filler").collect_batches(
                engine="streaming"
            ):
                self._writer.add(self._unless_cancelled(rows))
            self._writer.end_run()
        output = self._writer.close()
        if self._write:
            files = pl.DataFrame({name_of(self._write.file): self._files}, {name_of(self._write.file): pl.String})
            output = replace(output, buckets=[[Shard.of(files)]], metrics=output.metrics._replace(bytes=0, shards=1))  # type: ignore[union-attr]
        return [output]

    def _write_out(self, shards: list[Shard]) -> list[Shard]:
        assert self._write
        if shards[0].rows:
            rows = shards[0].frame().select(col(column).alias(str(n)) for n, column in enumerate(self._write.written))
            self._files += map(json.dumps, self._write.destination.write(rows, self._index, next(self._batches)))
        return []

    def _unless_cancelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self._surroundings.is_cancelled():
            raise Interrupted
        return rows

    def _watched(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame.map_batches(
            self._unless_cancelled,
            streamable=True,
            validate_output_schema=False,
            predicate_pushdown=True,
            projection_pushdown=True,
            slice_pushdown=True,
        )

    def _combined(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self._combine is None:
            return rows
        return run(self._combine.but(input=Leaf(self._root.columns)), lambda leaf: rows.lazy()).collect(
            engine="streaming"
        )

    def _keep(self, shard: Shard, policy: Policy) -> Shard:
        return STORE.keep(shard, policy, self._surroundings.scratch)

    def _keep_all(self, shards: list[Shard]) -> list[Shard]:
        return [self._keep(shard, self._program.policy) for shard in shards]

    def _read(self, received: Mapping[int, list[Shard]], leaf: Leaf, keys: list[Any] | None = None) -> pl.LazyFrame:
        assert isinstance(leaf, Slot)
        if leaf.number in self._splits:
            split: Any = self._splits[leaf.number]
            return _as_columns((split if keys is None else split.of_keys(keys)).read(), leaf.outputs, None)
        shards = received[leaf.number]
        if leaf.merge_by:
            runs = [_as_columns(shard.frame().lazy(), leaf.outputs, leaf.names) for shard in shards]
            return pl.merge_sorted(runs, [name_of(key) for key in leaf.merge_by])
        if sum(shard.size for shard in shards if shard.is_spilled) > 2 * self._program.task_bytes:
            return _as_columns(_streamed(shards), leaf.outputs, leaf.names)
        return _as_columns(concatenated([shard.frame() for shard in shards]).lazy(), leaf.outputs, leaf.names)


def _streamed(shards: Sequence[Shard]) -> pl.LazyFrame:
    """A shard at a time from the disk."""

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for shard in shards:
            rows = shard.frame() if most is None else shard.frame().head(most)
            most = None if most is None else most - rows.height
            rows = rows if predicate is None else rows.filter(predicate)
            yield rows if columns is None else rows.select(columns)

    return register_io_source(read, schema=shards[0].frame().schema)


def _as_columns(frame: pl.LazyFrame, columns: Columns, names: Sequence[str] | None) -> pl.LazyFrame:
    if not columns:
        return only(frame, {}, temporary())
    sources = map(pl.col, names) if names else map(pl.nth, range(len(columns)))
    return frame.select(source.alias(name_of(column)) for source, column in zip(sources, columns, strict=True))


def branch_of(node: Concat, index: int) -> tuple[int, int]:
    """Which branch a task runs, and which of that branch's tasks it is."""
    for branch, tasks in enumerate(node.tasks):
        if index < tasks:
            return branch, index
        index -= tasks
    raise IndexError(index)


def numbers_tasks(node: Relation) -> Columns:
    """The columns that a projection fills with the number of its task."""
    computed = node.computed if isinstance(node, Project) else {}
    return tuple(
        column for column, value in computed.items() if isinstance(value, Call) and value.name == "task_number"
    )


def _for_task(node: Relation, index: int) -> Relation:
    if isinstance(node, Concat):
        branch, index = branch_of(node, index)
        return Union((_for_task(node.branches[branch], index),), (node.sources[branch],), node.outputs)
    if isinstance(node, Project) and (numbered := numbers_tasks(node)):
        node = node.but(items=tuple((c, bigint(index) if c in numbered else value) for c, value in node.items))
    return node.map_inputs(lambda source: _for_task(source, index))
