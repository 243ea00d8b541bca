"""Numbers as Java and Spark write and read them."""

import decimal
import math
import re
from decimal import Decimal
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.dialects.number_formats import NumberFormat, number_format
from sqlmr.errors import DataError, UnsupportedError
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.from_text import from_text
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, patched

_X = pl.col("x")
_BLANKS = "".join(map(chr, [*range(33), 127]))
_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_WIDE = decimal.Context(prec=400)
_CONVERSION = re.compile(r"%(\d+\$|<)?([-#+ 0,(]*)(\d*)(?:\.(\d+))?(.?)", re.DOTALL)


@kernel("java_float_text")
def _float_text(call: Call, value: pl.Expr) -> pl.Expr:
    """Outside of 0.001 to 10,000,000 it has an exponent."""

    def with_exponent(texts: pl.Series) -> pl.Series:
        parts = texts.str.extract_groups(r"^(?<sign>-?)(?<whole>\d+)\.?(?<part>\d*)(?:e\+?(?<power>-?\d+))?$")
        written, size = pl.col("whole") + pl.col("part"), pl.col("whole").str.len_bytes().cast(pl.Int64)
        zeros = written.str.len_bytes().cast(pl.Int64) - written.str.strip_chars_start("0").str.len_bytes()
        power = size - 1 - zeros + pl.col("power").cast(pl.Int64).fill_null(0)
        digits = written.str.strip_chars("0").str.pad_end(2, "0")
        return now(
            parts.struct.unnest(), pl.format("{}{}.{}E{}", "sign", digits.str.head(1), digits.str.slice(1), power)
        )

    def spell(numbers: pl.Series) -> pl.Series:
        texts, sizes = numbers.cast(pl.String), numbers.abs()
        texts = patched(
            texts, numbers.is_infinite().fill_null(False), lambda x: x.str.replace("inf", "Infinity"), texts
        )
        is_far = numbers.is_finite() & (sizes != 0) & ((sizes < 1e-3) | (sizes >= 1e7))
        return patched(texts, is_far.fill_null(False), with_exponent, texts)

    return in_batches([value], t.VARCHAR, spell)


@kernel("spark_read_number")
def _read(call: Call, value: pl.Expr, drops_fraction: pl.Expr) -> pl.Expr:
    """NULL for a text that is no number of the type. Hive cuts an integer's fraction off, and Spark refuses it."""
    kind, trimmed = call.type, value.str.strip_chars(_BLANKS)
    if kind.is_decimal:
        is_number = trimmed.str.contains(r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$")
        return from_text(pl.when(is_number).then(trimmed), kind, as_cast=True)

    def thoroughly(texts: pl.Series) -> pl.Series:
        texts = texts.str.strip_chars(_BLANKS)
        if kind.is_float:
            texts = texts.str.replace(r"([0-9.])[dDfF]$", "${1}")
        elif constant_at(call, 1):
            texts = texts.str.replace(r"^([+-]?)([0-9]*)\.[0-9]*$", "${1}0${2}")
        return texts.cast(dtype_of(kind), strict=False)

    def read(texts: pl.Series) -> pl.Series:
        numbers = texts.cast(dtype_of(kind), strict=False)
        return patched(numbers, numbers.is_null() & texts.is_not_null(), thoroughly, texts)

    return in_batches([value], kind, read)


@by_value("conv")
def _conv(text: str, source: int, target: int) -> str | None:
    """The number is unsigned and has 64 bits, unless the target base is negative. It ends at the first non-digit."""
    text = text.strip(" ").upper()
    if not (2 <= source <= 36 and 2 <= abs(target) <= 36 and text):
        return None
    is_negative, found = text.startswith("-"), re.match(f"-?([{_DIGITS[:source]}]*)", text)
    number = int(found[1] or "0", source) if found else 0
    if number >= 2**64:
        raise DataError(f"Overflow in conv of {text[:80]!r}.")
    if is_negative and target > 0:
        number = 2**64 - 1 if number >= 2**63 else -number % 2**64
    if target < 0 and number >= 2**63:
        number, is_negative = 2**64 - number, True
    digits = ""
    while number or not digits:
        number, digit = divmod(number, abs(target))
        digits = _DIGITS[digit] + digits
    return f"-{digits}" if is_negative and target < 0 else digits


def _fixed(number: Decimal, places: int, rounding: str) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places), rounding, _WIDE)


@by_value("java_format_number")
def _format_number(value: Any, layout: int | str) -> str | None:
    """With a number of places, or a pattern of Java's DecimalFormat that has only `#`, `0`, a comma and a point."""
    if isinstance(layout, int):
        if layout < 0:
            return None
        layout = "#,##0" + ("." + "0" * layout if layout else "")
    if not (found := re.fullmatch(r"([#,]*[0,]*)(?:\.(0*)(#*))?", layout or "#,##0")):
        raise UnsupportedError(f"The pattern {layout[:80]!r} of format_number is not supported.")
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "-∞" if value < 0 else "∞"
    before, fewest, optional = found[1], len(found[2] or ""), len(found[3] or "")
    number = _fixed(Decimal(value), fewest + optional, decimal.ROUND_HALF_EVEN)
    if isinstance(value, float) and -int(Decimal(repr(value)).as_tuple().exponent) <= fewest + optional:
        number = Decimal(repr(value))  # Java writes no digits beyond those that tell a double from its neighbours
    whole, _, fraction = f"{number.copy_abs():f}".partition(".")
    fraction = fraction.rstrip("0").ljust(fewest, "0")
    whole = whole.lstrip("0").rjust(before.count("0") or int(not fewest), "0")
    if "," in before:
        whole = re.sub(rf"(?<=\d)(?=(?:\d{{{len(before.rpartition(',')[2])}}})+$)", ",", whole)
    return ("-" if number.is_signed() else "") + whole + (f".{fraction}" if fraction else "")


@by_value("java_format", strict=False)
def _format(layout: str | None, *pairs: Any) -> str | None:
    """Java's `String.format`. Each argument comes as its value, its text and, for an integer, its number of bits."""
    arguments, place, last = [pairs[at : at + 3] for at in range(0, len(pairs), 3)], 0, 0

    def converted(found: re.Match[str]) -> str:
        nonlocal place, last
        index, flags, width, precision, code = found.groups()
        if code in ("%", "n"):
            return "%" if code == "%" else "\n"
        if index != "<":
            last, place = (int(index[:-1]) - 1, place) if index else (place, place + 1)
        if not 0 <= last < len(arguments):
            raise DataError(f"The format {found[0]} has no argument.")
        body = _converted(code.lower(), flags, int(width or 0), int(precision) if precision else None, *arguments[last])
        body = body.upper() if code.isupper() else body
        return body.ljust(int(width or 0)) if "-" in flags else body.rjust(int(width or 0))

    return None if layout is None else _CONVERSION.sub(converted, layout)


def _converted(code: str, flags: str, width: int, precision: int | None, value: Any, text: str, bits: int) -> str:
    if code == "b":
        return str(value is not None and value is not False).lower()[:precision]
    if value is None or code == "s":
        return ("null" if value is None else text)[:precision]
    if code in "xoc" and bits:
        digits = chr(value) if code == "c" else format(value % 2**bits, code)
        prefix = {"x": "0x", "o": "0"}.get(code, "") if "#" in flags else ""
        return prefix + digits.rjust(width - len(prefix) if "0" in flags else 0, "0")
    if not (bits if code == "d" else code in "fe" and isinstance(value, float | Decimal)):
        if code in "tgah":
            raise UnsupportedError(f"The conversion %{code} is not supported.")
        raise DataError(f"The conversion %{code} does not take {text[:80]!r}.")
    if isinstance(value, float) and not math.isfinite(value):
        return text
    number, places = Decimal(text), 0 if code == "d" else 6 if precision is None else precision
    if code == "e":
        with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
            mantissa, _, power = f"{number.copy_abs():.{places}e}".partition("e")
        digits = f"{mantissa}e{int(power) if number else 0:+03}"
    else:
        digits = format(_fixed(number.copy_abs(), places, decimal.ROUND_HALF_UP), ",f" if "," in flags else "f")
    if number.is_signed():
        before, after = ("(", ")") if "(" in flags else ("-", "")
    else:
        before, after = "+" if "+" in flags else " " if " " in flags else "", ""
    return before + (digits + after).rjust(width - len(before) if "0" in flags else 0, "0")


@by_value("spark_to_number")
def _to_number(text: str, written: str) -> Decimal | None:
    layout = number_format(written)
    groups = layout.whole.split(",")
    whole = "[0-9]*" if len(groups) == 1 else "[0-9,]*"
    number = rf"\s*(?P<whole>{whole})" + (r"(?:\.(?P<fraction>[0-9]*))?" if layout.fraction is not None else "")
    signs = {"S": "[+-]?", "MI": "-?", "$": r"\$", "PR": ">?", "<": "<?"}
    regex = "".join([*map(signs.__getitem__, layout.before), number, r"\s*", *map(signs.__getitem__, layout.after)])
    if not (found := re.fullmatch(rf"\s*{regex}\s*", text)) or ("<" in text) != (">" in text):
        return None
    given, fraction = found["whole"].split(","), found.groupdict().get("fraction") or ""
    if len(given) > len(groups) or len(fraction) > len(layout.fraction or "") or not (found["whole"] or fraction):
        return None
    for place, group in enumerate(reversed(groups)):
        digits = given[-1 - place] if place < len(given) else ""
        is_exact = group.startswith("0") or (place + 1 < len(given))
        if len(digits) > len(group) or (is_exact and len(digits) != len(group)):
            return None
    value = Decimal(f"{'-' if '-' in text or '<' in text else ''}0{''.join(given)}.{fraction}")
    return _fixed(value, len(layout.fraction or ""), decimal.ROUND_DOWN)


@by_value("spark_to_char")
def _to_char(value: Decimal, written: str) -> str:
    """A number that does not fit is written with # for each digit."""
    layout = number_format(written)
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    whole, fraction = whole.lstrip("0"), fraction.rstrip("0")
    room, places = len(layout.whole.replace(",", "")), len(layout.fraction or "")
    if len(whole) > room or len(fraction) > places:
        whole, fraction = "#" * room, "#" * places
    digits = _in_groups(whole, layout)
    if layout.fraction is not None:
        digits += "." + fraction.ljust(places, "0") if places else " "
    negative = {"S": "-", "MI": "-", "$": "$", "<": "<", "PR": ">"}
    positive = {"S": "+", "MI": " ", "$": "$", "<": "", "PR": "  "}
    signs = negative if value < 0 else positive
    text = "".join([*[signs[mark] for mark in layout.before], digits, *[signs[mark] for mark in layout.after]])
    # A sign stands right next to the digits.
    text = re.sub(r"^([^0-9#.]*?)([-+<])( +)(?=[0-9#.])", r"\1\3\2", text)
    return re.sub(r"( +)([-+>])", r"\2\1", text) if layout.after and not layout.before else text


def _in_groups(digits: str, layout: NumberFormat) -> str:
    remaining, text = list(digits), ""
    for group in reversed(layout.whole.split(",")):
        own = "".join(remaining[-len(group) :]).rjust(len(group), "0" if group.startswith("0") else " ")
        del remaining[-len(group) or len(remaining) :]
        text = own + (("," if own.strip(" #") else " ") + text if text else "")
    return text
