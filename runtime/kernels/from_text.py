"""Text as values; NULL where it spells none."""

import contextlib
import re
from collections.abc import Callable
from functools import partial

import polars as pl
import pyarrow as pa

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.intervals import parse_interval
from sqlmr.errors import DataError
from sqlmr.runtime.kernels import calendars
from sqlmr.runtime.kernels.dtypes import dtype_of, fits, from_units, huge, interval
from sqlmr.runtime.kernels.forms import form_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.numbers import drop_digits
from sqlmr.runtime.kernels.registry import in_batches, now, patched

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_NUMBER = r"^(?<sign>[+-]?)(?<whole>[0-9]*)\.?(?<fraction>[0-9]*)(?:[eE](?<exponent>[+-]?[0-9]{1,9}))?$"
_CLOCK = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{1,2})(?::(?<second>[0-9]{1,2})(?:\.(?<fraction>[0-9]*))?)?"
_ZONE = r"(?: ?(?:Z|UTC|(?<ahead>[+-][0-9]{2})(?::?(?<ahead_minutes>[0-9]{2}))?))?"
_MONTH_AND_DAY = r"(?<first_mark>[-/ ])(?<month>[0-9]{1,2})(?<second_mark>[-/ ])(?<day>[0-9]{1,2})"
_DAY = r"(?<year>[0-9]{1,4})" + _MONTH_AND_DAY
_FAR_DAY = r"(?<year>-?[0-9]{1,7})" + _MONTH_AND_DAY + r"(?<era> \(BC\))?"
_ISO_IN_UTC = r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|\+00|\+00:00)?)?$".replace(r"\d", "[0-9]")
_INTERVAL_UNITS = ("year", "month", "day", "hour", "minute", "second")
_PLAIN_INTERVAL = (
    "^"
    + "".join(rf"(?:(?<{unit}s>-?[0-9]{{1,7}}) {unit}s?(?: |$))?" for unit in _INTERVAL_UNITS)
    + r"(?:(?<hour>[0-9]{2,7}):(?<minute>[0-5][0-9]):(?<second>[0-5][0-9])(?:\.(?<fraction>[0-9]{1,6}))?)?$"
)
_PLAIN_PLACES = 18
_TRIAL_ROWS = 100

_X = pl.col("x")


def from_text(value: pl.Expr, to: Type, *, as_cast: bool = False) -> pl.Expr:
    """A cast also takes spellings from which no type should be guessed, such as `infinity`, far years and `11:`."""
    if own := form_of(to).from_text:
        return own(value, to)
    if as_cast and to == t.TIME:
        return in_batches([value], to, lambda texts: _or_else(_parse(texts, to), _loose_times, texts))
    if as_cast and to in calendars.CALENDAR_TYPES:
        return in_batches([value], to, lambda texts: _or_else(_parse(texts, to), partial(_far_dates, to), texts))
    if as_cast and to.is_float:  # a number beyond the type's range is infinity
        return in_batches([value], to, lambda texts: _or_else(_parse(texts, to), partial(_any_float, to), texts))
    if to == t.BOOLEAN:
        return value.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    if to == t.INTERVAL:
        return in_batches([value], to, _intervals)
    if to == t.BLOB:
        return in_batches([value], to, _blobs)
    return in_batches([value], to, lambda texts: _parse(texts, to))


def _each_distinct(texts: pl.Series, to: Type, parse: Callable[[str], object]) -> pl.Series:
    distinct = texts.drop_nulls().unique().sort()
    parsed = series_of([*map(parse, distinct), None], to)
    return parsed.gather(distinct.search_sorted(texts).zip_with(texts.is_not_null(), pl.Series([len(distinct)])))


def _intervals(texts: pl.Series) -> pl.Series:
    """Whole amounts from the largest unit to the smallest are read at once, and other spellings one by one."""
    distinct = texts.unique()
    if distinct.null_count() == len(distinct):
        return pl.Series(dtype=dtype_of(t.INTERVAL)).clear(len(texts))
    parts = distinct.str.extract_groups(_PLAIN_INTERVAL).struct.unnest()
    hours, minutes, seconds = (_field(unit) + _field(f"{unit}s") for unit in ("hour", "minute", "second"))
    fraction = pl.col("fraction").str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    micros = ((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + fraction
    is_plain = pl.any_horizontal(pl.all().is_not_null())
    plain = now(
        parts, interval(pl.when(is_plain).then(_field("years") * 12 + _field("months")), _field("days"), micros)
    )
    values = _or_else(plain, lambda rest: _each_distinct(rest, t.INTERVAL, parse_interval), distinct)
    return values.gather(texts.replace_strict(distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64))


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
    elif to.is_decimal:
        usual = _plain_decimals(texts, to)
    elif to == t.TIME:
        usual = _iso_moments("1970-01-01 " + texts, t.TIMESTAMP).dt.time()
    else:
        usual = _iso_moments(texts, to)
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


def _iso_moments(texts: pl.Series, to: Type) -> pl.Series:
    """Dates and timestamps in ISO 8601. Arrow reads these fastest, but refuses a whole batch for one other text."""
    with contextlib.suppress(pa.ArrowInvalid):
        _read_with_arrow(texts.head(_TRIAL_ROWS), to)  # a refusal is slow too
        return _read_with_arrow(texts, to)
    with contextlib.suppress(pa.ArrowInvalid):
        plain = _only(texts, texts.str.contains(_ISO_IN_UTC))
        return _read_with_arrow(plain.str.strip_suffix("Z").str.strip_suffix("+00:00").str.strip_suffix("+00"), to)
    return pl.Series(dtype=dtype_of(to)).clear(len(texts))


def _read_with_arrow(texts: pl.Series, to: Type) -> pl.Series:
    """Without what only Arrow takes: an hour with no minutes, and the year 0."""
    texts = _only(texts, (texts.str.len_bytes() != len("2000-01-01 00")) & (texts >= "0001"))
    unit = "ns" if to == t.TIMESTAMP_NS else "us"
    if to == t.TIMESTAMP_NS:  # Arrow may wrap outside the years that nanoseconds reach
        texts = _only(texts, (texts >= "1678") & (texts < "2262"))
    return pl.Series(texts.to_arrow().cast(pa.timestamp(unit))).cast(dtype_of(to))


def _parse_thoroughly(texts: pl.Series, to: Type) -> pl.Series:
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


def _loose_times(texts: pl.Series) -> pl.Series:
    texts = texts.str.strip_chars()
    if texts.str.contains(r"^24:00?(:00?(\.0*)?)?$").any():
        raise DataError("The time 24:00:00 is not supported.")
    moments = _or_else(_parse(texts, t.TIMESTAMP), partial(_far_dates, t.TIMESTAMP), texts)
    nanos = pl.when(calendars.is_finite(_X, t.TIMESTAMP)).then(_X.to_physical() % t.DAY_MICROS * 1000)
    return _parse(texts.str.replace(":$", ":00"), t.TIME).fill_null(now(moments, nanos.cast(pl.Time)))


def _far_dates(to: Type, texts: pl.Series) -> pl.Series:
    texts = texts.str.strip_chars().str.to_uppercase()
    named = now(texts, calendars.named_moment(_X, to)).cast(dtype_of(to))
    parts = texts.str.extract_groups(f"^{_FAR_DAY}(?:[ T]{_CLOCK}{_ZONE})?$").struct.unnest()
    is_bc = pl.col("era").is_not_null()
    year = pl.when(~is_bc).then(pl.col("year").cast(pl.Int64)).when(_field("year") > 0).then(1 - _field("year"))
    return named.fill_null(now(parts, _moment(year, to)))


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
