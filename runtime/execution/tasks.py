"""What one task does: collect its inputs, run its stage's operators, and store the rows as they come."""

import functools
import itertools
import json
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import polars as pl

from sqlmr.compiler.algebra.relations import Columns, GroupLimit, Leaf
from sqlmr.compiler.planner.fragments import CACHED_BYTES
from sqlmr.compiler.planner.stages import Combine, Write
from sqlmr.runtime.execution.batches import BYTES_PER_CALL, batches_of, rows_of
from sqlmr.runtime.execution.capacity import check_capacity, queued_row_bytes
from sqlmr.runtime.execution.context import TASK_CONTEXT
from sqlmr.runtime.execution.program import BlockInput, Program, Slot, for_task
from sqlmr.runtime.execution.repartition import in_runs_of_buckets
from sqlmr.runtime.execution.status import TaskMetrics, TaskStatus
from sqlmr.runtime.execution.taps import Taps
from sqlmr.runtime.execution.writer import OutputWriter
from sqlmr.runtime.kernels.batches import for_each_batch, from_batches, short_batches
from sqlmr.runtime.kernels.dtypes import col, dtype_of, name_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.kernels.operators import only, run
from sqlmr.runtime.shuffle.blocks import Block, Buckets, all_blocks, total_size
from sqlmr.runtime.shuffle.outputs import OUTPUTS, OutputRef
from sqlmr.runtime.shuffle.reader import ShuffleReader
from sqlmr.runtime.shuffle.store import LARGEST_SPILLED_BLOCK, STORE, StoragePolicy
from sqlmr.runtime.shuffle.threads import overlapped

_LARGEST_BATCH = 128_000_000
# Each batch gives every bucket a block. With room to spare, a split that is as large as planned makes only one.
_BATCH_PER_TASK_BYTE = 1.5
# Grouping a batch takes several times its bytes.
_COMBINED_PER_TASK_BYTE = 0.5
_STREAMED_BATCH = 16_000_000
# If the process is near its limit during a light query, that is the user's data, unless the task runs longer than this.
_LIGHT_SECONDS = 0.2
_ORDINARY_PEAK = 6  # times the bytes that a task takes in


class Split(Protocol):
    """One task's share of a table."""

    def read(self) -> pl.LazyFrame:
        """The wanted fields, in order. With none wanted, any columns that have the right number of rows."""

    def check(self) -> None:
        """Raise an error unless the rows are still those that the query was planned on."""


def run_task(program: Program, index: int, inputs: Mapping[int, Split | BlockInput]) -> TaskStatus:
    OUTPUTS.mark_spent(program.spent)
    splits = {slot: source for slot, source in inputs.items() if not isinstance(source, BlockInput)}
    with translating_errors():
        task = _Task(program, index, splits)
        try:
            try:
                task.run({slot: source for slot, source in inputs.items() if isinstance(source, BlockInput)})
            finally:  # a file that has changed also explains a failure
                for split in splits.values():
                    split.check()
            return task.status()
        finally:
            task.close()


class _Task:
    def __init__(self, program: Program, index: int, splits: Mapping[int, Split]) -> None:
        self._program, self._index, self._splits = program, index, splits
        self._context, self._started = TASK_CONTEXT.get(), time.perf_counter()
        self._id = secrets.token_hex(16)
        self._budget = replace(
            program.memory,
            reserve=functools.partial(_make_way, program, self._context.scratch),
            undisturbed_until=time.monotonic() + (_LIGHT_SECONDS if program.is_light else 0),
        )
        self._received: dict[int, Buckets] = {}
        self._broadcasts: dict[tuple[str, ...], Buckets] = {}
        root = for_task(program.root, index)
        self._taps = Taps(program.taps, program.root, root, index) if program.taps else None
        self._write = root if isinstance(root, Write) else None
        self._files: list[str] = []
        self._batches = itertools.count()
        root = self._write.input if self._write else root
        in_batches = isinstance(root, GroupLimit) or (isinstance(root, Combine) and root.in_batches)
        self._combine = root if in_batches else None
        self._root = self._combine.inputs[0] if self._combine else root
        share = _COMBINED_PER_TASK_BYTE if isinstance(self._combine, Combine) else _BATCH_PER_TASK_BYTE
        batch_bytes = min(share * program.memory.task_bytes, _LARGEST_BATCH)
        self._writer = OutputWriter(batch_bytes, self._combined, program.shuffle, self._keep_output)

    def run(self, inputs: Mapping[int, BlockInput]) -> None:
        self._fetch(inputs)
        with self._budget.in_force(), short_batches(queued_row_bytes(self._root, self._budget), self._budget):
            for part in self._parts():
                check_capacity(self._root, part, self._budget)
                self._budget.relieve(is_idle=True)
                pipeline = run(self._root, functools.partial(self._read, part), self._cancellable, self._taps)
                for_each_batch(only(pipeline, {c: c for c in self._root.columns}, "filler"), self._take)
                self._writer.flush()

    def status(self) -> TaskStatus:
        writer = self._writer
        recording = self._taps.recording(writer.blocks) if self._taps else None
        metrics = TaskMetrics(time.perf_counter() - self._started, writer.rows, writer.bytes, writer.spilled, recording)
        blocks: Buckets = dict(writer.blocks)
        if self._write:
            files = pl.DataFrame({name_of(self._write.file): self._files}, {name_of(self._write.file): pl.String})
            blocks = {0: [Block.of(files)]}
        if self._write or not self._context.publish or writer.bytes.sum() <= self._program.inline_bytes:
            return TaskStatus(OutputRef(self._id, inline=blocks), metrics)
        return TaskStatus(OutputRef(self._id, self._context.publish(self._id, blocks, self._program.stage)), metrics)

    def close(self) -> None:
        """An error's traceback refers to this task, and must keep no blocks."""
        for key, blocks in self._broadcasts.items():
            OUTPUTS.keep_copy(key, blocks)
        self._writer.discard()
        self._received.clear()
        self._broadcasts.clear()
        del self._writer  # it refers to this task's methods, and no cycle should wait for the garbage collector

    def _fetch(self, inputs: Mapping[int, BlockInput]) -> None:
        context = self._context
        spill = functools.partial(STORE.spill, folder=context.scratch, owner=self._id)
        reader = ShuffleReader(2 * self._budget.task_bytes, spill, context.tls, context.is_cancelled)
        for slot, source in inputs.items():
            outputs = self._program.outputs_of(slot, source)
            if source.is_broadcast and any(output.location for output in outputs):
                key = tuple(output.id for output in outputs)
                copy = self._broadcasts.get(key) or OUTPUTS.copy_of(key) or reader.read(outputs, source.buckets)
                self._received[slot] = self._broadcasts[key] = copy
            else:
                self._received[slot] = reader.read(outputs, source.buckets)

    def _parts(self) -> Iterator[Mapping[int, Sequence[Block]]]:
        """The received blocks, in parts that fit in the processor's cache or at least in memory."""
        repartitioner, policy = self._program.repartitioner, StoragePolicy("auto", self._program.policy.budget)
        shuffled = {slot: self._received.pop(slot) for slot in repartitioner.shuffles} if repartitioner else {}
        whole = {slot: all_blocks(buckets) for slot, buckets in self._received.items()}
        if repartitioner is None:
            yield whole
            return
        # Each part builds the hash tables of the broadcasts again, so it must be large beside them.
        least = max(CACHED_BYTES * pl.thread_pool_size(), 4 * sum(map(total_size, whole.values())))
        keep = functools.partial(self._keep, policy=policy, owner=self._id)
        for buckets in in_runs_of_buckets(shuffled, min(least, self._budget.task_bytes)):
            for part in repartitioner.parts(buckets, self._budget.task_bytes, keep):
                yield {**whole, **part}

    def _take(self, rows: pl.DataFrame) -> None:
        self._context.check_cancelled()
        self._budget.relieve()
        self._writer.add(rows)

    def _keep_output(self, blocks: list[tuple[int, Block]]) -> list[tuple[int, Block]]:
        if self._write is None:
            return self._keep(blocks, self._program.policy, self._program.stage)
        for _, block in blocks:
            rows = block.frame().select(col(column).alias(str(n)) for n, column in enumerate(self._write.written))
            self._files += map(json.dumps, self._write.destination.write(rows, self._index, next(self._batches)))
        return []

    def _keep(self, blocks: list[tuple[int, Block]], policy: StoragePolicy, owner: str) -> list[tuple[int, Block]]:
        """In RAM if there is room for them all. Else they are compressed and spilled on all cores, in slices."""
        self._context.check_cancelled()
        size = total_size(block for _, block in blocks)
        if policy.medium != "disk" and not STORE.has_room(size, policy):
            OUTPUTS.evict(lambda: STORE.has_room(size, policy))
        if not blocks or STORE.reserve_together([block for _, block in blocks], policy):
            return blocks
        overflow = [(bucket, piece) for bucket, block in blocks for piece in block.slices(LARGEST_SPILLED_BLOCK)]

        def spill(batch: Sequence[Block]) -> list[Block]:
            return [STORE.spill(block, self._context.scratch, owner) for block in batch]

        batches = batches_of((block for _, block in overflow), BYTES_PER_CALL)
        spilled = itertools.chain.from_iterable(overlapped(functools.partial(spill, batch) for batch in batches))
        return list(zip([bucket for bucket, _ in overflow], spilled, strict=True))

    def _cancellable(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        context = self._context

        def unless_cancelled(rows: pl.DataFrame) -> pl.DataFrame:
            context.check_cancelled()
            return rows

        return frame.map_batches(
            unless_cancelled,
            streamable=True,
            validate_output_schema=False,
            predicate_pushdown=True,
            projection_pushdown=True,
            slice_pushdown=True,
        )

    def _combined(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self._combine is None:
            return rows
        combine = self._combine.but(input=Leaf(self._root.columns))
        combined = run(combine, lambda leaf: rows.lazy())
        return (self._taps(self._combine, combined) if self._taps else combined).collect(engine="streaming")

    def _read(self, received: Mapping[int, Sequence[Block]], leaf: Leaf, keys: list[Any] | None = None) -> pl.LazyFrame:
        assert isinstance(leaf, Slot)
        if leaf.number in self._splits:
            split: Any = self._splits[leaf.number]
            return _as_columns((split if keys is None else split.of_keys(keys)).read(), leaf.outputs, None)
        blocks = received[leaf.number]
        if not blocks:
            return _as_columns(no_rows(leaf.outputs).lazy(), leaf.outputs, None)
        if leaf.merge_by:
            runs = [_as_columns(block.frame().lazy(), leaf.outputs, leaf.names) for block in blocks]
            return pl.merge_sorted(runs, [name_of(key) for key in leaf.merge_by])
        names = list(dict.fromkeys(leaf.names)) if leaf.names and _spilled_size(blocks) else None  # to decode
        # Each input is read whole if it fits its share. A union of a recursion's rounds has many.
        share = 2 * self._budget.task_bytes / max(1, sum(map(bool, map(_spilled_size, received.values()))) - 1)
        if _spilled_size(blocks) > share:
            return _as_columns(_streamed(blocks, names), leaf.outputs, leaf.names)
        return _as_columns(rows_of(blocks, names).lazy(), leaf.outputs, leaf.names)


def _make_way(program: Program, scratch: str | None, needed: float) -> None:
    """Spill the rows that the worker keeps, as far as they would not fit beside an operator and its output.

    They may stay beside an ordinary task's, for which the plan has left room.
    """
    memory = program.memory
    if needed > _ORDINARY_PEAK * memory.task_bytes:
        STORE.spill_down_to(memory.room - needed - _BATCH_PER_TASK_BYTE * memory.task_bytes, scratch, program.stage)


def _spilled_size(blocks: Sequence[Block]) -> int:
    return total_size(block for block in blocks if block.is_spilled)


def no_rows(columns: Columns) -> pl.DataFrame:
    return pl.DataFrame(schema={name_of(column): dtype_of(column.type) for column in columns} or {"filler": pl.Boolean})


def _streamed(blocks: Sequence[Block], names: Sequence[str] | None) -> pl.LazyFrame:
    """A few blocks at a time from the disk."""
    schema = blocks[0].frame(names).schema
    return from_batches(lambda: (rows_of(batch, names) for batch in batches_of(blocks, _STREAMED_BATCH)), schema)


def _as_columns(frame: pl.LazyFrame, columns: Columns, names: Sequence[str] | None) -> pl.LazyFrame:
    if not columns:
        return only(frame, {}, temporary())
    sources = map(pl.col, names) if names else map(pl.nth, range(len(columns)))
    return frame.select(source.alias(name_of(column)) for source, column in zip(sources, columns, strict=True))
