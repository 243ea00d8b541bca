"""The terminals and LALR tables that Lark builds from a grammar, as plain data.

They take seconds to build, so they are kept in a file. Lark's own cache takes five times as long to load, since it
makes an object for each entry of the tables and a builder for each rule.
"""

import contextlib
import os
import pickle
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import lark
from lark.grammar import Rule
from lark.lexer import TerminalDef
from lark.parsers.lalr_analysis import Shift


@dataclass(frozen=True)
class Tables:
    """The `terminals` are in the order in which a lexer tries them.

    `actions` has, for each state and symbol, the state to shift to, or else `~n` to reduce by the nth of the `rules`.
    """

    terminals: list[TerminalDef]
    ignored: frozenset[str]
    rules: list[Rule]
    actions: dict[int, dict[str, int]]
    start: int
    end: int


def build_tables(grammar: str) -> Tables:
    parser = lark.Lark(grammar, parser="lalr", lexer="basic")
    built = parser.parse_interactive("").parser_state.parse_conf
    numbers = {rule: number for number, rule in enumerate(parser.rules)}
    actions = {
        state: {str(symbol): to if action is Shift else ~numbers[to] for symbol, (action, to) in own.items()}
        for state, own in built.states.items()
    }
    terminals = sorted(
        parser.terminals, key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name)
    )
    return Tables(terminals, frozenset(parser.ignore_tokens), parser.rules, actions, built.start_state, built.end_state)


def cached_tables(grammar: str, folder: Path | None) -> Tables:
    """Only the user may be able to write to the folder, since the file is a pickle."""
    if folder is None:
        return build_tables(grammar)
    key = zlib.crc32(grammar.encode() + Path(__file__).read_bytes())
    file = folder / f"tables-{lark.__version__}-{key:08x}.pickle"
    with contextlib.suppress(Exception):  # a file that is missing or damaged is written again
        if isinstance(found := pickle.loads(file.read_bytes()), Tables):
            return found
    tables = build_tables(grammar)
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
        (draft := Path(scratch, file.name)).write_bytes(pickle.dumps(tables))
        os.replace(draft, file)
    return tables
