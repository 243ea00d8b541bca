"""A compiled query as plain data, which is also the JSON format."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from sqlmr.compiler.algebra.relations import Aggregate, Limit, Relation, Scan, Sort
from sqlmr.compiler.explain.actuals import Actual, Address, addressed
from sqlmr.compiler.explain.algebra import as_formula, as_tree
from sqlmr.compiler.explain.notation import Notation
from sqlmr.compiler.pipeline import Compiled
from sqlmr.compiler.planner.plan import Loop, Plan
from sqlmr.compiler.planner.prediction import predict
from sqlmr.compiler.planner.stages import PlannedJoin, SortedAggregate, Stage
from sqlmr.compiler.planner.textbook import cost_of

Report = dict[str, Any]

_PROFILE = ("page_size", "seek_time", "disk_bandwidth", "network_bandwidth")


def report(compiled: Compiled, *, verbose: bool = False) -> Report:
    plan, settings = compiled.plan, compiled.plan.settings
    notation = Notation(stage.root for stage in plan.stages)
    cost, prediction = cost_of(plan), predict(plan)
    written, optimized = compiled.query.plan, compiled.steps[-1][1]
    return {
        "columns": [{"name": n, "type": str(c.type)} for n, c in zip(plan.names, plan.columns, strict=True)],
        "algebra": {"tree": as_tree(written, with_unused=verbose), "formula": as_formula(written)},
        "optimized": {"tree": as_tree(optimized), "formula": as_formula(optimized)},
        **({"steps": _changes(compiled)} if verbose else {}),
        "stages": [
            stage_report(plan, each, notation)
            | {"peak_memory": round(cost.memory[each.id]), "seconds": prediction.stages[each.id]}
            for each in plan.stages
        ],
        "shuffles": shuffle_reports(plan, notation),
        "profile": {name: getattr(settings, name) for name in _PROFILE}
        | {"buffer_pages": cost.buffer_pages, "workers": plan.resources.workers}
        | {"cores": plan.resources.cores, "calibrated": plan.resources.rates.is_calibrated},
        "cost": [asdict(item) for item in cost.items],
        "io_pages": cost.io_pages,
        "io_seconds": cost.seconds,
        "network_bytes": round(cost.network_bytes),
        "seconds": prediction.seconds,
        "work": {
            unit.value: seconds for unit, seconds in sorted(prediction.by_unit.items(), key=lambda each: -each[1])
        },
        "peak_memory": round(max(cost.memory.values())),
    }


def with_actuals(planned: Report, plan: Plan, actuals: Mapping[int, Actual], seconds: float) -> Report:
    """`actuals` are by stage, and `seconds` is how long the query took."""
    shuffled = {shuffle["from"] for shuffle in planned["shuffles"]}

    def measured(number: int, actual: Actual) -> Report:
        return {
            "rows": sum(actual.rows),
            "seconds": sum(actual.seconds),
            "shuffled_bytes": actual.bytes * (number in shuffled),
            "spilled_bytes": actual.spilled,
            "skew": actual.skew,
        }

    def stage_as_run(stage: Report) -> Report:
        if not (actual := actuals.get(number := stage["id"])):
            return stage
        root = plan.by_id[number].root
        counts = actual.operators | ({} if stage["repeats_for"] else _rows_read(root))
        operators = [
            entry | {"actual_rows": counts[address]} if address in counts else entry
            for entry, (address, _) in zip(stage["operators"], addressed(root), strict=True)
        ]
        return stage | {"operators": operators, "actual": measured(number, actual)}

    return planned | {"stages": list(map(stage_as_run, planned["stages"])), "actual_seconds": seconds}


def _rows_read(node: Relation, address: Address = ()) -> dict[Address, int]:
    """Tasks do not count the rows of scans. All of a table's are read, unless a limit or an index stops that."""
    if isinstance(node, Scan):
        return {address: node.table.rows} if node.table.is_repeatable else {}
    if (isinstance(node, Limit) and not isinstance(node.input, Sort | Aggregate)) or (
        isinstance(node, PlannedJoin) and node.strategy == "index"
    ):
        return {}
    return {at: n for place, below in enumerate(node.inputs) for at, n in _rows_read(below, (*address, place)).items()}


def _changes(compiled: Compiled) -> list[Report]:
    trees = [as_tree(compiled.query.plan), *[as_tree(plan) for _, plan in compiled.steps]]
    steps = zip(compiled.steps, trees, trees[1:], strict=False)
    return [{"rule": rule, "tree": after} for (rule, _), before, after in steps if after != before]


def stage_report(plan: Plan, stage: Stage, notation: Notation) -> Report:
    reduces = any(_partitioning(plan, r.stage, r.mode) in ("hash", "range", "gather") for r in stage.receives)
    loops = [m.token.name for m in plan.measurements if isinstance(m, Loop) and stage.id in m.body]
    return {
        "id": stage.id,
        "kind": "reduce" if reduces else "map",
        "tasks": stage.tasks,
        "operators": _operators(plan, stage.root, notation, 0),
        "reads": list(dict.fromkeys(node.table.name for node in stage.root.walk() if isinstance(node, Scan))),
        "inputs": list(dict.fromkeys(receive.stage for receive in stage.receives)),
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
    if isinstance(node, PlannedJoin | SortedAggregate):
        own["reason"] = node.reason
    return [own, *below]


def _partitioning(plan: Plan, source: int, mode: str) -> str | None:
    shuffle = plan.by_id[source].shuffle
    if mode != "partition":
        return None if mode == "local" else mode
    return ("hash" if shuffle.keys else "range") if shuffle else None


def _hot_partitions(plan: Plan, source: int) -> int:
    """How many partitions of a shuffle are each read by several tasks of a join. Each has at least one hot key."""
    receives = (receive for stage in plan.stages for receive in stage.receives if receive.stage == source)
    readers = Counter(share.buckets for receive in receives for share in receive.shares)
    return sum(count > 1 for count in readers.values())


def shuffle_reports(plan: Plan, notation: Notation) -> list[Report]:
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
                "hot_keys": _hot_partitions(plan, source) if shuffle else 0,
                "bytes": round(plan.by_id[source].size.bytes),
            }
        )
    return entries
