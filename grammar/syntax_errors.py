"""Words a syntax error: what was found, what was expected, and a hint where one is known."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from lark import Token

from sqlmr.errors import Error, ParseError, UnsupportedError
from sqlmr.grammar.unsupported import unsupported_feature

_MOST_EXPECTED = 12

_DESCRIPTIONS = {
    "WORD": "a name",
    "STRING": "a string",
    "NUMBER": "a number",
    "UNIT": "a time unit",
    "$END": "the end of the statement",
}
_OPERATORS = {"COMPARE", "OPERATOR", "DIVIDE", "POWER", "PLUS", "MINUS", "TILDE", "IS", "IN", "LIKE"}
_OPERATOR_WORDS = {"AND", "OR", "NOT", "BETWEEN", "ILIKE", "GLOB", "SIMILAR", "ISNULL", "NOTNULL", "AT", "COLLATE"}
_OPERATOR_SIGNS = {"STAR", "EQUAL", "ARROW", "TEXT_ARROW", "BANG"}

# Each pattern must match around the refused token, which is marked with a leading "@".
_HABITS = (
    (r"SELECT (DISTINCT )?TOP (@|\S+ @|\( \S+ \) \S* ?@)", "Write LIMIT n at the end in place of TOP n."),
    (r"LIMIT \S+ @,", "Write LIMIT count OFFSET skipped."),
    (r"@?LATERAL @?VIEW", "Write FROM t, unnest(list) AS u(item) in place of LATERAL VIEW explode."),
    (r"@?(CROSS|OUTER) @?APPLY", "Write a LATERAL join in place of APPLY."),
    (r"@MINUS|MINUS @", "Write EXCEPT in place of MINUS."),
    (r"@(RLIKE|REGEXP)|(RLIKE|REGEXP) @", "Write regexp_matches(text, pattern)."),
    (r"@?WITH @?ROLLUP", "Write GROUP BY ROLLUP (a, b)."),
    (r"USING SAMPLE .*@(WHERE|GROUP|JOIN)", "Write USING SAMPLE just before ORDER BY, or TABLESAMPLE after a table."),
    (r"@SEPARATOR", "Write string_agg(text, separator)."),
)


@dataclass(frozen=True)
class Expected:
    """What the grammar takes at some place. A `source` is an item of FROM."""

    keywords: frozenset[str]
    name: bool
    expression: bool
    source: bool


class UnexpectedWord(ParseError):
    """Besides its message, it has where the parser stopped and what it would have taken. Completion asks for that."""

    stopped_at: int | None
    expected: Expected


def bad_character(text: str, offset: int) -> ParseError:
    problem = {
        "'": "this string has no closing quote",
        '"': "this quoted name has no closing quote",
        "`": 'backticks are not quotes here. Write "name", or choose another dialect',
    }.get(text[offset], f"unexpected character {text[offset]!r}")
    return ParseError(f"Syntax error: {problem}.", offset)


def unexpected_token(
    tokens: Sequence[Token],
    index: int,
    expected: Collection[str],
    expected_before: Collection[str],
    spellings: Mapping[str, str],
) -> Error:
    token = tokens[index]
    start = max((i + 1 for i in range(index) if tokens[i] == ";"), default=0)
    # The statement's first words, and those around the token.
    near = sorted({*range(start, min(start + 6, index)), *range(max(start, index - 12), min(index + 3, len(tokens)))})
    context = " ".join(("@" if i == index else "") + _word(tokens[i]) for i in near)
    if message := unsupported_feature(context):
        return UnsupportedError(message, token.start_pos)

    wanted = _classified(expected, spellings)
    hint = next((hint for pattern, hint in _HABITS if _at_mark(pattern, context)), None)
    meant = _misspelt(token, wanted)
    # A misspelt clause keyword is read as an alias, so the parser stops one word late, and that word may look like
    # a keyword too, as in `SELECT a FORM orders`. Where an expression or a table could start, a name is likelier.
    previous, wanted_before = tokens[index - 1], _classified(expected_before, spellings)
    meant_before = _misspelt(previous, wanted_before) if index > start else None
    if meant_before and not hint and not (meant and (wanted_before.expression or wanted_before.source)):
        error = UnexpectedWord(f'Syntax error at "{previous}". Did you mean {meant_before}?', previous.start_pos)
    else:
        where = "at the end of the text" if token.type == "$END" else f'at "{token[:40]}"'
        advice = f" {hint}" if hint else f" Did you mean {meant}?" if meant else ""
        message = f"Syntax error {where}: expected {_describe(set(expected), spellings)}.{advice}"
        error = UnexpectedWord(message, token.start_pos)
    error.stopped_at, error.expected = token.start_pos, wanted
    return error


def _classified(terminals: Collection[str], spellings: Mapping[str, str]) -> Expected:
    keywords = frozenset(name for name in terminals if spellings.get(name, "").upper() == name)
    return Expected(keywords, "WORD" in terminals, "CASE" in terminals, "LATERAL" in terminals)


def _word(token: Token) -> str:
    """A token as the patterns see it. The user's own text is left out."""
    return "?" if token.type.endswith(("STRING", "QUOTED_NAME")) or "@" in token else token.upper()[:40]


def _at_mark(pattern: str, context: str) -> bool:
    return any("@" in found[0] for found in re.finditer(pattern, context))


def _misspelt(token: Token, expected: Expected) -> str | None:
    if token.type != "WORD" or len(token) < 3 or token.upper() in expected.keywords:
        return None
    return next(iter(difflib.get_close_matches(token.upper(), expected.keywords, n=1, cutoff=0.75)), None)


def _describe(expected: set[str], spellings: Mapping[str, str]) -> str:
    if "CASE" in expected:
        return "an expression"
    if {"CREATE", "SELECT"} <= expected:
        return "a statement, such as SELECT"
    choices = []
    if expected >= _OPERATORS:
        expected = expected - _OPERATORS - _OPERATOR_WORDS - _OPERATOR_SIGNS
        choices.append("an operator")
    choices += [text for name, text in _DESCRIPTIONS.items() if name in expected]
    spelt = sorted(spellings[name] for name in expected if name in spellings)
    common = [",", ")", "FROM", "WHERE", "GROUP", "ORDER", "LIMIT", "JOIN", "ON", "AS"]
    spelt.sort(key=lambda text: common.index(text) if text in common else len(common))
    choices += [text if text[0].isalpha() else f'"{text}"' for text in spelt]
    if len(choices) > _MOST_EXPECTED:
        choices[_MOST_EXPECTED:] = ["another clause"]
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
