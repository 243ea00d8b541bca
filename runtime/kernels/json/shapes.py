"""The shape of a set of JSON values: which kinds of value, and which keys, occur at each place in them.

A shape is learnt from a few values that Python parses. The pattern of its layout then checks all others.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntFlag, auto
from typing import Any

from sqlmr.compiler.algebra import types as t
from sqlmr.runtime.kernels.json.syntax import KNOWN_STRING, STRING

# An object with more different keys is a map: its keys are data. At the top, ten times as many are allowed.
MOST_KEYS = 200
_TOP_FACTOR = 10
# The regular expression engine is slow on a pattern with too many states.
_MOST_ORDERED_KEYS = 40
EXACT_IN_DOUBLE = 2**53


class Kinds(IntFlag):
    """An INTEGER fits a DOUBLE, a LONG a BIGINT, and a HUGE a HUGEINT. No type holds a VAST number."""

    NULL = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    LONG = auto()
    HUGE = auto()
    FRACTION = auto()
    VAST = auto()
    STRING = auto()
    ARRAY = auto()
    OBJECT = auto()


class _RepeatsKeys(dict[str, Any]):
    """An object that had some key twice. The first value counts."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _RepeatsKeys(members | dict(reversed(pairs)))


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _integer(digits: str) -> float:
    return int(digits) if len(digits.lstrip("-")) <= t.MAX_PRECISION else math.inf


_DECODER = json.JSONDecoder(parse_constant=_refuse, parse_int=_integer, object_pairs_hook=_object)


def parsed(text: str) -> Any:
    """A value of standard JSON, to learn from. Raises ValueError or RecursionError."""
    value = _DECODER.decode(text)
    if "\\ud" in text.lower() and not all(re.fullmatch(STRING, each) for each in re.findall(KNOWN_STRING, text)):
        raise ValueError("a string has half of a surrogate pair")
    return value


def _kind_of(value: Any) -> Kinds:
    match value:
        case str():
            return Kinds.STRING
        case bool():
            return Kinds.BOOLEAN
        case int():
            return Kinds.INTEGER if abs(value) <= EXACT_IN_DOUBLE else Kinds.LONG if abs(value) < 2**63 else Kinds.HUGE
        case float():
            return Kinds.FRACTION if math.isfinite(value) else Kinds.VAST
        case dict():
            return Kinds.OBJECT
    return Kinds.NULL if value is None else Kinds.ARRAY


@dataclass(eq=False)
class Shape:
    """`members` are in the order in which their keys first came. A map has none, and the shape of all its `entries`.

    If there is an `order`, each object has its keys in it, none twice, and all those that are `required`.
    """

    most_keys: float = MOST_KEYS
    is_top: bool = True
    kinds: Kinds = field(default=Kinds(0))
    members: dict[str, Shape] = field(default_factory=dict)
    order: tuple[str, ...] | None = None
    required: frozenset[str] = frozenset()
    entries: Shape | None = None
    items: Shape | None = None

    def add(self, value: Any) -> None:
        """Widen it to cover a value that `parsed` gave."""
        kind = _kind_of(value)
        if kind is Kinds.OBJECT:
            self._add_order(None if isinstance(value, _RepeatsKeys) else tuple(value), frozenset(value))
            for key, member in value.items():
                self._member(key).add(member)
        elif kind is Kinds.ARRAY:
            self.items = self.items or self._child()
            for item in value:
                self.items.add(item)
        if kind not in self.kinds:
            self.kinds |= kind

    def merge(self, other: Shape) -> Shape:
        """Widen it to cover another's values. Returns itself, which shares no part with the other."""
        if Kinds.OBJECT in other.kinds:
            self._add_order(other.order, other.required)
            if other.entries:
                self.make_map().merge(other.entries)
            for key, member in other.members.items():
                self._member(key).merge(member)
        if other.items:
            self.items = (self.items or self._child()).merge(other.items)
        self.kinds |= other.kinds
        return self

    def copy(self) -> Shape:
        return Shape(self.most_keys, self.is_top).merge(self)

    def make_map(self) -> Shape:
        """Returns its entries."""
        self.entries = self.entries or self._child()
        for member in self.members.values():
            self.entries.merge(member)
        self.members, self.order, self.required = {}, None, frozenset()
        return self.entries

    def holds_only(self, kinds: Kinds) -> bool:
        """Whether it has values other than null, and all are of these kinds."""
        own = self.kinds & ~Kinds.NULL
        return bool(own) and own in kinds

    def in_text_order(self, paths: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]] | None:
        """Paths of keys, as their values follow one another in every text; None if they may not."""
        places = {}
        for path in paths:
            shape, places[path] = self, list[int]()
            for key in path:
                if not shape.order or key not in shape.order:
                    return None
                places[path].append(shape.order.index(key))
                shape = shape.members[key]
        return sorted(places, key=places.__getitem__)

    def size(self) -> int:
        """How many places it has."""
        return 1 + sum(part.size() for part in self._parts())

    def depth(self) -> int:
        """How many levels of arrays and objects it has, at most."""
        return 1 + max((part.depth() for part in self._parts()), default=0)

    def _parts(self) -> Iterator[Shape]:
        return filter(None, (*self.members.values(), self.entries, self.items))

    def _child(self) -> Shape:
        return Shape(self.most_keys, is_top=False)

    def _member(self, key: str) -> Shape:
        if known := self.entries or self.members.get(key):
            return known
        if len(self.members) >= self.most_keys * (_TOP_FACTOR if self.is_top else 1):
            return self.make_map()
        return self.members.setdefault(key, self._child())

    def _add_order(self, order: tuple[str, ...] | None, required: frozenset[str]) -> None:
        if Kinds.OBJECT in self.kinds:
            order = self.order and order and _interleaved(self.order, order)
            required &= self.required
        is_useful = order and required and len(order) <= _MOST_ORDERED_KEYS
        self.order, self.required = (order, required) if is_useful else (None, frozenset())


def _interleaved(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...] | None:
    """An order of all the keys that agrees with both; None if they disagree."""
    merged, place = list(first), 0
    for key in second:
        if key not in merged:
            merged.insert(place, key)
        elif merged.index(key) < place:
            return None
        place = merged.index(key) + 1
    return tuple(merged)
