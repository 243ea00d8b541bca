"""UUIDs. One is held as its 128 bits less 2^127, a signed integer that sorts as the text does."""

import binascii
import functools
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import UNSIGNED_OFFSET, Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Mask, Numbers, from_buffers, from_halves, halves_of
from sqlmr.runtime.kernels.dtypes import huge
from sqlmr.runtime.kernels.forms import FORMS, Form, cast_kernel
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import direct, in_batches, kernel, now
from sqlmr.runtime.kernels.text_bytes import Bytes

# The groups of hexadecimal digits, without and with hyphens between them.
_GROUPS, _WIDTHS = list("abcdef"), ["u8", "u4", "u4", "u4", "u4", "u8"]
_DIGITS = np.dtype({"names": _GROUPS, "formats": _WIDTHS})
_TEXT = np.dtype({"names": _GROUPS, "formats": _WIDTHS, "offsets": [0, 9, 14, 19, 24, 28]})
_TOP_BIT = np.uint64(1 << 63)
_CACHED_ROWS, _MOST_ROWS = 8192, 1 << 24
_X = pl.col("x")


def from_bytes(blob: pl.Expr) -> pl.Expr:
    """NULL unless there are 16."""
    return blob.bin.reinterpret(dtype=pl.Int128, endianness="big") ^ huge(-UNSIGNED_OFFSET)


def _from_text(text: pl.Expr, kind: Type) -> pl.Expr:
    """Hyphens may stand anywhere, and braces around all."""

    def parse(texts: pl.Series) -> pl.Series:
        if texts.str.starts_with("{").any():
            texts = texts.str.replace(r"^\{(.*)\}$", "${1}")
        digits = texts.str.replace_all("-", "", literal=True)
        return now(digits.str.decode("hex", strict=False), from_bytes(_X))

    return in_batches([text], kind, parse)


def _octets(values: pl.Series) -> tuple[Bytes, Mask]:
    """A matrix with the 16 bytes of each UUID in a row, and which are not NULL."""
    low, high, known = halves_of(values)
    halves = np.empty((len(values), 2), ">u8")
    halves[:, 0], halves[:, 1] = high ^ _TOP_BIT, low
    return halves.view(np.uint8), known


def _of_rows(arrow_type: Any, rows: Bytes, known: Mask) -> pl.Series:
    """A text or a blob for each row of a matrix of bytes. Arrow's view has its length, first four bytes and place."""
    views = np.zeros((len(rows), 4), np.uint32)
    views[:, 0], views[:, 1] = rows.shape[1], rows.view(np.uint32)[:, 0]
    views[:, 3] = np.arange(0, rows.size, rows.shape[1], dtype=np.uint32)
    return from_buffers(arrow_type, known, views, rows)


@functools.cache
def _hexadecimal() -> NDArray[np.uint32]:
    """The four digits of each two bytes."""
    return np.frombuffer(binascii.hexlify(np.arange(1 << 16, dtype=np.uint16).tobytes()), np.uint32)


def _texts(values: pl.Series) -> pl.Series:
    octets, known = _octets(values)
    texts = np.full((len(values), _TEXT.itemsize), ord("-"), np.uint8)
    for start in range(0, len(values), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        digits = _hexadecimal().take(octets[rows].view(np.uint16)).ravel().view(_DIGITS)
        spaced = texts[rows].ravel().view(_TEXT)
        for group in _GROUPS:
            spaced[group] = digits[group]
    return _of_rows(pa.string_view(), texts, known)


def _blobs(values: pl.Series) -> pl.Series:
    return _of_rows(pa.binary_view(), *_octets(values))


def _in_parts(spell: Callable[[pl.Series], pl.Series], values: pl.Series) -> pl.Series:
    """A view's place in its buffer has 31 bits."""
    return pl.concat([spell(values.slice(start, _MOST_ROWS)) for start in range(0, len(values) or 1, _MOST_ROWS)])


def _to_text(value: pl.Expr, kind: Type) -> pl.Expr:
    return in_batches([value], t.VARCHAR, functools.partial(_in_parts, _texts))


def _to_arrow(texts: Any, kind: Type) -> Any:
    blobs = pl.Series(texts).str.replace_all("-", "", literal=True).str.decode("hex")
    return pa.ExtensionArray.from_storage(pa.uuid(), blobs.to_arrow().cast(pa.binary(16)))


# Polars has no such type, so it gets the text.
FORMS["UUID"] = Form(_to_text, _from_text, lambda value, _: uuid.UUID(int=value + UNSIGNED_OFFSET), _to_text, _to_arrow)


@cast_kernel("UUID", "BLOB")
def _to_blob(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    return in_batches([value], to, functools.partial(_in_parts, _blobs))


@cast_kernel("BLOB", "UUID")
def _from_blob(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    return from_bytes(value)


@kernel("uuidv4", "uuidv7", inline=True)
def _generate(call: Call, draw: pl.Expr, *moment: pl.Expr) -> pl.Expr:
    """The layout of RFC 9562: 48 bits, the version, 12 random bits, the variant 0b10, and 62 random bits.

    The first 48 are random too, or in version 7 the moment's milliseconds. The draw only marks the call as random.
    """

    def generate(rows: pl.Series, *millis: pl.Series) -> pl.Series:
        low, high = np.random.SFC64().random_raw((2, len(rows)))
        low &= np.uint64((1 << 62) - 1)
        low |= _TOP_BIT
        if millis:
            high &= np.uint64(0xFFF)
            high |= (millis[0].to_numpy().view(np.uint64) << np.uint64(16) | np.uint64(0x7000)) ^ _TOP_BIT
        else:
            high &= ~np.uint64(0xF000)
            high |= np.uint64(0x4000)
        return from_halves(low, high)

    return in_batches([pl.row_index(), *[each.to_physical() // 1000 for each in moment]], call.type, generate)


def _high_half(value: pl.Expr) -> pl.Expr:
    """Unsigned numbers divide faster."""
    high = value.reinterpret(signed=False) // pl.lit(1 << 64, pl.UInt128)
    return high.cast(pl.Int64, wrap_numerical=True)


direct({"uuid_extract_version": lambda value: (_high_half(value) & 0xF000).cast(pl.UInt32) // (1 << 12)})


@kernel("uuid_extract_timestamp", inline=True)
def _timestamp(call: Call, value: pl.Expr) -> pl.Expr:
    def extract(high: pl.Series) -> pl.Series:
        bits, known = Numbers.of(high)
        versions = bits.astype(np.uint16) >> 12
        if (is_other := known & (versions != 7)).any():
            raise DataError(
                f"uuid_extract_timestamp takes a UUID of version 7, not of version {versions[is_other][0]}."
            )
        micros = bits >> 16
        micros += 1 << 47
        micros *= 1000
        return from_buffers(pa.timestamp("us"), known, micros)

    return in_batches([_high_half(value)], call.type, extract)
