"""Text functions."""

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, double, text
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lists import join_items
from sqlmr.compiler.functions.table import Section, call

words = Section("Text")
TEXTS = t.list_of(t.VARCHAR)

_BAR_WIDTH = 80.0
_FIRST_PARTS = 8  # which split_part finds without making a list


def join_texts(*values: Scalar) -> Scalar:
    """NULL if any value is."""
    return Call("||", tuple(cast(value, t.VARCHAR) for value in values), t.VARCHAR) if values else text("")


@words("||", "ANY, ANY")
def _concatenate(left: Scalar, right: Scalar) -> Scalar:
    if left.type.is_sequence or right.type.is_sequence:
        return unless_null([left, right], call("list_concat", left, right))
    if left.type == right.type == t.BLOB:
        return Call("||", (left, right), t.BLOB)
    return join_texts(left, right)


@words("concat", "ANY...")
def _concat(*values: Scalar) -> Scalar:
    if any(value.type.is_sequence for value in values):
        return call("list_concat", *values)
    return _concat_ws(text(""), *values)


@words("concat_ws", "VARCHAR, ANY...")
def _concat_ws(separator: Scalar, *values: Scalar) -> Scalar:
    if isinstance(separator, Literal) and separator.value is not None and not any(v.type.is_list for v in values):
        return Call("concat_ws", (*[cast(value, t.VARCHAR) for value in values], separator), t.VARCHAR)
    texts = [cast(v, TEXTS) if v.type.is_list else call("list_value", cast(v, t.VARCHAR)) for v in values]
    return join_items(call("list_concat", *texts), separator)


def _split_part(value: Scalar, separator: Scalar, position: Scalar) -> Scalar:
    match separator, position:
        case Literal(str(mark)), Literal(int(number)) if mark and 1 <= number <= _FIRST_PARTS:
            part: Scalar = Call("nth_part", (value, separator, position), t.VARCHAR)
        case _:
            part = call("list_extract", call("string_split", value, separator), position)
    return unless_null([value, separator, position], logic.coalesce(part, text("")))


_TWO, _THREE = "VARCHAR, VARCHAR", "VARCHAR, VARCHAR, VARCHAR"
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
words.kernel("repeat", "VARCHAR, BIGINT | BLOB, BIGINT", None, fails=True)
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
words.kernel("nfc_normalize", "VARCHAR", t.VARCHAR)
words.kernel("length_grapheme", "VARCHAR", t.BIGINT)
words.kernel("substring_grapheme", "VARCHAR, BIGINT | VARCHAR, BIGINT, BIGINT", t.VARCHAR)
for _name in ("left", "right"):
    words.kernel(f"{_name}_grapheme", "VARCHAR, BIGINT", t.VARCHAR)


@words("bar", "DOUBLE, DOUBLE, DOUBLE | DOUBLE, DOUBLE, DOUBLE, DOUBLE")
def _bar(value: Scalar, low: Scalar, high: Scalar, width: Scalar | None = None) -> Scalar:
    return Call("bar", (value, low, high, width or double(_BAR_WIDTH)), t.VARCHAR, Effect.FAILS)
