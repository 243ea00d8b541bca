"""Scan a table once if several of its scans only matter for the same few keys.

    Join(Scan t, Aggregate(Join(semi, Scan t, few)), t.k = few.k)
    ->  WITH kept AS (Join(semi, Scan t, few)) Join(kept, Aggregate(kept), ...)

`few` is a shared plan, such as `prefilter_joins` makes for a correlated subquery.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    JoinKey,
    Project,
    Reference,
    Relation,
    Scan,
    Shared,
)
from sqlmr.compiler.algebra.scalars import TRUE, Column, Scalar
from sqlmr.compiler.algebra.sharing import shared_plans, with_replaced
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.optimizer.prefilter_joins import ways_down
from sqlmr.compiler.statistics.estimator import Estimator

# Sharing takes a stage of its own, which costs as much as scanning so many rows.
_FEWEST_ROWS = 1_000_000
# The shared rows are held in memory, so they must be at most this share of the table.
_MOST_KEPT = 0.1


class _Keys(NamedTuple):
    """The values in a column of a shared plan."""

    shared: Shared
    column: Column


class _Reduction(NamedTuple):
    """A table's rows that have one of the keys in the field at `position`."""

    table: Table
    position: int
    keys: _Keys


class _Use(NamedTuple):
    """A scan of which a join needs only some rows. `source` is the scan, or else its filter."""

    join: Join
    source: Relation
    scan: Scan

    @property
    def condition(self) -> Scalar:
        return logic.implied(self.source.condition, self.scan.column_set) if isinstance(self.source, Filter) else TRUE


def share_scans(root: Relation, estimator: Estimator) -> Relation:
    if not root.references:
        return root
    nodes = [node for plan in (root, *[shared.plan for shared in shared_plans(root)]) for node in plan.walk()]
    scans = Counter(node.table for node in nodes if isinstance(node, Scan) and node.table.rows >= _FEWEST_ROWS)
    if max(scans.values(), default=0) < 2:
        return root
    alike: dict[_Reduction, list[_Use]] = defaultdict(list)
    for join in (node for node in nodes if isinstance(node, Join)):
        for use, reduction in _reductions(join):
            if scans[reduction.table] > 1:
                alike[reduction].append(use)
    reads: dict[Relation, Relation] = {}
    for reduction in sorted(alike, key=lambda each: estimator.rows(each.keys.shared.plan)):
        reads |= _shared_reads([use for use in alike[reduction] if use.scan not in reads], reduction, estimator)
    return with_replaced(root, reads)


def _reductions(join: Join) -> Iterator[tuple[_Use, _Reduction]]:
    if join.kind in ("full", "asof", "asof_left"):
        return
    for key in join.keys:
        sides = [(join.left, join.right, key)]
        if join.kind in ("inner", "semi"):
            sides.append((join.right, join.left, JoinKey(key.right, key.left, key.nulls_match)))
        for giving, reduced, pair in sides:
            for keys in _supersets(giving, pair.left):
                for source, scan, column in _scans_of(reduced, pair):
                    use = _Use(join, source, scan)
                    if not key.nulls_match or logic.rejects_nulls(use.condition, frozenset([column])):
                        yield use, _Reduction(scan.table, scan.positions[scan.outputs.index(column)], keys)


def _supersets(node: Relation, value: Scalar) -> list[_Keys]:
    """The columns of shared plans that have all of this column's values, NULL apart."""
    if not isinstance(value, Column):
        return []
    match node:
        case Reference():
            source = node.source_columns()[value]
            return [_Keys(node.target, source), *_supersets(node.target.plan, source)]
        case Project(source):
            return _supersets(source, node.computed.get(value, value))
        case Filter() | Join() | Aggregate():
            return [keys for side in node.inputs if value in side.column_set for keys in _supersets(side, value)]
    return []


def _scans_of(node: Relation, key: JoinKey) -> Iterator[tuple[Relation, Scan, Column]]:
    """The scans whose rows can be dropped by the key's right side: each with its filter, alone, and that column."""
    scan = node.input if isinstance(node, Filter) else node
    if not isinstance(scan, Scan):
        for source, [restated] in ways_down(node, [key]):
            yield from _scans_of(source, restated)
    elif isinstance(key.right, Column):
        yield node, scan, key.right


def _shared_reads(uses: list[_Use], reduction: _Reduction, estimator: Estimator) -> dict[Relation, Relation]:
    """What the scans become, and the joins that only did the same reduction. Nothing if sharing would not pay."""
    conditions = {use.scan: use.condition for use in uses}
    if len(conditions) < 2:
        return {}
    together = build.SharedLeaf(list(conditions))
    keys, names = build.read(reduction.keys.shared)
    wanted = build.where(together.leaf, [logic.any_of([together.restated(*item) for item in conditions.items()])])
    has_key = logic.compare("=", together.columns[reduction.position], names[reduction.keys.column])
    kept = Join("semi", wanted, keys, has_key)
    if estimator.rows(kept) > _MOST_KEPT * reduction.table.rows:
        return {}
    reads = together.reads(Shared(reduction.table.name, kept))
    for join, source, scan in uses:
        if join.left is source and _only_reduces(join, reduction.keys):
            reads[join] = reads[scan] if source is scan else source.but(input=reads[scan])
    return reads


def _only_reduces(join: Join, keys: _Keys) -> bool:
    if join.kind != "semi" or len(join.keys) > 1 or join.residual or not isinstance(join.right, Reference):
        return False
    return _supersets(join.right, join.keys[0].right)[0] == keys
