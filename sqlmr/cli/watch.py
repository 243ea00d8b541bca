"""Runs slow work in a thread, while the main one shows its progress and listens for Ctrl-C."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from sqlmr.errors import Interrupted

if TYPE_CHECKING:
    from sqlmr.connection import Connection

T = TypeVar("T")
# While it is entered, it gives a function that says whether Ctrl-C was pressed since the last call.
Listener = Callable[[], AbstractContextManager[Callable[[], bool]]]

_QUIET_SECONDS = 0.5
_TICK_SECONDS = 0.1
# After a signal, the work has this long to clean up before the program may end.
_STOPPING_SECONDS = 5


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike a pool's, the thread does not hold up the end of the program."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="sqlmr-shell", daemon=True).start()
    return outcome


@dataclass(frozen=True)
class Watcher:
    connection: Connection
    draws: bool
    listen: Listener = lambda: nullcontext(lambda: False)

    def run(self, work: Callable[[threading.Event], T]) -> T:
        """Ctrl-C interrupts the connection and sets the event. A second one stops waiting for the work to end."""
        stop = threading.Event()
        with self.listen() as pressed:
            if pressed():
                raise Interrupted
            outcome = in_background(lambda: work(stop))
            try:
                self._follow(outcome, stop, pressed)
            except KeyboardInterrupt:
                stop.set()
                self.connection.interrupt()
                wait([outcome], _STOPPING_SECONDS)
                raise
        value = outcome.result()
        if stop.is_set():
            raise Interrupted("Stopped. What had finished by then has taken effect.")
        return value

    def _follow(self, outcome: Future[T], stop: threading.Event, pressed: Callable[[], bool]) -> None:
        started, display = time.perf_counter(), None
        with ExitStack() as drawn:
            while not wait([outcome], _TICK_SECONDS).done:
                if pressed():
                    if stop.is_set():
                        raise Interrupted("The statement has not stopped yet, and may still take effect.")
                    stop.set()
                if stop.is_set():  # every time, since the query may not have started when the key came
                    self.connection.interrupt()
                seconds = time.perf_counter() - started
                if seconds >= _QUIET_SECONDS and self.draws and sys.stderr.isatty():
                    if display is None:
                        from sqlmr.cli.progress import ProgressDisplay

                        display = ProgressDisplay()
                        drawn.callback(display.close)
                    hint = "Stopping. Ctrl-C again stops waiting." if stop.is_set() else "Ctrl-C cancels."
                    statement = next(iter(self.connection.statement_progress()), None)
                    display.draw(seconds, hint, statement, self.connection.progress())
