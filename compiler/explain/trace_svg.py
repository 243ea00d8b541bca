"""A trace as the picture in a textbook. Rows flow from left to right, and each one's colour is that of its bucket."""

import html
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from sqlmr.compiler.explain import text, trace_text
from sqlmr.compiler.explain.cells import clipped
from sqlmr.compiler.explain.report import Report
from sqlmr.compiler.explain.svg import ARROW, CHARACTER, COLOURS, EDGE_LABEL, LINE, PADDING, text_at

_COLUMNS = 44
_MARGIN, _BETWEEN_PANELS, _BETWEEN_TASKS, _BETWEEN_STAGES, _FOR_SHUFFLE = 16, 22, 22, 36, 130
_BUCKET_COLOURS = ("#1b7837", "#762a83", "#b35806", "#2166ac")
_HEADER = 4 * LINE + PADDING


@dataclass
class _Block:
    """A stage: a row of boxes for each task, and a column of them for each panel."""

    stage: Report
    x: float = 0
    y: float = 0

    def __post_init__(self) -> None:
        panels = self.stage["panels"]
        self.headings = [[panel["title"], trace_text.pair(panel)] for panel in panels]
        self.cells = [list(map(_cells, panel["tasks"])) for panel in panels]
        self.widths = [
            min(_COLUMNS, max(map(cell_len, itertools.chain(heading, *cells)))) * CHARACTER + 2 * PADDING
            for heading, cells in zip(self.headings, self.cells, strict=True)
        ]
        self.heights = [max(map(len, task)) * LINE + PADDING for task in zip(*self.cells, strict=True)]
        title = len(trace_text.stage_title(self.stage)) * CHARACTER
        self.width = max(title, sum(self.widths) + _BETWEEN_PANELS * (len(panels) - 1))
        self.height = _HEADER + sum(self.heights) + _BETWEEN_TASKS * (len(self.heights) - 1)

    def left(self, panel: int) -> float:
        return self.x + sum(self.widths[:panel]) + _BETWEEN_PANELS * panel

    def top(self, task: int) -> float:
        return self.y + _HEADER + sum(self.heights[:task]) + _BETWEEN_TASKS * task

    def middle(self, task: int) -> float:
        return self.top(task) + self.heights[task] / 2

    @property
    def right(self) -> float:
        return self.left(len(self.widths)) - _BETWEEN_PANELS


def _cells(task: Report) -> list[str]:
    return [*map(trace_text.pair, task["lines"]), *trace_text.remark(task)]


def trace_as_svg(trace: Report) -> str:
    blocks = {stage["id"]: _Block(stage) for stage in trace["stages"]}
    width, height = _lay_out(blocks)
    width = max(width, len(caption := trace_text.caption(trace)) * CHARACTER + 2 * _MARGIN)
    edges = [edge for edge in text.edges(trace) if edge[0] in blocks]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" width="{width:.0f}" '
            f'height="{height:.0f}" font-family="monospace" font-size="11">',
            ARROW,
            '<rect width="100%" height="100%" fill="white"/>',
            text_at(_MARGIN, _MARGIN + LINE / 2, caption, 'font-weight="bold"'),
            *[shape for source, target, how in edges for shape in _exchange(blocks[source], blocks[target], how[0])],
            *[shape for block in blocks.values() for shape in _stage(block)],
            "</svg>",
        ]
    )


def _lay_out(blocks: dict[int, _Block]) -> tuple[float, float]:
    """Each stage stands to the right of all that it reads. Returns the picture's size."""
    levels: dict[int, int] = {}
    for number, block in blocks.items():
        levels[number] = 1 + max((levels.get(source, 0) for source in block.stage["inputs"]), default=0)
    columns = [[blocks[n] for n in levels if levels[n] == level] for level in sorted(set(levels.values()))]
    heights = [sum(block.height + _BETWEEN_STAGES for block in column) - _BETWEEN_STAGES for column in columns]
    x, top = float(_MARGIN), _MARGIN + 2 * LINE
    for column, height in zip(columns, heights, strict=True):
        y = top + (max(heights) - height) / 2
        for block in column:
            block.x, block.y, y = x, y, y + block.height + _BETWEEN_STAGES
        x += max(block.width for block in column) + _FOR_SHUFFLE
    return x - _FOR_SHUFFLE + _MARGIN, top + max(heights) + _MARGIN


def _stage(block: _Block) -> Iterator[str]:
    colour, stage = COLOURS[block.stage["kind"]], block.stage
    yield f"<g><title>{html.escape(chr(10).join(text.operators(stage)))}</title>"
    yield text_at(block.x, block.y + LINE, trace_text.stage_title(stage), f'fill="{colour}" font-weight="bold"')
    for task in range(len(block.heights)):
        yield text_at(block.x, block.top(task) - 4, trace_text.task_name(stage, task), f'fill="{colour}"')
    for place, panel in enumerate(stage["panels"]):
        x, width, (title, names) = block.left(place), block.widths[place], block.headings[place]
        yield text_at(x, block.y + 2.2 * LINE, _fitted(text.visible(title)), 'font-weight="bold"')
        yield text_at(x, block.y + 3.1 * LINE, _fitted(names), 'fill="#666"')
        for task, cells in enumerate(block.cells[place]):
            y, lines = block.top(task), panel["tasks"][task]["lines"]
            size = f'width="{width:.0f}" height="{block.heights[task]:.0f}"'
            yield f'<rect x="{x:.0f}" y="{y:.0f}" {size} rx="4" fill="#fafafa" stroke="{colour}"/>'
            for row, (cell, line) in enumerate(itertools.zip_longest(cells, lines)):
                yield text_at(x + PADDING, y + (row + 1) * LINE, _fitted(cell), f'fill="{_colour_of(line)}"')
            if place and not panel["title"].startswith(("reads", "receives")):
                yield _arrow(x - _BETWEEN_PANELS, block.middle(task), x, block.middle(task), "#555")
    yield "</g>"


def _exchange(source: _Block, target: _Block, how: str) -> Iterator[str]:
    """An arrow for each row of a shuffle, and else one from each task to each that reads it."""
    readers = range(len(target.heights))
    for task, output in enumerate(source.stage["panels"][-1]["tasks"]):
        if how.startswith("shuffle"):
            for row, line in enumerate(output["lines"]):
                y, reader = source.top(task) + (row + 1) * LINE - 4, line.get("bucket", 0) % len(readers)
                yield _arrow(source.right, y, target.x, target.middle(reader), _colour_of(line))
        else:
            for reader in [task % len(readers)] if how == text.IN_PLACE else readers:
                yield _arrow(source.right, source.middle(task), target.x, target.middle(reader), "#555")
    label = how.partition(" of ")[0]
    yield text_at(source.right + _FOR_SHUFFLE / 2, source.y + 2.2 * LINE, label, EDGE_LABEL)


def _colour_of(line: Report | None) -> str:
    return (
        "#888" if not line else _BUCKET_COLOURS[line["bucket"] % len(_BUCKET_COLOURS)] if "bucket" in line else "#222"
    )


def _fitted(line: str) -> str:
    return clipped(line, _COLUMNS)


def _arrow(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    middle = (x1 + x2) / 2
    curve = f"M{x1:.0f} {y1:.0f}C{middle:.0f} {y1:.0f} {middle:.0f} {y2:.0f} {x2:.0f} {y2:.0f}"
    return f'<path d="{curve}" fill="none" stroke="{colour}" marker-end="url(#sqlmr-arrow)"/>'
