"""Finds members by a plain search for their keys, in texts whose layout proves that right."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.runtime.kernels.buffers import Numbers
from sqlmr.runtime.kernels.json.layouts import Layout, Search
from sqlmr.runtime.kernels.json.punctuation import Bytes, Codes, short_texts, spans, trailing_zeros, windows
from sqlmr.runtime.kernels.json.shapes import Kinds
from sqlmr.runtime.kernels.json.spelling import only, unquoted
from sqlmr.runtime.kernels.json.syntax import KNOWN_STRING, KNOWN_VALUE
from sqlmr.runtime.kernels.list_items import Integers
from sqlmr.runtime.kernels.registry import patched

Mask = NDArray[np.bool_]
_QUOTE = ord('"')
_SHORT = 12  # bytes


def _is_quote(codes: Codes) -> Mask:
    return np.equal(codes, _QUOTE)


def _ends_word(codes: Codes) -> Mask:
    return np.equal(codes, ord(",")) | np.equal(codes, ord("}")) | (codes <= ord(" "))


def captured_values(codes: Codes, bounds: Integers, layout: Layout, *, as_text: bool) -> pl.Series:
    """From the start and the stop of each; NULL if those are equal. With `as_text`, all are strings or null."""
    starts, stops = bounds
    strips_quotes = as_text and not layout.escapes
    lengths = stops - starts
    is_there = lengths > 0
    if as_text and Kinds.NULL in layout.shape.kinds:
        is_there &= codes.take(starts) == _QUOTE
    if strips_quotes:
        starts, lengths = starts + 1, np.maximum(lengths - 2, 0)
    if lengths.max() <= _SHORT:
        values = short_texts(windows(codes, starts - 4, 16), lengths)
    else:
        values = spans(codes, starts, starts + lengths, copy=True)
    values = values if is_there.all() else only(values, pl.Series(is_there))
    return unquoted(values) if as_text and not strips_quotes else values


class Searcher:
    """All offsets are into the `codes` of the texts. A value that is not there starts at the end of its text."""

    def __init__(self, texts: pl.Series, layout: Layout) -> None:
        source = Bytes.of(texts)
        self.codes, self.ends, self._firsts, self._layout = (
            source.codes,
            source.offsets[1:],
            source.offsets[:-1],
            layout,
        )
        # Polars counts characters, so it searches a copy in which each byte is one.
        self._ascii = source.codes if layout.is_ascii else np.minimum(source.codes, 127)
        self._texts = texts if layout.is_ascii else Bytes(self._ascii, source.offsets).texts()

    def starts(self, search: Search) -> Integers:
        starts, texts = self._firsts, self._texts
        for count in range(search.nth):
            texts = spans(self._ascii, starts, self.ends) if count else texts
            places, is_found = Numbers.of(texts.str.find(search.needle, literal=True))
            starts = np.where(is_found, starts + places + len(search.needle), self.ends)
        return starts

    def between(self, starts: Integers, stops: Integers, is_there: Mask, *, copy: bool = True) -> pl.Series:
        if is_there.all():
            return spans(self.codes, starts, stops, copy=copy)
        starts, stops = np.where(is_there, starts, self.ends), np.where(is_there, stops, self.ends)
        return only(spans(self.codes, starts, stops, copy=copy), pl.Series(is_there))

    def values(self, search: Search) -> pl.Series:
        """As they are written."""
        starts, kinds = self.starts(search), search.shape.kinds
        is_there = starts < self.ends
        if not kinds & (Kinds.STRING | Kinds.ARRAY | Kinds.OBJECT):
            return self._up_to(starts, is_there, _ends_word, r"[,}\s]")
        if search.following and self._layout.comma:
            stops = self.starts(search.following) - len(search.following.needle) - len(self._layout.comma)
            return self.between(starts, stops, is_there)
        if search.is_last and self._layout.comma:
            return self.between(starts, self.ends - 1, is_there)
        return self.between(starts, self.ends, is_there, copy=False).str.extract(f"^{KNOWN_VALUE}", 0)

    def contents(self, search: Search) -> pl.Series:
        """Of values that are all strings or null."""
        starts = self.starts(search)
        is_string = starts < self.ends
        if Kinds.NULL in search.shape.kinds:
            is_string &= self.codes.take(starts, mode="clip") == _QUOTE
        inside = np.minimum(starts + 1, self.ends)
        if search.is_last and self._layout.comma:
            contents = self.between(inside, self.ends - 2, is_string)
        else:
            contents = self._up_to(inside, is_string, _is_quote, '"')
        if not self._layout.escapes or not (has_escapes := contents.str.contains("\\", literal=True)).any():
            return contents
        rests = spans(self.codes, starts, self.ends)
        return patched(contents, has_escapes, lambda own: unquoted(own.str.extract(KNOWN_STRING, 0)), rests)

    def _up_to(self, starts: Integers, is_there: Mask, is_end: Callable[[Codes], Mask], pattern: str) -> pl.Series:
        """The texts from the starts to the first byte that `is_end`, or that matches the pattern, which is the same.

        Most scalars are short, so the end is first looked for in a few bytes, and then in some more.
        """
        runs = windows(self.codes, starts - 4, 16)
        lengths = trailing_zeros(np.packbits(is_end(runs), bitorder="little").view("<u2") >> 4 | 1 << _SHORT)
        rows = np.flatnonzero((lengths == _SHORT) & is_there)
        if not len(rows):
            texts = short_texts(runs, lengths * is_there)
            return texts if is_there.all() else only(texts, pl.Series(is_there))
        stops, runs = starts + lengths, windows(self.codes, starts.take(rows), 64)
        lengths = trailing_zeros(np.packbits(is_end(runs), bitorder="little").view("<u8"))
        stops[rows], rows = starts.take(rows) + lengths, rows[lengths == 64]
        if len(rows):
            rests = spans(self._ascii, starts.take(rows), self.ends.take(rows))
            stops[rows] = starts.take(rows) + rests.str.find(pattern).to_numpy()
        return self.between(starts, stops, is_there)
