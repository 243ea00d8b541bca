"""Plans an aggregate: in place if its groups are together, else combine, shuffle and reduce."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlmr.compiler.algebra.relations import Aggregate, Columns
from sqlmr.compiler.functions.aggregates import combines, split_all
from sqlmr.compiler.planner.fragments import Fragment, is_plain
from sqlmr.compiler.planner.merging import Need
from sqlmr.compiler.planner.stages import Combine, Size, SortedAggregate

if TYPE_CHECKING:
    from sqlmr.compiler.planner.chain import Planner

# A combiner is dropped if it is known to keep more than this share of the rows.
_BARELY_SHRINKS = 0.6


def plan_aggregate(planner: Planner, node: Aggregate, wanted: Columns) -> Fragment:
    keys, groups = planner.shuffle_keys(node.input, node.keys, wanted), planner.size(node)
    fragment = planner.plan(node.input, keys)
    if not planner.is_grouped(fragment, node.input, node.keys):
        whole = [call.name for _, call in node.calls if not combines(call)]
        if not whole and _shrinks(planner, node):
            fragment, node = _combined(planner, node, fragment)
        if node.keys:
            planner.needs.append(Need(node.input, node.keys, fragment.size.bytes))
            fragment = planner.by_hash(fragment, keys, planner.buckets_for(fragment.size.bytes))
        else:
            fragment = planner.gather(fragment, f"{whole[0]} of all rows is one value" if whole else "")

    if node.keys and all(map(is_plain, node.keys)):
        presorted = fragment.is_sorted(node.keys, ())
        if presorted or not planner.can_hash(groups.bytes / fragment.tasks):
            fragment = planner.sorted(fragment, node.keys, ())
            order = fragment.ordered[: len(node.keys)]
            reason = "its input is sorted on the keys" if presorted else "a hash table would not fit in memory"
            root = SortedAggregate(fragment.root, node.keys, node.calls, order, reason)
            return replace(fragment.then(root), ordered=order)
    return fragment.then(node.but(input=fragment.root))


def _shrinks(planner: Planner, node: Aggregate) -> bool:
    """Only counts that come from a table are trusted to say no."""
    estimator = planner.estimator
    known = all(estimator.column(node.input, key).origin is not None for key in node.keys)
    return not node.keys or not known or estimator.rows(node) <= _BARELY_SHRINKS * estimator.rows(node.input)


def _combined(planner: Planner, node: Aggregate, fragment: Fragment) -> tuple[Fragment, Aggregate]:
    """The fragment with the map parts on top, and the aggregate of the reduce parts."""
    mapped, reduced = split_all(node.calls)
    combine, groups = Combine(fragment.root, node.keys, mapped), planner.size(node)
    rows = planner.estimator.groups_in_parts(node.input, node.keys, fragment.tasks)
    planner.sizes[combine] = Size(rows, rows * groups.bytes / groups.rows)
    return fragment.then(combine, planner.sizes[combine]), node.but(calls=reduced)
