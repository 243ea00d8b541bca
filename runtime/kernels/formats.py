"""Kernels for the numbers in printf and format.

Digits are computed a batch at a time. Python formats only what that cannot do exactly: rare flags, infinities, and
floats that need more than 15 digits or a power of ten beyond those that a float holds exactly.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.runtime.kernels.numbers import nearest_whole
from sqlmr.runtime.kernels.registry import in_batches, kernel, now, patched
from sqlmr.runtime.kernels.to_text import to_text

_CONVERSION = re.compile(r"%(?P<flags>[+ 0#,]*)(?P<width>\d*)(?:\.(?P<precision>\d+))?(?P<style>.)")
_MOST_DIGITS = 15
_LAST_EXACT_POWER = 22
_X, _DIGITS, _EXPONENT = pl.col("x"), pl.col("digits"), pl.col("exponent")


@kernel("format_number", inline=True, fixed_from=1)
def _format_number(call: Call, value: pl.Expr, conversion: str) -> pl.Expr:
    """A number under a C conversion. Its width is filled with zeros, and the flag `,` groups thousands."""
    found = _CONVERSION.fullmatch(conversion)
    assert found
    flags, width, precision, style = found.groups()
    is_grouped = "," in flags and style in "difF"

    def spell_one(number: float) -> str:
        plain = conversion.replace("#", "") if number == 0 and style in "xXo" else conversion
        text = (plain.replace(",", "") % number).replace("0o", "0")
        return re.sub(r"\d+", lambda whole: _with_commas(whole[0]), text, count=1) if is_grouped else text

    def spell(numbers: pl.Series) -> pl.Series:
        if "#" in flags or (is_grouped and width):
            return _one_by_one(numbers, spell_one)
        if style in "dixXo":
            texts = _integer_digits(numbers, style).str.zfill(int(precision or 0))
        else:
            texts = _float_digits(numbers, style.lower(), int(precision or 6))
        texts = _grouped(texts) if is_grouped else texts
        texts = texts.str.to_uppercase() if style.isupper() else texts
        return _completed(_signed(texts, numbers, flags, int(width or 0)), numbers, spell_one)

    return in_batches([value], t.VARCHAR, spell)


@kernel("format_float", inline=True, fixed_from=1)
def _format_float(call: Call, value: pl.Expr, options: str) -> pl.Expr:
    """A float under a format field with no type, which no C conversion matches."""
    if not options:
        return to_text(value, t.DOUBLE)
    flags, _, precision = options.partition(".")

    def spell_one(number: float) -> str:
        if not precision:
            return format(number, options)
        comma = "," if "," in flags else ""
        text = format(number, f"{flags.strip('#,')}#{comma}.{precision}g")
        if "e" in text:
            return text.replace(".e", "e")
        if text.endswith("."):
            return text + "0"
        return text.rstrip("0") if 0 < abs(float(text.replace(",", ""))) < 1 else text

    def spell(numbers: pl.Series) -> pl.Series:
        if flags:
            return _one_by_one(numbers, spell_one)
        count = int(precision)
        places = count - 1 - _EXPONENT
        fixed = _with_point(_DIGITS, places)
        fixed = pl.when(places == 0).then(fixed + "0").when(_EXPONENT < 0).then(_trimmed(fixed)).otherwise(fixed)
        text = pl.when(_EXPONENT.is_between(-4, count - 1)).then(fixed).otherwise(_mantissa(count) + _power())
        return _completed(_signed(now(_significant(numbers, count), text), numbers, "", 0), numbers, spell_one)

    return in_batches([value], t.VARCHAR, spell)


def _one_by_one(numbers: pl.Series, spell: Callable[[Any], str]) -> pl.Series:
    return pl.Series([None if number is None else spell(number) for number in numbers], dtype=pl.String)


def _completed(texts: pl.Series, numbers: pl.Series, spell: Callable[[Any], str]) -> pl.Series:
    return patched(texts, texts.is_null() & numbers.is_not_null(), lambda rest: _one_by_one(rest, spell), numbers)


def _with_commas(digits: str) -> str:
    return re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", digits)


def _grouped(texts: pl.Series) -> pl.Series:
    """Unsigned numbers with a comma between their thousands."""
    rows = texts.str.splitn(".", 2).struct.rename_fields(["x", "fraction"]).struct.unnest()
    length = _X.str.len_bytes().cast(pl.Int64)
    groups = [
        pl.when(length > behind).then(_X.str.slice((length - behind - 3).clip(0), (length - behind).clip(0, 3)))
        for behind in reversed(range(0, rows.select(length.max()).item() or 1, 3))
    ]
    whole = pl.concat_str(groups, separator=",", ignore_nulls=True)
    return now(rows, pl.when(_X.is_not_null()).then(pl.concat_str(whole, "fraction", separator=".", ignore_nulls=True)))


def _signed(texts: pl.Series, numbers: pl.Series, flags: str, width: int) -> pl.Series:
    """Unsigned texts with their numbers' signs, and zeros between the two to fill a width."""
    plus = "+" if "+" in flags else " " if " " in flags else ""
    is_negative = pl.Series(np.signbit(numbers.fill_null(0).to_numpy()))
    if not plus and not is_negative.any():
        return texts.str.zfill(width) if width else texts
    sign = pl.when("is_negative").then(pl.lit("-")).otherwise(pl.lit(plus))
    digits = _X.str.zfill(width - sign.str.len_bytes()) if width else _X
    return now(pl.DataFrame({"x": texts, "is_negative": is_negative}), sign + digits)


def _integer_digits(numbers: pl.Series, style: str) -> pl.Series:
    sizes = numbers.cast(pl.Int128).abs().cast(pl.UInt64)
    if style in "di":
        return sizes.cast(pl.String)
    bits = 3 if style == "o" else 4
    plain = sizes.fill_null(0).to_numpy()
    count = int(plain.max(initial=0)).bit_length() // bits + 1
    shifts = np.arange(count, dtype=np.uint64)[::-1] * np.uint64(bits)
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)[(plain[:, None] >> shifts) & np.uint64(2**bits - 1)]
    texts = pl.Series(digits.view(f"S{count}").ravel(), dtype=pl.Binary).cast(pl.String)
    return texts.str.strip_chars_start("0").str.zfill(1).zip_with(numbers.is_not_null(), texts.clear(1))


def _float_digits(numbers: pl.Series, style: str, precision: int) -> pl.Series:
    """Floats without their signs; NULL where the digits would not be exact."""
    if style == "f":
        digits = _scaled(np.abs(numbers.to_numpy()), np.array(precision))
        return now(digits, _with_point(_X, pl.lit(precision)) if precision else _X.cast(pl.String))
    if style == "e":
        return now(_significant(numbers, precision + 1), _mantissa(precision + 1) + _power())
    count = max(precision, 1)
    fixed = _trimmed(_with_point(_DIGITS, count - 1 - _EXPONENT))
    text = pl.when(_EXPONENT.is_between(-4, count - 1)).then(fixed).otherwise(_trimmed(_mantissa(count)) + _power())
    return now(_significant(numbers, count), text)


def _scaled(sizes: npt.NDArray[np.float64], places: npt.NDArray[np.int64]) -> pl.Series:
    """The whole number nearest to each size times ten to the power of `places`; NULL where that is not exact."""
    whole = nearest_whole(sizes, places, ties_to_even=True)
    is_exact = (whole < 10.0**_MOST_DIGITS) & (np.abs(places) <= _LAST_EXACT_POWER)
    return pl.Series(np.where(is_exact, whole, np.nan)).cast(pl.Int64, strict=False)


def _significant(numbers: pl.Series, count: int) -> pl.DataFrame:
    """The first `count` `digits` of each number, rounded, and the power of ten of the first, its `exponent`."""
    sizes, count = np.abs(numbers.to_numpy()), min(count, 2 * _MOST_DIGITS)
    exponents = np.floor(np.log10(np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1))).astype(np.int64)
    # Just below a power of ten the logarithm may be one too high, which shows only in the last digits of a float.
    digits = _scaled(sizes if count < _MOST_DIGITS else np.full_like(sizes, np.nan), count - 1 - exponents)
    carries = 10 ** min(count, _MOST_DIGITS) == _DIGITS
    return pl.DataFrame({"digits": digits, "exponent": exponents}).select(
        digits=pl.when(carries).then(_DIGITS // 10).otherwise(_DIGITS), exponent=_EXPONENT + carries.cast(pl.Int64)
    )


def _with_point(number: pl.Expr, places: pl.Expr) -> pl.Expr:
    """A whole number with a point before its last digits."""
    places = places.clip(0)
    text = number.cast(pl.String).str.zfill(places + 1)
    return pl.concat_str(text.str.head(text.str.len_bytes() - places), text.str.tail(places), separator=".")


def _mantissa(count: int) -> pl.Expr:
    return _with_point(_DIGITS, pl.lit(count - 1)) if count > 1 else _DIGITS.cast(pl.String)


def _power() -> pl.Expr:
    sign = pl.when(_EXPONENT < 0).then(pl.lit("e-")).otherwise(pl.lit("e+"))
    return sign + _EXPONENT.abs().cast(pl.String).str.zfill(2)


def _trimmed(text: pl.Expr) -> pl.Expr:
    """Without the zeros that end a fraction."""
    return text.str.strip_chars_end("0").str.strip_suffix(".").str.zfill(1)
