"""Lets the uses of one table or CTE share a scan, and a shuffle where they need the same keys.

This is YSmart's job merging. A first plan says which uses get shuffled and how many bytes that moves. Those
that cost less together then become reads of one shared plan, and the query is planned again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Columns, Filter, Project, Reference, Relation, Scan, Shared
from sqlmr.compiler.algebra.scalars import TRUE, Scalar
from sqlmr.compiler.algebra.sharing import shared_plans, with_replaced
from sqlmr.compiler.costs import algorithms
from sqlmr.compiler.costs.algorithms import Rows
from sqlmr.compiler.costs.expressions import Expressions
from sqlmr.compiler.costs.scans import filtered_scan
from sqlmr.compiler.costs.units import Unit, Work, times
from sqlmr.compiler.planner.context import Need, Planner
from sqlmr.compiler.statistics.estimator import Estimator

# Sharing holds rows that would otherwise stream, so it must save at least this part of the cost.
_LEAST_SAVING = 0.25
_OWN_STAGE: Work = [(Unit.STAGE, 1), (Unit.TASK, 1)]


@dataclass(frozen=True, eq=False)
class Repartition(Relation):
    """The same rows, partitioned by a hash of the keys."""

    input: Relation
    keys: Columns


@dataclass
class _Use:
    """A read of a table or a shared plan. So many of its bytes are `shuffled` by the columns at the places `keys`."""

    leaf: Scan | Reference
    condition: Scalar = TRUE
    keys: tuple[int, ...] = ()
    shuffled: float = 0.0


def merge_jobs(root: Relation, planner: Planner) -> Relation:
    """The same root if nothing is worth merging."""
    by_source = defaultdict(list)
    for use in _uses([root, *[shared.plan for shared in shared_plans(root)]], planner.needs):
        by_source[use.leaf.table if isinstance(use.leaf, Scan) else use.leaf.target].append(use)
    reads: dict[Relation, Relation] = {}
    for uses in by_source.values():
        candidates = [*dict.fromkeys(use.keys for use in uses if use.keys), ()] if len(uses) > 1 else []
        for keys in sorted(candidates, key=lambda keys: (not keys, len(keys))):
            served = [use for use in uses if use.leaf not in reads and set(keys) <= set(use.keys)]
            reads |= _merged(served, keys, planner) if len(served) > 1 else {}
    return with_replaced(root, reads)


def _uses(plans: Sequence[Relation], needs: Sequence[Need]) -> list[_Use]:
    uses: dict[Relation, _Use] = {}
    for node in (node for plan in plans for node in plan.walk()):
        if isinstance(node, Filter) and isinstance(node.input, Scan | Reference):
            uses[node.input] = _Use(node.input, logic.implied(node.condition, node.input.column_set))
        elif isinstance(node, Scan | Reference):
            uses.setdefault(node, _Use(node))
    for node, keys, size in needs:
        while isinstance(node, Filter | Project):
            node = node.input
        if use := uses.get(node):
            places = {column: place for place, column in build.by_place(use.leaf).items()}
            use.keys, use.shuffled = tuple(places[key] for key in keys if key in places), size
    return list(uses.values())


def _merged(uses: list[_Use], keys: tuple[int, ...], planner: Planner) -> dict[Relation, Relation]:
    """What each use's leaf becomes; nothing if they are better apart."""
    price = planner.rates.price
    if not keys and price([step for use in uses for step in _scanning(use.leaf)]) < price(_OWN_STAGE):
        return {}
    merged = build.SharedLeaf([use.leaf for use in uses])
    source, estimator = merged.leaf, planner.estimator
    wanted = [merged.restated(use.leaf, use.condition) for use in uses]
    plan = build.where(source, [logic.any_of(wanted)])
    held = estimator.shape(plan)
    apart = [step for use in uses for step in _reading(use.leaf, use.condition, estimator)]
    together = _reading(source, logic.any_of(wanted), estimator)
    for use in uses:
        together += times(Expressions().work([use.condition]), held.number)
        if use.condition != TRUE:
            together.append((Unit.FILTERED_BYTE, estimator.bytes(build.where(use.leaf, [use.condition]))))
    if keys:
        plan = Repartition(plan, tuple(merged.columns[place] for place in keys))
        for use in uses:
            width = estimator.width(use.leaf)
            apart += planner.shuffling(Rows(use.shuffled / width, width))
        spreads = planner.spreads(plan.input, plan.keys, planner.buckets_for(held.bytes))
        pays = spreads and price(together + planner.shuffling(held)) < price(apart)
    else:
        together += algorithms.keep(held) + _OWN_STAGE
        fits = held.bytes <= planner.task_bytes * planner.resources.workers
        pays = fits and price(together) < (1 - _LEAST_SAVING) * price(apart)
    if not pays:
        return {}
    return merged.reads(Shared(source.table.name if isinstance(source, Scan) else source.target.name, plan))


def _scanning(leaf: Scan | Reference) -> Work:
    """The most that sharing it could save. A shared plan is computed once as it is."""
    return filtered_scan(leaf, TRUE) if isinstance(leaf, Scan) else []


def _reading(leaf: Scan | Reference, condition: Scalar, estimator: Estimator) -> Work:
    rows = estimator.rows(leaf)
    if isinstance(leaf, Reference):
        return times(Expressions().work([condition]), rows)
    return filtered_scan(leaf, condition, estimator.rows(build.where(leaf, [condition])) / rows)
