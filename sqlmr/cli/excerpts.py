"""What a terminal shows of a result: its first and last rows, in the columns that fit, and what that leaves out."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from sqlmr.cli.rows import Row, Rows, counted
from sqlmr.cli.tables import columns_of, fitted, record_lines, table_lines
from sqlmr.cli.terminal import Paint
from sqlmr.result import Result


@dataclass(frozen=True)
class Excerpt:
    """`count` is that of all rows, which a preview does not know."""

    result: Result
    head: list[Row]
    tail: list[Row]
    count: int | None


def excerpt_of(rows: Rows, most: int) -> Excerpt:
    result, count = rows.result, rows.result.row_count
    if count <= most:
        return Excerpt(result, list(rows.texts()), [], count)
    return Excerpt(
        result, result.head(most - most // 2).to_text().rows(), result.tail(most // 2).to_text().rows(), count
    )


def excerpt_lines(excerpt: Excerpt, style: str, width: int, paint: Paint) -> Iterator[str]:
    result, head, tail = excerpt.result, excerpt.head, excerpt.tail
    has_gap = excerpt.count != len(head)
    hidden, is_cut = 0, False
    if style == "vertical":
        yield from record_lines(result, enumerate(head, 1), paint)
        yield from [paint("⋮", "dim")] * has_gap
        yield from record_lines(result, enumerate(tail, (excerpt.count or 0) - len(tail) + 1), paint)
    else:
        whole = columns_of(result, [*head, *[None] * has_gap, *tail])
        columns, hidden = fitted(whole, width)
        is_cut = columns != whole
        yield from table_lines(columns, paint)
    footer = _footer(excerpt, hidden) + " .last shows everything." * (has_gap or is_cut)
    yield from (paint(line, "dim") for line in textwrap.wrap(footer, width))


def _footer(excerpt: Excerpt, hidden: int) -> str:
    shown, total = len(excerpt.head) + len(excerpt.tail), len(excerpt.result.columns)
    columns = f", {total} columns ({total - hidden} shown)" if hidden else ""
    if excerpt.count is None:
        return f"The first {counted(shown, 'row')} only{columns}. A text file's column types may be from a sample."
    return counted(excerpt.count, "row") + f" ({shown:,} shown)" * (shown < excerpt.count) + columns + "."
