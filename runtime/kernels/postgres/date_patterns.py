"""Reads a date and time by a pattern of `to_date` and `to_timestamp`, as leniently as PostgreSQL does."""

import datetime as dt
import functools
import re

from sqlmr.errors import DataError, UnsupportedError
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.temporal.gregorian import DAY_NAMES, MONTH_NAMES

_WIDTHS = {
    **dict.fromkeys(["HH24", "HH12", "HH", "MI", "SS", "MM", "DD", "YY", "IW", "TZH", "TZM"], 2),
    "YYYY": 4,
    "IYYY": 4,
    "DDD": 3,
    "MS": 3,
    "US": 6,
    "ID": 1,
    "D": 1,
    "Q": 1,
    "SSSS": 5,
}
_NAMES = {
    "MONTH": MONTH_NAMES,
    "MON": [name[:3] for name in MONTH_NAMES],
    "DAY": DAY_NAMES,
    "DY": [name[:3] for name in DAY_NAMES],
    **dict.fromkeys(["AM", "PM"], ("AM", "PM")),
    **dict.fromkeys(["A.M.", "P.M."], ("A.M.", "P.M.")),
}
_REFUSED = [
    "Y,YYY",
    "YYY",
    "Y",
    "IDDD",
    "IYY",
    "IY",
    "I",
    "BC",
    "AD",
    "WW",
    "W",
    "CC",
    "J",
    "RM",
    "TZ",
    "OF",
    "FX",
    "TM",
]
_REFUSED += ["B.C.", "A.D.", "SSSSS", *[f"FF{digits}" for digits in range(1, 7)]]
_CODES = sorted([*_WIDTHS, *_NAMES, *_REFUSED, "FM", "TH"], key=len, reverse=True)
_SPELLINGS = [each for code in _CODES for each in (code, code.lower(), code.title() if code in _NAMES else code)]
_PART = re.compile(rf'"([^"]*)"?|({"|".join(map(re.escape, _SPELLINGS))})|(.)', re.DOTALL)
_NUMBER = re.compile(r" *[-+]?[0-9]+")
_FIELDS = {"HH": "HH12", "MON": "MM", "MONTH": "MM", "PM": "AM", "A.M.": "AM", "P.M.": "AM"}


@functools.lru_cache(maxsize=256)
def _parts(pattern: str) -> tuple[str, ...]:
    """A code in upper case, or a quote and then one character."""
    parts = []
    for quoted, code, other in _PART.findall(pattern):
        if code.upper() in _REFUSED:
            raise UnsupportedError(f"{code} in a pattern to read by is not supported in the postgres dialect.")
        parts += [code.upper()] if code else [f'"{each}' for each in quoted + other]
    return tuple(parts)


def _is_separator(character: str) -> bool:
    return character.isascii() and not character.isalnum()


def _fields(text: str, parts: tuple[str, ...]) -> dict[str, int]:
    fields: dict[str, int] = {}
    at = 0
    for place, part in enumerate(parts):
        if at >= len(text):
            break
        if part.startswith('"'):
            is_sign = parts[place + 1 : place + 2] == ("TZH",) and text[at] in "+-"
            at += not is_sign and (_is_separator(text[at]) or not _is_separator(part[1]))
        elif part == "TH":
            at += 2
        elif part != "FM":
            at = _past_spaces(text, at)
            following = parts[place + 1] if place + 1 < len(parts) else ""
            is_fixed = following in _WIDTHS or following[1:].isdigit() or following == "FM"
            value, end = _field(text, at, part, is_fixed=is_fixed and parts[place - 1 : place] != ("FM",))
            if fields.setdefault(_FIELDS.get(part, part), value) != value:
                raise ValueError
            fields["west"] = fields.get("west", 0) or (part == "TZH" and text[at] == "-")
            fields["short"] = fields.get("short", 0) or (part == "YY" and end - at < 4)
            at = _past_spaces(text, end)
            if at > end and following.startswith('"') and _is_separator(following[1]) and text[at:][:1].isalnum():
                at -= 1  # a space stands for the separator
    return fields


def _past_spaces(text: str, at: int) -> int:
    return len(text) - len(text[at:].lstrip())


def _field(text: str, at: int, code: str, *, is_fixed: bool) -> tuple[int, int]:
    """Its value and its end. A number that another follows directly has a fixed width."""
    for number, name in enumerate(_NAMES.get(code, ()), 1):
        if text[at : at + len(name)].upper() == name.upper():
            return number, at + len(name)
    if code in _NAMES:
        raise ValueError
    found = _NUMBER.fullmatch(text, at, at + _WIDTHS[code]) if is_fixed else _NUMBER.match(text, at)
    if not found or (is_fixed and len(found[0]) < _WIDTHS[code]):
        raise ValueError
    is_fraction = code in ("MS", "US")
    return int(found[0].ljust(_WIDTHS[code], "0") if is_fraction else found[0]), found.end()


def _moment(fields: dict[str, int]) -> dt.datetime:
    year = fields.get("YYYY", fields.get("YY", 0))
    if fields.get("short") and year < 1000:
        year += 2000 if year < 70 else 1900 if year < 100 else 2000 if year < 520 else 1000
    if "IYYY" in fields or "IW" in fields:
        day = dt.date.fromisocalendar(fields.get("IYYY", 0), fields.get("IW", 1), fields.get("ID", 1))
    elif "DDD" in fields:
        day = dt.date(year, 1, 1) + dt.timedelta(fields["DDD"] - 1)
        if day.year != year:
            raise ValueError
    else:
        day = dt.date(year, fields.get("MM") or 1, fields.get("DD") or 1)
    hour = fields.get("HH24", fields.get("HH12", 0))
    if "HH12" in fields or "AM" in fields:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if fields.get("AM") == 2 else 0)
    time = dt.time(hour, fields.get("MI", 0), fields.get("SS", 0), 1000 * fields.get("MS", 0) + fields.get("US", 0))
    offset = dt.timedelta(hours=abs(fields.get("TZH", 0)), minutes=fields.get("TZM", 0))
    return (
        dt.datetime.combine(day, time)
        + dt.timedelta(seconds=fields.get("SSSS", 0))
        + (offset if fields.get("west") else -offset)
    )


@by_value("postgres_read_moment")
def _read_moment(text: str, pattern: str) -> dt.datetime:
    """In UTC if the pattern has an offset."""
    try:
        return _moment(_fields(text, _parts(pattern)))
    except (ValueError, OverflowError):
        raise DataError(
            f"The text {text[:80]!r} is no date in the years 1 to 9999 by the pattern {pattern!r}."
        ) from None
