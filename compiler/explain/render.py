"""A report in any of the formats."""

import json

from sqlmr.compiler.explain.dot import as_dot
from sqlmr.compiler.explain.report import Report
from sqlmr.compiler.explain.svg import as_svg
from sqlmr.compiler.explain.text import as_text


def render(report: Report, style: str) -> str:
    if style == "json":
        return json.dumps(report, indent=2)
    return {"text": as_text, "dot": as_dot, "svg": as_svg}[style](report)
