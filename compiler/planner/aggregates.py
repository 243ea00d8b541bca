"""Plans an aggregate: in place if its groups are together, else combine, shuffle and reduce."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlmr.compiler.algebra.relations import Aggregate, Columns
from sqlmr.compiler.algebra.scalars import AggregateCall, Column
from sqlmr.compiler.functions.aggregates import combines, split
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import Combine, Size

if TYPE_CHECKING:
    from sqlmr.compiler.planner.chain import Planner

# A combiner is dropped if it is known to keep more than this share of the rows.
_BARELY_SHRINKS = 0.6


def plan_aggregate(planner: Planner, node: Aggregate, wanted: Columns) -> Fragment:
    keys = planner.shuffle_keys(node.input, node.keys, wanted)
    fragment = planner.plan(node.input, keys)
    if fragment.groups_by(node.keys):
        return fragment.then(node.but(input=fragment.root))
    whole = [call.name for _, call in node.calls if not combines(call)]
    if not whole and _shrinks(planner, node):
        fragment, node = _combined(planner, node, fragment)
    if node.keys:
        fragment = planner.by_hash(fragment, keys, planner.buckets_for(fragment.size.bytes))
    else:
        fragment = planner.gather(fragment, f"{whole[0]} of all rows is one value" if whole else "")
    return fragment.then(node.but(input=fragment.root))


def _shrinks(planner: Planner, node: Aggregate) -> bool:
    """Only counts that come from a table are trusted to say no."""
    estimator = planner.estimator
    known = all(estimator.column(node.input, key).origin is not None for key in node.keys)
    return not node.keys or not known or estimator.rows(node) <= _BARELY_SHRINKS * estimator.rows(node.input)


def _combined(planner: Planner, node: Aggregate, fragment: Fragment) -> tuple[Fragment, Aggregate]:
    """The fragment with the map parts on top, and the aggregate of the reduce parts."""
    parts: dict[AggregateCall, Column] = {}
    reduced = tuple(
        (column, split(call, lambda part: parts.setdefault(part, Column(f"part_{part.name}", part.type))))
        for column, call in node.calls
    )
    combine = Combine(fragment.root, node.keys, tuple((column, part) for part, column in parts.items()))
    groups = planner.size(node)
    rows = min(fragment.size.rows, groups.rows * fragment.tasks)
    planner.sizes[combine] = Size(rows, rows * groups.bytes / groups.rows)
    return fragment.then(combine, planner.sizes[combine]), node.but(calls=reduced)
