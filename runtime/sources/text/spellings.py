"""The ways in which text spells numbers, dates and truth values.

A pattern is exact: every text that fits it converts. It is valid in both Python's and Polars' syntax, and writes
a comma as `\\x2c`, so that a caller can take the commas out.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import BindError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.from_text import from_text

COMMA = r"\x2c"
# What stands for no value in a column that is not text. In a column of fractions, NaN is a value.
MISSING = (
    r"(?:[Nn]\.?/?[Aa]\.?|#N/A|#NA|<NA>|NULL|[Nn]ull|\(null\)|NONE|[Nn]one|nil|N[Aa][NT]|-?nan|--?|\u2013|\u2014|[?.])?"
)

_SHORT = "(?:0|[1-9][0-9]{0,14})"  # a DOUBLE holds these exactly
_SIGNED = rf"(?:-?{_SHORT}|\+(?:0|[1-9][0-9]{{0,5}}))"  # with more digits, a plus makes a phone number
_BIG = "[1-9][0-9]{15,17}|[1-8][0-9]{18}|9[01][0-9]{17}|92[01][0-9]{16}|922[0-2][0-9]{15}|9223[0-2][0-9]{14}"
_LIMITS = "9223372036854775807|-9223372036854775808"
_EXPONENT = "[eE](?:-[0-9]{1,3}|\\+?(?:[0-2]?[0-9]{1,2}|30[0-8]))"
_SPACES = "[ \u00a0\u202f'\u2019]"
_MONTHS = "january february march april may june july august september october november december"
_YEAR = "[12][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9]|[3-9][0-9]{3}"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_CLOCK = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
_HALF_DAY = r"(?:0?[1-9]|1[0-2]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)? ?[AaPp][Mm]"
_ZONE = " ?(?:Z|UTC|[+-][01][0-9](?::?[0-5][0-9])?)"
_DATE_LIKE = re.compile(r"^\w+[-/. ]+\w+[-/., ]+[0-9]{2}|^[0-9]+[-/.][0-9]+[-/.][0-9]|^[0-9]+:[0-9]{2}")
_FORMAT_CODES = {
    **{f"%{code}": f"{{{key}}}" for code, key in zip("dmYybB", "dmYybb", strict=True)},
    "%H": "(?:[01]?[0-9]|2[0-3])",
    "%I": "(?:0?[1-9]|1[0-2])",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
    "%f": "[0-9]+",
    "%p": "[AaPp][Mm]",
    "%a": "[A-Za-z]+",
    "%A": "[A-Za-z]+",
}

Change = Callable[[pl.Expr], pl.Expr]


@dataclass(frozen=True)
class Spelling:
    """`standard` respells a text as CAST reads it, and `quick` is a faster way to its value.

    `convention` is one side of a question that other spellings answer differently, such as what a comma means.
    """

    name: str
    type: Type
    pattern: str
    convention: str | None = None
    standard: Change = lambda text: text
    quick: Change | None = None

    def convert(self, text: pl.Expr) -> pl.Expr:
        if self.quick:
            return self.quick(text)
        if self.type.is_integer or self.type.is_float:
            return self.standard(text).cast(dtype_of(self.type), strict=False)
        return from_text(self.standard(text), self.type)

    def fits(self, text: str) -> bool:
        """The patterns of dates are long, so they are not compiled for a text that is plainly none."""
        return bool((not self._is_temporal or _DATE_LIKE.search(text)) and self._compiled.fullmatch(text))

    @functools.cached_property
    def _is_temporal(self) -> bool:
        return not (self.type.is_numeric or self.type == t.BOOLEAN or self.name == "given")

    @functools.cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


def _fraction(point: str, whole: str = "(?:0|[1-9][0-9]{0,15})") -> str:
    number = f"{whole}?{point}[0-9]+|{whole}{point}"
    return f"[+-]?(?:{number})(?:{_EXPONENT})?|{_SIGNED}(?:{_EXPONENT})?"


def _plain_numbers() -> list[Spelling]:
    special = "[+-]?(?:[Ii]nf|INF|[Ii]nfinity)"
    return [
        Spelling("whole", t.BIGINT, _SIGNED),
        Spelling("long", t.BIGINT, f"{_SIGNED}|-?(?:{_BIG})|{_LIMITS}"),
        Spelling("huge", t.HUGEINT, f"{_SIGNED}|-?[1-9][0-9]{{15,37}}"),
        Spelling("fraction", t.DOUBLE, f"{_fraction('[.]')}|{special}", "point"),
        Spelling("exact", t.decimal(38, 10), "-?(?:0|[1-9][0-9]{0,27})(?:[.][0-9]{1,10})?", "point"),
        Spelling("vast", t.DOUBLE, _fraction("[.]", "(?:0|[1-9][0-9]{0,99})"), "point"),
    ]


def _dressed_numbers(convention: str, point: str, mark: str, thousands: str | None) -> list[Spelling]:
    """With thousands marks, a decimal comma, or the minus of typographers or accountants.

    `thousands` is the only mark that the options allow, if they name one.
    """

    def undressed(text: pl.Expr) -> pl.Expr:
        digits = text.str.replace_all(f"{mark}|{_SPACES}", "").str.replace(point, ".")
        return digits.str.replace(r"^\((.+)\)$|^\u2212(.+)$|^(.+)-$", "-${1}${2}${3}")

    def signed(number: str) -> str:
        return rf"[-\u2212]?(?:{number})|\((?:{number})\)|(?:{number})-"

    marks = {None: [mark, _SPACES], "": [], " ": ["[ \u00a0\u202f]"], "'": ["['\u2019]"]}.get(thousands, [mark])
    groups = [f"[1-9][0-9]{{0,2}}(?:{each}[0-9]{{3}}){{1,4}}" for each in marks]
    lakhs = [f"[1-9][0-9]?(?:{mark}[0-9]{{2}}){{1,5}}{mark}[0-9]{{3}}"] if mark in marks else []
    whole = "|".join([*groups, *lakhs, _SHORT])
    fraction = f"{signed(f'(?:{whole})(?:{point}[0-9]+)?')}|{_fraction(point)}"
    return [
        Spelling(f"whole, {convention}", t.BIGINT, signed(whole), convention, undressed),
        Spelling(f"fraction, {convention}", t.DOUBLE, fraction, convention, undressed),
    ]


def _wide_numbers() -> list[Spelling]:
    """As East Asian keyboards type them."""

    def narrowed(text: pl.Expr) -> pl.Expr:
        return text.str.normalize("NFKC")

    whole = "[-\uff0d]?(?:[0\uff10]|[1-9\uff11-\uff19][0-9\uff10-\uff19]{0,14})"
    return [
        Spelling("wide whole", t.BIGINT, whole, None, narrowed),
        Spelling("wide fraction", t.DOUBLE, f"{whole}(?:[.\uff0e][0-9\uff10-\uff19]+)?", "point", narrowed),
    ]


def _calendar(layout: str, *, zero: str = "0?") -> str:
    """The days that exist. The layout has d, m or b for a month's name, and Y or y, each in braces."""

    def months(*numbers: int) -> dict[str, str]:
        names = [_MONTHS.split()[n - 1] for n in numbers]
        return {
            "m": "|".join(f"{zero}{n}" if n < 10 else str(n) for n in numbers),
            "b": f"(?i:{'|'.join(f'{name}|{name[:3]}' for name in names)})",
        }

    years = {"Y": _YEAR, "y": "[0-9]{2}"}
    leap_years = {"Y": f"[0-9]{{2}}{_FOURTH}|{_FOURTH}00", "y": f"00|{_FOURTH}"}
    cases = [
        {"d": f"{zero}[1-9]|1[0-9]|2[0-8]", **months(*range(1, 13)), **years},
        {"d": "29|30", **months(1, *range(3, 13)), **years},
        {"d": "31", **months(1, 3, 5, 7, 8, 10, 12), **years},
        {"d": "29", **months(2), **leap_years},
    ]
    return "|".join(layout.format_map({key: f"(?:{value})" for key, value in case.items()}) for case in cases)


def _as_iso(text: pl.Expr, layout: str) -> pl.Expr:
    order = re.findall(r"\{(.)\}", layout)
    word = "([0-9]+|[A-Za-z]+)"
    parts = text.str.extract_groups(f"^{'[^0-9A-Za-z]+'.join([word] * 3)}(?:{COMMA}?[ T](.+))?$").struct
    field = {key: parts[place] for place, key in enumerate(order)}
    year = field.get("Y")
    if year is None:
        year = pl.when(field["y"] < "69").then(pl.lit("20")).otherwise(pl.lit("19")) + field["y"]
    month = field.get("m")
    if month is None:
        numbers = {name[:3]: str(number) for number, name in enumerate(_MONTHS.split(), 1)}
        month = field["b"].str.head(3).str.to_lowercase().replace_strict(numbers, default=None)
    return pl.concat_str(
        year, pl.lit("-"), month, pl.lit("-"), field["d"], pl.lit(" "), _as_clock(parts[3]).fill_null("")
    )


def _as_clock(text: pl.Expr) -> pl.Expr:
    parts = text.str.extract_groups("^([0-9]+)(:.*?) ?([AaPp])[Mm]$").struct
    hour = parts[0].cast(pl.Int32) % 12 + 12 * (parts[2].str.to_lowercase() == "p").cast(pl.Int32)
    return pl.coalesce(hour.cast(pl.String) + parts[1], text)


def _dates(name: str, layout: str, convention: str | None = None, zero: str = "0?") -> list[Spelling]:
    days = _calendar(layout, zero=zero)
    clocks = {t.DATE: "", t.TIMESTAMP: f"(?:{COMMA}?[ T](?:{_CLOCK}|{_HALF_DAY}))?"}

    standard = functools.partial(_as_iso, layout=layout)
    return [
        Spelling(f"{name} {kind}", kind, f"(?:{days}){clock}", convention, standard) for kind, clock in clocks.items()
    ]


def _iso_dates() -> list[Spelling]:
    days = _calendar("{Y}-{m}-{d}", zero="0")

    def moment(text: pl.Expr) -> pl.Expr:
        return text.str.replace("T", " ", literal=True).str.to_datetime(
            "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
        )

    seconds = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
    zoned = f"(?:{days})(?:[ T]{_CLOCK}(?:{_ZONE})?)?"
    return [
        Spelling("date", t.DATE, days, quick=lambda text: text.str.to_date("%Y-%m-%d", strict=False, cache=False)),
        Spelling("timestamp", t.TIMESTAMP, f"(?:{days})[ T]{seconds}", quick=moment),
        *_dates("year first", "{Y}[-/.]{m}[-/.]{d}"),
        Spelling("zoned", t.TIMESTAMPTZ, zoned),
    ]


def _given(format: str, kind: Type) -> Spelling:
    """The spelling of a strptime format."""

    def translated(part: str) -> str:
        if part.startswith("%") and part.replace("-", "") not in _FORMAT_CODES:
            raise BindError(f"A date format cannot have {part}. It can have {' '.join(_FORMAT_CODES)}.")
        return _FORMAT_CODES.get(part.replace("-", "")) or (part if part.isalnum() else f"\\u{ord(part):04x}")

    def standard(text: pl.Expr) -> pl.Expr:
        return text.str.to_datetime(format.replace(".%f", "%.f"), time_unit="us", strict=False).cast(pl.String)

    layout = "".join(map(translated, re.findall("%-?.?|.", format)))
    is_tight = re.search("%.%", format) is not None
    return Spelling("given", kind, _calendar(layout, zero="0" if is_tight else "0?"), None, standard)


@functools.cache
def spellings(
    date_format: str | None = None, timestamp_format: str | None = None, thousands: str | None = None
) -> tuple[Spelling, ...]:
    """Of those that a column fits, the first is taken."""
    formats = {t.DATE: date_format, t.TIMESTAMP: timestamp_format}
    return (
        *[_given(format, kind) for kind, format in formats.items() if format],
        *_plain_numbers(),
        *_dressed_numbers("point", "[.]", COMMA, thousands),
        *_dressed_numbers("comma", COMMA, "[.]", thousands),
        *_wide_numbers(),
        Spelling("truth", t.BOOLEAN, "true|false|True|False|TRUE|FALSE"),
        *_iso_dates(),
        *_dates("dotted", "{d}[.]{m}[.]{Y}"),
        *_dates("dotted, short", "{d}[.]{m}[.]{y}", zero="0"),
        *_dates("day first", "{d}[-/]{m}[-/]{Y}", "day first"),
        *_dates("month first", "{m}[-/]{d}[-/]{Y}", "month first"),
        *_dates("day first, short", "{d}/{m}/{y}", "day first"),
        *_dates("month first, short", "{m}/{d}/{y}", "month first"),
        *_dates("day and name", "{d}[- /]{b}[- /]{Y}"),
        *_dates("day and name, short", "{d}-{b}-{y}"),
        *_dates("name and day", f"{{b}}[.]? {{d}}{COMMA}? {{Y}}"),
        Spelling("time", t.TIME, f"(?:{_CLOCK}|{_HALF_DAY})", None, _as_clock),
    )


@functools.lru_cache(maxsize=4096)
def is_value(text: str) -> bool:
    """Whether it spells something other than text."""
    return any(each.fits(text) for each in spellings())


@functools.lru_cache(maxsize=4096)
def is_word(text: str) -> bool:
    """Whether it is text, and does not stand for a missing value."""
    return not re.fullmatch(MISSING, text) and not is_value(text)
