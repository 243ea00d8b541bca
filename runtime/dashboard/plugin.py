"""All that the dashboard adds to a scheduler. The first connection to join adds it, and the last to go removes it.

Reports arrive through the scheduler's metadata, which can be deleted afterwards. Dask would keep events for good, and
it writes a line to the scheduler's log for each `run_on_scheduler`.
"""

import asyncio
import time
from typing import TypedDict

from distributed import Scheduler, SchedulerPlugin
from tornado.ioloop import PeriodicCallback

from sqlmr.runtime.dashboard.board import Board
from sqlmr.runtime.dashboard.pages import pages_beside_dasks

NAME = "sqlmr-dashboard"
# Paths in the metadata: to an `Admission` for each connection's key, and to the reports that are not yet on the board.
ADMISSIONS = [NAME, "admissions"]
REPORTS = [NAME, "reports"]
_COLLECT_MILLISECONDS = 100
# A page that is open asks for news at least once in so many seconds.
_POLL_SECONDS = 1.0


class Admission(TypedDict):
    """When a connection joined, by the scheduler's clock, and the path of Dask's pages, if the scheduler serves any."""

    time: float
    prefix: str | None


class DashboardPlugin(SchedulerPlugin):
    def __init__(self, scheduler: Scheduler) -> None:
        self.board = Board()
        self._scheduler = scheduler
        self._clients: dict[str, str] = {}  # Dask's client for each connection's key; connections may share one
        self._collector = PeriodicCallback(self._collect_reports, _COLLECT_MILLISECONDS)
        self._prefix = _dashboard_prefix(scheduler)
        self._pages = pages_beside_dasks(self._prefix or "", self.board, self._clients.keys())

    def install(self) -> None:
        self._scheduler.add_plugin(self, name=NAME)
        self._collector.start()
        if self._prefix is not None:
            self._scheduler.http_application.add_application(self._pages)

    def admit(self, key: str, client: str) -> Admission:
        self._clients[key] = client
        self.board.client_number(key)
        admission = Admission(time=time.time(), prefix=self._prefix)
        self._scheduler.set_metadata([*ADMISSIONS, key], admission)
        return admission

    async def see_off(self, key: str) -> None:
        """If the page of a closing connection is open, it gets the time to fetch how the statements ended."""
        self._collect_reports()
        self.board.abandon(key, "Its connection was closed.")
        if self.board.was_read(key, 2 * _POLL_SECONDS):
            await asyncio.sleep(_POLL_SECONDS)
        self.dismiss(key)

    def dismiss(self, key: str) -> None:
        if key not in self._clients:
            return
        self._collect_reports()
        self.board.abandon(key, "Its client has disconnected.")
        self.board.forget_connection(key)
        del self._clients[key]
        self._scheduler.get_metadata([*ADMISSIONS], {}).pop(key, None)
        if not self._clients:
            self._uninstall()

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for key in [key for key, its_client in self._clients.items() if its_client == client]:
            self.dismiss(key)

    async def close(self) -> None:
        self._collector.stop()

    def _collect_reports(self) -> None:
        reports = self._scheduler.get_metadata([*REPORTS], {})
        for number in list(reports):
            key, updates = reports.pop(number)
            if key in self._clients:
                self.board.record(key, updates)

    def _uninstall(self) -> None:
        self._scheduler.remove_plugin(NAME)
        self._collector.stop()
        self._scheduler.task_metadata.pop(NAME, None)
        if self._prefix is not None:
            self._scheduler.http_application.applications.remove(self._pages)


def plugin_of(scheduler: Scheduler) -> DashboardPlugin | None:
    plugin = scheduler.plugins.get(NAME)
    return plugin if isinstance(plugin, DashboardPlugin) else None


def join(key: str, client: str, dask_scheduler: Scheduler) -> Admission | None:
    """For `run_on_scheduler`. A client that has disconnected is refused, since nothing would clean up after it."""
    if client not in dask_scheduler.clients:
        return None
    if (plugin := plugin_of(dask_scheduler)) is None:
        plugin = DashboardPlugin(dask_scheduler)
        plugin.install()
    return plugin.admit(key, client)


async def leave(key: str, dask_scheduler: Scheduler) -> None:
    """For `run_on_scheduler`."""
    if plugin := plugin_of(dask_scheduler):
        await plugin.see_off(key)


def _dashboard_prefix(scheduler: Scheduler) -> str | None:
    """Dask's pages are a Bokeh application. It is known by an attribute, so that Bokeh need not be imported."""
    return next((each.prefix for each in scheduler.http_application.applications if hasattr(each, "app_paths")), None)
