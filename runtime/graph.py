"""Turns stages into jobs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.algebra.relations import Counter, Leaf, Relation, Scan, Values
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.planner.stages import Concat, Receive, Stage
from sqlmr.runtime.formats.frames import FrameSplit
from sqlmr.runtime.formats.table import BaseTable, even_ranges
from sqlmr.runtime.jobs import Executor, Job, Key, Partition
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.outputs import Held, Metrics, Output, runs
from sqlmr.runtime.tasks import Program, Slot, Split, Upstream, branch_of, run_task


@dataclass(frozen=True)
class _CounterSplit:
    start: int
    stop: int

    def read(self) -> pl.LazyFrame:
        return pl.LazyFrame().select(pl.int_range(self.start, self.stop))


class Graph:
    """`outputs` and `tasks` are those of every stage so far. `jobs` are those not yet submitted."""

    def __init__(self, name: str, token: str, executor: Executor, split_rows: int) -> None:
        self._name, self._token = name, token
        self._executor = executor
        self._split_rows = split_rows
        self.outputs: dict[int, list[Partition]] = {}
        self.tasks: dict[int, list[Key]] = {}
        self.jobs: dict[Key, Job] = {}

    def key(self, stage: int, work: str) -> str:
        """Dask's pages group tasks by the part before the token."""
        return f"{self._name}-s{stage}-{work}-{self._token}"

    def add(self, stage: Stage) -> None:
        leaves = [node for node in stage.root.walk() if isinstance(node, Leaf)]
        slots = {leaf: _slot(leaf, number) for number, leaf in enumerate(leaves)}
        program = Program(bottom_up(stage.root, lambda node: slots.get(node, node)), stage.shuffle)  # type: ignore[call-overload]
        shipped = program if self._executor.in_process else program.pickled()
        splits: dict[Leaf, list[Split]] = {}
        name, jobs = self.key(stage.id, _work_of(leaves)), []
        for index in range(stage.tasks):
            inputs: dict[int, Split | Upstream] = {}
            dependencies: dict[Key, int] = {}
            for leaf, place, tasks in _reads(stage.root, index, stage.tasks):
                if isinstance(leaf, Receive):
                    key, bucket = (
                        self.outputs[leaf.stage][place] if leaf.mode == "partition" else self.whole(leaf.stage)
                    )
                    inputs[slots[leaf].number] = Upstream(dependencies.setdefault(key, len(dependencies)), bucket)
                else:
                    if leaf not in splits:
                        splits[leaf] = self._splits(leaf, tasks)
                    inputs[slots[leaf].number] = splits[leaf][place]
            jobs.append(Job((name, index), run_task, (shipped, index, inputs), tuple(dependencies)))
        partitions = [Partition(job.key) for job in jobs]
        self.tasks[stage.id] = [job.key for job in jobs]
        if stage.shuffle:
            shuffle = self.key(stage.id, "shuffle")
            jobs, partitions = self._executor.shuffle(stage.shuffle.medium, shuffle, jobs, stage.shuffle.buckets)
        self.outputs[stage.id] = partitions
        self.jobs.update((job.key, job) for job in jobs)

    def measuring(self, stage: int) -> list[Key]:
        """A job for each task, that gives its metrics and leaves its rows where they are."""
        jobs = [Job((self.key(stage, "measure"), n), _metrics, (), (key,)) for n, key in enumerate(self.tasks[stage])]
        self.jobs.update((job.key, job) for job in jobs)
        return [job.key for job in jobs]

    def whole(self, stage: int) -> Partition:
        """All of a stage's rows from one job, so that readers cost one dependency each."""
        partitions = self.outputs[stage]
        if len(partitions) == 1:
            return partitions[0]
        keys = tuple(dict.fromkeys(partition.key for partition in partitions))
        job = Job(
            self.key(stage, "collect"), _all_rows, (sorted({partition.bucket for partition in partitions}),), keys
        )
        self.jobs.setdefault(job.key, job)
        return Partition(job.key)

    def _splits(self, leaf: Leaf, tasks: int) -> list[Split]:
        match leaf:
            case Scan(_, BaseTable() as table, positions):
                return table.splits(positions, tasks, self._split_rows)
            case Counter(_, count):
                return [_CounterSplit(*bounds) for bounds in even_ranges(count, tasks)]
        assert isinstance(leaf, Values)
        columns = [series_of([row[n] for row in leaf.rows], c.type, str(n)) for n, c in enumerate(leaf.outputs)]
        rows = pl.DataFrame(columns or [pl.Series([True] * len(leaf.rows), dtype=pl.Boolean)])
        return [FrameSplit(rows[start:stop]) for start, stop in even_ranges(rows.height, tasks)]


def _all_rows(buckets: Sequence[int], *held: Held) -> Held:
    return [Output([run]) for bucket in buckets for outputs in held for run in runs(outputs, bucket)]


def _metrics(held: Held) -> Metrics | None:
    return held[0].metrics


def _slot(leaf: Leaf, number: int) -> Slot:
    if isinstance(leaf, Receive):
        return Slot(leaf.outputs, number, tuple(f"c{source}" for source in leaf.sources), leaf.merge_by)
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


def _work_of(leaves: list[Leaf]) -> str:
    tables = [re.sub("[^a-z]", "", leaf.table.name.lower())[:30] for leaf in leaves if isinstance(leaf, Scan)]
    return f"map-scan-{tables[0] or 'table'}" if tables else "reduce"
