"""Runs SQL and shows its results, as the shell's commands have set it up to."""

import dataclasses
import functools
import re
import sys
import time
from dataclasses import dataclass

from sqlmr.cli.destinations import Destination
from sqlmr.cli.excerpts import Excerpt, excerpt_lines, excerpt_of
from sqlmr.cli.options import Options
from sqlmr.cli.output import write
from sqlmr.cli.pager import page
from sqlmr.cli.parameters import parameters_of
from sqlmr.cli.rows import Rows
from sqlmr.cli.scripts import pieces
from sqlmr.cli.terminal import note, painter, size_of, writer
from sqlmr.cli.watch import Watcher
from sqlmr.connection import Connection
from sqlmr.errors import Error
from sqlmr.result import Result

_ROWS_AT_A_PROMPT = 40
_ROWS_IN_A_SCRIPT = 10_000
# What has happened to the rows, by a statement's first word.
_PARTICIPLES = {
    "INSERT": "inserted",
    "UPDATE": "updated",
    "DELETE": "deleted",
    "TRUNCATE": "deleted",
    "MERGE": "merged",
    "COPY": "written",
    "CREATE": "written",
}


@dataclass(frozen=True)
class Shown:
    sql: str
    result: Result
    is_preview: bool = False


class Shell:
    def __init__(self, connection: Connection, options: Options, watcher: Watcher, *, interactive: bool) -> None:
        self.connection, self.options, self.watcher = connection, options, watcher
        self._interactive = interactive
        self.parameters = parameters_of(options)
        self.mode = options.format
        self.most_rows = _ROWS_AT_A_PROMPT if interactive else _ROWS_IN_A_SCRIPT
        self.timer = False
        self.pager = False
        self.destination: Destination | None = None
        self.files_being_read: list[str] = []
        self._last: Shown | None = None

    @property
    def style(self) -> str:
        if self.destination:
            return self.mode or self.destination.style
        return self.mode or ("table" if sys.stdout.isatty() else "csv")

    @property
    def last(self) -> Shown:
        if self._last is None:
            raise Error("There is no result yet. Run a query first.")
        return self._last

    def run(self, sql: str) -> None:
        """If one statement has a syntax error, none runs."""
        started = time.perf_counter()
        if self._interactive and self._shows_excerpts() and (first := self._preview(sql)):
            self._last = Shown(sql, first, is_preview=True)
            seconds = time.perf_counter() - started
            self._print(Excerpt(first, list(Rows(first).texts()), [], None))
            self._time(seconds)
            return
        results = self.watcher.run(lambda _: self.connection.script(sql, self.parameters))
        statements = (piece.text for piece in pieces(sql, self.options.dialect))
        while (result := self.watcher.run(lambda _: next(results, None))) is not None:
            seconds, statement = time.perf_counter() - started, next(statements, sql)
            if result.columns:
                self._last = Shown(statement, result)
                self.show(result)
            elif self._interactive:
                _tell_row_count(statement, result.row_count)
            self._time(seconds)
            started = time.perf_counter()

    def show(self, result: Result) -> None:
        if self.destination:
            self._save(result, self.destination)
        elif self._shows_excerpts() and not result.plan:
            self._print(self.watcher.run(lambda stop: excerpt_of(Rows(result, stop), self.most_rows)))
        else:
            self._write(result, paged=self.pager)

    def show_last(self) -> None:
        if self.last.is_preview:
            sql = self.last.sql
            self._last = Shown(sql, self.watcher.run(lambda _: self.connection.sql(sql, self.parameters)))
        if self.destination:
            self._save(self.last.result, self.destination)
        else:
            self._write(self.last.result, paged=True)

    def _shows_excerpts(self) -> bool:
        return sys.stdout.isatty() and self.style in ("table", "vertical") and not (self.destination or self.pager)

    def _preview(self, sql: str) -> Result | None:
        return self.watcher.run(lambda _: self.connection.preview(sql, self.most_rows))

    def _print(self, excerpt: Excerpt) -> None:
        lines = excerpt_lines(excerpt, self.style, size_of(sys.stdout).columns, painter(sys.stdout))
        print("\n".join(lines), flush=True)

    def _write(self, result: Result, *, paged: bool) -> None:
        write_to = functools.partial(write, Rows(result), self.style)
        if paged and sys.stdout.isatty():
            page(write_to)
        else:
            write_to(writer(sys.stdout))
            sys.stdout.flush()

    def _save(self, result: Result, destination: Destination) -> None:
        def save(rows: Rows) -> None:
            with destination.opened() as stream:
                write(rows, style, writer(stream))

        style = self.style
        self.watcher.run(lambda stop: save(Rows(result, stop)))
        self.destination = None if destination.once else dataclasses.replace(destination, is_started=True)
        if self._interactive:
            note(f"Wrote {destination.path} as {style}.")

    def _time(self, seconds: float) -> None:
        if self.timer:
            note(f"Time: {seconds:.3f} s")


def _tell_row_count(statement: str, rows: int) -> None:
    verb = re.split(r"\W", statement, maxsplit=1)[0].upper()
    if rows > 0 or (rows == 0 and verb != "CREATE"):
        note(f"{rows:,} {'row' if rows == 1 else 'rows'} {_PARTICIPLES.get(verb, 'affected')}.")
