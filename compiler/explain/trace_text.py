"""A trace as text: a table for each stage, with a column for each task. The picture uses its pieces too."""

import itertools
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from sqlmr.compiler.explain import text
from sqlmr.compiler.explain.cells import clipped
from sqlmr.compiler.explain.report import Report

_WIDTH = 116
_NARROWEST = 24
_GAP = "   "


def trace_as_text(trace: Report) -> str:
    return "\n\n".join([*filter(None, [caption(trace)]), *[_stage(trace, stage) for stage in trace["stages"]]])


def caption(trace: Report) -> str:
    parts = [
        f"all {text.plural(each['rows'], 'row')} of {each['table']}"
        if each["rows"] == each["table_rows"]
        else f"{each['rows']} of the {each['table_rows']:,} rows of {each['table']}"
        for each in trace["excerpts"]
    ]
    return text.visible(f"Trace of {', '.join(dict.fromkeys(parts))}") if parts else ""


def stage_title(stage: Report) -> str:
    return text.title(stage).replace(", in each round of", ", in the first round of")


def task_name(stage: Report, index: int) -> str:
    return f"{'reducer' if stage['kind'] == 'reduce' else 'map'} {index + 1}"


def heading(panel: Report) -> str:
    return text.visible(f"{panel['title']}: {pair(panel)}")


def pair(line: Report) -> str:
    return text.visible(line["value"] if line.get("key") is None else f"{line['key']} → {line['value']}")


def remark(task: Report) -> list[str]:
    """What stands for the rows that are not shown."""
    hidden = task["rows"] - len(task["lines"])
    return [f"… {hidden:,} more"] if hidden else [] if task["rows"] else ["nothing"]


def _stage(trace: Report, stage: Report) -> str:
    panels = stage["panels"]
    tasks = len(panels[0]["tasks"])
    room = max(_NARROWEST, _WIDTH // tasks - len(_GAP))
    cells = [[_cells(task, room) for task in panel["tasks"]] for panel in panels]
    names = [task_name(stage, index) for index in range(tasks)]
    width = max(map(cell_len, [*names, *[cell for panel in cells for task in panel for cell in task]]))
    lines = [*text.operators(stage, notes=False), "", _row(names, width), _row(["─" * width] * tasks, width)]
    for panel, columns in zip(panels, cells, strict=True):
        lines += [heading(panel), *[_row(row, width) for row in itertools.zip_longest(*columns, fillvalue="")]]
    return "\n".join([stage_title(stage), *[f"  {line}".rstrip() for line in (*lines, *text.departures(trace, stage))]])


def _cells(task: Report, room: int) -> list[str]:
    ends = [f"  to reducer {line['bucket'] + 1}" if "bucket" in line else "" for line in task["lines"]]
    pairs = [clipped(pair(line), room - len(end)) for line, end in zip(task["lines"], ends, strict=True)]
    width = max(map(cell_len, pairs), default=0)
    return [*[set_cell_size(own, width) + end for own, end in zip(pairs, ends, strict=True)], *remark(task)]


def _row(cells: Sequence[str], width: int) -> str:
    return "  " + _GAP.join(set_cell_size(cell, width) for cell in cells)
