"""Tells the scheduler about a connection's queries.

It does so from a thread of its own, a few times a second, so a query waits for none of it and cannot fail from it.
"""

import logging
import threading
from collections.abc import Callable

from sqlmr.compiler.planner.plan import Plan
from sqlmr.runtime.dashboard.board import HISTORY, Query
from sqlmr.runtime.dashboard.membership import ANSWER_SECONDS, Membership
from sqlmr.runtime.dashboard.outline import outline_of, status_of
from sqlmr.runtime.dashboard.plugin import Admission
from sqlmr.runtime.scheduler.progress import Tracker

# The seconds between two reports, and between two looks for a restarted scheduler while no query runs.
_BUSY_SECONDS = 0.2
_IDLE_SECONDS = 2.0
_log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, membership: Membership) -> None:
        self._membership = membership
        self._admission: Admission | None = None
        self._followed: dict[Tracker, Plan | None] = {}  # each with the plan that the scheduler has
        self._has_news, self._is_closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True, name="sqlmr-reporter")
        self._thread.start()

    def follow(self, tracker: Tracker) -> None:
        self._followed.setdefault(tracker)
        self._has_news.set()

    def close(self) -> None:
        """Make a last report and leave the scheduler.

        That is waited for, unless the scheduler is lost or the garbage collector calls this in the reporting thread.
        """
        self._is_closing.set()
        self._has_news.set()
        if self._membership.is_connected and threading.current_thread() is not self._thread:
            self._thread.join(ANSWER_SECONDS)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._has_news.wait(_IDLE_SECONDS)
            is_last = self._is_closing.wait(_BUSY_SECONDS)
            self._has_news.clear()
            if self._followed or self._membership.is_member:
                _attempt(self._report)
            if self._followed or self._is_closing.is_set():
                self._has_news.set()
        _attempt(self._membership.leave)

    def _report(self) -> None:
        """A query that has ended is let go first, so that none pile up while the scheduler is away."""
        followed = self._followed.copy()
        ended = [tracker for tracker in followed if tracker.ending]
        for tracker in ended:
            del self._followed[tracker]
        for unseen in [each for each in ended if not each.name and not followed[each]][:-HISTORY]:
            del followed[unseen]
        if (admission := self._membership.renew()) != self._admission:  # this scheduler has none of the plans
            followed = dict.fromkeys(followed)
        plans = {tracker: tracker.plan for tracker in followed}
        if updates := [self._update(tracker, plan, followed[tracker]) for tracker, plan in plans.items() if plan]:
            self._membership.send(updates)
        self._admission = admission
        for tracker in plans.keys() - ended:
            self._followed[tracker] = plans[tracker]

    def _update(self, tracker: Tracker, plan: Plan, sent: Plan | None) -> Query:
        outline = {} if plan is sent else outline_of(tracker, plan)
        return outline | status_of(tracker, self._membership.clock_offset)


def _attempt(step: Callable[[], None]) -> None:
    try:
        step()
    except Exception:  # the queries themselves notice a lost scheduler
        _log.debug("The scheduler's dashboard could not be updated.", exc_info=True)
