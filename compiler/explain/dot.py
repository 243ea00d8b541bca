"""A report as a Graphviz graph."""

from sqlmr.compiler.explain import text
from sqlmr.compiler.explain.report import Report

_WIDEST = 100


def as_dot(report: Report) -> str:
    lines = ["digraph plan {", '  node [shape=box, fontname="monospace", fontsize=10];', "  edge [fontsize=10];"]
    for stage in report["stages"]:
        label = [text.title(stage), *[text.shortened(line, _WIDEST) for line in text.operators(stage, notes=False)]]
        lines.append(f"  s{stage['id']} [label={_quoted([*label, text.outcome(stage)])}];")
    for source, target, label in text.edges(report):
        lines.append(f"  s{source} -> s{target} [label={_quoted(label)}];")
    return "\n".join([*lines, "}"])


def _quoted(lines: list[str]) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "".join(f"{line}\\l" for line in escaped) + '"'
