"""Writes a text for each row of a batch, one position of all rows at a time."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sqlmr.runtime.kernels.temporal.counts import Counts, Mask, divide

Bytes = NDArray[np.uint8]

# Stands at the positions that a row does not use, and is taken out in the end. UTF-8 has no such byte.
_GAP = 0xFF
_GROUP = 4


def _only(where: Mask | None, characters: Bytes) -> Bytes:
    return characters if where is None else characters | (where.view(np.uint8) - np.uint8(1))


@functools.cache
def _digit_groups() -> NDArray[np.uint32]:
    """For each number below 10,000, its four digits as the bytes of one integer."""
    digits = np.arange(10**_GROUP)[:, np.newaxis] // 10 ** np.arange(_GROUP - 1, -1, -1) % 10
    return digits.astype(np.uint8).view(np.uint32).ravel()


def _digits(numbers: Counts, count: int) -> list[Bytes]:
    """The digits of numbers that have at most so many, as values from 0 to 9, the highest first."""
    if count > _GROUP:
        higher, lower = divide(numbers, 10**_GROUP)
        return _digits(higher, count - _GROUP) + _digits(lower, _GROUP)
    groups = _digit_groups().take(numbers, mode="clip").view(np.uint8)
    return [groups[place::_GROUP].copy() for place in range(_GROUP - count, _GROUP)]


class Texts:
    """Each method appends to all rows, or to those of the mask `where`."""

    def __init__(self) -> None:
        self._positions: list[Bytes] = []

    def literal(self, text: str, where: Mask | None = None) -> None:
        if where is None or where.any():
            self._positions += [_only(where, np.array([byte], np.uint8)) for byte in text.encode()]

    def number(self, numbers: Counts, width: int = 1, where: Mask | None = None) -> None:
        """Numbers that are not negative, with zeros in front up to `width`."""
        if where is not None and not where.any():
            return
        digits = _digits(numbers, max(width, len(str(max(numbers.max(), 0)))))
        has_begun = np.zeros(len(numbers), np.bool_)
        for digit in digits[:-width]:
            has_begun = has_begun | (digit != 0)
            self._positions.append(_only(has_begun if where is None else has_begun & where, digit + ord("0")))
        self._positions += [_only(where, digit + ord("0")) for digit in digits[-width:]]

    def signed(self, numbers: Counts, width: int = 1, where: Mask | None = None) -> None:
        self.literal("-", numbers < 0 if where is None else (numbers < 0) & where)
        self.number(np.abs(numbers), width, where)

    def fraction(self, numbers: Counts, places: int) -> None:
        """A point and the digits after it, without the zeros at the end; nothing for 0."""
        if not numbers.any():
            return
        goes_on, written = np.zeros(len(numbers), np.bool_), []
        for digit in reversed(_digits(numbers, places)):
            goes_on = goes_on | (digit != 0)
            written.append(_only(goes_on, digit + ord("0")))
        self.literal(".", goes_on)
        self._positions += reversed(written)

    def choice(self, words: Sequence[str], places: Counts) -> None:
        """The word at each row's place."""
        longest = max(map(len, words))
        padded = b"".join(word.encode().ljust(longest, bytes([_GAP])) for word in words)
        table = np.frombuffer(padded, np.uint8).reshape(len(words), longest)
        self._positions += [letters.take(places, mode="clip") for letters in table.T]

    def replace(self, where: Mask, text: str) -> None:
        """Start some rows anew."""
        self._positions = [_only(~where, characters) for characters in self._positions]
        self.literal(text, where)

    def buffers(self, rows: int) -> tuple[Counts, bytes]:
        """The offsets and the bytes of an Arrow array."""
        table = np.empty((len(self._positions), rows), np.uint8)
        for place, characters in enumerate(self._positions):
            table[place] = characters
        offsets = np.zeros(rows + 1, np.int64)
        lengths = (table != _GAP).view(np.uint8).sum(axis=0, dtype=np.uint8 if len(table) < 256 else np.uint32)
        np.cumsum(lengths, out=offsets[1:], dtype=np.int64)
        data = table.T.tobytes()
        return offsets, data if offsets[-1] == table.size else data.translate(None, bytes([_GAP]))
