"""JSON's grammar as regular expressions, and the check of texts against it.

As in DuckDB, a comma may follow the last member or item, and NaN and Infinity are numbers, in any case.
"""

import functools
import json

import polars as pl

from sqlmr.errors import DataError
from sqlmr.runtime.kernels.registry import patched, shown

WHITESPACE = " \t\n\r"
SPACE = r"[ \t\n\r]*"
_HEX = "[0-9a-fA-F]"
_CODE_POINT = rf"[0-9a-cefA-CEF]{_HEX}{{3}}|[dD](?:[0-7]|[89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}"
ESCAPE = rf'\\(?:["\\/bfnrt]|u(?:{_CODE_POINT}))'
STRING = rf'"(?:[^"\\\x00-\x1f]|{ESCAPE})*"'
NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_UNQUOTED = rf"{NUMBER}|true|false|null|-?(?i-u:infinity|inf|nan)"

# These take the text for valid, which makes them far smaller.
KNOWN_STRING = r'"(?:[^"\\]|\\.)*"'
KNOWN_UNQUOTED = r'[^"\[\]{},: \t\n\r]+'
KNOWN_VALUE_DEPTH = 12

# A double keeps any 15 digits, so a fraction of no more is spelt as it is written, unless it ends in a needless zero.
EXACT_DIGITS = 15
# Most of those. A case for each length of the whole part would make the pattern slow to compile.
CANONICAL_FRACTION = "-?(?:{})".format(
    "|".join(
        [rf"[1-9][0-9]{{0,{n - 1}}}\.(?:[0-9]{{0,{EXACT_DIGITS - 1 - n}}}[1-9]|0)" for n in (3, 7, 12)]
        + [rf"0\.(?:0{{0,5}}[1-9](?:[0-9]{{0,{EXACT_DIGITS - 2}}}[1-9])?|0)"]
    )
)
CANONICAL_NUMBER = f"{CANONICAL_FRACTION}|0|-?[1-9][0-9]*"
CANONICAL_ESCAPE = r'\\["\\bfnrt]'
_CANONICAL_VALUE = rf'[\[{{]*(?:"(?:[^"\\]|{CANONICAL_ESCAPE})*"|{CANONICAL_NUMBER}|true|false|null|\[\]|\{{\}})[\]}}]*'
# A valid text whose tokens are all canonical, with no whitespace and no comma after a last item.
CANONICAL = f"^{_CANONICAL_VALUE}(?:[,:]{_CANONICAL_VALUE})*$"

MOST_LEVELS = 1000
# For fewer texts, compiling a large pattern costs more than it saves.
MANY_ROWS = 2000
_CHECKED_AT_ONCE = 3  # levels; each makes the pattern four times as long


def _known_value() -> str:
    """The pattern of a valid value of up to `KNOWN_VALUE_DEPTH` levels."""
    flat = rf'[^"\[\]{{}}]|{KNOWN_STRING}'
    container = rf"[\[{{](?:{flat})*[\]}}]"
    for _ in range(KNOWN_VALUE_DEPTH - 1):
        container = rf"[\[{{](?:{flat}|{container})*[\]}}]"
    return f"(?:{KNOWN_STRING}|{KNOWN_UNQUOTED}|{container})"


KNOWN_VALUE = _known_value()


def sequence(part: str) -> str:
    """The pattern of what stands between a pair of brackets."""
    return f"{SPACE}(?:{part}{SPACE}(?:,{SPACE}{part}{SPACE})*)?"


@functools.cache
def _shallow_document() -> str:
    value = scalar = f"{STRING}|{_UNQUOTED}"
    for _ in range(_CHECKED_AT_ONCE):
        items, members = sequence(f"(?:{value})"), sequence(f"{STRING}{SPACE}:{SPACE}(?:{value})")
        value = rf"{scalar}|\[{items}\]|\{{{members}\}}"
    return f"^{SPACE}(?:{value}){SPACE}$"


def is_valid(texts: pl.Series) -> pl.Series:
    if len(texts) < MANY_ROWS:
        return _reduces_to_a_value(texts)
    if not (may_be := texts.str.contains(rf'^{SPACE}(?:[\[{{"0-9-]|true|false|null|(?i-u:inf|nan))')).any():
        return may_be
    fits = texts.str.contains(_shallow_document())
    may_be_deeper = ~fits & texts.str.contains(rf"^{SPACE}[\[{{]")  # or have a last comma
    return patched(fits, may_be_deeper, _reduces_to_a_value, texts)


def _reduces_to_a_value(texts: pl.Series) -> pl.Series:
    """Replaces each string by \\x01 and each other value by \\x02, from the inside out. A valid text ends as one."""
    value = r"[\x01\x02]"
    container = rf"\[(?:{value}(?:,{value})*,?)?\]|\{{(?:\x01:{value}(?:,\x01:{value})*,?)?\}}"

    marked = pl.first().str.replace_all(value, "?").str.replace_all(STRING, "\x01").str.replace_all(_UNQUOTED, "\x02")
    has_marks = texts.str.contains(value)
    rest = texts.to_frame().select(marked.str.replace_all(r"[ \t\n\r]+", "")).to_series()
    for _ in range(MOST_LEVELS + 1):
        rest, before = rest.str.replace_all(container, "\x02"), rest
        if rest.equals(before):
            return rest.str.contains(f"^{value}$") & ~has_marks
    raise DataError(f"A JSON document is nested more than {MOST_LEVELS:,} levels deep.")


def malformed(text: str) -> DataError:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return DataError(f"Malformed JSON: {cause_of(error)} at character {error.pos + 1} of {shown(text)}.")
    except (ValueError, RecursionError):
        pass
    return DataError(f"Malformed JSON: {shown(text)}.")


def cause_of(error: json.JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").removesuffix(" starting")


def checked(texts: pl.Series) -> pl.Series:
    """The texts without the whitespace around them, or an error for the first that is not JSON."""
    valid = is_valid(texts)
    if not valid.all():
        raise malformed(texts.filter(~valid)[0])
    return texts.str.strip_chars(WHITESPACE)
