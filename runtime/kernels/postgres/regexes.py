"""Translates PostgreSQL's regular expressions, and the patterns of SIMILAR TO, into ours.

Whether a text matches is the same in both. What matches can differ: PostgreSQL takes the longest match, and we take
the first alternative that fits. So a pattern that extracts or replaces is refused if that could matter.
"""

import re
import string

from sqlmr.errors import DataError, UnsupportedError
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.registry import shown

_TOKEN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|\\.|[^]])*\]|\\.|\((?:\?<?.)?|(?:[*+?]|\{\d+,?\d*\})\??|.", re.DOTALL)
_LETTERS = r"\p{L}\p{Nl}"
_SPACES = r"\t\n\v\f\r \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000}"
_CLASSES = {
    r"\d": "0-9",
    r"\w": f"{_LETTERS}0-9_",
    r"\s": _SPACES,
    "[:space:]": _SPACES,
    "[:alpha:]": _LETTERS,
    "[:alnum:]": f"{_LETTERS}0-9",
    "[:upper:]": r"\p{Lu}",
    "[:lower:]": r"\p{Ll}",
}
_ESCAPES = {r"\y": r"\b", r"\Y": r"\B", r"\A": r"\A", r"\Z": r"\z", r"\b": r"\x08", r"\B": "\\\\", r"\e": r"\x1B"}
_WORD_EDGES = (r"\m", r"\M")
_SAMPLES = [*string.printable, "é", "É"]


def _refusal(what: str, pattern: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} in the regular expression {shown(pattern)} is not supported in the postgres dialect."
    )


def _escape(token: str, pattern: str) -> str:
    if token[1].isalnum() and token[1] not in "afnrtv" and token not in _ESCAPES:
        raise _refusal(token, pattern)
    return _ESCAPES.get(token, token)


def _bracket(token: str, pattern: str, *, spans_lines: bool) -> str:
    def member(found: re.Match[str]) -> str:
        if found[0] in ("[.", "[="):
            raise _refusal(found[0], pattern)
        return _CLASSES.get(found[0]) or (_escape(found[0], pattern) if found[0][0] == "\\" else found[0])

    members = re.sub(r"\[:\w+:\]|\[[.=]|\\.", member, token[1:-1], flags=re.DOTALL)
    is_line_bound = members.startswith("^") and not spans_lines
    return rf"[^\n{members[1:]}]" if is_line_bound else f"[{members}]"


def _translated(tokens: list[str], place: int, pattern: str, *, spans_lines: bool) -> str:
    token = tokens[place]
    if token in _WORD_EDGES:  # next to a word's character, either edge is any boundary
        neighbours = tokens[place + 1 :][:2] if token == r"\m" else [t for t in tokens[:place] if t != "+"][-1:]
        if not neighbours or not re.fullmatch(r"\w|\\[wd]", neighbours[0]) or neighbours[1:] in (["*"], ["?"]):
            raise _refusal(token, pattern)
        return r"\b"
    if token.lower() in _CLASSES:
        return f"[{'^' if token.isupper() else ''}{_CLASSES[token.lower()]}]"
    if token.startswith("(?") and token != "(?:":
        raise _refusal(token, pattern)
    if len(token) > 1 and token[0] in "[\\":
        return _bracket(token, pattern, spans_lines=spans_lines) if token[0] == "[" else _escape(token, pattern)
    return token


def _alternations(tokens: list[str]) -> list[list[list[str]]]:
    """The alternatives of each group, and of the whole. A group stands as "(" in the alternative around it."""
    done: list[list[list[str]]] = []
    groups: list[list[list[str]]] = [[[]]]
    for token in tokens:
        if token.startswith("("):
            groups[-1][-1].append("(")
            groups.append([[]])
        elif token == ")" and len(groups) > 1:
            done.append(groups.pop())
        elif token == "|":
            groups[-1].append([])
        else:
            groups[-1][-1].append(token)
    return done + groups


def _characters(token: str) -> set[str]:
    """Those of some samples that a token matches, in either case; all of them if it is not one character."""
    is_character = token not in ("(", "^", "$") and token not in _ESCAPES and "[:" not in token[1:]
    try:
        return {each for each in [*_SAMPLES, token] if not is_character or re.fullmatch(token, each, re.IGNORECASE)}
    except re.error:
        return set(_SAMPLES)


def _may_fall_short(first: list[str], second: list[str]) -> bool:
    """Whether an alternative might match less than a later one at the same place."""
    if "$" in first[-1:] or (first[:1] == ["^"] and first[1:-1] == second[:-2] and second[-1:] == ["$"]):
        return False
    first, second = ([token for token in each if token != "^"] for each in (first, second))
    for place, token in enumerate(first):
        if place == len(second):
            return False
        following = [each[place + 1] for each in (first, second) if place + 1 < len(each)]
        if any(each.startswith(("*", "?", "{0")) for each in following):
            return True
        if not _characters(token) & _characters(second[place]):
            return False
        if "(" in (token, second[place]) or any(each.startswith(("+", "{")) for each in following):
            return True
    return len(second) > len(first)


def _check_choice(tokens: list[str], pattern: str) -> None:
    repeats = {token.endswith("?") and len(token) > 1 for token in tokens if re.match(r"[*+?]|\{\d+,", token)}
    if len(repeats) > 1 or (True in repeats and "|" in tokens):
        raise _refusal("A mix of greedy and non-greedy parts", pattern)
    if tokens[-1:] == ["$"] and len(_alternations(tokens)[-1]) == 1 and tokens.count("(") <= 1:
        return
    for alternatives in _alternations(tokens):
        for place, first in enumerate(alternatives):
            if any(_may_fall_short(first, second) for second in alternatives[place + 1 :]):
                raise _refusal("An alternative that can match the start of a later one", pattern)


@by_value("postgres_regex")
def _regex(pattern: str, flags: str, extracts: bool) -> str:
    if embedded := re.match(r"\(\?([a-z]+)\)", pattern):
        pattern, flags = pattern[embedded.end() :], flags + embedded[1]
    if unknown := set(flags) - set("cgimns"):
        raise _refusal(f"The flag {min(unknown)}", pattern)
    spans_lines = not re.search("[mn][^s]*$", flags)
    tokens = _TOKEN.findall(pattern)
    if extracts:
        _check_choice(tokens, pattern)
    options = ("i" if re.search("i[^c]*$", flags) else "") + ("s" if spans_lines else "m")
    return f"(?{options})" + "".join(
        _translated(tokens, n, pattern, spans_lines=spans_lines) for n in range(len(tokens))
    )


@by_value("postgres_replacement")
def _replacement(text: str, groups: int) -> str:
    """A group that the pattern lacks is empty, and a backslash before anything else stands for itself."""

    def escape(found: re.Match[str]) -> str:
        if found[1].isdigit():
            return found[0] if int(found[1]) <= groups else ""
        return r"\0" if found[1] == "&" else "\\\\"

    return re.sub(r"\\([1-9&\\]?)", escape, text)


@by_value("postgres_similar")
def _similar(pattern: str, escape: str) -> str:
    """The pattern of SIMILAR TO as a regular expression of PostgreSQL's."""
    if len(escape) > 1:
        raise DataError(f"The escape {shown(escape)} is more than one character.")

    def part(found: re.Match[str]) -> str:
        if escape and found[0].startswith(escape):
            return "\\" + found[0][1:] if found[0][1:] else ""
        return {"%": ".*", "_": ".", "(": "(?:", ".": r"\.", "^": r"\^", "$": r"\$", "\\": "\\\\"}.get(
            found[0], found[0]
        )

    escaped = f"{re.escape(escape)}.?|" if escape else ""
    return "^(?:" + re.sub(rf"{escaped}\[\^?\]?(?:\[:\w+:\]|[^]])*\]|.", part, pattern, flags=re.DOTALL) + ")$"
