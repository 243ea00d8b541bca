"""What functions and casts know of the session while a statement is compiled: its settings and its clock.

A call that depends on the time zone or the clock gets it as a constant argument. So a plan is plain data that means
the same on any worker and at any later time, and two plans differ if their zones matter.
"""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, text
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.time_zones import UTC


class SessionContext(NamedTuple):
    """`now` is when the statement began, in UTC."""

    settings: Settings
    now: dt.datetime

    @property
    def zone(self) -> str:
        return self.settings.timezone


_CURRENT: ContextVar[SessionContext] = ContextVar("session context")


def clock() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(tzinfo=None)


def current() -> SessionContext:
    """Outside a statement, the settings have their defaults."""
    return _CURRENT.get(None) or SessionContext(Settings(), clock())


@contextmanager
def session_context(settings: Settings, now: dt.datetime | None = None) -> Iterator[None]:
    """Without `now`, the clock stays that of the statement under way."""
    token = _CURRENT.set(SessionContext(settings, now or current().now))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def zone_arguments(*kinds: Type) -> tuple[Literal, ...]:
    """The last argument of a call on values of some types: the zone, unless it is UTC or no type has one."""
    zone = current().zone
    is_needed = zone != UTC and any(kind.contains(t.TIMESTAMPTZ) or kind.contains(t.TIMESTAMPTZ_NS) for kind in kinds)
    return (text(zone),) if is_needed else ()
