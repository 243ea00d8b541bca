"""JSON Lines. Any other JSON is first written again in that form."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.errors import LimitError, SourceError
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import dtype_of, imported, type_of
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Content, for_polars, lines_in
from sqlmr.runtime.sources.text.evidence import Evidence, Place, with_cells
from sqlmr.runtime.sources.text.lines import lines_of
from sqlmr.runtime.sources.text.readings import Reading, converted, no_evidence, spellings_for
from sqlmr.runtime.sources.text.survey import Block, Fault, Parser, Scanned, Syntax

LARGEST_DOCUMENT = 500_000_000

# Stands for integers that fit a BIGINT but not a DOUBLE.
_LONG = pl.UInt64()
_EXACT_IN_DOUBLE = 2**53
_REFUSED = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_SPACE = re.compile(r"[\s\ufeff]*")

Shapes = Mapping[str, Any]


class JsonFacts(NamedTuple):
    """The Polars type of each key, and the evidence for dates among those that hold text."""

    shapes: Shapes
    texts: Mapping[str, Evidence]


def _merged(a: Any, b: Any) -> Any:
    """Values of different kinds are kept as text."""
    if a == b or pl.Null in (a, b):
        return b if a == pl.Null else a
    if isinstance(a, pl.Struct) and isinstance(b, pl.Struct):
        return pl.Struct(merged_shapes(a.to_schema(), b.to_schema()))
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        return pl.List(_merged(a.inner, b.inner))
    if a.is_integer() and b.is_integer():
        return pl.Int128() if pl.Int128 in (a, b) else _LONG
    return pl.Float64() if {a, b} == {pl.Int64(), pl.Float64()} else pl.String()


def merged_shapes(first: Shapes, second: Shapes) -> dict[str, Any]:
    return {key: _merged(first.get(key, pl.Null()), second.get(key, pl.Null())) for key in {**first, **second}}


def _shape_of(value: Any) -> Any:
    match value:
        case dict():
            return pl.Struct({key: _shape_of(item) for key, item in value.items()})
        case list():
            return pl.List(functools.reduce(_merged, map(_shape_of, value), pl.Null()))
        case int() if not isinstance(value, bool):
            return pl.Int64() if abs(value) <= _EXACT_IN_DOUBLE else _LONG if abs(value) < 2**63 else pl.Int128()
    return {bool: pl.Boolean(), float: pl.Float64(), str: pl.String()}.get(type(value), pl.Null())


def _renamed(rows: pl.DataFrame) -> pl.DataFrame:
    """By position, since Polars takes some keys for patterns."""
    rows = rows.clone()
    rows.columns = [f"k{place}" for place in range(rows.width)]
    return rows


def _exact_shape(values: pl.Series) -> Any:
    """None if a long integer may have been rounded."""
    if isinstance(dtype := values.dtype, pl.Struct) and dtype.fields:
        numbered = values.struct.rename_fields([f"k{place}" for place in range(len(dtype.fields))]).struct.unnest()
        shapes = dict(zip(dtype.to_schema(), map(_exact_shape, numbered), strict=True))
        return None if None in shapes.values() else pl.Struct(shapes)
    if isinstance(dtype, pl.List):
        inner = _exact_shape(values.explode(empty_as_null=False))
        return None if inner is None else pl.List(inner)
    if dtype.is_numeric() and (values.cast(pl.Float64).abs() >= _EXACT_IN_DOUBLE).any():
        return None if dtype.is_float() else _LONG if dtype == pl.Int64 else pl.Int128()
    return dtype


def held_as(shape: Any) -> Any:
    """The type that Polars is told to parse."""
    if isinstance(shape, pl.Struct):
        return pl.Struct({field.name: held_as(field.dtype) for field in shape.fields}) if shape.fields else pl.String()
    if isinstance(shape, pl.List):
        return pl.List(held_as(shape.inner))
    return {_LONG: pl.Int64(), pl.Null(): pl.String()}.get(shape, shape)


def _strictly(text: str) -> Any:
    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    def integer(digits: str) -> int:
        if len(digits) > t.MAX_PRECISION:
            raise ValueError(f"a number has more than {t.MAX_PRECISION} digits")
        return int(digits)

    value = json.loads(text, parse_constant=refuse, parse_int=integer)
    if not isinstance(value, dict):
        raise ValueError("it is no object")
    return value


def _filled_lines(text: bytes) -> pl.DataFrame:
    return lines_of(text).with_row_index().filter(pl.col("line").str.contains(r"\S")).collect()


def _checked_lines(text: bytes, ignores_errors: bool) -> Iterator[tuple[int, str, Any]]:
    for number, line in _filled_lines(text).iter_rows():
        try:
            yield number, line, _strictly(line)
        except (ValueError, RecursionError) as error:
            if not ignores_errors:
                cause = (
                    f"{error.msg.removesuffix(' at')} at character {error.colno}"
                    if isinstance(error, json.JSONDecodeError)
                    else error
                )
                raise Fault(number, f"is not a JSON object: {cause}: {line[:60]!r}.") from None


def _read(text: bytes, shapes: Shapes | None) -> pl.DataFrame:
    schema = shapes and {key: held_as(shape) for key, shape in shapes.items()}
    return pl.read_ndjson(for_polars(text)[0], schema=schema, infer_schema_length=None)


@dataclass(frozen=True)
class JsonSyntax(Syntax[JsonFacts]):
    options: Options

    def scan(self, text: bytes, facts: JsonFacts, start: Place, is_last: bool) -> Scanned[JsonFacts]:
        """Python goes through the records only of a block that Polars refuses or may round."""
        lines = _filled_lines(text)["index"]
        rows, shapes = self._quickly(text) if len(lines) else (pl.DataFrame(), {})
        standard = rows is not None and rows.height == len(lines)
        if rows is None or not standard:
            good = list(_checked_lines(text, self.options.ignore_errors))
            shapes = functools.reduce(merged_shapes, (_shape_of(value).to_schema() for *_, value in good), {})
            lines = pl.Series([number for number, *_ in good], dtype=pl.UInt32)
            rows = _read("\n".join(line for _, line, _ in good).encode(), shapes) if shapes else pl.DataFrame()
        keys = [key for key, shape in shapes.items() if shape == pl.String]
        dated = no_evidence(
            self.options, lambda spelling: spelling.type.is_timestamp or spelling.type in (t.DATE, t.TIME)
        )
        known = [facts.texts.get(key, dated) for key in keys]
        cells = [
            pl.DataFrame({"line": lines, "text": _renamed(rows).to_series(rows.columns.index(key))})
            .with_columns(column=number)
            .drop_nulls()
            for number, key in enumerate(keys)
            if known[number].fits
        ]
        found = with_cells(known, pl.concat(cells), start.offset, spellings_for(self.options)) if cells else known
        facts = self.merged(facts, JsonFacts(shapes, dict(zip(keys, found, strict=True))))
        return Scanned(len(lines), lines_in(text), standard, facts)

    def _quickly(self, text: bytes) -> tuple[pl.DataFrame | None, Shapes]:
        try:
            rows = _read(text, None)
        except _REFUSED:
            return None, {}
        shapes = dict(zip(rows.columns, map(_exact_shape, _renamed(rows)), strict=True))
        return (None, {}) if None in shapes.values() else (rows, shapes)

    def merged(self, first: JsonFacts, second: JsonFacts) -> JsonFacts:
        both = {key: first.texts[key] + second.texts[key] for key in first.texts.keys() & second.texts.keys()}
        shapes = merged_shapes(first.shapes, second.shapes)
        mixed = [k for facts in (first, second) for k, own in facts.shapes.items() if own not in (pl.String, pl.Null)]
        return JsonFacts(shapes, {**first.texts, **second.texts, **both} | dict.fromkeys(mixed, Evidence(())))

    def passed_over_too_much(self, assumed: JsonFacts, found: JsonFacts) -> bool:
        own = spellings_for(self.options)
        return any(after.overturns(assumed.texts.get(key, Evidence(())), own) for key, after in found.texts.items())


class Key(NamedTuple):
    """Where a field comes from. Text has a `reading`."""

    name: str
    shape: Any
    reading: Reading | None

    @property
    def type(self) -> Type:
        if self.reading or self.shape == pl.Null:
            return self.reading.type if self.reading else t.NULL
        kind = type_of(held_as(self.shape))
        assert kind
        return kind


@dataclass(frozen=True)
class JsonParser(Parser):
    options: Options
    fields: tuple[Field, ...]
    keys: tuple[Key | None, ...]

    def parse(self, text: bytes, block: Block, start: int, stop: int) -> pl.DataFrame:
        shapes = {key.name: key.shape for key in self.keys if key}
        if not block.standard:
            text = "\n".join(line for _, line, _ in _checked_lines(text, self.options.ignore_errors)).encode()
        rows = _renamed(_read(text, shapes))[start:stop] if shapes else pl.select(pl.repeat(True, stop - start))
        values = {}
        for number, (field, key) in enumerate(zip(self.fields, self.keys, strict=True)):
            value = pl.lit(None, dtype_of(field.type))
            if key and key.shape != pl.Null:
                value, dtype = pl.col(f"k{list(shapes).index(key.name)}"), held_as(key.shape)
                if key.reading and key.reading.spelling is not None:
                    value = converted(value, key.reading, self.options, field.type)
                else:
                    value = checked(imported(value, dtype), key._replace(reading=None).type, field.type)
            values[str(number)] = value
        return rows.with_columns(**values).select(list(values)) if values else rows


def is_lines(head: bytes, options: Options) -> bool:
    """Whether the first line is an object by itself."""
    if options.format != "auto":
        return options.format in ("newline_delimited", "nd")
    first, *rest = head.lstrip().splitlines() or [b""]
    return not first or (first.startswith(b"{") and (first.rstrip().endswith((b"}", b"},")) or not rest))


@functools.lru_cache(maxsize=2)
def document_as_lines(source: Content, _: Content) -> bytes:
    """The items of each array at the top are records, and so is any other value there."""
    with source.open() as stream:
        data = stream.read(LARGEST_DOCUMENT + 1)
    path, decoder, records = source.file.path, json.JSONDecoder(), []
    if len(data) > LARGEST_DOCUMENT:
        raise LimitError(f"{path} is a JSON document of more than {LARGEST_DOCUMENT:,} bytes. Save it as JSON Lines.")
    try:
        text, place = data.decode(source.encoding_in(data) or "ascii"), 0
        while (place := _SPACE.match(text, place).end()) < len(text):  # type: ignore[union-attr]
            value, place = decoder.raw_decode(text, place)
            records += value if isinstance(value, list) else [value]
        return "".join(
            json.dumps(each if isinstance(each, dict) else {"json": each}) + "\n" for each in records
        ).encode()
    except json.JSONDecodeError as error:
        line = text.splitlines()[error.lineno - 1 :][:1] or [""]
        excerpt = line[0][max(0, error.colno - 30) : error.colno + 30]
        cause = (
            "a comma stands after the last item"
            if text[: error.pos].rstrip().endswith(",") and text[error.pos : error.pos + 1] in "]}"
            else error.msg
        )
        raise SourceError(
            f"Cannot read {path} as JSON: line {error.lineno}, column {error.colno}: {cause}: {excerpt!r}."
        ) from None
    except (ValueError, RecursionError) as error:
        raise SourceError(f"Cannot read {path} as JSON: {error}.") from None
