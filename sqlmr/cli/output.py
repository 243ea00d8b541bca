"""Writes all of a result as text."""

import itertools
import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl

from sqlmr.cli.rows import Rows, is_numeric
from sqlmr.cli.tables import columns_of, record_lines, table_lines
from sqlmr.cli.terminal import Emit, plain, visible
from sqlmr.result import Result

_TABLE_ROWS = 10_000


def write(rows: Rows, style: str, emit: Emit) -> None:
    if plan := rows.result.plan:
        emit(plan + "\n")
    else:
        _WRITERS[style](rows, emit)


def _table(rows: Rows, emit: Emit) -> None:
    """A table is measured before it is drawn, so a long one is drawn as several. There is always one."""
    texts = rows.texts()
    pages = iter(lambda: list(itertools.islice(texts, _TABLE_ROWS)), [])
    for page in itertools.chain([next(pages, [])], pages):
        emit("".join(f"{line}\n" for line in table_lines(columns_of(rows.result, page), plain)))


def _vertical(rows: Rows, emit: Emit) -> None:
    for line in record_lines(rows.result, enumerate(rows.texts(), 1), plain):
        emit(line + "\n")


def _separated(separator: str) -> Callable[[Rows, Emit], None]:
    def write_rows(rows: Rows, emit: Emit) -> None:
        heading = pl.DataFrame([rows.result.columns], orient="row")
        for batch in itertools.chain([heading], map(Result.to_text, rows.batches())):
            emit(batch.write_csv(separator=separator, include_header=False))

    return write_rows


def _markdown(rows: Rows, emit: Emit) -> None:
    def line(cells: Any) -> None:
        escaped = (re.sub(r"[\\|`*_<>\[\]&~]", r"\\\g<0>", visible("NULL" if cell is None else cell)) for cell in cells)
        emit(f"| {' | '.join(escaped)} |\n")

    line(rows.result.columns)
    emit(f"|{'|'.join('--:' if is_numeric(kind) else '---' for kind in rows.result.types)}|\n")
    for row in rows.texts():
        line(row)


class _Document(str):
    """A value of the type JSON."""


def _with_documents(value: Any, kind: str) -> Any:
    if value is None or not kind.startswith("JSON"):
        return value
    return _Document(value) if kind == "JSON" else [_with_documents(each, kind[: kind.rindex("[")]) for each in value]


def _json_value(value: Any) -> str:
    """Decimals keep their digits. What JSON has no number or type for is a string."""
    match value:
        case _Document():  # a line end in it is never inside a string
            return value.replace("\n", " ").replace("\r", " ")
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
                name: text if plain else _with_documents(value, kind)
                for name, kind, plain, value, text in zip(texts.columns, result.types, as_text, *row, strict=True)
            }
        )
        for row in rows
    ]


def _json(rows: Rows, emit: Emit) -> None:
    emit("[")
    for number, batch in enumerate(rows.batches()):
        emit(",\n " * bool(number) + ",\n ".join(_objects(batch)))
    emit("]\n")


def _json_lines(rows: Rows, emit: Emit) -> None:
    for batch in rows.batches():
        emit("".join(f"{row}\n" for row in _objects(batch)))


_WRITERS: dict[str, Callable[[Rows, Emit], None]] = {
    "table": _table,
    "vertical": _vertical,
    "csv": _separated(","),
    "tsv": _separated("\t"),
    "json": _json,
    "jsonl": _json_lines,
    "markdown": _markdown,
}
