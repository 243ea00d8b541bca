"""Drives the LALR parser, trying each token's readings in turn."""

import contextlib
import functools
import itertools
import zlib
from pathlib import Path

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.lexer import TerminalDef
from sqlglot import exp

from sqlmr.cache import private_folder
from sqlmr.grammar import limits, syntax_errors
from sqlmr.grammar.readings import folded, mark_lambda_arrows, readings
from sqlmr.grammar.statements import StatementBuilder
from sqlmr.grammar.tables import CONSUMED


def parse(text: str) -> list[exp.Expr]:
    """The statements of a script. Each has its own text as `meta["text"]`."""
    limits.check_length(text)
    tokens = lex(text)
    _number_parameters(tokens)
    statements = parse_tokens(tokens, len(text.rstrip()))
    for statement, own in zip(statements, _texts(text, tokens), strict=True):
        statement.meta["text"] = own
    return statements


def lex(text: str, offset: int = 0) -> list[Token]:
    """The tokens of a text that starts at an offset in its script."""
    parser = _lark().parse_interactive(text)
    try:
        tokens = list(parser.lexer_thread.lex(parser.parser_state))
    except UnexpectedCharacters as error:
        failure = syntax_errors.bad_character(text, error.pos_in_stream or 0)
        failure.offset = offset + (failure.offset or 0)
        raise failure from None
    for token in tokens if offset else ():
        token.start_pos, token.end_pos = token.start_pos + offset, token.end_pos + offset
    return tokens


def parse_tokens(tokens: list[Token], end: int) -> list[exp.Expr]:
    parser = _lark().parse_interactive("")
    tokens = [*tokens, Token("$END", "", start_pos=end)]
    mark_lambda_arrows(tokens)
    CONSUMED.set(consumed := [])
    for index, token in enumerate(tokens):
        for token.type in readings(tokens, index):
            try:
                statements: list[exp.Expr] = parser.feed_token(token)
                consumed.append(token)
                break
            except UnexpectedToken:
                continue
        else:
            expected = _expected_after(tokens[:index]), _expected_after(tokens[: max(index - 1, 0)])
            raise syntax_errors.unexpected_token(tokens, index, *expected, _spellings())
    consumed.clear()
    for statement in statements:
        limits.check_tree(statement)
    return statements


def _texts(script: str, tokens: list[Token]) -> list[str]:
    runs = itertools.groupby(tokens, lambda token: token.type == "SEMICOLON")
    statements = [list(run) for is_separator, run in runs if not is_separator]
    return [script[own[0].start_pos : own[-1].end_pos] for own in statements]


def _expected_after(tokens: list[Token]) -> set[str]:
    """The terminals that can follow. A parser that has refused a token has already reduced rules for it."""
    parser = _lark().parse_interactive("")
    CONSUMED.set(consumed := [])
    for token in tokens:
        with contextlib.suppress(UnexpectedToken):
            parser.feed_token(token)
        consumed.append(token)
    return set(parser.accepts())


def _number_parameters(tokens: list[Token]) -> None:
    """Give each `?` its position in its statement, as if it were `$1`, `$2`, ..."""
    count = 0
    for index, token in enumerate(tokens):
        if token.type == "SEMICOLON":
            count = 0
        elif token == "?":
            count += 1
            tokens[index] = token.update(value=f"${count}")


@functools.cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("sql.lark").read_text(encoding="utf-8")
    return Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        transformer=StatementBuilder(),
        edit_terminals=_lower_keyword_priority,
        lexer_callbacks={"WORD": _as_keyword},
        cache=_cache_file(grammar),
    )


def _lower_keyword_priority(terminal: TerminalDef) -> TerminalDef:
    """Lark would try each keyword's pattern on each word. So it finds only words, which `_as_keyword` looks up."""
    if terminal.pattern.type == "str" and terminal.pattern.value.isidentifier():
        terminal.priority = -1
    return terminal


def _as_keyword(word: Token) -> Token:
    word.type = _keywords().get(folded(word), word.type)
    return word


@functools.cache
def _keywords() -> dict[str, str]:
    return {text.upper(): name for name, text in _spellings().items() if text.isidentifier()}


@functools.cache
def _spellings() -> dict[str, str]:
    return {t.name: t.pattern.value for t in _lark().terminals if t.pattern.type == "str"}


def _cache_file(grammar: str) -> str | bool:
    """Where to keep the LALR tables. They take seconds to build, so two installed versions must not share a file."""
    folder = private_folder()
    return str(folder / f"grammar-{zlib.crc32(grammar.encode()):08x}.pickle") if folder else False
