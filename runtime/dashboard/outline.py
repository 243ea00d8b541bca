"""What a client tells the scheduler about a query: plain data, without credentials, that keeps no table alive."""

import re
import time
from typing import Any

from sqlmr.compiler.explain import text
from sqlmr.compiler.explain.notation import Notation
from sqlmr.compiler.explain.report import _shuffles, _stage
from sqlmr.compiler.pipeline import deep_recursion
from sqlmr.compiler.planner.stages import Plan
from sqlmr.runtime.progress import Tracker

_LONGEST_TEXT = 20_000
_LONGEST_LINE = 300
_MOST_OPERATORS = 40
_URL_TAIL = re.compile(r"(?<=://)(?:[^\s']|'')+")


def status_of(tracker: Tracker) -> dict[str, Any]:
    """Times are spans and not moments, since the scheduler's clock may differ. It does its own measuring."""
    ending, age = tracker.ending, time.monotonic() - tracker.started
    return {
        "id": tracker.id,
        "name": tracker.name,
        "state": ending.state if ending else "running",
        "error": _shown(ending.error, _LONGEST_TEXT) if ending else "",
        "age": age,
        "seconds": ending.seconds if ending else age,
        "attempts": tracker.attempt,
        "started_tasks": [(stage.number, stage.tasks) for stage in tracker.stages()],
    } | ({} if tracker.name else {"measured": tracker.tally.summary()})


def outline_of(sql: str, plan: Plan) -> dict[str, Any]:
    with deep_recursion():
        notation = Notation(stage.root for stage in plan.stages)
        stages = [_stage(plan, each, notation) for each in plan.stages]
        edges = text.edges({"stages": stages, "shuffles": _shuffles(plan, notation)})
    return {
        "text": _shown(sql, _LONGEST_TEXT),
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
        if "=" in query:
            return f"{'***@' * ('@' in address)}{address.rpartition('@')[2]}?***"
        return f"***@{found[0].rpartition('@')[2]}" if "@" in found[0] else found[0]

    return _URL_TAIL.sub(hide, words)


def _lines(lines: list[str]) -> list[str]:
    return [_shown(line, _LONGEST_LINE) for line in lines[:_MOST_OPERATORS]] + ["…"] * (len(lines) > _MOST_OPERATORS)


def _shown(words: str, width: int) -> str:
    lines = text.shortened(without_credentials(words), width).replace("\r\n", "\n").expandtabs(4).split("\n")
    return "\n".join(map(text.visible, lines))
