"""Which casts exist between dates, times and timestamps, and their values for plain constants."""

import datetime as dt
import re
from typing import Any

from sqlmr.compiler import time_zones
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, text
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions import session
from sqlmr.compiler.functions.intervals import parse_interval

# A mix of two of these takes the later one.
WIDENING = (t.DATE, t.TIMESTAMP_S, t.TIMESTAMP_MS, t.TIMESTAMP, t.TIMESTAMP_NS, t.TIMESTAMPTZ, t.TIMESTAMPTZ_NS)
_EXACT = (t.DATE, t.TIMESTAMP, t.TIMESTAMPTZ)
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d(:?[0-5]\d)?)?)?", re.ASCII)


def exists(source: Type, to: Type) -> bool:
    if not (source.is_temporal and to.is_temporal):
        return False
    if to == t.TIMETZ:
        return source in (t.TIME, t.TIMESTAMP) or source.is_instant
    if to == t.TIME:
        return source not in (t.DATE, t.TIMESTAMPTZ_NS)
    return source in WIDENING and (source, to) != (t.TIMESTAMP_NS, t.TIMESTAMP_S)


def zone_arguments_for(source: Type, to: Type) -> tuple[Literal, ...]:
    """What a cast needs of the session: nothing, or its zone, or also the offset that this has now, for a TIMETZ."""
    zone = session.current().zone
    if zone != time_zones.UTC and to.contains(t.TIMETZ):
        return text(zone), text(time_zones.offset_name(session.current().now, zone))
    return session.zone_arguments(source, to)


def convert_exactly(value: Any, source: Type, to: Type) -> Any:
    """A constant's value as another type, if nothing is lost and Python can compute it; else None."""
    if source == t.VARCHAR and to == t.INTERVAL:
        return parse_interval(value)
    if to not in _EXACT:
        return None
    try:
        if source == t.VARCHAR and _ISO_MOMENT.fullmatch(value):
            return _from_iso(dt.datetime.fromisoformat(value), to)
        return _from_moment(value, source, to) if source in _EXACT else None
    except OverflowError:
        return None


def _from_iso(written: dt.datetime, to: Type) -> Any:
    if written.tzinfo and to == t.TIMESTAMPTZ:
        return written.astimezone(dt.UTC).replace(tzinfo=None)
    return _from_moment(written.replace(tzinfo=None), t.TIMESTAMP, to)


def _from_moment(value: Any, source: Type, to: Type) -> Any:
    zone = session.current().zone
    local = dt.datetime.combine(value, dt.time()) if source == t.DATE else value
    if source == t.TIMESTAMPTZ:
        local = time_zones.to_local(value, zone)
        if time_zones.to_utc(local, zone) != value:  # the clocks showed that time twice
            return None
    if to == t.DATE:
        return local.date() if local.time() == dt.time() else None
    return time_zones.to_utc(local, zone) if to == t.TIMESTAMPTZ else local
