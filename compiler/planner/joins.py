"""Plans a join: in place, by broadcasting one side, or by partitioning both on the keys."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlmr.compiler.algebra.relations import Columns, Join
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import PlannedJoin

if TYPE_CHECKING:
    from sqlmr.compiler.planner.chain import Planner

# The cost of shuffling a byte and of sending it to a worker, where putting it in a hash table costs 1.
_SHUFFLE_COST = 1.0
_SEND_COST = 0.5


def plan_join(planner: Planner, node: Join, wanted: Columns) -> Fragment:
    keys = _key_columns(node, 0), _key_columns(node, 1)
    sides = planner.plan(node.left, keys[0] or wanted), planner.plan(node.right, keys[1])
    smaller = 1 if sides[1].size.bytes <= sides[0].size.bytes else 0

    def joined(left: Fragment, right: Fragment, kept: Fragment, strategy: str, reason: str) -> Fragment:
        algorithm = "asof" if node.kind.startswith("asof") else "hash" if node.keys else "nested loop"
        if strategy == "partitioned" and algorithm == "hash" and planner.settings.join_algorithm == "sort_merge":
            algorithm = "sort-merge"
        how = strategy, algorithm, ("left", "right")[smaller], reason
        root = PlannedJoin(node.kind, left.root, right.root, node.condition, node.mark, *how)
        if node.kind == "inner":
            kept = kept.with_equal(zip(*keys, strict=True))
        return (replace(kept, hashed=()) if node.kind == "full" else kept).then(root)

    if sides[0].tasks == sides[1].tasks == 1:
        return joined(*sides, sides[0], "local", "both sides fit one task")
    places, buckets = _partitioning(planner, node, sides, keys, wanted)
    moving = [side for side, own in zip(sides, keys, strict=True) if not _is_on(side, own, places, buckets)]
    if not moving:
        return joined(*sides, sides[0], "partitioned", "both sides are already partitioned on the key")

    copied = smaller if node.kind == "inner" else 1
    small, large = sides[copied], sides[1 - copied]
    broadcast, reason = _should_broadcast(planner, node, small, large, moving)
    if broadcast:
        pair = [large, large]
        pair[copied] = replace(small, root=planner.receive(small, "broadcast"))
        return joined(pair[0], pair[1], large, "broadcast", reason)
    left, right = (
        planner.by_hash(side, tuple(own[place] for place in places), buckets) if side in moving else side
        for side, own in zip(sides, keys, strict=True)
    )
    return joined(left, right, left, "partitioned", reason)


def _key_columns(node: Join, side: int) -> Columns:
    return tuple(column for key in node.keys if isinstance(column := key[side], Column))


def _places(fragment: Fragment, keys: Columns) -> list[int] | None:
    """Which of the keys the fragment is partitioned by, in the order of its hash."""
    places = [next((place for place, key in enumerate(keys) if key in equal), -1) for equal in fragment.hashed]
    return places if places and -1 not in places else None


def _is_on(fragment: Fragment, keys: Columns, places: list[int], buckets: int) -> bool:
    if fragment.tasks != buckets or not keys:
        return False
    if buckets == 1:
        return True
    return len(fragment.hashed) == len(places) and all(
        keys[p] in e for p, e in zip(places, fragment.hashed, strict=True)
    )


def _partitioning(
    planner: Planner,
    node: Join,
    sides: tuple[Fragment, Fragment],
    keys: tuple[Columns, Columns],
    wanted: Columns,
) -> tuple[list[int], int]:
    """The keys to partition by and the number of buckets; those of a side that need not move, if there is one."""
    buckets = planner.buckets_for(sum(side.size.bytes for side in sides))
    for side, own in sorted(zip(sides, keys, strict=True), key=lambda pair: -pair[0].size.bytes):
        if (places := _places(side, own)) and 2 * side.tasks >= buckets:
            return places, side.tasks
    preferred = tuple(left for left, right in zip(*keys, strict=True) if left in wanted or right in wanted)
    chosen = planner.shuffle_keys(node.left, keys[0], preferred)
    return [place for place, key in enumerate(keys[0]) if key in chosen], buckets


def _should_broadcast(
    planner: Planner, node: Join, small: Fragment, large: Fragment, moving: list[Fragment]
) -> tuple[bool, str]:
    if not node.keys:
        return True, "there is no equality to partition by"
    if node.kind == "full":
        return False, "a full join must see each row in one task only"
    limit = planner.settings.broadcast_bytes
    if small.size.bytes > (planner.task_bytes if limit is None else limit):
        return False, "the side to copy is over broadcast_bytes"
    copies = large.tasks + _SEND_COST * (min(large.tasks, planner.resources.workers) - 1)
    if small.size.bytes * copies <= small.size.bytes + _SHUFFLE_COST * sum(side.size.bytes for side in moving):
        return True, "copying the small side costs less than a shuffle"
    return False, "a shuffle costs less than copying a side to every task"
