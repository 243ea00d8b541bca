"""Spells whole numbers in any radix, several digits at a time."""

import functools
import string
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.runtime.kernels.list_items import Integers, running_total
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import now, patched, with_nulls_of
from sqlmr.runtime.kernels.text_bytes import Bytes, words_at

Words = NDArray[np.uint64]

DIGITS = string.digits + string.ascii_uppercase
_X = pl.col("x")
_MOST_ENTRIES = 65_536
_PIECE_BITS = 60  # a whole number of digits in base 2, 8 and 16
_INLINE_BYTES = 12  # Arrow keeps a text of up to this length in its view
_FIRST_BYTES = np.array([256 ** min(count, 8) - 1 for count in range(_INLINE_BYTES + 1)], np.uint64)


class _Radix(NamedTuple):
    """`groups` has the text of every number of so many digits as one entry has bytes.

    `fewest_digits` has those of the least number of each bit length, and `longest` the greatest number of each length.
    """

    groups: NDArray[Any]
    fewest_digits: Integers
    longest: Words


@functools.cache
def _radix(radix: int) -> _Radix:
    width = next(width for width in (8, 4, 2) if radix**width <= _MOST_ENTRIES)
    digits = np.frombuffer(DIGITS.encode(), np.uint8)[np.indices([radix] * width).reshape(width, -1).T]
    longest = np.array([min(radix**length, 2**64) - 1 for length in range(65)], np.uint64)
    fewest = np.searchsorted(longest, np.array([1, *[1 << bits for bits in range(64)]], np.uint64))
    return _Radix(np.ascontiguousarray(digits).view(f"u{width}").ravel(), fewest, longest)


def in_radix(numbers: pl.Series, radixes: Integers | int, least: Integers | int = 1) -> pl.Series:
    """Unsigned 64-bit numbers, with zeros in front up to the `least` length. The rows of a radix are spelt together."""
    filled = numbers.fill_null(0)
    values, zeros = filled.to_numpy(), filled.bitwise_leading_zeros().to_numpy()
    least = np.broadcast_to(least, len(values))
    if np.min(radixes, initial=len(DIGITS)) >= (radix := int(np.max(radixes, initial=2))):
        return with_nulls_of(_texts_at(*_spelt(values, zeros, least, radix)), numbers)
    order, edges = np.argsort(np.asarray(radixes, np.uint8), kind="stable"), running_total(np.bincount(radixes))
    starts, lengths, parts, size = np.empty_like(order), np.empty_like(order), [], 0
    for radix in np.flatnonzero(np.diff(edges)).tolist():
        rows = order[edges[radix] : edges[radix + 1]]
        data, own_starts, lengths[rows] = _spelt(values[rows], zeros[rows], least[rows], radix)
        starts[rows] = own_starts + size
        parts.append(data)
        size += len(data)
    return with_nulls_of(_texts_at(np.concatenate(parts), starts, lengths), numbers)


def _spelt(numbers: Words, zeros: NDArray[Any], least: Integers, radix: int) -> tuple[Bytes, Integers, Integers]:
    """Digits, and each number's start and length among them. `zeros` has the leading zero bits of each."""
    groups, fewest_digits, longest = _radix(radix)
    lengths = fewest_digits[::-1].take(zeros)
    if radix & radix - 1:  # else the bit length decides
        lengths += numbers > longest.take(lengths)
    lengths = np.maximum(lengths, least)
    width = -(-int(lengths.max(initial=1)) // groups.itemsize)
    cells = np.empty(len(numbers) * width + _INLINE_BYTES, groups.dtype)  # the last text is read in whole words too
    matrix = cells[: len(numbers) * width].reshape(-1, width)
    rest = numbers.astype(np.uint32) if numbers.max(initial=0) < 2**32 else numbers  # which divides faster
    for place in reversed(range(width)):
        higher = rest // len(groups)
        matrix[:, place] = groups.take((rest - higher * len(groups)).astype(np.intp))
        rest = higher
    ends = np.arange(1, len(lengths) + 1) * (width * groups.itemsize)
    return cells.view(np.uint8), ends - lengths, lengths


def _texts_at(data: Bytes, starts: Integers, lengths: Integers) -> pl.Series:
    """ASCII texts as Arrow's views: a length, four bytes, and then either eight more or where to find them all."""
    views, longest = np.empty((len(starts), 2), np.uint64), lengths.max(initial=0)
    heads = words_at(data, starts) & _FIRST_BYTES.take(lengths, mode="clip")
    views[:, 0] = heads << 32 | lengths.view(np.uint64)
    tails = heads >> np.uint64(32)
    if longest > 8:
        tails = words_at(data, starts + 4) & _FIRST_BYTES.take(lengths - 4, mode="clip")
    has_long = longest > _INLINE_BYTES
    views[:, 1] = np.where(lengths > _INLINE_BYTES, starts.view(np.uint64) << 32, tails) if has_long else tails
    buffers = [None, pa.py_buffer(views), *([pa.py_buffer(data)] if has_long else [])]
    return pl.Series(pa.Array.from_buffers(pa.string_view(), len(starts), buffers))


def integer_digits(numbers: pl.Series, bits: int) -> pl.Series:
    """Integers in two's complement, in base 2, 8 or 16, where a digit has so many bits. Only a HUGEINT has over 64."""
    narrow = in_radix(numbers.cast(pl.UInt64, wrap_numerical=True), 1 << bits)
    if numbers.dtype not in (pl.Int128, pl.UInt128):
        return narrow

    def in_pieces(wide: pl.Series) -> pl.Series:
        piece = pl.lit(1 << _PIECE_BITS, pl.UInt128)
        last = in_radix(now(wide, (_X % piece).cast(pl.UInt64)), 1 << bits, _PIECE_BITS // bits)
        return integer_digits(now(wide, _X // piece), bits) + last

    unsigned = numbers.cast(pl.UInt128, wrap_numerical=True)
    return patched(narrow, unsigned.bitwise_leading_zeros() < 64, in_pieces, unsigned)
