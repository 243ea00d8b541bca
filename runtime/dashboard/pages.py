"""Serves the SQL page. It shows statements' text and errors, so its address holds a connection's secret key."""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from distributed.http import statics
from tornado import web

from sqlmr.runtime.dashboard.board import Board, Entry

PAGE = "sql"
_FOLDER = Path(__file__).parent
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_KEY = "([0-9a-f]{32})"
_LISTED = ("id", "number", "client", "state", "seconds", "share")
_LISTED_CHARACTERS = 160
_LARGE = ("text", "plans")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
# Dask's Info pages look for their style and script at the root, whatever the prefix. These files are all public.
STATIC_ROUTES: list[Any] = statics.routes


def sql_routes(prefix: str, board: Board, keys: Container[str]) -> list[Any]:
    """The page is at `prefix/KEY/sql`. The keys are in no route, since Dask's site map lists those."""
    page, shown = f"{re.escape(prefix)}/{_KEY}/{PAGE}", {"board": board, "keys": keys}
    return [
        (page, _File, shown),
        (rf"{page}/(\w+\.(?:css|js))", _File, shown),
        (rf"{page}/statements\.json", _Statements, shown),
    ]


def pages_beside_dasks(prefix: str, board: Board, keys: Container[str]) -> web.Application:
    """For a scheduler that serves Dask's pages at `prefix`. The SQL page's links to them are redirected there."""
    dasks_pages = f"{re.escape(prefix)}/{_KEY}/(.*)", _DasksPage
    return web.Application([*sql_routes(prefix, board, keys), dasks_pages, *(STATIC_ROUTES if prefix else [])])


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


class _Statements(_Handler):
    def get(self, key: str) -> None:
        """A line for each statement that has all words of `search`, and all about the one that `id` names.

        With no `id`, that is the first listed. Its text and plans are left out if the page `has` their version.
        """
        entries, wanted = self.board.read(key), self.get_argument("id", "")
        words = self.get_argument("search", "").casefold().split()
        listed = [entry for entry in entries if _has_all(entry, words)] if words else entries
        chosen = self.board.find(wanted) if wanted else next(iter(listed), None)
        if chosen and chosen["version"] == self.get_argument("has", ""):
            chosen = {name: value for name, value in chosen.items() if name not in _LARGE}
        client = self.board.client_number(key)
        is_shared = any(entry["client"] != client for entry in entries)
        lines = list(map(_line, listed))
        self.write({"statements": lines, "chosen": chosen, "client": client, "is_shared": is_shared})


class _DasksPage(web.RequestHandler):
    def get(self, key: str, page: str) -> None:
        """The same path without the key. It is relative, since a proxy may have added a prefix of its own."""
        path = self.request.path.partition(f"/{key}/")[2]
        self.redirect("../" * (1 + path.count("/")) + path)


def _has_all(entry: Entry, words: list[str]) -> bool:
    searched = f"#{entry['number']} {entry['state']} {entry['error']} {entry['text']}".casefold()
    return all(word in searched for word in words)


def _line(entry: Entry) -> dict[str, Any]:
    start = " ".join(entry["text"].lstrip()[: 10 * _LISTED_CHARACTERS].split())[:_LISTED_CHARACTERS]
    return {name: entry[name] for name in _LISTED} | {"text": start}
