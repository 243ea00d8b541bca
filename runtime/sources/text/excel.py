"""A sheet of a workbook as CSV text, so that its header and its types are found in the same way."""

import datetime as dt
import functools
import io
import re
from typing import Any

from sqlmr.errors import SourceError, did_you_mean
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.text.content import Content


def sheet_as_csv(sheet: str | None, cells: str | None, content: Content) -> bytes:
    return _converted(content.file, sheet, cells)


@functools.lru_cache(maxsize=2)
def _converted(file: File, name: str | None, cells: str | None) -> bytes:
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
    return "".join(",".join(map(_field, row)) + "\r\n" for row in (_within(rows, cells) if cells else rows)).encode()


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


def _field(value: object) -> str:
    """Text is quoted, and so keeps its spaces unless it is a number or a date."""
    if isinstance(value, str):
        text = value if re.search(r"[^\W\d]", value) else value.strip()
        return '"' + text.replace('"', '""') + '"' if text else ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
