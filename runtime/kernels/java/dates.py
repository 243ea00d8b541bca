"""Reads dates and timestamps by Java's patterns, and as Spark's casts do. A regular expression finds the fields."""

import functools
from collections.abc import Iterator

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, text
from sqlmr.compiler.dialects.java_dates import Field, Optional, Piece, instant_of, java_zone, pieces_of
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.lambdas import evaluated
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, patched
from sqlmr.runtime.kernels.temporal import gregorian

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_ZONE = r"[A-Za-z]{1,5}(?:[+-][0-9:]+)?|[A-Za-z]+(?:/[A-Za-z_+0-9-]+)+|[+-][0-9]{2}:[0-9]{2}(?::[0-9]{2})?"
_OFFSETS = {1: r"[0-9]{2}(?:[0-9]{2})?", 2: "[0-9]{4}", 3: "[0-9]{2}:[0-9]{2}"}
_OFFSETS |= {4: "[0-9]{4}(?:[0-9]{2})?", 5: "[0-9]{2}:[0-9]{2}(?::[0-9]{2})?"}
_BLANKS = "".join(map(chr, [*range(33), 127]))
_DAY = r"(?<y>[+-]?[0-9]{{4,{}}})(?:-(?<M>[0-9]{{1,2}})(?:-(?<d>[0-9]{{1,2}}){})?)?"
_CLOCK = r"(?:[ T](?<H>[0-9]{1,2})(?::(?<m>[0-9]{1,2})(?::(?<s>[0-9]{1,2})(?:\.(?<S>[0-9]*))?(?<V>[^0-9.].*)?)?)?)?"
_CAST_TO_DATE = "^" + _DAY.format(7, "(?s:[ T].*)?") + "$"
_CAST_TO_TIMESTAMP = "^" + _DAY.format(6, _CLOCK) + "$"
_USUAL = {t.DATE: ("%Y-%m-%d", 10), t.TIMESTAMP: ("%Y-%m-%d %H:%M:%S", 19), t.TIMESTAMPTZ: ("%Y-%m-%d %H:%M:%S", 19)}
_RANGES = {"H": (0, 23), "k": (1, 24), "h": (1, 12), "K": (0, 11), "m": (0, 59), "s": (0, 59), "D": (1, 366)}
_FARTHEST_YEAR = 290_000


@kernel("spark_read_time")
def _cast(call: Call, value: pl.Expr, zone: pl.Expr) -> pl.Expr:
    def thoroughly(texts: pl.Series) -> pl.Series:
        fields = texts.str.strip_chars(_BLANKS).str.extract_groups(
            _CAST_TO_DATE if call.type == t.DATE else _CAST_TO_TIMESTAMP
        )
        return _times(fields.struct.unnest(), fields.struct.field("y").is_not_null(), call)

    def read(texts: pl.Series) -> pl.Series:
        """The usual spelling is read by Polars, which would also take a 60th second."""
        layout, size = _USUAL[call.type]
        is_usual = (pl.col("x").str.len_bytes() == size) & pl.col("x").str.contains(
            r"^[0-9]{4}-[0-9-]{5}(?: [0-9:]{6}[0-5][0-9])?$"
        )
        local = now(
            texts, pl.when(is_usual).then("x").str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        )
        usual = _in_zone(local, constant_at(call, 1)) if call.type == t.TIMESTAMPTZ else local.cast(dtype_of(call.type))
        return patched(usual, usual.is_null() & texts.is_not_null(), thoroughly, texts)

    return in_batches([value], call.type, read)


@kernel("java_read_time")
def _by_pattern(call: Call, value: pl.Expr, zone: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    regex = "(?i)^(?<all>{})$".format("".join(_regex_of(pieces_of(constant_at(call, 2)))))

    def read(texts: pl.Series) -> pl.Series:
        groups = texts.str.extract_groups(regex).struct.unnest()
        fields: dict[str, pl.Series] = {}
        is_good = groups["all"].is_not_null()
        for group in groups.get_columns()[1:]:  # a field that is given twice must agree with itself
            name, found = _as_field(group)
            is_good &= (fields.get(name, found) == found).fill_null(True)
            fields[name] = fields.get(name, found).fill_null(found)
        return _times(pl.DataFrame(fields or {"all": groups["all"]}), is_good, call)

    return in_batches([value], call.type, read)


def _regex_of(pieces: tuple[Piece, ...]) -> Iterator[str]:
    depth = 0
    for place, piece in enumerate(pieces):
        if isinstance(piece, Optional):
            depth += 1 if piece.opens else -1
            yield "(?:" if piece.opens else ")?"
        elif isinstance(piece, Field):
            yield f"(?<{piece.letter}{piece.width}_{place}>{_field_regex(piece)})"
        else:
            yield "".join(rf"\x{{{ord(character):X}}}" for character in piece)
    yield ")?" * depth


def _field_regex(field: Field) -> str:
    match field:
        case ("y", 2):
            return "[0-9]{2}"
        case ("y", count):
            return f"[+-]?[0-9]{{{count},7}}" if count < 4 else f"[0-9]{{{count}}}|[+-][0-9]{{{count},7}}"
        case ("M", 3 | 4 as count):
            return "|".join(month[:3] if count == 3 else month for month in _MONTHS)
        case ("S", count):
            return f"[0-9]{{1,{count}}}"
        case ("D", count):
            return f"[0-9]{{{count},3}}"
        case ("a", _):
            return "[AP]M"
        case ("G", count):
            return "Anno Domini|Before Christ" if count == 4 else "AD|BC"
        case ("V" | "z", _):
            return _ZONE
        case ("O", _) | ("Z", 4):
            return "GMT(?:[+-][0-9]{1,2}(?::[0-9]{2})?)?"
        case ("X" | "x" | "Z" as letter, count):
            digits = _OFFSETS[2 if letter == "Z" and count < 4 else count]
            return f"Z|[+-]{digits}" if letter == "X" or field == ("Z", 5) else f"[+-]{digits}"
    return "[0-9]{2}" if field.width == 2 else "[0-9]{1,9}"


def _as_field(group: pl.Series) -> tuple[str, pl.Series]:
    """A group under its field's letter, with words as numbers."""
    letter, count = group.name[0], int(group.name[1])
    if letter == "M" and count > 2:
        numbers = {month[:3]: str(number) for number, month in enumerate(_MONTHS, 1)}
        return letter, group.str.head(3).str.to_lowercase().replace(numbers)
    if letter in "aG":
        return letter, group.str.contains("(?i)^[PB]").cast(pl.Int8).cast(pl.String)
    return ("V" if letter in "zOXxZ" else letter), "20" + group if (letter, count) == ("y", 2) else group


def _times(fields: pl.DataFrame, is_good: pl.Series, call: Call) -> pl.Series:
    """From the texts of the fields that there are. Those that are missing are as on 1970-01-01 at midnight."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False) if name in fields.columns else pl.lit(None, pl.Int64)

    half_day = pl.coalesce(number("h") % 12, number("K"))
    hour = pl.coalesce(number("H"), number("k") % 24, half_day.fill_null(0) + 12 * number("a").fill_null(0))
    fraction = pl.col("S").str.head(6).str.pad_end(6, "0").cast(pl.Int64) if "S" in fields.columns else number("S")
    seconds = (hour * 60 + number("m").fill_null(0)) * 60 + number("s").fill_null(0)
    year = pl.when(number("G") == 1).then(1 - number("y")).otherwise(number("y")).fill_null(1970)
    checks = [number(name).is_between(*ends).fill_null(True) for name, ends in _RANGES.items()]
    checks += [year.abs() < _FARTHEST_YEAR, ((hour >= 12) == (number("a") == 1)).fill_null(True)]
    rows = fields.with_columns(
        years=year.clip(-_FARTHEST_YEAR, _FARTHEST_YEAR),
        months=number("M").fill_null(1),
        days=number("d").fill_null(1),
        micros=seconds * 1_000_000 + fraction.fill_null(0),
        is_good=pl.all_horizontal(checks),
    )
    years, months, days = (rows[name].to_numpy() for name in ("years", "months", "days"))
    dates, exists = gregorian.date_of(years, np.clip(months, 0, 13), days)
    if "D" in fields.columns:
        within = now(rows, number("D"))
        counted = gregorian.new_year(years) + within.fill_null(1).to_numpy() - 1
        is_counted = within.is_not_null().to_numpy()
        agrees = [
            rows[n].is_null().to_numpy() | (part(counted) == given)
            for n, part, given in (("M", gregorian.month, months), ("d", gregorian.day, days))
            if n in fields.columns
        ]
        exists = np.where(is_counted, np.all([gregorian.year(counted) == years, *agrees], axis=0), exists)
        dates = np.where(is_counted, counted, dates)
    rows = rows.with_columns(
        date=pl.Series(dates, dtype=pl.Int64), is_good=rows["is_good"] & is_good & pl.Series(exists)
    )
    if call.type == t.DATE:
        return now(rows, pl.when("is_good").then("date").cast(pl.Int32).cast(pl.Date))
    local = now(rows, pl.when("is_good").then(pl.col("date") * t.DAY_MICROS + pl.col("micros")).cast(pl.Datetime("us")))
    return _with_zones(local, fields["V"] if "V" in fields.columns else None, call)


def _with_zones(local: pl.Series, zones: pl.Series | None, call: Call) -> pl.Series:
    """A TIMESTAMP drops the zone that a text names, but that must exist."""
    result = _in_zone(local, constant_at(call, 1)) if call.type == t.TIMESTAMPTZ else local
    for written in [] if zones is None else zones.drop_nulls().unique():
        assert zones is not None
        zone, rows = java_zone(written.strip()), (zones == written).fill_null(False)
        if zone is None:
            result = result.zip_with(~rows, result.clear(1))
        elif call.type == t.TIMESTAMPTZ:
            result = patched(result, rows, functools.partial(_in_zone, zone=zone), local)
    return result


def _in_zone(local: pl.Series, zone: str) -> pl.Series:
    column = Column("local", t.TIMESTAMP)
    return evaluated(local.to_frame(name_of(column)), instant_of(column, text(zone)))
