"""Spark's functions of JSON and CSV texts. A text that cannot be read gives NULLs, as in its permissive mode."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any

from sqlmr import grammar
from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import TRUE, Call, Literal, Scalar, null, text
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.dialects import java_dates
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark.casts import as_text, converted
from sqlmr.compiler.dialects.spark.rules import SPARK
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.json_paths import path_of_key
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, join_items, make_struct
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.compiler.functions.table import constant
from sqlmr.errors import BindError, Error

documents = SPARK.section("JSON and CSV")

Options = Mapping[str, str]
_OPTIONS = "options const MAP = map()"
_PATTERN_OPTIONS = {t.DATE: "dateformat", t.TIMESTAMPTZ: "timestampformat", t.TIMESTAMP: "timestampntzformat"}
_PATTERNS = {
    t.DATE: "yyyy-MM-dd",
    t.TIMESTAMPTZ: "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
    t.TIMESTAMP: "yyyy-MM-dd'T'HH:mm:ss.SSS",
}
_STEP = re.compile(r"\.([^.\[]+)|\['([^']+)'\]|\[(\d+|\*)\]")
_INTEGERS = "('BIGINT', 'UBIGINT')"


def _options(given: Scalar, *known: str) -> Options:
    assert isinstance(given, Literal)
    options = {str(name).lower(): str(value) for name, value in given.value or ()}
    if options.get("mode", "").upper() == "PERMISSIVE":
        del options["mode"]
    if unknown := options.keys() - {*known, *_PATTERN_OPTIONS.values()}:
        raise SPARK.refusal(f"The option {min(unknown)}")
    return options


def _schema(written: Scalar) -> t.Type:
    """A type, or a list of columns as in CREATE TABLE."""
    schema = constant(written, "The schema").value
    for spelling in (schema, f"STRUCT<{schema}>"):
        try:
            [select] = grammar.parse(f"SELECT CAST(NULL AS {spelling})", "spark")
            return type_of(select.expressions[0].args["to"])
        except (Error, ValueError, KeyError, IndexError):
            continue
    raise BindError(f"{schema[:80]!r} is no schema.")


def _document(value: Scalar) -> Scalar:
    return cast(value, t.JSON, lenient=True)


def _is(value: Scalar, kinds: str) -> Scalar:
    return sql(f"json_type(value) IN {kinds}", value=value)


def _text_of(value: Scalar) -> Scalar:
    """A string's own text, and any other value as JSON."""
    return call("json_extract_string", value, "$")


def _member(value: Scalar, key: Scalar) -> Scalar:
    if isinstance(key, Literal):
        return call("json_extract", value, path_of_key(key.value)) if key.value is not None else null(t.JSON)
    return sql(
        r"""json_extract(value, '$."' || replace(replace(key, '\', '\\'), '"', '\"') || '"')""", value=value, key=key
    )


@documents("get_json_object", "json VARCHAR, path const VARCHAR")
def _get(value: Scalar, path: Scalar) -> Scalar:
    """With `[*]`, one match is itself and several are an array."""
    assert isinstance(path, Literal)
    if not re.fullmatch(rf"\$({_STEP.pattern})*", path.value or ""):
        return null(t.VARCHAR)
    steps = _STEP.findall(path.value)
    own = "$" + "".join(f"[{index}]" if index else path_of_key(key or quoted)[1:] for key, quoted, index in steps)
    wildcards = [index for _, _, index in steps].count("*")
    if wildcards > 1:
        raise SPARK.refusal("A path with more than one [*]")
    if not wildcards:
        return call("json_extract_string", _document(value), own)
    found = sql("list_transform(json_extract(doc, path), lambda x: x::VARCHAR)", doc=_document(value), path=text(own))
    if not own.endswith("[*]"):
        found = sql("list_filter(found, lambda x: x <> 'null')", found=found)
    whole = "'[' || array_to_string(found, ',') || ']'"
    return sql(f"CASE WHEN length(found) = 1 THEN found[1] WHEN length(found) > 1 THEN {whole} END", found=found)


@SPARK.section("Generators", "table")("json_tuple", "json VARCHAR, key VARCHAR...")
def _tuple(value: Scalar, *keys: Scalar) -> Scalar:
    fields = [_text_of(_member(_document(value), key)) for key in keys]
    return Rows(call("list_value", make_struct(fields, [f"c{place}" for place in range(len(keys))])))


documents.define(
    "json_array_length",
    "json VARCHAR",
    lambda x: sql("CASE WHEN json_type(doc) = 'ARRAY' THEN json_array_length(doc)::INTEGER END", doc=_document(x)),
)
documents.define(
    "json_object_keys",
    "json VARCHAR",
    lambda x: sql("CASE WHEN json_type(doc) = 'OBJECT' THEN json_keys(doc) END", doc=_document(x)),
)

# Reading by a schema


@documents("from_json", f"json VARCHAR, schema const VARCHAR, {_OPTIONS}")
def _from_json(value: Scalar, schema: Scalar, options: Scalar) -> Scalar:
    """A bad document gives a struct of NULLs. For an array of structs, one object is an array of one."""
    kind, given, document = _schema(schema), _options(options), _document(value)
    if not kind.children:
        raise BindError("The schema of from_json must be a struct, an array or a map.")
    if kind.is_struct:
        return logic.only_if(sql("regexp_matches(value, '\\S')", value=value), read_fields(document, kind, given))
    read = _read(document, kind, given)
    if kind.is_list and kind.element.is_struct:
        return when(_is(document, "('OBJECT')"), call("list_value", read_fields(document, kind.element, given)), read)
    return read


def read_fields(value: Scalar, kind: t.Type, options: Options) -> Scalar:
    members = zip(kind.names, kind.children, strict=True)
    return make_struct([_read(_member(value, text(name)), child, options) for name, child in members], kind.names)


def _read(value: Scalar, kind: t.Type, options: Options) -> Scalar:
    """NULL if the JSON value is of another kind, as a string is for a number."""
    if kind.is_struct:
        return logic.only_if(_is(value, "('OBJECT')"), read_fields(value, kind, options))
    if kind.children:
        return _collection(value, kind, options)
    spelling = _text_of(value)
    if kind == t.VARCHAR:
        return spelling
    if kind.is_temporal:
        seconds = converted(converted(spelling, t.BIGINT, lenient=True), t.TIMESTAMPTZ, lenient=True)
        from_number = logic.only_if(_is(value, _INTEGERS), seconds) if kind == t.TIMESTAMPTZ else null(kind)
        return when(_is(value, "('VARCHAR')"), from_text(spelling, kind, options), from_number)
    if kind == t.BLOB:
        return Call("read_base64", (logic.only_if(_is(value, "('VARCHAR')"), spelling), TRUE), t.BLOB)
    if kind.is_float:
        is_word = sql(
            "spelling IN ('NaN', 'Infinity', '+Infinity', '-Infinity', 'INF', '+INF', '-INF')", spelling=spelling
        )
        fits = logic.any_of([_is(value, "('BIGINT', 'UBIGINT', 'DOUBLE')"), is_word])
    else:
        fits = TRUE if kind.is_decimal else _is(value, "('BOOLEAN')" if kind == t.BOOLEAN else _INTEGERS)
    return logic.only_if(fits, converted(spelling, kind, lenient=True))


def _collection(value: Scalar, kind: t.Type, options: Options) -> Scalar:
    """One item that does not fit makes the whole array or map NULL."""
    if kind.is_map and kind.children[0] != t.VARCHAR:
        raise BindError("The keys of a map from JSON must be strings.")
    given = call("json_extract", value, "$.*" if kind.is_map else "$[*]")
    items = transformed(given, lambda item: _read(item, kind.children[-1], options))
    are_read = sql(
        "list_count(items) = length(list_filter(given, lambda x: json_type(x) <> 'NULL'))", items=items, given=given
    )
    fits = logic.all_of([_is(value, "('OBJECT')" if kind.is_map else "('ARRAY')"), are_read])
    return logic.only_if(fits, call("map", call("json_keys", value), items) if kind.is_map else items)


def from_text(spelling: Scalar, kind: t.Type, options: Options) -> Scalar:
    if kind in _PATTERN_OPTIONS:
        return java_dates.parsed(spelling, options.get(_PATTERN_OPTIONS[kind]), kind)
    return converted(spelling, kind, lenient=True)


@documents("from_csv", f"line VARCHAR, columns const VARCHAR, {_OPTIONS}")
def _from_csv(line: Scalar, schema: Scalar, options: Scalar) -> Scalar:
    kind, given = _schema(schema), _options(options, "sep", "delimiter")
    if not kind.is_struct or any(child.children for child in kind.children):
        raise BindError("The schema of from_csv must be a list of columns of plain types.")
    cells = Call("csv_fields", (line, text(_separator(given))), t.list_of(t.VARCHAR))
    fields = [from_text(call("list_extract", cells, n), child, given) for n, child in enumerate(kind.children, 1)]
    return unless_null([line], make_struct(fields, kind.names))


def _separator(options: Options) -> str:
    if len(separator := options.get("sep") or options.get("delimiter") or ",") > 1:
        raise SPARK.refusal("A separator of several characters")
    return separator


# Writing


def spelling_of(value: Scalar, options: Options) -> Scalar:
    if value.type in _PATTERNS:
        pattern = options.get(_PATTERN_OPTIONS[value.type], _PATTERNS[value.type])
        return java_dates.formatted(cast(value, t.TIMESTAMP) if value.type == t.DATE else value, pattern)
    return converted(value, t.VARCHAR)


def _quoted(value: Scalar) -> Scalar:
    return unless_null([value], cast(call("to_json", value), t.VARCHAR))


def written(value: Scalar, options: Options) -> Scalar:
    """As JSON; NULL for NULL. A struct leaves out its NULL fields."""

    def or_null(item: Scalar) -> Scalar:
        return logic.coalesce(written(item, options), text("null"))

    def entry(pair: Scalar) -> Scalar:
        if field_at(pair, 0).type.children:
            raise SPARK.refusal("to_json of a map whose keys are nested")
        return join_texts(_quoted(converted(field_at(pair, 0), t.VARCHAR)), text(":"), or_null(field_at(pair, 1)))

    kind = value.type
    if kind.is_struct:
        keeps_nulls = options.get("ignorenullfields", "true").lower() == "false"
        fields = [field_at(value, place) for place in range(len(kind.children))]
        spelt = [or_null(field) if keeps_nulls else written(field, options) for field in fields]
        members = [
            join_texts(text(json.dumps(n, ensure_ascii=False) + ":"), s) for n, s in zip(kind.names, spelt, strict=True)
        ]
        return unless_null([value], join_texts(text("{"), call("concat_ws", ",", *members), text("}")))
    if kind.children:
        items = transformed(call("map_entries", value), entry) if kind.is_map else transformed(value, or_null)
        return join_texts(
            text("{" if kind.is_map else "["), join_items(items, text(",")), text("}" if kind.is_map else "]")
        )
    if kind.is_float:
        return when(call("isfinite", value), as_text(value), _quoted(as_text(value)))
    if kind.is_exact or kind in (t.BOOLEAN, t.NULL):
        return converted(value, t.VARCHAR)
    return _quoted(call("base64", value) if kind == t.BLOB else spelling_of(value, options))


documents.define(
    "to_json",
    " | ".join(f"{value}, {_OPTIONS}" for value in ("fields STRUCT", "items LIST", "entries MAP")),
    lambda value, options: written(value, _options(options, "ignorenullfields")),
)


@documents("to_csv", f"fields STRUCT, {_OPTIONS}")
def _to_csv(value: Scalar, options: Scalar) -> Scalar:
    given = _options(options, "sep", "delimiter")
    formula = r"""CASE WHEN x = '' OR contains(x, mark) OR regexp_matches(x, '["\n\r]')
        THEN '"' || replace(x, '"', '\"') || '"' ELSE coalesce(x, '') END"""
    cells = [call("trim", spelling_of(field_at(value, n), given), " \t\n\r") for n in range(len(value.type.children))]
    mark = text(_separator(given))
    return unless_null([value], call("concat_ws", mark, *[sql(formula, x=cell, mark=mark) for cell in cells]))


# Guessing a schema


@documents("schema_of_json", "example const VARCHAR")
def _schema_of_json(example: Scalar) -> Scalar:
    try:
        return text(_spelt(_guessed(json.loads(constant(example, "The example").value))))
    except ValueError:
        raise BindError("The example of schema_of_json is no JSON.") from None


def _guessed(value: Any) -> t.Type:
    match value:
        case dict():
            return t.struct_of([_guessed(value[key]) for key in sorted(value)], sorted(value))
        case list():
            return t.list_of(functools.reduce(_merged, map(_guessed, value), t.NULL))
        case int() if not isinstance(value, bool):
            return t.BIGINT if abs(value) < 2**63 else t.decimal(len(str(abs(value))), 0)
    return {bool: t.BOOLEAN, float: t.DOUBLE, str: t.VARCHAR}.get(type(value), t.NULL)


def _merged(a: t.Type, b: t.Type) -> t.Type:
    if a.is_struct and b.is_struct:
        left, right = (dict(zip(kind.names, kind.children, strict=True)) for kind in (a, b))
        names = sorted(left | right)
        return t.struct_of([_merged(left.get(name, t.NULL), right.get(name, t.NULL)) for name in names], names)
    if a.is_list and b.is_list:
        return t.list_of(_merged(a.element, b.element))
    is_mixable = t.NULL in (a, b) or a == b or (a.is_numeric and b.is_numeric)
    return (SPARK.wider(a, b) if is_mixable else None) or t.VARCHAR


def _spelt(kind: t.Type) -> str:
    if kind.is_struct:
        names = [name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f"`{name}`" for name in kind.names]
        return (
            f"STRUCT<{', '.join(f'{name}: {_spelt(child)}' for name, child in zip(names, kind.children, strict=True))}>"
        )
    return f"ARRAY<{_spelt(kind.element)}>" if kind.is_list else "STRING" if kind in (t.VARCHAR, t.NULL) else str(kind)
