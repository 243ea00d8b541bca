"""Gives the surveyed files of one table their fields and their parsers."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.catalog import Field
from sqlmr.errors import BindError, SourceError, did_you_mean
from sqlmr.runtime.kernels.json.shapes import Kinds, Shape
from sqlmr.runtime.sources.members import Member
from sqlmr.runtime.sources.options import Options, check_same_columns
from sqlmr.runtime.sources.text.content import Fault
from sqlmr.runtime.sources.text.csv import CsvFacts, CsvParser, CsvSyntax
from sqlmr.runtime.sources.text.excel import SheetParser, SheetSyntax, text_evidence, with_typed_cells
from sqlmr.runtime.sources.text.json import JsonFacts, JsonSyntax, holds_only_strings
from sqlmr.runtime.sources.text.json_parser import JsonParser, Source
from sqlmr.runtime.sources.text.json_types import keys_named, type_for
from sqlmr.runtime.sources.text.layout import check_last_row, column_names
from sqlmr.runtime.sources.text.lines import LinesParser
from sqlmr.runtime.sources.text.parts import TextPart
from sqlmr.runtime.sources.text.readings import (
    Reading,
    common_type,
    conventions_shown,
    declared_types,
    reading_of,
)
from sqlmr.runtime.sources.text.survey import Opened, Parser, Syntax


class Typed(NamedTuple):
    """`remarks` say why columns that look like numbers are text."""

    fields: tuple[Field, ...]
    parts: list[TextPart]
    remarks: list[str]


def typed(files: Sequence[Opened[Any]], format: str, options: Options) -> Typed:
    if format == "lines":
        fields = (Field("line", t.VARCHAR),)
        return Typed(fields, [TextPart(opened, fields, LinesParser) for opened in files], [])
    _check_sample_size(files, options)
    return _json(files, options) if format == "json" else _csv(files, options)


def _check_sample_size(files: Sequence[Opened[Any]], options: Options) -> None:
    """Types come from all rows, so a sample that would leave some out is refused."""
    if options.sample_size < 0 or options.columns or options.all_varchar:
        return
    for opened in files:
        if sum(block.rows for block in opened.blocks) > options.sample_size:
            raise SourceError(
                f"{opened.content.file.path} has more than sample_size = {options.sample_size} rows, "
                "but types are always found from all rows. Leave the option out, or give -1."
            )


def check_end(opened: Opened[Any], options: Options) -> None:
    last = opened.survey.facts.last if isinstance(opened.survey.facts, CsvFacts) else None
    is_checked = options.skip_lines is None and not options.all_varchar and sum(b.rows for b in opened.blocks) > 1
    if last and is_checked and isinstance(opened.syntax, CsvSyntax):
        try:
            check_last_row(last.text, line := opened.line_of(last.place), opened.syntax.layout)
        except Fault as fault:
            raise SourceError(f"Cannot read {opened.content.file.path}: line {line} {fault.message}") from None


def _fields(columns: Iterable[tuple[str, Type, bool]], options: Options) -> tuple[Field, ...]:
    """From each column of each file, and whether a DOUBLE would round it. What no one type holds is text."""
    found: dict[str, tuple[str, Type, bool]] = {}
    for name, kind, is_long in columns:
        name, known, was_long = found.get(name.lower(), (name, kind, False))
        is_long |= was_long
        found[name.lower()] = name, common_type(known, kind, is_long=is_long), is_long
    for key, _ in options.types:
        if isinstance(key, str) and key.lower() not in found:
            raise BindError(f'The option types names "{key}", which is no column.{did_you_mean(key, found)}')
    names = [str(name) for name, _ in options.columns] or [name for name, *_ in found.values()]
    if sum(isinstance(key, int) for key, _ in options.types) > len(names):
        raise BindError(f"There are {len(options.types)} types to read, but only {len(names)} columns.")
    declared = declared_types(names, options)
    kinds = [declared.get(name) or found[name.lower()][1] for name in names]
    return tuple(Field(name, t.VARCHAR if kind == t.NULL else kind) for name, kind in zip(names, kinds, strict=True))


def _without_doubt(field: Field, reading: Reading | None) -> None:
    if reading and reading.error:
        raise SourceError(reading.error)
    if reading and reading.doubt and field.type != t.VARCHAR:
        raise SourceError(reading.doubt)


def _csv(files: Sequence[Opened[CsvFacts]], options: Options) -> Typed:
    conventions = conventions_shown([column for opened in files for column in opened.survey.facts.columns], options)
    by_file = [_csv_columns(opened, options, conventions) for opened in files]
    readings = [(name, reading) for columns in by_file for name, (_, reading) in columns.items()]
    check_same_columns({o.content.file.path: list(own) for o, own in zip(files, by_file, strict=True)}, options)
    fields = _fields([(name, reading.type, reading.is_long) for name, reading in readings], options)

    def parser(opened: Opened[CsvFacts], columns: dict[str, tuple[int, Reading]], wanted: tuple[Field, ...]) -> Parser:
        by_name = {name.lower(): source for name, source in columns.items()}
        sources = tuple(by_name.get(field.name.lower()) for field in wanted)
        for field, source in zip(wanted, sources, strict=True):
            _without_doubt(field, source and source[1])
        assert isinstance(opened.syntax, CsvSyntax)
        is_null = options.allow_quoted_nulls
        if is_null is None:
            is_null = opened.syntax.layout.quotes_all and not opened.survey.facts.has_bare
        kind = SheetParser if isinstance(opened.syntax, SheetSyntax) else CsvParser
        return kind(replace(opened.syntax, quoted_empty_is_null=is_null), wanted, sources)

    parts = [TextPart(o, fields, functools.partial(parser, o, own)) for o, own in zip(files, by_file, strict=True)]
    return Typed(fields, parts, [reading.remark for _, reading in readings if reading.remark])


def _csv_columns(opened: Opened[CsvFacts], options: Options, conventions: set[str]) -> dict[str, tuple[int, Reading]]:
    """Under a header, columns at the edge of the table that have neither a name nor a value are left out."""
    assert isinstance(opened.syntax, CsvSyntax)
    layout, facts = opened.syntax.layout, opened.survey.facts
    filled = {
        n for own in (facts.columns, facts.typed, facts.errors) for n, each in enumerate(own) if "filled" in each.seen
    }
    used = [n for n, name in enumerate(layout.names) if name or n in filled] or [0]
    names, columns = column_names(layout, options), {}
    declared = declared_types(names, options)
    for place in range(used[0], used[-1] + 1) if layout.has_header else range(len(names) - layout.spare):
        name = names[place]
        evidence = text_evidence(facts.columns[place], facts.typed[place]) if facts.typed else facts.columns[place]
        reading = reading_of(name, evidence, options, conventions, layout.dialect.separator, opened.where)
        if facts.typed:
            reading = with_typed_cells(name, reading, facts.typed[place], facts.errors[place], opened.where)
        is_text = declared.get(name, t.VARCHAR if options.all_varchar else None) == t.VARCHAR
        columns[name] = place, Reading(None, t.VARCHAR) if is_text else reading
    return columns


def _json(files: Sequence[Opened[JsonFacts]], options: Options) -> Typed:
    shape = files[0].syntax.no_facts().shape
    for opened in files:
        shape.merge(opened.survey.facts.shape)
    conventions = conventions_shown([text for opened in files for text in opened.survey.facts.texts.values()], options)
    check_same_columns(
        {opened.content.file.path: sorted(opened.survey.facts.shape.members) for opened in files}, options
    )
    sources = _json_sources(shape, options)
    levels = options.maximum_depth if options.maximum_depth >= 0 else math.inf

    def sources_of(opened: Opened[JsonFacts]) -> dict[str, Source]:
        """With the readings of this file's dates."""
        own = {}
        for name, source in sources.items():
            evidence = None if source.key is None else opened.survey.facts.texts.get(source.key)
            if evidence and holds_only_strings(source.shape) and "value" in evidence.seen and levels > 1:
                source = source._replace(reading=reading_of(name, evidence, options, conventions, ",", opened.where))
            if source.key is None or shape.entries or source.key in opened.survey.facts.shape.members:
                own[name] = source
        return own

    by_file = list(map(sources_of, files))
    kinds = {name: type_for(own.shape, levels - (own.key is not None)) for name, own in sources.items()}
    columns = [(name, t.NULL, False) for name in sources]
    for opened, own in zip(files, by_file, strict=True):
        members = opened.survey.facts.shape.members
        for name, source in own.items():
            is_null = source.key in members and members[source.key].kinds == Kinds.NULL
            columns.append((name, source.reading.type if source.reading else t.NULL if is_null else kinds[name], False))
    fields = _fields(columns, options)

    def parser(syntax: Syntax[JsonFacts], own: dict[str, Source], wanted: tuple[Field, ...]) -> Parser:
        assert isinstance(syntax, JsonSyntax)
        found = tuple(_source_of(field, own.get(field.name)) for field in wanted)
        for field, source in zip(wanted, found, strict=True):
            _without_doubt(field, source and source.reading)
        return JsonParser(syntax, shape, wanted, found)

    parts = [
        TextPart(o, fields, functools.partial(parser, o.syntax, own)) for o, own in zip(files, by_file, strict=True)
    ]
    for part in parts:  # a struct that is declared may not fit, which only reading it whole shows
        part.reads_members = not (options.columns or options.types)
    return Typed(fields, parts, [])


def _source_of(field: Field, column: Source | None) -> Source | None:
    return column.member(field.keys) if column and isinstance(field, Member) else column


def _json_sources(shape: Shape, options: Options) -> dict[str, Source]:
    """Each column's source. The column `json` has the records that are not taken apart into columns."""
    declared = [str(name) for name, _ in options.columns]
    if options.records == "false" and len(declared) > 1:
        raise BindError("With records = false, the option columns must have one column.")
    is_whole = not shape.members and not (declared and Kinds.OBJECT in shape.kinds)
    if options.records == "false" or (is_whole and len(declared) <= 1):
        return {declared[0] if declared else "json": Source(None, shape)}
    sources = {key: Source(key, member) for key, member in shape.members.items()}
    if others := shape.kinds & ~Kinds.OBJECT:
        name = unique_names([*sources, "json"])[-1]
        sources[name] = Source(None, Shape(kinds=others, items=shape.items), skips_objects=True)
    if not declared:
        return dict(zip(unique_names(sources), sources.values(), strict=True))
    named = zip(declared, keys_named(declared, list(sources)), strict=True)
    return {name: sources.get(key) or Source(key, shape.entries or Shape()) for name, key in named}
