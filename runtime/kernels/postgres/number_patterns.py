"""The patterns of `to_char` and `to_number` for numbers, such as FM9,999.00. Symbols are those of the C locale."""

import functools
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import NamedTuple

from sqlmr.errors import DataError, UnsupportedError
from sqlmr.runtime.kernels.by_value import by_value

_PART = re.compile(r'"((?:\\.|[^"])*)"?|\\(")|(FM|MI|PL|SG|PR|TH|RN|EEEE|[90.,DGSLVBC])|(.)', re.IGNORECASE | re.DOTALL)
_REFUSED = ("V", "B", "C", "RN", "EEEE", "PL")
_DIGITS = ("9", "0")
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)


class _Pattern(NamedTuple):
    """A part is a code in upper case, or a quote and then text. `whole` and `fraction` are the codes of the digits."""

    parts: tuple[str, ...]
    whole: str
    fraction: str
    is_trimmed: bool


@functools.lru_cache(maxsize=256)
def _parsed(pattern: str) -> _Pattern:
    parts = []
    for quoted, escaped, code, other in _PART.findall(pattern):
        if code.upper() in _REFUSED:
            raise UnsupportedError(f"{code} in a number's pattern is not supported in the postgres dialect.")
        text = '"' + re.sub(r"\\(.)", r"\1", quoted) + escaped + other
        parts.append(code if code == "th" else {"D": ".", "G": ","}.get(code.upper(), code.upper()) or text)
    if parts.count(".") > 1 or sum(map(parts.count, ("S", "MI", "SG", "PR"))) > 1:
        raise DataError(f"The pattern {pattern!r} has more than one decimal point or sign.")
    whole, _, fraction = "".join(part for part in parts if part in (*_DIGITS, ".")).partition(".")
    return _Pattern(tuple(part for part in parts if part != "FM"), whole, fraction, "FM" in parts)


def ordinal_suffix(number: int) -> str:
    return "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def _digits(pattern: _Pattern, size: Decimal) -> tuple[str, str]:
    """The digits before and after the point, without the zeros that the pattern leaves out."""
    whole, _, fraction = f"{size:f}".partition(".")
    if len(whole) > len(pattern.whole):
        return "#" * len(pattern.whole), "#" * len(pattern.fraction)
    whole = whole.lstrip("0").zfill(len(pattern.whole.lstrip("9")))
    if pattern.is_trimmed:
        fraction = fraction.rstrip("0").ljust(len(pattern.fraction.rstrip("9")), "0")
    return whole or ("0" if pattern.whole and not fraction else ""), fraction


@by_value("postgres_number_text")
def _number_text(number: Decimal | float, written: str) -> str:
    pattern = _parsed(written)
    if isinstance(number, float):
        if not Decimal(number).is_finite():
            raise UnsupportedError(f"to_char of {number} is not supported in the postgres dialect.")
        places = min(len(pattern.fraction), max(0, 15 - len(f"{abs(number):.0f}")))
        pattern, number = pattern._replace(fraction=pattern.fraction[:places]), Decimal(f"{number:.{places}f}")
        is_negative = number.is_signed()
    else:
        number = _WIDE.quantize(number, Decimal(1).scaleb(-len(pattern.fraction)))
        is_negative = number < 0
    return _laid_out(pattern, *_digits(pattern, number.copy_abs()), is_negative=is_negative)


def _laid_out(pattern: _Pattern, whole: str, fraction: str, *, is_negative: bool) -> str:
    blank = "" if pattern.is_trimmed else " "
    sign = "-" if is_negative else "+"
    numeric = [place for place, part in enumerate(pattern.parts) if part in (*_DIGITS, ".")]
    before, after = "-" if is_negative else blank, ""
    if "S" in pattern.parts:
        before, after = (sign, "") if numeric and pattern.parts.index("S") < numeric[-1] else ("", sign)
    elif "PR" in pattern.parts:
        before, after = ("<", ">") if is_negative else (blank, blank)
    elif "MI" in pattern.parts or "SG" in pattern.parts:
        before = ""
    pending = [
        *[""] * (len(pattern.whole) - len(whole)),
        *whole,
        *(["."] if pattern.fraction or ("#" in whole and "." in pattern.parts) else []),
        *fraction,
    ]
    symbols = {"L": " ", "SG": sign, "MI": "-" if is_negative else blank, "S": "", "PR": ""}
    out, has_begun = [], False
    for place, part in enumerate(pattern.parts):
        if place in numeric:
            if pending:
                character = pending.pop(0)
                out.append((before if character and not has_begun else "") + (character or blank))
                has_begun = has_begun or bool(character)
            out.append(after if place == numeric[-1] else "")
        elif part == ",":
            out.append("," if has_begun else blank)
        elif part in ("TH", "th"):
            suffix = ordinal_suffix(int(whole)) if whole.isdigit() and not (is_negative or "." in pattern.parts) else ""
            out.append(suffix.upper() if part == "TH" else suffix)
        else:
            out.append(symbols.get(part, part[1:]))
    return "".join(out)


@by_value("postgres_read_number")
def _read_number(text: str, written: str) -> Decimal | None:
    """Each part of the pattern takes one character, whatever that is; a digit's place may take a sign before it."""
    pattern = _parsed(written)
    rest, digits, is_negative = text, "", False
    for part in pattern.parts:
        if part in (*_DIGITS, "."):
            rest = rest.removeprefix(" ")
            if not digits.strip(".") and rest[:1] in ("-", "+", "<" if "PR" in pattern.parts else "-"):
                is_negative, rest = rest[0] != "+", rest[1:]
            character, rest = rest[:1], rest[1:]
            if (
                character.isdecimal() and ("." not in digits or len(digits.partition(".")[2]) < len(pattern.fraction))
            ) or (character == "." and "." in pattern.parts and "." not in digits):
                digits += character
            elif character == "-" and digits and "S" not in pattern.parts and "MI" in pattern.parts:
                is_negative = True
            is_negative |= "S" in pattern.parts and bool(digits) and rest[:1] == "-"
        elif part == ",":
            rest = rest.removeprefix(",")
        elif part in ("MI", "SG", "L", "TH", "th"):
            is_negative |= part in ("MI", "SG") and rest[:1] == "-"
            rest = re.sub(r"^[-+]" if part == "SG" else "^-" if part == "MI" else r"^[^\d.,+-]", "", rest)
        else:
            rest = rest[len(part) - 1 :] if part.startswith('"') else rest
    if written and not digits.strip("."):
        raise DataError(f"The text {text!r} has no number of the pattern {written!r}.")
    if len(digits.partition(".")[0].lstrip("0")) > min(len(pattern.whole), 18):
        raise DataError(f"The number in {text!r} has too many digits for the pattern {written!r}.")
    return Decimal(("-" if is_negative else "") + digits) if written else None
