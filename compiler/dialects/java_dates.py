"""The patterns of Java's DateTimeFormatter as Spark takes them, and the functions that write and read times by one."""

import functools
import re
from typing import NamedTuple

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Literal, Scalar, text
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.functions import call, session
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.compiler.time_zones import fixed_offset, zone_named
from sqlmr.errors import BindError, UnsupportedError

# How often each letter may be repeated.
_LONGEST = {
    **dict.fromkeys("aF", 1),
    **dict.fromkeys("dhHkKmsV", 2),
    "D": 3,
    **dict.fromkeys("GMLQqEzO", 4),
    **dict.fromkeys("XxZ", 5),
    "y": 6,
    "S": 9,
}
_STRFTIME = {
    "yy": "%y",
    "M": "%-m",
    "MM": "%m",
    "MMM": "%b",
    "MMMM": "%B",
    "d": "%-d",
    "dd": "%d",
    "D": "%-j",
    "DDD": "%j",
    "H": "%-H",
    "HH": "%H",
    "h": "%-I",
    "hh": "%I",
    "m": "%-M",
    "mm": "%M",
    "s": "%-S",
    "ss": "%S",
    "a": "%p",
    "E": "%a",
    "EE": "%a",
    "EEE": "%a",
    "EEEE": "%A",
    "SSS": "%g",
    "SSSSSS": "%f",
    "yyyy": "%Y",
}
_NUMBERS = {
    "y": "if(year(local) > 0, year(local), 1 - year(local))",
    "D": "dayofyear(local)",
    "F": "(day(local) - 1) % 7 + 1",
    "k": "if(hour(local) = 0, 24, hour(local))",
    "K": "hour(local) % 12",
    "Q": "quarter(local)",
}
_WORDS = {
    **dict.fromkeys(("G", "GG", "GGG"), "if(year(local) > 0, 'AD', 'BC')"),
    "GGGG": "if(year(local) > 0, 'Anno Domini', 'Before Christ')",
    "QQQ": "'Q' || quarter(local)",
    "QQQQ": "['1st', '2nd', '3rd', '4th'][quarter(local)] || ' quarter'",
}


class Field(NamedTuple):
    letter: str
    width: int


class Optional(NamedTuple):
    """The start or the end of a section in brackets."""

    opens: bool


Piece = str | Field | Optional


@functools.lru_cache(maxsize=1024)
def pieces_of(pattern: str) -> tuple[Piece, ...]:
    pieces: list[Piece] = []
    for found in re.finditer(r"(?s)'((?:[^']|'')*)'|(([A-Za-z])\3*)|.", pattern):
        if found[1] is not None:
            pieces.append(found[1].replace("''", "'") or "'")
        elif found[2]:
            pieces.append(_field(found[2], pattern))
        elif found[0] in "'{}#":
            raise BindError(f"The date pattern {pattern[:80]!r} has a stray {found[0]}.")
        else:
            pieces.append(Optional(found[0] == "[") if found[0] in "[]" else found[0])
    return tuple(pieces)


def _field(letters: str, pattern: str) -> Field:
    letter = letters[0]
    if letter in "YWwuec":
        raise BindError(f"The letter {letter} of the date pattern {pattern[:80]!r} counts by weeks. Use extract.")
    if len(letters) > _LONGEST.get(letter, 0) or letters in ("V", "OO", "OOO"):
        raise BindError(f"{letters} means nothing in the date pattern {pattern[:80]!r}.")
    return Field({"L": "M", "q": "Q"}.get(letter, letter), len(letters))


def java_zone(name: str) -> str | None:
    """Our name for one of Java's zones, which may be a bare offset; None if there is no such zone."""
    if found := re.fullmatch(r"(?:UTC|GMT|UT)?([+-])(\d\d?)(?::?(\d\d)(?::?(\d\d))?|:(\d))?", name):
        hours, minutes, seconds = int(found[2]), int(found[3] or found[5] or 0), int(found[4] or 0)
        is_near = hours * 3600 + minutes * 60 + seconds <= 18 * 3600
        return zone_named(f"GMT{found[1]}{hours:02}:{minutes:02}:{seconds:02}") if is_near else None
    return zone_named("UTC" if name in ("Z", "UT") else name)


def instant_of(local: Scalar, zone: Scalar) -> Scalar:
    """Of a local time that occurs twice Java takes the first, and our `timezone` the second."""
    second = call("timezone", zone, local)
    if isinstance(zone, Literal) and (zone.value is None or fixed_offset(zone.value) is not None):
        return second
    day = Literal(t.Interval(micros=t.DAY_MICROS), t.INTERVAL)
    first = call("+", call("timezone", zone, call("-", local, day)), day)
    return when(logic.compare("=", call("timezone", zone, first), local), first, second)


def formatted(moment: Scalar, pattern: str) -> Scalar:
    """A TIMESTAMP or a TIMESTAMPTZ as text. Neighbouring pieces that `strftime` has go to it together."""
    local, parts, run = cast(moment, t.TIMESTAMP), list[Scalar](), ""
    for piece in pieces_of(pattern):
        if isinstance(piece, str):
            run += piece.replace("%", "%%")
        elif isinstance(piece, Field) and piece.letter * piece.width in _STRFTIME:
            run += _STRFTIME[piece.letter * piece.width]
        elif isinstance(piece, Field):
            parts += [*([call("strftime", local, run)] if run else []), _field_text(piece, local, moment)]
            run = ""
    parts += [call("strftime", local, run)] if run else []
    whole = parts[0] if len(parts) == 1 else join_texts(*parts)
    return logic.only_if(logic.is_not_null(moment), whole) if len(parts) != 1 or not run else whole


def _field_text(field: Field, local: Scalar, moment: Scalar) -> Scalar:
    letter, count = field
    if letter * count in _WORDS:
        return sql(_WORDS[letter * count], local=local)
    if letter in _NUMBERS:
        digits = sql(f"({_NUMBERS[letter]})::VARCHAR", local=local)
        return sql(f"repeat('0', {count} - length(digits)) || digits", digits=digits)
    if letter == "S":
        return sql(f"left(strftime(local, '%f') || '000', {count})", local=local)
    zone = session.current().zone
    if letter == "V" or (letter == "z" and zone == "UTC"):
        return text("Coordinated Universal Time" if count == 4 else zone)
    if letter == "z":
        raise UnsupportedError("The letter z of a date pattern is only supported in UTC. Use VV or XXX.")
    return _offset_text(field, sql("timezone(moment)", moment=cast(moment, t.TIMESTAMPTZ)))


def _offset_text(field: Field, seconds: Scalar) -> Scalar:
    letter, count = {("Z", 4): ("O", 4), ("Z", 5): ("X", 5)}.get(field, ("x", 2) if field.letter == "Z" else field)
    sign, minutes = "if(seconds < 0, '-', '+')", "printf('%02d', abs(seconds) // 60 % 60)"
    hours = "(abs(seconds) // 3600)::VARCHAR" if (letter, count) == ("O", 1) else "printf('%02d', abs(seconds) // 3600)"
    colon = "':'" if letter == "O" or count in (3, 5) else "''"
    rest = f"if(seconds % 3600 = 0, '', {colon} || {minutes})" if count == 1 else f"{colon} || {minutes}"
    offset = f"{sign} || {hours} || {rest}"
    spellings = {"O": f"'GMT' || if(seconds = 0, '', {offset})", "X": f"if(seconds = 0, 'Z', {offset})", "x": offset}
    return sql(spellings[letter], seconds=seconds)


def parsed(value: Scalar, pattern: str | None, result: t.Type) -> Scalar:
    """Text as a DATE, a TIMESTAMP or a TIMESTAMPTZ; NULL where it does not fit. With no pattern, as Spark casts it."""
    if refused := next((p for p in pieces_of(pattern or "") if isinstance(p, Field) and p.letter in "EFQ"), None):
        raise BindError(f"The letter {refused.letter} of a date pattern can be written but not read.")
    zone = text(session.current().zone)
    if pattern is None:
        return Call("spark_read_time", (value, zone), result)
    return Call("java_read_time", (value, zone, text(pattern)), result)
