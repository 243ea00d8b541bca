"""Parses regular expressions in RE2's syntax, which is SQL's, and writes them in that of Rust, which is Polars'."""

import functools
import re
from typing import NamedTuple

from sqlmr.errors import DataError

# In RE2 these classes are ASCII only.
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r\x20"}
_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ASSERTIONS = {"^": "^", "$": "$", r"\A": r"\A", r"\z": r"\z", r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}
_POSIX_CLASSES = "alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit"
_MOST_REPEATS = 1000
_DEEPEST = 100  # levels of groups


class Regex(NamedTuple):
    """`text` is in Rust's syntax. Assertions are anchors and word boundaries, which look at a match's surroundings."""

    text: str
    groups: int
    may_be_empty: bool
    has_assertions: bool


class _Piece(NamedTuple):
    text: str
    may_be_empty: bool = False


@functools.lru_cache(maxsize=1 << 14)
def parse(pattern: str, options: str = "") -> Regex:
    """Of DuckDB's options, the last of `c` and `i` sets the case, and `l` quotes the pattern.

    With `s` a dot matches a line end too, and with `m`, `n` or `p` it does not.
    """
    flags = {"i": False, "s": False}
    for option in options:
        if option not in "cismnplgk \t\n":
            raise DataError(f"{option!r} is not an option of a regular expression.")
        if option in "cismnp":
            flags["i" if option in "ci" else "s"] = option in "is"
    regex = (
        Regex("".join(map(_literal, pattern)), 0, not pattern, False) if "l" in options else _Parser(pattern).whole()
    )
    # The group also stops Polars from taking a plain pattern, and then a replacement too, literally.
    return regex._replace(text=f"(?{''.join(flag for flag, is_set in flags.items() if is_set)}:{regex.text})")


def _literal(character: str) -> str:
    return character if character.isalnum() else rf"\x{{{ord(character):X}}}"


@functools.cache
def _token(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.DOTALL | re.ASCII)


class _Parser:
    """Recursive descent. Each method consumes what it names."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0
        self._groups, self._has_assertions = 0, False

    def whole(self) -> Regex:
        piece = self._alternatives(0)
        if self._at < len(self._pattern):
            raise self._error("a ) has no (")
        return Regex(piece.text, self._groups, piece.may_be_empty, self._has_assertions)

    def _error(self, problem: str) -> DataError:
        return DataError(f"Bad regular expression {self._pattern[:80]!r}: {problem}.")

    def _take(self, token: str) -> re.Match[str] | None:
        found = _token(token).match(self._pattern, self._at)
        self._at = found.end() if found else self._at
        return found

    def _alternatives(self, depth: int) -> _Piece:
        if depth > _DEEPEST:
            raise self._error("its groups are nested too deeply")
        branches = [self._sequence(depth)]
        while self._take(r"\|"):
            branches.append(self._sequence(depth))
        return _Piece("|".join(each.text for each in branches), any(each.may_be_empty for each in branches))

    def _sequence(self, depth: int) -> _Piece:
        pieces: list[_Piece] = []
        is_repeatable = False
        while not self._take(r"(?=[|)]|\Z)"):
            if count := self._take(r"(?:[*+?]|\{(0|[1-9]\d{0,8})(?:,(0|[1-9]\d{0,8})?)?\})\??"):
                if not is_repeatable:
                    raise self._error(f"{count[0]} has nothing to repeat")
                pieces[-1], is_repeatable = self._repeated(pieces[-1], count), False
            elif flags := self._take(r"\(\?(?=[^)])[imsU]*(?:-[imsU]+)?\)"):
                pieces.append(_Piece(flags[0], may_be_empty=True))
                is_repeatable = False
            elif quoted := self._take(r"\\Q(.*?)(?:\\E|\Z)"):
                pieces += [_Piece(_literal(character)) for character in quoted[1]]
                is_repeatable = is_repeatable or bool(quoted[1])
            else:
                pieces.append(self._atom(depth))
                is_repeatable = True
        return _Piece("".join(each.text for each in pieces), all(each.may_be_empty for each in pieces))

    def _repeated(self, piece: _Piece, count: re.Match[str]) -> _Piece:
        least = int(count[1] or count[0].startswith("+"))
        if not least <= int(count[2] or least) <= _MOST_REPEATS:
            raise self._error(f"the count {count[0]} must go up, and to at most {_MOST_REPEATS}")
        return _Piece(piece.text + count[0], piece.may_be_empty or least == 0)

    def _atom(self, depth: int) -> _Piece:
        if assertion := self._take(r"[$^]|\\[AzbB]"):
            self._has_assertions = True
            return _Piece(_ASSERTIONS[assertion[0]], may_be_empty=True)
        if self._take(r"\("):
            return self._group(depth)
        if opening := self._take(r"\[\^?"):
            return _Piece(f"{opening[0]}{self._members()}]")
        if dot := self._take(r"\.|\\C"):
            return _Piece("." if dot[0] == "." else "(?s:.)")
        return _Piece(self._named_class() or _literal(self._character()))

    def _group(self, depth: int) -> _Piece:
        if flags := self._take(r"\?[imsU]*(?:-[imsU]+)?:"):
            opening = "(" + flags[0]
        elif self._take(r"\?P?<\w+>|(?!\?)"):
            opening, self._groups = "(", self._groups + 1
        else:
            raise self._error("after (? come flags or a name; look-ahead and look-behind are not supported")
        inside = self._alternatives(depth + 1)
        if not self._take(r"\)"):
            raise self._error("a ( has no )")
        return inside._replace(text=f"{opening}{inside.text})")

    def _members(self) -> str:
        """Of a class, up to its end. A ] that comes first is a member, and so is a - that is not in a range."""
        members = ""
        while not (members and self._take(r"\]")):
            if posix := self._take(r"\[:\^?(\w*):\]"):
                if not re.fullmatch(_POSIX_CLASSES, posix[1]):
                    raise self._error(f"there is no class {posix[0]}")
                members += posix[0]
            elif named := self._named_class():
                members += named
            else:
                low = self._character()
                high = self._character() if self._take(r"-(?=[^]])") else low
                if high < low:
                    raise self._error(f"the range from {low!r} to {high!r} goes down")
                members += _literal(low) if low == high else f"{_literal(low)}-{_literal(high)}"
        return members

    def _named_class(self) -> str | None:
        if perl := self._take(r"\\([dDsSwW])"):
            return f"[{'^' if perl[1].isupper() else ''}{_CLASSES[perl[1].lower()]}]"
        if found := self._take(r"\\([pP])(?:\{(\^?)(\w+)\}|(\w))"):
            is_negated = (found[1] == "P") != bool(found[2])
            return rf"\{'P' if is_negated else 'p'}{{{found[3] or found[4]}}}"
        return None

    def _character(self) -> str:
        if plain := self._take(r"([^\\])|\\([\x00-/:-@\[-`{-\x7f])"):
            return plain[1] or plain[2]
        if control := self._take(r"\\([afnrtv])"):
            return _CONTROLS[control[1]]
        if octal := self._take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return chr(int(octal[1], 8))
        if hexadecimal := self._take(r"\\x(?:\{0*((?:10|[0-9A-Fa-f])?[0-9A-Fa-f]{1,4})\}|([0-9A-Fa-f]{2}))"):
            return chr(int(hexadecimal[1] or hexadecimal[2], 16))
        rest = self._pattern[self._at : self._at + 2]
        raise self._error(f"{rest} is no escape" if rest else "a [ has no ]")
