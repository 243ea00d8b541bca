"""Turns stages into jobs."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.relations import Aggregate, Counter, Join, Leaf, Relation, Scan, Values, Window
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.planner.stages import Concat, Plan, Receive, Stage
from sqlmr.runtime.execution.division import Division
from sqlmr.runtime.execution.outputs import Held, Output, shards_of
from sqlmr.runtime.execution.tasks import Program, Slot, Split, Upstream, branch_of, numbers_tasks, run_task
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.scheduler.jobs import Executor, Job, Key, Partition
from sqlmr.runtime.scheduler.progress import work_of
from sqlmr.runtime.session.cache import CachedTable
from sqlmr.runtime.shuffle.store import Policy
from sqlmr.runtime.sources.frames import FrameSplit
from sqlmr.runtime.sources.table import BaseTable, even_ranges


@dataclass(frozen=True)
class _CounterSplit:
    start: int
    stop: int

    def read(self) -> pl.LazyFrame:
        return pl.LazyFrame().select(pl.int_range(self.start, self.stop))

    def check(self) -> None:
        """It cannot change."""


class Graph:
    """`outputs` has the partitions of each stage so far, and `jobs` those jobs that are not yet submitted.

    `borrowed` has the handles of the cached partitions that they read.
    """

    def __init__(self, name: str, token: str, executor: Executor) -> None:
        self._name, self._token = name, token
        self._executor = executor
        self._collected = 0
        self._numbers: dict[int, int] = {}
        self._whole: dict[int, Partition] = {}
        self.outputs: dict[int, list[Partition]] = {}
        self.jobs: list[Job] = []
        self.borrowed: dict[Key, Any] = {}

    def key(self, stage: int, work: str) -> str:
        """Dask shows what stands before the first hyphen and digit, so query, stage and work are one word."""
        return f"{self._name}_s{self._numbers[stage]}_{work.replace('-', '_')}-{stage}-{self._token}"

    def take_jobs(self) -> list[Job]:
        jobs, self.jobs, self._whole = self.jobs, [], {}
        return jobs

    def add(self, plan: Plan, stage: Stage, tasks: range | None = None) -> list[Job]:
        """Add all of a stage's tasks or some, and return their jobs."""
        self._numbers[stage.id] = stage.number
        leaves = [node for node in stage.root.walk() if isinstance(node, Leaf)]
        slots: dict[Relation, Slot] = {leaf: _slot(leaf, number) for number, leaf in enumerate(leaves)}
        root = bottom_up(stage.root, lambda node: slots.get(node, node))
        policy = Policy(_medium(plan, stage), plan.resources.kept_bytes)
        division = _division(plan, stage, leaves)
        program = Program(root, stage.shuffle, stage.counted, division, plan.resources.task_bytes, policy)
        shipped = program if self._executor.in_process else pickle.dumps(program)
        splits: dict[Leaf, list[Split]] = {}
        name, jobs = self.key(stage.id, work_of(stage)), []
        is_free = not any(_stays_in_place(leaf) for leaf in leaves)
        for index in tasks or range(stage.tasks):
            inputs: dict[int, Split | Upstream] = {}
            dependencies: dict[Key, int] = {}
            for leaf, place, sharers in _reads(stage.root, index, stage.tasks):
                if isinstance(leaf, Receive):
                    key, bucket = self.outputs[leaf.stage][place] if leaf.mode == "partition" else self._all(leaf.stage)
                    inputs[slots[leaf].number] = Upstream(dependencies.setdefault(key, len(dependencies)), bucket)
                elif isinstance(leaf, Scan) and isinstance(leaf.table, CachedTable):
                    key = leaf.table.kept.keys[place]
                    self.borrowed[key] = leaf.table.kept.handles[key]
                    inputs[slots[leaf].number] = Upstream(dependencies.setdefault(key, len(dependencies)), 0)
                else:
                    if leaf not in splits:
                        splits[leaf] = _splits(leaf, sharers, plan.settings.split_rows)
                    inputs[slots[leaf].number] = splits[leaf][place]
            turn = index if dependencies and is_free and stage.tasks > 1 else None
            jobs.append(Job((name, index), run_task, (shipped, index, inputs), tuple(dependencies), turn=turn))
        added, partitions = jobs, [Partition(job.key) for job in jobs]
        if stage.shuffle:
            added, partitions = self._executor.shuffle(
                self.key(stage.id, "shuffle"), jobs, stage.shuffle.buckets, policy
            )
        self.outputs[stage.id] = self.outputs.get(stage.id, []) + partitions
        self.jobs += added
        return jobs

    def _all(self, stage: int) -> Partition:
        """All of a stage's rows from one job, so that readers cost one dependency each."""
        partitions = self.outputs[stage]
        if len(partitions) > 1 and stage not in self._whole:
            self._collected += 1
            keys, buckets = tuple(dict.fromkeys(p.key for p in partitions)), sorted({p.bucket for p in partitions})
            self.jobs.append(Job((self.key(stage, "collect"), self._collected), _all_rows, (buckets,), keys))
            self._whole[stage] = Partition(self.jobs[-1].key)
        return self._whole.get(stage, partitions[0])


def _stays_in_place(leaf: Leaf) -> bool:
    is_cached = isinstance(leaf, Scan) and isinstance(leaf.table, CachedTable)
    return is_cached or (isinstance(leaf, Receive) and leaf.mode == "partition")


def _medium(plan: Plan, stage: Stage) -> str:
    """What the planner expects to fit in RAM goes to disk if it does not, unless the user forbids that."""
    if stage.shuffle is None:
        return "auto"
    return "disk" if stage.shuffle.medium == "disk" else plan.settings.shuffle


def _division(plan: Plan, stage: Stage, leaves: list[Leaf]) -> Division | None:
    """A task that is right for one bucket is right for a part of it, unless its place or its order is relied on."""
    shared = [
        (slot, leaf) for slot, leaf in enumerate(leaves) if not isinstance(leaf, Receive) or leaf.mode == "partition"
    ]
    senders = {slot: plan.by_id.get(leaf.stage) if isinstance(leaf, Receive) else None for slot, leaf in shared}
    shuffles = {slot: sender.shuffle for slot, sender in senders.items() if sender and sender.shuffle}
    nodes = list(stage.root.walk())
    if not shuffles or len(shuffles) < len(shared) or any(isinstance(n, Concat) or numbers_tasks(n) for n in nodes):
        return None
    if all(shuffle.keys for shuffle in shuffles.values()):
        read_in_place = (r.stage == stage.id and r.mode == "partition" for each in plan.stages for r in each.receives)
        may_be_read = any(read_in_place) or (plan.is_adaptive and stage is not plan.stages[-1])
        return None if stage.is_sorted and not stage.shuffle and may_be_read else Division(shuffles, False)
    is_a_sort = not any(isinstance(node, Aggregate | Join | Window) for node in nodes)
    return Division(shuffles, is_a_sort) if len(shuffles) == 1 else None


def _splits(leaf: Leaf, tasks: int, most_rows: int) -> list[Split]:
    match leaf:
        case Scan(_, BaseTable() as table, positions):
            return table.splits(positions, tasks, most_rows)
        case Counter(_, count):
            return [_CounterSplit(*bounds) for bounds in even_ranges(count, tasks)]
    assert isinstance(leaf, Values)
    columns = [series_of([row[n] for row in leaf.rows], c.type, str(n)) for n, c in enumerate(leaf.outputs)]
    rows = pl.DataFrame(columns or [pl.Series([True] * len(leaf.rows), dtype=pl.Boolean)])
    return [FrameSplit(rows[start:stop]) for start, stop in even_ranges(rows.height, tasks)]


def _all_rows(buckets: Sequence[int], *held: Held) -> Held:
    return [Output([[shard for bucket in buckets for outputs in held for shard in shards_of(outputs, bucket)]])]


def _slot(leaf: Leaf, number: int) -> Slot:
    if isinstance(leaf, Receive):
        return Slot(leaf.outputs, number, tuple(f"c{source}" for source in leaf.sources), leaf.merge_by)
    if isinstance(leaf, Scan) and isinstance(leaf.table, CachedTable):
        return Slot(leaf.outputs, number, tuple(leaf.table.names[position] for position in leaf.positions))
    return Slot(leaf.outputs, number)


def _reads(node: Relation, index: int, tasks: int) -> Iterator[tuple[Leaf, int, int]]:
    """The leaves that a task reads, each with the task's place among those that share it, and their number."""
    if isinstance(node, Leaf):
        yield node, index, tasks
    elif isinstance(node, Concat):
        branch, index = branch_of(node, index)
        yield from _reads(node.branches[branch], index, node.tasks[branch])
    else:
        for source in node.inputs:
            yield from _reads(source, index, tasks)
