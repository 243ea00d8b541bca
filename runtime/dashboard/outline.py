"""What a client tells the scheduler about a query: plain data, without credentials, that keeps no table alive."""

import re
import time
from dataclasses import replace
from typing import Any

from sqlmr.compiler.explain import text
from sqlmr.compiler.explain.notation import Notation
from sqlmr.compiler.explain.report import shuffle_reports, stage_report
from sqlmr.compiler.pipeline import deep_recursion
from sqlmr.compiler.planner.plan import Plan
from sqlmr.runtime.scheduler.progress import Tracker

_LONGEST_TEXT = 20_000
_LONGEST_LINE = 300
_MOST_OPERATORS = 40
_URL_TAIL = re.compile(r"(?<=://)(?:[^\s']|'')+")


def status_of(tracker: Tracker, clock_offset: float) -> dict[str, Any]:
    """The start is by the scheduler's clock, which is `clock_offset` seconds ahead of ours."""
    ending, age = tracker.ending, time.monotonic() - tracker.started
    return {
        "id": tracker.id,
        "name": tracker.name,
        "state": ending.state if ending else "running",
        "error": _shown(ending.error, _LONGEST_TEXT) if ending else "",
        "started": time.time() - age + clock_offset,
        "seconds": ending.seconds if ending else age,
        "attempts": tracker.attempt,
        "started_tasks": [(stage.number, stage.tasks) for stage in tracker.stages()],
        "measured": tracker.summary(),
    }


def outline_of(tracker: Tracker, plan: Plan) -> dict[str, Any]:
    """An adaptive plan is shown as far as it is settled, since what follows will be planned again."""
    is_partial = plan.stages[-1] not in plan.settled
    if is_partial:
        plan = replace(plan, stages=tuple(plan.settled))
    with deep_recursion():
        notation = Notation(stage.root for stage in plan.stages)
        stages = [stage_report(plan, each, notation) for each in plan.stages]
        edges = text.edges({"stages": stages, "shuffles": shuffle_reports(plan, notation)})
    return {
        "text": _shown(tracker.text, _LONGEST_TEXT),
        "is_partial": is_partial,
        "stages": [
            {
                "id": stage["id"],
                "kind": stage["kind"],
                "tasks": stage["tasks"],
                "estimate": float(stage["rows"]),
                "reads": _lines(stage["reads"]),
                "operators": _lines(text.operators(stage, notes=False, indent=" ")),
            }
            for stage in stages
        ],
        "edges": [{"from": source, "to": target, "how": _lines(how)} for source, target, how in edges],
    }


def without_credentials(words: str) -> str:
    """A URL loses its `user:password@`, and its query string, which may be a signature."""

    def hide(found: re.Match[str]) -> str:
        address, _, query = found[0].partition("?")
        if "=" not in query:  # the question mark is a glob's, or a password's
            address, query = found[0], ""
        if "@" in query and "@" not in address:  # it may be a password's as well, so no part is known to be safe
            return "***"
        _, has_user, place = address.rpartition("@")
        return ("***@" if has_user else "") + place + ("?***" if query else "")

    return _URL_TAIL.sub(hide, words)


def _lines(lines: list[str]) -> list[str]:
    shown = [_shown(line, _LONGEST_LINE) for line in lines[:_MOST_OPERATORS]]
    return [*shown, "…"] if len(lines) > _MOST_OPERATORS else shown


def _shown(words: str, width: int) -> str:
    lines = text.shortened(without_credentials(words), width).replace("\r\n", "\n").expandtabs(4).split("\n")
    return "\n".join(map(text.visible, lines))
