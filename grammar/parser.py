"""Drives the LALR parser, trying each token's readings in turn."""

import functools
import itertools
from pathlib import Path

from lark import Token
from sqlglot import exp

from sqlmr.cache import private_folder
from sqlmr.grammar import limits, syntax_errors
from sqlmr.grammar.automaton import END, Automaton, Reductions
from sqlmr.grammar.lalr_tables import Tables, cached_tables
from sqlmr.grammar.lexer import UNKNOWN, Lexer
from sqlmr.grammar.readings import mark_lambda_arrows, readings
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
    tokens = []
    for token in _lexer().tokens(text, offset):
        if token.type == UNKNOWN:
            failure = syntax_errors.bad_character(text, (token.start_pos or 0) - offset)
            failure.offset = offset + (failure.offset or 0)
            raise failure
        tokens.append(token)
    return tokens


def parse_tokens(tokens: list[Token], end: int) -> list[exp.Expr]:
    automaton = Automaton(_reductions())
    tokens = [*tokens, Token(END, "", start_pos=end)]
    mark_lambda_arrows(tokens)
    CONSUMED.set(consumed := [])
    for index, token in enumerate(tokens):
        for token.type in readings(tokens, index):
            if automaton.takes(token.type, token):
                consumed.append(token)
                break
        else:
            expected = _expected_after(tokens[:index]), _expected_after(tokens[: max(index - 1, 0)])
            raise syntax_errors.unexpected_token(tokens, index, *expected, _spellings())
    statements: list[exp.Expr] = automaton.result
    consumed.clear()
    for statement in statements:
        limits.check_tree(statement)
    return statements


def _texts(script: str, tokens: list[Token]) -> list[str]:
    runs = itertools.groupby(tokens, lambda token: token.type == "SEMICOLON")
    statements = [list(run) for is_separator, run in runs if not is_separator]
    return [script[own[0].start_pos : own[-1].end_pos] for own in statements]


def _expected_after(tokens: list[Token]) -> set[str]:
    automaton = Automaton(_reductions(), builds=False)
    for token in tokens:
        automaton.takes(token.type)
    return automaton.expected()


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
def _tables() -> Tables:
    return cached_tables(Path(__file__).with_name("sql.lark").read_text(encoding="utf-8"), private_folder())


@functools.cache
def _lexer() -> Lexer:
    return Lexer(_tables())


@functools.cache
def _reductions() -> Reductions:
    return Reductions(_tables(), StatementBuilder())


@functools.cache
def _spellings() -> dict[str, str]:
    return {t.name: t.pattern.value for t in _tables().terminals if t.pattern.type == "str"}
