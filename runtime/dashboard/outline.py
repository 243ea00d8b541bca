"""A plan as the SQL page draws it: plain data, without credentials, that keeps no table alive."""

from dataclasses import replace
from typing import Any

from sqlmr.compiler.explain import text
from sqlmr.compiler.explain.notation import Notation
from sqlmr.compiler.explain.report import shuffle_reports, stage_report
from sqlmr.compiler.pipeline import deep_recursion
from sqlmr.compiler.planner.plan import Plan
from sqlmr.runtime.dashboard.redaction import without_credentials

Outline = dict[str, Any]

_LONGEST_LINE = 5_000
_MOST_OPERATORS = 200


def outline_of(plan: Plan) -> Outline:
    """An adaptive plan is shown as far as it is settled, since what follows will be planned again."""
    is_partial = plan.stages[-1] not in plan.settled
    if is_partial:
        plan = replace(plan, stages=tuple(plan.settled))
    with deep_recursion():
        notation = Notation(stage.root for stage in plan.stages)
        stages = [stage_report(plan, each, notation) for each in plan.stages]
        shuffles = shuffle_reports(plan, notation)
        edges = text.edges({"stages": stages, "shuffles": shuffles})
    return {
        "is_partial": is_partial,
        "stages": [
            {
                "id": stage["id"],
                "kind": stage["kind"],
                "tasks": stage["tasks"],
                "estimate": float(stage["rows"]),
                "reads": _lines(stage["reads"]),
                "keys": _lines(next((s["keys"] for s in shuffles if stage["id"] in s["to"] and s["keys"]), [])),
                "operators": _lines(text.operators(stage, notes=False, indent=" ")),
            }
            for stage in stages
        ],
        "edges": [{"from": source, "to": target, "how": _lines(how)} for source, target, how in edges],
    }


def printable(words: str) -> str:
    """Control characters spelt out, except for line ends and tabs."""
    lines = words.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(text.visible, line.split("\t"))) for line in lines)


def shown(words: str, width: int = _LONGEST_LINE) -> str:
    return printable(text.shortened(without_credentials(words), width))


def _lines(lines: list[str]) -> list[str]:
    first = list(map(shown, lines[:_MOST_OPERATORS]))
    return [*first, "…"] if len(lines) > _MOST_OPERATORS else first
