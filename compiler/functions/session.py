"""What functions and casts know of the session while a statement is compiled: its time zone and its clock.

A call that depends on either gets it as a constant argument. So a plan is plain data that means the same on any worker
and at any later time, and two plans differ if their zones matter.
"""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, text
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.time_zones import UTC


class SessionContext(NamedTuple):
    """`now` is when the statement began, in UTC."""

    zone: str
    now: dt.datetime


_CURRENT: ContextVar[SessionContext] = ContextVar("session context")


def clock() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(tzinfo=None)


def current() -> SessionContext:
    """Outside a statement, the zone is UTC."""
    return _CURRENT.get(None) or SessionContext(UTC, clock())


@contextmanager
def session_context(zone: str, now: dt.datetime | None = None) -> Iterator[None]:
    """Without `now`, the clock stays that of the statement under way."""
    token = _CURRENT.set(SessionContext(zone, now or current().now))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def zone_arguments(*kinds: Type) -> tuple[Literal, ...]:
    """The last argument of a call on values of some types: the zone, unless it is UTC or no type has one."""
    zone = current().zone
    return (text(zone),) if zone != UTC and any(kind.contains(t.TIMESTAMPTZ) for kind in kinds) else ()
