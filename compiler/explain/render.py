"""A report or a trace in any of the formats."""

import json

from sqlmr.compiler.explain.dot import as_dot
from sqlmr.compiler.explain.report import Report
from sqlmr.compiler.explain.svg import as_svg
from sqlmr.compiler.explain.text import as_text
from sqlmr.errors import UnsupportedError


def render(report: Report, style: str) -> str:
    if style == "json":
        return json.dumps(report, indent=2)
    if "excerpts" in report:
        from sqlmr.compiler.explain.trace_svg import trace_as_svg
        from sqlmr.compiler.explain.trace_text import trace_as_text

        if style == "dot":
            raise UnsupportedError("A trace is shown as text, json or svg.")
        return trace_as_text(report) if style == "text" else trace_as_svg(report)
    return {"text": as_text, "dot": as_dot, "svg": as_svg}[style](report)
