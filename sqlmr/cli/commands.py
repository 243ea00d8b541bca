"""The shell's own commands, and the scripts that mix them with SQL."""

import itertools
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlmr.cli.destinations import Destination
from sqlmr.cli.options import FORMATS
from sqlmr.cli.plots import plot_lines
from sqlmr.cli.rows import Rows, counted
from sqlmr.cli.scripts import pieces, read_script
from sqlmr.cli.shell import Shell
from sqlmr.cli.terminal import note, painter, size_of, visible, writer
from sqlmr.cli.tokens import scan, spelt
from sqlmr.errors import BindError, Error, did_you_mean

Run = Callable[[Shell, str], None]


class Quit(Exception):
    """The user has asked to leave."""


@dataclass(frozen=True)
class Command:
    """`takes` is the kind of argument, or the words to choose from. In `usage`, brackets mark it as optional."""

    names: Sequence[str]
    usage: str
    summary: str
    takes: Literal["file", "table", "sql"] | tuple[str, ...]
    run: Run


COMMANDS: dict[str, Command] = {}


def run_script(shell: Shell, script: str) -> None:
    for is_command, group in itertools.groupby(pieces(script, shell.options.dialect), lambda piece: piece.is_command):
        own = list(group)
        if is_command:
            for piece in own:
                run_command(shell, piece.text)
        else:  # in its place, so that errors give the script's own lines and columns
            start = own[0].start
            blank = "\n" * script.count("\n", 0, start) + " " * (start - script.rfind("\n", 0, start) - 1)
            shell.run(blank + script[start : own[-1].end])


def run_command(shell: Shell, line: str) -> None:
    name, *rest = line.strip().removesuffix(";").split(maxsplit=1)
    argument = "".join(rest).strip()
    command = COMMANDS.get(name.lower())
    if command is None:
        raise Error(f"There is no command {name}.{did_you_mean(name, COMMANDS) or ' .help lists them.'}")
    if (argument and not command.usage) or (not argument and command.usage[:1].isalpha()):
        raise Error(f"Write {f'{name} {command.usage}' if command.usage else f'{name} alone'}.")
    command.run(shell, _file(argument) if command.takes == "file" else argument)


def _file(argument: str) -> str:
    """The rest of the line is the name, in quotes or not."""
    is_quoted = len(argument) > 1 and argument[0] == argument[-1] and argument[0] in "'\""
    if "\0" in argument:
        raise Error("A file's name cannot have a NUL character.")
    return os.path.expanduser(argument[1:-1] if is_quoted else argument)


def _command(
    names: str, usage: str, summary: str, takes: Literal["file", "table", "sql"] | tuple[str, ...] = ()
) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        COMMANDS.update(dict.fromkeys(names.split(), Command(names.split(), usage, summary, takes, run)))
        return run

    return register


def _say(*lines: str) -> None:
    writer(sys.stdout)("".join(f"{visible(line)}\n" for line in lines))
    sys.stdout.flush()


def _choice(argument: str, choices: Sequence[str]) -> str:
    if argument.lower() not in choices:
        raise Error(f'"{argument}" is not one of {", ".join(choices)}.')
    return argument.lower()


@_command(r".help \?", "", "List these commands")
def _help(shell: Shell, argument: str) -> None:
    for name, command in COMMANDS.items():
        first, *others = command.names
        if name == first:
            also = f" (also {', '.join(others)})" if others else ""
            _say(f"{f'{name} {command.usage}':26} {command.summary}{also}")
    _say("", "A statement ends with a semicolon. Tab completes, Ctrl-R searches the history,")
    _say("Alt-Enter adds a line, and Ctrl-C cancels.")


@_command(r".tables \dt", "", "List the tables and views")
def _tables(shell: Shell, argument: str) -> None:
    names = [row[0] for row in shell.connection.sql("SHOW TABLES").fetchall()]
    _say(*names)
    if not names:
        note("There are no tables. Start with --data, or name a file: FROM 'trips.parquet';")


@_command(r".schema \d", "[TABLE]", "Show the columns of a table, or of all", "table")
def _schema(shell: Shell, argument: str) -> None:
    tables = shell.watcher.run(lambda _: shell.connection.schema())
    if argument:
        wanted = (argument, *[token.content for token in scan(argument, "duckdb") if token.text == argument])
        found = [name for each in wanted for name in tables if name.lower() == each.lower()]
        if not found:
            raise BindError(f'There is no table "{argument}".{did_you_mean(argument, tables)}')
        tables = {found[0]: tables[found[0]]}
    for name, columns in sorted(tables.items()):
        width = max((len(spelt(column)) for column in columns), default=0)
        _say(spelt(name), *[f"  {spelt(column):{width}}  {kind}" for column, kind in columns.items()])


_MODES = ("auto", *FORMATS)
_SWITCH = ("on", "off")


@_command(".mode", "[FORMAT]", "Choose table, vertical, csv, tsv, json, jsonl, ...", _MODES)
def _mode(shell: Shell, argument: str) -> None:
    if argument:
        shell.mode = None if _choice(argument, _MODES) == "auto" else argument.lower()
    else:
        note(f"The mode is {shell.mode or 'auto'}. There are {', '.join(_MODES)}.")


@_command(".maxrows", "N", "Show up to N rows of a result on the terminal")
def _maxrows(shell: Shell, argument: str) -> None:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", argument):
        raise Error(f'.maxrows takes a whole number from 1 to 999999999, not "{argument}".')
    shell.most_rows = int(argument)


@_command(".last", "", "Show all of the last result, in the pager")
def _last(shell: Shell, argument: str) -> None:
    shell.show_last()


@_command(".pager", "on|off", "Show all of every result, in the pager", _SWITCH)
def _pager(shell: Shell, argument: str) -> None:
    shell.pager = _choice(argument, _SWITCH) == "on"


@_command(".plot", "[bar|line] [X] [Y]", "Draw the last result", ("bar", "line"))
def _plot(shell: Shell, argument: str) -> None:
    last, size, paint = shell.last, size_of(sys.stdout), painter(sys.stdout)
    if last.is_preview:
        raise Error("Only the first rows of the last query were read. Aggregate it, or give it a LIMIT.")
    words = [token.name or token.text for token in scan(argument, "duckdb") if token.text != ","]
    lines = shell.watcher.run(lambda stop: plot_lines(Rows(last.result, stop), words, size, paint))
    print("\n".join(lines), flush=True)


@_command(".timer", "on|off", "Show how long each statement takes", _SWITCH)
def _timer(shell: Shell, argument: str) -> None:
    shell.timer = _choice(argument, _SWITCH) == "on"


@_command(".read", "FILE", "Run the statements and commands in a file", "file")
def _read(shell: Shell, file: str) -> None:
    script, path = read_script(file), os.path.realpath(file)
    if path in shell.files_being_read:
        raise Error(f"{file} reads itself.")
    shell.files_being_read.append(path)
    try:
        run_script(shell, script)
    finally:
        shell.files_being_read.pop()


@_command(".output", "[FILE]", "Send results to a file; with none, stop doing so", "file")
def _output(shell: Shell, file: str) -> None:
    shell.destination = None if file in ("", "stdout") else Destination.at(file, once=False)


@_command(".once", "FILE", "Send the next result to a file", "file")
def _once(shell: Shell, file: str) -> None:
    shell.destination = Destination.at(file, once=True)


@_command(".explain", "[analyze] [QUERY]", "Show the stages of a query, or the last result's", "sql")
def _explain(shell: Shell, argument: str) -> None:
    _, *option, query = re.split(r"(?i)^((?:analyze\b\s*)?)", argument, maxsplit=1)
    sql = query or shell.last.sql
    plan = shell.watcher.run(lambda _: shell.connection.explain(sql, shell.parameters, analyze=any(option)))
    _say(*plan.render().split("\n"))


@_command(".trace", "[QUERY]", "Follow a few rows through the maps and reducers", "sql")
def _trace(shell: Shell, argument: str) -> None:
    sql = argument or shell.last.sql
    trace = shell.watcher.run(lambda _: shell.connection.explain(sql, shell.parameters, trace=True))
    _say(*trace.render().split("\n"))


@_command(".cluster", "", "Describe the cluster")
def _cluster(shell: Shell, argument: str) -> None:
    from sqlmr.compiler.explain.text import size

    options = shell.options
    if options.scheduler == "sync":
        _say("No cluster: queries run in this process, a task at a time.")
        return
    url = shell.watcher.run(lambda _: shell.connection.dashboard_url)
    if options.scheduler:
        _say(f"Cluster: the Dask scheduler at {re.sub(r'(?<=://)[^/]*@', '', options.scheduler)}")
    else:
        own = f"{counted(options.workers, 'worker')} on this machine" if options.workers else "embedded in this process"
        _say(f"Cluster: {own}")
    for worker in shell.watcher.run(lambda _: shell.connection.workers()):
        memory = size(worker.memory) + f" of {size(worker.memory_limit)}" * bool(worker.memory_limit)
        _say(f"Worker {worker.address}: {counted(worker.threads, 'task')} at a time, {memory} in use")
    _say(f"Dashboard: {url}")


@_command(".dashboard", "", "Show the address of the dashboard")
def _dashboard(shell: Shell, argument: str) -> None:
    url = shell.watcher.run(lambda _: shell.connection.dashboard_url)
    if url is None:
        raise Error("There is no dashboard, since --scheduler sync uses no cluster.")
    _say(url)


@_command(r".quit .exit \q", "", "Leave, as Ctrl-D does")
def _quit(shell: Shell, argument: str) -> None:
    raise Quit
