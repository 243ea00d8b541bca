"""Rows as an Excel sheet. Each cell is written as what it is, so no text becomes a formula, a link or a number."""

import math
import sys
import tempfile
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import IO, Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.errors import BindError, LimitError
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.kernels.to_text import to_text
from sqlmr.runtime.writing.disk import writing_to

MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_DIGITS = 15
_FORMATS = {
    "DATE": "yyyy-mm-dd",
    "TIME": "hh:mm:ss",
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS"), "yyyy-mm-dd hh:mm:ss"),
}


class _Exact(float):
    """A number that XlsxWriter prints in full. It asks for 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).upper().removesuffix(".0")


def write_workbook(
    frames: Iterable[pl.DataFrame], fields: Sequence[Field], stream: IO[bytes], name: str, header: bool
) -> None:
    """The frames are in the kernels' form."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError, InvalidWorksheetName

    if len(fields) > _MOST_COLUMNS:
        raise LimitError(f"An Excel sheet holds {_MOST_COLUMNS:,} columns, not {len(fields):,}.")
    with tempfile.TemporaryDirectory(prefix="sqlmr-") as folder, writing_to(folder):
        try:
            with Workbook(stream, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
                _fill(book, book.add_worksheet(name), frames, fields, header)
        except InvalidWorksheetName as error:
            raise BindError(str(error)) from None
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def _fill(book: Any, sheet: Any, frames: Iterable[pl.DataFrame], fields: Sequence[Field], header: bool) -> None:
    styles = {kind: book.add_format({"num_format": format}) for kind, format in _FORMATS.items()}
    for column, field in enumerate(fields):
        sheet.set_column(column, column, 19 if field.type.is_timestamp else 12)
        if header:
            _write_text(sheet, 0, column, field.name)
    row = int(header)
    for frame in frames:
        columns = list(zip(frame, fields, strict=True))
        values = [now(column, _held(pl.col("x"), field.type)) for column, field in columns]
        texts = [now(column, to_text(pl.col("x"), field.type)) for column, field in columns]
        for cells, spellings in zip(zip(*values, strict=True), zip(*texts, strict=True), strict=True):
            for column, (value, text) in enumerate(zip(cells, spellings, strict=True)):
                _write(sheet, row, column, value, text, styles.get(fields[column].type.kind))
            row += 1


def _held(value: pl.Expr, kind: t.Type) -> pl.Expr:
    """NULL where only text can stand for the value.

    Excel's calendar is wrong before March 1900 and ends with 9999, and its clock counts milliseconds.
    """
    if kind.is_numeric or kind == t.BOOLEAN:
        return value
    if kind.kind not in _FORMATS:
        return pl.when(value.is_null()).then(pl.lit(None, pl.Boolean))
    is_held = pl.lit(True) if kind == t.TIME else value.dt.year().is_between(1901, 9999)
    if kind != t.DATE:
        is_held &= value.dt.microsecond() % 1000 == 0
    return pl.when(is_held).then(value)


def _write(sheet: Any, row: int, column: int, value: object, text: str | None, style: object) -> None:
    """What a cell would round is written as text."""
    match value:
        case bool():
            sheet.write_boolean(row, column, value)
        case float() if math.isfinite(value) and not 0 < abs(value) < sys.float_info.min:
            sheet.write_number(row, column, _Exact(value))
        case int() | Decimal() if len(Decimal(value).as_tuple().digits) <= _DIGITS:
            sheet.write_number(row, column, float(value))
        case _ if style and value is not None:
            sheet.write_datetime(row, column, value, style)
        case _ if text is not None:
            _write_text(sheet, row, column, text)


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _LONGEST_TEXT:
        raise LimitError(f"An Excel cell holds {_LONGEST_TEXT:,} characters, and row {row + 1} has {len(text):,}.")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)
