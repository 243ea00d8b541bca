"""Looks at the start of text files: how each is laid out, and what its first records say about its types."""

import codecs
import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from sqlmr.errors import SourceError
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.kernels.json.layouts import colon_in
from sqlmr.runtime.kernels.json.matchers import WARM_UP_BYTES
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text import cache, survey
from sqlmr.runtime.sources.text.content import Chunks, Content, Fault
from sqlmr.runtime.sources.text.csv import CsvSyntax
from sqlmr.runtime.sources.text.excel import SheetSyntax, sheet_as_csv
from sqlmr.runtime.sources.text.json import JsonSyntax
from sqlmr.runtime.sources.text.json_documents import framing_of
from sqlmr.runtime.sources.text.layout import layout_of
from sqlmr.runtime.sources.text.lines import LinesSyntax
from sqlmr.runtime.sources.text.survey import Block, Opened, Survey, Syntax

HEAD_BYTES = 90_000
_FILES_AT_ONCE = 128

_T = TypeVar("_T")


class _Head(NamedTuple):
    """The start of a file. Its records begin at the offset `start`, on `line`.

    Of a CSV file, `text` has those up to the offset `end`, in UTF-8.
    """

    content: Content
    syntax: Syntax[Any]
    start: int
    line: int
    text: bytes = b""
    encoding: str | None = None
    end: int = 0
    is_whole_file: bool = False


def opened_files(files: Sequence[File], format: str, options: Options) -> Iterator[Opened[Any] | SourceError]:
    """Each file with a survey of its start, or what is wrong with it. A small or a cached one is surveyed whole."""

    def begin(file: File) -> Opened[Any] | _Head | SourceError:
        if cached := cache.recall(file, format, options):
            return cached
        head = _attempt(file, lambda: _head_of(file, format, options))
        return _surveyed_alone(head) if isinstance(head, _Head) and not head.text else head

    for first in range(0, len(files), _FILES_AT_ONCE):
        some = files[first : first + _FILES_AT_ONCE]
        begun = in_parallel(begin, some, some)
        for is_head, group in itertools.groupby(
            begun, lambda each: isinstance(each, _Head) and (each.syntax, each.start)
        ):
            own: list[Any] = list(group)
            yield from _surveyed_together(own) if is_head else own


def _attempt(file: File, step: Callable[[], _T]) -> _T | SourceError:
    try:
        with translating_errors():
            return step()
    except Fault as fault:
        return SourceError(f"Cannot read {file.path}: line {fault.line + 1} {fault.message}")
    except SourceError as error:
        return error


def _head_of(file: File, format: str, options: Options) -> _Head:
    if format == "excel":
        options = replace(options, delim=",", escape='"')
        content = Content(file, options, encoding="utf-8", convert=sheet_as_csv)
    else:
        content = Content.of(file, options)
    if format == "json":
        return _json_head(content)
    with content.open() as stream:
        chunks = Chunks(stream, longest=content.longest_record)
        head = chunks.take(HEAD_BYTES)
        while options.skip and not chunks.is_done and len(head.splitlines()) < options.skip + 100:
            head += chunks.take(len(head))
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if format == "lines":
        return _Head(content, LinesSyntax(), start, 1)
    text, encoding = content.decoded(head[start:])
    layout = layout_of(text, options)
    start += len(text[: layout.offset].decode().encode(encoding or "ascii"))
    if format == "excel":
        return _Head(content, SheetSyntax(layout, options), start, layout.line + 1)
    body = text[layout.offset :]
    encoding = None if body.isascii() else encoding
    return _Head(content, CsvSyntax(layout, options), start, layout.line + 1, body, encoding, len(head), chunks.is_done)


def _json_head(content: Content) -> _Head:
    with content.open() as stream:
        head = stream.read(HEAD_BYTES)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    framing = framing_of(head[start:], content.options)
    syntax = JsonSyntax(content.options, framing, colon_in(head.decode("latin-1")), content.file.size > WARM_UP_BYTES)
    return _Head(replace(content, is_document=framing != "lines"), syntax, start, 1)


def _surveyed_alone(head: _Head) -> Opened[Any] | SourceError:
    content, syntax, start, line, *_ = head

    def opened() -> Opened[Any]:
        first = survey.survey_range(content, syntax, syntax.no_facts(), start, start + HEAD_BYTES, line)
        return Opened(content, syntax, line, first).checked()

    return _attempt(content.file, opened)


def _surveyed_together(heads: Sequence[_Head]) -> list[Opened[Any] | SourceError]:
    """Files of one syntax share the fixed cost of a scan. If one of them is odd, each half is tried by itself."""
    syntax, scans = heads[0].syntax, None
    assert isinstance(syntax, CsvSyntax)
    if len(heads) == 1 or syntax.needs_line_numbers:
        return list(map(_surveyed_alone, heads))
    with contextlib.suppress(Fault), translating_errors():
        scans = syntax.scan_together([head.text for head in heads], heads[0].start)
    if scans is None:
        middle = len(heads) // 2
        return _surveyed_together(heads[:middle]) + _surveyed_together(heads[middle:])
    results: list[Opened[Any] | SourceError] = []
    for head, scanned in zip(heads, scans, strict=True):
        block = Block(head.start, head.end - head.start, scanned.rows, scanned.lines, scanned.standard, head.encoding)
        first = Survey(head.start, head.end, scanned.facts, [block], head.is_whole_file)
        results.append(Opened(head.content, syntax, head.line, first))
    return results
