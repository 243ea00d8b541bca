"""Splits the text of a list, a struct or a map into the texts of its parts, by DuckDB's rules.

A part ends at a comma that is outside quotes and brackets. Its quotes are then taken off, and a bare NULL is no value.
Polars splits the usual texts with a regular expression. `_Scanner` takes the rest one by one: those nested deeply, with
unbalanced brackets, or with backslashes outside quotes.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import pack
from sqlmr.runtime.kernels.list_items import items_of, lists_of, owners, positions
from sqlmr.runtime.kernels.map_entries import maps_of
from sqlmr.runtime.kernels.registry import now, patched


class _Syntax(NamedTuple):
    """`mark` stands between a key and its value. The key of a struct is a name, in which brackets mean nothing."""

    opener: str
    closer: str
    mark: str = ""


_LIST, _TUPLE = _Syntax("[", "]"), _Syntax("(", ")")
_STRUCT, _MAP = _Syntax("{", "}", ":"), _Syntax("{", "}", "=")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_SPACES = " \t\n\v\f\r"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_SPECIAL = r"""\[\](){}'"\\"""
_X = pl.col("x")


def _bracketed(depth: int) -> str:
    """A pattern for balanced brackets, up to some depth."""
    inner = f"(?:[^{_SPECIAL}]|{_QUOTED}" + (f"|{_bracketed(depth - 1)})*" if depth > 1 else ")*")
    return "|".join(f"\\{opener}{inner}\\{closer}" for opener, closer in _CLOSERS.items())


_BRACKETED = _bracketed(3)


def shape_of(kind: Type) -> Type:
    """The type that `split` gives."""
    return t.list_of(t.VARCHAR) if kind.is_array else replace(kind, children=(t.VARCHAR,) * len(kind.children))


def split(texts: pl.Series, kind: Type) -> pl.Series:
    """NULL for a text of another shape. The keys of a map are not checked."""
    texts = texts.str.strip_chars(_SPACES)
    if kind.is_struct:
        by_name = _fields_by_name(texts, kind)
        return patched(by_name, texts.str.starts_with("("), lambda rest: _fields_by_position(rest, kind), texts)
    parts = _parts(texts, _MAP if kind.is_map else _LIST)
    values = _values(items_of(parts))
    if kind.is_map:
        return maps_of(values.gather_every(2), values.gather_every(2, 1), parts.list.len() // 2)
    return lists_of(values, parts.list.len())


def _fields_by_name(texts: pl.Series, kind: Type) -> pl.Series:
    parts = _parts(texts, _STRUCT)
    items, rows = items_of(parts), owners(parts).gather_every(2)
    names = _values(items.gather_every(2), is_name=True)
    places = names.cast(pl.Enum(kind.names), strict=False).to_physical()
    return _structs(parts.is_not_null(), rows, places, _values(items.gather_every(2, 1)), kind)


def _fields_by_position(texts: pl.Series, kind: Type) -> pl.Series:
    parts = _parts(texts, _TUPLE)
    places = now(positions(parts) - 1, pl.when(len(kind.children) > _X).then(_X))
    return _structs(parts.is_not_null(), owners(parts), places, _values(items_of(parts)), kind)


def _structs(is_valid: pl.Series, rows: pl.Series, places: pl.Series, values: pl.Series, kind: Type) -> pl.Series:
    """Each value fills the field at its place in its row. One with no place of its own spoils the row."""
    sources = np.full((len(kind.children), len(is_valid)), len(values))
    cells = places.fill_null(0).to_numpy(), rows.to_numpy()
    sources[cells] = numbers = np.arange(len(values))
    present = is_valid.clone().scatter(rows.filter(places.is_null() | pl.Series(sources[cells] != numbers)), False)
    values = values.extend_constant(None, 1)
    return pl.select(pack([pl.lit(values.gather(each)) for each in sources], pl.lit(present))).to_series()


def _parts(texts: pl.Series, syntax: _Syntax) -> pl.Series:
    """The list of each text's parts as they are written, with keys and values in turn."""
    opener, closer, mark = syntax
    character = f"[^{_SPECIAL},{mark}]"

    def is_made_of(key: str, value: str) -> pl.Series:
        entry = f"{key}{mark}{value}" if mark else value
        return texts.str.contains(f"(?s)^\\{opener}{entry}(?:,{entry})*\\{closer}$")

    bodies = texts.str.strip_prefix(opener).str.strip_suffix(closer).str.strip_chars(_SPACES)
    is_usual = is_made_of(f"{character}*", f"{character}*")
    if is_usual.all():
        parts = (bodies.str.replace_all(mark, ",", literal=True) if mark else bodies).str.split(",")
    else:
        value = f"(?:{character}|{_QUOTED}|{_BRACKETED})*"
        is_usual = is_made_of(f"(?:{character}|{_QUOTED})*" if syntax == _STRUCT else value, value)
        parts = (bodies + ",").str.extract_all(f"(?s){value}[,{mark}]").list.eval(pl.element().str.head(-1))
    is_unusual = ~is_usual | (bodies == "") | (bodies.str.ends_with(",") & (syntax == _TUPLE))
    return patched(parts, is_unusual, lambda rest: _scanned(rest, syntax), texts)


def _scanned(texts: pl.Series, syntax: _Syntax) -> pl.Series:
    distinct = texts.unique().sort()
    parts = pl.Series([_Scanner(text).parts(syntax) for text in distinct], dtype=pl.List(pl.String))
    return parts.gather(distinct.search_sorted(texts))


class _Scanner:
    """Walks through one text. A quote right after a backslash opens nothing."""

    _TOKEN = re.compile(rf"""\\+['"]?|{_QUOTED}|[^{_SPECIAL},:=]+|.""", re.DOTALL)

    def __init__(self, text: str) -> None:
        self._tokens = iter(self._TOKEN.findall(text))

    def parts(self, syntax: _Syntax) -> list[str] | None:
        if next(self._tokens, None) != syntax.opener:
            return None
        parts: list[str] = []
        end = ","
        while end == ",":
            if syntax.mark:
                key, end = self._until((syntax.mark,), nests=syntax == _MAP)
                if not parts and key.lstrip(_SPACES).startswith(syntax.closer):
                    return None if end or key.lstrip(_SPACES) != syntax.closer else []
                if not end:
                    return None
                parts.append(key)
            value, end = self._until((",", syntax.closer), nests=True)
            parts.append(value)
        if end != syntax.closer or next(self._tokens, None) is not None:
            return None
        is_empty_list = syntax == _LIST and len(parts) == 1
        return parts[:-1] if (is_empty_list or syntax == _TUPLE) and not parts[-1].strip(_SPACES) else parts

    def _until(self, ends: tuple[str, ...], *, nests: bool) -> tuple[str, str]:
        """The text before the first end that is outside brackets, and that end; none if the text stops before."""
        taken: list[str] = []
        closers: list[str] = []
        for token in self._tokens:
            if token in ("'", '"'):  # it is never closed
                return "", ""
            if token in ends and not closers:
                return "".join(taken), token
            if nests and token in _CLOSERS:
                closers.append(_CLOSERS[token])
            elif closers and token == closers[-1]:
                closers.pop()
            taken.append(token)
        return "".join(taken), ""


def _values(parts: pl.Series, *, is_name: bool = False) -> pl.Series:
    """The texts that the written parts stand for."""
    parts = parts.str.strip_chars(_SPACES)
    if not is_name:
        parts = now(parts, pl.when(~_X.str.contains("^(?i-u:null)$")).then(_X))
    has_quotes = parts.str.contains("['\"]")
    if not has_quotes.any():
        return parts
    is_quoted = parts.str.contains(f"(?s)^(?:{_QUOTED})$")
    inner = _X.str.slice(1).str.head(-1)
    if parts.str.contains("\\", literal=True).any():
        inner = inner.str.replace_all(r"(?s)\\(.)", "${1}")
    values = now(parts, pl.when(is_quoted).then(inner).otherwise(_X))
    is_mixed = has_quotes & ~is_quoted
    if is_mixed.any() and not is_name:
        is_mixed &= ~parts.str.contains(f"(?s)^(?:{_balanced_without_quotes()})$")

    def unquote_each(rest: pl.Series) -> pl.Series:
        distinct = rest.unique()
        return rest.replace_strict(distinct, [_unquoted(part, nests=not is_name) for part in distinct])

    return patched(values, is_mixed, unquote_each, parts)


def _balanced_without_quotes(depth: int = 3) -> str:
    """A pattern for a part that is all in brackets, which keeps its quotes. Here even quoted brackets count."""
    inner = r"(?:[^\[\](){}]" + (f"|{_balanced_without_quotes(depth - 1)})*" if depth > 1 else ")*")
    return "|".join(f"\\{opener}{inner}\\{closer}" for opener, closer in _CLOSERS.items())


def _unquoted(part: str, *, nests: bool) -> str:
    """Without the quotes and escapes that are outside brackets."""
    kept: list[str] = []
    closers: list[str] = []
    quote, characters = "", iter(enumerate(part))
    for place, character in characters:
        if closers:
            if character == closers[-1]:
                closers.pop()
        elif character == "\\" and (quote or part.startswith(("'", '"'), place + 1)):
            kept.append(next(characters, (0, ""))[1])
            continue
        elif character == quote or (character in "'\"" and not quote):
            quote = "" if quote else character
            continue
        if nests and not quote and character in _CLOSERS:
            closers.append(_CLOSERS[character])
        kept.append(character)
    return "".join(kept)
