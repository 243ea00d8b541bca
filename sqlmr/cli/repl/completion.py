"""Completes the word at the cursor. The grammar says what can stand there, and the catalog what there is."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from prompt_toolkit.completion import Completion

from sqlmr import grammar
from sqlmr.cli.commands import COMMANDS
from sqlmr.cli.scripts import pieces
from sqlmr.cli.shell import Shell
from sqlmr.cli.terminal import visible
from sqlmr.cli.tokens import Token, scan, spelt
from sqlmr.compiler.algebra.types import BY_NAME
from sqlmr.compiler.binder.special_calls import SPECIAL_CALLS
from sqlmr.compiler.binder.table_functions import TABLE_FUNCTIONS
from sqlmr.compiler.functions import FUNCTIONS
from sqlmr.compiler.settings import Settings
from sqlmr.errors import Error
from sqlmr.grammar.keywords import RESERVED
from sqlmr.grammar.syntax_errors import Expected, UnexpectedWord


@dataclass(frozen=True)
class Candidate:
    """It is offered if `name` starts with what was typed, and `text` then replaces that."""

    name: str
    text: str
    kind: str


def completions(shell: Shell, entry: str, cursor: int) -> Iterator[Completion]:
    own = [p for p in pieces(entry, shell.options.dialect) if p.start < cursor and (cursor <= p.end or p.is_command)]
    if not own or cursor > own[-1].end or (own[-1].is_finished and not own[-1].is_command and cursor == own[-1].end):
        return _in_sql(shell, "", 0)
    return (_in_command if own[-1].is_command else _in_sql)(shell, own[-1].text, cursor - own[-1].start)


def _in_command(shell: Shell, line: str, cursor: int) -> Iterator[Completion]:
    name, space, typed = line[:cursor].partition(" ")
    typed = typed.lstrip()
    if not space:
        return _offered([Candidate(each, each, command.summary) for each, command in COMMANDS.items()], name, name)
    match COMMANDS[name].takes if name in COMMANDS else ():
        case "file":
            return _paths(typed.lstrip("'\""), quote="")
        case "table":
            return _offered(_named(_Statement(shell, []).schema, "table"), typed.lstrip('"'), typed)
        case "sql":
            start = cursor - len(re.sub(r"(?i)^analyze\s+", "", typed))
            return _in_sql(shell, line[start:], cursor - start)
        case choices:
            return _offered(_words(choices, ""), typed, typed)


def _in_sql(shell: Shell, sql: str, cursor: int) -> Iterator[Completion]:
    before = list(scan(sql[:cursor], shell.options.dialect))
    current = before[-1] if before and before[-1].end == cursor else None
    if current is None or current.kind == "mark":
        typed, written = "", ""
    elif current.kind == "word" or (current.kind == "quoted" and current.is_open):
        typed, written = before.pop().name or "", current.text
    else:
        is_path = current.is_open and current.text.startswith("'") and _takes_path(before[:-1], current.content)
        return _paths(current.content, quote="'") if is_path else iter(())
    before = [token for token in before if token.kind != "comment"]
    after = [token for token in scan(sql, shell.options.dialect, cursor) if token.kind != "comment"]
    return _offered(_candidates(_Statement(shell, before + after), sql, before, typed), typed, written)


@dataclass(frozen=True)
class _Statement:
    """The names in view. The whole statement counts, since FROM may come after the cursor."""

    shell: Shell
    tokens: Sequence[Token]

    @cached_property
    def schema(self) -> Mapping[str, Mapping[str, str]]:
        with contextlib.suppress(Error):
            return self.shell.connection.schema()
        return {}

    @cached_property
    def sources(self) -> dict[str, Mapping[str, str]]:
        """The columns of each table or file that is mentioned, by its alias if it has one."""
        tables = {name.lower(): columns for name, columns in self.schema.items()}
        sources = {}
        for place, token in enumerate(self.tokens):
            is_file = token.kind == "string" and self._word(place - 1) in ("FROM", "JOIN")
            columns = self._columns_of_file(token) if is_file else tables.get((token.name or "").lower())
            if columns and "." not in (self._word(place - 1), self._word(place + 1)):
                alias = self._name(place + 1 + (self._word(place + 1) == "AS"))
                sources[alias or token.name or ""] = columns
        return sources

    def columns(self, qualifier: str | None = None) -> Iterator[Candidate]:
        for name, columns in (self.sources or self.schema).items():
            if qualifier is None or qualifier.lower() == name.lower():
                yield from (Candidate(column, spelt(column), kind.lower()) for column, kind in columns.items())

    def aliases(self) -> Iterator[str]:
        named = (self._name(place + 1) for place in range(len(self.tokens)) if self._word(place) == "AS")
        return filter(None, [*self.sources, *named])

    def ctes(self) -> Iterator[str]:
        places = (n for n in range(len(self.tokens)) if (self._word(n + 1), self._word(n + 2)) == ("AS", "("))
        return filter(None, map(self._name, places))

    def _word(self, place: int) -> str:
        return self.tokens[place].text.upper() if 0 <= place < len(self.tokens) else ""

    def _name(self, place: int) -> str | None:
        return self.tokens[place].name if self._word(place) and self._word(place) not in RESERVED else None

    def _columns_of_file(self, path: Token) -> Mapping[str, str]:
        """Tab does not go to the network."""
        with contextlib.suppress(Error):
            if "://" not in path.text:
                return {row[0]: row[1] for row in self.shell.connection.sql(f"DESCRIBE FROM {path.text}").fetchall()}
        return {}


def _candidates(statement: _Statement, sql: str, before: Sequence[Token], typed: str) -> Iterator[Candidate]:
    words = [token.text.upper() for token in before]
    if words[-1:] == ["."] and len(before) > 1:
        yield from statement.columns(before[-2].name or "")
        return
    expected = _expected_after(sql, before)
    if words in (["SET"], ["RESET"]):
        yield from _words((field.name for field in dataclasses.fields(Settings)), "setting")
    elif _takes_type(words):
        yield from _words(_in_case_of(typed, [*BY_NAME, "DECIMAL"]), "type")
    elif expected is None or expected.expression:
        yield from statement.columns()
        yield from _named(statement.aliases(), "alias")
        yield from _calls({name: function.kind for name, function in FUNCTIONS.items()})
        yield from _calls(dict.fromkeys(SPECIAL_CALLS, "scalar"))
    elif expected.source or (expected.name and _introduces_table(sql, before)):
        yield from _named([*statement.schema, *statement.ctes()], "table")
        yield from _calls(dict.fromkeys(TABLE_FUNCTIONS if expected.source else (), "table"))
    elif expected.name and words[-1] in ("(", ",", "SET", "EXCLUDE", "COLUMN"):
        yield from statement.columns()
    if expected is None:
        yield from _named(statement.schema, "table")
    yield from _words(_in_case_of(typed, RESERVED if expected is None else expected.keywords), "keyword")


def _expected_after(sql: str, tokens: Sequence[Token]) -> Expected | None:
    """The parser says what it wanted in place of a stray brace. None if it cannot get that far."""
    text = sql[: tokens[-1].end] if tokens else ""
    try:
        grammar.parse(text + " }")
    except Error as error:
        if isinstance(error, UnexpectedWord) and error.stopped_at == len(text) + 1:
            return error.expected
    return None


def _introduces_table(sql: str, before: Sequence[Token]) -> bool:
    """Outside FROM, a table's name follows a keyword, such as INTO or DESCRIBE."""
    word, earlier = before[-1].text.upper(), _expected_after(sql, before[:-1])
    names_another = ("AS", "SET", "EXCLUDE", "COLUMN", "WITH", "RECURSIVE", "OVER", "WINDOW", "END", "NULL")
    return earlier is not None and word in earlier.keywords and word not in names_another


def _takes_type(words: Sequence[str]) -> bool:
    opened: list[str] = []
    for previous, word in zip(["", *words], words, strict=False):
        opened = [*opened, previous] if word == "(" else opened[:-1] if word == ")" else opened
    return words[-1:] == ["::"] or (words[-1:] == ["AS"] and opened[-1:] in (["CAST"], ["TRY_CAST"]))


def _takes_path(before: Sequence[Token], typed: str) -> bool:
    words = [token.text.lower() for token in before if token.text not in "(["] or [""]
    return words[-1] in ("from", "join", "to", *TABLE_FUNCTIONS) or "/" in typed


def _paths(typed: str, quote: str) -> Iterator[Completion]:
    """`quote` closes the name of a file."""
    folder, start = os.path.split(typed)

    def written(name: str) -> str:
        return name.replace(quote, quote * 2)

    with contextlib.suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder or ".")) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.startswith(start) and (start or not entry.name.startswith(".")):
                slash = "/" * entry.is_dir()
                text = written(entry.name) + (slash or quote)
                yield Completion(text, -len(written(start)), visible(entry.name) + slash)


def _in_case_of(typed: str, words: Iterable[str]) -> list[str]:
    return sorted(word.lower() if typed.islower() else word for word in words)


def _words(words: Iterable[str], kind: str) -> Iterator[Candidate]:
    return (Candidate(word, word, kind) for word in words)


def _named(names: Iterable[str], kind: str) -> Iterator[Candidate]:
    return (Candidate(name, spelt(name), kind) for name in sorted(names))


def _calls(kinds: Mapping[str, str]) -> Iterator[Candidate]:
    return (Candidate(name, f"{name}(", f"{kinds[name]} function") for name in sorted(kinds) if name.isidentifier())


def _offered(candidates: Iterable[Candidate], typed: str, written: str) -> Iterator[Completion]:
    seen = set()
    for each in candidates:
        if each.name.lower().startswith(typed.lower()) and each.text not in seen:
            seen.add(each.text)
            yield Completion(each.text, -len(written), visible(each.name), visible(each.kind))
