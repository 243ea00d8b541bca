"""Reads the command line, and runs or explains a script."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import sqlmr
from sqlmr.cli import output
from sqlmr.cli.data import register_data
from sqlmr.compiler import explain
from sqlmr.connection import Connection, connect
from sqlmr.errors import Error, SourceError
from sqlmr.grammar import DIALECTS

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    explaining = arguments[:1] == ["explain"]
    options = _parser(explaining).parse_args(arguments[explaining:])
    try:
        script = _script(options)
        with connect(None, options.scheduler, options.workers, options.memory_limit, options.dialect) as connection:
            _prepare(connection, options)
            (_explain if explaining else _run)(connection, script, options)
        sys.stdout.flush()
    except Error as error:
        print(f"Error: {output.visible_lines(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # the reader has what it wanted; Python must not try the pipe again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _parser(explaining: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sqlmr explain" if explaining else "sqlmr",
        description="Show a query's stages without running it." if explaining else "Run SQL on files, through Dask.",
        epilog=None if explaining else "`sqlmr explain` takes the same options, and shows a query's stages.",
    )
    script = parser.add_mutually_exclusive_group()
    script.add_argument("-c", dest="command", metavar="SQL", help="the statements; by default, standard input")
    script.add_argument("-f", dest="file", metavar="FILE", help="a file of statements")
    add = parser.add_argument
    add(
        "--data",
        action="append",
        default=[],
        metavar="DIR|FILE|NAME=PATH",
        help="tables, named after their files",
    )
    add("--format", choices=explain.FORMATS if explaining else output.FORMATS)
    add("--scheduler", metavar="ADDRESS", help='a Dask scheduler, or "sync" for no cluster')
    add("--workers", type=int, metavar="N", help="start N local worker processes")
    add("--memory-limit", metavar="SIZE", help="per worker, such as 2GB")
    add("--dialect", choices=DIALECTS, default="duckdb")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting, as for SET")
    if explaining:
        add("--verbose", action="store_true", help="also show the algebra after each rule that changed it")
    add("--version", action="version", version=f"sqlmr {sqlmr.__version__}")
    return parser


def _script(options: argparse.Namespace) -> str:
    if options.command is not None:
        return str(options.command)
    if options.file is None and sys.stdin.isatty():
        raise Error("Give SQL with -c, with -f or on standard input.")
    try:
        return (Path(options.file).read_bytes() if options.file else sys.stdin.buffer.read()).decode("utf-8-sig")
    except OSError as error:
        raise SourceError(f"Cannot read {options.file}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise SourceError(f"{options.file or 'Standard input'} is not UTF-8 text (at byte {error.start}).") from None


def _prepare(connection: Connection, options: argparse.Namespace) -> None:
    for data in options.data:
        register_data(connection, data)
    for setting in options.set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise Error(f"--set takes NAME=VALUE, not {setting!r}.")
        connection.set(name.strip(), value.strip().strip("'"))


def _run(connection: Connection, script: str, options: argparse.Namespace) -> None:
    for result in connection.script(script):
        if result.plan:
            print(result.plan)
        elif result.columns:
            output.write(result, options.format or ("table" if sys.stdout.isatty() else "csv"), sys.stdout)


def _explain(connection: Connection, script: str, options: argparse.Namespace) -> None:
    print(connection.explain(script, verbose=options.verbose).render(options.format or "text"))
