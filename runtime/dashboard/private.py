"""The dashboard of a cluster that sqlmr starts.

Other users of the machine, and pages in the user's browser, can reach a loopback port. So every page is under a
path that cannot be guessed. A cookie would not do: browsers send it to the other ports of the same host too.
"""

import secrets
from typing import Any

import dask
from distributed import Scheduler
from distributed.http.utils import get_handlers
from tornado import web
from tornado.httputil import HTTPServerRequest

from sqlmr.runtime.dashboard.pages import add_sql_page

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


class PrivateDashboard:
    """For a scheduler that was started with no routes."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._prefix = f"/{secrets.token_hex(16)}/"

    async def url(self) -> str:
        """The pages are added when their address is first asked for, since loading Bokeh takes half a second."""
        if not self._scheduler.http_application.applications:
            self._guard()
            self._add_pages()
        return f"http://127.0.0.1:{self._scheduler.service_ports['dashboard']}{self._prefix}status"

    def _guard(self) -> None:
        """It covers all addresses, since Dask's site map and its redirect from `/` would give the path away."""
        application = self._scheduler.http_application
        find_handler = application.find_handler

        def guarded(request: HTTPServerRequest, **details: Any) -> Any:
            has_key = secrets.compare_digest(request.path[: len(self._prefix)].encode(), self._prefix.encode())
            if has_key and request.host_name in _LOOPBACK_NAMES:
                return find_handler(request, **details)
            return application.get_handler_delegate(request, _Refusal)

        application.find_handler = guarded  # type: ignore[method-assign]

    def _add_pages(self) -> None:
        from distributed.dashboard.scheduler import connect

        scheduler, application = self._scheduler, self._scheduler.http_application
        modules = dask.config.get("distributed.scheduler.http.routes")
        application.add_handlers(".*", get_handlers(scheduler, modules, self._prefix))
        connect(application, scheduler.http_server, scheduler, self._prefix)
        add_sql_page(scheduler)


class _Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.finish("Open the whole address that sqlmr gave: <code>dashboard_url</code>, or <code>.dashboard</code>.")
