"""Text as values; NULL where it spells none."""

import re
from collections.abc import Callable

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.intervals import parse_interval
from sqlmr.runtime.kernels.dtypes import dtype_of, fits, from_units, huge
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.registry import in_batches, now

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_NUMBER = r"^(?<sign>[+-]?)(?<whole>[0-9]*)\.?(?<fraction>[0-9]*)(?:[eE](?<exponent>[+-]?[0-9]{1,4}))?$"
_CLOCK = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{1,2})(?::(?<second>[0-9]{1,2})(?:\.(?<fraction>[0-9]*))?)?"
_ZONE = r"(?: ?(?:Z|UTC|(?<ahead>[+-][0-9]{2})(?::?(?<ahead_minutes>[0-9]{2}))?))?"
_DAY = r"(?<year>[0-9]{1,4})[-/ ](?<month>[0-9]{1,2})[-/ ](?<day>[0-9]{1,2})"

_X = pl.col("x")


def from_text(value: pl.Expr, to: Type) -> pl.Expr:
    if to == t.BOOLEAN:
        return value.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    if to == t.INTERVAL:
        return in_batches([value], to, lambda texts: _each_distinct(texts, to, parse_interval))
    if to == t.BLOB:
        return in_batches([value], to, lambda texts: _each_distinct(texts, to, _blob))
    return in_batches([value], to, lambda texts: _parse(texts, to))


def _each_distinct(texts: pl.Series, to: Type, parse: Callable[[str], object]) -> pl.Series:
    distinct = texts.drop_nulls().unique().sort()
    parsed = series_of([*map(parse, distinct), None], to)
    return parsed.gather(distinct.search_sorted(texts).zip_with(texts.is_not_null(), pl.Series([len(distinct)])))


def _blob(text: str) -> bytes | None:
    if not re.fullmatch(r"(?:[\x00-\[\]-\x7f]|\\x[0-9a-fA-F]{2})*", text):
        return None
    return re.sub(r"\\x(..)", lambda code: chr(int(code[1], 16)), text).encode("latin-1")


def _parse(texts: pl.Series, to: Type) -> pl.Series:
    """Polars reads the usual spelling fast. Only a batch that has others takes the thorough way."""
    if to.is_integer or to.is_float:
        quick = texts.cast(dtype_of(to), strict=False)
        if quick.null_count() == texts.null_count() and not (to.is_float and quick.is_infinite().any()):
            return quick
    texts = texts.str.strip_chars()
    if to.is_numeric:
        texts = texts.str.replace_all(r"([0-9])_([0-9])", "${1}${2}").str.replace_all(r"([0-9])_([0-9])", "${1}${2}")
        return _exact(texts, to) if to.is_exact else now(texts, _float(to))
    if to == t.TIME:
        parts = texts.str.extract_groups(f"^(?:{_DAY}[ T])?{_CLOCK}{_ZONE}$").struct.unnest()
        return now(parts, pl.when(pl.col("hour").is_not_null()).then(_nanos() // 1000 * 1000).cast(pl.Time))
    return now(texts.str.extract_groups(f"^{_DAY}(?:[ T]{_CLOCK}{_ZONE})?$").struct.unnest(), _moment(to))


def _float(to: Type) -> pl.Expr:
    number = _X.cast(dtype_of(to), strict=False)
    return pl.when(~number.is_infinite() | _X.str.contains("(?i)inf")).then(number)


def _exact(texts: pl.Series, to: Type) -> pl.Series:
    """By moving the point through the digits, so that nothing passes through a float."""
    digits = pl.col("whole") + pl.col("fraction")
    point = pl.col("whole").str.len_bytes().cast(pl.Int64) + pl.col("exponent").cast(pl.Int64).fill_null(0) + to.scale
    padded = "0" + digits.str.pad_end(point.clip(0) + 1, "0")
    rounds_up = (point >= 0) & (padded.str.slice(point.clip(0) + 1, 1) >= "5")
    step = pl.when(pl.col("sign") == "-").then(huge(-1)).otherwise(huge(1))
    count = (pl.col("sign") + padded.str.head(point.clip(0) + 1)).cast(pl.Int128, strict=False)
    count = pl.when(digits != "").then(count + step * rounds_up.cast(pl.Int128))
    counts = now(texts.str.extract_groups(_NUMBER).struct.unnest(), count)
    if to.is_integer:
        for prefix, base in (("x", 16), ("b", 2)):
            based = texts.str.extract(f"(?i)^0{prefix}([0-9a-f]+)$").str.to_integer(
                base=base, dtype=pl.Int128, strict=False
            )
            counts = counts.fill_null(based)
    return now(counts, from_units(pl.when(fits(_X, to)).then(_X), to))


def _field(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64).fill_null(0)


def _nanos() -> pl.Expr:
    fraction = pl.col("fraction").str.pad_end(9, "0").str.head(9).cast(pl.Int64).fill_null(0)
    seconds = _field("hour") * 3600 + _field("minute") * 60 + _field("second")
    valid = (_field("hour") < 24) & (_field("minute") < 60) & (_field("second") < 60)
    return pl.when(valid).then(seconds * 1_000_000_000 + fraction)


def _moment(to: Type) -> pl.Expr:
    """An offset from UTC counts only for TIMESTAMPTZ."""
    spelt = pl.concat_str(pl.col("year").str.zfill(4), "month", "day", separator="-")
    day = pl.when((_field("year") > 0) & _nanos().is_not_null()).then(spelt.str.to_date("%Y-%m-%d", strict=False))
    if to == t.DATE:
        return day
    nanos = day.to_physical().cast(pl.Int128) * huge(t.DAY_MICROS * 1000) + _nanos().cast(pl.Int128)
    if to == t.TIMESTAMPTZ:
        minutes = _field("ahead").abs() * 60 + _field("ahead_minutes")
        behind = pl.col("ahead").str.starts_with("-")
        nanos -= (pl.when(behind).then(-minutes).otherwise(minutes) * 60_000_000_000).cast(pl.Int128)
    return (nanos if to == t.TIMESTAMP_NS else nanos // huge(1000)).cast(pl.Int64, strict=False).cast(dtype_of(to))
