"""A report as a picture. Each stage stands above the first stage that reads it, so rows flow downwards."""

import html
from dataclasses import dataclass, field

from sqlmr.compiler.explain import text
from sqlmr.compiler.explain.report import Report

_COLUMNS = 58
CHARACTER, LINE, PADDING = 6.7, 15, 8
_GAP_ACROSS, _GAP_DOWN, _MARGIN = 24, 70, 16
COLOURS = {"map": "#1f6f8b", "reduce": "#a4531c"}
EDGE_LABEL = 'text-anchor="middle" fill="#333" stroke="white" stroke-width="4" paint-order="stroke"'
ARROW = (
    '<marker id="sqlmr-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" orient="auto" markerHeight="7">'
    '<path d="M0 0L8 4L0 8z" fill="#555"/></marker>'
)


@dataclass
class _Box:
    stage: Report
    lines: list[str]
    sources: list["_Box"] = field(default_factory=list)
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        return max(map(len, self.lines)) * CHARACTER + 2 * PADDING

    @property
    def height(self) -> float:
        return len(self.lines) * LINE + 3 * PADDING


def as_svg(report: Report) -> str:
    boxes = {stage["id"]: _Box(stage, _lines(stage)) for stage in report["stages"]}
    edges = text.edges(report)
    readers = {source: min(t for s, t, _ in edges if s == source) for source, _, _ in edges}
    for source, target in readers.items():
        boxes[target].sources.append(boxes[source])
    width = float(_MARGIN)
    for root in (box for number, box in boxes.items() if number not in readers):
        width = _place(root, width, 0)
    top = min(box.y for box in boxes.values()) - _MARGIN - 2 * LINE
    total = text.total(report)
    width = max(width, len(total) * CHARACTER + 2 * _MARGIN)
    shapes = [_edge(boxes[s], boxes[t], readers[s] == t) for s, t, _ in edges]
    shapes += map(_box, boxes.values())
    shapes += [_label(boxes[source], label) for source, target, label in edges if readers[source] == target]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 {top:.0f} {width:.0f} {_MARGIN - top:.0f}" '
            f'width="{width:.0f}" height="{_MARGIN - top:.0f}" font-family="monospace" font-size="11">',
            ARROW,
            f'<rect y="{top:.0f}" width="100%" height="100%" fill="white"/>',
            text_at(_MARGIN, top + _MARGIN + LINE / 2, total, 'font-weight="bold"'),
            *shapes,
            "</svg>",
        ]
    )


def _lines(stage: Report) -> list[str]:
    lines = [text.title(stage), *text.operators(stage, notes=False, indent=" "), *text.outcome(stage).split("; ")]
    return [text.shortened(line, _COLUMNS) for line in lines]


def _place(box: _Box, left: float, bottom: float) -> float:
    """Put a box and all that stands above it to the right of `left`. Return where the next may start."""
    box.y, right = bottom - box.height, left
    for source in box.sources:
        right = _place(source, right, box.y - _GAP_DOWN)
    middle = sum(s.x + s.width / 2 for s in box.sources) / len(box.sources) if box.sources else left
    box.x = max(left, min(middle - box.width / 2, right - _GAP_ACROSS - box.width))
    return max(right, box.x + box.width + _GAP_ACROSS)


def text_at(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" xml:space="preserve" {attributes}>{html.escape(content)}</text>'


def _box(box: _Box) -> str:
    colour, x = COLOURS[box.stage["kind"]], box.x + PADDING
    frame = f'x="{box.x:.0f}" y="{box.y:.0f}" width="{box.width:.0f}" rx="4"'
    title, *lines = box.lines
    operators = len(box.stage["operators"])
    return "\n".join(
        [
            f"<g><title>{html.escape(chr(10).join(text.operators(box.stage)))}</title>",
            f'<rect {frame} height="{box.height:.0f}" fill="#fafafa" stroke="{colour}"/>',
            f'<rect {frame} height="{LINE + PADDING}" fill="{colour}"/>',
            text_at(x, box.y + LINE, title, 'fill="white" font-weight="bold"'),
            *[
                text_at(x, box.y + (n + 2) * LINE + PADDING + 2, line, f'fill="{"#222" if n < operators else colour}"')
                for n, line in enumerate(lines)
            ],
            "</g>",
        ]
    )


def _edge(source: _Box, target: _Box, is_first: bool) -> str:
    """A stage's further readers get dashed lines."""
    x1, y1 = source.x + source.width / 2, source.y + source.height
    x2, y2 = min(max(x1, target.x + target.width / 4), target.x + target.width * 3 / 4), target.y
    curve = f"M{x1:.0f} {y1:.0f}C{x1:.0f} {y1 + _GAP_DOWN:.0f} {x2:.0f} {y2 - _GAP_DOWN / 2:.0f} {x2:.0f} {y2:.0f}"
    dashes = "" if is_first else ' stroke-dasharray="5 4"'
    return f'<path d="{curve}" fill="none" stroke="#555" marker-end="url(#sqlmr-arrow)"{dashes}/>'


def _label(source: _Box, lines: list[str]) -> str:
    x, y, room = source.x + source.width / 2, source.y + source.height, int(source.width / CHARACTER)
    return "\n".join(
        text_at(x, y + (n + 1) * LINE, text.shortened(line, room), EDGE_LABEL) for n, line in enumerate(lines)
    )
