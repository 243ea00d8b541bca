"""A connection's link to its cluster's dashboard. This is all that the session knows of the dashboard."""

import atexit
from urllib.parse import urljoin, urlsplit

from distributed import Client

from sqlmr.errors import ClusterError
from sqlmr.runtime.cluster.monitor import SCHEDULER_LOST
from sqlmr.runtime.dashboard.membership import Membership
from sqlmr.runtime.dashboard.pages import PAGE
from sqlmr.runtime.dashboard.private import PrivateDashboard
from sqlmr.runtime.dashboard.reporter import Reporter
from sqlmr.runtime.scheduler.statements import StatementTracker


class DashboardLink:
    """With `is_local`, sqlmr has started the client's cluster, and its scheduler is in this process."""

    def __init__(self, client: Client, *, is_local: bool) -> None:
        self._client = client
        self._membership = Membership(client)
        self._private = PrivateDashboard(client, self._membership.key) if is_local else None
        self._reporter = Reporter(self._membership)
        atexit.register(self.close)  # before the client closes, so that the last statement's end is reported

    def url(self) -> str:
        """The address of the SQL page. Where a scheduler cannot serve that, it is Dask's own."""
        try:
            prefix = self._membership.renew()["prefix"]
        except ImportError:  # the scheduler does not have sqlmr
            prefix = None
        except OSError:
            raise ClusterError(SCHEDULER_LOST) from None
        if self._private:
            return self._private.url()
        link = str(self._client.dashboard_link)
        if prefix is None:
            return link
        # Dask's link lacks the scheduler's prefix, unless it has been configured, as for a proxy.
        folder = prefix if urlsplit(link).path == "/status" else "."
        return urljoin(link, f"{folder}/{self._membership.key}/{PAGE}")

    def show(self, statement: StatementTracker) -> None:
        """List a statement on the SQL page, wherever it runs. This does not wait."""
        self._reporter.follow(statement)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._reporter.close()
        if self._private:
            self._private.close()
