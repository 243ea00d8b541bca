"""Spells whole numbers in any radix, several digits at a time."""

import functools
import string
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.runtime.kernels.buffers import Mask, Numbers, Words, from_buffers
from sqlmr.runtime.kernels.list_items import Integers
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import now, patched
from sqlmr.runtime.kernels.text_bytes import INLINE_BYTES, Bytes, words_at

DIGITS = string.digits + string.ascii_uppercase
_X = pl.col("x")
_MOST_ENTRIES = 65_536
_PIECE_BITS = 60  # a whole number of digits in base 2, 8 and 16
_BIT_LENGTHS = 65  # from 0 to 64
_EIGHT_ZEROS = np.frombuffer(b"00000000", np.uint64)[0]
_FIRST_BYTES = np.array([256 ** min(count, 8) - 1 for count in range(INLINE_BYTES + 1)], np.uint64)


class _Radix(NamedTuple):
    """`groups` has the text of every number of so many digits as one entry has bytes.

    `fewest_digits` has those of the least number of each bit length, and `longest` the greatest number of each length.
    """

    groups: NDArray[Any]
    fewest_digits: Integers
    longest: Words


@functools.cache
def _radix(radix: int, widest: int = 8) -> _Radix:
    width = next(width for width in (8, 4, 2) if width <= widest and radix**width <= _MOST_ENTRIES)
    digits = np.frombuffer(DIGITS.encode(), np.uint8)[np.indices([radix] * width).reshape(width, -1).T]
    longest = np.array([min(radix**length, 2**64) - 1 for length in range(_BIT_LENGTHS)], np.uint64)
    fewest = np.searchsorted(longest, np.array([1, *[1 << bits for bits in range(64)]], np.uint64))
    return _Radix(np.ascontiguousarray(digits).view(f"u{width}").ravel(), fewest, longest)


@functools.cache
def _all_radixes() -> _Radix:
    """The tables of all radixes one after another, each of one size, with groups of two digits."""
    radixes = [_radix(max(radix, 2), 2) for radix in range(len(DIGITS) + 1)]
    return _Radix(
        np.concatenate([np.resize(each.groups, len(DIGITS) ** 2) for each in radixes]),
        np.concatenate([each.fewest_digits for each in radixes]),
        np.concatenate([each.longest for each in radixes]),
    )


def in_radix(numbers: Numbers, radixes: Integers | int, least: Integers | int = 1) -> pl.Series:
    """Unsigned 64-bit numbers, with zeros in front up to the `least` length."""
    values = numbers.values if numbers.known.all() else numbers.values * numbers.known
    bits = _bit_lengths(values)
    if np.min(radixes, initial=len(DIGITS)) >= (radix := int(np.max(radixes, initial=2))):
        return _texts_at(*_spelt(values, bits, least, radix), numbers.known)
    return _texts_at(*_spelt_in_each(values, bits, least, np.asarray(radixes)), numbers.known)


def _bit_lengths(numbers: Words) -> Integers:
    """From a float's exponent. The bit after the highest is cleared, so that rounding cannot carry into it."""
    exponents = (numbers & ~(numbers >> np.uint64(1))).astype(np.float64).view(np.int64)
    exponents >>= 52
    exponents -= 1022
    return np.maximum(exponents, 0, out=exponents)


def _spelt_in_each(
    numbers: Words, bits: Integers, least: Integers | int, radixes: Integers
) -> tuple[Bytes, Integers, Integers]:
    """As `_spelt`, with a radix for each number. A round gives eight more digits to the numbers that have more."""
    pairs, fewest_digits, longest = _all_radixes()
    tables = radixes * _BIT_LENGTHS
    lengths = fewest_digits.take(tables + bits)
    lengths += numbers > longest.take(tables + lengths)
    lengths = np.maximum(lengths, least)
    width = -(-int(lengths.max()) // 8)
    cells = np.full(len(numbers) * width + INLINE_BYTES, _EIGHT_ZEROS)
    matrix = cells[: len(numbers) * width].reshape(-1, width)
    rest: NDArray[Any] = numbers.astype(np.uint32) if numbers.max() < 2**32 else numbers  # floats divide those exactly
    squares, tables = np.square(radixes).astype(rest.dtype), radixes * len(DIGITS) ** 2
    rows: slice | Integers = slice(None)
    for word in reversed(range(width)):
        digits = np.empty((len(rest), 4), pairs.dtype)
        for place in reversed(range(4)):
            higher = (rest / squares).astype(np.uint32) if rest.dtype == np.uint32 else rest // squares
            rest, last = higher, rest - higher * squares
            digits[:, place] = pairs.take(np.add(tables, last, dtype=np.int64, casting="unsafe"))
        matrix[rows, word] = digits.view(np.uint64).ravel()
        longer = np.flatnonzero(rest != 0)
        rows = longer if isinstance(rows, slice) else rows.take(longer)
        rest, squares, tables = rest.take(longer), squares.take(longer), tables.take(longer)
    return cells.view(np.uint8), _starts(lengths, 8 * width), lengths


def _spelt(numbers: Words, bits: Integers, least: Integers | int, radix: int) -> tuple[Bytes, Integers, Integers]:
    """Digits, and each number's start and length among them. `bits` has the bit length of each."""
    groups, fewest_digits, longest = _radix(radix)
    lengths = fewest_digits.take(bits)
    if radix & radix - 1:  # else the bit length decides
        lengths += numbers > longest.take(lengths)
    lengths = np.maximum(lengths, least)
    width = -(-int(lengths.max(initial=1)) // groups.itemsize)
    cells = np.empty(len(numbers) * width + INLINE_BYTES, groups.dtype)  # the last text is read in whole words too
    matrix = cells[: len(numbers) * width].reshape(-1, width)
    rest = numbers.astype(np.uint32) if numbers.max(initial=0) < 2**32 else numbers  # which divides faster
    for place in reversed(range(width)):
        higher = rest // len(groups)
        matrix[:, place] = groups.take((rest - higher * len(groups)).astype(np.intp))
        rest = higher
    return cells.view(np.uint8), _starts(lengths, width * groups.itemsize), lengths


def _starts(lengths: Integers, size: int) -> Integers:
    """Of texts that each end a row of so many bytes."""
    return np.arange(size, size * (len(lengths) + 1), size) - lengths


def _texts_at(data: Bytes, starts: Integers, lengths: Integers, known: Mask) -> pl.Series:
    """ASCII texts as Arrow's views: a length, four bytes, and then either eight more or where to find them all."""
    views, longest = np.empty((len(starts), 2), np.uint64), lengths.max(initial=0)
    heads = words_at(data, starts) & _FIRST_BYTES.take(lengths, mode="clip")
    views[:, 0] = heads << 32 | lengths.view(np.uint64)
    tails = heads >> np.uint64(32)
    if longest > INLINE_BYTES:
        tails = np.where(lengths > INLINE_BYTES, starts.view(np.uint64) << 32, tails)
    if longest > 8:
        rows = np.flatnonzero((lengths > 8) & (lengths <= INLINE_BYTES))
        tails[rows] = words_at(data, starts.take(rows) + 4) & _FIRST_BYTES.take(lengths.take(rows) - 4)
    views[:, 1] = tails
    return from_buffers(pa.string_view(), known, views, *([data] if longest > INLINE_BYTES else []))


def integer_digits(numbers: pl.Series, bits: int) -> pl.Series:
    """Integers in two's complement, in base 2, 8 or 16, where a digit has so many bits. Only a HUGEINT has over 64."""
    narrow = in_radix(Numbers.of(numbers.cast(pl.UInt64, wrap_numerical=True)), 1 << bits)
    if numbers.dtype not in (pl.Int128, pl.UInt128):
        return narrow

    def in_pieces(wide: pl.Series) -> pl.Series:
        piece = pl.lit(1 << _PIECE_BITS, pl.UInt128)
        last = in_radix(Numbers.of(now(wide, (_X % piece).cast(pl.UInt64))), 1 << bits, _PIECE_BITS // bits)
        return integer_digits(now(wide, _X // piece), bits) + last

    unsigned = numbers.cast(pl.UInt128, wrap_numerical=True)
    if not isinstance(greatest := unsigned.max(), int) or greatest < 2**64:
        return narrow
    return patched(narrow, unsigned.bitwise_leading_zeros() < 64, in_pieces, unsigned)
