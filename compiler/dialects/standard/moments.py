"""Calendar arithmetic, and dates written and read by a constant pattern, given a table of the pattern's codes."""

import itertools
import re
from collections.abc import Iterable, Mapping

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Scalar, bigint, text
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.standard.building import with_variant
from sqlmr.compiler.dialects.table import TableDialect
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.dates import interval_of
from sqlmr.compiler.functions.intervals import UNITS
from sqlmr.compiler.functions.strings import join_texts

# A part of our own `strftime` pattern, or a text that is computed.
Piece = str | Scalar
# The variant of an interval of whole days or months.
OF_DAYS = "of days"

# The codes that MySQL and Trino share. A meaning that does not start with % is a formula over `moment`.
MYSQL_CODES = {
    **{f"%{code}": f"%{code}" for code in "abdfHIjmpSYy%"},
    "%c": "%-m",
    "%e": "%-d",
    "%h": "%I",
    "%i": "%M",
    "%k": "%-H",
    "%l": "%-I",
    "%M": "%B",
    "%s": "%S",
    "%r": "%I:%M:%S %p",
    "%T": "%H:%M:%S",
    "%v": "%V",
    "%W": "%A",
    "%x": "%G",
}


def literal_piece(characters: str) -> str:
    return characters.replace("%", "%%")


def zero_padded(number: Scalar, width: int) -> Scalar:
    return Call("zero_padded", (number, bigint(width)), t.VARCHAR)


def written(moment: Scalar, pieces: Iterable[Piece]) -> Scalar:
    parts: list[Scalar] = []
    for is_pattern, run in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
        own = list(run)
        computed = [piece for piece in own if isinstance(piece, Scalar)]
        parts += [call("strftime", moment, text("".join(map(str, own))))] if is_pattern else computed
    return parts[0] if len(parts) == 1 else unless_null([moment], join_texts(*parts))


def split_pattern(dialect: TableDialect, pattern: str, codes: Mapping[str, str], code: str = "%.?") -> list[str]:
    """The meaning of each part. What matches the regular expression `code` must be in the table."""
    meanings = []
    for found, other in re.findall(f"({code})|(.)", pattern, re.DOTALL):
        if found and found not in codes:
            raise dialect.refusal(f"{found} in a date's pattern")
        meanings.append(codes[found] if found else literal_piece(other))
    return meanings


def formatted(moment: Scalar, meanings: Iterable[str]) -> Scalar:
    is_formula = re.compile(r"[^%].*\bmoment\b")
    return written(moment, [sql(each, moment=moment) if is_formula.match(each) else each for each in meanings])


def reading_pattern(dialect: TableDialect, pattern: str, codes: Mapping[str, str], code: str = "%.?") -> str:
    """Our own pattern for `strptime`. The year must have four digits, since engines differ on the century."""
    readable = {key: own for key, own in codes.items() if re.fullmatch(r"(%-?[YmdHIMSpbBf%][-: ]?)+", own)}
    own = "".join(split_pattern(dialect, pattern, readable, code))
    if "%Y" not in own:
        raise dialect.refusal("A pattern to read by that has no year")
    return own


def last_day_of(period: str, day: Scalar) -> Scalar:
    months = {"month": 1, "quarter": 3, "year": 12}[period]
    return sql(f"(date_trunc('{period}', day) + INTERVAL {months} MONTH)::DATE - 1", day=day)


def shifted(symbol: str, moment: Scalar, span: Scalar) -> Scalar:
    """A date stays one if the interval is of whole days or months."""
    result = call(symbol, moment, span)
    return cast(result, t.DATE) if moment.type == t.DATE and span.type.variant == OF_DAYS else result


def truncated(unit: str, moment: Scalar) -> Scalar:
    """Of the same type. A week starts on Monday."""
    if moment.type == t.TIME:
        return cast(call("date_trunc", unit, sql("DATE '2000-01-01' + time", time=moment)), t.TIME)
    return cast(call("date_trunc", unit, moment), moment.type)


def span_of(unit: str, count: Scalar) -> Scalar:
    """An interval, with a variant that tells whether it keeps a date a date."""
    return with_variant(folded(interval_of(unit, count)), "" if UNITS[unit].micros else OF_DAYS)


def whole_units_between(unit: str, start: Scalar, end: Scalar) -> Scalar:
    """Of a unit that has a fixed length, cut towards zero."""
    size = UNITS[unit].days * t.DAY_MICROS + UNITS[unit].micros
    return sql(f"(epoch_us(b) - epoch_us(a)) // {size}", a=start, b=end)


def rounded_moment(moment: Scalar, places: int) -> Scalar:
    """To so many decimal places of a second, with a half going up."""
    unit = 10 ** (6 - places)
    formula = f"moment + to_microseconds({unit // 2} - (microsecond(moment) + {unit // 2}) % {unit})"
    return moment if places >= 6 else sql(formula, moment=moment)
