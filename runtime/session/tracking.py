"""Gives each statement of a session a tracker, and lists that on the dashboard."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.modification import Modify
from sqlmr.compiler.statements import Cache, Explain, Statement
from sqlmr.runtime.scheduler.statements import StatementProgress, StatementTracker, as_part_of
from sqlmr.runtime.session.cluster import SharedCluster


class Tracking:
    def __init__(self, cluster: SharedCluster) -> None:
        self._cluster = cluster
        self._running: list[StatementTracker] = []

    @contextmanager
    def statement(self, text: str, script: str = "", started: float | None = None) -> Iterator[StatementTracker]:
        """Around all that a statement does. It has `started` earlier if its script has just been parsed."""
        tracker = StatementTracker(text, script or text, started or time.monotonic())
        self._running.append(tracker)
        self._cluster.show(tracker)
        try:
            with as_part_of(tracker):
                yield tracker
            tracker.end(None)
        except BaseException as error:
            tracker.end(error)
            raise
        finally:
            self._running.remove(tracker)
            if not self._cluster.has_dashboard:
                tracker.forget_plans()

    @contextmanager
    def parsing(self, script: str) -> Iterator[float]:
        """Gives the time at which it began. A script that is refused whole is listed as one failed statement."""
        started = time.monotonic()
        try:
            yield started
        except Exception:
            with self.statement(script, started=started):
                raise

    def progress(self) -> list[StatementProgress]:
        return [tracker.progress() for tracker in list(self._running)]


def work_after_a_query(statement: Statement) -> float:
    """A guess at what a statement still has to do after any one of its queries, as a multiple of the largest."""
    match statement:
        case Query() | Explain() | Cache():
            return 0.0
        case Modify():  # it finds the rows, and then writes their segments again
            return 1.0
        case _:  # it checks keys, joins files or commits
            return 0.1
