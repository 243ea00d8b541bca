"""Finds the stage that took a query's time, and the likely cause."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlmr.compiler.algebra.relations import Aggregate, Join, Recursion, Relation, Scan, Sort, Unnest, Window
from sqlmr.compiler.explain.text import amount, size
from sqlmr.compiler.functions.user import UserAggregate, UserCall
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.planner.stages import Receive, Stage, Write
from sqlmr.runtime.dashboard.outline import Outline
from sqlmr.runtime.scheduler.progress import StageMetrics, Tracker
from sqlmr.runtime.scheduler.statements import FINISHING, PLANNING, QueryRun

# What takes less time needs no explanation.
_NOTABLE_SECONDS = 0.1
_NOTABLE_SHARE = 0.2
# A task stands out if it has so many times the others' input or time, and if the excess is large enough to matter.
_UNEVEN = 3
_NOTABLE_ROWS = 50_000
_STRAGGLING_SECONDS = 1.0
_MULTIPLIED = 10
_WORK_OF = {
    Write: "writes files",
    Window: "computes window functions",
    Sort: "sorts",
    Join: "joins",
    Aggregate: "aggregates",
    Unnest: "unnests",
    Recursion: "runs a recursion",
}
_ACTIVITIES = {PLANNING: "parsing, binding and planning", FINISHING: "the client's work on the queries' results"}


@dataclass(frozen=True)
class Bottleneck:
    """The stage that took most of a query's time: about so many `seconds`."""

    stage: int
    seconds: float
    cause: str


def input_skew(sums: StageMetrics) -> float | None:
    """The rows that the busiest task receives, over the mean. None where there is nothing to compare."""
    rows = list(sums.input_rows)
    return max(rows) * len(rows) / sum(rows) if len(rows) > 1 and any(rows) and len(sums.rounds) == 1 else None


def is_skewed(sums: StageMetrics) -> bool:
    """Whether the skew matters: by the rows in excess, or by the time that a task has taken."""
    if input_skew(sums) is None:
        return False
    *others, most = sorted(sums.input_rows)
    usual = statistics.fmean(others)
    return most >= _UNEVEN * usual and (most - usual >= _NOTABLE_ROWS or _has_straggler(sums.seconds))


def bottleneck_of(tracker: Tracker, plan: Plan, outline: Outline) -> Bottleneck | None:
    metrics = {number: sums for number, sums in tracker.metrics().items() if number in plan.by_id}
    seconds = {number: _seconds_of(sums, plan.resources.total_slots) for number, sums in metrics.items()}
    # Tasks report their time when they end. Until then, the wait is for the first stage that has some left.
    if unfinished := [number for number, sums in metrics.items() if sums.done < sums.tasks]:
        seconds[unfinished[0]] += tracker.started + tracker.seconds - tracker.last_finish
    if not seconds or max(seconds.values()) < _NOTABLE_SECONDS:
        return None
    number = max(seconds, key=seconds.__getitem__)
    keys: list[str] = next((stage["keys"] for stage in outline["stages"] if stage["id"] == number), [])
    causes = list(_causes(plan, plan.by_id[number], metrics[number], keys))
    cause = " ".join(causes[:2]) or _plain_work(plan, plan.by_id[number], metrics[number])
    return Bottleneck(number, min(seconds[number], tracker.seconds), cause)


def verdict_on(activities: Mapping[str, float], bottlenecks: Mapping[QueryRun, Bottleneck | None]) -> str:
    """Where a statement's time went: to a stage, or to something that it did outside its queries."""
    outside = dict(activities)
    for query in bottlenecks:
        outside[query.purpose] = outside.get(query.purpose, 0.0) - query.tracker.seconds
    found = [(seconds, f"{_ACTIVITIES.get(name, name)}.") for name, seconds in outside.items()]
    for query, bottleneck in bottlenecks.items():
        if bottleneck:
            which = f" of query {query.number}" if len(bottlenecks) > 1 else ""
            found.append((bottleneck.seconds, f"stage {bottleneck.stage}{which}. {bottleneck.cause}"))
    seconds, what = max(found, default=(0, ""))
    if seconds < _NOTABLE_SECONDS:
        return ""
    if (share := min(seconds / sum(activities.values()), 1)) < _NOTABLE_SHARE:
        return "The time is spread out: no one stage or activity took a fifth of it."
    return f"The largest part of the time, {share:.0%}, went to {what}"


def _seconds_of(sums: StageMetrics, slots: int) -> float:
    """How long its finished tasks would have taken with the cluster to themselves."""
    return max(sum(sums.seconds) / max(slots, 1), max(sums.seconds, default=0.0))


def _has_straggler(seconds: Sequence[float]) -> bool:
    if len(seconds) < 2:
        return False
    *others, longest = sorted(seconds)
    usual = statistics.median(others)
    return longest >= _UNEVEN * usual and longest - usual >= _STRAGGLING_SECONDS


def _causes(plan: Plan, stage: Stage, sums: StageMetrics, keys: Sequence[str]) -> Iterator[str]:
    """What is out of the ordinary, the likeliest cause first."""
    nodes, received = list(stage.root.walk()), sum(sums.input_rows)
    if is_skewed(sums):
        share = f"One of its {sums.tasks:,} tasks has {max(sums.input_rows) / received:.0%} of the input"
        yield f"{share}: probably one value of {', '.join(keys)} is very common." if keys else f"{share}."
    if any(UserCall in term.kinds or isinstance(term, UserAggregate) for node in nodes for term in node.terms):
        yield "It calls a Python function."
    if any(isinstance(node, Join) and _compares_all_pairs(plan, node) for node in nodes):
        yield "It joins without an equality, so rows meet many others."
    rows_in = _rows_read(plan, stage, sums)
    if sums.rows >= _MULTIPLIED * max(rows_in, _NOTABLE_ROWS):
        yield f"It multiplies rows: {amount(rows_in)} became {amount(sums.rows)}."
    if sums.spilled:
        yield f"It wrote {size(sums.spilled)} of its output to disk."
    if sums.retries:
        yield f"It had to start a task again {sums.retries:,} times, for a lost worker or a straggler."
    if len(sums.rounds) > 1:
        yield f"It ran in {len(sums.rounds):,} rounds of a recursion."
    elif _has_straggler(sums.seconds) and not is_skewed(sums):
        yield "One task took far longer than the others: its worker may be slow, or its rows costly."
    if stage.tasks == 1 and stage.reason:
        yield f"It is a single task, because {stage.reason}."


def _compares_all_pairs(plan: Plan, join: Join) -> bool:
    """A side of one row, such as a scalar subquery, does no harm."""
    return not join.keys and all(_estimate(plan, side) > 1 for side in join.inputs)


def _estimate(plan: Plan, node: Relation) -> float:
    while node not in plan.sizes and node.inputs:
        node = node.inputs[0]
    if isinstance(node, Receive) and node not in plan.sizes:
        return plan.by_id[node.stage].size.rows
    return plan.sizes[node].rows if node in plan.sizes else 0


def _rows_read(plan: Plan, stage: Stage, sums: StageMetrics) -> float:
    """What it received as measured, and what it reads from tables as estimated."""
    sources = [node for node in stage.root.walk() if not node.inputs and not isinstance(node, Receive)]
    return sum(sums.input_rows) + sum(_estimate(plan, node) for node in sources)


def _plain_work(plan: Plan, stage: Stage, sums: StageMetrics) -> str:
    nodes = list(stage.root.walk())
    tables = dict.fromkeys(node.table.name for node in nodes if isinstance(node, Scan))
    reading = f"reads about {amount(_rows_read(plan, stage, sums))} rows{' from ' if tables else ''}{', '.join(tables)}"
    work = [words for kind, words in _WORK_OF.items() if any(isinstance(node, kind) for node in nodes)]
    return f"It {reading}{', and ' if work else ''}{' and '.join(work[:2])}."
