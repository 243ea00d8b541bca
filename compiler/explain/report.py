"""A compiled query as plain data, which is also the JSON format."""

from typing import Any

from sqlmr.compiler.algebra.relations import Relation, Scan
from sqlmr.compiler.explain.notation import Notation
from sqlmr.compiler.pipeline import Compiled
from sqlmr.compiler.planner.stages import Loop, Plan, PlannedJoin, Stage

Report = dict[str, Any]


def report(compiled: Compiled) -> Report:
    plan, notation = compiled.plan, Notation()
    return {
        "columns": [{"name": n, "type": str(c.type)} for n, c in zip(plan.names, plan.columns, strict=True)],
        "stages": [_stage(plan, stage, notation) for stage in plan.stages],
        "shuffles": _shuffles(plan, notation),
    }


def _stage(plan: Plan, stage: Stage, notation: Notation) -> Report:
    reduces = any(_partitioning(plan, r.stage, r.mode) in ("hash", "range", "gather") for r in stage.receives)
    loops = [m.name for m in plan.measurements if isinstance(m, Loop) and stage.id in m.body]
    return {
        "id": stage.id,
        "kind": "reduce" if reduces else "map",
        "tasks": stage.tasks,
        "operators": _operators(plan, stage.root, notation, 0),
        "reads": list(dict.fromkeys(node.table.name for node in stage.root.walk() if isinstance(node, Scan))),
        "rows": round(stage.size.rows),
        "bytes": round(stage.size.bytes),
        "single_task_because": stage.reason or None,
        "repeats_for": loops[0] if loops else None,
    }


def _operators(plan: Plan, node: Relation, notation: Notation, depth: int) -> list[Report]:
    """Parents first. Inputs are spelt first, though, so that columns get their numbers in the order of the work."""
    below = [entry for source in node.inputs for entry in _operators(plan, source, notation, depth + 1)]
    kind, details = notation.operator(node)
    own: Report = {"operator": kind, "details": details, "depth": depth}
    if node in plan.sizes:
        own["rows"] = round(plan.sizes[node].rows)
    if isinstance(node, PlannedJoin):
        own["reason"] = node.reason
    return [own, *below]


def _partitioning(plan: Plan, source: int, mode: str) -> str | None:
    shuffle = plan.by_id[source].shuffle
    if mode != "partition":
        return mode
    return ("hash" if shuffle.keys else "range") if shuffle else None


def _shuffles(plan: Plan, notation: Notation) -> list[Report]:
    readers: dict[tuple[int, str], dict[int, None]] = {}
    for stage in plan.stages:
        for receive in stage.receives:
            # Buckets that are read whole have still been shuffled.
            for mode in dict.fromkeys(["partition", receive.mode]):
                if partitioning := _partitioning(plan, receive.stage, mode):
                    readers.setdefault((receive.stage, partitioning), {})[stage.id] = None
    entries = []
    for (source, partitioning), targets in sorted(readers.items()):
        shuffle = plan.by_id[source].shuffle if partitioning in ("hash", "range") else None
        entries.append(
            {
                "from": source,
                "to": list(targets),
                "partitioning": partitioning,
                "keys": [notation.term(key) for key in shuffle.keys or shuffle.order] if shuffle else [],
                "buckets": shuffle.buckets if shuffle else 1,
                "medium": shuffle.medium if shuffle else "memory",
                "bytes": round(plan.by_id[source].size.bytes),
            }
        )
    return entries
