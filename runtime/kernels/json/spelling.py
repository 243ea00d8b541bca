"""The canonical text of valid JSON, which is DuckDB's: no whitespace, the fewest escapes, a fraction as its double."""

from functools import partial

import numpy as np
import polars as pl

from sqlmr.runtime.kernels.json.punctuation import Bytes, in_strings
from sqlmr.runtime.kernels.json.syntax import CANONICAL, EXACT_DIGITS, KNOWN_STRING, KNOWN_UNQUOTED
from sqlmr.runtime.kernels.list_items import items_of, lists_of
from sqlmr.runtime.kernels.registry import now, patched

_X = pl.col("x")
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\b": "\\b", "\f": "\\f", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ESCAPES = {chr(code): f"\\u{code:04X}" for code in range(32)} | _SHORT_ESCAPES


def minified(values: pl.Series, *, keeps_digits: bool = False) -> pl.Series:
    """With `keeps_digits`, a number that a double may round stays as it is written."""
    is_canonical = values.str.contains(CANONICAL)
    return patched(values, ~is_canonical, partial(_respelt, keeps_digits), values)


def _respelt(keeps_digits: bool, values: pl.Series) -> pl.Series:
    if values.str.contains(r"[ \t\n\r]").any():
        values = _without_whitespace(values)
        return patched(values, ~values.str.contains(CANONICAL), partial(_by_token, keeps_digits), values)
    return _by_token(keeps_digits, values)


def _without_whitespace(values: pl.Series) -> pl.Series:
    source = Bytes.of(values)
    is_space = (source.codes <= ord(" ")) & ~in_strings(source.codes)
    offsets = source.offsets - np.searchsorted(np.flatnonzero(is_space), source.offsets)
    return Bytes(source.codes[~is_space], offsets).texts()


def _by_token(keeps_digits: bool, values: pl.Series) -> pl.Series:
    if not values.str.contains(r"^[\[{]").any():
        return _tokens(values, keeps_digits)
    lists = values.str.extract_all(rf"{KNOWN_STRING}|{KNOWN_UNQUOTED}|[\[\]{{}},:]+")
    return lists_of(_tokens(items_of(lists), keeps_digits), lists.list.len()).list.join("")


def _tokens(tokens: pl.Series, keeps_digits: bool) -> pl.Series:
    """Each token is a scalar, or a run of punctuation."""
    tokens = patched(tokens, tokens.str.contains("\\", literal=True), lambda own: quoted(unquoted(own)), tokens)
    is_fraction = tokens.str.contains(r"^-?[0-9]+[.eE]")
    tokens = patched(tokens, is_fraction, partial(_fractions, keeps_digits), tokens)
    has_last_comma = tokens.str.contains(r'^[^"]*,[\]}]')
    tokens = patched(tokens, has_last_comma, lambda own: own.str.replace_all(r",([\]}])", "${1}"), tokens)
    return tokens.replace("-0", "0")


def _fractions(keeps_digits: bool, numbers: pl.Series) -> pl.Series:
    doubles = numbers.cast(pl.Float64)
    fits = doubles.is_finite()
    if keeps_digits:
        digits = numbers.str.replace_all(r"[eE].*|[-.]", "").str.strip_chars("0").str.len_bytes()
        fits &= (digits <= EXACT_DIGITS) & ((doubles.abs() > 1e-300) | (digits == 0))
    return spelt_doubles(doubles).zip_with(fits, numbers)


def spelt_doubles(doubles: pl.Series) -> pl.Series:
    """The shortest digits, with an exponent only below 1e-6 and from 1e21. Polars has one below 1e-5 and from 1e16."""
    texts = doubles.cast(pl.String)
    sizes = doubles.abs()
    return patched(texts, (sizes >= 1e16) | sizes.is_between(1e-6, 1e-5, closed="left"), _far_from_one, texts)


def _far_from_one(texts: pl.Series) -> pl.Series:
    sign = _X.str.extract("^-?", 0)
    digits = _X.str.replace_all("e.*|[-.]", "")
    exponent = _X.str.extract(r"e\+?(.*)").cast(pl.Int64)
    respelt = (
        pl.when(exponent == -6)
        .then(sign + "0.00000" + digits)
        .when(exponent.is_between(0, 20))
        .then(sign + digits.str.pad_end(exponent.clip(0, 20) + 1, "0") + ".0")
        .otherwise(_X.str.replace("+", "", literal=True).str.replace("inf", "Infinity", literal=True))
    )
    return now(texts, respelt)


def quoted(texts: pl.Series) -> pl.Series:
    """Texts as JSON strings."""
    needs_escapes = texts.str.contains(r'["\\\x00-\x1f]')
    escaped = patched(texts, needs_escapes, lambda own: own.str.replace_many(_ESCAPES), texts)
    return now(escaped, pl.concat_str(pl.lit('"'), _X, pl.lit('"')))


def quote(text: str) -> str:
    return '"' + text.translate(str.maketrans(_ESCAPES)) + '"'


def unquoted(strings: pl.Series) -> pl.Series:
    """JSON strings as texts."""
    has_escapes = strings.str.contains("\\", literal=True)
    return patched(strings.str.strip_chars('"'), has_escapes, lambda own: own.str.json_decode(pl.String), strings)


def only(values: pl.Series, wanted: pl.Series) -> pl.Series:
    """NULL in place of the other values."""
    return values if wanted.all() and not wanted.has_nulls() else values.zip_with(wanted, values.clear(1))


def as_text(values: pl.Series, *, keeps_digits: bool = False, is_canonical: bool = False) -> pl.Series:
    """What `->>` gives: a string's content, NULL for null, and the canonical text of any other value."""
    is_string = values.str.starts_with('"')
    if is_string.all():
        return unquoted(values)
    others = only(values, ~is_string & (values != "null"))
    others = others if is_canonical else minified(others, keeps_digits=keeps_digits)
    return unquoted(only(values, is_string)).zip_with(is_string, others) if is_string.any() else others
