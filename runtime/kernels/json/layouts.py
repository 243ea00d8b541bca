"""A layout is a shape together with the way that its texts are written. Its pattern checks them in one pass.

A text that matches is valid JSON, and the shape can prove that a plain search for a key finds the member at a path.
"""

from __future__ import annotations

import functools
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.runtime.kernels.json import syntax
from sqlmr.runtime.kernels.json.matchers import matcher_for
from sqlmr.runtime.kernels.json.punctuation import Bytes
from sqlmr.runtime.kernels.json.shapes import EXACT_IN_DOUBLE, Kinds, Shape, parsed
from sqlmr.runtime.kernels.json.spelling import only, quote
from sqlmr.runtime.kernels.json.syntax import KNOWN_STRING, SPACE
from sqlmr.runtime.kernels.registry import patched

_LONGEST_PATTERN = 100_000
_DEEPEST_PATTERN = 16
_MOST_PLACES = 150
_SAMPLE_ROWS = 32
_ROUNDS = 3
_FEW_MISFITS = 0.03
_KNOWN_NUMBER = "[-+.0-9eE]+"

# A path through objects.
Keys = tuple[str, ...]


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


def _number_pattern(kinds: Kinds, is_canonical: bool) -> str | None:
    """Numbers that would not change the type that these kinds are read as."""
    if Kinds.VAST in kinds or (Kinds.FRACTION in kinds and kinds & (Kinds.LONG | Kinds.HUGE)):
        return syntax.CANONICAL_NUMBER if is_canonical else syntax.NUMBER
    if Kinds.FRACTION in kinds:
        return f"{syntax.CANONICAL_FRACTION if is_canonical else _FRACTION}|{_below(EXACT_IN_DOUBLE)}"
    limits = {Kinds.HUGE: 10**t.MAX_PRECISION, Kinds.LONG: 2**63, Kinds.INTEGER: EXACT_IN_DOUBLE}
    return next((_below(limit) for kind, limit in limits.items() if kind in kinds), None)


def _spellings(key: str) -> list[str]:
    return list(dict.fromkeys([json.dumps(key, ensure_ascii=False), json.dumps(key)]))


def _matches(pattern: str, texts: pl.Series) -> pl.Series:
    try:
        return texts.str.contains(f"^{pattern}$")
    except pl.exceptions.ComputeError:  # too large to compile
        return texts.is_null() & texts.is_not_null()


class _TooLarge(Exception):
    pass


class Search(NamedTuple):
    """The value of that `shape` starts after the `nth` occurrence of `needle`. Without one, there is no value.

    The `following` member always comes next in its object. One that `is_last` ends the whole document.
    """

    needle: str
    nth: int
    shape: Shape
    following: Search | None = None
    is_last: bool = False


class _Occurrence(NamedTuple):
    """A place where a key may be. The `path` is None in an array or a map. Every text has one that `is_certain`."""

    path: Keys | None
    is_certain: bool


@dataclass(frozen=True)
class Layout:
    """A shape, and how it is written.

    `colon` and `comma` come with their spaces; None allows any. With a comma, there is no whitespace anywhere else.
    Strings may have `escapes`. If it `is_canonical`, the texts are as `json()` gives them. If it `is_known` that they
    fit, the pattern only tells their values apart.
    """

    shape: Shape
    colon: str | None
    comma: str | None = None
    escapes: bool = True
    is_ascii: bool = False
    is_canonical: bool = False
    is_known: bool = False

    @property
    def _string(self) -> str:
        if self.is_known:
            return r'"[^"\\]*(?:\\[ -~][^"\\]*)*"' if self.escapes else '"[^"]*"'
        plain = r"[ !#-\[\]-\x7f]*" if self.is_ascii else r'[^"\\\x00-\x1f]*'
        escape = syntax.CANONICAL_ESCAPE if self.is_canonical else syntax.ESCAPE
        return f'"{plain}(?:{escape}{plain})*"' if self.escapes else f'"{plain}"'

    def of_member(self, key: str) -> Layout | None:
        return replace(self, shape=self.shape.members[key]) if key in self.shape.members else None

    def of_items(self) -> Layout | None:
        return replace(self, shape=self.shape.items) if self.shape.items else None

    def pattern(self, strings: Mapping[str, str] | None = None, captures: Collection[Keys] = ()) -> str | None:
        """None if it would be too large. `strings` are narrower patterns for the strings under some keys at the top.

        The values at the paths of the `captures` are groups, in the order of the text.
        """
        try:
            return self._pattern(self.shape, 0, {(key,): own for key, own in (strings or {}).items()}, captures)
        except _TooLarge:
            return None

    def fits(self, texts: pl.Series, strings: Mapping[str, str] | None = None, *, ending: str = "") -> pl.Series:
        """Whether each text matches. The pattern `ending` follows the value."""
        if not (pattern := self.pattern(strings)):
            return texts.is_null() & texts.is_not_null()
        if self.comma and (matcher := matcher_for(pattern + ending, texts.estimated_size())):
            found = only(pl.Series(matcher.fits(Bytes.of(texts))), texts.is_not_null())
            return patched(found, ~found, functools.partial(_matches, pattern + ending), texts)
        return _matches(pattern + ending, texts)

    def _pattern(self, shape: Shape, depth: int, strings: Mapping[Keys, str], captures: Collection[Keys]) -> str:
        """The paths start at this shape."""
        if depth > _DEEPEST_PATTERN:
            raise _TooLarge
        words = {Kinds.STRING: strings.get(()) or self._string, Kinds.NULL: "null", Kinds.BOOLEAN: "true|false"}
        choices = [pattern for kind, pattern in words.items() if kind in shape.kinds]
        if number := _number_pattern(shape.kinds, self.is_canonical):
            choices.append(_KNOWN_NUMBER if self.is_known else number)
        space = "" if self.comma else SPACE
        if shape.items:
            inside = self._sequence(self._pattern(shape.items, depth + 1, {}, ())) if shape.items.kinds else space
            choices.append(rf"\[{inside}\]")
        if Kinds.OBJECT in shape.kinds:
            choices.append(rf"\{{{self._members_pattern(shape, depth + 1, strings, captures)}\}}")
        if not choices or sum(map(len, choices)) > _LONGEST_PATTERN:
            raise _TooLarge
        return "({}{})".format("" if () in captures else "?:", "|".join(choices))

    def _sequence(self, part: str) -> str:
        return f"(?:{part}(?:{self.comma}{part})*)?" if self.comma else syntax.sequence(part)

    def _members_pattern(
        self, shape: Shape, depth: int, strings: Mapping[Keys, str], captures: Collection[Keys]
    ) -> str:
        colon, comma, space = self.colon or f"{SPACE}:{SPACE}", self.comma or f",{SPACE}", "" if self.comma else SPACE
        if shape.entries:
            return self._sequence(self._string + colon + self._pattern(shape.entries, depth, {}, ()))
        values = {}
        for key, own in shape.members.items():
            inner = [path[1:] for path in captures if path[:1] == (key,)]
            values[key] = self._pattern(own, depth, {(): strings[key,]} if (key,) in strings else {}, inner)
        if shape.order:
            first = min(map(shape.order.index, shape.required))
            pattern = space
            for place, key in enumerate(shape.order):
                member = f"(?:{self._key_pattern(key)}){colon}{values[key]}{space}"
                member = member + comma if place < first else member if place == first else comma + member
                pattern += member if key in shape.required else f"(?:{member})?"
            return pattern
        keys_by_value = defaultdict(list)
        for key, value in values.items():
            keys_by_value[value].append(self._key_pattern(key))
        members = "|".join(f"(?:{'|'.join(keys)}){colon}{value}" for value, keys in keys_by_value.items())
        return self._sequence(f"(?:{members})") if members else space

    def _key_pattern(self, key: str) -> str:
        spellings = [quote(key)] if self.is_canonical else _spellings(key)
        return "|".join(pl.escape_regex(each) for each in spellings if each.isascii() or not self.is_ascii)

    def only_path_to(self, key: str) -> Keys | None:
        """The path of the one place that may have a key, if a search finds it there."""
        match list(_occurrences(self.shape, f'"{key}"', _Occurrence((), True))):
            case [_Occurrence(path, _)] if path and path[-1] == key and self.search_for(path):
                return path
        return None

    def search_for(self, path: Keys) -> Search | None:
        """How to find the member at a path of keys in texts that fit; None if a plain search could go wrong."""
        if not (search := self._search_for_start(path)):
            return None
        parent = functools.reduce(lambda shape, key: shape.members[key], path[:-1], self.shape)
        if not parent.order:
            return search
        later = parent.order[parent.order.index(path[-1]) + 1 :]
        if later and later[0] in parent.required:
            return search._replace(following=self._search_for_start((*path[:-1], later[0])))
        return search._replace(is_last=not later and len(path) == 1)

    def _search_for_start(self, path: Keys) -> Search | None:
        if not (path and self.colon and re.fullmatch(r"[\w@$#][ !#-\[\]-~]*", path[-1], re.ASCII)):
            return None
        shape = self.shape
        for depth, key in enumerate(path, 1):
            if key not in shape.members or (depth < len(path) and not shape.order):  # its key could come twice
                return None
            shape = shape.members[key]
        label = f'"{path[-1]}"'
        occurrences = list(_occurrences(self.shape, label, _Occurrence((), True)))
        place = [each.path for each in occurrences].index(path)
        if len(occurrences) == 1 or all(each.is_certain for each in occurrences[: place + 1]):
            return Search(label + self.colon, place + 1, shape)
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


def comma_in(texts: Sequence[str], colon: str) -> str | None:
    """The comma that is spaced as the colon is, if the texts have those two and no other whitespace."""
    comma, outside = colon.replace(":", ","), re.sub(KNOWN_STRING, "", "".join(texts))
    return None if re.search(r"[\s,:]", outside.replace(colon, "").replace(comma, "")) else comma


def _widened(layout: Layout, sample: pl.Series) -> Layout:
    """It also covers the sample, unless that has another colon. Raises ValueError or RecursionError for a misfit."""
    texts, shape = sample.to_list(), layout.shape.copy()
    for text in texts:
        shape.add(parsed(text))
    colon = layout.colon or max(map(colon_in, texts), key=len)
    comma = comma_in(texts, colon) if layout.comma or not layout.colon else None
    escapes = layout.escapes or any("\\" in text for text in texts)
    is_ascii = layout.is_ascii and all(text.isascii() for text in texts)
    is_canonical = layout.is_canonical and comma == "," and bool(sample.str.contains(syntax.CANONICAL).all())
    return Layout(shape, colon, comma, escapes, is_ascii, is_canonical)


def layout_of(texts: pl.Series) -> tuple[Layout, pl.Series]:
    """A layout that is likely to cover most of the texts, and whether each one fits it. NULL does."""
    layout, fits = Layout(Shape(), None, escapes=False, is_ascii=True, is_canonical=True), texts.is_null()
    for _ in range(_ROUNDS):
        if fits.sum() >= (1 - _FEW_MISFITS) * len(texts):
            break
        rest = texts.filter(~fits) if fits.any() else texts
        try:
            wider = _widened(layout, rest.sample(min(len(rest), _SAMPLE_ROWS), seed=0))
        except (ValueError, RecursionError):
            break
        if wider.shape.size() > _MOST_PLACES:
            break
        layout, found = wider, wider.fits(rest)
        fits = found if rest is texts else fits.scatter((~fits).arg_true(), found)
        if not found.any():
            break
    return layout, fits
