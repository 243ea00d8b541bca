"""Serves the SQL page beside Dask's own, and links it in their menu."""

from pathlib import Path
from typing import Any

from distributed import Scheduler
from tornado import web

from sqlmr.runtime.dashboard.board import Board, Query

_FOLDER = Path(__file__).parent
_PAGE = "sql"
_LISTED = ("id", "name", "state", "started", "seconds")
_LISTED_CHARACTERS = 160
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def add_sql_page(scheduler: Scheduler) -> None:
    """Nothing is added to a scheduler that has no dashboard."""
    bokeh = next((each for each in scheduler.http_application.applications if hasattr(each, "app_paths")), None)
    if bokeh is None:
        return
    path, shown = f"{bokeh.prefix}/{_PAGE}", {"board": scheduler.plugins[Board.name], "menu": _link(scheduler)}
    routes = [
        (path, _Page, shown),
        (rf"{path}/queries\.json", _Queries, shown),
        (rf"{path}/(\w+\.(?:css|js))", web.StaticFileHandler, {"path": str(_FOLDER)}),
    ]
    scheduler.http_application.add_handlers(".*", routes)  # type: ignore[arg-type]


def _link(scheduler: Scheduler) -> dict[str, str]:
    """Returns the menu. Dask labels each link with its address in title case, which would give "Sql"."""
    from distributed.dashboard.components.scheduler import env
    from distributed.dashboard.scheduler import template_variables
    from jinja2.filters import do_title

    def label(page: str) -> str:
        return "SQL" if page == _PAGE else do_title(page)

    env.filters["title"] = label
    pages = template_variables(scheduler)["pages"]
    pages.insert(1, _PAGE)
    return {page: label(page) for page in pages}


class _Handler(web.RequestHandler):
    def initialize(self, board: Board, menu: dict[str, str]) -> None:
        self.board, self.menu = board, menu

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)


class _Page(_Handler):
    def get(self) -> None:
        self.render(str(_FOLDER / "sql.html"), menu=self.menu, here=_PAGE)


class _Queries(_Handler):
    def get(self) -> None:
        """A line for each query, and all about the one that `id` names, or else the first."""
        queries, wanted = self.board.queries(), self.get_argument("id", "")
        chosen = next((query for query in queries if query["id"] == wanted), queries[0] if queries else None)
        self.write({"queries": [_line(query) for query in queries], "chosen": chosen})


def _line(query: Query) -> dict[str, Any]:
    started = dict(query["started_tasks"])
    tasks = sum(started.get(stage["id"], stage["tasks"]) for stage in query["stages"])
    return {name: query[name] for name in _LISTED} | {
        "text": " ".join(query["text"][: 10 * _LISTED_CHARACTERS].split())[:_LISTED_CHARACTERS],
        "share": sum(stage["done"] for stage in query["measured"]) / max(tasks, 1),
    }
