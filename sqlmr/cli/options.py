"""Reads the command line."""

import argparse
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

import sqlmr
from sqlmr.compiler import explain

FORMATS = ("table", "vertical", "csv", "tsv", "json", "jsonl", "markdown")


@dataclass(frozen=True)
class Options:
    explaining: bool
    command: str | None
    file: str | None
    data: Sequence[str]
    database: str | None
    format: str | None
    scheduler: str | None
    workers: int | None
    memory_limit: str | None
    dialect: str
    settings: Sequence[str]
    parameters: Mapping[str, str]
    verbose: bool = False
    trace: bool = False


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from sqlmr.cli.terminal import visible

        super().error(visible(message))


def _parameter(argument: str) -> tuple[str, str]:
    name, equals, value = argument.partition("=")
    if not equals or not re.fullmatch(r"\w+", name):
        raise argparse.ArgumentTypeError(f"it takes NAME=VALUE, not {argument!r}")
    return name.lower(), value


def parse_options(arguments: Sequence[str]) -> Options:
    explaining = list(arguments[:1]) == ["explain"]
    parser = _Parser(
        prog="sqlmr explain" if explaining else "sqlmr",
        description="Show a query's stages without running it."
        if explaining
        else "Run SQL on files, through Dask. With no statements to run, start the shell.",
        epilog=None
        if explaining
        else "`sqlmr explain` takes the same options, and shows a query's stages. "
        "`sqlmr calibrate` fits its predicted times to this machine.",
    )
    script = parser.add_mutually_exclusive_group()
    script.add_argument("-c", dest="command", metavar="SQL", help="the statements; by default, standard input")
    script.add_argument("-f", dest="file", metavar="FILE", help="a file of statements")
    add = parser.add_argument
    add("--data", action="append", default=[], metavar="DIR|FILE|NAME=PATH", help="tables, named after their files")
    add("--database", metavar="DIR", help="a folder or s3:// URL that keeps the tables you create")
    add("--format", choices=explain.FORMATS if explaining else FORMATS)
    add("--scheduler", metavar="ADDRESS", help='a Dask scheduler, or "sync" for no cluster')
    add("--workers", type=int, metavar="N", help="start N local worker processes")
    add("--memory-limit", metavar="SIZE", help="per worker, such as 2GB")
    add("--dialect", default="duckdb", metavar="NAME", help="read another dialect, such as postgres or spark")
    add("--set", action="append", default=[], dest="settings", metavar="NAME=VALUE", help="a setting, as for SET")
    add("--param", action="append", default=[], type=_parameter, metavar="NAME=VALUE", help="the value of $NAME")
    if explaining:
        add("--verbose", action="store_true", help="also show the algebra after each rule that changed it")
        add("--trace", action="store_true", help="run the stages on a few rows, and show each key and value")
    add("--version", action="version", version=f"sqlmr {sqlmr.__version__}")
    given = vars(parser.parse_args(arguments[explaining:]))
    parameters = dict(given.pop("param"))
    return Options(explaining, parameters=parameters, **given)
