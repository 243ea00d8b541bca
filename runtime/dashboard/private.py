"""The dashboard of a cluster that sqlmr starts: Dask's pages and the SQL page, on a server of our own.

Other users of the machine, and pages in the user's browser, can reach a loopback port. So every page is under a
path that cannot be guessed. A cookie would not do: browsers send it to the other ports of the same host too.
The scheduler's own server cannot be used, since its site map and its redirect from `/` would give the path away.
"""

import importlib
import secrets
from typing import Any

import dask
from distributed import Client, Scheduler
from distributed.http.routing import RoutingApplication
from distributed.http.utils import get_handlers
from tornado import web
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.routing import Router

from sqlmr.errors import Error
from sqlmr.runtime.dashboard.pages import PAGE, STATIC_ROUTES, sql_routes
from sqlmr.runtime.dashboard.plugin import plugin_of

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
# Dask's graphs of groups fail when one group of tasks depends on another.
_LEFT_OUT = ("groups", "individual-groups")


class PrivateDashboard:
    """For a client whose scheduler runs in its own event loop, and was started with no routes."""

    def __init__(self, client: Client, key: str) -> None:
        self._client, self._key = client, key
        self._server: HTTPServer | None = None
        self._port = 0

    def url(self) -> str:
        """The server starts when its address is first asked for, since importing Bokeh takes half a second."""
        importlib.import_module("distributed.dashboard.scheduler")  # here, and not in the event loop that queries need

        if self._client.status != "running":
            raise Error("The connection is closed.")
        self._client.sync(self._start)
        return f"http://127.0.0.1:{self._port}/{self._key}/{PAGE}"

    def close(self) -> None:
        if self._server and self._client.loop and self._client.status == "running":
            self._client.loop.add_callback(_stop, self._server)

    async def _start(self) -> None:
        if self._server:
            return
        scheduler: Scheduler = self._client.cluster.scheduler  # type: ignore[union-attr]
        if (plugin := plugin_of(scheduler)) is None:
            raise Error("The connection is closed.")
        prefix = f"/{self._key}/"
        dasks_routes = get_handlers(scheduler, dask.config.get("distributed.scheduler.http.routes"), prefix)
        own_routes = [(prefix, web.RedirectHandler, {"url": PAGE}), *sql_routes("", plugin.board, {self._key})]
        pages = RoutingApplication([*own_routes, *dasks_routes, *STATIC_ROUTES])
        server = HTTPServer(_Guard(pages, prefix))
        pages.add_application(_plots(scheduler, prefix))
        [socket] = bind_sockets(0, "127.0.0.1")
        server.add_socket(socket)
        self._server, self._port = server, socket.getsockname()[1]


def _plots(scheduler: Scheduler, prefix: str) -> Any:
    """Dask's Bokeh pages, with a menu that leads back to the SQL page and to nothing that does not work here."""
    from distributed.dashboard.core import BokehApplication
    from distributed.dashboard.scheduler import applications, template_variables

    dasks_menu = template_variables(scheduler)
    menu = dasks_menu | {
        "pages": [PAGE, *[page for page in dasks_menu["pages"] if page not in _LEFT_OUT]],
        "plots": [plot for plot in dasks_menu["plots"] if plot["url"] not in _LEFT_OUT],
    }
    served = {path: page for path, page in applications.items() if path.strip("/") not in _LEFT_OUT}
    plots = BokehApplication(served, scheduler, prefix, menu)
    plots.initialize(IOLoop.current())
    plots.start()
    return plots


async def _stop(server: HTTPServer) -> None:
    server.stop()
    await server.close_all_connections()


class _Guard(Router):
    """Passes on only requests that name a loopback host, which a rebound DNS name does not.

    All but Dask's own style sheets, scripts and images must also be under `prefix`.
    """

    def __init__(self, pages: web.Application, prefix: str) -> None:
        self._pages, self._prefix = pages, prefix.encode()

    def find_handler(self, request: HTTPServerRequest, **details: Any) -> HTTPMessageDelegate:
        has_key = secrets.compare_digest(request.path.encode()[: len(self._prefix)], self._prefix)
        if (has_key or request.path.startswith("/statics/")) and request.host_name in _LOOPBACK_NAMES:
            return self._pages.find_handler(request, **details)
        return self._pages.get_handler_delegate(request, _Refusal)


class _Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.finish("Open the whole address that sqlmr gave: <code>dashboard_url</code>, or <code>.dashboard</code>.")
