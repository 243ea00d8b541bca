"""Tells the scheduler about a client's queries.

It does so from a thread of its own, a few times a second, so a query waits for none of it.
"""

import logging
import threading
from typing import Any

from distributed import Client

from sqlmr.compiler.planner.plan import Plan
from sqlmr.runtime.dashboard.board import HISTORY
from sqlmr.runtime.dashboard.outline import outline_of, status_of
from sqlmr.runtime.scheduler.progress import Tracker

_EVERY = 0.2
_ANSWER_SECONDS = 5
_log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._followed: dict[Tracker, Plan | None] = {}  # each with the plan that the scheduler has
        self._has_news, self._is_closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True, name="sqlmr-reporter")
        self._thread.start()

    def follow(self, tracker: Tracker) -> None:
        self._followed.setdefault(tracker)
        self._has_news.set()

    def close(self) -> None:
        """Waits for a last report, unless the garbage collector calls this in the very thread that makes it."""
        self._is_closing.set()
        self._has_news.set()
        if threading.current_thread() is not self._thread:
            self._thread.join(_ANSWER_SECONDS)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._has_news.wait()
            is_last = self._is_closing.wait(_EVERY)
            self._has_news.clear()
            try:
                self._report()
            except Exception:  # the queries themselves notice a lost scheduler
                _log.debug("A report to the scheduler failed.", exc_info=True)
            if self._followed or self._is_closing.is_set():
                self._has_news.set()

    def _report(self) -> None:
        followed = self._followed.copy()
        ended = [tracker for tracker in followed if tracker.ending]
        for tracker in ended:
            del self._followed[tracker]
        for unseen in [each for each in ended if not each.name and not followed[each]][:-HISTORY]:
            del followed[unseen]
        plans = {tracker: tracker.plan for tracker in followed}
        updates = [_update(tracker, plan, followed[tracker]) for tracker, plan in plans.items() if plan]
        if not updates or self._client.status != "running":
            return
        report = self._client.scheduler.sqlmr_report  # type: ignore[union-attr]
        self._client.sync(report, client=self._client.id, updates=updates, callback_timeout=_ANSWER_SECONDS)
        for tracker in plans.keys() - ended:
            self._followed[tracker] = plans[tracker]


def _update(tracker: Tracker, plan: Plan, sent: Plan | None) -> dict[str, Any]:
    outline = {} if plan is sent else outline_of(tracker, plan)
    return outline | status_of(tracker)
