"""What a client tells the scheduler about a statement."""

import time
from collections.abc import Sequence
from typing import Any

from sqlmr.compiler.explain.text import shortened
from sqlmr.compiler.planner.plan import Plan
from sqlmr.grammar.limits import MAX_CHARACTERS
from sqlmr.runtime.dashboard.board import Entry
from sqlmr.runtime.dashboard.diagnosis import Bottleneck, bottleneck_of, input_skew, is_skewed, verdict_on
from sqlmr.runtime.dashboard.outline import Outline, outline_of, printable, shown
from sqlmr.runtime.dashboard.redaction import statement_without_credentials
from sqlmr.runtime.scheduler.progress import StageMetrics
from sqlmr.runtime.scheduler.statements import QueryRun, StatementTracker

_LONGEST_ERROR = 20_000
_LONGEST_ACTIVITY = 100


class EntryWriter:
    """Writes the updates of one statement's entry. Its text is only in the first, and its plans when they change."""

    def __init__(self, statement: StatementTracker) -> None:
        self._statement = statement
        self._plans: dict[int, Plan] | None = None  # by the number of their query
        self._outlines: dict[int, Outline] = {}

    def update(self, clock_offset: float) -> Entry:
        """The start is by the scheduler's clock, which is `clock_offset` seconds ahead of ours."""
        statement, ending = self._statement, self._statement.ending
        plans = {query: plan for query in statement.queries if (plan := query.tracker.plan)}
        news = self._news({query.number: plan for query, plan in plans.items()})
        bottlenecks = {
            query: bottleneck_of(query.tracker, plan, self._outlines[query.number]) for query, plan in plans.items()
        }
        progress, activities = statement.progress(), statement.time_by_activity()
        return news | {
            "id": statement.id,
            "state": ending.state if ending else "running",
            "error": _error(ending.error, statement.script) if ending and ending.error else "",
            "started": time.time() - (time.monotonic() - statement.started) + clock_offset,
            "seconds": progress.seconds,
            "share": progress.share,
            "seconds_left": progress.seconds_left,
            "activity": shown(progress.activity, _LONGEST_ACTIVITY),
            "activities": [(shown(name, _LONGEST_ACTIVITY), seconds) for name, seconds in activities.items()],
            "rows": statement.rows,
            "has_written": statement.has_written,
            "used_cluster": statement.has_used_cluster,
            "has_lost_plans": statement.has_lost_plans,
            "verdict": shown(verdict_on(activities, bottlenecks)),
            "queries": [_query(query, bottleneck) for query, bottleneck in bottlenecks.items()],
        }

    def _news(self, plans: dict[int, Plan]) -> Entry:
        news: Entry = {}
        if self._plans is None:
            news["text"] = printable(shortened(statement_without_credentials(self._statement.text), MAX_CHARACTERS))
        known = self._plans or {}
        changed = {number: outline_of(plan) for number, plan in plans.items() if known.get(number) is not plan}
        if changed or self._plans is None:
            self._outlines = {number: changed.get(number) or self._outlines[number] for number in plans}
            news["plans"] = {str(number): outline for number, outline in self._outlines.items()}
        self._plans = plans
        return news


def _error(message: str, script: str) -> str:
    """An excerpt of the script may begin or end within a credential, which could then not be recognized."""
    lines = message.split("\n")
    if lines[-1].strip() == "^" and statement_without_credentials(script) != script:
        message = "\n".join(lines[:-2]).removesuffix(":")
    return shown(message, _LONGEST_ERROR)


def _query(query: QueryRun, bottleneck: Bottleneck | None) -> dict[str, Any]:
    tracker = query.tracker
    return {
        "number": query.number,
        "purpose": shown(query.purpose, _LONGEST_ACTIVITY),
        "name": tracker.name,
        "state": tracker.ending.state if tracker.ending else "running",
        "seconds": tracker.seconds,
        "attempts": tracker.attempt,
        "bottleneck": bottleneck and {"stage": bottleneck.stage, "cause": shown(bottleneck.cause)},
        "stages": [_stage(number, sums) for number, sums in tracker.metrics().items()],
    }


def _stage(number: int, sums: StageMetrics) -> dict[str, Any]:
    return {
        "id": number,
        "work": sums.work,
        "started": sums.tasks,
        "done": sums.done,
        "rounds": len(sums.rounds),
        "rows_in": sum(sums.input_rows) if sums.input_rows else None,
        "rows": sums.rows,
        "skew": input_skew(sums),
        "is_skewed": is_skewed(sums),
        "seconds": sum(sums.seconds),
        "input_quartiles": _quartiles(sums.input_rows),
        "time_quartiles": _quartiles(sums.seconds),
        "shuffled": 0 if sums.bucket_rows is None else sums.bytes,
        "spilled": sums.spilled,
        "retries": sums.retries,
    }


def _quartiles(values: Sequence[float]) -> list[float]:
    """The least value, the three quartiles and the greatest."""
    ordered = sorted(values)
    return [ordered[round(quarter * (len(ordered) - 1) / 4)] for quarter in range(5)] if ordered else []
