"""Gives the surveyed files of one table their fields and their parsers."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions.casts import mix
from sqlmr.errors import BindError, SourceError, did_you_mean
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.csv import CsvFacts, CsvParser, CsvSyntax
from sqlmr.runtime.sources.text.json import JsonFacts, JsonParser, Key, merged_shapes
from sqlmr.runtime.sources.text.layout import check_last_row, column_names
from sqlmr.runtime.sources.text.lines import LinesParser
from sqlmr.runtime.sources.text.parts import TextPart
from sqlmr.runtime.sources.text.readings import Reading, conventions_shown, declared_types, reading_of, spellings_for
from sqlmr.runtime.sources.text.survey import Fault, Opened, Parser


class Typed(NamedTuple):
    """`remarks` say why columns that look like numbers are text."""

    fields: tuple[Field, ...]
    parts: list[TextPart]
    remarks: list[str]


def typed(files: Sequence[Opened[Any]], format: str, options: Options) -> Typed:
    if format == "lines":
        fields = (Field("line", t.VARCHAR),)
        return Typed(fields, [TextPart(opened, fields, LinesParser) for opened in files], [])
    return _json(files, options) if format == "json" else _csv(files, options)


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
        mixed = t.VARCHAR if t.BOOLEAN in {kind, known} and {kind, known} - {t.BOOLEAN, t.NULL} else mix(known, kind)
        is_long |= was_long
        found[name.lower()] = name, t.VARCHAR if not mixed or (is_long and mixed.is_float) else mixed, is_long
    for key, _ in options.types:
        if isinstance(key, str) and key.lower() not in found:
            raise BindError(f'The option types names "{key}", which is no column.{did_you_mean(key, found)}')
    names = [str(name) for name, _ in options.columns] or [name for name, *_ in found.values()]
    declared = declared_types(names, options)
    kinds = [declared.get(name) or found[name.lower()][1] for name in names]
    return tuple(Field(name, t.VARCHAR if kind == t.NULL else kind) for name, kind in zip(names, kinds, strict=True))


def _without_doubt(field: Field, reading: Reading | None) -> None:
    if reading and reading.doubt and field.type != t.VARCHAR:
        raise SourceError(reading.doubt)


def _csv(files: Sequence[Opened[CsvFacts]], options: Options) -> Typed:
    conventions = conventions_shown([column for opened in files for column in opened.survey.facts.columns], options)
    by_file = [_csv_columns(opened, options, conventions) for opened in files]
    readings = [(name, reading) for columns in by_file for name, (_, reading) in columns.items()]
    long = {n for n, each in enumerate(spellings_for(options)) if each.name in ("long", "huge", "exact")}
    fields = _fields([(name, reading.type, reading.spelling in long) for name, reading in readings], options)

    def parser(opened: Opened[CsvFacts], columns: dict[str, tuple[int, Reading]], wanted: tuple[Field, ...]) -> Parser:
        by_name = {name.lower(): source for name, source in columns.items()}
        sources = tuple(by_name.get(field.name.lower()) for field in wanted)
        for field, source in zip(wanted, sources, strict=True):
            _without_doubt(field, source and source[1])
        assert isinstance(opened.syntax, CsvSyntax)
        is_null = options.allow_quoted_nulls
        if is_null is None:
            is_null = opened.syntax.layout.quotes_all and not opened.survey.facts.has_bare
        return CsvParser(replace(opened.syntax, quoted_empty_is_null=is_null), wanted, sources)

    parts = [TextPart(o, fields, functools.partial(parser, o, own)) for o, own in zip(files, by_file, strict=True)]
    return Typed(fields, parts, [reading.remark for _, reading in readings if reading.remark])


def _csv_columns(opened: Opened[CsvFacts], options: Options, conventions: set[str]) -> dict[str, tuple[int, Reading]]:
    """Under a header, columns at the edge of the table that have neither a name nor a value are left out."""
    assert isinstance(opened.syntax, CsvSyntax)
    layout, evidence = opened.syntax.layout, opened.survey.facts.columns
    used = [n for n, name in enumerate(layout.names) if name or "filled" in evidence[n].seen] or [0]
    names, columns = column_names(layout, options), {}
    for place in range(used[0], used[-1] + 1) if layout.has_header else range(len(names) - layout.spare):
        reading = reading_of(
            names[place], evidence[place], options, conventions, layout.dialect.separator, opened.where
        )
        columns[names[place]] = place, Reading(None, t.VARCHAR) if options.all_varchar else reading
    return columns


def _json(files: Sequence[Opened[JsonFacts]], options: Options) -> Typed:
    shapes: dict[str, Any] = functools.reduce(merged_shapes, [opened.survey.facts.shapes for opened in files], {})
    names = dict(zip(shapes, unique_names(shapes), strict=True))
    conventions = conventions_shown([text for opened in files for text in opened.survey.facts.texts.values()], options)

    def keys_of(opened: Opened[JsonFacts]) -> dict[str, Key]:
        facts, keys = opened.survey.facts, {}
        for key, shape in facts.shapes.items():
            reading = None
            if shape == pl.String and key in facts.texts and "value" in facts.texts[key].seen:
                reading = reading_of(key, facts.texts[key], options, conventions, ",", opened.where)
            keys[names[key]] = Key(key, shape if shape == pl.Null else shapes[key], reading)
        return keys

    by_file = list(map(keys_of, files))
    fields = _fields(
        [(name, key.type, False) for keys in by_file for name, key in keys.items()] or [("json", t.NULL, False)],
        options,
    )

    def parser(keys: dict[str, Key]) -> Callable[[tuple[Field, ...]], Parser]:
        by_name = {name.lower(): key for name, key in keys.items()}

        def parser_for(wanted: tuple[Field, ...]) -> Parser:
            found = tuple(by_name.get(field.name.lower()) for field in wanted)
            for field, key in zip(wanted, found, strict=True):
                _without_doubt(field, key and key.reading)
            return JsonParser(options, wanted, found)

        return parser_for

    return Typed(
        fields, [TextPart(opened, fields, parser(keys)) for opened, keys in zip(files, by_file, strict=True)], []
    )
