"""Decides from the evidence how each column of text is read, and says so where the file does not settle it."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.casts import mix
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.from_text import from_text
from sqlmr.runtime.kernels.registry import shown
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.evidence import RIVALS, Evidence, Place
from sqlmr.runtime.sources.text.spellings import MISSING, Spelling, spellings


@dataclass(frozen=True)
class Reading:
    """How one file's column is read. `spelling` is None for text, or for a column with no values.

    `doubt` is an error for whoever reads it as other than text, and `error` for whoever has not asked for text.
    `is_long` says that a DOUBLE would round its values.
    """

    spelling: int | None
    type: Type
    doubt: str = ""
    remark: str = ""
    error: str = ""
    is_long: bool = False


def common_type(first: Type, second: Type, *, is_long: bool) -> Type:
    """The type that holds the values of both: VARCHAR, if no other does."""
    kinds = {first, second} - {t.NULL}
    mixed = None if t.BOOLEAN in kinds and len(kinds) > 1 else mix(first, second)
    return t.VARCHAR if not mixed or (is_long and mixed.is_float) else mixed


def spellings_for(options: Options) -> tuple[Spelling, ...]:
    return spellings(options.dateformat, options.timestampformat, options.thousands)


def no_evidence(options: Options, wanted: Callable[[Spelling], bool] = lambda spelling: True) -> Evidence:
    """The spellings that the options leave."""
    barred = {RIVALS[convention] for convention in _given_conventions(options) & {"point", "comma"}}
    own = enumerate(spellings_for(options))
    return Evidence(tuple(n for n, each in own if each.convention not in barred and wanted(each)))


def _given_conventions(options: Options) -> set[str]:
    marks = {".": "point", ",": "comma"}
    given = {marks.get(options.decimal_separator or "") or RIVALS.get(marks.get(options.thousands or "", ""), "")}
    if options.thousands == "" and not options.decimal_separator:
        given.add("point")
    for format in filter(None, [options.dateformat, options.timestampformat]):
        if first := re.match("%-?([dm])", format):
            given.add("day first" if first[1] == "d" else "month first")
    return given - {""}


def conventions_shown(columns: Sequence[Evidence], options: Options) -> set[str]:
    """Those that some column can only be read by."""
    own = spellings_for(options)
    clear = [own[each.fits[0]] for each in columns if each.fits and "value" in each.seen and not each.rival(own)]
    return {each.convention for each in clear if each.convention and not each.type.is_integer} | _given_conventions(
        options
    )


def reading_of(
    name: str,
    evidence: Evidence,
    options: Options,
    conventions: Collection[str],
    separator: str,
    where: Callable[[Place], str],
) -> Reading:
    own, seen = spellings_for(options), evidence.seen
    if evidence.fits and "value" not in seen:
        return Reading(None, t.NULL)
    if not evidence.fits or "unbracketed" not in seen:
        if "misfit" not in seen or (seen["misfit"] == seen["value"] and not re.search("[0-9]", seen["value"].text)):
            return Reading(None, t.VARCHAR)
        place, text = seen["misfit"]
        return Reading(None, t.VARCHAR, remark=f'The column "{name}" is text because {where(place)} has {shown(text)}.')
    first, rival = own[evidence.fits[0]], evidence.rival(own)
    if first.name == "whole, comma" and separator == "," and "comma" not in conventions:
        return Reading(None, t.VARCHAR)  # as likely an IP address or a version
    if first.name.startswith("dotted, short") and separator != ";":
        return Reading(None, t.VARCHAR)
    witness = seen.get("marked" if first.type.is_numeric else "swappable")
    if rival is None or witness is None:
        return Reading(evidence.fits[0], first.type, is_long=first.name in ("long", "huge", "exact"))
    favoured = [each for each in (first, rival) if each.convention in conventions]
    if len(favoured) == 1:
        return Reading(own.index(favoured[0]), favoured[0].type)
    if first.type.is_numeric and _is_customary(witness.text, separator, seen):
        return Reading(own.index(first), first.type)
    doubt = (
        f'The column "{name}" is ambiguous: {where(witness.place)} has {shown(witness.text)}, and no other value says '
    )
    return Reading(own.index(first), first.type, doubt + _choices(first, witness.text))


def _is_customary(number: str, separator: str, seen: Collection[str]) -> bool:
    """Semicolons go with decimal commas. And who writes 1.500 for one and a half does not write 20 for twenty."""
    if "," in number:
        return separator == ","
    return separator != ";" and not ("zero-ended" in seen and "bare" in seen)


def _choices(spelling: Spelling, text: str) -> str:
    if spelling.type.is_numeric:
        return "whether that marks thousands or a fraction. Give the option decimal_separator = '.' or ','."
    mark, year = "/" if "/" in text else "-", "%y" if "short" in spelling.name else "%Y"
    formats = " or ".join(repr(mark.join([*order, year])) for order in (("%d", "%m"), ("%m", "%d")))
    return f"whether the day or the month comes first. Give the option dateformat = {formats}."


def converted(text: pl.Expr, reading: Reading, options: Options, to: Type) -> pl.Expr:
    """NULL for a text that is no value of that type."""
    spelling = None if reading.spelling is None else spellings_for(options)[reading.spelling]
    if to == t.VARCHAR:
        return text
    if reading.type == t.NULL:
        return pl.when(text.is_null()).then(pl.lit(None, dtype_of(to)))
    if spelling is None:
        return from_text(_as_options_say(text, options, to), to)
    return spelling.convert(text) if spelling.type == to and not to.zone else from_text(spelling.standard(text), to)


def _as_options_say(text: pl.Expr, options: Options, to: Type) -> pl.Expr:
    """Respells, as CAST reads them, the values of a declared column whose other values fit no spelling."""
    own = spellings_for(options)
    if to.is_numeric:
        given = [each for each in own if each.name == f"fraction, {each.convention}"]
        given = [each for each in given if each.convention in _given_conventions(options)]
        standard = text
        if given and given[0].convention == "comma":
            standard = pl.when(~text.str.contains(".", literal=True)).then(text.str.replace(",", ".", literal=True))
    else:
        given = [each for each in own if each.name == "given" and (to == t.DATE or to.is_timestamp)]
        standard = text
    for each in given:
        standard = pl.when(text.str.contains(f"^(?:{each.pattern})$")).then(each.standard(text)).otherwise(standard)
    return standard


def is_missing(text: pl.Expr) -> pl.Expr:
    return text.is_null() | text.str.contains(f"^(?:{MISSING})$")


def declared_types(names: Sequence[str], options: Options) -> dict[str, Type]:
    """Those of the columns that the options give a type."""
    given = {key.lower() if isinstance(key, str) else key: kind for key, kind in (*options.columns, *options.types)}
    found = {name: given.get(name.lower()) or given.get(place) for place, name in enumerate(names)}
    return {name: kind for name, kind in found.items() if kind}
