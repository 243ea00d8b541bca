"""Fragments are stages under construction. Operators fuse into one until a shuffle ends it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Filter, Limit, Project, Relation, Sort, Unnest, Window
from sqlmr.compiler.algebra.scalars import Column, Scalar, SortKey
from sqlmr.compiler.planner.stages import KeyFilter, Loop, Observed, Receive, Sample, Sampling, Shuffle, Size, Stage
from sqlmr.compiler.settings import MAX_REDUCERS, Resources, Settings

# Below this, a second task costs more to schedule than it saves.
_SMALLEST_TASK = 8_000_000
_SAMPLES_PER_BUCKET = 100
# A hash table takes this many times the bytes of its rows.
HASH_OVERHEAD = 2.5

Order = tuple[SortKey, ...]


def ascending(keys: Columns) -> Order:
    """The order that Polars merges in."""
    return tuple(SortKey(key, nulls_first=True) for key in keys)


def is_plain(column: Column) -> bool:
    """Whether Polars' own order of its values is SQL's, so that Polars can be told they are sorted."""
    return not column.type.children and column.type != t.INTERVAL


@dataclass(frozen=True)
class Fragment:
    """`hashed` has, for each key that the rows are partitioned by, the columns that equal it.

    With `bounds`, its one key is not hashed: they are the last keys of all tasks but the final one.
    `ranged` is the order by whose ranges they are partitioned, and `ordered` their order within each task.
    `observed` is there if the rows have been computed and measured already.
    """

    root: Relation
    tasks: int
    size: Size
    hashed: tuple[frozenset[Column], ...] = ()
    ranged: Order = ()
    ordered: Order = ()
    reason: str = ""
    observed: Observed | None = None
    bounds: tuple[Any, ...] | None = None

    def then(self, root: Relation, size: Size | None = None) -> Fragment:
        """With one more operator on top."""

        def present(order: Order) -> Order:
            return tuple(itertools.takewhile(lambda key: key.value in root.column_set, order))

        hashed = tuple(equal & root.column_set for equal in self.hashed)
        keeps_order = isinstance(root, Filter | Project | Limit | Unnest | Window | KeyFilter | Receive)
        return replace(
            self,
            root=root,
            observed=None,
            size=size or self.size,
            hashed=hashed if all(hashed) else (),
            ranged=self.ranged if present(self.ranged) == self.ranged else (),
            ordered=root.keys if isinstance(root, Sort) else present(self.ordered) if keeps_order else (),
        )

    def with_equal(self, pairs: Iterable[tuple[Scalar, Scalar]]) -> Fragment:
        """Knowing that the columns of each pair hold the same values."""
        hashed = self.hashed
        for pair in pairs:
            if len(columns := {value for value in pair if isinstance(value, Column)}) == 2:
                hashed = tuple(equal | columns if equal & columns else equal for equal in hashed)
        return replace(self, hashed=hashed)

    def is_sorted(self, groups: Columns, order: Order) -> bool:
        """Whether each task's rows come group by group, and in that order within each group."""
        leading, rest = self.ordered[: len(groups)], self.ordered[len(groups) :]
        return {key.value for key in leading} == set(groups) and rest[: len(order)] == order


class Stages:
    """The stages so far, and the ways to end a fragment and start the next."""

    def __init__(self, settings: Settings, resources: Resources, finished: Sequence[Stage]) -> None:
        self._finished = finished
        self._ids = itertools.count(max((stage.id for stage in finished), default=0) + 1)
        self.settings = settings
        self.resources = resources
        self.stages: list[Stage] = []
        self.measurements: list[Sampling | Loop] = []
        self.task_bytes = resources.task_bytes

    def tasks_for(self, size: float) -> int:
        """As few tasks as fit in memory and keep the cluster busy, since each has a fixed cost."""
        slots = self.resources.workers * self.resources.slots
        tasks = math.ceil(size / self.task_bytes)
        busy = math.ceil(tasks / slots) * slots
        return max(1, min(max(tasks, min(busy, int(size / _SMALLEST_TASK))), MAX_REDUCERS))

    def buckets_for(self, size: float) -> int:
        return self.settings.reducers or self.tasks_for(size)

    def is_overfull(self, size: float, tasks: int) -> bool:
        """Whether so few tasks cannot hold that much, and a shuffle would give it to more."""
        return not self.settings.reducers and size > 2 * self.task_bytes * tasks

    def can_hash(self, size: float) -> bool:
        return size * HASH_OVERHEAD <= self.resources.usable / self.resources.slots

    def sorted(self, fragment: Fragment, groups: Columns, order: Order) -> Fragment:
        """Each task's rows group by group, and in order within each group."""
        order = tuple(key for key in order if isinstance(key.value, Column) and key.value not in groups)
        if fragment.is_sorted(groups, order):
            return fragment
        return fragment.then(Sort(fragment.root, (*ascending(groups), *order)))

    def finish(self, fragment: Fragment, shuffle: Shuffle | None = None, counted: Columns = ()) -> Stage:
        """Rows that have been shuffled in this way for an earlier plan are not shuffled again."""
        if shuffle and isinstance(fragment.root, Receive):
            for stage in self._finished:
                if stage.shuffle == shuffle and stage.root.fields() == fragment.root.fields():
                    return stage
        number, is_sorted = next(self._ids), bool(fragment.ordered)
        details = fragment.root, fragment.tasks, fragment.size, shuffle, fragment.reason, is_sorted, counted
        self.stages.append(Stage(number, number, *details))
        return self.stages[-1]

    def receive(self, fragment: Fragment, mode: str) -> Relation:
        """A fragment that only hands on another stage's partitions needs no stage of its own."""
        root = fragment.root
        if isinstance(root, Receive) and root.mode == "partition":
            return root.but(mode=mode)
        return all_of(self.finish(fragment), mode)

    def materialize(self, fragment: Fragment) -> Fragment:
        """The same partitions, which can now be read more than once."""
        return replace(fragment, root=self.receive(fragment, "partition"), reason="")

    def gather(self, fragment: Fragment, reason: str = "") -> Fragment:
        if fragment.tasks == 1:
            return fragment
        return Fragment(self.receive(fragment, "gather"), 1, fragment.size, reason=reason)

    def by_hash(self, fragment: Fragment, keys: Columns, buckets: int, **skew: Any) -> Fragment:
        if buckets == 1:
            return self.gather(fragment)
        stage = self.finish(fragment, Shuffle(buckets, self._medium(fragment), keys=keys, **skew))
        return Fragment(all_of(stage, "partition"), buckets, fragment.size, tuple(frozenset({key}) for key in keys))

    def by_bounds(self, fragment: Fragment, key: Column, bounds: tuple[Any, ...]) -> Fragment:
        order, buckets = (SortKey(key),), len(bounds) + 1
        shuffle = Shuffle(buckets, self._medium(fragment), order=order, bounds=tuple((bound,) for bound in bounds))
        received = all_of(self.finish(fragment, shuffle), "partition")
        return Fragment(received, buckets, fragment.size, (frozenset({key}),), order, bounds=bounds)

    def by_hash_sorted(
        self, fragment: Fragment, keys: Columns, buckets: int, sort_by: Columns, **skew: Any
    ) -> Fragment:
        """Each map task sorts its rows, and each reducer merges the sorted runs that it gets."""
        fragment = self.sorted(fragment, (), ascending(sort_by))
        moved = self.by_hash(fragment, keys, buckets, **skew)
        if moved is fragment:
            return fragment
        return replace(moved, root=moved.root.but(merge_by=sort_by), ordered=ascending(sort_by))

    def by_range(self, fragment: Fragment, order: tuple[SortKey, ...]) -> Fragment:
        """Task i gets rows that sort before those of task i + 1. Rows that tie stay together."""
        if fragment.ranged and order[: len(fragment.ranged)] == fragment.ranged:
            return fragment
        buckets = self.buckets_for(fragment.size.bytes)
        if buckets == 1 or (fragment.tasks == 1 and not self.is_overfull(fragment.size.bytes, 1)):
            return self.gather(fragment)
        fragment = self.materialize(fragment)
        keys = tuple(key.value for key in order if isinstance(key.value, Column))
        weight = Column("weight", t.DOUBLE)
        each = math.ceil(_SAMPLES_PER_BUCKET * buckets / fragment.tasks)
        rows = min(fragment.size.rows, each * fragment.tasks)
        size = Size(rows, rows * sum(column.type.width for column in keys))
        sample = self.gather(fragment.then(Sample(build.keep(fragment.root, keys), each, weight), size))
        observed = self.finish(sample.then(Sort(sample.root, order)))
        stage = self.finish(fragment, Shuffle(buckets, self._medium(fragment), order=order))
        self.measurements.append(Sampling(observed.id, (*keys, weight), stage.id))
        return Fragment(all_of(stage, "partition"), buckets, fragment.size, ranged=order)

    def _medium(self, fragment: Fragment) -> str:
        if self.settings.shuffle != "auto":
            return self.settings.shuffle
        room = self.resources.kept_bytes * self.resources.workers
        return "memory" if fragment.size.bytes <= room else "disk"


def all_of(stage: Stage, mode: str) -> Receive:
    columns = stage.root.columns
    return Receive(columns, stage.id, tuple(column.id for column in columns), mode)
