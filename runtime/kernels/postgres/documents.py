"""Kernels for PostgreSQL's json and jsonb, which are both held as text.

A json value keeps its text. That of a jsonb value is canonical: keys are unique and sorted by length, numbers have no
exponent, and a space follows each comma and colon. So a part of either is a slice of its text.
"""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NoReturn

from sqlmr.errors import DataError
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.registry import shown

Path = Sequence[str | None]

_GAP = re.compile(r"[ \t\n\r,:]*")
_MOST_DIGITS = 1000
_KINDS = {"{": "object", "[": "array", '"': "string", "t": "boolean", "f": "boolean", "n": "null"}


def _no_constant(word: str) -> NoReturn:
    raise ValueError(word)


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal, parse_constant=_no_constant)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def _parsed(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        raise DataError(f"Cannot convert {shown(text)} to JSON.") from None


def _key_order(key: str) -> tuple[int, bytes]:
    encoded = key.encode(errors="replace")
    return len(encoded), encoded


def _canonical(value: Any, indent: str | None = None) -> str:
    """With an indent, each part has a line of its own."""
    if isinstance(value, Decimal):
        if abs(value.adjusted()) > _MOST_DIGITS:
            raise DataError(f"The number {value} is too long for jsonb.")
        return f"{value or value.copy_abs():f}"
    if not isinstance(value, dict | list):
        return _ENCODER.encode(value)
    inner = None if indent is None else indent + "    "
    if isinstance(value, dict):
        ends, parts = (
            "{}",
            [f"{_ENCODER.encode(k)}: {_canonical(value[k], inner)}" for k in sorted(value, key=_key_order)],
        )
    else:
        ends, parts = "[]", [_canonical(item, inner) for item in value]
    body = ", ".join(parts) if indent is None else ",".join(f"\n{inner}{part}" for part in parts) + f"\n{indent}"
    return ends[0] + body + ends[1]


def _kind(text: str) -> str:
    return _KINDS.get(text.lstrip()[:1], "number")


def _parts(text: str) -> list[str]:
    """The texts of an array's items, or of an object's keys and values in turn."""
    text, at, parts = text.strip(), 1, []
    while (gap := _GAP.match(text, at)) and gap.end() < len(text) - 1:
        _, at = _DECODER.raw_decode(text, gap.end())
        parts.append(text[gap.end() : at])
    return parts


def _members(text: str) -> list[tuple[str, str]]:
    parts = _parts(text)
    return list(zip(map(_DECODER.decode, parts[::2]), parts[1::2], strict=True))


def _index(step: str | None) -> int | None:
    return int(step) if step and re.fullmatch(r"\s*[-+]?[0-9]+", step) else None


def _expect(kind: str, text: str) -> str:
    if _kind(text) != kind:
        raise DataError(f"The JSON value {shown(text)} is no {kind}.")
    return text


@by_value("postgres_jsonb")
def _jsonb(text: str) -> str:
    canonical = _canonical(_parsed(text))
    if "\\u" in text and re.search(r"[\ud800-\udfff]|(?<!\\)(?:\\\\)*\\u0000", canonical):
        raise DataError(f"The JSON value {shown(text)} has an escape that is no character of a text.")
    return canonical


@by_value("postgres_json")
def _json(text: str) -> str:
    _parsed(text)
    return text


@by_value("postgres_json_child")
def _child(text: str, key: str | int, is_binary: bool = False) -> str | None:
    """A scalar in jsonb is an array of itself."""
    if is_binary and key in (0, -1) and _kind(text) not in ("array", "object"):
        return text
    if isinstance(key, str):
        return dict(_members(text)).get(key) if _kind(text) == "object" else None
    items = _parts(text) if _kind(text) == "array" else []
    return items[key] if -len(items) <= key < len(items) else None


@by_value("postgres_json_path")
def _at_path(text: str, path: Path) -> str | None:
    found: str | None = text.strip()
    for step in path:
        key = _index(step) if found and _kind(found) == "array" else step
        found = None if found is None or key is None else _child(found, key)
    return found


@by_value("postgres_json_items")
def _items(text: str) -> list[str]:
    return _parts(_expect("array", text))


@by_value("postgres_json_members")
def _object_members(text: str) -> list[tuple[str, str]]:
    return _members(_expect("object", text))


def _same(a: Any, b: Any) -> bool:
    return type(a) is type(b) and bool(a == b)


def _holds(whole: Any, part: Any) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(key in whole and _holds(whole[key], value) for key, value in part.items())
    if isinstance(whole, list) and isinstance(part, list):
        return all(any(_holds(own, item) for own in whole) for item in part)
    return _same(whole, part)


@by_value("postgres_json_contains")
def _contains(whole: str, part: str) -> bool:
    """Only at the top does an array contain a scalar."""
    is_item = _kind(whole) == "array" and _kind(part) not in ("array", "object")
    return _holds(_parsed(whole), [_parsed(part)] if is_item else _parsed(part))


@by_value("postgres_json_has")
def _has(text: str, keys: Path, needs_all: bool) -> bool:
    value = _parsed(text)
    known = value if isinstance(value, dict | list) else [value]
    return (all if needs_all else any)(key in known for key in keys if key is not None)


@by_value("postgres_json_concat")
def _concat(left: str, right: str) -> str:
    a, b = _parsed(left), _parsed(right)
    if isinstance(a, dict) and isinstance(b, dict):
        return _canonical(a | b)
    return _canonical([item for side in (a, b) for item in (side if isinstance(side, list) else [side])])


def _container(text: str) -> Any:
    if _kind(text) not in ("array", "object"):
        raise DataError(f"The JSON value {shown(text)} is neither an object nor an array.")
    return _parsed(text)


@by_value("postgres_json_without")
def _without(text: str, keys: Path | int) -> str:
    if isinstance(keys, int):
        return _edited(_expect("array", text), (str(keys),), "", "delete")
    value, unwanted = _container(text), [key for key in keys if key is not None]
    if isinstance(value, dict):
        return _canonical({key: item for key, item in value.items() if key not in unwanted})
    return _canonical([item for item in value if item not in unwanted])


def _place(parent: Any, step: str | None) -> Any:
    """A key of an object, or a position in an array that counts from its start."""
    index = _index(step)
    if step is None or (isinstance(parent, list) and index is None):
        raise DataError(f"The step {step!r} of a path is neither a key nor a position in an array.")
    return step if index is None or isinstance(parent, dict) else index + len(parent) if index < 0 else index


@by_value("postgres_json_edit")
def _edited(text: str, path: Path, new: str, action: str) -> str:
    """The action is delete, replace, or set, which also adds what is missing at the last step."""
    parent = whole = _container(text)
    for depth, step in enumerate(path if whole or action == "set" else (), 1):
        if not isinstance(parent, dict | list):
            break
        place = _place(parent, step)
        exists = place in parent if isinstance(parent, dict) else 0 <= place < len(parent)
        if depth < len(path):
            parent = parent[place] if exists else None
        elif exists and action == "delete":
            del parent[place]
        elif exists or (action == "set" and isinstance(parent, dict)):
            parent[place] = _parsed(new)
        elif action == "set" and isinstance(parent, list):
            parent.insert(max(place, 0), _parsed(new))
    return _canonical(whole)


def _stripped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _stripped(item) for key, item in value.items() if item is not None}
    return list(map(_stripped, value)) if isinstance(value, list) else value


by_value("postgres_json_strip_nulls")(lambda text: _canonical(_stripped(_parsed(text))))
by_value("postgres_json_pretty")(lambda text: _canonical(_parsed(text), ""))
