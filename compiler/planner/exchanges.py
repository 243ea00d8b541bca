"""Exchanges: the ways to end a fragment as a stage, and to start the next fragment from that stage's output."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Filter, Leaf, Project, Relation, Scan, Sort
from sqlmr.compiler.algebra.scalars import Column, Effect, SortKey
from sqlmr.compiler.costs import algorithms
from sqlmr.compiler.costs.algorithms import Rows
from sqlmr.compiler.costs.units import Work
from sqlmr.compiler.functions.user import UserCall
from sqlmr.compiler.planner.fragments import CACHED_BYTES, HASH_OVERHEAD, Fragment, Label, ascending
from sqlmr.compiler.planner.plan import Adaptation, Loop, Sampling
from sqlmr.compiler.planner.stages import (
    Combine,
    ExchangeMode,
    KeyFilter,
    Medium,
    Order,
    PlannedJoin,
    Receive,
    Sample,
    Shuffle,
    Size,
    Stage,
    working_bytes,
)
from sqlmr.compiler.settings import MAX_REDUCERS, Resources, Settings

# Below this, a second task costs more to schedule than it saves.
_SMALLEST_TASK = 8_000_000
_SAMPLES_PER_BUCKET = 100
# A task that only streams takes up to so many ordinary splits, as long as each slot still gets so many tasks.
_STREAMED_SPLITS = 4
_FEWEST_ROUNDS = 2
# Cutting rows into more buckets than this costs more than smaller hash tables save.
_MOST_REFINED_BUCKETS = 64


class Labelled(NamedTuple):
    """A stage that is worth measuring, and the fragment that it ends."""

    label: Label
    stage: Stage
    fragment: Fragment


class Exchanges:
    """Collects the stages of one plan.

    With an `adaptation`, the plan is one of a series: it builds on the `started` stages, and keeps earlier plans' ids.
    """

    def __init__(
        self, settings: Settings, resources: Resources, adaptation: Adaptation | None, started: Sequence[Stage]
    ) -> None:
        self.settings = settings
        self.resources = resources
        self.rates = settings.rates(resources)
        self.task_bytes = resources.task_bytes
        self.adapts = adaptation is not None
        self.known: Mapping[Hashable, Fragment] = adaptation.known if adaptation else {}
        self.ids: dict[Hashable, int] = dict(adaptation.ids) if adaptation else {}
        self.started = {stage.id: stage for stage in started}
        self.stages: list[Stage] = []
        self.labelled: list[Labelled] = []
        self.measurements: list[Sampling | Loop] = []
        self.sizes: dict[Relation, Size] = {}
        self.operator: Relation | None = None  # the one that is being planned
        self._taken_ids = set(self.started)
        self._unlabelled: Counter[Relation | None] = Counter()

    def tasks_for(self, size: float) -> int:
        """As few tasks as fit in memory and keep the cluster busy, since each has a fixed cost."""
        slots = self.resources.total_slots
        tasks = math.ceil(size / self.task_bytes)
        busy = math.ceil(tasks / slots) * slots
        return max(1, min(max(tasks, min(busy, int(size / _SMALLEST_TASK))), MAX_REDUCERS))

    def buckets_for(self, size: float) -> int:
        return self.settings.reducers or self.tasks_for(size)

    def hash_buckets_for(self, size: float, shuffles: Sequence[Shuffle] = ()) -> int:
        """How many hash partitions to have. If `shuffles` have started, a number that their buckets coalesce into.

        A plan that adapts rounds up to a number with many divisors, which leaves that choice open.
        """
        wanted, slots = self.buckets_for(size), self.resources.total_slots
        if shuffles:
            common = math.gcd(*[shuffle.buckets for shuffle in shuffles])
            return next((count for count in range(wanted, common) if common % count == 0), common)
        if self.settings.reducers or not self.adapts or wanted == 1:
            return wanted
        return min(slots << max(0, math.ceil(math.log2(wanted / slots))), MAX_REDUCERS)

    def is_overfull(self, size: float, tasks: int) -> bool:
        """Whether so few tasks cannot hold that much, and a shuffle would give it to more."""
        return not self.settings.reducers and size > 2 * self.task_bytes * tasks

    def can_hash(self, size: float) -> bool:
        return size * HASH_OVERHEAD <= self.resources.usable / self.resources.slots

    def measured(
        self, key: Hashable, fragment: Fragment, *, after: Sequence[int] = (), enough: int | None = None
    ) -> Fragment:
        """The fragment, labelled: if an exchange follows, later plans find its stage's output in `known` by the key."""
        if not self.adapts or (key in self.known and self.started_shuffle(fragment)):
            return fragment
        return replace(fragment, label=Label(key, tuple(after), enough))

    def started_shuffle(self, fragment: Fragment) -> Shuffle | None:
        """The shuffle that has already cut exactly these rows into buckets, if there is one."""
        root = fragment.root
        if not isinstance(root, Receive) or root.mode != "local" or root.stage not in self.started:
            return None
        stage = self.started[root.stage]
        return stage.shuffle if root.outputs == stage.root.columns else None

    def usable_shuffle(self, fragment: Fragment, keys: Columns, size: float) -> Shuffle | None:
        """The started shuffle, if it is by some of the keys, and has enough buckets for so many bytes."""
        shuffle = self.started_shuffle(fragment)
        if shuffle and shuffle.keys and set(shuffle.keys) <= set(keys):
            return None if self.is_overfull(size, shuffle.buckets) else shuffle
        return None

    def sorted(self, fragment: Fragment, groups: Columns, order: Order) -> Fragment:
        """Each task's rows group by group, and in order within each group."""
        order = tuple(key for key in order if isinstance(key.value, Column) and key.value not in groups)
        if fragment.is_sorted(groups, order):
            return fragment
        return fragment.then(Sort(fragment.root, (*ascending(groups), *order)))

    def finish(self, fragment: Fragment, shuffle: Shuffle | None = None) -> Stage:
        """End a fragment as a stage, with the tasks that it has."""
        number = self._id_for(fragment.label)
        details = fragment.root, fragment.tasks, fragment.size, shuffle, fragment.reason, fragment.ordered
        self.stages.append(stage := Stage(number, number, *details))
        if fragment.label:
            self.labelled.append(Labelled(fragment.label, stage, fragment))
        return stage

    def _id_for(self, label: Label | None) -> int:
        """A stage is the same in two plans if it has the same label, or the same place among an operator's stages."""
        if label is None:
            self._unlabelled[self.operator] += 1
        identity = label.key if label else (self.operator, "stage", self._unlabelled[self.operator])
        while self.ids.setdefault(identity, len(self.ids) + 1) in self._taken_ids:
            identity = (identity, "again")
        self._taken_ids.add(self.ids[identity])
        return self.ids[identity]

    def receive(self, fragment: Fragment, mode: ExchangeMode) -> Receive:
        """A fragment that only hands on another stage's output needs no stage of its own."""
        root = fragment.root
        if isinstance(root, Receive) and root.mode in ("partition", "local"):
            return root if mode == "local" else root.but(mode=mode)
        return all_of(self.finish(fragment if mode == "local" else self._in_fewer_tasks(fragment)), mode)

    def _in_fewer_tasks(self, fragment: Fragment) -> Fragment:
        """A scan whose rows only stream through its task can have larger splits.

        That pays where each task has a fixed cost, above all that of a broadcast's hash table.
        """
        is_laid_out = fragment.hashed or fragment.ranged or fragment.ordered or self.settings.split_rows
        if is_laid_out or not all(map(self._streams, fragment.root.walk())):
            return fragment
        rounds = max(_FEWEST_ROUNDS, math.ceil(fragment.tasks / _STREAMED_SPLITS / self.resources.total_slots))
        return replace(fragment, tasks=min(fragment.tasks, rounds * self.resources.total_slots))

    def _streams(self, node: Relation) -> bool:
        match node:
            case Scan(_, table):
                return table.partitioning is None and table.fewest_tasks() <= 1
            case Receive():
                return node.mode == "broadcast"
            case PlannedJoin():
                is_plain_hash = node.algorithm == "hash" and (
                    not node.residual or (node.kind == "inner" and not node.bounds)
                )
                return node.strategy == "broadcast" and is_plain_hash
            case Combine():
                return not node.keys or (node in self.sizes and self.sizes[node].bytes < self.task_bytes / 100)
        return isinstance(node, Filter | Project | KeyFilter) and all(
            term.effect < Effect.PINNED for term in node.terms
        )

    def materialize(self, fragment: Fragment) -> Fragment:
        """The same partitions, which can now be read more than once."""
        return replace(fragment, root=self.receive(fragment, "local"), reason="", label=None)

    def gather(self, fragment: Fragment, reason: str = "") -> Fragment:
        if fragment.tasks == 1:
            return replace(fragment, label=None)
        return Fragment(self.receive(fragment, "gather"), 1, fragment.size, reason=reason)

    def grouped_by_hash(self, fragment: Fragment, keys: Columns, preferred: Columns) -> Fragment:
        """With each group of the keys in one task: by a shuffle that has started, or else by the `preferred` keys."""
        if shuffle := self.usable_shuffle(fragment, keys, fragment.size.bytes):
            return self.by_hash(fragment, shuffle.keys, self.hash_buckets_for(fragment.size.bytes, [shuffle]))
        return self.by_hash(fragment, preferred, self.hash_buckets_for(fragment.size.bytes), fragment.size.bytes)

    def by_hash(self, fragment: Fragment, keys: Columns, buckets: int, held: float = 0) -> Fragment:
        """`held` is the bytes that the readers put in hash tables. They get finer buckets, to take one at a time."""
        if buckets == 1:
            return self.gather(fragment)
        if self._is_hashed_already(fragment, keys, buckets):
            received = fragment.root.but(mode="partition")
        else:
            shuffle = Shuffle(self._refined(buckets, held), self._medium(fragment.size.shape), keys=keys)
            received = all_of(self.finish(self._in_fewer_tasks(fragment), shuffle), "partition")
            fragment = replace(fragment, bucket_bytes=())
        hashed = tuple(frozenset({key}) for key in keys)
        return Fragment(received, buckets, fragment.size, hashed, bucket_bytes=fragment.bucket_bytes)

    def _refined(self, buckets: int, held: float) -> int:
        is_free = self.adapts and not self.settings.reducers
        while is_free and held > buckets * CACHED_BYTES and 2 * buckets <= _MOST_REFINED_BUCKETS:
            buckets *= 2
        return buckets

    def _is_hashed_already(self, fragment: Fragment, keys: Columns, buckets: int) -> bool:
        shuffle = self.started_shuffle(fragment)
        return shuffle is not None and shuffle.keys == keys and shuffle.buckets % buckets == 0

    def by_hash_sorted(self, fragment: Fragment, keys: Columns, buckets: int, sort_by: Columns) -> Fragment:
        """Each map task sorts its rows, and each reducer merges the sorted runs that it gets."""
        order = ascending(sort_by)
        if isinstance(fragment.root, Receive) and self._is_hashed_already(fragment, keys, buckets):
            if self.started[fragment.root.stage].ordered[: len(order)] != order:
                return self.sorted(self.by_hash(fragment, keys, buckets), (), order)
        else:
            fragment = replace(self.sorted(fragment, (), order), label=fragment.label)
            if buckets == fragment.tasks == 1:
                return replace(fragment, label=None)
        moved = self.by_hash(fragment, keys, buckets)
        return replace(moved, root=moved.root.but(merge_by=sort_by), ordered=order)

    def by_bounds(self, fragment: Fragment, key: Column, bounds: tuple[Any, ...]) -> Fragment:
        """By given ranges of one key."""
        order, buckets = (SortKey(key),), len(bounds) + 1
        shuffle = Shuffle(
            buckets, self._medium(fragment.size.shape), order=order, bounds=tuple((bound,) for bound in bounds)
        )
        if (started := self.started_shuffle(fragment)) and replace(started, medium=shuffle.medium) == shuffle:
            received = fragment.root.but(mode="partition")
        else:
            received = all_of(self.finish(fragment, shuffle), "partition")
        return Fragment(received, buckets, fragment.size, (frozenset({key}),), order, bounds=bounds)

    def by_range(self, fragment: Fragment, order: Order) -> Fragment:
        """Task i gets rows that sort before those of task i + 1. Rows that tie stay together."""
        if fragment.ranged and order[: len(fragment.ranged)] == fragment.ranged:
            return replace(fragment, label=None)
        size = working_bytes(*fragment.size)
        buckets = self.buckets_for(size)
        if buckets == 1 or (fragment.tasks == 1 and not self.is_overfull(size, 1)):
            return self.gather(fragment)
        return self.by_same_ranges([(fragment, order)], buckets)[0]

    def by_same_ranges(self, inputs: Sequence[tuple[Fragment, Order]], buckets: int) -> list[Fragment]:
        """Each input by its own order, cut at the same bounds. Those come from one sample of them all."""
        sampled = [self._with_sample(fragment, order, buckets) for fragment, order in inputs]
        (_, sample, columns), order = sampled[0], inputs[0][1]
        if len(sampled) > 1:
            names = {column: column.twin() for column in columns}
            columns, order = tuple(names.values()), tuple(build.rename(key, names) for key in order)
            sample = sample.then(build.union([(each.root, own) for _, each, own in sampled], columns))
        observed, ranged = self.finish(sample.then(Sort(sample.root, order))), []
        for (source, _, _), (_, own_order) in zip(sampled, inputs, strict=True):
            stage = self.finish(source, Shuffle(buckets, self._medium(source.size.shape), order=own_order))
            self.measurements.append(Sampling(observed.id, columns, stage.id))
            ranged.append(Fragment(all_of(stage, "partition"), buckets, source.size, ranged=own_order))
        return ranged

    def _with_sample(self, fragment: Fragment, order: Order, buckets: int) -> tuple[Fragment, Fragment, Columns]:
        """The rows, to be read for the shuffle; their sample; and its columns, which are the keys and a weight."""
        if self._medium(fragment.size.shape) == "disk" and _can_be_read_again(fragment.root):
            fragment = self._in_fewer_tasks(replace(fragment, label=None))
        else:
            fragment = self.materialize(fragment)
        keys = tuple(key.value for key in order if isinstance(key.value, Column))
        each = math.ceil(_SAMPLES_PER_BUCKET * buckets / fragment.tasks)
        rows = min(fragment.size.rows, each * fragment.tasks)
        size = Size(rows, rows * sum(column.type.width for column in keys))
        weight = Column("weight", t.DOUBLE)
        sample = self.gather(fragment.then(Sample(build.keep(fragment.root, keys), each, weight), size))
        return fragment, sample, (*keys, weight)

    def _medium(self, rows: Rows) -> Medium:
        """The cheapest of those that have room."""
        if self.settings.shuffle != "auto":
            return "memory" if self.settings.shuffle == "memory" else "disk"
        media: list[Medium] = ["disk"]
        if rows.bytes <= self.resources.kept_bytes * self.resources.workers:
            media.insert(0, "memory")
        return min(media, key=lambda medium: self.rates.price(algorithms.keep(rows, on_disk=medium == "disk")))

    def shuffling(self, rows: Rows) -> Work:
        """The work of a shuffle by hash."""
        kept = algorithms.keep(rows, on_disk=self._medium(rows) == "disk")
        return algorithms.partition(rows) + kept + algorithms.send(rows.bytes, self.resources.workers)

    def broadcasting(self, rows: Rows, tasks: int) -> Work:
        workers = self.resources.workers
        return algorithms.keep(rows) + algorithms.send(rows.bytes, workers, copies=min(tasks, workers))

    def partitions_for(self, held: float) -> float:
        """In how many parts the readers of a shuffle will put so many bytes in hash tables."""
        return max(self.buckets_for(held), min(held / CACHED_BYTES, _MOST_REFINED_BUCKETS))


def _can_be_read_again(root: Relation) -> bool:
    """Whether computing the rows a second time costs less than keeping them, and nobody could tell."""
    nodes = list(root.walk())
    terms = list(itertools.chain.from_iterable(node.terms for node in nodes))
    is_plain_scan = all(isinstance(node, Leaf | Filter | Project) and not isinstance(node, Receive) for node in nodes)
    return is_plain_scan and all(term.effect < Effect.PINNED and UserCall not in term.kinds for term in terms)


def all_of(stage: Stage, mode: ExchangeMode) -> Receive:
    columns = stage.root.columns
    return Receive(columns, stage.id, tuple(column.id for column in columns), mode)
