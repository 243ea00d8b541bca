"""The shape of a set of JSON values: which kinds of value, and which keys, occur at each place in them.

A shape is learnt from a few values that Python parses. Its pattern then checks all others in one pass, at any depth.
A text that matches is valid JSON, and the shape can prove that a plain search for a key finds the member at a path.
"""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntFlag, auto
from typing import Any, NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.runtime.kernels.json.syntax import ESCAPE, KNOWN_STRING, NUMBER, SPACE, STRING, sequence

# An object with more different keys is a map: its keys are data. At the top, ten times as many are allowed.
MOST_KEYS = 200
_TOP_FACTOR = 10
# The regular expression engine is slow on a pattern with too many states.
_MOST_ORDERED_KEYS = 40
_LONGEST_PATTERN = 100_000
_DEEPEST_PATTERN = 16
_MOST_PLACES = 150
_EXACT_IN_DOUBLE = 2**53
_SAMPLE_ROWS = 32
_ROUNDS = 3
_FEW_MISFITS = 0.01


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
            return Kinds.INTEGER if abs(value) <= _EXACT_IN_DOUBLE else Kinds.LONG if abs(value) < 2**63 else Kinds.HUGE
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


def _below(limit: int) -> str:
    """The pattern of nearly all integers whose size is below a limit."""
    digits = str(limit)
    longest = [
        f"{digits[:place]}[{int(place == 0)}-{int(digit) - 1}][0-9]{{{len(digits) - place - 1}}}"
        for place, digit in enumerate(digits[:3])
        if int(digit) > (place == 0)
    ]
    return "0|-?(?:{})".format("|".join([f"[1-9][0-9]{{0,{len(digits) - 2}}}", *longest]))


_FINITE_EXPONENT = r"[eE](?:-[0-9]+|\+?[0-2]?[0-9]{1,2})"
_FRACTION = rf"-?(?:(?:0|[1-9][0-9]{{0,20}})\.[0-9]+|[0-9](?:\.[0-9]+)?{_FINITE_EXPONENT})"


def _number_pattern(kinds: Kinds) -> str | None:
    """Numbers that would not change the type that these kinds are read as."""
    if Kinds.VAST in kinds or (Kinds.FRACTION in kinds and kinds & (Kinds.LONG | Kinds.HUGE)):
        return NUMBER
    if Kinds.FRACTION in kinds:
        return f"{_below(_EXACT_IN_DOUBLE)}|{_FRACTION}"
    limits = {Kinds.HUGE: 10**t.MAX_PRECISION, Kinds.LONG: 2**63, Kinds.INTEGER: _EXACT_IN_DOUBLE}
    return next((_below(limit) for kind, limit in limits.items() if kind in kinds), None)


def _spellings(key: str) -> list[str]:
    return list(dict.fromkeys([json.dumps(key, ensure_ascii=False), json.dumps(key)]))


class _TooLarge(Exception):
    pass


class Search(NamedTuple):
    """The value of that `shape` starts after the `nth` occurrence of `needle`. Without one, there is no value.

    If it `is_alone`, the needle stands nowhere else.
    """

    needle: str
    nth: int
    is_alone: bool
    shape: Shape


class _Occurrence(NamedTuple):
    """A place where a key may be. The `path` is None in an array or a map. Every text has one that `is_certain`."""

    path: tuple[str, ...] | None
    is_certain: bool


@dataclass(frozen=True)
class Layout:
    """A shape, and how it is written: the `colon` after each key, with its spaces (None for any), whether strings
    may have `escapes`, and whether all of it `is_ascii`. A line feed may follow.
    """

    shape: Shape
    colon: str | None
    escapes: bool = True
    is_ascii: bool = False

    @property
    def _string(self) -> str:
        plain = r"[ !#-\[\]-\x7f]" if self.is_ascii else r'[^"\\\x00-\x1f]'
        return f'"(?:{plain}|{ESCAPE})*"' if self.escapes else f'"{plain}*"'

    def of_member(self, key: str) -> Layout | None:
        return replace(self, shape=self.shape.members[key]) if key in self.shape.members else None

    def fits(self, texts: pl.Series, strings: Mapping[str, str] | None = None) -> pl.Series:
        """Whether each text matches. `strings` are narrower patterns for the strings under some keys at the top."""
        try:
            return texts.str.contains(f"^{self._pattern(self.shape, 0, strings or {})}\n?$")
        except (_TooLarge, pl.exceptions.ComputeError):
            return texts.is_null() & texts.is_not_null()

    def _pattern(self, shape: Shape, depth: int, strings: Mapping[str, str], string: str | None = None) -> str:
        if depth > _DEEPEST_PATTERN:
            raise _TooLarge
        words = {Kinds.NULL: "null", Kinds.BOOLEAN: "true|false", Kinds.STRING: string or self._string}
        choices = [pattern for kind, pattern in words.items() if kind in shape.kinds]
        choices += filter(None, [_number_pattern(shape.kinds)])
        if shape.items:
            inside = sequence(self._pattern(shape.items, depth + 1, {})) if shape.items.kinds else SPACE
            choices.append(rf"\[{inside}\]")
        if Kinds.OBJECT in shape.kinds:
            choices.append(rf"\{{{self._members_pattern(shape, depth + 1, strings)}\}}")
        if not choices or sum(map(len, choices)) > _LONGEST_PATTERN:
            raise _TooLarge
        return "(?:{})".format("|".join(choices))

    def _members_pattern(self, shape: Shape, depth: int, strings: Mapping[str, str]) -> str:
        colon = self.colon or f"{SPACE}:{SPACE}"
        if shape.entries:
            return sequence(self._string + colon + self._pattern(shape.entries, depth, {}))
        values = {key: self._pattern(own, depth, {}, strings.get(key)) for key, own in shape.members.items()}
        if shape.order:
            first = min(map(shape.order.index, shape.required))
            pattern = SPACE
            for place, key in enumerate(shape.order):
                member = f"(?:{self._key_pattern(key)}){colon}{values[key]}{SPACE}"
                member = f"{member},{SPACE}" if place < first else member if place == first else f",{SPACE}{member}"
                pattern += member if key in shape.required else f"(?:{member})?"
            return pattern
        keys_by_value = defaultdict(list)
        for key, value in values.items():
            keys_by_value[value].append(self._key_pattern(key))
        members = "|".join(f"(?:{'|'.join(keys)}){colon}{value}" for value, keys in keys_by_value.items())
        return sequence(f"(?:{members})") if members else SPACE

    def _key_pattern(self, key: str) -> str:
        return "|".join(pl.escape_regex(each) for each in _spellings(key) if each.isascii() or not self.is_ascii)

    def search_for(self, path: tuple[str, ...]) -> Search | None:
        """How to find the member at a path of keys in texts that fit; None if a plain search could go wrong."""
        if not (path and self.colon and re.fullmatch(r"[\w@$#][ !#-\[\]-~]*", path[-1], re.ASCII)):
            return None
        parent = shape = self.shape
        for depth, key in enumerate(path, 1):
            if key not in shape.members or (depth < len(path) and not shape.order):  # its key could come twice
                return None
            parent, shape = shape, shape.members[key]
        label = f'"{path[-1]}"'
        occurrences = list(_occurrences(self.shape, label, _Occurrence((), True)))
        place = [each.path for each in occurrences].index(path)
        if len(occurrences) == 1 or all(each.is_certain for each in occurrences[: place + 1]):
            return Search(label + self.colon, place + 1, len(occurrences) == 1 and bool(parent.order), shape)
        return None


def _occurrences(shape: Shape, label: str, here: _Occurrence) -> Iterator[_Occurrence]:
    """Where a text may have a key that ends as the label does. Those that are certain are in the text's order."""
    if shape.entries:
        yield _Occurrence(None, False)
    for part in filter(None, (shape.entries, shape.items)):
        yield from _occurrences(part, label, _Occurrence(None, False))
    for key in shape.order or shape.members:
        is_certain = here.is_certain and shape.kinds == Kinds.OBJECT and key in shape.required
        member = _Occurrence(None if here.path is None else (*here.path, key), is_certain)
        if label == f'"{key}"' or ('"' in key and _spellings(key)[0].endswith(label)):
            yield member
        yield from _occurrences(shape.members[key], label, member)


def colon_in(text: str) -> str:
    """The colon of a document's first member, if it is written in one of the two usual ways."""
    return ": " if re.match(rf'[^"]*{KNOWN_STRING}: ', text) else ":"


def layout_of(texts: pl.Series) -> tuple[Layout, pl.Series]:
    """A layout that is likely to cover most of the texts, and whether each one fits it. NULL does."""
    layout, fits = Layout(Shape(), ":", escapes=False, is_ascii=True), texts.is_null()
    for attempt in range(_ROUNDS):
        if fits.sum() >= (1 - _FEW_MISFITS) * len(texts):
            break
        rest = texts.filter(~fits) if fits.any() else texts
        sample = rest.sample(min(len(rest), _SAMPLE_ROWS), seed=0).to_list()
        escapes = layout.escapes or any("\\" in text for text in sample)
        is_ascii = layout.is_ascii and all(text.isascii() for text in sample)
        wider = Layout(layout.shape.copy(), layout.colon if attempt else colon_in(sample[0]), escapes, is_ascii)
        try:
            for text in sample:
                wider.shape.add(parsed(text))
        except (ValueError, RecursionError):
            break
        if wider.shape.size() > _MOST_PLACES:
            break
        layout, found = wider, wider.fits(rest)
        fits = found if rest is texts else fits.scatter((~fits).arg_true(), found)
        if not found.any():
            break
    return layout, fits
