"""Finds the table in the first lines of a CSV file: its separator, the titles above it, and its header."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlmr.compiler.binder.context import unique_names
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Fault, lines_in
from sqlmr.runtime.sources.text.records import Dialect
from sqlmr.runtime.sources.text.spellings import is_value, is_word

_SEPARATORS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 16_000
_MOST_RECORDS = 400
_TYPED_ROWS = 20
_PERIOD = r"(19|20)\d\d(-\d\d-\d\d)?"
_TOTAL = (
    "(?i)((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtsumme|suma)"
    "( (général|all|amount|cost|count|revenue|sales|value|for .*))?:?"
)
_FOOTNOTE = r"(?i)(sources?|notes?)\b.*:.*|[*©#].* .*|(generated|exported|created|printed) (on|at|by)\b.*"


class Row(NamedTuple):
    """A record near the start of a file. `written` are its fields with their quotes, and `filled` counts its values."""

    line: int
    offset: int
    cells: list[str]
    written: list[str]
    filled: int


@dataclass(frozen=True)
class Layout:
    """A record has from `least` to `len(names)` fields. A name is empty if the header gives none.

    The records start at `offset` in the UTF-8 text, on `line`, counted from 0. If the file `quotes_all` fields,
    quotes do not tell the empty string from NULL. A `spare` last field is one after a separator that ends the rows
    but not the header.
    """

    dialect: Dialect
    names: tuple[str, ...]
    least: int
    offset: int
    line: int
    has_header: bool
    quotes_all: bool = False
    keeps_blank_rows: bool = False
    spare: bool = False
    starts_typed: bool = False


def layout_of(text: bytes, options: Options) -> Layout:
    """The text is the start of the file, or all of it."""
    lines = text.splitlines(keepends=True)
    declared = re.fullmatch(rb'"?sep=(.)"?\W*', lines[0], re.IGNORECASE) if lines and options.auto_detect else None
    skipped = options.skip or bool(declared)
    start = sum(map(len, lines[:skipped]))
    dialect = _dialect(text[start:], declared[1].decode() if declared else None, options)
    rows = _rows(text[start:], dialect, start, skipped)
    filled = [row for row in rows if row.filled and row.line + 1 not in (options.skip_lines or ())]
    given = [*options.names] or [str(name) for name, _ in options.columns]
    if not filled:
        if not given:
            raise Fault(skipped, "should start a table, but the file is empty from there.")
        return Layout(dialect, tuple(given), len(given), len(text), len(lines), False)
    if options.skip is None and options.header is not False:
        filled = filled[_titles(filled, options) :]
    first, body = filled[0], filled[1:]
    if len(first.cells) == 1 and dialect.separator != "," and not (options.delim or declared):
        return layout_of(text, replace(options, delim=","))  # one column, whose values hold another separator
    has_header = _is_header(first, body) if options.header is None else options.header
    if has_header is None:
        raise Fault(first.line, "may be a header of years or a row of data. Give the option header = true or false.")
    if has_header and body and not options.all_varchar and options.skip_lines is None:
        _check_second_row(first, body, options)

    names = [unicodedata.normalize("NFC", cell.strip()) if has_header else "" for cell in first.cells]
    if has_header and options.auto_detect and _lacks_row_name(first, body):
        names.insert(0, "")
    if options.columns:
        names = given
    elif len(given) > len(names):
        raise Fault(first.line, f"has {len(names)} fields, but {len(given)} names are given.")
    names[: len(given)] = given
    least = max([1, *[n + 1 for n, name in enumerate(names) if name]]) if has_header else len(names)
    if options.null_padding:
        names += [""] * (max(len(row.cells) for row in filled) - len(names))
    spare = 2 * sum(row.cells[len(names) :] == [""] for row in body) > len(body)
    names += [""] * spare
    after = rows[rows.index(first) + has_header :] if has_header or options.auto_detect else rows
    offset, line = (after[0].offset, after[0].line) if after else (len(text), len(lines))
    quoted = (bool(dialect.quote) and field.startswith(dialect.quote) for row in filled for field in row.written)
    quotes_all = len(names) > 1 and all(quoted) and any(_needlessly_quoted(first))
    starts_typed = 0 in _typed_columns(body) and sum(row.filled > 1 for row in body) >= len(body) - 1
    is_marked = (has_header and _is_marked(first)) or not options.auto_detect
    return Layout(dialect, tuple(names), least, offset, line, has_header, quotes_all, is_marked, spare, starts_typed)


def _dialect(text: bytes, separator: str | None, options: Options) -> Dialect:
    """A backslash escapes quotes only in a file that cannot be read otherwise."""
    separator = options.delim or separator or _separator(text.decode())
    escape = "" if options.escape in (None, options.quote) else options.escape or ""
    choices = [escape, "\\"] if options.escape is None and options.quote and b'\\"' in text else [escape]
    dialects = [Dialect(separator, options.quote, choice, options.comment) for choice in choices]
    if len(dialects) == 1:
        return dialects[0]
    return min(dialects, key=lambda dialect: dialect.records(text).select((~dialect.is_whole()).sum()).item())


def _separator(text: str) -> str:
    sample = text[:_SNIFFED_CHARACTERS]
    if len(text) > len(sample):  # it must end with a record
        whole = re.match(r'(?:(?:[^"\r\n]|"[^"]*")*+[\r\n]+)*', sample)
        sample = (whole and whole[0]) or sample
    if plain := _plain_separator(sample):
        return plain
    import clevercsv

    found = clevercsv.Detector().detect(sample.replace("\0", ""), _SEPARATORS)
    return (found and found.delimiter) or ","


def _plain_separator(sample: str) -> str | None:
    """The separator, if the text leaves no doubt: its first line has only that one, and all lines as many of it."""
    first, *others = [line for line in re.split("[\r\n]+", re.sub('"[^"]*"', "x", sample)) if line] or [""]
    found = [separator for separator in _SEPARATORS if separator in first]
    if len(found) == 1 and others and all(line.count(found[0]) == first.count(found[0]) for line in others):
        return found[0]
    return None if any(separator in sample for separator in _SEPARATORS if separator != ",") else ","


def _rows(text: bytes, dialect: Dialect, offset: int, line: int) -> list[Row]:
    """The first records. The text starts at that offset and line."""
    rows: list[Row] = []
    for record, written, is_whole in dialect.few_records(text.decode()):
        if not is_whole and not any(row.filled for row in rows):
            raise Fault(line, "has a quote that is not closed where its field ends.")
        if written:
            has_quotes = dialect.quote and dialect.quote in record
            cells = list(map(dialect.unquoted, written)) if has_quotes else written
            rows.append(Row(line, offset, cells, written, len(cells) - cells.count("")))
        if len(rows) == _MOST_RECORDS:
            break
        data = record.encode()
        line, offset = line + lines_in(data), offset + len(data)
    return rows


def _lacks_row_name(header: Row, body: Sequence[Row]) -> bool:
    """R's write.table starts each row but the header with the row's name, in quotes."""
    labels = [row.written[0] for row in body if len(row.cells) == len(header.cells) + 1]
    is_quoted = all(field.startswith('"') for field in (*header.written, *labels))
    return is_quoted and len(set(labels)) == len(body) > 0 and not _ends_empty([header, *body])


def _is_marked(header: Row) -> bool:
    """COPY puts needless quotes around the first name alone to say that rows of empty fields are rows of NULLs."""
    first, *others = zip(_needlessly_quoted(header), header.cells, strict=True)
    return first[0] and not any(is_needless and re.search("[A-Za-z]", cell) for is_needless, cell in others)


def _needlessly_quoted(row: Row) -> list[bool]:
    return [re.fullmatch(r'"[^",;|\s]([^",;|\t\r\n]*[^",;|\s])?"', field) is not None for field in row.written]


def _typed_columns(rows: Sequence[Row]) -> list[int]:
    """Those that have numbers or dates in most of their first cells."""
    columns = itertools.zip_longest(*[row.cells for row in rows[:_TYPED_ROWS]], fillvalue="")
    return [n for n, cells in enumerate(columns) if sum(map(is_value, cells)) > sum(map(is_word, cells))]


def _is_data(cell: str) -> bool:
    return is_value(cell) or cell.isdecimal()


def _names_columns(row: Row, body: Sequence[Row]) -> bool:
    """Whether it has a word above numbers or dates, or a number in quotes above bare ones."""

    def is_name(n: int) -> bool:
        below = [other.written[n] for other in body[:_TYPED_ROWS] if n < len(other.cells)]
        stands_out = row.written[n] != row.cells[n] != "" and not any(field.startswith('"') for field in below)
        return (is_word(row.cells[n]) and not _is_data(row.cells[n])) or (stands_out and "," not in row.cells[n])

    return any(is_name(n) for n in _typed_columns(body) if n < len(row.cells))


def _is_header(row: Row, body: Sequence[Row]) -> bool | None:
    """None if it may be either."""
    places = [n for n, cell in enumerate(row.cells) if _is_data(cell)]
    if not places or _names_columns(row, body) or (body and row.cells == ["", *map(str, range(len(places)))]):
        return True
    below = [other.cells[n] for other in body[:_TYPED_ROWS] for n in places if n < len(other.cells) and other.cells[n]]
    periods = [row.cells[n] for n in places if re.fullmatch(_PERIOD, row.cells[n])]
    if (
        len(periods) < len(places)
        or 2 * sum(bool(re.fullmatch(_PERIOD, cell)) for cell in below) > len(below)
        or not below
    ):
        return False
    return (len(periods) > 1 and sorted(set(periods)) in (periods, periods[::-1])) or None


def _titles(rows: Sequence[Row], options: Options) -> int:
    """How many rows stand above the header. None is passed over unless it is plainly no row of the table."""
    widths = Counter(len(row.cells) for row in rows)
    width = len(options.columns) or max(widths, key=lambda n: (widths[n] * min(n, 2) ** 4 * n, n))

    def is_whole(number: int, row: Row) -> bool:
        is_full = len(row.cells) >= width or (
            len(row.cells) == width - 1 == row.filled > 1 and _ends_empty(rows[number:])
        )
        is_lone = row.filled == 1 and width > 1 and (bool(row.cells[0]) or width > 2)
        return is_full and not is_lone and not (row.cells[0].startswith("#") and row.filled < width)

    number = next((number for number, row in enumerate(rows) if is_whole(number, row)), 0)
    above, row, body = rows[:number], rows[number], rows[number + 1 :]
    if not above or _lacks_row_name(rows[0], rows[1:]) or not _is_header(row, body):
        return 0
    unlabelled = [each for each in above if not re.search("^#|[:=]", each.cells[0])]
    is_set_apart = above[-1].line + 1 < row.line and not any(_is_data(each.cells[0]) for each in above[1:])
    if _names_columns(row, body):
        is_clear = len(unlabelled) < 2 or all(each.filled == 1 and not _is_data(each.cells[0]) for each in unlabelled)
    else:
        is_clear = all(each.filled == 1 and " " in "".join(each.cells) for each in unlabelled) and len(unlabelled) < 3
    return number if is_clear or is_set_apart else 0


def _ends_empty(rows: Sequence[Row]) -> bool:
    return len(rows) > 1 and not any(row.cells[-1] for row in rows[1:])


def _check_second_row(header: Row, body: Sequence[Row], options: Options) -> None:
    """Names or units under the header would silently turn every column into text."""
    row = body[0]
    if any(map(is_value, row.cells)) or len(row.cells) < len(header.cells) or len(row.cells) < 2:
        return
    typed = _typed_columns(body[1:])
    words = [n for n in typed if n < len(row.cells) and is_word(row.cells[n])]
    others = [cell for n, cell in enumerate(row.cells) if n not in typed and is_word(cell)]
    has_gaps = "" in "\0".join(header.cells).strip("\0").split("\0") or header.filled < row.filled - 1
    if words and has_gaps and options.skip is None:
        message = (
            f"looks like a second header row, under line {header.line + 1}. "
            f"Give the option skip = {row.line} to use the second, or skip_lines = [{row.line + 1}] to use the first."
        )
        raise Fault(row.line, message)
    if len(words) > 1 or (words and (not others or re.fullmatch(r"[(\[].*[)\]]", row.cells[words[0]]))):
        raise Fault(row.line, _odd_row("units or a second header row", row.cells, row.line + 1))


def check_last_row(record: str, line: int, layout: Layout) -> None:
    """A totals row would silently double every sum."""
    cells = _rows(record.encode(), layout.dialect, 0, 0)[0].cells if record else []
    filled = [cell for cell in cells if cell]
    if not filled or not is_word(filled[0]):
        return
    if any(map(is_value, filled)) and re.fullmatch(_TOTAL, filled[0]):
        raise Fault(0, _odd_row("a totals row", cells, line))
    if len(cells) > 1 and filled == cells[:1] and (re.fullmatch(_FOOTNOTE, filled[0]) or layout.starts_typed):
        raise Fault(0, _odd_row("a footnote", cells, line))


def _odd_row(kind: str, cells: Sequence[str], line: int) -> str:
    return (
        f"looks like {kind}, not data ({', '.join(filter(None, cells))[:60]!r}). "
        f"Give the option skip_lines = [{line}] to leave it out, or skip_lines = [] to keep it."
    )


def column_names(layout: Layout, options: Options) -> list[str]:
    digits = len(str(len(layout.names) - 1))
    names = [name or f"column{number:0{digits}}" for number, name in enumerate(layout.names)]
    if options.normalize_names:
        plain = (unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode() for name in names)
        words = ("_".join(re.sub(r"[^\w\s]", "", name).lower().split()) for name in plain)
        names = [name if name[:1].isalpha() else f"_{name.lstrip('_')}" for name in words]
    return unique_names(names)
