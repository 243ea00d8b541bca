"""Draws two columns of a result as bars, or as a line of Braille dots."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl
from rich.cells import cell_len, set_cell_size

from sqlmr.cli.rows import Rows, counted, is_numeric
from sqlmr.cli.terminal import Paint, clipped, visible
from sqlmr.errors import Error, did_you_mean
from sqlmr.result import Result

_MOST_ROWS = {"bar": 200, "line": 1_000_000}
# Up to so many numbers along the X axis are taken for categories.
_FEW = 20
_LINE_HEIGHT = 15
_EIGHTHS = " ▏▎▍▌▋▊▉"
# A Braille character has two columns of four dots, each with its bit.
_BRAILLE = 0x2800
_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


def plot_lines(rows: Rows, words: Sequence[str], size: os.terminal_size, paint: Paint) -> list[str]:
    """`words` may name the kind of plot, and then the column for Y, or those for X and Y."""
    result = rows.result
    kind = words[0].lower() if words and words[0].lower() in _MOST_ROWS else None
    x, y = _axes(result, words[bool(kind) :])
    points = _points(rows, x, y)
    is_time = x is not None and result.types[x].startswith(("DATE", "TIME"))
    is_scale = x is None or is_numeric(result.types[x])
    kind = kind or ("line" if is_time or (is_scale and points.height > _FEW) else "bar")
    if points.height > _MOST_ROWS[kind]:
        raise Error(f"A {kind} plot takes up to {_MOST_ROWS[kind]:,} rows. Aggregate them, or use LIMIT.")
    known = points.filter(pl.col("y").is_finite(), pl.col("x").is_finite() | (kind == "bar"))
    if known.is_empty():
        raise Error("The last result has no values to plot.")
    title = f"{result.columns[y]} by {'row' if x is None else result.columns[x]}"
    if kind == "line" and known.height < points.height:
        title += f", without {counted(points.height - known.height, 'row')} with no finite value"
    drawn = _bars(points, known["y"], size.columns, paint) if kind == "bar" else _line(known, size, paint)
    return [paint(clipped(visible(title), size.columns), "bold"), *drawn]


def _axes(result: Result, names: Sequence[str]) -> tuple[int | None, int]:
    """By default Y is the last column of numbers, and X the first other column, or else the row's number."""
    if len(names) > 2:
        raise Error("Write .plot [bar|line] [X] [Y].")
    lowered = [name.lower() for name in result.columns]
    for name in names:
        if name.lower() not in lowered:
            raise Error(f'The last result has no column "{name}".{did_you_mean(name, result.columns)}')
    chosen = [lowered.index(name.lower()) for name in names]
    numbers = [place for place in chosen[-1:] or range(len(lowered)) if is_numeric(result.types[place])]
    if not numbers:
        raise Error(f'"{names[-1]}" is not a column of numbers.' if names else "The last result has no numbers.")
    y = numbers[-1]
    return next(iter(chosen[:-1] or [place for place in range(len(lowered)) if place != y]), None), y


def _points(rows: Rows, x: int | None, y: int) -> pl.DataFrame:
    """Each coordinate as a number and as text. Reading stops once there are too many for any plot."""
    parts, count = [], 0
    for batch in rows.batches():
        values, texts = batch.to_polars(), batch.to_text()
        along = pl.int_range(count + 1, count + 1 + values.height, eager=True)
        label = along.cast(pl.String) if x is None else texts.to_series(x)
        if x is not None and values.dtypes[x].is_temporal():
            along = values.to_series(x).to_physical()
        elif x is not None and values.dtypes[x].is_numeric():
            along = values.to_series(x)
        own = {"x": along, "y": values.to_series(y), "label": label, "text": texts.to_series(y)}
        parts.append(pl.DataFrame(own).cast({"x": pl.Float64, "y": pl.Float64}))
        if (count := count + values.height) > max(_MOST_ROWS.values()):
            break
    if not count:
        raise Error("The last result has no rows.")
    return pl.concat(parts)


def _share(value: float, low: float, high: float) -> float:
    """Halving keeps the distance between any two doubles finite."""
    return (value / 2 - low / 2) / (high / 2 - low / 2 or 1)


def _bars(points: pl.DataFrame, known: pl.Series, width: int, paint: Paint) -> Iterator[str]:
    labels = [visible(label) for label in points["label"].fill_null("NULL")]
    texts = points["text"].fill_null("NULL").to_list()
    label_width, text_width = min(max(map(cell_len, labels)), width // 3), max(map(len, texts))
    room = max(width - label_width - text_width - 3, 1)
    low, high = min(0.0, *known), max(0.0, *known)
    zero = round(_share(0, low, high) * room)
    for label, text, value in zip(labels, texts, points["y"].fill_nan(None), strict=True):
        length = abs(_share(value, low, high) - _share(0, low, high)) * room if value and low <= value <= high else 0
        if value and value < 0:
            bar = ("█" * min(round(length), zero)).rjust(zero)
        else:
            whole, part = divmod(round(min(length, room - zero) * 8), 8)
            bar = " " * zero + "█" * whole + _EIGHTHS[part]
        name = set_cell_size(clipped(label, label_width), label_width)
        yield f"{name} {text:>{text_width}} {paint(bar.rstrip(), 'cyan')}".rstrip()


def _line(points: pl.DataFrame, size: os.terminal_size, paint: Paint) -> Iterator[str]:
    points = points.sort("x", maintain_order=True)
    height = max(2, min(_LINE_HEIGHT, size.lines - 6))
    bottom, top = points.sort("y")["text"].gather([0, -1])
    margin = max(len(bottom), len(top))
    width = max(2, size.columns - margin - 3)
    cells: dict[tuple[int, int], int] = defaultdict(int)
    for x, y in _dots(points, 2 * width, 4 * height):
        cells[x // 2, y // 4] |= _DOTS[x % 2][3 - y % 4]
    for row in reversed(range(height)):
        tick = {0: bottom, height - 1: top if top != bottom else ""}.get(row, "")
        dots = "".join(chr(_BRAILLE + cells[x, row]) if cells[x, row] else " " for x in range(width))
        yield (paint(f"{tick:>{margin}} {'┤' if tick else '│'}", "dim") + paint(dots.rstrip(), "cyan"))
    first, last = (clipped(visible(label), width // 2) for label in points["label"].fill_null("NULL").gather([0, -1]))
    yield paint(" " * margin + " └" + "─" * width, "dim")
    yield paint(" " * (margin + 2) + set_cell_size(first, width - cell_len(last)) + last, "dim")


def _dots(points: pl.DataFrame, width: int, height: int) -> Iterator[tuple[int, int]]:
    """Of the points in one column of dots, only the first, the extremes and the last shape the line."""

    def scaled(value: pl.Expr, dots: int) -> pl.Expr:
        share = (value / 2 - value.min() / 2) / (value.max() / 2 - value.min() / 2)
        return (share.fill_nan(0) * (dots - 1)).round().cast(pl.Int64)

    y = pl.col("y")
    columns = points.select(scaled(pl.col("x"), width), scaled(y, height)).group_by("x", maintain_order=True)
    shapes = columns.agg(first=y.first(), low=y.min(), high=y.max(), last=y.last())
    corners = [(x, each) for x, *heights in shapes.rows() for each in heights]
    for (x0, y0), (x1, y1) in itertools.pairwise(corners):
        steps = max(x1 - x0, abs(y1 - y0), 1)
        for step in range(steps + 1):
            yield x0 + round((x1 - x0) * step / steps), y0 + round((y1 - y0) * step / steps)
