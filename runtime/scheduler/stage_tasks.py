"""Turns a stage into tasks: what each one reads, and where it should run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import relations
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Join,
    Leaf,
    Recursion,
    Relation,
    Scan,
    Unnest,
    Values,
    Window,
    WorkTable,
)
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.planner.plan import TINY_WORK, Observed, Plan
from sqlmr.compiler.planner.repeatable import is_repeatable
from sqlmr.compiler.planner.stages import Concat, Receive, Share, Shuffle, Size, Stage, Write
from sqlmr.runtime.execution.dependencies import dependencies_of
from sqlmr.runtime.execution.program import BlockInput, Program, Slot, branch_of, task_number_columns
from sqlmr.runtime.execution.repartition import Repartitioner
from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.execution.tasks import Split, run_task
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.memory import MemoryBudget
from sqlmr.runtime.scheduler.executor import Task
from sqlmr.runtime.scheduler.progress import Tracker, work_of
from sqlmr.runtime.scheduler.task_sets import TaskSet
from sqlmr.runtime.shuffle.outputs import OutputRef
from sqlmr.runtime.shuffle.store import StoragePolicy
from sqlmr.runtime.sources.placement import Locality, LocalSplit
from sqlmr.runtime.sources.session_table import FrameSplit
from sqlmr.runtime.sources.table import BaseTable, even_ranges

_LIGHT_SHARE = 0.02
# A task prefers a worker that holds more than this share of its input.
_MOSTLY_LOCAL = 0.8
_FAR_LARGER = 4
_COUNTED_AT_ONCE = 125_000


@dataclass(frozen=True)
class Upstream:
    """The tasks whose output a leaf reads, and the shuffle that cut it. `names` are the columns' names there."""

    tasks: TaskSet
    shuffle: Shuffle | None
    names: tuple[str, ...]


class StageTasks(TaskSet):
    """The tasks of one stage.

    `upstream` says what each leaf that is not a source reads. An output of up to `inline_bytes` comes to the driver.
    """

    def __init__(
        self,
        plan: Plan,
        stage: Stage,
        upstream: Mapping[Leaf, Upstream],
        tracker: Tracker,
        inline_bytes: float,
        in_process: bool,
    ) -> None:
        # Dask shows what stands before the first hyphen, so query, stage and work are one word.
        name = f"{tracker.name}_s{stage.number}_{work_of(stage).replace('-', '_')}"
        super().__init__(name, stage.tasks, list(dict.fromkeys(each.tasks for each in upstream.values())))
        self.stage, self.tracker, self._upstream, self._in_process = stage, tracker, dict(upstream), in_process
        self.is_repeatable = is_repeatable(stage)
        self.bucket_bytes, self.bucket_rows = np.zeros((2, stage.buckets), np.int64)
        self._started: set[int] = set()
        self._rows: dict[int, int] = {}
        self._split_rows = plan.settings.split_rows
        self._splits: dict[Leaf, list[Split]] = {}
        leaves = dict.fromkeys(filter(_is_input, stage.root.walk()))
        self._slots = {leaf: self._slot(leaf, number) for number, leaf in enumerate(leaves)}
        sizes = [plan.sizes[node] for node in stage.root.walk() if node in plan.sizes]
        self._work = sum(size.bytes for size in sizes)
        root = bottom_up(stage.root, lambda node: self._slots[node] if _is_input(node) else node)
        resources, row_bytes = plan.resources, max((size.bytes / max(size.rows, 1) for size in sizes), default=0)
        memory = MemoryBudget(resources.limit, resources.task_bytes, resources.task_room, row_bytes)
        is_light = plan.work < _LIGHT_SHARE * resources.limit
        details = self._repartitioner(plan), memory, _policy(plan, stage), inline_bytes
        self._program = Program(
            self.id,
            root,
            stage.shuffle,
            *details,
            manifests={},
            spent=frozenset(),
            taps=tracker.taps,
            is_light=is_light,
        )

    def observed(self) -> Observed:
        """What the tasks that have finished gave."""
        size = Size(sum(self._rows.values()), int(self.bucket_bytes.sum()))
        return Observed(size, len(self._rows), self.bucket_bytes.tolist())

    def fix_row_counts(self) -> None:
        """The plan now relies on how many rows each task gave."""
        self.decisive_rows = dict(self._rows)

    def on_start(self, index: int) -> None:
        if index in self._started:
            self.tracker.retry_task(self.stage)
        else:
            self.tracker.start_task(self.stage, self._input_rows(index))
        self._started.add(index)

    def on_finish(self, index: int, status: TaskStatus) -> None:
        assert status.metrics
        is_first = index not in self._rows
        self._rows[index] = int(status.metrics.rows.sum())
        if is_first:
            self.bucket_bytes += status.metrics.bytes
            self.bucket_rows += status.metrics.rows
            self.tracker.finish_task(self.stage, status.metrics)

    def detach(self) -> None:
        super().detach()
        self._upstream.clear()

    def reads(self, index: int) -> list[tuple[TaskSet, range]]:
        return [
            (self._upstream[leaf].tasks, self._share(leaf, place, sharers)[1])
            for leaf, place, sharers in _leaves_of_task(self.stage.root, index, self.stage.tasks)
            if leaf in self._upstream
        ]

    def tasks(self, indexes: Sequence[int], spent: frozenset[str]) -> list[Task]:
        inputs = [self._inputs(index) for index in indexes]
        listed = {slot for own in inputs for slot, each in own.items() if isinstance(each, BlockInput) and each.maps}
        manifests = {
            slot.number: _manifest(self._upstream[leaf].tasks)
            for leaf, slot in self._slots.items()
            if slot.number in listed
        }
        program = replace(self._program, manifests=manifests, spent=spent)
        for_driver = self._suits_driver()
        return [
            Task(
                run_task,
                program,
                (index, own),
                self._preferred_workers(index),
                for_driver=for_driver,
                locality=_locality(own),
                dependencies=dependencies_of(own.values()),
            )
            for index, own in zip(indexes, inputs, strict=True)
        ]

    def _slot(self, leaf: Leaf, number: int) -> Slot:
        names = self._upstream[leaf].names if leaf in self._upstream else None
        return Slot(leaf.outputs, number, names, leaf.merge_by if isinstance(leaf, Receive) else ())

    def _share(self, leaf: Leaf, place: int, sharers: int) -> tuple[range, range]:
        """The buckets that a task reads, and the maps that it reads them from."""
        upstream = self._upstream[leaf]
        maps, buckets = upstream.tasks.count, upstream.shuffle.buckets if upstream.shuffle else 1
        if not isinstance(leaf, Receive) or leaf.mode == "local":
            return range(buckets), range(place, place + 1)
        if leaf.mode != "partition":
            return range(buckets), range(maps)
        each = buckets // sharers
        share = leaf.shares[place] if leaf.shares else Share(range(place * each, (place + 1) * each))
        return share.buckets, range(share.part, maps, share.parts)

    def _input_rows(self, index: int) -> int | None:
        """The rows that are a task's own share of other stages' outputs. None if it has no such share."""
        counts = []
        for leaf, place, sharers in _leaves_of_task(self.stage.root, index, self.stage.tasks):
            mode = leaf.mode if isinstance(leaf, Receive) else "local"
            if leaf not in self._upstream or mode == "broadcast" or (mode == "gather" and sharers > 1):
                continue
            source, (buckets, maps) = self._upstream[leaf].tasks, self._share(leaf, place, sharers)
            if mode == "partition" and isinstance(source, StageTasks):
                counts.append(int(source.bucket_rows[buckets.start : buckets.stop].sum()) // maps.step)
            else:
                counts.append(sum(source.finished[each].rows for each in maps))
        return sum(counts) if counts else None

    def _inputs(self, index: int) -> dict[int, Split | BlockInput]:
        inputs: dict[int, Split | BlockInput] = {}
        for leaf, place, sharers in _leaves_of_task(self.stage.root, index, self.stage.tasks):
            if leaf not in self._upstream:
                inputs[self._slots[leaf].number] = self._split(leaf, place, sharers)
                continue
            buckets, maps = self._share(leaf, place, sharers)
            is_broadcast = isinstance(leaf, Receive) and leaf.mode == "broadcast" and self.count > 1
            if len(maps) == 1 and not is_broadcast:
                source = BlockInput(buckets, output=self._upstream[leaf].tasks.finished[maps[0]].output)
            else:
                source = BlockInput(buckets, maps, is_broadcast=is_broadcast)
            inputs[self._slots[leaf].number] = source
        return inputs

    def _split(self, leaf: Leaf, place: int, sharers: int) -> Split:
        if isinstance(leaf, relations.Counter):
            return _CounterSplit(leaf.count * place // sharers, leaf.count * (place + 1) // sharers)
        if leaf not in self._splits:
            self._splits[leaf] = _splits(leaf, sharers, self._split_rows)
        return self._splits[leaf][place]

    def _preferred_workers(self, index: int) -> tuple[str, ...]:
        """The worker that holds nearly all of a task's input.

        A shuffle's reducers are left to Dask: each has as much on any worker, and so a new worker takes them at once.
        A broadcast does not count, since each worker fetches it only once.
        """
        held: Counter[str | None] = Counter()
        for leaf, place, sharers in _leaves_of_task(self.stage.root, index, self.stage.tasks):
            if leaf in self._upstream and (not isinstance(leaf, Receive) or leaf.mode in ("local", "gather")):
                finished = self._upstream[leaf].tasks.finished
                for each in (finished[map_index] for map_index in self._share(leaf, place, sharers)[1]):
                    held[each.output.location.worker if each.output.location else None] += each.bytes
        worker, size = held.most_common(1)[0] if held else (None, 0)
        return (worker,) if worker and size > _MOSTLY_LOCAL * held.total() else ()

    def _suits_driver(self) -> bool:
        """Whether it is a single tiny task whose input the driver already has.

        A join, an unnest or a recursion may give far more than expected, which the driver would have to send on.
        """
        if self.count > 1 or not self._upstream or self._work > TINY_WORK or self._program.inline_bytes <= 0:
            return False
        barred = (Scan, relations.Counter, Write) + (() if self._in_process else (Join, Unnest, Recursion))
        received = [each for source in self.inputs for each in source.finished.values()]
        is_at_hand = all(each.output.inline is not None for each in received)
        is_tiny = sum(each.bytes for each in received) <= TINY_WORK
        return is_at_hand and is_tiny and not any(isinstance(node, barred) for node in self.stage.root.walk())

    def _repartitioner(self, plan: Plan) -> Repartitioner | None:
        """A task that is right for one bucket is right for a part of it, unless its place or its order is relied on."""
        stage, nodes = self.stage, list(self.stage.root.walk())
        divided = [leaf for leaf in self._slots if not isinstance(leaf, Receive) or leaf.mode in ("partition", "local")]
        shuffles = {
            self._slots[leaf].number: shuffle
            for leaf in divided
            if isinstance(leaf, Receive) and leaf.mode == "partition" and (shuffle := self._upstream[leaf].shuffle)
        }
        is_placed = any(isinstance(node, Concat) or task_number_columns(node) for node in nodes)
        if not shuffles or len(shuffles) < len(divided) or is_placed:
            return None
        keeps_runs = any(slot.merge_by for slot in self._slots.values())
        if all(shuffle.keys for shuffle in shuffles.values()):
            read_in_place = (r.stage == stage.id and r.mode == "local" for each in plan.stages for r in each.receives)
            may_be_read = any(read_in_place) or (plan.adaptation is not None and stage.id != plan.stages[-1].id)
            relies_on_order = stage.ordered and not stage.shuffle and may_be_read
            return None if relies_on_order else Repartitioner(shuffles, False, keeps_runs)
        only_sorts = not any(isinstance(node, Aggregate | Join | Window) for node in nodes)
        return Repartitioner(shuffles, only_sorts, keeps_runs) if len(shuffles) == 1 else None


def _policy(plan: Plan, stage: Stage) -> StoragePolicy:
    """Unless the user says otherwise, blocks fill the RAM and then spill. A far larger output leaves it to others."""
    budget, setting = plan.resources.kept_bytes, plan.settings.shuffle
    if stage.shuffle and setting != "auto":
        return StoragePolicy(stage.shuffle.medium, budget)
    is_far_larger = stage.size.bytes > _FAR_LARGER * budget * plan.resources.workers
    return StoragePolicy("disk" if is_far_larger else "auto", budget)


def _locality(inputs: Mapping[int, Split | BlockInput]) -> Locality | None:
    """The planner gives a task at most one split that not every worker can read."""
    found = [each.locality for each in inputs.values() if isinstance(each, LocalSplit)]
    assert len(found) <= 1
    return found[0] if found else None


def _manifest(source: TaskSet) -> list[OutputRef | None]:
    return [source.finished[index].output if index in source.finished else None for index in range(source.count)]


@dataclass(frozen=True)
class _CounterSplit:
    start: int
    stop: int

    def read(self) -> pl.LazyFrame:
        if self.stop - self.start <= _COUNTED_AT_ONCE:
            return pl.LazyFrame().select(pl.int_range(self.start, self.stop))
        return from_batches(self._batches, {"number": pl.Int64})

    def _batches(self) -> Iterator[pl.DataFrame]:
        for start in range(self.start, self.stop, _COUNTED_AT_ONCE):
            yield pl.int_range(start, min(start + _COUNTED_AT_ONCE, self.stop), eager=True).to_frame("number")

    def check(self) -> None:
        """It cannot change."""


def _splits(leaf: Leaf, tasks: int, most_rows: int) -> list[Split]:
    if isinstance(leaf, Scan):
        assert isinstance(leaf.table, BaseTable)
        return leaf.table.splits(leaf.positions, tasks, most_rows)
    assert isinstance(leaf, Values)
    columns = [series_of([row[n] for row in leaf.rows], c.type, str(n)) for n, c in enumerate(leaf.outputs)]
    rows = pl.DataFrame(columns or [pl.Series([True] * len(leaf.rows), dtype=pl.Boolean)])
    return [FrameSplit(rows[start:stop]) for start, stop in even_ranges(rows.height, tasks)]


def _is_input(node: Relation) -> TypeGuard[Leaf]:
    """A recursion that runs within a task makes its own work table."""
    return isinstance(node, Leaf) and not isinstance(node, WorkTable)


def _leaves_of_task(node: Relation, index: int, tasks: int) -> Iterator[tuple[Leaf, int, int]]:
    """The leaves that a task reads, each with the task's place among those that share it, and their number."""
    pending = [(node, index, tasks)]
    while pending:
        node, index, tasks = pending.pop()
        if _is_input(node):
            yield node, index, tasks
        elif isinstance(node, Concat):
            branch, place = branch_of(node, index)
            pending.append((node.branches[branch], place, node.tasks[branch]))
        else:
            pending += [(source, index, tasks) for source in reversed(node.inputs)]
