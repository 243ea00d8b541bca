"""Drives the LALR parser, deciding for each word whether it is a keyword or a name."""

import functools
import itertools
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.parsers.lalr_analysis import Shift
from sqlglot import exp

from sqlmr.cache import private_folder
from sqlmr.grammar import keywords, limits, syntax_errors
from sqlmr.grammar.statements import StatementBuilder


def parse(text: str) -> list[exp.Expr]:
    """The statements of a script. Each has its own text as `meta["text"]`."""
    limits.check_length(text)
    parser = _lark().parse_interactive(text)
    state = parser.parser_state
    try:
        tokens = list(parser.lexer_thread.lex(state))
    except UnexpectedCharacters as error:
        raise syntax_errors.bad_character(text, error.pos_in_stream or 0) from None
    tokens.append(Token("$END", "", start_pos=len(text.rstrip())))
    _number_parameters(tokens)
    _mark_lambda_arrows(tokens)
    for index, token in enumerate(tokens):
        for token.type in _readings(tokens, index):
            try:
                statements: list[exp.Expr] = state.feed_token(token, token.type == "$END")
                break
            except UnexpectedToken:
                continue
        else:
            expected = _expected_after(tokens[:index]), _expected_after(tokens[: max(index - 1, 0)])
            raise syntax_errors.unexpected_token(tokens, index, *expected, _spellings())
    for statement, own in zip(statements, _texts(text, tokens), strict=True):
        limits.check_tree(statement)
        statement.meta["text"] = own
    return statements


def _texts(script: str, tokens: list[Token]) -> list[str]:
    runs = itertools.groupby(tokens[:-1], lambda token: token.type == "SEMICOLON")
    statements = [list(run) for is_separator, run in runs if not is_separator]
    return [script[own[0].start_pos : own[-1].end_pos] for own in statements]


def _readings(tokens: list[Token], index: int) -> list[str]:
    """The terminals that a token may stand for, most specific first."""
    kind, word = tokens[index].type, tokens[index].upper()
    if kind not in ("WORD", word):
        return [kind]
    before, after = tokens[index - 1].type, tokens[index + 1].type
    readings = ["UNIT"] if word in keywords.UNITS else []
    if kind != "WORD" and before != "DOT" and after in keywords.FOLLOWERS.get(word, (after,)):
        readings.append(kind)
    is_call = word in keywords.FUNCTION_NAMES and after == "LPAR"
    if word not in keywords.RESERVED or before in ("AS", "DOT") or is_call:
        readings.append("WORD")
    return readings


def _expected_after(tokens: list[Token]) -> set[str]:
    """The terminals that can follow. An LALR state alone lists more, having merged several contexts."""
    state = _lark().parse_interactive("").parser_state
    table = state.parse_conf.states

    def advance(stack: list[Any], terminal: str) -> bool:
        while terminal in table[stack[-1]]:
            action, target = table[stack[-1]][terminal]
            if action is Shift:
                stack.append(target)
                return True
            del stack[len(stack) - len(target.expansion) :]
            stack.append(table[stack[-1]][target.origin.name][1])
            if terminal == "$END" and stack[-1] == state.parse_conf.end_state:
                return True
        return False

    stack = list(state.state_stack)
    for token in tokens:
        advance(stack, token.type)
    return {name for name in table[stack[-1]] if name.isupper() and advance(list(stack), name)}


def _number_parameters(tokens: list[Token]) -> None:
    """Give each `?` its position in its statement, as if it were `$1`, `$2`, ..."""
    count = 0
    for index, token in enumerate(tokens):
        if token.type == "SEMICOLON":
            count = 0
        elif token == "?":
            count += 1
            tokens[index] = token.update(value=f"${count}")


def _mark_lambda_arrows(tokens: list[Token]) -> None:
    """Give its own terminal to each `->` that follows a lambda's parameters, since it binds loosest of all."""
    if all(token.type != "ARROW" for token in tokens):
        return
    to_lambda: list[int] = []  # for each open bracket, how many commas are left before its lambda; negative if none
    for index, token in enumerate(tokens):
        if token.type in ("LPAR", "LSQB", "LBRACE"):
            to_lambda.append(_lambda_position(tokens, index))
        elif token.type == "COMMA" and to_lambda:
            to_lambda[-1] -= 1
        else:
            if token.type in ("RPAR", "RSQB", "RBRACE") and to_lambda:
                to_lambda.pop()
            continue
        if to_lambda[-1] == 0:
            last = index + 1
            if tokens[last].type == "LPAR":
                last = next((i for i in range(last, len(tokens)) if tokens[i].type == "RPAR"), last)
            if last + 1 < len(tokens) and tokens[last + 1].type == "ARROW":
                tokens[last + 1].type = "_LAMBDA_ARROW"


def _lambda_position(tokens: list[Token], bracket: int) -> int:
    """Which of the arguments after an opening bracket is a lambda, counting from 0; -1 if none is."""
    name = tokens[bracket - 1].upper().strip('"') if tokens[bracket].type == "LPAR" else ""
    if name in keywords.LAMBDA_TAKERS:
        return 0 if tokens[bracket - 2].type == "DOT" else 1
    return 0 if name == "COLUMNS" else -1


@functools.cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("sql.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", transformer=StatementBuilder(), cache=_cache_file())


@functools.cache
def _spellings() -> dict[str, str]:
    return {t.name: t.pattern.value for t in _lark().terminals if t.pattern.type == "str"}


def _cache_file() -> str | bool:
    """Where to keep the LALR tables."""
    folder = private_folder()
    return str(folder / "grammar.pickle") if folder else False
