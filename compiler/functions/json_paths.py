"""Parses the paths into a JSON document: a JSONPath (`$.a[0]`), a JSON Pointer (`/a/0`), or else a bare key."""

import re
from enum import Enum, auto
from typing import NamedTuple

from sqlmr.errors import BindError

# The index of the place after an array's last item, where nothing is found and a new item is appended.
END = 2**62

_STEP = re.compile(
    r"""(?P<everything>\.\.\*|\.\*\*) | (?P<descend>\.\.)?
        (?: (?(descend)|\.) (?: (?P<members>\*) | "(?P<quoted>(?:[^"\\]|\\.)+)" | (?P<key>[^."\[*][^.\[]*) )
          | \[ (?: (?P<items>\*) | (?P<end>\#) | (?P<back>\#?-)? (?P<index>[0-9]+) ) \] )""",
    re.VERBOSE | re.DOTALL,
)


class Step(NamedTuple):
    """Takes an object's member `key`, or the `item` of an array at an index. A negative one counts from the end.

    A JSON Pointer's step may have both.
    """

    key: str | None = None
    item: int | None = None


class Wildcard(Enum):
    MEMBERS = auto()
    ITEMS = auto()
    CHILDREN = auto()
    SELF_AND_DESCENDANTS = auto()


Path = tuple[Step | Wildcard, ...]


def parse_path(text: str, *, for_editing: bool = False) -> Path:
    """As in DuckDB, `[#-0]` is the first item to a function that reads, and the end to one that edits."""
    if text.startswith("$"):
        return _json_path(text, END if for_editing else 0)
    if text.startswith("/") or ('"' in text and not for_editing):  # DuckDB reads a key with a quote as a pointer
        return tuple(map(_pointer_step, text.removeprefix("/").split("/")))
    return (Step(text),) if text else ()


def has_wildcard(path: Path) -> bool:
    return any(isinstance(step, Wildcard) for step in path)


def path_of_key(key: str) -> str:
    """The path of a member, whatever its key starts with."""
    return '$."{}"'.format(key.replace("\\", "\\\\").replace('"', '\\"')) if key else "/"


def _json_path(text: str, minus_zero: int) -> Path:
    steps: list[Step | Wildcard] = []
    place = 1
    while place < len(text):
        if not (found := _STEP.match(text, place)):
            raise BindError(f"The JSON path {text!r} is malformed at {text[place:]!r}.")
        if found["descend"]:
            steps.append(Wildcard.SELF_AND_DESCENDANTS)
        steps.append(_step(found, minus_zero))
        place = found.end()
    return (*steps, Wildcard.CHILDREN) if steps[-1:] == [Wildcard.SELF_AND_DESCENDANTS] else tuple(steps)


def _step(found: re.Match[str], minus_zero: int) -> Step | Wildcard:
    if found["everything"]:
        return Wildcard.SELF_AND_DESCENDANTS
    if found["members"]:
        return Wildcard.MEMBERS
    if found["items"]:
        return Wildcard.ITEMS
    if found["end"]:
        return Step(item=END)
    if found["index"]:
        index = _index(found["index"])
        return Step(item=(-index or minus_zero) if found["back"] else index)
    return Step(found["key"] or re.sub(r'\\(["\\])', r"\1", found["quoted"]))


def _index(digits: str) -> int:
    """No array has as many items as a longer number would count."""
    digits = digits.lstrip("0") or "0"
    return int(digits) if len(digits) < len(str(END)) else END - 1


def _pointer_step(token: str) -> Step:
    if re.search("~(?![01])", token):  # a malformed escape finds nothing
        return Step()
    index = END if token == "-" else _index(token) if re.fullmatch("0|[1-9][0-9]*", token) else None
    return Step(token.replace("~1", "/").replace("~0", "~"), index)
