"""Changes how a fragment's scan reaches its rows: by ranges of a key in place of a shuffle, or through an index."""

from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Filter, GroupLimit, Project, Relation, Scan, Unnest
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, SortKey
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.costs.scans import prefers_index
from sqlmr.compiler.planner.exchanges import Exchanges
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import KeyFilter, PlannedJoin, Receive, Size

Bounds = tuple[Any, ...]


def _way_down(root: Relation, key: Column, *, plain: bool = False) -> tuple[list[Relation], int] | None:
    """The operators down to the scan that gives the key, and its field, if each row goes through them by itself."""
    way = [root]
    while not isinstance(node := way[-1], Scan):
        if isinstance(node, Project):
            value = node.computed.get(key, key)
            if isinstance(value, Call) and value.name == "cast" and value.type.is_integer and not value.effect:
                value = value.args[0] if value.args[0].type.is_integer else value
            if not isinstance(value, Column):
                return None
            key = value
        if isinstance(node, PlannedJoin) and node.strategy == "broadcast" and not plain:
            way += [side for side in node.inputs if not (isinstance(side, Receive) and side.mode == "broadcast")]
        elif isinstance(node, Filter | Project) or (isinstance(node, Unnest | KeyFilter | GroupLimit) and not plain):
            way.append(node.inputs[0])
        if way[-1] is node:
            return None
    return (way, node.positions[node.outputs.index(key)]) if key in node.column_set else None


def _with_table(planner: Exchanges, way: list[Relation], table: Table) -> Relation:
    new = way[-1].but(table=table)
    for place in reversed(range(len(way))):
        if size := planner.sizes.get(way[place]):
            is_scan = place == len(way) - 1
            planner.sizes[new] = Size(table.rows, size.bytes * table.rows / max(size.rows, 1)) if is_scan else size
        if place:
            new = way[place - 1].map_inputs(lambda source: new if source is way[place] else source)  # noqa: B023
    return new


def in_ranges(planner: Exchanges, fragment: Fragment, key: Column, bounds: Bounds | None = None) -> Fragment | None:
    """The fragment with a range of the key for each task; with no `bounds`, those that suit its table.

    Settings that say how to split and shuffle are followed, unless the table is stored sorted by the key.
    """
    found = _way_down(fragment.root, key)
    if not found or (bounds is None and fragment.tasks == 1):
        return None
    way, position = found
    scan = way[-1]
    assert isinstance(scan, Scan)
    settings = planner.settings
    is_forced = settings.reducers or settings.split_rows or {settings.shuffle, settings.join_algorithm} != {"auto"}
    if is_forced and scan.table.order[:1] != (position,):
        return None
    bounds = scan.table.natural_bounds(position, fragment.tasks) if bounds is None else bounds
    table = bounds and not scan.table.partitioning and scan.table.by_ranges(position, bounds)
    if not bounds or not table:
        return None
    root, hashed, ranged = _with_table(planner, way, table), (frozenset({key}),), (SortKey(key),)
    return replace(fragment, root=root, tasks=len(bounds) + 1, hashed=hashed, ranged=ranged, bounds=bounds)


def through_index(planner: Exchanges, fragment: Fragment, key: Column, keys: float) -> Fragment | None:
    """The fragment as one task that reads only the rows for so many keys, if that costs less than a scan."""
    found = _way_down(fragment.root, key, plain=True)
    if not found:
        return None
    way, position = found
    scan = way[-1]
    assert isinstance(scan, Scan)
    table = scan.table.probed(position, scan.positions, keys)
    column = scan.outputs[scan.positions.index(position)]
    is_among_keys = Call("in", (column, Literal((), t.list_of(column.type))), t.BOOLEAN)
    if not table or not prefers_index(planner.rates, scan, table, is_among_keys):
        return None
    return Fragment(_with_table(planner, way, table), 1, fragment.size)
