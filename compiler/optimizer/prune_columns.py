"""Carry only the columns that something above uses, and compute nothing else.

Project(Scan t [a, b, c], a + 1)      ->      Project(Scan t [a], a + 1)
"""

from collections import defaultdict
from collections.abc import Iterable

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Columns,
    Filter,
    Join,
    Limit,
    Project,
    Recursion,
    Reference,
    Relation,
    Scan,
    Shared,
    Union,
    Values,
    Window,
)
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.algebra.sharing import shared_plans, with_plans
from sqlmr.compiler.statistics.estimator import Estimator

Needed = frozenset[Column]


def prune_columns(root: Relation, estimator: Estimator) -> Relation:
    pruner = _Pruner()
    pruned, plans = pruner.exactly(root, root.column_set), {}
    for shared in reversed(shared_plans(root)):
        if shared in pruner.read:
            plans[shared] = pruner.exactly(shared.plan, frozenset(pruner.read[shared]))
    return with_plans(pruned, plans)


def _places(columns: Columns, needed: Needed) -> list[int]:
    return [place for place, column in enumerate(columns) if column in needed]


def _pick(items: tuple[object, ...], places: Iterable[int]) -> tuple[object, ...]:
    return tuple([items[place] for place in places])


class _Pruner:
    def __init__(self) -> None:
        self.read: dict[Shared, set[Column]] = defaultdict(set)

    def exactly(self, node: Relation, needed: Needed) -> Relation:
        pruned = self._at_least(node, needed)
        if pruned.column_set <= needed:
            return pruned
        return build.keep(pruned, [column for column in pruned.columns if column in needed])

    def _at_least(self, node: Relation, needed: Needed) -> Relation:
        match node:
            case Scan(outputs) | Values(outputs) | Reference(outputs):
                return self._leaf(node, _places(outputs, needed))
            case Union(branches, sources, outputs):
                places = _places(outputs, needed)
                kept = tuple(tuple(own[place] for place in places) for own in sources)
                pruned = tuple(self.exactly(b, frozenset(own)) for b, own in zip(branches, kept, strict=True))
                return node.but(branches=pruned, sources=kept, outputs=_pick(outputs, places))
            case Recursion(branches, sources):
                return node.but(branches=tuple(map(self.exactly, branches, map(frozenset, sources))))
            case Project(source, items):
                if not node.column_set <= needed:
                    node = Project(source, tuple([item for item in items if item[0] in needed]))
                source = self._at_least(source, node.reads)
                if isinstance(source, Project) and not source.computed:
                    source = source.input
                return node.with_inputs((source,)) if node.computed else source
            case Aggregate(_, keys, calls):
                node = node.but(calls=tuple(call for call in calls if call[0] in needed))
                if not keys and not node.columns:
                    return build.one_row()
                needed = frozenset()
            case Window(source, calls):
                node = node.but(calls=tuple(call for call in calls if call[0] in needed))
                if not node.defines:
                    return self._at_least(source, needed)
            case Join("mark", left) if node.mark not in needed:
                return self._at_least(left, needed)
        wanted = needed | node.reads
        # A filter stays next to its scan, and a limit next to its sort.
        narrow = self._at_least if isinstance(node, Filter | Limit) else self.exactly
        return node.map_inputs(lambda source: narrow(source, wanted & source.column_set))

    def _leaf(self, node: Scan | Values | Reference, places: list[int]) -> Relation:
        if len(places) < len(node.outputs):
            outputs = _pick(node.outputs, places)
            if isinstance(node, Scan):
                node = node.but(outputs=outputs, positions=_pick(node.positions, places))
            elif isinstance(node, Values):
                node = node.but(outputs=outputs, rows=[_pick(row, places) for row in node.rows])
            else:
                node = node.but(outputs=outputs, sources=_pick(node.sources, places))
        if isinstance(node, Reference):
            self.read[node.target].update(node.source_columns().values())
        return node
