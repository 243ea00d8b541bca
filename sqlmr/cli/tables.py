"""Draws rows as a table, or as one record below another."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from sqlmr.cli.rows import Row, is_numeric
from sqlmr.cli.terminal import Paint, clipped, visible
from sqlmr.result import Result

# Text is cut to this width before whole columns are left out.
_NARROWEST = 20
# A column takes a bar and two spaces besides its width.
_FRAME = 3

# Text and its style.
Cell = tuple[str, str]


@dataclass(frozen=True)
class Column:
    """The first two cells are the name and the type."""

    cells: Sequence[Cell]
    is_number: bool
    width: int

    @property
    def least_width(self) -> int:
        """A number is never cut, as it would read as another."""
        whole = self.cells[2:] if self.is_number else []
        return max(min(self.width, _NARROWEST), _widest(whole))


def columns_of(result: Result, rows: Sequence[Row | None]) -> list[Column]:
    """None stands for rows that are left out."""
    columns = []
    for place, (name, kind) in enumerate(zip(result.columns, result.types, strict=True)):
        cells = [(visible(name), "bold"), (visible(kind.lower()), "dim")]
        cells += [("⋮", "dim") if row is None else _cell(row[place]) for row in rows]
        columns.append(Column(cells, is_numeric(kind), _widest(cells)))
    return columns


def fitted(columns: Sequence[Column], width: int) -> tuple[list[Column], int]:
    """The columns for a table of at most that width, and how many of the middle ones they leave out."""
    left, right = _ends_that_fit(columns, width - 1)
    hidden = len(columns) - len(left) - len(right)
    gap = [Column([("…", "dim")] * len(columns[0].cells), False, 1)] if hidden else []
    shown = [*left, *gap, *right]
    widths = _shared_out(shown, width - 1 - _FRAME * len(shown))
    return [dataclasses.replace(column, width=own) for column, own in zip(shown, widths, strict=True)], hidden


def _ends_that_fit(columns: Sequence[Column], room: int) -> tuple[Sequence[Column], Sequence[Column]]:
    needs = [column.least_width + _FRAME for column in columns]
    if sum(needs) <= room:
        return columns, []
    left, right = 1, len(columns)
    room -= needs[0] + 1 + _FRAME
    while left < right:
        ends = [left, right - 1] if left <= len(columns) - right else [right - 1, left]
        taken = next((end for end in ends if needs[end] <= room), None)
        if taken is None:
            break
        room -= needs[taken]
        left, right = (left + 1, right) if taken == left else (left, right - 1)
    return columns[:left], columns[right:]


def _shared_out(columns: Sequence[Column], room: int) -> list[int]:
    """Each column gets its least width, and what is left goes to the narrowest of those that are cut."""
    widths = [column.least_width for column in columns]
    widths[0] = max(1, widths[0] - max(0, sum(widths) - room))
    for _ in range(room - sum(widths)):
        if cut := [place for place, column in enumerate(columns) if widths[place] < column.width]:
            widths[min(cut, key=widths.__getitem__)] += 1
    return widths


def table_lines(columns: Sequence[Column], paint: Paint) -> Iterator[str]:
    def rule(left: str, middle: str, right: str) -> str:
        return paint(left + middle.join("─" * (column.width + 2) for column in columns) + right, "dim")

    bar = paint("│", "dim")
    yield rule("┌", "┬", "┐")
    for number, cells in enumerate(zip(*[_padded(column, paint) for column in columns], strict=True)):
        if number == 2:
            yield rule("├", "┼", "┤")
        yield f"{bar} {f' {bar} '.join(cells)} {bar}"
    yield rule("└", "┴", "┘")


def _padded(column: Column, paint: Paint) -> Iterator[str]:
    for whole, style in column.cells:
        text = clipped(whole, column.width)
        space = " " * (column.width - cell_len(text))
        yield space + paint(text, style) if column.is_number else paint(text, style) + space


def record_lines(result: Result, numbered: Iterable[tuple[int, Row]], paint: Paint) -> Iterator[str]:
    """Every value is whole."""
    names = [visible(name) for name in result.columns]
    width = max(map(cell_len, names))
    labels = [paint(name, "bold") + " " * (width - cell_len(name)) + paint(" │ ", "dim") for name in names]
    for number, row in numbered:
        yield paint(f"─ row {number:,} ".ljust(width + 12, "─"), "dim")
        yield from (label + paint(*_cell(value)) for label, value in zip(labels, row, strict=True))


def _cell(value: str | None) -> Cell:
    return ("NULL", "dim") if value is None else (visible(value), "")


def _widest(cells: Iterable[Cell]) -> int:
    return max((cell_len(text) for text, _ in cells), default=0)
