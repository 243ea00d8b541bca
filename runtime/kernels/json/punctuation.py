"""Finds the punctuation in the bytes of many JSON texts at once, with NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from sqlmr.runtime.kernels.json.syntax import WHITESPACE
from sqlmr.runtime.kernels.list_items import Integers

Codes = NDArray[np.uint8]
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
        array = (texts.fill_null("") if texts.has_nulls() else texts).to_arrow()
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        return Bytes(np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]], ends - ends[0])

    def texts(self) -> pl.Series:
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.codes)]
        return pl.Series(pa.Array.from_buffers(pa.large_string(), len(self.offsets) - 1, buffers))


def trimmed_spans(codes: Codes, starts: Integers, stops: Integers) -> pl.Series:
    """The texts between offsets that never go back, without the whitespace at their ends."""
    if not len(starts):
        return pl.Series(dtype=pl.String)
    offsets = np.empty(2 * len(starts), np.int64)
    offsets[0::2], offsets[1::2] = starts, stops
    texts = Bytes(codes, offsets).texts().gather_every(2)
    ends = codes.take(np.concatenate([starts, stops - 1]), mode="clip")
    return texts.str.strip_chars(WHITESPACE) if (ends <= ord(" ")).any() else texts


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
