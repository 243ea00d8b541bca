"""Runs or explains the script of -c, of -f or of standard input."""

import contextlib
import os
import sys

from sqlmr.cli.commands import Quit, run_script
from sqlmr.cli.opening import open_connection
from sqlmr.cli.options import Options
from sqlmr.cli.parameters import parameters_of
from sqlmr.cli.scripts import decoded, read_script
from sqlmr.cli.shell import Shell
from sqlmr.cli.terminal import writer
from sqlmr.cli.watch import Watcher
from sqlmr.errors import TransactionError


def run_batch(options: Options) -> None:
    script = (
        read_script(options.file) if options.command is None else decoded(os.fsencode(options.command), "The SQL of -c")
    )
    with open_connection(options) as connection:
        if options.explaining:
            plan = connection.explain(script, parameters_of(options), verbose=options.verbose, trace=options.trace)
            writer(sys.stdout)(plan.render(options.format or "text") + "\n")
        else:
            # With a pipe for its rows, the terminal may belong to the program at the other end.
            watcher = Watcher(connection, draws=sys.stdout.isatty())
            _run_to_the_end(Shell(connection, options, watcher, interactive=False), script)


def _run_to_the_end(shell: Shell, script: str) -> None:
    """Closing the connection rolls back a transaction that the script leaves open. That must not pass for success."""
    try:
        with contextlib.suppress(Quit):
            run_script(shell, script)
    except BaseException as error:
        if shell.connection.in_transaction:
            error.add_note("The open transaction was rolled back.")
        raise
    if shell.connection.in_transaction:
        raise TransactionError("The script ended inside a transaction, which was rolled back. End it with COMMIT.")
