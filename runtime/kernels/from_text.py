"""Text as values; NULL where it spells none."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import dtype_of, fits, from_units, huge
from sqlmr.runtime.kernels.forms import form_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.numbers import drop_digits
from sqlmr.runtime.kernels.registry import in_batches, now, patched

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_NUMBER = r"^(?<sign>[+-]?)(?<whole>[0-9]*)\.?(?<fraction>[0-9]*)(?:[eE](?<exponent>[+-]?[0-9]{1,9}))?$"
_PLAIN_PLACES = 18

_X = pl.col("x")


def from_text(value: pl.Expr, to: Type, *, as_cast: bool = False) -> pl.Expr:
    """A cast also takes spellings from which no type should be guessed, such as a number beyond the type's range."""
    if own := form_of(to).from_text:
        return own(value, to)
    if as_cast and to.is_float:
        return in_batches([value], to, lambda texts: _or_else(_parse(texts, to), partial(_any_float, to), texts))
    if to == t.BOOLEAN:
        return value.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    if to == t.BLOB:
        return in_batches([value], to, _blobs)
    return in_batches([value], to, lambda texts: _parse(texts, to))


def _each_distinct(texts: pl.Series, to: Type, parse: Callable[[str], object]) -> pl.Series:
    distinct = texts.drop_nulls().unique().sort()
    parsed = series_of([*map(parse, distinct), None], to)
    return parsed.gather(distinct.search_sorted(texts).zip_with(texts.is_not_null(), pl.Series([len(distinct)])))


def _blobs(texts: pl.Series) -> pl.Series:
    is_escaped = texts.str.contains("\\", literal=True) | (texts.str.len_bytes() != texts.str.len_chars())
    return patched(texts.cast(pl.Binary), is_escaped, lambda rest: _each_distinct(rest, t.BLOB, _blob), texts)


def _blob(text: str) -> bytes | None:
    if not re.fullmatch(r"(?:[\x00-\[\]-\x7f]|\\x[0-9a-fA-F]{2})*", text):
        return None
    return re.sub(r"\\x(..)", lambda code: chr(int(code[1], 16)), text).encode("latin-1")


def _or_else(values: pl.Series, parse: Callable[[pl.Series], pl.Series], texts: pl.Series) -> pl.Series:
    """The values read so far, and another parser's for the texts that have none yet."""
    if values.null_count() == texts.null_count():
        return values
    return patched(values, values.is_null() & texts.is_not_null(), parse, texts)


def _parse(texts: pl.Series, to: Type) -> pl.Series:
    """The usual spellings are read fast. Only the other texts take the thorough way."""
    if to.is_float:
        numbers = texts.cast(dtype_of(to), strict=False)
        usual = _only(numbers, ~numbers.is_infinite())  # which may be an overflow
    elif to.is_integer:
        usual = _or_else(texts.cast(dtype_of(to), strict=False), lambda rest: _plain_decimals(rest, to), texts)
    else:
        usual = _plain_decimals(texts, to)
    return _or_else(usual, lambda rest: _parse_thoroughly(rest, to), texts)


def _only(values: pl.Series, wanted: pl.Series) -> pl.Series:
    """NULL in place of the other values."""
    return values if wanted.all() else values.zip_with(wanted, values.clear(1))


def _plain_decimals(texts: pl.Series, to: Type) -> pl.Series:
    """Digits with a point, read with enough places to lose none, and then rounded."""
    if to.scale > _PLAIN_PLACES:
        return pl.Series(dtype=dtype_of(to)).clear(len(texts))
    plain = _only(texts, texts.str.contains(rf"^-?[0-9]{{1,19}}(?:\.[0-9]{{1,{_PLAIN_PLACES + 1}}})?$"))
    finer = plain.cast(pl.Decimal(t.MAX_PRECISION, _PLAIN_PLACES + 1)).to_physical()
    counts = now(finer, drop_digits(_X, _PLAIN_PLACES + 1 - to.scale))
    return now(counts, from_units(pl.when(fits(_X, to)).then(_X), to))


def _parse_thoroughly(texts: pl.Series, to: Type) -> pl.Series:
    texts = texts.str.strip_chars()
    texts = texts.str.replace_all(r"([0-9])_([0-9])", "${1}${2}").str.replace_all(r"([0-9])_([0-9])", "${1}${2}")
    return _exact(texts, to) if to.is_exact else now(texts, _float(to))


def _any_float(to: Type, texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().cast(dtype_of(to), strict=False)


def _float(to: Type) -> pl.Expr:
    number = _X.cast(dtype_of(to), strict=False)
    return pl.when(~number.is_infinite() | _X.str.contains("(?i)inf")).then(number)


def _exact(texts: pl.Series, to: Type) -> pl.Series:
    """By moving the point through the digits, so that nothing passes through a float."""
    digits = pl.col("whole") + pl.col("fraction")
    point = pl.col("whole").str.len_bytes().cast(pl.Int64) + pl.col("exponent").cast(pl.Int64).fill_null(0) + to.scale
    point = point.clip(None, digits.str.len_bytes().cast(pl.Int64) + 40)  # enough zeros to overflow any type
    padded = "0" + digits.str.pad_end(point.clip(0) + 1, "0")
    rounds_up = (point >= 0) & (padded.str.slice(point.clip(0) + 1, 1) >= "5")
    step = pl.when(pl.col("sign") == "-").then(huge(-1)).otherwise(huge(1))
    count = (pl.col("sign") + padded.str.head(point.clip(0) + 1)).cast(pl.Int128, strict=False)
    count = pl.when(digits != "").then(count + step * rounds_up.cast(pl.Int128))
    counts = now(texts.str.extract_groups(_NUMBER).struct.unnest(), count)
    if to.is_integer:
        for prefix, base in (("x", 16), ("b", 2)):
            based = texts.str.extract(f"(?i)^0{prefix}([0-9a-f]+(?:_[0-9a-f]+)*)$").str.replace_all("_", "")
            based = based.str.to_integer(base=base, dtype=pl.Int128, strict=False)
            counts = counts.fill_null(based)
    return now(counts, from_units(pl.when(fits(_X, to)).then(_X), to))
