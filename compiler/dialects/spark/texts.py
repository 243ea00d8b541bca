"""Spark's functions of texts and bytes."""

from collections.abc import Callable
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import FALSE, TRUE, Call, Effect, Literal, Scalar, bigint, null, text
from sqlmr.compiler.dialects import java_regexes
from sqlmr.compiler.dialects.checks import checked, required
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.number_formats import number_format
from sqlmr.compiler.dialects.spark.casts import as_text, converted, decimal_for
from sqlmr.compiler.dialects.spark.rules import SPARK
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import choose, unless_null, when
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.errors import BindError

texts = SPARK.section("Text")
encodings = SPARK.section("Encodings and hashes")
formats = SPARK.section("Formats")

_TEXT, _PAIR = "text VARCHAR", "text VARCHAR, part VARCHAR"
_LATIN_1 = text("iso-8859-1")


def in_python(name: str, result: t.Type, *, fails: bool = False) -> Callable[..., Scalar]:
    return lambda *args: Call(name, args, result, Effect.FAILS if fails else Effect.NONE)


def word(value: Scalar) -> str | None:
    """A constant option, in lower case."""
    assert isinstance(value, Literal)
    return None if value.value is None else str(value.value).lower()


def _of_bytes(name: str, *arguments: Scalar) -> Scalar:
    """A function of text for bytes. In Latin-1 each byte is one character."""
    as_latin_1 = [Call("decode_charset", (a, _LATIN_1), t.VARCHAR) if a.type == t.BLOB else a for a in arguments]
    result = SPARK.call(name, *as_latin_1)
    return Call("encode_charset", (result, _LATIN_1), t.BLOB) if result.type == t.VARCHAR else result


def _substring(value: Scalar, start: Scalar, length: Scalar) -> Scalar:
    """Position 0 is position 1. What a negative one reaches before the text counts towards the length."""
    if isinstance(start, Literal) and (start.value or 0) > 0:
        return sql("substring(text, start, if(length < 0, 0, length))", text=value, start=start, length=length)
    first = sql(
        "CASE WHEN start < 0 THEN length(text) + start + 1 WHEN start = 0 THEN 1 ELSE start END",
        text=value,
        start=start,
    )
    return sql(
        "substring(text, greatest(first, 1), "
        "CASE WHEN length + first IS NOT NULL THEN greatest(length + least(first - 1, 0), 0) END)",
        text=value,
        first=first,
        length=length,
    )


@texts("concat", " | value ANY...")
def concat(*values: Scalar) -> Scalar:
    if any(value.type.is_sequence for value in values):
        return unless_null(values, call("list_concat", *SPARK.mixed(values)))
    if values and all(value.type == t.BLOB for value in values):
        return Call("||", values, t.BLOB)
    if nested := next((value for value in values if value.type.children), None):
        raise BindError(f"concat does not take {nested.type}.")
    return join_texts(*[converted(value, t.VARCHAR) for value in values])


@texts("concat_ws", "separator VARCHAR | separator VARCHAR, value ANY...")
def _concat_ws(separator: Scalar, *values: Scalar) -> Scalar:
    parts = [converted(v, t.list_of(t.VARCHAR) if v.type.is_sequence else t.VARCHAR) for v in values]
    return call("concat_ws", separator, *parts or [null(t.VARCHAR)])


@texts("elt", "index INTEGER, choice VARCHAR...")
def _elt(index: Scalar, *choices: Scalar) -> Scalar:
    chosen = choose([(call("=", index, number), choice) for number, choice in enumerate(choices, 1)])
    return checked(chosen, sql(f"index NOT BETWEEN 1 AND {len(choices)}", index=index), "elt has no choice {}.", index)


@texts("split_part", "text VARCHAR, separator VARCHAR, index INTEGER")
def _split_part(value: Scalar, separator: Scalar, index: Scalar) -> Scalar:
    part = "if(separator = '', if(abs(index) = 1, text, left(text, 0 * index)), split_part(text, separator, index))"
    found = sql(part, text=value, separator=separator, index=index)
    return checked(
        found, logic.all_of([call("=", index, 0), logic.is_not_null(found)]), "The index of split_part cannot be 0."
    )


def _padded(name: str, value: Scalar, width: Scalar, fill: Scalar) -> Scalar:
    size = sql("if(width < 0, 0, width)", width=width)
    return sql(
        f"if(fill = '', left(text, size), {name}(text, size, nullif(fill, '')))", text=value, size=size, fill=fill
    )


@texts("overlay", "text VARCHAR, part VARCHAR, start INTEGER, length INTEGER = -1")
def _overlay(value: Scalar, part: Scalar, start: Scalar, length: Scalar) -> Scalar:
    after = sql("start + if(length < 0, length(part), length)", start=start, length=length, part=part)
    head = _substring(value, bigint(1), call("-", start, 1))
    return join_texts(head, part, _substring(value, after, bigint(2**31)))


@texts(
    "mask",
    "text VARCHAR, upperchar const VARCHAR = 'X', lowerchar const VARCHAR = 'x', "
    "digitchar const VARCHAR = 'n', otherchar const VARCHAR = NULL",
)
def _mask(value: Scalar, *marks: Scalar) -> Scalar:
    """A NULL mark leaves its class of characters as it is."""
    if any(word(mark) is not None and len(word(mark) or "") != 1 for mark in marks):
        raise BindError("Each mark of mask must be one character.")

    def masked(character: Scalar) -> Scalar:
        classes = [call("regexp_matches", character, rf"\p{{{name}}}") for name in ("Lu", "Ll", "Nd")]
        return logic.coalesce(choose(list(zip(classes, marks, strict=False)), marks[-1]), character)

    characters = call("string_split", value, "")
    return sql("if(text = '', '', array_to_string(masked, ''))", text=value, masked=transformed(characters, masked))


SPARK.section("Operators").define("||", "a ANY, b ANY", concat)
texts.same("upper, ucase", _TEXT)
texts.same("lower, lcase", _TEXT)
texts.define("length, len, char_length, character_length", _TEXT, "length(text)::INTEGER")
texts.define("length", "bytes BLOB", "octet_length(bytes)::INTEGER")
texts.same("octet_length", f"{_TEXT} | bytes BLOB", returns=t.INTEGER)
texts.define("bit_length", "text VARCHAR | text BLOB", "(8 * octet_length(text))::INTEGER")
texts.define("substring, substr", "text VARCHAR, start INTEGER, length INTEGER = 2147483647", _substring)
texts.define("left", "text VARCHAR, length INTEGER", "left(text, if(length < 0, 0, length))")
texts.define("right", "text VARCHAR, length INTEGER", "if(length <= 0, left(text, 0), right(text, length))")
for _side, _own in (("both", "trim"), ("leading", "ltrim"), ("trailing", "rtrim")):
    texts.same(f"trim {_side}", "text VARCHAR, characters VARCHAR = ' '", _own)
    texts.define(_own, _TEXT, f"{_own}(text, ' ')")
    texts.define(_own, "characters VARCHAR, text VARCHAR", f"{_own}(text, characters)")
texts.same("btrim", "text VARCHAR, characters VARCHAR = ' '", "trim")
for _name in ("lpad", "rpad"):
    texts.define(_name, "text VARCHAR, width INTEGER, fill VARCHAR = ' '", partial(_padded, _name))
    texts.define(_name, "bytes BLOB, width INTEGER, fill BLOB = x'00'", partial(_of_bytes, _name))
texts.same("repeat", "text VARCHAR, times INTEGER")
texts.define("space", "times INTEGER", "repeat(' ', times)")
texts.define(
    "reverse",
    _TEXT,
    "if(strlen(text) = length(text), reverse(text), array_to_string(list_reverse(string_split(text, '')), ''))",
)
texts.same("replace", f"{_PAIR}, replacement VARCHAR = ''")
texts.same("translate", "text VARCHAR, characters VARCHAR, replacement VARCHAR")
for _name, _own in (("contains", "contains"), ("startswith", "starts_with"), ("endswith", "ends_with")):
    texts.same(_name, _PAIR, _own)
    texts.define(_name, "bytes BLOB, part BLOB", partial(_of_bytes, _name))
texts.define("substring", "bytes BLOB, start INTEGER, length INTEGER = 2147483647", partial(_of_bytes, "substring"))
texts.define("overlay", "bytes BLOB, part BLOB, start INTEGER, length INTEGER = -1", partial(_of_bytes, "overlay"))
texts.define("reverse", "bytes BLOB", partial(_of_bytes, "reverse"))
texts.define("left", "bytes BLOB, length INTEGER", partial(_of_bytes, "left"))
texts.same("instr", _PAIR, returns=t.INTEGER)
texts.define("locate, position", "part VARCHAR, text VARCHAR", "instr(text, part)::INTEGER")
texts.define(
    "locate",
    "part VARCHAR, text VARCHAR, start INTEGER",
    """(CASE WHEN start IS NULL THEN 0 WHEN part IS NULL OR text IS NULL THEN NULL
        WHEN start < 1 THEN 0 WHEN part = '' THEN 1
        ELSE coalesce(nullif(instr(substring(text, start), part), 0) + start - 1, 0) END)::INTEGER""",
)
texts.define(
    "find_in_set",
    "item VARCHAR, items VARCHAR",
    "CASE WHEN item || items IS NOT NULL THEN coalesce(list_position(string_split(items, ','), item), 0) END",
)
texts.define(
    "substring_index",
    "text VARCHAR, separator VARCHAR, count INTEGER",
    """CASE WHEN text || separator || count IS NULL THEN NULL WHEN count = 0 OR separator = '' THEN ''
        WHEN count > 0 THEN array_to_string(string_split(text, separator)[1:count], separator)
        ELSE array_to_string(string_split(text, separator)[count:], separator) END""",
)
texts.define(
    "initcap",
    _TEXT,
    "array_to_string(list_transform(string_split(text, ' '), "
    "lambda w: upper(left(w, 1)) || lower(substring(w, 2))), ' ')",
)
texts.same("ascii", _TEXT)
texts.define("chr, char", "code BIGINT", "if(code < 0, '', chr(code & 255))")
texts.define("soundex", _TEXT, in_python("soundex", t.VARCHAR))
texts.define(
    "luhn_check",
    "digits VARCHAR",
    """CASE WHEN regexp_full_match(digits, '[0-9]+') THEN list_sum(list_transform(string_split(reverse(digits), ''),
        lambda d, i: if(i % 2 = 1, ascii(d) - 48, (ascii(d) - 48) * 2 % 10 + (ascii(d) - 48) // 5))) % 10 = 0
        WHEN digits IS NOT NULL THEN false END""",
)


@texts("levenshtein", "a VARCHAR, b VARCHAR | a VARCHAR, b VARCHAR, threshold INTEGER")
def _levenshtein(a: Scalar, b: Scalar, threshold: Scalar | None = None) -> Scalar:
    """Ours counts bytes, which is the same for ASCII."""
    is_ascii = sql("strlen(a || b) = length(a || b)", a=a, b=b)
    by_character = Call("edit_distance", (logic.only_if(logic.negate(is_ascii), a), b), t.INTEGER)
    distance = when(is_ascii, cast(call("levenshtein", a, b), t.INTEGER), by_character)
    return (
        sql("CASE WHEN d > most THEN -1 WHEN d <= most THEN d END", d=distance, most=threshold)
        if threshold
        else distance
    )


# Encodings and hashes


def _is_utf8(data: Scalar) -> Scalar:
    return sql("encode(decode(data, 'replace')) = data", data=data)


def _from_hex(digits: Scalar) -> Scalar:
    return sql("CASE WHEN regexp_full_match(digits, '[0-9A-Fa-f]*') THEN unhex(digits) END", digits=digits)


def _to_binary(value: Scalar, layout: Scalar) -> Scalar:
    match word(layout):
        case "hex":
            return _from_hex(value)
        case "utf-8" | "utf8":
            return call("encode", value)
        case "base64":
            return Call("read_base64", (value, TRUE), t.BLOB)
        case None:
            return null(t.BLOB)
    raise BindError("The format of to_binary must be hex, utf-8 or base64.")


@encodings("sha2", "bytes BLOB, bits const INTEGER")
def _sha2(data: Scalar, bits: Scalar) -> Scalar:
    size = {"0": 256, "224": 224, "256": 256, "384": 384, "512": 512}.get(word(bits) or "")
    return Call("sha2", (data, bigint(size)), t.VARCHAR) if size else null(t.VARCHAR)


def _hash(name: str, result: t.Type, *values: Scalar) -> Scalar:
    def is_hashable(kind: t.Type) -> bool:
        if kind.children:
            return not kind.is_map and all(map(is_hashable, kind.children))
        return kind.width <= 8 or kind in (t.VARCHAR, t.BLOB) or (kind.is_decimal and kind.precision <= 18)

    if refused := next((value for value in values if not is_hashable(value.type)), None):
        raise SPARK.refusal(f"A hash of {refused.type}", " Cast it to STRING.")
    return Call(name, values, result)


encodings.same("hex", "n BIGINT | text VARCHAR | bytes BLOB")
encodings.define("unhex", "digits VARCHAR", _from_hex)
encodings.define("base64", "bytes BLOB", r"rtrim(regexp_replace(base64(bytes), '.{76}', E'\\0\r\n', 'g'), E'\r\n')")
encodings.define(
    "unbase64", "base64 VARCHAR", lambda x: required(Call("read_base64", (x, FALSE), t.BLOB), x, "{} is not Base64.")
)
_TO_BINARY = "digits VARCHAR, encoding const VARCHAR = 'hex'"
encodings.define("try_to_binary", _TO_BINARY, _to_binary)
encodings.define(
    "to_binary",
    _TO_BINARY,
    lambda x, way: required(_to_binary(x, way), unless_null([way], x), "Cannot convert {} to bytes."),
)
encodings.define("encode", "text VARCHAR, charset VARCHAR", in_python("encode_charset", t.BLOB, fails=True))
encodings.define("decode", "bytes BLOB, charset VARCHAR", in_python("decode_charset", t.VARCHAR, fails=True))
encodings.define("is_valid_utf8", "bytes BLOB", _is_utf8)
encodings.define("make_valid_utf8", "bytes BLOB", as_text)
encodings.define("try_validate_utf8", "bytes BLOB", lambda data: logic.only_if(_is_utf8(data), as_text(data)))
encodings.same("validate_utf8", "bytes BLOB", "decode")
encodings.same("md5", f"{_TEXT} | bytes BLOB")
encodings.same("sha1, sha", f"{_TEXT} | bytes BLOB")
encodings.define("crc32", "bytes BLOB", in_python("crc32", t.BIGINT))
encodings.define("hash", "value ANY...", partial(_hash, "murmur3", t.INTEGER))
encodings.define("xxhash64", "value ANY...", partial(_hash, "xxhash64", t.BIGINT))
encodings.define("uuid", "", "uuid()::VARCHAR")
encodings.define("url_encode", _TEXT, in_python("form_encode", t.VARCHAR))
encodings.define("try_url_decode", "url VARCHAR", in_python("form_decode", t.VARCHAR))
encodings.define(
    "url_decode", "url VARCHAR", lambda x: required(SPARK.call("try_url_decode", x), x, "Cannot decode {}.")
)


@encodings("try_parse_url", "url VARCHAR, piece VARCHAR | url VARCHAR, piece VARCHAR, key VARCHAR")
def _url_part(url: Scalar, piece: Scalar, key: Scalar | None = None) -> Scalar:
    found = Call("url_part", (url, piece), t.VARCHAR)
    if key is None:
        return found
    query = logic.only_if(call("=", piece, "QUERY"), found)
    return java_regexes.extract(query, folded(join_texts(text("(?:&|^)"), key, text("=([^&]*)"))), bigint(1))


@encodings("parse_url", "url VARCHAR, piece VARCHAR | url VARCHAR, piece VARCHAR, key VARCHAR")
def _parse_url(url: Scalar, *rest: Scalar) -> Scalar:
    is_bad = unless_null(rest, logic.negate(Call("url_is_valid", (url,), t.BOOLEAN)))
    if len(rest) == 2:
        is_bad = logic.all_of([is_bad, call("=", rest[0], "QUERY")])
    return checked(_url_part(url, *rest), is_bad, "{} is no URL.", url)


# Formats


@formats("format_string, printf", "layout VARCHAR | layout VARCHAR, value ANY...")
def _format_string(layout: Scalar, *values: Scalar) -> Scalar:
    """The kernel gets each argument with its text, and with its number of bits if it is an integer."""
    arguments = [layout]
    for value in values:
        spelt = converted(value, t.VARCHAR)
        is_plain = value.type.is_numeric or value.type == t.BOOLEAN
        arguments += [value if is_plain else spelt, spelt, bigint(8 * value.type.width if value.type.is_integer else 0)]
    return Call("java_format", tuple(arguments), t.VARCHAR, Effect.FAILS)


@formats("try_to_number", "amount VARCHAR, picture const VARCHAR")
def _try_to_number(value: Scalar, picture: Scalar) -> Scalar:
    if (written := word(picture)) is None:
        return null(t.decimal(10, 0))
    layout = number_format(written)
    scale = len(layout.fraction or "")
    return Call("spark_to_number", (value, picture), t.decimal(len(layout.whole.replace(",", "")) + scale, scale))


@formats("to_number", "amount VARCHAR, picture const VARCHAR")
def _to_number(value: Scalar, picture: Scalar) -> Scalar:
    return required(
        _try_to_number(value, picture), unless_null([picture], value), "{} does not fit the number's format."
    )


@formats("to_char, to_varchar", "x NUMBER, picture const VARCHAR")
def _to_char(value: Scalar, picture: Scalar) -> Scalar:
    number_format(word(picture) or "0")  # for its error
    exact = converted(value, t.decimal(30, 15) if value.type.is_float else decimal_for(value.type))
    return Call("spark_to_char", (exact, picture), t.VARCHAR)


@formats("to_char", "bytes BLOB, encoding const VARCHAR")
def _bytes_to_char(data: Scalar, encoding: Scalar) -> Scalar:
    name = {"hex": "hex", "base64": "base64", "utf-8": "validate_utf8"}.get(word(encoding) or "")
    if name is None:
        raise BindError("The format of to_char for bytes must be hex, base64 or utf-8.")
    return SPARK.call(name, data)


formats.define(
    "format_number",
    "x NUMBER, places INTEGER | x NUMBER, decimals VARCHAR",
    in_python("java_format_number", t.VARCHAR, fails=True),
)
