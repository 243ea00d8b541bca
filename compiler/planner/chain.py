"""Plans each operator on top of its inputs, adding a shuffle only where they lack what it needs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Columns,
    Counter,
    Filter,
    Join,
    Limit,
    Project,
    Recursion,
    Reference,
    Relation,
    Scan,
    Shared,
    Sort,
    Union,
    Values,
    Window,
    WorkTable,
)
from sqlmr.compiler.algebra.scalars import Column, Scalar, SortKey
from sqlmr.compiler.planner.access import in_ranges
from sqlmr.compiler.planner.aggregates import plan_aggregate
from sqlmr.compiler.planner.fragments import Fragment, Stages, is_plain
from sqlmr.compiler.planner.joins import plan_join
from sqlmr.compiler.planner.merging import Need, Repartition
from sqlmr.compiler.planner.recursion import plan_recursion
from sqlmr.compiler.planner.stages import Concat, Receive, Size, Stage
from sqlmr.compiler.planner.windows import plan_window
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statistics.estimator import Estimator

# Keys with fewer values than this many per task would leave some tasks with most of the work.
_VALUES_PER_TASK = 20
_SURELY_SMALL = 8_000_000


@dataclass(frozen=True)
class Request:
    """A point where the plan would be better for knowing the real size of a fragment."""

    key: Hashable
    fragment: Fragment
    stage: int
    enough: int | None


class Planner(Stages):
    """`known` has the fragments that have been run and measured. With None, nothing will be."""

    def __init__(
        self,
        estimator: Estimator,
        settings: Settings,
        resources: Resources,
        known: Mapping[Hashable, Fragment] | None = None,
        finished: Sequence[Stage] = (),
    ) -> None:
        super().__init__(settings, resources, finished)
        self.estimator = estimator
        self.known = known or {}
        self.sizes: dict[Relation, Size] = {}
        self.work_tables: dict[Column, Fragment] = {}
        self.needs: list[Need] = []
        self.answer = Fragment(build.one_row(), 1, Size(0, 0))
        self.request: Request | None = None
        self._adapts = known is not None
        self._shared: dict[Shared, Fragment] = {}

    def checkpoint(self, key: Hashable, fragment: Fragment, counted: Columns = (), enough: int | None = None) -> None:
        """Ask for a fragment to be measured before what follows is decided. It is then `known` by the key."""
        if self._adapts and self.request is None and fragment.observed is None and not self._is_surely_small(fragment):
            self.request = Request(key, fragment, self.finish(fragment, None, counted).id, enough)

    def _is_surely_small(self, fragment: Fragment) -> bool:
        """Whether it only thins out a table so small that measuring would cost more than it could tell."""
        *above, source = fragment.root.walk()
        is_thinning = isinstance(source, Scan) and all(isinstance(node, Filter | Project) for node in above)
        return is_thinning and self._work([fragment]) < min(_SURELY_SMALL, self.task_bytes / 10)

    def size(self, node: Relation) -> Size:
        return Size(self.estimator.rows(node), self.estimator.bytes(node))

    def plan(self, node: Relation, wanted: Columns = ()) -> Fragment:
        """`wanted` are keys that the parent would like the rows partitioned by, if a shuffle happens anyway."""
        fragment = self.known.get(node) or replace(self._plan(node, wanted), size=self.size(node))
        self.sizes[fragment.root] = fragment.size
        return fragment

    def spreads(self, node: Relation, keys: Columns, tasks: int) -> bool:
        """Whether the keys have enough values to share the node's rows out evenly."""
        return self.estimator.groups(node, keys) >= _VALUES_PER_TASK * tasks

    def is_grouped(self, fragment: Fragment, node: Relation, keys: Columns, held: float) -> bool:
        """Whether each group's rows are in one task, and the `held` bytes are spread as well as they could be."""
        if self.is_overfull(held, fragment.tasks) and keys:
            return False
        if fragment.tasks == 1:
            return True
        by = fragment.hashed or [frozenset(key.value.columns) for key in fragment.ranged]
        used = tuple(key for equal in by for key in [k for k in keys if k in equal][:1])
        if not by or len(used) < len(by):
            return False
        return set(used) == set(keys) or self.spreads(node, used, fragment.tasks)

    def grouped(self, fragment: Fragment, node: Relation, keys: Columns, held: float) -> Fragment | None:
        """The fragment with each group in one task, if that takes no shuffle."""
        ranged = (in_ranges(self, fragment, key) for key in keys)
        choices = itertools.chain([fragment], filter(None, ranged))
        return next((choice for choice in choices if self.is_grouped(choice, node, keys, held)), None)

    def shuffle_keys(self, node: Relation, keys: Columns, wanted: Columns) -> Columns:
        """Those of the keys that also serve the parent, if they are enough; else all."""
        common = tuple(key for key in wanted if key in keys)
        enough = common and self.spreads(node, common, self.buckets_for(self.estimator.bytes(node)))
        return common if enough else keys

    def in_order(self, fragment: Fragment, node: Sort | Window) -> Fragment:
        """Partitioned by ranges of the node's order."""
        if self.work_tables and node.free:
            return self.gather(fragment, "a sort inside a recursion")
        order = node.keys if isinstance(node, Sort) else node.order
        if isinstance(key := order[0].value, Column) and order[0] == SortKey(key):
            fragment = in_ranges(self, fragment, key) or fragment
        if fragment.tasks > 1 and fragment.ranged != order[:1]:
            self.checkpoint(node.input, fragment)
        return self.by_range(fragment, order)

    def _plan(self, node: Relation, wanted: Columns) -> Fragment:
        match node:
            case Scan() | Values() | Counter():
                return self._source(node, self.size(node))
            case Filter(Scan() as scan, condition):
                fragment = self._narrowed(scan, condition)
            case Reference():
                return self._reference(node, wanted)
            case WorkTable(outputs, token):
                work = self.work_tables[token]
                return _renamed(work, dict(zip(outputs, work.root.columns, strict=True)))
            case Join():
                return plan_join(self, node, wanted)
            case Aggregate():
                return plan_aggregate(self, node, wanted)
            case Window():
                return plan_window(self, node, wanted)
            case Recursion():
                return plan_recursion(self, node)
            case Union():
                return self._union(node)
            case Limit():
                return self._limit(node)
            case Sort(source, keys):
                return self.sorted(self.in_order(self.plan(source), node), (), keys)
            case Repartition(source, by):
                self.checkpoint(source, fragment := self.plan(source))
                buckets = self.buckets_for(fragment.size.bytes)
                if self.settings.join_algorithm == "sort_merge" and all(map(is_plain, by)):
                    return self.by_hash_sorted(fragment, by, buckets, by)
                return self.by_hash(fragment, by, buckets)
            case Project(source):
                sources = [node.computed.get(key, key) for key in wanted]
                fragment = self.plan(source, tuple(key for key in sources if isinstance(key, Column)))
                fragment = fragment.with_equal(node.computed.items())
            case _:
                fragment = self.plan(node.inputs[0], wanted)
        return fragment.then(node.but(input=fragment.root))

    def _narrowed(self, scan: Scan, condition: Scalar) -> Fragment:
        """Estimates stay those of the whole table, so that the filter is not counted twice."""
        table = self.estimator.narrowed(scan, condition)
        if table is None or scan in self.known:
            return self.plan(scan)
        size = Size(table.rows, table.rows * self.estimator.width(scan))
        self.sizes[scan := scan.but(table=table)] = size
        return self._source(scan, size)

    def _source(self, node: Scan | Values | Counter, size: Size) -> Fragment:
        tasks = self.tasks_for(size.bytes)
        if self.settings.split_rows:
            tasks = math.ceil(size.rows / self.settings.split_rows)
        fragment = Fragment(node, max(1, min(tasks, math.ceil(size.rows))), size)
        if not isinstance(node, Scan):
            return fragment
        columns = dict(zip(node.positions, node.outputs, strict=True))
        order = tuple(SortKey(columns[p]) for p in itertools.takewhile(columns.__contains__, node.table.order))
        if fixed := node.table.partitioning:
            hashed = tuple(frozenset({columns[p]}) for p in fixed.positions) if {*fixed.positions} <= {*columns} else ()
            fragment = replace(fragment, tasks=fixed.count, hashed=hashed, bounds=fixed.bounds)
        return replace(fragment, ordered=order)

    def _reference(self, node: Reference, wanted: Columns) -> Fragment:
        sources = node.source_columns()
        if node.target not in self._shared:
            planned = self.plan(node.target.plan, tuple(sources[key] for key in wanted if key in sources))
            if not isinstance(node.target.plan, Repartition):
                self.checkpoint(node.target.plan, planned)
            self._shared[node.target] = self.materialize(planned)
        shared = self._shared[node.target]
        return replace(_renamed(shared, sources), observed=shared.observed and replace(shared.observed, frequent={}))

    def _union(self, node: Union) -> Fragment:
        """Neighbouring small branches share a task. The tasks keep the order of the branches."""
        runs: list[list[tuple[Fragment, Columns]]] = []
        for branch, sources in zip(node.branches, node.sources, strict=True):
            fragment = self.plan(branch)
            parts = [*[part for part, _ in runs[-1]], fragment] if runs else []
            if parts and all(part.tasks == 1 for part in parts) and self.tasks_for(self._work(parts)) == 1:
                runs[-1].append((fragment, sources))
            else:
                runs.append([(fragment, sources)])
        if len(runs) == 1:
            return Fragment(node.but(branches=tuple(part.root for part, _ in runs[0])), 1, self.size(node))
        branches: list[tuple[Relation, Columns]] = []
        for run in runs:
            outputs = tuple(column.twin() for column in node.outputs)
            parts_of_run = [(part.root, sources) for part, sources in run]
            branches.append((build.union(parts_of_run, outputs), outputs) if len(run) > 1 else parts_of_run[0])
        tasks = tuple(run[0][0].tasks for run in runs)
        concat = Concat(tuple(b for b, _ in branches), tuple(s for _, s in branches), node.outputs, tasks)
        return Fragment(concat, sum(tasks), self.size(node))

    def _work(self, fragments: list[Fragment]) -> float:
        return sum(self.sizes[node].bytes for part in fragments for node in part.root.walk() if node in self.sizes)

    def _limit(self, node: Limit) -> Fragment:
        """Each task keeps only the rows that could be among the first."""
        source, most = node.input, None if node.count is None else node.count + node.offset
        fits = most is not None and most * self.estimator.width(node) <= self.task_bytes
        top = source if isinstance(source, Sort) and fits else None

        def limited(rows: Fragment, limit: Limit, size: Size | None = None) -> Fragment:
            rows = self.sorted(rows, (), top.keys) if top else rows
            return rows.then(limit.but(input=rows.root), size)

        fragment = self.known.get((node, "limited")) or self.plan(top.input if top else source)
        if fragment.tasks > 1 and most is not None and (node, "limited") not in self.known:
            rows = min(fragment.size.rows, most * fragment.tasks)
            fragment = limited(fragment, Limit(source, most), Size(rows, rows * self.estimator.width(node)))
            self.checkpoint((node, "limited"), fragment, enough=None if top else most)
        fragment = self.gather(fragment, "" if fits else "LIMIT and OFFSET count rows in one place")
        return limited(fragment, node)


def _renamed(shared: Fragment, sources: dict[Column, Column]) -> Fragment:
    """A read of a materialized fragment, as the given columns."""
    root = shared.root
    assert isinstance(root, Receive)
    ids = dict(zip(root.outputs, root.sources, strict=True))
    names = {source: own for own, source in sources.items()}
    merge_by = tuple(names[key] for key in itertools.takewhile(names.__contains__, root.merge_by))
    receive = root.but(outputs=tuple(sources), sources=tuple(ids[s] for s in sources.values()), merge_by=merge_by)
    hashed = tuple(frozenset(own for own, source in sources.items() if source in equal) for equal in shared.hashed)
    ranged, ordered = (tuple(build.rename(key, names) for key in keys) for keys in (shared.ranged, shared.ordered))
    return Fragment(receive, shared.tasks, shared.size, hashed, ranged, ordered, bounds=shared.bounds).then(receive)
