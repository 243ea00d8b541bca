"""The cluster of one or more sessions."""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sqlmr.compiler.settings import Resources
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.scheduler.statements import StatementTracker, doing

if TYPE_CHECKING:
    from sqlmr.runtime.cluster.executor import DaskExecutor
    from sqlmr.runtime.dashboard.link import DashboardLink

# So many statements wait to be listed once the cluster starts.
_MOST_UNLISTED = 50


class SharedCluster:
    """It starts on first need, since importing Dask alone takes most of a second, and closes with its last user."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self._lock = threading.RLock()
        self._users = 0
        self._queries: set[object] = set()
        self._is_watched = False
        self._started: tuple[DaskExecutor, DashboardLink] | None = None
        self._unlisted: collections.deque[StatementTracker] = collections.deque(maxlen=_MOST_UNLISTED)

    def join(self) -> None:
        with self._lock:
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stop()

    def executor(self) -> DaskExecutor | None:
        """None with `scheduler="sync"`. A scheduler that has been lost is connected to again."""
        with self._lock:
            if self._started and not self._started[0].is_connected:
                self._stop()
            if self._started is None and self._users and not self.deployment.is_sync:
                self._start()
            return self._started[0] if self._started else None

    @contextlib.contextmanager
    def running_query(self) -> Iterator[None]:
        self._queries.add(token := object())
        try:
            yield
        finally:
            self._queries.remove(token)

    @property
    def is_dispensable(self) -> bool:
        """Whether a query may go without it: no other one has to share the memory, and nobody looks at Dask's pages."""
        return len(self._queries) <= 1 and not (self._is_watched or self.has_user_client)

    @property
    def has_user_client(self) -> bool:
        started = self._started
        return started is not None and started[0].has_user_client

    def resources(self, worker_wait: float) -> Resources:
        """As far as they are known without starting anything."""
        started = self._started
        return started[0].resources(worker_wait) if started else self.deployment.resources

    def dashboard_url(self) -> str | None:
        """The lock is not held while the pages are set up, since queries need it."""
        with self._lock:
            self.executor()
            started, self._is_watched = self._started, True
        return started[1].url() if started else None

    def show(self, statement: StatementTracker) -> None:
        """List a statement on the dashboard: now, or once something else has started the cluster."""
        self._unlisted.append(statement)
        self._list_statements()

    @property
    def has_dashboard(self) -> bool:
        return self._started is not None

    def _list_statements(self) -> None:
        if started := self._started:
            with contextlib.suppress(IndexError):  # other threads take from the queue too
                while True:
                    started[1].show(self._unlisted.popleft())

    @doing("starting the cluster")
    def _start(self) -> None:
        from sqlmr.runtime.cluster.start import start
        from sqlmr.runtime.dashboard.link import DashboardLink

        executor = start(self.deployment)
        self._started = executor, DashboardLink(executor.client, is_local=not self.deployment.is_remote)
        self._list_statements()

    def _stop(self) -> None:
        started, self._started = self._started, None
        if started:
            executor, dashboard = started
            dashboard.close()
            executor.close()
