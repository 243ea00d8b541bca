"""A column of texts or blobs as one run of bytes, for kernels that work on all of them at once with NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.runtime.kernels.buffers import Mask, Numbers, Words, arrow_of, validity
from sqlmr.runtime.kernels.list_items import Integers, owners_by_length, places_by_length
from sqlmr.runtime.kernels.on_demand import pa

Bytes = npt.NDArray[np.uint8]

INLINE_BYTES = 12  # Arrow keeps a text of up to this length in its view
_CACHED_ROWS = 2048
_SAMPLED = 1_000
_LONGEST_RUN = 131_072  # texts. Shorter runs fit the cache better, but threads then wait for the GIL more often.


class TextBytes(NamedTuple):
    """Row n has the bytes `data[offsets[n]:offsets[n + 1]]`. A NULL has none."""

    data: Bytes
    offsets: Integers

    @staticmethod
    def of(texts: pl.Series) -> TextBytes:
        array = arrow_of(texts.cast(pl.Binary)).cast(pa.large_binary())  # which drops the bytes that a NULL can hide
        _, offsets, data = array.buffers()
        edges = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        return TextBytes(np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]], edges - edges[0])

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    def owners(self) -> Integers:
        """For each byte, its row."""
        return owners_by_length(self.lengths)

    def places(self) -> Integers:
        """For each byte, how many of its row come before it."""
        return places_by_length(self.lengths)

    def slice(self, start: int, rows: int) -> TextBytes:
        edges = self.offsets[start : start + rows + 1]
        return TextBytes(self.data[edges[0] : edges[-1]], edges - edges[0])

    def where(self, keep: npt.NDArray[np.bool_]) -> TextBytes:
        if keep.all():
            return self
        return TextBytes(self.data[keep], self.offsets - np.searchsorted(np.flatnonzero(~keep), self.offsets))

    def count_true(self, mask: npt.NDArray[np.bool_]) -> Integers:
        """For each row, how many of its bytes are true in the mask."""
        counts: Integers = np.add.reduceat(np.append(mask, False).view(np.uint8), self.offsets[:-1], dtype=np.int32)
        return np.where(self.lengths > 0, counts, 0).astype(np.int64)

    def blobs(self) -> pl.Series:
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(np.ascontiguousarray(self.data))]
        return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(self.offsets) - 1, buffers))

    def texts(self) -> pl.Series:
        return self.blobs().cast(pl.String)


class Views(NamedTuple):
    """Arrow's views of texts or blobs, as a matrix of four numbers a row. A NULL has no bytes."""

    lengths: Integers
    known: Mask
    fields: npt.NDArray[np.uint32]
    buffers: list[Any]  # of the texts that are too long to lie in their views

    @staticmethod
    def of(texts: pl.Series) -> Views:
        array = arrow_of(texts)
        _, views, *buffers = array.buffers()
        fields = np.frombuffer(views or b"", np.uint32).reshape(-1, 4)[array.offset :][: len(array)]
        known, lengths = validity(array), fields[:, 0].astype(np.int64)
        lengths[~known] = 0
        return Views(lengths, known, fields, buffers)

    def inline_words(self) -> tuple[Words, Words]:
        """The first eight bytes of each text that lies in its view, and the other four. Zeros follow its end."""
        return self.fields[:, 1:3].view("<u8")[:, 0], self.fields[:, 3].astype(np.uint64)

    def long_texts(self) -> Iterator[tuple[Integers, Bytes, Integers]]:
        """The texts that do not lie in their views, in runs: their rows, the bytes that hold them, and their starts."""
        rows = np.flatnonzero(self.lengths > INLINE_BYTES)
        numbers = self.fields[:, 2].take(rows)
        if (numbers[1:] < numbers[:-1]).any():
            order = np.argsort(numbers, kind="stable")
            rows, numbers = rows.take(order), numbers.take(order)
        edges = np.union1d(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1, np.arange(0, len(rows), _LONGEST_RUN))
        for first, run in zip(edges, np.split(rows, edges[1:]), strict=False):
            data = np.frombuffer(self.buffers[numbers[first]], np.uint8)
            yield run, data, self.fields[run, 3].astype(np.int64)


def words_at(data: Bytes, starts: Integers, count: int = 1) -> npt.NDArray[np.uint64]:
    """So many 64-bit words from each start, which need not be aligned, one start after another."""
    windows = np.ndarray(len(data) - 8 * count + 1, f"V{8 * count}", data.data, strides=(1,))
    words: npt.NDArray[np.uint64] = windows[starts].view("<u8")
    return words


def leading_bytes(texts: pl.Series) -> pl.Series:
    """As a number, the first seven bytes after those that all texts share. Texts that differ later only tie."""
    blobs = texts.cast(pl.Binary)
    shared = _shared_prefix(blobs.gather_every(len(blobs) // _SAMPLED + 1))
    if not blobs.bin.starts_with(shared).all():
        shared = _shared_prefix(blobs)
    heads = Views.of(blobs.bin.slice(len(shared), 7))
    return Numbers((heads.inline_words()[0].byteswap() >> 8).view(np.int64), heads.known).series()


def _shared_prefix(blobs: pl.Series) -> bytes:
    ends: list[Any] = [blobs.min() or b"", blobs.max() or b""]
    size = next((place for place, (low, high) in enumerate(zip(*ends, strict=False)) if low != high), len(ends[0]))
    return bytes(ends[0][:size])


def is_beyond_ascii(texts: pl.Series) -> pl.Series:
    return texts.str.len_bytes() != texts.str.len_chars()


def in_slices(function: Callable[..., pl.Series], *columns: pl.Series) -> pl.Series:
    """Call a function with the bytes of so few rows at a time that an array with a number for each stays in cache."""
    wholes, starts = [TextBytes.of(column) for column in columns], range(0, max(len(columns[0]), 1), _CACHED_ROWS)
    return pl.concat([function(*[whole.slice(start, _CACHED_ROWS) for whole in wholes]) for start in starts])
