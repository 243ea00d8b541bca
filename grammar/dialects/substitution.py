"""What Spark and Hive do to a script's text before they parse it: cut it at semicolons, and replace `${name}`."""

import functools
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sqlmr.errors import BindError, UnsupportedError

_COMMENT = r"--[^\n]*|/\*(?:[^*]|\*(?!/))*+\*/"
_QUOTED = r"""\b[rR]'[^']*'|\b[rR]"[^"]*"|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`"""
_BLANK = re.compile(rf"(?:[\s;]+|{_COMMENT})*+", re.DOTALL)
_STATEMENT = re.compile(rf"(?:{_COMMENT}|{_QUOTED}|[^;])*+", re.DOTALL)
# The value of a SET is any text, so an apostrophe or a /* in it opens nothing.
_SETTING = re.compile(r"""(?i)SET\s+(`[^`]+`|[\w.:-]+)\s*=\s*('[^'\n]*'(?=\s*(?:;|$))|[^;]*)""")
_VARIABLE = re.compile(r"\$\{(?:(\w+):)?([^}$\s]+)\}")
_NAMESPACES = ("hivevar", "hiveconf", "var", "spark", "sparkconf")


@dataclass(frozen=True)
class Edited:
    """A statement's text after some replacements. `origin` gives the place in the script of each place in it."""

    text: str
    origin: Callable[[int], int]

    def with_replaced(self, start: int, end: int, new: str) -> "Edited":
        def origin(offset: int) -> int:
            return self.origin(min(offset, start) if offset < start + len(new) else offset - len(new) + end - start)

        return Edited(self.text[:start] + new + self.text[end:], origin)


def statements_in(script: str) -> Iterator[Edited]:
    place = 0
    while (start := _end_of(_BLANK, script, place)) < len(script):
        place = _end_of(_SETTING if _SETTING.match(script, start) else _STATEMENT, script, start)
        yield Edited(script[start:place].rstrip(), functools.partial(operator.add, start))


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def setting_in(statement: str) -> tuple[str, str] | None:
    """The name and the value of `SET name=value`."""
    found = _SETTING.fullmatch(statement)
    return (variable_name(found[1].strip("`")), found[2].strip()) if found else None


def variable_name(written: str) -> str:
    namespace, colon, name = written.partition(":")
    return (name if colon and namespace.lower() in _NAMESPACES else written).lower()


def substituted(statement: Edited, variables: Mapping[str, str]) -> Edited:
    """Also inside strings, but not in comments. An unknown name is an error, and not an empty text as in Spark."""
    if "${" not in statement.text:
        return statement
    pieces = re.finditer(f"({_COMMENT})|{_QUOTED}", statement.text, re.DOTALL)
    comments = [piece.span() for piece in pieces if piece[1]]
    for found in reversed(list(_VARIABLE.finditer(statement.text))):
        if any(start <= found.start() < end for start, end in comments):
            continue
        if found[1] and found[1].lower() not in _NAMESPACES:
            raise UnsupportedError(f"{found[0]} is not supported. Pass the value in.", statement.origin(found.start()))
        if (value := variables.get(found[2].lower())) is None:
            raise BindError(f"{found[0]} has no value. Give it one with SET.", statement.origin(found.start()))
        statement = statement.with_replaced(found.start(), found.end(), value)
    return statement


def respelled(statement: Edited, respellings: Mapping[str, str]) -> Edited:
    """A space in a pattern stands for any white space. Its one group is the part that is replaced."""
    for pattern, new in respellings.items():
        if found := re.match(pattern.replace(" ", r"\s+"), statement.text, re.IGNORECASE | re.DOTALL):
            statement = statement.with_replaced(*found.span(1), new)
    return statement
