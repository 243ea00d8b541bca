"""Tells the scheduler about a connection's statements.

It does so from a thread of its own, a few times a second, so a query waits for none of it and cannot fail from it.
"""

import functools
import logging
import threading
from collections.abc import Callable, Iterable

from sqlmr.runtime.dashboard.board import CLIENT_HISTORY, Entry
from sqlmr.runtime.dashboard.entries import EntryWriter
from sqlmr.runtime.dashboard.membership import ANSWER_SECONDS, Membership
from sqlmr.runtime.dashboard.plugin import Admission
from sqlmr.runtime.scheduler.statements import StatementTracker

# The seconds between two reports, and between two looks for a restarted scheduler while no query runs.
_BUSY_SECONDS = 0.2
_IDLE_SECONDS = 2.0
_log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, membership: Membership) -> None:
        self._membership = membership
        self._admission: Admission | None = None
        self._followed: dict[StatementTracker, EntryWriter | None] = {}  # with a writer once it has been sent
        self._has_news, self._is_closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True, name="sqlmr-reporter")
        self._thread.start()

    def follow(self, statement: StatementTracker) -> None:
        self._followed.setdefault(statement)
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
        """A statement that ends unseen is let go first, so that none pile up while the scheduler is away."""
        followed = self._followed.copy()
        ended = {statement: ending for statement in followed if (ending := statement.ending)}
        unseen = [statement for statement in ended if not followed[statement]]
        for statement in unseen:
            del self._followed[statement]
        listed = [each for each in unseen if ended[each].state != "withdrawn"]
        in_client = [each for each in listed if not each.has_used_cluster]
        for statement in [*set(unseen).difference(listed), *in_client[:-CLIENT_HISTORY]]:
            del followed[statement]
        known, self._admission = self._admission, None  # if this report is lost, the next one has everything again
        admission = self._membership.renew()
        writers = {each: own if own and admission == known else EntryWriter(each) for each, own in followed.items()}
        self._followed.update({each: writer for each, writer in writers.items() if each not in ended})
        self._send(writers.values())
        self._admission = admission
        for statement in ended:
            self._followed.pop(statement, None)

    def _send(self, writers: Iterable[EntryWriter]) -> None:
        """A statement that cannot be described does not hold up the others."""
        updates: list[Entry] = []

        def describe(writer: EntryWriter) -> None:
            updates.append(writer.update(self._membership.clock_offset))

        for writer in writers:
            _attempt(functools.partial(describe, writer))
        if updates:
            self._membership.send(updates)


def _attempt(step: Callable[[], None]) -> None:
    try:
        step()
    except Exception:  # the queries themselves notice a lost scheduler
        _log.debug("The scheduler's dashboard could not be updated.", exc_info=True)
