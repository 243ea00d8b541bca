"""UUIDs. One is held as its 128 bits less 2^127, a signed integer that sorts as the text does."""

import binascii
import uuid
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import UNSIGNED_OFFSET, Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of, huge
from sqlmr.runtime.kernels.forms import FORMS, Form, cast_kernel
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import direct, in_batches, kernel, now

# The groups of hexadecimal digits, without and with hyphens between them.
_GROUPS, _WIDTHS = list("abcde"), ["u8", "u4", "u4", "u4", "V12"]
_DIGITS = np.dtype({"names": _GROUPS, "formats": _WIDTHS})
_TEXT = np.dtype({"names": _GROUPS, "formats": _WIDTHS, "offsets": [0, 9, 14, 19, 24]})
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


def _octets(values: pl.Series) -> Any:
    """A matrix with the 16 bytes of each UUID in a row."""
    numbers, halves = values.fill_null(0), np.empty((len(values), 2), ">u8")
    for place, half in enumerate((now(numbers, _high_half(_X)), numbers)):
        halves[:, place] = half.cast(pl.UInt64, wrap_numerical=True).to_numpy()
    halves.view(np.uint8)[:, 0] ^= 0x80
    return halves.view(np.uint8)


def _of_rows(rows: Any, arrow_type: Any, values: pl.Series) -> pl.Series:
    """A text or a blob for each row of a matrix of bytes; NULL where the values are."""
    offsets = np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1]
    validity = np.packbits(values.is_not_null().to_numpy(), bitorder="little")
    buffers = [pa.py_buffer(each) for each in (validity, offsets, rows.ravel())]
    return pl.Series(pa.Array.from_buffers(arrow_type, len(rows), buffers))


def _texts(values: pl.Series) -> pl.Series:
    texts = np.full((len(values), _TEXT.itemsize), ord("-"), np.uint8)
    digits, spaced = np.frombuffer(binascii.hexlify(_octets(values).ravel()), _DIGITS), texts.ravel().view(_TEXT)
    for group in _GROUPS:
        spaced[group] = digits[group]
    return _of_rows(texts, pa.large_string(), values)


def _to_text(value: pl.Expr, kind: Type) -> pl.Expr:
    return in_batches([value], t.VARCHAR, _texts)


def _to_arrow(texts: Any, kind: Type) -> Any:
    blobs = pl.Series(texts).str.replace_all("-", "", literal=True).str.decode("hex")
    return pa.ExtensionArray.from_storage(pa.uuid(), blobs.to_arrow().cast(pa.binary(16)))


# Polars has no such type, so it gets the text.
FORMS["UUID"] = Form(_to_text, _from_text, lambda value, _: uuid.UUID(int=value + UNSIGNED_OFFSET), _to_text, _to_arrow)


@cast_kernel("UUID", "BLOB")
def _to_blob(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    return in_batches([value], to, lambda values: _of_rows(_octets(values), pa.large_binary(), values))


@cast_kernel("BLOB", "UUID")
def _from_blob(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    return from_bytes(value)


def _bits(draw: pl.Expr, count: int) -> pl.Expr:
    """Up to 53 random bits, from a draw between 0 and 1."""
    return (draw * float(1 << count)).cast(pl.Int64)


def _of_version(version: int, first_48_bits: pl.Expr, one: pl.Expr, other: pl.Expr) -> pl.Expr:
    """The layout of RFC 9562: 48 bits, the version, 12 random bits, the variant 0b10, and 62 random bits."""
    random = _bits(one, 24)
    high = (first_48_bits - (1 << 47)) * (1 << 16) + (version << 12) + (random & 0xFFF)
    low = (random & 0xFFF000) * (1 << 38) + _bits(other, 50)
    return high.cast(pl.Int128) * huge(1 << 64) + (low.cast(pl.Int128) + huge(0b10 << 62))


@kernel("uuidv4")
def _version_4(call: Call, one: pl.Expr, other: pl.Expr, third: pl.Expr) -> pl.Expr:
    return _of_version(4, _bits(third, 48), one, other)


@kernel("uuidv7")
def _version_7(call: Call, one: pl.Expr, other: pl.Expr, moment: pl.Expr) -> pl.Expr:
    return _of_version(7, moment.to_physical() // 1000, one, other)


def _high_half(value: pl.Expr) -> pl.Expr:
    return (value // huge(1 << 64)).cast(pl.Int64, wrap_numerical=True)


def _version_in(high: pl.Expr) -> pl.Expr:
    return (high & 0xF000).cast(pl.UInt32) // (1 << 12)


direct({"uuid_extract_version": lambda value: _version_in(_high_half(value))})


@kernel("uuid_extract_timestamp", inline=True)
def _timestamp(call: Call, value: pl.Expr) -> pl.Expr:
    def extract(high: pl.Series) -> pl.Series:
        versions = now(high, _version_in(_X))
        if len(others := versions.filter(versions != 7)):
            raise DataError(f"uuid_extract_timestamp takes a UUID of version 7, not of version {others[0]}.")
        return ((high // (1 << 16) + (1 << 47)) * 1000).cast(dtype_of(call.type))

    return in_batches([_high_half(value)], call.type, extract)
