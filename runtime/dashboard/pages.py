"""Serves the SQL page. It shows queries' text and errors, so its address holds a connection's secret key."""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from tornado import web

from sqlmr.runtime.dashboard.board import Board, Query

PAGE = "sql"
_FOLDER = Path(__file__).parent
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_KEY = "([0-9a-f]{32})"
_LISTED = ("id", "name", "state", "started", "seconds")
_LISTED_CHARACTERS = 160
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def sql_routes(prefix: str, board: Board, keys: Container[str]) -> list[Any]:
    """The page is at `prefix/KEY/sql`. The keys are in no route, since Dask's site map lists those."""
    page, shown = f"{re.escape(prefix)}/{_KEY}/{PAGE}", {"board": board, "keys": keys}
    return [
        (page, _File, shown),
        (rf"{page}/(\w+\.(?:css|js))", _File, shown),
        (rf"{page}/queries\.json", _Queries, shown),
    ]


def pages_beside_dasks(prefix: str, board: Board, keys: Container[str]) -> web.Application:
    """For a scheduler that serves Dask's pages at `prefix`. The SQL page's links to them are redirected there."""
    return web.Application([*sql_routes(prefix, board, keys), (f"{re.escape(prefix)}/{_KEY}/(.*)", _DasksPage)])


class _Handler(web.RequestHandler):
    def initialize(self, board: Board, keys: Container[str]) -> None:
        self.board, self.keys = board, keys

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        if self.path_args[0] not in self.keys:
            raise web.HTTPError(404)


class _File(_Handler):
    def get(self, key: str, name: str = "sql.html") -> None:
        file = _FOLDER / name
        if not file.is_file():
            raise web.HTTPError(404)
        self.set_header("Content-Type", f"{_MEDIA_TYPES[file.suffix]}; charset=utf-8")
        self.write(file.read_bytes())


class _Queries(_Handler):
    def get(self, key: str) -> None:
        """A line for each query, and all about the one that `id` names, or else the first."""
        queries, wanted = self.board.queries(), self.get_argument("id", "")
        chosen = next((query for query in queries if query["id"] == wanted), queries[0] if queries else None)
        self.write({"queries": [_line(query) for query in queries], "chosen": chosen})


class _DasksPage(web.RequestHandler):
    def get(self, key: str, page: str) -> None:
        """The same path without the key. It is relative, since a proxy may have added a prefix of its own."""
        path = self.request.path.partition(f"/{key}/")[2]
        self.redirect("../" * (1 + path.count("/")) + path)


def _line(query: Query) -> dict[str, Any]:
    started = dict(query["started_tasks"])
    tasks = sum(started.get(stage["id"], stage["tasks"]) for stage in query["stages"])
    return {name: query[name] for name in _LISTED} | {
        "text": " ".join(query["text"][: 10 * _LISTED_CHARACTERS].split())[:_LISTED_CHARACTERS],
        "share": sum(stage["done"] for stage in query["measured"]) / max(tasks, 1),
    }
