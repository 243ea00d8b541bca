"""How PostgreSQL writes and reads intervals, arrays, dates and time zones as text."""

import re
from decimal import Decimal

from sqlmr.compiler.algebra.types import DAY_MICROS, Interval
from sqlmr.compiler.functions.intervals import UNITS, unit_named
from sqlmr.errors import DataError, UnsupportedError
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.registry import shown
from sqlmr.runtime.kernels.temporal.gregorian import MONTH_NAMES

_AMOUNT = r"(?:\d+\.?\d*|\.\d+)"
_INTERVAL_PART = re.compile(
    rf"\s*([-+]?)\s*(?:(\d+):(\d+)(?::(\d+\.?\d*))?(?![\d.])|(\d+)-(\d+)|({_AMOUNT})\s*([a-z]*))[\s,]*", re.ASCII
)
_ISO_INTERVAL = re.compile(rf"P((?:-?{_AMOUNT}[YMWD])*)(?:T((?:-?{_AMOUNT}[HMS])*))?")
_ARRAY_ITEM = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"|((?:[^,{}"\\]|\\.)+?))\s*(?:,(?=.)|\Z)', re.DOTALL)
# Hours east of UTC. PostgreSQL takes these for fixed offsets, even where a zone has the same name.
_ABBREVIATIONS = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "BST": 1,
    "CET": 1,
    "MET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
    "HST": -10,
}


@by_value("postgres_interval_text")
def _interval_text(fields: dict[str, int]) -> str:
    interval = Interval(**fields)
    years = int(interval.months / 12)
    parts, after_negative = [], False
    for amount, unit in ((years, "year"), (interval.months - 12 * years, "mon"), (interval.days, "day")):
        if amount:
            parts.append(f"{amount:{'+' if after_negative else '-'}} {unit}{'' if amount == 1 else 's'}")
            after_negative = amount < 0
    if interval.micros or not parts:
        seconds, micros = divmod(abs(interval.micros), 10**6)
        sign = "-" if interval.micros < 0 else "+" if after_negative else ""
        fraction = f".{micros:06}".rstrip("0").rstrip(".")
        parts.append(f"{sign}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}")
    return " ".join(parts)


def _amounts(text: str, field: str) -> list[tuple[Decimal, str]]:
    """Numbers with their units. One that has none counts the `field`, or days if a time follows."""
    if iso := _ISO_INTERVAL.fullmatch(text):
        units = {"Y": "year", "M": "month", "W": "week", "D": "day"}, {"H": "hour", "M": "minute", "S": "second"}
        sides = zip(iso.groups(""), units, strict=True)
        return [(Decimal(n), names[u]) for side, names in sides for n, u in re.findall(r"([^A-Z]+)([A-Z])", side)]
    rest, amounts = text.lower().strip().removeprefix("@"), []
    direction, rest = (-1, rest.removesuffix("ago")) if rest.endswith(" ago") else (1, rest)
    while rest and (part := _INTERVAL_PART.match(rest)):
        sign, rest = -direction if part[1] == "-" else direction, rest[part.end() :]
        if part[2]:
            if int(part[3]) > 59 or Decimal(part[4] or 0) > 60:
                return []
            found = [(part[2], "hour"), (part[3], "minute"), (part[4] or "0", "second")]
        elif part[5]:
            found = [(part[5], "year"), (part[6], "month" if int(part[6]) < 12 else "")]
        else:
            found = [(part[7], unit_named(part[8]) if part[8] else "day" if ":" in rest else "" if rest else field)]
        amounts += [(sign * Decimal(number), unit) for number, unit in found]
    return [] if rest else amounts


@by_value("postgres_read_interval")
def _read_interval(text: str, field: str) -> Interval:
    """A fraction of a year is rounded to months. Other fractions are carried into days and time."""
    amounts = _amounts(text, field)
    units = [unit for _, unit in amounts]
    if not amounts or len(set(units)) < len(units) or not set(units) <= UNITS.keys() - {"quarter"}:
        raise DataError(f"Cannot convert {shown(text)} to INTERVAL.")
    months = days = micros = 0
    for amount, unit in amounts:
        size = UNITS[unit]
        own_months = round(amount * size.months) if size.months > 1 else int(amount * size.months)
        own_days = (amount - own_months) * 30 if unit == "month" else amount * size.days
        months, days = months + own_months, days + int(own_days)
        micros += round((own_days - int(own_days)) * DAY_MICROS + amount * size.micros)
    if max(abs(months), abs(days)) >= 2**31 or abs(micros) >= 2**63:
        raise DataError(f"The interval {shown(text)} is out of range.")
    return Interval(months, days, micros)


@by_value("postgres_read_array")
def _read_array(text: str) -> tuple[str | None, ...]:
    whole = re.fullmatch(r"\s*\{\s*(.*)\}\s*", text, re.DOTALL)
    rest, items = whole[1] if whole else "{", []
    while rest and (item := _ARRAY_ITEM.match(rest)) and item[2] != " ":
        is_null = (item[2] or "").upper() == "NULL"
        items.append(None if is_null else re.sub(r"\\(.)", r"\1", item[2] or item[1], flags=re.DOTALL))
        rest = rest[item.end() :]
    if rest:
        raise DataError(f"Cannot convert {shown(text)} to an array of one dimension.")
    return tuple(items)


@by_value("postgres_iso_date")
def _iso_date(text: str) -> str:
    """Respells a date that has a month's name, no separators, or the month first. A time may follow it."""
    text = "19700101" if text.strip().lower() == "epoch" else text.strip()
    months = {name[:size].lower(): number for number, name in enumerate(MONTH_NAMES, 1) for size in (3, None)}
    for pattern in (
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<m>\d\d?|[a-z]+)[-/ ](?P<d>\d\d?)(?:[-/ ]|, ?)(?P<y>\d{4})",
        r"(?P<d>\d\d?)[- ](?P<m>[a-z]+)[- ](?P<y>\d{4})",
        r"(?P<y>\d{4})-(?P<m>[a-z]+)-(?P<d>\d\d?)",
    ):
        if found := re.fullmatch(pattern + r"(?P<time> \d\d?:\d\d(:\d\d(\.\d{1,6})?)?)?", text.lower(), re.ASCII):
            return f"{found['y']}-{months.get(found['m'], found['m'])}-{found['d']}{found['time'] or ''}"
    raise DataError(f"Cannot convert {shown(text)} to a date or a timestamp. Write it as 2024-01-31 13:30:00+02.")


@by_value("postgres_zone")
def _zone(name: str) -> str:
    """Our name for a zone. PostgreSQL reads an offset in a name as POSIX does: UTC+2 is west of Greenwich."""
    if (hours := _ABBREVIATIONS.get(name.upper())) is not None:
        return f"UTC{hours:+03}:00" if hours else "UTC"
    if offset := re.fullmatch(r"(?i)(?:UTC|GMT)?([-+]?)(\d\d?)(?::(\d\d))?", name):
        return f"UTC{'+' if offset[1] == '-' else '-'}{int(offset[2]):02}:{offset[3] or '00'}"
    if re.search(r"^[^/]*[-+]\d", name):
        raise UnsupportedError(f"The time zone {shown(name)} is not supported in the postgres dialect.")
    return name
