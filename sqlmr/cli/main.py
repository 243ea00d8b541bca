"""Starts the shell, runs or explains a script, or calibrates the cost model.

The engine takes half a second to import and the line editor a sixth, so each is imported only where it is needed.
"""

import io
import os
import sys
from collections.abc import Sequence

from sqlmr.cli.loading import loading
from sqlmr.cli.options import Options, parse_options
from sqlmr.errors import Error, Interrupted

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = None if list(arguments[:1]) == ["calibrate"] else parse_options(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # data is UTF-8 in any locale; a terminal gets what it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        if options:
            _start(options)
        else:
            _calibrate(arguments[1:])
        sys.stdout.flush()
    except (KeyboardInterrupt, Interrupted) as interruption:
        _tell_losses(interruption)
        return _INTERRUPTED
    except BrokenPipeError as error:  # the reader has what it wanted
        _discard_output()
        return 1 if _tell_losses(error) else 0
    except (Error, OSError) as error:
        from sqlmr.cli.terminal import report

        report(error)
        _tell_losses(error)
        if isinstance(error, OSError):
            _discard_output()
        return 1
    return 0


def _start(options: Options) -> None:
    if options.command is not None or options.file is not None or not sys.stdin.isatty():
        with loading():
            from sqlmr.cli.batch import run_batch

        run_batch(options)
    elif options.explaining:
        raise Error("Give SQL with -c, with -f or on standard input.")
    else:
        from sqlmr.cli.repl.loop import interact

        interact(options)


def _tell_losses(error: BaseException) -> bool:
    """An error's notes say what was lost by stopping there. Returns whether it has any."""
    notes = getattr(error, "__notes__", [])
    for line in notes:
        print(line, file=sys.stderr)
    return bool(notes)


def _calibrate(arguments: Sequence[str]) -> None:
    with loading():
        from sqlmr.cli.calibrate import calibrate

    calibrate(arguments)


def _discard_output() -> None:
    """So that Python does not fail again on what is left in the buffer, at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
