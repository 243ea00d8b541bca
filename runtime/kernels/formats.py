"""Kernels for printf and format.

Digits are computed a batch at a time. Python formats only what that cannot do exactly: rare flags, infinities, and
floats that need more than 15 digits or a power of ten beyond those that a float holds exactly.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal
from sqlmr.compiler.functions.formats import FIELDS, filled_in
from sqlmr.errors import BindError, DataError
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.lambdas import evaluated
from sqlmr.runtime.kernels.numbers import nearest_whole
from sqlmr.runtime.kernels.radixes import integer_digits
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, patched
from sqlmr.runtime.kernels.to_text import to_text

_CONVERSION = re.compile(r"%(?P<flags>[+ 0#,!]*)(?P<width>\d*)(?:\.(?P<precision>\d+))?(?P<style>.)")
_DIGIT_BITS = {"b": 1, "B": 1, "o": 3, "x": 4, "X": 4}
_HEXADECIMAL_PLACES = 13
_MOST_DIGITS = 15
_LAST_EXACT_POWER = 22
_X, _DIGITS, _EXPONENT = pl.col("x"), pl.col("digits"), pl.col("exponent")


@kernel("formatted")
def _with_each_template(call: Call, template: pl.Expr, function: pl.Expr, *values: pl.Expr) -> pl.Expr:
    """printf or format, whose name is the second argument, with a format string that varies by row."""
    columns = [Column("value", argument.type) for argument in call.args[2:]]
    arguments = [
        arg if isinstance(arg, Literal) else column for arg, column in zip(call.args[2:], columns, strict=True)
    ]

    name = constant_at(call, 1)
    marks, pattern = FIELDS[name]

    def with_fields(rows: pl.DataFrame, fields: list[str], texts: list[pl.Series]) -> pl.Series:
        """`texts` are what stands before each field, and after the last."""
        between = [Column("text", t.VARCHAR) for _ in texts]
        parts: list[Any] = [between[0], *itertools.chain.from_iterable(zip(fields, between[1:], strict=True))]
        try:
            compiled = filled_in(name, parts, arguments)
        except BindError as error:
            raise DataError(str(error)) from None
        return evaluated(rows.with_columns(**dict(zip(map(name_of, between), texts, strict=True))), compiled)

    def spell(templates: pl.Series, *values: pl.Series) -> pl.Series:
        """Format strings that differ only outside their fields are compiled once. A row with a NULL needs none."""
        rows = pl.DataFrame({"template": templates, **dict(zip(map(name_of, columns), values, strict=True))})
        if not templates.str.contains_any(marks).any():
            return with_fields(rows, [], [templates])
        found = templates.str.extract_all(pattern)
        rows = rows.with_row_index("row").with_columns(key=found.list.join(" ")).drop_nulls()
        results = pl.Series(dtype=pl.String).clear(len(templates))
        for part in rows.partition_by("key"):
            fields = found[part["row"][0]].to_list()
            results.scatter(part["row"], with_fields(part, fields, list(_around(part["template"], fields))))
        return results

    return in_batches([template, *values], t.VARCHAR, spell)


def _around(templates: pl.Series, fields: list[str]) -> Iterator[pl.Series]:
    """The texts before each of the fields, which all these format strings have, and after the last."""
    for field in fields:
        before, templates = templates.str.splitn(field, 2).struct.unnest()
        yield before
    yield templates


@kernel("format_number", inline=True, fixed_from=1)
def _format_number(call: Call, value: pl.Expr, conversion: str) -> pl.Expr:
    """A number under a C conversion. Its width is filled with zeros.

    The flag `,` groups thousands, and `!` takes an integer's bits for those of an unsigned one.
    """
    found = _CONVERSION.fullmatch(conversion)
    assert found
    flags, width, precision, style = found.groups()
    is_grouped = "," in flags and style in "diufF"

    style = "d" if style == "u" else style
    if "!" in flags:
        value = value.cast(pl.UInt128 if call.args[0].type == t.HUGEINT else pl.UInt64, wrap_numerical=True)

    def spell_one(number: float) -> str:
        plain = f"%{re.sub('[,!]', '', flags)}{width}{'' if precision is None else '.' + precision}{style}"
        text = _in_hexadecimal(number, precision, style) if style in "aA" else plain % number
        return re.sub(r"\d+", lambda whole: _with_commas(whole[0]), text, count=1) if is_grouped else text

    def spell(numbers: pl.Series) -> pl.Series:
        is_integer = style in "di" or style in _DIGIT_BITS
        if (is_grouped and width) or style in "aA" or ("#" in flags and not is_integer):
            return _one_by_one(numbers, spell_one)
        if is_integer:
            texts = _integer_digits(numbers, style)
        else:
            texts = _float_digits(numbers, style.lower(), int(precision or 6))
        texts = _grouped(texts) if is_grouped else texts
        texts = texts.str.zfill(int(precision)) if is_integer and precision else texts
        texts = texts.str.to_uppercase() if style.isupper() else texts
        prefix = {"o": "0", "d": "", "i": ""}.get(style, "0" + style) if "#" in flags else ""
        return _completed(_signed(texts, numbers, flags, int(width or 0), prefix), numbers, spell_one)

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


def _signed(texts: pl.Series, numbers: pl.Series, flags: str, width: int, prefix: str = "") -> pl.Series:
    """Unsigned texts with their numbers' signs, and zeros between the two to fill a width.

    A prefix, which names the base, follows the sign. printf gives 0 none.
    """
    plus = "+" if "+" in flags else " " if " " in flags else ""
    is_negative = pl.Series(np.signbit(numbers.fill_null(0).to_numpy())) if numbers.dtype.is_float() else numbers < 0
    if not plus and not prefix and not is_negative.any():
        return texts.str.zfill(width) if width else texts
    sign = pl.when("is_negative").then(pl.lit("-")).otherwise(pl.lit(plus))
    if prefix:
        sign = pl.when(pl.col("is_zero") & ("!" in flags or prefix == "0")).then(sign).otherwise(sign + prefix)
    digits = _X.str.zfill((width - sign.str.len_bytes().cast(pl.Int64)).clip(0)) if width else _X
    return now(pl.DataFrame({"x": texts, "is_negative": is_negative, "is_zero": numbers == 0}), sign + digits)


def _integer_digits(numbers: pl.Series, style: str) -> pl.Series:
    if style in "di":
        return numbers.cast(pl.String).str.strip_prefix("-")
    digits = integer_digits(numbers.abs() if numbers.dtype.is_signed_integer() else numbers, _DIGIT_BITS[style])
    return digits.str.to_lowercase() if style == "x" else digits


def _in_hexadecimal(number: float, precision: str | None, style: str) -> str:
    if precision is not None and math.isfinite(number) and int(precision) < _HEXADECIMAL_PLACES:
        fraction, exponent = math.frexp(number)
        bits = 4 * int(precision) + 1
        number = math.ldexp(round(math.ldexp(fraction, bits)), exponent - bits)
    digits, mark, power = number.hex().partition("p")
    if mark:
        whole, _, places = digits.partition(".")
        digits = f"{whole}.{places.rstrip('0').ljust(int(precision or 0), '0')}".rstrip(".")
    return (digits + mark + power).upper() if style == "A" else digits + mark + power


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
