"""Rows as an Excel sheet. Each cell is written as what it is, so no text becomes a formula, a link or a number."""

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import IO, Any

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.errors import BindError, LimitError
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.kernels.to_text import to_text

MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_DIGITS = 15
_FORMATS = {"DATE": "yyyy-mm-dd", "TIME": "hh:mm:ss", "TIMESTAMP": "yyyy-mm-dd hh:mm:ss"}


def write_workbook(
    frames: Iterable[pl.DataFrame], fields: Sequence[Field], stream: IO[bytes], name: str, header: bool
) -> None:
    """The frames are in the kernels' form."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import InvalidWorksheetName

    if len(fields) > _MOST_COLUMNS:
        raise LimitError(f"An Excel sheet holds {_MOST_COLUMNS:,} columns, not {len(fields):,}.")
    with Workbook(stream, {"constant_memory": True}) as book:
        try:
            sheet = book.add_worksheet(name)
        except InvalidWorksheetName as error:
            raise BindError(str(error)) from None
        styles = {kind: book.add_format({"num_format": format}) for kind, format in _FORMATS.items()}
        for column, field in enumerate(fields):
            sheet.set_column(column, column, 19 if field.type.is_timestamp else 12)
            if header:
                _write_text(sheet, 0, column, field.name)
        row = int(header)
        for frame in frames:
            texts = [now(column, to_text(pl.col("x"), field.type)) for column, field in zip(frame, fields, strict=True)]
            for values, spellings in zip(frame.iter_rows(), zip(*texts, strict=True), strict=True):
                for column, (value, text) in enumerate(zip(values, spellings, strict=True)):
                    _write(sheet, row, column, value, text, styles.get(fields[column].type.kind))
                row += 1


def _write(sheet: Any, row: int, column: int, value: object, text: str | None, style: object) -> None:
    """What a cell would round is written as text."""
    match value:
        case bool():
            sheet.write_boolean(row, column, value)
        case float() if math.isfinite(value):
            sheet.write_number(row, column, value)
        case int() | Decimal() if len(Decimal(value).as_tuple().digits) <= _DIGITS:
            sheet.write_number(row, column, float(value))
        case dt.date() | dt.time() if style and _is_held(value):
            sheet.write_datetime(row, column, value, style)
        case _ if text is not None:
            _write_text(sheet, row, column, text)


def _is_held(value: dt.date | dt.time) -> bool:
    """Excel's calendar is wrong before March 1900, and its clock counts milliseconds."""
    return getattr(value, "year", 2000) > 1900 and not getattr(value, "microsecond", 0) % 1000


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _LONGEST_TEXT:
        raise LimitError(f"An Excel cell holds {_LONGEST_TEXT:,} characters, and row {row + 1} has {len(text):,}.")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)
