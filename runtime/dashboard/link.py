"""A client's link to its cluster's dashboard. This is all that the session knows of the dashboard."""

from contextlib import suppress

from distributed import Client

from sqlmr.runtime.dashboard.install import install
from sqlmr.runtime.dashboard.private import PrivateDashboard
from sqlmr.runtime.dashboard.reporter import Reporter
from sqlmr.runtime.scheduler.progress import Tracker


class DashboardLink:
    """With `is_local`, sqlmr has started the client's cluster, and its scheduler is in this process."""

    def __init__(self, client: Client, *, is_local: bool) -> None:
        self._client = client
        self._private = PrivateDashboard(client.cluster.scheduler) if is_local and client.cluster else None
        self._is_installed = False
        self._reporter = Reporter(client)

    def url(self) -> str:
        with suppress(ImportError):  # Dask's own pages work on a cluster that cannot run our queries
            self._install()
        return str(self._client.sync(self._private.url) if self._private else self._client.dashboard_link)

    def show(self, tracker: Tracker) -> None:
        """List a query on the SQL page, wherever it runs."""
        self._install()
        self._reporter.follow(tracker)

    def close(self) -> None:
        self._reporter.close()

    def _install(self) -> None:
        if not self._is_installed:
            self._client.run_on_scheduler(install)
            self._is_installed = True
