"""Counts the work of a plan's stages in the cost model's units, from the estimated rows of their operators."""

from typing import NamedTuple

from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Columns,
    Filter,
    GroupLimit,
    Limit,
    Project,
    Relation,
    Scan,
    Sort,
    Union,
    Unnest,
    Window,
)
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.costs import algorithms
from sqlmr.compiler.costs.algorithms import MOST_TRIED_PER_KEY, Rows, key_bytes
from sqlmr.compiler.costs.expressions import Expressions, aggregate_unit, window_unit
from sqlmr.compiler.costs.units import Unit, Work, times
from sqlmr.compiler.planner.fragments import CACHED_BYTES
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.planner.stages import (
    Concat,
    KeyFilter,
    KeySummary,
    LateFilter,
    LocalRecursion,
    Page,
    PlannedJoin,
    Receive,
    Sample,
    SortedAggregate,
    Stage,
    Write,
)

_MOVED_BYTES = 16  # to move a text or a list within a task is to move a reference to it
_FEWEST_SCANNED = 100_000  # a scan that a LIMIT stops has read about a row group
_FEW_ROWS = 64  # a recursion's round of up to so many rows runs on tuples
_LONGEST_TOP = 100_000  # a longer page of a sort is no longer found with a heap


class _Context(NamedTuple):
    """What an operator's work depends on besides its own rows.

    A LIMIT above it takes only the share `needed` of its rows. A join above has the scan of the column `probed` leave
    only the share `kept`.
    """

    tasks: int
    needed: float = 1.0
    probed: Column | None = None
    kept: float = 1.0

    def below(self, node: Relation) -> "_Context":
        return self if self.probed in node.column_set else _Context(self.tasks, self.needed)

    @property
    def whole(self) -> "_Context":
        """For the input of an operator that must see all of it."""
        return self._replace(needed=1.0)


class StageWork:
    """Stages must be counted in the plan's order, since each passes the widths of its columns on."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._expressions = plan, Expressions()
        self._work: Work = []
        self.terms = 0  # the operators and expressions so far

    def of(self, stage: Stage) -> Work:
        self._work, before = [], self.terms
        self._visit(stage.root, _Context(stage.tasks))
        self._work.append((Unit.TASK_TERM, (self.terms - before) * stage.tasks))
        return [*self._work, *self._received(stage), *self._output(stage)]

    def _received(self, stage: Stage) -> Work:
        workers, work = self._plan.resources.workers, []
        for source, mode in dict.fromkeys((receive.stage, receive.mode) for receive in stage.receives):
            if mode != "local" and (sender := self._plan.by_id.get(source)):
                copies = min(stage.tasks, workers) if mode == "broadcast" else 1
                work += algorithms.send(sender.size.bytes, workers, copies)
        return work

    def _output(self, stage: Stage) -> Work:
        if isinstance(stage.root, Write):
            return []
        rows, shuffle = Rows(stage.size.rows, sum(map(self._expressions.width, stage.root.columns))), stage.shuffle
        work = algorithms.keep(rows, on_disk=shuffle is not None and shuffle.medium == "disk")
        if shuffle:
            work += algorithms.partition(rows, by_range=not shuffle.keys)
        if stage is self._plan.stages[-1]:
            is_sent = self._plan.resources.hosting == "processes" and not self._plan.is_tiny
            work += [(Unit.ANSWER_BYTE, rows.bytes), (Unit.SENT_BYTE, rows.bytes if is_sent else 0)]
        return work

    def _estimated(self, node: Relation) -> float:
        """The rows that all tasks' copies of an operator give, but a broadcast's only once."""
        if isinstance(node, Receive) and node.stage in self._plan.by_id:
            return self._plan.by_id[node.stage].size.rows
        if size := self._plan.sizes.get(node):
            return size.rows
        counts = [self._estimated(source) for source in node.inputs]
        return sum(counts) if isinstance(node, Union) else max(counts, default=1.0)

    def _rows(self, node: Relation, context: _Context) -> Rows:
        width = sum(min(column.type.width, _MOVED_BYTES) for column in node.columns)
        return Rows(self._estimated(node) * context.needed * context.kept, width)

    def _visit(self, node: Relation, context: _Context) -> Rows:
        """Counts the work of an operator and all below it, and returns its rows."""
        context = context.below(node)
        own = self._rows(node, context)
        self.terms += 1
        match node:
            case Scan():
                self._scan(node, context, frozenset(), 1.0)
            case Filter(Scan() as scan, condition):
                share = self._estimated(node) / max(self._estimated(scan), 1.0)
                is_late = isinstance(node, LateFilter)
                self._scan(scan, context, condition.columns, 1.0 if is_late else min(share, 1.0))
                self._evaluate(node, self._estimated(scan) * context.needed)
                self._work.append((Unit.FILTERED_BYTE, own.bytes))
            case Receive():
                self._receive(node)
            case PlannedJoin():
                self._join(node, context, own)
            case Aggregate():
                self._aggregate(node, context, own)
            case Limit():
                return self._limit(node, context)
            case LocalRecursion():
                self._recursion(node, context)
            case Concat():
                for branch, tasks in zip(node.branches, node.tasks, strict=True):
                    self._visit(branch, context._replace(tasks=tasks))
            case Filter() | Project() | Unnest() | KeyFilter() | Union():
                taken = [self._visit(source, context) for source in node.inputs]
                self._streaming(node, taken[0], own)
            case _ if node.inputs:
                taken = [self._visit(source, context.whole) for source in node.inputs]
                self._blocking(node, context, taken[0])
        if isinstance(node, Union):
            widths = map(self._expressions.width, node.sources[0])
            self._expressions.widths.update(zip(node.outputs, widths, strict=True))
        return own

    def _evaluate(self, node: Relation, rows: float) -> None:
        work = self._expressions.work(node.terms)
        self.terms += len(work)
        self._work += times(work, rows)

    def _scan(self, node: Scan, context: _Context, tested: frozenset[Column], share: float) -> None:
        """The columns that no filter has `tested` are decoded only for the `share` of rows that it leaves."""
        rows, table = self._estimated(node), node.table
        widths = dict(zip(node.outputs, map(table.width, node.positions), strict=True))
        self._expressions.widths.update(widths.items())
        columns = [
            (column.type, width, 1.0 if column in tested or column == context.probed else share * context.kept)
            for column, width in widths.items()
        ]
        storage, resources = table.storage(node.positions), self._plan.resources
        work = algorithms.scan(storage, rows, columns)
        if not storage.is_remote and storage.bytes > resources.memory * resources.workers:  # else it is likely cached
            work.append((Unit.DISK_READ, storage.bytes))
        if context.probed:
            work.append((Unit.KEY_FILTER_ROW, rows))
        read = min(max(context.needed, _FEWEST_SCANNED * context.tasks / max(rows, 1.0)), 1.0)
        self._work += [(unit, count if unit == Unit.TYPED_BYTE else count * read) for unit, count in work]

    def _receive(self, node: Receive) -> None:
        if sender := self._plan.by_id.get(node.stage):
            sent = {column.id: column for column in sender.root.columns}
            for column, source in zip(node.outputs, node.sources, strict=True):
                self._expressions.widths[column] = self._expressions.width(sent.get(source, column))
            self._work.append((Unit.MERGE_ROW, sender.size.rows if node.merge_by else 0))

    def _streaming(self, node: Relation, taken: Rows, own: Rows) -> None:
        self._evaluate(node, taken.number)
        match node:
            case Project():
                for column, value in node.computed.items():
                    self._expressions.widths[column] = self._expressions.width(value)
            case Filter():
                self._work.append((Unit.FILTERED_BYTE, own.bytes))
            case Unnest():
                self._work.append((Unit.UNNESTED_BYTE, own.bytes))
            case KeyFilter():
                self._work += [(Unit.BLOOM_ROW, taken.number), (Unit.FILTERED_BYTE, own.bytes)]

    def _blocking(self, node: Relation, context: _Context, taken: Rows) -> None:
        match node:
            case Sort(_, keys):
                values = [key.value for key in keys]
                self._work += algorithms.sort(taken, values, partitions=self._partitions(node, context, taken))
            case Page(keys=keys):
                self._work.append((Unit.TOP_ROW, taken.number * len(keys)))
            case Window(_, calls):
                self.terms += len(calls)
                self._work += [(window_unit(call), taken.number) for _, call in calls]
            case GroupLimit(_, keys, order):
                self._work += [
                    (Unit.GROUP_LIMIT_ROW, taken.number),
                    (Unit.GROUP_KEY_BYTE, taken.number * key_bytes(keys)),
                ]
                self._work.append((Unit.TOP_ROW, taken.number * len(order)))
            case KeySummary():
                self._work.append((Unit.BLOOM_ROW, taken.number))
            case Sample():
                self._work.append((Unit.KEPT_BYTE, taken.bytes))
            case Write(_, written):
                self._work.append((Unit.WRITTEN_BYTE, taken.number * sum(map(self._expressions.width, written))))

    def _partitions(self, node: Relation, context: _Context, held: Rows) -> float:
        """In how many parts an operator takes its rows: a task reads a hash shuffle a few buckets at a time."""
        while not isinstance(node, Receive) and node.inputs:
            node = node.inputs[0]
        sender = self._plan.by_id.get(node.stage) if isinstance(node, Receive) and node.mode == "partition" else None
        if sender is None or sender.shuffle is None or not sender.shuffle.keys:
            return context.tasks
        return max(context.tasks, min(sender.shuffle.buckets, held.bytes / CACHED_BYTES))

    def _is_clustered(self, keys: Columns) -> bool:
        return not self._plan.clustered.isdisjoint(keys)

    def _aggregate(self, node: Aggregate, context: _Context, groups: Rows) -> None:
        taken = self._visit(node.input, context.whole)
        self.terms += len(node.calls)
        self._work += [(aggregate_unit(call, has_keys=bool(node.keys)), taken.number) for _, call in node.calls]
        if node.keys:
            self._work += algorithms.grouping(
                taken,
                Rows(min(groups.number / context.needed, taken.number), groups.width),
                keys=key_bytes(node.keys),
                partitions=self._partitions(node, context, taken),
                is_clustered=isinstance(node, SortedAggregate) or self._is_clustered(node.keys),
            )

    def _limit(self, node: Limit, context: _Context) -> Rows:
        available = max(self._estimated(node.input), 1.0)
        most = available if node.count is None else min((node.count + node.offset) * context.tasks, available)
        if not isinstance(node.input, Sort):
            return self._visit(node.input, _Context(context.tasks, context.needed * most / available))
        taken, keys = self._visit(node.input.input, _Context(context.tasks)), [key.value for key in node.input.keys]
        self._work.append((Unit.TOP_ROW, taken.number * len(keys)))
        sorted_rows = taken if most > _LONGEST_TOP else Rows(most, taken.width)
        self._work += algorithms.sort(sorted_rows, keys, partitions=context.tasks)
        return Rows(most, taken.width)

    def _join(self, node: PlannedJoin, context: _Context, own: Rows) -> None:
        small, large = (node.left, node.right) if node.build == "left" else (node.right, node.left)
        if node.only_tests:
            small, large = node.right, node.left
        contexts = {small: context.whole, large: context}
        if node.probe and node.strategy != "index":
            side = node.left if node.probe[1] in node.left.column_set else node.right
            contexts[side] = contexts[side]._replace(probed=node.probe[1], kept=context.below(side).kept * node.probed)
        build, probe = (self._visit(side, contexts[side]) for side in (small, large))
        is_copied = isinstance(small, Receive) and small.mode == "broadcast"
        copies = context.tasks if is_copied else 1
        pairs = max(node.pairs * context.needed * context.kept, own.number)
        keys = tuple(column for key in node.keys for column in key[:2] if isinstance(column, Column))
        if node.only_tests and not node.residual:
            build = Rows(build.number, 0)
        elif node.only_tests:
            self._work.append((Unit.SET_LOOKUP, probe.number))
        if node.algorithm == "asof":
            self._work += algorithms.asof_join(probe, build, tasks=context.tasks, copies=copies)
        elif node.algorithm == "sort-merge":
            self._work += algorithms.merge_join(build, probe, pairs)
        elif node.algorithm == "nested loop":
            self._work += algorithms.cross_join(build, probe)
            pairs = build.number * probe.number
        elif node.algorithm == "range" or (node.bounds and pairs > MOST_TRIED_PER_KEY * probe.number):
            pairs = own.number if node.keys else pairs
            self._work += algorithms.range_join(build, probe, pairs, copies=copies)
        else:
            self._work += algorithms.hash_join(
                build,
                probe,
                pairs,
                keys=key_bytes(keys[::2]),
                partitions=1 if is_copied else self._partitions(small, context, build),
                copies=copies,
                is_clustered=self._is_clustered(keys),
            )
        residual = self._expressions.work(node.residual)
        self.terms += len(node.keys) + len(residual)
        self._work += times(residual, pairs)

    def _recursion(self, node: LocalRecursion, context: _Context) -> None:
        seed, step = node.branches
        self._visit(seed, context.whole)
        outer, self._work, before = self._work, [], self.terms
        added = self._visit(step, _Context(1))
        overhead = Unit.SMALL_ROUND_TERM if added.number <= _FEW_ROWS else Unit.TASK_TERM
        # What does not depend on the last round, as a scan does not, is computed once.
        repeated = [(unit, count * (1 if unit.activity == "scan" else node.rounds)) for unit, count in self._work]
        self._work = [*outer, *repeated, (overhead, (self.terms - before) * node.rounds)]
