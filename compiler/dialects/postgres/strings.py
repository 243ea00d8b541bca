"""PostgreSQL's text functions."""

import re
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null, text
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.postgres.rules import DIALECT
from sqlmr.compiler.dialects.standard.building import constant_of, define
from sqlmr.compiler.dialects.standard.catalog import ALL_TRIMS, TABLES, TEXT, adopt
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.errors import BindError

texts, tables = DIALECT.section(TEXT), DIALECT.section(TABLES, "table")

adopt(DIALECT, f"upper; lower; reverse; md5; starts_with, ^@; left; right; repeat; replace; translate; {ALL_TRIMS}")
adopt(DIALECT, "btrim, trim = trim; ltrim; rtrim; lpad; rpad")
adopt(DIALECT, "length, char_length, character_length; octet_length; ascii; strpos; position", t.INTEGER)
texts.define("bit_length", "text VARCHAR", "bit_length(text)::INTEGER")
texts.define("length", "bytes BLOB", "octet_length(bytes)::INTEGER")
define(texts, "chr", "code BIGINT", "chr(code)", "code = 0", "a text cannot hold the code 0")
texts.define(
    "initcap",
    "text VARCHAR",
    r"array_to_string(list_transform(regexp_extract_all(lower(text), '[\pL\pN]+|[^\pL\pN]+'),"
    " lambda word: replace(upper(left(word, 1)), 'ẞ', 'ß') || substring(word, 2)), '')",
)
texts.define("to_hex", "n INTEGER", "lower(hex(n::BIGINT & 4294967295))")
texts.define("to_hex", "n BIGINT", "lower(hex(n))")
for _name in ("substring", "substr"):
    texts.define(_name, "text VARCHAR, start BIGINT", "substring(text, if(start < 1, 1, start))")
    define(
        texts,
        _name,
        "text VARCHAR, start BIGINT, count BIGINT",
        "substring(text, if(start < 1, 1, start), if(start >= 1, count, if(start + count < 1, 0, start + count - 1)))",
        "count < 0",
        "the length is negative",
    )
for _signature, _count in (("", "length(part)"), (", count BIGINT", "count")):
    define(
        texts,
        "overlay",
        f"text VARCHAR, part VARCHAR, start BIGINT{_signature}",
        f"left(text, start - 1) || part || substring(text, if(start + {_count} < 1, 1, start + {_count}))",
        "start < 1",
        "positions count from 1",
    )
define(
    texts,
    "split_part",
    "text VARCHAR, separator VARCHAR, place BIGINT",
    "if(separator = '' AND place IS NOT NULL, left(text, if(abs(place) = 1, length(text), 0)),"
    " split_part(text, separator, place))",
    "place = 0",
    "fields count from 1",
)


@texts("||", "a VARCHAR, b VARCHAR | a VARCHAR, b SCALAR | a SCALAR, b VARCHAR")
def _joined(left: Scalar, right: Scalar) -> Scalar:
    return join_texts(DIALECT.cast(left, t.VARCHAR), DIALECT.cast(right, t.VARCHAR))


texts.define("concat", "value ANY...", lambda *values: call("concat", *map(DIALECT.output_text, values)))


@texts("concat_ws", "separator VARCHAR, value ANY...")
def _concat_ws(separator: Scalar, *values: Scalar) -> Scalar:
    return call("concat_ws", separator, *map(DIALECT.output_text, values))


def _quoted(value: Scalar) -> Scalar:
    formula = r"if(contains(s, '\'), 'E', '') || q || replace(replace(s, '\', '\\'), q, q || q) || q"
    return sql(formula, s=DIALECT.cast(value, t.VARCHAR), q=text("'"))


texts.define("quote_literal", "value ANY", _quoted)
texts.define("quote_nullable", "value ANY", lambda value: call("coalesce", _quoted(value), "NULL"))


@texts("format", "template const VARCHAR | template const VARCHAR, value ANY...")
def _format(template: Scalar, *values: Scalar) -> Scalar:
    if constant_of(template) is None:
        return null(t.VARCHAR)
    parts: list[Scalar] = []
    place = 0
    for found in re.finditer(r"(?s)[^%]+|%%|%(?:([1-9]\d*)\$)?(-?)(\d*)(.?)", constant_of(template)):
        if found[4] is None:
            parts.append(text(found[0].replace("%%", "%")))
            continue
        if found[4] not in ("s", "L"):
            raise DIALECT.refusal(f"{found[0]} in format")
        if (place := int(found[1] or place + 1)) > len(values):
            raise BindError("format has too few arguments.")
        shown = DIALECT.output_text(values[place - 1])
        shown = call("coalesce", shown, "") if found[4] == "s" else call("coalesce", _quoted(shown), "NULL")
        padded = f"{'rpad' if found[2] else 'lpad'}(s, greatest(length(s), {found[3]}), ' ')"
        parts.append(sql(padded, s=shown) if found[3] else shown)
    return join_texts(*parts)


def _by_encoding(formulas: dict[str, str], result: t.Type, value: Scalar, encoding: Scalar) -> Scalar:
    if (name := constant_of(encoding)) is None:
        return null(result)
    if (formula := formulas.get(name.lower().replace("-", ""))) is None:
        raise DIALECT.refusal(f"The encoding {name}")
    return sql(formula, value=value)


_ENCODED = {"hex": "lower(hex(value))", "base64": r"regexp_replace(base64(value), '(.{75}[^=])', '\1' || chr(10), 'g')"}
_DECODED = {"hex": "unhex(value)", "base64": r"from_base64(regexp_replace(value, '\s', '', 'g'))"}
_OF_BYTES, _OF_TEXT = "bytes BLOB, encoding const VARCHAR", "text VARCHAR, encoding const VARCHAR"
texts.define("encode", _OF_BYTES, partial(_by_encoding, _ENCODED, t.VARCHAR))
texts.define("decode", _OF_TEXT, partial(_by_encoding, _DECODED, t.BLOB))
texts.define("convert_to", _OF_TEXT, partial(_by_encoding, {"utf8": "encode(value)"}, t.BLOB))
texts.define("convert_from", _OF_BYTES, partial(_by_encoding, {"utf8": "decode(value)"}, t.VARCHAR))
texts.define("sha256", "bytes BLOB", "unhex(sha256(bytes))")


def _split(value: Scalar, separator: Scalar, null_text: Scalar) -> Scalar:
    """An empty text has no parts. A NULL separator parts all characters, and an empty one none."""
    formula = "CASE WHEN s = '' THEN [] WHEN mark = '' THEN [s] ELSE string_split(s, coalesce(mark, '')) END"
    parts = sql(formula, s=value, mark=separator)
    if null_text != null(t.VARCHAR):
        parts = sql("list_transform(parts, lambda part: nullif(part, mark))", parts=parts, mark=null_text)
    return unless_null([value], parts)


_SEPARATED = "text VARCHAR, separator VARCHAR, null_text VARCHAR = NULL"
texts.define("string_to_array", _SEPARATED, _split)
tables.define("string_to_table", _SEPARATED, lambda *args: Rows(_split(*args), "string_to_table"))
