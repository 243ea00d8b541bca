"""Finds the punctuation in the bytes of many JSON texts at once, with NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.runtime.kernels.json.syntax import WHITESPACE
from sqlmr.runtime.kernels.list_items import Integers
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.text_bytes import INLINE_BYTES, TextBytes

Codes = NDArray[np.uint8]
_VIEW_MASKS = np.array([bytes(4) + b"\xff" * length for length in range(INLINE_BYTES + 1)], "S16").view("V16")
_CACHED_BYTES = 1 << 20
_IS_PUNCTUATION = bytes(code in b"[]{},:" for code in range(256))
_DEPTH_CHANGES = np.array([(code in b"[{") - (code in b"]}") for code in range(256)], np.int8)


@dataclass(frozen=True)
class Bytes:
    """The UTF-8 `codes` of texts, one after another, and the `offsets` at which each starts and the last ends."""

    codes: Codes
    offsets: Integers

    @staticmethod
    def of(texts: pl.Series) -> Bytes:
        """A NULL is empty."""
        if adjacent := Bytes._in_place(texts):
            return adjacent
        return Bytes(*TextBytes.of(texts))

    @staticmethod
    def _in_place(texts: pl.Series) -> Bytes | None:
        """Without a copy, if the texts follow one another in one buffer, as the lines of a block do."""
        if texts.has_nulls() or texts.n_chunks() > 1 or not len(texts):
            return None
        array = texts.to_arrow(compat_level=pl.CompatLevel.newest())
        _, views, *buffers = array.buffers()
        lengths, _, numbers, starts = np.frombuffer(views, np.int32).reshape(-1, 4)[array.offset :][: len(array)].T
        if numbers[0] != numbers[-1] or lengths.min() <= INLINE_BYTES or (numbers != numbers[0]).any():
            return None
        offsets = np.append(starts, int(starts[-1]) + int(lengths[-1]))
        if (np.diff(offsets) != lengths).any():
            return None
        return Bytes(np.frombuffer(buffers[numbers[0]], np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0])

    def texts(self) -> pl.Series:
        return pl.Series(self._array())

    def _array(self) -> pa.Array:
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.codes)]
        return pa.Array.from_buffers(pa.large_string(), len(self.offsets) - 1, buffers)


def spans(codes: Codes, starts: Integers, stops: Integers, *, copy: bool = False) -> pl.Series:
    """The texts between offsets that never go back. Without a `copy`, they keep all the codes in memory."""
    if not len(starts):
        return pl.Series(dtype=pl.String)
    offsets = np.empty(2 * len(starts), np.int64)
    offsets[0::2], offsets[1::2] = starts, stops
    with_gaps = Bytes(codes, offsets)
    if copy:
        return pl.Series(with_gaps._array().take(pl.int_range(0, len(offsets), 2, eager=True).to_arrow()))
    return with_gaps.texts().gather_every(2)


def short_texts(runs: Codes, lengths: NDArray[np.integer[Any]]) -> pl.Series:
    """Texts of up to 12 bytes, each from the fifth byte of a run of 16. The runs are overwritten.

    Arrow's view of such a text is four bytes for its length, the text, and zeros.
    """
    views = runs.view("<u8")
    views &= _VIEW_MASKS.take(lengths).view("<u8")
    runs[::16] = lengths
    return pl.Series(pa.Array.from_buffers(pa.string_view(), len(lengths), [None, pa.py_buffer(views)]))


def windows(codes: Codes, starts: Integers, width: int) -> Codes:
    """So many bytes from each start on, run after run. The starts never go back. Outside the codes are zeros."""

    def cut(source: Codes, offsets: Integers) -> NDArray[np.void]:
        return np.ndarray(len(source) - width + 1, f"V{width}", source.data, strides=(1,))[offsets]

    margin = np.zeros(width, np.uint8)
    if len(codes) < 2 * width:
        return cut(np.concatenate([margin, codes, margin]), starts + width).view(np.uint8)
    last = len(codes) - width
    runs = cut(codes, starts.clip(0, last))
    low, high = np.searchsorted(starts, [0, last + 1])
    runs[:low] = cut(np.concatenate([margin, codes[:width]]), starts[:low] + width)
    runs[high:] = cut(np.concatenate([codes[last:], margin]), starts[high:] - last)
    return runs.view(np.uint8)


def trimmed_spans(codes: Codes, starts: Integers, stops: Integers) -> pl.Series:
    """Without the whitespace at their ends."""
    texts = spans(codes, starts, stops)
    if not len(codes):
        return texts
    ends = codes.take(np.concatenate([starts, stops - 1]), mode="clip")
    return texts.str.strip_chars(WHITESPACE) if (ends <= ord(" ")).any() else texts


def trailing_zeros(words: NDArray[np.unsignedinteger[Any]]) -> NDArray[np.uint8]:
    """The place of each word's lowest bit; its width if it has none."""
    places: NDArray[np.uint8] = np.bitwise_count((words - 1) & ~words)
    return places


def rare_offsets(codes: Codes, code: int) -> Integers:
    """Where a byte is. It passes over 64 bytes at a time, which pays if they seldom have two."""
    bits = np.zeros(-(-len(codes) // 64) * 8, np.uint8)
    for start in range(0, len(codes), _CACHED_BYTES):
        packed = np.packbits(codes[start : start + _CACHED_BYTES] == code, bitorder="little")
        bits[start // 8 : start // 8 + len(packed)] = packed
    places = np.flatnonzero(bits.view("<u8") != 0)
    words = bits.view("<u8").take(places)
    found = [places * 64 + trailing_zeros(words)]
    while (goes_on := (words := words & (words - 1)) != 0).any():
        places, words = places[goes_on], words[goes_on]
        found.append(places * 64 + trailing_zeros(words))
    return found[0] if len(found) == 1 else np.sort(np.concatenate(found), kind="stable")


def in_strings(codes: Codes) -> NDArray[np.bool_]:
    """Whether each byte comes after an odd number of unescaped quotes, counting itself."""
    is_quote = codes == ord('"')
    if len(backslashes := np.flatnonzero(codes[:-1] == ord("\\"))):
        numbers = np.arange(len(backslashes))
        run_starts = np.maximum.accumulate(np.where(np.diff(backslashes, prepend=-2) > 1, numbers, 0))
        is_quote[backslashes[(numbers - run_starts) % 2 == 0] + 1] = False
    # A running exclusive or, 64 bytes at a time: first within each word, and then from word to word.
    packed = np.packbits(is_quote, bitorder="little")
    words = np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << np.uint64(shift)
    ends_inside = np.logical_xor.accumulate((words >> np.uint64(63)).astype(bool))
    words[1:] ^= -ends_inside[:-1].astype(np.uint64)
    return np.unpackbits(words.view(np.uint8), count=len(codes), bitorder="little").view(bool)


class Marks(NamedTuple):
    """Brackets, commas and colons outside strings. A `change` is 1 where a container opens, and -1 where it closes."""

    offsets: Integers
    codes: Codes
    changes: NDArray[np.int8]


def all_marks(codes: Codes) -> Marks:
    is_punctuation = np.frombuffer(codes.tobytes().translate(_IS_PUNCTUATION), bool)
    offsets = np.flatnonzero(is_punctuation > in_strings(codes))
    found = codes.take(offsets)
    return Marks(offsets, found, _DEPTH_CHANGES.take(found))


def outermost_marks(codes: Codes, depth: int = 0) -> Marks:
    """Those of the outermost containers. `depth` containers are open at the start."""
    offsets, found, changes = all_marks(codes)
    depths = np.cumsum(changes, dtype=np.int32) + (changes < 0)  # a closing bracket belongs to what it closes
    own = np.flatnonzero(depths == 1 - depth)
    return Marks(offsets.take(own), found.take(own), changes.take(own))
