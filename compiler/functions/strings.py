"""Text functions."""

import re
import string
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, null, text
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.lists import join_items
from sqlmr.compiler.functions.table import Section, call, constant
from sqlmr.errors import BindError, UnsupportedError

words = Section("Text")
TEXTS = t.list_of(t.VARCHAR)

_FIRST_PARTS = 8  # which split_part finds without making a list
_PRINTF = re.compile(r"%(?:(\d+)\$)?([-+ 0#,]*)(\d*)(\.\d+)?(?:hh?|ll?)?(.?)|[^%]+", re.DOTALL)
_FORMAT = re.compile(r"(?:(.)?([<>^]))?([+ ]?#?0?)(\d*)(,?)(\.\d+)?([sdxXofFeEgG]?)")


def join_texts(*values: Scalar) -> Scalar:
    """NULL if any value is."""
    return Call("||", tuple(cast(value, t.VARCHAR) for value in values), t.VARCHAR) if values else text("")


@words("||", "ANY, ANY")
def _concatenate(left: Scalar, right: Scalar) -> Scalar:
    if left.type.is_list or right.type.is_list:
        return unless_null([left, right], call("list_concat", left, right))
    if left.type == right.type == t.BLOB:
        return Call("||", (left, right), t.BLOB)
    return join_texts(left, right)


@words("concat", "ANY...")
def _concat(*values: Scalar) -> Scalar:
    if any(value.type.is_list for value in values):
        return call("list_concat", *values)
    return _concat_ws(text(""), *values)


@words("concat_ws", "VARCHAR, ANY...")
def _concat_ws(separator: Scalar, *values: Scalar) -> Scalar:
    if isinstance(separator, Literal) and separator.value is not None and not any(v.type.is_list for v in values):
        return Call("concat_ws", (*[cast(value, t.VARCHAR) for value in values], separator), t.VARCHAR)
    texts = [cast(v, TEXTS) if v.type.is_list else call("list_value", cast(v, t.VARCHAR)) for v in values]
    return join_items(call("list_concat", *texts), separator)


def _formatted(value: Scalar, flags: str, precision: str | None, style: str) -> Scalar:
    """A value under a C conversion without a width; the flag `,` groups thousands."""
    if style in ("s", ""):
        whole = cast(value, t.VARCHAR)
        return call("left", whole, int(precision[1:])) if precision else whole
    wants_integer = style in "dixXo"
    if style not in "dixXofFeEgG":
        raise UnsupportedError(f'The format conversion "{style}" is not supported.')
    if not (value.type.is_integer or value.type in (t.BOOLEAN, t.NULL) if wants_integer else value.type.is_numeric):
        raise BindError(f'The format conversion "{style}" does not take {value.type}.')
    if style in "fF" and value.type == t.BIGINT and not set(flags) & set("0#"):  # a DOUBLE would lose digits
        places = int(precision[1:]) if precision else 6
        return join_texts(_formatted(value, flags, None, "d"), text("." + "0" * places if places else ""))
    operand = cast(value, t.BIGINT if wants_integer else t.DOUBLE)
    return Call("format_number", (operand, text(f"%{flags}{precision or ''}{style}")), t.VARCHAR)


def _aligned(value: Scalar, width: str, fill: str, side: str) -> Scalar:
    if not width:
        return value
    length = call("length", value)
    total = call("greatest", length, int(width))
    if side == "^":
        value, side = call("lpad", value, call("//", call("+", length, total), 2), fill), "<"
    return call("rpad" if side == "<" else "lpad", value, total, fill)


def _argument(values: tuple[Scalar, ...], index: int) -> Scalar:
    if not 0 <= index < len(values):
        raise BindError(f"The format string needs more than the {len(values)} values given.")
    return values[index]


@words("printf", "const VARCHAR | const VARCHAR, ANY...")
def _printf(template: Scalar, *values: Scalar) -> Scalar:
    pieces: list[Scalar] = []
    used = 0
    for piece in _PRINTF.finditer(constant(template, "The format string").value):
        position, flags, width, precision, style = piece.groups()
        if style in (None, "%"):
            pieces.append(text(style or piece[0]))
            continue
        value = _argument(values, int(position) - 1 if position else used)
        used += 1
        zeros = width if "0" in flags and "-" not in flags else ""
        shown = _formatted(value, flags.replace("-", "") + zeros, precision, style or "%")
        pieces.append(_aligned(shown, width, " ", "<" if "-" in flags else ">"))
    return unless_null(values, join_texts(*pieces))


@words("format", "const VARCHAR | const VARCHAR, ANY...")
def _format(template: Scalar, *values: Scalar) -> Scalar:
    try:
        parsed = list(string.Formatter().parse(constant(template, "The format string").value))
    except ValueError as error:
        raise BindError(f"Bad format string: {error}.") from None
    pieces: list[Scalar] = []
    used = 0
    for literal, name, spec, _ in parsed:
        pieces.append(text(literal))
        if name is None:
            continue
        found = _FORMAT.fullmatch(spec or "")
        if not found or not (name == "" or name.isdecimal()):
            raise UnsupportedError(f'The format field "{{{name}:{spec}}}" is not supported.')
        fill, side, flags, width, comma, precision, style = found.groups()
        value = _argument(values, int(name) if name else used)
        used += 1
        flags += width if "0" in flags else ""
        shown: Scalar
        if not style and value.type.is_numeric and not value.type.is_integer:
            if precision and ("0" in flags or int(precision[1:]) == 0):
                raise UnsupportedError(f'The format field "{{{name}:{spec}}}" needs a type, such as f.')
            shown = Call("format_float", (cast(value, t.DOUBLE), text(flags + comma + (precision or ""))), t.VARCHAR)
        else:
            style = style or ("d" if value.type.is_integer and (flags or comma) else "")
            shown = _formatted(value, comma + flags, precision, style)
        pieces.append(_aligned(shown, width, fill or " ", side or (">" if value.type.is_numeric else "<")))
    return unless_null(values, join_texts(*pieces))


def _matcher(name: str, result: t.Type, *args: Scalar) -> Scalar:
    """A constant pattern is either good or bad for all rows, so only a computed one needs a guard."""
    if name == "regexp_extract" and args[2:3] == (null(t.BIGINT),):
        return unless_null(args[:2], text(""))
    if any(isinstance(arg, Literal) and arg.value is None for arg in args):
        return null(result)
    return Call(name, args, result, Effect.NONE if isinstance(args[1], Literal) else Effect.FAILS)


def _split_part(value: Scalar, separator: Scalar, position: Scalar) -> Scalar:
    match separator, position:
        case Literal(str(mark)), Literal(int(number)) if mark and 1 <= number <= _FIRST_PARTS:
            part: Scalar = Call("nth_part", (value, separator, position), t.VARCHAR)
        case _:
            part = call("list_extract", call("string_split", value, separator), position)
    return unless_null([value, separator, position], logic.coalesce(part, text("")))


def _split_at_pattern(value: Scalar, pattern: Scalar) -> Scalar:
    """A NULL pattern leaves the text whole."""
    pieces = _matcher("regexp_split_to_array", TEXTS, value, pattern)
    return when(logic.is_null(pattern), unless_null([value], call("list_value", value)), pieces)


_TWO, _THREE = "VARCHAR, VARCHAR", "VARCHAR, VARCHAR, VARCHAR"
_GROUP = f"{_TWO} | {_TWO}, BIGINT | {_TWO}, BIGINT, VARCHAR"
for _names, _signatures, _result in (
    ("like like_escape", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("ilike ilike_escape", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("glob", _TWO, t.BOOLEAN),
    ("regexp_matches", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("regexp_full_match", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("regexp_replace", f"{_THREE} | {_THREE}, VARCHAR", t.VARCHAR),
    ("regexp_extract", _GROUP, t.VARCHAR),
    ("regexp_extract_all", _GROUP, TEXTS),
):
    words.define(_names, _signatures, partial(_matcher, _names.split()[0], _result))
words.define("regexp_split_to_array string_split_regex str_split_regex", _TWO, _split_at_pattern)

words.kernel("lower lcase", "VARCHAR", t.VARCHAR)
words.kernel("upper ucase", "VARCHAR", t.VARCHAR)
words.kernel("length len char_length character_length", "VARCHAR | LIST", t.BIGINT)
words.kernel("strlen octet_length", "VARCHAR | BLOB", t.BIGINT)
words.define("bit_length", "VARCHAR", lambda value: call("*", call("strlen", value), 8))
words.kernel("substring substr", "VARCHAR, BIGINT | VARCHAR, BIGINT, BIGINT", t.VARCHAR)
words.kernel("left", "VARCHAR, BIGINT", t.VARCHAR)
words.kernel("right", "VARCHAR, BIGINT", t.VARCHAR)
for _name in ("trim", "ltrim", "rtrim"):
    words.kernel(_name, f"VARCHAR | {_TWO}", t.VARCHAR)
for _name in ("lpad", "rpad"):
    words.kernel(_name, "VARCHAR, BIGINT, VARCHAR", t.VARCHAR, fails=True)
words.kernel("repeat", "VARCHAR, BIGINT", t.VARCHAR, fails=True)
words.kernel("reverse", "VARCHAR", t.VARCHAR)
words.kernel("replace", _THREE, t.VARCHAR)
words.kernel("translate", _THREE, t.VARCHAR)
words.kernel("strip_accents", "VARCHAR", t.VARCHAR)
words.kernel("contains", _TWO, t.BOOLEAN)
words.kernel("starts_with prefix", _TWO, t.BOOLEAN)
words.kernel("ends_with suffix", _TWO, t.BOOLEAN)
words.kernel("position strpos instr", _TWO, t.BIGINT)
words.kernel("string_split split str_split string_to_array", _TWO, TEXTS)
words.define("split_part", f"{_TWO}, BIGINT", _split_part)
words.kernel("ascii", "VARCHAR", t.INTEGER)
words.define("unicode ord", "VARCHAR", lambda s: call("if", call("=", s, ""), -1, call("ascii", s)))
words.kernel("chr", "BIGINT", t.VARCHAR, fails=True)
words.kernel("encode", "VARCHAR", t.BLOB)
words.kernel("decode", "BLOB", t.VARCHAR, fails=True)
words.kernel("hex to_hex", "VARCHAR | BLOB", t.VARCHAR)
for _name in ("md5", "sha1", "sha256"):
    words.kernel(_name, "VARCHAR | BLOB", t.VARCHAR)
words.kernel("unhex from_hex", "VARCHAR", t.BLOB, fails=True)
words.kernel("base64 to_base64", "BLOB", t.VARCHAR)
words.kernel("from_base64", "VARCHAR", t.BLOB, fails=True)
