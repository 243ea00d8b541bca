"""Parses the patterns of layouts into trees over bytes, for the code generator.

It knows only the part of the syntax that they use, and raises ValueError for the rest.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

_CHARACTER = r"\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\[tnr]|\\\W|[^\\]"
_TOKEN = re.compile(rf"\(\?:|\[(?:\\.|[^\\\]])+\]|\{{[0-9]+(?:,[0-9]+)?\}}|{_CHARACTER}|(?P<unknown>\\)", re.DOTALL)
_CONTROLS = {r"\t": "\t", r"\n": "\n", r"\r": "\r"}
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


@dataclass(frozen=True)
class Literal:
    text: bytes


@dataclass(frozen=True)
class Run:
    """From `least` to `most` bytes that are among the `codes`."""

    codes: frozenset[int]
    least: int = 1
    most: int | None = 1


@dataclass(frozen=True)
class Sequence:
    parts: tuple[Tree, ...]


@dataclass(frozen=True)
class Choice:
    options: tuple[Tree, ...]


@dataclass(frozen=True)
class Loop:
    """Any number of times."""

    body: Tree


@dataclass(frozen=True)
class Capture:
    number: int
    body: Tree


Tree = Literal | Run | Sequence | Choice | Loop | Capture


class Parser:
    """`captures` counts the groups that capture."""

    def __init__(self, pattern: str) -> None:
        tokens = list(_TOKEN.finditer(pattern))
        if any(token["unknown"] for token in tokens):
            raise ValueError(f"an unknown escape in {pattern}")
        self._tokens, self.captures = [")", *[token[0] for token in reversed(tokens)]], 0
        self.tree = self._group()

    def _group(self) -> Tree:
        """Up to its closing bracket."""
        options: list[list[Tree]] = [[]]
        while (token := self._tokens.pop()) != ")":
            if token == "|":
                options.append([])
            else:
                _append(options[-1], self._quantified(self._atom(token)))
        trees = [parts[0] if len(parts) == 1 else Sequence(tuple(parts)) for parts in options]
        return trees[0] if len(trees) == 1 else Choice(tuple(trees))

    def _atom(self, token: str) -> Tree:
        if token == "(?:":
            return self._group()
        if token == "(":
            self.captures += 1
            return Capture(self.captures - 1, self._group())
        if token.startswith("["):
            return Run(_class_of(token[1:-1]))
        if token[0] in ".^$*+?{":
            raise ValueError(f"an unknown operator {token}")
        return Literal(_character(token).encode())

    def _quantified(self, atom: Tree) -> Tree:
        token = self._tokens[-1]
        if token not in _QUANTIFIERS and not token.startswith("{"):
            return atom
        self._tokens.pop()
        counts = re.findall("[0-9]+", token)
        least, most = _QUANTIFIERS.get(token) or (int(counts[0]), int(counts[-1]))
        match atom, least, most:
            case Literal(text), _, _ if len(text) == 1:
                return Run(frozenset(text), least, most)
            case Run(codes, 1, 1), _, _ if max(codes) < 128 or (least, most) == (
                0,
                None,
            ):  # else bytes are no characters
                return Run(codes, least, most)
            case _, 0, 1:
                return Choice((atom, Sequence(())))
            case _, 0, None:
                return Loop(atom)
        raise ValueError(f"a group with the count {token}")


def _append(parts: list[Tree], part: Tree) -> None:
    """Neighbouring literals become one, which is compared a word at a time."""
    match parts[-1:], part:
        case _, Sequence(inner):
            for each in inner:
                _append(parts, each)
        case [Literal(before)], Literal(text):
            parts[-1] = Literal(before + text)
        case _:
            parts.append(part)


def _character(token: str) -> str:
    if len(token) > 2:
        return chr(int(token[2:], 16))
    return _CONTROLS.get(token, token[-1])


def _class_of(inside: str) -> frozenset[int]:
    """If it is negated, it has all the bytes of characters beyond ASCII."""
    members, codes = inside.removeprefix("^"), set[int]()
    member = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?")
    for low, high in member.findall(members):
        codes.update(range(ord(_character(low)), ord(_character(high or low)) + 1))
    if member.sub("", members) or max(codes) > 127:
        raise ValueError(f"an unknown class [{inside}]")
    return frozenset(codes if members == inside else set(range(256)) - codes)
