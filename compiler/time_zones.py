"""The names of time zones, and their rules in the `tzdata` package.

The system's own zone files are not used, so that all machines with one version of the package agree.
"""

import datetime as dt
import functools
import io
import re
import zoneinfo
from importlib import resources

from sqlmr.errors import did_you_mean

UTC = "UTC"

# The names that ICU, and so DuckDB, adds to those of the tz database. BST is Bangladesh's time, not Britain's.
_ALIASES = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Maputo",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Nairobi",
    "ECT": "Europe/Paris",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
    "Canada/East-Saskatchewan": "America/Regina",
    "US/Pacific-New": "America/Los_Angeles",
}
_OFFSET = re.compile(r"(UTC|GMT)([+-])([01]?[0-9]|2[0-3])(?::?([0-5][0-9])(?::([0-5][0-9]))?)?", re.IGNORECASE)


@functools.cache
def _names() -> dict[str, str]:
    """Each name, by its lower case."""
    listed = resources.files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    return {name.lower(): name for name in (*listed, *_ALIASES)}


@functools.lru_cache(maxsize=4096)
def zone_named(written: str) -> str | None:
    """The usual spelling of a zone's name; None if there is no such zone.

    `UTC+3` and `GMT+03:00` are three hours ahead of UTC. In the tz database that zone is `Etc/GMT-3`.
    """
    if written == UTC:
        return UTC
    if known := _names().get(written.lower()):
        return known
    if (seconds := fixed_offset(written)) is None:
        return None
    is_hours = written.upper().startswith(UTC) and seconds % 3600 == 0
    return (is_hours and _names().get(f"etc/gmt{-seconds // 3600:+}")) or written


def unknown_zone(written: str) -> str:
    return f"There is no time zone {written[:80]!r}.{did_you_mean(written[:80], _names().values())}"


def fixed_offset(name: str) -> int | None:
    """The seconds ahead of UTC, if the name spells them."""
    if not (found := _OFFSET.fullmatch(name)):
        return 0 if name == UTC else None
    seconds = int(found[3]) * 3600 + int(found[4] or 0) * 60 + int(found[5] or 0)
    return -seconds if found[2] == "-" else seconds


def database_name(name: str) -> str:
    """A zone's name in the tz database, unless it is a fixed offset."""
    return _ALIASES.get(name, name)


def rules_file(name: str) -> bytes:
    return resources.files("tzdata").joinpath("zoneinfo", *database_name(name).split("/")).read_bytes()


@functools.cache
def _rules(name: str) -> dt.tzinfo:
    if (seconds := fixed_offset(name)) is not None:
        return dt.timezone(dt.timedelta(seconds=seconds))
    return zoneinfo.ZoneInfo.from_file(io.BytesIO(rules_file(name)), name)


def to_local(instant: dt.datetime, name: str) -> dt.datetime:
    """What a zone's clocks show at a time in UTC."""
    return instant.replace(tzinfo=dt.UTC).astimezone(_rules(name)).replace(tzinfo=None, fold=0)


def to_utc(local: dt.datetime, name: str) -> dt.datetime:
    """A time that the clocks showed twice, or skipped, has two readings. This is the later one."""
    return max(local - (local.replace(tzinfo=_rules(name), fold=fold).utcoffset() or dt.timedelta()) for fold in (0, 1))


def offset_name(instant: dt.datetime, name: str) -> str:
    """The name of the fixed offset that a zone has at a time in UTC."""
    minutes = (to_local(instant, name) - instant) // dt.timedelta(minutes=1)
    return "GMT{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
