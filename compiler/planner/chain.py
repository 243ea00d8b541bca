"""Plans each operator on top of its inputs, adding a shuffle only where they lack what it needs."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace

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
from sqlmr.compiler.planner.aggregates import plan_aggregate
from sqlmr.compiler.planner.context import Planner
from sqlmr.compiler.planner.fragments import Fragment, is_plain
from sqlmr.compiler.planner.joins import plan_join
from sqlmr.compiler.planner.limits import plan_limit
from sqlmr.compiler.planner.merging import Repartition
from sqlmr.compiler.planner.recursion import plan_recursion
from sqlmr.compiler.planner.stages import Concat, LateFilter, Receive, Size
from sqlmr.compiler.planner.windows import plan_window

_KEPT_BY_LATE_FILTER = 0.8


class Chainer(Planner):
    """The planner of all operators."""

    @functools.cached_property
    def _shared(self) -> dict[Shared, Fragment]:
        return {}

    def plan(self, node: Relation, wanted: Columns = ()) -> Fragment:
        parent, self.operator = self.operator, node
        fragment = self.known.get(node) or self._plan(node, wanted).of_size(self.size(node))
        self.operator = parent
        self.sizes[fragment.root] = fragment.size
        return fragment

    def _plan(self, node: Relation, wanted: Columns) -> Fragment:
        match node:
            case Scan() | Values() | Counter():
                return self._source(node, self.size(node))
            case Filter(Scan() as scan, condition):
                fragment = self._narrowed(scan, condition)
                if self.size(node).rows > _KEPT_BY_LATE_FILTER * fragment.size.rows:
                    return fragment.then(LateFilter(fragment.root, condition))
            case Reference():
                return self._reference(node, wanted)
            case WorkTable(outputs, token):
                work = self.work_tables[token]
                if work is None:
                    return Fragment(node, 1, self.size(node))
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
                return plan_limit(self, node)
            case Sort(source, keys):
                return self.sorted(self.in_order(self.plan(source), node), (), keys)
            case Repartition(source, by):
                return self._repartition(self.measured(source, self.plan(source)), by)
            case Project(source):
                sources = [node.computed.get(key, key) for key in wanted]
                fragment = self.plan(source, tuple(key for key in sources if isinstance(key, Column)))
                fragment = fragment.with_equal(node.computed.items())
            case _:
                fragment = self.plan(node.inputs[0], wanted)
        return fragment.then(node.but(input=fragment.root))

    def _repartition(self, fragment: Fragment, keys: Columns) -> Fragment:
        """Its readers share the buckets, so a shuffle that has started is never done again."""
        started = self.started_shuffle(fragment)
        buckets = self.hash_buckets_for(fragment.size.bytes, [started] if started else [])
        if self.settings.join_algorithm == "sort_merge" and all(map(is_plain, keys)):
            return self.by_hash_sorted(fragment, keys, buckets, keys)
        return self.by_hash(fragment, keys, buckets, fragment.size.bytes)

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
            ranged = tuple(SortKey(key) for (key,) in hashed) if fixed.bounds is not None else ()
            fragment = replace(fragment, tasks=fixed.count, hashed=hashed, ranged=ranged, bounds=fixed.bounds)
        return replace(fragment, tasks=max(fragment.tasks, node.table.fewest_tasks()), ordered=order)

    def _reference(self, node: Reference, wanted: Columns) -> Fragment:
        sources = node.source_columns()
        if node.target not in self._shared:
            planned = self.plan(node.target.plan, tuple(sources[key] for key in wanted if key in sources))
            self._shared[node.target] = self.materialize(self.measured(node.target.plan, planned))
        shared = self._shared[node.target]
        return replace(_renamed(shared, sources), bucket_bytes=shared.bucket_bytes)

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
