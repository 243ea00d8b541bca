"""Writes a result as text."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TextIO

import polars as pl

from sqlmr.compiler.explain.text import visible
from sqlmr.result import Result

_NUMERIC = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
_TABLE_ROWS = 10_000


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def write(result: Result, style: str, stream: TextIO) -> None:
    emit: Callable[[str], object] = stream.write
    if stream.isatty() and style != "table":

        def emit(text: str) -> None:
            stream.write("\t".join(map(visible_lines, text.split("\t"))))

    if style == "table":
        for page in _pages(result):
            _table(result, page, stream)
    else:
        _WRITERS[style](result, emit)


def _pages(result: Result) -> Iterator[list[tuple[Any, ...]]]:
    """A table is measured before it is drawn, so a long one is drawn as several. There is always one."""
    rows = (row for batch in result.batches() for row in batch.to_text().iter_rows())
    yield list(itertools.islice(rows, _TABLE_ROWS))
    yield from iter(lambda: list(itertools.islice(rows, _TABLE_ROWS)), [])


def _table(result: Result, rows: list[tuple[Any, ...]], stream: TextIO) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SQUARE)
    for name, kind in zip(result.columns, result.types, strict=True):
        heading = Text.assemble(visible(name), "\n", (visible(kind.lower()), "not bold dim"))
        table.add_column(heading, justify="right" if _NUMERIC.fullmatch(kind) else "left", overflow="fold")
    for row in rows:
        table.add_row(*[Text("NULL", "dim") if value is None else Text(visible(value)) for value in row])
    Console(file=stream, width=None if stream.isatty() else 1_000_000).print(table)


def _separated(separator: str) -> Callable[[Result, Callable[[str], object]], None]:
    def write_rows(result: Result, emit: Callable[[str], object]) -> None:
        heading = pl.DataFrame([result.columns], orient="row")
        for batch in itertools.chain([heading], map(Result.to_text, result.batches())):
            emit(batch.write_csv(separator=separator, include_header=False))

    return write_rows


def _markdown(result: Result, emit: Callable[[str], object]) -> None:
    def line(cells: Any) -> None:
        escaped = (re.sub(r"[\\|`*_<>\[\]&~]", r"\\\g<0>", visible("NULL" if cell is None else cell)) for cell in cells)
        emit(f"| {' | '.join(escaped)} |\n")

    line(result.columns)
    emit(f"|{'|'.join('--:' if _NUMERIC.fullmatch(kind) else '---' for kind in result.types)}|\n")
    for batch in result.batches():
        for row in batch.to_text().iter_rows():
            line(row)


def _json_value(value: Any) -> str:
    """Decimals keep their digits. What JSON has no number or type for is a string."""
    match value:
        case dict():
            return "{" + ", ".join(f"{_json_value(key)}: {_json_value(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_json_value, value)) + "]"
        case Decimal():
            return f"{value:f}"
        case float() if value - value != 0:
            return f'"{value}"'
    return json.dumps(
        value,
        ensure_ascii=False,
        default=lambda other: other.hex() if isinstance(other, bytes) else str(other),
    )


def _objects(result: Result) -> list[str]:
    texts = result.to_text()
    as_text = [kind in ("INTERVAL", "BLOB") or kind.startswith("TIME") for kind in result.types]
    rows = zip(result.fetchall(), texts.iter_rows(), strict=True)
    return [
        _json_value(
            {
                name: text if plain else value
                for name, plain, value, text in zip(texts.columns, as_text, *row, strict=True)
            }
        )
        for row in rows
    ]


def _json(result: Result, emit: Callable[[str], object]) -> None:
    emit("[")
    for number, batch in enumerate(result.batches()):
        emit(",\n " * bool(number) + ",\n ".join(_objects(batch)))
    emit("]\n")


def _json_lines(result: Result, emit: Callable[[str], object]) -> None:
    for batch in result.batches():
        emit("".join(f"{row}\n" for row in _objects(batch)))


_WRITERS: dict[str, Callable[[Result, Callable[[str], object]], object]] = {
    "csv": _separated(","),
    "tsv": _separated("\t"),
    "json": _json,
    "jsonl": _json_lines,
    "markdown": _markdown,
}
FORMATS = ("table", *_WRITERS)
