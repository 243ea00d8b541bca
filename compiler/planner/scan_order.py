"""Lets a scan give its rows in any order where no operator above it can tell.

A table whose neighbouring partitions lie on different workers then needs a task for each worker, not each partition.
"""

from sqlmr.compiler.algebra.relations import Aggregate, Filter, Join, Project, Relation, Scan, Union
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.algebra.sharing import rewrite_each
from sqlmr.compiler.planner.repeatable import ORDER_FREE_AGGREGATES


def free_scan_orders(plan: Relation) -> Relation:
    return rewrite_each(plan, lambda root: _freed(root, is_free=False))


def _freed(node: Relation, *, is_free: bool) -> Relation:
    """`is_free` says that the order of the node's own rows does not matter. A join keeps none anyway."""
    match node:
        case Scan(_, table):
            other = table.in_any_order() if is_free else None
            return node.but(table=other) if other else node
        case Aggregate(_, _, calls):
            is_free = all(call.name in ORDER_FREE_AGGREGATES for _, call in calls)
        case Join(kind):
            is_free = not kind.startswith("asof")
        case Filter() | Project() | Union():
            is_free = is_free and all(term.effect < Effect.PINNED for term in node.terms)
        case _:
            is_free = False
    return node.map_inputs(lambda source: _freed(source, is_free=is_free))
