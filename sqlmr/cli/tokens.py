"""Cuts text into tokens as it is being typed. Unlike the grammar's lexer it takes anything, such as half a string."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Token:
    """`kind` is comment, string, quoted, word, number or mark."""

    kind: str
    text: str
    start: int
    is_open: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def name(self) -> str | None:
        """What a word or a quoted name stands for."""
        return {"word": self.text, "quoted": self.content}.get(self.kind)

    @property
    def content(self) -> str:
        """What is between the quotes."""
        quote = self.text[0]
        return self.text[1 : None if self.is_open else -1].replace(quote * 2, quote)


def scan(text: str, dialect: str, start: int = 0) -> Iterator[Token]:
    for found in _pattern(dialect).finditer(text, start):
        assert found.lastgroup
        kind = found.lastgroup.removeprefix("open_")
        yield Token(kind, found[0], found.start(), kind != found.lastgroup)


@functools.cache
def _pattern(dialect: str) -> re.Pattern[str]:
    escaped = r"'(?:[^'\\]|\\.|'')*+'"
    has_escapes, has_hash_comments = _habits(dialect)
    string = escaped if has_escapes else r"'(?:[^']|'')*+'"
    kinds = {
        "comment": rf"--[^\n\r]*|{_nested_comment(6 if dialect in ('duckdb', 'postgres', 'spark') else 1)}|/\*.*?\*/"
        + r"|#[^\n\r]*" * has_hash_comments,
        "open_comment": r"/\*.*",
        "string": rf"{string}|[eE]{escaped}|\$\$.*?\$\$",
        "open_string": r"(?:[eE]?'|\$\$).*",
        "quoted": r'"(?:[^"]|"")*+"|`[^`]*`',
        "open_quoted": r'".*',
        "word": r"[^\W\d][\w$]*",
        "number": r"\d[\w.]*",
        "mark": r"::|[^\s\ufeff]",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL)


def _nested_comment(levels: int) -> str:
    inner = f"|{_nested_comment(levels - 1)}" if levels > 1 else ""
    return rf"/\*(?:[^*/]++|\*(?!/)|/(?!\*){inner})*+\*/"


def _habits(dialect: str) -> tuple[bool, bool]:
    """Whether a backslash escapes a quote, and whether `#` starts a comment."""
    if dialect == "duckdb":  # known without sqlglot, which takes time to load
        return False, False
    import sqlglot

    tokenizer = sqlglot.Dialect.get_or_raise(dialect).tokenizer_class
    return "\\" in tokenizer.STRING_ESCAPES, "#" in tokenizer.COMMENTS


def spelt(name: str) -> str:
    """A name as SQL: in quotes only if it needs them."""
    from sqlmr.grammar.keywords import RESERVED

    quoted = '"' + name.replace('"', '""') + '"'
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name.upper() not in RESERVED else quoted
