"""Sheets of workbooks.

A sheet is written as CSV text, so that its header is found in the same way. Only cells of text get quotes, and only
they are typed as CSV is. The others keep the type and the value that the workbook gives them.
"""

import datetime as dt
import functools
import io
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import SourceError, did_you_mean
from sqlmr.runtime.kernels.from_text import from_text
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Content
from sqlmr.runtime.sources.text.csv import FIELDS, CsvFacts, CsvParser, CsvSyntax
from sqlmr.runtime.sources.text.evidence import Evidence, Place, with_cells
from sqlmr.runtime.sources.text.readings import Reading, common_type, no_evidence, spellings_for
from sqlmr.runtime.sources.text.spellings import is_word, spellings
from sqlmr.runtime.sources.text.survey import Block

_IS_TEXT = FIELDS.str.starts_with('"')
_IS_ERROR = FIELDS.str.starts_with("#")
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)


@dataclass(frozen=True)
class SheetSyntax(CsvSyntax):
    def no_facts(self) -> CsvFacts:
        width = len(self.layout.names)
        return (
            super()
            .no_facts()
            ._replace(typed=(no_evidence(Options()),) * width, errors=(no_evidence(Options()),) * width)
        )

    def value(self, field: pl.Expr) -> pl.Expr:
        """An error is kept only as text that was asked for; a query that reads it otherwise has been refused."""
        dialect = self.layout.dialect
        text = dialect.value(dialect.trimmed(field))
        is_null = text.is_in(list(self.options.nullstr or ())) | (field == "#N/A,")
        if self.options.ignore_errors:
            is_null |= field.str.starts_with("#")
        return pl.when(~is_null).then(text)

    def _quiet_record(self, facts: CsvFacts) -> None:
        return None

    def _with_rows(self, facts: CsvFacts, rows: pl.DataFrame, offset: int) -> CsvFacts:
        return facts._replace(
            columns=with_cells(facts.columns, self._cells(rows, _IS_TEXT), offset, spellings_for(self.options)),
            typed=with_cells(facts.typed, self._cells(rows, ~_IS_TEXT & ~_IS_ERROR), offset, spellings()),
            errors=with_cells(facts.errors, self._cells(rows, _IS_ERROR), offset, spellings()),
        )

    def passed_over_too_much(self, assumed: CsvFacts, found: CsvFacts) -> bool:
        pairs = zip(assumed.typed, found.typed, strict=True)
        return super().passed_over_too_much(assumed, found) or any(b.overturns(a, spellings()) for a, b in pairs)


def text_evidence(texts: Evidence, typed: Evidence) -> Evidence:
    """The evidence of a column's cells of text. Number cells beside them show that `(5)` is a number too."""
    return texts + Evidence(
        texts.fits, {kind: typed.seen[kind] for kind in ("unbracketed", "bare") if kind in typed.seen}
    )


def with_typed_cells(
    name: str, text: Reading, typed: Evidence, errors: Evidence, where: Callable[[Place], str]
) -> Reading:
    """The reading of a sheet's column, from that of its cells of text."""
    reading = text
    if "value" in typed.seen:
        kind = spellings()[typed.fits[0]].type if typed.fits else t.VARCHAR
        reading = replace(text, type=common_type(text.type, kind, is_long=text.is_long))
        if text.type == t.VARCHAR and not text.remark:
            reading = replace(reading, remark=f'The column "{name}" is text because some of its cells are.')
    if error := errors.seen.get("filled"):
        doubt = (
            f'The column "{name}" has the error {error.text} in {where(error.place)}. '
            "Give the option ignore_errors = true to read errors as NULL."
        )
        reading = replace(reading, error=doubt)
    return reading


@dataclass(frozen=True)
class SheetParser(CsvParser):
    def _converted(self, place: int, reading: Reading, to: Type) -> pl.Expr:
        text = pl.col(f"t{place}")
        if to == t.VARCHAR:
            return text
        is_text = pl.col(f"is_text{place}")
        typed = from_text(text.replace({"True": "1", "False": "0"}) if to.is_numeric else text, to)
        return pl.when(is_text).then(super()._converted(place, reading, to)).otherwise(typed)

    def _texts(self, text: bytes, block: Block, places: list[int]) -> pl.LazyFrame:
        fields = {place: FIELDS.list.get(place, null_on_oob=True) for place in places}
        return (
            self.syntax.rows(text, block.first_line)
            .lazy()
            .select(
                *[self.syntax.value(field).alias(f"t{place}") for place, field in fields.items()],
                *[field.str.starts_with('"').alias(f"is_text{place}") for place, field in fields.items()],
            )
        )


def sheet_as_csv(content: Content) -> bytes:
    return _converted(content.file, content.options.sheet, content.options.range)


@functools.lru_cache(maxsize=2)
def _converted(file: File, name: str | None, cells: str | None) -> bytes:
    from python_calamine import CalamineError, CalamineWorkbook

    with file.open() as stream:
        data = stream.read()
    try:
        _check_archive(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if name is not None and name not in book.sheet_names:
            hint = did_you_mean(name, book.sheet_names) or f" It has {', '.join(map(repr, book.sheet_names))}."
            raise SourceError(f'{file.path} has no sheet "{name}".{hint}')
        if not book.sheet_names:
            raise ValueError("it has no sheets")
        sheet = _sheet(book, name or _first_table(book, file))
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except BaseException as error:
        # Each library in Rust has its own class for a panic, and this one does not export it.
        if not isinstance(error, (CalamineError, *_DAMAGED)) and type(error).__name__ != "PanicException":
            raise
        raise SourceError(f"Cannot read {file.path} as a workbook: {error if data else 'it is empty'}.") from None
    return "".join(",".join(map(_field, row)) + "\r\n" for row in (_within(rows, cells) if cells else rows)).encode()


def _check_archive(data: bytes) -> None:
    """Calamine stops reading a sheet before the checksum, and so would take damaged cells for whole ones."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if not any(name == "content.xml" or name.lower().endswith(".rels") for name in archive.namelist()):
                raise ValueError("it is a zip archive of other files, which is binary. Unpack it first")
            if damaged := archive.testzip():
                raise ValueError(f"its part {damaged!r} is damaged")


def _within(rows: list[list[Any]], cells: str) -> list[list[Any]]:
    """The rows above stay, empty, so that each keeps its number."""
    (left, top), (right, bottom) = re.findall(r"([A-Z]+)(\d*)", cells)
    first, last = (
        functools.reduce(lambda n, letter: 26 * n + ord(letter) - 64, letters, 0) for letters in (left, right)
    )
    return [row[first - 1 : last] if n >= int(top) else [] for n, row in enumerate(rows[: int(bottom or len(rows))], 1)]


def _sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _first_table(book: Any, file: File) -> str:
    """The first sheet that is not empty, unless that looks like notes in front of the data."""
    sheets = filter(lambda sheet: sheet.height, (_sheet(book, name) for name in book.sheet_names))
    first = next(sheets, None)
    if first and first.width == 1 and (wider := next((sheet for sheet in sheets if sheet.width > 1), None)):
        raise SourceError(
            f'The first sheet of {file.path}, "{first.name}", has one column, and "{wider.name}" has a table. '
            "Choose one with the option sheet."
        )
    return str(first.name if first else book.sheet_names[0])


def _field(value: Any) -> str:
    """A cell as a CSV field. Text is quoted, and keeps its spaces unless it is a number or a date."""
    if isinstance(value, str):
        text = value.strip() if value != value.strip() and not is_word(value.strip()) else value
        return '"' + text.replace('"', '""') + '"' if text else ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, dt.timedelta):
        minutes, rest = divmod(abs(value), dt.timedelta(minutes=1))
        fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
    if isinstance(value, int | float | dt.date | dt.time):
        return str(value)
    return "#" + re.sub(r"[^\w/!?]", "", value.value)
