"""Surveys JSON Lines: checks every record, and finds the shape of each key, which is a Polars type."""

import functools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Fault, for_polars, lines_in
from sqlmr.runtime.sources.text.evidence import Evidence, Place, with_cells
from sqlmr.runtime.sources.text.lines import lines_of
from sqlmr.runtime.sources.text.readings import no_evidence, spellings_for
from sqlmr.runtime.sources.text.spellings import MISSING
from sqlmr.runtime.sources.text.survey import Scanned, Syntax

# Stands for integers that fit a BIGINT but not a DOUBLE.
_LONG = pl.UInt64()
_EXACT_IN_DOUBLE = 2**53
_REFUSED = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_LONE_SURROGATE = re.compile(rb"\\u[dD][89abAB]..(?!\\u[dD][c-fC-F])")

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
        case Decimal():
            return pl.Float64() if math.isfinite(value) else pl.String()
    return {bool: pl.Boolean(), str: pl.String()}.get(type(value), pl.Null())


def _strings(objects: Sequence[Mapping[str, Any]], key: str) -> pl.Series:
    """A key's strings, with an empty one for any other value."""
    values = (each.get(key) for each in objects)
    return pl.Series([value if value is None or isinstance(value, str) else "" for value in values], dtype=pl.String)


def _exact_shape(values: pl.Series) -> Any:
    """None if a long integer may have been rounded."""
    values = values.alias("values")  # Polars takes some keys for patterns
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


def _object_in(line: str) -> dict[str, Any]:
    """A number with a fraction or an exponent is a Decimal. Of a repeated key the first counts, as in Polars."""
    value = _DECODER.decode(line)
    if not isinstance(value, dict):
        raise ValueError("it is no object")
    if "\\ud" in line.lower() and re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False, default=str)):
        raise ValueError("a string has half of a surrogate pair")
    return value


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _integer(digits: str) -> int:
    if len(digits.lstrip("-")) > t.MAX_PRECISION:
        raise ValueError(f"a number has more than {t.MAX_PRECISION} digits")
    return int(digits)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else members | dict(reversed(pairs))


_DECODER = json.JSONDecoder(parse_constant=_refuse, parse_int=_integer, parse_float=Decimal, object_pairs_hook=_members)


def _filled_lines(text: bytes) -> pl.DataFrame:
    return lines_of(text).with_row_index().filter(pl.col("line").str.contains(r"\S")).collect()


def objects_in(text: bytes, ignores_errors: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record's line and its object. A broken record is a fault, or else an object with no keys."""
    for number, line in _filled_lines(text).iter_rows():
        try:
            yield number, _object_in(line)
        except (ValueError, ArithmeticError, RecursionError) as error:
            if not ignores_errors:
                cause = str(error) if isinstance(error, ValueError) else "it is nested too deeply, or a number is vast"
                if isinstance(error, json.JSONDecodeError):
                    cause = f"{error.msg.removesuffix(' at')} at character {error.colno}"
                raise Fault(number, f"is not a JSON object: {cause}: {line[:60]!r}.") from None
            yield number, {}


def read_lines(text: bytes, schema: Mapping[str, Any] | None) -> pl.DataFrame:
    return pl.read_ndjson(for_polars(text)[0], schema=schema, infer_schema_length=None)


@dataclass(frozen=True)
class JsonSyntax(Syntax[JsonFacts]):
    options: Options

    def no_facts(self) -> JsonFacts:
        return JsonFacts({}, {})

    def scan(self, text: bytes, facts: JsonFacts, start: Place, is_last: bool) -> Scanned[JsonFacts]:
        """Python goes through the records only of a block that Polars refuses or may round."""
        lines = _filled_lines(text)["index"]
        rows, shapes = self._quickly(text) if len(lines) else (pl.DataFrame(), {})
        standard = rows is not None and rows.height == len(lines)
        if rows is not None and standard:
            texts = {
                key: values.alias("text") for key, values in zip(shapes, rows, strict=True) if shapes[key] == pl.String
            }
        else:
            objects = [value for _, value in objects_in(text, self.options.ignore_errors)]
            shapes = functools.reduce(merged_shapes, (_shape_of(value).to_schema() for value in objects), {})
            texts = {key: _strings(objects, key) for key, shape in shapes.items() if shape == pl.String}
        dated = no_evidence(
            self.options, lambda spelling: spelling.type.is_timestamp or spelling.type in (t.DATE, t.TIME)
        )
        known = [facts.texts.get(key, dated) for key in texts]
        for number, values in enumerate(texts.values()):  # JSON has its own null, so a string such as "-" is a value
            if known[number].fits and values.str.contains(f"^(?:{MISSING})$").any():
                known[number] = Evidence(())
        cells = [
            pl.DataFrame({"line": lines, "text": values}).with_columns(column=number).drop_nulls()
            for number, values in enumerate(texts.values())
            if known[number].fits
        ]
        found = with_cells(known, pl.concat(cells), start.offset, spellings_for(self.options)) if cells else known
        facts = self.merged(facts, JsonFacts(shapes, dict(zip(texts, found, strict=True))))
        return Scanned(len(lines), lines_in(text), standard, facts)

    def _quickly(self, text: bytes) -> tuple[pl.DataFrame | None, Shapes]:
        if _LONE_SURROGATE.search(text):  # which Polars would read as NUL
            return None, {}
        try:
            rows = read_lines(text, None)
        except _REFUSED:
            return None, {}
        shapes = dict(zip(rows.columns, map(_exact_shape, rows), strict=True))
        return (None, {}) if None in shapes.values() else (rows, shapes)

    def merged(self, first: JsonFacts, second: JsonFacts) -> JsonFacts:
        both = {key: first.texts[key] + second.texts[key] for key in first.texts.keys() & second.texts.keys()}
        shapes = merged_shapes(first.shapes, second.shapes)
        mixed = [k for facts in (first, second) for k, own in facts.shapes.items() if own not in (pl.String, pl.Null)]
        return JsonFacts(shapes, {**first.texts, **second.texts, **both} | dict.fromkeys(mixed, Evidence(())))

    def passed_over_too_much(self, assumed: JsonFacts, found: JsonFacts) -> bool:
        own = spellings_for(self.options)
        return any(after.overturns(assumed.texts.get(key, Evidence(())), own) for key, after in found.texts.items())
