"""Looks at the start of a text file: how it is laid out, and what its first records say about its types."""

import codecs
import functools
from dataclasses import replace
from typing import Any

from sqlmr.errors import SourceError
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text import survey
from sqlmr.runtime.sources.text.content import Chunks, Content, Fault
from sqlmr.runtime.sources.text.csv import CsvSyntax
from sqlmr.runtime.sources.text.excel import SheetSyntax, sheet_as_csv
from sqlmr.runtime.sources.text.json import JsonFacts, JsonSyntax
from sqlmr.runtime.sources.text.json_documents import document_as_lines, is_lines
from sqlmr.runtime.sources.text.layout import layout_of
from sqlmr.runtime.sources.text.lines import LinesSyntax
from sqlmr.runtime.sources.text.survey import Opened, Syntax

HEAD_BYTES = 90_000


def glance(file: File, format: str, options: Options) -> Opened[Any] | SourceError:
    """A small file is then surveyed whole."""
    try:
        with translating_errors():
            return _glance(file, format, options)
    except Fault as fault:
        return SourceError(f"Cannot read {file.path}: line {fault.line + 1} {fault.message}")
    except SourceError as error:
        return error


def _glance(file: File, format: str, options: Options) -> Opened[Any]:
    if format == "excel":
        options = replace(options, delim=",", escape='"')
        content = Content(file, options, encoding="utf-8", convert=sheet_as_csv)
    else:
        content = Content.of(file, options)
    with content.open() as stream:
        chunks = Chunks(stream, longest=content.longest_record)
        head = chunks.take(HEAD_BYTES)
        while options.skip and not chunks.is_done and len(head.splitlines()) < options.skip + 100:
            head += chunks.take(len(head))
    start, line = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8), 0
    syntax: Syntax[Any]
    facts: Any
    if format == "lines":
        syntax, facts = LinesSyntax(), None
    elif format == "json":
        syntax, facts = JsonSyntax(options), JsonFacts({}, {})
        if not is_lines(head[start:], options):
            content, start = (
                Content(file, options, encoding="utf-8", convert=functools.partial(document_as_lines, content)),
                0,
            )
    else:
        text, encoding = content.decoded(head[start:])
        layout = layout_of(text, options)
        start, line = start + len(text[: layout.offset].decode().encode(encoding or "ascii")), layout.line
        syntax = (SheetSyntax if format == "excel" else CsvSyntax)(layout, options)
        facts = syntax.no_facts()
    return _begun(content, syntax, facts, start, line + 1)


def _begun(content: Content, syntax: Syntax[Any], facts: Any, start: int, line: int) -> Opened[Any]:
    first = survey.survey_range(content, syntax, facts, start, start + HEAD_BYTES, line)
    return Opened(content, syntax, line, first).checked()
