"""`to_char`, `to_date`, `to_timestamp` and `to_number`. A date's pattern is compiled into our own functions."""

import re
from collections.abc import Iterator

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null, text
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.postgres.numeric import LOOSE
from sqlmr.compiler.dialects.postgres.rules import DIALECT
from sqlmr.compiler.dialects.standard.building import constant_of, kernel, strict
from sqlmr.compiler.dialects.standard.moments import Piece, literal_piece, written, zero_padded
from sqlmr.compiler.dialects.standard.numbers import as_decimal
from sqlmr.compiler.functions import call, session
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.strings import join_texts

formats = DIALECT.section("Formatting")

# A formula over `v`, the digits that it is padded to, and the same in our `strftime` if that has it.
_INTERVAL_NUMBERS = {
    "HH24": ("hour(v)", 2, "%H"),
    **dict.fromkeys(["HH", "HH12"], ("if(hour(v) % 12 = 0, 12, hour(v) % 12)", 2, "%I")),
    "MI": ("minute(v)", 2, "%M"),
    "SS": ("second(v)", 2, "%S"),
    **dict.fromkeys(["SSSS", "SSSSS"], ("3600 * hour(v) + 60 * minute(v) + second(v)", 1, "")),
    "DD": ("day(v)", 2, "%d"),
    "MM": ("month(v)", 2, "%m"),
    "YYYY": ("year(v)", 4, "%Y"),
    **{"Y" * digits: (f"year(v) % {10**digits}", digits, "") for digits in (1, 2, 3)},
}
_FRACTIONS = {"MS": 3, "US": 6, **{f"FF{digits}": digits for digits in range(1, 7)}}
_NUMBERS = {
    **_INTERVAL_NUMBERS,
    "IYYY": ("isoyear(v)", 4, "%G"),
    **{"I" + "Y" * (digits - 1): (f"isoyear(v) % {10**digits}", digits, "") for digits in (1, 2, 3)},
    "DDD": ("dayofyear(v)", 3, "%j"),
    "IDDD": ("7 * (week(v) - 1) + isodow(v)", 3, ""),
    "D": ("dayofweek(v) + 1", 1, ""),
    "ID": ("isodow(v)", 1, "%u"),
    "W": ("(day(v) + 6) // 7", 1, ""),
    "WW": ("(dayofyear(v) + 6) // 7", 2, ""),
    "IW": ("week(v)", 2, "%V"),
    "Q": ("quarter(v)", 1, ""),
    "CC": ("century(v)", 2, ""),
    "J": ("v::DATE - DATE '2000-01-01' + 2451545", 1, ""),
}
_ROMAN = "['I', 'II', 'III', 'IV', 'V', 'VI', 'VII', 'VIII', 'IX', 'X', 'XI', 'XII'][month(v)]"
# A formula, and the width that it is padded to. Its case follows that of the code.
_NAMES = {
    "MONTH": ("monthname(v)", 9),
    "MON": ("strftime(v, '%b')", 0),
    "DAY": ("dayname(v)", 9),
    "DY": ("strftime(v, '%a')", 0),
}
_WORDS = {
    **_NAMES,
    "RM": (_ROMAN, 4),
    **dict.fromkeys(["AM", "PM"], ("if(hour(v) % 24 < 12, 'AM', 'PM')", 0)),
    **dict.fromkeys(["A.M.", "P.M."], ("if(hour(v) < 12, 'A.M.', 'P.M.')", 0)),
    **dict.fromkeys(["AD", "BC"], ("if(year(v) > 0, 'AD', 'BC')", 0)),
    **dict.fromkeys(["A.D.", "B.C."], ("if(year(v) > 0, 'A.D.', 'B.C.')", 0)),
}
_OFFSETS = {
    "OF": "strftime(v, '%z')",
    "TZH": "left(strftime(v, '%z'), 3)",
    "TZM": "printf('%02d', abs(timezone_minute(v)))",
}
_CODES = sorted([*_NUMBERS, *_FRACTIONS, *_WORDS, *_OFFSETS, "TZ", "Y,YYY", "FX"], key=len, reverse=True)
_SPELLINGS = [each for code in _CODES for each in (code, code.lower(), code.title() if code in _NAMES else code)]
_PART = re.compile(
    rf'(FM|fm|TM|tm)?({"|".join(map(re.escape, _SPELLINGS))})(TH|th)?|"((?:\\.|[^"])*)"?|\\(")|FM|fm|(.)', re.DOTALL
)
_SUFFIX = "if(n % 100 IN (11, 12, 13), 'th', coalesce(['st', 'nd', 'rd'][nullif(n % 10, 0)], 'th'))"


def _number(code: str, value: Scalar, *, is_padded: bool, suffix: str) -> Piece:
    formula, digits, own = _NUMBERS[code]
    if own and is_padded and not suffix and value.type != t.INTERVAL:
        return own
    number = sql(formula, v=value)
    spelling = zero_padded(number, digits if is_padded else 1)
    if value.type == t.INTERVAL and is_padded and code != "DD":  # a minus sign takes no digit's place
        spelling = when(call("<", number, 0), zero_padded(number, digits + 1), spelling)
    return (
        join_texts(spelling, sql(f"upper({_SUFFIX})" if suffix == "TH" else _SUFFIX, n=number)) if suffix else spelling
    )


def _piece(spelling: str, value: Scalar, *, is_padded: bool, suffix: str) -> Piece:
    code = spelling.upper()
    if value.type == t.INTERVAL and code not in (*_INTERVAL_NUMBERS, *_FRACTIONS, "AM", "PM"):
        raise DIALECT.refusal(f"{code} in the pattern for an interval")
    if code in _NUMBERS:
        return _number(code, value, is_padded=is_padded, suffix=suffix)
    if digits := _FRACTIONS.get(code):
        return zero_padded(sql(f"microsecond(v) % 1000000 // {10 ** (6 - digits)}", v=value), digits)
    if code in _WORDS:
        formula, width = _WORDS[code]
        formula = f"upper({formula})" if spelling.isupper() else f"lower({formula})" if spelling.islower() else formula
        return sql(f"rpad({formula}, {width}, ' ')" if width and is_padded else formula, v=value)
    if code in _OFFSETS:
        return sql(_OFFSETS[code], v=value)
    if code == "TZ" and (value.type == t.TIMESTAMP or session.current().zone == "UTC"):
        return "" if value.type == t.TIMESTAMP else "UTC" if spelling == code else "utc"
    raise DIALECT.refusal(f"{code} in a date's pattern")


def _pieces(pattern: str, value: Scalar) -> Iterator[Piece]:
    for prefix, code, suffix, quoted, escaped, other in _PART.findall(pattern):
        if not code:
            yield literal_piece(re.sub(r"\\(.)", r"\1", quoted) + escaped + other)
        elif code.upper() != "FX":
            is_padded = not prefix or (prefix.upper() == "TM" and code.upper() not in _NAMES)
            yield _piece(code, value, is_padded=is_padded, suffix=suffix)


@formats("to_char", " | ".join(f"moment {k}, pattern const VARCHAR" for k in ("TIMESTAMPTZ", "TIMESTAMP", "INTERVAL")))
def _moment_text(value: Scalar, pattern: Scalar) -> Scalar:
    """An empty pattern and an infinite moment give NULL."""
    if not constant_of(pattern):
        return null(t.VARCHAR)
    pieces = list(_pieces(constant_of(pattern), value))
    if value.type == t.INTERVAL:
        texts = [text(piece.replace("%%", "%")) if isinstance(piece, str) else piece for piece in pieces]
        return unless_null([value], join_texts(*texts))
    return when(call("isfinite", value), written(value, pieces))


@formats("to_char", "x NUMBER, picture VARCHAR")
def _number_text(value: Scalar, pattern: Scalar) -> Scalar:
    if value.type == t.FLOAT:
        raise DIALECT.refusal("to_char of a real", " Cast it to numeric.")
    return kernel("postgres_number_text", t.VARCHAR, value if value.type.is_float else as_decimal(value), pattern)


def _to_timestamp(value: Scalar, pattern: Scalar) -> Scalar:
    moment = kernel("postgres_read_moment", t.TIMESTAMP, value, pattern)
    return call("timezone", "UTC", moment) if "TZH" in constant_of(pattern).upper() else cast(moment, t.TIMESTAMPTZ)


def _to_date(value: Scalar, pattern: Scalar) -> Scalar:
    if "TZH" in constant_of(pattern).upper():
        raise DIALECT.refusal("TZH in the pattern of to_date")
    return cast(kernel("postgres_read_moment", t.TIMESTAMP, value, pattern), t.DATE)


formats.define("to_timestamp", "text VARCHAR, pattern const VARCHAR", strict(t.TIMESTAMPTZ, _to_timestamp))
formats.define("to_date", "text VARCHAR, pattern const VARCHAR", strict(t.DATE, _to_date))
formats.define("to_number", "text VARCHAR, picture VARCHAR", lambda *args: kernel("postgres_read_number", LOOSE, *args))
