"""Tracks a statement from its text to its result: where its time goes, the queries that it runs, and how it ends."""

import threading
import time
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from sqlmr.runtime.scheduler.forecast import Forecast, QueryWork, Work
from sqlmr.runtime.scheduler.progress import Ending, Tracker

PLANNING, RUNNING, FINISHING = "planning", "running", "finishing"
# Of a statement with more queries, the quickest are forgotten.
_MOST_QUERIES = 20
# A query that runs while a statement is being bound is followed by about so many times its work.
_AFTER_BINDING = 0.5


@dataclass(frozen=True)
class StatementProgress:
    """A statement that began `seconds` ago. `activity` is what it does now, such as `planning` or `running`.

    `share` goes from 0 towards 1 and never falls. `seconds_left` is None while that cannot be told.
    """

    text: str
    activity: str
    seconds: float
    share: float
    seconds_left: float | None


@dataclass(frozen=True)
class QueryRun:
    """The `number`th query of a statement, and the activity that it was run for."""

    number: int
    purpose: str
    tracker: Tracker


class StatementTracker:
    """One statement of a `script`. Its own thread writes to it, and any thread may read.

    `unplanned` is the work that is expected after its present query, as a multiple of its largest so far.
    `rows` is how many it gave, or wrote or changed if it `has_written`.
    """

    def __init__(self, text: str, script: str, started: float) -> None:
        self.text, self.script, self.started = text, script, started
        self.id = uuid.uuid4().hex
        self.queries: tuple[QueryRun, ...] = ()
        self.unplanned = _AFTER_BINDING
        self.rows: int | None = None
        self.has_written = self.has_used_cluster = self.has_lost_plans = False
        self.ending: Ending | None = None
        self._activities = [PLANNING]  # the innermost is last
        self._spent: dict[str, float] = {}
        self._since = started
        self._work: Work | None = None
        self._forecast = Forecast()
        self._lock = threading.RLock()

    @property
    def seconds(self) -> float:
        return self.ending.seconds if self.ending else time.monotonic() - self.started

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        with self._lock:
            self._count_time()
            self._activities.append(activity)
        try:
            yield
        finally:
            with self._lock:
                self._count_time()
                self._activities.pop()

    @contextmanager
    def running(self, tracker: Tracker) -> Iterator[None]:
        """Around a query. Its time counts for the activity that has asked for it, if one has."""
        purpose = self._activities[-1] if len(self._activities) > 1 else RUNNING
        queries = list(self.queries)
        run = QueryRun(queries[-1].number + 1 if queries else 1, purpose, tracker)
        if len(queries) == _MOST_QUERIES:
            queries.remove(min(queries, key=lambda each: each.tracker.seconds))
        self.queries = (*queries, run)
        self.has_used_cluster |= bool(tracker.name)
        with self.doing(purpose), self.working_on(QueryWork(tracker)):
            yield

    @contextmanager
    def working_on(self, work: Work) -> Iterator[None]:
        with self._lock:
            self._work = work
            self._forecast.next_run()
        try:
            yield
        finally:
            self._work = None

    def carry_out(self, unplanned: float) -> None:
        """It has been bound. From now on, time outside planning and queries is the client's work on their results."""
        with self._lock:
            self._count_time()
            self._activities[0], self.unplanned = FINISHING, unplanned

    def end(self, error: BaseException | None) -> None:
        with self._lock:
            if not self.ending:
                self._count_time()
                self.ending = Ending.of(error, self._since - self.started)

    def withdraw(self) -> None:
        """It was only tried, and is not to be listed."""
        self.ending = Ending("withdrawn", self.seconds)

    def forget_plans(self) -> None:
        """A plan keeps its tables alive."""
        self.has_lost_plans, self.queries = bool(self.queries), ()

    def time_by_activity(self) -> dict[str, float]:
        with self._lock:
            if not self.ending:
                self._count_time()
            return dict(self._spent)

    def progress(self) -> StatementProgress:
        work = self._work
        snapshot = work.snapshot() if work else None
        with self._lock:
            left = self._forecast.advance(snapshot, self.unplanned) if snapshot and work is self._work else None
            share = 1.0 if self.ending and self.ending.state == "finished" else self._forecast.share
            return StatementProgress(self.text, self._activities[-1], self.seconds, share, left)

    def _count_time(self) -> None:
        now, activity = time.monotonic(), self._activities[-1]
        self._spent[activity] = self._spent.get(activity, 0.0) + now - self._since
        self._since = now


# The statement that this thread is running. It is held weakly, since Dask's event loop keeps copies of the context.
STATEMENT: ContextVar[weakref.ref[StatementTracker] | None] = ContextVar("statement", default=None)


def current_statement() -> StatementTracker:
    """Outside a statement, one that nobody sees."""
    reference = STATEMENT.get()
    return (reference() if reference else None) or StatementTracker("", "", time.monotonic())


@contextmanager
def doing(activity: str) -> Iterator[None]:
    """Counts the time as an activity of this thread's statement. It is also a decorator."""
    with current_statement().doing(activity):
        yield


@contextmanager
def as_part_of(statement: StatementTracker | None) -> Iterator[None]:
    token = STATEMENT.set(weakref.ref(statement) if statement else None)
    try:
        yield
    finally:
        STATEMENT.reset(token)
