"""The kernels of `strptime` and `try_strptime`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.time_formats import Conversion, codes_in, pieces_of
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.registry import kernel, shown
from sqlmr.runtime.kernels.temporal import gregorian
from sqlmr.runtime.kernels.temporal.batch import Batch
from sqlmr.runtime.kernels.temporal.counts import SECOND, Counts, Mask, modulo, quotient
from sqlmr.runtime.kernels.temporal.reading import (
    ZONE_CHARACTERS,
    ZoneText,
    accepted,
    named_moments,
    offsets_of,
    read_offset,
    timestamps,
)
from sqlmr.runtime.kernels.temporal.scanner import SPACES, Scanner
from sqlmr.runtime.kernels.temporal.strftime import names_for
from sqlmr.runtime.kernels.temporal.vectorize import vectorized, verbatim
from sqlmr.runtime.kernels.temporal.zones import WallClock, Zone, zone_named

# The least and the greatest value of the numbers that do not take all that their digits can spell.
_RANGES = {
    "d": (1, 31),
    "m": (1, 12),
    "j": (1, 366),
    "w": (0, 6),
    "u": (1, 7),
    "U": (0, 53),
    "W": (0, 53),
    "V": (1, 53),
    "H": (0, 23),
    "I": (1, 12),
    "M": (0, 59),
    "S": (0, 59),
}
_WORDS = {"epoch": 0, "infinity": 1}

Fields = dict[str, Counts]


@kernel("strptime", "try_strptime", inline=True, fixed_from=1)
def _strptime(call: Call, text: pl.Expr, written: str | Sequence[str], zone: str = "UTC") -> pl.Expr:
    formats = [written] if isinstance(written, str) else list(written)
    for each in formats:
        if not call.type.is_instant and codes_in(each) & {"z", "Z"}:
            raise DataError(f"The format {shown(each)} has a time zone, so it must be a constant.")

    def parse(batch: Batch, texts: Any) -> Counts:
        start = Scanner.of(texts)
        start.skip(SPACES)
        values, ok = _parse(start.copy(), formats[0], call.type, zone_named(zone))
        for other in formats[1:]:
            if len(rows := np.flatnonzero(~ok)):
                values[rows], ok[rows] = _parse(start.only(rows), other, call.type, zone_named(zone))
        named_moments(start, values, ok, call.type, _WORDS)
        batch.reject(~ok)
        return values

    problem = "{0} does not fit the format " + verbatim(" or ".join(map(shown, formats))) + "."
    return vectorized(parse, [text], [t.VARCHAR], call.type, "ignore", problem if call.name == "strptime" else None)


def _parse(scanner: Scanner, written: str, to: t.Type, zone: Zone) -> tuple[Counts, Mask]:
    """The values, and which rows have one."""
    fields, said = _fields(scanner, written)
    days, nanos, trial = _days(scanner, fields, _day_given_by(written)), _nanos(scanner, fields), Batch((), to)
    if to.is_instant:
        nanos = nanos - offsets_of(scanner, WallClock(days, quotient(nanos, 1000)), said, zone) * 1000
    values = timestamps(trial, days, nanos)
    return values, accepted(trial, scanner, values)


def _fields(scanner: Scanner, written: str) -> tuple[Fields, ZoneText]:
    """The numbers in the texts, by their codes. Codes that give the same field are kept under one of them."""
    zeros, every = np.zeros(len(scanner.ok), np.int64), np.ones(len(scanner.ok), np.bool_)
    fields = {"Y": zeros + 1900, "m": zeros + 1, "d": zeros + 1, "H": zeros, "M": zeros, "S": zeros, "n": zeros}
    said = ZoneText(zeros, ~every, zeros, zeros)
    for piece in pieces_of(written):
        if not scanner.ok.any():
            break
        match piece:
            case str():
                _literal(scanner, piece)
            case Conversion("a" | "A" as code):
                _name(scanner, names_for(code))
            case Conversion("b" | "B" as code):
                fields["m"] = _name(scanner, names_for(code)) + 1
            case Conversion("p"):
                fields["p"] = _name(scanner, ("AM", "PM"))
            case Conversion("z"):
                offsets, has_offset = read_offset(scanner, every)
                scanner.require(has_offset)
                said = said._replace(offsets=offsets, has_offset=has_offset)
            case Conversion("Z"):
                scanner.skip(SPACES)
                starts = scanner.places
                scanner.skip(ZONE_CHARACTERS)
                said = said._replace(starts=starts, stops=scanner.places)
                scanner.require(said.has_name)
            case Conversion("g" | "f" | "n", digits):
                numbers, counts = scanner.digits(digits)
                scanner.require(counts > 0)
                fields["n"] = numbers * (10 ** np.arange(9, -1, -1)).take(counts)
            case Conversion("y"):
                years = scanner.number(2)
                fields["Y"] = years + np.where(years >= 69, 1900, 2000)
            case Conversion(code, digits):
                fields["H" if code == "I" else code] = numbers = scanner.number(digits)
                if code in _RANGES:
                    scanner.require((numbers >= _RANGES[code][0]) & (numbers <= _RANGES[code][1]))
    return fields, said


def _literal(scanner: Scanner, text: str) -> None:
    """A run of spaces matches any run of spaces."""
    for place, character in enumerate(text):
        if character not in SPACES:
            scanner.expect(character)
        elif place == 0 or text[place - 1] not in SPACES:
            scanner.require(scanner.accept(SPACES))
            scanner.skip(SPACES)


def _name(scanner: Scanner, names: tuple[str, ...]) -> Counts:
    """The place of each row's name. Their first three letters tell the names apart."""
    starts = [name[:3] for name in names]
    places = scanner.word(starts, most=len(starts[0]))
    scanner.require(places >= 0)
    for place, name in enumerate(names):
        scanner.expect(name[3:], places == place, any_case=True)
    return places


@functools.lru_cache(maxsize=1024)
def _day_given_by(written: str) -> str | None:
    """The code that decides a text's day: d, j, U, W or V. None if the format has two that exclude each other.

    A month or a day of the month outranks the others, and a plain year outranks an ISO year and week before it.
    """
    way = ""
    for code in (piece.code for piece in pieces_of(written) if isinstance(piece, Conversion)):
        if code in "md" or way == "d":
            way = "d"
        elif code in "Yy":
            way = "Y" if way in ("", "G", "V") else way
        elif code == "G" and way in ("", "V", "Y"):
            way = way or "G"
        elif (code == "V" and way in ("", "G")) or (code in "jUW" and way in ("", "Y")):
            way = code
        elif code in "GVjUW":
            return None
    return {"": "d", "Y": "d", "G": "V"}.get(way, way)


def _days(scanner: Scanner, fields: Fields, way: str | None) -> Counts:
    if way is None or not scanner.ok.any():
        scanner.ok[:] = False
        return fields["d"]
    if way == "d":
        days, exists = gregorian.date_of(fields["Y"], fields["m"], fields["d"])
        scanner.require(exists)
        return days
    if way == "V":
        first_week = gregorian.iso_new_year(fields.get("G", fields["Y"]))
        return first_week + (fields.get("V", 1) - 1) * 7 + fields.get("u", 1) - 1
    new_year = gregorian.new_year(fields["Y"])
    if way == "j":
        days = new_year + fields["j"] - 1
        scanner.require(days < gregorian.new_year(fields["Y"] + 1))
        return days
    first_weekday = int(way == "W")
    first_week = new_year + modulo(first_weekday - gregorian.since_sunday(new_year), 7)
    return first_week + (fields[way] - 1) * 7 + (modulo(fields["w"] - first_weekday, 7) if "w" in fields else 0)


def _nanos(scanner: Scanner, fields: Fields) -> Counts:
    hours = fields["H"]
    if "p" in fields:
        scanner.require(hours <= 12)
        hours = modulo(hours, 12) + fields["p"] * 12
    return ((hours * 60 + fields["M"]) * 60 + fields["S"]) * (1000 * SECOND) + fields["n"]
