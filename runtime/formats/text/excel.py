"""A sheet of a workbook as CSV text, so that its header and its types are found in the same way."""

import csv
import datetime as dt
import functools
import io
from typing import Any

from sqlmr.errors import SourceError, did_you_mean
from sqlmr.runtime.formats.files import File
from sqlmr.runtime.formats.text.content import Content


def sheet_as_csv(sheet: str | None, content: Content) -> bytes:
    return _converted(content.file, sheet)


@functools.lru_cache(maxsize=2)
def _converted(file: File, name: str | None) -> bytes:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open() as stream:
            book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        if name is not None and name not in book.sheet_names:
            hint = did_you_mean(name, book.sheet_names) or f" It has {', '.join(map(repr, book.sheet_names))}."
            raise SourceError(f'{file.path} has no sheet "{name}".{hint}')
        rows = _sheet(book, name or _first_table(book, file)).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise SourceError(f"Cannot read {file.path} as a workbook: {error if file.size else 'it is empty'}.") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode()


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


def _cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return value
