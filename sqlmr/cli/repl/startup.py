"""Loads the engine and starts the cluster behind the prompt."""

from __future__ import annotations

import functools
import threading
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from prompt_toolkit.input import Input

from sqlmr.cli.loading import loading
from sqlmr.cli.options import Options
from sqlmr.cli.repl.keyboard import listening
from sqlmr.cli.watch import Watcher, in_background

if TYPE_CHECKING:
    from sqlmr.cli.shell import Shell

# A scheduler that does not answer must not keep the user from leaving.
_CLOSING_SECONDS = 5


class Startup:
    """The work starts when its outcome is first asked for."""

    def __init__(self, options: Options, keyboard: Input) -> None:
        self._options, self._keyboard = options, keyboard
        self._leaving = threading.Event()

    @functools.cached_property
    def shell(self) -> Future[Shell]:
        return in_background(self._open)

    @functools.cached_property
    def dashboard_url(self) -> Future[str | None]:
        shell = self.shell

        def start_cluster() -> str | None:
            connection = shell.result().connection
            return None if self._leaving.is_set() else connection.dashboard_url

        return in_background(start_cluster)

    def close(self) -> None:
        self._leaving.set()
        if self.shell.exception() is None and wait([self.dashboard_url], _CLOSING_SECONDS).done:
            self.shell.result().connection.close()

    def _open(self) -> Shell:
        with loading():
            from sqlmr.cli.opening import open_connection
            from sqlmr.cli.shell import Shell

        connection = open_connection(self._options)
        # This loads the parser's tables, so that the first statement need not. Nothing is run or listed.
        connection.preview("SELECT 1", 1)
        watcher = Watcher(connection, draws=True, listen=functools.partial(listening, self._keyboard))
        return Shell(connection, self._options, watcher, interactive=True)
