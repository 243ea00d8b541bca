"""Reads an entry, runs it, and asks for the next, whatever went wrong."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from prompt_toolkit.application import get_app, in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_input

import sqlmr
from sqlmr.cli.options import Options
from sqlmr.cli.repl.editor import create_editor
from sqlmr.cli.repl.startup import Startup
from sqlmr.cli.scripts import pieces
from sqlmr.errors import Interrupted

# What people try when they do not know the commands.
_PLEAS = {"help": ".help", "exit": ".quit", "quit": ".quit"}


def interact(options: Options) -> None:
    print(f"sqlmr {sqlmr.__version__}. End a statement with a semicolon. .help lists the commands.", file=sys.stderr)
    _Loop(options).run()


class _Loop(Completer):
    def __init__(self, options: Options) -> None:
        keyboard = create_input()
        self._dialect = options.dialect
        self._startup = Startup(options, keyboard)
        self._editor = create_editor(keyboard, self, self._is_complete, lambda: self._in_transaction)
        self._has_announced = self._in_transaction = False

    def run(self) -> None:
        with contextlib.closing(self._startup), contextlib.suppress(EOFError):
            while True:
                with contextlib.suppress(KeyboardInterrupt):
                    self._run_entry(self._editor.prompt(pre_run=self._start_announcing))
        if self._in_transaction:
            from sqlmr.cli.terminal import note

            note("The open transaction was rolled back.")

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if self._startup.shell.exception() is None:
            from sqlmr.cli.repl.completion import completions

            yield from completions(self._startup.shell.result(), document.text, document.cursor_position)

    def _is_complete(self, entry: str) -> bool:
        if self._dialect != "duckdb" and self._startup.shell.exception():  # such as that there is no such dialect
            return True
        return all(piece.is_finished for piece in pieces(_as_command(entry), self._dialect))

    def _run_entry(self, entry: str) -> None:
        shell = self._startup.shell.result()
        from sqlmr.cli.commands import Quit, run_command
        from sqlmr.cli.terminal import note, report

        try:
            for piece in pieces(_as_command(entry), self._dialect):
                if piece.is_command:
                    run_command(shell, piece.text)
                else:
                    shell.run(piece.text)
        except Quit:
            raise EOFError from None
        except Interrupted as interruption:
            note(str(interruption))
        except KeyboardInterrupt:
            note(f"\n{Interrupted()}")
        except BrokenPipeError:
            raise
        except Exception as error:  # not even a fault of ours should cost the user their tables
            report(error)
        finally:
            self._in_transaction = shell.connection.in_transaction

    def _start_announcing(self) -> None:
        if not self._has_announced:
            get_app().create_background_task(self._announce())

    async def _announce(self) -> None:
        """Once the prompt is drawn, start the engine, and put the dashboard's address above the prompt."""
        shell, url = self._startup.shell, self._startup.dashboard_url
        await _finished(shell)
        if failure := shell.exception():
            if not get_app().is_done:
                get_app().exit(exception=failure)
            return
        await _finished(url)
        from sqlmr.cli.terminal import note, report

        async with in_terminal():
            self._has_announced = True
            if failure := url.exception():
                report(failure)
            elif url.result():
                note(f"Dashboard: {url.result()}")


async def _finished(future: Future[Any]) -> None:
    """The future outlives the event loop, of which each prompt has its own, so it is given no callback into it."""
    while not future.done():
        await asyncio.sleep(0.05)


def _as_command(entry: str) -> str:
    return _PLEAS.get(entry.strip().removesuffix(";").lower(), entry)
