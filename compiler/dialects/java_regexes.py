"""Java's regular expressions, which Spark, Hive and Trino use, and the functions that apply one.

A pattern is respelt in the syntax that Rust's engine, in Polars, shares with Python's `regex` module. The kernels use
Rust's wherever it means the same, and the slower Python one for look-around, back-references and the like.
"""

import functools
import re
from typing import NamedTuple

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar
from sqlmr.errors import DataError, UnsupportedError

LINE_ENDS = r"\n\r\u0085\u2028\u2029"
_CLASSES = {
    "d": "0-9",
    "w": "0-9A-Za-z_",
    "s": r"\t-\r\u0020",
    "h": r"\t\u0020\u00a0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
    "v": r"\n-\r\u0085\u2028\u2029",
}
_POSIX = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "ASCII": r"\u0000-\u007f",
    "Alpha": "A-Za-z",
    "Digit": "0-9",
    "Alnum": "0-9A-Za-z",
    "Punct": r"\u0021-\u002f\u003a-\u0040\u005b-\u0060\u007b-\u007e",
    "Graph": r"\u0021-\u007e",
    "Print": r"\u0020-\u007e",
    "Blank": r"\t\u0020",
    "Cntrl": r"\u0000-\u001f\u007f",
    "XDigit": "0-9A-Fa-f",
    "Space": _CLASSES["s"],
}
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_LAST_LINE_END = r"(?=(?:\r\n|(?<!\r)\n|[\r\u0085\u2028\u2029])?\Z)"


class Pattern(NamedTuple):
    """`rust` is None if only backtracking can match it.

    If it `sees_last_line_end`, `rust` is right only for texts that do not end in a line end.
    """

    rust: str | None
    python: str
    groups: tuple[str, ...]  # the name of each, if it has one
    sees_last_line_end: bool
    without_assertions: str


class _Piece(NamedTuple):
    rust: str | None
    python: str
    is_assertion: bool = False


def _both(text: str) -> _Piece:
    return _Piece(text, text)


def _literal(character: str) -> str:
    return character if character.isascii() and character.isalnum() else rf"\U{ord(character):08X}"


class _Translator:
    """One pass over the tokens. It applies the flags itself, since neither engine has just Java's."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0
        self._flags: list[frozenset[str]] = [frozenset()]  # for each open group
        self.groups: list[str] = []
        self.pieces: list[_Piece] = []
        while self._at < len(pattern):
            self.pieces.append(self._piece())
        if len(self._flags) > 1:
            raise self._error("a ( has no )")

    def _error(self, problem: str) -> DataError:
        return DataError(f"Bad regular expression {self._pattern[:80]!r}: {problem}.")

    def _take(self, token: str) -> re.Match[str] | None:
        found = re.compile(token, re.DOTALL | re.ASCII).match(self._pattern, self._at)
        self._at = found.end() if found else self._at
        return found

    def _piece(self) -> _Piece:
        flags = self._flags[-1]
        if "x" in flags and self._take(r"\s+|#[^\n]*"):
            return _both("")
        if count := self._take(r"([*+?]|\{\d+(?:,\d*)?\})([?+]?)"):
            if not self.pieces or self.pieces[-1].python in ("(", "(?:", "|"):
                raise self._error(f"{count[0]} has nothing to repeat")
            return _Piece(None if count[2] == "+" else count[0], count[0])
        if self._take(r"\{"):
            raise self._error("a { starts no count")
        if self._take(r"\("):
            return self._opening()
        if self._take(r"\)"):
            if len(self._flags) == 1:
                raise self._error("a ) has no (")
            self._flags.pop()
            return _both(")")
        if self._take(r"\|"):
            return _both("|")
        if self._take(r"\."):
            return _both("(?s:.)" if "s" in flags else r"[^\n]" if "d" in flags else f"[^{LINE_ENDS}]")
        if anchor := self._take(r"[$^]|\\[AzZbB]"):
            return self._anchor(anchor[0], "m" in flags)
        if self._take(r"\\R"):
            return _both(rf"(?:\r\n|[{_CLASSES['v']}])")
        if reference := self._take(r"\\([1-9])|\\k<(\w+)>"):
            return _Piece(None, f"(?{'i' if 'i' in flags else ''}:\\g<{reference[1] or reference[2]}>)")
        if quoted := self._take(r"\\Q(.*?)(?:\\E|\Z)"):
            return _both("".join(map(self._cased, quoted[1])))
        if self._take(r"\["):
            return _both(self._with_case(self._class()))
        return _both(self._named_class() or self._cased(self._character()))

    def _anchor(self, anchor: str, by_line: bool) -> _Piece:
        if by_line and anchor == "^":
            return _Piece(None, rf"(?:\A|(?<=[{LINE_ENDS}])(?<!\r(?=\n)))(?!\Z)", True)
        if by_line and anchor == "$":
            return _Piece(None, rf"(?=[{LINE_ENDS}]|\Z)(?<!\r(?=\n))", True)
        if anchor in ("$", r"\Z"):
            return _Piece(r"\z", _LAST_LINE_END, True)
        return _Piece(*{"^": (r"\A", r"\A"), r"\z": (r"\z", r"\Z")}.get(anchor, (anchor, anchor)), True)

    def _opening(self) -> _Piece:
        flags = self._flags[-1]
        if change := self._take(r"\?([idmsuxU]*)(?:-([idmsuxU]*))?([:)])"):
            if "U" in change[1]:
                raise UnsupportedError("The flag U of a regular expression is not supported.")
            flags = (flags | set(change[1])) - set(change[2] or "")
            self._flags[-1:] = [flags] if change[3] == ")" else [self._flags[-1], flags]
            return _both("" if change[3] == ")" else "(?:")
        self._flags.append(flags)
        if special := self._take(r"\?(?:[=!>]|<[=!])"):
            return _Piece(None, "(" + special[0])
        named = self._take(r"\?<([A-Za-z][0-9A-Za-z]*)>|(?!\?)")
        if named is None:
            raise self._error("what follows (? is unknown")
        self.groups.append(named[1] or "")
        return _both(f"(?P<{named[1]}>" if named[1] else "(")

    def _cased(self, character: str) -> str:
        is_folded = "i" in self._flags[-1] and (character.isascii() or "u" in self._flags[-1])
        return f"(?i:{_literal(character)})" if is_folded and character.isalpha() else _literal(character)

    def _with_case(self, text: str) -> str:
        return f"(?i:{text})" if "i" in self._flags[-1] else text

    def _class(self) -> str:
        """After its opening bracket. Both engines have nested classes and `&&`."""
        opening, members = "[^" if self._take(r"\^") else "[", ""
        while not (members and self._take(r"\]")):
            if self._take(r"\["):
                members += self._class()
            elif self._take("&&"):
                members += "&&"
            elif quoted := self._take(r"\\Q(.*?)\\E"):
                members += "".join(map(_literal, quoted[1]))
            elif named := self._named_class():
                members += named
            else:
                low = self._character()
                high = self._character() if self._take(r"-(?=[^]\[])") else low
                if high < low:
                    raise self._error(f"the range from {low!r} to {high!r} goes down")
                members += _literal(low) if low == high else f"{_literal(low)}-{_literal(high)}"
        return f"{opening}{members}]"

    def _named_class(self) -> str | None:
        if short := self._take(r"\\([dDsSwWhHvV])"):
            return f"[{'^' if short[1].isupper() else ''}{_CLASSES[short[1].lower()]}]"
        if found := self._take(r"\\([pP])(?:\{([\w=]+)\}|(\w))"):
            name = found[2] or found[3]
            if name in _POSIX:
                return f"[{'^' if found[1] == 'P' else ''}{_POSIX[name]}]"
            if name.startswith(("java", "In")):
                raise UnsupportedError(f"The class {found[0]} in a regular expression is not supported.")
            return f"\\{found[1]}{{{name.removeprefix('Is')}}}"
        return None

    def _character(self) -> str:
        if plain := self._take(r"([^\\])|\\([^0-9A-Za-z])"):
            return plain[1] or plain[2]
        if control := self._take(r"\\([tnrfae])|\\c(.)"):
            return _CONTROLS[control[1]] if control[1] else chr(ord(control[2]) ^ 64)
        if octal := self._take(r"\\0([0-3]?[0-7]{1,2})"):
            return chr(int(octal[1], 8))
        if code := self._take(r"\\x([0-9A-Fa-f]{2})|\\u([0-9A-Fa-f]{4})|\\x\{((?:10|[0-9A-Fa-f])?[0-9A-Fa-f]{1,4})\}"):
            return chr(int(code[1] or code[2] or code[3], 16))
        rest = self._pattern[self._at : self._at + 2]
        raise self._error(f"{rest} is no escape" if rest else "a [ has no ]")


@functools.lru_cache(maxsize=4096)
def translate(written: str) -> Pattern:
    found = _Translator(written)
    rust = [piece.rust for piece in found.pieces]
    return Pattern(
        None if None in rust else f"(?:{''.join(filter(None, rust))})",
        "".join(piece.python for piece in found.pieces),
        tuple(found.groups),
        any(piece.python == _LAST_LINE_END for piece in found.pieces),
        "".join("(?:)" if piece.is_assertion else piece.python for piece in found.pieces),
    )


def replacement_parts(written: str, pattern: Pattern) -> list[str | int]:
    """The texts of a replacement, and the numbers of the groups that `$1` or `${name}` stand for."""
    parts: list[str | int] = []
    for plain, escaped, digits, name, stray in re.findall(r"(?s)([^\\$]+)|\\(.)|\$([0-9]+)|\$\{(\w+)\}|(.)", written):
        if digits:  # as many digits as name a group
            size = next((n for n in range(len(digits), 1, -1) if int(digits[:n]) <= len(pattern.groups)), 1)
            parts += [int(digits[:size]), digits[size:]]
        elif stray or (name and name not in pattern.groups):
            raise DataError(f"In the replacement {written[:80]!r}, {stray or name} names no group. Escape it.")
        else:
            parts.append(pattern.groups.index(name) + 1 if name else plain or escaped)
    if any(isinstance(part, int) and part > len(pattern.groups) for part in parts):
        raise DataError(f"The replacement {written[:80]!r} names a group that the pattern does not have.")
    return parts


def _applied(name: str, result: t.Type, text: Scalar, *others: Scalar) -> Scalar:
    """With constants it fails for all rows or for none, and so needs no guard."""
    is_fixed = all(isinstance(value, Literal) for value in others)
    return Call(f"java_{name}", (text, *others), result, Effect.NONE if is_fixed else Effect.FAILS)


def matches(text: Scalar, pattern: Scalar) -> Scalar:
    return _applied("matches", t.BOOLEAN, text, pattern)


def extract(text: Scalar, pattern: Scalar, group: Scalar) -> Scalar:
    """A group of the first match; NULL if there is none, or the group has no part in it."""
    return _applied("extract", t.VARCHAR, text, pattern, group)


def extract_all(text: Scalar, pattern: Scalar, group: Scalar) -> Scalar:
    """A group of each match, with NULL where it has no part."""
    return _applied("extract_all", t.list_of(t.VARCHAR), text, pattern, group)


def replace(text: Scalar, pattern: Scalar, replacement: Scalar) -> Scalar:
    return _applied("replace", t.VARCHAR, text, replacement, pattern)


def split(text: Scalar, pattern: Scalar, limit: Scalar) -> Scalar:
    """Java's `String.split`, with empty texts kept at the end. A positive limit is the most pieces."""
    return _applied("split", t.list_of(t.VARCHAR), text, pattern, limit)


def position(text: Scalar, pattern: Scalar) -> Scalar:
    """Where the first match starts, from 1; 0 if there is none."""
    return _applied("position", t.INTEGER, text, pattern)
