"""Text as values; NULL where it spells none."""

import re
from collections.abc import Callable

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.intervals import parse_interval
from sqlmr.errors import DataError
from sqlmr.runtime.kernels import calendars
from sqlmr.runtime.kernels.dtypes import dtype_of, fits, from_units, huge
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.registry import in_batches, now

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_NUMBER = r"^(?<sign>[+-]?)(?<whole>[0-9]*)\.?(?<fraction>[0-9]*)(?:[eE](?<exponent>[+-]?[0-9]{1,9}))?$"
_CLOCK = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{1,2})(?::(?<second>[0-9]{1,2})(?:\.(?<fraction>[0-9]*))?)?"
_ZONE = r"(?: ?(?:Z|UTC|(?<ahead>[+-][0-9]{2})(?::?(?<ahead_minutes>[0-9]{2}))?))?"
_MONTH_AND_DAY = r"(?<first_mark>[-/ ])(?<month>[0-9]{1,2})(?<second_mark>[-/ ])(?<day>[0-9]{1,2})"
_DAY = r"(?<year>[0-9]{1,4})" + _MONTH_AND_DAY
_FAR_DAY = r"(?<year>-?[0-9]{1,7})" + _MONTH_AND_DAY + r"(?<era> \(BC\))?"

_X = pl.col("x")


def from_text(value: pl.Expr, to: Type, *, as_cast: bool = False) -> pl.Expr:
    """A cast also takes spellings from which no type should be guessed, such as `infinity`, far years and `11:`."""
    if as_cast and to == t.TIME:
        return in_batches([value], to, _with_loose_times)
    if as_cast and to in calendars.CALENDAR_TYPES:
        return in_batches([value], to, lambda texts: _with_far_dates(texts, to))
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
        return now(
            parts, pl.when(pl.col("hour").is_not_null()).then(_nanos() // 1000 * 1000).cast(pl.Time, strict=False)
        )
    parts = texts.str.extract_groups(f"^{_DAY}(?:[ T]{_CLOCK}{_ZONE})?$").struct.unnest()
    return now(parts, _moment(pl.when(_field("year") > 0).then(_field("year")), to))


def _with_loose_times(texts: pl.Series) -> pl.Series:
    usual = _parse(texts, t.TIME)
    if usual.null_count() == texts.null_count():
        return usual
    texts = texts.str.strip_chars()
    if texts.str.contains(r"^24:00?(:00?(\.0*)?)?$").any():
        raise DataError("The time 24:00:00 is not supported.")
    midnights = _parse(texts, t.TIMESTAMP).dt.time()
    return usual.fill_null(_parse(texts.str.replace(":$", ":00"), t.TIME)).fill_null(midnights)


def _with_far_dates(texts: pl.Series, to: Type) -> pl.Series:
    usual = _parse(texts, to)
    if usual.null_count() == texts.null_count():
        return usual
    texts = texts.str.strip_chars().str.to_uppercase()
    named = now(texts, calendars.named_moment(_X, to)).cast(dtype_of(to))
    parts = texts.str.extract_groups(f"^{_FAR_DAY}(?:[ T]{_CLOCK}{_ZONE})?$").struct.unnest()
    is_bc = pl.col("era").is_not_null()
    year = pl.when(~is_bc).then(pl.col("year").cast(pl.Int64)).when(_field("year") > 0).then(1 - _field("year"))
    return usual.fill_null(named).fill_null(now(parts, _moment(year, to)))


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
    nanos = seconds * 1_000_000_000 + fraction
    return pl.when((nanos <= t.DAY_MICROS * 1000) & (_field("minute") < 60) & (_field("second") < 60)).then(nanos)


def _moment(year: pl.Expr, to: Type) -> pl.Expr:
    """The date or timestamp of a text's fields. An offset from UTC counts only for TIMESTAMPTZ."""
    cycles = (year - 2000) // calendars.CYCLE_YEARS
    spelt = pl.concat_str(year - cycles * calendars.CYCLE_YEARS, "month", "day", separator="-")
    day = spelt.str.to_date("%Y-%m-%d", strict=False).to_physical() + cycles * calendars.CYCLE_DAYS
    number: pl.Expr = pl.when((pl.col("first_mark") == pl.col("second_mark")) & _nanos().is_not_null()).then(day)
    if to != t.DATE:
        nanos = number.cast(pl.Int128) * huge(t.DAY_MICROS * 1000) + _nanos().cast(pl.Int128)
        if to == t.TIMESTAMPTZ:
            minutes = _field("ahead").abs() * 60 + _field("ahead_minutes")
            behind = pl.col("ahead").str.starts_with("-")
            nanos -= (pl.when(behind).then(-minutes).otherwise(minutes) * 60_000_000_000).cast(pl.Int128)
        number = (nanos if to == t.TIMESTAMP_NS else nanos // huge(1000)).cast(pl.Int64, strict=False)
    return pl.when(calendars.is_finite(number, to)).then(number).cast(dtype_of(to))
