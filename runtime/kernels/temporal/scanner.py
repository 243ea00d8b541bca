"""Reads the texts of a batch from left to right, with a cursor in each row. All rows take each step together."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.temporal.counts import Counts, Mask
from sqlmr.runtime.kernels.temporal.texts import Bytes

SPACES = " \t\n\v\f\r"
DIGITS = "0123456789"
_LETTER_BITS = 5
_LONGEST_WORD = 12  # its letters fit one integer
_LOWER_CASE = 0x20
_SHORT_RUN = 3


@functools.cache
def _members(characters: str) -> Mask:
    table = np.zeros(256, np.bool_)
    table[list(characters.encode())] = True
    return table


@functools.cache
def _dictionary(words: tuple[str, ...]) -> tuple[Counts, Counts]:
    """The words' codes in ascending order, and the place of each among the words."""
    codes = np.array(
        [sum((ord(c) - ord("a") + 1) << _LETTER_BITS * n for n, c in enumerate(word.lower()[::-1])) for word in words]
    )
    return np.sort(codes), codes.argsort()


class Scanner:
    """`next` is each row's next byte, or 0 at its end. `ok` says which rows have had all that was required of them.

    A method that takes the mask `where` moves only in those rows.
    """

    def __init__(self, data: Bytes, places: Counts, ends: Counts) -> None:
        self._data, self.places, self._ends = data, places, ends
        self.ok = np.ones(len(places), np.bool_)
        self._look()

    @staticmethod
    def of(texts: Any) -> Scanner:
        """At the start of each text of an Arrow array of large strings."""
        _, offsets, data = texts.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)
        own = np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]] if bounds[-1] > bounds[0] else np.zeros(1, np.uint8)
        return Scanner(own, bounds[:-1] - bounds[0], bounds[1:] - bounds[0])

    def only(self, rows: Counts) -> Scanner:
        """A new scanner of some rows, at their present places."""
        return Scanner(self._data, self.places[rows], self._ends[rows])

    def copy(self) -> Scanner:
        return Scanner(self._data, self.places, self._ends)

    def after_next(self) -> Bytes:
        return Scanner(self._data, self.places + 1, self._ends).next

    def _look(self) -> None:
        self.at_end: Mask = self.places >= self._ends
        self.next: Bytes = self._data.take(self.places, mode="clip") * ~self.at_end

    def _advance(self, rows: Mask) -> Mask:
        if rows.any():
            self.places = self.places + rows
            self._look()
        return rows

    def require(self, met: Mask, where: Mask | None = None) -> None:
        self.ok &= met if where is None else met | ~where

    def sees(self, characters: str) -> Mask:
        """Whether the next byte is one of these."""
        if len(characters) > len(SPACES):
            return _members(characters).take(self.next)
        found: Mask = functools.reduce(np.logical_or, [self.next == byte for byte in characters.encode()])
        return found

    def accept(self, characters: str, where: Mask | None = None) -> Mask:
        """Pass one of some ASCII characters. Returns the rows that had one."""
        return self._advance(self.sees(characters) if where is None else self.sees(characters) & where)

    def expect(self, text: str, where: Mask | None = None, *, any_case: bool = False) -> None:
        if where is not None and not where.any():
            return
        for byte, other in zip(text.encode(), (text.swapcase() if any_case else text).encode(), strict=True):
            found = ((self.next == byte) | (self.next == other)) & ~self.at_end
            self.require(self._advance(found if where is None else found & where), where)

    def skip(self, characters: str, where: Mask | None = None) -> None:
        """Pass any number of some ASCII characters."""
        for _ in range(_SHORT_RUN):
            if not (rows := self.accept(characters, where)).any():
                return
        stops = np.append(np.flatnonzero(~_members(characters)[self._data]), len(self._data))
        self.places = np.where(rows, np.minimum(stops[stops.searchsorted(self.places)], self._ends), self.places)
        self._look()

    def digits(self, most: int, where: Mask | None = None) -> tuple[Counts, Bytes]:
        """The value of up to so many digits, and how many there were."""
        values: Any = np.zeros(len(self.places), np.uint16 if most < 5 else np.uint32 if most < 10 else np.uint64)
        counts = np.zeros(len(self.places), np.uint8)
        for _ in range(most):
            digits = self.next - np.uint8(ord("0"))
            found = digits < 10 if where is None else (digits < 10) & where
            if not self._advance(found).any():
                break
            values *= found * np.uint8(9) + np.uint8(1)
            values += digits * found
            counts += found
        return values.astype(np.int64), counts

    def number(self, most: int, where: Mask | None = None, *, least: int = 1) -> Counts:
        """The value of some required digits."""
        values, counts = self.digits(most, where)
        self.require(counts >= least, where)
        return values

    def fraction(self, places: int, where: Mask | None = None) -> Counts:
        """The digits after a point, in units of the last of so many places. Further digits are passed."""
        values, counts = self.digits(places, where)
        self.skip(DIGITS, counts == places)
        return values * (10 ** np.arange(places, -1, -1)).take(counts)

    def word(self, words: Sequence[str], where: Mask | None = None, most: int = _LONGEST_WORD) -> Counts:
        """Pass up to so many letters. Returns their place among some words, in any case; else -1."""
        codes = np.zeros(len(self.places), np.int64)
        for _ in range(most):
            letters = (self.next | np.uint8(_LOWER_CASE)) - np.uint8(ord("a"))
            found = letters < 26 if where is None else (letters < 26) & where
            if not self._advance(found).any():
                break
            codes <<= found * np.uint8(_LETTER_BITS)
            codes += (letters + np.uint8(1)) * found
        known, places = _dictionary(tuple(words))
        nearest = known.searchsorted(codes)
        return np.where(known.take(nearest, mode="clip") == codes, places.take(nearest, mode="clip"), -1)

    def groups(self, starts: Counts, stops: Counts, where: Mask) -> Iterator[tuple[str, Counts]]:
        """Each different ASCII text that some rows have between two places, with the numbers of those rows."""
        rows = np.flatnonzero(where)
        if not len(rows):
            return
        bounds = np.column_stack([starts[rows], stops[rows]]).ravel()
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(self._data)]
        pieces = pl.Series(pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)).gather_every(2)
        grouped = pl.DataFrame({"piece": pieces, "rows": rows}).group_by("piece").agg("rows")
        for piece, own in zip(grouped["piece"], grouped["rows"], strict=True):
            yield piece.decode(), own.to_numpy()
